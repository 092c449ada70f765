//! Finds a transaction by its hash.
//!
//! An index by hash has no locality, which makes it dear to keep in a value that is cloned. So it is
//! kept beside the chain, filled when it is asked, and checked against the chain that asks.

use std::collections::HashMap;

use assay_chain::{History, Record};
use assay_ledger::Timestamp;

#[derive(Debug, Default)]
pub(crate) struct Hashes {
    times: HashMap<[u8; 32], Timestamp>,
    /// Every record before this has been filed.
    filed_until: Timestamp,
}

impl Hashes {
    /// `hash` may be the first 32 bytes of one.
    pub fn find<'a>(&mut self, history: &'a History, hash: &[u8]) -> Option<&'a Record> {
        for record in history.between(self.filed_until..=Timestamp(u64::MAX)) {
            self.times.extend(record.hash.first_chunk().map(|start| (*start, record.consensus)));
            self.filed_until = Timestamp(record.consensus.0 + 1);
        }
        history
            .at(*self.times.get(hash.first_chunk()?)?)
            .filter(|record| record.hash.starts_with(hash))
    }
}
