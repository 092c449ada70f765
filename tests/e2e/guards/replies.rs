//! No request makes the node build a reply of any size.

use serde_json::{Value, json};

use crate::support::NodeProcess;
use crate::support::rpc::{Socket, request, sender};

const NOISY: &str = "0xabababababababababababababababababababab";
/// Logs 512 KiB, which takes 1 MiB in a reply.
const LOGS: &str = "0x620800005fa000";
/// Returns 512 KiB.
const RETURNS: &str = "0x620800005ff3";

/// How many calls of a batch ran. All after those must have been refused for the size of its replies.
fn count_run(replies: &Value) -> usize {
    let replies = replies.as_array().unwrap();
    assert_eq!(replies.len(), 100);
    let run = replies.iter().take_while(|reply| reply.get("result").is_some()).count();
    for reply in &replies[run..] {
        let message = reply["error"]["message"].as_str().unwrap();
        assert!(message.contains("over 16 MiB, so this call was not run"), "{message}");
    }
    run
}

#[test]
fn a_batch_of_large_logs_stops_at_the_limit_and_one_list_past_it_is_refused() {
    let node = NodeProcess::start("");
    let rpc = &node.rpc;
    rpc.ask("anvil_setCode", json!([NOISY, LOGS]));
    let log = json!([{ "from": sender(), "to": NOISY, "gas": "0x600000" }]);
    let all = json!([{ "fromBlock": "earliest" }]);
    for _ in 0..4 {
        rpc.ask("eth_sendTransaction", log.clone());
    }
    let batch = json!(vec![request("eth_getLogs", all.clone()); 100]);
    assert_eq!(count_run(&rpc.post(batch.to_string()).unwrap().1), 4);

    for _ in 0..12 {
        rpc.ask("eth_sendTransaction", log.clone());
    }
    rpc.refuses("eth_getLogs", all, -32000, "More than 16 MiB of logs");
}

#[test]
fn so_does_a_batch_of_calls_over_a_websocket_and_what_it_refuses_does_not_happen() {
    let node = NodeProcess::start("");
    node.rpc.ask("anvil_setCode", json!([NOISY, RETURNS]));
    let mut batch = vec![request("eth_call", json!([{ "to": NOISY }])); 99];
    batch.push(request("anvil_setCode", json!([NOISY, "0x00"])));
    assert_eq!(count_run(&Socket::open(&node.rpc).exchange(&json!(batch))), 16);
    assert_eq!(node.rpc.ask("eth_getCode", json!([NOISY, "latest"])), RETURNS);
}
