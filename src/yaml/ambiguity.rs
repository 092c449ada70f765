//! Valid YAML that very likely does not say what its author meant.
//!
//! A name or a number that was mistyped fails to parse. Free text and JSON accept anything, so a slip
//! there would change a claim in silence. These checks refuse it, and give the form to write.

use std::rc::Rc;

use super::{Entry, Node, Value};
use crate::diagnostic::Problem;

const CURLY_QUOTES: [char; 6] = ['“', '”', '„', '‘', '’', '‚'];
const NO_BREAK_SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];
/// The no-break spaces, a zero-width space and a byte order mark.
const INVISIBLE_SPACES: [char; 4] = ['\u{a0}', '\u{202f}', '\u{200b}', '\u{feff}'];
/// A longer value is not repeated in a remedy.
const LONGEST_REPEATED: usize = 200;

/// What the parser passed over next to a value.
#[derive(Debug)]
pub(super) enum Surroundings {
    /// A comment with no space after its `#`, as in `Order #5`, with the spaces before it.
    TightComment(String),
    /// The value is blank because its key has no colon, as in `{ ann, ben }`.
    NoColon,
}

impl Surroundings {
    /// `rest` is the file from the end of an unquoted value.
    pub fn after_value(rest: &str) -> Option<Rc<Self>> {
        let comment = rest.trim_start_matches([' ', '\t']).strip_prefix('#')?;
        let first = comment.trim_start_matches('#').chars().next()?;
        if first.is_whitespace() {
            return None;
        }
        let line = rest.lines().next()?;
        Some(Rc::new(Self::TightComment(line.trim_end().to_owned())))
    }

    /// `rest` is the file from the end of a key whose value is blank.
    pub fn after_key(rest: &str) -> Option<Rc<Self>> {
        match rest.trim_start().strip_prefix(':') {
            Some(after_colon) => Self::after_value(after_colon),
            None => Some(Rc::new(Self::NoColon)),
        }
    }
}

impl Node {
    /// Fails if this is unquoted text that may not be the text that was meant.
    pub(super) fn check_text(&self) -> Result<(), Problem> {
        let text = match &self.value {
            Value::Scalar { text, plain: true } => text,
            Value::Blank => "",
            _ => return Ok(()),
        };
        let refuse = |cause: &str, help: String| Err(Problem::new(cause).at(self.span).help(help));
        if let Some(Surroundings::TightComment(comment)) = self.surroundings.as_deref() {
            let whole = format!("{text}{comment}");
            return refuse(
                "the `#` after this could start a comment, or be part of the text",
                format!(
                    "write {} if it is text, or put a space after the `#` of a comment",
                    in_quotes(whole.trim_start())
                ),
            );
        }
        if let Some(inside) = inside_curly_quotes(text) {
            return refuse(
                "curly quotes do not quote in YAML, so they would be part of the text",
                format!("write {}, or {} to keep them", in_quotes(inside), in_quotes(text)),
            );
        }
        if text.contains(INVISIBLE_SPACES) {
            let retyped = text.replace(NO_BREAK_SPACES, " ").replace(INVISIBLE_SPACES, "");
            return refuse(
                "this text holds a no-break or zero-width space, which looks like a plain one or none",
                format!(
                    "type it again as {}, or put it in quotes to keep that",
                    in_quotes(retyped.trim())
                ),
            );
        }
        Ok(())
    }

    /// [`Self::check_text`] for this value, or for each of its items or values.
    pub(super) fn check_texts(&self) -> Result<(), Problem> {
        match &self.value {
            Value::List(items) => items.iter().try_for_each(Self::check_text),
            Value::Map(entries) => entries.iter().try_for_each(|entry| entry.value.check_text()),
            _ => self.check_text(),
        }
    }

    /// Fails if this, read as JSON, may not be the JSON that was meant.
    pub(super) fn check_json(&self) -> Result<(), Problem> {
        self.check_not_a_pair()?;
        self.check_json_value()
    }

    fn check_json_value(&self) -> Result<(), Problem> {
        match &self.value {
            Value::List(items) => {
                items.iter().try_for_each(Self::check_json_value)?;
                self.check_no_split_number()
            }
            Value::Map(entries) => {
                for entry in entries.iter() {
                    entry.key_node().check_text()?;
                    entry.check_has_colon()?;
                    if matches!(entry.value.value, Value::Blank) {
                        entry.value.check_text()?;
                        return Err(Problem::new(format!("`{}` has no value", entry.key))
                            .at(entry.key_span)
                            .help("write its value, or `null`"));
                    }
                    // On the key's own line, `network: hedera:testnet` is plainly text.
                    if entry.value.span.line > entry.key_span.line {
                        entry.value.check_not_a_pair()?;
                    }
                    entry.value.check_json_value()?;
                }
                Ok(())
            }
            _ => {
                self.check_text()?;
                self.check_json_type()
            }
        }
    }

