//! Funds come back, whatever ends the run.

use assay_chain::genesis::DEVELOPMENT_BALANCE;
use assay_ledger::proto::query::Query;
use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{AccountId, Curve, Hbar, RunId, Status, TokenId, TransactionKind};
use hiero_sdk::{AccountCreateTransaction, TokenCreateTransaction};
use nix::sys::signal::Signal;

use crate::support::command::{actor_secret, column, development_account, operator, parsed};
use crate::support::hapi::{body, signed};
use crate::support::proxy::{Fault, Proxy, Traffic};
use crate::support::{Assay, TestNode, in_parallel, wait_until};

/// A treasury, a token holder, a threshold account, one that signs to receive, and a contract.
const EVERY_KIND: &str = "
actors:
  issuer: { fundHbar: 30 }
  holder: { key: ed25519, maxAutoAssociations: 1 }
  picky: { receiverSigRequired: true }
  vault: { key: { threshold: 2, of: [issuer, holder, picky] } }
steps:
  - { id: gold, actor: issuer, tokenCreate: { name: Gold, symbol: G, initialSupply: 9 } }
  - { actor: issuer, transferToken: { token: gold, to: holder, amount: 4 } }
  - { actor: holder, tokenAirdrop: { token: gold, to: vault, amount: 1 } }
  - { id: jar, actor: issuer, contractDeploy: { bytecode: 60015ff3, hbar: 2, gas: 200000 } }
  - { actor: vault, transferHbar: { to: jar, hbar: 1 } }
  - { actor: vault, transferHbar: { to: picky, hbar: 1 } }
assert:
  - accountHbar: { actor: jar, equals: 3 }
";

fn sweep(node: &TestNode) -> Assay {
    Assay::new("sweep").on(&node.flags())
}

#[test]
fn every_kind_of_actor_is_swept_after_a_pass_and_after_a_failure() {
    for (plan, code) in [
        (EVERY_KIND.to_owned(), 0),
        (EVERY_KIND.replace("equals: 3", "equals: 4"), 1),
        (EVERY_KIND.replace("hbar: 1 }", "hbar: 3 }"), 1),
    ] {
        let node = TestNode::start();
        let report = Assay::plan(&plan).on(&node.flags()).json().run().exits(code).json();
        node.assert_down_by_fees_alone(&plan);
        let is_deleted = |name: &str| {
            node.chain()
                .state()
                .account(parsed(&report["bindings"][name]["accountId"]))
                .unwrap()
                .deleted
        };
        assert_eq!(
            ["issuer", "holder", "picky", "vault"].map(is_deleted),
            [false, false, true, true]
        );
    }
}

#[test]
fn the_report_ends_with_what_was_really_paid_and_returned() {
    let node = TestNode::delayed(100, 0);
    let report = Assay::example("shared-treasury").on(&node.flags()).json().run().exits(0).json();
    wait_until("the last query is paid for", || node.fees() >= parsed(&report["feesHbar"]));
    assert_eq!(
        (parsed(&report["feesHbar"]), parsed(&report["returnedHbar"])),
        (node.fees(), Hbar::whole(8))
    );
    let text = Assay::example("shared-treasury").on(&node.flags()).run().stdout;
    assert!(text.lines().last().unwrap().ends_with("returned to the operator: 8 HBAR"), "{text}");
}

#[test]
fn actors_that_were_created_are_swept_when_provisioning_fails() {
    let (node, mut creations) = (TestNode::start(), 0);
    let proxy = Proxy::start(&node, move |traffic| {
        let creates = matches!(traffic, Traffic::Transaction(body) if matches!(body.data, Some(Data::CryptoCreateAccount(_))));
        creations += usize::from(creates);
        (creates && creations == 3)
            .then_some(Fault::Precheck(Status::MaxEntitiesInPriceRegimeHaveBeenCreated))
    });
    Assay::plan(EVERY_KIND).on(&proxy.flags).run().exits(3).says("would not create an actor");
    assert!(node.runs().len() == 1);
    node.assert_down_by_fees_alone("after a failed provisioning");
}

