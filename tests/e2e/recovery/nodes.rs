//! Networks of several nodes, of which some are dead or misnamed, and networks that die.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use assay_ledger::proto::query::Query;
use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{AccountId, Status};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{ONE_ACTOR, sweep};
use crate::support::node::flags;
use crate::support::proxy::{Fault, Proxy, Traffic};
use crate::support::{Assay, TestNode, free_port, in_parallel, wait_until};

/// It answers its first query late, so that the preflight prefers any other node.
fn slow_to_start(node: &TestNode) -> Proxy {
    let mut is_first = true;
    Proxy::start(node, move |traffic| match traffic {
        Traffic::Query(_) if is_first => {
            is_first = false;
            Some(Fault::Delay(Duration::from_secs(2)))
        }
        _ => None,
    })
}

/// The node that a program is told to use, and the list of all.
fn given_to_apps(flags: &str) -> (String, Value) {
    let plan = r#"
actors: { ann: }
steps:
  - actor: ann
    run: { command: 'echo "$ASSAY_GRPC_URL=$ASSAY_NODE_ACCOUNT_ID"; echo "$ASSAY_NODES"' }
    capture: { one: { regex: '\S+=\S+' }, all: { regex: '\{.+' } }
ports: any"#;
    let output = Assay::plan(plan).on(flags).run().exits(0).stdout;
    let captured = |name: &str| {
        let (_, rest) = output.split_once(&format!("{name} is ")).expect(&output);
        rest.split_whitespace().next().unwrap().trim_end_matches([',', ';']).to_owned()
    };
    (captured("one"), serde_json::from_str(&captured("all")).expect(&output))
}

#[test]
fn apps_get_a_node_that_answers_and_the_whole_list() {
    let node = TestNode::start();
    let dead = format!("127.0.0.1:{}", free_port());
    let live = node.0.grpc.to_string();
    let (one, all) = given_to_apps(&flags(format!("{dead}=0.0.2,{live}"), node.mirror()));
    assert_eq!(one, format!("{live}=0.0.3"));
    assert_eq!(all, json!({ dead: "0.0.2", live: "0.0.3" }));
}

#[test]
fn apps_do_not_get_a_node_that_passed_the_preflight_and_then_failed() {
    let node = TestNode::start();
    let good = slow_to_start(&node);
    let failing = Proxy::start(&node, |traffic| match traffic {
        Traffic::Transaction(_) => Some(Fault::Precheck(Status::PlatformNotActive)),
        _ => None,
    });
    let (one, _) =
        given_to_apps(&flags(format!("{},{}", failing.address, good.address), node.mirror()));
    assert_eq!(one, format!("{}=0.0.3", good.address));
}

#[test]
fn a_transaction_goes_to_the_next_node_when_one_has_another_account() {
    let node = TestNode::start();
    let good = slow_to_start(&node);
    let nodes = format!("{}=0.0.4,{}", node.0.grpc, good.address);
    Assay::plan(ONE_ACTOR).on(&flags(nodes, node.mirror())).run().exits(0);
    node.assert_down_by_fees_alone("with a misnamed node");

    let all_misnamed = format!("{0}=0.0.4,{0}=0.0.5", node.0.grpc);
    let run = Assay::plan(ONE_ACTOR).on(&flags(all_misnamed, node.mirror())).run();
    run.exits(3).says("is not node 0.0.");
}

#[test]
fn the_sweeps_query_goes_to_the_next_node_when_one_has_another_account() {
    let node = TestNode::start();
    let good = slow_to_start(&node);
    let renamed = Proxy::start(&node, |traffic| match traffic {
        Traffic::Query(Query::CryptoGetInfo(_)) => {
            Some(Fault::PrecheckAfter(Status::InvalidNodeAccount))
        }
        _ => None,
    });
    let nodes = format!("{},{}", renamed.address, good.address);
    Assay::plan(ONE_ACTOR).on(&flags(nodes, node.mirror())).run().exits(0);
    node.assert_down_by_fees_alone("with a node that refuses the query's payment");
}

/// When the nodes stop answering.
#[derive(Clone, Copy, Debug)]
enum Death {
    WithAStepOnItsWay,
    AtTheSweep,
}

