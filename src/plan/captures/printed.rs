//! Picking a value out of what a program printed, answered or wrote.

use std::collections::HashMap;

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::plan::values::scalar;

#[derive(Debug)]
pub enum Picker {
    Json(JsonPath),
    Regex(Pattern),
}

/// What was picked out.
pub struct Picked {
    /// A JSON string's own text, or else what was written.
    pub text: String,
    /// The value as it was written, if it was picked out of JSON.
    pub json: Option<String>,
}

impl Picked {
    pub fn plain(text: &str) -> Self {
        Self { text: text.to_owned(), json: None }
    }
}

impl Picker {
    /// The error says what is missing, as the rest of a sentence about the text.
    pub fn pick(&self, text: &str) -> Result<Picked, String> {
        match self {
            Self::Regex(Pattern(regex)) => {
                let found = regex.captures(text).and_then(|groups| {
                    groups.get(1).or(groups.get(0).filter(|_| groups.len() == 1))
                });
                found
                    .map(|it| Picked::plain(it.as_str()))
                    .ok_or_else(|| format!("has no match for {regex}"))
            }
            Self::Json(path) => {
                let mut documents = documents_in(text).into_iter().rev().peekable();
                documents.peek().ok_or("is not JSON")?;
                documents
                    .find_map(|it| path.find(it))
                    .ok_or_else(|| format!("has nothing at {}", path.typed))
            }
        }
    }
}

/// Package managers and loggers print lines of their own around a script's JSON.
fn documents_in(text: &str) -> Vec<&RawValue> {
    if let Ok(whole) = serde_json::from_str(text) {
        return vec![whole];
    }
    let (mut documents, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
        let lines = match rest.starts_with(['{', '[']).then(|| stream.next()).flatten() {
            Some(Ok(document)) => {
                let after = &rest[stream.byte_offset()..];
                let ends_its_line = after.lines().next().is_none_or(|it| it.trim().is_empty());
                documents.extend(ends_its_line.then_some(document));
                rest = after;
                1
            }
            // What lies inside a broken document is no document of its own.
            Some(Err(error)) => error.line().saturating_sub(1).max(1),
            None => 1,
        };
        rest = rest.splitn(lines + 1, '\n').nth(lines).unwrap_or_default().trim_start();
    }
    documents
}

#[derive(Debug)]
pub struct Pattern(Regex);

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, |text| {
            // A `.` must not take the `\r` of a line's end.
            RegexBuilder::new(text).crlf(true).build().map(Self).map_err(|error| {
                let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
                format!("this is not a regular expression: {cause}; put it in single quotes, and use no look-around")
            })
        })
    }
}

/// Such as `$.rows[0]["the id"]`. Numbers are never parsed, so that they stay exact.
#[derive(Debug)]
pub struct JsonPath {
    typed: String,
    members: Vec<String>,
}

impl<'de> Deserialize<'de> for JsonPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, |text| match members(text.trim()) {
            Some(members) => Ok(Self { typed: text.to_owned(), members }),
            None => Err(format!("`{text}` is not a path to one value; write it like $.rows[0].id")),
        })
    }
}

fn members(path: &str) -> Option<Vec<String>> {
    let (mut rest, mut members) = (path.strip_prefix('$')?, Vec::new());
    while !rest.is_empty() {
        let member;
        (member, rest) = match rest.split_at_checked(2).unwrap_or_default() {
            ("['", quoted) => quoted.split_once("']")?,
            ("[\"", quoted) => quoted.split_once("\"]")?,
            _ if rest.starts_with('[') => {
                rest[1..].split_once(']').filter(|it| it.0.parse::<usize>().is_ok())?
            }
            _ => {
                let name = rest.strip_prefix('.')?;
                Some(name.split_at(name.find(['.', '[']).unwrap_or(name.len())))
                    .filter(|it| !matches!(it.0, "" | "*"))?
            }
        };
        members.push(member.to_owned());
    }
    Some(members)
}

impl JsonPath {
    /// Null counts as nothing.
    fn find(&self, document: &RawValue) -> Option<Picked> {
        let found = self.members.iter().try_fold(document, |value, member| {
            match value.get().starts_with('[') {
                true => serde_json::from_str::<Vec<&RawValue>>(value.get())
                    .ok()?
                    .get(member.parse::<usize>().ok()?)
                    .copied(),
                false => serde_json::from_str::<HashMap<String, &RawValue>>(value.get())
                    .ok()?
                    .remove(member),
            }
        })?;
        let json = found.get();
        let text = serde_json::from_str(json).unwrap_or_else(|_| Some(json.to_owned()))?;
        Some(Picked { text, json: Some(json.to_owned()) })
    }
}
