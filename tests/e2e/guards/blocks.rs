//! Blocks keep coming while nothing happens, as on Hedera, where one lasts two seconds.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use assay_node::Config;
use serde_json::{Value, json};

use crate::support::rpc::{Rpc, Socket, WEIBAR_PER_HBAR, address_of, number, request};
use crate::support::{Assay, NodeProcess, TestNode, wait_until};

/// Returns `block.number` and `block.timestamp`.
const CLOCK_CODE: &str = "0x435f524260205260405ff3";
const CLOCK: &str = "0xabababababababababababababababababababab";

fn wait_for_blocks(rpc: &Rpc, count: u128) {
    let wanted = rpc.block_number() + count;
    wait_until("blocks come", || rpc.block_number() >= wanted);
}

#[test]
fn an_app_that_waits_for_a_block_gets_one() {
    let script = format!(
        r#"number() {{ curl -s --noproxy '*' -d '{}' "$ASSAY_RPC_URL"; }}
first=$(number)
while [ "$(number)" = "$first" ]; do sleep 0.1; done"#,
        request("eth_blockNumber", json!([]))
    );
    let plan = "ports: any
actors: { ann: }
steps: [{ actor: ann, run: { command: sh wait.sh, timeout: 20s } }]";
    Assay::plan(plan).file("wait.sh", script).run().exits(0);
}

#[test]
fn a_wait_has_a_block_every_two_seconds_and_a_jump_of_the_clock_has_none() {
    let node = TestNode::start();
    let rpc = node.rpc();
    let before = rpc.block_number();
    node.0.advance_clock(Duration::from_secs(3600));
    let after = rpc.block_number();
    assert!((1800..1830).contains(&(after - before)), "{before} {after}");
    let time_of = |block: u128| {
        number(&rpc.ask("eth_getBlockByNumber", json!([format!("{block:#x}"), false]))["timestamp"])
    };
    assert_eq!(time_of(after) - time_of(after - 1), 2);

    rpc.ask("evm_increaseTime", json!([3600]));
    assert!(rpc.block_number() - after < 30);
}

#[test]
fn a_block_time_of_zero_stops_them() {
    let node = NodeProcess::start("--block-time 0");
    let usual = NodeProcess::start("");
    wait_for_blocks(&usual.rpc, 1);
    assert_eq!(node.rpc.block_number(), 0);
}

#[test]
fn a_subscriber_hears_of_empty_blocks_and_a_chosen_time_waits_for_its_transaction() {
    let node = NodeProcess::start("--block-time 20ms");
    let rpc = &node.rpc;
    let mut socket = Socket::open(rpc);
    socket.ask("eth_subscribe", json!(["newHeads"]));
    let first = socket.next()["params"]["result"].take();
    assert_eq!(socket.next()["params"]["result"]["parentHash"], first["hash"]);

    let time = number(&rpc.head()["timestamp"]) + 1000;
    rpc.ask("evm_setNextBlockTimestamp", json!([time]));
    let before = rpc.block_number();
    std::thread::sleep(Duration::from_millis(100));
    let block = rpc.send(json!({ "to": address_of(1013) }))["blockNumber"].take();
    assert_eq!(number(&block), before + 1);
    assert_eq!(number(&rpc.ask("eth_getBlockByNumber", json!([block, false]))["timestamp"]), time);
    wait_for_blocks(rpc, 2);
}

#[test]
fn the_mirror_and_a_call_agree_on_each_block_and_on_its_state() {
    let node = NodeProcess::start("--block-time 20ms");
    let rpc = &node.rpc;
    rpc.ask("anvil_setCode", json!([CLOCK, CLOCK_CODE]));
    wait_for_blocks(rpc, 3);
    let listed = node.read("/blocks?limit=3")["blocks"].take();
    rpc.ask("anvil_setCode", json!([CLOCK.replace('a', "c"), CLOCK_CODE]));
    wait_for_blocks(rpc, 2);
    rpc.ask("anvil_setCode", json!([CLOCK, "0x00"]));
    rpc.send(json!({ "to": address_of(1013), "value": format!("{WEIBAR_PER_HBAR:#x}") }));

    let mirror = Rpc::at(format!("{}/api/v1/contracts/call", node.mirror));
    let call = |to: &str, block: &str| {
        let (_, reply) = mirror.post(json!({ "to": to, "block": block }).to_string()).unwrap();
        reply["result"].as_str().unwrap_or_else(|| panic!("{reply}")).to_owned()
    };
    for block in listed.as_array().unwrap() {
        let height = block["number"].as_u64().unwrap();
        let start = block["timestamp"]["from"].as_str().unwrap();
        let seconds: u64 = start.split('.').next().unwrap().parse().unwrap();
        assert_eq!(call(CLOCK, &height.to_string()), format!("0x{height:064x}{seconds:064x}"));
        let balance = rpc.ask("eth_getBalance", json!([address_of(1013), format!("{height:#x}")]));
        assert_eq!(number(&balance), 10_000 * WEIBAR_PER_HBAR);
    }
    let latest = number(&call(&CLOCK.replace('a', "c"), "latest")[..66].into());
    assert!(latest <= rpc.block_number());
}

#[test]
fn a_lagging_mirror_never_takes_back_a_block() {
    let node = TestNode::with(&Config {
        block_time: Some(Duration::from_millis(10)),
        consensus_delay: Duration::from_millis(30),
        mirror_lag: Duration::from_millis(60),
        ..Config::default()
    });
    let rpc = node.rpc();
    let mut seen: Vec<Value> = Vec::new();
    std::thread::scope(|scope| {
        let sender = scope.spawn(|| {
            for _ in 0..3 {
                rpc.send(json!({ "to": address_of(1013) }));
            }
        });
        while !sender.is_finished() {
            seen.push(rpc.head());
        }
    });
    seen.dedup();
    assert!(seen.len() > 3 && seen.is_sorted_by_key(|block| number(&block["number"])));
    for block in seen {
        assert_eq!(rpc.ask("eth_getBlockByNumber", json!([block["number"], false])), block);
    }
}

#[test]
fn empty_blocks_are_not_saved_and_come_back_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("chain.json");
    let start = || NodeProcess::start(&format!("--block-time 20ms --state {}", file.display()));
    let node = start();
    wait_until("it is saved", || file.exists());
    let stamp = || std::fs::metadata(&file).map(|it| (it.ino(), it.modified().unwrap())).unwrap();
    let saved = stamp();
    // Longer than the pause between saves.
    wait_for_blocks(&node.rpc, 35);
    let head = node.rpc.head();
    assert_eq!(node.interrupt(), Some(0));
    assert_eq!(stamp(), saved);
    assert_eq!(start().rpc.ask("eth_getBlockByNumber", json!([head["number"], false])), head);
}
