//! Ethereum transactions, which a relayer wraps and may help to pay for (HIP-410).

use std::borrow::Cow;

use alloy_consensus::Transaction as _;
use alloy_primitives::U256;
use assay_ledger::proto::EthereumTransactionBody;
use assay_ledger::{AccountId, Hbar, Status, TransactionKind};

use super::{finish, hex_file};
use crate::context::Context;
use crate::evm::ethereum::{self, EthereumTransaction, to_tinybar};
use crate::evm::{self, Call, Heritage, MAX_CALL_DATA, MAX_GAS, Mode, Target};
use crate::fees::Tinycents;
use crate::handler::{Handler, ensure};
use crate::{ContractResult, State};

/// The most that a relayer loses on a transaction that never reaches the EVM.
const MAX_ABORT_FEE: Hbar = Hbar::whole(1);

impl Handler for EthereumTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::EthereumTransaction
    }

    fn check(&self) -> Result<(), Status> {
        let tx = ethereum::decode(&self.ethereum_data)?;
        ensure(tx.input().len() <= MAX_CALL_DATA, Status::TransactionOversize)?;
        let burns = tx.to().is_some_and(|to| to.is_zero()) && !tx.value().is_zero();
        ensure(!burns, Status::InvalidSolidityAddress)?;
        ensure(tx.gas_limit() >= evm::intrinsic_gas(tx.input(), false), Status::InsufficientGas)?;
        ensure(tx.gas_limit() <= MAX_GAS, Status::MaxGasLimitExceeded)
    }

    fn price(&self, _: &State) -> Tinycents {
        0
    }

    fn pays_gas_only(&self) -> bool {
        true
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let tx = match &cx.tx.ethereum {
            Some(opened) => Cow::Borrowed(&**opened),
            None => Cow::Owned(open(self, cx.state)?),
        };
        let sender = cx.state.account_at(tx.from);
        let call = Call {
            sender: sender.unwrap_or(cx.payer),
            target: tx.envelope.to().map(Target::Existing).unwrap_or_else(|| {
                let heritage = Heritage::from_creator(cx.state, sender.unwrap_or(cx.payer));
                Target::New(Some(tx.from.create(tx.envelope.nonce())), heritage)
            }),
            data: tx.envelope.input().clone(),
            value: to_tinybar(tx.envelope.value()),
            gas: tx.envelope.gas_limit(),
            mode: Mode::Transaction,
        };
        let result = match admit(self, cx, &tx, &call, sender) {
            Ok(shares) => run(cx, &tx, &call, shares),
            Err(status) => {
                let fee = cx.state.gas_price().times(call.intrinsic_gas() as i64);
                cx.collect_fee(cx.payer, fee.min(MAX_ABORT_FEE));
                call.aborted(cx, status)
            }
        };
        finish(cx, ContractResult { from: tx.from, ethereum: Some(tx.signed.clone()), ..result });
        Ok(())
    }
}

fn open(op: &EthereumTransactionBody, state: &State) -> Result<EthereumTransaction, Status> {
    let mut envelope = ethereum::decode(&op.ethereum_data)?;
    if let Some(file) = op.call_data.as_ref().filter(|_| envelope.input().is_empty()) {
        envelope = ethereum::with_input(envelope, hex_file(state, file)?.into());
    }
    EthereumTransaction::recover(envelope).ok_or(Status::InvalidEthereumTransaction)
}

/// Who would pay what if all the gas were used.
#[derive(Clone, Copy)]
struct Shares {
    sender: Hbar,
    relayer: Hbar,
}

fn admit(
    op: &EthereumTransactionBody,
    cx: &Context,
    tx: &EthereumTransaction,
    call: &Call,
    sender: Option<AccountId>,
) -> Result<Shares, Status> {
    let state = &*cx.state;
    ensure(sender.is_none_or(|id| tx.speaks_for(state, id)), Status::InvalidEthereumTransaction)?;
    ensure(op.max_gas_allowance >= 0, Status::NegativeAllowanceAmount)?;
    ensure(tx.envelope.chain_id().is_none_or(|id| id == state.chain_id), Status::WrongChainId)?;
    ensure(
        tx.envelope.to().is_some() || !call.data.is_empty(),
        Status::InvalidEthereumTransaction,
    )?;
    let sender = sender.ok_or(Status::InvalidAccountId)?;
    ensure(tx.envelope.nonce() == state.found(sender).nonce, Status::WrongNonce)?;
    ensure(call.gas >= call.intrinsic_gas(), Status::InsufficientGas)?;

    let whole = state.gas_price().times(call.gas as i64);
    let offered = to_tinybar(tx.offer() * U256::from(call.gas)).min(whole);
    let shares = Shares { sender: offered, relayer: whole - offered };
    ensure(shares.relayer <= Hbar(op.max_gas_allowance), Status::InsufficientTxFee)?;
    let own_share = if sender == cx.payer { whole } else { shares.sender };
    ensure(
        state.balance(cx.payer) >= shares.relayer
            && state.balance(sender) >= own_share + call.value,
        Status::InsufficientPayerBalance,
    )?;
    Ok(shares)
}

fn run(cx: &mut Context, tx: &EthereumTransaction, call: &Call, shares: Shares) -> ContractResult {
    if let (None, Some(key)) = (&cx.state.found(call.sender).key, tx.key) {
        cx.complete_hollow(call.sender, key);
    }
    let account = cx.state.account_mut(call.sender);
    account.nonce = account.nonce.saturating_add(1);
    cx.collect_fee(call.sender, shares.sender);
    cx.collect_fee(cx.payer, shares.relayer);
    let result = evm::run(cx, call);
    let unused = result.gas_price.times((call.gas - result.gas_used) as i64);
    let to_relayer = unused.min(shares.relayer);
    cx.refund_fee(cx.payer, to_relayer);
    cx.refund_fee(call.sender, unused - to_relayer);
    ContractResult { sender_fee: shares.sender - (unused - to_relayer), ..result }
}
