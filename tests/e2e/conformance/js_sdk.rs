use super::{STANDARD_PORTS, node_js};
use crate::support::NodeProcess;

#[test]
#[ignore = "needs Node.js, and `npm ci` in tests/js"]
fn the_official_js_sdk_does_the_examples_work() {
    let node = NodeProcess::start("");
    for scenario in ["quickstart", "ten-airdrops"] {
        node_js(&["scenario.js", scenario, &node.grpc, &node.mirror]);
    }
    let claims = node.read("/transactions?transactiontype=TOKENCLAIMAIRDROP&result=success");
    assert_eq!(claims["transactions"].as_array().unwrap().len(), 11);
}

#[test]
#[ignore = "needs Chromium, Node.js, and `npm ci` in tests/js"]
fn its_local_presets_subscribe_to_a_topic_and_send_over_grpc_web() {
    let _ports = STANDARD_PORTS.lock();
    let node = NodeProcess::on_ports("");
    assert_eq!(node_js(&["preset.js"]).trim(), "3 messages");
    let id = node_js(&["web.js"]);
    let rows = node.read(&format!("/transactions/{}", id.trim()));
    assert_eq!(
        [&rows["transactions"][0]["name"], &rows["transactions"][0]["result"]],
        ["CRYPTOTRANSFER", "SUCCESS"]
    );
}
