//! Transfers of HBAR, fungible tokens and NFTs.

mod custom_fees;
mod moves;

use std::collections::HashSet;

use assay_ledger::proto::account_id::Account as WireAccount;
use assay_ledger::proto::{
    self, AccountAmount, CryptoTransferTransactionBody, NftTransfer, TokenTransferList,
};
use assay_ledger::{AccountId, Hbar, NftId, NftMove, Status, TransactionKind};

pub(super) use self::custom_fees::{assess, is_exempt};
pub(super) use self::moves::{Entry, Moves, TokenMoves};
use super::{MAX_ITEMS, numbered};
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::signers::Signers;
use crate::state::{Alias, Token};
use crate::validate::all_distinct;
use crate::{FEE_COLLECTOR, State};

fn hbar_entries(op: &CryptoTransferTransactionBody) -> &[AccountAmount] {
    op.transfers.as_ref().map_or(&[], |list| &list.account_amounts)
}

pub(super) fn token_entries(lists: &[TokenTransferList]) -> impl Iterator<Item = &AccountAmount> {
    lists.iter().flat_map(|list| &list.transfers)
}

pub(super) fn nft_entries(lists: &[TokenTransferList]) -> impl Iterator<Item = &NftTransfer> {
    lists.iter().flat_map(|list| &list.nft_transfers)
}

/// What the transfer does to the HBAR of an account that it names by number.
pub(crate) fn net_hbar(op: &CryptoTransferTransactionBody, account: AccountId) -> Hbar {
    let is_own = |entry: &&AccountAmount| numbered(entry.account_id.as_ref()) == Some(account);
    hbar_entries(op).iter().filter(is_own).map(|entry| Hbar(entry.amount)).sum()
}

impl Handler for CryptoTransferTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::CryptoTransfer
    }

    fn check(&self) -> Result<(), Status> {
        check_entries(hbar_entries(self), Status::InvalidAccountAmounts, Status::InvalidAccountId)?;
        check_token_lists(&self.token_transfers)
    }

    fn price(&self, state: &State) -> Tinycents {
        price(state, hbar_entries(self), &self.token_transfers)
    }

    fn most_surcharges(&self) -> Tinycents {
        let creations = hbar_entries(self)
            .iter()
            .filter(|entry| entry.amount > 0 && alias_in(&entry.account_id).is_some());
        creations.count() as u64 * fees::AUTO_CREATION + most_surcharges(&self.token_transfers, 0)
    }

    fn outlay(&self, payer: AccountId, _: &State) -> Hbar {
        (-net_hbar(self, payer)).max(Hbar::ZERO)
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        for list in &self.token_transfers {
            let (_, token) = signers.state.existing_token(list.token.as_ref())?;
            for entry in &list.transfers {
                match sender_signs(signers, &entry.account_id, entry.amount < 0, entry.is_approval)?
                {
                    Some(id) if is_reward_account(id) => return Err(Status::InvalidAccountId),
                    Some(id) if entry.amount > 0 => {
                        signers.receiver(Some(id), Status::InvalidTransferAccountId)?
                    }
                    _ => {}
                }
            }
            list.nft_transfers
                .iter()
                .try_for_each(|nft| nft_parties_sign(signers, self, token, nft))?;
        }
        for entry in hbar_entries(self) {
            match sender_signs(signers, &entry.account_id, entry.amount < 0, entry.is_approval)? {
                Some(id) if entry.amount > 0 => {
                    signers.receiver(Some(id), Status::InvalidTransferAccountId)?
                }
                Some(_) => {}
                None => ensure(
                    entry.amount > 0 && alias_in(&entry.account_id).is_some(),
                    Status::InvalidAccountId,
                )?,
            }
        }
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        ensure(hbar_entries(self).len() <= MAX_ITEMS, Status::TransferListSizeLimitExceeded)?;
        check_list_sizes(&self.token_transfers)?;
        resolve(cx, hbar_entries(self), &self.token_transfers)?.transfer(cx)
    }
}

fn check_entries(
    entries: &[AccountAmount],
    unbalanced: Status,
    unnamed: Status,
) -> Result<(), Status> {
    ensure(entries.iter().map(|entry| i128::from(entry.amount)).sum::<i128>() == 0, unbalanced)?;
    for entry in entries {
        ensure(is_named(&entry.account_id), unnamed)?;
        ensure(entry.amount != i64::MIN, unbalanced)?;
        ensure(entry.hook_call.is_none(), Status::NotSupported)?;
    }
    ensure(
        all_distinct(entries.iter().map(|entry| &entry.account_id)),
        Status::AccountRepeatedInAccountAmounts,
    )
}

