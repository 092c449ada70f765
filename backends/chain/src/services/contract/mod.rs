//! Creating, calling and deleting contracts through HAPI.

mod ethereum;
mod update;

use std::sync::Arc;

use assay_ledger::proto::contract_create_transaction_body::{InitcodeSource, StakedId};
use assay_ledger::proto::contract_delete_transaction_body::Obtainers;
use assay_ledger::proto::key::Key;
use assay_ledger::proto::{
    self, ContractCallTransactionBody, ContractCreateTransactionBody, ContractDeleteTransactionBody,
};
use assay_ledger::{AccountId, Address, ContractId, FileId, Hbar, Status, TransactionKind};

use super::account_update::{stake_to_account, stake_to_node};
use super::{auto_renew_account, numbered};
use crate::context::Context;
use crate::evm::{self, Call, Heritage, MAX_GAS, Mode, Target};
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::signers::Signers;
use crate::{ContractResult, State, validate};

fn check_gas(gas: i64, least: u64) -> Result<(), Status> {
    ensure(gas >= least as i64, Status::InsufficientGas)?;
    ensure(gas <= MAX_GAS as i64, Status::MaxGasLimitExceeded)
}

fn gas_and_value(gas: i64, value: i64, state: &State) -> Hbar {
    state.gas_price().times(gas.min(MAX_GAS as i64)) + Hbar(value)
}

/// Runs a call from the transaction's payer, who pays for all the gas and gets back what is not used.
fn run(
    cx: &mut Context,
    target: Target,
    data: Vec<u8>,
    value: i64,
    gas: i64,
) -> Result<(), Status> {
    let is_covered = cx.state.balance(cx.payer) >= gas_and_value(gas, value, cx.state);
    ensure(is_covered, Status::InsufficientPayerBalance)?;
    let (price, sender) = (cx.state.gas_price(), cx.payer);
    let (data, value, mode) = (data.into(), Hbar(value), Mode::Transaction);
    cx.collect_fee(sender, price.times(gas));
    let result = evm::run(cx, &Call { sender, target, data, value, gas: gas.unsigned_abs(), mode });
    cx.refund_fee(sender, price.times(gas - result.gas_used as i64));
    finish(cx, result);
    Ok(())
}

/// The EVM has undone what a failed call did, and the gas stays paid, so its failure is no `Err`.
fn finish(cx: &mut Context, result: ContractResult) {
    cx.record.entity = result.contract;
    cx.record.receipt.contract = result.contract.map(ContractId);
    cx.record.status = result.status;
    cx.record.contract_result = Some(Box::new(result));
}

impl Handler for ContractCreateTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::ContractCreateInstance
    }

    fn check(&self) -> Result<(), Status> {
        let initcode = match &self.initcode_source {
            Some(InitcodeSource::Initcode(code)) => &code[..],
            _ => &[],
        };
        check_gas(self.gas, evm::intrinsic_gas(initcode, true))?;
        ensure(self.hook_creation_details.is_empty(), Status::NotSupported)
    }

    fn price(&self, _: &State) -> Tinycents {
        9_999_000_000 + fees::extra(fees::PER_KEY, validate::count_keys(&self.admin_key), 1)
    }

    fn outlay(&self, _: AccountId, state: &State) -> Hbar {
        gas_and_value(self.gas, self.initial_balance, state)
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        self.admin_key.iter().filter(|key| !is_contract_key(key)).for_each(|key| signers.key(key));
        match numbered(self.auto_renew_account_id.as_ref()) {
            None | Some(AccountId(0)) => Ok(()),
            account => signers.account(account, Status::InvalidAutorenewAccount),
        }
    }

    #[expect(deprecated, reason = "a node still refuses the proxy account field")]
    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let period = self.auto_renew_period.filter(|period| period.seconds > 0);
        let auto_renew_period =
            validate::auto_renew_period(Some(period.ok_or(Status::InvalidRenewalPeriod)?))
                .ok_or(Status::AutorenewDurationNotInRange)?;
        ensure(self.initial_balance >= 0, Status::ContractNegativeValue)?;
        let slots = self.max_automatic_token_associations;
        validate::slot_count(slots, 0)?;
        let has_proxy = self.proxy_account_id.as_ref().is_some_and(|id| id.account.is_some());
        ensure(!has_proxy, Status::ProxyAccountIdFieldIsDeprecated)?;
        let stake = self.staked_id.as_ref().map(|staked| match staked {
            StakedId::StakedAccountId(target) => stake_to_account(cx.state, target),
            StakedId::StakedNodeId(node) => stake_to_node(*node),
        });
        let stake = stake.transpose()?;
        validate::memo(&self.memo)?;
        let admin_key = self.admin_key.clone().filter(|key| !validate::is_empty_list(key));
        ensure(admin_key.iter().all(validate::is_valid_key), Status::SerializationFailed)?;
        let renewer = self.auto_renew_account_id.as_ref();
        let renewer = renewer.filter(|_| numbered(renewer) != Some(AccountId(0)));
        let auto_renew_account = auto_renew_account(cx.state, renewer)?;
        let (initcode, file) = match self.initcode_source.as_ref().ok_or(Status::InvalidFileId)? {
            // A node adds the constructor's parameters only to code from a file.
            InitcodeSource::Initcode(code) => (code.clone(), None),
            InitcodeSource::FileId(id) => (
                [hex_file(cx.state, id)?, self.constructor_parameters.clone()].concat(),
                FileId::from_proto(id),
            ),
        };
        ensure(!initcode.is_empty(), Status::ContractBytecodeEmpty)?;

        let contract = Heritage {
            admin_key: admin_key.map(Arc::new),
            memo: self.memo.as_str().into(),
            auto_renew_account,
            auto_renew_period,
            max_auto_associations: slots,
            stake,
            decline_reward: self.decline_reward,
            file,
        };
        run(cx, Target::New(None, contract), initcode, self.initial_balance, self.gas)
    }
}

