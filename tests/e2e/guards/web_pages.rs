//! A page of another site can reach a loopback port, but can neither control the node nor spend a
//! toll's fees. These tests send the headers that a browser would.

use assay_ledger::{AccountId, Hbar, proto};
use prost::Message;
use serde_json::json;

use crate::support::command::operator;
use crate::support::hapi::{body, signed, transfer};
use crate::support::rpc::{Socket, WEIBAR_PER_HBAR, address_of, request, sender};
use crate::support::toll::Toll;
use crate::support::x402::Payment;
use crate::support::{Assay, NodeProcess, RUNTIME};

const SITE: &str = "https://app.example.com";

/// The status.
fn post(url: &str, headers: &[(&str, &str)], body: Vec<u8>) -> u16 {
    let mut request = reqwest::Client::builder().no_proxy().build().unwrap().post(url).body(body);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    RUNTIME.block_on(async { request.send().await }).unwrap().status().as_u16()
}

#[test]
fn controls_answer_only_programs_and_loopback_pages() {
    let toll = Toll::start("");
    for node in [&NodeProcess::start(""), &toll.process] {
        let rpc = &node.rpc;
        let empty = json!([sender(), "0x0"]);
        let spend = json!([{ "from": sender(), "to": address_of(1013) }]);
        for page in [
            rpc.with("origin", SITE),
            rpc.with("origin", "null"),
            rpc.with("origin", "http://localhost.example.com"),
            rpc.with("host", "rebound.example.com:7546"),
        ] {
            page.refuses("anvil_setBalance", empty.clone(), -32601, "--allow-origin");
            page.refuses("eth_sendTransaction", spend.clone(), -32601, "--allow-origin");
            let batch = json!([request("hardhat_setBalance", empty.clone())]);
            assert_eq!(Socket::open(&page).exchange(&batch)[0]["error"]["code"], -32601);
            assert_eq!(page.balance(&sender()), 10_000 * WEIBAR_PER_HBAR);
        }
        for trusted in [
            rpc.with("origin", "http://localhost:3000"),
            rpc.with("origin", "http://127.0.0.1:5173"),
            rpc.with("origin", "http://[::1]:5173"),
            rpc.with("host", "host.docker.internal:7546"),
        ] {
            trusted.ask("evm_mine", json!([]));
            Socket::open(&trusted).ask("evm_mine", json!([]));
        }
    }
}

#[test]
fn an_allowed_origin_is_trusted_and_no_other() {
    let node = NodeProcess::start(&format!("--allow-origin {SITE}"));
    node.rpc.with("origin", SITE).ask("evm_mine", json!([]));
    for other in ["http://app.example.com", "https://app.example.com:8443", "https://example.com"] {
        node.rpc.with("origin", other).refuses("evm_mine", json!([]), -32601, "--allow-origin");
    }
    NodeProcess::start("--allow-origin *").rpc.with("origin", "null").ask("evm_mine", json!([]));
    Assay::new("node --allow-origin example.com").run().exits(2).says("a scheme and a host");
}

#[test]
fn a_node_that_checks_no_signatures_takes_no_transaction_from_another_site() {
    let node = NodeProcess::start("--no-sig-verify");
    let body = body(transfer(operator().id, AccountId(1003), Hbar(1)), operator());
    let signed_transaction_bytes = signed(&body, &[]).encode_to_vec();
    let message =
        proto::Transaction { signed_transaction_bytes, ..Default::default() }.encode_to_vec();
    let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let url = format!("http://{}/proto.CryptoService/cryptoTransfer", node.grpc);
    for (origin, handled) in [(SITE, 0), ("http://localhost:3000", 1)] {
        post(
            &url,
            &[("content-type", "application/grpc-web+proto"), ("origin", origin)],
            frame.clone(),
        );
        assert_eq!(node.read("/transactions")["transactions"].as_array().unwrap().len(), handled);
    }
}

#[test]
fn the_facilitator_settles_for_no_page() {
    let toll = Toll::start("");
    let payment = Payment::default();
    let body = json!({ "paymentPayload": payment.payload(), "paymentRequirements": payment.terms });
    let send = |route: &str, headers: &[(&str, &str)]| {
        post(&format!("{}/{route}", toll.facilitator), headers, body.to_string().into())
    };
    let json = ("content-type", "application/json; charset=utf-8");
    for route in ["settle", "verify"] {
        assert_eq!(send(route, &[("content-type", "text/plain")]), 415);
        assert_eq!(send(route, &[("content-type", "text/plain; application/json")]), 415);
        assert_eq!(send(route, &[]), 415);
        assert_eq!(send(route, &[json, ("origin", SITE)]), 403);
        assert_eq!(send(route, &[json, ("origin", "http://localhost:3000")]), 403);
        assert_eq!(send(route, &[json, ("host", "rebound.example.com:4020")]), 403);
    }
    let handled = || toll.process.read("/transactions")["transactions"].as_array().unwrap().len();
    assert_eq!(handled(), 0);
    assert_eq!(send("settle", &[json]), 200);
    assert_eq!(handled(), 1);
}
