//! A mirror or a node that misleads gives the right verdict, or none.

use std::sync::Arc;

use assay_ledger::Status;
use hiero_sdk::TopicMessageSubmitTransaction;

use super::{AGENT, Effect, START, agent_does, plan, topic_of_stranger};
use crate::support::command::development_account;
use crate::support::node::get;
use crate::support::proxy::{Fault, Proxy, Traffic};
use crate::support::replica::{Lie, Misleading, Misled};
use crate::support::{Run, TestNode};

/// ben ends with 5 gold and 6 HBAR, and the board with one message.
const STEPS: &str =
    "  - { id: gold, actor: ann, tokenCreate: { name: Gold, symbol: G, initialSupply: 9 } }
  - { id: board, actor: ann, topicCreate: {} }
  - { actor: ben, tokenAssociate: { token: gold } }
  - wait: 1ms
  - { actor: ann, transferToken: { token: gold, to: ben, amount: 5 } }
  - { actor: ann, transferHbar: { to: ben, hbar: 1 } }
  - { actor: ann, topicSubmit: { topic: board, message: refund } }
";

fn misled(misleading: Misleading, steps: &str, claim: &str) -> Run {
    let timeout = if misleading.lasts.is_some() { "20s" } else { "2s" };
    let network = Misled::start(misleading, 0);
    let assay = plan(&format!("{START}{steps}assert: [{claim}]")).on(&network.flags);
    let run = assay.args(&format!("--max-hbar 500 --timeout {timeout}")).run();
    assert!(network.mirrors.lies() > 0, "{claim} met no fault");
    run
}

/// While the fault lasts there is no verdict. Once it passes, the verdict is the right one.
#[track_caller]
fn is_never_believed(lie: Lie, route: &'static str, claim: &str, code: i32) {
    let misleading = Misleading::always(lie, &[route]);
    misled(misleading.clone(), STEPS, claim).exits(3);
    misled(misleading.for_a_second(), STEPS, claim).exits(code);
}

#[test]
fn a_gateways_404_is_no_answer() {
    let no_gold = "tokenBalance: { actor: ben, token: gold, equals: 0 }";
    is_never_believed(Lie::GatewayNotFound, "accounts/*/tokens", no_gold, 1);
    let no_refund = "topicMessage: { topic: board, contains: refund, absent: true }";
    is_never_believed(Lie::GatewayNotFound, "topics/*/messages", no_refund, 1);
}

#[test]
fn a_404_for_what_the_run_has_a_receipt_for_is_a_mirror_that_trails() {
    is_never_believed(
        Lie::MirrorNotFound,
        "accounts/*",
        "accountHbar: { actor: ben, equals: 6 }",
        0,
    );
    is_never_believed(
        Lie::MirrorNotFound,
        "tokens/*",
        "tokenSupply: { token: gold, equals: 9 }",
        0,
    );
}

#[test]
fn a_route_that_trails_the_transactions_is_not_believed() {
    is_never_believed(Lie::Stale, "accounts/*", "accountHbar: { actor: ben, equals: 5 }", 1);
    let no_refund = "topicMessage: { topic: board, contains: refund, absent: true }";
    is_never_believed(Lie::Stale, "topics/*/messages", no_refund, 1);
    let no_gold = "tokenBalance: { actor: ben, token: gold, equals: 0 }";
    is_never_believed(Lie::Stale, "accounts/*/tokens", no_gold, 1);
}

#[test]
fn a_206_is_an_answer() {
    let call = agent_does("act", Effect::Count, "ben");
    let steps = AGENT.to_owned()
        + "  - wait: 1ms\n"
        + &call.replace("} }\n", "}, capture: { n: { event: Counted, arg: amount } } }\n");
    let routes = ["contracts/results/*", "contracts/*/results/*", "contracts/*/results/logs"];
    for (number, code) in [(1, 0), (2, 1)] {
        let claim = format!("event: {{ contract: agent, name: Counted, equals: {number} }}");
        misled(Misleading::always(Lie::Partial, &routes), &steps, &claim).exits(code);
    }
}

#[test]
fn a_refusal_of_what_was_passed_on_is_no_verdict() {
    for status in [Status::InvalidSignature, Status::InsufficientPayerBalance] {
        let node = TestNode::start();
        let proxy = Proxy::start(&node, move |traffic| {
            matches!(traffic, Traffic::Transaction(body) if body.memo == "lie")
                .then_some(Fault::PrecheckAfter(status))
        });
        for expected in [status, Status::Success] {
            let fields = format!("memo: lie, expect: {}", expected.as_str_name());
            let step =
                format!("  - {{ actor: ann, transferHbar: {{ to: ben, hbar: 1 }}, {fields} }}");
            plan(&format!("{START}{step}")).on(&proxy.flags).args("--max-hbar 500").run().exits(3);
        }
    }
}

#[test]
fn a_node_that_forgets_what_it_confirmed_gives_no_verdict() {
    for operation in
        ["transferHbar: { to: ben, hbar: 1 }", "topicSubmit: { topic: board, message: m }"]
    {
        let node = Arc::new(TestNode::start());
        let (forgetful, before) = (node.clone(), node.0.keep().unwrap());
        let proxy = Proxy::start(&node, move |traffic| {
            if matches!(traffic, Traffic::Transaction(body) if body.memo == "after") {
                forgetful.0.restore(before);
            }
            None
        });
        let text =
            format!("{START}{STEPS}  - wait: 1ms\n  - {{ actor: ann, {operation}, memo: after }}");
        plan(&text).on(&proxy.flags).args("--max-hbar 500 --timeout 2s").run().exits(3);
    }
}

#[test]
fn a_message_that_the_mirror_changed_breaks_the_topics_chain() {
    let node = TestNode::start();
    let topic = topic_of_stranger(&node);
    let mut post = TopicMessageSubmitTransaction::new();
    post.topic_id(topic).message("as sent");
    node.execute(post, development_account(1010));
    let mut page = get(&format!("{}/api/v1/topics/{topic}/messages", node.mirror())).2;
    page["messages"][0]["message"] = "Y2hhbmdlZA==".into();
    let page: &str = page.to_string().leak();
    let proxy = Proxy::start(&node, move |traffic| {
        matches!(traffic, Traffic::Mirror(path) if path.contains("/messages"))
            .then_some(Fault::Replace(page))
    });
    let text = format!("{START}  - wait: 1ms\nassert: [topicChain: {{ topic: {topic} }}]");
    plan(&text).on(&node.flags()).args("--max-hbar 500").run().exits(0);
    plan(&text).on(&proxy.flags).args("--max-hbar 500").run().exits(1).says("running hash");
}
