//! Stands between assay and a node, and misbehaves as a test tells it to.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use assay_ledger::proto::crypto_service_client::CryptoServiceClient;
use assay_ledger::proto::query::Query;
use assay_ledger::proto::response::Response as Answer;
use assay_ledger::{Status, Timestamp, TransactionId, proto};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use prost::Message;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::TaskTracker;
use tonic::codec::ProstCodec;
use tonic::server::{Grpc, UnaryService};

use super::{RUNTIME, TestNode};

/// What the proxy has been asked to pass on.
pub enum Traffic<'a> {
    Transaction(&'a proto::TransactionBody),
    Query(&'a Query),
    /// The path and query of a mirror request.
    Mirror(&'a str),
    /// Bytes on their way back to assay, over either connection.
    Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Never passed on, and never answered.
    DropRequest,
    /// Passed on, and never answered.
    DropReply,
    /// Passed on, and answered with a gRPC error.
    ErrorAfter,
    /// Passed on twice, and answered with the second reply.
    Twice,
    /// Passed on late, even if assay has stopped waiting.
    Delay(Duration),
    /// Not passed on; answered with this precheck code.
    Precheck(Status),
    /// Passed on, and yet answered with this precheck code.
    PrecheckAfter(Status),
    /// Not passed on, but accepted, and its receipt says that it was throttled.
    ThrottleAtConsensus,
    /// An account's info comes back without its tokens, as on networks that no longer list them.
    HideTokens,
    /// With `Retry-After` in seconds.
    Http(u16, Option<u64>),
    /// This body instead of the mirror's.
    Replace(&'static str),
    /// The 404 that a mirror itself sends.
    NotFound,
    /// Answered by the mirror at this address.
    Replica(SocketAddr),
    /// A page of transactions covers no more time than this, as on the public mirrors.
    PageSpan(Duration),
    /// Half of the body, as a complete reply.
    Truncate,
    /// The reply is kept for its `max-age` of one second.
    Cache,
    /// Half of the bytes, and then the connection is reset.
    Reset,
}

type Policy = Box<dyn FnMut(Traffic) -> Option<Fault> + Send>;

struct Shared {
    policy: Mutex<Policy>,
    node: CryptoServiceClient<tonic::transport::Channel>,
    mirror: String,
    http: reqwest::Client,
    seen: Mutex<HashSet<TransactionId>>,
    throttled: Mutex<HashSet<TransactionId>>,
    cache: Mutex<HashMap<String, (Instant, String)>>,
    passing_on: TaskTracker,
}

impl Shared {
    fn fault(&self, traffic: Traffic) -> Option<Fault> {
        (self.policy.lock().unwrap())(traffic)
    }
}

pub struct Proxy {
    pub flags: String,
    pub address: SocketAddr,
    shared: Arc<Shared>,
    _listeners: JoinSet<()>,
}

impl Proxy {
    pub fn start(
        node: &TestNode,
        policy: impl FnMut(Traffic) -> Option<Fault> + Send + 'static,
    ) -> Self {
        let shared = Arc::new(Shared {
            policy: Mutex::new(Box::new(policy)),
            node: node.client(),
            mirror: node.mirror(),
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            seen: Mutex::default(),
            throttled: Mutex::default(),
            cache: Mutex::default(),
            passing_on: TaskTracker::new(),
        });
        let mut listeners = JoinSet::new();
        let address = RUNTIME.block_on(async {
            let (inner, outer) = (bind().await, bind().await);
            let (behind, address) = (inner.local_addr().unwrap(), outer.local_addr().unwrap());
            let router = Router::new()
                .route("/api/*rest", axum::routing::get(mirror))
                .fallback(hapi)
                .with_state(shared.clone());
            listeners.spawn(axum::serve(inner, router).tcp_nodelay(true).into_future().map(drop));
            listeners.spawn(relay(outer, behind, shared.clone()));
            address
        });
        Self {
            flags: super::node::flags(address, format!("http://{address}")),
            address,
            shared,
            _listeners: listeners,
        }
    }

    /// Waits until every delayed request has reached the node.
    pub fn drain(&self) {
        self.shared.passing_on.close();
        RUNTIME.block_on(self.shared.passing_on.wait());
    }
}

async fn bind() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").await.unwrap()
}

async fn relay(listener: TcpListener, behind: SocketAddr, shared: Arc<Shared>) {
    while let Ok((mut client, _)) = listener.accept().await {
        let shared = shared.clone();
        tokio::spawn(async move {
            let mut server = TcpStream::connect(behind).await?;
            client.set_nodelay(true).and(server.set_nodelay(true))?;
            let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
                (client.split(), server.split());
            let replies = async {
                let mut buffer = vec![0; 1 << 16];
                while let length @ 1.. = from_server.read(&mut buffer).await? {
                    if shared.fault(Traffic::Bytes) == Some(Fault::Reset) {
                        to_client.write_all(&buffer[..length / 2]).await?;
                        return to_client.as_ref().set_zero_linger();
                    }
                    to_client.write_all(&buffer[..length]).await?;
                }
                Ok(())
            };
            tokio::select! {
                ended = replies => ended,
                ended = tokio::io::copy(&mut from_client, &mut to_server) => ended.map(drop),
            }
        });
    }
}

async fn mirror(State(shared): State<Arc<Shared>>, uri: Uri) -> Response {
    let (path, cached) = (uri.to_string(), [("cache-control", "public, max-age=1")]);
    let kept = shared.cache.lock().unwrap().get(&path).cloned();
    if let Some((_, body)) = kept.filter(|(made, _)| made.elapsed() < Duration::from_secs(1)) {
        return (cached, body).into_response();
    }
    let fault = shared.fault(Traffic::Mirror(&path));
    match fault {
        Some(Fault::DropRequest | Fault::DropReply) => std::future::pending().await,
        Some(Fault::Delay(delay)) => tokio::time::sleep(delay).await,
        Some(Fault::Replace(body)) => return body.into_response(),
        Some(Fault::NotFound) => {
            let body = r#"{"_status":{"messages":[{"message":"Not found"}]}}"#;
            return (StatusCode::NOT_FOUND, body).into_response();
        }
        Some(Fault::PageSpan(span)) if uri.path() == "/api/v1/transactions" => {
            return page_within(&shared, &uri, span).await;
        }
        Some(Fault::Http(status, wait)) => {
            let wait = wait.map(|seconds| [("retry-after", seconds.to_string())]);
            return (StatusCode::from_u16(status).unwrap(), wait, "unavailable").into_response();
        }
        _ => {}
    }
    let origin = match fault {
        Some(Fault::Replica(address)) => format!("http://{address}"),
        _ => shared.mirror.clone(),
    };
    let Ok(reply) = shared.http.get(format!("{origin}{path}")).send().await else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    let (status, body) = (reply.status(), reply.text().await.unwrap_or_default());
    match fault {
        Some(Fault::Truncate) => {
            (status, body.as_bytes()[..body.len() / 2].to_vec()).into_response()
        }
        Some(Fault::Cache) if status == StatusCode::OK => {
            shared.cache.lock().unwrap().insert(path, (Instant::now(), body.clone()));
            (cached, body).into_response()
        }
        _ => (status, body).into_response(),
    }
}

/// A newest-first page that goes back at most `span`. Even if it is empty, it links to the next until
/// the request's lower bound, or else the network's start, which is 18 spans ago.
async fn page_within(shared: &Shared, uri: &Uri, span: Duration) -> Response {
    let mut from = Timestamp::now() - span * 18;
    let mut until = Timestamp::now();
    let mut others = Vec::new();
    for parameter in uri.query().unwrap_or_default().split('&') {
        let parameter = parameter.replace("%3A", ":");
        match parameter.strip_prefix("timestamp=").and_then(|bound| bound.split_once(':')) {
            Some(("gte", time)) => from = time.parse().unwrap(),
            Some(("lte", time)) => until = time.parse().unwrap(),
            Some(("lt", time)) => until = Timestamp(time.parse::<Timestamp>().unwrap().0 - 1),
            _ => others.push(parameter),
        }
    }
    let path = format!("/api/v1/transactions?{}", others.join("&"));
    let start = from.max(until - span);
    let url = format!("{}{path}&timestamp=gte:{start}&timestamp=lte:{until}", shared.mirror);
    let mut page: Value = shared.http.get(url).send().await.unwrap().json().await.unwrap();

    let last_row = page["transactions"].as_array().unwrap().last();
    let next_before = match last_row {
        Some(row) if page["links"]["next"].is_string() => {
            row["consensus_timestamp"].as_str().map(str::to_owned)
        }
        _ if start > from => Some(start.to_string()),
        _ => None,
    };
    let lower_bound = if uri.to_string().contains("timestamp=gte") {
        format!("&timestamp=gte:{from}")
    } else {
        String::new()
    };
    let next = next_before.map(|time| format!("{path}{lower_bound}&timestamp=lt:{time}"));
    page["links"]["next"] = next.into();
    axum::Json(page).into_response()
}

async fn hapi(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    match request.uri().path().contains("/get") {
        true => Grpc::new(ProstCodec::default())
            .unary(Unary(shared, query), request)
            .await
            .into_response(),
        false => Grpc::new(ProstCodec::default())
            .unary(Unary(shared, submit), request)
            .await
            .into_response(),
    }
}

type Reply<T> = Result<tonic::Response<T>, tonic::Status>;

struct Unary<In, Out>(Arc<Shared>, fn(Arc<Shared>, In) -> BoxFuture<'static, Reply<Out>>);

impl<In, Out> UnaryService<In> for Unary<In, Out> {
    type Response = Out;
    type Future = BoxFuture<'static, Reply<Out>>;

    fn call(&mut self, request: tonic::Request<In>) -> Self::Future {
        (self.1)(self.0.clone(), request.into_inner())
    }
}

fn submit(
    shared: Arc<Shared>,
    transaction: proto::Transaction,
) -> BoxFuture<'static, Reply<proto::TransactionResponse>> {
    let signed =
        proto::SignedTransaction::decode(&transaction.signed_transaction_bytes[..]).unwrap();
    let body = proto::TransactionBody::decode(&signed.body_bytes[..]).unwrap();
    let id = TransactionId::from_proto(body.transaction_id.as_ref().unwrap()).unwrap();
    let answer = |status: Status| {
        let reply =
            proto::TransactionResponse { node_transaction_precheck_code: status.into(), cost: 0 };
        std::future::ready(Ok(tonic::Response::new(reply))).boxed()
    };
    // An id has one fate: only one that has never been passed on can be throttled, and it stays so.
    let mut throttled = shared.throttled.lock().unwrap();
    if throttled.contains(&id) {
        return answer(Status::DuplicateTransaction);
    }
    let is_new = shared.seen.lock().unwrap().insert(id);
    match shared.fault(Traffic::Transaction(&body)) {
        Some(Fault::Precheck(status)) => answer(status),
        Some(Fault::ThrottleAtConsensus) if is_new => {
            throttled.insert(id);
            answer(Status::Ok)
        }
        fault => {
            let mut node = shared.node.clone();
            pass_on(&shared, fault, async move {
                if fault == Some(Fault::Twice) {
                    node.crypto_transfer(transaction.clone()).await?;
                }
                let mut reply = node.crypto_transfer(transaction).await?;
                if let Some(Fault::PrecheckAfter(status)) = fault {
                    reply.get_mut().node_transaction_precheck_code = status.into();
                }
                Ok(reply)
            })
        }
    }
}

fn query(shared: Arc<Shared>, query: proto::Query) -> BoxFuture<'static, Reply<proto::Response>> {
    let asked = query.query.as_ref().unwrap();
    let is_throttled = matches!(asked, Query::TransactionGetReceipt(it)
        if shared.throttled.lock().unwrap().contains(&TransactionId::from_proto(it.transaction_id.as_ref().unwrap()).unwrap()));
    let (fault, mut node) = (shared.fault(Traffic::Query(asked)), shared.node.clone());
    pass_on(&shared, fault, async move {
        let mut reply = node.get_transaction_receipts(query).await?;
        match (&mut reply.get_mut().response, fault) {
            (Some(Answer::TransactionGetReceipt(it)), Some(Fault::Precheck(status))) => {
                (it.header.as_mut().unwrap().node_transaction_precheck_code, it.receipt) =
                    (status.into(), None);
            }
            (Some(Answer::TransactionGetReceipt(it)), _) if is_throttled => {
                let receipt = proto::TransactionReceipt {
                    status: Status::ThrottledAtConsensus.into(),
                    ..Default::default()
                };
                (it.header, it.receipt) = (Some(Default::default()), Some(receipt));
            }
            (Some(Answer::CryptoGetInfo(it)), Some(Fault::PrecheckAfter(status))) => {
                it.header.as_mut().unwrap().node_transaction_precheck_code = status.into();
                it.account_info = None;
            }
            #[expect(deprecated)]
            (Some(Answer::CryptoGetInfo(it)), Some(Fault::HideTokens)) => {
                it.account_info.iter_mut().for_each(|info| info.token_relationships.clear());
            }
            _ => {}
        }
        Ok(reply)
    })
}

fn pass_on<T: Send + 'static>(
    shared: &Shared,
    fault: Option<Fault>,
    call: impl Future<Output = Reply<T>> + Send + 'static,
) -> BoxFuture<'static, Reply<T>> {
    if fault == Some(Fault::DropRequest) {
        return std::future::pending().boxed();
    }
    let task = shared.passing_on.spawn(async move {
        if let Some(Fault::Delay(delay)) = fault {
            tokio::time::sleep(delay).await;
        }
        call.await
    });
    match fault {
        Some(Fault::DropReply) => std::future::pending().boxed(),
        Some(Fault::ErrorAfter) => {
            task.then(async |_| Err(tonic::Status::internal("upstream reset"))).boxed()
        }
        _ => task.map(Result::unwrap).boxed(),
    }
}
