//! Looking for a message on a topic.

use assay_ledger::{AccountId, Outage, Timestamp, TopicId};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::is_narrowed;
use super::pages::{Message, Topic};
use crate::diagnostic::{Problem, count, mask_evident_keys};
use crate::plan::assertions::{Assertion, Finding, Reads, cannot_fail, nothing_to_compare};
use crate::plan::json::{Filled, check_pattern};
use crate::plan::refs::{AccountRef, Ref};
use crate::plan::scope::Scope;
use crate::plan::text::Text;
use crate::plan::values::Whole;
use crate::runner::World;
use crate::source::{Span, shortened};
use crate::yaml::Json;

/// How much of a message a report shows: a whole chunk.
const SHOWN_CHARS: usize = 1024;

/// A message on a topic, its chunks joined.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct TopicMessage {
    topic: Ref<TopicId>,
    /// Text that it has.
    contains: Option<Text>,
    /// Its whole text.
    equals: Option<Text>,
    /// Values that it has, as JSON. It may have others.
    json: Option<Json>,
    /// The sequence number of its first chunk.
    sequence: Option<Whole<1>>,
    /// Who paid for it.
    from: Option<AccountRef>,
    /// Asserts that there is no such message.
    #[serde(default)]
    absent: bool,
}

/// What a message must say, with the plan's values filled in.
#[derive(Debug)]
struct Content {
    contains: Option<String>,
    equals: Option<String>,
    json: Option<Filled>,
}

impl Content {
    /// How the text falls short, in words.
    fn difference(&self, text: &str) -> Option<String> {
        if self.contains.as_ref().is_some_and(|part| !text.contains(part)) {
            return Some("it does not have that text".to_owned());
        }
        if self.equals.as_ref().is_some_and(|whole| text != whole) {
            return Some("it is not that text".to_owned());
        }
        self.json.as_ref()?.difference(text)
    }
}

/// Whose messages are evidence.
#[derive(Clone, Copy)]
enum Authors {
    Anyone,
    Run,
    Only(AccountId),
}

impl Authors {
    fn include(self, message: &Message, world: &World<'_>) -> bool {
        match self {
            Self::Anyone => true,
            Self::Run => is_by_run(message, world),
            Self::Only(author) => message.payer == author,
        }
    }
}

fn is_by_run(message: &Message, world: &World<'_>) -> bool {
    world.history.is_of_run(message.payer.0) || world.history.is_own(message.time)
}

fn shown(text: &str) -> String {
    format!("\"{}\"", shortened(&mask_evident_keys(text), SHOWN_CHARS))
}

#[async_trait]
impl Assertion for TopicMessage {
    fn describe(&self) -> String {
        let typed = |text: &Option<Text>| text.as_ref().map(|text| text.typed().to_owned());
        let json = self.json.as_ref().map(|json| json.0.clone());
        self.in_words(typed(&self.contains), typed(&self.equals), json)
    }

    fn describe_filled(&self, world: &World<'_>) -> String {
        let Content { contains, equals, json } = self.content(world);
        self.in_words(contains, equals, json.map(|json| json.to_string()))
    }

    fn check(&self, span: Span, _: &Scope) -> Result<(), Problem> {
        if let Some(json) = &self.json {
            if !json.0.starts_with(['{', '[']) {
                return Err(Problem::new("`json` takes keys and values, or a list")
                    .at(span)
                    .help("write it like `json: { kind: sale }`, without quotes around it"));
            }
            check_pattern(json, "json", span)?;
        }
        let mut texts = self.contains.iter().chain(&self.equals);
        if self.absent && texts.any(|text| text.typed().ends_with('\n')) {
            return Err(Problem::new(
                "this text ends with a line break, so it would miss a message without one",
            )
            .at(span)
            .help("write `>-` or `|-` in place of `>` or `|`, or leave the line break out"));
        }
        match (&self.contains, &self.equals) {
            (None, None) if self.json.is_none() => {
                Err(nothing_to_compare(span, "`contains`, `equals` or `json`"))
            }
            (Some(part), Some(whole)) if self.absent && !whole.typed().contains(part.typed()) => {
                let why = "a message that equals the one text does not contain the other";
                Err(cannot_fail(span, why, "keep one, or write an assertion for each"))
            }
            _ => Ok(()),
        }
    }

