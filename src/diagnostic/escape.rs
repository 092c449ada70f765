//! Keeps text from a plan, a ledger or an app from acting as a command to a terminal or a CI log.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Whether a terminal would act on it, hide it, or reorder the text around it.
fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{a0}'
                | '\u{61c}'
                | '\u{200b}'
                | '\u{200e}'..='\u{200f}'
                | '\u{2028}'..='\u{202e}'
                | '\u{2066}'..='\u{2069}'
                | '\u{feff}'
                | '\u{fffe}'..='\u{ffff}'
        )
}

/// Text from a plan or a ledger, with whatever a terminal would act on or hide spelt out.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

/// Whole lines, which may have styles, with the first character of each CI command spelt out.
///
/// GitHub Actions obeys a line that starts with `::name::`. It, Azure Pipelines and TeamCity obey
/// `##[`, `##vso[` and `##teamcity[` anywhere in a line.
pub fn without_ci_commands(lines: &str) -> Cow<'_, str> {
    static LINE_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^((?:[^\S\n]|\x1b\[[0-9;]*m)*):(:.*::)").expect("it is a valid pattern")
    });
    let mut lines = escape_hash_commands(lines, r"\u{23}");
    if lines.contains("::") {
        lines = LINE_COMMAND.replace_all(&lines, r"${1}\u{3a}${2}").into_owned().into();
    }
    lines
}

/// The same JSON, on one line, with escapes for all that a terminal or a CI log would act on.
///
/// Such characters occur only inside its strings, where an escape means the same.
pub fn printable_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in escape_hash_commands(json, r"\u0023").chars() {
        if is_unprintable(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

fn escape_hash_commands<'a>(text: &'a str, escaped_hash: &str) -> Cow<'a, str> {
    let mut text = Cow::Borrowed(text);
    for command in ["##[", "##vso[", "##teamcity["] {
        if text.contains(command) {
            text = text.replace(command, &command.replacen('#', escaped_hash, 1)).into();
        }
    }
    text
}
