//! What one run has sent and made: all that its reads must wait for, and its sweep must undo.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use assay_ledger::proto::schedulable_transaction_body::Data as Scheduled;
use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{
    AccountId, Fees, Hbar, Outage, Outcome, PublicKey, Receipt, ScheduleId, Status, Submission,
    Timestamp, TokenId, TransactionId, TransactionKind, proto, single_keys,
};

use crate::budget::{Budget, Grant};
use crate::mirror::{Readers, replies};
use crate::sweep::Holder;

#[derive(Debug)]
pub(crate) struct Journal {
    pub budget: Budget,
    /// Reached consensus, but not yet seen on the mirror. Oldest first.
    unconfirmed: BTreeMap<TransactionId, Unconfirmed>,
    /// The last transaction to reach consensus.
    pub latest: Option<(TransactionId, Status)>,
    confirmed_fees: Hbar,
    pub holders: Vec<Holder>,
    /// Each token whose treasury is one of the run's accounts, and that treasury.
    pub tokens: HashMap<TokenId, AccountId>,
    pub schedules: BTreeMap<ScheduleId, Schedule>,
    /// Whether a contract or a schedule may have created a token that is not among `tokens`.
    pub has_unseen_tokens: bool,
    /// The consensus times of the run's transactions that the mirror has shown.
    pub times: BTreeSet<Timestamp>,
    /// Creations of accounts and contracts that were never answered.
    pub unsettled_creations: usize,
    /// The numbers of all entities that the run created.
    created: HashSet<u64>,
}

/// A schedule that the run created.
#[derive(Clone, Debug)]
pub(crate) struct Schedule {
    /// When it runs, if that needs no further signature.
    pub due: Option<Timestamp>,
    pub admins: Vec<PublicKey>,
    pub runs_code: bool,
    /// Whether it is known to have run or to be deleted.
    pub is_over: bool,
}

#[derive(Debug)]
struct Unconfirmed {
    outcome: Outcome,
    list_price: Hbar,
    grant: Grant,
    deferred: Hbar,
}

/// A transaction as it was sent.
pub(crate) struct Sent {
    pub submission: Submission,
    pub list_price: Hbar,
    pub grant: Grant,
    /// The most that it takes from the operator when its schedule runs. That is counted as spent.
    pub deferred: Hbar,
}

impl Journal {
    pub fn new(budget: Budget) -> Self {
        Self {
            budget,
            unconfirmed: BTreeMap::new(),
            latest: None,
            confirmed_fees: Hbar::ZERO,
            holders: Vec::new(),
            tokens: HashMap::new(),
            schedules: BTreeMap::new(),
            has_unseen_tokens: false,
            times: BTreeSet::new(),
            unsettled_creations: 0,
            created: HashSet::new(),
        }
    }

    pub fn record(&mut self, sent: Sent, result: &Result<Outcome, Outage>) {
        let Sent { submission, list_price, grant, deferred } = sent;
        let outcome = match result {
            Ok(outcome) if outcome.receipt.is_some() => outcome.clone(),
            Err(Outage::Unsettled(_) | Outage::UnknownStatus(_)) => {
                let parts = std::iter::once(&submission).chain(&submission.inner);
                self.unsettled_creations += parts.filter(|part| makes_holder(&part.data)).count();
                return self.budget.settle(grant, None);
            }
            _ => return self.budget.settle(grant, Some(Hbar::ZERO)),
        };
        let inner = submission.inner.iter().zip(&outcome.inner);
        for (part, outcome) in std::iter::once((&submission, &outcome)).chain(inner) {
            if let (Status::Success, Some(receipt)) = (outcome.status, outcome.receipt) {
                self.note_success(&part.data, receipt);
                self.note_children(receipt, outcome);
            }
        }
        self.latest = Some((outcome.transaction, outcome.status));
        let deferred = if outcome.status == Status::Success { deferred } else { Hbar::ZERO };
        self.unconfirmed
            .insert(outcome.transaction, Unconfirmed { outcome, list_price, grant, deferred });
    }

