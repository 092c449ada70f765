//! `assay node`.

mod output;
mod ports;
mod saving;

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use assay_chain::{Chain, Genesis, genesis};
use assay_ledger::{Fault, Hbar, Timestamp};
use assay_node::{
    AllowedOrigin, Config, DEFAULT_BLOCK_TIME, DEFAULT_MAX_REJECTIONS, Node, Signing,
};
use clap::value_parser;

pub(super) use self::output::Printer;
pub(super) use self::ports::{Ports, port_taken};
use self::saving::Files;
use super::Failure;
use crate::runner::Verdict;

/// About what testnet takes to reach consensus, and its mirror to show the result.
const TESTNET_DELAY: Duration = Duration::from_secs(3);
/// The development accounts come in three kinds, with this many of each.
const GROUP: u8 = 10;
/// In HBAR. Thirty accounts with this much leave some of the supply to the treasury.
const MAX_BALANCE: i64 = 1_000_000_000;
const MAX_GAS_PRICE: i64 = 1_000_000_000;
const MOST_REJECTIONS: usize = 100_000;

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on
    #[arg(long, env = "HANVIL_HOST", default_value = "127.0.0.1", value_parser = host)]
    host: IpAddr,
    /// The EVM's chain id [default: 298]
    #[arg(long, env = "HANVIL_CHAIN_ID", value_name = "ID", value_parser = value_parser!(u64).range(1..1 << 53))]
    chain_id: Option<u64>,
    /// How many development accounts to make of each of the three kinds [default: 10]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u8).range(1..=GROUP.into()))]
    accounts: Option<u8>,
    /// What each of them starts with [default: 10000]
    #[arg(long, value_name = "HBAR", value_parser = value_parser!(i64).range(0..=MAX_BALANCE))]
    balance: Option<i64>,
    /// The price of gas [default: 71]
    #[arg(long, env = "HANVIL_GAS_PRICE", value_name = "TINYBAR", value_parser = value_parser!(i64).range(0..=MAX_GAS_PRICE))]
    gas_price: Option<i64>,
    /// Start from this file if it exists, and keep it up to date
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Keep a copy of the chain in this file, replacing any chain that it holds
    #[arg(long, value_name = "FILE")]
    dump_state: Option<PathBuf>,

    /// Add an empty block after this long without one; 0 for never [default: 2]
    #[arg(long, value_name = "SECONDS", value_parser = block_time)]
    block_time: Option<Duration>,
    /// Let this site's pages use the control methods and eth_sendTransaction; * for any site
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<AllowedOrigin>,
    /// Take every key to have signed each HAPI transaction
    #[arg(long)]
    no_sig_verify: bool,
    /// How many refused transactions `assay_rejections` keeps; 0 for the most, 100000
    #[arg(long, value_name = "COUNT", default_value_t = DEFAULT_MAX_REJECTIONS)]
    max_rejections: usize,
    /// How long a transaction takes to reach consensus [default: 0s]
    #[arg(long, value_name = "DURATION", value_parser = super::duration)]
    consensus_delay: Option<Duration>,
    /// How long after consensus the mirror shows it [default: 0s]
    #[arg(long, value_name = "DURATION", value_parser = super::duration)]
    mirror_lag: Option<Duration>,
    /// Behave like testnet: 3s for both delays, its throttles, its mirror's cache, and no balance queries
    #[arg(long)]
    like_testnet: bool,
    /// Print nothing
    #[arg(long)]
    silent: bool,
    #[command(flatten)]
    ports: Ports,
}

pub(super) fn host(text: &str) -> Result<IpAddr, &'static str> {
    if text == "localhost" { "127.0.0.1" } else { text }
        .parse()
        .or(Err("write an IP address, like 127.0.0.1"))
}

fn block_time(text: &str) -> Result<Duration, &'static str> {
    let period = super::duration(text).or_else(|_| super::duration(&format!("{text}s"))).ok();
    period
        .filter(|it| it.is_zero() || *it >= Duration::from_millis(1))
        .ok_or("write a number of seconds, like 2, or 0 for no empty blocks")
}

impl Args {
    fn config(&self) -> Config {
        let delay = if self.like_testnet { TESTNET_DELAY } else { Duration::ZERO };
        let block_time = self.block_time.unwrap_or(DEFAULT_BLOCK_TIME);
        Config {
            host: self.host,
            consensus_delay: self.consensus_delay.unwrap_or(delay),
            mirror_lag: self.mirror_lag.unwrap_or(delay),
            testnet_limits: self.like_testnet,
            signing: if self.no_sig_verify { Signing::Assumed } else { Signing::Verified },
            block_time: if block_time.is_zero() { None } else { Some(block_time) },
            allowed_origins: self.allow_origin.clone(),
            max_rejections: Some(self.max_rejections)
                .filter(|it| (1..MOST_REJECTIONS).contains(it))
                .unwrap_or(MOST_REJECTIONS),
            ..self.ports.config()
        }
    }

    fn genesis(&self) -> Genesis {
        let balance = self.balance.map_or(genesis::DEVELOPMENT_BALANCE, Hbar::whole);
        let positions = genesis::development_accounts().zip((0..GROUP).cycle());
        let wanted = positions.filter(|(_, position)| *position < self.accounts.unwrap_or(GROUP));
        Genesis {
            chain_id: self.chain_id.unwrap_or(genesis::CHAIN_ID),
            gas_price: self.gas_price.map(Hbar),
            accounts: wanted.map(|(account, _)| (account, balance)).collect(),
            ..Genesis::default()
        }
    }

    /// What the banner should say of a node that is not the usual one.
    fn notes(&self, was_loaded: bool) -> Vec<&'static str> {
        let sets_genesis = self.chain_id.is_some()
            || self.accounts.is_some()
            || self.balance.is_some()
            || self.gas_price.is_some();
        let notes = [
            (
                was_loaded && sets_genesis,
                "The state file has its own chain id, accounts and gas price, so those flags do nothing.",
            ),
            (self.no_sig_verify, "Signatures on HAPI transactions are not checked."),
        ];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
    }
}

pub async fn run(args: Args) -> Result<Verdict, Failure> {
    let interrupt = super::interrupt()?;
    let (files, stored) = Files::open(args.state.as_deref(), args.dump_state.as_deref())?;
    let notes = args.notes(stored.is_some());
    let chain = stored.unwrap_or_else(|| Chain::from_genesis(&args.genesis(), Timestamp::now()));
    if chain.state().chain_id == assay_testnet::mainnet::CHAIN_ID {
        let cause =
            "chain id 295 is mainnet's, and what is signed for it here could be replayed there";
        return Err(Fault::invalid(cause, "choose another with --chain-id").into());
    }
    let (notices, printer) = (!args.silent).then(Printer::of_notices).unzip();
    let node =
        Node::serve(chain, &Config { notices, ..args.config() }).await.map_err(port_taken)?;
    if !args.silent {
        output::banner(&node, &notes);
    }
    let saved = files.keep_up_with(node, interrupt).await;
    if let Some(printer) = printer {
        printer.finish().await;
    }
    Ok(saved.map(|()| Verdict::Passed)?)
}
