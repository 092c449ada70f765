//! A run of a plan as data, from which the JSON, JUnit and HTML reports are made.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use assay_ledger::{AccountId, Hbar, Record, Sweep, TransactionId};
use serde::Serialize;

use crate::diagnostic::{Diagnostic, mask_keys};
use crate::plan::Step;
use crate::plan::refs::Name;
use crate::runner::{Binding, Estimate, Event, Halt, Moves, Reporter, StepReport, Verdict};

#[derive(Debug)]
pub struct Recorder {
    pub report: Report,
    started: Instant,
    /// Of each step among the report's.
    positions: HashMap<Name, usize>,
}

impl Default for Recorder {
    fn default() -> Self {
        Self { report: Report::default(), started: Instant::now(), positions: HashMap::new() }
    }
}

/// All that is known of one run of a plan. `--format json` prints it.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub verdict: Verdict,
    pub passed: bool,
    pub network: Option<&'static str>,
    pub name: Option<String>,
    pub file: String,
    pub duration_ms: u128,
    pub steps: Vec<StepRow>,
    pub assertions: Vec<AssertionRow>,
    pub bindings: BTreeMap<Name, BTreeMap<String, String>>,
    pub errors: Vec<Trouble>,
    /// What went wrong beside the steps and decided nothing, such as a schedule that failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    pub fees_hbar: Hbar,
    pub fees_at_list_price_hbar: Hbar,
    pub returned_hbar: Hbar,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep: Option<Sweep>,
    /// The base URL of the network's pages on HashScan.
    #[serde(skip)]
    pub explorer: Option<&'static str>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepRow {
    pub id: Name,
    pub kind: &'static str,
    pub actor: Name,
    /// What it does, as a sentence.
    pub description: String,
    /// Who signed besides its actor and its payer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_signers: Vec<Name>,
    pub passed: bool,
    pub expected_status: &'static str,
    pub status: Option<&'static str>,
    pub transaction_id: Option<TransactionId>,
    pub line: u32,
    pub duration_ms: u128,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rehearsed_status: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transactions: Option<Vec<TransactionRow>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_system_calls: Vec<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub after_end: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip)]
    pub(super) verdict: Verdict,
    /// What follows its description in a line of text.
    #[serde(skip)]
    pub(super) ending: String,
    /// From the start of the run.
    #[serde(skip)]
    pub(super) time: std::ops::Range<Duration>,
    #[serde(skip)]
    pub(super) addressee: Option<String>,
    #[serde(skip)]
    pub(super) moves: Vec<Moves>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TransactionRow {
    pub transaction_id: TransactionId,
    pub kind: String,
    pub status: &'static str,
    pub sender: AccountId,
}

