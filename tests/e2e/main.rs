//! Behaviour, through the real binary and real clients. Everything here stays on loopback.
//!
//! `conformance` needs outside tools and data, and `live` needs an account, so both are ignored
//! unless asked for.

mod apps;
mod conformance;
mod contracts;
mod cost;
mod docs;
mod doctor;
mod edges;
mod evidence;
mod explain;
mod faults;
mod fuzz;
mod guards;
mod hapi;
mod harness;
mod library;
mod live;
mod loading;
mod mainnet;
mod mirror_api;
mod native;
mod negation;
mod plans;
mod properties;
mod recipes;
mod recovery;
mod reports;
mod rpc;
mod secrets;
mod state_file;
mod suites;
mod support;
mod sweep;
mod toll;
mod verdicts;
