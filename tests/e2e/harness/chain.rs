//! `chainValidation`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::project::Project;
use crate::support::proxy::{Fault, Proxy, Traffic};
use crate::support::{NodeProcess, TestNode, wait_until};

const POSTS: &str =
    r#"sh send.sh 'topicCreate: {} }, { actor: operator, topicSubmit: { topic: it, message: hi }'"#;
const ASSERTS: &str = "assert: [{ topic: created, messagesAtLeast: 1 }, transactions: { type: CONSENSUSCREATETOPIC, payer: signer }, { account: signer, minBalanceHbar: 1 }]";

fn rpc(method: &str) -> String {
    format!(
        "curl -s --noproxy '*' -H 'content-type: application/json' -d '{}' $HANVIL_RPC_URL",
        json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": [] })
    )
}

#[test]
fn with_deploy_commands_only_what_they_send_is_evidence() {
    let node = TestNode::start();
    let recipe = format!(
        "chainValidation: {{ network: local, deploy: {{ commands: [{{ name: post, command: sh post.sh }}] }}, {ASSERTS} }}"
    );
    for project in Project::on_both(&node, &recipe) {
        project.file("posts", POSTS).turns(&[
            "echo false > post.sh",
            "sh posts; echo > post.sh",
            "cp posts post.sh",
        ]);
        project.run("").run().exits(0).never_says("made the evidence");
        assert_eq!(project.open_after(1), ["chain-deploy:post"]);
        assert_eq!(project.open_after(2), ["chain:0:topic", "chain:1:transactions"]);
    }
    assert_eq!(node.held_by_actors().0, 0);
}

#[test]
fn without_them_the_report_says_whose_evidence_it_is_and_a_strangers_is_none() {
    let node = TestNode::start();
    for project in
        Project::on_both(&node, &format!("chainValidation: {{ network: local, {ASSERTS} }}"))
    {
        project.turns(&[POSTS]).run("").run().exits(0).says("the agent itself made the evidence");
    }
    let project = Project::new(&format!("chainValidation: {{ network: testnet, {ASSERTS} }}"))
        .on(node.flags());
    let key = crate::support::command::development_account(1005).private_key_hex();
    project.turns(&[&format!(
        "export HEDERA_OPERATOR_ID=0.0.1005 HEDERA_OPERATOR_KEY={key}; {POSTS} && touch ../sent"
    )]);
    project.run("--max-attempts 1").run().exits(1).says("no topic was created");
    assert!(project.aside("sent").exists());
}

#[test]
fn a_failed_attempt_is_reverted_and_the_last_state_boots() {
    let project = Project::new(&format!(
        "requiredFiles: [a]\nchainValidation: {{ network: local, {ASSERTS} }}"
    ));
    project.turns(&[POSTS, &format!("{POSTS}; touch a")]).run("").run().exits(0);
    let state = project.run_directory().join("logs/chain-state-attempt-2.json");
    let node = NodeProcess::start(&format!("--state {}", state.display()));
    let created = node.read("/transactions?transactiontype=CONSENSUSCREATETOPIC");
    assert_eq!(created["transactions"].as_array().unwrap().len(), 1);
}

