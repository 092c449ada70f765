//! Finding what a capture names. Only what this run's accounts did counts.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::SystemTime;

use alloy_dyn_abi::{DynSolType, DynSolValue};
use assay_ledger::{AccountId, Address, Entity, EventLog, Locator, Outage, Receipt, TokenId};

use super::printed::Picked;
use super::{Capture, Source, Use};
use crate::diagnostic::{Problem, count, quoted};
use crate::plan::abi::{EventKind, parse_scalar};
use crate::plan::app::Reply;
use crate::plan::refs::{Kind, Referent};
use crate::process::MAX_STDOUT_BYTES;
use crate::runner::{Halt, World};

/// What a step left to capture from.
#[derive(Default)]
pub struct Evidence<'a> {
    pub created: Vec<Entity>,
    /// Oldest first.
    pub logs: Vec<EventLog>,
    pub reply: Option<&'a Reply>,
    /// When each file that is to be read was last written, before the step.
    pub files: HashMap<PathBuf, SystemTime>,
}

/// What a capture found. An address or an id is both a value and, if anything is there, an entity.
#[derive(Default)]
pub struct Captured {
    pub entity: Option<Entity>,
    pub value: Option<DynSolValue>,
    /// The value as it was written, if it was taken from JSON.
    pub json: Option<String>,
}

/// `Err` inside `Ok` says why there is nothing to capture.
type Found = Result<Result<Captured, String>, Outage>;

impl Capture {
    /// What stands in for it in a step that is priced and never sent.
    pub fn blank(&self) -> Captured {
        let value = match &self.source {
            Source::Created(kind) => {
                return Captured {
                    entity: kind.in_receipt(&Receipt::BLANK),
                    ..Captured::default()
                };
            }
            // Text must not be empty, since a step may post it.
            Source::Event { kind: DynSolType::String, .. } => None,
            Source::Event { kind, .. } => {
                kind.abi_decode(&vec![0; 32 * (kind.minimum_words() + 1)]).ok()
            }
            _ => None,
        };
        let value = value.unwrap_or(DynSolValue::String("0".to_owned()));
        Captured { value: Some(value), ..Captured::default() }
    }

    pub fn reads_logs(&self) -> bool {
        matches!(self.source, Source::Event { .. })
    }

    /// The file that it reads, and when that was last written. `None` if there is none.
    pub fn stamp(&self, world: &World<'_>) -> Option<(PathBuf, SystemTime)> {
        let Source::File(path, _) = &self.source else { return None };
        let path = world.plan.folder.join(path.fill(world));
        let written = std::fs::metadata(&path).ok()?.modified().ok()?;
        Some((path, written))
    }

    pub async fn take(&self, evidence: &Evidence<'_>, world: &World<'_>) -> Result<Captured, Halt> {
        let found = match &self.source {
            Source::Created(kind) => created(*kind, evidence, world).await?,
            Source::Event { event, position, .. } => {
                logged(event, *position, evidence, world).await?
            }
            _ => match self.text(evidence, world) {
                Ok(picked) => self.put_to_use(picked, world).await?,
                Err(why) => Err(why),
            },
        };
        found.map_err(|why| {
            Halt::Failed(
                Problem::new(format!("cannot capture `{}`", self.name)).label(self.span, why),
            )
        })
    }

    fn text(&self, evidence: &Evidence<'_>, world: &World<'_>) -> Result<Picked, String> {
        let reply = evidence.reply.ok_or("the step has no output")?;
        match &self.source {
            Source::Header(name) => {
                let value = reply
                    .headers
                    .get(name)
                    .ok_or_else(|| format!("the reply has no header {name}"))?;
                Ok(Picked::plain(&String::from_utf8_lossy(value.as_bytes())))
            }
            Source::File(typed, picker) => {
                let (path, written) =
                    self.stamp(world).ok_or_else(|| format!("there is no {typed}"))?;
                if evidence.files.get(&path) == Some(&written) {
                    return Err(format!("{typed} is from before this step"));
                }
                let source =
                    crate::source::Source::read(&path).map_err(|error| error.to_string())?;
                picker.pick(&source.text).map_err(|why| format!("{typed} {why}"))
            }
            Source::Reply(picker) => {
                let text = reply
                    .text
                    .as_ref()
                    .ok_or_else(|| format!("the output is over {} MiB", MAX_STDOUT_BYTES >> 20))?;
                picker.pick(text).map_err(|why| format!("the output {why}"))
            }
            Source::Created(_) | Source::Event { .. } => Err("it is not text".to_owned()),
        }
    }