    fn reads(&self) -> Reads<'_> {
        Reads::NoAccount
    }

    async fn judge(&self, world: &World<'_>) -> Result<Finding, Outage> {
        let id = world.topic(&self.topic);
        let authors = match &self.from {
            Some(from) => match world.account_id(from).await? {
                Some(author) => Authors::Only(author),
                None => return Ok(Finding::missing(from)),
            },
            None if is_narrowed(id, world) => Authors::Run,
            // Anyone can post to an open topic, so a stranger's message is not the one that is claimed.
            None if world.history.is_of_run(id.0) && !self.absent => Authors::Run,
            None => Authors::Anyone,
        };
        let since = match authors {
            Authors::Run => world.history.start(),
            Authors::Only(author) if world.history.is_of_run(author.0) => world.history.start(),
            _ => Timestamp::default(),
        };
        let Some(mut topic) = world.topics.read_new(id, world.ledger).await? else {
            return Ok(Finding::missing(&self.topic));
        };
        let content = self.content(world);
        let mut has_caught_up = false;
        loop {
            if let Some(position) = self.find(&content, authors, &mut topic, world) {
                let found = in_full(&topic.messages[position], world);
                return Ok(Finding { holds: !self.absent, found, actual: None });
            }
            // Only their records tell which of the operator's messages are the run's.
            if matches!(authors, Authors::Run) && !has_caught_up {
                world.history.catch_up(world.ledger).await?;
                has_caught_up = true;
            } else if !topic.read_older(id, since, world.ledger).await? {
                break;
            }
        }
        if self.absent
            && let Some(part) = topic.fragments().into_iter().find(|part| {
                self.sequence.is_none_or(|it| it.0.unsigned_abs() == part.sequence)
                    && authors.include(part, world)
                    && content.difference(&part.text).is_none()
            })
        {
            let found = format!("the unfinished {}", in_full(&part, world));
            return Ok(Finding { holds: false, found, actual: None });
        }
        let found = match self.absent {
            true => format!("no match in {}", count(topic.messages.len(), "message")),
            false => self.nearest_miss(&content, authors, &mut topic, world),
        };
        Ok(Finding { holds: self.absent, found, actual: None })
    }
}

impl TopicMessage {
    fn in_words(
        &self,
        contains: Option<String>,
        equals: Option<String>,
        json: Option<String>,
    ) -> String {
        let parts = [
            self.sequence.map(|sequence| format!(" at sequence {sequence}")),
            self.from.as_ref().map(|payer| format!(" from {payer}")),
            contains.map(|text| format!(" containing {}", shown(&text))),
            equals.map(|text| format!(" equal to {}", shown(&text))),
            json.map(|json| format!(" with {json}")),
        ];
        let which: String = parts.into_iter().flatten().collect();
        format!("{} has {} message{which}", self.topic, if self.absent { "no" } else { "a" })
    }

    fn content(&self, world: &World<'_>) -> Content {
        Content {
            contains: self.contains.as_ref().map(|text| text.fill(world)),
            equals: self.equals.as_ref().map(|text| text.fill(world)),
            json: self.json.as_ref().map(|json| Filled::new(json, world)),
        }
    }

    /// The position of a match among the messages read so far.
    fn find(
        &self,
        content: &Content,
        authors: Authors,
        topic: &mut Topic,
        world: &World<'_>,
    ) -> Option<usize> {
        let Topic { messages, by_sequence, searches, .. } = topic;
        let says_it = |position: usize| content.difference(&messages[position].text).is_none();
        let counts = |position: usize| authors.include(&messages[position], world);
        if let Some(sequence) = self.sequence {
            let position = *by_sequence.get(&sequence.0.unsigned_abs())?;
            return (says_it(position) && counts(position)).then_some(position);
        }
        let search = searches.entry(format!("{content:?}")).or_default();
        if let Some(position) = search.matches.iter().copied().rfind(|position| counts(*position)) {
            return Some(position);
        }
        for position in (search.searched..messages.len()).rev().filter(|it| says_it(*it)) {
            search.matches.push(position);
            if counts(position) {
                return Some(position);
            }
        }
        search.searched = messages.len();
        None
    }

    /// The message that comes nearest to the claim, and how it falls short.
    fn nearest_miss(
        &self,
        content: &Content,
        authors: Authors,
        topic: &mut Topic,
        world: &World<'_>,
    ) -> String {
        if let Some(position) = self.find(content, Authors::Anyone, topic, world) {
            let message = &topic.messages[position];
            let payer = world.name_of(message.payer);
            return format!(
                "message {} matches, but {payer} sent it, and that does not count",
                message.sequence
            );
        }
        let describe = |message: &Message| {
            let difference = content.difference(&message.text).unwrap_or_default();
            format!("{}: {difference}", in_full(message, world))
        };
        if let Some(sequence) = self.sequence {
            return match topic.by_sequence.get(&sequence.0.unsigned_abs()) {
                Some(position) => describe(&topic.messages[*position]),
                None => {
                    format!("no whole message starts there, and its last entry is {}", topic.newest)
                }
            };
        }
        let counting = || topic.messages.iter().filter(|message| authors.include(message, world));
        match counting().max_by_key(|message| message.sequence) {
            Some(newest) => {
                let searched = count(counting().count(), "message");
                format!("no match in {searched}; the newest, {}", describe(newest))
            }
            None if topic.newest == 0 => "it has no messages".to_owned(),
            None => "its messages are all from other accounts, or lack chunks".to_owned(),
        }
    }
}

fn in_full(message: &Message, world: &World<'_>) -> String {
    let is_outside = !is_by_run(message, world) && !world.is_actor_or_operator(message.payer);
    let sender = if is_outside {
        format!(", from {} outside the run,", message.payer)
    } else {
        String::new()
    };
    format!("message {}{sender} is {}", message.sequence, shown(&message.text))
}
