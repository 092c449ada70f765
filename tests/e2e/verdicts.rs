//! Only the ledger's own, current answer passes or fails a plan.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{Status, TopicId, TransactionKind};
use assay_node::Config;
use hiero_sdk::TopicMessageSubmitTransaction;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::support::command::{column, development_account};
use crate::support::node::flags;
use crate::support::proxy::{Fault, Proxy, Traffic};
use crate::support::{Assay, NodeProcess, RUNTIME, TestNode, wait_until};

/// bob holds 6 after the first transfer and 4 after the second.
fn there_and_back(last_balance: u32) -> String {
    format!(
        "
actors: {{ alice: , bob: }}
steps:
  - {{ actor: alice, transferHbar: {{ to: bob, hbar: 1 }} }}
  - assert: [{{ accountHbar: {{ actor: bob, equals: 6 }} }}]
  - {{ actor: bob, transferHbar: {{ to: alice, hbar: 2 }} }}
assert:
  - accountHbar: {{ actor: bob, equals: {last_balance} }}
"
    )
}

fn transfers(node: &TestNode) -> usize {
    node.records()
        .iter()
        .filter(|record| record.memo == "pay" && record.status == Status::Success)
        .count()
}

const ONE_PAYMENT: &str = "
actors: { alice: , bob: }
steps: [{ actor: alice, transferHbar: { to: bob, hbar: 1 }, memo: pay }]
assert: [{ accountHbar: { actor: bob, equals: 6 } }]
";

#[test]
fn a_balance_that_held_before_the_last_transfer_fails_behind_a_lagging_mirror() {
    let node = NodeProcess::start("--mirror-lag 2s");
    Assay::plan(&there_and_back(6))
        .on(&node.flags())
        .run()
        .exits(1)
        .says("plan.yaml:8:5")
        .says("bob holds 4 HBAR");
}

#[test]
fn a_cached_reply_is_never_taken_for_the_present() {
    let node = TestNode::with(&Config { testnet_limits: true, ..Config::default() });
    Assay::plan(&there_and_back(6)).on(&node.flags()).run().exits(1).says("bob holds 4 HBAR");
    Assay::plan(&there_and_back(4)).on(&node.flags()).run().exits(0);
}

#[test]
fn a_mirror_that_answers_503_gives_no_verdict_and_nothing_is_sent() {
    let (node, mirror) = (TestNode::start(), RUNTIME.block_on(MockServer::start()));
    RUNTIME.block_on(Mock::given(any()).respond_with(ResponseTemplate::new(503)).mount(&mirror));
    let run = Assay::example("quickstart")
        .on(&flags(node.0.grpc, mirror.uri()))
        .args("--timeout 1s")
        .json()
        .run();
    assert_eq!(run.exits(3).says("503").json()["verdict"], "inconclusive");
    assert!(node.records().is_empty());
}

#[test]
fn a_mirror_of_another_network_gives_no_verdict() {
    let (node, other) = (TestNode::start(), TestNode::start());
    let run =
        Assay::plan(ONE_PAYMENT).on(&flags(node.0.grpc, other.mirror())).args("--timeout 2s").run();
    run.exits(3).says("the mirror still does not show");
    node.assert_down_by_fees_alone("with the wrong mirror");
}

#[test]
fn the_first_of_150_messages_is_found() {
    let posts: String = (1..=150)
        .map(|n| {
            format!("  - {{ actor: ann, topicSubmit: {{ topic: t, message: 'note {n}.' }} }}\n")
        })
        .collect();
    let plan = format!(
        "actors: {{ ann: }}\nsteps:\n  - {{ id: t, actor: ann, topicCreate: {{}} }}\n{posts}assert:
  - topicMessage: {{ topic: t, contains: note 1., sequence: 1 }}
  - topicMessage: {{ topic: t, contains: note 151 }}"
    );
    let node = TestNode::start();
    for assay in [Assay::plan(&plan), Assay::plan(&plan).on(&node.flags())] {
        let report = assay.json().run().exits(1).says("no match in 150 messages").json();
        assert_eq!(column(&report["assertions"], "passed"), [true, false]);
    }
}

#[test]
fn a_strangers_message_is_no_evidence() {
    let node = TestNode::start();
    let proxy = Proxy::start(&node, |traffic| {
        matches!(traffic, Traffic::Transaction(body) if body.memo == "slow")
            .then_some(Fault::Delay(Duration::from_secs(2)))
    });
    let plan = "
actors: { ann: }
steps: [{ id: t, actor: ann, topicCreate: {} }, { actor: ann, topicSubmit: { topic: t, message: hello }, memo: slow }]
assert: [{ topicMessage: { topic: t, contains: approved } }]";
    let run = Assay::plan(plan).on(&proxy.flags).start();
    wait_until("the topic exists", || node.chain().state().topic(TopicId(1033)).is_some());
    let mut post = TopicMessageSubmitTransaction::new();
    post.topic_id(TopicId(1033)).message("approved");
    node.execute(post, development_account(1010));
    run.finish().exits(1).says("message 1 matches, but 0.0.1010 sent it");
}

