//! Fields that take a key.

use std::fmt;

use assay_ledger::{ContractId, Curve, TokenId};
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::refs::{ActorRef, KEY_TAG, Marked, NONE, Name, Ref};
use super::values::Whole;
use crate::diagnostic::Problem;
use crate::yaml::Spanned;

/// Two such actors can both sign within a transaction's 6,144 bytes.
pub(super) const MAX_KEYS: usize = 20;

/// Who holds one of a token's or a topic's keys: an actor, a contract, or `none`.
#[derive(Clone, Debug)]
pub enum KeyRef {
    None,
    Holder(Ref<ContractId>),
}

impl From<&ActorRef> for KeyRef {
    fn from(actor: &ActorRef) -> Self {
        Self::Holder(Ref::Named(actor.0.clone()))
    }
}

impl KeyRef {
    /// The name of the actor or the contract that holds it.
    pub fn holder(&self) -> Option<&Name> {
        match self {
            Self::Holder(holder) => holder.name(),
            Self::None => None,
        }
    }

    pub fn is_some(&self) -> bool {
        matches!(self, Self::Holder(_))
    }
}

impl<'de> Deserialize<'de> for KeyRef {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| match text {
            NONE => Ok(Self::None),
            _ => Ref::parse(text).map(Self::Holder),
        };
        deserializer.deserialize_newtype_struct(KEY_TAG, Marked::new(parse))
    }
}

/// What one of a token's or a topic's keys is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Admin,
    Supply,
    Kyc,
    Freeze,
    Pause,
    Wipe,
    FeeSchedule,
    Metadata,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Admin => "admin",
            Self::Supply => "supply",
            Self::Kyc => "KYC",
            Self::Freeze => "freeze",
            Self::Pause => "pause",
            Self::Wipe => "wipe",
            Self::FeeSchedule => "fee schedule",
            Self::Metadata => "metadata",
        })
    }
}

/// The keys of a token, a topic or a schedule that an operation may need.
#[derive(Debug)]
pub struct Authority {
    /// By its name, or by its number.
    pub entity: Ref<u64>,
    /// The first is the one that the operation is usually done with.
    pub roles: Vec<Role>,
}

impl Authority {
    pub(super) fn over_token(token: &Ref<TokenId>, roles: Vec<Role>) -> Option<Self> {
        Self::over(token, |id| id.0, roles)
    }

    pub(super) fn over<T>(
        entity: &Ref<T>,
        number: fn(&T) -> u64,
        roles: Vec<Role>,
    ) -> Option<Self> {
        let entity = match entity {
            Ref::Named(name) => Ref::Named(name.clone()),
            Ref::Literal(id) => Ref::Literal(number(id)),
        };
        Some(Self { entity, roles })
    }
}

/// The key of an account.
#[derive(Debug)]
pub(super) enum AccountKey {
    /// A new one.
    Single(Curve),
    /// Not yet checked to be an actor's name.
    Of(Name),
    Threshold(Threshold),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Threshold {
    pub threshold: Spanned<Whole<1>>,
    pub of: Vec<Spanned<ActorRef>>,
}

impl<'de> Deserialize<'de> for AccountKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = AccountKey;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("ecdsa, ed25519, or { threshold: 2, of: [a, b, c] }")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<AccountKey, E> {
                Ok(match text {
                    "ecdsa" => AccountKey::Single(Curve::Ecdsa),
                    "ed25519" => AccountKey::Single(Curve::Ed25519),
                    _ => AccountKey::Of(text.into()),
                })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<AccountKey, A::Error> {
                Threshold::deserialize(MapAccessDeserializer::new(map)).map(AccountKey::Threshold)
            }
        }

        deserializer.deserialize_any(Either)
    }
}

impl Threshold {
    /// How many of its members must sign.
    pub fn check(&self) -> Result<u32, Problem> {
        for (position, Spanned { value: member, span }) in
            self.of.iter().enumerate().take(MAX_KEYS + 1)
        {
            if self.of[..position].iter().any(|earlier| earlier.value == *member) {
                return Err(Problem::new(format!("`{member}` is listed twice"))
                    .at(*span)
                    .help("list each actor once"));
            }
        }
        let Spanned { value: Whole(threshold), span } = self.threshold;
        if threshold as usize > self.of.len() {
            let message = format!("{threshold} of {} keys can never sign", self.of.len());
            return Err(Problem::new(message)
                .at(span)
                .help("lower `threshold`, or list more actors in `of`"));
        }
        Ok(threshold as u32)
    }
}
