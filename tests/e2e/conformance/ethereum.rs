//! Ethereum's tools from npm, given only the node's URL and a key.

use std::process::Command;

use serde_json::json;

use super::{STANDARD_PORTS, node_js, run_js};
use crate::support::command::development_account;
use crate::support::rpc::{Rpc, sender};
use crate::support::{Assay, NodeProcess, root, wait_until};

#[track_caller]
fn against(node: &NodeProcess, arguments: &[&str]) -> String {
    let (mut script, scratch) = (Command::new("node"), tempfile::tempdir().unwrap());
    script
        .env("RPC_URL", &node.rpc.url)
        .env("MIRROR_URL", &node.mirror)
        .env("GRPC_ADDRESS", &node.grpc);
    script.env("PRIVATE_KEY", format!("0x{}", development_account(1012).private_key_hex()));
    // With the second, Hardhat asks no questions and reports to nobody.
    run_js(script.env("SCRATCH", scratch.path()).env("CI", "true"), arguments)
}

fn shared(name: &str) -> String {
    root().join("../shared/data").join(name).display().to_string()
}

#[test]
#[ignore = "needs Node.js, and `npm ci` in tests/js"]
fn the_committed_artifacts_are_what_their_sources_compile_to() {
    node_js(&["compile.js", "--check"]);
}

#[test]
#[ignore = "needs Node.js, and `npm ci` in tests/js"]
fn viem_and_ethers_drive_an_openzeppelin_token() {
    against(&NodeProcess::start(""), &["erc20.js"]);
}

#[test]
#[ignore = "needs Node.js, and `npm ci` in tests/js"]
fn the_readmes_viem_script_sends_hbar() {
    let (node, script) = (NodeProcess::start(""), root().join("docs/examples/viem/transfer.js"));
    let source = std::fs::read_to_string(script).unwrap();
    let printed = run_js(
        Command::new("node").env("ASSAY_RPC_URL", &node.rpc.url),
        &["--input-type=module", "-e", &source],
    );
    assert_eq!(printed, "success: 0.0.1003 holds 10001 HBAR\n");
}

#[test]
#[ignore = "needs Node.js, and `npm ci` in tests/js"]
fn hardhat_runs_a_test_file() {
    let hardhat = [
        "node_modules/.bin/hardhat",
        "--config",
        "hardhat/hardhat.config.cjs",
        "--network",
        "assay",
        "test",
    ];
    assert!(against(&NodeProcess::start(""), &hardhat).contains("4 passing"));
}

#[test]
#[ignore = "needs Node.js, and `npm ci` in tests/js"]
fn forge_broadcasts_a_script_and_cast_drives_it() {
    against(&NodeProcess::start(""), &["foundry.js"]);
}

#[test]
#[ignore = "needs Node.js, and `npm ci` in tests/js"]
fn a_contracts_token_is_the_one_that_the_js_sdk_and_the_mirror_see() {
    against(&NodeProcess::start(""), &["native-token.js"]);
}

#[test]
#[ignore = "needs ../shared/data, Node.js, and `npm ci` in tests/js"]
fn every_function_of_the_system_contracts_does_its_work() {
    against(&NodeProcess::start(""), &["system.js", &shared("abi")]);
}

#[test]
#[ignore = "needs ../shared/data, Node.js, and `npm ci` in tests/js"]
fn replies_validate_against_the_relays_openrpc_document() {
    let node = NodeProcess::start("");
    for native in ["quickstart", "nft-sale", "contract-token"] {
        Assay::example(native).on(&node.flags()).run().exits(0);
    }
    let unserved = against(&node, &["openrpc.js", &shared("relay-openrpc.json")]);
    assert!(
        unserved.lines().all(|name| name.starts_with("txpool_") || name.starts_with("debug_get")),
        "{unserved}"
    );
}

#[test]
#[ignore = "needs Node.js, and `npm ci` in tests/js"]
fn ethers_gets_its_confirmations_during_a_plan() {
    let plan = format!(
        "ports: any
actors: {{ ann: , ben: }}
steps:
  - actor: ann
    run: {{ command: node {}, env: {{ TO: '${{ben.evmAddress}}' }}, timeout: 30s }}
    changes: {{ hbar: {{ ann: -1, ben: 1 }} }}",
        root().join("tests/js/confirmations.js").display()
    );
    Assay::plan(&plan).env("PATH", &std::env::var("PATH").unwrap()).run().exits(0);
}

#[test]
#[ignore = "needs the standard ports"]
fn another_client_on_the_standard_ports_neither_fails_a_plan_nor_changes_its_chain() {
    let _ports = STANDARD_PORTS.lock();
    let folder = tempfile::tempdir().unwrap();
    let (started, done) = (folder.path().join("started"), folder.path().join("done"));
    let plan = format!(
        "actors: {{ ann: }}
steps:
  - actor: ann
    run: {{ command: 'touch {}; until [ -e {} ]; do sleep 0.05; done', timeout: 60s }}
assert: [accountHbar: {{ actor: 0.0.1012, equals: 10000 }}]",
        started.display(),
        done.display()
    );
    let run = Assay::plan(&plan).start();
    wait_until("the step runs", || started.exists());
    for port in [7546, 8546] {
        let rpc = Rpc::at(format!("http://127.0.0.1:{port}"));
        rpc.refuses("evm_snapshot", json!([]), -32601, "not on testnet");
        rpc.refuses("anvil_setBalance", json!([sender(), "0x0"]), -32601, "not on testnet");
        let spend = json!([{ "from": sender(), "to": sender() }]);
        rpc.refuses("eth_sendTransaction", spend, -32601, "not on testnet");
    }
    let other =
        Assay::example("quickstart").args("--node 127.0.0.1:50211 --mirror http://127.0.0.1:5551");
    other.with_operator(development_account(1012)).run().says("INVALID_SIGNATURE");
    std::fs::write(done, "").unwrap();
    run.finish().exits(0);
}
