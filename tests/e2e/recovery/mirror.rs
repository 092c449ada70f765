//! A mirror that pages by time, loses a route, or answers from a replica that trails.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use assay_ledger::{AccountId, Hbar, Status};
use assay_node::{Config, Node};
use hiero_sdk::{AccountCreateTransaction, TokenMintTransaction, TokenType, TransferTransaction};

use super::{ONE_ACTOR, abandon, held_by_operator, new_token, operators_token, public, sweep};
use crate::support::command::{development_account, operator};
use crate::support::hapi::{body, signed, transfer};
use crate::support::proxy::{Fault, Proxy, Traffic};
use crate::support::{Assay, RUNTIME, TestNode, in_parallel};

const SIXTY_DAYS: Duration = Duration::from_secs(60 * 24 * 3600);
const CONTRADICTS: &str = "the mirror contradicts what is known";

/// A mirror that stays as the node's is now.
fn replica(node: &TestNode) -> Node {
    RUNTIME.block_on(Node::serve(node.chain(), &Config::default())).unwrap()
}

/// Applies `fault` to every request whose path holds `route`.
fn spoil(node: &TestNode, route: &'static str, fault: Fault) -> Proxy {
    Proxy::start(node, move |traffic| match traffic {
        Traffic::Mirror(path) if path.contains(route) => Some(fault),
        Traffic::Query(_) => Some(Fault::HideTokens),
        _ => None,
    })
}

/// Each command that looks for leftovers must end in an outage.
fn assert_nothing_is_called_clean(flags: &str) {
    let commands = ["doctor", "sweep", "sweep --dry-run", "sweep --older-than 0s"];
    in_parallel(commands.len() as u64, commands.len(), |index| {
        let run = Assay::new(commands[index as usize]).args("--timeout 1s").on(flags).run();
        run.exits(3).says(CONTRADICTS).never_says("nothing to sweep").never_says("nothing in");
    });
}

#[test]
fn a_search_of_twenty_contract_runs_takes_few_requests_where_a_page_covers_sixty_days() {
    let node = TestNode::start();
    let plan = "actors: { ann: { fundHbar: 15 }, ben: , cat: }
steps: [{ actor: ann, contractDeploy: { bytecode: 60015ff3, hbar: 1, gas: 200000 } }]";
    in_parallel(20, 4, |_| _ = Assay::plan(plan).on(&node.flags()).run().exits(0));
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let proxy = Proxy::start(&node, move |traffic| {
        let Traffic::Mirror(_) = traffic else { return None };
        counter.fetch_add(1, Ordering::Relaxed);
        Some(Fault::PageSpan(SIXTY_DAYS))
    });
    for (command, words, most) in [
        ("doctor", "nothing in recent runs", 20),
        ("sweep --older-than 0s", "nothing to sweep", 24),
        ("sweep", "nothing to sweep", 40),
    ] {
        Assay::new(command).on(&proxy.flags).run().exits(0).says(words);
        let made = requests.swap(0, Ordering::Relaxed);
        println!("{command}: {made} requests");
        assert!(made <= most, "{command} made {made} requests");
    }
}

#[test]
fn a_run_is_found_and_dated_behind_empty_pages() {
    let node = TestNode::start();
    abandon(&node, ONE_ACTOR);
    let proxy = spoil(&node, "/transactions?", Fault::PageSpan(Duration::from_secs(20)));
    Assay::new("doctor").on(&proxy.flags).run().exits(0).says("30 HBAR is still with");
    Assay::new("sweep").on(&proxy.flags).run().exits(0).says("left alone");
    sweep(&proxy.flags).run().exits(0);
    node.assert_down_by_fees_alone("behind empty pages");
}

