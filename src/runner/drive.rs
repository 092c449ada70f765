//! A step that drives the app: between two marks it acts, and the ledger says what came of that.

use std::sync::Arc;

use assay_ledger::{Notes, Outage, Record, Status, TransactionId};

use super::failures::ending_of;
use super::{Binding, Change, Halt, World};
use crate::diagnostic::Problem;
use crate::plan::app::{Action, Reply};
use crate::plan::captures::Evidence;
use crate::runner::Turn;

/// How many transactions and refusals a report lists for one step.
pub(super) const LISTED: usize = 20;

/// What came of a step that drives the app.
pub(super) struct Driven {
    /// The run's transactions during the step.
    pub records: Vec<Arc<Record>>,
    /// What was refused at precheck meanwhile, and what outsiders added to the step's changes.
    pub notes: Vec<String>,
    /// What the step captured, or why it failed.
    pub result: Result<Vec<Binding>, Halt>,
}

pub(super) async fn drive(action: &dyn Action, turn: &Turn<'_>) -> Result<Driven, Outage> {
    let (world, step) = (turn.world, turn.step);
    let start = world.history.let_programs_act(world.ledger).await?;
    let files = step.captures.iter().filter_map(|capture| capture.stamp(world)).collect();
    let reply = action.act(turn).await?;
    world.ledger.mark().await?;
    world.history.catch_up(world.ledger).await?;
    let notes = world.ledger.take_notes();

    let found = world.history.found_after(start);
    let mut records = found.clone();
    records.retain(|record| world.history.is_own(record.time()));
    let evidence = Evidence {
        created: records.iter().flat_map(|record| record.created()).collect(),
        logs: records.iter().flat_map(|record| record.logs()).cloned().collect(),
        reply: Some(&reply),
        files,
    };
    let miss = unportable(&notes)
        .map(|problem| problem.at(step.span))
        .or(reply.miss.clone())
        .or_else(|| unpaid(reply.payment?, &records, turn));
    let result = match miss {
        Some(problem) => Err(Halt::Failed(problem)),
        None => judge(turn, &evidence, &found).await,
    };
    let mut lines: Vec<_> = notes.refusals.iter().map(ToString::to_string).collect();
    let result = match result {
        Ok(bindings) if step.changes.is_some() => {
            let outside = found.iter().filter(|record| !world.history.is_own(record.time()));
            lines.extend(outside.take(LISTED).map(|record| in_words(record, world)));
            Ok(bindings)
        }
        Err(Halt::Failed(problem)) => {
            let refusals = std::mem::take(&mut lines);
            Err(Halt::Failed(with_evidence(problem, &reply, &found, refusals, world)))
        }
        other => other,
    };
    Ok(Driven { records, notes: lines, result })
}

async fn judge(
    turn: &Turn<'_>,
    evidence: &Evidence<'_>,
    found: &[Arc<Record>],
) -> Result<Vec<Binding>, Halt> {
    let bindings = turn.capture_all(evidence).await?;
    if let Some(changes) = &turn.step.changes {
        let (own, outside): (Vec<&Record>, Vec<&Record>) = found
            .iter()
            .map(Arc::as_ref)
            .partition(|record| turn.world.history.is_own(record.time()));
        changes.judge(&own, &outside, turn.world).await?;
    }
    Ok(bindings)
}

/// A server can take a signed payment and never have it settled.
fn unpaid(payment: TransactionId, records: &[Arc<Record>], turn: &Turn<'_>) -> Option<Problem> {
    let found = match records.iter().find(|record| record.id == payment) {
        Some(record) if record.status() == Status::Success => return None,
        Some(record) => format!("payment {payment} got {}", record.status().as_str_name()),
        None => format!(
            "the server answered, and payment {payment} has not reached the ledger, or has failed there"
        ),
    };
    let problem = Problem::new(format!("expected step `{}` to pay", turn.step.id));
    Some(problem.label(turn.step.span, found).help("have the server settle it before it answers"))
}

pub(super) fn unportable(notes: &Notes) -> Option<Problem> {
    let lapse = notes.lapses.first()?;
    Some(Problem::new(format!("the app would not work on testnet: {lapse}")))
}

fn with_evidence(
    problem: Problem,
    reply: &Reply,
    found: &[Arc<Record>],
    refusals: Vec<String>,
    world: &World<'_>,
) -> Problem {
    let problem = world.host.with_server_log(problem.excerpt(reply.shown.0, &reply.shown.1));
    let total = found.len() + refusals.len();
    if total == 0 {
        let network = world.host.network;
        return problem
            .note(format!("the run's accounts sent nothing on {network} during this step"));
    }
    let sent = found.iter().map(|record| in_words(record, world));
    let mut lines: Vec<_> = sent.chain(refusals).take(LISTED).collect();
    if total > lines.len() {
        lines.push(format!("and {} more", total - lines.len()));
    }
    problem.note(format!("during this step:\n{}", lines.join("\n")))
}

fn in_words(record: &Record, world: &World<'_>) -> String {
    let mut sender = world.name_of(record.sender);
    if !world.history.is_own(record.time()) {
        sender += ", outside the run";
    }
    let line =
        format!("{} from {sender}: {} {}", record.kind(), ending_of(record, world), record.id);
    let movements = record.movements.as_deref().unwrap_or_default();
    let changes = Change::net(movements, world, &world.entity_names());
    let shown: Vec<_> =
        changes.iter().take(LISTED).map(|it| format!("{} {}", it.account, it.signed())).collect();
    if shown.is_empty() { line } else { format!("{line} ({})", shown.join(", ")) }
}
