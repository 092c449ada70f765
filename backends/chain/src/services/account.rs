//! Creating and deleting accounts.

use std::sync::Arc;

use assay_ledger::proto::crypto_create_transaction_body::StakedId;
use assay_ledger::proto::{CryptoCreateTransactionBody, CryptoDeleteTransactionBody};
use assay_ledger::{AccountId, Hbar, PublicKey, Status, TransactionKind};

use super::account_update::{stake_to_account, stake_to_node};
use super::numbered;
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::signers::Signers;
use crate::state::{ALL, Account, AirdropSpan, Alias};
use crate::{FEE_COLLECTOR, State, validate};

/// Accounts up to this number belong to the network.
pub(crate) const LAST_SYSTEM_ACCOUNT: u64 = 750;

impl Handler for CryptoCreateTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::CryptoCreateAccount
    }

    #[expect(deprecated, reason = "a node still refuses the proxy account field")]
    fn check(&self) -> Result<(), Status> {
        let period = self.auto_renew_period.filter(|period| period.seconds >= 0);
        ensure(period.is_some(), Status::InvalidRenewalPeriod)?;
        ensure(self.max_automatic_token_associations >= -1, Status::InvalidMaxAutoAssociations)?;
        ensure(i64::try_from(self.initial_balance).is_ok(), Status::InvalidInitialBalance)?;
        ensure(self.proxy_account_id.is_none(), Status::ProxyAccountIdFieldIsDeprecated)?;
        if !self.alias.is_empty() {
            let is_alias = Alias::from_bytes(&self.alias).is_some();
            ensure(is_alias && self.key.is_some(), Status::InvalidAliasKey)?;
        }
        let key = self.key.as_ref().ok_or(Status::KeyRequired)?;
        ensure(!validate::is_empty_list(key), Status::KeyRequired)?;
        ensure(key.key.is_some(), Status::BadEncoding)?;
        let is_plain = self.hook_creation_details.is_empty() && self.delegation_address.is_empty();
        ensure(is_plain, Status::NotSupported)
    }

    fn price(&self, _: &State) -> Tinycents {
        499_000_000 + fees::extra(fees::PER_KEY, validate::count_keys(&self.key), 1)
    }

    fn creates_entities(&self) -> bool {
        true
    }

    fn outlay(&self, _: AccountId, _: &State) -> Hbar {
        Hbar(self.initial_balance as i64)
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        match Alias::from_bytes(&self.alias) {
            Some(Alias::Key(_)) => return Err(Status::InvalidAliasKey),
            Some(Alias::Evm(address)) => {
                let own_key = self.key.as_ref().and_then(PublicKey::from_proto);
                if own_key.and_then(|key| key.evm_address()) != Some(address) {
                    signers.address(address);
                }
            }
            None => {}
        }
        if let Some(key) = self.key.as_ref().filter(|_| self.receiver_sig_required) {
            signers.key(key);
        }
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let alias = Alias::from_bytes(&self.alias);
        let is_long_zero = matches!(alias, Some(Alias::Evm(address)) if address.number().is_some());
        ensure(!is_long_zero, Status::InvalidAliasKey)?;
        validate::memo(&self.memo)?;
        ensure(alias.and_then(|it| cx.state.aliased(it)).is_none(), Status::AliasAlreadyAssigned)?;
        let auto_renew_period = validate::auto_renew_period(self.auto_renew_period)
            .ok_or(Status::AutorenewDurationNotInRange)?;
        let slots = self.max_automatic_token_associations;
        ensure(validate::is_valid_slot_count(slots), Status::InvalidMaxAutoAssociations)?;
        let key = self.key.clone().filter(validate::is_valid_key).ok_or(Status::InvalidAdminKey)?;
        ensure(validate::is_shallow(&key), Status::BadEncoding)?;
        let stake = self.staked_id.as_ref().map(|staked| match staked {
            StakedId::StakedAccountId(target) => stake_to_account(cx.state, target),
            StakedId::StakedNodeId(node) => stake_to_node(*node),
        });
        let stake = stake.transpose()?;
        let balance = self.outlay(cx.payer, cx.state);
        ensure(cx.state.balance(cx.payer) >= balance, Status::InsufficientPayerBalance)?;

        let id = cx.state.add_account(Account {
            alias,
            memo: self.memo.as_str().into(),
            receiver_sig_required: self.receiver_sig_required,
            max_auto_associations: slots,
            decline_reward: self.decline_reward,
            auto_renew_period,
            expiry: cx.now + auto_renew_period,
            ..Account::new(Some(Arc::new(key)), cx.now)
        });
        cx.state.set_stake(id, stake, cx.now);
        cx.adjust_hbar(cx.payer, -balance)?;
        cx.adjust_hbar(id, balance)?;
        cx.record.receipt.account = Some(id);
        cx.record.entity = Some(id.0);
        Ok(())
    }
}

impl Handler for CryptoDeleteTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::CryptoDelete
    }

    fn check(&self) -> Result<(), Status> {
        let (account, heir) = (&self.delete_account_id, &self.transfer_account_id);
        ensure(account.is_some() && heir.is_some(), Status::AccountIdDoesNotExist)?;
        ensure(account != heir, Status::TransferAccountSameAsDeleteAccount)
    }

    fn price(&self, _: &State) -> Tinycents {
        49_000_000
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        let account = numbered(self.delete_account_id.as_ref());
        signers.account(account, Status::InvalidAccountId)?;
        let heir = numbered(self.transfer_account_id.as_ref());
        signers.receiver(heir, Status::InvalidTransferAccountId)?;
        ensure(account > Some(AccountId(LAST_SYSTEM_ACCOUNT)), Status::EntityNotAllowedToDelete)
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let account = numbered(self.delete_account_id.as_ref()).ok_or(Status::InvalidAccountId)?;
        let heir = numbered(self.transfer_account_id.as_ref());
        delete(cx, account, heir.ok_or(Status::InvalidTransferAccountId)?)
    }
}

/// Deletes an account or a contract, and gives its HBAR to `heir`.
pub(super) fn delete(cx: &mut Context, id: AccountId, heir: AccountId) -> Result<(), Status> {
    let account = cx.state.account(id).ok_or(Status::InvalidAccountId)?;
    ensure(
        cx.state.airdrops_from(id, AirdropSpan::ALL).next().is_none(),
        Status::AccountHasPendingAirdrops,
    )?;
    ensure(account.treasury_titles == 0, Status::AccountIsTreasury)?;
    let holds_nothing = cx.state.relations_of(id, ALL).all(|(_, relation)| relation.balance == 0);
    ensure(holds_nothing, Status::TransactionRequiresZeroTokenBalances)?;
    ensure(heir != FEE_COLLECTOR, Status::TransferToFeeCollectionAccountNotAllowed)?;

    let balance = account.balance;
    cx.adjust_hbar(id, -balance)?;
    cx.adjust_hbar(heir, balance)?;
    cx.state.set_stake(id, None, cx.now);
    cx.state.delete_account(id);
    cx.record.entity = Some(id.0);
    Ok(())
}
