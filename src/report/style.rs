//! How every command writes to the terminal.

use std::fmt::{self, Display};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use assay_ledger::Sweep;
use indicatif::ProgressBar;

use super::console::{self, Stream};
pub(super) use super::spinner::spinner;
use crate::diagnostic::{Diagnostic, count, printable, printable_json, without_ci_commands};

pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const BOLD: Style = Style::new().bold();

#[derive(Clone, Copy, Debug)]
pub enum Mark {
    Good,
    Bad,
    Unknown,
    Note,
}

impl Mark {
    pub(super) fn of(verdict: crate::runner::Verdict) -> Self {
        use crate::runner::Verdict::*;
        match verdict {
            Passed => Self::Good,
            Failed | Invalid => Self::Bad,
            DryRun | Inconclusive | Interrupted => Self::Unknown,
        }
    }

    pub(super) fn symbol(self) -> char {
        match self {
            Self::Good => '✓',
            Self::Bad => '✗',
            Self::Unknown => '?',
            Self::Note => '!',
        }
    }

    pub(super) fn style(self) -> Style {
        match self {
            Self::Good => AnsiColor::Green.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
            Self::Unknown | Self::Note => AnsiColor::Yellow.on_default(),
        }
    }
}

impl Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let symbol = self.symbol();
        write!(f, "{0}{symbol}{0:#}", self.style())
    }
}

/// A line on standard output. Styles are dropped unless that is a terminal.
pub fn say(line: impl Display) {
    console::write_styled(Stream::Stdout, &without_ci_commands(&format!("{line}\n")));
}

/// A line on standard error. Styles are dropped unless that is a terminal.
pub fn say_on_stderr(line: impl Display) {
    console::write_styled(Stream::Stderr, &without_ci_commands(&format!("{line}\n")));
}

pub fn say_json(value: &impl serde::Serialize) {
    let json = serde_json::to_string(value).expect("reports have text keys");
    console::write(Stream::Stdout, printable_json(&json) + "\n");
}

pub fn complain(diagnostic: &Diagnostic) {
    say_on_stderr(diagnostic.render("error"));
}

/// What a sweep could not bring back, a line each.
pub fn sweep_warnings(sweep: &Sweep) -> Vec<String> {
    let mut lines = Vec::new();
    for account in &sweep.accounts {
        let id = account.account_id;
        lines.extend(
            account
                .problem
                .iter()
                .map(|problem| format!("{id} may still hold funds: {}", printable(problem))),
        );
        let tokens = account.tokens_left.iter();
        lines.extend(tokens.map(|it| {
            format!(
                "{id} still holds {} of token {}: {}",
                it.amount,
                it.token_id,
                printable(&it.reason)
            )
        }));
    }
    if sweep.unsettled > 0 {
        lines.push(format!(
            "{} may have been created and funded, unanswered",
            count(sweep.unsettled, "more account")
        ));
    }
    if !sweep.is_complete() {
        lines.push(format!(
            "to try again, run `assay sweep --run {}` with the same network flags",
            sweep.run_id
        ));
    }
    lines
}

pub(super) fn elapsed(duration: Duration) -> String {
    match duration.as_millis() {
        millis @ ..1000 => format!("{} ms", millis.max(1)),
        _ => format!("{:.1} s", duration.as_secs_f64()),
    }
}

pub(super) fn paused(spinner: &Option<ProgressBar>, print: impl FnOnce()) {
    match spinner {
        Some(spinner) => spinner.suspend(print),
        None => print(),
    }
}