#[test]
fn signals_end_the_run_after_a_sweep() {
    let cases =
        [(Signal::SIGINT, 1), (Signal::SIGTERM, 5), (Signal::SIGHUP, 7), (Signal::SIGINT, 7)];
    in_parallel(cases.len() as u64, 4, |case| {
        let ((signal, records), node) = (cases[case as usize], TestNode::delayed(400, 400));
        let run = Assay::plan(EVERY_KIND).on(&node.flags()).start();
        wait_until("the run is under way", || node.records().len() >= records);
        run.signal(signal);
        run.signal(signal);
        run.finish().exits(130).says("interrupted on custom");
        node.assert_down_by_fees_alone(signal.as_str());
    });
}

#[test]
fn a_step_that_was_on_its_way_at_an_interrupt_is_reported() {
    let (node, (sender, sent)) = (TestNode::delayed(1000, 0), std::sync::mpsc::channel());
    let proxy = Proxy::start(&node, move |it| {
        matches!(it, Traffic::Transaction(body) if body.memo == "gift" && sender.send(()).is_err())
            .then_some(Fault::Reset)
    });
    let gift = "{ actor: ann, transferHbar: { to: 0.0.1020, hbar: 2 }, memo: gift }";
    let run = Assay::plan(&format!("actors: {{ ann: }}\nsteps: [{gift}, {gift}]"))
        .on(&proxy.flags)
        .json()
        .start();
    sent.recv().unwrap();
    run.signal(Signal::SIGINT);
    assert_eq!(column(&run.finish().exits(130).json()["steps"], "status"), ["SUCCESS"]);
    assert_eq!(node.balance(AccountId(1020)), DEVELOPMENT_BALANCE + Hbar::whole(2));
}

#[test]
fn the_sweep_starts_before_the_mirror_has_shown_the_last_step() {
    let node = TestNode::delayed(700, 1500);
    Assay::example("quickstart").on(&node.flags()).run().exits(0);
    let records = node.records();
    let claim =
        records.iter().find(|record| record.kind == TransactionKind::TokenClaimAirdrop).unwrap();
    let mut returns = records.iter().filter(|record| {
        record.movements.iter().any(|it| it.account == operator().id && it.amount > 0)
    });
    assert!(returns.next_back().unwrap().consensus.since(claim.consensus).as_millis() < 1500 + 700);
    node.assert_down_by_fees_alone("after an early sweep");
}

#[test]
fn what_the_operator_creates_in_a_plan_is_swept_and_its_other_contracts_are_not() {
    let plan = "
actors: { ann: { maxAutoAssociations: 1 } }
steps:
  - { id: jar, actor: operator, contractDeploy: { bytecode: 60015ff3, hbar: 50, gas: 200000 } }
  - { id: gold, actor: operator, tokenCreate: { name: Gold, symbol: G, initialSupply: 9 } }
  - { actor: operator, transferToken: { token: gold, to: ann, amount: 4 } }
  - { actor: ann, transferHbar: { to: jar, hbar: 1 } }";
    for keep in ["", "--keep-actors"] {
        let (node, mut own) =
            (TestNode::delayed(0, 300), hiero_sdk::ContractCreateTransaction::new());
        let key = hiero_sdk::PrivateKey::from_str_ecdsa(operator().private_key_hex())
            .unwrap()
            .public_key();
        own.bytecode([0x60, 1, 0x5f, 0xf3])
            .gas(200_000)
            .admin_key(key)
            .initial_balance(Hbar::whole(7).into());
        node.execute(own, operator());
        let run = Assay::plan(plan).on(&node.flags()).args(keep).json().run().exits(0).json();
        let later = sweep(&node).args("--older-than 0s").json().run().exits(0).json();
        assert_eq!(
            [&run["returnedHbar"], &later["returnedHbar"]],
            if keep.is_empty() { ["55", "0"] } else { ["0", "55"] }
        );
        assert_eq!(
            (later["runs"].as_array().unwrap().is_empty(), node.held_by_actors()),
            (keep.is_empty(), Hbar::whole(7))
        );
    }
}

#[test]
fn a_closed_pipe_does_not_stop_the_sweep() {
    let node = TestNode::delayed(50, 0);
    let mut run = Assay::plan(EVERY_KIND).on(&node.flags()).start();
    drop(run.child.stdout.take());
    run.finish().exits(0);
    node.assert_down_by_fees_alone("without a reader");
}