    fn note_success(&mut self, data: &Data, receipt: Receipt) {
        let holder = receipt.contract.map(|id| id.account()).or(receipt.account);
        if let Some(id) = holder.filter(|_| makes_holder(data)) {
            self.holders.push(Holder::new(id, receipt.contract.is_some()));
            self.created.insert(id.0);
        }
        match (data, receipt) {
            (Data::TokenCreation(op), Receipt { token: Some(token), .. }) => {
                self.created.insert(token.0);
                self.set_treasury(Some(token), op.treasury.as_ref());
            }
            (Data::TokenUpdate(op), _) => {
                self.set_treasury(
                    op.token.as_ref().and_then(TokenId::from_proto),
                    op.treasury.as_ref(),
                );
            }
            (Data::ConsensusCreateTopic(_), Receipt { topic: Some(topic), .. }) => {
                _ = self.created.insert(topic.0)
            }
            (Data::ScheduleCreate(op), Receipt { schedule: Some(id), .. }) => {
                let due = op
                    .expiration_time
                    .filter(|_| op.wait_for_expiry)
                    .and_then(Timestamp::from_proto);
                let scheduled =
                    op.scheduled_transaction_body.as_ref().and_then(|it| it.data.as_ref());
                let runs_code = matches!(scheduled, Some(Scheduled::ContractCall(_)));
                self.has_unseen_tokens |=
                    runs_code || matches!(scheduled, Some(Scheduled::TokenCreation(_)));
                let admins = op.admin_key.iter().flat_map(single_keys).collect();
                self.schedules.insert(id, Schedule { due, admins, runs_code, is_over: false });
                self.created.insert(id.0);
            }
            (Data::ScheduleDelete(_), Receipt { schedule: Some(id), .. }) => {
                self.end_schedule(id, Hbar::ZERO, None)
            }
            _ => {}
        }
    }

    /// A contract inherits its maker's admin key, so the sweep can empty those that the run's own made.
    fn note_children(&mut self, parent: Receipt, outcome: &Outcome) {
        if parent.contract.is_some_and(|id| self.created.contains(&id.0)) {
            for child in outcome.made_inside() {
                let contract = child.contract.filter(|id| self.created.insert(id.0));
                self.holders.extend(contract.map(|id| Holder::new(id.account(), true)));
            }
        }
        self.has_unseen_tokens |= outcome.made_inside().any(|child| child.token.is_some());
    }

    /// A transaction that an app sent, or a schedule ran. One that is known already changes nothing.
    pub fn note_rows(&mut self, rows: &[replies::Transaction]) {
        for row in rows {
            if self.times.insert(row.consensus_timestamp) {
                self.confirmed_fees += Hbar(row.charged_tx_fee);
            }
            let made = row.entity_id.filter(|_| row.status() == Ok(Status::Success));
            match (row.kind, made) {
                (TransactionKind::TokenCreation, Some(_)) => self.has_unseen_tokens = true,
                (TransactionKind::ContractCreateInstance, Some(id))
                    if self.created.insert(id.0) =>
                {
                    self.holders.push(Holder::new(id, true))
                }
                _ => {}
            }
        }
    }

    fn set_treasury(&mut self, token: Option<TokenId>, treasury: Option<&proto::AccountId>) {
        let token = token.filter(|token| self.created.contains(&token.0));
        match token.zip(treasury.and_then(AccountId::from_proto)) {
            Some((token, treasury)) if self.created.contains(&treasury.0) => {
                _ = self.tokens.insert(token, treasury)
            }
            Some((token, _)) => _ = self.tokens.remove(&token),
            None => {}
        }
    }

    /// Counts the fee of its transaction, once.
    pub fn end_schedule(&mut self, id: ScheduleId, fee: Hbar, ran_at: Option<Timestamp>) {
        if let Some(schedule) = self.schedules.get_mut(&id).filter(|it| !it.is_over) {
            schedule.is_over = true;
            self.confirmed_fees += fee;
            self.times.extend(ran_at);
        }
    }

    pub fn unconfirmed(&self) -> Vec<Outcome> {
        self.unconfirmed.values().map(|it| it.outcome.clone()).collect()
    }

    /// What the node answered, if the mirror has yet to show the transaction.
    pub fn unconfirmed_outcome(&self, transaction: TransactionId) -> Option<Outcome> {
        self.unconfirmed.get(&transaction).map(|it| it.outcome.clone())
    }

    /// Returns how much less it cost the operator than was expected.
    pub fn confirm(
        &mut self,
        transaction: TransactionId,
        rows: &[replies::Transaction],
        operator: AccountId,
    ) -> Hbar {
        let Some(Unconfirmed { grant, deferred, .. }) = self.unconfirmed.remove(&transaction)
        else {
            return Hbar::ZERO;
        };
        self.times.extend(rows.iter().map(|row| row.consensus_timestamp));
        self.confirmed_fees += rows.iter().map(|row| Hbar(row.charged_tx_fee)).sum();
        let cost = deferred - rows.iter().map(|row| row.hbar_change(operator)).sum();
        self.budget.settle(grant, Some(cost));
        grant.expected - cost
    }

    pub fn fees(&self) -> Fees {
        let at_list_price = self.unconfirmed.values().map(|it| it.list_price).sum();
        Fees { total: self.confirmed_fees + at_list_price, at_list_price }
    }

    pub fn readers_of(&self, entity: u64) -> Readers {
        if self.created.contains(&entity) { Readers::ThisRun } else { Readers::Anyone }
    }
}

fn makes_holder(data: &Data) -> bool {
    matches!(data, Data::CryptoCreateAccount(_) | Data::ContractCreateInstance(_))
}
