//! Transfers of HBAR and fungible tokens. Airdrops and claims move tokens through here too.

use std::collections::HashSet;

use assay_ledger::proto::account_id::Account as WireAccount;
use assay_ledger::proto::{AccountAmount, CryptoTransferTransactionBody, TokenTransferList};
use assay_ledger::{AccountId, ExchangeRate, Hbar, Status, TokenId};

use super::numbered;
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::signers::Signers;
use crate::state::Alias;
use crate::validate::all_distinct;
use crate::{FEE_COLLECTOR, State};

/// The most HBAR entries, and the most token entries, in one transaction. Debits count.
pub(super) const MAX_ENTRIES: usize = 10;

/// An account and the signed amount by which its holding changes.
pub(super) type Leg = (AccountId, i64);

fn hbar_entries(op: &CryptoTransferTransactionBody) -> &[AccountAmount] {
    op.transfers.as_ref().map_or(&[], |list| &list.account_amounts)
}

pub(super) fn token_entries(lists: &[TokenTransferList]) -> impl Iterator<Item = &AccountAmount> {
    lists.iter().flat_map(|list| &list.transfers)
}

/// What the transfer does to the HBAR of an account that it names by number.
pub(crate) fn net_hbar(op: &CryptoTransferTransactionBody, account: AccountId) -> Hbar {
    let is_own = |entry: &&AccountAmount| numbered(entry.account_id.as_ref()) == Some(account);
    hbar_entries(op).iter().filter(is_own).map(|entry| Hbar(entry.amount)).sum()
}

impl Handler for CryptoTransferTransactionBody {
    fn name(&self) -> &'static str {
        "CRYPTOTRANSFER"
    }

    fn check(&self) -> Result<(), Status> {
        check_entries(hbar_entries(self), Status::InvalidAccountAmounts, Status::InvalidAccountId)?;
        check_token_lists(&self.token_transfers)
    }

    fn price(&self, _: &State) -> Tinycents {
        price(hbar_entries(self), &self.token_transfers)
    }

    fn most_surcharges(&self) -> Tinycents {
        let creations = hbar_entries(self).iter().filter(|entry| alias_of(entry).is_some());
        creations.count() as u64 * fees::AUTO_CREATION + most_surcharges(&self.token_transfers, 0)
    }

    fn outlay(&self, payer: AccountId, _: ExchangeRate) -> Hbar {
        (-net_hbar(self, payer)).max(Hbar::ZERO)
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        for list in &self.token_transfers {
            signers.state.usable_token(list.token.as_ref())?;
            for entry in &list.transfers {
                match sender_signs(signers, entry)? {
                    Some(id) if is_reward_account(id) => return Err(Status::InvalidAccountId),
                    Some(id) if entry.amount > 0 => receiver_signs(signers, id)?,
                    _ => {}
                }
            }
        }
        for entry in hbar_entries(self) {
            match sender_signs(signers, entry)? {
                Some(id) if entry.amount > 0 => receiver_signs(signers, id)?,
                Some(_) => {}
                None => ensure(alias_of(entry).is_some(), Status::InvalidAccountId)?,
            }
        }
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let (hbar, lists) = (hbar_entries(self), &self.token_transfers);
        ensure(hbar.len() <= MAX_ENTRIES, Status::TransferListSizeLimitExceeded)?;
        let token_entry_count = token_entries(lists).count();
        ensure(token_entry_count <= MAX_ENTRIES, Status::TokenTransferListSizeLimitExceeded)?;
        // Nothing on this chain grants an allowance or mints an NFT.
        let mut entries = hbar.iter().chain(token_entries(lists));
        let spends_allowance = entries.any(|entry| entry.is_approval && entry.amount < 0);
        ensure(!spends_allowance, Status::SpenderDoesNotHaveAllowance)?;
        ensure(lists.iter().all(|list| list.nft_transfers.is_empty()), Status::InvalidNftId)?;

        let hbar = resolve(cx, hbar)?;
        let mut tokens = Vec::with_capacity(lists.len());
        for list in lists {
            let token = cx.state.usable_token(list.token.as_ref())?;
            let legs = resolve(cx, &list.transfers)?;
            associate_parties(cx, token, &legs)?;
            tokens.push((token, list.expected_decimals, legs));
        }
        for (account, amount) in hbar {
            cx.adjust_hbar(account, Hbar(amount))?;
        }
        tokens
            .iter()
            .try_for_each(|(token, decimals, legs)| move_token(cx, *token, *decimals, legs))
    }
}

fn check_entries(
    entries: &[AccountAmount],
    unbalanced: Status,
    unnamed: Status,
) -> Result<(), Status> {
    ensure(entries.iter().map(|entry| i128::from(entry.amount)).sum::<i128>() == 0, unbalanced)?;
    for entry in entries {
        ensure(entry.account_id.as_ref().is_some_and(|id| id.account.is_some()), unnamed)?;
        ensure(entry.hook_call.is_none(), Status::NotSupported)?;
    }
    let accounts = entries.iter().map(|entry| &entry.account_id);
    ensure(all_distinct(accounts), Status::AccountRepeatedInAccountAmounts)
}

pub(super) fn check_token_lists(lists: &[TokenTransferList]) -> Result<(), Status> {
    for list in lists {
        ensure(list.token.is_some_and(|token| token.token_num != 0), Status::InvalidTokenId)?;
        let unbalanced = Status::TransfersNotZeroSumForToken;
        check_entries(&list.transfers, unbalanced, Status::InvalidTransferAccountId)?;
        let is_empty = list.transfers.is_empty() && list.nft_transfers.is_empty();
        ensure(!is_empty, Status::EmptyTokenTransferAccountAmounts)?;
    }
    ensure(all_distinct(lists.iter().map(|list| list.token)), Status::TokenIdRepeatedInTokenList)
}

