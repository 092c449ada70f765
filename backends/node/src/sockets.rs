//! Binds a node's ports, and starts the right listener on each.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::Request;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tower::{ServiceExt, service_fn};

use crate::caller::PortKind;
use crate::network::Network;
use crate::rpc::Relay;
use crate::{BindError, Config, Face, grpc, hapi, mirror, rpc, streams};

pub(crate) struct Sockets<'a> {
    config: &'a Config,
    bound: Vec<(Face, PortKind, TcpListener)>,
}

impl<'a> Sockets<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self { config, bound: Vec::new() }
    }

    /// Port 0 picks a free one.
    pub async fn bind(&mut self, face: Face, port: u16) -> Result<SocketAddr, BindError> {
        let wanted = SocketAddr::new(self.config.host, port);
        let error = |cause| BindError { face, address: wanted, cause };
        let mut result = listen(wanted).await;
        if result.is_err() && self.config.movable.contains(&face) {
            result = listen(SocketAddr::new(self.config.host, 0)).await;
        }
        let socket = result.map_err(error)?;
        let address = socket.local_addr().map_err(error)?;
        let kind = if address.port() == port { PortKind::Shared } else { PortKind::Private };
        self.bound.push((face, kind, socket));
        Ok(address)
    }

    pub fn serve(self, network: &Arc<Network>) -> JoinSet<()> {
        let rest = when_asked(network.clone(), mirror::router);
        let relay = Arc::new(Relay::new(network.clone()));
        let mut listeners = JoinSet::new();
        for (face, port, socket) in self.bound {
            let network = network.clone();
            match face {
                Face::Hapi => listeners.spawn(grpc::serve(socket, move |request| {
                    hapi::call(network.clone(), port, request)
                })),
                Face::MirrorGrpc => listeners.spawn(grpc::serve(socket, move |request| {
                    streams::call(network.clone(), request)
                })),
                Face::MirrorRest => listeners.spawn(serve_http(socket, rest.clone())),
                Face::Rpc | Face::WebSocket => {
                    listeners.spawn(serve_http(socket, rpc::router(relay.clone(), port)))
                }
            };
        }
        listeners
    }
}

async fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    // There, a socket binds beside another program's wildcard listener, and takes its traffic.
    if cfg!(target_os = "macos") && address.port() != 0 && TcpStream::connect(address).await.is_ok()
    {
        return Err(io::ErrorKind::AddrInUse.into());
    }
    TcpListener::bind(address).await
}

/// The mirror's many routes take a part of the start that is felt, and most runs never use them.
fn when_asked(network: Arc<Network>, build: fn(Arc<Network>) -> Router) -> Router {
    let router = Arc::new(LazyLock::new(move || build(network)));
    Router::new()
        .fallback_service(service_fn(move |request: Request| (**router).clone().oneshot(request)))
}

async fn serve_http(socket: TcpListener, router: Router) {
    _ = axum::serve(socket, router).tcp_nodelay(true).await;
}
