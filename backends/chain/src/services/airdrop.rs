//! Airdrops (HIP-904): delivered at once where the receiver allows it, otherwise left pending.

use assay_ledger::proto::pending_airdrop_id::TokenReference;
use assay_ledger::proto::{
    PendingAirdropId, TokenAirdropTransactionBody, TokenCancelAirdropTransactionBody,
    TokenClaimAirdropTransactionBody,
};
use assay_ledger::{AccountId, NftId, NftMove, Status, TokenId, TransactionKind};

use super::MAX_ITEMS;
use super::transfer::{self, Moves, TokenMoves};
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
    fn kind(&self) -> TransactionKind {
        TransactionKind::TokenAirdrop
    }

    fn check(&self) -> Result<(), Status> {
        let lists = &self.token_transfers;
        ensure(!lists.is_empty(), Status::EmptyTokenTransferBody)?;
        for list in lists {
            let debits = list.transfers.iter().filter(|entry| entry.amount < 0).count();
            let has_one_nft_sender = list
                .nft_transfers
                .windows(2)
                .all(|it| it[0].sender_account_id == it[1].sender_account_id);
            ensure(
                has_one_nft_sender && (debits == 1 || list.transfers.is_empty()),
                Status::AirdropContainsMultipleSendersForAToken,
            )?;
        }
        let spends_allowance = transfer::token_entries(lists).any(|it| it.is_approval)
            || transfer::nft_entries(lists).any(|it| it.is_approval);
        ensure(!spends_allowance, Status::NotSupported)?;
        transfer::check_token_lists(lists)
    }

    fn price(&self, state: &State) -> Tinycents {
        transfer::price(state, &[], &self.token_transfers)
    }

    fn creates_entities(&self) -> bool {
        true
    }

    fn most_surcharges(&self) -> Tinycents {
        transfer::most_surcharges(&self.token_transfers, PER_AIRDROP)
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        for list in &self.token_transfers {
            signers.state.existing_token(list.token.as_ref())?;
            let nft_parties = list.nft_transfers.iter().flat_map(|nft| {
                [(&nft.sender_account_id, true), (&nft.receiver_account_id, false)]
            });
            for (id, is_debit) in list
                .transfers
                .iter()
                .map(|entry| (&entry.account_id, entry.amount < 0))
                .chain(nft_parties)
            {
                let account = transfer::sender_signs(signers, id, is_debit, false)?;
                ensure(
                    !account.is_some_and(transfer::is_reward_account),
                    Status::InvalidAccountId,
                )?;
            }
        }
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let moves = transfer::resolve(cx, &[], &self.token_transfers)?;
        moves.tokens.iter().try_for_each(|list| check_sender_holds(cx.state, list))?;
        transfer::check_list_sizes(&self.token_transfers)?;

        // Custom fees are paid now, for the pending part too.
        let levels = transfer::assess(cx, moves)?;
        levels[1..].iter().try_for_each(|fees| fees.apply_fungible(cx))?;
        let mut delivered = Moves::default();
        for list in &levels[0].tokens {
            let token = list.token;
            delivered.list(token).decimals = list.decimals;
            if let Some(sender) =
                list.entries.iter().find(|entry| entry.amount < 0).map(|debit| debit.account)
            {
                for credit in list.entries.iter().filter(|entry| entry.amount >= 0) {
                    if is_deliverable(
                        cx,
                        AirdropId { receiver: credit.account, sender, token, serial: None },
                        credit.amount,
                    )? {
                        delivered.send(Some(token), sender, credit.account, credit.amount)?;
                    }
                }
            }
            for nft in &list.nfts {
                let (Some(sender), Some(receiver)) = (nft.from, nft.to) else { continue };
                if is_deliverable(
                    cx,
                    AirdropId { receiver, sender, token, serial: Some(nft.nft.serial) },
                    1,
                )? {
                    delivered.list(token).nfts.push(*nft);
                }
            }
        }
        delivered.apply(cx)
    }
}

/// The sender must hold all that it sends, pending or not.
fn check_sender_holds(state: &State, list: &TokenMoves) -> Result<(), Status> {
    let token = state.usable(list.token)?;
    for debit in list.entries.iter().filter(|entry| entry.amount < 0) {
        ensure(!token.is_nft, Status::AccountAmountTransfersOnlyAllowedForFungibleCommon)?;
        state.usable_account(debit.account)?;
        ensure(
            state.open_relation(debit.account, list.token)?.balance + debit.amount >= 0,
            Status::InsufficientTokenBalance,
        )?;
    }
    for nft in &list.nfts {
        let (Some(sender), Some(receiver)) = (nft.from, nft.to) else { continue };
        let owes_fallback = token
            .custom_fees
            .iter()
            .any(|fee| fee.fallback().is_some() && !transfer::is_exempt(token, fee, receiver));
        ensure(!owes_fallback, Status::TokenAirdropWithFallbackRoyalty)?;
        state.open_relation(sender, list.token)?;
        ensure(state.nft_owner(nft.nft)? == sender, Status::SenderDoesNotOwnNftSerialNo)?;
    }
    Ok(())
}