#[test]
fn hbar_comes_back_while_the_mirror_is_down() {
    let (node, mut sent) = (TestNode::start(), false);
    let proxy = Proxy::start(&node, move |traffic| {
        sent |= matches!(traffic, Traffic::Transaction(_));
        (sent && matches!(traffic, Traffic::Mirror(_))).then_some(Fault::Http(503, None))
    });
    Assay::plan(EVERY_KIND).on(&proxy.flags).args("--timeout 2s").run().exits(3).says("503");
    node.assert_down_by_fees_alone("without the mirror");
}

#[test]
fn an_account_that_cannot_be_swept_is_reported_and_stops_no_other() {
    let node = TestNode::start();
    let stuck = Some(AccountId(1032).to_proto());
    let proxy = Proxy::start(&node, move |traffic| {
        let asks =
            matches!(traffic, Traffic::Query(Query::CryptoGetInfo(it)) if it.account_id == stuck);
        asks.then_some(Fault::ErrorAfter)
    });
    let plan = "actors: { ann: , ben: , cat: }\nsteps: [{ actor: ann, topicCreate: {} }]";
    let run = Assay::plan(plan)
        .on(&proxy.flags)
        .args("--timeout 2s")
        .run()
        .exits(0)
        .says("0.0.1032 may still hold funds");
    assert_eq!(node.held_by_actors(), Hbar::whole(5));
    let advice = format!("--run {}", node.runs()[0].run);
    run.says(&format!("assay sweep {advice}"));
    sweep(&node).args(&advice).run().exits(0);
    node.assert_down_by_fees_alone("after following the advice");
}

fn operators_token(node: &TestNode) -> TokenId {
    let mut create = TokenCreateTransaction::new();
    create
        .name("Dollar")
        .symbol("USD")
        .initial_supply(100)
        .treasury_account_id(operator().id.into())
        .auto_renew_account_id(operator().id.into());
    node.execute(create, operator()).token.unwrap()
}

#[test]
fn tokens_that_the_plan_did_not_create_go_back() {
    for (hidden, keep) in [(false, ""), (true, ""), (false, "--keep-actors")] {
        let node = TestNode::delayed(0, 300);
        let token = operators_token(&node);
        let proxy = Proxy::start(&node, move |traffic| {
            (hidden && matches!(traffic, Traffic::Query(_))).then_some(Fault::HideTokens)
        });
        let plan = format!(
            "actors: {{ ann: {{ maxAutoAssociations: 1, fundHbar: 0 }} }}
steps: [{{ actor: operator, transferToken: {{ token: {token}, to: ann, amount: 40 }} }}]"
        );
        Assay::plan(&plan).on(&proxy.flags).args(keep).run().exits(0);
        if !keep.is_empty() {
            sweep(&node).args("--older-than 0s").run().exits(0);
        }
        assert_eq!(
            node.chain().state().relation(operator().id, token).unwrap().balance,
            100,
            "hidden: {hidden} {keep}"
        );
    }
}

#[test]
fn an_operator_with_nothing_left_still_gets_its_funds_back() {
    let node = TestNode::start();
    Assay::plan(EVERY_KIND).on(&node.flags()).args("--keep-actors").run().exits(0);
    let (other, fee) = (development_account(1003), Hbar(83_333));
    node.execute(
        crate::support::hapi::transfer(operator().id, other.id, node.balance(operator().id) - fee),
        operator(),
    );
    assert!(node.balance(operator().id) < Hbar(100));
    sweep(&node).args("--older-than 0s").run().exits(0);
    assert_eq!(node.held_by_actors(), Hbar::ZERO);
}

#[test]
fn sweep_recovers_everything_after_kill_9_at_twenty_moments() {
    in_parallel(20, 10, |moment| {
        let node = TestNode::delayed(200, 300);
        // The moments are the run's first twenty transactions and paid queries, each as it leaves.
        let (sender, requests) = std::sync::mpsc::channel();
        let proxy = Proxy::start(&node, move |traffic| {
            if matches!(traffic, Traffic::Transaction(_) | Traffic::Query(Query::CryptoGetInfo(_)))
            {
                _ = sender.send(());
            }
            None
        });
        let run = Assay::plan(EVERY_KIND).on(&proxy.flags).start();
        (0..=moment)
            .for_each(|_| requests.recv_timeout(std::time::Duration::from_secs(60)).unwrap());
        run.signal(Signal::SIGKILL);
        assert_eq!(run.finish().code, None, "moment {moment} came after the end");
        proxy.drain();
        sweep(&node).args("--older-than 0s").run().exits(0);
        node.assert_down_by_fees_alone(&format!("moment {moment}"));
    });
}

