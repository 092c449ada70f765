use std::process::Command;

use crate::support::command::operator;
use crate::support::{NodeProcess, root};

#[test]
#[ignore = "needs Node.js, and `npm ci` in tests/js"]
fn the_official_js_sdk_does_the_examples_work() {
    let node = NodeProcess::start("");
    for scenario in ["quickstart", "ten-airdrops"] {
        let mut script = Command::new("node");
        script.arg(root().join("tests/js/scenario.js")).args([scenario, &node.grpc, &node.mirror]);
        let output = script
            .env("HEDERA_OPERATOR_ID", "0.0.1002")
            .env("HEDERA_OPERATOR_KEY", operator().private_key_hex())
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    let claims = node.read("/transactions?transactiontype=TOKENCLAIMAIRDROP&result=success");
    assert_eq!(claims["transactions"].as_array().unwrap().len(), 11);
}
