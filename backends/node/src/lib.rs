//! Listeners over one chain: HAPI gRPC and mirror REST. They only decode, call and encode.

mod hapi;
mod mirror;
mod network;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use assay_chain::Chain;
use assay_ledger::Timestamp;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::network::Network;

#[derive(Clone, Debug)]
pub struct Config {
    pub host: IpAddr,
    /// 0 picks a free port.
    pub grpc_port: u16,
    pub mirror_port: u16,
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
            consensus_delay: Duration::ZERO,
            mirror_lag: Duration::ZERO,
            testnet_limits: false,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address} for {listener}: {cause}")]
pub struct BindError {
    pub listener: &'static str,
    /// The flag that moves it.
    pub flag: &'static str,
    pub address: SocketAddr,
    pub cause: io::Error,
}

/// A running node. Dropping it closes its ports.
#[derive(Debug)]
pub struct Node {
    pub grpc: SocketAddr,
    pub mirror: SocketAddr,
    network: Arc<Network>,
    _listeners: JoinSet<io::Result<()>>,
}

impl Node {
    /// Starts a new chain. Its ports accept connections when this returns.
    pub async fn start(config: &Config) -> Result<Self, BindError> {
        let (grpc_socket, grpc) =
            bind(config.host, config.grpc_port, "HAPI gRPC", "--grpc-port").await?;
        let (mirror_socket, mirror) =
            bind(config.host, config.mirror_port, "mirror REST", "--mirror-port").await?;
        let network = Arc::new(Network::new(Chain::new(Timestamp::now()), config, grpc));

        let mut listeners = JoinSet::new();
        let routers = [hapi::router(network.clone()), mirror::router(network.clone())];
        for (socket, router) in [grpc_socket, mirror_socket].into_iter().zip(routers) {
            listeners.spawn(axum::serve(socket, router).tcp_nodelay(true).into_future());
        }
        Ok(Self { grpc, mirror, network, _listeners: listeners })
    }

    /// The chain as consensus has it now.
    pub fn snapshot(&self) -> Chain {
        self.network.with_chain(Chain::clone)
    }
}

async fn bind(
    host: IpAddr,
    port: u16,
    listener: &'static str,
    flag: &'static str,
) -> Result<(TcpListener, SocketAddr), BindError> {
    let address = SocketAddr::new(host, port);
    let error = |cause| BindError { listener, flag, address, cause };
    let socket = TcpListener::bind(address).await.map_err(error)?;
    let bound = socket.local_addr().map_err(error)?;
    Ok((socket, bound))
}
