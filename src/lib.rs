//! assay proves what happened on Hedera: it runs a [`plan`] through a
//! [`Ledger`](assay_ledger::Ledger), and the [`runner`] judges it from the ledger alone.

pub mod backend;
pub mod cli;
pub mod diagnostic;
pub mod doctor;
pub mod operator;
pub mod plan;
pub mod recipe;
pub mod report;
pub mod runner;
pub mod source;
pub mod validate;
mod yaml;
