//! Ethereum's JSON-RPC as Hedera's relay serves it, over HTTP and WebSocket. Like the relay, it reads
//! what the mirror has, and shows amounts in weibar.

mod access;
mod blocks;
mod calls;
mod controls;
mod error;
mod filters;
mod logs;
mod methods;
mod nonces;
mod pacer;
mod params;
mod send;
mod socket;
mod trace;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use alloy_primitives::Address;
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tower_http::cors::CorsLayer;

use self::error::{
    BATCH_TOO_LARGE, Error, INTERNAL, INVALID_PARAMETER, INVALID_REQUEST, REFUSED, UNPARSABLE,
};
use self::filters::Filters;
use self::nonces::KeptNonces;
use self::pacer::Pacer;
use self::params::Params;
use self::socket::Connection;
use crate::caller::{Caller, PortKind};
use crate::network::Network;

const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_BATCH: usize = 100;
/// The most that one list of logs may take, and the size past which a batch runs no further call.
const MAX_REPLY_BYTES: usize = 16 << 20;

/// What the relay itself remembers.
pub(crate) struct Relay {
    network: Arc<Network>,
    filters: Mutex<Filters>,
    impersonated: Mutex<HashSet<Address>>,
    pacer: Pacer,
    kept_nonces: KeptNonces,
}

impl Relay {
    pub fn new(network: Arc<Network>) -> Self {
        Self {
            network,
            filters: Mutex::default(),
            impersonated: Mutex::default(),
            pacer: Pacer::default(),
            kept_nonces: KeptNonces::default(),
        }
    }
}

/// The relay, as one port serves it.
type Listener = State<(Arc<Relay>, PortKind)>;

#[derive(Clone, Copy)]
struct Client<'a> {
    caller: Caller,
    socket: Option<&'a Connection>,
    /// Under Node.js, ethers is the one library that gives no `User-Agent`.
    is_nameless: bool,
}

type Answer = Result<Box<RawValue>, Error>;

fn ok(result: impl Serialize) -> Answer {
    to_raw_value(&result).map_err(|cause| Error::new(INTERNAL, cause))
}

pub(crate) fn router(relay: Arc<Relay>, port: PortKind) -> Router {
    Router::new()
        .fallback(post(over_http).get(socket::upgrade))
        .with_state((relay, port))
        .layer(CorsLayer::permissive())
}

async fn over_http(State((relay, port)): Listener, headers: HeaderMap, body: Body) -> Response {
    let json = [(header::CONTENT_TYPE, "application/json")];
    let Ok(body) = to_bytes(body, MAX_BODY_BYTES).await else {
        let cause = format_args!("Parse error: a request may have {MAX_BODY_BYTES} bytes");
        let reply = envelope(RawValue::NULL, Err(Error::new(UNPARSABLE, cause)));
        // The rest is never read, so the client must not send its next request behind it.
        let closing = [(header::CONNECTION, "close")];
        return (StatusCode::PAYLOAD_TOO_LARGE, json, closing, reply).into_response();
    };
    let caller = relay.network.caller(port, &headers);
    let client =
        Client { caller, socket: None, is_nameless: !headers.contains_key(header::USER_AGENT) };
    (json, respond(&relay, &body, client).await).into_response()
}

/// The reply to one request, or to a batch. A batch runs in order.
async fn respond(relay: &Arc<Relay>, body: &[u8], client: Client<'_>) -> String {
    let refuse = |code, message: &str| envelope(RawValue::NULL, Err(Error::new(code, message)));
    let Ok(request) = serde_json::from_slice::<&RawValue>(body) else {
        return refuse(UNPARSABLE, "Parse error");
    };
    let mut batch: Option<Vec<&RawValue>> = None;
    if request.get().starts_with('[') {
        batch = serde_json::from_str(request.get()).ok();
    }
    let calls = batch.as_deref().unwrap_or(std::slice::from_ref(&request));
    if calls.len() > MAX_BATCH {
        let message = format!("Batch request amount {} exceeds max {MAX_BATCH}", calls.len());
        return refuse(BATCH_TOO_LARGE, &message);
    }
    let calls: Vec<_> = calls.iter().map(|call| Request::parse(call)).collect();
    let _only_large_reply = match client.socket {
        Some(socket) if calls.iter().any(Request::may_have_large_reply) => {
            Some(socket.large_reply.lock().await)
        }
        _ => None,
    };
    match batch {
        Some(_) => respond_to_batch(relay, &calls, client).await,
        None => respond_to_one(relay, &calls[0], client).await,
    }
}

/// A call that has run always gets its result, so the calls that are refused can be sent again.
async fn respond_to_batch(relay: &Arc<Relay>, calls: &[Request<'_>], client: Client<'_>) -> String {
    let mut replies = String::from("[");
    for (position, call) in calls.iter().enumerate() {
        if position > 0 {
            replies.push(',');
        }
        if replies.len() <= MAX_REPLY_BYTES {
            replies += &respond_to_one(relay, call, client).await;
        } else {
            let message = format!(
                "The batch's replies are over {} MiB, so this call was not run. Send it in another.",
                MAX_REPLY_BYTES >> 20
            );
            replies +=
                &envelope(call.id.unwrap_or(RawValue::NULL), Err(Error::new(REFUSED, message)));
        }
    }
    replies + "]"
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    jsonrpc: serde_json::Value,
    method: serde_json::Value,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

impl<'a> Request<'a> {
    /// What is no request has no method, and is refused for that.
    fn parse(text: &'a RawValue) -> Self {
        serde_json::from_str(text.get()).unwrap_or_default()
    }

    fn may_have_large_reply(&self) -> bool {
        self.method.as_str().is_some_and(methods::may_have_large_reply)
    }
}

async fn respond_to_one(relay: &Arc<Relay>, request: &Request<'_>, client: Client<'_>) -> String {
    let params = request.params.map_or(Ok(Vec::new()), |params| serde_json::from_str(params.get()));
    let answer = match (request.method.as_str().filter(|_| request.jsonrpc == "2.0"), params) {
        (None, _) => Err(Error::new(INVALID_REQUEST, "Invalid Request")),
        (_, Err(_)) => Err(Error::new(INVALID_PARAMETER, "Invalid params: they must be a list")),
        (Some(method), Ok(params)) => {
            let answer = methods::call(relay, method, Params(params), client).await;
            // Where a verdict depends on it, any client is taken for ethers.
            if client.is_nameless || relay.network.is_watched {
                relay.kept_nonces.outlast(method).await;
            }
            answer
        }
    };
    envelope(request.id.unwrap_or(RawValue::NULL), answer)
}

fn envelope(id: &RawValue, answer: Answer) -> String {
    match answer {
        Ok(result) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
        Err(error) => {
            format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{}}}"#, serde_json::json!(error))
        }
    }
}
