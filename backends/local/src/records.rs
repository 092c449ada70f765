//! The chain's records, in the form that every ledger gives them.

use std::time::Duration;

use assay_chain::{Chain, Frame, Log};
use assay_ledger::{
    ContractId, EventLog, EvmCall, EvmResult, Movement, Outage, Outcome, Part, Record, ScheduleRun,
    Status, Timestamp, gas_set_aside,
};

/// A record of the chain's, in which each child stands by itself.
type Row = assay_chain::Record;

pub(crate) fn outcome(chain: &Chain, row: &Row) -> Outcome {
    let mut outcome = Outcome::new(row.id, row.status, Some(row.receipt));
    if row.contract_result.is_some() {
        let children = children(chain, row).into_iter();
        outcome.children = children.map(|child| (child.status, child.receipt)).collect();
    }
    outcome
}

/// Children stand right before and right after their parent.
fn children<'a>(chain: &'a Chain, parent: &Row) -> Vec<&'a Row> {
    let (history, time) = (chain.history(), parent.consensus);
    let earlier = history.between(Timestamp(0)..=time - Duration::from_nanos(1)).rev();
    let later = history.between(time + Duration::from_nanos(1)..=Timestamp(u64::MAX));
    let mut children: Vec<_> =
        earlier.take_while(|row| row.is_child() && row.parent.is_none()).collect();
    children.reverse();
    children.extend(later.take_while(|row| row.is_child() && row.parent == Some(time)));
    children
}

pub(crate) fn record(chain: &Chain, row: &Row) -> Record {
    let children = children(chain, row);
    let result = row.contract_result.as_deref();
    let schedule = row.schedule_ref.map(|id| {
        let at_expiry = chain.state().schedule(id).is_some_and(|it| it.wait_for_expiry);
        ScheduleRun { id, at_expiry }
    });
    let evm = result.map(|result| EvmResult {
        hash: row.evm_hash(),
        revert_data: match result.status {
            Status::Success => Vec::new(),
            _ => result.output.to_vec(),
        },
        logs: result.logs.iter().map(|log| event_log(log, row.consensus)).collect(),
    });
    Record {
        id: row.id,
        own: part(row),
        children: children.iter().map(|child| part(child)).collect(),
        sender: result.map_or(row.payer, |result| result.sender),
        schedule,
        fee: row.fee + children.iter().map(|child| child.fee).sum(),
        movements: movements(row, &children),
        evm,
    }
}

fn part(row: &Row) -> Part {
    Part { time: row.consensus, kind: row.kind, status: row.status, entity: row.entity }
}

fn movements(row: &Row, children: &[&Row]) -> Result<Vec<Movement>, Outage> {
    let mut movements = row.net_movements()?;
    for child in children {
        movements.extend(child.net_movements()?);
    }
    if let Some(result) = &row.contract_result {
        movements.extend(gas_set_aside(result.sender, row.payer, result.sender_fee));
    }
    Ok(movements)
}

pub(crate) fn event_log(log: &Log, time: Timestamp) -> EventLog {
    EventLog {
        time,
        emitter: Some(ContractId(log.emitter)),
        topics: log.topics.clone(),
        data: log.data.to_vec(),
    }
}

pub(crate) fn calls(row: &Row) -> Vec<EvmCall> {
    let Some(result) = row.contract_result.as_deref() else { return Vec::new() };
    let first = Frame::from(result);
    let call = |frame: &Frame| EvmCall {
        caller: frame.from.into(),
        callee: frame.to.into(),
        input: frame.input.to_vec(),
        output: frame.output.to_vec(),
    };
    std::iter::once(&first).chain(&result.frames).map(call).collect()
}
