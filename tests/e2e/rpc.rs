//! The node's JSON-RPC: Hedera's rules for the EVM, the relay's errors, and the controls.

use serde_json::{Value, json};

use crate::support::command::column;
use crate::support::node::get;
use crate::support::rpc::{WEIBAR_PER_HBAR, address_of, number, probe_call, request, sender};
use crate::support::{Assay, NodeProcess, wait_until};

const STRANGER: &str = "0xabababababababababababababababababababab";
const TINYBAR: u128 = 10_000_000_000;

fn quantity(number: u128) -> String {
    format!("{number:#x}")
}

#[test]
fn value_is_weibar_outside_and_tinybar_inside_and_makes_a_hollow_account() {
    let node = NodeProcess::start("");
    let (rpc, before) = (&node.rpc, node.rpc.balance(&sender()));
    let receipt = rpc.send(json!({ "to": STRANGER, "value": quantity(5 * TINYBAR + 7) }));
    let fee = number(&receipt["gasUsed"]) * number(&receipt["effectiveGasPrice"]);
    assert_eq!(
        (rpc.balance(STRANGER), before - rpc.balance(&sender())),
        (5 * TINYBAR, 5 * TINYBAR + fee)
    );
    let account = node.read(&format!("/accounts/{STRANGER}"));
    assert_eq!((&account["balance"]["balance"], &account["key"]), (&5.into(), &Value::Null));

    // CALLVALUE, stored in slot 0.
    rpc.ask("anvil_setCode", json!([STRANGER.replace('a', "c"), "0x345f5500"]));
    rpc.send(json!({ "to": STRANGER.replace('a', "c"), "value": quantity(WEIBAR_PER_HBAR) }));
    assert_eq!(
        number(&rpc.ask("eth_getStorageAt", json!([STRANGER.replace('a', "c"), "0x0", "latest"]))),
        100_000_000
    );
}

#[test]
fn what_the_relay_refuses_has_its_code_costs_nothing_and_is_listed() {
    let node = NodeProcess::start("--max-rejections 3");
    let (rpc, to) = (&node.rpc, address_of(1013));
    rpc.send(json!({ "to": to }));
    let before = rpc.balance(&sender());
    for (field, value, code, words) in [
        ("value", "0x1".into(), -32602, "1 tinybar"),
        ("value", quantity(20_000 * WEIBAR_PER_HBAR), -32000, "Insufficient funds"),
        ("gas", quantity(20_999), -32003, "intrinsic"),
        ("gas", quantity(15_000_001), -32005, "exceeds max gas"),
        ("gasPrice", "0x1".into(), -32009, "below configured minimum"),
        ("chainId", "0x127".into(), -32000, "0x12a"),
        ("from", STRANGER.into(), -32000, "Unknown account"),
        ("nonce", "0x0".into(), -32000, "Nonce too low"),
    ] {
        let mut transaction = json!({ "from": sender(), "to": to, "gas": "0x5208" });
        transaction[field] = value.into();
        rpc.refuses("eth_sendTransaction", json!([transaction]), code, words);
    }
    assert_eq!(rpc.balance(&sender()), before);
    let listed = rpc.ask("assay_rejections", json!([]));
    assert_eq!(listed, rpc.ask("hanvil_rejections", json!([])));
    assert_eq!(listed.as_array().unwrap().len(), 3);
    assert!(listed[2]["reason"].as_str().unwrap().starts_with("Nonce too low"));

    let unpaid = "actors: { a: { fundHbar: 0 } }\nsteps: [{ actor: a, payer: a, topicCreate: {}, expect: INSUFFICIENT_PAYER_BALANCE }]";
    Assay::plan(unpaid).on(&node.flags()).run().exits(0);
    let last = &rpc.ask("assay_rejections", json!([1]))[0];
    assert_eq!(
        [&last["kind"], &last["reason"]],
        ["CONSENSUSCREATETOPIC", "INSUFFICIENT_PAYER_BALANCE"]
    );
}

