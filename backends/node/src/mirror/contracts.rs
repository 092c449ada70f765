//! `/contracts`: the contracts themselves, their storage, and calls that change nothing.

use std::ops::Bound;

use alloy_primitives::{Address, B256, Bytes, U256};
use assay_chain::state::{Account, Contract};
use assay_chain::{Index, MAX_CALL_DATA, MAX_GAS, Simulated, Simulation};
use assay_ledger::{AccountId, Hbar, Status, Timestamp, revert_reason};
use serde::Deserialize;
use serde_json::{Value, json};
use serde_with::{DisplayFromStr, PickFirst, serde_as};

use super::params::{self, Order};
use super::{Failure, Request, blocks, spell};

const LEAST_GAS: u64 = 21_000;

fn row(id: AccountId, account: &Account, contract: &Contract) -> Value {
    json!({
        "admin_key": spell::key(account.key.as_deref()),
        "auto_renew_account": contract.auto_renew_account,
        "auto_renew_period": account.auto_renew_period.as_secs(),
        "contract_id": id,
        "created_timestamp": account.created,
        "deleted": account.deleted,
        "evm_address": account.evm_address(id),
        "expiration_timestamp": account.expiry,
        "file_id": contract.file,
        "max_automatic_token_associations": account.max_auto_associations,
        "memo": account.memo,
        "nonce": account.nonce,
        "obtainer_id": null,
        "permanent_removal": account.deleted.then_some(false),
        "proxy_account_id": null,
        "timestamp": spell::since(account.created),
    })
}

impl Request {
    /// The number that the path gives by id or by address. A token's counts, since it has logs.
    pub(super) fn contract_number(&self) -> Result<u64, Failure> {
        let named = params::account(self.chain.state(), &self.id);
        Ok(named.ok_or(Failure::invalid("contractIdOrAddress"))?.ok_or(Failure::NotFound)?.0)
    }

    fn contract(&self) -> Result<(AccountId, &Account, &Contract), Failure> {
        let (id, state) = (AccountId(self.contract_number()?), self.chain.state());
        let (account, contract) =
            state.account(id).zip(state.contract(id)).ok_or(Failure::NotFound)?;
        Ok((id, account, contract))
    }
}

pub(super) fn list(request: &mut Request) -> Result<Value, Failure> {
    let (state, params) = (request.chain.state(), &mut request.params);
    let ids = params
        .ranges("contract.id", |text| Some(params::account(state, text)?.unwrap_or_default().0));
    let page = params.page(Order::Descending);
    params.finish()?;
    let rows = page.take(ids.rows(|ids| state.contracts(ids)));
    let links = params.links(page, &rows, |(id, _)| vec![("contract.id", id.to_string())]);
    let rows =
        rows.iter().filter_map(|&(id, contract)| Some(row(id, state.account(id)?, contract)));
    Ok(json!({ "contracts": rows.collect::<Value>(), "links": links }))
}

pub(super) fn one(request: &mut Request) -> Result<Value, Failure> {
    request.params.finish()?;
    let (id, account, contract) = request.contract()?;
    let mut body = row(id, account, contract);
    body["bytecode"] = json!(contract.initcode);
    body["runtime_bytecode"] = json!(contract.code.original_bytes());
    Ok(body)
}

pub(super) fn storage(request: &mut Request) -> Result<Value, Failure> {
    let filters = request.params.all("slot", |text| {
        let (operator, slot) = text.split_once(':').unwrap_or(("eq", text));
        let slot = U256::from_str_radix(slot.trim_start_matches("0x"), 16).ok()?;
        Some((["eq", "gt", "gte", "lt", "lte"].into_iter().find(|it| *it == operator)?, slot))
    });
    let until = request
        .params
        .one("timestamp", |text| text.trim_start_matches("lte:").parse::<Timestamp>().ok());
    let page = request.params.page(Order::Ascending);
    request.params.finish()?;
    let (id, account, latest) = request.contract()?;
    let contract = match until {
        None => latest,
        Some(time) => {
            let history = request.chain.history();
            let block =
                history.block_at(time).and_then(|it| it.number.checked_sub((it.end > time).into()));
            let then = request
                .chain
                .at(block.ok_or(Failure::NotFound)?)
                .ok_or(Failure::invalid("timestamp"))?;
            then.state.contract(id).ok_or(Failure::NotFound)?
        }
    };

    let given =
        |operator: &'static str| filters.iter().filter(move |it| it.0.starts_with(operator));
    let allows = |slot: &U256| {
        (given("eq").next().is_none() || given("eq").any(|it| it.1 == *slot))
            && filters
                .iter()
                .all(|(operator, bound)| !matches!(*operator, "gt" | "lt") || slot != bound)
    };
    let lowest = given("gt").map(|it| it.1).chain(given("eq").map(|it| it.1).min()).max();
    let highest = given("lt").map(|it| it.1).chain(given("eq").map(|it| it.1).max()).min();
    let range = [lowest, highest].map(|bound| bound.map_or(Bound::Unbounded, Bound::Included));
    let rows = page.take(
        contract.storage.range::<_, U256>((range[0], range[1])).filter(|(slot, _)| allows(slot)),
    );
    let links = request
        .params
        .links(page, &rows, |(slot, _)| vec![("slot", B256::from(**slot).to_string())]);
    // Storage keeps no times, so each slot shows that of the contract's last call.
    let mut calls = request
        .chain
        .history()
        .indexed(Index::Callee(id.0), Timestamp(0)..=until.unwrap_or(Timestamp(u64::MAX)));
    let (time, address) =
        (calls.next_back().map_or(account.created, |it| it.consensus), account.evm_address(id));
    let rows = rows.iter().map(|(slot, value)| {
        json!({ "address": address, "contract_id": id, "slot": B256::from(**slot), "timestamp": time, "value": B256::from(**value) })
    });
    Ok(json!({ "state": rows.collect::<Value>(), "links": links }))
}

