//! Granting allowances, and withdrawing those on single NFTs (HIP-336).

use assay_ledger::proto::{
    self, CryptoAllowance, CryptoApproveAllowanceTransactionBody,
    CryptoDeleteAllowanceTransactionBody, NftAllowance, TokenAllowance,
};
use assay_ledger::{AccountId, Asset, NftId, Status, TokenId, TransactionKind};

use super::{live_account, numbered};
use crate::State;
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::record::{Granted, TokenGrant};
use crate::signers::Signers;
use crate::state::AllowanceId;

const MAX_PER_TRANSACTION: usize = 20;
const MAX_PER_ACCOUNT: usize = 100;

fn price(allowances: usize) -> Tinycents {
    499_000_000 + fees::extra(500_000_000, allowances, 1)
}

impl Handler for CryptoApproveAllowanceTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::CryptoApproveAllowance
    }

    fn check(&self) -> Result<(), Status> {
        ensure(entry_count(self) > 0, Status::EmptyAllowances)?;
        let hbar = self.crypto_allowances.iter().map(|it| (it.amount, &it.spender, true));
        let tokens =
            self.token_allowances.iter().map(|it| (it.amount, &it.spender, it.token_id.is_some()));
        let nfts = self.nft_allowances.iter().map(|it| (0, &it.spender, it.token_id.is_some()));
        hbar.chain(tokens).chain(nfts).try_for_each(|(amount, spender, names_asset)| {
            ensure(amount >= 0, Status::NegativeAllowanceAmount)?;
            ensure(
                spender.as_ref().is_some_and(|id| id.account.is_some()),
                Status::InvalidAllowanceSpenderId,
            )?;
            ensure(names_asset, Status::InvalidTokenId)
        })
    }

    fn price(&self, _: &State) -> Tinycents {
        price(entry_count(self))
    }

    fn creates_entities(&self) -> bool {
        true
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        let owners = self
            .crypto_allowances
            .iter()
            .map(|it| &it.owner)
            .chain(self.token_allowances.iter().map(|it| &it.owner));
        owners.flatten().try_for_each(|owner| {
            signers.account(numbered(Some(owner)), Status::InvalidAllowanceOwnerId)
        })?;
        self.nft_allowances.iter().try_for_each(|allowance| {
            match (&allowance.delegating_spender, &allowance.owner) {
                (Some(delegate), _) if allowance.approved_for_all != Some(true) => {
                    signers.account(numbered(Some(delegate)), Status::InvalidDelegatingSpender)
                }
                (_, Some(owner)) => {
                    signers.account(numbered(Some(owner)), Status::InvalidAllowanceOwnerId)
                }
                (_, None) => Ok(()),
            }
        })
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let serials: usize =
            self.nft_allowances.iter().map(|it| it.serial_numbers.len().saturating_sub(1)).sum();
        ensure(entry_count(self) + serials <= MAX_PER_TRANSACTION, Status::MaxAllowancesExceeded)?;
        self.crypto_allowances.iter().try_for_each(|allowance| approve_hbar(cx, allowance))?;
        self.token_allowances.iter().try_for_each(|allowance| approve_token(cx, allowance))?;
        self.nft_allowances.iter().try_for_each(|allowance| approve_nfts(cx, allowance))
    }
}

fn entry_count(op: &CryptoApproveAllowanceTransactionBody) -> usize {
    op.crypto_allowances.len() + op.token_allowances.len() + op.nft_allowances.len()
}

fn approve_hbar(cx: &mut Context, allowance: &CryptoAllowance) -> Result<(), Status> {
    let (owner, spender) =
        (owner(cx, &allowance.owner)?, spender(cx, &allowance.spender, allowance.amount != 0)?);
    ensure(owner != spender, Status::SpenderAccountSameAsOwner)?;
    grant(cx, AllowanceId::of(owner, spender, Asset::Hbar), allowance.amount)
}

fn approve_token(cx: &mut Context, allowance: &TokenAllowance) -> Result<(), Status> {
    let (id, token) = cx.state.live_token(allowance.token_id.as_ref())?;
    let owner = owner(cx, &allowance.owner)?;
    ensure(!token.is_nft, Status::NftInFungibleTokenAllowances)?;
    let spender = spender(cx, &allowance.spender, allowance.amount != 0)?;
    ensure(
        token.max_supply == 0 || allowance.amount <= token.max_supply,
        Status::AmountExceedsTokenMaxSupply,
    )?;
    cx.state.relation(owner, id).ok_or(Status::TokenNotAssociatedToAccount)?;
    let what = Granted::Amount(allowance.amount);
    cx.record.grants.push(TokenGrant { token: id, owner, spender: Some(spender), what });
    grant(cx, AllowanceId::of(owner, spender, Asset::Token(id)), allowance.amount)
}

