//! A mirror that misleads on some of its routes: by a 404, by 206, or from a replica that has stopped.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use assay_chain::Chain;
use assay_node::{Config, Node};
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio::task::JoinSet;

use super::{RUNTIME, TestNode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lie {
    /// A 404 with a page of HTML.
    GatewayNotFound,
    /// A 404 with the body that the mirror gives it.
    MirrorNotFound,
    /// The right body, with 206 in place of 200.
    Partial,
    /// The answer of a replica that has stopped.
    Stale,
}

/// Every route that assay reads, with `*` for an id.
pub const ROUTES: [&str; 20] = [
    "accounts/*",
    "accounts/*/tokens",
    "accounts/*/allowances/crypto",
    "accounts/*/allowances/tokens",
    "accounts/*/airdrops/pending",
    "accounts/*/airdrops/outstanding",
    "tokens/*",
    "tokens/*/nfts/*",
    "topics/*",
    "topics/*/messages",
    "schedules/*",
    "contracts/*",
    "contracts/call",
    "contracts/results/*",
    "contracts/results/*/actions",
    "contracts/*/results/*",
    "contracts/*/results/logs",
    "blocks",
    "transactions",
    "transactions/*",
];

#[derive(Clone, Debug)]
pub struct Misleading {
    pub lie: Lie,
    pub routes: Vec<&'static str>,
    /// The share of those routes' requests that get it.
    pub rate: f64,
    /// From the first of them. `None` for good.
    pub lasts: Option<Duration>,
}

impl Misleading {
    /// On every request to these routes, for good.
    pub fn always(lie: Lie, routes: &[&'static str]) -> Self {
        Self { lie, routes: routes.to_vec(), rate: 1.0, lasts: None }
    }

    pub fn for_a_second(self) -> Self {
        Self { lasts: Some(Duration::from_secs(1)), ..self }
    }
}

struct Shared {
    misleading: Misleading,
    mirror: String,
    /// The chain as it was when the fault began, and the node that serves that.
    stopped: OnceLock<Chain>,
    replica: tokio::sync::OnceCell<Node>,
    first_lie: OnceLock<Instant>,
    lies: AtomicUsize,
    rng: Mutex<StdRng>,
    http: reqwest::Client,
}

#[derive(Clone)]
pub struct Mirrors {
    pub url: String,
    shared: Arc<Shared>,
    _server: Arc<JoinSet<()>>,
}

impl Mirrors {
    /// It tells the truth until [`Self::begin`].
    pub fn start(node: &TestNode, misleading: Misleading, seed: u64) -> Self {
        let shared = Arc::new(Shared {
            misleading,
            mirror: node.mirror(),
            stopped: OnceLock::new(),
            replica: tokio::sync::OnceCell::new(),
            first_lie: OnceLock::new(),
            lies: AtomicUsize::new(0),
            rng: Mutex::new(StdRng::seed_from_u64(seed)),
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
        });
        let router = axum::Router::new().fallback(answer).with_state(shared.clone());
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mut server = JoinSet::new();
        let serve = axum::serve(listener, router).tcp_nodelay(true).into_future();
        server.spawn_on(serve.map(drop), RUNTIME.handle());
        Self { url, shared, _server: Arc::new(server) }
    }

    /// The replica stops at this chain. Only the first call counts.
    pub fn begin(&self, chain: Chain) {
        _ = self.shared.stopped.set(chain);
    }

    /// How many requests it has misled.
    pub fn lies(&self) -> usize {
        self.shared.lies.load(Ordering::Relaxed)
    }
}

impl Shared {
    fn lie_for(&self, uri: &Uri) -> Option<Lie> {
        let parts = uri.path().split('/').skip(3);
        let parts = parts
            .map(|part| if part.starts_with(|it: char| it.is_ascii_digit()) { "*" } else { part });
        let route = parts.collect::<Vec<_>>().join("/");
        let Misleading { lie, routes, rate, lasts } = &self.misleading;
        if self.stopped.get().is_none() || !routes.contains(&&*route) {
            return None;
        }
        let age = self.first_lie.get_or_init(Instant::now).elapsed();
        if lasts.is_some_and(|lasts| age > lasts) || !self.rng.lock().unwrap().gen_bool(*rate) {
            return None;
        }
        self.lies.fetch_add(1, Ordering::Relaxed);
        Some(*lie)
    }
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    body: Bytes,
) -> Response {
    let lie = shared.lie_for(&uri);
    let base = match lie {
        Some(Lie::GatewayNotFound) => {
            return (StatusCode::NOT_FOUND, "<html><h1>404 Not Found</h1></html>").into_response();
        }
        Some(Lie::MirrorNotFound) => {
            let body = r#"{"_status":{"messages":[{"message":"Not found"}]}}"#;
            return (StatusCode::NOT_FOUND, body).into_response();
        }
        Some(Lie::Stale) => {
            let serve = async || {
                let config = Config { block_time: None, ..Config::default() };
                Node::serve(shared.stopped.get().unwrap().clone(), &config).await.unwrap()
            };
            format!("http://{}", shared.replica.get_or_init(serve).await.mirror)
        }
        Some(Lie::Partial) | None => shared.mirror.clone(),
    };
    let request = shared
        .http
        .request(method, format!("{base}{uri}"))
        .header("content-type", "application/json");
    let Ok(reply) = request.body(body).send().await else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    let status = match (lie, reply.status()) {
        (Some(Lie::Partial), StatusCode::OK) => StatusCode::PARTIAL_CONTENT,
        (_, status) => status,
    };
    (status, reply.text().await.unwrap_or_default()).into_response()
}

/// A node behind such a mirror, whose fault begins as the first `wait` or `run` step of a plan does.
pub struct Misled {
    pub node: Arc<TestNode>,
    pub mirrors: Mirrors,
    pub flags: String,
    _proxy: super::proxy::Proxy,
}

impl Misled {
    pub fn start(misleading: Misleading, seed: u64) -> Self {
        let node = Arc::new(TestNode::start());
        let mirrors = Mirrors::start(&node, misleading, seed);
        let (watched, told) = (node.clone(), mirrors.clone());
        let proxy = super::proxy::Proxy::start(&node, move |traffic| {
            if let super::proxy::Traffic::Transaction(body) = traffic
                && body.memo == assay_ledger::Submission::MARKER_MEMO
            {
                told.begin(watched.chain());
            }
            None
        });
        let (to_node, _) = proxy.flags.split_once(" --mirror").unwrap();
        Self { flags: format!("{to_node} --mirror {}", mirrors.url), node, mirrors, _proxy: proxy }
    }
}
