//! The facilitator's HTTP API: `/supported`, `/verify` and `/settle`.

use std::net::IpAddr;
use std::sync::Arc;

use assay_node::OriginPolicy;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::facilitator::{Facilitator, SaleCosts};
use super::wire::{Payload, Refusal, Requirements, SCHEME, Settlement, VERSION};

const MAX_REQUEST_BYTES: usize = 256 << 10;

/// `listener` is the address that it will be served on.
pub fn facilitator_api(facilitator: Arc<Facilitator>, listener: IpAddr) -> Router {
    let policy = Arc::new(OriginPolicy::new(listener, Vec::new()));
    Router::new()
        .route("/supported", get(supported))
        .route("/verify", post(verify))
        .route("/settle", post(settle))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .layer(middleware::from_fn_with_state(policy, refuse_web_pages))
        .with_state(facilitator)
}

/// Whoever reaches `/settle` spends the fee payer's HBAR, and any page in a browser on this machine
/// can send a request there. Each of these checks is enough to stop a present-day browser.
async fn refuse_web_pages(
    State(policy): State<Arc<OriginPolicy>>,
    request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let (status, message) = if headers.contains_key(header::ORIGIN) {
        (StatusCode::FORBIDDEN, "The facilitator answers no web page. Call it from your server.\n")
    } else if !policy.trusts(headers) {
        (
            StatusCode::FORBIDDEN,
            "The facilitator is on loopback. Call it as 127.0.0.1 or localhost.\n",
        )
    } else if request.method() == Method::POST && !is_json(headers) {
        (StatusCode::UNSUPPORTED_MEDIA_TYPE, "Send the header Content-Type: application/json.\n")
    } else {
        return next.run(request).await;
    };
    // The body is never read, so the client must not send its next request behind it.
    (status, [(header::CONNECTION, "close")], message).into_response()
}

fn is_json(headers: &HeaderMap) -> bool {
    let value = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let media_type = value.and_then(|value| value.split(';').next());
    media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json"))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PaymentRequest {
    payment_payload: Payload,
    payment_requirements: Requirements,
}

fn parse(body: &[u8]) -> Result<PaymentRequest, Refusal> {
    serde_json::from_slice(body).map_err(|error| Refusal::new("invalid_payload", error))
}

type Own = State<Arc<Facilitator>>;

async fn supported(State(own): Own) -> Json<Value> {
    let kind = json!({ "x402Version": VERSION, "scheme": SCHEME, "network": own.network, "extra": { "feePayer": own.fee_payer() } });
    Json(json!({ "kinds": [kind], "extensions": [], "signers": { "hedera:*": [own.fee_payer()] } }))
}

async fn verify(State(own): Own, body: Bytes) -> (StatusCode, Json<Value>) {
    let (status, result) = match parse(&body) {
        Ok(it) => (StatusCode::OK, own.verify(&it.payment_payload, &it.payment_requirements).await),
        Err(refusal) => (StatusCode::BAD_REQUEST, Err(refusal)),
    };
    let refused = |it: Refusal| json!({ "isValid": false, "invalidReason": it.reason, "invalidMessage": it.message });
    (status, Json(result.map_or_else(refused, |payer| json!({ "isValid": true, "payer": payer }))))
}

async fn settle(State(own): Own, body: Bytes) -> (StatusCode, Json<Settlement>) {
    let request = match parse(&body) {
        Ok(request) => request,
        Err(refusal) => return (StatusCode::BAD_REQUEST, Json(own.settlement(None, Err(refusal)))),
    };
    let costs = SaleCosts::default();
    let settlement =
        match own.claim(&request.payment_payload, request.payment_requirements, costs).await {
            Ok(claim) => claim.settle().await,
            Err(refused) => *refused,
        };
    (StatusCode::OK, Json(settlement))
}
