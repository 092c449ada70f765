//! Funds are found and come back, and nothing is called clean, when the network misleads.

mod leftovers;
mod mirror;
mod nodes;
mod relay;

use assay_chain::NODE;
use assay_ledger::{
    AccountId, Actor, Address, Curve, Hbar, Receipt, SigningKey, Status, Submission, Timestamp,
    TokenId, TransactionId, proto,
};
use hiero_sdk::{AnyTransaction, TokenCreateTransaction};
use prost::Message;

use crate::support::command::{development_account, operator, parsed};
use crate::support::{Assay, TestNode};

const ONE_ACTOR: &str = "actors: { ann: { fundHbar: 30 } }\nsteps: [wait: 0s]";

/// An account, and the key that signs for it.
struct Signer {
    id: AccountId,
    key: SigningKey,
}

impl Signer {
    /// Does what an app could do with the account. The transaction must succeed.
    #[track_caller]
    fn execute(&self, node: &TestNode, transaction: impl Into<AnyTransaction>) -> Receipt {
        let payer = Actor::existing(self.id, &self.key, Address::long_zero(self.id.0));
        let id = TransactionId { payer: self.id, valid_start: Timestamp::now() };
        let submission = Submission::new(transaction, &payer);
        let (body, _) = submission.signed(id, NODE, Hbar::whole(50), &|_, _| Default::default());
        let body_bytes = body.encode_to_vec();
        // The stranger consents to whatever it is given.
        let sig_pair = vec![self.key.sign(&body_bytes), stranger().sign(&body_bytes)];
        let sig_map = Some(proto::SignatureMap { sig_pair });
        let signed = proto::SignedTransaction { body_bytes, sig_map, ..Default::default() };
        assert_eq!(node.send(&signed), Status::Success);
        node.chain().history().record(id).unwrap().receipt
    }
}

/// An ECDSA key that is no run's.
fn stranger() -> SigningKey {
    development_account(1003).signing_key()
}

fn public(key: &SigningKey) -> hiero_sdk::PublicKey {
    hiero_sdk::PublicKey::from_bytes_ecdsa(key.public().as_bytes()).unwrap()
}

/// Runs the plan without its sweep, as if it had been killed, and returns its first actor, `ann`.
fn abandon(node: &TestNode, plan: &str) -> Signer {
    let run = Assay::plan(plan).on(&node.flags()).args("--keep-actors --max-hbar 5000").json();
    let report = run.run().exits(0).json();
    let run = node.runs().last().unwrap().run;
    Signer {
        id: parsed(&report["bindings"]["ann"]["accountId"]),
        key: run.derive(&operator().signing_key(), 0, Curve::Ecdsa),
    }
}

fn sweep(flags: &str) -> Assay {
    Assay::new("sweep --older-than 0s").on(flags)
}

/// A token of which the treasury holds 100.
fn new_token(treasury: AccountId) -> TokenCreateTransaction {
    let mut create = TokenCreateTransaction::new();
    create.name("Dollar").symbol("USD").initial_supply(100);
    create.treasury_account_id(treasury.into()).auto_renew_account_id(treasury.into());
    create
}

fn operators_token(node: &TestNode) -> TokenId {
    node.execute(new_token(operator().id), operator()).token.unwrap()
}

fn held_by_operator(node: &TestNode, token: TokenId) -> i64 {
    node.chain().state().relation(operator().id, token).unwrap().balance
}
