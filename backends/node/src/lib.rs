//! Listeners over one chain: HAPI gRPC and gRPC-web, the mirror's REST and gRPC, and the relay's
//! JSON-RPC. They only decode, call and encode.

mod caller;
mod grpc;
mod hapi;
mod hashes;
mod mirror;
mod network;
mod notices;
mod origins;
mod placed;
mod rpc;
mod sockets;
mod state_file;
mod streams;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use assay_chain::Chain;
use assay_ledger::{Status, proto};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::caller::Caller;
use crate::network::Network;
pub use crate::notices::{Lapse, Notice, Rejection};
pub use crate::origins::{AllowedOrigin, OriginPolicy};
use crate::sockets::Sockets;
pub use crate::state_file::{StateFile, StateFileError};

/// A fee multiplier is told in thousandths.
const MULTIPLIER_SCALE: u64 = 1000;
const RUNNING_HASH_VERSION: u64 = 3;
pub const DEFAULT_MAX_REJECTIONS: usize = 1000;
/// How long a block lasts on Hedera.
pub const DEFAULT_BLOCK_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Config {
    pub host: IpAddr,
    /// 0 picks a free port.
    pub grpc_port: u16,
    pub mirror_port: u16,
    pub mirror_grpc_port: u16,
    pub rpc_port: u16,
    pub websocket_port: u16,
    /// The faces that make do with a free port if theirs is taken.
    pub movable: Vec<Face>,
    /// Further ports that some SDK assumes. One that is taken is done without.
    pub extra_ports: Vec<(Face, u16)>,
    /// How long a transaction takes to reach consensus.
    pub consensus_delay: Duration,
    /// How long after consensus the mirror shows it.
    pub mirror_lag: Duration,
    /// Applies testnet's throttles and its mirror's cache, and answers balance queries with `BUSY`.
    pub testnet_limits: bool,
    /// Refuses the methods that forge state, and notes each [`Lapse`] of the app. The [`Node`]'s HAPI
    /// and JSON-RPC addresses are then free ports for the app alone, beside any that are named here.
    pub is_watched: bool,
    /// The sites whose pages may use the control methods, as programs and pages on loopback may.
    pub allowed_origins: Vec<AllowedOrigin>,
    pub signing: Signing,
    /// The longest that the chain goes without a block. `None` for no empty blocks.
    pub block_time: Option<Duration>,
    /// How many of the latest refusals at precheck are kept.
    pub max_rejections: usize,
    /// Told of each transaction, unless it is full.
    pub notices: Option<mpsc::Sender<Notice>>,
}

/// What the node makes of the signatures on a HAPI transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signing {
    Verified,
    /// Every key counts as having signed.
    Assumed,
}

impl Default for Config {
    /// Free ports on loopback, and no delays.
    fn default() -> Self {
        Self {
            host: Ipv4Addr::LOCALHOST.into(),
            grpc_port: 0,
            mirror_port: 0,
            mirror_grpc_port: 0,
            rpc_port: 0,
            websocket_port: 0,
            movable: Vec::new(),
            extra_ports: Vec::new(),
            consensus_delay: Duration::ZERO,
            mirror_lag: Duration::ZERO,
            testnet_limits: false,
            is_watched: false,
            allowed_origins: Vec::new(),
            signing: Signing::Verified,
            block_time: Some(DEFAULT_BLOCK_TIME),
            max_rejections: DEFAULT_MAX_REJECTIONS,
            notices: None,
        }
    }
}

impl Config {
    /// The ports that the SDKs' presets for a local node, and the relay's users, assume.
    pub fn standard() -> Self {
        let (hapi, rest) = (Face::Hapi, Face::MirrorRest);
        Self {
            grpc_port: 50211,
            mirror_port: 5551,
            mirror_grpc_port: 5600,
            rpc_port: 7546,
            websocket_port: 8546,
            extra_ports: vec![(hapi, 50213), (hapi, 8080), (rest, 8084), (rest, 8545)],
            ..Self::default()
        }
    }

    pub fn ports(&self) -> Vec<u16> {
        let own = [
            self.grpc_port,
            self.mirror_port,
            self.mirror_grpc_port,
            self.rpc_port,
            self.websocket_port,
        ];
        own.into_iter().chain(self.extra_ports.iter().map(|(_, port)| *port)).collect()
    }
}

/// What a port serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Face {
    /// As gRPC and as gRPC-web.
    Hapi,
    MirrorRest,
    MirrorGrpc,
    /// These two ports both take HTTP and WebSocket.
    Rpc,
    WebSocket,
}

