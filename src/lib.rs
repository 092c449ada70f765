//! assay proves what happened on Hedera: it runs a [`Plan`], and judges it from the ledger alone.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), assay::Diagnostic> {
//! let plan = assay::Plan::from_yaml(
//!     "actors: { alice: , bob: }
//! steps: [{ actor: alice, transferHbar: { to: bob, hbar: 2 } }]
//! assert: [{ accountHbar: { actor: bob, equals: 7 } }]",
//! )?;
//! assay::run(&plan).await.assert_passed();
//! # Ok(()) }
//! ```
//!
//! [`Node`] serves a chain to the code under test, and [`run_on`] takes a [`Ledger`](ledger::Ledger)
//! of your own. All of it needs a Tokio runtime, such as that of `#[tokio::test]`.

mod backend;
#[doc(hidden)]
pub mod cli;
mod cost;
mod diagnostic;
mod doctor;
mod embed;
mod explain;
mod failpoint;
mod harness;
mod operator;
mod plan;
mod process;
mod recipe;
mod report;
#[doc(hidden)]
pub mod runner;
mod source;
mod suite;
mod toll;
mod web;
mod yaml;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;

pub use assay_ledger as ledger;
use assay_ledger::locked;

pub use self::diagnostic::Diagnostic;
pub use self::embed::{Account, Node, run, run_on};
pub use self::plan::Plan;
pub use self::report::{AssertionRow, Report, StepRow, TransactionRow, Trouble};
pub use self::runner::Verdict;
