//! A service that gives out what it sells only once the payment has settled.

use std::sync::Arc;
use std::time::Duration;

use assay_ledger::{AccountId, Asset, Hbar, Ledger, Status, Submission, TopicId};
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures_util::StreamExt;
use hiero_sdk::TopicMessageSubmitTransaction;
use reqwest::{Client, Url};
use serde_json::json;
use tokio_util::task::TaskTracker;

use super::facilitator::{Facilitator, SaleCosts};
use super::wire::{self, Extra, Refusal, Requirements, SCHEME, Settlement, VERSION};
use crate::web;

const VALID_SECONDS: u64 = 180;
/// A receipt with the longest ids and amount is shorter than this.
const RECEIPT_BYTES: usize = 200;
const UPSTREAM_PATIENCE: Duration = Duration::from_secs(120);
/// Those that concern one connection, and the payment, which is spent.
const OWN_HEADERS: &str = "connection keep-alive proxy-authorization proxy-connection te trailer \
    transfer-encoding upgrade host payment-signature";

#[derive(Clone, Copy, Debug)]
pub struct Price {
    pub asset: Asset,
    /// In tinybar, or the token's smallest unit.
    pub amount: i64,
    pub pay_to: AccountId,
    /// Whether a payment is refused if its fees would come to more than the price.
    pub must_cover_fees: bool,
}

pub struct Service {
    pub facilitator: Arc<Facilitator>,
    pub price: Price,
    /// The API whose every path is sold, and a client for it. Without one, `GET /paid` is.
    pub upstream: Option<(Url, Client)>,
    pub receipts: Option<TopicId>,
    /// Hears of a receipt that could not be posted.
    pub complain: fn(String),
    /// Counts the replies that have been paid for, or soon may be, until their last byte has left.
    pub deliveries: TaskTracker,
}

/// The most that one receipt costs, by the price list.
pub fn receipt_fee(ledger: &dyn Ledger) -> Hbar {
    ledger.quote(&receipt_message(ledger, TopicId(0), " ".repeat(RECEIPT_BYTES)))
}

fn receipt_message(ledger: &dyn Ledger, topic: TopicId, text: String) -> Submission {
    let mut message = TopicMessageSubmitTransaction::new();
    message.topic_id(topic).message(text);
    Submission::new(message, ledger.operator())
}

impl Service {
    pub fn router(self) -> Router {
        Router::new().fallback(answer).with_state(Arc::new(self))
    }

    fn terms(&self) -> Requirements {
        Requirements {
            scheme: SCHEME.to_owned(),
            network: self.facilitator.network.to_owned(),
            amount: self.price.amount.to_string(),
            asset: wire::asset_name(self.price.asset),
            pay_to: self.price.pay_to.to_string(),
            max_timeout_seconds: VALID_SECONDS,
            extra: Some(Extra { fee_payer: Some(self.facilitator.fee_payer().to_string()) }),
        }
    }

    fn challenge(&self, request: &Parts, failed: Option<&Settlement>) -> Response {
        let host = request
            .headers
            .get(header::HOST)
            .and_then(|it| it.to_str().ok())
            .unwrap_or("localhost");
        let error = failed
            .and_then(|it| it.error_reason.as_deref())
            .unwrap_or("PAYMENT-SIGNATURE header is required");
        let resource = json!({ "url": format!("http://{host}{}", request.uri) });
        let required = json!({ "x402Version": VERSION, "error": error, "resource": resource, "accepts": [self.terms()] });
        let mut headers = HeaderMap::from_iter([(wire::REQUIRED, wire::to_header(&required))]);
        headers.extend(failed.map(|settlement| (wire::RESPONSE, wire::to_header(settlement))));
        (StatusCode::PAYMENT_REQUIRED, headers, Json(required)).into_response()
    }

    fn sale_costs(&self) -> SaleCosts {
        let mut costs = SaleCosts::default();
        if self.receipts.is_some() {
            costs.receipt = receipt_fee(self.facilitator.ledger());
        }
        if self.price.must_cover_fees {
            costs.most = Some(Hbar(self.price.amount));
        }
        costs
    }

    /// The answer to a payment that did not settle. It has a challenge only if another payment could
    /// work, and would not be the buyer's second.
    fn refuse(&self, request: &Parts, settlement: &Settlement) -> Response {
        let (status, message) = match settlement.error_reason.as_deref() {
            Some(wire::UNKNOWN_OUTCOME) => {
                (StatusCode::GATEWAY_TIMEOUT, "The payment may or may not have settled.\n")
            }
            Some(wire::FEE_CAP_REACHED) => (
                StatusCode::SERVICE_UNAVAILABLE,
                "The toll can pay no more fees. Nothing was charged.\n",
            ),
            _ => return self.challenge(request, Some(settlement)),
        };
        (status, [(wire::RESPONSE, wire::to_header(settlement))], message).into_response()
    }

    /// In the background, so that a buyer never waits for it.
    fn post_receipt(&self, topic: TopicId, settlement: &Settlement) {
        let (facilitator, complain, Price { asset, amount, pay_to, .. }) =
            (self.facilitator.clone(), self.complain, self.price);
        let (payer, transaction) = (settlement.payer, settlement.transaction.clone());
        let receipt = json!({ "transaction": transaction, "payer": payer, "payTo": pay_to, "asset": wire::asset_name(asset), "amount": amount.to_string() });
        self.facilitator.tasks.spawn(async move {
            let ledger = facilitator.ledger();
            let message = receipt_message(ledger, topic, receipt.to_string());
            match ledger.submit(&message).await.map(|it| it.status) {
                Ok(Status::Success) => _ = ledger.confirm().await,
                Ok(status) => {
                    complain(format!("no receipt for {transaction}: {}", status.as_str_name()))
                }
                Err(outage) => complain(format!("no receipt for {transaction}: {outage}")),
            }
        });
    }
}