    /// Without a space after its colon, `kind:refund` is one piece of text.
    fn check_not_a_pair(&self) -> Result<(), Problem> {
        let Some(text) = self.unquoted() else { return Ok(()) };
        let Some((key, value)) = text.split_once(':') else { return Ok(()) };
        if value.starts_with("//") {
            return Ok(());
        }
        Err(Problem::new("with no space after its colon, this is text and not a key and a value")
            .at(self.span)
            .help(format!(
                "write `{key}: {}`, or {} for text",
                value.trim_start(),
                in_quotes(text)
            )))
    }

    /// Refuses what looks like a number or a boolean, but would be text in JSON.
    fn check_json_type(&self) -> Result<(), Problem> {
        let Some(text) = self.unquoted() else { return Ok(()) };
        if let Some(value) = text.strip_suffix(',') {
            return Err(Problem::new("outside { } and [ ], a comma is part of the value")
                .at(self.span)
                .help(format!("write {value}, or {} to keep the comma", in_quotes(text))));
        }
        let meant = if matches!(text, "True" | "TRUE" | "False" | "FALSE") {
            text.to_lowercase()
        } else if has_thousands_separators(text) {
            text.replace([',', '_'], "")
        } else {
            return Ok(());
        };
        Err(Problem::new(format!("in JSON, `{text}` would be text"))
            .at(self.span)
            .help(format!("write {meant}, or {} for text", in_quotes(text))))
    }

    /// Refuses `[1,000]`. Only a leading zero tells that from a list such as `[100,200]`.
    pub(super) fn check_no_split_number(&self) -> Result<(), Problem> {
        let Value::List(items) = &self.value else { return Ok(()) };
        for pair in items.windows(2) {
            let (Some(left), Some(right)) = (pair[0].unquoted(), pair[1].unquoted()) else {
                continue;
            };
            let left_end = pair[0].span.column.saturating_add(pair[0].span.length);
            let is_adjacent = pair[0].span.line == pair[1].span.line
                && pair[1].span.column.checked_sub(left_end) == Some(1);
            if is_adjacent
                && right.starts_with('0')
                && has_thousands_separators(&format!("{left},{right}"))
            {
                return Err(Problem::new(format!("inside [ ], `{left},{right}` is two items"))
                    .at(pair[0].span)
                    .help("write numbers without separators, or put a space after the comma"));
            }
        }
        Ok(())
    }

    fn unquoted(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar { text, plain: true } => Some(text),
            _ => None,
        }
    }
}

impl Entry {
    /// Where any key is allowed, one with no colon is the rest of a value, or a pair with no space.
    pub(super) fn check_has_colon(&self) -> Result<(), Problem> {
        if !matches!(self.value.surroundings.as_deref(), Some(Surroundings::NoColon)) {
            return Ok(());
        }
        let help = match self.key.split_once(':') {
            Some((key, value)) => {
                format!("put a space after the colon: `{key}: {}`", value.trim_start())
            }
            None => COMMA_HELP.to_owned(),
        };
        Err(Problem::new(format!("`{}` is read as a key with no value", self.key))
            .at(self.key_span)
            .help(help))
    }
}

pub(super) const COMMA_HELP: &str =
    "inside { } a comma ends a value: write numbers without separators, and quote text";

/// `None` unless the text opens a curly quote that lasts to its end, closed or not.
fn inside_curly_quotes(text: &str) -> Option<&str> {
    let rest = text.strip_prefix(CURLY_QUOTES)?;
    let is_quote = |character| CURLY_QUOTES.contains(&character) || matches!(character, '"' | '\'');
    match rest.strip_suffix(is_quote) {
        Some(inside) => Some(inside),
        None if rest.contains(is_quote) => None,
        None => Some(rest),
    }
}

/// Such as `1,000`, `-12_345_678` and `1,000.50`.
fn has_thousands_separators(text: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let Some((first, later)) = whole.split_once([',', '_']) else { return false };
    is_digits(first)
        && first.len() <= 3
        && later.split([',', '_']).all(|group| group.len() == 3 && is_digits(group))
        && is_digits(fraction)
}

/// The text as a quoted YAML value.
fn in_quotes(text: &str) -> String {
    if text.len() > LONGEST_REPEATED {
        "it in straight quotes".to_owned()
    } else if text.contains(['"', '\\']) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        format!("\"{text}\"")
    }
}