fn approve_nfts(cx: &mut Context, allowance: &NftAllowance) -> Result<(), Status> {
    let token = nft_token(cx.state, allowance.token_id.as_ref())?;
    let grants_all = allowance.approved_for_all == Some(true);
    let spender =
        spender(cx, &allowance.spender, grants_all || !allowance.serial_numbers.is_empty())?;
    let owner = owner(cx, &allowance.owner)?;
    ensure(owner != spender, Status::SpenderAccountSameAsOwner)?;
    cx.state.relation(owner, token).ok_or(Status::TokenNotAssociatedToAccount)?;
    let delegate = allowance
        .delegating_spender
        .as_ref()
        .map(|id| live_account(cx.state, Some(id), Status::InvalidDelegatingSpender));
    let delegate = delegate.transpose()?;
    match (delegate, allowance.approved_for_all) {
        (Some(delegate), _) => {
            ensure(!grants_all, Status::DelegatingSpenderCannotGrantApproveForAll)?;
            let own_grant = cx.state.allowance(AllowanceId::all_nfts(owner, delegate, token));
            own_grant.ok_or(Status::DelegatingSpenderDoesNotHaveApproveForAll)?;
        }
        (None, Some(all)) => {
            grant(cx, AllowanceId::all_nfts(owner, spender, token), all.into())?;
            cx.record.grants.push(TokenGrant {
                token,
                owner,
                spender: Some(spender),
                what: Granted::All(all),
            });
        }
        (None, None) => {}
    }
    set_spender(cx, owner, token, &allowance.serial_numbers, Some(spender), delegate)
}

impl Handler for CryptoDeleteAllowanceTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::CryptoDeleteAllowance
    }

    fn check(&self) -> Result<(), Status> {
        ensure(!self.nft_allowances.is_empty(), Status::EmptyAllowances)?;
        self.nft_allowances.iter().try_for_each(|allowance| {
            ensure(allowance.token_id.is_some(), Status::InvalidTokenId)?;
            ensure(!allowance.serial_numbers.is_empty(), Status::EmptyAllowances)
        })
    }

    fn price(&self, _: &State) -> Tinycents {
        price(self.nft_allowances.len())
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        for allowance in self.nft_allowances.iter().filter(|allowance| allowance.owner.is_some()) {
            let (owner, token) = (
                numbered(allowance.owner.as_ref()),
                allowance.token_id.as_ref().and_then(TokenId::from_proto),
            );
            let grant = owner
                .zip(token)
                .map(|(owner, token)| AllowanceId::all_nfts(owner, signers.tx.payer, token));
            if grant.and_then(|id| signers.state.allowance(id)).is_none() {
                signers.account(owner, Status::InvalidAllowanceOwnerId)?;
            }
        }
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let serials: usize = self.nft_allowances.iter().map(|it| it.serial_numbers.len()).sum();
        ensure(serials <= MAX_PER_TRANSACTION, Status::MaxAllowancesExceeded)?;
        self.nft_allowances.iter().try_for_each(|allowance| {
            let (token, owner) =
                (nft_token(cx.state, allowance.token_id.as_ref())?, owner(cx, &allowance.owner)?);
            cx.state.relation(owner, token).ok_or(Status::TokenNotAssociatedToAccount)?;
            set_spender(cx, owner, token, &allowance.serial_numbers, None, None)
        })
    }
}

/// The payer, unless another is named.
fn owner(cx: &Context, id: &Option<proto::AccountId>) -> Result<AccountId, Status> {
    id.as_ref().map_or(Ok(cx.payer), |id| {
        live_account(cx.state, Some(id), Status::InvalidAllowanceOwnerId)
    })
}

/// An allowance can be taken from an account that no longer exists.
fn spender(
    cx: &Context,
    id: &Option<proto::AccountId>,
    must_exist: bool,
) -> Result<AccountId, Status> {
    match must_exist {
        true => live_account(cx.state, id.as_ref(), Status::InvalidAllowanceSpenderId),
        false => numbered(id.as_ref()).ok_or(Status::InvalidAllowanceSpenderId),
    }
}

fn nft_token(state: &State, id: Option<&proto::TokenId>) -> Result<TokenId, Status> {
    let (id, token) = state.live_token(id)?;
    ensure(token.is_nft, Status::FungibleTokenInNftAllowances).map(|()| id)
}

fn grant(cx: &mut Context, id: AllowanceId, amount: i64) -> Result<(), Status> {
    cx.state.set_allowance(id, amount, cx.now);
    ensure(
        cx.state.allowances_of(id.owner).count() <= MAX_PER_ACCOUNT,
        Status::MaxAllowancesExceeded,
    )
}

fn set_spender(
    cx: &mut Context,
    owner: AccountId,
    token: TokenId,
    serials: &[i64],
    spender: Option<AccountId>,
    delegate: Option<AccountId>,
) -> Result<(), Status> {
    let ids = || serials.iter().map(|&serial| NftId { token, serial });
    ensure(ids().all(|id| cx.state.nft_owner(id).is_ok()), Status::InvalidTokenNftSerialNumber)?;
    ensure(
        ids().all(|id| cx.state.nft_owner(id) == Ok(owner)),
        Status::SenderDoesNotOwnNftSerialNo,
    )?;
    for id in ids() {
        let nft = cx.state.nft_mut(id, cx.now);
        (nft.spender, nft.delegating_spender) = (spender, delegate);
        cx.record.grants.push(TokenGrant {
            token,
            owner,
            spender,
            what: Granted::Serial(id.serial),
        });
    }
    Ok(())
}
