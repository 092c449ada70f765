//! Contracts in plans: what fails and how it reads, what is refused at load, and what the sweep gets back.

use assay_ledger::TransactionKind;
use serde_json::{Value, json};

use crate::support::command::column;
use crate::support::rpc::{PROBE_JSON, probe_call};
use crate::support::{Assay, NodeProcess, TestNode, root, wait_until};

const START: &str = "actors: { ann: { fundHbar: 60 }, ben: }
steps:
  - { id: probe, actor: ann, contractDeploy: { artifact: Probe.json, args: [hi] } }
";
const TOKEN: &str = "  - { actor: ann, contractCall: { contract: probe, function: create, args: [T, T], hbar: 12 }, capture: { tin: { created: token } } }\n";

fn plan(rest: &str) -> Assay {
    Assay::plan(&format!("{START}{rest}")).file("Probe.json", PROBE_JSON)
}

fn call(fields: &str) -> String {
    format!("  - {{ actor: ann, contractCall: {{ contract: probe, {fields} }} }}\n")
}

fn capturing(fields: &str, capture: &str) -> String {
    format!(
        "  - {{ actor: ann, contractCall: {{ contract: probe, {fields} }}, capture: {{ x: {capture} }} }}\n"
    )
}

fn asserting(assertion: &str) -> String {
    format!("{}assert: [{assertion}]", call("function: note, args: [tea, hot]"))
}

#[test]
fn a_wrong_claim_fails_with_the_same_words_on_both_backends() {
    let node = TestNode::start();
    let read = |fields: &str| asserting(&format!("contractRead: {{ contract: probe, {fields} }}"));
    let event = |fields: &str| asserting(&format!("event: {{ contract: probe, {fields} }}"));
    for (rest, words) in [
        (call("function: take, args: [0]"), "CONTRACT_REVERT_EXECUTED, with \"nothing asked\""),
        (call("function: take, args: [11]"), "with TooMuch(11, 10)"),
        (call("function: take, args: [1]"), "division or modulo by zero"),
        (call("function: \"absent()\""), "with no reason"),
        (call("function: spin, gas: 50000"), "give the step more `gas`"),
        (call("function: take, args: [0], reverts: nothing"), "it reverted with \"nothing asked\""),
        (call("function: take, args: [11], reverts: NotOwner"), "it reverted with TooMuch(11, 10)"),
        (call("function: take, args: [2], reverts: TooMuch"), "the ledger answered SUCCESS"),
        (
            TOKEN.to_owned() + &call("function: mint, args: [ben, 1]"),
            "Refused(184 = TOKEN_NOT_ASSOCIATED_TO_ACCOUNT)",
        ),
        (call("function: create, args: [T, T]").replace("ann", "ben"), "NotOwner(ben)"),
        (capturing("function: spawn", "{ event: Noted, arg: text }"), "the step emitted no Noted"),
        (capturing("function: spawn", "{ created: token }"), "created 0 tokens"),
        (read("function: count, equals: 2"), "it returns 1"),
        (read("function: count, min: 2"), "it returns 1"),
        (read("function: count, max: 0"), "it returns 1"),
        (read("function: label, equals: Hi"), "it returns \"hi\""),
        (read("function: owner, equals: ben"), "it returns ann"),
        (read("function: take, args: [11], equals: 0"), "it reverted with TooMuch(11, 10)"),
        (
            asserting(
                "contractRead: { contract: 0.0.9999, function: \"count() returns (uint8)\", equals: 0 }",
            ),
            "no such contract",
        ),
        (event("name: Spawned"), "it emitted 0 such events"),
        (event("name: Noted, args: { text: cold }"), ", 1, \"hot\")"),
        (event("name: Noted, equals: 2"), "it emitted 1 such event"),
        (
            capturing("function: spawn", "{ event: Spawned, arg: child }")
                + "assert: [contractRead: { contract: x, function: \"parent() returns (bool)\", equals: true }]",
            "not of that type",
        ),
        (
            asserting("event: { contract: 0.0.9999, name: \"Gone()\", equals: 0 }"),
            "0.0.9999 does not exist",
        ),
    ] {
        plan(&rest).run().exits(1).says(words);
        plan(&rest).on(&node.flags()).run().exits(1).says(words);
    }
    node.assert_down_by_fees_alone("after failed plans");
}

