//! Sending Ethereum transactions, with the relay's own checks.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::{Duration, Instant};

use alloy_consensus::{Transaction, TxEip1559, TxEnvelope, TxLegacy, Typed2718, TypedTransaction};
use alloy_eips::Decodable2718;
use alloy_primitives::{Address, Bytes, U256, address};
use assay_chain::genesis::{self, KnownAccount};
use assay_chain::{
    EthereumTransaction, MAX_GAS, State, WEIBAR_PER_TINYBAR, intrinsic_gas, is_supported, to_weibar,
};
use assay_ledger::locked;
use assay_ledger::{Hbar, Timestamp};

use super::error::*;
use super::params::{Draft, Params};
use super::{Answer, Relay, access, calls, ok};
use crate::Rejection;
use crate::caller::Caller;

/// How long a transaction waits for those with lower nonces, which a client may have sent beside it.
const NONCE_PATIENCE: Duration = Duration::from_secs(2);
/// The sender of the deterministic deployment proxy, whose presigned gas price the relay makes up.
const PROXY_DEPLOYER: Address = address!("3fab184622dc19b6109349b94811493bf2a45362");

/// The development accounts whose addresses come from their keys, as Ethereum's tools expect.
pub(super) fn accounts(state: &State) -> Vec<Address> {
    let aliases = genesis::development_accounts().filter_map(|account| account.alias());
    aliases.map(Into::into).filter(|address| state.account_at(*address).is_some()).collect()
}

pub(super) async fn raw(relay: &Relay, caller: Caller, params: &Params) -> Answer {
    let bytes: Bytes = params.get(0)?;
    let invalid = |cause: &dyn std::fmt::Display| {
        Error::new(REFUSED, format_args!("Invalid arguments: {cause}"))
    };
    let opened = match TxEnvelope::decode_2718_exact(&bytes) {
        Err(_) if bytes.first() == Some(&3) => Err(unsupported_type(3)),
        Err(cause) => Err(invalid(&cause)),
        Ok(envelope) if !is_supported(&envelope) => Err(unsupported_type(envelope.ty())),
        Ok(envelope) => EthereumTransaction::recover(envelope)
            .ok_or_else(|| invalid(&"the signature is of no key")),
    };
    let transaction = opened.inspect_err(|error| reject(relay, None, error))?;
    access::check_sender(&relay.network, caller, transaction.from)
        .inspect_err(|error| reject(relay, Some(transaction.from), error))?;
    submit(relay, transaction.from, |_| transaction.clone()).await
}

fn unsupported_type(number: u8) -> Error {
    Error::new(UNSUPPORTED_TYPE, format_args!("Unsupported transaction type: txType={number}"))
}

fn reject(relay: &Relay, from: Option<Address>, error: &Error) {
    relay.network.reject(Rejection::by_relay(from.map(Into::into), error.message.clone()));
}

/// From a development account, or from one that is being impersonated.
pub(super) async fn unsigned(relay: &Arc<Relay>, params: &Params) -> Answer {
    let (draft, chain) = (params.get::<Draft>(0)?, relay.network.mirror_view().0);
    let named = draft.from.ok_or_else(|| Error::parameter(0, "`from` is missing"))?;
    let (id, from) = (chain.state().named_by(named), chain.state().preferred_address(named));
    let known: Option<KnownAccount> = genesis::development_accounts().find(|it| Some(it.id) == id);
    if known.is_none() && !locked(&relay.impersonated).contains(&named) {
        let advice = "send from a development account, impersonate this one, or sign it yourself";
        let error = Error::new(REFUSED, format_args!("Unknown account {named:#x}: {advice}"));
        reject(relay, Some(named), &error);
        return Err(error);
    }
    let chain_id = draft.chain_id.map_or(chain.state().chain_id, |id| id.to());
    let price = to_weibar(chain.state().gas_price()).to();
    let gas_limit = match draft.gas {
        Some(gas) => gas.to(),
        None => {
            let simulation = calls::simulation(&draft)?;
            relay
                .pacer
                .run(move || {
                    chain.pending(Timestamp::now()).estimate(&simulation).map_err(|it| (*it).into())
                })
                .await?
        }
    };
    let (to, value) = (draft.to.into(), draft.value.unwrap_or_default());
    let sign = |next_nonce: u64| {
        let (nonce, input) = (draft.nonce.map_or(next_nonce, |nonce| nonce.to()), draft.input());
        let unsigned: TypedTransaction = match draft.gas_price {
            Some(price) => TxLegacy {
                chain_id: Some(chain_id),
                nonce,
                gas_price: price.to(),
                gas_limit,
                to,
                value,
                input,
            }
            .into(),
            None => TxEip1559 {
                chain_id,
                nonce,
                gas_limit,
                max_fee_per_gas: draft.max_fee_per_gas.map_or(price, |fee| fee.to()),
                max_priority_fee_per_gas: draft.max_priority_fee_per_gas.unwrap_or_default().to(),
                to,
                value,
                input,
                ..TxEip1559::default()
            }
            .into(),
        };
        let signed =
            known.and_then(|account| EthereumTransaction::signed_by(unsigned.clone(), &account));
        signed.unwrap_or_else(|| EthereumTransaction::vouched_for(unsigned, from))
    };
    submit(relay, from, sign).await
}

