//! Drives a coding agent through a recipe's stages, and never lets it grade itself.

mod agent;
mod attempt;
mod browser;
mod chain;
mod command;
mod finding;
mod git;
pub mod init;
mod mcp;
mod pins;
pub mod preflight;
mod prompts;
mod record;
mod run;
mod site;
mod skills;
pub mod spec;
mod stages;
mod template;
mod unswept;

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use assay_ledger::{Fault, Outage};
use futures_util::FutureExt;

pub use self::attempt::{Validation, validate, validate_semantic};
pub use self::finding::{Finding, Standing};
pub use self::run::{Report, RunFlags, run};
pub use self::site::Setup;
use crate::diagnostic::{Diagnostic, Problem};
use crate::runner::Verdict;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
)]
#[serde(rename_all = "UPPERCASE")]
pub enum Stage {
    #[default]
    Generate,
    Assert,
    Scenario,
    Smoke,
    Evaluate,
}

impl std::fmt::Display for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_uppercase())
    }
}

/// What the harness tells whoever is watching. It never prints.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    Note(&'a str),
    Warning(&'a str),
    /// What it is waiting for.
    Busy(&'a str),
    AttemptStarted {
        number: u32,
        model: Option<&'a str>,
    },
    StageFinished {
        stage: Stage,
        findings: &'a [Finding],
        duration: Duration,
    },
    AttemptFinished {
        passed: bool,
        standing: &'a Standing,
    },
}

/// Why the harness cannot go on. It is never the app's fault.
#[derive(Clone, Debug)]
pub struct Abort(pub Verdict, pub Diagnostic);

impl Abort {
    fn interrupted() -> Self {
        Self(Verdict::Interrupted, Problem::new("the run was interrupted").into())
    }

    fn infrastructure(cause: impl Into<String>, fix: &str) -> Self {
        Fault::infrastructure(cause.into(), fix).into()
    }

    fn invalid(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Problem::new(cause).help(fix).into()
    }

    fn unwritable(path: &std::path::Path, error: std::io::Error) -> Self {
        Self::infrastructure(
            format!("cannot write {}: {error}", path.display()),
            "check the disk's space and permissions",
        )
    }
}

/// For the work of an attempt, so that its signer is swept even after a panic.
async fn abort_on_panic<T>(work: impl Future<Output = Result<T, Abort>>) -> Result<T, Abort> {
    match AssertUnwindSafe(work).catch_unwind().await {
        Ok(result) => result,
        Err(_) => Err(Abort(Verdict::Inconclusive, Problem::bug().into())),
    }
}

impl From<Diagnostic> for Abort {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(Verdict::Invalid, diagnostic)
    }
}

impl From<Problem> for Abort {
    fn from(problem: Problem) -> Self {
        Diagnostic::from(problem).into()
    }
}

impl From<Fault> for Abort {
    fn from(fault: Fault) -> Self {
        Self(fault.kind.into(), Problem::from(fault).into())
    }
}

impl From<Outage> for Abort {
    fn from(outage: Outage) -> Self {
        match outage {
            Outage::Stopped => Self::interrupted(),
            outage => Self(Verdict::Inconclusive, Problem::from(&outage).into()),
        }
    }
}
