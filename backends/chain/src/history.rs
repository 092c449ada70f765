//! Every record since genesis, with the indexes that a mirror needs.

use std::ops::RangeInclusive;
use std::sync::Arc;

use assay_ledger::{
    AccountId, Hbar, Movement, Receipt, Status, Timestamp, TokenId, TopicEntry, TopicId,
    TransactionId,
};
use imbl::{OrdMap, OrdSet, Vector};

use crate::Transaction;
use crate::state::AirdropId;

/// What one transaction, or one child of it, did.
#[derive(Clone, Debug)]
pub struct Record {
    pub id: TransactionId,
    /// 0 unless this is a child.
    pub nonce: u32,
    pub name: &'static str,
    pub consensus: Timestamp,
    pub status: Status,
    pub hash: [u8; 48],
    pub memo: String,
    pub fee: Hbar,
    pub fee_cap: Hbar,
    pub valid_seconds: i64,
    /// The number of the entity that it made or acted on.
    pub entity: Option<u64>,
    pub receipt: Receipt,
    /// Net changes, the fee included, by asset and then account.
    pub movements: Vec<Movement>,
    pub automatic_associations: Vec<(AccountId, TokenId)>,
    /// With the whole amount that is now pending.
    pub pending_airdrops: Vec<(AirdropId, i64)>,
    pub message: Option<Arc<TopicMessage>>,
    pub contract_result: Option<Box<ContractResult>>,
}

impl Record {
    pub(crate) fn new(tx: &Transaction, consensus: Timestamp) -> Self {
        Self {
            id: tx.id,
            nonce: 0,
            name: "UNKNOWN",
            consensus,
            status: Status::Success,
            hash: tx.hash,
            memo: tx.body.memo.clone(),
            fee: Hbar::ZERO,
            fee_cap: tx.fee_cap(),
            valid_seconds: tx.body.transaction_valid_duration.unwrap_or_default().seconds,
            entity: None,
            receipt: Receipt::default(),
            movements: Vec::new(),
            automatic_associations: Vec::new(),
            pending_airdrops: Vec::new(),
            message: None,
            contract_result: None,
        }
    }

    /// A child that acts on `account`. It gets its nonce and time when its parent finishes.
    pub(crate) fn child(parent: &Transaction, name: &'static str, account: AccountId) -> Self {
        let record = Self::new(parent, Timestamp::default());
        Self { name, entity: Some(account.0), memo: String::new(), fee_cap: Hbar::ZERO, ..record }
    }
}

#[derive(Debug)]
pub struct TopicMessage {
    pub topic: TopicId,
    pub entry: TopicEntry,
    pub consensus: Timestamp,
    pub running_hash: [u8; 48],
}

#[derive(Clone, Debug)]
pub struct ContractResult {
    pub is_creation: bool,
    pub gas_used: u64,
    /// What was returned, or the revert data.
    pub output: Vec<u8>,
    pub logs: Vec<revm::primitives::Log>,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    records: OrdMap<Timestamp, Arc<Record>>,
    by_id: OrdSet<(TransactionId, Timestamp)>,
    by_account: OrdSet<(AccountId, Timestamp)>,
    messages: OrdMap<TopicId, Vector<Arc<TopicMessage>>>,
}

impl History {
    pub(crate) fn push(&mut self, record: Record) -> Arc<Record> {
        let record = Arc::new(record);
        self.by_id.insert((record.id, record.consensus));
        let moved = record.movements.iter().map(|movement| movement.account);
        for account in moved.chain([record.id.payer]) {
            self.by_account.insert((account, record.consensus));
        }
        if let Some(message) = &record.message {
            self.messages.entry(message.topic).or_default().push_back(message.clone());
        }
        self.records.insert(record.consensus, record.clone());
        record
    }

    pub fn latest_time(&self) -> Option<Timestamp> {
        self.records.get_max().map(|(time, _)| *time)
    }

    /// The record that decided this transaction.
    pub fn record(&self, id: TransactionId) -> Option<&Record> {
        self.family(id).find(|record| record.nonce == 0)
    }

    /// Every record with this id, children and duplicates too, oldest first.
    pub fn family(&self, id: TransactionId) -> impl Iterator<Item = &Record> {
        let keys = self.by_id.range((id, Timestamp(0))..=(id, Timestamp(u64::MAX)));
        keys.map(|(_, time)| &*self.records[time])
    }

    pub fn between(
        &self,
        times: RangeInclusive<Timestamp>,
    ) -> impl DoubleEndedIterator<Item = &Record> {
        self.records.range(times).map(|(_, record)| &**record)
    }

    /// The records that `account` paid for, or in which its holdings changed.
    pub fn involving(
        &self,
        account: AccountId,
        times: RangeInclusive<Timestamp>,
    ) -> impl DoubleEndedIterator<Item = &Record> {
        let keys = self.by_account.range((account, *times.start())..=(account, *times.end()));
        keys.map(|(_, time)| &*self.records[time])
    }

    /// The topic's messages whose sequence numbers and times are both in range, oldest first.
    pub fn messages(
        &self,
        topic: TopicId,
        sequences: RangeInclusive<u64>,
        times: RangeInclusive<Timestamp>,
    ) -> impl DoubleEndedIterator<Item = &TopicMessage> {
        self.messages.get(&topic).into_iter().flat_map(move |messages| {
            let position = |time| messages.binary_search_by_key(time, |message| message.consensus);
            let start = position(times.start()).unwrap_or_else(|next| next);
            let end = position(times.end()).map_or_else(|next| next, |last| last + 1);
            // Sequence numbers count from 1.
            let start = start.max(sequences.start().saturating_sub(1) as usize);
            (start..end.min(*sequences.end() as usize)).map(|index| &*messages[index])
        })
    }
}
