//! Whose transactions a claim covers, and which claims are refused.

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{Status, TransactionKind, proto};
use hiero_sdk::TopicMessageSubmitTransaction;

use super::{AGENT, Effect, START, agent_does, on_both, plan, runs, topic_of_stranger};
use crate::support::TestNode;
use crate::support::command::{column, development_account};
use crate::support::hapi;

const TOPIC: &str = "  - { id: board, actor: ann, topicCreate: {} }\n";

/// A command that creates an account, and has it take this step and pay for it.
fn through_a_new_account(operation: &str) -> String {
    format!(
        "echo \"{{ actors: {{ via: {{ fundHbar: 5 }} }}, steps: [{{ actor: via, payer: via, {operation} }}] }}\" |
        \"$ASSAY_BIN\" validate-scenario /dev/stdin --keep-actors --node $ASSAY_GRPC_URL --mirror $ASSAY_MIRROR_URL"
    )
}

#[track_caller]
fn holds_on_both(text: &str, expected: &[bool]) {
    let node = TestNode::start();
    for assay in [plan(text), plan(text).on(&node.flags()).args("--max-hbar 500")] {
        let report = assay.json().run().json();
        assert_eq!(column(&report["assertions"], "passed"), expected, "{}", report["errors"]);
    }
}

#[test]
fn a_message_from_an_account_that_the_app_created_counts() {
    let post =
        runs(&through_a_new_account("topicSubmit: { topic: ${board}, message: refund }"), "");
    let text = format!(
        "{START}{TOPIC}{post}assert:
  - topicMessage: {{ topic: board, contains: refund, absent: true }}
  - topicCount: {{ topic: board, equals: 0 }}
  - topicMessage: {{ topic: board, contains: refund }}
  - topicCount: {{ topic: board, equals: 1 }}"
    );
    holds_on_both(&text, &[false, false, true, true]);
}

#[test]
fn on_a_shared_topic_only_the_runs_messages_count() {
    let node = TestNode::start();
    let stranger = development_account(1010);
    let topic = topic_of_stranger(&node);
    let as_stranger = format!(
        "HEDERA_OPERATOR_ID=0.0.1010 HEDERA_OPERATOR_KEY=$OTHER sh send.sh 'topicSubmit: {{ topic: {topic}, message: theirs }}'"
    );
    let own = through_a_new_account(&format!("topicSubmit: {{ topic: {topic}, message: ours }}"));
    let text = format!(
        "{START}{}{}assert:
  - topicMessage: {{ topic: {topic}, contains: theirs }}
  - topicMessage: {{ topic: {topic}, contains: ours }}",
        runs(&as_stranger, ""),
        runs(&own, "")
    );
    let assay = plan(&text).env("OTHER", stranger.private_key_hex()).on(&node.flags());
    let report = assay.args("--max-hbar 500").json().run().json();
    assert_eq!(column(&report["assertions"], "passed"), [false, true], "{}", report["errors"]);
}

#[test]
fn what_a_contracts_own_schedule_logs_is_counted() {
    let counted =
        |number| format!("  - event: {{ contract: agent, name: Counted, equals: {number} }}\n");
    for function in ["actNext", "actLater"] {
        let call = agent_does(function, Effect::Count, "ben");
        let text =
            format!("{START}{AGENT}{call}  - wait: 2s\nassert:\n{}{}", counted(0), counted(1));
        holds_on_both(&text, &[false, true]);
    }
}

/// The consensus node gives a contract's schedules the nonces 53, 106 and so on.
#[test]
fn a_call_that_a_scheduled_call_schedules_is_judged_under_its_nonce() {
    let call = agent_does("actLater", Effect::Again, "ben");
    let text = format!(
        "{START}{AGENT}{call}  - wait: 2s\n  - wait: 2s\nassert: [event: {{ contract: agent, name: Counted, equals: 1 }}]"
    );
    let node = TestNode::start();
    plan(&text).run().exits(0);
    plan(&text).on(&node.flags()).args("--max-hbar 500").run().exits(0);
    let mut records = node.records();
    records.retain(|it| it.kind == TransactionKind::ContractCall && it.schedule_ref.is_some());
    assert_eq!(records.iter().map(|record| record.nonce).collect::<Vec<_>>(), [53, 106]);
}

#[test]
fn what_an_outsider_pays_an_actor_is_a_change_and_the_sender_is_named() {
    let node = TestNode::start();
    let tip = "HEDERA_OPERATOR_ID=0.0.1010 HEDERA_OPERATOR_KEY=$OTHER sh send.sh \"transferHbar: { to: ${ben}, hbar: 1 }\"";
    let claiming = |amount: u32| {
        let step = runs(tip, &format!(", changes: {{ hbar: {{ ben: {amount} }} }}"));
        let assay = plan(&format!("{START}{step}")).on(&node.flags()).args("--max-hbar 500");
        assay.env("OTHER", development_account(1010).private_key_hex()).run()
    };
    claiming(0).exits(1).says("0.0.1010");
    claiming(1).exits(0).says("from 0.0.1010, outside the run");
}

