//! Fields that name something: by a name from the plan, or by its id on the ledger.

use std::fmt::{self, Debug, Display};
use std::marker::PhantomData;
use std::sync::Arc;

use assay_ledger::{Address, ContractId, IdError, Locator, ScheduleId, TokenId, TopicId};
use serde::de::Visitor;
use serde::{Deserialize, Deserializer};

use super::values::scalar;

/// An actor's name or a step's id. They share one namespace.
pub type Name = Arc<str>;

pub const OPERATOR: &str = "operator";
/// In a field that takes a key, it says that there is no such key.
pub(super) const NONE: &str = "none";

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An actor, or the operator.
    Actor,
    Token,
    Topic,
    Contract,
    Schedule,
    /// A captured address, which may be of any of those.
    Address,
    /// Any other of an event's arguments.
    Value,
    /// Captured text, which is checked for what the plan takes it for.
    Text,
    /// A step that creates nothing.
    Step,
    /// A step that would create something, but is expected to fail.
    Refused,
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Actor => "an actor",
            Self::Token => "a token",
            Self::Topic => "a topic",
            Self::Contract => "a contract",
            Self::Schedule => "a schedule",
            Self::Address => "a captured address",
            Self::Value => "a captured value",
            Self::Text => "captured text",
            Self::Step => "a step that creates nothing",
            Self::Refused => "a step that is expected to fail",
        })
    }
}

/// What a field can name. Reading the field marks it with `TAG`, and the loader checks every mark.
pub trait Referent: Sized + Clone + Debug + Display {
    const TAG: &'static str;

    fn parse(text: &str) -> Result<Self, IdError>;
}

const ACTOR_TAG: &str = "$actor";
pub(super) const KEY_TAG: &str = "$key";

/// The kinds of name that fit a field with this tag.
pub(super) fn kinds_for(tag: &str) -> &'static [Kind] {
    match tag {
        Locator::TAG | KEY_TAG => &[Kind::Actor, Kind::Contract, Kind::Address],
        TokenId::TAG => &[Kind::Token, Kind::Address],
        TopicId::TAG => &[Kind::Topic],
        // A token answers calls at its address too.
        ContractId::TAG => &[Kind::Contract, Kind::Token, Kind::Address],
        ScheduleId::TAG => &[Kind::Schedule],
        _ => &[Kind::Actor],
    }
}

impl Referent for Locator {
    const TAG: &'static str = "$account";

    fn parse(text: &str) -> Result<Self, IdError> {
        if text.starts_with("0x") {
            Address::parse_checksummed(text).map(Self::from)
        } else {
            text.parse().map(Self::Id)
        }
    }
}

macro_rules! referent_by_id {
    ($($id:ident: $tag:literal),*) => {$(
        impl Referent for $id {
            const TAG: &'static str = $tag;

            fn parse(text: &str) -> Result<Self, IdError> {
                text.parse()
            }
        }
    )*};
}
referent_by_id!(TokenId: "$token", TopicId: "$topic", ContractId: "$contract", ScheduleId: "$schedule");

/// Whether text is meant as an id or an address, well formed or not.
pub(super) fn is_literal(text: &str) -> bool {
    text.starts_with("0x") || (text.starts_with(|c: char| c.is_ascii_digit()) && text.contains('.'))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ref<T> {
    Named(Name),
    Literal(T),
}

pub type AccountRef = Ref<Locator>;

impl<T: Referent> Ref<T> {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        match is_literal(text) {
            true => T::parse(text)
                .map(Self::Literal)
                .map_err(|error| format!("`{text}` is not a valid id; {error}")),
            false => Ok(Self::Named(text.into())),
        }
    }
}

impl<T> Ref<T> {
    pub fn name(&self) -> Option<&Name> {
        match self {
            Self::Named(name) => Some(name),
            Self::Literal(_) => None,
        }
    }
}

impl<'de, T: Referent> Deserialize<'de> for Ref<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(T::TAG, Marked::new(Self::parse))
    }
}

impl<T: Display> Display for Ref<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Literal(id) => id.fmt(f),
        }
    }
}

/// Someone whose key the run holds: an actor, or the operator.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ActorRef(pub Name);

impl ActorRef {
    pub fn operator() -> Self {
        Self(OPERATOR.into())
    }

    pub fn is_operator(&self) -> bool {
        &*self.0 == OPERATOR
    }

    pub fn account(&self) -> AccountRef {
        Ref::Named(self.0.clone())
    }
}

impl<'de> Deserialize<'de> for ActorRef {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| match is_literal(text) {
            true => {
                Err(format!("assay has no key for {text}; write an actor's name, or `operator`"))
            }
            false => Ok(Self(text.into())),
        };
        deserializer.deserialize_newtype_struct(ACTOR_TAG, Marked::new(parse))
    }
}

impl Display for ActorRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(super) struct Marked<F, T>(F, PhantomData<T>);

impl<F, T> Marked<F, T> {
    pub fn new(parse: F) -> Self {
        Self(parse, PhantomData)
    }
}

impl<'de, T, F: FnOnce(&str) -> Result<T, String>> Visitor<'de> for Marked<F, T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a name or an id")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        scalar(deserializer, self.0)
    }
}
