//! `assay node`.

use std::net::IpAddr;
use std::time::Duration;

use assay_chain::{NODE, genesis};
use assay_ledger::Fault;
use assay_node::{Config, Node};

use super::Failure;
use crate::report::say;
use crate::runner::Verdict;

/// About what testnet takes to reach consensus, and its mirror to show the result.
const TESTNET_DELAY: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1", value_parser = host)]
    host: IpAddr,
    /// The port of the consensus node's gRPC services; 0 picks a free one
    #[arg(long, value_name = "PORT", default_value_t = 50211)]
    grpc_port: u16,
    /// The port of the mirror's REST API; 0 picks a free one
    #[arg(long, value_name = "PORT", default_value_t = 5551)]
    mirror_port: u16,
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
}

fn host(text: &str) -> Result<IpAddr, &'static str> {
    if text == "localhost" { "127.0.0.1" } else { text }
        .parse()
        .or(Err("write an IP address, like 127.0.0.1"))
}

pub async fn run(args: Args) -> Result<Verdict, Failure> {
    let default_delay = if args.like_testnet { TESTNET_DELAY } else { Duration::ZERO };
    let config = Config {
        host: args.host,
        grpc_port: args.grpc_port,
        mirror_port: args.mirror_port,
        consensus_delay: args.consensus_delay.unwrap_or(default_delay),
        mirror_lag: args.mirror_lag.unwrap_or(default_delay),
        testnet_limits: args.like_testnet,
    };
    let interrupt = super::interrupt()?;
    let node = Node::start(&config).await.map_err(|error| {
        Fault::infrastructure(
            error.to_string(),
            format!("stop whatever uses the port, or choose another with {}", error.flag),
        )
    })?;
    if !args.silent {
        banner(&node);
    }
    interrupt.cancelled().await;
    Ok(Verdict::Passed)
}

fn banner(node: &Node) {
    say(format_args!(
        "Accounts, with {} HBAR each. Their keys are public: never use them elsewhere.",
        genesis::DEVELOPMENT_BALANCE
    ));
    for account in genesis::development_accounts() {
        let (id, curve) = (account.id, account.curve().to_string());
        say(format_args!(
            "  {id}  {curve:<7}  {}  0x{}",
            account.evm_address(),
            account.private_key_hex()
        ));
    }
    let treasury = genesis::TREASURY;
    say(format_args!(
        "The treasury, {}, has the {} key 0x{}",
        treasury.id,
        treasury.curve(),
        treasury.private_key_hex()
    ));
    say(format_args!("\nHAPI gRPC    {} (node {NODE})", node.grpc));
    say(format_args!("Mirror REST  http://{}", node.mirror));
    say("Ready");
}
