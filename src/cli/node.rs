//! `assay node`.

use std::net::IpAddr;
use std::time::Duration;

use assay_chain::{NODE, genesis};
use assay_ledger::Fault;
use assay_node::{Config, Face, Node};

use super::Failure;
use crate::report::say;
use crate::runner::Verdict;

/// About what testnet takes to reach consensus, and its mirror to show the result.
const TESTNET_DELAY: Duration = Duration::from_secs(3);

/// The further ports on which SDKs' presets for a local node expect each face, besides its own.
const ASSUMED_PORTS: [(Face, u16); 4] =
    [(Face::Hapi, 50213), (Face::Hapi, 8080), (Face::MirrorRest, 8084), (Face::MirrorRest, 8545)];

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1", value_parser = host)]
    host: IpAddr,
    /// The port of the consensus node's services, as gRPC and gRPC-web; 0 picks a free one [default: 50211]
    #[arg(long, value_name = "PORT")]
    grpc_port: Option<u16>,
    /// The port of the mirror's REST API; 0 picks a free one [default: 5551]
    #[arg(long, value_name = "PORT")]
    mirror_port: Option<u16>,
    /// The port of the mirror's gRPC services; 0 picks a free one [default: 5600]
    #[arg(long, value_name = "PORT")]
    mirror_grpc_port: Option<u16>,
    /// Listen where Solo does: 35211 for the node, and 38081 for the mirror's REST API
    #[arg(long)]
    solo_ports: bool,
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
    let (grpc_port, mirror_port) = if args.solo_ports { (35211, 38081) } else { (50211, 5551) };
    // A face that is given a port listens there alone.
    let is_unset =
        |face| if face == Face::Hapi { args.grpc_port } else { args.mirror_port }.is_none();
    // Whoever asks for a free port for the mirror is running several nodes, or has another there.
    let mirror_grpc_port = if args.mirror_port == Some(0) { 0 } else { 5600 };
    let config = Config {
        host: args.host,
        grpc_port: args.grpc_port.unwrap_or(grpc_port),
        mirror_port: args.mirror_port.unwrap_or(mirror_port),
        mirror_grpc_port: args.mirror_grpc_port.unwrap_or(mirror_grpc_port),
        extra_ports: ASSUMED_PORTS.into_iter().filter(|(face, _)| is_unset(*face)).collect(),
        consensus_delay: args.consensus_delay.unwrap_or(default_delay),
        mirror_lag: args.mirror_lag.unwrap_or(default_delay),
        testnet_limits: args.like_testnet,
    };
    let interrupt = super::interrupt()?;
    let node = Node::start(&config).await.map_err(|error| {
        let flag = match error.face {
            Face::Hapi => "--grpc-port",
            Face::MirrorRest => "--mirror-port",
            Face::MirrorGrpc => "--mirror-grpc-port",
        };
        Fault::infrastructure(
            error.to_string(),
            format!("stop whatever uses the port, or choose another with {flag}"),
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
    let also = |face| {
        let ports: Vec<_> =
            node.extra_ports.iter().filter(|it| it.0 == face).map(|it| it.1.to_string()).collect();
        if ports.is_empty() { String::new() } else { format!("  also on {}", ports.join(" and ")) }
    };
    say(format_args!("\nHAPI gRPC    {} (node {NODE}){}", node.grpc, also(Face::Hapi)));
    say(format_args!("Mirror REST  http://{}{}", node.mirror, also(Face::MirrorRest)));
    say(format_args!("Mirror gRPC  {}", node.mirror_grpc));
    say("Ready");
}