    /// Checks the text for all that the plan goes on to take it for.
    async fn put_to_use(&self, picked: Picked, world: &World<'_>) -> Found {
        let text = world.host.secrets.redact(&picked.text);
        // JSON with a key redacted from it may no longer be JSON.
        let json = picked.json.filter(|_| text == picked.text);
        let (mut entity, shown) = (None, quoted(&text));
        if text.trim().is_empty() {
            return Ok(Err("it is empty, and so would match anything".to_owned()));
        }
        for usage in world.plan.uses.get(&self.name).into_iter().flatten() {
            match usage {
                Use::Solidity(kind) if parse_scalar(kind, &text).is_err() => {
                    return Ok(Err(format!("{shown} is not a {kind}")));
                }
                Use::Solidity(_) => {}
                Use::Entity(kinds) => {
                    entity =
                        own_entity(&text, world).await?.filter(|it| kinds.contains(&Kind::of(*it)));
                    if entity.is_none() {
                        let noun = if kinds[0] == Kind::Actor {
                            "an account".to_owned()
                        } else {
                            kinds[0].to_string()
                        };
                        return Ok(Err(format!("{shown} is not {noun} that this run created")));
                    }
                }
            }
        }
        Ok(Ok(Captured { entity, value: Some(DynSolValue::String(text)), json }))
    }
}

/// An app can print any id, so one that this run's accounts did not make is no evidence.
async fn own_entity(text: &str, world: &World<'_>) -> Result<Option<Entity>, Outage> {
    let id = match Locator::parse(text.trim()) {
        Ok(Locator::Id(id)) => Some(id),
        Ok(alias) => world.ledger.account(alias).await?.map(|account| account.id),
        Err(_) => None,
    };
    Ok(id.and_then(|id| {
        world.history.created(id.0).or(world.actor_name(id).map(|_| Entity::Account(id)))
    }))
}

async fn created(kind: Kind, evidence: &Evidence<'_>, world: &World<'_>) -> Found {
    let made: Vec<_> =
        evidence.created.iter().copied().filter(|entity| Kind::of(*entity) == kind).collect();
    let [entity] = made[..] else {
        return Ok(Err(format!(
            "the step created {}",
            count(made.len(), kind.to_string().trim_start_matches("a "))
        )));
    };
    // A contract may have an address of its own besides its id's.
    let account = match entity {
        Entity::Contract(id) => world.ledger.account(id.account().into()).await?,
        _ => None,
    };
    Ok(Ok(Captured {
        entity: Some(entity),
        value: account.map(|it| DynSolValue::Address(it.evm_address.into())),
        json: None,
    }))
}

async fn logged(
    event: &EventKind,
    position: usize,
    evidence: &Evidence<'_>,
    world: &World<'_>,
) -> Found {
    let mut why = format!("the step emitted no {}", event.name());
    for values in evidence.logs.iter().filter_map(|log| event.decode(log)) {
        let Some(mut values) = values else {
            why =
                format!("its {} has other `indexed` parameters than this signature", event.name());
            continue;
        };
        let value = values.swap_remove(position);
        let entity = match value.as_address() {
            Some(address) => entity_at(address.into(), world).await?,
            None => None,
        };
        return Ok(Ok(Captured { entity, value: Some(value), json: None }));
    }
    Ok(Err(why))
}

pub async fn entity_at(address: Address, world: &World<'_>) -> Result<Option<Entity>, Outage> {
    match Locator::from(address) {
        Locator::Id(AccountId(0)) => Ok(None),
        Locator::Id(AccountId(number)) if world.ledger.token(TokenId(number)).await?.is_some() => {
            Ok(Some(Entity::Token(TokenId(number))))
        }
        locator => {
            Ok(world.ledger.account(locator).await?.map(|account| Entity::Account(account.id)))
        }
    }
}

impl Kind {
    pub fn of(entity: Entity) -> Self {
        match entity {
            Entity::Account(_) => Self::Actor,
            Entity::Token(_) => Self::Token,
            Entity::Topic(_) => Self::Topic,
            Entity::Contract(_) => Self::Contract,
            Entity::Schedule(_) => Self::Schedule,
        }
    }

    /// The entity of this kind that the receipt names.
    pub fn in_receipt(self, receipt: &Receipt) -> Option<Entity> {
        receipt.entities().find(|entity| Self::of(*entity) == self)
    }
}
