//! Blocks: one for each transaction, with all that it set off, and empty ones in between.

use std::ops::RangeInclusive;
use std::time::Duration;

use alloy_primitives::B256;
use assay_ledger::Timestamp;
use imbl::Vector;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha384};

/// Where a block's hash holds its number, so that finding one by hash needs no index.
const NUMBER_IN_HASH: std::ops::Range<usize> = 24..32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub number: u64,
    pub start: Timestamp,
    /// The time of its last record.
    pub end: Timestamp,
    /// The start of its first record's hash, which tells it from a block that it replaced.
    content: u64,
}

impl Block {
    pub fn times(&self) -> RangeInclusive<Timestamp> {
        self.start..=self.end
    }

    pub fn hash(&self) -> [u8; 48] {
        let parts = [self.number, self.start.0, self.content].map(u64::to_be_bytes);
        let mut hash: [u8; 48] = Sha384::digest(parts.as_flattened()).into();
        hash[NUMBER_IN_HASH].copy_from_slice(&parts[0]);
        hash
    }

    pub fn evm_hash(&self) -> B256 {
        B256::from_slice(&self.hash()[..32])
    }
}

/// Evenly spaced blocks, kept as one so that a million empty ones cost no more than one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Run {
    first: Block,
    count: u64,
    nanos_apart: u64,
}

impl Run {
    fn block(&self, position: u64) -> Block {
        let shift = Duration::from_nanos(self.nanos_apart.saturating_mul(position));
        let Block { number, start, end, content } = self.first;
        Block { number: number + position, start: start + shift, end: end + shift, content }
    }

    fn last(&self) -> Block {
        self.block(self.count - 1)
    }
}

/// Never empty: it starts with block 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Blocks {
    earlier: Vector<Run>,
    latest: Run,
}

impl Blocks {
    pub fn new(start: Timestamp) -> Self {
        let first = Block { number: 0, start, end: start, content: 0 };
        Self { earlier: Vector::new(), latest: Run { first, count: 1, nanos_apart: 0 } }
    }

    pub fn head(&self) -> Block {
        self.latest.last()
    }

    pub fn add(
        &mut self,
        times: RangeInclusive<Timestamp>,
        content: u64,
        count: u64,
        apart: Duration,
    ) {
        let (start, end) = times.into_inner();
        let first = Block { number: self.head().number + 1, start, end, content };
        let nanos_apart = apart.as_nanos().try_into().unwrap_or(u64::MAX);
        self.earlier
            .push_back(std::mem::replace(&mut self.latest, Run { first, count, nanos_apart }));
    }

    /// Adds `count` empty blocks from `start` on. Those that continue the latest run take no room.
    pub fn add_empty(&mut self, start: Timestamp, count: u64, apart: Duration) {
        let head = self.head();
        let continues_latest = head.content == 0
            && head.start == head.end
            && head.start + apart == start
            && u128::from(self.latest.nanos_apart) == apart.as_nanos();
        if continues_latest {
            self.latest.count += count;
        } else {
            self.add(start..=start, 0, count, apart);
        }
    }

    /// The last run whose first block is not past `key`.
    fn run<Key: Ord>(&self, key: Key, of: impl Fn(&Block) -> Key) -> Option<&Run> {
        if of(&self.latest.first) <= key {
            return Some(&self.latest);
        }
        let found = self.earlier.binary_search_by(|run| of(&run.first).cmp(&key));
        self.earlier.get(found.or_else(|next| next.checked_sub(1).ok_or(())).ok()?)
    }

    pub fn get(&self, number: u64) -> Option<Block> {
        let run = self.run(number, |block| block.number)?;
        Some(number - run.first.number).filter(|it| *it < run.count).map(|it| run.block(it))
    }

    /// The last one that had started by then.
    pub fn at(&self, time: Timestamp) -> Option<Block> {
        let run = self.run(time, |block| block.start)?;
        Some(run.block(((time.0 - run.first.start.0) / run.nanos_apart.max(1)).min(run.count - 1)))
    }

    /// `hash` may be the first 32 bytes of one.
    pub fn with_hash(&self, hash: &[u8]) -> Option<Block> {
        let number = u64::from_be_bytes(hash.get(NUMBER_IN_HASH)?.try_into().ok()?);
        self.get(number).filter(|block| block.hash().starts_with(hash))
    }
}
