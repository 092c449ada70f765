//! Judging the workspace as it stands: the stages in order, up to the first that fails.

use std::time::Instant;

use serde::Serialize;
use serde_json::Value;

use super::chain::{Chainside, Signer};
use super::command::CommandResult;
use super::finding::Depth;
use super::pins::Pins;
use super::record::{RUNS, RunDirectory};
use super::site::{Setup, Site};
use super::spec::Spec;
use super::stages::server::Server;
use super::stages::smoke::Baseline;
use super::stages::{assert, chain, evaluate, plan, smoke};
use super::{Abort, Finding, Progress, Stage, abort_on_panic, preflight, prompts};
use crate::process::Variables;
use crate::report::Report;

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    pub passed: bool,
    pub findings: Vec<Finding>,
    pub command_results: Vec<CommandResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scenario: Option<Report>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub playwright_gate: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evaluation: Option<Value>,
    /// The stages that ran to their end and found nothing.
    pub passed_stages: Vec<Stage>,
    /// What the run's accounts sent, in words and in numbers.
    #[serde(skip)]
    pub chain_ledger: String,
    #[serde(skip)]
    pub(super) chain_counts: Option<Value>,
    #[serde(skip)]
    pub(super) reached: Depth,
}

impl Validation {
    pub(super) fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        let depth = self.reached;
        self.findings.extend(findings.into_iter().map(|finding| Finding { depth, ..finding }));
    }

    /// The checks from here on run only if those before have passed.
    pub(super) fn go_deeper(&mut self) {
        self.reached.1 += 1;
    }

    pub(super) fn has_failed(&self) -> bool {
        self.findings.iter().any(Finding::fails)
    }
}

pub(super) struct Attempt<'a> {
    pub site: &'a Site<'a>,
    pub number: u32,
    pub increment: usize,
    pub signer: Option<Signer>,
    pub baseline: &'a Baseline,
    pub validation: Validation,
    server: Option<Server>,
}

impl<'a> Attempt<'a> {
    pub fn new(site: &'a Site<'a>, number: u32, increment: usize, baseline: &'a Baseline) -> Self {
        Self {
            site,
            number,
            increment,
            signer: None,
            baseline,
            validation: Validation::default(),
            server: None,
        }
    }

    pub fn variables(&self) -> Variables {
        self.signer.as_ref().map_or_else(Variables::default, |signer| signer.variables(self.site))
    }

    /// Runs those of `stages` that the recipe has, unless an earlier one has failed.
    pub async fn judge(&mut self, stages: &[Stage]) -> Result<(), Abort> {
        let (site, spec) = (self.site, &self.site.spec);
        let has = |stage: &&Stage| match stage {
            Stage::Generate | Stage::Assert => true,
            Stage::Scenario => spec.uses_ledger(),
            Stage::Smoke => spec.smoke_path.is_some(),
            Stage::Evaluate => spec.validator.is_some(),
        };
        for &stage in stages.iter().filter(has) {
            let (started, earlier) = (Instant::now(), self.validation.findings.len());
            site.update(|status| status.stage = Some(stage));
            self.validation.reached = (stage, 0);
            crate::failpoint::reach("stage");
            self.run(stage).await?;
            self.check_pins()?;
            // The attempt before the agent's first is nobody's work, and is not shown.
            if self.number > 0 {
                site.tell(Progress::StageFinished {
                    stage,
                    findings: &self.validation.findings[earlier..],
                    duration: started.elapsed(),
                });
            }
            if self.validation.has_failed() {
                return Ok(());
            }
            self.validation.passed_stages.push(stage);
        }
        self.validation.reached = (Stage::Evaluate, u32::MAX);
        self.validation.passed = true;
        Ok(())
    }

    /// Whatever has run since the last look may have been the agent's code.
    fn check_pins(&mut self) -> Result<(), Abort> {
        for path in self.site.pins.restore()?.into_iter().map(|(path, _)| self.site.shown(path)) {
            let message = format!(
                "{path} says how the work is judged, and must not be changed; it has been put back"
            );
            self.validation.findings.push(Finding {
                depth: (Stage::Assert, 0),
                ..Finding::new("files", format!("pinned:{path}"), message)
            });
        }
        Ok(())
    }

    async fn run(&mut self, stage: Stage) -> Result<(), Abort> {
        let (site, variables) = (self.site, self.variables());
        match stage {
            Stage::Generate => {}
            Stage::Assert => {
                self.check_pins()?;
                self.validation.add(assert::check_files(site));
                assert::run_commands(site, &variables, &mut self.validation).await?;
            }
            Stage::Scenario => {
                if let Some((config, signer)) = site.spec.chain.as_ref().zip(self.signer.as_mut()) {
                    chain::run(site, config, signer, &mut self.validation).await?;
                    self.check_pins()?;
                }
                if let Some(side) = site
                    .chain
                    .as_ref()
                    .filter(|_| site.spec.plan_path.is_some() && !self.validation.has_failed())
                {
                    plan::run(site, side, &mut self.validation).await?;
                }
            }
            Stage::Smoke | Stage::Evaluate => self.browse(stage, &variables).await?,
        }
        // If the network is down, that may be why.
        if let Some(signer) = self
            .signer
            .as_mut()
            .filter(|_| stage != Stage::Scenario && self.validation.has_failed())
        {
            site.unless_interrupted(signer.catch_up()).await??;
        }
        Ok(())
    }

