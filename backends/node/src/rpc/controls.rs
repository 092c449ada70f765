//! The methods that only a local node has, under the names that anvil and Hardhat give them.

use std::time::Duration;

use alloy_primitives::{Address, U64, U256};
use assay_chain::{to_tinybar, to_weibar};
use assay_ledger::locked;
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::{Error, NO_SUCH_METHOD, REFUSED};
use super::params::Params;
use super::{Answer, Relay, ok};
use crate::network::MAX_SNAPSHOTS;

#[derive(Deserialize)]
#[serde(untagged)]
enum Mining {
    At(U64),
    With { timestamp: Option<U64>, blocks: Option<u32> },
}

const NAMES: &str = "snapshot revert increaseTime setNextBlockTimestamp mine rejections setBalance setNonce \
    setCode setStorageAt impersonateAccount stopImpersonatingAccount getAutomine";

pub(super) fn is_one(method: &str) -> bool {
    let (prefix, name) = method.split_once('_').unwrap_or_default();
    matches!(prefix, "evm" | "anvil" | "hardhat" | "assay" | "hanvil")
        && NAMES.split(' ').any(|it| it == name)
}

pub(super) fn call(relay: &Relay, method: &str, params: &Params) -> Answer {
    let network = &relay.network;
    let required = |position| params.get::<U64>(position).map(|number| number.to::<u64>());
    match method.split_once('_').unwrap_or_default() {
        _ if !is_one(method) => Err(unknown(method)),
        ("evm" | "anvil", "snapshot") => {
            let full = || {
                Error::new(
                    REFUSED,
                    format_args!("There are {MAX_SNAPSHOTS} snapshots already. Revert to one."),
                )
            };
            ok(U64::from(network.snapshot().ok_or_else(full)?))
        }
        ("evm" | "anvil", "revert") => {
            ok(params.get::<U256>(0)?.try_into().is_ok_and(|id| network.revert(id)))
        }
        ("evm" | "anvil", "increaseTime") => {
            let by = Duration::from_secs(required(0)?);
            ok(network.control(|chain, now| chain.increase_time(by, now))??.as_secs())
        }
        ("evm" | "anvil", "setNextBlockTimestamp") => {
            let seconds = required(0)?;
            ok(network.control(|chain, now| chain.set_next_block_time(seconds, now))??)
        }
        ("evm", "mine") => {
            let (time, count) = match params.optional(0)? {
                Some(Mining::At(time)) => (Some(time), None),
                Some(Mining::With { timestamp, blocks }) => (timestamp, blocks),
                None => (None, None),
            };
            network.control(|chain, now| {
                time.map_or(Ok(()), |time| chain.set_next_block_time(time.to(), now))?;
                chain.mine(count.unwrap_or(1), Duration::ZERO, now)
            })??;
            ok(U64::ZERO)
        }
        ("assay" | "hanvil", "rejections") => rejections(relay, params),
        ("anvil" | "hardhat", name) => {
            edit(relay, name, params)?.ok_or_else(|| unknown(method)).and_then(ok)
        }
        _ => Err(unknown(method)),
    }
}

fn unknown(method: &str) -> Error {
    Error::new(NO_SUCH_METHOD, format_args!("Method {method:.100} not found"))
}

/// `None` if there is no such method.
fn edit(relay: &Relay, name: &str, params: &Params) -> Result<Option<Value>, Error> {
    let (network, address) = (&relay.network, || params.get::<Address>(0));
    match name {
        "mine" => {
            let count = params.number(0)?.unwrap_or(1).try_into();
            let count = count.map_err(|_| {
                Error::parameter(0, format_args!("mine at most {} blocks", u32::MAX))
            })?;
            let apart = Duration::from_secs(params.number(1)?.unwrap_or(0));
            network.control(|chain, now| chain.mine(count, apart, now))??;
        }
        "setBalance" => {
            let (address, weibar) = (address()?, params.get::<U256>(1)?);
            if !(weibar % to_weibar(assay_ledger::Hbar(1))).is_zero() {
                return Err(Error::parameter(
                    1,
                    "a balance is whole tinybar, of 10000000000 weibar each",
                ));
            }
            network.control(|chain, now| chain.set_balance(address, to_tinybar(weibar), now))??;
        }
        "setNonce" => {
            let (address, nonce) = (address()?, params.get::<U64>(1)?);
            network.control(|chain, now| chain.set_nonce(address, nonce.to(), now))??;
        }
        "setCode" => {
            let (address, code) = (address()?, params.get(1)?);
            network.control(|chain, now| chain.set_code(address, code, now))??;
        }
        "setStorageAt" => {
            let (address, key, value) = (address()?, params.get(1)?, params.get(2)?);
            network.control(|chain, now| chain.set_storage(address, key, value, now))??;
            return Ok(Some(true.into()));
        }
        "impersonateAccount" => _ = locked(&relay.impersonated).insert(address()?),
        "stopImpersonatingAccount" => _ = locked(&relay.impersonated).remove(&address()?),
        // Tools that hear this do not wait for further blocks to confirm a transaction.
        "getAutomine" => return Ok(Some(true.into())),
        _ => return Ok(None),
    }
    Ok(Some(Value::Null))
}

/// The newest ones, oldest first.
fn rejections(relay: &Relay, params: &Params) -> Answer {
    let all = relay.network.rejections();
    let limit = params.number(0)?.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX);
    let rows = all.iter().skip(all.len().saturating_sub(limit)).map(|it| {
        let code = it.status.map(i32::from);
        json!({ "at": it.at, "kind": it.kind, "payer": it.payer, "from": it.from, "code": code, "reason": it.reason })
    });
    ok(rows.collect::<Value>())
}
