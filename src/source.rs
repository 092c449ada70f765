//! A text file that the user wrote, and places in it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use crate::diagnostic::{Diagnostic, Problem};

pub const MAX_FILE_BYTES: u64 = 32 << 20;
/// How many characters lie between two of an [`Index`]'s checkpoints.
const CHECKPOINT_CHARS: usize = 256;

/// A stretch of one line. Lines count from 1 and columns, in characters, from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub line: u32,
    pub column: u32,
    /// It stops at the end of the line, however long it is.
    pub length: u32,
}

#[derive(Debug)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    /// Found only when there is something to show.
    index: OnceLock<Index>,
    has_loaded: AtomicBool,
}

/// Finds a place without reading its line from the start, since one line may be the whole file.
#[derive(Debug)]
struct Index {
    lines: Vec<LineStart>,
    /// The byte offset of every [`CHECKPOINT_CHARS`]th character of the file.
    checkpoints: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Default)]
struct LineStart {
    byte: usize,
    character: usize,
}

impl Index {
    fn of(text: &str) -> Self {
        let mut index = Self { lines: vec![LineStart::default()], checkpoints: Vec::new() };
        for (position, (byte, character)) in text.char_indices().enumerate() {
            if position % CHECKPOINT_CHARS == 0 {
                index.checkpoints.push(byte);
            }
            if character == '\n' {
                index.lines.push(LineStart { byte: byte + 1, character: position + 1 });
            }
        }
        index
    }
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: &str) -> Arc<Self> {
        // YAML reads all three line endings alike, so only one need reach the rest of the code.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        Arc::new(Self {
            path: path.into(),
            text,
            index: OnceLock::new(),
            has_loaded: AtomicBool::new(false),
        })
    }

    pub fn read(path: &Path) -> Result<Arc<Self>, Diagnostic> {
        let refuse = |cause: String, help: &str| {
            Diagnostic::from(
                Problem::new(format!("cannot read {}: {cause}", path.display())).help(help),
            )
        };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| refuse(error.to_string(), "check the path"))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(refuse(
                format!("it is over {} MiB", MAX_FILE_BYTES >> 20),
                "split it into smaller plans",
            ));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed {
            let line = text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
            return Err(refuse(format!("line {line} is not UTF-8"), "save the file as UTF-8"));
        }
        Ok(Self::new(path, &text))
    }

    /// Notes that every value in it fits its field. Its long hex is then data, and not a key that was
    /// pasted in the wrong place, so diagnostics may show that.
    pub fn mark_loaded(&self) {
        self.has_loaded.store(true, Ordering::Relaxed);
    }

    pub fn has_loaded(&self) -> bool {
        self.has_loaded.load(Ordering::Relaxed)
    }

    /// The span's line, without its ending, split where the span starts.
    pub fn split_line_at(&self, span: Span) -> (&str, &str) {
        let index = self.index.get_or_init(|| Index::of(&self.text));
        let line = (span.line as usize).saturating_sub(1);
        let Some(start) = index.lines.get(line) else { return ("", "") };
        let end = index.lines.get(line + 1).map_or(self.text.len(), |next| next.byte - 1);
        let character = start.character + span.column as usize;
        let mut split = end;
        if let Some(&checkpoint) = index.checkpoints.get(character / CHECKPOINT_CHARS) {
            let ahead = first_chars(&self.text[checkpoint..], character % CHECKPOINT_CHARS);
            split = end.min(checkpoint + ahead.len());
        }
        (&self.text[start.byte..split], &self.text[split..end])
    }
}

/// At most `count` characters from the start of the text.
pub fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// At most that many characters, and an ellipsis if there were more.
pub fn shortened(text: &str, count: usize) -> String {
    let shown = first_chars(text, count);
    if shown.len() < text.len() { format!("{shown}…") } else { text.to_owned() }
}

/// At most `count` characters from the end of the text.
pub fn last_chars(text: &str, count: usize) -> &str {
    text.char_indices().rev().take(count).last().map_or("", |(start, _)| &text[start..])
}
