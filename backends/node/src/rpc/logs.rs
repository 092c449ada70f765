//! Finding logs.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use alloy_eips::{BlockId, BlockNumberOrTag};
use alloy_primitives::{Address, B256, Bytes, U64};
use assay_chain::{Chain, Index, Log, Record};
use serde::{Deserialize, Serialize};
use serde_with::{DefaultOnNull, OneOrMany, serde_as};

use super::error::{Error, INVALID_RANGE, REFUSED};
use super::params::{Params, block, block_number, unknown_block};
use super::{Answer, MAX_REPLY_BYTES, Relay, ok};
use crate::placed::Placed;

/// As many as the relay will page through.
const MAX_LOGS: usize = 20_000;
const MAX_TOPICS: usize = 4;
const MAX_ALTERNATIVES: usize = 1000;

#[serde_as]
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct LogFilter {
    pub from_block: Option<BlockNumberOrTag>,
    to_block: Option<BlockNumberOrTag>,
    block_hash: Option<B256>,
    /// An empty list here, or at a position of `topics`, matches anything.
    #[serde_as(as = "DefaultOnNull<OneOrMany<_>>")]
    address: Vec<Address>,
    #[serde_as(as = "DefaultOnNull<Vec<DefaultOnNull<OneOrMany<_>>>>")]
    topics: Vec<Vec<B256>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct LogEntry<'a> {
    address: Address,
    block_hash: B256,
    block_number: U64,
    block_timestamp: U64,
    data: Bytes,
    log_index: U64,
    removed: bool,
    topics: Cow<'a, [B256]>,
    transaction_hash: B256,
    transaction_index: U64,
}

impl<'a> LogEntry<'a> {
    pub fn all_of(placed: &'a Placed) -> impl Iterator<Item = Self> {
        let (block_hash, transaction_hash) = (placed.block.evm_hash(), placed.record.evm_hash());
        placed.logs.iter().zip(placed.first_log..).map(move |(log, index)| Self {
            address: log.address,
            block_hash,
            block_number: U64::from(placed.block.number),
            block_timestamp: U64::from(placed.block.start.seconds()),
            data: log.data.clone(),
            log_index: U64::from(index),
            removed: false,
            topics: Cow::Borrowed(&log.topics),
            transaction_hash,
            transaction_index: U64::from(placed.index),
        })
    }

    /// About how much it takes in a reply, so that one that is too large need not be written first.
    fn json_bytes(&self) -> usize {
        const OTHER_FIELDS: usize = 360;
        const TOPIC: usize = 69;
        OTHER_FIELDS + TOPIC * self.topics.len() + 2 * self.data.len()
    }

    fn into_owned(self) -> LogEntry<'static> {
        LogEntry { topics: self.topics.into_owned().into(), ..self }
    }
}

pub(super) fn get(relay: &Relay, params: &Params) -> Answer {
    params.get::<LogFilter>(0)?.answer(&relay.network.mirror_view().0)
}

impl LogFilter {
    /// The blocks that it asks for, which may reach past the latest.
    pub fn blocks(&self, chain: &Chain) -> Result<RangeInclusive<u64>, Error> {
        let alternatives = self.address.len() + self.topics.iter().map(Vec::len).sum::<usize>();
        if self.topics.len() > MAX_TOPICS || alternatives > MAX_ALTERNATIVES {
            let limits = format!(
                "a filter has at most {MAX_TOPICS} topics, and {MAX_ALTERNATIVES} values in all"
            );
            return Err(Error::parameter(0, limits));
        }
        match (self.block_hash.map(BlockId::hash), self.from_block, self.to_block) {
            (Some(id), None, None) => {
                block(chain, id).map(|it| it.number..=it.number).ok_or_else(|| unknown_block(id))
            }
            (Some(_), ..) => {
                Err(Error::parameter(0, "Can't use both blockHash and toBlock/fromBlock"))
            }
            (None, from, to) => {
                let first = block_number(chain, from.unwrap_or_default());
                match to
                    .filter(|to| to.is_number() || to.is_earliest())
                    .map(|to| block_number(chain, to))
                {
                    Some(last) if last < first => {
                        Err(Error::new(INVALID_RANGE, "Invalid block range"))
                    }
                    last => Ok(first..=last.unwrap_or(u64::MAX)),
                }
            }
        }
    }

    pub fn answer(&self, chain: &Chain) -> Answer {
        self.answer_within(chain, self.blocks(chain)?)
    }

    pub fn answer_within(&self, chain: &Chain, blocks: RangeInclusive<u64>) -> Answer {
        let too_much = |excess: String| {
            Error::new(
                REFUSED,
                format_args!("More than {excess} match. Use a smaller block range."),
            )
        };
        let mut logs = Vec::new();
        let mut bytes = 0;
        for log in self.find(chain, blocks) {
            if logs.len() == MAX_LOGS {
                return Err(too_much(format!("{MAX_LOGS} logs")));
            }
            bytes += log.json_bytes();
            if bytes > MAX_REPLY_BYTES {
                return Err(too_much(format!("{} MiB of logs", MAX_REPLY_BYTES >> 20)));
            }
            logs.push(log);
        }
        ok(logs)
    }

    fn matches(&self, log: &Log) -> bool {
        (self.address.is_empty() || self.address.contains(&log.address))
            && log.has_topics(&self.topics)
    }

    pub fn find<'a>(
        &'a self,
        chain: &'a Chain,
        blocks: RangeInclusive<u64>,
    ) -> impl Iterator<Item = LogEntry<'static>> + Send {
        let has_match =
            |record: &&Record| record.logs(chain.state()).iter().any(|log| self.matches(log));
        let placed =
            self.candidates(chain, blocks).filter(has_match).filter_map(|it| Placed::of(chain, it));
        placed.flat_map(|placed| {
            let entries =
                LogEntry::all_of(&placed).zip(&*placed.logs).filter(|(_, log)| self.matches(log));
            entries.map(|(entry, _)| entry.into_owned()).collect::<Vec<_>>()
        })
    }

    fn candidates<'a>(
        &self,
        chain: &'a Chain,
        blocks: RangeInclusive<u64>,
    ) -> Box<dyn Iterator<Item = &'a Record> + Send + 'a> {
        let history = chain.history();
        let last = history.block(*blocks.end()).unwrap_or(history.head());
        let Some(first) =
            history.block(*blocks.start()).filter(|first| first.number <= last.number)
        else {
            return Box::new(std::iter::empty());
        };
        let times = first.start..=last.end;
        // A contract that has been deleted is no longer found by its alias, so that takes a search.
        let emitters = self
            .address
            .iter()
            .map(|address| chain.state().entity_at(*address).map(Index::Emitter));
        match emitters.collect::<Option<Vec<_>>>().as_deref() {
            None | Some([]) => Box::new(history.indexed(Index::Evm, times)),
            Some([emitter]) => Box::new(history.indexed(*emitter, times)),
            Some(several) => {
                let mut records: Vec<_> =
                    several.iter().flat_map(|it| history.indexed(*it, times.clone())).collect();
                records.sort_by_key(|record| record.consensus);
                records.dedup_by_key(|record| record.consensus);
                Box::new(records.into_iter())
            }
        }
    }
}
