//! Errors and failed checks, each with its cause, its place and its remedy.

mod escape;
mod keys;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use assay_ledger::{Fault, Outage};

pub use self::escape::{printable, printable_json, without_ci_commands};
pub use self::keys::mask_evident_keys;
pub use self::keys::{KEY_DIGITS, mask_keys, remember_key};
use crate::source::{Source, Span, first_chars, last_chars};

/// How much of a long line is shown on either side of the place.
const CONTEXT_CHARS: usize = 120;
/// Text is masked this far past where it is cut, so that no part of a key is too short to be known for one.
const MASK_MARGIN_CHARS: usize = 2 * KEY_DIGITS;

/// Stars out keys, and leaves the text as long as it was.
type Mask = fn(&str) -> Cow<'_, str>;

#[derive(Clone, Debug, Default, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub message: String,
    /// The place, then any others that explain it, each with a label that may be empty.
    pub places: Vec<(Span, String)>,
    pub help: Option<String>,
    /// Evidence, each of which may have several lines.
    pub notes: Vec<String>,
    /// Whether compiling the project could mend it.
    pub awaits_build: bool,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: mask_evident_keys(&message.into()).into_owned(), ..Self::default() }
    }

    /// What stands in a report for work that a panic has ended.
    pub fn bug() -> Self {
        Self::new("a bug in assay ended this early, so there is no verdict")
            .help("standard error has the details; please report them")
    }

    /// Sets the place, unless a more exact one is known.
    pub fn at(self, span: Span) -> Self {
        if self.places.is_empty() { self.label(span, "") } else { self }
    }

    pub fn label(mut self, span: Span, label: impl Into<String>) -> Self {
        self.places.push((span, mask_evident_keys(&label.into()).into_owned()));
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(mask_evident_keys(&help.into()).into_owned());
        self
    }

    pub fn note(mut self, note: String) -> Self {
        self.notes.push(mask_evident_keys(&note).into_owned());
        self
    }

    /// Notes the last lines of `text`, unless it is blank.
    pub fn excerpt(self, heading: &str, text: &str) -> Self {
        const LINES: usize = 30;
        const LINE_CHARS: usize = 400;
        let mut lines = text
            .trim_end()
            .lines()
            .rev()
            .map(|line| line.chars().take(LINE_CHARS).collect::<String>());
        let mut last: Vec<_> = lines.by_ref().take(LINES).collect();
        last.extend(lines.next().map(|_| "…".to_owned()));
        last.reverse();
        if last.is_empty() { self } else { self.note(format!("{heading}:\n{}", last.join("\n"))) }
    }

    /// Points to the candidate that `typed` is nearest to, or else lists them.
    pub fn suggest<'a>(self, typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        const MOST_LISTED: usize = 20;
        let mut candidates: Vec<_> = candidates.into_iter().collect();
        candidates.sort_unstable();
        match nearest(typed, candidates.iter().copied()) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None if candidates.is_empty() || candidates.len() > MOST_LISTED => self,
            None => self.help(format!("expected one of: {}", candidates.join(", "))),
        }
    }

    /// Replaces the help only if `typed` is near one of the candidates.
    pub fn did_you_mean<'a>(self, typed: &str, candidates: impl Iterator<Item = &'a str>) -> Self {
        let near = nearest(typed, candidates);
        self.suggest(typed, near)
    }

    pub fn in_file(self, source: &Arc<Source>) -> Diagnostic {
        Diagnostic { problem: self.masked(mask_for(source)), source_file: Some(source.clone()) }
    }

    fn masked(mut self, mask: Mask) -> Self {
        self.message = mask(&self.message).into_owned();
        self.help = self.help.map(|help| mask(&help).into_owned());
        self
    }
}

fn mask_for(source: &Source) -> Mask {
    if source.has_loaded() { mask_evident_keys } else { mask_keys }
}

/// The candidate that `typed` could be a slip for.
pub fn nearest<'a>(typed: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let comparable = |candidate: &&str| candidate.len().max(typed.len()) <= 100;
    let score =
        |candidate: &'a str| (strsim::jaro_winkler(&typed, &candidate.to_lowercase()), candidate);
    let best = candidates.filter(comparable).map(score).max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|(similarity, _)| *similarity >= 0.8).map(|(_, candidate)| candidate)
}

/// A problem, with the file that its places are in.
#[derive(Clone, thiserror::Error)]
#[error("{problem}")]
pub struct Diagnostic {
    pub problem: Problem,
    source_file: Option<Arc<Source>>,
}

/// What `unwrap` and a test that returns it show.
impl std::fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.plain("error"))
    }
}

