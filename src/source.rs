//! A text file that the user wrote, and places in it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::diagnostic::{Diagnostic, Problem};

pub const MAX_FILE_BYTES: u64 = 32 << 20;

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
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: &str) -> Arc<Self> {
        // YAML reads all three line endings alike, so only one need reach the rest of the code.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        Arc::new(Self { path: path.into(), text, line_starts: OnceLock::new() })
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

    /// The text of a line, without its ending.
    pub fn line(&self, number: u32) -> &str {
        let starts = self.line_starts.get_or_init(|| {
            let later = self.text.match_indices('\n').map(|(index, _)| index + 1);
            std::iter::once(0).chain(later).collect()
        });
        let index = (number as usize).saturating_sub(1);
        let start = starts.get(index).copied().unwrap_or(self.text.len());
        &self.text[start..starts.get(index + 1).map_or(self.text.len(), |next| next - 1)]
    }
}