#[test]
fn sweep_leaves_live_runs_alone_and_is_safe_to_repeat() {
    let node = TestNode::start();
    for _ in 0..2 {
        Assay::example("quickstart")
            .on(&node.flags())
            .args("--keep-actors")
            .run()
            .exits(0)
            .says("keep their funds");
    }
    let (held, sent) = (node.held_by_actors(), node.records().len());
    assert!(held > Hbar::whole(23));
    sweep(&node).run().exits(0).says("left alone");
    let listed = sweep(&node).args("--older-than 0s --dry-run").json().run().exits(0).json();
    assert_eq!(column(&listed["runs"], "heldHbar").iter().map(parsed::<Hbar>).sum::<Hbar>(), held);
    Assay::new("doctor")
        .on(&node.flags())
        .run()
        .exits(0)
        .says(&format!("{held} HBAR is still with 2 earlier runs"));
    assert_eq!(node.records().len(), sent);

    sweep(&node).args(&format!("--run {}", node.runs()[1].run)).run().exits(0);
    assert_eq!(node.held_by_actors().times(2), held);
    sweep(&node).args("--older-than 0s").run().exits(0);
    sweep(&node).args("--older-than 0s").run().exits(0).says("nothing to sweep");
    node.assert_down_by_fees_alone("after three sweeps");
}

#[test]
fn sweep_finds_runs_beyond_the_first_page() {
    let node = TestNode::start();
    let actors: String = (0..120).map(|n| format!("  a{n}: {{ fundHbar: 0.5 }}\n")).collect();
    let plan = format!("actors:\n{actors}steps: [{{ actor: a0, topicCreate: {{}} }}]");
    Assay::example("minutes").on(&node.flags()).args("--keep-actors").run().exits(0);
    Assay::plan(&plan).on(&node.flags()).args("--keep-actors").run().exits(0);
    sweep(&node).args("--older-than 0s").run().exits(0);
    node.assert_down_by_fees_alone("with 122 actors");
}

#[test]
fn sweep_believes_only_the_operators_memos_and_touches_only_derived_keys() {
    let (node, stranger) = (TestNode::start(), development_account(1003));
    let run: RunId = "0102030405060708090a0b0c".parse().unwrap();
    let derived =
        hiero_sdk::PrivateKey::from_bytes_ecdsa(&actor_secret(operator(), run, 0, Curve::Ecdsa))
            .unwrap();
    let foreign = hiero_sdk::PrivateKey::generate_ed25519();
    for (payer, key, hbar) in
        [(operator(), &derived, 1), (stranger, &derived, 2), (operator(), &foreign, 4)]
    {
        let mut create = AccountCreateTransaction::new();
        create.set_key_without_alias(key.public_key()).initial_balance(Hbar::whole(hbar).into());
        let mut body = body(create, payer);
        body.memo = format!("assay/1 run={run} keys=1");
        assert_eq!(node.send(&signed(&body, &[payer])), Status::Success);
    }
    let report = sweep(&node).args("--older-than 0s").json().run().exits(3).json();
    assert_eq!(report["returnedHbar"], "1");
    assert_eq!(report["runs"][0]["lockedAccounts"], serde_json::json!(["0.0.1034"]));
    assert_eq!(node.held_by_actors(), Hbar::whole(6));
    assert!(node.balance(stranger.id) < DEVELOPMENT_BALANCE);
}

/// Accounts on real networks depend on this never changing.
#[test]
fn key_derivation_matches_the_vector_in_the_docs() {
    let docs = std::fs::read_to_string(crate::support::root().join("docs/networks.md")).unwrap();
    let run: RunId = "000102030405060708090a0b".parse().unwrap();
    for (index, curve) in [(0, Curve::Ecdsa), (1, Curve::Ed25519)] {
        let public =
            hex::encode(run.derive(&operator().signing_key(), index, curve).public().as_bytes());
        assert!(
            docs.contains(&format!("| {index} | {curve} | `{public}` |")),
            "{index} {curve} {public}"
        );
    }
}