#[test]
fn a_list_that_is_empty_or_missing_or_old_is_not_taken_for_no_leftovers() {
    let node = TestNode::start();
    let before_the_run = replica(&node);
    abandon(&node, ONE_ACTOR);
    let cases = [
        ("/accounts?", Fault::Replace(r#"{"accounts":[],"links":{"next":null}}"#)),
        ("/accounts?", Fault::NotFound),
        ("/accounts?", Fault::Replica(before_the_run.mirror)),
        ("/transactions?", Fault::Replace(r#"{"transactions":[],"links":{"next":null}}"#)),
        ("/transactions?", Fault::NotFound),
        ("/transactions?", Fault::Replica(before_the_run.mirror)),
    ];
    in_parallel(cases.len() as u64, 2, |index| {
        let (route, fault) = cases[index as usize];
        assert_nothing_is_called_clean(&spoil(&node, route, fault).flags);
    });
    let gateway = spoil(&node, "/accounts?", Fault::Http(404, None));
    sweep(&gateway.flags).args("--timeout 1s").run().exits(3).says("404");
}

#[test]
fn a_balance_of_zero_from_before_the_actor_was_paid_is_not_believed() {
    for payer in [operator(), development_account(1005)] {
        let node = TestNode::start();
        let ann = abandon(&node, &ONE_ACTOR.replace("30", "0"));
        let unpaid = replica(&node);
        node.execute(transfer(payer.id, ann.id, Hbar::whole(4)), payer);
        let proxy = spoil(&node, "/accounts?", Fault::Replica(unpaid.mirror));
        Assay::new("doctor --timeout 1s").on(&proxy.flags).run().exits(3).says(CONTRADICTS);
        sweep(&proxy.flags).args("--timeout 1s").run().exits(3).says(CONTRADICTS);
    }
}

#[test]
fn a_list_from_before_an_actor_created_an_account_is_not_believed() {
    let node = TestNode::start();
    let ann = abandon(&node, ONE_ACTOR);
    let childless = replica(&node);
    let mut create = AccountCreateTransaction::new();
    create.set_key_without_alias(public(&ann.key)).initial_balance(Hbar::whole(9).into());
    ann.execute(&node, create);
    let proxy = spoil(&node, "limit=99&account.id=0.0.1032", Fault::Replica(childless.mirror));
    assert_nothing_is_called_clean(&proxy.flags);
}

#[test]
fn sweep_waits_for_a_replica_that_catches_up_and_for_a_mirror_that_trails_as_a_whole() {
    let node = TestNode::start();
    let before_the_run = replica(&node);
    abandon(&node, ONE_ACTOR);
    let whole = spoil(&node, "/", Fault::Replica(before_the_run.mirror));
    let run = Assay::new("sweep --timeout 1s").on(&whole.flags).run();
    run.exits(3).says("does not show transaction");

    let mut lists = 0;
    let mirror = before_the_run.mirror;
    let proxy = Proxy::start(&node, move |traffic| {
        let Traffic::Mirror(path) = traffic else { return None };
        if !path.contains("/accounts?") && !path.contains("/transactions?") {
            return None;
        }
        lists += 1;
        (lists % 3 != 0).then_some(Fault::Replica(mirror))
    });
    sweep(&proxy.flags).run().exits(0);
    node.assert_down_by_fees_alone("after the replica caught up");
}

fn lending(what: &str) -> String {
    format!(
        "actors: {{ ann: {{ maxAutoAssociations: 1, fundHbar: 0 }} }}
steps: [{{ actor: operator, transfer: [{{ from: operator, to: ann, {what} }}] }}]"
    )
}

#[test]
fn tokens_come_back_although_a_gateway_has_lost_the_route_that_lists_them() {
    let node = TestNode::start();
    let token = operators_token(&node);
    let proxy = spoil(&node, "/tokens?", Fault::Http(404, None));
    let plan = lending(&format!("token: {token}, amount: 40"));
    Assay::plan(&plan).on(&proxy.flags).args("--timeout 1s --keep-actors").run().exits(0);
    sweep(&proxy.flags).args("--timeout 1s").run().exits(0);
    assert_eq!(held_by_operator(&node, token), 100);
}

#[test]
fn the_sweep_of_a_run_lists_an_actor_whose_tokens_the_mirror_hides() {
    let node = TestNode::start();
    let mut collection = new_token(operator().id);
    collection.initial_supply(0).token_type(TokenType::NonFungibleUnique);
    collection.supply_key(public(&operator().signing_key()));
    let nft = node.execute(collection, operator()).token.unwrap();
    let mut mint = TokenMintTransaction::new();
    mint.token_id(nft).metadata([b"one"]);
    node.execute(mint, operator());
    let token = operators_token(&node);
    let before_the_run = replica(&node);

    let in_tokens = format!("token: {token}, amount: 40");
    let no_nfts = Fault::Replace(r#"{"nfts":[],"links":{"next":null}}"#);
    for (what, route, fault) in [
        (&in_tokens, "/accounts?", Fault::Replica(before_the_run.mirror)),
        (&format!("token: {nft}, serial: 1"), "/nfts?", no_nfts),
    ] {
        let proxy = spoil(&node, route, fault);
        let run = Assay::plan(&lending(what)).on(&proxy.flags).args("--timeout 1s").run();
        run.exits(0).says(CONTRADICTS).says("assay sweep --run");
    }
    sweep(&node.flags()).run().exits(0);
    assert_eq!([token, nft].map(|it| held_by_operator(&node, it)), [100, 1]);
}

#[test]
fn one_404_does_not_make_the_operator_a_stranger() {
    let node = TestNode::start();
    let mut is_first = true;
    let once = Proxy::start(&node, move |traffic| match traffic {
        Traffic::Mirror(path) if path.contains("/accounts/") && is_first => {
            is_first = false;
            Some(Fault::NotFound)
        }
        _ => None,
    });
    Assay::plan(ONE_ACTOR).on(&once.flags).run().exits(0);

    let always = spoil(&node, "/accounts/", Fault::NotFound);
    for command in [Assay::plan(ONE_ACTOR), Assay::new("doctor"), Assay::new("sweep")] {
        let run = command.on(&always.flags).args("--timeout 1s").run();
        run.exits(3).says("but a node has").never_says("is not an account");
    }
}

#[test]
fn an_operator_that_has_been_paid_since_is_not_said_to_hold_nothing() {
    let node = TestNode::start();
    let other = development_account(1003);
    let mut emptying = TransferTransaction::new();
    let balance = node.balance(operator().id);
    emptying.hbar_transfer(operator().id.into(), (-balance).into());
    emptying.hbar_transfer(AccountId(1020).into(), balance.into());
    assert_eq!(node.send(&signed(&body(emptying, other), &[other, operator()])), Status::Success);
    Assay::new("doctor").on(&node.flags()).run().exits(2).says("holds no HBAR");

    let penniless = replica(&node);
    node.execute(transfer(other.id, operator().id, Hbar::whole(100)), other);
    let proxy = spoil(&node, "/accounts/", Fault::Replica(penniless.mirror));
    let doctor = Assay::new("doctor --timeout 1s").on(&proxy.flags).run();
    doctor.exits(3).says(CONTRADICTS).never_says("holds no HBAR");
}

#[test]
fn a_mirror_that_will_not_say_its_chain_id_is_not_taken_for_a_test_networks() {
    let node = TestNode::start();
    let proxy = spoil(&node, "/contracts/results", Fault::NotFound);
    Assay::plan(ONE_ACTOR).on(&proxy.flags).run().exits(3).says("has no /api/v1/contracts/results");
    assert!(node.records().is_empty());
}
