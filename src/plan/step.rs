//! What every step has, whatever its operation.

use assay_ledger::Status;

use super::Payer;
use super::captures::{self, Capture};
use super::changes::Changes;
use super::footprint::Touch;
use super::operations::{self, Operation, Origin};
use super::refs::{ActorRef, Kind, Name};
use super::schema::Form;
use super::scope::Scope;
use super::text::{Memo, Text};
use super::values::StatusName;
use crate::diagnostic::Problem;
use crate::source::Span;
use crate::yaml::{Entry, Node};

const KEYS: [&str; 8] = ["id", "actor", "expect", "signers", "payer", "memo", "changes", "capture"];

#[derive(Debug)]
pub struct Step {
    pub id: Name,
    pub span: Span,
    pub actor: ActorRef,
    pub payer: ActorRef,
    /// Who signs besides the payer. `None` for the actor, and whoever must consent.
    pub signers: Option<Vec<ActorRef>>,
    pub expect: Status,
    pub memo: Memo,
    pub changes: Option<Changes>,
    pub captures: Vec<Capture>,
    /// Whether its operation names something by id or address.
    pub reaches_outside: bool,
    /// Whether it may meet custom fees, or has text that names what another step makes.
    pub runs_alone: bool,
    /// The operation's name in the plan.
    pub kind: &'static str,
    pub operation: Box<dyn Operation>,
}

impl Step {
    /// What it does, as a sentence.
    pub fn describe(&self) -> String {
        // To a contract, the payer is the caller.
        let doer = if self.operation.callee(self).is_some() { &self.payer } else { &self.actor };
        format!("{doer} {}", self.operation.describe())
    }

    pub fn footprint(&self) -> Vec<Touch> {
        self.operation.footprint(self)
    }

    /// Whether it calls or deploys a contract, itself and at once.
    pub fn runs_code(&self) -> bool {
        self.with_parts().any(|part| part.operation.callee(part).is_some())
    }

    /// The step itself, and those that happen as part of it.
    pub fn with_parts(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.operation.parts())
    }

    /// Whether a creation with this status has something for its id to name.
    pub fn binds(status: Status) -> bool {
        matches!(status, Status::Success | Status::IdenticalScheduleAlreadyCreated)
    }
}

/// What a step may be inside another.
pub(super) struct Inside {
    pub noun: &'static str,
    /// Those of a step's keys that it may have.
    pub keys: &'static [&'static str],
    /// The operations that it cannot be.
    pub barred: &'static [&'static str],
}

/// Reads the `number`th entry of `steps`, counting from 1.
pub(super) fn read(node: &Node, number: usize, scope: &mut Scope) -> Result<Step, Problem> {
    scope.saw_literal.set(false);
    scope.saw_dependency.set(false);
    let mut step = read_common(node, format!("step-{number}"), None, scope)?;
    let span = node.get("id").unwrap_or(node).span;
    scope.define(&step.id, named(&*step.operation, Step::binds(step.expect)), span)?;
    if let Some(entry) = node.entry("capture") {
        step.captures = captures::read(entry, &step, scope)?;
    }
    // After its names, so that a step can state the changes in the token that it creates.
    step.changes = read_changes(node, scope)?;
    Ok(step)
}

/// Reads the `number`th step inside the step of `outer`. Its id is the caller's to define.
pub(super) fn read_inner(
    node: &Node,
    number: usize,
    outer: &Origin,
    inside: &Inside,
    scope: &mut Scope,
) -> Result<Step, Problem> {
    for Entry { key, key_span, .. } in node.entries()? {
        let is_misplaced = KEYS.contains(&&**key) && !inside.keys.contains(&&**key);
        if is_misplaced
            || inside.barred.contains(&&**key)
            || matches!(&**key, "assert" | "wait" | "run" | "http")
        {
            let problem =
                Problem::new(format!("`{key}` cannot go inside {}", inside.noun)).at(*key_span);
            return Err(problem.help(if is_misplaced {
                "put it on the outer step"
            } else {
                "make it a step by itself"
            }));
        }
    }
    let step = read_common(node, format!("{}.{number}", outer.id), Some(outer), scope)?;
    let saw = (scope.saw_literal.get(), scope.saw_dependency.get());
    let changes = read_changes(node, scope)?;
    scope.saw_literal.set(saw.0);
    scope.saw_dependency.set(saw.1);
    Ok(Step { changes, ..step })
}

fn read_changes(node: &Node, scope: &Scope) -> Result<Option<Changes>, Problem> {
    node.entry("changes").map(|entry| Changes::read(entry, scope)).transpose()
}

