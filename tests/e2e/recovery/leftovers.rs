//! What `assay sweep` and `assay doctor` count as a run's, and what they say of it.

use std::time::Duration;

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{AccountId, Hbar, SigningKey, Status, TransactionKind};
use hiero_sdk::{
    AccountCreateTransaction, AccountDeleteTransaction, AccountUpdateTransaction,
    ContractCreateTransaction, KeyList, TransferTransaction,
};

use super::{
    ONE_ACTOR, Signer, abandon, held_by_operator, new_token, operators_token, public, stranger,
    sweep,
};
use crate::support::command::{development_account, operator, parsed};
use crate::support::proxy::{Fault, Proxy, Traffic};
use crate::support::{Assay, TestNode};

fn create_account(node: &TestNode, creator: &Signer, key: &SigningKey, hbar: i64) -> AccountId {
    let mut create = AccountCreateTransaction::new();
    create.set_key_without_alias(public(key)).initial_balance(Hbar::whole(hbar).into());
    creator.execute(node, create).account.unwrap()
}

fn kinds_since(node: &TestNode, start: usize) -> Vec<TransactionKind> {
    node.records()[start..].iter().map(|record| record.kind).collect()
}

#[test]
fn an_actors_own_tokens_stay_however_many_they_are_and_one_from_outside_goes_back() {
    let node = TestNode::start();
    let ann = abandon(
        &node,
        "actors: { ann: { fundHbar: 1500, maxAutoAssociations: 1 } }\nsteps: [wait: 0s]",
    );
    for _ in 0..120 {
        ann.execute(&node, new_token(ann.id));
    }
    let start = node.records().len();
    sweep(&node.flags()).run().exits(0);
    node.assert_down_by_fees_alone("after the first sweep");
    assert!(!kinds_since(&node, start).contains(&TransactionKind::TokenAssociate));

    let start = node.records().len();
    sweep(&node.flags()).run().exits(0).says("nothing to sweep");
    assert_eq!(kinds_since(&node, start), [TransactionKind::CryptoTransfer]);

    // It comes after all of the actor's own in every list.
    let token = operators_token(&node);
    let mut gift = TransferTransaction::new();
    gift.token_transfer(token.into(), operator().id.into(), -40);
    gift.token_transfer(token.into(), ann.id.into(), 40);
    node.execute(gift, operator());
    let proxy = Proxy::start(&node, |traffic| match traffic {
        Traffic::Mirror(path) if path.contains("/tokens?") => Some(Fault::NotFound),
        _ => None,
    });
    sweep(&proxy.flags).args("--timeout 1s").run().exits(3).says("contradicts");
    sweep(&node.flags()).run().exits(0);
    assert_eq!(held_by_operator(&node, token), 100);
}

/// An actor that holds a token of someone else's, with which the operator is not associated.
fn holding_a_strangers_token(node: &TestNode) {
    let owner = development_account(1003);
    let token = node.execute(new_token(owner.id), owner).token.unwrap();
    let ann = abandon(node, "actors: { ann: { maxAutoAssociations: 1 } }\nsteps: [wait: 0s]");
    let mut gift = TransferTransaction::new();
    gift.token_transfer(token.into(), owner.id.into(), -40);
    gift.token_transfer(token.into(), ann.id.into(), 40);
    node.execute(gift, owner);
}

#[test]
fn sweep_reports_the_fees_that_it_really_paid() {
    let node = TestNode::start();
    holding_a_strangers_token(&node);
    let before = node.fees();
    let report = sweep(&node.flags()).json().run().exits(0).json();
    assert_eq!(parsed::<Hbar>(&report["feesHbar"]), node.fees() - before);
}

#[test]
fn a_run_does_not_count_an_association_for_a_transfer_that_failed() {
    let node = TestNode::start();
    let plan = "actors: { ann: { maxAutoAssociations: 1 } }
steps:
  - { id: gold, actor: operator, tokenCreate: { name: G, symbol: G, initialSupply: 9 } }
  - { actor: operator, transferToken: { token: gold, to: ann, amount: 4 } }
  - { actor: operator, tokenDelete: { token: gold } }";
    let report = Assay::plan(plan).on(&node.flags()).json().run().exits(0).json();
    assert_eq!(node.records().last().unwrap().status, Status::TokenWasDeleted);
    let excess = parsed::<Hbar>(&report["feesHbar"]) - node.fees();
    assert!(excess.0.abs() < Hbar::whole(1).0 / 10, "{excess} HBAR too much");
}