#[serde_as]
#[derive(Deserialize)]
struct Call {
    block: Option<String>,
    data: Option<Bytes>,
    estimate: Option<bool>,
    from: Option<String>,
    to: Option<String>,
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    gas: Option<u64>,
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    value: Option<u64>,
}

fn bad_request(detail: impl std::fmt::Display) -> Failure {
    Failure::Call(vec![
        json!({ "message": "Bad Request", "detail": detail.to_string(), "data": "" }),
    ])
}

pub(super) fn call(request: &mut Request) -> Result<Value, Failure> {
    request.params.finish()?;
    let call: Call = serde_json::from_slice(&request.body).map_err(bad_request)?;
    let address = |field: &str, text: &Option<String>| {
        let parsed =
            text.as_ref().filter(|text| !text.is_empty()).map(|text| text.parse::<Address>());
        parsed
            .transpose()
            .map_err(|_| bad_request(format_args!("{field} field must be 40 hex digits")))
    };
    let (from, to) = (address("from", &call.from)?, address("to", &call.to)?);
    let (data, value) = (
        call.data.unwrap_or_default(),
        Hbar(call.value.unwrap_or(0).try_into().unwrap_or(i64::MAX)),
    );
    if call.gas.is_some_and(|gas| !(LEAST_GAS..=MAX_GAS).contains(&gas)) {
        return Err(bad_request(format_args!("gas field must be from {LEAST_GAS} to {MAX_GAS}")));
    } else if data.len() > MAX_CALL_DATA {
        return Err(bad_request(format_args!(
            "data field must have at most {MAX_CALL_DATA} bytes"
        )));
    } else if from.is_none() && value > Hbar::ZERO {
        return Err(bad_request("from field must not be empty"));
    } else if to.is_none() && data.is_empty() {
        return Err(bad_request("to field must not be empty"));
    }
    let moment = match call.block.as_deref().unwrap_or("latest") {
        "latest" | "pending" | "safe" | "finalized" => {
            // It has the number that `/blocks` shows, but the present time, so that a plan's read
            // after a `wait` never sees a time from before that ended.
            let mut moment = request.chain.pending(Timestamp::now());
            if call.estimate != Some(true) {
                moment.block = request.chain.history().head().number;
            }
            Some(moment)
        }
        "earliest" => request.chain.at(0),
        number => match blocks::number(number) {
            Some(number) if number > request.chain.history().head().number => {
                return Err(bad_request("Unknown block number"));
            }
            number => number.and_then(|number| request.chain.at(number)),
        },
    };
    let moment =
        moment.ok_or_else(|| bad_request("block field names no block whose state is kept"))?;
    let simulation = Simulation {
        from: from.unwrap_or_default(),
        to,
        data,
        value,
        gas: call.gas,
        is_static: false,
    };
    if call.estimate == Some(true) {
        return Ok(
            json!({ "result": format!("{:#x}", moment.estimate(&simulation).map_err(|it| failure(*it))?) }),
        );
    }
    match moment.call(&simulation) {
        Simulated { result, .. } if result.status == Status::Success => {
            Ok(json!({ "result": result.output }))
        }
        failed => Err(failure(failed)),
    }
}

fn failure(Simulated { result, failed_children }: Simulated) -> Failure {
    let (detail, data) = (
        revert_reason(&result.output).unwrap_or_default(),
        Some(result.output).filter(|it| !it.is_empty()),
    );
    let own = json!({ "message": result.status.as_str_name(), "detail": detail, "data": data });
    let children = failed_children
        .iter()
        .map(|status| json!({ "message": status.as_str_name(), "detail": "", "data": null }));
    Failure::Call([own].into_iter().chain(children).collect())
}
