//! The report for people: a line for each actor, step and assertion, and a spinner on a terminal.

use std::fmt::{Display, Write};
use std::time::Duration;

use assay_ledger::{Fees, Hbar, NetworkInfo, Sweep};
use indicatif::ProgressBar;

use super::style::{BOLD, DIM, Mark, complain, elapsed, paused, say, spinner, sweep_warnings};
use crate::diagnostic::{Diagnostic, count, mask_keys, printable};
use crate::plan::Step;
use crate::runner::{Binding, Estimate, Event, Halt, Reporter, StepReport, Verdict};

const LONGEST_VALUE: usize = 100;

#[derive(Default)]
pub(super) struct Terminal {
    spinner: Option<ProgressBar>,
    /// `None` if each line is printed as it comes.
    held: Option<Held>,
    current: Tally,
}

/// A report that waits for its place among those of other plans.
#[derive(Default)]
pub(super) struct Held {
    pub text: String,
    /// What is for standard error, which comes after the first line.
    pub complaints: Vec<Diagnostic>,
    /// The whole of it in one line, unless it has something that must be seen.
    pub brief: Option<String>,
}

#[derive(Default)]
struct Tally {
    heading: String,
    has_notes: bool,
    network: Option<NetworkInfo>,
    steps: usize,
    checks: usize,
    failed_checks: usize,
    /// The fees and what came back, which close the report.
    accounts: Option<String>,
}

impl Reporter for Terminal {
    fn on_event(&mut self, event: Event<'_>) {
        match event {
            Event::Started { path, plan, network } => {
                let path = printable(&mask_keys(&path.to_string_lossy())).into_owned();
                let heading = plan.map_or(format!("{BOLD}{path}{BOLD:#}"), |plan| {
                    format!("{BOLD}{}{BOLD:#} {DIM}({path}){DIM:#}", printable(&plan.name))
                });
                self.line(&heading);
                self.current = Tally { heading, network: network.cloned(), ..Tally::default() };
                self.spinner = self.held.is_none().then(spinner).flatten();
            }
            Event::Traced { .. } => {}
            Event::Waiting(activity) => {
                self.spinner.iter().for_each(|spinner| {
                    spinner.set_message(printable(&activity.words()).into_owned())
                });
            }
            Event::Estimated { estimate, dry_run } => self.estimate(estimate, dry_run),
            Event::ActorReady { name, actor, balance } => {
                let link = self.link("account", actor.id);
                self.line(format_args!(
                    "  {DIM}+{DIM:#} {name} is {} with {balance} HBAR{link}",
                    actor.id
                ));
            }
            Event::StepFinished { step, report } => self.step(step, report),
            Event::AppReady(app) => {
                self.line(format_args!("  {DIM}+{DIM:#} the app answers at {}", app.ready))
            }
            Event::Waited(wait) => {
                self.line(format_args!("  {} {} goes by", Mark::Good, wait.period))
            }
            Event::Note(note) => self.note(printable(note)),
            Event::Checked { check, finding } => {
                let mark = finding.map_or(Mark::Unknown, |finding| {
                    if finding.holds { Mark::Good } else { Mark::Bad }
                });
                self.current.checks += 1;
                self.current.failed_checks += usize::from(matches!(mark, Mark::Bad));
                self.line(format_args!("  {mark} {}", printable(&check.assertion.describe())));
            }
            Event::Trouble { verdict: Verdict::Invalid, diagnostic } => match &mut self.held {
                Some(held) => held.complaints.push(diagnostic.clone()),
                None => paused(&self.spinner, || complain(diagnostic)),
            },
            Event::Trouble { verdict, diagnostic } => {
                self.line(format_args!("\n{}\n", diagnostic.render(verdict.word())))
            }
            Event::SweepingAfterInterrupt => {
                self.note("returning the actors' funds first, for as long as a node answers")
            }
            Event::Settled { fees, sweep, kept } => self.settled(fees, sweep, kept),
            Event::Finished { verdict, duration } => self.finished(verdict, duration),
        }
    }
}

impl Terminal {
    pub fn holding() -> Self {
        Self { held: Some(Held::default()), ..Self::default() }
    }

    pub fn into_held(self) -> Option<Held> {
        self.held
    }

