//! The contents of a `.env` file, which other tools share and read by rules of their own.

use std::collections::HashMap;

use secrecy::{ExposeSecret, SecretString};

/// How many unreadable lines an error names.
const MOST_LINES_NAMED: usize = 5;

#[derive(Debug, Default)]
pub(super) struct EnvFile {
    values: HashMap<String, SecretString>,
    unreadable: Vec<Line>,
}

#[derive(Debug)]
pub(super) struct Line {
    pub number: usize,
    pub text: SecretString,
}

impl EnvFile {
    /// Each line is tried alone first, so that a stray quote cannot swallow the lines after it.
    pub fn parse(text: &str) -> Self {
        let mut readable = String::new();
        let mut unreadable = Vec::new();
        for (line, number) in text.lines().zip(1..) {
            let line = format!("{line}\n");
            if dotenvy::from_read_iter(line.as_bytes()).all(|parsed| parsed.is_ok()) {
                readable += &line;
            } else {
                unreadable.push(Line { number, text: line.into() });
            }
        }
        // They are read together, since a value may use an earlier one as `${NAME}`.
        let pairs = dotenvy::from_read_iter(readable.as_bytes()).flatten();
        Self { values: pairs.map(|(name, value)| (name, value.into())).collect(), unreadable }
    }

    pub fn value(&self, name: &str) -> Option<&SecretString> {
        self.values.get(name)
    }

    pub fn unreadable_line_with(&self, name: &str) -> Option<&Line> {
        self.unreadable.iter().find(|line| names_variable(line.text.expose_secret(), name))
    }

    /// Such as `line 3` or `lines 3, 7`. `None` if every line was read.
    pub fn describe_unreadable_lines(&self) -> Option<String> {
        let named = self.unreadable.iter().take(MOST_LINES_NAMED);
        let numbers = named.map(|line| line.number.to_string()).collect::<Vec<_>>().join(", ");
        match self.unreadable.len() {
            0 => None,
            1 => Some(format!("line {numbers}")),
            2..=MOST_LINES_NAMED => Some(format!("lines {numbers}")),
            all => Some(format!("lines {numbers} and {} more", all - MOST_LINES_NAMED)),
        }
    }
}

/// Whether the line has the name as a whole word, before any value.
pub(super) fn names_variable(line: &str, name: &str) -> bool {
    let before_value = line.split(['=', ':']).next().unwrap_or_default();
    let mut words = before_value.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.any(|word| word == name)
}
