//! Reporters: each turns a run's events into one kind of output.

mod attempts;
pub mod console;
mod files;
mod harness;
mod html;
mod junit;
mod plan;
mod spinner;
mod style;
mod suite;
mod terminal;

pub use self::attempts::{Attempts, Judged};
pub use self::files::Files;
pub use self::harness::HarnessTerminal;
pub use self::plan::{AssertionRow, Recorder, Report, StepRow, TransactionRow, Trouble};
pub use self::style::{Mark, complain, say, say_json, say_on_stderr, sweep_warnings};
pub use self::suite::{Output, SuiteReport};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    Text,
    /// One object a line on standard output, and nothing else there
    Json,
}
