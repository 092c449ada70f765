//! Builds the tree from the parser's events, within the limits on nesting and expansion.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::ambiguity::Surroundings;
use super::cursor::Cursor;
use super::{Entry, Node, Value};
use crate::diagnostic::Problem;
use crate::source::Span;

const MAX_DEPTH: usize = 64;
/// Keys, items, lists and maps all count. A plan of 100,000 steps has about 1,000,000.
const MAX_VALUES: usize = 2_000_000;
/// The parser reads all of a `{ }` or a `[ ]` into memory before it reports the first value in it.
/// This bounds that, which [`MAX_VALUES`] would do too late.
const MAX_SEPARATORS: usize = 2_000_000;
/// The most that a file may weigh with every alias written out.
const MAX_WEIGHT: usize = 64 << 20;
/// A value weighs this, and the bytes of its text.
const NODE_WEIGHT: usize = 8;

pub fn parse(text: &str) -> Result<Node, Problem> {
    let separators = text.bytes().filter(|byte| matches!(byte, b',' | b':' | b'[' | b'{'));
    if separators.count() > MAX_SEPARATORS {
        return Err(too_many(MAX_SEPARATORS, "commas, colons and opening brackets"));
    }
    refuse_control_characters(text)?;
    let mut builder = Builder {
        text,
        parser: Parser::new_from_str(text),
        cursor: Cursor::new(text),
        event_end: Marker::default(),
        anchors: HashMap::new(),
        values: 0,
        weight: 0,
        deepest: 0,
    };
    let mut document: Option<Node> = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => {
                return document.ok_or_else(|| {
                    Problem::new("the file is empty")
                        .help("check that it was saved; a plan needs `actors` and `steps`")
                });
            }
            (
                Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd | Event::Nothing,
                _,
            ) => {}
            (event, span) => match builder.node(event, span, 0)? {
                node if node.is_nothing() => {}
                node if document.is_none() => document = Some(node),
                _ => {
                    return Err(Problem::new("a second YAML document starts here")
                        .at(span)
                        .help("put each plan in a file of its own"));
                }
            },
        }
    }
}

/// YAML forbids them, and the parser would take a NUL for the end of the file.
fn refuse_control_characters(text: &str) -> Result<(), Problem> {
    let is_forbidden = |&(_, c): &(usize, char)| c.is_control() && !matches!(c, '\n' | '\t');
    let Some((offset, found)) = text.char_indices().find(is_forbidden) else { return Ok(()) };
    let line = text[..offset].matches('\n').count() + 1;
    let problem =
        Problem::new(format!("line {line} holds the control character U+{:04X}", u32::from(found)));
    Err(problem.help("remove it, and save the file as UTF-8"))
}

struct Builder<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    cursor: Cursor<'a>,
    /// Where the latest event ends.
    event_end: Marker,
    anchors: HashMap<usize, Anchored>,
    values: usize,
    weight: usize,
    /// The greatest depth reached under the node being built.
    deepest: usize,
}