fn is_named(id: &Option<proto::AccountId>) -> bool {
    id.as_ref().is_some_and(|id| id.account.is_some())
}

pub(super) fn check_token_lists(lists: &[TokenTransferList]) -> Result<(), Status> {
    for list in lists {
        ensure(list.token.is_some_and(|token| token.token_num != 0), Status::InvalidTokenId)?;
        check_entries(
            &list.transfers,
            Status::TransfersNotZeroSumForToken,
            Status::InvalidTransferAccountId,
        )?;
        let mut serials = HashSet::new();
        for nft in &list.nft_transfers {
            ensure(nft.serial_number > 0, Status::InvalidTokenNftSerialNumber)?;
            ensure(
                is_named(&nft.sender_account_id) && is_named(&nft.receiver_account_id),
                Status::InvalidTransferAccountId,
            )?;
            ensure(serials.insert(nft.serial_number), Status::InvalidAccountAmounts)?;
            ensure(
                nft.sender_account_id != nft.receiver_account_id,
                Status::AccountRepeatedInAccountAmounts,
            )?;
            ensure(
                nft.sender_allowance_hook_call.is_none()
                    && nft.receiver_allowance_hook_call.is_none(),
                Status::NotSupported,
            )?;
        }
        ensure(
            !list.transfers.is_empty() || !list.nft_transfers.is_empty(),
            Status::EmptyTokenTransferAccountAmounts,
        )?;
    }
    ensure(all_distinct(lists.iter().map(|list| list.token)), Status::TokenIdRepeatedInTokenList)
}

pub(super) fn check_list_sizes(lists: &[TokenTransferList]) -> Result<(), Status> {
    ensure(token_entries(lists).count() <= MAX_ITEMS, Status::TokenTransferListSizeLimitExceeded)?;
    ensure(nft_entries(lists).count() <= MAX_ITEMS, Status::BatchSizeLimitExceeded)
}

pub(super) fn price(
    state: &State,
    hbar: &[AccountAmount],
    lists: &[TokenTransferList],
) -> Tinycents {
    let nft_parties =
        nft_entries(lists).flat_map(|nft| [&nft.sender_account_id, &nft.receiver_account_id]);
    let accounts: HashSet<_> = hbar
        .iter()
        .chain(token_entries(lists))
        .map(|entry| &entry.account_id)
        .chain(nft_parties)
        .collect();
    let has_fees = |list: &TokenTransferList| {
        state.existing_token(list.token.as_ref()).is_ok_and(|(_, it)| !it.custom_fees.is_empty())
    };
    let token_base = match lists {
        [] => 0,
        _ if lists.iter().any(has_fees) => 19_000_000,
        _ => fees::SMALL,
    };
    let kinds = lists.iter().map(|list| list.nft_transfers.len().max(1)).sum();
    token_base + fees::extra(1_000_000, accounts.len(), 2) + fees::extra(1_000_000, kinds, 1)
}

/// Supposes that every receiver needs an association, an account if it is an alias, and `each`.
pub(super) fn most_surcharges(lists: &[TokenTransferList], each: Tinycents) -> Tinycents {
    let credited =
        token_entries(lists).filter(|entry| entry.amount > 0).map(|entry| &entry.account_id);
    let receivers = credited.chain(nft_entries(lists).map(|nft| &nft.receiver_account_id));
    receivers
        .map(|id| each + fees::ASSOCIATION + alias_in(id).map_or(0, |_| fees::AUTO_CREATION))
        .sum()
}

/// The staking and node reward accounts take HBAR, and nothing else.
pub(super) fn is_reward_account(account: AccountId) -> bool {
    matches!(account.0, 800 | 801)
}

/// Requires the key of a debited account, unless it gave an allowance. Returns the account, if it exists.
pub(super) fn sender_signs(
    signers: &mut Signers,
    id: &Option<proto::AccountId>,
    is_debit: bool,
    is_approved: bool,
) -> Result<Option<AccountId>, Status> {
    let account = signers.state.resolve(id.as_ref());
    if is_debit && (!is_approved || account.is_none()) {
        signers.account(account, Status::InvalidAccountId)?;
    }
    Ok(account)
}

