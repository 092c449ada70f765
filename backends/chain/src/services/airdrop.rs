//! Airdrops (HIP-904): delivered at once where the receiver allows it, otherwise left pending.

use assay_ledger::proto::pending_airdrop_id::TokenReference;
use assay_ledger::proto::{
    AccountAmount, PendingAirdropId, TokenAirdropTransactionBody,
    TokenCancelAirdropTransactionBody, TokenClaimAirdropTransactionBody, TokenTransferList,
};
use assay_ledger::{AccountId, Status, TokenId};

use super::transfer::{self, Leg, MAX_ENTRIES};
use crate::State;
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::signers::Signers;
use crate::state::{Airdrop, AirdropId};
use crate::validate::all_distinct;

/// Charged for each receiver that is not simply credited.
const PER_AIRDROP: Tinycents = 500_000_000;
const LAST_RESERVED_ACCOUNT: u64 = 1000;

impl Handler for TokenAirdropTransactionBody {
    fn name(&self) -> &'static str {
        "TOKENAIRDROP"
    }

    fn check(&self) -> Result<(), Status> {
        ensure(!self.token_transfers.is_empty(), Status::EmptyTokenTransferBody)?;
        for list in &self.token_transfers {
            ensure(list.nft_transfers.is_empty(), Status::NotSupported)?;
            let senders = list.transfers.iter().filter(|entry| entry.amount < 0).count();
            let has_one_sender = senders == 1 || list.transfers.is_empty();
            ensure(has_one_sender, Status::AirdropContainsMultipleSendersForAToken)?;
        }
        let mut entries = transfer::token_entries(&self.token_transfers);
        ensure(!entries.any(|entry| entry.is_approval), Status::NotSupported)?;
        transfer::check_token_lists(&self.token_transfers)
    }

    fn price(&self, _: &State) -> Tinycents {
        transfer::price(&[], &self.token_transfers)
    }

    fn most_surcharges(&self) -> Tinycents {
        transfer::most_surcharges(&self.token_transfers, PER_AIRDROP)
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        for list in &self.token_transfers {
            signers.state.usable_token(list.token.as_ref())?;
            for entry in &list.transfers {
                let account = transfer::sender_signs(signers, entry)?;
                ensure(
                    !account.is_some_and(transfer::is_reward_account),
                    Status::InvalidAccountId,
                )?;
            }
        }
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let lists = &self.token_transfers;
        let sources = lists.iter().map(|list| source(cx.state, list));
        let sources = sources.collect::<Result<Vec<_>, Status>>()?;
        let entry_count = transfer::token_entries(lists).count();
        ensure(entry_count <= MAX_ENTRIES, Status::TokenTransferListSizeLimitExceeded)?;

        for (list, (token, sender)) in lists.iter().zip(sources) {
            let mut legs: Vec<Leg> = vec![(sender, 0)];
            for credit in list.transfers.iter().filter(|entry| entry.amount >= 0) {
                if let Some(receiver) = deliver_or_hold(cx, token, sender, credit)? {
                    legs[0].1 -= credit.amount;
                    legs.push((receiver, credit.amount));
                }
            }
            let parties = legs.iter().map(|leg| leg.0);
            ensure(all_distinct(parties), Status::AccountRepeatedInAccountAmounts)?;
            transfer::associate_parties(cx, token, &legs)?;
            transfer::move_token(cx, token, list.expected_decimals, &legs)?;
        }
        Ok(())
    }
}

/// The list's token and its one sender, who must hold the whole amount, pending or not.
fn source(state: &State, list: &TokenTransferList) -> Result<(TokenId, AccountId), Status> {
    let token = state.usable_token(list.token.as_ref())?;
    let debit = list.transfers.iter().find(|entry| entry.amount < 0);
    let debit = debit.ok_or(Status::EmptyTokenTransferAccountAmounts)?;
    let sender = state.resolve(debit.account_id.as_ref()).ok_or(Status::InvalidAccountId)?;
    state.usable_account(sender)?;
    let relation = state.relation(sender, token).ok_or(Status::TokenNotAssociatedToAccount)?;
    ensure(!relation.frozen, Status::AccountFrozenForToken)?;
    ensure(relation.balance + debit.amount >= 0, Status::InsufficientTokenBalance)?;
    Ok((token, sender))
}

