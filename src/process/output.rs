//! What a program has printed, within bounds.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::Regex;

pub const MAX_STDOUT_BYTES: usize = 16 << 20;
/// More than any key, so that no part is kept of one that was cut in two.
const CUT_MARGIN: usize = 256;

/// The first `HEAD` and the last `TAIL` bytes.
#[derive(Debug, Default)]
struct Ends<const HEAD: usize, const TAIL: usize> {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    is_cut: bool,
}

impl<const HEAD: usize, const TAIL: usize> Ends<HEAD, TAIL> {
    fn add(&mut self, bytes: &[u8]) {
        let (early, late) = bytes.split_at(bytes.len().min(HEAD - self.head.len()));
        self.head.extend_from_slice(early);
        self.tail.extend(late);
        self.is_cut |= self.tail.drain(..self.tail.len().saturating_sub(TAIL)).len() > 0;
    }

    /// Without colours.
    fn text(&self) -> String {
        let (margin, gap): (_, &[u8]) =
            if self.is_cut { (CUT_MARGIN, "\n…\n".as_bytes()) } else { (0, b"") };
        let head = &self.head[..self.head.len().saturating_sub(margin)];
        let bytes: Vec<_> =
            head.iter().chain(gap).chain(self.tail.iter().skip(margin)).copied().collect();
        without_terminal_codes(&String::from_utf8_lossy(&bytes))
    }
}

/// Removes escape sequences, and control characters other than white space.
///
/// A terminal's parser would swallow all that follows a title or a link that is never terminated. Here
/// no sequence reaches past its line, and one that is unfinished loses only its first two characters.
fn without_terminal_codes(text: &str) -> String {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x)
              \x1b \[ [0-?]* [\x20-/]* [@-~]                   # a colour, or a move of the cursor
            | \x1b [\]PX^_] [^\x07\x1b\n]* (?: \x07 | \x1b\\ ) # a title, a link, or another string
            | \x1b [!-/]* [0-~]                                # any other sequence
            | [\x00-\x08 \x0b \x0e-\x1f \x7f]";
        Regex::new(pattern).expect("it is a valid pattern")
    });
    if !text.bytes().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) {
        return text.to_owned();
    }
    CODE.replace_all(text, "").into_owned()
}

#[derive(Debug, Default)]
pub(super) struct Output {
    whole_stdout: Ends<MAX_STDOUT_BYTES, 0>,
    /// Standard output, and standard error.
    streams: [Ends<{ 256 << 10 }, { 768 << 10 }>; 2],
    /// Both, in the order in which they came.
    log: Ends<0, { 64 << 10 }>,
}

impl Output {
    pub fn add(&mut self, is_stderr: bool, bytes: &[u8]) {
        if !is_stderr {
            self.whole_stdout.add(bytes);
        }
        self.streams[usize::from(is_stderr)].add(bytes);
        self.log.add(bytes);
    }

    pub fn stdout(&self) -> Option<String> {
        (!self.whole_stdout.is_cut).then(|| self.whole_stdout.text())
    }

    pub fn streams(&self) -> [String; 2] {
        self.streams.each_ref().map(Ends::text)
    }

    pub fn log(&self) -> String {
        self.log.text()
    }
}
