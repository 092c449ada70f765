//! Changing an account.

use assay_ledger::proto::crypto_update_transaction_body::{ReceiverSigRequiredField, StakedId};
use assay_ledger::proto::{self, CryptoUpdateTransactionBody};
use assay_ledger::{AccountId, Status, TransactionKind};

use super::{is_superuser, numbered};
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::signers::Signers;
use crate::state::Stake;
use crate::{State, genesis, validate};

const LAST_RESERVED_ACCOUNT: AccountId = AccountId(1000);

impl Handler for CryptoUpdateTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::CryptoUpdateAccount
    }

    #[expect(deprecated, reason = "a node still refuses the proxy account field")]
    fn check(&self) -> Result<(), Status> {
        ensure(self.account_id_to_update.is_some(), Status::AccountIdDoesNotExist)?;
        let has_proxy =
            self.proxy_account_id.as_ref().is_some_and(|id| *id != proto::AccountId::default());
        ensure(!has_proxy, Status::ProxyAccountIdFieldIsDeprecated)?;
        let is_plain = self.hook_ids_to_delete.is_empty()
            && self.hook_creation_details.is_empty()
            && self.delegation_address.is_empty();
        ensure(is_plain, Status::NotSupported)
    }

    fn price(&self, _: &State) -> Tinycents {
        1_200_000 + fees::extra(fees::PER_KEY, validate::count_keys(&self.key), 1)
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        let target = numbered(self.account_id_to_update.as_ref());
        let is_system =
            target.is_some_and(|id| id <= LAST_RESERVED_ACCOUNT && id != genesis::TREASURY.id);
        if is_system && is_superuser(signers.tx.payer) {
            return Ok(());
        }
        signers.account(target, Status::InvalidAccountId)?;
        if let Some(key) = &self.key {
            ensure(validate::is_valid_key(key), Status::InvalidAdminKey)?;
            signers.key(key);
        }
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let id = numbered(self.account_id_to_update.as_ref()).ok_or(Status::InvalidAccountId)?;
        let account = cx.state.usable_account(id)?;
        self.memo.as_deref().map_or(Ok(()), validate::memo)?;
        ensure(
            self.key.iter().all(|key| validate::is_valid_key(key) && validate::is_shallow(key)),
            Status::BadEncoding,
        )?;
        ensure(
            self.auto_renew_period.is_none_or(|period| period.seconds > 0),
            Status::InvalidRenewalPeriod,
        )?;
        let period = validate::new_period(self.auto_renew_period)?;
        let stake = self.staked_id.as_ref().map(|staked| match staked {
            StakedId::StakedAccountId(target) => restake_to_account(cx.state, target),
            StakedId::StakedNodeId(node) => restake_to_node(*node),
        });
        let stake = stake.transpose()?;
        ensure(stake != Some(Some(Stake::Account(id))), Status::SelfStakingIsNotAllowed)?;
        ensure(cx.state.contract(id).is_none(), Status::InvalidAccountId)?;
        let expiry = self
            .expiration_time
            .map(|time| validate::expiry(cx, time, Some(account.expiry)))
            .transpose()?;
        if let Some(slots) = self.max_automatic_token_associations {
            validate::slot_count(slots, account.used_auto_associations)?;
        }

        self.key.iter().for_each(|key| cx.state.set_key(id, key.clone()));
        stake.into_iter().for_each(|stake| cx.state.set_stake(id, stake, cx.now));
        let account = cx.state.account_mut(id);
        account.memo = self.memo.as_deref().map_or(account.memo.clone(), Into::into);
        account.auto_renew_period = period.unwrap_or(account.auto_renew_period);
        account.expiry = expiry.unwrap_or(account.expiry);
        account.max_auto_associations =
            self.max_automatic_token_associations.unwrap_or(account.max_auto_associations);
        account.decline_reward = self.decline_reward.unwrap_or(account.decline_reward);
        account.receiver_sig_required = match self.receiver_sig_required_field {
            Some(ReceiverSigRequiredField::ReceiverSigRequiredWrapper(required)) => required,
            // The older field cannot tell false from unset.
            Some(ReceiverSigRequiredField::ReceiverSigRequired(true)) => true,
            _ => account.receiver_sig_required,
        };
        cx.record.receipt.account = Some(id);
        Ok(())
    }
}

pub(super) fn stake_to_account(state: &State, id: &proto::AccountId) -> Result<Stake, Status> {
    numbered(Some(id))
        .filter(|id| state.account(*id).is_some())
        .map(Stake::Account)
        .ok_or(Status::InvalidStakingId)
}

/// This network has one node.
pub(super) fn stake_to_node(node: i64) -> Result<Stake, Status> {
    ensure(node == 0, Status::InvalidStakingId).map(|()| Stake::Node(node))
}

/// In an update, 0.0.0 ends staking.
pub(super) fn restake_to_account(
    state: &State,
    id: &proto::AccountId,
) -> Result<Option<Stake>, Status> {
    (numbered(Some(id)) != Some(AccountId(0))).then(|| stake_to_account(state, id)).transpose()
}

/// In an update, -1 ends staking.
pub(super) fn restake_to_node(node: i64) -> Result<Option<Stake>, Status> {
    (node != -1).then(|| stake_to_node(node)).transpose()
}