struct Anchored {
    node: Node,
    weight: usize,
    height: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Problem> {
        let Some(next) = self.parser.next_event() else {
            return Ok((Event::StreamEnd, Span::default()));
        };
        let (event, span) = next.map_err(|error| syntax_error(&error, self.text))?;
        self.event_end = span.end;
        let length =
            if span.start.line() == span.end.line() { span.len() as u32 } else { u32::MAX };
        Ok((event, span_from(span.start, length)))
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node, Problem> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(too_many(MAX_VALUES, "keys and values").at(span));
        }
        let weight_before = self.weight;
        let deepest_before = std::mem::take(&mut self.deepest);
        self.grow(NODE_WEIGHT, depth, span)?;
        let collection =
            |value| Node { span: Span { length: u32::MAX, ..span }, value, surroundings: None };
        let (node, anchor) = match event {
            Event::Alias(anchor) => (self.alias(anchor, span, depth)?, 0),
            Event::Scalar(text, style, anchor, tag) => {
                check_tag(tag.as_deref(), span)?;
                self.grow(text.len(), depth, span)?;
                let plain = style == ScalarStyle::Plain && tag.is_none();
                (self.scalar(&text, plain, span), anchor)
            }
            Event::SequenceStart(anchor, tag) => {
                check_tag(tag.as_deref(), span)?;
                (collection(self.list(depth)?), anchor)
            }
            Event::MappingStart(anchor, tag) => {
                check_tag(tag.as_deref(), span)?;
                (collection(self.map(depth)?), anchor)
            }
            _ => return Err(Problem::new("a value is missing").at(span)),
        };
        if anchor != 0 {
            let weight = self.weight - weight_before;
            let height = self.deepest - depth;
            self.anchors.insert(anchor, Anchored { node: node.clone(), weight, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn scalar(&mut self, text: &str, plain: bool, span: Span) -> Node {
        // The parser reports a missing value as a `~` that takes up no room.
        if plain && (text.is_empty() || span.length == 0) {
            return Node { span, value: Value::Blank, surroundings: None };
        }
        let mut surroundings = None;
        if plain {
            surroundings = Surroundings::after_value(self.cursor.text_from(self.event_end));
        }
        Node { span, value: Value::Scalar { text: text.into(), plain }, surroundings }
    }

    fn grow(&mut self, weight: usize, depth: usize, span: Span) -> Result<(), Problem> {
        self.weight += weight;
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(too_deep().at(span));
        }
        if self.weight > MAX_WEIGHT {
            let message =
                format!("with its aliases written out, the file is over {} MiB", MAX_WEIGHT >> 20);
            return Err(Problem::new(message)
                .at(span)
                .help("use fewer aliases, or split the plan"));
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, span: Span, depth: usize) -> Result<Node, Problem> {
        let anchored = self.anchors.get(&anchor);
        let anchored =
            anchored.ok_or_else(|| Problem::new("this alias is inside its own anchor").at(span))?;
        let node = Node { span, ..anchored.node.clone() };
        self.grow(anchored.weight, depth + anchored.height, span)?;
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Value, Problem> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Value::List(items.into())),
                (event, span) => items.push(self.node(event, span, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, Problem> {
        let mut entries = Vec::new();
        loop {
            let key = match self.next()? {
                (Event::MappingEnd, _) => break,
                (event, span) => self.node(event, span, depth + 1)?,
            };
            let Value::Scalar { text, plain } = key.value else {
                return Err(Problem::new("a key must be a name")
                    .at(key.span)
                    .help("if this is text, put it in quotes"));
            };
            let after_key = self.cursor.text_from(self.event_end);
            let (event, span) = self.next()?;
            let mut value = self.node(event, span, depth + 1)?;
            if matches!(value.value, Value::Blank) {
                value.span = key.span;
                value.surroundings = Surroundings::after_key(after_key);
            }
            entries.push(Entry {
                key: text,
                key_span: key.span,
                value,
                merged: false,
                is_key_plain: plain,
            });
        }
        refuse_repeats(&entries)?;
        if let Some(position) = entries.iter().position(|entry| &*entry.key == "<<") {
            let sources = entries.remove(position).value;
            merge(&mut entries, &sources)?;
        }
        Ok(Value::Map(entries.into()))
    }
}

fn refuse_repeats(entries: &[Entry]) -> Result<(), Problem> {
    let mut seen: HashMap<&str, Span> = HashMap::with_capacity(entries.len());
    for entry in entries {
        if let Some(first) = seen.insert(&entry.key, entry.key_span) {
            return Err(Problem::new(format!("the key `{}` is repeated", entry.key))
                .label(entry.key_span, "again here")
                .label(first, "first here")
                .help("keep one of them; each item of a list starts with its own `- `"));
        }
    }
    Ok(())
}

/// A map's own keys win, then those of the earlier sources.
fn merge(entries: &mut Vec<Entry>, sources: &Node) -> Result<(), Problem> {
    let mut present: HashSet<Rc<str>> = entries.iter().map(|entry| entry.key.clone()).collect();
    for source in sources.items().unwrap_or(std::slice::from_ref(sources)) {
        let new = source.entries()?.iter().filter(|entry| present.insert(entry.key.clone()));
        entries.extend(new.map(|entry| Entry { merged: true, ..entry.clone() }));
    }
    Ok(())
}

fn check_tag(tag: Option<&Tag>, span: Span) -> Result<(), Problem> {
    let changes_nothing = |tag: &&Tag| {
        tag.is_yaml_core_schema()
            && matches!(&*tag.suffix, "str" | "int" | "float" | "bool" | "map" | "seq")
    };
    match tag.filter(|tag| !changes_nothing(tag)) {
        Some(_) => Err(Problem::new("YAML tags have no meaning in a plan")
            .at(span)
            .help("if the `!` starts some text, put the text in quotes")),
        None => Ok(()),
    }
}

fn too_many(limit: usize, what: &str) -> Problem {
    Problem::new(format!("the file has over {} million {what}", limit / 1_000_000))
        .help("split it into smaller plans")
}

fn too_deep() -> Problem {
    Problem::new(format!("values are nested more than {MAX_DEPTH} deep"))
        .help("check for brackets that are never closed")
}

fn syntax_error(error: &ScanError, text: &str) -> Problem {
    let problem = match error.info() {
        "recursion limit exceeded" => too_deep(),
        info => Problem::new(format!("this is not valid YAML: {info}"))
            .help(likely_remedy(text, error.marker().line())),
    };
    problem.at(span_from(*error.marker(), 1))
}

fn span_from(start: Marker, length: u32) -> Span {
    Span { line: start.line() as u32, column: start.col() as u32, length }
}

/// The parser often trips a line after the mistake, and says nothing of what cannot be seen.
fn likely_remedy(text: &str, line: usize) -> String {
    let nearby = text.lines().zip(1..).skip(line.saturating_sub(2)).take(2);
    let remedy = |(text, line): (&str, usize)| match text.trim_start_matches(' ') {
        _ if text.contains('\u{a0}') => {
            Some(format!("line {line} holds a no-break space: replace it with a plain one"))
        }
        rest if rest.starts_with('\t') => {
            Some(format!("line {line} is indented with a tab: use spaces"))
        }
        rest if rest.starts_with("```") => {
            Some("remove the lines of ``` around the plan".to_owned())
        }
        _ => None,
    };
    let general = "indent with spaces, close every bracket and quote, and quote text that holds `: ` or starts with a symbol";
    nearby.filter_map(remedy).next().unwrap_or_else(|| general.to_owned())
}
