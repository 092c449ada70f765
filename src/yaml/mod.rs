//! YAML as a plan needs it: every value keeps its place, and the text that was typed.

mod ambiguity;
mod cursor;
mod de;
mod json;
mod lenient;
mod parse;

use std::rc::Rc;

pub use de::Spanned;
pub use json::{JSON, Json};
pub use parse::parse;

use self::ambiguity::{COMMA_HELP, Surroundings};
use crate::diagnostic::Problem;
use crate::source::Span;

/// A value. Aliases share their anchor's contents, and merge keys have been applied.
#[derive(Clone, Debug)]
pub struct Node {
    pub span: Span,
    value: Value,
    surroundings: Option<Rc<Surroundings>>,
}

#[derive(Clone, Debug)]
enum Value {
    /// Nothing was typed, as in `bob:`.
    Blank,
    /// `plain` is false if it was quoted.
    Scalar {
        text: Rc<str>,
        plain: bool,
    },
    List(Rc<[Node]>),
    Map(Rc<[Entry]>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Rc<str>,
    pub key_span: Span,
    pub value: Node,
    /// Whether it came through a merge key.
    pub merged: bool,
    /// It is false if the key was quoted.
    is_key_plain: bool,
}

impl Node {
    /// Blank, or YAML's null. In a text field those spellings are text like any other.
    pub fn is_nothing(&self) -> bool {
        match &self.value {
            Value::Blank => true,
            Value::Scalar { text, plain: true } => {
                matches!(&**text, "~" | "null" | "Null" | "NULL")
            }
            _ => false,
        }
    }

    pub fn text(&self) -> Result<&str, Problem> {
        match &self.value {
            Value::Scalar { text, .. } => Ok(text),
            Value::Blank => Err(self.mismatch("a value")),
            _ => Err(self.mismatch("a single value").help("if this is text, put it in quotes")),
        }
    }

    pub fn items(&self) -> Result<&[Node], Problem> {
        match &self.value {
            Value::List(items) => {
                self.check_no_split_number()?;
                Ok(items)
            }
            _ => Err(self.mismatch("a list").help("start each item with `- `, or write `[a, b]`")),
        }
    }

    /// Nothing counts as a map without entries.
    pub fn entries(&self) -> Result<&[Entry], Problem> {
        match &self.value {
            Value::Map(entries) => Ok(entries),
            _ if self.is_nothing() => Ok(&[]),
            _ => Err(self
                .mismatch("`key: value` pairs")
                .help("check the indentation, and the space after each colon")),
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        let Value::Map(entries) = &self.value else { return None };
        entries.iter().find(|entry| &*entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    fn mismatch(&self, expected: &str) -> Problem {
        let found = match &self.value {
            Value::Blank => "nothing",
            Value::Scalar { .. } => "a single value",
            Value::List(_) => "a list",
            Value::Map(_) => "`key: value` pairs",
        };
        Problem::new(format!("expected {expected}, found {found}")).at(self.span)
    }
}

impl Entry {
    /// The error for a key that is none of `known`.
    pub fn unknown<'a>(&self, known: impl IntoIterator<Item = &'a str>) -> Problem {
        let problem = Problem::new(format!("unknown key `{}`", self.key)).at(self.key_span);
        let problem = problem.suggest(&self.key, known);
        match self.value.value {
            // `{ hbar: 1,000 }` and `{ message: hi, bob }` end up here.
            Value::Blank if !problem.help.as_ref().is_some_and(|help| help.ends_with('?')) => {
                problem.help(COMMA_HELP)
            }
            _ => problem,
        }
    }
}
