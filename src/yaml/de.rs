//! Reads serde types from the tree. The type, not the look of the text, decides what a value is.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::rc::Rc;

use serde::de::value::SeqDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer};

use super::json::JSON;
use super::{Entry, Node, Value};
use crate::diagnostic::Problem;
use crate::source::Span;

const SPANNED: &str = "$spanned";
/// The name of the newtype that a plan's free text is read as.
const TEXT: &str = "$text";
/// The keys of a plan whose values are free text, though they are not read as [`TEXT`].
const PLAN_TEXT_KEYS: [&str; 2] = ["regex", "reverts"];
/// The keys of a recipe or a validator's file whose values, or their items, are free text.
const RECIPE_TEXT_KEYS: [&str; 7] =
    ["command", "commands", "args", "env", "pattern", "contains", "visibleText"];

/// A scalar that was read as a newtype whose name starts with `$`. This is how a plan learns of
/// every name that a step uses, without each kind of step having to list them.
#[derive(Clone, Debug)]
pub struct Mark {
    pub tag: &'static str,
    pub text: Rc<str>,
    pub span: Span,
}

impl Node {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        self.read_marking(&mut Vec::new())
    }

    pub fn read_marking<T: DeserializeOwned>(&self, marks: &mut Vec<Mark>) -> Result<T, Problem> {
        Reader { node: self, marks: &RefCell::new(marks), warnings: None }.seed(PhantomData)
    }

    /// Takes a blank for an empty list, and only warns of an unknown key that can do no harm.
    pub fn read_leniently<T: DeserializeOwned>(
        &self,
        warnings: &mut Vec<String>,
    ) -> Result<T, Problem> {
        let (mut marks, found) = (Vec::new(), RefCell::default());
        let value = Reader { node: self, marks: &RefCell::new(&mut marks), warnings: Some(&found) }
            .seed(PhantomData);
        warnings.extend(found.into_inner());
        value
    }
}

impl Entry {
    /// The key, as a value that can be read like any other.
    pub fn key_node(&self) -> Node {
        let value = Value::Scalar { text: self.key.clone(), plain: self.is_key_plain };
        Node { span: self.key_span, value, surroundings: None }
    }
}

/// A value, and where it was written.
#[derive(Clone, Debug)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Spanned<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Parts<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Parts<T> {
            type Value = Spanned<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a value from a plan")
            }

            fn visit_map<A: de::MapAccess<'de>>(
                self,
                mut parts: A,
            ) -> Result<Spanned<T>, A::Error> {
                let ((line, column, length), value) =
                    parts.next_entry()?.ok_or(de::Error::missing_field("span"))?;
                Ok(Spanned { value, span: Span { line, column, length } })
            }
        }

        deserializer.deserialize_newtype_struct(SPANNED, Parts(PhantomData))
    }
}

impl de::Error for Problem {
    fn custom<T: Display>(message: T) -> Self {
        // serde carries only text, so a remedy rides after a semicolon.
        let text = message.to_string();
        match text.rsplit_once("; ") {
            Some((cause, help)) => Self::new(cause).help(help),
            None => Self::new(text),
        }
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("`{field}` is missing")).help(format!("add `{field}:` here"))
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::new(format!("unknown key `{field}`")).suggest(field, expected.iter().copied())
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::new(format!("`{variant}` is not a choice here"))
            .suggest(variant, expected.iter().copied())
    }
}

#[derive(Clone, Copy)]
struct Reader<'a, 'm> {
    node: &'a Node,
    marks: &'a RefCell<&'m mut Vec<Mark>>,
    /// `None` unless it is lenient.
    warnings: Option<&'a RefCell<Vec<String>>>,
}

impl<'a> Reader<'a, '_> {
    fn of(self, node: &'a Node) -> Self {
        Self { node, ..self }
    }

    fn seed<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Problem> {
        seed.deserialize(self).map_err(|problem| problem.at(self.node.span))
    }
}

impl<'de> Deserializer<'de> for Reader<'_, '_> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.node.value {
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
            _ => self.deserialize_str(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_str(self.node.text()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let text = self.node.text()?;
        let not_boolean =
            |_| Problem::new(format!("`{text}` is not a boolean")).help("write true or false");
        visitor.visit_bool(text.to_lowercase().parse().map_err(not_boolean)?)
    }

    /// A key that is there has a value: leaving it blank is an error, not a way to leave it out.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        if name == SPANNED {
            return visitor.visit_map(SpanAndValue(self));
        }
        if name == TEXT {
            self.node.check_text()?;
        }
        if name == JSON {
            self.node.check_json()?;
            let json = self.node.to_json();
            self.marks.borrow_mut().push(Mark {
                tag: JSON,
                text: json.as_str().into(),
                span: self.node.span,
            });
            return visitor.visit_newtype_struct(json.into_deserializer());
        }
        if let (true, Value::Scalar { text, .. }) = (name.starts_with('$'), &self.node.value) {
            self.marks.borrow_mut().push(Mark {
                tag: name,
                text: text.clone(),
                span: self.node.span,
            });
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let is_empty = self.warnings.is_some() && self.node.is_nothing();
        let items = if is_empty { &[] } else { self.node.items()? };
        visitor.visit_seq(Items { reader: self, rest: items.iter() })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_map(Entries { reader: self, rest: self.node.entries()? })
    }

    /// Unless read leniently, every struct refuses keys that it does not know, whether or not it asks to.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        for entry in self.node.entries()?.iter().filter(|entry| !fields.contains(&&*entry.key)) {
            let warnings = self.warnings.ok_or_else(|| entry.unknown(fields.iter().copied()))?;
            warnings.borrow_mut().extend(super::lenient::pass_over(entry, fields)?);
        }
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_enum(self.node.text()?.into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char bytes byte_buf unit unit_struct tuple
        tuple_struct identifier
    }
}

struct Items<'a, 'm> {
    reader: Reader<'a, 'm>,
    rest: std::slice::Iter<'a, Node>,
}

impl<'de> de::SeqAccess<'de> for Items<'_, '_> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        self.rest.next().map(|item| self.reader.of(item).seed(seed)).transpose()
    }
}

struct Entries<'a, 'm> {
    reader: Reader<'a, 'm>,
    rest: &'a [Entry],
}

impl<'de> de::MapAccess<'de> for Entries<'_, '_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        let read = |entry: &Entry| Reader { node: &entry.key_node(), ..self.reader }.seed(seed);
        self.rest.first().map(read).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        let entry = self.rest.split_off_first().expect("serde asks for a value only after its key");
        let is_recipe = self.reader.warnings.is_some();
        let text_keys: &[&str] = if is_recipe { &RECIPE_TEXT_KEYS } else { &PLAN_TEXT_KEYS };
        if text_keys.contains(&&*entry.key) {
            entry.value.check_texts()?;
        }
        self.reader.of(&entry.value).seed(seed)
    }
}

/// Presents a node as a map of one entry: its span is the key, and the node is the value.
struct SpanAndValue<'a, 'm>(Reader<'a, 'm>);

impl<'de> de::MapAccess<'de> for SpanAndValue<'_, '_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        let Span { line, column, length } = self.0.node.span;
        seed.deserialize(SeqDeserializer::new([line, column, length].into_iter())).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        self.0.seed(seed)
    }
}
