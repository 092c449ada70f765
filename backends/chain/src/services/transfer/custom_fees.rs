//! Works out the custom fees that a transfer incurs (HIP-18).
//!
//! A fee in the token that is moving joins that transfer. Any other makes a further transfer, one
//! level down, which may incur fees of its own.

use std::collections::HashSet;

use assay_ledger::{AccountId, NftMove, Status, TokenId, proto};

use super::moves::{Entry, Moves, TokenMoves};
use crate::context::Context;
use crate::handler::ensure;
use crate::state::{CustomFee, FeeKind, FixedFee, Token};
use crate::{AssessedFee, State};

const MAX_DEPTH: usize = 2;
const MAX_BALANCE_CHANGES: usize = 20;
const SHORT: Status = Status::InsufficientSenderAccountBalanceForCustomFee;

pub(crate) fn is_exempt(token: &Token, fee: &CustomFee, account: AccountId) -> bool {
    account == token.treasury
        || account == fee.collector
        || (fee.all_collectors_exempt
            && token.custom_fees.iter().any(|other| other.collector == account))
}

/// The transfer as its fees leave it, and then each level of fees. They go into the record too.
pub(crate) fn assess(cx: &mut Context, moves: Moves) -> Result<Vec<Moves>, Status> {
    let has_fees = |list: &TokenMoves| {
        cx.state.token(list.token).is_some_and(|token| !token.custom_fees.is_empty())
    };
    if !moves.tokens.iter().any(has_fees) {
        return Ok(vec![moves]);
    }
    let (mut levels, mut original, mut royalties_paid) = (Vec::new(), moves, HashSet::new());
    while !original.tokens.is_empty() {
        ensure(levels.len() <= MAX_DEPTH, Status::CustomFeeChargingExceededMaxRecursionDepth)?;
        let (this, next, assessed) =
            (original.clone(), Moves::default(), &mut cx.record.assessed_fees);
        let mut level = Level {
            state: cx.state,
            original: &original,
            this,
            next,
            assessed,
            royalties_paid: &mut royalties_paid,
        };
        original.tokens.iter().try_for_each(|list| level.assess(list))?;
        levels.push(level.this);
        original = level.next;
    }
    levels.push(original);

    let changes: HashSet<_> = levels
        .iter()
        .flat_map(Moves::entries)
        .map(|(token, entry)| (token, entry.account))
        .collect();
    let nfts: usize = levels[0].tokens.iter().map(|list| list.nfts.len()).sum();
    let fits = cx.record.assessed_fees.is_empty() || changes.len() + nfts <= MAX_BALANCE_CHANGES;
    ensure(fits, Status::CustomFeeChargingExceededMaxAccountAmounts).map(|()| levels)
}

struct Level<'a> {
    state: &'a State,
    original: &'a Moves,
    this: Moves,
    next: Moves,
    assessed: &'a mut Vec<AssessedFee>,
    /// Each account pays a token's royalties, or its fallback fees, once in a transaction.
    royalties_paid: &'a mut HashSet<(AccountId, TokenId)>,
}

