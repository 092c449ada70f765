//! Minting, burning and wiping.

use std::collections::BTreeSet;

use assay_ledger::proto::{
    self, TokenBurnTransactionBody, TokenMintTransactionBody, TokenWipeAccountTransactionBody,
};
use assay_ledger::{AccountId, NftId, NftMove, Status, TokenId, TransactionKind};

use super::names_token;
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::services::MAX_ITEMS;
use crate::signers::Signers;
use crate::state::{Role, Token};
use crate::{State, validate};

const MAX_SERIAL: i64 = u32::MAX as i64;

impl Handler for TokenMintTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::TokenMint
    }

    fn check(&self) -> Result<(), Status> {
        names_token(self.token)?;
        check_amount(self.amount, self.metadata.len(), Status::InvalidTokenMintAmount)
    }

    fn price(&self, _: &State) -> Tinycents {
        fees::SMALL + (self.metadata.len() as u64 * 200_000_000).saturating_sub(10_000_000)
    }

    fn creates_entities(&self) -> bool {
        true
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        signers.token_key(self.token.as_ref(), Role::Supply)
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        ensure(self.metadata.len() <= MAX_ITEMS, Status::BatchSizeLimitExceeded)?;
        self.metadata.iter().try_for_each(|metadata| validate::metadata(metadata))?;
        let (id, token) = with_supply_key(cx.state, self.token)?;
        let (treasury, last) = (token.treasury, token.last_serial);
        if !token.is_nft {
            change_supply(cx, id, self.amount as i64, Status::InvalidTokenMintAmount)?;
            return cx.adjust_token(treasury, id, self.amount as i64);
        }
        let count = self.metadata.len() as i64;
        ensure(count > 0, Status::InvalidTokenMintMetadata)?;
        ensure(last + count <= MAX_SERIAL, Status::SerialNumberLimitReached)?;
        change_supply(cx, id, count, Status::InvalidTokenMintAmount)?;
        cx.state.token_mut(id, cx.now).last_serial += count;
        self.metadata.iter().zip(last + 1..).try_for_each(|(metadata, serial)| {
            let nft = NftId { token: id, serial };
            cx.state.add_nft(nft, metadata, cx.now);
            cx.move_nft(NftMove { nft, from: None, to: Some(treasury), approved: false })
        })
    }
}

impl Handler for TokenBurnTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::TokenBurn
    }

    fn check(&self) -> Result<(), Status> {
        names_token(self.token)?;
        check_amount(self.amount, self.serial_numbers.len(), Status::InvalidTokenBurnAmount)?;
        ensure(self.serial_numbers.iter().all(|serial| *serial > 0), Status::InvalidNftId)
    }

    fn price(&self, _: &State) -> Tinycents {
        fees::SMALL
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        signers.token_key(self.token.as_ref(), Role::Supply)
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let serials = distinct_serials(&self.serial_numbers)?;
        let (id, token) = with_supply_key(cx.state, self.token)?;
        let treasury = token.treasury;
        if token.is_nft {
            ensure(!serials.is_empty(), Status::InvalidTokenBurnMetadata)?;
            return destroy_nfts(cx, id, &serials, treasury, Status::TreasuryMustOwnBurnedNft);
        }
        change_supply(cx, id, -(self.amount as i64), Status::InvalidTokenBurnAmount)?;
        cx.adjust_token(treasury, id, -(self.amount as i64))
    }
}

impl Handler for TokenWipeAccountTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::TokenWipe
    }

    fn check(&self) -> Result<(), Status> {
        names_token(self.token)?;
        check_amount(self.amount, self.serial_numbers.len(), Status::InvalidWipingAmount)?;
        ensure(self.serial_numbers.iter().all(|serial| *serial > 0), Status::InvalidNftId)?;
        ensure(self.account.is_some(), Status::InvalidAccountId)
    }

    fn price(&self, _: &State) -> Tinycents {
        fees::SMALL
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        signers.token_key(self.token.as_ref(), Role::Wipe)
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let account = cx.state.resolve(self.account.as_ref()).ok_or(Status::InvalidAccountId)?;
        cx.state.usable_account(account)?;
        let serials = distinct_serials(&self.serial_numbers)?;
        let (id, token) = cx.state.usable_token(self.token.as_ref())?;
        token.keys.required(Role::Wipe)?;
        cx.state.usable_relation(account, id)?;
        ensure(account != token.treasury, Status::CannotWipeTokenTreasuryAccount)?;
        if token.is_nft {
            ensure(
                (1..=token.total_supply).contains(&(serials.len() as i64)),
                Status::InvalidWipingAmount,
            )?;
            return destroy_nfts(cx, id, &serials, account, Status::AccountDoesNotOwnWipedNft);
        }
        change_supply(cx, id, -(self.amount as i64), Status::InvalidWipingAmount)?;
        cx.adjust_token(account, id, -(self.amount as i64)).or(Err(Status::InvalidWipingAmount))
    }
}

/// The wire's amount is unsigned, but a node reads it as signed.
fn check_amount(amount: u64, nfts: usize, negative: Status) -> Result<(), Status> {
    ensure(amount as i64 <= 0 || nfts == 0, Status::InvalidTransactionBody)?;
    ensure(amount as i64 >= 0, negative)
}

fn distinct_serials(serials: &[i64]) -> Result<BTreeSet<i64>, Status> {
    Some(BTreeSet::from_iter(serials.iter().copied()))
        .filter(|it| it.len() <= MAX_ITEMS)
        .ok_or(Status::BatchSizeLimitExceeded)
}

fn with_supply_key(state: &State, id: Option<proto::TokenId>) -> Result<(TokenId, &Token), Status> {
    let (id, token) = state.usable_token(id.as_ref())?;
    token.keys.required(Role::Supply)?;
    state.usable_relation(token.treasury, id).map(|_| (id, token))
}

fn change_supply(
    cx: &mut Context,
    id: TokenId,
    change: i64,
    out_of_range: Status,
) -> Result<(), Status> {
    let token = cx.state.token_mut(id, cx.now);
    token.total_supply =
        token.total_supply.checked_add(change).filter(|supply| *supply >= 0).ok_or(out_of_range)?;
    ensure(
        token.max_supply == 0 || token.total_supply <= token.max_supply,
        Status::TokenMaxSupplyReached,
    )?;
    cx.record.total_supply = token.total_supply;
    Ok(())
}

fn destroy_nfts(
    cx: &mut Context,
    token: TokenId,
    serials: &BTreeSet<i64>,
    holder: AccountId,
    not_held: Status,
) -> Result<(), Status> {
    for &serial in serials {
        let nft = NftId { token, serial };
        ensure(cx.state.nft_owner(nft)? == holder, not_held)?;
        cx.move_nft(NftMove { nft, from: Some(holder), to: None, approved: false })?;
    }
    change_supply(cx, token, -(serials.len() as i64), Status::FailInvalid)
}
