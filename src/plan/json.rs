//! JSON from a plan with its values filled in, to send or to look for.

use std::collections::HashMap;
use std::fmt::{self, Display};

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_with::{Map, serde_as};

use super::assertions::cannot_fail;
use super::text::{Piece, fill, pieces};
use crate::diagnostic::Problem;
use crate::runner::World;
use crate::source::{Span, shortened};
use crate::yaml::Json;

/// How much of a value that differs a report shows.
const SHOWN_CHARS: usize = 200;

/// Numbers are kept as text, so that none passes through a float.
#[derive(Debug)]
pub enum Filled {
    Object(Vec<(String, Filled)>),
    List(Vec<Filled>),
    Text(String),
    /// A number, a boolean or null.
    Bare(String),
    /// A captured value that was not JSON, and so has no type there. It is sent as text, and it matches
    /// that text, and the number or the boolean that is written so.
    Untyped(String),
}

/// An object's members, in the order written.
#[serde_as]
#[derive(Deserialize)]
struct Members(#[serde_as(as = "Map<_, _>")] Vec<(String, Box<RawValue>)>);

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Option<T> {
    serde_json::from_str(text).ok()
}

/// Fails if any object would have all of it.
pub(super) fn check_pattern(json: &Json, key: &str, span: Span) -> Result<(), Problem> {
    if json.0 == "{}" {
        let help =
            format!("write the keys and values that it must have, like `{key}: {{ kind: sale }}`");
        return Err(cannot_fail(
            span,
            &format!("every JSON object has all of `{key}: {{}}`"),
            &help,
        ));
    }
    Ok(())
}

impl Filled {
    pub fn new(json: &Json, world: &World<'_>) -> Self {
        Self::read(&json.0, Some(world))
    }

    /// Without a world, a `${…}` is text like any other.
    fn read(json: &str, world: Option<&World<'_>>) -> Self {
        let filled = |text: String| match world {
            Some(world) => fill(&text, world, |value| value),
            None => text,
        };
        if let Some(Members(members)) = parse(json) {
            let member =
                |(key, value): (_, Box<RawValue>)| (filled(key), Self::read(value.get(), world));
            return Self::Object(members.into_iter().map(member).collect());
        }
        if let Some(items) = parse::<Vec<&RawValue>>(json) {
            return Self::List(items.iter().map(|item| Self::read(item.get(), world)).collect());
        }
        let Some(text) = parse::<String>(json) else { return Self::Bare(json.to_owned()) };
        if let Some(world) = world
            && let [Piece::Value { name, field: None }] = pieces(&text).collect::<Vec<_>>()[..]
        {
            return match world.captured_json(name) {
                Some(json) => Self::read(&json, None),
                None => Self::Untyped(world.text_of(name, None)),
            };
        }
        Self::Text(filled(text))
    }

    /// Where `whole` does not have all of this, in words. An object may have further keys, and a list may
    /// not have further items.
    pub fn difference(&self, whole: &str) -> Option<String> {
        match parse::<&RawValue>(whole) {
            Some(whole) => self.difference_at("$", whole.get()),
            None => Some("it is not JSON".to_owned()),
        }
    }

    fn difference_at(&self, path: &str, found: &str) -> Option<String> {
        let is_text = |text: &String| parse::<String>(found).as_ref() == Some(text);
        let is_bare = |bare: &String| {
            bare == found || number(bare).is_some_and(|it| Some(it) == number(found))
        };
        let matches = match self {
            Self::Object(members) => match parse::<HashMap<String, &RawValue>>(found) {
                Some(found) => {
                    return members.iter().find_map(|(key, member)| match found.get(key) {
                        Some(value) => member.difference_at(&format!("{path}.{key}"), value.get()),
                        None => Some(format!("it has no {path}.{key}")),
                    });
                }
                None => false,
            },
            Self::List(items) => match parse::<Vec<&RawValue>>(found) {
                Some(found) if found.len() == items.len() => {
                    let mut pairs = items.iter().zip(found).enumerate();
                    return pairs.find_map(|(position, (item, value))| {
                        item.difference_at(&format!("{path}[{position}]"), value.get())
                    });
                }
                _ => false,
            },
            Self::Text(text) => is_text(text),
            Self::Bare(bare) => is_bare(bare),
            Self::Untyped(text) => is_text(text) || (!found.starts_with('"') && is_bare(text)),
        };
        (!matches).then(|| format!("{path} is {}, and not {self}", shortened(found, SHOWN_CHARS)))
    }
}

/// A JSON number's sign and significant digits, and the power of ten that they are multiplied by.
fn number(text: &str) -> Option<(String, i64)> {
    parse::<&RawValue>(text)?;
    let (sign, text) = text.split_at(usize::from(text.starts_with('-')));
    if !text.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let power = i64::from(exponent.parse::<i32>().ok()?) + whole.len() as i64
        - digits.trim_end_matches('0').len() as i64;
    Some(match digits.trim_matches('0') {
        "" => (String::new(), 0),
        significant => (format!("{sign}{significant}"), power),
    })
}

/// As JSON.
impl Display for Filled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| serde_json::Value::from(text);
        match self {
            Self::Object(members) => {
                let members = members.iter().map(|(key, value)| format!("{}:{value}", quoted(key)));
                write!(f, "{{{}}}", members.collect::<Vec<_>>().join(","))
            }
            Self::List(items) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(","))
            }
            Self::Text(text) | Self::Untyped(text) => quoted(text).fmt(f),
            Self::Bare(bare) => f.write_str(bare),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_difference_is_named_by_its_path() {
        let wanted = Filled::read(r#"{"a":1.50,"b":[true,{"c":"5"}]}"#, None);
        for (found, difference) in [
            (r#"{"x":0,"b":[true,{"c":"5","d":1}],"a":15e-1}"#, None),
            (r#"{"a":"1.50"}"#, Some(r#"$.a is "1.50", and not 1.50"#)),
            (r#"{"a":1.5}"#, Some("it has no $.b")),
            (r#"{"a":1.5,"b":[true]}"#, Some(r#"$.b is [true], and not [true,{"c":"5"}]"#)),
            (r#"{"a":1.5,"b":[true,{"c":5}]}"#, Some(r#"$.b[1].c is 5, and not "5""#)),
            ("a: 1.5", Some("it is not JSON")),
        ] {
            assert_eq!(wanted.difference(found).as_deref(), difference, "{found}");
        }
    }
}
