//! Which of the run's keys open what, as its steps have left things. Default signers come from here.

use std::collections::HashMap;

use assay_ledger::{AccountId, Actor, Keys, PublicKey};

use crate::plan::keys::Role;
use crate::plan::refs::ActorRef;

/// An actor that was given one of a token's or a topic's keys, and the key that it had then.
#[derive(Clone, Debug)]
pub struct Holder {
    pub actor: ActorRef,
    pub signers: Vec<PublicKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    Done,
    /// A scheduled step, or one of a batch that is being built. Both the old and the new keys sign.
    Maybe,
}

/// Only what differs from how the actors were created.
#[derive(Debug, Default)]
pub struct Locks {
    own_keys: HashMap<AccountId, Keys>,
    account_signers: HashMap<AccountId, Vec<PublicKey>>,
    consent: HashMap<AccountId, bool>,
    holders: HashMap<(u64, Role), Vec<Holder>>,
}

impl Locks {
    /// What the actor's name stands for, as a key or as a signer.
    pub(super) fn own_keys<'a>(&'a self, actor: &'a Actor) -> &'a Keys {
        self.own_keys.get(&actor.id).unwrap_or(&actor.keys)
    }

    pub(super) fn account_signers(&self, actor: &Actor) -> Vec<PublicKey> {
        self.account_signers.get(&actor.id).unwrap_or(&actor.keys.signers).clone()
    }

    pub(super) fn needs_consent(&self, actor: &Actor) -> bool {
        self.consent.get(&actor.id).copied().unwrap_or(actor.receiver_sig_required)
    }

    pub(super) fn holders(&self, entity: u64, role: Role) -> Vec<Holder> {
        self.holders.get(&(entity, role)).cloned().unwrap_or_default()
    }

    pub fn set_own_key(&mut self, actor: &Actor, new: Keys, certainty: Certainty) {
        let old = self.own_keys(actor).clone();
        let key = if certainty == Certainty::Done { new.key } else { old.key };
        self.own_keys
            .insert(actor.id, Keys { key, signers: after(old.signers, &new.signers, certainty) });
    }

    pub fn set_account_key(&mut self, actor: &Actor, new: &Keys, certainty: Certainty) {
        self.account_signers
            .insert(actor.id, after(self.account_signers(actor), &new.signers, certainty));
    }

    pub fn set_consent(&mut self, actor: &Actor, is_required: bool, certainty: Certainty) {
        self.consent.insert(
            actor.id,
            is_required || (certainty == Certainty::Maybe && self.needs_consent(actor)),
        );
    }

    /// `new` is `None` if no actor holds the key from now on.
    pub(super) fn set_holder(
        &mut self,
        entity: u64,
        role: Role,
        new: Option<Holder>,
        certainty: Certainty,
    ) {
        let holders = self.holders.entry((entity, role)).or_default();
        if certainty == Certainty::Done {
            holders.clear();
        }
        holders.extend(new);
    }
}

fn after(mut old: Vec<PublicKey>, new: &[PublicKey], certainty: Certainty) -> Vec<PublicKey> {
    old.retain(|key| certainty == Certainty::Maybe && !new.contains(key));
    [&old, new].concat()
}
