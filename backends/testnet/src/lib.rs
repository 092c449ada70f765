//! [`Ledger`](assay_ledger::Ledger) over a real network: transactions go to its nodes, and facts
//! come from its mirror.
//!
//! [`Preflight::run`] checks a [`Target`] and gives a [`Session`], from which each run makes its own
//! [`TestnetLedger`]. [`Recovery`] sweeps the runs that never got to.

mod budget;
mod credentials;
mod custom_fees;
mod delivery;
mod info;
mod journal;
mod known;
pub mod mainnet;
pub mod mirror;
mod nodes;
mod patience;
mod preflight;
mod recovery;
mod relayed;
mod retry;
mod run;
mod session;
mod signer;
mod sweep;
mod target;

use assay_ledger::locked;
pub use credentials::Credentials;
pub use preflight::Preflight;
pub use recovery::{Leftover, Recovery, Search};
pub use run::TestnetLedger;
pub use session::Session;
pub use target::Target;