#[test]
fn a_system_call_that_failed_inside_a_successful_step_is_shown() {
    let (node, rest) =
        (TestNode::start(), TOKEN.to_owned() + &call("function: giveCarelessly, args: [ben, 1]"));
    plan(&rest).run().exits(0).says("a system-contract call failed with");
    for run in [plan(&rest), plan(&rest).on(&node.flags())] {
        let report = run.json().run().exits(0).json();
        let failed = column(&report["steps"], "failedSystemCalls");
        assert_eq!(failed, [Value::Null, Value::Null, json!(["TOKEN_NOT_ASSOCIATED_TO_ACCOUNT"])]);
        assert!(report["bindings"]["tin"]["tokenId"].is_string());
    }
}

#[test]
fn a_slip_is_refused_at_load_with_its_remedy() {
    let deploy = |fields: &str| format!("  - {{ actor: ann, contractDeploy: {{ {fields} }} }}");
    for (rest, words) in [
        (call("function: tak, args: [1]"), "did you mean `take`?"),
        (call("function: take"), "give one for each of (uint256 amount)"),
        (call("function: take, args: { amont: 1 }"), "did you mean `amount`?"),
        (call("function: store, args: [1, 2, 3]"), "\"store(uint256,uint256)\""),
        (call("function: take, args: [-1]"), "is not a uint256"),
        (call("function: take, args: [1.5]"), "is not a uint256"),
        (call("function: take, args: [1 ether]"), "tinybar"),
        (call("function: take, args: [1e99]"), "is not a uint256"),
        (call("function: take, args: [\"\"]"), "is not a uint256"),
        (call("function: mint, args: [bem, 1]"), "did you mean `ben`?"),
        (call("function: forward, args: [ben, abcd]"), "0x and pairs of hex digits"),
        (call("function: echo, args: [[ann, [], x], 0xab, [1, 2]]"), "4 hex digits"),
        (call("function: echo, args: [[ann, [], x], 0xabcd, [1]]"), "has 2"),
        (call("args: [1]"), "add `function`"),
        (
            call("function: spin, reverts: x").replace("actor: ann", "expect: SUCCESS, actor: ann"),
            "remove `expect`",
        ),
        (call("function: mint, args: [tin, 1]") + TOKEN, "`tin` is used before it is created"),
        (capturing("function: spawn", "{ event: Spawned, arg: chld }"), "did you mean `child`?"),
        (capturing("function: spawn", "{ event: Spawned }"), "`arg` is missing"),
        (capturing("function: spawn, reverts: x", "{ created: token }"), "nothing to capture"),
        (
            capturing("function: spawn", "{ event: Spawned, arg: serial }")
                + &call("function: mint, args: [x, 1]"),
            "`x` is a uint32",
        ),
        (
            "  - { actor: ann, topicCreate: {}, capture: { x: { created: token } } }".to_owned(),
            "an `id` names",
        ),
        (
            format!(
                "  - actor: ann\n    scheduleCreate:\n      step: {}",
                &call("function: spin, reverts: x")[4..]
            ),
            "inside a schedule",
        ),
        (asserting("contractRead: { contract: probe, function: count }"), "nothing to compare"),
        (asserting("contractRead: { contract: probe, function: label, min: 1 }"), "use `equals`"),
        (
            asserting("contractRead: { contract: 0.0.9, function: \"count()\", equals: 1 }"),
            "count() returns (uint256)",
        ),
        (
            asserting("contractRead: { contract: 0.0.9, function: count, equals: 1 }"),
            "write its signature",
        ),
        (asserting("event: { contract: probe, name: Noted, args: [tea] }"), "takes 3 values"),
        (
            asserting("event: { contract: probe, name: \"Noted(uint64)\", equals: 0 }"),
            "declares `Noted` otherwise",
        ),
        (
            asserting("event: { contract: probe, name: \"Noted(string a, uint256 b, string c)\" }"),
            "declares `Noted` otherwise",
        ),
        (
            asserting(
                "contractRead: { contract: probe, function: \"label() returns (bool)\", equals: true }",
            ),
            "returns (string)",
        ),
        (
            capturing("function: note, args: [a, b]", "{ event: Noted, arg: text }")
                + &call("function: note, args: [x, b]"),
            "write \"${x}\"",
        ),
        (
            capturing("function: spawn", "{ event: \"E(uint256[99999999999999] x)\", arg: x }"),
            "is not an event signature",
        ),
        (deploy("artifact: Absent.json"), "compile the contract first"),
        (deploy("artifact: plan.yaml"), "not a compiler's artifact"),
        (deploy("artifact: Probe.json"), "the constructor takes 1 value"),
        (deploy("artifact: Probe.json, bytecode: 00"), "cannot go together"),
        (deploy("bytecode: 00, args: [1]"), "need an `artifact`"),
        (
            format!(
                "  - actor: ann\n    batch: [{}]",
                &deploy("artifact: Probe.json, args: [x]")[4..]
            ),
            "at most 4096",
        ),
    ] {
        plan(&rest).run().exits(2).says(words).says("plan.yaml:");
    }
}

