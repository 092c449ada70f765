//! JSON that is written as YAML. Here, unlike elsewhere in a plan, the look of a value decides its type.

use serde::{Deserialize, Deserializer};

use super::{Node, Value};

pub(super) const JSON: &str = "$json";

#[derive(Clone, Debug)]
pub struct Json(pub serde_json::Value);

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename = "$json")]
        struct Marked(serde_json::Value);

        Ok(Self(Marked::deserialize(deserializer)?.0))
    }
}

impl Json {
    /// Whether `whole` has all of this. An object may have further keys; a list may not have further items.
    pub fn is_within(&self, whole: &serde_json::Value) -> bool {
        is_within(&self.0, whole)
    }
}

fn is_within(part: &serde_json::Value, whole: &serde_json::Value) -> bool {
    use serde_json::Value::{Array, Number, Object};
    match (part, whole) {
        (Object(part), Object(whole)) => part
            .iter()
            .all(|(key, part)| whole.get(key).is_some_and(|whole| is_within(part, whole))),
        (Array(part), Array(whole)) => {
            part.len() == whole.len()
                && part.iter().zip(whole).all(|(part, whole)| is_within(part, whole))
        }
        (Number(part), Number(whole)) if part.is_f64() || whole.is_f64() => {
            part.as_f64() == whole.as_f64()
        }
        _ => part == whole,
    }
}

impl Node {
    pub(super) fn to_json(&self) -> serde_json::Value {
        match &self.value {
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(entries) => {
                entries.iter().map(|entry| (&*entry.key, entry.value.to_json())).collect()
            }
            Value::Scalar { text, plain } if !self.is_nothing() => serde_json::from_str(text)
                .ok()
                .filter(|_| *plain)
                .unwrap_or_else(|| (**text).into()),
            _ => serde_json::Value::Null,
        }
    }
}
