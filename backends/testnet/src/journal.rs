//! What one run has sent and made: all that its reads must wait for, and its sweep must undo.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use assay_ledger::proto::schedulable_transaction_body::Data as Scheduled;
use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{
    AccountId, Entity, Fees, Hbar, Outage, Outcome, PublicKey, Receipt, Record, ScheduleId, Status,
    Submission, Timestamp, TokenId, TransactionId, TransactionKind, proto, single_keys,
};
use tokio::time::Instant;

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
    /// The times of the transactions that others sent for the run, whose fees have been counted.
    adopted: HashSet<Timestamp>,
    /// What nodes say that they refused, which the mirror has yet to bear out.
    pub refusals: Vec<Refusal>,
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

/// A transaction that a node refused at precheck.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Refusal {
    pub transaction: TransactionId,
    pub status: Status,
    pub at: Instant,
}

/// A transaction that has reached consensus, as far as a node says.
#[derive(Clone, Debug)]
pub(crate) struct Answered {
    pub submission: Arc<Submission>,
    pub outcome: Outcome,
    pub sent_at: Instant,
    pub answered_at: Instant,
}

#[derive(Debug)]
struct Unconfirmed {
    answered: Answered,
    list_price: Hbar,
    grant: Grant,
    deferred: Hbar,
}

/// A transaction as it was sent.
pub(crate) struct Sent {
    pub submission: Submission,
    pub at: Instant,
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
            adopted: HashSet::new(),
            refusals: Vec::new(),
            unsettled_creations: 0,
            created: HashSet::new(),
        }
    }

    pub fn record(&mut self, sent: Sent, result: &Result<Outcome, Outage>) {
        let Sent { submission, at: sent_at, list_price, grant, deferred } = sent;
        let outcome = match result {
            Ok(outcome) if outcome.receipt.is_some() => outcome.clone(),
            Ok(Outcome { transaction, status, .. }) => {
                let refusal =
                    Refusal { transaction: *transaction, status: *status, at: Instant::now() };
                self.refusals.push(refusal);
                return self.budget.settle(grant, Some(Hbar::ZERO));
            }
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
        let transaction = outcome.transaction;
        let answered = Answered {
            submission: submission.into(),
            outcome,
            sent_at,
            answered_at: Instant::now(),
        };
        self.unconfirmed.insert(transaction, Unconfirmed { answered, list_price, grant, deferred });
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
            (Data::ScheduleDelete(_), Receipt { schedule: Some(id), .. }) => self.end_schedule(id),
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
    pub fn adopt(&mut self, record: &Record) {
        if !self.adopted.insert(record.time()) {
            return;
        }
        self.confirmed_fees += record.fee;
        if let Some(run) = record.schedule {
            self.end_schedule(run.id);
        }
        // An account that a transfer created for an alias is its receiver's, and no run's to sweep.
        let is_deliberate = record.kind() == TransactionKind::CryptoCreateAccount;
        for entity in record.created() {
            match entity {
                Entity::Token(_) => self.has_unseen_tokens = true,
                Entity::Contract(id) if self.created.insert(id.0) => {
                    self.holders.push(Holder::new(id.account(), true));
                }
                Entity::Account(id) if is_deliberate && self.created.insert(id.0) => {
                    self.holders.push(Holder::new(id, false));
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

    fn end_schedule(&mut self, id: ScheduleId) {
        if let Some(schedule) = self.schedules.get_mut(&id) {
            schedule.is_over = true;
        }
    }

    pub fn unconfirmed(&self) -> Vec<Answered> {
        self.unconfirmed.values().map(|it| it.answered.clone()).collect()
    }

    /// What the node answered, if the mirror has yet to show the transaction.
    pub fn unconfirmed_answer(&self, transaction: TransactionId) -> Option<Answered> {
        self.unconfirmed.get(&transaction).map(|it| it.answered.clone())
    }

    /// Whether a transaction that was sent after that moment has reached consensus, but not the mirror.
    pub fn has_unconfirmed_since(&self, moment: Instant) -> bool {
        self.unconfirmed.values().any(|it| it.answered.sent_at > moment)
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