#[test]
fn a_revert_has_its_data_a_receipt_and_a_trace() {
    let node = NodeProcess::start("");
    let (rpc, probe) = (&node.rpc, node.rpc.deploy_probe());
    let error = rpc.refuses(
        "eth_call",
        json!([{ "to": probe, "data": probe_call("take", &["0"]) }]),
        3,
        "nothing asked",
    );
    assert!(error["data"].as_str().unwrap().starts_with("0x08c379a0"));
    rpc.create_token(&probe);
    let mint = json!({ "from": sender(), "to": probe, "data": probe_call("mint", &[&sender(), "1"]), "gas": "0x100000" });
    rpc.refuses("eth_estimateGas", json!([mint]), 3, "TOKEN_NOT_ASSOCIATED_TO_ACCOUNT");

    let receipt = rpc.send(mint);
    assert_eq!((&receipt["status"], &receipt["logs"]), (&"0x0".into(), &json!([])));
    assert_eq!(rpc.ask("eth_getTransactionCount", json!([sender(), "latest"])), "0x3");
    let trace = rpc.ask(
        "debug_traceTransaction",
        json!([receipt["transactionHash"], { "tracer": "callTracer" }]),
    );
    assert_eq!(trace["error"], "CONTRACT_REVERT_EXECUTED");
    assert_eq!(column(&trace["calls"], "to"), vec![format!("0x{:040x}", 0x167); 2]);
}

#[test]
fn earlier_blocks_are_read_by_number_and_by_hash() {
    let node = NodeProcess::start("");
    let (rpc, probe) = (&node.rpc, node.rpc.deploy_probe());
    let [first, _] = ["1", "2"].map(|value| rpc.write(&probe, "store", &["7", value]));
    for (block, value) in [
        (first["blockNumber"].clone(), 1),
        (json!({ "blockNumber": first["blockNumber"] }), 1),
        (json!({ "blockHash": first["blockHash"] }), 1),
        ("latest".into(), 2),
        ("pending".into(), 2),
    ] {
        assert_eq!(number(&rpc.read(&probe, "slots", &["7"], block)), value);
    }
    assert_eq!(rpc.ask("eth_getCode", json!([probe, "earliest"])), "0x");
    assert_eq!(
        number(&rpc.ask("eth_getBalance", json!([sender(), "0x0"]))),
        10_000 * WEIBAR_PER_HBAR
    );
    assert!(rpc.reply("eth_getBalance", json!([sender(), "0xffff"]))["error"].is_object());
}

#[test]
fn filters_report_each_change_once_and_batches_keep_their_order() {
    let node = NodeProcess::start("--block-time 0");
    let (rpc, probe) = (&node.rpc, node.rpc.deploy_probe());
    let second = format!("0x{:064x}", 2);
    let filters = [json!({ "address": probe }), json!({ "topics": [null, null, [second]] })];
    let filters = filters.map(|filter| rpc.ask("eth_newFilter", json!([filter])));
    let blocks = rpc.ask("eth_newBlockFilter", json!([]));
    let receipts = json!(["a", "b"].map(|text| rpc.write(&probe, "note", &["topic", text])));
    let changes = |filter: &Value| rpc.ask("eth_getFilterChanges", json!([filter]));
    assert_eq!(
        column(&changes(&filters[0]), "transactionHash"),
        column(&receipts, "transactionHash")
    );
    assert_eq!(changes(&filters[1]), receipts[1]["logs"]);
    assert_eq!(changes(&blocks), json!(column(&receipts, "blockHash")));
    assert_eq!([changes(&filters[0]), changes(&blocks)], [json!([]), json!([])]);

    let batch = json!([
        request("evm_mine", json!([])),
        request("eth_blockNumber", json!([])),
        request("eth_nothing", json!([])),
        5
    ]);
    let (_, replies) = rpc.post(batch.to_string()).unwrap();
    assert_eq!(number(&replies[1]["result"]), number(&receipts[1]["blockNumber"]) + 1);
    assert_eq!([&replies[2]["error"]["code"], &replies[3]["error"]["code"]], [-32601, -32600]);
    let too_many = json!(vec![request("eth_chainId", json!([])); 101]);
    assert_eq!(rpc.post(too_many.to_string()).unwrap().1["error"]["code"], -32203);
    assert_eq!(rpc.post("{".into()).unwrap().1["error"]["code"], -32700);
}

