//! Many clients at once on every protocol, some of them hostile.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use assay_ledger::proto::crypto_service_client::CryptoServiceClient;
use assay_ledger::{AccountId, Hbar, Status, proto};
use prost::Message;
use serde_json::{Value, json};

use crate::support::command::development_account;
use crate::support::hapi::{body, signed, transfer};
use crate::support::rpc::{Socket, address_of, number, probe_call};
use crate::support::{NodeProcess, RUNTIME};

const RUN: Duration = Duration::from_secs(60);
const CLIENTS: u64 = 64;
/// Far above any fair turn, and far below how long a stalled client is tolerated.
const STALL: Duration = Duration::from_secs(15);
const PAYEE: u64 = 1031;
const TINYBAR: &str = "0x2540be400";

/// How often `turn` ran before the end.
fn repeat(end: Instant, mut turn: impl FnMut()) -> u128 {
    let mut turns = 0;
    while Instant::now() < end {
        let start = Instant::now();
        turn();
        assert!(start.elapsed() < STALL, "a client was stalled");
        turns += 1;
    }
    turns
}

/// Returns how many tinybar it paid, each in a transaction that the node accepted.
fn client(node: &NodeProcess, position: u64, end: Instant) -> u128 {
    let account = development_account(1012 + position % 10);
    let payment = json!([{ "from": address_of(account.id.0), "to": address_of(PAYEE), "value": TINYBAR, "gas": "0x5208" }]);
    let succeeded = |receipt: Value| assert_eq!(receipt["status"], "0x1");
    match position % 4 {
        0 => repeat(end, || succeeded(node.rpc.send(payment[0].clone()))),
        1 => {
            let mut socket = Socket::open(&node.rpc);
            repeat(end, || {
                let hash = socket.ask("eth_sendTransaction", payment.clone());
                succeeded(socket.ask("eth_getTransactionReceipt", json!([hash])));
            })
        }
        2 => {
            let mut grpc = RUNTIME
                .block_on(CryptoServiceClient::connect(format!("http://{}", node.grpc)))
                .unwrap();
            repeat(end, || {
                let body = body(transfer(account.id, AccountId(PAYEE), Hbar(1)), account);
                let signed_transaction_bytes = signed(&body, &[account]).encode_to_vec();
                let transaction =
                    proto::Transaction { signed_transaction_bytes, ..Default::default() };
                let reply = RUNTIME.block_on(grpc.crypto_transfer(transaction)).unwrap();
                assert_eq!(reply.get_ref().node_transaction_precheck_code(), Status::Ok);
            })
        }
        _ => {
            let mut seen = 0;
            repeat(end, || {
                let balance = node.read(&format!("/accounts/0.0.{PAYEE}"))["balance"]["balance"]
                    .as_u64()
                    .unwrap();
                assert!(balance >= std::mem::replace(&mut seen, balance));
            });
            0
        }
    }
}

#[test]
#[ignore = "takes a minute"]
fn sixty_four_clients_lose_no_transaction_and_no_hostile_one_stalls_them() {
    let node = NodeProcess::start("--block-time 0");
    let (rpc, probe) = (&node.rpc, node.rpc.deploy_probe());
    // Logs 1,001 times. Twenty calls are more than one reply may hold.
    let noisy = format!("0x{}", "ab".repeat(20));
    rpc.ask("anvil_setCode", json!([noisy, format!("0x{}", "5f5fa0".repeat(1001))]));
    (0..20).for_each(|_| _ = rpc.send(json!({ "to": noisy })));
    let (before, first_block) = (rpc.balance(&address_of(PAYEE)), number(&rpc.head()["number"]));
    let (mut listener, mut stalled) = (Socket::open(rpc), Socket::open(rpc));
    listener.ask("eth_subscribe", json!(["newHeads"]));
    (0..200).for_each(|_| {
        _ = stalled.ask("eth_subscribe", json!(["newHeads", { "includeTransactions": true }]))
    });

    let end = Instant::now() + RUN;
    let (paid, mut heard) = std::thread::scope(|scope| {
        let node = &node;
        let clients: Vec<_> =
            (0..CLIENTS).map(|position| scope.spawn(move || client(node, position, end))).collect();
        scope.spawn(|| {
            repeat(end, || {
                let oversized = rpc.post(" ".repeat(2 << 20));
                assert!(oversized.is_none_or(|(status, _)| status == 413));
                assert!(rpc.reply("eth_getLogs", json!([{ "fromBlock": "earliest" }]))["error"]["message"].to_string().contains("20000"));
                std::thread::sleep(Duration::from_secs(1));
            })
        });
        scope.spawn(|| {
            while Instant::now() < end {
                rpc.refuses(
                    "eth_call",
                    json!([{ "to": probe, "data": probe_call("spin", &[]) }]),
                    -32000,
                    "INSUFFICIENT_GAS",
                );
            }
        });
        let mut heard = HashSet::new();
        repeat(end - Duration::from_secs(1), || {
            _ = heard.insert(number(&listener.next()["params"]["result"]["number"]))
        });
        (clients.into_iter().map(|client| client.join().unwrap()).sum::<u128>(), heard)
    });
    let last_block = number(&rpc.head()["number"]);
    while !heard.contains(&last_block) {
        heard.insert(number(&listener.next()["params"]["result"]["number"]));
    }
    println!("{paid} transactions");
    assert!(paid > u128::from(CLIENTS));
    assert_eq!(rpc.balance(&address_of(PAYEE)) - before, paid * number(&TINYBAR.into()));
    assert_eq!((last_block - first_block, heard.len() as u128), (paid, paid));
    assert_eq!(node.complaints(), "");
}