impl Face {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hapi => "HAPI gRPC",
            Self::MirrorRest => "Mirror REST",
            Self::MirrorGrpc => "Mirror gRPC",
            Self::Rpc => "JSON-RPC",
            Self::WebSocket => "WebSocket",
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
    pub rpc: SocketAddr,
    pub websocket: SocketAddr,
    /// The extra ports that were free.
    pub extra_ports: Vec<(Face, u16)>,
    network: Arc<Network>,
    listeners: Mutex<JoinSet<()>>,
}

impl Node {
    /// Starts a new chain. Its ports accept connections when this returns.
    pub async fn start(config: &Config) -> Result<Self, BindError> {
        Self::serve(Chain::new(assay_ledger::Timestamp::now()), config).await
    }

    pub async fn serve(chain: Chain, config: &Config) -> Result<Self, BindError> {
        let mut sockets = Sockets::new(config);
        // The address book lists the shared port, since any client can read it.
        let listed_grpc = sockets.bind(Face::Hapi, config.grpc_port).await?;
        let mirror = sockets.bind(Face::MirrorRest, config.mirror_port).await?;
        let mirror_grpc = sockets.bind(Face::MirrorGrpc, config.mirror_grpc_port).await?;
        let mut rpc = sockets.bind(Face::Rpc, config.rpc_port).await?;
        let mut websocket = sockets.bind(Face::WebSocket, config.websocket_port).await?;
        let mut extra_ports = Vec::new();
        for &(face, port) in &config.extra_ports {
            if let Ok(address) = sockets.bind(face, port).await {
                extra_ports.push((face, address.port()));
            }
        }
        let mut grpc = listed_grpc;
        if config.is_watched && config.grpc_port != 0 {
            grpc = sockets.bind(Face::Hapi, 0).await?;
        }
        if config.is_watched && (config.rpc_port != 0 || config.websocket_port != 0) {
            rpc = sockets.bind(Face::Rpc, 0).await?;
            websocket = rpc;
        }

        let network = Arc::new(Network::new(chain, config, listed_grpc));
        let listeners = sockets.serve(&network).into();
        Ok(Self { grpc, mirror, mirror_grpc, rpc, websocket, extra_ports, network, listeners })
    }

    /// The chain as consensus has it now.
    pub fn snapshot(&self) -> Chain {
        self.network.with_chain(Chain::clone)
    }

    /// [`Self::snapshot`], with a number that rises whenever the chain changes. An empty block that
    /// time alone has added is no change.
    pub fn revision(&self) -> (u64, Chain) {
        self.network.revision()
    }

    /// Ends once the chain is no longer that of this [`Self::revision`].
    pub async fn changed_since(&self, revision: u64) {
        self.network.changed_since(revision).await;
    }

    /// Brings what it has accepted to consensus, and lets no client change the chain after that, even
    /// on a connection that is still open. Returns once its ports are free.
    pub async fn close(&self) {
        self.network.close();
        let mut listeners = std::mem::take(&mut *assay_ledger::locked(&self.listeners));
        listeners.shutdown().await;
    }

    /// Reads the chain without a copy. `read` holds up every listener, so it must be brief.
    pub fn read<T>(&self, read: impl FnOnce(&Chain) -> T) -> T {
        self.network.with_chain(read)
    }

    /// Changes the chain directly, with no delay and no check of signatures.
    pub fn change<T>(&self, change: impl FnOnce(&mut Chain) -> T) -> T {
        self.network.change(change)
    }

    /// Takes a transaction as its gRPC port would, and returns the precheck code.
    pub fn submit(&self, transaction: &proto::Transaction) -> Status {
        hapi::submit(&self.network, Caller::IN_PROCESS, transaction)
            .node_transaction_precheck_code()
    }

    /// Keeps the chain as it is, for [`Self::restore`]. `None` if too many are kept.
    pub fn keep(&self) -> Option<u64> {
        self.network.snapshot()
    }

    pub fn restore(&self, kept: u64) -> bool {
        self.network.revert(kept)
    }

    /// While a watched node judges a plan, a client that may not be the app is refused whatever testnet
    /// would refuse it, and none of its lapses is noted.
    pub fn set_judging_a_plan(&self, is_judging: bool) {
        self.network.set_judging_a_plan(is_judging);
    }

    /// The refusals and the lapses since the last call.
    pub fn take_notes(&self) -> (Vec<Rejection>, Vec<Lapse>) {
        self.network.take_notes()
    }

    /// Moves the chain's clock forward. Clients on wall-clock time go on working.
    pub fn advance_clock(&self, duration: Duration) {
        self.network.advance_clock(duration);
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.network.close();
    }
}
