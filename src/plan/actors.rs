//! The `actors` of a plan.

use std::collections::HashMap;
use std::fmt;

use assay_ledger::{ActorSpec, Curve, Hbar, KeySpec, RunMemo};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::refs::{ActorRef, Kind, Name};
use super::scope::Scope;
use super::values::{HbarBalance, Whole};
use crate::diagnostic::Problem;
use crate::source::Span;
use crate::yaml::{Entry, Node, Spanned};

const DEFAULT_BALANCE: Hbar = Hbar::whole(5);
const MAX_ACTORS: usize = RunMemo::MAX_KEYS as usize;
/// Two such actors can both sign within a transaction's 6,144 bytes.
const MAX_KEYS: usize = 20;
/// Each threshold is one of the 15 levels that a Hedera key may have, and its single keys another.
const MAX_LEVELS: usize = 14;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    /// The HBAR that it starts with.
    fund_hbar: Option<HbarBalance>,
    key: Option<Key>,
    /// How many tokens it accepts without associating first; -1 for any number.
    #[serde(default)]
    max_auto_associations: Whole<-1, 5000>,
    /// Whether it must sign for what it receives.
    #[serde(default)]
    receiver_sig_required: bool,
}

#[derive(Debug)]
enum Key {
    Single(Curve),
    Threshold(Threshold),
}

#[derive(Debug, Deserialize)]
struct Threshold {
    threshold: Spanned<Whole<1>>,
    of: Vec<Spanned<ActorRef>>,
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Key;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("ecdsa, ed25519, or { threshold: 2, of: [a, b, c] }")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Key, E> {
                match text {
                    "ecdsa" => Ok(Key::Single(Curve::Ecdsa)),
                    "ed25519" => Ok(Key::Single(Curve::Ed25519)),
                    _ => Err(E::unknown_variant(text, &["ecdsa", "ed25519"])),
                }
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Key, A::Error> {
                Threshold::deserialize(MapAccessDeserializer::new(map)).map(Key::Threshold)
            }
        }

        deserializer.deserialize_any(Either)
    }
}

/// The actors' names and what their accounts must be, in the order written.
pub(super) fn read(node: &Node, scope: &mut Scope) -> Result<(Vec<Name>, Vec<ActorSpec>), Problem> {
    let entries = node.entries()?;
    if entries.len() > MAX_ACTORS {
        return Err(Problem::new(format!("a plan has at most {MAX_ACTORS} actors"))
            .at(node.span)
            .help("split the plan"));
    }
    // All names come first, since a threshold may name an actor below it.
    let names = entries.iter().map(|entry| declare(entry, scope)).collect::<Result<Vec<_>, _>>()?;
    let positions: HashMap<&str, usize> = names.iter().map(|name| &**name).zip(0..).collect();

    let specs = entries.iter().map(|entry| {
        if let Some(key) = entry.value.get("key").and_then(|key| key.entries().ok()) {
            let known = ["threshold", "of"];
            key.iter()
                .find(|it| !known.contains(&&*it.key))
                .map_or(Ok(()), |it| Err(it.unknown(known)))?;
        }
        let fields: Fields = scope.read(&entry.value)?;
        Ok(ActorSpec {
            balance: fields.fund_hbar.map_or(DEFAULT_BALANCE, |amount| amount.0),
            key: match fields.key.unwrap_or(Key::Single(Curve::Ecdsa)) {
                Key::Single(curve) => KeySpec::Single(curve),
                Key::Threshold(threshold) => threshold.spec(&positions)?,
            },
            max_auto_associations: fields.max_auto_associations.0 as i32,
            receiver_sig_required: fields.receiver_sig_required,
            owns_contracts: false,
        })
    });
    let specs = specs.collect::<Result<Vec<_>, Problem>>()?;
    for (index, entry) in entries.iter().enumerate() {
        check_key_size(&specs, &mut vec![index], &mut 0, entry.key_span)?;
    }
    Ok((names, specs))
}

fn declare(entry: &Entry, scope: &mut Scope) -> Result<Name, Problem> {
    let name: Name = (*entry.key).into();
    let is_word = name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'));
    if !is_word || !name.starts_with(char::is_alphabetic) {
        return Err(Problem::new(format!("`{name}` cannot be an actor's name"))
            .at(entry.key_span)
            .help("start with a letter, and use only letters, digits, `-` and `_`"));
    }
    scope.define(&name, Kind::Actor, entry.key_span)?;
    Ok(name)
}

impl Threshold {
    fn spec(&self, positions: &HashMap<&str, usize>) -> Result<KeySpec, Problem> {
        let mut of = Vec::new();
        for Spanned { value: member, span } in self.of.iter().take(MAX_KEYS + 1) {
            let refuse = |why: &str| {
                Problem::new(format!("`{member}` {why}")).at(*span).help("list each actor once")
            };
            match positions.get(&*member.0) {
                Some(position) if of.contains(position) => return Err(refuse("is listed twice")),
                Some(&position) => of.push(position),
                None => {
                    return Err(refuse("cannot be part of an actor's key").help("list only actors"));
                }
            }
        }
        let Spanned { value: Whole(threshold), span } = self.threshold;
        if threshold as usize > self.of.len() {
            let message = format!("{threshold} of {} keys can never sign", self.of.len());
            return Err(Problem::new(message)
                .at(span)
                .help("lower `threshold`, or list more actors in `of`"));
        }
        Ok(KeySpec::Threshold { threshold: threshold as u32, of })
    }
}

/// Walks the key of the last actor on `path`, counting its single keys.
fn check_key_size(
    specs: &[ActorSpec],
    path: &mut Vec<usize>,
    keys: &mut usize,
    span: Span,
) -> Result<(), Problem> {
    let refuse = |why: String| {
        Err(Problem::new(format!("this actor's key {why}")).at(span).help("change its `of` list"))
    };
    let KeySpec::Threshold { of, .. } = &specs[path[path.len() - 1]].key else {
        *keys += 1;
        return if *keys > MAX_KEYS {
            refuse(format!("holds more than {MAX_KEYS} keys"))
        } else {
            Ok(())
        };
    };
    if path.len() > MAX_LEVELS {
        return refuse(format!("is nested more than {MAX_LEVELS} deep"));
    }
    for member in of {
        if path.contains(member) {
            return refuse("goes round in a circle".to_owned());
        }
        path.push(*member);
        check_key_size(specs, path, keys, span)?;
        path.pop();
    }
    Ok(())
}