impl From<&Record> for TransactionRow {
    fn from(record: &Record) -> Self {
        Self {
            transaction_id: record.id,
            kind: record.kind().to_string(),
            status: record.status().as_str_name(),
            sender: record.sender,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct AssertionRow {
    pub kind: &'static str,
    pub passed: bool,
    pub detail: String,
    pub expected: String,
    pub actual: Option<String>,
    pub line: u32,
    #[serde(skip)]
    pub(super) verdict: Verdict,
}

/// A diagnostic, for programs.
#[derive(Clone, Debug, Serialize)]
pub struct Trouble {
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    pub help: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    #[serde(skip)]
    pub(super) diagnostic: Diagnostic,
}

impl From<&Diagnostic> for Trouble {
    fn from(diagnostic: &Diagnostic) -> Self {
        let (problem, place) = (&diagnostic.problem, diagnostic.place());
        Self {
            message: problem.message.clone(),
            detail: problem
                .places
                .first()
                .map(|(_, label)| label.clone())
                .filter(|label| !label.is_empty()),
            help: problem.help.clone(),
            notes: problem.notes.clone(),
            file: place.map(|(source, _)| source.path.to_string_lossy().into_owned()),
            line: place.map(|(_, span)| span.line),
            column: place.map(|(_, span)| span.column + 1),
            diagnostic: diagnostic.clone(),
        }
    }
}

impl Report {
    /// Why it did not pass, with excerpts of the plan.
    pub fn reasons(&self) -> String {
        let each = self.errors.iter().map(|error| error.diagnostic.plain(self.verdict.word()));
        each.collect::<Vec<_>>().join("\n\n")
    }

    /// # Panics
    /// With its [`Self::reasons`], unless it passed.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed, "{}: {}\n{}", self.file, self.verdict.word(), self.reasons());
    }

    pub(super) fn title(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.file)
    }
}

impl Reporter for Recorder {
    fn on_event(&mut self, event: Event<'_>) {
        let report = &mut self.report;
        match event {
            Event::Started { path, plan, network } => {
                report.file = mask_keys(&path.to_string_lossy()).into_owned();
                report.name = plan.map(|plan| plan.name.clone());
                report.network = network.map(|network| network.name);
                report.explorer = network.and_then(|network| network.explorer);
                self.started = Instant::now();
            }
            Event::Waiting(_)
            | Event::SweepingAfterInterrupt
            | Event::Waited(_)
            | Event::AppReady(_) => {}
            Event::Note(note) => report.notes.push(note.to_owned()),
            Event::Estimated { estimate, .. } => report.estimate = Some(estimate.clone()),
            Event::ActorReady { name, actor, .. } => {
                let fields = [
                    ("accountId", actor.id.to_string()),
                    ("evmAddress", actor.evm_address.to_string()),
                ];
                report
                    .bindings
                    .insert(name.into(), fields.map(|(key, value)| (key.to_owned(), value)).into());
            }
            Event::StepFinished { step, report } => self.step(step, report),
            Event::Checked { check, finding } => report.assertions.push(AssertionRow {
                kind: check.kind,
                passed: finding.is_ok_and(|finding| finding.holds),
                detail: finding.map_or_else(ToString::to_string, |finding| finding.found.clone()),
                expected: check.assertion.describe(),
                actual: finding.ok().and_then(|finding| finding.actual.clone()),
                line: check.span.line,
                verdict: finding.map_or(Verdict::Inconclusive, |it| {
                    if it.holds { Verdict::Passed } else { Verdict::Failed }
                }),
            }),
            Event::Traced { step, moves } => {
                report.steps[self.positions[step]].moves.push(moves.clone())
            }
            Event::Trouble { diagnostic, .. } => report.errors.push(diagnostic.into()),
            Event::Settled { fees, sweep, .. } => {
                (report.fees_hbar, report.fees_at_list_price_hbar) =
                    (fees.total, fees.at_list_price);
                report.returned_hbar = sweep.map_or(Hbar::ZERO, Sweep::returned);
                report.sweep = sweep.cloned();
            }
            Event::Finished { verdict, duration } => {
                (report.verdict, report.passed) = (verdict, verdict == Verdict::Passed);
                report.duration_ms = duration.as_millis();
            }
        }
    }
}

impl Recorder {
    fn step(&mut self, step: &Step, report: &StepReport) {
        for Binding { name, entity, value, .. } in report.result.iter().flatten() {
            let id = entity.map(|entity| (format!("{}Id", entity.noun()), entity.to_string()));
            let value = value.clone().map(|value| ("value".to_owned(), value));
            self.report.bindings.insert(name.clone(), id.into_iter().chain(value).collect());
        }
        let notes = report.notes.iter().map(|note| format!("step `{}`: {note}", step.id));
        self.report.notes.extend(notes);
        let outcome = report.outcome.as_ref();
        let recorded = outcome.filter(|outcome| outcome.receipt.is_some());
        let (explorer, start) = (self.report.explorer, report.started - self.started);
        self.positions.insert(step.id.clone(), self.report.steps.len());
        self.report.steps.push(StepRow {
            id: step.id.clone(),
            kind: step.kind,
            actor: step.actor.0.clone(),
            description: step.describe(),
            other_signers: report.other_signers.clone(),
            ending: report.ending(step),
            passed: report.result.is_ok(),
            expected_status: step.expect.as_str_name(),
            verdict: report.result.as_ref().map_or_else(Halt::verdict, |_| Verdict::Passed),
            time: start..start + report.duration,
            addressee: step.operation.addressee(step),
            moves: Vec::new(),
            status: outcome.map(|outcome| outcome.status.as_str_name()),
            transaction_id: outcome.map(|outcome| outcome.transaction),
            line: step.span.line,
            duration_ms: report.duration.as_millis(),
            error: report.result.as_ref().err().map(|halt| halt.problem().message),
            rehearsed_status: report.rehearsed.map(|status| status.as_str_name()),
            transactions: step
                .operation
                .action()
                .map(|_| report.observed.iter().map(|record| (&**record).into()).collect()),
            failed_system_calls: report
                .failed_system_calls()
                .iter()
                .map(|it| it.as_str_name())
                .collect(),
            after_end: report.after_end,
            url: explorer
                .zip(recorded)
                .map(|(base, outcome)| format!("{base}/transaction/{}", outcome.transaction)),
        });
    }
}
