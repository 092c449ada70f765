//! Writes what an EVM run changed back into the chain's state.

use std::sync::Arc;

use assay_ledger::{AccountId, Address, Hbar, Status};
use revm::state::{self, EvmState};

use super::database::account_at;
use crate::FEE_COLLECTOR;
use crate::context::Context;
use crate::handler::ensure;
use crate::services::account::LAST_SYSTEM_ACCOUNT;
use crate::state::{Account, Alias};

pub(super) fn commit(cx: &mut Context, changes: EvmState) -> Result<(), Status> {
    let stands = |account: &state::Account| account.is_touched() && !account.is_selfdestructed();
    let mut changes: Vec<_> = changes.into_iter().filter(|(_, account)| stands(account)).collect();
    // New entities get their numbers in this order, which must not depend on a hash map's.
    changes.sort_unstable_by_key(|(address, _)| *address);

    let mut net = Hbar::ZERO;
    for (address, changed) in changes {
        let Some(id) = owner(cx, Address(address.into()), &changed)? else { continue };
        let mut gain = Hbar(changed.info.balance.saturating_to()) - cx.state.balance(id);
        if id == cx.payer {
            // revm took the gas, but the dispatcher charges it, as a fee.
            gain += cx.gas_fee;
        }
        if gain > Hbar::ZERO {
            check_receiver(cx, id)?;
        }
        cx.adjust_hbar(id, gain)?;
        net += gain;
        if changed.is_created() || cx.state.contract(id).is_some() {
            store_contract(cx, id, changed);
        }
    }
    // Only a contract that destroys itself in its own favour can burn HBAR, and Hedera forbids it.
    ensure(net == Hbar::ZERO, Status::ObtainerSameContractId)
}

/// The account behind a changed address, created now if the run made a contract there or paid it.
fn owner(
    cx: &mut Context,
    address: Address,
    changed: &state::Account,
) -> Result<Option<AccountId>, Status> {
    if let Some(id) = account_at(cx.state, address) {
        return Ok(Some(id));
    }
    let alias = Alias::Evm(address);
    if changed.is_created() {
        let key = Arc::new(super::own_key(AccountId(cx.state.next_number())));
        let account = Account { alias: Some(alias), ..Account::new(Some(key), cx.now) };
        return Ok(Some(cx.state.add_account(account)));
    }
    match address.number() {
        _ if changed.info.balance.is_zero() => Ok(None),
        Some(..=LAST_SYSTEM_ACCOUNT) => Err(Status::InvalidContractId),
        Some(_) => Err(Status::InvalidAliasKey),
        None => Ok(Some(cx.auto_create(alias))),
    }
}

fn check_receiver(cx: &Context, id: AccountId) -> Result<(), Status> {
    ensure(
        id == cx.payer || (id.0 > LAST_SYSTEM_ACCOUNT && id != FEE_COLLECTOR),
        Status::InvalidContractId,
    )?;
    let account = cx.state.usable_account(id)?;
    let consents = !account.receiver_sig_required || account.is_signed_for(&*cx.tx.signatures);
    ensure(consents, Status::InvalidSignature)
}

fn store_contract(cx: &mut Context, id: AccountId, changed: state::Account) {
    cx.state.account_mut(id).nonce = changed.info.nonce;
    let contract = cx.state.contract_mut(id);
    for (slot, value) in changed.changed_storage_slots() {
        match value.present_value {
            value if value.is_zero() => contract.storage.remove(slot),
            value => contract.storage.insert(*slot, value),
        };
    }
    if changed.is_created() {
        contract.code = changed.info.code.unwrap_or_default();
    }
}