/// The status that the step asks for, with `expect` or by saying how it `reverts`.
pub(super) fn expectation(node: &Node) -> Result<Option<Status>, Problem> {
    let stated = node.get("expect").map(Node::read).transpose()?.map(|StatusName(status)| status);
    match (operation_of(node)?.2.value.entry("reverts"), stated) {
        (None, _) => Ok(stated),
        (_, None | Some(Status::ContractRevertExecuted)) => {
            Ok(Some(Status::ContractRevertExecuted))
        }
        (Some(reverts), Some(status)) => Err(Problem::new(format!(
            "a step that reverts does not end with {}",
            status.as_str_name()
        ))
        .at(reverts.key_span)
        .help("remove `expect`")),
    }
}

/// What a step's id names.
pub(super) fn named(operation: &dyn Operation, binds: bool) -> Kind {
    operation.creates().map_or(Kind::Step, |kind| if binds { kind } else { Kind::Refused })
}

fn read_common(
    node: &Node,
    default_id: String,
    outer: Option<&Origin>,
    scope: &mut Scope,
) -> Result<Step, Problem> {
    let (kind, read_operation, entry) = operation_of(node)?;
    let actor = node.get("actor").ok_or_else(|| {
        Problem::new("this step has no `actor`")
            .at(entry.key_span)
            .help("add `actor:` with the name of whoever does it")
    })?;
    let actor: ActorRef = scope.read(actor)?;
    let id: Name = node
        .get("id")
        .map(Node::read::<Text>)
        .transpose()?
        .map_or(default_id.into(), |id| id.typed().into());
    let named_payer: Option<ActorRef> =
        node.get("payer").map(|payer| scope.read(payer)).transpose()?;
    let stated = expectation(node)?;
    let succeeds =
        stated.is_none_or(|it| it == Status::Success) && outer.is_none_or(|outer| outer.succeeds);
    let origin = Origin {
        id: &id,
        actor: &actor,
        payer: named_payer.as_ref(),
        span: entry.key_span,
        succeeds,
        is_inner: outer.is_some(),
    };
    let operation = read_operation(&entry.value, &origin, scope)?;

    let of_transactions =
        ["expect", "signers", "payer", "memo"].into_iter().find_map(|key| node.entry(key));
    if let Some(Entry { key, key_span, .. }) =
        of_transactions.filter(|_| operation.action().is_some())
    {
        return Err(Problem::new(format!(
            "a `{kind}` step takes no `{key}`, since the app sends its transactions"
        ))
        .at(*key_span)
        .help("state what they must do with `changes`, or with assertions"));
    }

    let pinned = operation.parts().iter().find(|part| part.expect != Status::Success);
    let expect =
        stated.unwrap_or(pinned.map_or(Status::Success, |_| Status::InnerTransactionFailed));
    if let Some(part) = pinned.filter(|_| expect != Status::InnerTransactionFailed) {
        return Err(Problem::new(format!(
            "a batch in which a step fails does not end with {}",
            expect.as_str_name()
        ))
        .label(part.span, "this step is expected to fail")
        .help("give the batch `expect: INNER_TRANSACTION_FAILED`"));
    }
    let must_act_alone =
        operation.authority().is_some_and(|it| scope.operator_could_authorise(&it, &actor));
    operation.note_keys(&origin, scope);
    let payer = match named_payer {
        Some(payer) => payer,
        None if operation.actor_pays()
            || must_act_alone
            || scope.default_payer == Some(Payer::Actor) =>
        {
            actor.clone()
        }
        None => outer.and_then(|outer| outer.payer).cloned().unwrap_or_else(ActorRef::operator),
    };
    if succeeds && expect == Status::Success && operation.action().is_none() {
        scope.fee_payers.entry(payer.0.clone()).or_insert(entry.key_span);
    }
    Ok(Step {
        id,
        span: Span { length: u32::MAX, ..entry.key_span },
        actor,
        payer,
        signers: node.get("signers").map(|signers| scope.read(signers)).transpose()?,
        expect,
        memo: node.get("memo").map(|memo| scope.read(memo)).transpose()?.unwrap_or_default(),
        changes: None,
        captures: Vec::new(),
        reaches_outside: scope.saw_literal.get(),
        runs_alone: scope.saw_dependency.get(),
        kind,
        operation,
    })
}

/// The one key of a step that names an operation.
fn operation_of(node: &Node) -> Result<(&'static str, operations::Reader, &Entry), Problem> {
    let names = || operations::ALL.iter().map(|form| form.name);
    let mut found: Option<(&'static str, operations::Reader, &Entry)> = None;
    for entry in node.entries()?.iter().filter(|entry| !KEYS.contains(&&*entry.key)) {
        let Some(&Form { name, read, .. }) =
            operations::ALL.iter().find(|form| *form.name == *entry.key)
        else {
            return Err(entry.unknown(names().chain(KEYS).chain(["assert", "wait"])));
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
