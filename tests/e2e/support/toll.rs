//! `assay toll` as a process.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::x402::{Payment, known};
use super::{Assay, NodeProcess, RUNTIME};

pub const FREE_PORTS: &str = "--facilitator-port 0 --service-port 0 --grpc-port 0 --mirror-port 0";

pub struct Toll {
    /// Its addresses are empty unless the toll has a chain of its own.
    pub process: NodeProcess,
    pub facilitator: String,
    pub service: String,
    client: reqwest::Client,
}

pub struct Bought {
    pub status: u16,
    pub settlement: Value,
    pub has_challenge: bool,
    pub body: String,
}

impl Toll {
    pub fn start(arguments: &str) -> Self {
        Self::of(Assay::new("toll").args(arguments))
    }

    pub fn of(command: Assay) -> Self {
        let process = NodeProcess::of(command.args(FREE_PORTS));
        let [facilitator, service] = ["Facilitator", "Service"].map(|label| process.after(label));
        Self {
            process,
            facilitator,
            service,
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
        }
    }

    /// On a node that is already running, with the usual fee payer and payee.
    pub fn on(flags: &str, arguments: &str) -> Self {
        let command = Assay::new("toll --pay-to 0.0.1003").args(flags).args(arguments);
        Self::of(command.with_operator(known(1004)))
    }

    /// `route` is `verify` or `settle`.
    pub fn ask(&self, route: &str, payload: Value, terms: &Value) -> Value {
        let body =
            json!({ "x402Version": 2, "paymentPayload": payload, "paymentRequirements": terms });
        let request = self.client.post(format!("{}/{route}", self.facilitator)).json(&body);
        RUNTIME.block_on(async { request.send().await.unwrap().json().await.unwrap() })
    }

    pub fn buy(&self, payment: &Payment) -> Bought {
        self.buy_with(self.client.get(&self.service), &payment.header())
    }

    pub fn buy_with(&self, request: reqwest::RequestBuilder, header: &str) -> Bought {
        RUNTIME.block_on(async {
            let reply = request.header("payment-signature", header).send().await.unwrap();
            let settlement =
                reply.headers().get("payment-response").map(|it| STANDARD.decode(it).unwrap());
            let settlement =
                settlement.map_or(Value::Null, |it| serde_json::from_slice(&it).unwrap());
            Bought {
                status: reply.status().as_u16(),
                settlement,
                has_challenge: reply.headers().contains_key("payment-required"),
                body: reply.text().await.unwrap(),
            }
        })
    }

    pub fn request(&self, method: reqwest::Method, path: &str) -> reqwest::RequestBuilder {
        self.client.request(method, format!("{}{path}", self.service))
    }
}
