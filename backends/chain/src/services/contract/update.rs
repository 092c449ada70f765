//! Changing a contract's account.

use assay_ledger::proto::ContractUpdateTransactionBody;
use assay_ledger::proto::contract_update_transaction_body::{MemoField, StakedId};
use assay_ledger::{AccountId, ContractId, Status, TransactionKind};

use super::{admin_key, is_contract_key};
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::services::account_update::{restake_to_account, restake_to_node};
use crate::services::{auto_renew_account, numbered};
use crate::signers::Signers;
use crate::{State, evm, validate};

impl Handler for ContractUpdateTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::ContractUpdateInstance
    }

    fn check(&self) -> Result<(), Status> {
        ensure(self.contract_id.is_some(), Status::InvalidContractId)?;
        let is_allowed = |key| {
            validate::is_empty_list(key) || (validate::is_valid_key(key) && !is_contract_key(key))
        };
        ensure(self.admin_key.iter().all(is_allowed), Status::InvalidAdminKey)?;
        let is_plain = self.hook_ids_to_delete.is_empty() && self.hook_creation_details.is_empty();
        ensure(is_plain, Status::NotSupported)
    }

    fn price(&self, _: &State) -> Tinycents {
        259_000_000 + fees::extra(fees::PER_KEY, validate::count_keys(&self.admin_key), 1)
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        let (contract_id, expiration_time) = (self.contract_id.clone(), self.expiration_time);
        // Anyone may pay to keep a contract alive.
        if *self != (Self { contract_id, expiration_time, ..Self::default() }) {
            signers.key(admin_key(signers.state, self.contract_id.as_ref())?);
        }
        self.admin_key.iter().for_each(|key| signers.key(key));
        match numbered(self.auto_renew_account_id.as_ref()) {
            None | Some(AccountId(0)) => Ok(()),
            account => signers.account(account, Status::InvalidAutorenewAccount),
        }
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let id = cx
            .state
            .resolve_contract(self.contract_id.as_ref())
            .ok_or(Status::InvalidContractId)?;
        let account = cx.state.usable_account(id).or(Err(Status::InvalidContractId))?;
        let expiry =
            self.expiration_time.map(|time| validate::expiry(cx, time, Some(account.expiry)));
        let expiry = expiry.transpose()?;
        if let Some(slots) = self.max_automatic_token_associations {
            validate::slot_count(slots, account.max_auto_associations)?;
        }
        let period = validate::new_period(self.auto_renew_period)?;
        let stake = self.staked_id.as_ref().map(|staked| match staked {
            StakedId::StakedAccountId(target) => restake_to_account(cx.state, target),
            StakedId::StakedNodeId(node) => restake_to_node(*node),
        });
        let stake = stake.transpose()?;
        let memo = match &self.memo_field {
            Some(MemoField::MemoWrapper(memo)) => Some(memo),
            // The older field cannot tell empty from unset.
            Some(MemoField::Memo(memo)) => Some(memo).filter(|memo| !memo.is_empty()),
            None => None,
        };
        memo.map_or(Ok(()), |memo| validate::memo(memo))?;
        let renewer = self.auto_renew_account_id.as_ref().map(|id| {
            auto_renew_account(
                cx.state,
                Some(id).filter(|_| numbered(Some(id)) != Some(AccountId(0))),
            )
        });
        let renewer = renewer.transpose()?;

        if let Some(key) = &self.admin_key {
            cx.state.set_key(
                id,
                if validate::is_empty_list(key) { evm::own_key(id) } else { key.clone() },
            );
        }
        stake.into_iter().for_each(|stake| cx.state.set_stake(id, stake, cx.now));
        renewer
            .into_iter()
            .for_each(|renewer| cx.state.contract_mut(id).auto_renew_account = renewer);
        let account = cx.state.account_mut(id);
        account.memo = memo.map_or(account.memo.clone(), |memo| memo.as_str().into());
        account.auto_renew_period = period.unwrap_or(account.auto_renew_period);
        account.expiry = expiry.unwrap_or(account.expiry);
        account.max_auto_associations =
            self.max_automatic_token_associations.unwrap_or(account.max_auto_associations);
        account.decline_reward = self.decline_reward.unwrap_or(account.decline_reward);
        (cx.record.receipt.contract, cx.record.entity) = (Some(ContractId(id.0)), Some(id.0));
        Ok(())
    }
}