enum Objection {
    /// Its nonce is ahead of the account's.
    Early(Error),
    Final(Error),
}

/// Answers, as the relay does, once the mirror has the transaction. One that reverts has a hash too.
async fn submit(
    relay: &Relay,
    from: Address,
    with_nonce: impl Fn(u64) -> EthereumTransaction,
) -> Answer {
    let (network, start) = (&relay.network, Instant::now());
    loop {
        let news = network.news();
        let admitted = network.relay(from, |state, nonce| {
            let transaction = with_nonce(nonce);
            check_form(&transaction, state).map_err(Objection::Final)?;
            check_accounts(&transaction, state, nonce).map(|()| transaction)
        });
        match admitted {
            Ok(None) => return Err(Error::new(REJECTED, "Transaction rejected: BUSY")),
            Ok(Some(hash)) => {
                network.until_mirrored().await;
                return ok(hash);
            }
            Err(Objection::Early(_)) if start.elapsed() < NONCE_PATIENCE => news.await,
            Err(Objection::Early(error) | Objection::Final(error)) => {
                reject(relay, Some(from), &error);
                return Err(error);
            }
        }
    }
}

fn check_form(transaction: &EthereumTransaction, state: &State) -> Result<(), Error> {
    let (signed, ours) = (&transaction.envelope, state.chain_id);
    let (gas, least) = (signed.gas_limit(), intrinsic_gas(signed.input(), signed.is_create()));
    let (offer, price) = (transaction.offer(), to_weibar(state.gas_price()));
    calls::check_size(signed.input())?;
    let (code, message) = if gas > MAX_GAS {
        (
            TOO_MUCH_GAS,
            format!("Transaction gas limit '{gas}' exceeds max gas per sec limit '{MAX_GAS}'"),
        )
    } else if gas < least {
        (
            REJECTED,
            format!(
                "Transaction gas limit provided '{gas}' is insufficient of intrinsic gas required '{least}'"
            ),
        )
    } else if let Some(theirs) = signed.chain_id().filter(|id| *id != ours) {
        (REFUSED, format!("ChainId ({theirs:#x}) not supported. The correct chainId is {ours:#x}"))
    } else if (U256::ONE..U256::from(WEIBAR_PER_TINYBAR)).contains(&signed.value()) {
        (
            INVALID_PARAMETER,
            "Value can't be non-zero and less than 10_000_000_000 wei which is 1 tinybar"
                .to_owned(),
        )
    } else if offer + to_weibar(Hbar(1)) < price && transaction.from != PROXY_DEPLOYER {
        (
            GAS_PRICE_TOO_LOW,
            format!("Gas price '{offer}' is below configured minimum gas price '{price}'"),
        )
    } else if signed.to() == Some(Address::ZERO) && !signed.value().is_zero() {
        (REJECTED, "Transaction rejected: INVALID_SOLIDITY_ADDRESS".to_owned())
    } else if signed.is_create() && signed.input().is_empty() {
        (REJECTED, "Transaction rejected: INVALID_ETHEREUM_TRANSACTION".to_owned())
    } else {
        return Ok(());
    };
    Err(Error::new(code, message))
}

fn check_accounts(
    transaction: &EthereumTransaction,
    state: &State,
    next_nonce: u64,
) -> Result<(), Objection> {
    let (signed, from) = (&transaction.envelope, transaction.from);
    let refuse = |message: &str| Err(Objection::Final(Error::new(REFUSED, message)));
    let Some(sender) = state.account_at(from) else {
        return Err(Objection::Final(Error::not_found(format_args!("address '{from:#x}'."))));
    };
    if !transaction.speaks_for(state, sender) {
        return refuse(
            "Transaction rejected: INVALID_ETHEREUM_TRANSACTION: the account has another key now",
        );
    }
    let nonces = || format!("Provided nonce: {}, current nonce: {next_nonce}", signed.nonce());
    let cost = signed.value().saturating_add(transaction.offer() * U256::from(signed.gas_limit()));
    let receiver = signed.to().and_then(|to| state.named_by(to)).filter(|id| *id != sender);
    match signed.nonce().cmp(&next_nonce) {
        Ordering::Less => refuse(&format!("Nonce too low. {}", nonces())),
        _ if cost > to_weibar(state.balance(sender)) => refuse("Insufficient funds for transfer"),
        _ if receiver
            .and_then(|id| state.account(id))
            .is_some_and(|it| it.receiver_sig_required) =>
        {
            refuse("Operation is not supported when receiver's signature is enabled.")
        }
        Ordering::Greater => {
            Err(Objection::Early(Error::new(REFUSED, format_args!("Nonce too high. {}", nonces()))))
        }
        Ordering::Equal => Ok(()),
    }
}