#[test]
fn phases_move_the_clock_and_the_node_forges_nothing() {
    let stamp = |name: &str| {
        format!(
            "sh send.sh 'topicCreate: {{}}' && curl -s --noproxy '*' $HANVIL_MIRROR_URL/api/v1/transactions?limit=1 > ../{name}"
        )
    };
    let phases = json!([{ "name": "later", "advanceTimeSeconds": 604_800, "deploy": { "commands": [stamp("later")] }, "assert": [{ "rejections": {} }] }]);
    let project = Project::new(&format!(
        "requiredFiles: [a]\nchainValidation: {{ network: local, phases: {phases} }}"
    ));
    let calls =
        ["anvil_setBalance", "evm_increaseTime", "hardhat_impersonateAccount", "hanvil_rejections"]
            .map(rpc)
            .join(";");
    project.turns(&[&format!(
        "{}; ({calls}; echo $HANVIL_CHAIN_ID $HANVIL_GRPC_URL $HEDERA_NETWORK) > a",
        stamp("first")
    )]);
    project.run("").run().exits(0);
    let answers = project.read("a");
    assert_eq!(
        (answers.matches("not on testnet").count(), answers.matches(r#""result":[]"#).count()),
        (3, 1),
        "{answers}"
    );
    assert!(answers.contains("298 127.0.0.1:") && answers.ends_with(" local\n"), "{answers}");
    let [first, later] = ["first", "later"].map(|name| {
        let page: serde_json::Value =
            serde_json::from_slice(&std::fs::read(project.aside(name)).unwrap()).unwrap();
        page["transactions"][0]["consensus_timestamp"].as_str().unwrap().parse::<f64>().unwrap()
    });
    assert!((604_800.0..605_000.0).contains(&(later - first)), "{first} {later}");

    let node = TestNode::start();
    let project = project.on(node.flags());
    project.run("--new").run().exits(2).says("`rejections` cannot be checked on custom");
    assert!(node.runs().is_empty());
}

#[test]
fn a_refusal_at_precheck_fails_rejections() {
    let project = Project::new(
        "chainValidation: { network: local, assert: [rejections: { type: ETHEREUMTRANSACTION }] }",
    );
    let junk = rpc("eth_sendRawTransaction").replace("[]", r#"["0x1234"]"#);
    project.turns(&[&junk, "true"]).run("").run().exits(0);
    assert_eq!(project.open_after(1), ["chain:0:rejections"]);
}

#[test]
fn a_contract_and_its_events_are_found_on_both_backends() {
    // It logs `Paid()` as it is created, and leaves one byte of code.
    let code = format!("7f{:x}5f5fa160015ff3", alloy_primitives::keccak256("Paid()"));
    let node = TestNode::start();
    for project in Project::on_both(
        &node,
        "chainValidation: { network: local, fundingHbar: 40, assert: [{ contract: created, event: Paid() }] }",
    ) {
        let deploy = |code: &str| {
            format!("sh send.sh 'contractDeploy: {{ bytecode: \"0x{code}\", gas: 200000 }}'")
        };
        project.turns(&["true", &deploy("60015ff3"), &deploy(&code)]);
        project.run("").run().exits(0).says("no such contract").says("found 0 Paid() events");
    }
}

#[test]
fn a_count_of_at_least_zero_is_refused() {
    for check in [
        "transactions: { type: CRYPTOTRANSFER, atLeast: 0 }",
        "{ contract: created, event: Paid(), atLeast: 0 }",
    ] {
        let project =
            Project::new(&format!("chainValidation: {{ network: local, assert: [{check}] }}"));
        project.run("").run().exits(2).says("this check cannot fail");
    }
}

#[test]
fn after_an_interrupt_the_signers_sweep_does_not_wait_out_a_dead_node() {
    let (node, is_dead) = (TestNode::start(), Arc::new(AtomicBool::new(false)));
    let has_died = is_dead.clone();
    let proxy = Proxy::start(&node, move |traffic| {
        let is_for_node = matches!(traffic, Traffic::Transaction(_) | Traffic::Query(_));
        (is_for_node && has_died.load(Ordering::Relaxed)).then_some(Fault::DropRequest)
    });
    let project = Project::new("chainValidation: { network: local }").on(proxy.flags.clone());
    project.turns(&["touch ../working; sleep 600"]);
    let started = project.run("").start();
    wait_until("the agent is at work", || project.aside("working").exists());
    is_dead.store(true, Ordering::Relaxed);
    started.signal(Signal::SIGINT);
    let interrupted = Instant::now();
    started.finish().exits(130).says("assay sweep --run");
    assert!(interrupted.elapsed() < Duration::from_secs(60));
}