impl From<Problem> for Diagnostic {
    fn from(problem: Problem) -> Self {
        Self { problem: problem.masked(mask_keys), source_file: None }
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Self::new(fault.cause).help(fault.fix).masked(mask_keys)
    }
}

impl From<&Outage> for Problem {
    fn from(outage: &Outage) -> Self {
        Self::new(outage.to_string()).help(outage.remedy()).masked(mask_keys)
    }
}

impl Diagnostic {
    /// The file and the first place in it.
    pub fn place(&self) -> Option<(&Source, Span)> {
        Some((self.source_file.as_deref()?, self.problem.places.first()?.0))
    }

    /// [`Self::render`] without the styles.
    pub fn plain(&self, heading: &str) -> String {
        anstream::adapter::strip_str(&self.render(heading)).to_string()
    }

    /// With terminal styles, under a heading such as `error`.
    pub fn render(&self, heading: &str) -> String {
        let title = Level::ERROR.with_name(heading).primary_title(printable(&self.problem.message));
        let mut group = Group::with_title(title);
        // The renderer counts a column from the start of its excerpt, which may not start the line.
        let mut corrections = Vec::new();
        if let Some(source) = &self.source_file {
            let kinds = std::iter::once(AnnotationKind::Primary)
                .chain(std::iter::repeat(AnnotationKind::Context));
            for ((span, label), kind) in self.problem.places.iter().zip(kinds) {
                let excerpt = Excerpt::of(source, *span);
                let label = Some(printable(label)).filter(|label| !label.is_empty());
                let path = printable(&source.path.to_string_lossy()).into_owned();
                if let Some(column) = excerpt.shifted_column {
                    let heading = |column: u32| format!("{path}:{}:{}\n", span.line, column + 1);
                    corrections.push((heading(column), heading(span.column)));
                }
                let snippet = Snippet::source(excerpt.text).line_start(span.line as usize);
                let annotation = kind.span(excerpt.span).label(label);
                group = group.element(snippet.path(path).annotation(annotation));
            }
        }
        for note in &self.problem.notes {
            let lines: Vec<_> = note
                .lines()
                .map(|line| printable(&line.replace('\t', "    ")).into_owned())
                .collect();
            group = group.element(Level::NOTE.message(lines.join("\n")));
        }
        if let Some(help) = &self.problem.help {
            group = group.element(Level::HELP.message(printable(help)));
        }
        let mut rendered = Renderer::styled().render(&[group]);
        for (wrong, right) in corrections {
            rendered = rendered.replacen(&wrong, &right, 1);
        }
        without_ci_commands(&rendered).into_owned()
    }
}

/// The part of a line around a span, with keys masked.
struct Excerpt {
    text: String,
    /// The span's bytes in `text`.
    span: Range<usize>,
    /// The span's column in `text`, if the start of the line was cut off.
    shifted_column: Option<u32>,
}

impl Excerpt {
    fn of(source: &Source, span: Span) -> Self {
        let (before, after) = source.split_line_at(span);
        let span_chars = (span.length as usize).clamp(1, CONTEXT_CHARS);
        let shown_before = last_chars(before, 2 * CONTEXT_CHARS);
        let shown_after = first_chars(after, span_chars + CONTEXT_CHARS + KEY_DIGITS);

        let wide_before = last_chars(before, 2 * CONTEXT_CHARS + MASK_MARGIN_CHARS);
        let margin_after = first_chars(&after[shown_after.len()..], MASK_MARGIN_CHARS);
        let wide = [wide_before, shown_after, margin_after].concat();
        let shown = wide_before.len() - shown_before.len()..wide_before.len() + shown_after.len();

        let start = shown_before.len();
        let is_cut = shown_before.len() < before.len();
        Self {
            text: mask_for(source)(&wide)[shown].to_owned(),
            span: start..start + first_chars(after, span_chars).len(),
            shifted_column: is_cut.then(|| shown_before.chars().count() as u32),
        }
    }
}

/// Text in quotes, cut short if it is long.
pub fn quoted(text: &str) -> String {
    /// Enough for a hash with its `0x`, whose last digit may be the one that differs.
    const MOST_HEX_CHARS: usize = 66;
    const MOST_CHARS: usize = 60;
    let is_hex = text.trim_start_matches("0x").bytes().all(|byte| byte.is_ascii_hexdigit());
    let most = if is_hex { MOST_HEX_CHARS } else { MOST_CHARS };
    let masked = mask_evident_keys(first_chars(text, most + MASK_MARGIN_CHARS));
    let shown = first_chars(&masked, most);
    if shown.len() < text.len() { format!("\"{shown}…\"") } else { format!("\"{shown}\"") }
}

/// `1 step`, `2 steps`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