#[test]
fn a_revert_to_a_snapshot_undoes_the_evm_tokens_topics_rows_and_the_clock() {
    let node = NodeProcess::start("--block-time 0");
    let (rpc, probe) = (&node.rpc, node.rpc.deploy_probe());
    let view = || {
        (
            node.read("/transactions?limit=100"),
            node.read("/tokens"),
            node.read("/balances")["balances"].take(),
            rpc.head(),
        )
    };
    let (before, snapshot) = (view(), rpc.ask("evm_snapshot", json!([])));
    let report = Assay::example("quickstart").on(&node.flags()).json().run().exits(0).json();
    let topic = format!(
        "{}/api/v1/topics/{}",
        node.mirror,
        report["bindings"]["board"]["topicId"].as_str().unwrap()
    );
    let (later, stored) = (rpc.ask("evm_snapshot", json!([])), rpc.write(&probe, "store", &["1"]));
    rpc.ask("evm_increaseTime", json!([86_400]));
    rpc.create_token(&probe);
    assert_eq!(get(&topic).0, 200);

    assert_eq!(rpc.ask("evm_revert", json!([snapshot])), true);
    assert_eq!((view(), get(&topic).0), (before.clone(), 404));
    assert_eq!(
        rpc.ask("eth_getTransactionReceipt", json!([stored["transactionHash"]])),
        Value::Null
    );
    assert_eq!(number(&rpc.read(&probe, "slots", &["1"], "latest".into())), 0);
    assert_eq!([snapshot, later].map(|id| rpc.ask("evm_revert", json!([id]))), [false, false]);
    rpc.ask("evm_mine", json!([]));
    assert!(number(&rpc.head()["timestamp"]) < number(&before.3["timestamp"]) + 3600);
}

#[test]
fn controls_move_the_clock_and_edit_accounts_under_both_names() {
    let node = NodeProcess::start("--block-time 0");
    let (rpc, probe) = (&node.rpc, node.rpc.deploy_probe());
    let time = number(&rpc.head()["timestamp"]) + 1000;
    rpc.ask("evm_setNextBlockTimestamp", json!([time]));
    rpc.write(&probe, "store", &["1"]);
    assert_eq!(number(&rpc.read(&probe, "time", &[], "latest".into())), time);
    assert!(rpc.reply("evm_setNextBlockTimestamp", json!([time - 1]))["error"].is_object());

    for (prefix, address) in
        [("anvil", STRANGER.to_owned()), ("hardhat", STRANGER.replace('b', "d"))]
    {
        let control = |name: &str, params| rpc.ask(&format!("{prefix}_{name}"), params);
        let before = rpc.head();
        control("mine", json!(["0x100000", "0x2"]));
        assert_eq!(number(&rpc.head()["number"]), number(&before["number"]) + 0x10_0000);
        control("setBalance", json!([address, quantity(9 * WEIBAR_PER_HBAR)]));
        control("setNonce", json!([address, "0x7"]));
        assert_eq!(node.read(&format!("/accounts/{address}"))["balance"]["balance"], 900_000_000);
        control("impersonateAccount", json!([address]));
        let hash = rpc.send(json!({ "from": address, "to": probe }))["transactionHash"].take();
        let sent = rpc.ask("eth_getTransactionByHash", json!([hash]));
        assert_eq!([&sent["from"], &sent["nonce"]], [&address, "0x7"]);
        control("stopImpersonatingAccount", json!([address]));
        rpc.refuses(
            "eth_sendTransaction",
            json!([{ "from": address, "to": probe }]),
            -32000,
            "Unknown account",
        );

        // Returns slot 0.
        control("setCode", json!([address, "0x5f545f5260205ff3"]));
        control("setStorageAt", json!([address, "0x0", format!("0x{:064x}", 42)]));
        assert_eq!(number(&rpc.ask("eth_call", json!([{ "to": address }]))), 42);
    }
}

