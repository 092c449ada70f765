//! While a plan is judged, only the app is blamed for a lapse, and nobody else changes the chain by one.
//! `conformance` has the same through the binary, which needs the standard ports.

use alloy_consensus::TxLegacy;
use alloy_primitives::hex;
use assay_chain::{EthereumTransaction, genesis};
use assay_ledger::proto::crypto_get_account_balance_query::BalanceSource;
use assay_ledger::proto::crypto_service_client::CryptoServiceClient;
use assay_ledger::{AccountId, Hbar, Status, proto};
use assay_node::{Config, Lapse};
use prost::Message;
use serde_json::json;

use crate::support::command::development_account;
use crate::support::hapi::{body, signed, transfer};
use crate::support::rpc::{Rpc, Socket, address_of, request, sender};
use crate::support::{RUNTIME, TestNode, free_port};

/// Tries every kind of lapse, and returns how many of them worked.
fn try_lapses(rpc: &Rpc, grpc: &str) -> usize {
    let ethereum = TxLegacy {
        chain_id: Some(genesis::CHAIN_ID),
        gas_price: 1_000_000_000_000,
        gas_limit: 21_000,
        to: Some(address_of(1014).parse().unwrap()).into(),
        ..TxLegacy::default()
    };
    let ethereum = EthereumTransaction::signed_by(ethereum.into(), &development_account(1013));
    let replies = [
        rpc.reply("evm_snapshot", json!([])),
        rpc.reply("anvil_setBalance", json!([sender(), "0x0"])),
        Socket::open(rpc).exchange(&request("evm_mine", json!([]))),
        rpc.reply("eth_sendTransaction", json!([{ "from": sender(), "to": address_of(1014) }])),
        rpc.reply(
            "eth_sendRawTransaction",
            json!([hex::encode_prefixed(&ethereum.unwrap().signed.bytes)]),
        ),
    ];
    let mut worked = replies.iter().filter(|reply| reply.get("error").is_none()).count();

    let mut client =
        RUNTIME.block_on(CryptoServiceClient::connect(format!("http://{grpc}"))).unwrap();
    for payer in [development_account(1005), genesis::TREASURY] {
        let body = body(transfer(payer.id, AccountId(1006), Hbar(1)), payer);
        let signed_transaction_bytes = signed(&body, &[payer]).encode_to_vec();
        let transaction = proto::Transaction { signed_transaction_bytes, ..Default::default() };
        let reply = RUNTIME.block_on(client.crypto_transfer(transaction)).unwrap();
        worked += usize::from(reply.get_ref().node_transaction_precheck_code() == Status::Ok);
    }
    let balance = proto::CryptoGetAccountBalanceQuery {
        header: None,
        balance_source: Some(BalanceSource::AccountId(AccountId(1005).to_proto())),
    };
    let query = proto::Query { query: Some(proto::query::Query::CryptogetAccountBalance(balance)) };
    worked + usize::from(RUNTIME.block_on(client.crypto_get_balance(query)).is_ok())
}

#[test]
fn a_lapse_is_refused_on_a_shared_port_and_noted_on_the_apps_own() {
    let config = Config {
        is_watched: true,
        grpc_port: free_port(),
        rpc_port: free_port(),
        ..Config::default()
    };
    let node = TestNode::with(&config);
    node.0.set_judging_a_plan(true);
    let shared_rpc = Rpc::at(format!("http://127.0.0.1:{}", config.rpc_port));
    let shared_grpc = format!("127.0.0.1:{}", config.grpc_port);
    assert_eq!(try_lapses(&shared_rpc, &shared_grpc), 0);
    let page = node.rpc().with("origin", "https://example.com");
    page.refuses("evm_snapshot", json!([]), -32601, "not on testnet");
    assert_eq!(node.0.take_notes().1, []);
    assert!(node.records().is_empty());

    assert_eq!(try_lapses(&node.rpc(), &node.0.grpc.to_string()), 5);
    let methods = ["anvil_setBalance", "eth_sendTransaction", "evm_mine", "evm_snapshot"];
    let mut expected = vec![Lapse::BalanceQuery];
    expected.extend(methods.map(|name| Lapse::LocalMethod(name.to_owned())));
    expected.extend([2, 1005, 1013].map(|number| Lapse::DevelopmentKey(AccountId(number))));
    assert_eq!(node.0.take_notes().1, expected);
}
