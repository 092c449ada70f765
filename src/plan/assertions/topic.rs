//! What has been posted to a topic.

use std::collections::{BTreeMap, HashMap};

use assay_ledger::{AccountId, Outage, TopicEntry, TopicId, TransactionId};
use async_trait::async_trait;
use serde::Deserialize;

use super::{Assertion, Finding, Reads};
use crate::diagnostic::{Problem, count, quoted};
use crate::plan::refs::{AccountRef, Ref};
use crate::plan::scope::Scope;
use crate::plan::values::{Text, Whole};
use crate::runner::World;
use crate::source::Span;

/// How far back a search goes before it gives no verdict.
const MAX_ENTRIES: usize = 1_000_000;

/// A message on a topic, its chunks joined.
#[derive(Debug, Deserialize)]
pub struct TopicMessage {
    topic: Ref<TopicId>,
    contains: Option<Text>,
    equals: Option<Text>,
    /// The sequence number of its first chunk.
    sequence: Option<Whole<1>>,
    /// Who paid for it.
    from: Option<AccountRef>,
    /// Asserts that there is no such message.
    #[serde(default)]
    absent: bool,
}

struct Message {
    sequence: u64,
    payer: AccountId,
    text: String,
}

#[async_trait]
impl Assertion for TopicMessage {
    fn describe(&self) -> String {
        let parts = [
            self.sequence.map(|sequence| format!(" at sequence {sequence}")),
            self.from.as_ref().map(|payer| format!(" from {payer}")),
            self.contains.as_deref().map(|text| format!(" containing {}", quoted(text))),
            self.equals.as_deref().map(|text| format!(" equal to {}", quoted(text))),
        ];
        let which: String = parts.into_iter().flatten().collect();
        format!("{} has {} message{which}", self.topic, if self.absent { "no" } else { "a" })
    }

    fn check(&self, span: Span, _: &Scope) -> Result<(), Problem> {
        match self.contains.is_some() || self.equals.is_some() {
            true => Ok(()),
            false => Err(Problem::new("this assertion has nothing to compare")
                .at(span)
                .help("add `contains` or `equals`")),
        }
    }

    fn reads(&self) -> Reads<'_> {
        Reads::NoAccount
    }

    async fn judge(&self, world: &World<'_>) -> Result<Finding, Outage> {
        let author = match &self.from {
            Some(from) => match world.account_id(from).await? {
                None => return Ok(Finding::missing(from)),
                id => id,
            },
            None => None,
        };
        // Anyone can post to the run's own open topic, and a stranger's message proves nothing.
        let counts = |message: &Message| match author {
            Some(author) => message.payer == author,
            None => self.topic.name().is_none() || world.is_own_account(message.payer),
        };

        let (mut joiner, mut below) = (Joiner::default(), None);
        let (mut read, mut searched, mut newest) = (0, 0, None);
        loop {
            let Some(page) = world.ledger.topic_entries(world.topic(&self.topic), below).await?
            else {
                return Ok(Finding::missing(&self.topic));
            };
            read += page.len();
            below = page.last().map(|entry| entry.sequence);
            for message in page.into_iter().filter_map(|entry| joiner.add(entry)).filter(counts) {
                if self.matches(&message) {
                    let found =
                        format!("message {} is {}", message.sequence, quoted(&message.text));
                    return Ok(Finding { holds: !self.absent, found, actual: None });
                }
                searched += 1;
                newest.get_or_insert(message.text);
            }
            match below {
                None | Some(..=1) => break,
                Some(_) if read >= MAX_ENTRIES => return Err(Outage::TopicTooLong(MAX_ENTRIES)),
                Some(_) => {}
            }
        }
        let found = match newest {
            Some(text) => format!(
                "no match in {}; the newest is {}",
                count(searched, "message"),
                quoted(&text)
            ),
            None if read == 0 => "it has no messages".to_owned(),
            None => "its messages are all from other accounts, or lack chunks".to_owned(),
        };
        Ok(Finding { holds: self.absent, found, actual: None })
    }
}

impl TopicMessage {
    fn matches(&self, message: &Message) -> bool {
        self.sequence.is_none_or(|sequence| sequence.0 as u64 == message.sequence)
            && self.contains.as_deref().is_none_or(|text| message.text.contains(text))
            && self.equals.as_deref().is_none_or(|text| message.text == text)
    }
}

/// Puts chunks together, in whatever order they reached consensus.
#[derive(Default)]
struct Joiner(HashMap<(TransactionId, i32), BTreeMap<i32, TopicEntry>>);

impl Joiner {
    /// The message that this entry completes, if it does.
    fn add(&mut self, entry: TopicEntry) -> Option<Message> {
        let parts = match entry.chunk.filter(|chunk| chunk.total > 1) {
            None => vec![entry],
            Some(chunk) => {
                let parts = self.0.entry((chunk.first, chunk.total)).or_default();
                parts.insert(chunk.number, entry);
                if parts.len() < chunk.total as usize {
                    return None;
                }
                self.0.remove(&(chunk.first, chunk.total))?.into_values().collect()
            }
        };
        let bytes: Vec<u8> = parts.iter().flat_map(|part| part.bytes.iter().copied()).collect();
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Some(Message { sequence: parts[0].sequence, payer: parts[0].payer, text })
    }
}
