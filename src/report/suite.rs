//! The report of a suite: each plan's in its turn, and then one summary.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use assay_ledger::Hbar;
use indicatif::ProgressBar;

use super::style::{DIM, Mark, complain, elapsed, paused, say, say_json, spinner};
use super::terminal::{Held, Terminal};
use super::{Files, Format, Recorder, Report};
use crate::diagnostic::{count, mask_keys, printable};
use crate::runner::{Event, Reporter, Verdict};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Reports")]
pub struct Output {
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Among several plans, show the steps of those that pass too
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    pub files: Files,
}

/// What hears one plan.
pub struct Listener {
    terminal: Option<Terminal>,
    recorder: Option<Recorder>,
    verdict: Verdict,
    is_real: bool,
    fees: Hbar,
}

impl Output {
    pub fn listener(&self, plans: usize) -> Listener {
        let is_text = self.format == Format::Text;
        Listener {
            terminal: is_text.then(if plans > 1 { Terminal::holding } else { Terminal::default }),
            recorder: (!is_text || self.files.are_wanted()).then(Recorder::default),
            verdict: Verdict::default(),
            is_real: false,
            fees: Hbar::ZERO,
        }
    }
}

impl Reporter for Listener {
    fn on_event(&mut self, event: Event<'_>) {
        self.terminal.iter_mut().for_each(|terminal| terminal.on_event(event));
        self.recorder.iter_mut().for_each(|recorder| recorder.on_event(event));
        match event {
            Event::Started { network, .. } => self.is_real = network.is_some_and(|it| it.is_shared),
            Event::Estimated { estimate, dry_run: true } => self.fees = estimate.fees_hbar,
            Event::StepFinished { .. } => crate::failpoint::reach("step"),
            Event::Settled { fees, .. } if self.is_real => self.fees = fees.total,
            Event::Finished { verdict, .. } => self.verdict = verdict,
            _ => {}
        }
    }
}

pub struct SuiteReport<'a> {
    output: &'a Output,
    plans: usize,
    started: Instant,
    spinner: Option<ProgressBar>,
    /// Whether the last thing printed was a plan's whole report. `None` at the start.
    after_whole: Option<bool>,
    fees: Hbar,
    outcome: SuiteOutcome,
}

#[derive(Default)]
pub(super) struct SuiteOutcome {
    /// The paths of the plans with each verdict.
    verdicts: BTreeMap<Verdict, Vec<String>>,
    pub not_run: Vec<String>,
    /// Kept only if a file is to be written.
    pub reports: Vec<Report>,
    pub duration: Duration,
    /// A signal may come between two plans, and leave no verdict that says so.
    pub is_interrupted: bool,
}

impl SuiteOutcome {
    pub fn verdict(&self) -> Verdict {
        let verdicts = self
            .verdicts
            .keys()
            .copied()
            .chain(self.is_interrupted.then_some(Verdict::Interrupted));
        verdicts.max().unwrap_or(Verdict::Passed)
    }

    /// "3 plans: 2 passed, 1 failed, in 5 ms".
    pub fn summary(&self) -> String {
        let counts = self.verdicts.iter().map(|(verdict, paths)| (paths.len(), verdict.word()));
        let counts: Vec<_> =
            counts.chain([(self.not_run.len(), "not run")]).filter(|it| it.0 > 0).collect();
        let each: String = counts.iter().map(|(plans, word)| format!("{plans} {word}, ")).collect();
        match counts.iter().map(|it| it.0).sum() {
            0 => "no plan falls to this shard".to_owned(),
            plans => format!("{}: {each}in {}", count(plans, "plan"), elapsed(self.duration)),
        }
    }
}

impl<'a> SuiteReport<'a> {
    pub fn new(output: &'a Output, plans: usize) -> Self {
        let spinner = (plans > 1 && output.format == Format::Text).then(spinner).flatten();
        let (started, outcome) = (Instant::now(), SuiteOutcome::default());
        Self { output, plans, started, spinner, after_whole: None, fees: Hbar::ZERO, outcome }
    }

    /// With `None` for a plan that was not run.
    pub fn add(&mut self, path: &Path, listener: Option<Listener>) {
        let path = mask_keys(&path.to_string_lossy()).into_owned();
        let Some(Listener { terminal, recorder, verdict, fees, .. }) = listener else {
            return self.outcome.not_run.push(path);
        };
        self.fees += fees;
        self.outcome.verdicts.entry(verdict).or_default().push(path);
        terminal.and_then(Terminal::into_held).into_iter().for_each(|held| self.print(&held));
        let Some(Recorder { report, .. }) = recorder else { return };
        if self.output.format == Format::Json {
            let complaints = report.errors.iter().filter(|_| verdict == Verdict::Invalid);
            complaints.for_each(|error| complain(&error.diagnostic));
            say_json(&report);
        }
        self.outcome.reports.extend(self.output.files.are_wanted().then_some(report));
    }

    fn print(&mut self, held: &Held) {
        let brief = held.brief.as_ref().filter(|_| !self.output.verbose);
        let gap =
            self.after_whole.replace(brief.is_none()).is_some_and(|whole| whole || brief.is_none());
        let gap = if gap { "\n" } else { "" };
        paused(&self.spinner, || match (brief, held.text.trim_end().split_once('\n')) {
            (None, Some((heading, rest))) => {
                say(format_args!("{gap}{heading}"));
                held.complaints.iter().for_each(complain);
                say(rest);
            }
            _ => say(format_args!("{gap}{}", brief.unwrap_or(&held.text))),
        });
        if let Some(spinner) = &self.spinner {
            let done: usize = self.outcome.verdicts.values().map(Vec::len).sum();
            spinner.set_message(format!("{done} of {} plans are done", self.plans));
        }
    }

    /// The worst verdict.
    pub fn finish(mut self, is_interrupted: bool) -> Verdict {
        self.outcome.is_interrupted = is_interrupted;
        self.spinner.iter().for_each(ProgressBar::finish_and_clear);
        self.outcome.duration = self.started.elapsed();
        if self.plans != 1 && self.output.format == Format::Text {
            let mut text = String::new();
            for (verdict, paths) in self.outcome.verdicts.iter().filter(|it| !it.0.is_success()) {
                let (mark, word) = (Mark::of(*verdict), verdict.word());
                paths
                    .iter()
                    .for_each(|path| _ = write!(text, "\n{mark} {word}: {}", printable(path)));
            }
            let style = Mark::of(self.outcome.verdict()).style().bold();
            say(format_args!("{text}\n{style}{}{style:#}", self.outcome.summary()));
            if self.fees > Hbar::ZERO {
                say(format_args!("{DIM}fees in all: about {} HBAR{DIM:#}", self.fees));
            }
        }
        self.output.files.write_suite(&self.outcome)
    }
}
