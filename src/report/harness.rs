//! A harness run for people: a line for each stage, and at the end what passed, what is open and where to look.

use std::fmt::Display;
use std::time::Duration;

use indicatif::ProgressBar;

use super::style::{BOLD, DIM, Mark, elapsed, paused, say, say_on_stderr, spinner};
use crate::diagnostic::{count, printable};
use crate::harness::{Finding, Progress, Report};
use crate::runner::Verdict;

const PATHS_SHOWN: usize = 5;

pub struct HarnessTerminal {
    /// If not, only warnings are shown, on standard error.
    shows_stages: bool,
    spinner: Option<ProgressBar>,
}

impl HarnessTerminal {
    pub fn new(shows_stages: bool) -> Self {
        Self { shows_stages, spinner: shows_stages.then(spinner).flatten() }
    }

    pub fn show(&self, progress: Progress<'_>) {
        match progress {
            Progress::Warning(words) if !self.shows_stages => {
                say_on_stderr(format_args!("warning: {}", printable(words)))
            }
            _ if !self.shows_stages => {}
            Progress::Warning(words) => {
                self.line(format_args!("{} {}", Mark::Note, printable(words)))
            }
            Progress::Note(words) => self.line(printable(words)),
            Progress::Busy(words) => {
                self.spinner.iter().for_each(|it| it.set_message(printable(words).into_owned()))
            }
            Progress::AttemptStarted { number, model } => {
                let model = model.map(|model| format!(" {DIM}{}{DIM:#}", printable(model)));
                self.line(format_args!(
                    "{BOLD}attempt {number}{BOLD:#}{}",
                    model.unwrap_or_default()
                ));
            }
            Progress::StageFinished { stage, findings, duration } => {
                let mark = findings.first().map_or(Mark::Good, |_| {
                    if findings.iter().any(Finding::fails) { Mark::Bad } else { Mark::Note }
                });
                self.line(format_args!("  {mark} {stage:<9}{DIM}{}{DIM:#}", elapsed(duration)));
                findings.iter().for_each(|finding| {
                    self.line(format_args!("      {}", printable(&finding.message)))
                });
            }
            Progress::AttemptFinished { passed, standing } => {
                self.line(format_args!(
                    "  {}: {}",
                    if passed { "passed" } else { "failed" },
                    standing.summary()
                ));
            }
        }
    }

    fn line(&self, line: impl Display) {
        paused(&self.spinner, || say(line));
    }

    pub fn clear(&self) {
        self.spinner.iter().for_each(ProgressBar::finish_and_clear);
    }

    pub fn close(&self, report: &Report) {
        let (style, place) = (
            Mark::of(report.verdict).style().bold(),
            report.network.map(|it| format!(" on {it}")).unwrap_or_default(),
        );
        let time = elapsed(Duration::from_millis(report.duration_ms as u64));
        say(format_args!(
            "\n{style}{}{style:#}{place}: {}, {time}",
            report.verdict.word(),
            count(report.attempts as usize, "attempt")
        ));
        let stages: Vec<_> =
            report.validation.passed_stages.iter().map(ToString::to_string).collect();
        if !stages.is_empty() {
            say(format_args!("  {} {}", Mark::Good, stages.join(", ")));
        }
        for finding in report.validation.findings.iter().filter(|it| it.status == "open") {
            say(format_args!(
                "  {} {} {DIM}({}){DIM:#}",
                if finding.fails() { Mark::Bad } else { Mark::Note },
                printable(&finding.message),
                printable(&finding.id)
            ));
        }
        if !report.left_out.is_empty() {
            let first: Vec<_> =
                report.left_out.iter().take(PATHS_SHOWN).map(|it| it.to_string_lossy()).collect();
            let more = if report.left_out.len() > PATHS_SHOWN { ", …" } else { "" };
            say(format_args!(
                "  {} not committed, as secrets or build output: {}{more}",
                Mark::Note,
                printable(&first.join(", "))
            ));
        }
        report.caveats.iter().for_each(|caveat| say(format_args!("  {} {caveat}", Mark::Note)));
        say(format_args!(
            "the work is on {}, and its logs and report are in {}",
            report.branch,
            printable(&report.run_directory.to_string_lossy())
        ));
        if report.verdict != Verdict::Passed {
            say("`assay run` on this branch goes on from here");
        }
    }
}