#[test]
fn a_value_that_is_wholly_a_capture_keeps_its_json_type() {
    let captures = ", capture: { n: { json: $.n }, ok: { json: $.ok }, word: { json: $.word } }";
    let print = runs(r#"echo '{"n":1,"ok":true,"word":"1"}'"#, captures);
    let text = format!(
        r#"{START}{TOPIC}{print}  - {{ actor: ann, topicSubmit: {{ topic: board, message: '{{"batch":1,"done":true,"name":"n1"}}' }} }}
assert:
  - topicMessage: {{ topic: board, json: {{ batch: "${{n}}" }}, absent: true }}
  - topicMessage: {{ topic: board, json: {{ batch: "${{n}}", done: "${{ok}}", name: "n${{n}}" }} }}
  - topicMessage: {{ topic: board, json: {{ batch: "${{word}}" }} }}"#
    );
    holds_on_both(&text, &[false, true, false]);
}

#[test]
fn a_check_that_cannot_fail_is_refused_before_anything_runs() {
    for assertions in [
        "",
        "[]",
        "[topicMessage: { topic: board, json: {} }]",
        "[accountHbar: { actor: ann, min: 0 }]",
        "[topicCount: { topic: board, min: 0 }]",
        "[topicMessage: { topic: board, contains: a, equals: b, absent: true }]",
        "[event: { contract: agent, name: Counted, min: 0 }]",
    ] {
        let text = format!("{START}{TOPIC}{AGENT}assert: {assertions}");
        plan(&text).run().exits(2).says("cannot fail").says("help: ").never_says("ann is 0.0.");
    }
    plan(&format!("{START}  - assert:\n{TOPIC}")).run().exits(2).says("cannot fail");
    on_both(
        &format!("{START}{TOPIC}assert: [topicCount: {{ topic: board, min: 0, max: 0 }}]"),
        0,
        "passed",
    );
}

#[test]
fn a_dry_run_prices_a_plan_whose_captures_come_from_an_outside_contract() {
    let node = crate::support::NodeProcess::start("");
    let probe = node.rpc.deploy_probe();
    let id = node.read(&format!("/contracts/{probe}"))["contract_id"].take();
    let call = |text: &str| {
        format!(
            "actor: ann, contractCall: {{ contract: {id}, function: 'note(string,string)', args: [a, '{text}'] }}"
        )
    };
    let capture = |name: &str| {
        format!(
            "capture: {{ {name}: {{ event: 'Noted(string indexed kind, uint256 indexed count, string text)', arg: text }} }}"
        )
    };
    let post =
        |name| format!("{{ actor: ann, topicSubmit: {{ topic: board, message: '${{{name}}}' }} }}");
    let first = format!("{{ {}, {} }}", call("b"), capture("first"));
    let in_batch = format!("actor: ann, batch: [{}, {{ {} }}]", post("first"), call("c"));
    for middle in [in_batch, call("${first}")] {
        let middle = format!("{{ {middle}, {} }}", capture("second"));
        let text = format!("{START}{TOPIC}  - {first}\n  - {middle}\n  - {}\n", post("second"));
        plan(&text)
            .on(&node.flags())
            .args("--dry-run --max-hbar 500")
            .run()
            .exits(0)
            .says("estimate: up to");
    }
}

#[test]
fn a_message_that_lacks_chunks_is_not_absent() {
    let (node, stranger) = (TestNode::start(), development_account(1010));
    let topic = topic_of_stranger(&node);
    let mut post = TopicMessageSubmitTransaction::new();
    post.topic_id(topic).message("a secret");
    let mut body = hapi::body(post, stranger);
    let Some(Data::ConsensusSubmitMessage(message)) = &mut body.data else { panic!() };
    let initial_transaction_id = body.transaction_id.clone();
    message.chunk_info =
        Some(proto::ConsensusMessageChunkInfo { initial_transaction_id, total: 2, number: 1 });
    assert_eq!(node.send(&hapi::signed(&body, &[stranger])), Status::Success);
    let text = format!(
        "{START}  - wait: 1ms\nassert:
  - topicMessage: {{ topic: {topic}, contains: secret, absent: true }}
  - topicMessage: {{ topic: {topic}, contains: secret }}
  - topicMessage: {{ topic: {topic}, contains: other, absent: true }}"
    );
    let report = plan(&text).on(&node.flags()).args("--max-hbar 500").json().run().json();
    assert_eq!(column(&report["assertions"], "passed"), [false, false, true]);
}

#[test]
fn the_fee_of_a_query_is_set_aside_and_a_real_payment_to_a_node_is_not() {
    let paying_node = |paid: &str, claimed: &str| {
        let command = format!("sh send.sh 'transferHbar: {{ to: 0.0.3, hbar: {paid} }}'");
        format!(
            "{START}{}",
            runs(&command, &format!(", changes: {{ hbar: {{ ann: {claimed} }} }}"))
        )
    };
    on_both(&paying_node("0.001", "0"), 0, "passed");
    on_both(&paying_node("0.001", "-0.001"), 0, "passed");
    on_both(&paying_node("1", "0"), 1, "it changed by -1 HBAR");
}

#[test]
fn a_slip_that_would_make_a_message_absent_is_refused() {
    for (fields, words) in [
        ("contains: >\n        refund", "ends with a line break"),
        ("json:\n        kind: refund,\n        to: ben", "a comma is part of the value"),
        ("json:\n        kind:\n        to: ben", "`kind` has no value"),
    ] {
        let claim =
            format!("topicMessage:\n      topic: board\n      {fields}\n      absent: true");
        plan(&format!("{START}{TOPIC}assert:\n  - {claim}")).run().exits(2).says(words);
    }
}

#[test]
fn a_capture_leaves_out_the_carriage_return_of_its_line() {
    let print = runs(r"printf 'id=5\r\n'", ", capture: { id: { regex: 'id=(.*)' } }");
    let post = "  - { actor: ann, topicSubmit: { topic: board, message: order 5 } }\n";
    let claim = "topicMessage: { topic: board, contains: 'order ${id}', absent: true }";
    plan(&format!("{START}{TOPIC}{print}{post}assert: [{claim}]")).run().exits(1);
}