#[test]
fn flags_shape_the_chain_and_each_transaction_gets_a_line() {
    let node = NodeProcess::start(
        "--chain-id 31337 --accounts 2 --balance 50 --gas-price 3 --block-time 20ms",
    );
    let rpc = &node.rpc;
    assert_eq!(number(&rpc.ask("eth_chainId", json!([]))), 31337);
    assert_eq!(rpc.ask("eth_accounts", json!([])), json!([sender(), address_of(1013)]));
    assert_eq!(
        (rpc.balance(&sender()), number(&rpc.ask("eth_gasPrice", json!([])))),
        (50 * WEIBAR_PER_HBAR, 3 * TINYBAR)
    );
    assert!(node.banner.contains(&sender()) && node.banner.contains("chain id 31337"));
    wait_until("blocks are mined", || number(&rpc.head()["number"]) > 2);
    let hash = rpc.send(json!({ "to": address_of(1013) }))["transactionHash"].take();
    wait_until("it is printed", || {
        node.printed.lock().unwrap().iter().any(|line| line.contains(hash.as_str().unwrap()))
    });

    Assay::new("node --port 0 --chain-id 295").run().exits(2).says("mainnet");
    let port = rpc.url.rsplit(':').next().unwrap();
    Assay::new("node --grpc-port 0 --mirror-port 0")
        .env("HANVIL_PORT", port)
        .run()
        .exits(3)
        .says("--port");
}

#[test]
fn odd_code_loses_nothing_and_cannot_make_the_node_work_for_free() {
    let node = NodeProcess::start("");
    let (rpc, probe) = (&node.rpc, node.rpc.deploy_probe());
    let word = |number: usize| format!("{number:064x}");
    // Its 2,000 items all start at the same 30 KB.
    let mint = format!(
        "0xe0f4059a{}{}{}{}{}{}{}",
        word(1),
        word(0),
        word(96),
        word(2000),
        word(64_000).repeat(2000),
        word(30_000),
        "00".repeat(30_016)
    );
    let hts = format!("0x{:040x}", 0x167);
    rpc.refuses(
        "eth_call",
        json!([{ "to": hts, "data": mint }]),
        -32000,
        "CONTRACT_EXECUTION_EXCEPTION",
    );

    // Creates a contract that destroys itself at once, and then sends that 5 tinybar.
    let receipt = rpc.send(json!({ "data": "0x6132ff5f526002601e5ff05f5f5f5f6005855af100", "value": quantity(5 * TINYBAR), "gas": "0x200000" }));
    let made =
        node.read(&format!("/contracts/results/{}", receipt["transactionHash"].as_str().unwrap()))
            ["created_contract_ids"][1]
            .take();
    let account = node.read(&format!("/accounts/{}", made.as_str().unwrap()));
    assert_eq!((&account["deleted"], &account["balance"]["balance"]), (&false.into(), &5.into()));

    rpc.create_token(&probe);
    rpc.ask("anvil_setBalance", json!([format!("0x{:040x}", 0), quantity(WEIBAR_PER_HBAR)]));
    let astray = json!({ "from": sender(), "to": probe, "data": probe_call("mint", &[&format!("0x{:040x}", 77_777), "1"]) });
    rpc.refuses("eth_call", json!([astray]), 3, "INVALID_ACCOUNT_ID");
}

#[test]
fn a_contracts_schedule_keeps_to_the_chains_clock() {
    let node = NodeProcess::start("");
    let (rpc, probe) = (&node.rpc, node.rpc.deploy_probe());
    rpc.ask("evm_increaseTime", json!([3600]));
    rpc.send(json!({ "to": probe, "value": quantity(20 * WEIBAR_PER_HBAR) }));
    let now = number(&rpc.head()["timestamp"]);
    let schedule_at = |time: u128| {
        let call = &probe_call("time", &[])[2..];
        let data = format!(
            "0x6f5bfde8{:0>64}{time:064x}{:064x}{:064x}{:064x}{:064x}{call:0<64}",
            &probe[2..],
            100_000,
            0,
            160,
            4
        );
        rpc.write(&probe, "forward", &[&format!("0x{:040x}", 0x16b), &data]);
    };
    [now - 100, now + 50].into_iter().for_each(schedule_at);
    rpc.ask("hardhat_mine", json!([100, 10]));
    let schedules = node.read("/schedules")["schedules"].take();
    assert_eq!(schedules.as_array().unwrap().len(), 1);
    assert!(
        schedules[0]["executed_timestamp"].as_str().unwrap().starts_with(&format!("{}.", now + 50))
    );
}
