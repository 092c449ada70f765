//! Hedera's rules for paying, creating and destroying accounts from inside the EVM.

use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::Address;
use assay_ledger::{AccountId, ContractId, FileId, Hbar, Status, TransactionKind, proto};

use super::{Machine, number_of, own_key};
use crate::handler::ensure;
use crate::services::account::LAST_SYSTEM_ACCOUNT;
use crate::state::{ALL, Account, Alias, Contract, Stake};
use crate::{FEE_COLLECTOR, Record, State, fees};

/// What a new contract is given, by its transaction or by its creator.
#[derive(Clone)]
pub(crate) struct Heritage {
    /// `None` for a contract that only its own code controls.
    pub admin_key: Option<Arc<proto::Key>>,
    pub memo: Arc<str>,
    pub auto_renew_account: Option<AccountId>,
    pub auto_renew_period: Duration,
    pub max_auto_associations: i32,
    pub stake: Option<Stake>,
    pub decline_reward: bool,
    pub file: Option<FileId>,
}

impl Heritage {
    /// Only a contract passes its key on.
    pub fn from_creator(state: &State, id: AccountId) -> Self {
        let (creator, contract) = (state.found(id), state.contract(id));
        Self {
            admin_key: creator.key.clone().filter(|key| contract.is_some() && **key != own_key(id)),
            memo: creator.memo.clone(),
            auto_renew_account: contract.and_then(|contract| contract.auto_renew_account),
            auto_renew_period: creator.auto_renew_period,
            max_auto_associations: creator.max_auto_associations,
            stake: creator.stake.map(|(stake, _)| stake),
            decline_reward: creator.decline_reward,
            file: None,
        }
    }
}

pub(super) fn is_system(address: Address) -> bool {
    number_of(address).is_some_and(|number| number <= LAST_SYSTEM_ACCOUNT)
}

impl Machine<'_, '_> {
    /// Moves a call's value, which the payer holds. An unknown address gets a hollow account, for gas.
    pub(super) fn pay(
        &mut self,
        from: AccountId,
        to: Address,
        value: Hbar,
        gas: &mut u64,
    ) -> Result<(), Status> {
        ensure(!is_system(to), Status::InvalidContractId)?;
        let receiver = match self.cx.state.account_at(to) {
            Some(receiver) => receiver,
            None => {
                let cost = fees::AUTO_CREATION / fees::PER_GAS;
                *gas = gas.checked_sub(cost).ok_or(Status::InsufficientGas)?;
                ensure(number_of(to).is_none(), Status::InvalidAliasKey)?;
                self.cx.check_room_for_child()?;
                let (id, record) = self.cx.create_aliased(Alias::Evm(to.into()));
                self.cx.add_child(record);
                id
            }
        };
        ensure(receiver != FEE_COLLECTOR, Status::InvalidContractId)?;
        self.transfer(from, receiver, value)
    }

    fn transfer(&mut self, from: AccountId, to: AccountId, value: Hbar) -> Result<(), Status> {
        let state = &*self.cx.state;
        let consents = !state.found(to).receiver_sig_required
            || to == from
            || state.address_of(to) == self.origin
            || state.has_signed(to, &*self.cx.tx.signatures);
        ensure(consents, Status::InvalidSignature)?;
        self.cx.adjust_hbar(from, -value)?;
        self.cx.adjust_hbar(to, value)
    }

    /// Makes a contract with no code yet. A hollow account at its address becomes that contract.
    pub(super) fn found_contract(
        &mut self,
        address: Address,
        heritage: Heritage,
        initcode: alloy_primitives::Bytes,
    ) -> Result<AccountId, Status> {
        let alias = number_of(address).is_none().then_some(Alias::Evm(address.into()));
        if alias.is_some() {
            self.cx.check_room_for_child()?;
        }
        let (state, now) = (&mut *self.cx.state, self.cx.now);
        let id = match state.account_at(address) {
            Some(id) if state.found(id).nonce > 0 || state.contract(id).is_some() => {
                return Err(Status::InsufficientGas);
            }
            Some(hollow) => hollow,
            None => state.add_account(Account { alias, ..Account::new(None, now) }),
        };
        state.set_key(id, heritage.admin_key.map_or(own_key(id), Arc::unwrap_or_clone));
        state.set_stake(id, heritage.stake, now);
        let account = state.account_mut(id);
        *account = Account {
            nonce: 1,
            memo: heritage.memo,
            auto_renew_period: heritage.auto_renew_period,
            expiry: now + heritage.auto_renew_period,
            max_auto_associations: heritage.max_auto_associations,
            decline_reward: heritage.decline_reward,
            ..account.clone()
        };
        *state.contract_mut(id) = Contract {
            initcode,
            file: heritage.file,
            auto_renew_account: heritage.auto_renew_account,
            ..Contract::default()
        };
        self.journal.created.push(id);
        // Without an alias, it is the transaction's own work, and so needs no child record.
        if alias.is_some() {
            let mut record =
                Record::child(self.cx.tx, TransactionKind::ContractCreateInstance, id.0);
            record.receipt.contract = Some(ContractId(id.0));
            self.cx.add_child(record);
        }
        Ok(id)
    }

    /// `SELFDESTRUCT`, which deletes only a contract made in this run (EIP-6780).
    pub(super) fn destroy(&mut self, id: AccountId, heir: Address) -> Result<(), Status> {
        let state = &*self.cx.state;
        let heir = state.account_at(heir).filter(|&id| !is_system(heir) && id != FEE_COLLECTOR);
        let heir = heir.ok_or(Status::InvalidSolidityAddress)?;
        ensure(!holds_tokens(state, id), Status::ContractExecutionException)?;
        ensure(heir != id, Status::ObtainerSameContractId)?;
        self.transfer(id, heir, state.balance(id))?;
        if self.journal.created.contains(&id) {
            self.journal.destroyed.push(id);
        }
        Ok(())
    }
}

/// A contract that was given something after it destroyed itself stays, so that nothing is lost.
pub(super) fn delete_if_empty(state: &mut State, id: AccountId) {
    if state.balance(id) == Hbar::ZERO && !holds_tokens(state, id) {
        state.delete_account(id);
    }
}

fn holds_tokens(state: &State, id: AccountId) -> bool {
    state.found(id).treasury_titles > 0
        || state.relations_of(id, ALL).any(|(_, relation)| relation.balance > 0)
}