pub(super) fn price(hbar: &[AccountAmount], lists: &[TokenTransferList]) -> Tinycents {
    let entries = hbar.iter().chain(token_entries(lists));
    let accounts: HashSet<_> = entries.map(|entry| &entry.account_id).collect();
    let token_base = if lists.is_empty() { 0 } else { 9_000_000 };
    token_base + fees::extra(1_000_000, accounts.len(), 2) + fees::extra(1_000_000, lists.len(), 1)
}

/// Supposes that every receiver needs an association, an account if it is an alias, and `each`.
pub(super) fn most_surcharges(lists: &[TokenTransferList], each: Tinycents) -> Tinycents {
    let creation = |entry| alias_of(entry).map_or(0, |_| fees::AUTO_CREATION);
    let credits = token_entries(lists).filter(|entry| entry.amount > 0);
    credits.map(|entry| each + fees::ASSOCIATION + creation(entry)).sum()
}

/// The staking and node reward accounts take HBAR, and nothing else.
pub(super) fn is_reward_account(account: AccountId) -> bool {
    matches!(account.0, 800 | 801)
}

/// Requires the key of a debited account. Returns the entry's account, if it exists.
pub(super) fn sender_signs(
    signers: &mut Signers,
    entry: &AccountAmount,
) -> Result<Option<AccountId>, Status> {
    let account = signers.state.resolve(entry.account_id.as_ref());
    if entry.amount < 0 && (!entry.is_approval || account.is_none()) {
        signers.account(account, Status::InvalidAccountId)?;
    }
    Ok(account)
}

fn receiver_signs(signers: &mut Signers, account: AccountId) -> Result<(), Status> {
    signers.receiver(Some(account), Status::InvalidTransferAccountId)
}

/// The alias that an entry pays, which is how a transfer creates an account.
fn alias_of(entry: &AccountAmount) -> Option<&[u8]> {
    match entry.account_id.as_ref()?.account.as_ref()? {
        WireAccount::Alias(alias) if entry.amount > 0 => Some(alias),
        _ => None,
    }
}

/// The entry's account, created first if the entry pays an alias that has none.
pub(super) fn resolve_entry(cx: &mut Context, entry: &AccountAmount) -> Result<AccountId, Status> {
    if let Some(account) = cx.state.resolve(entry.account_id.as_ref()) {
        return Ok(account);
    }
    let alias = alias_of(entry).ok_or(Status::InvalidAccountId)?;
    match Alias::from_bytes(alias).ok_or(Status::InvalidAliasKey)? {
        Alias::Evm(address) if address.number().is_some() => Err(Status::InvalidAccountId),
        alias => {
            cx.surcharge(fees::AUTO_CREATION)?;
            Ok(cx.auto_create(alias))
        }
    }
}

fn resolve(cx: &mut Context, entries: &[AccountAmount]) -> Result<Vec<Leg>, Status> {
    let leg = |entry| Ok((resolve_entry(cx, entry)?, entry.amount));
    let legs = entries.iter().map(leg).collect::<Result<Vec<Leg>, Status>>()?;
    ensure(all_distinct(legs.iter().map(|leg| leg.0)), Status::AccountRepeatedInAccountAmounts)?;
    let pays_collector =
        legs.iter().any(|&(account, amount)| account == FEE_COLLECTOR && amount > 0);
    ensure(!pays_collector, Status::TransferToFeeCollectionAccountNotAllowed)?;
    Ok(legs)
}

/// Associates each party that is not yet, senders too, in one of its automatic slots.
pub(super) fn associate_parties(
    cx: &mut Context,
    token: TokenId,
    legs: &[Leg],
) -> Result<(), Status> {
    for &(id, _) in legs {
        let account = cx.state.usable_account(id)?;
        if cx.state.relation(id, token).is_none() {
            ensure(account.max_auto_associations != 0, Status::TokenNotAssociatedToAccount)?;
            ensure(account.has_free_slot(), Status::NoRemainingAutomaticAssociations)?;
            cx.state.associate(id, token, true, cx.now);
            let relation = cx.state.relation_mut(id, token)?;
            ensure(relation.kyc_granted, Status::AccountKycNotGrantedForToken)?;
            ensure(!relation.frozen, Status::AccountFrozenForToken)?;
            cx.surcharge(fees::ASSOCIATION)?;
            cx.record.automatic_associations.push((id, token));
        }
        let is_frozen = cx.state.relation(id, token).is_some_and(|relation| relation.frozen);
        ensure(!is_frozen, Status::AccountFrozenForToken)?;
    }
    Ok(())
}

/// Moves a token between parties that [`associate_parties`] has seen.
pub(super) fn move_token(
    cx: &mut Context,
    token: TokenId,
    expected_decimals: Option<u32>,
    legs: &[Leg],
) -> Result<(), Status> {
    let decimals = cx.state.token(token).map(|token| token.decimals);
    let decimals_agree = expected_decimals.is_none() || expected_decimals == decimals;
    ensure(decimals_agree, Status::UnexpectedTokenDecimals)?;
    for &(account, _) in legs {
        let has_kyc =
            cx.state.relation(account, token).is_some_and(|relation| relation.kyc_granted);
        ensure(has_kyc, Status::AccountKycNotGrantedForToken)?;
    }
    legs.iter().try_for_each(|&(account, amount)| cx.adjust_token(account, token, amount))
}
