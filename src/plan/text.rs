//! Text in which `${name}` stands for something that is known only once the plan runs.

use std::fmt::{self, Display};

use serde::{Deserialize, Deserializer};

use super::refs::{Kind, Marked};
use crate::runner::World;

pub(crate) const TEXT_TAG: &str = "$text";

/// What may follow a name and a dot, and the kinds of name that have it.
pub(super) const FIELDS: [(&str, &[Kind]); 6] = [
    ("accountId", &[Kind::Actor, Kind::Contract, Kind::Address]),
    ("evmAddress", &[Kind::Actor, Kind::Contract, Kind::Token, Kind::Schedule, Kind::Address]),
    ("tokenId", &[Kind::Token, Kind::Address]),
    ("topicId", &[Kind::Topic]),
    ("contractId", &[Kind::Contract, Kind::Address]),
    ("scheduleId", &[Kind::Schedule]),
];

/// As it was typed, with at least `LEAST` bytes.
#[derive(Clone, Debug, Default)]
pub struct Text<const LEAST: usize = 1>(String);

/// Text that may be empty.
pub type Memo = Text<0>;

impl<'de, const LEAST: usize> Deserialize<'de> for Text<LEAST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| match text.len() < LEAST {
            true => Err("this text is empty; write something here".to_owned()),
            false => Ok(Self(text.to_owned())),
        };
        deserializer.deserialize_newtype_struct(TEXT_TAG, Marked::new(parse))
    }
}

impl<const LEAST: usize> Text<LEAST> {
    pub fn typed(&self) -> &str {
        &self.0
    }

    pub fn fill(&self, world: &World<'_>) -> String {
        fill(&self.0, world, |value| value)
    }
}

impl<const LEAST: usize> Display for Text<LEAST> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Piece<'a> {
    Literal(&'a str),
    Value {
        name: &'a str,
        field: Option<&'a str>,
    },
    /// A `${` without its `}`.
    Unclosed,
}

pub fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let piece;
        (piece, text) = if let Some(rest) = text.strip_prefix("$${") {
            (Piece::Literal("${"), rest)
        } else if let Some(rest) = text.strip_prefix("${") {
            rest.split_once('}')
                .map_or((Piece::Unclosed, ""), |(inside, rest)| (value(inside), rest))
        } else {
            let end = text
                .find("${")
                .map_or(text.len(), |at| at - usize::from(text[..at].ends_with('$')));
            (Piece::Literal(Some(&text[..end]).filter(|it| !it.is_empty())?), &text[end..])
        };
        Some(piece)
    })
}

fn value(inside: &str) -> Piece<'_> {
    let is_field = |(_, field): &(&str, &str)| FIELDS.iter().any(|known| known.0 == *field);
    match inside.trim().rsplit_once('.').filter(is_field) {
        Some((name, field)) => Piece::Value { name, field: Some(field) },
        None => Piece::Value { name: inside.trim(), field: None },
    }
}

/// `encode` turns each value into what stands for it in this kind of text.
pub fn fill(text: &str, world: &World<'_>, mut encode: impl FnMut(String) -> String) -> String {
    let mut filled = String::new();
    for piece in pieces(text) {
        match piece {
            Piece::Literal(literal) => filled += literal,
            Piece::Value { name, field } => filled += &encode(world.text_of(name, field)),
            Piece::Unclosed => {}
        }
    }
    filled
}
