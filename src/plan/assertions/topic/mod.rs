//! What has been posted to a topic.

mod message;
mod pages;

use assay_ledger::{Outage, TopicEntry, TopicId};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::message::TopicMessage;
use self::pages::MAX_ENTRIES;
pub use self::pages::Topics;
use super::{Assertion, Finding, Reads};
use crate::diagnostic::Problem;
use crate::plan::refs::Ref;
use crate::plan::scope::Scope;
use crate::plan::values::{Whole, bounded};
use crate::runner::World;
use crate::source::Span;

/// Whether only the run's own messages are evidence on the topic. An old message on a topic that others
/// share proves nothing of an app. A plan without an app may assert on such a topic as it stands.
fn is_narrowed(topic: TopicId, world: &World<'_>) -> bool {
    world.plan.drives_app() && !world.history.is_of_run(topic.0)
}

/// How many sequence numbers a topic has given out. Each chunk takes one.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Count {
    topic: Ref<TopicId>,
    equals: Option<Whole<0>>,
    min: Option<Whole<0>>,
    max: Option<Whole<0>>,
}

#[async_trait]
impl Assertion for Count {
    fn describe(&self) -> String {
        format!("the number of entries on {} is {}", self.topic, bounded!(self))
    }

    fn check(&self, span: Span, _: &Scope) -> Result<(), Problem> {
        bounded!(self).check(span)
    }

    fn reads(&self) -> Reads<'_> {
        Reads::NoAccount
    }

    fn subject(&self, world: &World<'_>) -> Option<u64> {
        Some(world.topic(&self.topic).0)
    }

    async fn judge(&self, world: &World<'_>) -> Result<Finding, Outage> {
        let topic = world.topic(&self.topic);
        let Some(newest) = world.ledger.topic_entries(topic, None).await? else {
            return Ok(Finding::missing(&self.topic));
        };
        let total = if is_narrowed(topic, world) {
            world.history.catch_up(world.ledger).await?;
            world.history.posts_to(topic)
        } else {
            newest.first().map_or(0, |entry| entry.sequence as i64)
        };
        Ok(Finding::number(bounded!(self), total, format!("it is {total}")))
    }
}

/// That each of a topic's running hashes follows from its entry and the one before.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Chain {
    topic: Ref<TopicId>,
}

#[async_trait]
impl Assertion for Chain {
    fn describe(&self) -> String {
        format!("every running hash of {} recomputes", self.topic)
    }

    fn reads(&self) -> Reads<'_> {
        Reads::NoAccount
    }

    async fn judge(&self, world: &World<'_>) -> Result<Finding, Outage> {
        let topic = world.topic(&self.topic);
        let broken = |entry: &TopicEntry| Finding {
            holds: false,
            found: format!("that of entry {} does not", entry.sequence),
            actual: None,
        };
        let (mut later, mut read): (Option<TopicEntry>, usize) = (None, 0);
        while later.as_ref().is_none_or(|entry| entry.sequence > 1) {
            if read >= MAX_ENTRIES {
                return Err(Outage::TopicTooLong(MAX_ENTRIES));
            }
            let below = later.as_ref().map(|entry| entry.sequence);
            let Some(page) = world.ledger.topic_entries(topic, below).await? else {
                return Ok(Finding::missing(&self.topic));
            };
            if page.is_empty() {
                break;
            }
            read += page.len();
            for entry in page {
                if let Some(later) = &later
                    && later.hash_after(&entry.running_hash, topic) != later.running_hash
                {
                    return Ok(broken(later));
                }
                later = Some(entry);
            }
        }
        Ok(match later {
            Some(first) if first.hash_after(&[0; 48], topic) != first.running_hash => {
                broken(&first)
            }
            _ => Finding { holds: true, found: format!("all do: there are {read}"), actual: None },
        })
    }
}
