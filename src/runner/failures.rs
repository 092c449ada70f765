//! Puts into words what failed inside a step, or beside it.

use alloy_dyn_abi::{DynSolValue, JsonAbiExt};
use alloy_json_abi::Function;
use alloy_primitives::U256;
use assay_chain::system_function;
use assay_ledger::{Address, Entity, EvmCall, Record, Status, TransactionId, revert_reason};

use super::World;
use crate::explain::likely_fix;
use crate::plan::abi::{Revert, show};
use crate::plan::captures::entity_at;

/// A call to one of Hedera's system contracts that failed.
pub(super) struct FailedCall {
    status: Status,
    /// `None` if the ledger does not tell the call.
    details: Option<Details>,
}

struct Details {
    caller: Address,
    callee: Address,
    function: String,
    arguments: Vec<DynSolValue>,
}

/// The calls behind the `statuses` of a transaction's children. The statuses are the facts, so a call
/// that cannot be read is told by its status alone.
pub(super) async fn failed_calls(
    transaction: TransactionId,
    mut statuses: Vec<Status>,
    world: &World<'_>,
) -> Vec<FailedCall> {
    statuses.dedup();
    if statuses.is_empty() {
        return Vec::new();
    }
    let calls = world.ledger.calls(transaction).await.unwrap_or_default();
    // A caller that passes a failure on comes before the call that failed.
    let details =
        |status| calls.iter().rev().filter(|call| ended_with(call, status)).find_map(decode);
    statuses.into_iter().map(|status| FailedCall { status, details: details(status) }).collect()
}

/// A system contract returns a status as its first value, or reverts with it.
fn ended_with(call: &EvmCall, status: Status) -> bool {
    let first_value = call.output.first_chunk::<32>().map(|word| U256::from_be_bytes(*word));
    first_value == Some(U256::from(status as u32))
        || revert_reason(&call.output).as_deref() == Some(status.as_str_name())
}

fn decode(call: &EvmCall) -> Option<Details> {
    let (selector, input) = call.input.split_first_chunk()?;
    let function = Function::parse(system_function(*selector)?).ok()?;
    let arguments = function.abi_decode_input(input).ok()?;
    Some(Details { caller: call.caller, callee: call.callee, function: function.name, arguments })
}

impl FailedCall {
    pub fn words(&self, world: &World<'_>) -> String {
        let status = self.status.as_str_name();
        let Some(Details { caller, function, arguments, .. }) = &self.details else {
            return format!("a system-contract call failed with {status}");
        };
        let (caller, arguments) = (world.name_at(*caller), show(arguments, world));
        format!(
            "a system-contract call failed with {status}: {caller} called {function}({arguments})"
        )
    }

    /// To a system contract, only its caller acts. A step's signers and allowances count for nothing there.
    pub async fn likely_fix(&self, world: &World<'_>) -> Option<String> {
        let caller = self.details.as_ref().map(|details| world.name_at(details.caller));
        let caller = caller.unwrap_or_else(|| "the contract".to_owned());
        match self.status {
            Status::InvalidSignature | Status::InvalidFullPrefixSignatureForPrecompile => {
                Some(format!(
                    "give {caller} that key, or an allowance: a step's signatures do not count inside a contract"
                ))
            }
            Status::SpenderDoesNotHaveAllowance | Status::AmountExceedsAllowance => Some(format!(
                "have the owner `approve` enough for {caller} as its `spender`, since that makes the call"
            )),
            Status::TokenNotAssociatedToAccount => match self.unassociated(world).await {
                Some(fix) => Some(fix),
                None => likely_fix(self.status).map(str::to_owned),
            },
            status => likely_fix(status).map(str::to_owned),
        }
    }

    /// Which of the call's accounts lacks which of its tokens, and what to do about that.
    async fn unassociated(&self, world: &World<'_>) -> Option<String> {
        let details = self.details.as_ref()?;
        let mut addresses = Vec::new();
        collect_addresses(&details.arguments, &mut addresses);
        addresses.extend([details.callee, details.caller]);
        let (mut tokens, mut accounts) = (Vec::new(), Vec::new());
        for address in addresses {
            match entity_at(address, world).await.ok()? {
                Some(Entity::Token(token)) => tokens.push((token, address)),
                Some(Entity::Account(account)) => accounts.push((account, address)),
                _ => {}
            }
        }
        let &(token, token_address) = tokens.first()?;
        for (account, address) in accounts {
            if world.ledger.relation(account, token).await.ok()?.is_none() {
                let (name, token) = (world.name_at(address), world.name_at(token_address));
                let fix = match world.actor_name(account) {
                    Some(_) => "add a `tokenAssociate` step for it first",
                    None => "a contract associates itself by calling associateToken",
                };
                return Some(format!("{name} is not associated with {token}: {fix}"));
            }
        }
        None
    }
}

fn collect_addresses(values: &[DynSolValue], addresses: &mut Vec<Address>) {
    for value in values {
        match value {
            DynSolValue::Address(address) => addresses.push((*address).into()),
            DynSolValue::Array(parts) | DynSolValue::Tuple(parts) => {
                collect_addresses(parts, addresses)
            }
            _ => {}
        }
    }
}

/// Its status, and what it reverted with if it did.
pub(super) fn ending_of(record: &Record, world: &World<'_>) -> String {
    let status = record.status().as_str_name();
    match record.status() {
        Status::ContractRevertExecuted => {
            format!("{status}, with {}", Revert::in_record(record, world))
        }
        _ => status.to_owned(),
    }
}

/// What went wrong in a transaction that an app sent, or that a schedule ran.
pub(super) async fn describe(record: &Record, world: &World<'_>) -> Vec<String> {
    let subject = match record.schedule {
        Some(run) => {
            format!("the {} of schedule {}", record.kind(), world.name_of_entity(run.id.0))
        }
        None => format!("a {} from {}", record.kind(), world.name_of(record.sender)),
    };
    let mut lines = Vec::new();
    if record.status() != Status::Success {
        lines.push(format!("{subject} failed with {}", ending_of(record, world)));
    }
    let statuses = record.failed_system_calls();
    let calls = match record.schedule {
        // Its id is that of the transaction which created the schedule.
        Some(_) => {
            statuses.into_iter().map(|status| FailedCall { status, details: None }).collect()
        }
        None => failed_calls(record.id, statuses, world).await,
    };
    lines.extend(calls.iter().map(|call| format!("inside {subject}, {}", call.words(world))));
    lines
}
