//! Creating, calling and deleting contracts through HAPI.

use std::sync::Arc;

use assay_ledger::proto::contract_create_transaction_body::InitcodeSource;
use assay_ledger::proto::contract_delete_transaction_body::Obtainers;
use assay_ledger::proto::contract_id::Contract as WireContract;
use assay_ledger::proto::key::Key;
use assay_ledger::proto::{
    self, ContractCallTransactionBody, ContractCreateTransactionBody, ContractDeleteTransactionBody,
};
use assay_ledger::{AccountId, Address, ContractId, ExchangeRate, Hbar, Status};

use super::numbered;
use crate::context::Context;
use crate::evm::{self, Call};
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::signers::Signers;
use crate::state::Account;
use crate::{State, validate};

const MAX_GAS: i64 = 15_000_000;
const CALL_BASE_GAS: i64 = 21_000;
const CREATION_BASE_GAS: i64 = 53_000;

fn check_gas(gas: i64, least: i64) -> Result<(), Status> {
    ensure(gas >= least, Status::InsufficientGas)?;
    ensure(gas <= MAX_GAS, Status::MaxGasLimitExceeded)
}

fn gas_and_value(gas: i64, value: i64, rate: ExchangeRate) -> Hbar {
    fees::gas_price(rate).times(gas.min(MAX_GAS)) + Hbar(value)
}

impl Handler for ContractCreateTransactionBody {
    fn name(&self) -> &'static str {
        "CONTRACTCREATEINSTANCE"
    }

    fn check(&self) -> Result<(), Status> {
        check_gas(self.gas, CREATION_BASE_GAS)?;
        let is_plain = self.staked_id.is_none() && self.hook_creation_details.is_empty();
        ensure(is_plain, Status::NotSupported)
    }

    fn price(&self, _: &State) -> Tinycents {
        9_999_000_000 + fees::extra(fees::PER_KEY, validate::count_keys(&self.admin_key), 1)
    }

    fn outlay(&self, _: AccountId, rate: ExchangeRate) -> Hbar {
        gas_and_value(self.gas, self.initial_balance, rate)
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        self.admin_key.iter().filter(|key| !is_contract_key(key)).for_each(|key| signers.key(key));
        match numbered(self.auto_renew_account_id.as_ref()) {
            None | Some(AccountId(0)) => Ok(()),
            account => signers.account(account, Status::InvalidAutorenewAccount),
        }
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let period = self.auto_renew_period.filter(|period| period.seconds > 0);
        let auto_renew_period =
            validate::auto_renew_period(Some(period.ok_or(Status::InvalidRenewalPeriod)?))
                .ok_or(Status::AutorenewDurationNotInRange)?;
        ensure(self.initial_balance >= 0, Status::ContractNegativeValue)?;
        let slots = self.max_automatic_token_associations;
        ensure(validate::is_valid_slot_count(slots), Status::InvalidMaxAutoAssociations)?;
        validate::memo(&self.memo)?;
        let admin_key = self.admin_key.clone().filter(|key| !validate::is_empty_list(key));
        ensure(admin_key.iter().all(validate::is_valid_key), Status::SerializationFailed)?;
        let initcode = &[initcode(self, cx.state)?, self.constructor_parameters.clone()].concat();

        let id = AccountId(cx.state.next_number());
        let key = admin_key.unwrap_or_else(|| evm::own_key(id));
        cx.state.add_account(Account {
            memo: self.memo.as_str().into(),
            max_auto_associations: slots,
            decline_reward: self.decline_reward,
            auto_renew_period,
            expiry: cx.now + auto_renew_period,
            ..Account::new(Some(Arc::new(key)), cx.now)
        });
        let (to, value) = (Address::long_zero(id.0), Hbar(self.initial_balance));
        evm::run(cx, &Call { to, is_creation: true, data: initcode, value, gas: self.gas })?;
        cx.record.receipt.contract = Some(ContractId(id.0));
        cx.record.entity = Some(id.0);
        Ok(())
    }
}

/// A file holds it in hex.
fn initcode(op: &ContractCreateTransactionBody, state: &State) -> Result<Vec<u8>, Status> {
    let file = match op.initcode_source.as_ref().ok_or(Status::InvalidFileId)? {
        InitcodeSource::Initcode(code) => {
            return ensure(!code.is_empty(), Status::ContractBytecodeEmpty).map(|()| code.clone());
        }
        InitcodeSource::FileId(id) => state.file(Some(id))?.1,
    };
    ensure(!file.deleted, Status::FileDeleted)?;
    ensure(!file.contents.is_empty(), Status::ContractFileEmpty)?;
    hex::decode(file.contents.strip_prefix(b"0x").unwrap_or(&file.contents))
        .or(Err(Status::ErrorDecodingBytestring))
}

impl Handler for ContractCallTransactionBody {
    fn name(&self) -> &'static str {
        "CONTRACTCALL"
    }

    fn check(&self) -> Result<(), Status> {
        callee(self)?;
        let byte_gas = |&byte: &u8| if byte == 0 { 4 } else { 16 };
        check_gas(
            self.gas,
            CALL_BASE_GAS + self.function_parameters.iter().map(byte_gas).sum::<i64>(),
        )
    }

    fn price(&self, _: &State) -> Tinycents {
        0
    }

    fn pays_gas_only(&self) -> bool {
        true
    }

    fn outlay(&self, _: AccountId, rate: ExchangeRate) -> Hbar {
        gas_and_value(self.gas, self.amount, rate)
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        ensure(self.amount >= 0, Status::ContractNegativeValue)?;
        let named = callee(self)?;
        let id = cx.state.locate(named.into());
        let to = id.and_then(|id| Some(cx.state.account(id)?.evm_address(id))).unwrap_or(named);
        let (data, value) = (&self.function_parameters, Hbar(self.amount));
        evm::run(cx, &Call { to, is_creation: false, data, value, gas: self.gas })?;
        cx.record.receipt.contract = id.map(|id| ContractId(id.0));
        cx.record.entity = id.map(|id| id.0);
        Ok(())
    }
}

fn callee(op: &ContractCallTransactionBody) -> Result<Address, Status> {
    let address = op.contract_id.as_ref().and_then(|id| match id.contract.as_ref()? {
        WireContract::ContractNum(_) => Some(Address::long_zero(ContractId::from_proto(id)?.0)),
        WireContract::EvmAddress(bytes) => Address::from_slice(bytes),
    });
    address.filter(|address| address.number() != Some(0)).ok_or(Status::InvalidContractId)
}

impl Handler for ContractDeleteTransactionBody {
    fn name(&self) -> &'static str {
        "CONTRACTDELETEINSTANCE"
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
        let state = signers.state;
        let contract = state.resolve_contract(self.contract_id.as_ref());
        let account = contract.and_then(|id| state.account(id)).ok_or(Status::InvalidContractId)?;
        let key = account.key.as_deref().filter(|key| !is_contract_key(key));
        signers.key(key.ok_or(Status::ModifyingImmutableContract)?);
        let (heir, absent) = heir_of(self, state);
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