fn hex_file(state: &State, id: &proto::FileId) -> Result<Vec<u8>, Status> {
    let (_, file) = state.file(Some(id))?;
    ensure(!file.deleted, Status::FileDeleted)?;
    ensure(!file.contents.is_empty(), Status::ContractFileEmpty)?;
    alloy_primitives::hex::decode(&file.contents).or(Err(Status::ErrorDecodingBytestring))
}

impl Handler for ContractCallTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::ContractCall
    }

    fn check(&self) -> Result<(), Status> {
        callee(self)?;
        check_gas(self.gas, evm::intrinsic_gas(&self.function_parameters, false))?;
        ensure(self.amount >= 0, Status::ContractNegativeValue)
    }

    fn price(&self, _: &State) -> Tinycents {
        0
    }

    fn pays_gas_only(&self) -> bool {
        true
    }

    fn outlay(&self, _: AccountId, state: &State) -> Hbar {
        gas_and_value(self.gas, self.amount, state)
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let target = Target::Existing(callee(self)?.into());
        run(cx, target, self.function_parameters.clone(), self.amount, self.gas)
    }
}

fn callee(op: &ContractCallTransactionBody) -> Result<Address, Status> {
    let address = op.contract_id.as_ref().and_then(Address::of_contract);
    address.filter(|address| address.number() != Some(0)).ok_or(Status::InvalidContractId)
}

impl Handler for ContractDeleteTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::ContractDeleteInstance
    }

    fn check(&self) -> Result<(), Status> {
        ensure(!self.permanent_removal, Status::PermanentRemovalRequiresSystemInitiation)?;
        ensure(self.contract_id.is_some(), Status::InvalidContractId)?;
        ensure(self.obtainers.is_some(), Status::ObtainerRequired)
    }

    fn price(&self, _: &State) -> Tinycents {
        69_000_000
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        signers.key(admin_key(signers.state, self.contract_id.as_ref())?);
        let (heir, absent) = heir_of(self, signers.state);
        signers.receiver(heir, absent)
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let id = cx.state.resolve_contract(self.contract_id.as_ref());
        let id = id.ok_or(Status::InvalidContractId)?;
        cx.state.usable_account(id).or(Err(Status::ContractDeleted))?;
        let heir = heir_of(self, cx.state).0.filter(|&heir| cx.state.usable_account(heir).is_ok());
        let heir = heir.ok_or(Status::ObtainerDoesNotExist)?;
        ensure(heir != id, Status::ObtainerSameContractId)?;
        cx.record.receipt.contract = Some(ContractId(id.0));
        super::account::delete(cx, id, heir)
    }
}

/// Who gets the contract's HBAR, and the status if there is no such entity.
fn heir_of(op: &ContractDeleteTransactionBody, state: &State) -> (Option<AccountId>, Status) {
    match &op.obtainers {
        Some(Obtainers::TransferContractId(id)) => {
            (state.resolve_contract(Some(id)), Status::InvalidContractId)
        }
        Some(Obtainers::TransferAccountId(id)) => {
            (state.resolve(Some(id)), Status::InvalidTransferAccountId)
        }
        None => (None, Status::ObtainerRequired),
    }
}

fn is_contract_key(key: &proto::Key) -> bool {
    matches!(key.key, Some(Key::ContractId(_) | Key::DelegatableContractId(_)))
}

fn admin_key<'a>(
    state: &'a State,
    id: Option<&proto::ContractId>,
) -> Result<&'a proto::Key, Status> {
    let account = state.found(state.resolve_contract(id).ok_or(Status::InvalidContractId)?);
    account
        .key
        .as_deref()
        .filter(|key| !is_contract_key(key))
        .ok_or(Status::ModifyingImmutableContract)
}