#[test]
fn each_compilers_artifact_deploys() {
    let own: Value = serde_json::from_slice(
        &std::fs::read(root().join("plans/contracts/Timelock.json")).unwrap(),
    )
    .unwrap();
    let (abi, code) = (&own["abi"], own["bytecode"].as_str().unwrap());
    let (solc, interface) = (
        json!({ "abi": abi, "evm": { "bytecode": { "object": code[2..] } } }),
        json!({ "abi": [], "evm": { "bytecode": { "object": "" } } }),
    );
    let run = |name: &str, artifact: String| {
        let text = format!(
            "actors: {{ ann: {{ fundHbar: 20 }} }}
steps: [{{ id: lock, actor: ann, contractDeploy: {{ artifact: out/Lock.json, args: [ann, 0]{name} }} }}]
assert: [contractRead: {{ contract: lock, function: beneficiary, equals: ann }}]"
        );
        Assay::new("validate-scenario .harness/plans/lock.yaml")
            .file(".harness/plans/lock.yaml", text)
            .file("out/Lock.json", artifact)
            .run()
    };
    let several = json!({ "contracts": { "A.sol": { "Lock": solc, "Other": solc } } });
    for (name, artifact) in [
        ("", json!({ "abi": abi, "bytecode": { "object": code, "linkReferences": {} }, "id": 0 })),
        (
            "",
            json!({ "contractName": "Lock", "abi": abi, "bytecode": code, "deployedBytecode": "0x00" }),
        ),
        (
            "",
            json!({ "contracts": { "A.sol:Lock": { "abi": abi, "bin": code[2..] } }, "version": "0.8" }),
        ),
        (
            "",
            json!({ "contracts": { "A.sol": { "ILock": interface, "Lock": solc } }, "sources": {} }),
        ),
        (", name: Lock", several.clone()),
    ] {
        run(name, artifact.to_string()).exits(0);
    }
    run("", format!("\u{feff}{own:#}\n").replace('\n', "\r\n")).exits(0);
    run("", several.to_string()).exits(2).says("A.sol:Lock, A.sol:Other");
    run(", name: Lok", several.to_string()).exits(2).says("did you mean `Lock`?");
    run("", interface.to_string()).exits(2).says("no creation code");
    run("", abi.to_string()).exits(2).says("no creation code");
    run("", json!({ "abi": abi, "bytecode": "0x60__$1234$__" }).to_string())
        .exits(2)
        .says("not linked");
}

