//! What the runner tells its reporters.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use assay_ledger::{
    Actor, Entity, FaultKind, Fees, Hbar, NetworkInfo, Outage, Outcome, Record, Status, Sweep,
    TransactionId,
};
use serde::Serialize;

use super::{Estimate, Moves};
use crate::diagnostic::{Diagnostic, Problem};
use crate::plan::app::App;
use crate::plan::assertions::Finding;
use crate::plan::refs::Name;
use crate::plan::{Check, Plan, Step, Wait};

/// In rising order of which decides the exit code of several plans.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    /// The plan was priced, and not run.
    #[serde(rename = "dry-run")]
    DryRun,
    /// Infrastructure failed, so nothing is known about the plan.
    #[default]
    Inconclusive,
    /// The ledger contradicted the plan.
    Failed,
    /// A bad plan, flag or credential, or mainnet. Nothing was spent.
    Invalid,
    Interrupted,
}

impl Verdict {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Passed | Self::DryRun => 0,
            Self::Failed => 1,
            Self::Invalid => 2,
            Self::Inconclusive => 3,
            Self::Interrupted => 130,
        }
    }

    pub fn is_success(self) -> bool {
        self.exit_code() == 0
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::DryRun => "dry run",
            Self::Failed => "failed",
            Self::Invalid => "invalid",
            Self::Inconclusive => "inconclusive",
            Self::Interrupted => "interrupted",
        }
    }
}

impl From<FaultKind> for Verdict {
    fn from(kind: FaultKind) -> Self {
        match kind {
            FaultKind::Invalid => Self::Invalid,
            FaultKind::Infrastructure => Self::Inconclusive,
        }
    }
}

/// Why a plan goes no further.
#[derive(Clone, Debug)]
pub enum Halt {
    Failed(Problem),
    Outage(Outage),
}

impl From<Outage> for Halt {
    fn from(outage: Outage) -> Self {
        Self::Outage(outage)
    }
}

impl Halt {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Failed(_) => Verdict::Failed,
            Self::Outage(_) => Verdict::Inconclusive,
        }
    }

    pub fn problem(&self) -> Problem {
        match self {
            Self::Failed(problem) => problem.clone(),
            Self::Outage(outage) => outage.into(),
        }
    }
}

/// What a name has come to stand for.
#[derive(Clone, Debug)]
pub struct Binding {
    pub name: Name,
    pub entity: Option<Entity>,
    /// A captured value, in words.
    pub value: Option<String>,
    pub is_captured: bool,
}

#[derive(Clone, Debug)]
pub struct StepReport {
    /// `None` if the ledger never answered, or if the step drives the app.
    pub outcome: Option<Outcome>,
    /// Those of its own transactions that reached consensus, a batch's included.
    pub recorded: Vec<TransactionId>,
    /// What the run's accounts sent while it drove the app.
    pub observed: Vec<Arc<Record>>,
    /// Who signed besides its actor and its payer.
    pub other_signers: Vec<Name>,
    /// What else went wrong during it, in words.
    pub notes: Vec<String>,
    /// What it and its parts created or captured, or why the plan ends with it.
    pub result: Result<Vec<Binding>, Halt>,
    pub started: Instant,
    pub duration: Duration,
    /// The status that it had in rehearsal, if that is not the one that it has now.
    pub rehearsed: Option<Status>,
    /// It comes after the step that ended the plan, but had already been sent. It decides nothing.
    pub after_end: bool,
}

impl StepReport {
    pub fn failed_system_calls(&self) -> Vec<Status> {
        let of_app = self.observed.iter().flat_map(|record| record.failed_system_calls());
        self.outcome.iter().flat_map(Outcome::failed_system_calls).chain(of_app).collect()
    }

    /// What follows the step's description in a report: who else signed, and a status other than success.
    pub fn ending(&self, step: &Step) -> String {
        let mut ending = String::new();
        if !self.other_signers.is_empty() {
            ending += &format!(" (signed also by {})", self.other_signers.join(", "));
        }
        let status = self.outcome.as_ref().map(|outcome| outcome.status);
        if let Some(status) = status.filter(|status| *status != Status::Success) {
            ending += &format!(": {}", status.as_str_name());
            if status == step.expect && self.result.is_ok() {
                ending += ", as expected";
            }
        }
        ending
    }
}

/// A plan's events start with `Started` and end with `Finished`.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// `plan` and `network` are `None` if the file did not load, or the network was refused.
    Started {
        path: &'a Path,
        plan: Option<&'a Plan>,
        network: Option<&'a NetworkInfo>,
    },
    /// The run is now waiting for this, in words.
    Waiting(&'a dyn Activity),
    Estimated {
        estimate: &'a Estimate,
        dry_run: bool,
    },
    ActorReady {
        name: &'a str,
        actor: &'a Actor,
        balance: Hbar,
    },
    StepFinished {
        step: &'a Step,
        report: &'a StepReport,
    },
    Waited(&'a Wait),
    /// Something about the step or the wait before it that decides nothing, such as a schedule that failed.
    Note(&'a str),
    AppReady(&'a App),
    Checked {
        check: &'a Check,
        finding: Result<&'a Finding, &'a Outage>,
    },
    /// What a step turned out to move. It comes after the assertions, and only if a trace is asked for.
    Traced {
        step: &'a Name,
        moves: &'a Moves,
    },
    /// A reason why the plan does not pass, with its place.
    Trouble {
        verdict: Verdict,
        diagnostic: &'a Diagnostic,
    },
    /// The run was interrupted, and goes on only to return real funds.
    SweepingAfterInterrupt,
    /// `sweep` is `None` if the actors were kept, or if their funds were never real.
    Settled {
        fees: Fees,
        sweep: Option<&'a Sweep>,
        kept: bool,
    },
    Finished {
        verdict: Verdict,
        duration: Duration,
    },
}

/// Something that takes time. It is put into words only if a reporter shows progress.
pub trait Activity: std::fmt::Debug {
    fn words(&self) -> String;
}

impl Activity for &str {
    fn words(&self) -> String {
        (*self).to_owned()
    }
}

impl Activity for Step {
    fn words(&self) -> String {
        self.describe()
    }
}

impl Activity for Wait {
    fn words(&self) -> String {
        format!("waiting {}", self.period)
    }
}

impl Activity for Check {
    fn words(&self) -> String {
        format!("checking that {}", self.assertion.describe())
    }
}

pub trait Reporter {
    fn on_event(&mut self, event: Event<'_>);
}