#[test]
fn each_way_of_losing_a_transaction_ends_with_it_applied_once() {
    let late = Fault::Delay(Duration::from_millis(2500));
    let refusals = [Status::Busy, Status::PlatformNotActive, Status::DuplicateTransaction]
        .map(Fault::Precheck);
    let faults = [
        [
            Fault::DropRequest,
            Fault::DropReply,
            Fault::ErrorAfter,
            Fault::Twice,
            late,
            Fault::ThrottleAtConsensus,
        ]
        .as_slice(),
        &refusals,
    ]
    .concat();
    crate::support::in_parallel(faults.len() as u64, 8, |case| {
        let (node, mut fault) = (TestNode::delayed(50, 50), Some(faults[case as usize]));
        let proxy = Proxy::start(&node, move |it| {
            fault.take_if(|_| matches!(it, Traffic::Transaction(body) if body.memo == "pay"))
        });
        Assay::plan(ONE_PAYMENT).on(&proxy.flags).args("--timeout 6s").run().exits(0);
        proxy.drain();
        assert_eq!(transfers(&node), 1, "{:?}", faults[case as usize]);
    });
}

#[test]
fn a_node_that_gives_no_receipts_is_settled_by_the_mirror() {
    let (node, mut sent) = (TestNode::start(), false);
    let proxy = Proxy::start(&node, move |traffic| {
        sent |= matches!(traffic, Traffic::Transaction(_));
        let asks_for_receipt = matches!(
            traffic,
            Traffic::Query(assay_ledger::proto::query::Query::TransactionGetReceipt(_))
        );
        (sent && asks_for_receipt).then_some(Fault::ErrorAfter)
    });
    Assay::plan(ONE_PAYMENT).on(&proxy.flags).run().exits(0);
    assert_eq!(transfers(&node), 1);
    node.assert_down_by_fees_alone("without receipts");
}

#[test]
fn an_id_that_may_still_apply_is_never_replaced() {
    let (node, ids) = (TestNode::start(), Arc::new(Mutex::new(Vec::new())));
    let seen = ids.clone();
    let proxy = Proxy::start(&node, move |traffic| match traffic {
        Traffic::Transaction(body) if body.memo == "pay" => {
            seen.lock().unwrap().push(body.transaction_id.clone());
            Some(Fault::DropRequest)
        }
        _ => None,
    });
    Assay::plan(ONE_PAYMENT)
        .on(&proxy.flags)
        .args("--timeout 4s")
        .run()
        .exits(3)
        .says("nothing says whether");
    let ids = ids.lock().unwrap();
    assert!(ids.len() > 1 && ids.iter().all(|id| *id == ids[0]), "{ids:?}");
}

#[test]
fn retry_after_is_respected() {
    let (node, requests) = (TestNode::start(), Arc::new(Mutex::new(Vec::new())));
    let seen = requests.clone();
    let proxy = Proxy::start(&node, move |traffic| {
        let Traffic::Mirror(path) = traffic else { return None };
        let mut seen = seen.lock().unwrap();
        seen.extend(path.contains("/accounts/0.0.1002").then(Instant::now));
        (seen.len() == 1).then_some(Fault::Http(429, Some(2)))
    });
    Assay::plan(ONE_PAYMENT).on(&proxy.flags).run().exits(0);
    let requests = requests.lock().unwrap();
    assert!(requests[1] - requests[0] >= Duration::from_secs(2));
}

#[test]
fn account_creation_keeps_to_the_throttle() {
    let (node, creations) = (
        TestNode::with(&Config { testnet_limits: true, ..Config::default() }),
        Arc::new(AtomicUsize::new(0)),
    );
    let sent = creations.clone();
    let proxy = Proxy::start(&node, move |traffic| {
        let creates = matches!(traffic, Traffic::Transaction(body) if matches!(body.data, Some(Data::CryptoCreateAccount(_))));
        sent.fetch_add(creates.into(), Ordering::Relaxed);
        None
    });
    let actors: String = (0..42).map(|n| format!("  a{n}: {{ fundHbar: 1 }}\n")).collect();
    Assay::plan(&format!(
        "actors:\n{actors}steps: [{{ actor: a0, transferHbar: {{ to: a41, hbar: 1 }} }}]"
    ))
    .on(&proxy.flags)
    .run()
    .exits(0);
    // The burst takes 30. Each of the rest is turned away once at most, and then waits its turn.
    assert!(creations.load(Ordering::Relaxed) <= 42 + 12, "{creations:?}");
    node.assert_down_by_fees_alone("under the throttle");
}

#[test]
fn steps_sent_before_a_failure_was_known_are_reported_as_such() {
    let plan = "
actors: { ann: , ben: , cat: , dan: }
steps:
  - { actor: ann, transferHbar: { to: ben, hbar: 9 } }
  - { actor: cat, transferHbar: { to: dan, hbar: 1 } }
  - { actor: ann, transferHbar: { to: ben, hbar: 1 } }";
    let node = TestNode::delayed(100, 0);
    let report = Assay::plan(plan).on(&node.flags()).json().run().exits(1).json();
    assert_eq!(column(&report["steps"], "status"), ["INSUFFICIENT_ACCOUNT_BALANCE", "SUCCESS"]);
    assert_eq!(report["steps"][1]["afterEnd"], true);
    let report =
        Assay::plan(plan).on(&node.flags()).args("--sequential").json().run().exits(1).json();
    assert_eq!(column(&report["steps"], "status"), ["INSUFFICIENT_ACCOUNT_BALANCE"]);
}

