//! JSON that is written as YAML. Here, unlike elsewhere in a plan, the look of a value decides its type.
//!
//! It is kept as text, so that no number passes through a float.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Node, Value};

pub const JSON: &str = "$json";

#[derive(Clone, Debug, Deserialize)]
#[serde(rename = "$json")]
pub struct Json(pub String);

impl Node {
    pub(super) fn to_json(&self) -> String {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        match &self.value {
            Value::List(items) => {
                format!("[{}]", items.iter().map(Self::to_json).collect::<Vec<_>>().join(","))
            }
            Value::Map(entries) => {
                let entries = entries
                    .iter()
                    .map(|entry| format!("{}:{}", quoted(&entry.key), entry.value.to_json()));
                format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
            }
            Value::Scalar { text, plain: true }
                if serde_json::from_str::<&RawValue>(text).is_ok() =>
            {
                text.to_string()
            }
            Value::Scalar { text, .. } if !self.is_nothing() => quoted(text),
            _ => "null".to_owned(),
        }
    }
}
