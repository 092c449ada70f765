//! The entries of `steps`: a step, assertions between steps, or a wait.

use std::time::Duration;

use super::app::App;
use super::scope::Scope;
use super::values::Period;
use super::{Check, Step, assertions, step};
use crate::diagnostic::Problem;
use crate::source::Span;
use crate::yaml::{Entry, Node};

/// Keeps the clock well inside what a timestamp can hold.
const LONGEST_IN_ALL: Period = Period(Duration::from_secs(36_500 * 86_400));

#[derive(Debug)]
pub enum Item {
    Step(Step),
    Assert(Vec<Check>),
    Wait(Wait),
    /// Starts the app's server.
    Start(Box<App>),
}

#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub period: Period,
    pub span: Span,
}

/// Reads the `number`th entry, counting from 1.
pub(super) fn read(node: &Node, number: usize, scope: &mut Scope) -> Result<Item, Problem> {
    if let Some(assert) = alone(node, "assert", "an")? {
        return assertions::read_list(assert, scope).map(Item::Assert);
    }
    let Some(Entry { value, .. }) = alone(node, "wait", "a")? else {
        return step::read(node, number, scope).map(Item::Step);
    };
    let period: Period = value.read()?;
    scope.waited = scope.waited.saturating_add(period.0);
    if scope.waited > LONGEST_IN_ALL.0 {
        return Err(Problem::new(format!("a plan waits at most {LONGEST_IN_ALL} in all"))
            .at(value.span)
            .help("shorten this wait"));
    }
    Ok(Item::Wait(Wait { period, span: value.span }))
}

/// The entry for `key`, which must have no others beside it.
fn alone<'a>(node: &'a Node, key: &str, article: &str) -> Result<Option<&'a Entry>, Problem> {
    let Some(entry) = node.entry(key) else { return Ok(None) };
    match node.entries()?.iter().find(|other| other.key != entry.key) {
        Some(other) => {
            Err(Problem::new(format!("{article} `{key}` step takes no `{}`", other.key))
                .at(other.key_span)
                .help(format!("start `{key}` with its own `- `, as a step by itself")))
        }
        None => Ok(Some(entry)),
    }
}

impl Item {
    pub fn step(&self) -> Option<&Step> {
        if let Self::Step(step) = self { Some(step) } else { None }
    }
}