/// A receiver signs if it asks to, or if it would pay a royalty's fallback fee.
fn nft_parties_sign(
    signers: &mut Signers,
    op: &CryptoTransferTransactionBody,
    token: &Token,
    nft: &NftTransfer,
) -> Result<(), Status> {
    let sender = sender_signs(signers, &nft.sender_account_id, true, nft.is_approval)?;
    let Some(receiver) = signers.state.resolve(nft.receiver_account_id.as_ref()) else {
        return ensure(alias_in(&nft.receiver_account_id).is_some(), Status::InvalidAccountId);
    };
    ensure(!is_reward_account(receiver), Status::InvalidAccountId)?;
    let mut entries = hbar_entries(op).iter().chain(token_entries(&op.token_transfers));
    let is_paid_for = entries.any(|entry| {
        entry.amount > 0 && signers.state.resolve(entry.account_id.as_ref()) == sender
    });
    let involves_treasury = sender == Some(token.treasury) || receiver == token.treasury;
    match !is_paid_for
        && !involves_treasury
        && token.custom_fees.iter().any(|fee| fee.fallback().is_some())
    {
        true => signers.account(Some(receiver), Status::InvalidTreasuryAccountForToken),
        false => signers.receiver(Some(receiver), Status::InvalidTransferAccountId),
    }
}

fn alias_in(id: &Option<proto::AccountId>) -> Option<&[u8]> {
    match id.as_ref()?.account.as_ref()? {
        WireAccount::Alias(alias) => Some(alias),
        WireAccount::AccountNum(_) => None,
    }
}

/// The account, created first if it is credited under an alias that has none.
fn party(
    cx: &mut Context,
    id: &Option<proto::AccountId>,
    is_credited: bool,
) -> Result<AccountId, Status> {
    if let Some(account) = cx.state.resolve(id.as_ref()) {
        ensure(
            !is_credited || account != FEE_COLLECTOR,
            Status::TransferToFeeCollectionAccountNotAllowed,
        )?;
        return Ok(account);
    }
    let alias = alias_in(id).filter(|_| is_credited).ok_or(Status::InvalidAccountId)?;
    match Alias::from_bytes(alias).ok_or(Status::InvalidAliasKey)? {
        Alias::Evm(address) if address.number().is_some() => Err(Status::InvalidAccountId),
        alias => {
            cx.surcharge(fees::AUTO_CREATION)?;
            Ok(cx.auto_create(alias))
        }
    }
}

/// The transfer with every party's number.
pub(super) fn resolve(
    cx: &mut Context,
    hbar: &[AccountAmount],
    lists: &[TokenTransferList],
) -> Result<Moves, Status> {
    let mut moves =
        Moves { hbar: resolve_entries(cx, hbar)?, tokens: Vec::with_capacity(lists.len()) };
    for list in lists {
        let (token, _) = cx.state.usable_token(list.token.as_ref())?;
        let entries = resolve_entries(cx, &list.transfers)?;
        let nfts = list.nft_transfers.iter().map(|nft| {
            let (from, to) = (
                party(cx, &nft.sender_account_id, false)?,
                party(cx, &nft.receiver_account_id, true)?,
            );
            ensure(from != to, Status::AccountRepeatedInAccountAmounts)?;
            Ok(NftMove {
                nft: NftId { token, serial: nft.serial_number },
                from: Some(from),
                to: Some(to),
                approved: nft.is_approval,
            })
        });
        let nfts = nfts.collect::<Result<_, Status>>()?;
        moves.tokens.push(TokenMoves { token, decimals: list.expected_decimals, entries, nfts });
    }
    Ok(moves)
}

fn resolve_entries(cx: &mut Context, entries: &[AccountAmount]) -> Result<Vec<Entry>, Status> {
    let resolved = entries.iter().map(|entry| {
        let account = party(cx, &entry.account_id, entry.amount > 0)?;
        Ok(Entry { account, amount: entry.amount, approved: entry.is_approval })
    });
    let resolved = resolved.collect::<Result<Vec<_>, Status>>()?;
    ensure(
        all_distinct(resolved.iter().map(|entry| entry.account)),
        Status::AccountRepeatedInAccountAmounts,
    )?;
    Ok(resolved)
}