/// The receiver, if the credit can be delivered now. Otherwise it is left pending.
fn deliver_or_hold(
    cx: &mut Context,
    token: TokenId,
    sender: AccountId,
    credit: &AccountAmount,
) -> Result<Option<AccountId>, Status> {
    let receiver = transfer::resolve_entry(cx, credit)?;
    let account = cx.state.usable_account(receiver)?;
    ensure(receiver.0 > LAST_RESERVED_ACCOUNT, Status::InvalidReceivingNodeAccount)?;
    let is_associated = cx.state.relation(receiver, token).is_some();
    let consents = !account.receiver_sig_required || account.is_signed_for(&*cx.tx.signatures);
    if consents && (is_associated || account.has_free_slot()) {
        cx.surcharge(if is_associated { 0 } else { PER_AIRDROP })?;
        return Ok(Some(receiver));
    }

    let id = AirdropId { receiver, sender, token };
    let earlier = cx.state.airdrop(id).map(|airdrop| airdrop.amount);
    // A new pending airdrop pays ahead for the association that its claim will make.
    cx.surcharge(PER_AIRDROP + earlier.map_or(fees::ASSOCIATION, |_| 0))?;
    let amount = earlier.unwrap_or(0).checked_add(credit.amount);
    let amount = amount.ok_or(Status::InsufficientTokenBalance)?;
    cx.state.put_airdrop(id, Airdrop { amount, changed: cx.now });
    cx.record.pending_airdrops.push((id, amount));
    Ok(None)
}

impl Handler for TokenClaimAirdropTransactionBody {
    fn name(&self) -> &'static str {
        "TOKENCLAIMAIRDROP"
    }

    fn check(&self) -> Result<(), Status> {
        check_ids(&self.pending_airdrops)
    }

    fn price(&self, _: &State) -> Tinycents {
        9_000_000
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        self.pending_airdrops.iter().try_for_each(|id| {
            signers
                .account(signers.state.resolve(id.receiver_id.as_ref()), Status::InvalidAccountId)
        })
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        for (id, amount) in take_pending(cx, &self.pending_airdrops)? {
            if cx.state.relation(id.receiver, id.token).is_none() {
                cx.state.associate(id.receiver, id.token, false, cx.now);
            }
            let legs = [(id.sender, -amount), (id.receiver, amount)];
            transfer::associate_parties(cx, id.token, &legs)?;
            transfer::move_token(cx, id.token, None, &legs)?;
        }
        Ok(())
    }
}

impl Handler for TokenCancelAirdropTransactionBody {
    fn name(&self) -> &'static str {
        "TOKENCANCELAIRDROP"
    }

    fn check(&self) -> Result<(), Status> {
        check_ids(&self.pending_airdrops)
    }

    fn price(&self, _: &State) -> Tinycents {
        9_000_000
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        self.pending_airdrops.iter().try_for_each(|id| {
            let sender = signers.state.resolve(id.sender_id.as_ref());
            signers.account(sender, Status::InvalidPendingAirdropId)
        })
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        take_pending(cx, &self.pending_airdrops).map(drop)
    }
}

fn check_ids(ids: &[PendingAirdropId]) -> Result<(), Status> {
    ensure(!ids.is_empty(), Status::EmptyPendingAirdropIdList)?;
    let encoded = ids.iter().map(prost::Message::encode_to_vec);
    ensure(all_distinct(encoded), Status::PendingAirdropIdRepeated)?;
    let name_both = ids.iter().all(|id| id.sender_id.is_some() && id.receiver_id.is_some());
    ensure(name_both, Status::InvalidPendingAirdropId)
}

/// Removes the named airdrops, and returns them with their amounts.
fn take_pending(
    cx: &mut Context,
    ids: &[PendingAirdropId],
) -> Result<Vec<(AirdropId, i64)>, Status> {
    ensure(ids.len() <= MAX_ENTRIES, Status::PendingAirdropIdListTooLong)?;
    let mut take = |id: &PendingAirdropId| {
        let Some(TokenReference::FungibleTokenType(token)) = &id.token_reference else {
            return None;
        };
        let id = AirdropId {
            receiver: cx.state.resolve(id.receiver_id.as_ref())?,
            sender: cx.state.resolve(id.sender_id.as_ref())?,
            token: TokenId::from_proto(token)?,
        };
        Some((id, cx.state.take_airdrop(id)?.amount))
    };
    ids.iter().map(|id| take(id).ok_or(Status::InvalidPendingAirdropId)).collect()
}
