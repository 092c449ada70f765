//! What every step has, whatever its operation.

use assay_ledger::Status;

use super::changes::Changes;
use super::footprint::Touch;
use super::operations::{self, Operation, Origin};
use super::refs::{ActorRef, Kind, Name};
use super::scope::Scope;
use super::values::{StatusName, Text};
use super::{Item, Payer, assertions};
use crate::diagnostic::Problem;
use crate::source::Span;
use crate::yaml::{Entry, Node};

const KEYS: [&str; 7] = ["id", "actor", "expect", "signers", "payer", "memo", "changes"];

#[derive(Debug)]
pub struct Step {
    pub id: Name,
    pub span: Span,
    pub actor: ActorRef,
    pub payer: ActorRef,
    /// Who signs besides the payer. `None` for whoever the operation needs.
    pub signers: Option<Vec<ActorRef>>,
    pub expect: Status,
    pub memo: String,
    pub changes: Option<Changes>,
    /// Whether its operation names something by id or address.
    pub reaches_outside: bool,
    /// The operation's name in the plan.
    pub kind: &'static str,
    pub operation: Box<dyn Operation>,
}

impl Step {
    /// What it does, as a sentence.
    pub fn describe(&self) -> String {
        format!("{} {}", self.actor, self.operation.describe())
    }

    pub fn footprint(&self) -> Vec<Touch> {
        self.operation.footprint(self)
    }
}

/// Reads the `number`th entry of `steps`, counting from 1.
pub(super) fn read(
    node: &Node,
    number: usize,
    default_payer: Option<Payer>,
    scope: &mut Scope,
) -> Result<Item, Problem> {
    if let Some(assert) = node.entry("assert") {
        return read_assert(node, assert, scope);
    }
    let (kind, read_operation, entry) = operation_of(node)?;
    let actor = node.get("actor").ok_or_else(|| {
        Problem::new("this step has no `actor`")
            .at(entry.key_span)
            .help("add `actor:` with the name of whoever does it")
    })?;
    let actor: ActorRef = scope.read(actor)?;
    let expect = node
        .get("expect")
        .map(Node::read)
        .transpose()?
        .map_or(Status::Success, |StatusName(it)| it);
    scope.saw_literal.set(false);
    let mut operation = read_operation(&entry.value, scope)?;
    operation.check(
        &Origin { actor: &actor, span: entry.key_span, succeeds: expect == Status::Success },
        scope,
    )?;

    let reaches_outside = scope.saw_literal.get();
    let payer = match node.get("payer") {
        Some(payer) => scope.read(payer)?,
        None if operation.actor_pays() || default_payer == Some(Payer::Actor) => actor.clone(),
        None => ActorRef::operator(),
    };
    let signers = node.get("signers").map(|signers| scope.read(signers)).transpose()?;
    let memo = node.get("memo").map(Node::read).transpose()?.unwrap_or_default();

    let (id, id_span): (Name, Span) = match node.get("id") {
        Some(id) => ((*id.read::<Text>()?).into(), id.span),
        None => (format!("step-{number}").into(), node.span),
    };
    let named = match operation.creates() {
        Some(kind) if expect == Status::Success => kind,
        Some(_) => Kind::Refused,
        None => Kind::Step,
    };
    scope.define(&id, named, id_span)?;
    if expect == Status::Success {
        scope.fee_payers.entry(payer.0.clone()).or_insert(entry.key_span);
    }
    // After the id, so that a step can state the changes in the token that it creates.
    let changes = node.entry("changes").map(|entry| Changes::read(entry, scope)).transpose()?;
    let span = Span { length: u32::MAX, ..entry.key_span };
    Ok(Item::Step(Step {
        id,
        span,
        actor,
        payer,
        signers,
        expect,
        memo,
        changes,
        reaches_outside,
        kind,
        operation,
    }))
}

fn read_assert(node: &Node, assert: &Entry, scope: &Scope) -> Result<Item, Problem> {
    if let Some(other) = node.entries()?.iter().find(|entry| entry.key != assert.key) {
        let problem =
            Problem::new(format!("an `assert` step takes no `{}`", other.key)).at(other.key_span);
        return Err(problem.help("start `assert` with its own `- `, as a step by itself"));
    }
    match assertions::read_list(&assert.value, scope)? {
        checks if checks.is_empty() => Err(Problem::new("this `assert` is empty")
            .at(assert.key_span)
            .help("list an assertion, or remove it")),
        checks => Ok(Item::Assert(checks)),
    }
}

/// The one key of a step that names an operation.
fn operation_of(node: &Node) -> Result<(&'static str, operations::Reader, &Entry), Problem> {
    let names = || operations::ALL.iter().map(|(name, _)| *name);
    let mut found: Option<(&'static str, operations::Reader, &Entry)> = None;
    for entry in node.entries()?.iter().filter(|entry| !KEYS.contains(&&*entry.key)) {
        let Some(&(name, read)) = operations::ALL.iter().find(|(name, _)| **name == *entry.key)
        else {
            return Err(entry.unknown(names().chain(KEYS).chain(["assert"])));
        };
        if let Some((first, _, earlier)) = found.replace((name, read, entry)) {
            return Err(Problem::new(format!(
                "this step has two operations, `{first}` and `{name}`"
            ))
            .label(entry.key_span, "the second")
            .label(earlier.key_span, "the first")
            .help("start the second with its own `- actor:`"));
        }
    }
    found.ok_or_else(|| {
        Problem::new("this step has no operation").at(node.span).suggest("", names())
    })
}
