//! A bare JSON-RPC client, and the contract that most of its tests call.

use std::sync::LazyLock;
use std::time::Duration;

use alloy_dyn_abi::{JsonAbiExt, Specifier};
use alloy_json_abi::ContractObject;
use alloy_primitives::hex;
use futures_util::{SinkExt, StreamExt};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};

use super::RUNTIME;
use super::command::development_account;

pub const PROBE_JSON: &str = include_str!("../../contracts/Probe.json");
pub const WEIBAR_PER_HBAR: u128 = 10_u128.pow(18);

static PROBE: LazyLock<ContractObject> =
    LazyLock::new(|| serde_json::from_str(PROBE_JSON).unwrap());

pub fn address_of(account: u64) -> String {
    development_account(account).evm_address().to_string()
}

/// The account that sends unless a test says otherwise.
pub fn sender() -> String {
    address_of(1012)
}

pub fn probe_call(function: &str, arguments: &[&str]) -> String {
    let overloads = PROBE.abi.as_ref().unwrap().function(function).unwrap();
    let function = overloads.iter().find(|it| it.inputs.len() == arguments.len()).unwrap();
    let values = function
        .inputs
        .iter()
        .zip(arguments)
        .map(|(input, text)| input.resolve().unwrap().coerce_str(text).unwrap());
    hex::encode_prefixed(function.abi_encode_input(&values.collect::<Vec<_>>()).unwrap())
}

#[track_caller]
pub fn number(value: &Value) -> u128 {
    u128::from_str_radix(
        &value.as_str().unwrap_or_else(|| panic!("{value} is no quantity"))[2..],
        16,
    )
    .unwrap()
}

pub fn request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

#[derive(Clone)]
pub struct Rpc {
    pub url: String,
    client: reqwest::Client,
    headers: HeaderMap,
}

impl Rpc {
    pub fn at(url: String) -> Self {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        Self { url, client, headers: HeaderMap::new() }
    }

    /// A client that also sends this header.
    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.insert(name, value.parse().unwrap());
        client
    }

    /// `None` if the connection breaks.
    pub fn post(&self, body: String) -> Option<(u16, Value)> {
        RUNTIME.block_on(async {
            let response = self
                .client
                .post(&self.url)
                .headers(self.headers.clone())
                .body(body)
                .send()
                .await
                .ok()?;
            Some((response.status().as_u16(), response.json().await.ok()?))
        })
    }

    pub fn reply(&self, method: &str, params: Value) -> Value {
        self.post(request(method, params).to_string()).unwrap().1
    }

    #[track_caller]
    pub fn ask(&self, method: &str, params: Value) -> Value {
        let mut reply = self.reply(method, params);
        assert!(reply.get("error").is_none(), "{method}: {reply}");
        reply["result"].take()
    }

    #[track_caller]
    pub fn refuses(&self, method: &str, params: Value, code: i32, words: &str) -> Value {
        let error = self.reply(method, params)["error"].take();
        assert!(
            error["code"] == code && error["message"].as_str().unwrap().contains(words),
            "{method}: {error}"
        );
        error
    }

    /// Returns the receipt.
    #[track_caller]
    pub fn send(&self, mut transaction: Value) -> Value {
        transaction.as_object_mut().unwrap().entry("from").or_insert(sender().into());
        self.ask(
            "eth_getTransactionReceipt",
            json!([self.ask("eth_sendTransaction", json!([transaction]))]),
        )
    }

    /// Returns its address.
    pub fn deploy_probe(&self) -> String {
        let code = format!("{}{:064x}{:064x}", PROBE.bytecode.as_ref().unwrap(), 32, 0);
        self.send(json!({ "data": code }))["contractAddress"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn write(&self, probe: &str, function: &str, arguments: &[&str]) -> Value {
        self.send(json!({ "to": probe, "data": probe_call(function, arguments) }))
    }

    #[track_caller]
    pub fn read(&self, probe: &str, function: &str, arguments: &[&str], block: Value) -> Value {
        self.ask(
            "eth_call",
            json!([{ "to": probe, "data": probe_call(function, arguments) }, block]),
        )
    }

    /// Has the probe create a token, and returns the token's address.
    pub fn create_token(&self, probe: &str) -> String {
        let (data, value) =
            (probe_call("create", &["Gold", "GLD"]), format!("{:#x}", 15 * WEIBAR_PER_HBAR));
        self.send(json!({ "to": probe, "data": data, "value": value }));
        format!("0x{:040x}", number(&self.read(probe, "token", &[], "latest".into())))
    }

    pub fn balance(&self, address: &str) -> u128 {
        number(&self.ask("eth_getBalance", json!([address, "latest"])))
    }

    pub fn block_number(&self) -> u128 {
        number(&self.ask("eth_blockNumber", json!([])))
    }

    pub fn head(&self) -> Value {
        self.ask("eth_getBlockByNumber", json!(["latest", false]))
    }
}

pub struct Socket(WebSocketStream<MaybeTlsStream<TcpStream>>);

impl Socket {
    /// With the client's URL and headers.
    pub fn open(rpc: &Rpc) -> Self {
        let mut request = rpc.url.replace("http", "ws").into_client_request().unwrap();
        request.headers_mut().extend(rpc.headers.clone());
        let config = WebSocketConfig { max_frame_size: None, ..WebSocketConfig::default() };
        Self(RUNTIME.block_on(connect_async_with_config(request, Some(config), false)).unwrap().0)
    }

    pub fn next(&mut self) -> Value {
        let patience = Duration::from_secs(15);
        let message =
            RUNTIME.block_on(async { tokio::time::timeout(patience, self.0.next()).await });
        serde_json::from_slice(&message.unwrap().unwrap().unwrap().into_data()).unwrap()
    }

    /// The reply to a call or a batch. It skips the news of subscriptions.
    pub fn exchange(&mut self, message: &Value) -> Value {
        RUNTIME.block_on(self.0.send(message.to_string().into())).unwrap();
        let mut reply = self.next();
        while reply["method"] == "eth_subscription" {
            reply = self.next();
        }
        reply
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let mut reply = self.exchange(&request(method, params));
        assert!(reply.get("error").is_none(), "{reply}");
        reply["result"].take()
    }
}
