//! JUnit XML, in which a plan is one test case, and so is a stage of the harness.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::suite::SuiteOutcome;
use super::{Judged, Mark, Report};
use crate::diagnostic::printable;
use crate::runner::Verdict;

pub(super) fn of_suite(suite: &SuiteOutcome) -> String {
    let not_run = suite.not_run.iter().map(|path| {
        let mut case = TestCase::new(printable(path).into_owned(), skipped("not run"));
        case.set_classname(printable(path).into_owned());
        case
    });
    let signal = suite
        .is_interrupted
        .then(|| TestCase::new("suite", status(Verdict::Interrupted, "it was interrupted", "")));
    document("plans", suite.reports.iter().map(plan).chain(not_run).chain(signal), suite.duration)
}

fn plan(report: &Report) -> TestCase {
    let cause = report.errors.first().map_or(report.verdict.word(), |error| &error.message);
    let mut case = TestCase::new(
        printable(report.title()).into_owned(),
        status(report.verdict, cause, &report.reasons()),
    );
    let steps =
        report.steps.iter().map(|it| (Mark::of(it.verdict), it.description.clone() + &it.ending));
    let assertions = report.assertions.iter().map(|it| (Mark::of(it.verdict), it.expected.clone()));
    let notes = report.notes.iter().map(|note| (Mark::Note, note.clone()));
    let lines = steps.chain(assertions).chain(notes);
    let lines = lines.map(|(mark, text)| format!("{} {}\n", mark.symbol(), printable(&text)));
    case.set_classname(printable(&report.file).into_owned())
        .set_time(Duration::from_millis(report.duration_ms as u64))
        .set_system_out(lines.collect::<String>())
        .add_properties(report.network.map(|network| ("network", network)));
    case
}

pub(super) fn of_harness(run: &Judged<'_>) -> String {
    let Judged { name, verdict, validation, .. } = *run;
    let passed =
        validation.passed_stages.iter().map(|stage| (stage.to_string(), TestCaseStatus::success()));
    let failed = validation.findings.iter().filter(|it| it.fails()).map(|it| {
        let details = it.details.as_deref().unwrap_or_default();
        (format!("{} {}", it.depth.0, it.id), status(Verdict::Failed, &it.message, details))
    });
    let mut cases: Vec<_> = passed.chain(failed).collect();
    if verdict != Verdict::Failed && !verdict.is_success() || cases.is_empty() {
        let cause = run.error.map_or(verdict.word(), |error| &error.problem.message);
        let details = run.error.map(|error| error.plain("error")).unwrap_or_default();
        cases.push(("run".to_owned(), status(verdict, cause, &details)));
    }
    let attempts = run.attempts.0.borrow();
    let time = attempts.iter().flat_map(|it| &it.stages).map(|(_, duration, _)| *duration).sum();
    let cases = cases.into_iter().map(|(title, status)| {
        let mut case = TestCase::new(printable(&title).into_owned(), status);
        case.set_classname(printable(name).into_owned());
        case
    });
    document("harness", cases, time)
}

/// Only a contradiction is a failure. Whatever gave no verdict is an error.
fn status(verdict: Verdict, cause: &str, details: &str) -> TestCaseStatus {
    let mut status = match verdict {
        Verdict::Passed => return TestCaseStatus::success(),
        Verdict::DryRun => return skipped(verdict.word()),
        Verdict::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    let details: Vec<_> = details.lines().map(printable).collect();
    status
        .set_type(verdict.word())
        .set_message(printable(cause).into_owned())
        .set_description(details.join("\n"));
    status
}

fn skipped(why: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_message(why);
    status
}

fn document(name: &str, cases: impl Iterator<Item = TestCase>, time: Duration) -> String {
    let (mut report, mut suite) = (quick_junit::Report::new("assay"), TestSuite::new(name));
    suite.set_time(time).add_test_cases(cases);
    report.set_time(time).add_test_suite(suite);
    report.to_string().expect("writing to memory cannot fail")
}
