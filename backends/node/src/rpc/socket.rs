//! WebSocket connections, and their subscriptions.
//!
//! Nothing is queued for a subscriber. Each connection reads the chain from where it left off, so
//! one that stalls holds up nobody else.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use alloy_primitives::B256;
use assay_ledger::locked;
use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::error::{Error, NO_SUCH_METHOD, TOO_MANY_SUBSCRIPTIONS};
use super::logs::LogFilter;
use super::params::Params;
use super::{Answer, Client, Listener, MAX_BODY_BYTES, Relay, blocks, filters, ok, respond};
use crate::caller::Caller;
use crate::network::Cursor;

const MAX_SUBSCRIPTIONS: usize = 1000;
const MAX_IN_FLIGHT: usize = 256;
/// A client that takes nothing for this long is dropped.
const STALL: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Connection {
    pub subscriptions: Mutex<Subscriptions>,
    /// Held while a reply that may be large is made, so that many in flight take the memory of one.
    pub large_reply: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub(super) struct Subscriptions(Vec<Subscription>);

struct Subscription {
    id: B256,
    topic: Arc<Topic>,
    cursor: Cursor,
    /// Whether its client has been told its id, which must come before any news.
    is_announced: bool,
}

enum Topic {
    Logs(LogFilter),
    Heads(Heads),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Heads {
    include_transactions: bool,
}

impl Subscriptions {
    pub fn add(&mut self, relay: &Relay, params: &Params) -> Answer {
        let (chain, cursor) = relay.network.cursor();
        let topic = match &*params.get::<String>(0)? {
            "newHeads" => Topic::Heads(params.optional(1)?.unwrap_or_default()),
            "logs" => {
                let filter: LogFilter = params.optional(1)?.unwrap_or_default();
                filter.blocks(&chain).map(|_| Topic::Logs(filter))?
            }
            _ => {
                return Err(Error::new(
                    NO_SUCH_METHOD,
                    "Unsupported JSON-RPC method: subscribe to logs or newHeads",
                ));
            }
        };
        if self.0.len() >= MAX_SUBSCRIPTIONS {
            return Err(Error::new(
                TOO_MANY_SUBSCRIPTIONS,
                "Exceeded maximum allowed subscriptions",
            ));
        }
        let id = B256::new(rand::random());
        self.0.push(Subscription { id, topic: Arc::new(topic), cursor, is_announced: false });
        ok(id)
    }

    pub fn remove(&mut self, params: &Params) -> Answer {
        let (id, before) = (params.get::<String>(0)?.parse::<B256>().ok(), self.0.len());
        self.0.retain(|subscription| Some(subscription.id) != id);
        ok(self.0.len() < before)
    }

    fn announce(&mut self, reply: &str) {
        for subscription in self.0.iter_mut().filter(|it| !it.is_announced) {
            subscription.is_announced = reply.contains(&subscription.id.to_string());
        }
    }
}

pub(super) async fn upgrade(
    State((relay, port)): Listener,
    headers: HeaderMap,
    upgrade: Option<WebSocketUpgrade>,
) -> Response {
    let caller = relay.network.caller(port, &headers);
    match upgrade {
        Some(upgrade) => upgrade
            .max_message_size(MAX_BODY_BYTES)
            .on_upgrade(async move |socket| _ = serve(socket, &relay, caller).await),
        None => (StatusCode::BAD_REQUEST, "This is JSON-RPC: send a POST, or open a WebSocket.\n")
            .into_response(),
    }
}

/// `None` once the connection is over.
async fn serve(mut socket: WebSocket, relay: &Arc<Relay>, caller: Caller) -> Option<()> {
    let connection = &Connection::default();
    let subscriptions = &connection.subscriptions;
    let mut in_flight = FuturesUnordered::new();
    loop {
        let news = relay.network.news();
        publish(&mut socket, relay, subscriptions).await?;
        let is_subscribed = !locked(subscriptions).0.is_empty();
        tokio::select! {
            Some(reply) = in_flight.next() => {
                let reply: String = reply;
                locked(subscriptions).announce(&reply);
                send(&mut socket, reply).await?;
            }
            message = socket.recv(), if in_flight.len() < MAX_IN_FLIGHT => {
                if let message @ (Message::Text(_) | Message::Binary(_)) = message?.ok()? {
                    let client = Client { caller, socket: Some(connection), is_nameless: false };
                    in_flight.push(async move { respond(relay, &message.into_data(), client).await });
                }
            }
            () = news, if is_subscribed => {}
        }
    }
}

async fn publish(
    socket: &mut WebSocket,
    relay: &Relay,
    subscriptions: &Mutex<Subscriptions>,
) -> Option<()> {
    let due: Vec<_> = (locked(subscriptions).0.iter_mut().filter(|it| it.is_announced))
        .map(|it| (it.id, it.topic.clone(), relay.network.since(&mut it.cursor)))
        .filter(|(.., (_, new))| !new.is_empty())
        .collect();
    for (id, topic, (chain, new)) in due {
        match &*topic {
            Topic::Logs(filter) => {
                for log in filter.find(&chain, new) {
                    send(socket, notification(id, log)).await?;
                }
            }
            Topic::Heads(heads) => {
                for block in filters::announced(&chain, new) {
                    send(
                        socket,
                        notification(id, blocks::header(&chain, block, heads.include_transactions)),
                    )
                    .await?;
                }
            }
        }
    }
    Some(())
}

fn notification(id: B256, result: impl Serialize) -> String {
    let params = json!({ "subscription": id, "result": result });
    json!({ "jsonrpc": "2.0", "method": "eth_subscription", "params": params }).to_string()
}

async fn send(socket: &mut WebSocket, text: String) -> Option<()> {
    tokio::time::timeout(STALL, socket.send(Message::Text(text))).await.ok()?.ok()
}
