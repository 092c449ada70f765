//! Listeners over one chain: HAPI gRPC and gRPC-web, and the mirror's REST and gRPC. They only decode,
//! call and encode.

mod grpc;
mod hapi;
mod hashes;
mod mirror;
mod network;
mod streams;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use assay_chain::Chain;
use axum::Router;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::network::Network;

#[derive(Clone, Debug)]
pub struct Config {
    pub host: IpAddr,
    /// 0 picks a free port.
    pub grpc_port: u16,
    pub mirror_port: u16,
    pub mirror_grpc_port: u16,
    /// Further ports that some SDK assumes. One that is taken is done without.
    pub extra_ports: Vec<(Face, u16)>,
    /// How long a transaction takes to reach consensus.
    pub consensus_delay: Duration,
    /// How long after consensus the mirror shows it.
    pub mirror_lag: Duration,
    /// Applies testnet's throttles and its mirror's cache, and answers balance queries with `BUSY`.
    pub testnet_limits: bool,
}

impl Default for Config {
    /// Free ports on loopback, and no delays.
    fn default() -> Self {
        Self {
            host: Ipv4Addr::LOCALHOST.into(),
            grpc_port: 0,
            mirror_port: 0,
            mirror_grpc_port: 0,
            extra_ports: Vec::new(),
            consensus_delay: Duration::ZERO,
            mirror_lag: Duration::ZERO,
            testnet_limits: false,
        }
    }
}

/// What a port serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Face {
    /// As gRPC and as gRPC-web.
    Hapi,
    MirrorRest,
    MirrorGrpc,
}

impl Face {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hapi => "HAPI gRPC",
            Self::MirrorRest => "Mirror REST",
            Self::MirrorGrpc => "Mirror gRPC",
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address} for {}: {cause}", face.name())]
pub struct BindError {
    pub face: Face,
    pub address: SocketAddr,
    pub cause: io::Error,
}

/// A running node. Dropping it closes its ports.
#[derive(Debug)]
pub struct Node {
    pub grpc: SocketAddr,
    pub mirror: SocketAddr,
    pub mirror_grpc: SocketAddr,
    /// The extra ports that were free.
    pub extra_ports: Vec<(Face, u16)>,
    network: Arc<Network>,
    _listeners: JoinSet<()>,
}

impl Node {
    /// Starts a new chain. Its ports accept connections when this returns.
    pub async fn start(config: &Config) -> Result<Self, BindError> {
        Self::serve(Chain::new(assay_ledger::Timestamp::now()), config).await
    }

    pub async fn serve(chain: Chain, config: &Config) -> Result<Self, BindError> {
        let mut sockets = Vec::new();
        for (face, port) in [
            (Face::Hapi, config.grpc_port),
            (Face::MirrorRest, config.mirror_port),
            (Face::MirrorGrpc, config.mirror_grpc_port),
        ] {
            sockets.push(bind(config.host, face, port).await?);
        }
        for &(face, port) in &config.extra_ports {
            sockets.extend(bind(config.host, face, port).await);
        }
        let [grpc, mirror, mirror_grpc] = [0, 1, 2].map(|position| sockets[position].1);
        let extra_ports =
            sockets[3..].iter().map(|(face, address, _)| (*face, address.port())).collect();

        let network = Arc::new(Network::new(chain, config, grpc));
        let (rest, mut listeners) = (mirror::router(network.clone()), JoinSet::new());
        for (face, _, socket) in sockets {
            match face {
                Face::Hapi => listeners.spawn(grpc::serve(socket, network.clone(), hapi::call)),
                Face::MirrorGrpc => {
                    listeners.spawn(grpc::serve(socket, network.clone(), streams::call))
                }
                Face::MirrorRest => listeners.spawn(serve_rest(socket, rest.clone())),
            };
        }
        Ok(Self { grpc, mirror, mirror_grpc, extra_ports, network, _listeners: listeners })
    }

    /// The chain as consensus has it now.
    pub fn snapshot(&self) -> Chain {
        self.network.with_chain(Chain::clone)
    }

    /// Moves the chain's clock forward. Clients on wall-clock time go on working.
    pub fn advance_clock(&self, duration: Duration) {
        self.network.advance_clock(duration);
    }
}

async fn bind(
    host: IpAddr,
    face: Face,
    port: u16,
) -> Result<(Face, SocketAddr, TcpListener), BindError> {
    let address = SocketAddr::new(host, port);
    let error = |cause| BindError { face, address, cause };
    let socket = TcpListener::bind(address).await.map_err(error)?;
    Ok((face, socket.local_addr().map_err(error)?, socket))
}

async fn serve_rest(socket: TcpListener, router: Router) {
    _ = axum::serve(socket, router).tcp_nodelay(true).await;
}
