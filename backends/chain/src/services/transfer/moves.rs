//! A transfer whose parties are known, and how it is carried out. Airdrops, claims, rejections and
//! topic fees all move value through here.

use assay_ledger::{AccountId, Asset, Hbar, NftMove, Status, TokenId};

use super::assess;
use crate::context::Context;
use crate::fees;
use crate::handler::ensure;
use crate::state::AllowanceId;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub account: AccountId,
    pub amount: i64,
    /// Whether a debit spends the payer's allowance.
    pub approved: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct TokenMoves {
    pub token: TokenId,
    pub decimals: Option<u32>,
    pub entries: Vec<Entry>,
    pub nfts: Vec<NftMove>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Moves {
    pub hbar: Vec<Entry>,
    pub tokens: Vec<TokenMoves>,
}

impl Moves {
    pub fn list(&mut self, token: TokenId) -> &mut TokenMoves {
        let position =
            self.tokens.iter().position(|list| list.token == token).unwrap_or_else(|| {
                self.tokens.push(TokenMoves { token, ..TokenMoves::default() });
                self.tokens.len() - 1
            });
        &mut self.tokens[position]
    }

    /// Adds to the account's entry for the token, or for HBAR.
    pub fn add(
        &mut self,
        token: Option<TokenId>,
        account: AccountId,
        amount: i64,
    ) -> Result<(), Status> {
        let entries = match token {
            Some(token) => &mut self.list(token).entries,
            None => &mut self.hbar,
        };
        match entries.iter_mut().find(|entry| entry.account == account) {
            Some(entry) => {
                let sum = entry.amount.checked_add(amount).filter(|sum| *sum != i64::MIN);
                entry.amount = sum.ok_or(Status::InsufficientSenderAccountBalanceForCustomFee)?;
            }
            None => entries.push(Entry { account, amount, approved: false }),
        }
        Ok(())
    }

    pub fn send(
        &mut self,
        token: Option<TokenId>,
        from: AccountId,
        to: AccountId,
        amount: i64,
    ) -> Result<(), Status> {
        self.add(token, from, -amount)?;
        self.add(token, to, amount)
    }

    /// Every fungible entry, with its token.
    pub fn entries(&self) -> impl Iterator<Item = (Option<TokenId>, &Entry)> {
        let tokens = self
            .tokens
            .iter()
            .flat_map(|list| list.entries.iter().map(|entry| (Some(list.token), entry)));
        self.hbar.iter().map(|entry| (None, entry)).chain(tokens)
    }

    /// Carries it out with the custom fees that it incurs.
    pub fn transfer(self, cx: &mut Context) -> Result<(), Status> {
        for entry in self.hbar.iter().filter(|entry| entry.approved && entry.amount < 0) {
            cx.state.check_allowance(
                AllowanceId::of(entry.account, cx.payer, Asset::Hbar),
                -entry.amount,
            )?;
        }
        assess(cx, self)?.iter().try_for_each(|level| level.apply(cx))
    }

    /// Carries it out as it stands.
    pub fn apply(&self, cx: &mut Context) -> Result<(), Status> {
        self.tokens.iter().try_for_each(|list| list.associate_parties(cx))?;
        self.apply_fungible(cx)?;
        self.tokens.iter().flat_map(|list| &list.nfts).try_for_each(|nft| move_nft(cx, *nft))
    }

    /// Associates nobody.
    pub fn apply_fungible(&self, cx: &mut Context) -> Result<(), Status> {
        for entry in &self.hbar {
            cx.adjust_hbar(entry.account, Hbar(entry.amount))
                .map_err(|status| blame_fee(cx, status, None, entry))?;
        }
        self.hbar.iter().try_for_each(|entry| spend_allowance(cx, Asset::Hbar, entry))?;
        self.tokens.iter().try_for_each(|list| list.check_fungible(cx))?;
        for list in &self.tokens {
            list.entries
                .iter()
                .try_for_each(|entry| spend_allowance(cx, Asset::Token(list.token), entry))?;
        }
        for (token, entry) in self.entries() {
            if let Some(id) = token {
                cx.adjust_token(entry.account, id, entry.amount)
                    .map_err(|status| blame_fee(cx, status, token, entry))?;
            }
        }
        Ok(())
    }
}

impl TokenMoves {
    fn associate_parties(&self, cx: &mut Context) -> Result<(), Status> {
        cx.state.usable(self.token)?;
        for entry in &self.entries {
            // For an owner that is not associated, the missing allowance is the better answer.
            if entry.approved
                && entry.amount < 0
                && cx.state.relation(entry.account, self.token).is_none()
            {
                cx.state.check_allowance(
                    AllowanceId::of(entry.account, cx.payer, Asset::Token(self.token)),
                    -entry.amount,
                )?;
            }
            associate_if_need_be(cx, entry.account, self.token)?;
        }
        for nft in &self.nfts {
            let is_associated =
                nft.from.and_then(|from| cx.state.relation(from, self.token)).is_some();
            ensure(
                is_associated,
                if nft.approved {
                    Status::SpenderDoesNotHaveAllowance
                } else {
                    Status::TokenNotAssociatedToAccount
                },
            )?;
            cx.state.nft_owner(nft.nft)?;
            nft.to.into_iter().try_for_each(|to| associate_if_need_be(cx, to, self.token))?;
        }
        Ok(())
    }

    fn check_fungible(&self, cx: &Context) -> Result<(), Status> {
        let token = cx.state.usable(self.token)?;
        ensure(
            self.decimals.is_none_or(|decimals| decimals == token.decimals),
            Status::UnexpectedTokenDecimals,
        )?;
        for entry in &self.entries {
            ensure(!token.is_nft, Status::AccountAmountTransfersOnlyAllowedForFungibleCommon)?;
            cx.state.usable_account(entry.account)?;
            cx.state.usable_relation(entry.account, self.token)?;
        }
        Ok(())
    }
}

/// Senders too are associated, in one of their automatic slots.
fn associate_if_need_be(cx: &mut Context, id: AccountId, token: TokenId) -> Result<(), Status> {
    let account = cx.state.usable_account(id)?;
    if cx.state.relation(id, token).is_none() && account.max_auto_associations != 0 {
        ensure(account.has_free_slot(), Status::NoRemainingAutomaticAssociations)?;
        cx.state.associate(id, token, true, cx.now);
        ensure(cx.state.has_kyc(id, token), Status::AccountKycNotGrantedForToken)?;
        cx.state.open_relation(id, token)?;
        cx.surcharge(fees::ASSOCIATION)?;
        cx.record.automatic_associations.push((id, token));
    }
    cx.state.open_relation(id, token).map(drop)
}

fn spend_allowance(cx: &mut Context, asset: Asset, entry: &Entry) -> Result<(), Status> {
    if entry.approved && entry.amount < 0 {
        cx.state.spend_allowance(AllowanceId::of(entry.account, cx.payer, asset), -entry.amount)?;
        cx.record.approvals.push((asset, entry.account));
    }
    Ok(())
}

/// An account that falls short in an asset in which it owes a custom fee falls short of that fee.
fn blame_fee(cx: &Context, status: Status, token: Option<TokenId>, entry: &Entry) -> Status {
    let owes_fee = cx
        .record
        .assessed_fees
        .iter()
        .any(|fee| fee.token == token && fee.payers.contains(&entry.account));
    match status {
        Status::InsufficientAccountBalance | Status::InsufficientTokenBalance if owes_fee => {
            Status::InsufficientSenderAccountBalanceForCustomFee
        }
        _ => status,
    }
}

fn move_nft(cx: &mut Context, movement: NftMove) -> Result<(), Status> {
    let (token, parties) =
        (movement.nft.token, || [movement.from, movement.to].into_iter().flatten());
    parties().try_for_each(|party| cx.state.usable_account(party).map(drop))?;
    parties().try_for_each(|party| cx.state.open_relation(party, token).map(drop))?;
    parties().try_for_each(|party| cx.state.usable_relation(party, token).map(drop))?;
    let owner = cx.state.nft_owner(movement.nft)?;
    if movement.approved {
        let may_take_all = movement
            .from
            .and_then(|from| cx.state.allowance(AllowanceId::all_nfts(from, cx.payer, token)))
            .is_some();
        let is_spender =
            cx.state.nft(movement.nft).is_some_and(|nft| nft.spender == Some(cx.payer));
        ensure(may_take_all || is_spender, Status::SpenderDoesNotHaveAllowance)?;
    }
    ensure(Some(owner) == movement.from, Status::SenderDoesNotOwnNftSerialNo)?;
    cx.move_nft(movement)
}