#[test]
fn events_count_only_what_this_run_sent() {
    let node = NodeProcess::start("");
    let probe = node.rpc.deploy_probe();
    let id = node.read(&format!("/contracts/{probe}"))["contract_id"].take();
    let note = format!(
        "{{ actor: ann, contractCall: {{ contract: {id}, function: \"note(string,string)\", args: [a, b] }} }}"
    );
    let text = format!(
        "actors: {{ ann: }}
steps: [{note}, wait: 2s, {note}]
assert:
  - event: {{ contract: {id}, name: \"Noted(string indexed, uint256 indexed, string)\", equals: 2 }}
  - contractRead: {{ contract: {id}, function: \"count() returns (uint256)\", equals: 4 }}"
    );
    let stranger =
        || node.rpc.send(json!({ "to": probe, "data": probe_call("note", &["a", "b"]) }));
    stranger();
    let run = Assay::plan(&text).on(&node.flags()).start();
    wait_until("its first call", || {
        node.read("/contracts/results/logs")["logs"].as_array().unwrap().len() > 1
    });
    stranger();
    run.finish().exits(0);
}

#[test]
fn contracts_that_contracts_made_are_swept_and_are_recovered_from_the_operator_key_alone() {
    let rest = TOKEN.to_owned()
        + "  - { actor: ben, tokenAssociate: { token: tin } }\n"
        + &call("function: mint, args: [ben, 3]")
        + &call("function: spawn, hbar: 3").replace("ann", "ben")
        + "  - actor: ann\n    scheduleCreate:\n      step: "
        + &call("function: spawn, hbar: 2")[4..];
    let node = TestNode::start();
    let report = plan(&rest).on(&node.flags()).json().run().exits(0).json();
    assert_eq!(report["sweep"]["accounts"].as_array().unwrap().len(), 5);
    node.assert_down_by_fees_alone("after its own sweep");

    plan(&rest).on(&node.flags()).args("--keep-actors").run().exits(0);
    Assay::new("sweep --older-than 0s").on(&node.flags()).run().exits(0);
    node.assert_down_by_fees_alone("after recovery");
    let associations =
        node.records().into_iter().filter(|it| it.kind == TransactionKind::TokenAssociate);
    assert_eq!(associations.count(), 2, "the operator took a worthless token");
}

#[test]
fn the_estimate_names_what_a_contract_would_take_or_give_away() {
    let node = TestNode::start();
    // Sends its value to 0.0.1005.
    let leaky =
        "  - { actor: ann, contractDeploy: { bytecode: 5f5f5f5f346103ed5af100, hbar: 20 } }";
    plan(leaky)
        .on(&node.flags())
        .args("--dry-run")
        .run()
        .exits(0)
        .says("20 HBAR that a contract sends outside the run");
    plan(&call("function: spawn, hbar: 3"))
        .on(&node.flags())
        .args("--dry-run")
        .run()
        .exits(0)
        .never_says("outside");
    plan("  - { actor: operator, approve: { spender: probe, hbar: 1000 } }")
        .on(&node.flags())
        .run()
        .exits(2)
        .says("the cap is 200");
}

#[test]
fn a_captured_address_names_whatever_comes_to_be_there() {
    let forecast =
        alloy_primitives::Address::from(assay_ledger::Address::long_zero(1035)).create(1);
    // Logs that address as `Planned(address)`.
    let topic = hex::encode(alloy_primitives::keccak256("Planned(address)"));
    let rest = format!(
        "  - actor: ann
    contractDeploy: {{ bytecode: 73{forecast:x}5f527f{topic}60205fa100 }}
    capture: {{ child: {{ event: \"Planned(address)\", arg: 0 }} }}
{}assert: [contractRead: {{ contract: child, function: \"parent() returns (address)\", equals: probe }}]",
        call("function: spawn")
    );
    plan(&rest).run().exits(0).says("deploys Probe: 0.0.1035");
}

#[test]
fn a_week_passes_on_the_local_chain_alone() {
    Assay::new("validate-scenario").arg(root().join("docs/examples/timelock.yaml")).run().exits(0);
    Assay::new("validate-scenario")
        .arg(root().join("docs/examples/timelock.yaml"))
        .on(&TestNode::start().flags())
        .run()
        .exits(2)
        .says("--network local");
}