#[test]
fn airdrops_that_one_balance_covers_are_all_sent_before_the_first_is_answered() {
    let node = TestNode::delayed(1500, 0);
    Assay::example("ten-airdrops").on(&node.flags()).run().exits(0);
    let airdrops: Vec<_> = node
        .records()
        .into_iter()
        .filter(|record| record.kind == TransactionKind::TokenAirdrop)
        .collect();
    assert_eq!(airdrops.len(), 10);
    assert!(airdrops[9].consensus.since(airdrops[0].consensus) < Duration::from_millis(1500));
}

#[test]
fn each_assertion_tells_true_from_false_on_both_backends() {
    let steps = r#"actors: { a: , b: { maxAutoAssociations: 1 }, c: }
steps:
  - { id: gold, actor: a, tokenCreate: { name: G, symbol: G, initialSupply: 9, keys: { pause: a, freeze: a } } }
  - { id: art, actor: a, tokenCreate: { name: A, symbol: A, type: nft } }
  - { actor: a, tokenMint: { token: art, metadata: [one] } }
  - { actor: a, tokenAirdrop: { token: gold, recipients: [{ to: b, amount: 1 }, { to: c, amount: 2 }] } }
  - { actor: a, approve: { spender: b, token: gold, amount: 3 } }
  - { actor: a, approve: { spender: b, hbar: 0.5 } }
  - { actor: a, tokenFreeze: { token: gold, account: b } }
  - { id: later, actor: a, scheduleCreate: { step: { actor: a, transferHbar: { to: b, hbar: 99 } } } }
  - { id: log, actor: a, topicCreate: }
  - { actor: a, topicSubmit: { topic: log, message: '{"wei": 100000000000000000001, "rate": 2.50, "tags": ["x", {"n": "5"}]}' } }
assert:
"#;
    let pairs = [
        ("tokenSupply: { token: gold, equals: _ }", "9", "8"),
        ("tokenState: { token: gold, _ }", "paused: false, treasury: a", "treasury: b"),
        ("tokenState: { token: gold, deleted: _ }", "false", "true"),
        (
            "tokenRelation: { actor: b, token: gold, _ }",
            "automatic: true, frozen: true",
            "frozen: false",
        ),
        ("tokenRelation: { actor: c, token: _, associated: false }", "gold", "0.0.9999"),
        ("nftOwner: { token: art, serial: 1, actor: _ }", "a", "b"),
        ("nftOwner: { token: art, serial: _, actor: a }", "1", "2"),
        ("allowance: { actor: a, spender: b, token: gold, equals: _ }", "3", "0"),
        ("allowance: { actor: a, spender: _, equals: 0.5 }", "b", "c"),
        ("pendingAirdrop: { actor: c, token: gold, equals: _ }", "2", "0"),
        ("pendingAirdrop: { actor: b, token: _, equals: 0 }", "gold", "0.0.9999"),
        (
            "schedule: { schedule: later, _ }",
            "status: INSUFFICIENT_ACCOUNT_BALANCE",
            "executed: true",
        ),
        ("topicCount: { topic: log, equals: _ }", "1", "0"),
        ("topicChain: { topic: _ }", "log", "0.0.9999"),
        (
            "topicMessage: { topic: log, json: { wei: _ } }",
            "100000000000000000001",
            "100000000000000000000",
        ),
        ("topicMessage: { topic: log, json: { rate: _ } }", "25e-1", "'2.50'"),
        ("topicMessage: { topic: log, json: { tags: [x, _] } }", "{ n: '5' }", "{ n: 5 }"),
    ];
    let lines = pairs.iter().flat_map(|(assertion, right, wrong)| {
        [right, wrong].map(|it| format!("  - {}\n", assertion.replacen('_', it, 1)))
    });
    let (plan, node) = (steps.to_owned() + &lines.collect::<String>(), TestNode::start());
    for flags in [String::new(), node.flags()] {
        let report = Assay::plan(&plan).on(&flags).json().run().exits(1).json();
        assert_eq!(
            column(&report["assertions"], "passed"),
            [true, false].repeat(pairs.len()),
            "{report}"
        );
    }
}

#[test]
fn changes_do_not_pass_on_an_id_that_names_nothing() {
    for changes in ["0.0.9999: { a: 0 }", "hbar: { a: -1, 0.0.9999: 0 }"] {
        let plan = format!(
            "actors: {{ a: }}\nsteps: [{{ actor: a, transferHbar: {{ to: operator, hbar: 1 }}, changes: {{ {changes} }} }}]"
        );
        Assay::plan(&plan).run().exits(1).says("there is no 0.0.9999");
    }
}
