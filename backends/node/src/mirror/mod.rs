//! The mirror node's REST API, read from a clone of the chain that may trail it.

mod accounts;
mod cache;
mod network;
mod params;
mod spell;
mod tokens;
mod topics;
mod transactions;

use std::net::SocketAddr;
use std::sync::Arc;

use assay_chain::Chain;
use assay_ledger::Timestamp;
use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use self::cache::Cache;
use self::params::Params;
use crate::network::Network;

type Route = fn(&mut Request) -> Result<Value, Failure>;

const ROUTES: &[(&str, Route)] = &[
    ("/accounts", accounts::list),
    ("/accounts/:id", accounts::one),
    ("/accounts/:id/tokens", accounts::tokens),
    ("/accounts/:id/airdrops/pending", accounts::pending_airdrops),
    ("/accounts/:id/airdrops/outstanding", accounts::outstanding_airdrops),
    ("/balances", accounts::balances),
    ("/network/exchangerate", network::exchange_rate),
    ("/network/nodes", network::nodes),
    ("/tokens/:id", tokens::one),
    ("/tokens/:id/balances", tokens::balances),
    ("/topics/:id", topics::one),
    ("/topics/:id/messages", topics::messages),
    ("/transactions", transactions::list),
    ("/transactions/:id", transactions::one),
];

/// One request, with the chain as the mirror has it.
struct Request {
    chain: Chain,
    /// The consensus time that the mirror has reached.
    reached: Timestamp,
    grpc: SocketAddr,
    /// The path's `:id`, or nothing.
    id: String,
    params: Params,
}

enum Failure {
    NotFound,
    /// One message for each bad parameter.
    BadRequest(Vec<String>),
}

impl Failure {
    fn invalid(parameter: &str) -> Self {
        Self::BadRequest(vec![params::invalid(parameter)])
    }
}

pub(crate) fn router(network: Arc<Network>) -> Router {
    let cache = network.testnet_limits.then(Arc::<Cache>::default);
    let routes = ROUTES.iter().fold(Router::new(), |router, &(path, route)| {
        let cache = cache.clone();
        let serve =
            async move |State(network): State<Arc<Network>>, id: Option<Path<String>>, uri: Uri| {
                let answer = || {
                    let (chain, reached) = network.mirror_view();
                    let id = id.map(|Path(id)| id).unwrap_or_default();
                    route(&mut Request {
                        chain,
                        reached,
                        grpc: network.grpc,
                        id,
                        params: Params::new(&uri),
                    })
                };
                let Some(cache) = cache else { return reply(answer()) };
                match cache.get_or(path, uri.to_string(), answer) {
                    Ok((body, lifetime)) => {
                        let control = format!("public, max-age={:.0}", lifetime.as_secs_f64());
                        ([(header::CACHE_CONTROL, control)], reply(Ok(body))).into_response()
                    }
                    Err(failure) => reply(Err(failure)),
                }
            };
        router.route(&format!("/api/v1{path}"), get(serve))
    });
    routes.fallback(async || reply(Err(Failure::NotFound))).with_state(network)
}

fn reply(answer: Result<Value, Failure>) -> Response {
    let error = |messages: Vec<String>| {
        let messages: Vec<_> = messages.iter().map(|text| json!({ "message": text })).collect();
        json!({ "_status": { "messages": messages } })
    };
    let (status, body) = match answer {
        Ok(body) => (StatusCode::OK, body),
        Err(Failure::NotFound) => (StatusCode::NOT_FOUND, error(vec!["Not found".to_owned()])),
        Err(Failure::BadRequest(messages)) => (StatusCode::BAD_REQUEST, error(messages)),
    };
    (status, [(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")], Json(body)).into_response()
}
