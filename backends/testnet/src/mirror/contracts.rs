//! What the mirror knows of contracts: results, logs, and calls that change nothing.

use std::time::Duration;

use alloy_primitives::{B256, Bytes};
use assay_ledger::{
    Address, ContractId, ContractRead, EventLog, EvmCall, EvmResult, Outage, Status, Timestamp,
    TransactionId,
};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::replies::{Block, Page, Transaction};
use super::{Mirror, PAGE, Readers};
use crate::locked;

/// A call at a past block only checks another, so it is not waited on for long.
const PAST_CALL_PATIENCE: Duration = Duration::from_secs(3);

const UNKNOWN_BLOCK: &str = "Unknown block number";

/// For how long the mirror's EVM goes on using storage and accounts that it has read, and a margin.
const STATE_CACHE: Duration = Duration::from_millis(2_200);

#[derive(Deserialize)]
pub(crate) struct ContractResult {
    /// The revert data in hex, or the name of the status that halted it.
    error_message: Option<String>,
    #[serde(default)]
    logs: Vec<Log>,
    hash: Option<B256>,
    pub from: Option<Address>,
    pub created_contract_ids: Option<Vec<ContractId>>,
}

impl ContractResult {
    pub fn into_evm_result(self, time: Timestamp) -> EvmResult {
        EvmResult {
            hash: self.hash.unwrap_or_default(),
            revert_data: bytes(self.error_message.as_deref()),
            logs: self.logs.into_iter().map(|log| log.at(time)).collect(),
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Contract {
    pub deleted: Option<bool>,
    runtime_bytecode: Option<String>,
}

impl Contract {
    pub fn has_code(&self) -> bool {
        self.deleted != Some(true) && !bytes(self.runtime_bytecode.as_deref()).is_empty()
    }
}

#[derive(Deserialize)]
struct Log {
    contract_id: Option<ContractId>,
    topics: Vec<B256>,
    data: Option<Bytes>,
}

/// A log in a list of its own, and not inside a result.
#[derive(Deserialize)]
struct TimedLog {
    timestamp: Timestamp,
    #[serde(flatten)]
    log: Log,
}

impl Log {
    fn at(self, time: Timestamp) -> EventLog {
        let data = self.data.unwrap_or_default().into();
        EventLog { time, emitter: self.contract_id, topics: self.topics, data }
    }
}

/// One call inside a transaction.
#[derive(Deserialize)]
struct Action {
    from: Address,
    to: Option<Address>,
    input: Option<Bytes>,
    result_data: Option<Bytes>,
}

/// What the mirror makes of a call that changes nothing.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Call {
    /// The status, and what was returned or reverted with.
    Ran(Status, Vec<u8>),
    /// It has not got as far as the block that was asked for.
    UnknownBlock,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum CallReply {
    Result(Bytes),
    #[serde(rename = "_status")]
    Refusal {
        messages: Vec<Message>,
    },
}

#[derive(Deserialize)]
struct Message {
    message: String,
    detail: Option<String>,
    data: Option<String>,
}

fn bytes(hex: Option<&str>) -> Vec<u8> {
    hex.and_then(|hex| hex::decode(hex.strip_prefix("0x")?).ok()).unwrap_or_default()
}

impl Mirror {
    /// What the EVM left of the transaction. `None` if that may have been stopped before its code ran.
    pub(crate) async fn contract_result(
        &self,
        id: TransactionId,
        row: &Transaction,
    ) -> Result<Option<ContractResult>, Outage> {
        let path = match row.entity_id {
            // A schedule's run shares its id with the transaction that created the schedule.
            Some(contract) if row.scheduled => {
                format!("/contracts/{contract}/results/{}", row.consensus_timestamp)
            }
            None if row.scheduled => return Ok(None),
            _ => format!("/contracts/results/{}", id.mirror_form()),
        };
        match row.status()? {
            Status::Success | Status::ContractRevertExecuted => {
                self.get_existing(&path, Readers::ThisRun).await.map(Some)
            }
            _ => Ok(self.get(&path).await?.body),
        }
    }

    pub(crate) async fn calls(&self, id: TransactionId) -> Result<Vec<EvmCall>, Outage> {
        let path = format!("/contracts/results/{}/actions?{PAGE}", id.mirror_form());
        let actions: Vec<Action> = self.list(&path, Readers::ThisRun).await?;
        let call = |action: Action| EvmCall {
            caller: action.from,
            callee: action.to.unwrap_or(Address::long_zero(0)),
            input: action.input.unwrap_or_default().into(),
            output: action.result_data.unwrap_or_default().into(),
        };
        Ok(actions.into_iter().map(call).collect())
    }

    pub(crate) async fn contract(
        &self,
        contract: ContractId,
        readers: Readers,
    ) -> Result<Option<Contract>, Outage> {
        self.get_fresh(&format!("/contracts/{contract}"), readers).await
    }

    /// Those after that time, oldest first. The emitter must be known to exist.
    pub(crate) async fn logs(
        &self,
        emitter: ContractId,
        after: Timestamp,
    ) -> Result<Vec<EventLog>, Outage> {
        let path =
            format!("/contracts/{emitter}/results/logs?{PAGE}&order=asc&timestamp=gt:{after}");
        let logs: Vec<TimedLog> = self.list(&path, Readers::ThisRun).await?;
        Ok(logs.into_iter().map(|it| it.log.at(it.timestamp)).collect())
    }

    /// The number of the block that has the transaction of that time. `None` if it is not listed yet.
    pub(crate) async fn block_with(&self, time: Timestamp) -> Result<Option<u64>, Outage> {
        let path = format!("/blocks?limit=1&order=asc&timestamp=gte:{time}");
        let page: Page<Block> = self.get_existing(&path, Readers::ThisRun).await?;
        Ok(page.rows.first().map(|block| block.number))
    }

    /// On state from after the last catch-up, as far as caches go.
    pub(crate) async fn call(&self, read: &ContractRead, readers: Readers) -> Result<Call, Outage> {
        let cached_at = {
            let freshness = locked(&self.freshness);
            match readers {
                Readers::Anyone => freshness.caught_up,
                Readers::ThisRun => freshness.last_stale_call,
            }
        };
        if let Some(cached_at) = cached_at {
            sleep_until(cached_at + STATE_CACHE).await;
        }
        let call = self.post_call(read, "latest", Instant::now() + self.timeout).await;
        locked(&self.freshness).last_call = Some(Instant::now());
        call
    }

    /// On the state that the block left.
    pub(crate) async fn call_at(&self, read: &ContractRead, block: u64) -> Result<Call, Outage> {
        let deadline = Instant::now() + PAST_CALL_PATIENCE.min(self.timeout);
        self.post_call(read, &block.to_string(), deadline).await
    }

    async fn post_call(
        &self,
        read: &ContractRead,
        block: &str,
        deadline: Instant,
    ) -> Result<Call, Outage> {
        let (to, data) = (Address::long_zero(read.contract.0), Bytes::from(read.data.clone()));
        let mut body = json!({ "block": block, "to": to, "data": data });
        if let Some(from) = read.from {
            body["from"] = json!(from);
        }
        let first = match self.http.post("/contracts/call", &body, deadline).await?.body {
            Some(CallReply::Result(output)) => {
                return Ok(Call::Ran(Status::Success, output.into()));
            }
            Some(CallReply::Refusal { messages }) => messages.into_iter().next(),
            None => None,
        };
        let Message { message, detail, data } =
            first.ok_or_else(|| Outage::Mirror("it does not run contract calls".to_owned()))?;
        if message == UNKNOWN_BLOCK || detail.as_deref() == Some(UNKNOWN_BLOCK) {
            return Ok(Call::UnknownBlock);
        }
        // These say what the code did. Any other is the mirror's own objection.
        match Status::from_str_name(&message) {
            Some(
                status @ (Status::ContractRevertExecuted
                | Status::ContractExecutionException
                | Status::InsufficientGas
                | Status::InvalidContractId
                | Status::InvalidSolidityAddress
                | Status::ContractDeleted),
            ) => Ok(Call::Ran(status, bytes(data.as_deref()))),
            _ => Err(Outage::Mirror(format!("it refused a contract call: {message}"))),
        }
    }
}
