//! Whether a run could start, and how to fix what is wrong. It signs nothing, so it spends nothing.

use std::path::PathBuf;
use std::time::Duration;

use assay_ledger::{Check, Fault, Hbar, Terms};
use assay_testnet::{Leftover, Recovery, Search};

use crate::backend::{Connection, Selection};
use crate::cost::{Cap, estimate};
use crate::diagnostic::{Diagnostic, Problem, count};
use crate::harness::spec::is_whole_recipe;
use crate::harness::{Abort, preflight};
use crate::operator::ProjectEnvFiles;
use crate::plan::{Plan, Scenario};
use crate::runner::Verdict;

/// Unswept funds do not keep a run from starting, so the search for them is not waited on for long.
const SEARCH_PATIENCE: Duration = Duration::from_secs(15);

pub struct Finding {
    pub name: &'static str,
    pub result: Result<String, (Verdict, Diagnostic)>,
}

impl From<Check> for Finding {
    fn from(Check { name, result }: Check) -> Self {
        Self {
            name,
            result: result.map_err(|fault| (fault.kind.into(), Problem::from(fault).into())),
        }
    }
}

impl From<preflight::Check> for Finding {
    fn from((name, result): preflight::Check) -> Self {
        Self { name, result: result.map_err(|Abort(verdict, diagnostic)| (verdict, diagnostic)) }
    }
}

/// Whether the files load, and nothing of this machine or the network.
pub fn examine_files(paths: &[PathBuf], selection: &Selection) -> Vec<Finding> {
    paths.iter().flat_map(|path| preflight::read(path, selection).0).map(Finding::from).collect()
}

/// `Passed` if nothing is wrong.
pub fn verdict(findings: &[Finding]) -> Verdict {
    findings
        .iter()
        .filter_map(|it| it.result.as_ref().err())
        .map(|(verdict, _)| *verdict)
        .max()
        .unwrap_or(Verdict::Passed)
}

/// The network is the one that the flags name, or else the first plan's.
pub async fn examine(paths: &[PathBuf], selection: &Selection, cap: Cap) -> Vec<Finding> {
    let (mut findings, mut scenarios, mut settings) = (Vec::new(), Vec::new(), None);
    for path in paths {
        if is_whole_recipe(path) {
            let (checks, spec) = preflight::examine(path, selection).await;
            findings.extend(checks.into_iter().map(Finding::from));
            let Some((spec, scenario)) = spec.filter(|it| it.0.uses_ledger()) else { continue };
            scenarios.extend(scenario);
            settings.get_or_insert(spec.settings);
            continue;
        }
        let result = Scenario::load(path).map_err(|diagnostic| (Verdict::Invalid, diagnostic)).map(
            |scenario| {
                let detail = format!("{}: {}", path.display(), scenario.plan.outline());
                settings.get_or_insert(scenario.settings.clone());
                scenarios.push(scenario);
                detail
            },
        );
        findings.push(Finding { name: "plan", result });
    }
    let settings = settings.unwrap_or_default();
    let backend = selection.backend(settings.network);
    let result = backend
        .as_ref()
        .map(|it| it.info().name.to_owned())
        .map_err(|it| (Verdict::Invalid, it.clone().into()));
    findings.push(Finding { name: "network", result });
    let Ok(backend) = backend else { return findings };
    let misfits =
        scenarios.iter().filter_map(|scenario| scenario.plan.suits(&backend.info()).err());
    findings.extend(
        misfits.map(|diagnostic| Finding {
            name: "plan",
            result: Err((Verdict::Invalid, diagnostic)),
        }),
    );

    let inspection = backend.inspect(&settings.operator).await;
    findings.extend(inspection.checks.into_iter().map(Finding::from));
    if let Some(connection) = inspection.connection {
        for plan in scenarios.iter().map(|scenario| &scenario.plan) {
            if plan.drives_app()
                && let Some(key) = connection.operator_secret()
                && let Err(fault) = ProjectEnvFiles::read(&plan.folder).check_none_holds(&key)
            {
                findings.push(Check { name: "keys", result: Err(fault) }.into());
            }
        }
        let plans: Vec<_> = scenarios.iter().map(|scenario| &scenario.plan).collect();
        findings.extend(check_funds(&connection, &plans, cap).await.into_iter().map(Finding::from));
    }
    findings
}

async fn check_funds(connection: &Connection, plans: &[&Plan], cap: Cap) -> Vec<Check> {
    let mut checks = Vec::new();
    if let Some(terms) = connection.ledger(Hbar::ZERO).terms() {
        checks.push(Check { name: "balance", result: check_balance(terms, plans, cap).await });
    }
    if let Some(recovery) = connection.recovery() {
        checks.push(Check { name: "unswept", result: unswept(&recovery).await });
    }
    checks
}

async fn check_balance(terms: Terms, plans: &[&Plan], cap: Cap) -> Result<String, Fault> {
    let mut most = None;
    for plan in plans {
        let estimate = estimate(plan, Some(terms)).await?;
        cap.admit(&estimate, terms)?;
        most = most.max(Some(estimate.total_hbar));
    }
    match (terms.operator_balance, most) {
        (balance, Some(most)) => Ok(format!("{balance} HBAR; a run takes up to {most}")),
        (Hbar::ZERO, None) => {
            Err(Fault::invalid("the operator holds no HBAR", "send it some, or run `assay sweep`"))
        }
        (balance, None) => Ok(format!("{balance} HBAR")),
    }
}

/// A mirror that fails this search, or contradicts itself in it, would fail a run too.
async fn unswept(recovery: &Recovery) -> Result<String, Fault> {
    match tokio::time::timeout(SEARCH_PATIENCE, recovery.find(Search::Recent)).await {
        Ok(Ok(runs)) => Ok(describe_unswept(&runs)),
        Ok(Err(outage)) => Err(Fault::infrastructure(
            outage.to_string(),
            "check that the mirror is healthy and follows the node's network, then try again",
        )),
        Err(_) => Ok("not checked: the mirror is slow".to_owned()),
    }
}

fn describe_unswept(runs: &[Leftover]) -> String {
    if runs.is_empty() {
        return "nothing in recent runs".to_owned();
    }
    let hbar: Hbar = runs.iter().map(|run| run.hbar).sum();
    let held = format!("{hbar} HBAR is still with {}", count(runs.len(), "earlier run"));
    let locked: Vec<_> = runs.iter().flat_map(|run| &run.locked).collect();
    if locked.is_empty() {
        return format!("{held}; `assay sweep` recovers it");
    }
    let locked_hbar: Hbar = locked.iter().map(|(_, hbar)| *hbar).sum();
    format!(
        "{held}; {locked_hbar} HBAR of it is in {} that their keys do not open; see `assay sweep --dry-run`",
        count(locked.len(), "account")
    )
}