    async fn browse(&mut self, stage: Stage, variables: &Variables) -> Result<(), Abort> {
        let Some(config) = &self.site.checks.smoke else { return Ok(()) };
        let url = match &self.server {
            Some(server) => server.url.to_string(),
            None => match Server::start(self.site, config, variables).await? {
                Ok(server) => self.server.insert(server).url.to_string(),
                Err(finding) => {
                    self.validation.add([finding]);
                    return Ok(());
                }
            },
        };
        if stage == Stage::Evaluate {
            let prompt = prompts::validator(self, url.trim_end_matches('/'))?;
            let judged = evaluate::run(
                self.site,
                &prompt,
                url.trim_end_matches('/'),
                self.number,
                variables,
                &mut self.validation,
            )
            .await;
            let crash = self.server.as_mut().and_then(|it| {
                it.crash()
                    .map(|how| it.finding(self.site, &format!("{how} while the validator used it")))
            });
            if crash.is_none() || self.site.setup.interrupt.is_cancelled() {
                return judged;
            }
            // That explains a validator that could not work, and outweighs one that was content.
            self.validation.findings.retain(|it| it.category != "eval-infra");
            self.validation.add(crash);
            return Ok(());
        }
        let Some(server) = &mut self.server else { return Ok(()) };
        smoke::run(self.site, config, server, self.baseline, self.number, &mut self.validation)
            .await
    }

    /// Stops its server, returns its signer's funds, and puts back what must not change. For every way out.
    pub async fn close(mut self) -> Result<Validation, Abort> {
        if let Some(server) = &mut self.server {
            server.stop().await;
        }
        if let Some(signer) = self.signer.take() {
            signer.sweep(self.site, self.validation.passed && self.number > 0).await;
        }
        self.check_pins()?;
        self.validation.passed &= !self.validation.has_failed();
        Ok(self.validation)
    }
}

/// ASSERT, and then SMOKE.
pub async fn validate(setup: &Setup<'_>) -> (Validation, Option<Abort>) {
    alone(setup, &[Stage::Assert, Stage::Smoke], "validate")
        .await
        .unwrap_or_else(|abort| (Validation::default(), Some(abort)))
}

pub async fn validate_semantic(setup: &Setup<'_>) -> (Validation, Option<Abort>) {
    alone(setup, &[Stage::Evaluate], "validate-semantic")
        .await
        .unwrap_or_else(|abort| (Validation::default(), Some(abort)))
}

/// With no agent to write code, and no branch. Its logs replace those of its last use.
async fn alone(
    setup: &Setup<'_>,
    stages: &[Stage],
    name: &str,
) -> Result<(Validation, Option<Abort>), Abort> {
    let (spec, workspace) = (Spec::load(&setup.spec_path)?, setup.workspace()?);

    let (checks, secrets) =
        (setup.checks_of(&spec)?, preflight::known_keys(&spec, setup.selection)?);
    let is_semantic = stages == [Stage::Evaluate];
    if !is_semantic && spec.plan_path.is_some() {
        (setup.progress)(Progress::Warning(
            "the recipe's plan is not part of this; `assay validate-scenario` runs it",
        ));
    }
    if is_semantic && spec.validator.is_none() {
        return Err(Abort::invalid(
            "this recipe has no `validator`",
            "add `validator: { enabled: true }`, `eval` and `validators.playwright`",
        ));
    }
    let chain = match is_semantic && spec.chain.is_some() {
        true => Chainside::connect(&spec, setup, None, &secrets).await?,
        false => None,
    };
    preflight::check_env_files(&workspace, chain.as_ref())?;
    let path = workspace.join(RUNS).join(name);
    _ = std::fs::remove_dir_all(&path);
    let directory = RunDirectory::open(path, &spec.root, &secrets)?;
    let site = Site {
        setup,
        spec,
        checks,
        workspace,
        directory,
        secrets,
        pins: Pins::default(),
        chain,
        status: Default::default(),
    };
    let baseline = Baseline::default();
    let mut attempt = Attempt::new(&site, 1, site.spec.increments.len() - 1, &baseline);
    attempt.signer = Signer::provision(&site).await?;
    let abort = abort_on_panic(attempt.judge(stages)).await.err();
    let validation = attempt.close().await?;
    site.directory.write_json("logs/validation-attempt-1.json", &validation)?;
    Ok((validation, abort))
}
