//! The keys that one run may sign with.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use assay_chain::fees::Quote;
use assay_ledger::{
    AccountId, Hbar, PublicKey, SigningKey, Submission, TransactionId, is_satisfied, proto,
    single_keys,
};
use secrecy::SecretString;

use crate::patience::Patience;
use crate::{Session, locked};

/// Five cents, in tinycents: room for a cheap operation whose price has changed.
const FEE_CAP_MARGIN: u64 = 500_000_000;

/// A transaction that a sweep paid for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SweepCharge {
    pub transaction: TransactionId,
    /// Its network fee, by the price list.
    pub estimate: Hbar,
    /// What it transferred to a node, if it paid for a query.
    pub query_cost: Hbar,
}

#[derive(Debug)]
pub(crate) struct Signer {
    pub session: Arc<Session>,
    pub patience: Patience,
    actor_keys: Mutex<HashMap<PublicKey, SigningKey>>,
    sweep_charges: Mutex<Vec<SweepCharge>>,
}

impl Signer {
    pub fn new(session: Arc<Session>) -> Self {
        Self {
            patience: Patience::new(session.clone()),
            session,
            actor_keys: Mutex::default(),
            sweep_charges: Mutex::default(),
        }
    }

    pub fn add(&self, key: SigningKey) {
        locked(&self.actor_keys).insert(key.public(), key);
    }

    /// The single keys in `key` that this run can sign with. Empty if they are not enough for it.
    pub fn signers_in(&self, key: &proto::Key) -> Vec<PublicKey> {
        let actor_keys = locked(&self.actor_keys);
        let operator = self.session.operator_key.public();
        let can_sign_with = |key: &PublicKey| *key == operator || actor_keys.contains_key(key);
        if !is_satisfied(key, &can_sign_with) {
            return Vec::new();
        }
        single_keys(key).into_iter().filter(can_sign_with).collect()
    }

    /// `None` unless the key is the operator's or an actor's.
    pub fn sign_with(&self, key: &PublicKey, body: &[u8]) -> Option<proto::SignaturePair> {
        match self.session.operator_key.public() == *key {
            true => Some(self.session.operator_key.sign(body)),
            false => locked(&self.actor_keys).get(key).map(|key| key.sign(body)),
        }
    }

    pub fn lend(&self, key: &PublicKey) -> Option<SecretString> {
        locked(&self.actor_keys).get(key).map(SigningKey::export)
    }

    pub fn list_price(&self, submission: &Submission) -> Hbar {
        Quote::of(submission, self.session.rate).fee
    }

    /// The most that the network may charge.
    pub fn fee_cap(&self, list_price: Hbar) -> Hbar {
        list_price.times(2) + self.session.rate.convert(FEE_CAP_MARGIN)
    }

    pub fn note_sweep_charge(&self, charge: SweepCharge) {
        locked(&self.sweep_charges).push(charge);
    }

    pub fn sweep_charges(&self) -> Vec<SweepCharge> {
        locked(&self.sweep_charges).clone()
    }

    /// A run does not wait for the mirror to show its sweep, so these are counted at list price.
    pub fn sweep_fees(&self) -> Hbar {
        locked(&self.sweep_charges).iter().map(|it| it.estimate + it.query_cost).sum()
    }

    /// The bytes of the `SignedTransaction` for one node.
    pub fn sign(
        &self,
        submission: &Submission,
        id: TransactionId,
        node: AccountId,
        fee_cap: Hbar,
    ) -> Vec<u8> {
        let sign = |signer: PublicKey, body: &[u8]| {
            self.sign_with(&signer, body).expect("signers are the operator and this run's actors")
        };
        submission.signed(id, node, fee_cap, &sign).1
    }
}
