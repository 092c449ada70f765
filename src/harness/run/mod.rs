//! The attempt loop.

mod checkpoint;
mod report;
mod start;
mod untouched;

use std::time::Instant;

use serde_json::{Value, json};

pub use self::report::Report;
pub(super) use self::start::check_clean;
use self::start::{PINS, Start};
use super::agent::{self, Call, End, Role};
use super::attempt::{Attempt, Validation};
use super::chain::Signer;
use super::command::clip;
use super::finding::ids;
use super::git::Git;
use super::record::{self, Gate, Session};
use super::site::{Setup, Site};
use super::skills::{self, Skill};
use super::stages::smoke::{BASELINE, Baseline};
use super::{Abort, Finding, Progress, Stage, Standing, abort_on_panic, prompts};
use crate::diagnostic::Problem;
use crate::runner::Verdict;

const RUNTIME: &str = ".harness/runtime";

#[derive(Clone, Debug, Default, clap::Args)]
pub struct RunFlags {
    /// How many attempts each increment gets [default: HARNESS_MAX_ATTEMPTS, or the recipe's, or 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_attempts: Option<u32>,
    /// Start a new branch, even on one that a run could continue
    #[arg(long)]
    new: bool,
    /// Continue the run on this branch
    #[arg(long = "continue", value_name = "BRANCH", conflicts_with = "new")]
    resume: Option<String>,
    /// Do not fetch Hedera's guides for the agent
    #[arg(long)]
    no_skills: bool,
}

struct Run<'a> {
    site: &'a Site<'a>,
    git: Git,
    session: Session,
    budget: u32,
    skills: Vec<Skill>,
    baseline: &'a Baseline,
    /// Those of the last attempt.
    validation: Validation,
    standing: Standing,
    was_reverted: bool,
    /// Whether the workspace may have changed since the last checkpoint.
    has_loose_work: bool,
    has_idle_increment: bool,
    slices: Vec<Value>,
}

/// `Err` if no attempt could begin. Any later trouble is in the report.
pub async fn run(setup: &Setup<'_>, flags: &RunFlags) -> Result<Report, Abort> {
    let (started, started_at) = (Instant::now(), record::now());
    let Start { site, git, mut session, is_continuation, lock: _lock } =
        start::start(setup, flags).await?;
    let (site, spec) = (&site, &site.spec);
    if !is_continuation {
        untouched::check_nothing_would_be_lost(site, &git)?;
        untouched::examine(site, &mut session).await?;
        git.run(["switch", "--quiet", "--create", &session.branch])?;
    }
    site.tell(Progress::Note(&format!(
        "{} {} on {}",
        if is_continuation { "continuing" } else { "starting" },
        spec.name,
        session.branch
    )));
    site.directory.log(
        if is_continuation { "run_continued" } else { "run_started" },
        json!({ "runDirectory": session.run_directory, "branch": session.branch }),
    );
    let given = flags
        .max_attempts
        .or_else(|| agent::setting("HARNESS_MAX_ATTEMPTS", setup.progress).map(|it| it as u32));
    let (budget, first_attempt) = (given.unwrap_or(spec.max_attempts), session.last_attempt);
    let standing = Standing { open: session.open_findings.clone(), ..Standing::default() };
    let baseline = &site.directory.read_json(BASELINE).unwrap_or_default();
    let mut run = Run {
        site,
        git,
        session,
        budget,
        skills: Vec::new(),
        baseline,
        validation: Validation::default(),
        standing,
        was_reverted: false,
        has_loose_work: false,
        has_idle_increment: false,
        slices: Vec::new(),
    };

    let result = run.increments(is_continuation, flags.no_skills).await;
    _ = std::fs::remove_dir_all(site.workspace.join(RUNTIME));
    let (verdict, gate) = match &result {
        Ok(true) => (Verdict::Passed, Gate::Passed),
        Ok(false) => (Verdict::Failed, Gate::Failed),
        Err(Abort(Verdict::Interrupted, _)) => (Verdict::Interrupted, Gate::Aborted),
        Err(_) => (Verdict::Inconclusive, Gate::Aborted),
    };
    run.session.gate_status = if run.has_loose_work { Gate::Pending } else { gate };
    run.save()?;
    site.update(|status| (status.phase, status.stage) = ("finished", None));
    let report = run.report(verdict, result.err(), first_attempt, started_at, started);
    let path = site.directory.write_json("reports/report.json", &report)?;
    site.directory.log(
        "run_finished",
        json!({ "passed": report.passed, "attempts": report.attempts, "reportPath": path }),
    );
    site.directory.jot(&format!(
        "{} on {}: {} after attempt {}",
        spec.name,
        report.branch,
        verdict.word(),
        report.attempts
    ));
    Ok(report)
}