impl Level<'_> {
    fn assess(&mut self, list: &TokenMoves) -> Result<(), Status> {
        let (id, token) = self.state.live_token(Some(&list.token.to_proto()))?;
        if token.custom_fees.is_empty() {
            return Ok(());
        }
        let moves_amounts = list.entries.iter().any(|entry| entry.amount != 0);
        ensure(
            !token.is_nft || !moves_amounts,
            Status::AccountAmountTransfersOnlyAllowedForFungibleCommon,
        )?;
        ensure(
            token.is_nft || list.nfts.is_empty(),
            Status::NftTransfersOnlyAllowedForNonFungibleUnique,
        )?;
        for debit in
            list.entries.iter().filter(|entry| entry.amount < 0 && entry.account != token.treasury)
        {
            self.fixed_fees(id, token, debit.account)?;
            token
                .custom_fees
                .iter()
                .try_for_each(|fee| self.fractional_fee(list, token, fee, debit))?;
        }
        for nft in list.nfts.iter().filter(|nft| nft.from != Some(token.treasury)) {
            nft.from.into_iter().try_for_each(|sender| self.fixed_fees(id, token, sender))?;
            self.royalties(token, nft)?;
        }
        self.check_payers_are_associated()
    }

    fn fixed_fees(&mut self, id: TokenId, token: &Token, sender: AccountId) -> Result<(), Status> {
        let mut due = token.custom_fees.iter().filter(|fee| !is_exempt(token, fee, sender));
        due.try_for_each(|fee| {
            fee.fixed().map_or(Ok(()), |fixed| self.charge(id, sender, fee.collector, fixed))
        })
    }

    fn charge(
        &mut self,
        moving: TokenId,
        payer: AccountId,
        collector: AccountId,
        fee: FixedFee,
    ) -> Result<(), Status> {
        let level = if fee.token == Some(moving) { &mut self.this } else { &mut self.next };
        level.send(fee.token, payer, collector, fee.amount)?;
        self.assessed.push(AssessedFee {
            amount: fee.amount,
            token: fee.token,
            collector,
            payers: vec![payer],
        });
        Ok(())
    }

    fn fractional_fee(
        &mut self,
        list: &TokenMoves,
        token: &Token,
        fee: &CustomFee,
        debit: &Entry,
    ) -> Result<(), Status> {
        let FeeKind::Fractional { fraction, min, max, net_of_transfers } = fee.kind else {
            return Ok(());
        };
        let liable = || list.entries.iter().filter(|entry| !is_exempt(token, fee, entry.account));
        let payers: Vec<_> =
            liable().filter(|entry| entry.amount > 0).map(|entry| entry.account).collect();
        if debit.account == fee.collector || payers.is_empty() {
            return Ok(());
        }
        let bounded = |amount: i128| {
            share(amount, fraction).map(|it| it.max(min).min(if max > 0 { max } else { i64::MAX }))
        };
        if net_of_transfers {
            let fixed =
                FixedFee { amount: bounded(-i128::from(debit.amount))?, token: Some(list.token) };
            let is_due = !is_exempt(token, fee, debit.account);
            return if is_due {
                self.charge(list.token, debit.account, fee.collector, fixed)
            } else {
                Ok(())
            };
        }
        let total = |sign: i128| {
            liable().map(|entry| (i128::from(entry.amount) * sign).max(0)).sum::<i128>()
        };
        let debited = -i128::from(debit.amount);
        let owed = (i128::from(bounded(total(1))?) * debited / total(-1).max(debited)) as i64;
        let taken = take_pro_rata(&mut self.this.list(list.token).entries, &payers, owed);
        ensure(taken == owed || owed > min, SHORT)?;
        if taken > 0 {
            self.this.add(Some(list.token), fee.collector, taken)?;
            self.assessed.push(AssessedFee {
                amount: taken,
                token: Some(list.token),
                collector: fee.collector,
                payers,
            });
        }
        Ok(())
    }

    fn royalties(&mut self, token: &Token, nft: &NftMove) -> Result<(), Status> {
        let (Some(sender), Some(receiver), id) = (nft.from, nft.to, nft.nft.token) else {
            return Ok(());
        };
        let original = self.original;
        let price: Vec<_> = original
            .entries()
            .filter(|(_, entry)| entry.account == sender && entry.amount > 0)
            .collect();
        let payer = if price.is_empty() { receiver } else { sender };
        if !self.royalties_paid.insert((payer, id)) {
            return Ok(());
        }
        for fee in token.custom_fees.iter().filter(|fee| !is_exempt(token, fee, payer)) {
            let FeeKind::Royalty { fraction, fallback } = fee.kind else { continue };
            for &(paid_in, credit) in &price {
                let amount = share(credit.amount.into(), fraction).or(Err(SHORT))?;
                self.this.add(paid_in, sender, -amount)?;
                self.next.add(paid_in, fee.collector, amount)?;
                self.assessed.push(AssessedFee {
                    amount,
                    token: paid_in,
                    collector: fee.collector,
                    payers: vec![sender],
                });
            }
            if let Some(fallback) = fallback.filter(|_| price.is_empty()) {
                self.charge(id, receiver, fee.collector, fallback)?;
            }
        }
        Ok(())
    }

    /// A fee is no reason to associate its payer, unless the transfer itself is about to.
    fn check_payers_are_associated(&self) -> Result<(), Status> {
        for (token, debit) in self.next.entries().filter(|(_, entry)| entry.amount < 0) {
            let is_credited = self
                .original
                .entries()
                .any(|(other, it)| other == token && it.account == debit.account && it.amount > 0);
            let can_hold = token.is_none_or(|token| {
                is_credited || self.state.relation(debit.account, token).is_some()
            });
            ensure(can_hold, Status::TokenNotAssociatedToAccount)?;
        }
        Ok(())
    }
}

/// Rounded down.
fn share(amount: i128, fraction: proto::Fraction) -> Result<i64, Status> {
    let share = amount
        .checked_mul(fraction.numerator.into())
        .and_then(|it| it.checked_div(fraction.denominator.into()));
    share.and_then(|it| it.try_into().ok()).ok_or(Status::CustomFeeOutsideNumericRange)
}

/// Takes up to `amount` out of the payers' credits in proportion, and the remainder in list order.
fn take_pro_rata(entries: &mut [Entry], payers: &[AccountId], amount: i64) -> i64 {
    let mut credits: Vec<_> = entries
        .iter_mut()
        .filter(|entry| entry.amount > 0 && payers.contains(&entry.account))
        .collect();
    let available: i128 = credits.iter().map(|credit| i128::from(credit.amount)).sum();
    let taken = i128::from(amount).min(available) as i64;
    let mut left = taken;
    for credit in &mut credits {
        let part = (i128::from(credit.amount) * i128::from(taken) / available) as i64;
        (credit.amount, left) = (credit.amount - part, left - part);
    }
    for credit in credits {
        let part = left.min(credit.amount);
        (credit.amount, left) = (credit.amount - part, left - part);
    }
    taken
}