/// Whether the receiver takes it now. If not, it is left pending.
fn is_deliverable(cx: &mut Context, id: AirdropId, amount: i64) -> Result<bool, Status> {
    let account = cx.state.usable_account(id.receiver)?;
    ensure(id.receiver.0 > LAST_RESERVED_ACCOUNT, Status::InvalidReceivingNodeAccount)?;
    let is_associated = cx.state.relation(id.receiver, id.token).is_some();
    let consents =
        !account.receiver_sig_required || cx.state.has_signed(id.receiver, &*cx.tx.signatures);
    if consents && (is_associated || account.has_free_slot()) {
        return cx.surcharge(if is_associated { 0 } else { PER_AIRDROP }).map(|()| true);
    }

    let earlier = cx.state.airdrop(id).map(|airdrop| airdrop.amount);
    // A new pending airdrop pays ahead for the association that its claim will make.
    cx.surcharge(PER_AIRDROP + earlier.map_or(fees::ASSOCIATION, |_| 0))?;
    ensure(earlier.and(id.serial).is_none(), Status::PendingNftAirdropAlreadyExists)?;
    let amount =
        earlier.unwrap_or(0).checked_add(amount).ok_or(Status::InsufficientTokenBalance)?;
    cx.state.put_airdrop(id, Airdrop { amount, changed: cx.now });
    cx.record.pending_airdrops.push((id, amount));
    Ok(false)
}

impl Handler for TokenClaimAirdropTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::TokenClaimAirdrop
    }

    fn check(&self) -> Result<(), Status> {
        check_ids(&self.pending_airdrops)
    }

    fn price(&self, _: &State) -> Tinycents {
        fees::SMALL
    }

    fn creates_entities(&self) -> bool {
        true
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        let mut receivers = self.pending_airdrops.iter().map(|id| id.receiver_id.as_ref());
        receivers
            .try_for_each(|id| signers.account(signers.state.resolve(id), Status::InvalidAccountId))
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let mut moves = Moves::default();
        for (AirdropId { receiver, sender, token, serial }, amount) in
            take_pending(cx, &self.pending_airdrops)?
        {
            let has_fallback =
                cx.state.usable(token)?.custom_fees.iter().any(|fee| fee.fallback().is_some());
            ensure(!has_fallback, Status::TokenAirdropWithFallbackRoyalty)?;
            if cx.state.relation(receiver, token).is_none() {
                cx.state.associate(receiver, token, false, cx.now);
            }
            match serial {
                Some(serial) => moves.list(token).nfts.push(NftMove {
                    nft: NftId { token, serial },
                    from: Some(sender),
                    to: Some(receiver),
                    approved: false,
                }),
                None => moves.send(Some(token), sender, receiver, amount)?,
            }
        }
        moves.apply(cx)
    }
}

impl Handler for TokenCancelAirdropTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::TokenCancelAirdrop
    }

    fn check(&self) -> Result<(), Status> {
        check_ids(&self.pending_airdrops)?;
        self.pending_airdrops.iter().try_for_each(|id| match id.token_reference {
            Some(TokenReference::FungibleTokenType(token)) => {
                ensure(token.token_num != 0, Status::InvalidTokenId)
            }
            Some(TokenReference::NonFungibleToken(nft)) => super::token::check_nft_id(&nft),
            None => Ok(()),
        })
    }

    fn price(&self, _: &State) -> Tinycents {
        fees::SMALL
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        let mut senders = self.pending_airdrops.iter().map(|id| id.sender_id.as_ref());
        senders.try_for_each(|id| {
            signers.account(signers.state.resolve(id), Status::InvalidPendingAirdropId)
        })
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        take_pending(cx, &self.pending_airdrops).map(drop)
    }
}

fn check_ids(ids: &[PendingAirdropId]) -> Result<(), Status> {
    ensure(!ids.is_empty(), Status::EmptyPendingAirdropIdList)?;
    ensure(
        all_distinct(ids.iter().map(prost::Message::encode_to_vec)),
        Status::PendingAirdropIdRepeated,
    )?;
    ensure(
        ids.iter().all(|id| id.sender_id.is_some() && id.receiver_id.is_some()),
        Status::InvalidPendingAirdropId,
    )
}

/// Removes the named airdrops, and returns them with their amounts.
fn take_pending(
    cx: &mut Context,
    ids: &[PendingAirdropId],
) -> Result<Vec<(AirdropId, i64)>, Status> {
    ensure(ids.len() <= MAX_ITEMS, Status::PendingAirdropIdListTooLong)?;
    let mut take = |id: &PendingAirdropId| {
        let (token, serial) = match id.token_reference.as_ref()? {
            TokenReference::FungibleTokenType(token) => (TokenId::from_proto(token)?, None),
            TokenReference::NonFungibleToken(nft) => {
                (NftId::from_proto(nft)?.token, Some(nft.serial_number))
            }
        };
        let party = |id: &Option<_>| -> Option<AccountId> { cx.state.resolve(id.as_ref()) };
        let id = AirdropId {
            receiver: party(&id.receiver_id)?,
            sender: party(&id.sender_id)?,
            token,
            serial,
        };
        Some((id, cx.state.take_airdrop(id)?.amount))
    };
    ids.iter().map(|id| take(id).ok_or(Status::InvalidPendingAirdropId)).collect()
}
