//! The project before the agent has done anything: whether it is healthy, what its console already
//! says, and whether the recipe's checks can tell that the work is still to do.

use serde_json::json;

use crate::diagnostic::Problem;
use crate::harness::attempt::Attempt;
use crate::harness::chain::Signer;
use crate::harness::command::CommandResult;
use crate::harness::git::Git;
use crate::harness::record::Session;
use crate::harness::site::Site;
use crate::harness::spec::Spec;
use crate::harness::stages::assert;
use crate::harness::stages::server::Server;
use crate::harness::stages::smoke::{self, BASELINE, Baseline};
use crate::harness::{Abort, Progress, Stage, abort_on_panic};
use crate::process::Variables;
use crate::runner::Verdict;

pub(super) fn caveat(spec: &Spec) -> &'static str {
    match spec.validator {
        Some(_) => {
            "all checks but EVALUATE passed before the agent had done anything, so only that one says anything of its work"
        }
        None => {
            "all of the recipe's checks passed before the agent had done anything, so they say nothing of its work"
        }
    }
}

/// The agent would be told to delete it, and no commit could bring it back.
pub(super) fn check_nothing_would_be_lost(site: &Site<'_>, git: &Git) -> Result<(), Abort> {
    for (.., path, _) in
        assert::wrong_presence(site).into_iter().filter(|(.., must_exist)| !must_exist)
    {
        if git.run(["ls-files", "--", &site.workspace.join(&path).to_string_lossy()])?.is_empty() {
            return Err(Abort::invalid(
                format!("the recipe forbids {path}, and it is here but in no commit"),
                "move it out of the project, so that the agent does not delete it",
            ));
        }
    }
    Ok(())
}

pub(super) async fn examine(site: &Site<'_>, session: &mut Session) -> Result<(), Abort> {
    site.update(|status| status.phase = "baseline");
    let mut results = Vec::new();
    for command in &site.spec.baseline {
        let result = CommandResult::of(command, &Variables::default(), site).await?;
        if let Some(finding) = result.finding("baseline") {
            let problem = Problem::new(format!(
                "the project is broken before the agent has begun: {}",
                finding.message
            ));
            let problem = problem.excerpt("it printed", &finding.details.unwrap_or_default());
            return Err(Abort(
                Verdict::Invalid,
                problem.help("fix that first, or correct `baseline` in the recipe").into(),
            ));
        }
        results.push(json!({ "name": result.name, "durationMs": result.duration_ms }));
    }
    session.baseline_result = Some(json!({ "passed": true, "commands": results }));

    // Nothing costly is tried unless all that is cheaper has passed.
    let may_pass = assert::check_files(site).is_empty();
    if !may_pass && site.checks.smoke.is_none() {
        return Ok(());
    }
    let (snapshot, no_baseline) =
        (site.chain.as_ref().and_then(|side| side.connection.keep()), Baseline::default());
    let mut attempt = Attempt::new(site, 0, 0, &no_baseline);
    let passes = abort_on_panic(try_checks(&mut attempt, may_pass)).await;
    attempt.close().await?;
    site.chain.iter().for_each(|side| _ = side.revert(snapshot));
    session.passed_untouched = passes?;
    if session.passed_untouched {
        site.tell(Progress::Warning(caveat(&site.spec)));
    }
    Ok(())
}

async fn try_checks(attempt: &mut Attempt<'_>, mut passes: bool) -> Result<bool, Abort> {
    let site = attempt.site;
    attempt.signer = Signer::provision(site).await?;
    if let Some(config) = &site.checks.smoke {
        match Server::start(site, config, &attempt.variables()).await? {
            Ok(mut server) => {
                let walked = smoke::baseline(site, config, &server).await;
                server.stop().await;
                let (baseline, is_sound) = walked?;
                site.directory.write_json(BASELINE, &baseline)?;
                passes &= is_sound;
            }
            Err(_) => passes = false,
        }
    }
    if passes {
        attempt.judge(&[Stage::Assert, Stage::Scenario]).await?;
    }
    Ok(attempt.validation.passed)
}
