//! The messages that assertions have read. Each entry is read and joined once, however often a plan asserts.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use assay_ledger::{AccountId, Ledger, Outage, Timestamp, TopicEntry, TopicId, TransactionId};
use tokio::sync::OwnedMutexGuard;

use crate::locked;

/// How far back a search goes before it gives no verdict.
pub(super) const MAX_ENTRIES: usize = 1_000_000;

#[derive(Debug, Default)]
pub struct Topics(Mutex<HashMap<TopicId, Arc<tokio::sync::Mutex<Topic>>>>);

/// A message, its chunks joined.
#[derive(Debug)]
pub(super) struct Message {
    /// That of its first chunk, as the payer and the time are.
    pub sequence: u64,
    pub payer: AccountId,
    pub time: Timestamp,
    pub text: String,
}

/// A topic's newest entries, without a gap.
#[derive(Debug, Default)]
pub(super) struct Topic {
    /// In the order in which they became whole. Searches keep positions in it.
    pub messages: Vec<Message>,
    pub by_sequence: BTreeMap<u64, usize>,
    /// What each search so far has found, by what it looked for.
    pub searches: HashMap<String, Search>,
    /// The sequence number of the newest entry that has been read.
    pub newest: u64,
    /// The oldest entry that has been read, unless there is none before it.
    oldest: Option<(u64, Timestamp)>,
    entries_read: usize,
    /// The chunks of each message that is not yet whole, by its first transaction and its number of chunks.
    chunks: HashMap<(TransactionId, i32), BTreeMap<i32, TopicEntry>>,
    /// Chunks whose place in their message a later one took.
    displaced: Vec<TopicEntry>,
}

impl Message {
    fn joined<'a>(first: &'a TopicEntry, rest: impl Iterator<Item = &'a TopicEntry>) -> Self {
        let parts = std::iter::once(first).chain(rest);
        let bytes: Vec<u8> = parts.flat_map(|part| part.bytes.iter().copied()).collect();
        Self {
            sequence: first.sequence,
            payer: first.payer,
            time: first.consensus,
            text: String::from_utf8_lossy(&bytes).into_owned(),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Search {
    /// How many messages it has looked at, from the first position on.
    pub searched: usize,
    /// The positions of those that match.
    pub matches: Vec<usize>,
}

impl Topics {
    /// The topic with all that has been posted since it was last read. `None` if it does not exist.
    pub(super) async fn read_new(
        &self,
        id: TopicId,
        ledger: &dyn Ledger,
    ) -> Result<Option<OwnedMutexGuard<Topic>>, Outage> {
        let Some(mut new) = ledger.topic_entries(id, None).await? else { return Ok(None) };
        let topic = locked(&self.0).entry(id).or_default().clone();
        let mut topic = topic.lock_owned().await;
        if topic.entries_read == 0 {
            topic.note_oldest(&new);
        }
        while let Some(below) = new.last().map(|entry| entry.sequence)
            && topic.entries_read > 0
            && below > topic.newest + 1
        {
            let page = ledger.topic_entries(id, Some(below)).await?.unwrap_or_default();
            if page.is_empty() {
                return Err(Outage::Contradiction(format!("it lacks entry {} of {id}", below - 1)));
            }
            new.extend(page);
        }
        new.retain(|entry| entry.sequence > topic.newest);
        for entry in new.into_iter().rev() {
            topic.newest = entry.sequence;
            topic.add(entry);
        }
        Ok(Some(topic))
    }
}

impl Topic {
    /// Reads one more page into the past. False if there is none with entries from `since` on.
    pub async fn read_older(
        &mut self,
        id: TopicId,
        since: Timestamp,
        ledger: &dyn Ledger,
    ) -> Result<bool, Outage> {
        let Some((below, _)) = self.oldest.filter(|(_, time)| *time >= since) else {
            return Ok(false);
        };
        if self.entries_read >= MAX_ENTRIES {
            return Err(Outage::TopicTooLong(MAX_ENTRIES));
        }
        let page = ledger.topic_entries(id, Some(below)).await?.unwrap_or_default();
        self.note_oldest(&page);
        page.into_iter().for_each(|entry| self.add(entry));
        Ok(true)
    }

    /// What has been posted of the messages that are not whole, oldest first. Anyone can read that too.
    pub fn fragments(&self) -> Vec<Message> {
        let unfinished = self.chunks.values().filter_map(|parts| {
            let mut parts = parts.values();
            Some(Message::joined(parts.next()?, parts))
        });
        let displaced = self.displaced.iter().map(|it| Message::joined(it, std::iter::empty()));
        let mut fragments: Vec<_> = unfinished.chain(displaced).collect();
        fragments.sort_by_key(|fragment| fragment.sequence);
        fragments
    }

    /// `page` is newest first.
    fn note_oldest(&mut self, page: &[TopicEntry]) {
        let oldest = page.last().filter(|entry| entry.sequence > 1);
        self.oldest = oldest.map(|entry| (entry.sequence, entry.consensus));
    }

    /// Chunks may reach consensus in any order.
    fn add(&mut self, entry: TopicEntry) {
        self.entries_read += 1;
        let parts = match entry.chunk.filter(|chunk| chunk.total > 1) {
            None => vec![entry],
            Some(chunk) => {
                let key = (chunk.first, chunk.total);
                let parts = self.chunks.entry(key).or_default();
                self.displaced.extend(parts.insert(chunk.number, entry));
                if parts.len() < chunk.total as usize {
                    return;
                }
                self.chunks.remove(&key).unwrap_or_default().into_values().collect()
            }
        };
        let message = Message::joined(&parts[0], parts[1..].iter());
        self.by_sequence.insert(message.sequence, self.messages.len());
        self.messages.push(message);
    }
}