impl Run<'_> {
    /// The pins are written each time, since the agent can reach the file.
    fn save(&mut self) -> Result<(), Abort> {
        (self.session.updated_at, self.session.key_fingerprints) =
            (record::now(), self.site.secrets.fingerprints());
        (self.session.open_finding_ids, self.session.open_findings) =
            (ids(&self.standing.open), self.standing.open.clone());
        record::ignored_folder(&self.site.workspace.join(record::RUNS))?;
        self.site.directory.replace_json(PINS, &self.site.pins)?;
        self.site.directory.replace_json("session.json", &self.session)
    }

    /// Whether all of them passed.
    async fn increments(&mut self, is_continuation: bool, no_skills: bool) -> Result<bool, Abort> {
        let (site, first) =
            (self.site, self.session.slice_index.min(self.site.spec.increments.len() - 1));
        self.save()?;
        if !no_skills {
            self.skills = skills::vendor(site).await?;
        }
        site.directory.log("cycle_started", json!({ "cycle": self.session.cycle }));
        for (position, increment) in site.spec.increments.iter().enumerate().skip(first) {
            self.session.slice_index = position;
            if position > first {
                self.save()?;
            }
            let head = self.session.last_checkpoint_sha.clone();
            let (before, mut passed) = (self.session.last_attempt, false);
            for round in 0..self.budget {
                passed = self.attempt(round == 0, is_continuation && position == first).await?;
                if passed {
                    break;
                }
            }
            self.has_idle_increment |=
                passed && position > first && head == self.session.last_checkpoint_sha;
            let (attempts, open) = (self.session.last_attempt - before, ids(&self.standing.open));
            self.slices.push(json!({ "index": position, "prdPath": increment.prd, "evalPath": increment.eval, "passed": passed, "attempts": attempts, "openFindingIds": open }));
            if !passed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether it passed. However it ends, its work is committed and its funds are back.
    async fn attempt(&mut self, is_first: bool, is_resumed: bool) -> Result<bool, Abort> {
        let (site, number) = (self.site, self.session.last_attempt + 1);
        let snapshot = site.chain.as_ref().and_then(|side| side.snapshot(&site.spec));
        snapshot
            .inspect(|_| site.directory.log("chain_snapshot_taken", json!({ "attempt": number })));
        let mut attempt = Attempt::new(site, number, self.session.slice_index, self.baseline);
        self.has_loose_work = true;
        let work = async {
            self.generate(&mut attempt, is_first, is_resumed).await?;
            attempt.judge(&[Stage::Assert, Stage::Scenario, Stage::Smoke, Stage::Evaluate]).await
        };
        let judged = abort_on_panic(work).await;
        let mut validation = attempt.close().await?;
        let changes = self.inspect(&mut validation);
        let judged = judged.and(changes.as_ref().map(drop).map_err(Abort::clone));
        // On a continuation, the work may be that of the attempt before.
        let is_idle = self.session.last_checkpoint_sha == self.session.base_sha
            && changes.as_ref().is_ok_and(|it| it.changed.is_empty());
        let judged = judged.and_then(|()| {
            if is_idle && self.session.passed_untouched {
                check_agent_ran(&validation)
            } else {
                Ok(())
            }
        });
        validation.passed &= judged.is_ok();
        let passed = validation.passed;

        // An attempt that got no verdict fixed nothing, and is not counted.
        if judged.is_ok() {
            self.standing =
                Standing::after(&self.standing.open, &validation.findings, validation.reached);
            self.session.last_attempt = number;
            validation.findings =
                [self.standing.open.clone(), self.standing.fixed.clone()].concat();
            site.tell(Progress::AttemptFinished { passed, standing: &self.standing });
        }
        self.validation = validation;
        let recorded = self.record(number);
        if let Some(side) = &site.chain {
            let dump = side.dump(site, number)?;
            self.was_reverted = !passed && side.revert(snapshot);
            match self.was_reverted {
                true => site.directory.log("chain_snapshot_reverted", json!({ "attempt": number })),
                false => self.session.chain_state_path = dump,
            }
        }
        self.checkpoint(
            &changes?,
            number,
            if judged.is_err() {
                "aborted"
            } else if passed {
                "passed"
            } else {
                "failed"
            },
        )?;
        recorded.and(judged).map(|()| passed)
    }

    async fn generate(
        &mut self,
        attempt: &mut Attempt<'_>,
        is_first: bool,
        is_resumed: bool,
    ) -> Result<(), Abort> {
        let (site, number, started) = (self.site, attempt.number, Instant::now());
        let model = agent::model(&site.spec, !is_first && !self.standing.fixed.is_empty());
        site.tell(Progress::AttemptStarted { number, model: model.as_deref() });
        site.update(|status| {
            (status.phase, status.stage, status.attempt) =
                ("attempt", Some(Stage::Generate), number)
        });
        attempt.signer = Signer::provision(site).await?;
        if attempt.signer.is_some() {
            self.save()?;
        }
        self.lay_out_context(attempt.increment)?;

        let (cycle, open) = (self.session.cycle, &self.standing.open);
        let (event, name, prompt) = match (is_first, is_resumed) {
            (false, _) => (
                "repair_started",
                "repair".to_owned(),
                prompts::repair(attempt, open, &self.validation.chain_ledger, self.was_reverted)?,
            ),
            (true, true) => (
                "continue_started",
                format!("continue-cycle-{cycle}"),
                prompts::generator(attempt, Some(cycle), open, &self.skills)?,
            ),
            (true, false) => (
                "generator_started",
                "generator".to_owned(),
                prompts::generator(attempt, None, open, &self.skills)?,
            ),
        };
        site.directory.log(event, json!({ "attempt": number, "model": model }));
        let (argv, variables) =
            (agent::argv(&site.spec, Role::Generator, model.as_deref()), &attempt.variables());
        let outcome = Call {
            role: Role::Generator,
            attempt: number,
            argv,
            prompt: &prompt,
            prompt_name: &name,
            variables,
        }
        .make(site)
        .await?;
        let trouble = match outcome.end {
            End::Exited(0) => None,
            End::Exited(code) => Some(("generator-exit", format!("the agent exited with {code}"))),
            End::TimedOut(why) => {
                Some(("generator-timeout", format!("the agent was stopped: {why}")))
            }
        };
        site.directory.log(
            "generator_finished",
            json!({ "attempt": number, "error": trouble.as_ref().map(|it| &it.1) }),
        );
        attempt.validation.add(trouble.map(|(id, message)| {
            Finding::new("agent", id.to_owned(), message)
                .with_details(clip(outcome.log.trim(), 800))
        }));
        site.tell(Progress::StageFinished {
            stage: Stage::Generate,
            findings: &attempt.validation.findings,
            duration: started.elapsed(),
        });

        // Where the recipe's own commands make the evidence, the agent's experiments are none.
        if let Some(signer) = attempt
            .signer
            .as_mut()
            .filter(|_| site.spec.chain.as_ref().is_some_and(|it| it.has_commands()))
        {
            site.unless_interrupted(signer.forget()).await??;
        }
        Ok(())
    }

    fn lay_out_context(&self, increment: usize) -> Result<(), Abort> {
        let (folder, (prd, eval)) =
            (self.site.workspace.join(prompts::CONTEXT), &self.site.checks.texts[increment]);
        record::ignored_folder(&self.site.workspace.join(RUNTIME))?;
        let write = || {
            std::fs::create_dir_all(&folder)?;
            std::fs::write(folder.join("prd.md"), prd)?;
            eval.iter().try_for_each(|eval| std::fs::write(folder.join("eval.json"), eval))
        };
        self.site.directory.log("context_vendored", json!({ "sliceIndex": increment }));
        write().map_err(|error| Abort::unwritable(&folder, error))
    }
}

/// An agent that never got to work, as when it is not signed in, has not passed anything.
fn check_agent_ran(validation: &Validation) -> Result<(), Abort> {
    let crash = validation.findings.iter().find(|it| it.category == "agent");
    let Some(crash) = crash.filter(|_| validation.passed) else {
        return Ok(());
    };
    let problem = Problem::new(format!("{}, and changed nothing", crash.message))
        .excerpt("it printed", crash.details.as_deref().unwrap_or_default())
        .help("check that the agent is signed in, and run again");
    Err(Abort(Verdict::Inconclusive, problem.into()))
}
