//! Every record since genesis, with the indexes that a mirror needs.

use std::ops::RangeInclusive;
use std::sync::Arc;

use assay_ledger::{AccountId, NftId, Status, Timestamp, TopicId, TransactionId, TransactionKind};
use imbl::{OrdMap, OrdSet, Vector};

use crate::blocks::Blocks;
use crate::{Block, Record, TopicMessage};

/// A set of records that can be listed without a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Index {
    /// Those that it paid for, or in which its holdings changed.
    Account(AccountId),
    Kind(TransactionKind),
    Failed,
    Nft(NftId),
    /// Those that ran the EVM, or have logs.
    Evm,
    /// Those that called or created the entity with this number.
    Callee(u64),
    /// Those with a log of the contract or token with this number.
    Emitter(u64),
}

#[derive(Clone, Debug)]
pub struct History {
    pub(crate) blocks: Blocks,
    records: OrdMap<Timestamp, Arc<Record>>,
    by_id: OrdSet<(TransactionId, Timestamp)>,

    indexes: OrdMap<Index, OrdSet<Timestamp>>,
    messages: OrdMap<TopicId, Vector<Arc<TopicMessage>>>,
}

impl History {
    pub(crate) fn new(blocks: Blocks) -> Self {
        let (records, by_id, indexes, messages) = Default::default();
        Self { blocks, records, by_id, indexes, messages }
    }

    pub fn head(&self) -> Block {
        self.blocks.head()
    }

    pub fn block(&self, number: u64) -> Option<Block> {
        self.blocks.get(number)
    }

    /// The last block that had started by then.
    pub fn block_at(&self, time: Timestamp) -> Option<Block> {
        self.blocks.at(time)
    }

    /// `hash` may be the first 32 bytes of one.
    pub fn block_with_hash(&self, hash: &[u8]) -> Option<Block> {
        self.blocks.with_hash(hash)
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Record> {
        self.records.values().map(|record| &**record)
    }

    pub(crate) fn push(&mut self, record: Record) -> Arc<Record> {
        let record = Arc::new(record);
        self.by_id.insert((record.id, record.consensus));

        let moved = record.movements.iter().map(|movement| movement.account);
        let parties = record.nft_moves.iter().flat_map(|it| [it.from, it.to]).flatten();
        let accounts = moved.chain(parties).chain([record.payer]).map(Index::Account);
        let nfts = record.nft_moves.iter().map(|it| Index::Nft(it.nft));
        let failed = (record.status != Status::Success).then_some(Index::Failed);
        let evm = record.is_evm_visible().then_some(Index::Evm);
        let callee = record.contract_result.as_ref().and_then(|it| it.contract).map(Index::Callee);
        let contracts = record.emitters().map(Index::Emitter).chain(evm).chain(callee);
        for index in
            accounts.chain(nfts).chain(failed).chain(contracts).chain([Index::Kind(record.kind)])
        {
            self.indexes.entry(index).or_default().insert(record.consensus);
        }
        if let Some(message) = &record.message {
            self.messages.entry(message.topic).or_default().push_back(message.clone());
        }
        self.records.insert(record.consensus, record.clone());
        record
    }

    pub fn latest(&self) -> Option<&Record> {
        self.records.get_max().map(|(_, record)| &**record)
    }

    pub fn latest_time(&self) -> Option<Timestamp> {
        self.latest().map(|record| record.consensus)
    }

    pub fn at(&self, time: Timestamp) -> Option<&Record> {
        self.records.get(&time).map(|record| &**record)
    }

    /// The record that decided this transaction.
    pub fn record(&self, id: TransactionId) -> Option<&Record> {
        self.family(id).find(|record| record.is_decisive())
    }

    /// Every record with this id, oldest first: children, duplicates and a schedule's run too.
    pub fn family(&self, id: TransactionId) -> impl Iterator<Item = &Record> {
        let keys = self.by_id.range((id, Timestamp(0))..=(id, Timestamp(u64::MAX)));
        keys.map(|(_, time)| &*self.records[time])
    }

    /// The transactions of the batch that reached consensus at this time.
    pub fn inside(&self, batch: Timestamp) -> impl Iterator<Item = &Record> {
        let later = self.between(batch..=Timestamp(u64::MAX)).skip(1);
        later
            .filter(|record| record.nonce == 0)
            .take_while(move |record| record.parent == Some(batch))
    }

    pub fn between(
        &self,
        times: RangeInclusive<Timestamp>,
    ) -> impl DoubleEndedIterator<Item = &Record> {
        self.records.range(times).map(|(_, record)| &**record)
    }

    pub fn count(&self, index: Index) -> usize {
        self.indexes.get(&index).map_or(0, OrdSet::len)
    }

    pub fn indexed(
        &self,
        index: Index,
        times: RangeInclusive<Timestamp>,
    ) -> impl DoubleEndedIterator<Item = &Record> {
        let times =
            self.indexes.get(&index).into_iter().flat_map(move |all| all.range(times.clone()));
        times.map(|time| &*self.records[time])
    }

    /// The topic's messages whose sequence numbers and times are both in range, oldest first.
    pub fn messages(
        &self,
        topic: TopicId,
        sequences: RangeInclusive<u64>,
        times: RangeInclusive<Timestamp>,
    ) -> impl DoubleEndedIterator<Item = &TopicMessage> {
        self.messages.get(&topic).into_iter().flat_map(move |messages| {
            let position =
                |time| messages.binary_search_by_key(time, |message| message.entry.consensus);
            let start = position(times.start()).unwrap_or_else(|next| next);
            let end = position(times.end()).map_or_else(|next| next, |last| last + 1);
            // Sequence numbers count from 1.
            let start = start.max(sequences.start().saturating_sub(1) as usize);
            (start..end.min(*sequences.end() as usize)).map(|index| &*messages[index])
        })
    }
}