#[test]
fn an_actor_that_was_given_another_key_is_listed_and_nothing_is_sent_for_it() {
    for is_shared in [false, true] {
        let node = TestNode::start();
        let ann = abandon(&node, ONE_ACTOR);
        let mut update = AccountUpdateTransaction::new();
        update.account_id(ann.id.into());
        if is_shared {
            update.key(KeyList::from([public(&ann.key), public(&stranger())]));
        } else {
            update.key(public(&stranger()));
        }
        ann.execute(&node, update);

        let held = node.balance(ann.id);
        let start = node.records().len();
        sweep(&node.flags()).run().exits(3).says(&format!(
            "{} may still hold funds: none of the run's keys opens it, and it holds {held} HBAR",
            ann.id
        ));
        assert!(node.records()[start..].iter().all(|record| record.status == Status::Success));
        let dry_run = sweep(&node.flags()).args("--dry-run").run();
        dry_run.exits(0).says(&format!("none of the run's keys opens {}", ann.id));
        let doctor = Assay::new("doctor").on(&node.flags()).run();
        doctor.exits(0).says(&format!("{held} HBAR of it is in 1 account"));
    }
}

#[test]
fn accounts_that_a_runs_accounts_created_are_swept_at_any_depth() {
    let node = TestNode::start();
    let mut creator = abandon(&node, ONE_ACTOR);
    for hbar in [20, 12] {
        creator.id = create_account(&node, &creator, &creator.key, hbar);
    }
    let middle = creator.id;
    creator.id = create_account(&node, &creator, &creator.key, 8);
    let mut deploy = ContractCreateTransaction::new();
    deploy.bytecode([0x60, 1, 0x5f, 0xf3]).gas(200_000).admin_key(public(&creator.key));
    deploy.initial_balance(Hbar::whole(1).into());
    let mut delete = AccountDeleteTransaction::new();
    delete.account_id(middle.into()).transfer_account_id(creator.id.into());
    creator.execute(&node, delete);
    creator.execute(&node, deploy);

    let held = node.held_by_actors();
    let doctor = Assay::new("doctor").on(&node.flags()).run();
    doctor.exits(0).says(&format!("{held} HBAR is still with 1 earlier run"));
    sweep(&node.flags()).run().exits(0);
    node.assert_down_by_fees_alone("after three generations");
}

#[test]
fn a_created_account_with_another_key_is_listed_and_an_address_that_was_paid_is_not() {
    let node = TestNode::start();
    let ann = abandon(&node, ONE_ACTOR);
    let foreign = create_account(&node, &ann, &stranger(), 3);
    let address = hiero_sdk::AccountId::from_evm_address(&[7; 20].into(), 0, 0);
    let mut payment = TransferTransaction::new();
    payment.hbar_transfer(ann.id.into(), Hbar::whole(-2).into());
    payment.hbar_transfer(address, Hbar::whole(2).into());
    ann.execute(&node, payment);

    let report = sweep(&node.flags()).json().run().exits(3).json();
    assert_eq!(report["runs"][0]["lockedAccounts"], serde_json::json!([foreign]));
    assert_eq!(node.held_by_actors(), Hbar::whole(5));
}

fn paying_later(scheduler: &str) -> String {
    format!(
        "actors: {{ ann: {{ fundHbar: 0 }} }}
steps:
  - {{ actor: ann, tokenCreate: {{ name: T, symbol: T }} }}
  - actor: {scheduler}
    scheduleCreate: {{ step: {{ actor: operator, transferHbar: {{ to: ann, hbar: 9 }} }}, expiresIn: 1h, waitForExpiry: true }}"
    )
}

#[test]
fn sweep_deletes_the_waiting_schedules_of_a_killed_run_and_no_others() {
    for scheduler in ["ann", "operator"] {
        let node = TestNode::start();
        abandon(&node, &paying_later(scheduler));
        abandon(&node, &paying_later("operator").replace("to: ann", "to: 0.0.1020"));
        let outsider = node.balance(AccountId(1020));

        sweep(&node.flags()).run().exits(0).says("and 1 waiting schedule");
        sweep(&node.flags()).run().exits(0).says("nothing to sweep");
        node.0.advance_clock(Duration::from_secs(7200));
        assert_eq!(node.held_by_actors(), Hbar::ZERO, "{scheduler}");
        assert_eq!(node.balance(AccountId(1020)), outsider + Hbar::whole(9));
    }
}

#[test]
fn a_schedule_that_could_not_be_deleted_is_reported() {
    let node = TestNode::start();
    let proxy = Proxy::start(&node, |traffic| match traffic {
        Traffic::Transaction(body) if matches!(body.data, Some(Data::ScheduleDelete(_))) => {
            Some(Fault::Precheck(Status::Unauthorized))
        }
        _ => None,
    });
    let run = Assay::plan(&paying_later("ann")).on(&proxy.flags).run();
    run.exits(0).says("was not deleted and could pay it").says("assay sweep --run");
}