    fn estimate(&mut self, estimate: &Estimate, dry_run: bool) {
        let Estimate { total_hbar, funding_hbar, fees_hbar, priced_steps, .. } = estimate;
        let priced = match priced_steps {
            0 => String::new(),
            _ => format!("; {} priced from the fee table", count(*priced_steps, "step")),
        };
        self.line(format_args!(
            "  estimate: up to {total_hbar} HBAR from the operator ({funding_hbar} to fund the actors, about {fees_hbar} in fees{priced})"
        ));
        estimate.warnings.iter().for_each(|warning| self.note(printable(warning)));
        let fees = dry_run.then(|| format!("about {fees_hbar} HBAR in fees"));
        for loss in fees.iter().chain(&estimate.unrecoverable) {
            self.note(format_args!("cannot be recovered: {}", printable(loss)));
        }
    }

    fn step(&mut self, step: &Step, report: &StepReport) {
        let mut line = match &report.result {
            _ if report.after_end => format!("  {DIM}-{DIM:#} "),
            Ok(_) => format!("  {} ", Mark::Good),
            Err(Halt::Failed(_)) => format!("  {} ", Mark::Bad),
            Err(Halt::Outage(_)) => format!("  {} ", Mark::Unknown),
        };
        line += &printable(&step.describe());
        if step.operation.action().is_some() {
            _ = write!(line, " {DIM}({}){DIM:#}", count(report.observed.len(), "transaction"));
        }
        for Binding { name, entity, value, is_captured } in report.result.iter().flatten() {
            let value = value.as_ref().map(|value| value.chars().take(LONGEST_VALUE).collect());
            let shown = entity.map(|it| it.to_string()).or(value).unwrap_or_default();
            line += &printable(&if *is_captured {
                format!("; {name} is {shown}")
            } else {
                format!(": {shown}")
            });
        }
        line += &printable(&report.ending(step));
        if report.after_end {
            line += " (already sent when the plan ended)";
        }
        if let Some(outcome) = report.outcome.as_ref().filter(|outcome| outcome.receipt.is_some()) {
            line += &self.link("transaction", outcome.transaction);
        }
        self.current.steps += usize::from(!report.after_end);
        self.line(line);
        for note in &report.notes {
            self.note(printable(note));
        }
        if let Some(status) = report.rehearsed {
            self.note(format_args!(
                "this differs from the rehearsal, in which it got {}",
                status.as_str_name()
            ));
        }
    }

    fn settled(&mut self, fees: Fees, sweep: Option<&Sweep>, kept: bool) {
        let about = if fees.at_list_price > Hbar::ZERO { "about " } else { "" };
        let mut accounts = format!("fees paid: {about}{} HBAR", fees.total);
        if let Some(sweep) = sweep {
            sweep_warnings(sweep).iter().for_each(|warning| self.note(warning));
            _ = write!(accounts, "; returned to the operator: {} HBAR", sweep.returned());
        }
        if kept {
            self.current.has_notes = true;
            accounts += "; the actors keep their funds until `assay sweep`";
        }
        self.current.accounts = Some(accounts);
    }

    fn finished(&mut self, verdict: Verdict, duration: Duration) {
        self.spinner.take().iter().for_each(ProgressBar::finish_and_clear);
        let Tally { heading, has_notes, network, steps, checks, failed_checks, accounts } =
            std::mem::take(&mut self.current);
        let mark = Mark::of(verdict);
        let place = network.map(|network| format!(" on {}", network.name)).unwrap_or_default();
        let headline = format!("{0}{1}{0:#}{place}", mark.style().bold(), verdict.word());
        let Some(accounts) = accounts else {
            return self.line(format_args!("{headline}: nothing was sent"));
        };

        let failed =
            if failed_checks > 0 { format!(" ({failed_checks} false)") } else { String::new() };
        let (steps, checks) = (count(steps, "step"), count(checks, "assertion"));
        let ending = format!("{headline}: {steps}, {checks}{failed}, {}", elapsed(duration));
        self.line(format_args!("{ending}\n{DIM}{accounts}{DIM:#}"));
        if let Some(held) = self.held.as_mut().filter(|_| verdict == Verdict::Passed && !has_notes)
        {
            held.brief = Some(format!("{mark} {heading} {ending}"));
        }
    }

    /// Its page on HashScan, if the network is public.
    fn link(&self, kind: &str, id: impl Display) -> String {
        let explorer = self.current.network.as_ref().and_then(|network| network.explorer);
        explorer.map(|base| format!("  {DIM}{base}/{kind}/{id}{DIM:#}")).unwrap_or_default()
    }

    fn note(&mut self, text: impl Display) {
        self.current.has_notes = true;
        self.line(format_args!("  {} {text}", Mark::Note));
    }

    fn line(&mut self, line: impl Display) {
        match &mut self.held {
            Some(held) => _ = writeln!(held.text, "{line}"),
            None => paused(&self.spinner, || say(line)),
        }
    }
}