/// A proxy whose node dies at that moment, whether it has, and whose info was asked for since.
fn dying(
    node: &TestNode,
    death: Death,
) -> (Proxy, Arc<AtomicBool>, Arc<Mutex<HashSet<AccountId>>>) {
    let is_dead = Arc::new(AtomicBool::new(false));
    let asked = Arc::new(Mutex::new(HashSet::new()));
    let seen = (is_dead.clone(), asked.clone());
    let proxy = Proxy::start(node, move |traffic| {
        match (&traffic, death) {
            (Traffic::Mirror(_) | Traffic::Bytes, _) => return None,
            (Traffic::Transaction(body), Death::WithAStepOnItsWay) if body.memo == "last" => {
                is_dead.store(true, Ordering::Relaxed);
            }
            (Traffic::Query(Query::CryptoGetInfo(query)), _) => {
                is_dead.store(true, Ordering::Relaxed);
                let account = query.account_id.as_ref().and_then(AccountId::from_proto);
                asked.lock().unwrap().extend(account);
            }
            _ => {}
        }
        is_dead.load(Ordering::Relaxed).then_some(Fault::DropRequest)
    });
    (proxy, seen.0, seen.1)
}

fn crowd(actors: usize) -> String {
    let actors: String = (0..actors).map(|n| format!("  a{n}: {{ fundHbar: 0.1 }}\n")).collect();
    format!("actors:\n{actors}steps: [{{ actor: a0, topicCreate: {{}}, memo: last }}]")
}

#[test]
fn an_interrupt_with_the_node_dead_ends_soon_and_names_the_sweep_command() {
    let deaths = [Death::WithAStepOnItsWay, Death::AtTheSweep];
    in_parallel(2, 2, |index| {
        let node = TestNode::start();
        let (proxy, is_dead, _) = dying(&node, deaths[index as usize]);
        let run = Assay::plan(&crowd(40)).on(&proxy.flags).start();
        wait_until("the node is dead", || is_dead.load(Ordering::Relaxed));
        run.signal(Signal::SIGINT);
        let interrupted = Instant::now();
        let run = run.finish();
        assert!(interrupted.elapsed() < Duration::from_secs(20));

        let advice = format!("--run {}", node.runs()[0].run);
        run.exits(130).says("returning the actors' funds").says(&format!("assay sweep {advice}"));
        Assay::new("sweep").args(&advice).on(&node.flags()).run().exits(0);
        node.assert_down_by_fees_alone("after following the advice");
    });
}

#[test]
fn a_sweep_waits_for_a_dead_node_once_and_not_for_each_group_of_actors() {
    let node = TestNode::start();
    let (proxy, _, asked) = dying(&node, Death::AtTheSweep);
    let plan = Assay::plan(&crowd(150)).on(&proxy.flags).args("--timeout 2s --max-hbar 500");
    plan.run().exits(0).says("no node answers");
    assert!(asked.lock().unwrap().len() < 150);
}

#[test]
fn a_sweep_waits_for_a_dead_mirror_once_and_not_for_each_token() {
    let node = TestNode::start();
    let mut is_sweeping = false;
    let proxy = Proxy::start(&node, move |traffic| match traffic {
        Traffic::Transaction(body) => {
            is_sweeping |= matches!(body.data, Some(Data::CryptoTransfer(_)));
            None
        }
        Traffic::Mirror(_) if is_sweeping => Some(Fault::Http(503, None)),
        _ => None,
    });
    // Only the mirror can say whose a token is that a schedule made.
    let create = "  - { actor: ann, scheduleCreate: { step: { actor: ann, tokenCreate: { name: NAME, symbol: S, initialSupply: 5 } } } }\n";
    let steps: String = (0..12).map(|n| create.replace("NAME", &format!("T{n}"))).collect();
    let plan = Assay::plan(&format!("actors: {{ ann: }}\nsteps:\n{steps}"));
    let start = Instant::now();
    plan.on(&proxy.flags).args("--timeout 2s --max-hbar 500").run().says("still holds 5 of token");
    assert!(start.elapsed() < Duration::from_secs(15));
    sweep(&node.flags()).run().exits(0);
}