async fn answer(State(service): State<Arc<Service>>, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let target = match &service.upstream {
        None if (&request.method, request.uri.path()) == (&Method::GET, "/paid") => None,
        None => return (StatusCode::NOT_FOUND, "This toll sells GET /paid.\n").into_response(),
        Some((base, client)) => match beneath(base, &request) {
            Some(url) => Some((url, client)),
            None => {
                return (StatusCode::BAD_REQUEST, "That path leaves the API.\n").into_response();
            }
        },
    };
    if !request.headers.contains_key(wire::SIGNATURE) {
        return service.challenge(&request, None);
    }
    // Whatever could keep a buyer from its answer is found out before it pays.
    let Ok(body) = to_bytes(body, web::MAX_BODY_BYTES).await else {
        return (StatusCode::PAYLOAD_TOO_LARGE, [(header::CONNECTION, "close")]).into_response();
    };
    if let Some((url, _)) = &target
        && !web::is_listening(url).await
    {
        return (StatusCode::BAD_GATEWAY, "The API is down. Nothing was charged.\n")
            .into_response();
    }
    let Some(payload) = wire::from_header(&request.headers, wire::SIGNATURE) else {
        let refusal = Refusal::new("invalid_payload", "the header is not base64 of a payment");
        return service.refuse(&request, &service.facilitator.settlement(None, Err(refusal)));
    };
    let delivery = service.deliveries.token();
    let claim =
        match service.facilitator.claim(&payload, service.terms(), service.sale_costs()).await {
            Ok(claim) => claim,
            Err(refused) => return service.refuse(&request, &refused),
        };

    // A read can be withheld if its payment fails, so the API is asked first and an error costs nothing.
    // Any other call may change something for good, so it is paid for first.
    let mut read = None;
    if let Some((url, client)) = &target
        && request.method.is_safe()
        && !claim.is_replay()
    {
        match forward(client, url.clone(), &request, body.clone()).await {
            Ok(reply) if reply.status().as_u16() >= 400 => return reply,
            Ok(reply) => read = Some(reply),
            Err(cause) => {
                let message = format!("The API failed: {cause}. Nothing was charged.\n");
                return (StatusCode::BAD_GATEWAY, message).into_response();
            }
        }
    }
    let settlement = claim.settle().await;
    if !settlement.success {
        return service.refuse(&request, &settlement);
    }
    if let Some(topic) = service.receipts {
        service.post_receipt(topic, &settlement);
    }
    let mut response = match (read, target) {
        (Some(reply), _) => reply,
        (None, Some((url, client))) => forward(client, url, &request, body).await.unwrap_or_else(|cause| {
            let message = format!("The API failed after the payment had settled: {cause}\n");
            (StatusCode::BAD_GATEWAY, message).into_response()
        }),
        (None, None) => Json(json!({ "paid": true, "payer": settlement.payer, "transaction": settlement.transaction })).into_response(),
    };
    response.headers_mut().insert(wire::RESPONSE, wire::to_header(&settlement));
    // A shared cache would hand it to those who have not paid.
    response
        .headers_mut()
        .insert(header::CACHE_CONTROL, HeaderValue::from_static("private, no-store"));
    if service.upstream.is_some() { holding(delivery, response) } else { response }
}

/// Keeps `guard` until the whole body has been sent.
fn holding(guard: impl Send + 'static, response: Response) -> Response {
    response.map(|body| {
        Body::from_stream(body.into_data_stream().inspect(move |_| {
            let _held = &guard;
        }))
    })
}

/// `None` if dots in the path would lead above `base`.
fn beneath(base: &Url, request: &Parts) -> Option<Url> {
    // Some servers decode a path before they resolve its dots.
    let decoded = percent_encoding::percent_decode_str(request.uri.path()).decode_utf8_lossy();
    if decoded.split(['/', '\\', ';']).any(|segment| segment == "..") {
        return None;
    }
    let (mut url, prefix) = (base.clone(), base.path().trim_end_matches('/'));
    url.set_path(&format!("{prefix}{}", request.uri.path()));
    url.set_query(request.uri.query());
    url.path().strip_prefix(prefix)?.starts_with('/').then_some(url)
}

/// The API's reply, with its body still to come. The error is its cause, in words.
async fn forward(
    client: &Client,
    url: Url,
    request: &Parts,
    body: Bytes,
) -> Result<Response, String> {
    let onward = |mut headers: HeaderMap| {
        for name in OWN_HEADERS.split_whitespace() {
            headers.remove(name);
        }
        headers
    };
    let call = client.request(request.method.clone(), url).headers(onward(request.headers.clone()));
    match tokio::time::timeout(UPSTREAM_PATIENCE, call.body(body).send()).await {
        Ok(Ok(reply)) => {
            let (parts, body) = axum::http::Response::from(reply).into_parts();
            Ok((parts.status, onward(parts.headers), Body::new(body)).into_response())
        }
        Ok(Err(error)) => Err(web::cause(error)),
        Err(_) => Err("it timed out".to_owned()),
    }
}
