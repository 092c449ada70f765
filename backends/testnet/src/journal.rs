//! What one run has sent and made: all that its reads must wait for, and its sweep must undo.

use std::collections::{BTreeMap, HashMap, HashSet};

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{
    AccountId, Fees, Hbar, Outage, Outcome, Status, Submission, TokenId, TransactionId,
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
    /// Creations of accounts and contracts that were never answered.
    pub unsettled_creations: usize,
    /// The numbers of all entities that the run created.
    created: HashSet<u64>,
}

#[derive(Debug)]
struct Unconfirmed {
    status: Status,
    list_price: Hbar,
    grant: Grant,
}

/// A transaction as it was sent.
pub(crate) struct Sent {
    pub submission: Submission,
    pub list_price: Hbar,
    pub grant: Grant,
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
            unsettled_creations: 0,
            created: HashSet::new(),
        }
    }

    pub fn record(&mut self, sent: Sent, result: &Result<Outcome, Outage>) {
        let Sent { submission: Submission { data, .. }, list_price, grant } = sent;
        let is_contract = matches!(data, Data::ContractCreateInstance(_));
        let makes_holder = is_contract || matches!(data, Data::CryptoCreateAccount(_));
        let (transaction, status, receipt) = match *result {
            Ok(Outcome { transaction, status, receipt: Some(receipt) }) => {
                (transaction, status, receipt)
            }
            Err(Outage::Unsettled(_) | Outage::UnknownStatus(_)) => {
                self.unsettled_creations += usize::from(makes_holder);
                return self.budget.settle(grant, None);
            }
            _ => return self.budget.settle(grant, Some(Hbar::ZERO)),
        };
        self.unconfirmed.insert(transaction, Unconfirmed { status, list_price, grant });
        self.latest = Some((transaction, status));
        if status != Status::Success {
            return;
        }
        let holder =
            if is_contract { receipt.contract.map(|id| id.account()) } else { receipt.account };
        if let Some(id) = holder.filter(|_| makes_holder) {
            self.holders.push(Holder::new(id, is_contract));
            self.created.insert(id.0);
        }
        if let (Data::TokenCreation(op), Some(token)) = (&data, receipt.token) {
            let treasury = op.treasury.as_ref().and_then(AccountId::from_proto);
            self.tokens.extend(
                treasury
                    .filter(|it| self.created.contains(&it.0))
                    .map(|treasury| (token, treasury)),
            );
            self.created.insert(token.0);
        }
        self.created.extend(receipt.topic.map(|topic| topic.0));
    }

    pub fn unconfirmed(&self) -> Vec<(TransactionId, Status)> {
        self.unconfirmed.iter().map(|(transaction, it)| (*transaction, it.status)).collect()
    }

    /// The status that the node gave, if the mirror has yet to show the transaction.
    pub fn unconfirmed_status(&self, transaction: TransactionId) -> Option<Status> {
        self.unconfirmed.get(&transaction).map(|it| it.status)
    }

    /// Returns how much less it cost the operator than was expected.
    pub fn confirm(
        &mut self,
        transaction: TransactionId,
        rows: &[replies::Transaction],
        operator: AccountId,
    ) -> Hbar {
        let Some(Unconfirmed { grant, .. }) = self.unconfirmed.remove(&transaction) else {
            return Hbar::ZERO;
        };
        self.confirmed_fees += rows.iter().map(|row| Hbar(row.charged_tx_fee)).sum();
        let cost = -rows.iter().map(|row| row.hbar_change(operator)).sum::<Hbar>();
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
