//! Which custom fees a token may have, and replacing them.

use assay_ledger::proto::custom_fee::Fee;
use assay_ledger::proto::{self, TokenFeeScheduleUpdateTransactionBody};
use assay_ledger::{AccountId, Status, TokenId, TransactionKind};

use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::services::{MAX_ITEMS, live_account, numbered};
use crate::signers::Signers;
use crate::state::{CustomFee, FeeKind, FixedFee, Role, Token};
use crate::{FEE_COLLECTOR, State};

/// The token that the fees are for.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    pub id: TokenId,
    pub is_nft: bool,
    /// While it is being created, 0.0.0 stands for it.
    pub is_new: bool,
}

pub(super) fn checked(
    state: &State,
    fees: &[proto::CustomFee],
    token: Subject,
) -> Result<Vec<CustomFee>, Status> {
    ensure(fees.len() <= MAX_ITEMS, Status::CustomFeesListTooLong)?;
    let check = |fee: &proto::CustomFee| {
        let collector = live_account(
            state,
            fee.fee_collector_account_id.as_ref(),
            Status::InvalidCustomFeeCollector,
        )?;
        ensure(collector != FEE_COLLECTOR, Status::InvalidCustomFeeCollector)?;
        let kind = checked_kind(
            state,
            fee.fee.ok_or(Status::CustomFeeNotFullySpecified)?,
            collector,
            token,
        )?;
        Ok(CustomFee { collector, all_collectors_exempt: fee.all_collectors_are_exempt, kind })
    };
    fees.iter().map(check).collect()
}

fn checked_kind(
    state: &State,
    fee: Fee,
    collector: AccountId,
    token: Subject,
) -> Result<FeeKind, Status> {
    match fee {
        Fee::FixedFee(fixed) => checked_fixed(state, fixed, collector, token).map(FeeKind::Fixed),
        Fee::FractionalFee(proto::FractionalFee {
            fractional_amount,
            minimum_amount: min,
            maximum_amount: max,
            net_of_transfers,
        }) => {
            ensure(!token.is_nft, Status::CustomFractionalFeeOnlyAllowedForFungibleCommon)?;
            ensure(
                token.is_new || state.relation(collector, token.id).is_some(),
                Status::TokenNotAssociatedToFeeCollector,
            )?;
            let fraction = checked_fraction(fractional_amount)?;
            ensure(min >= 0 && max >= 0, Status::CustomFeeMustBePositive)?;
            ensure(max == 0 || max >= min, Status::FractionalFeeMaxAmountLessThanMinAmount)?;
            Ok(FeeKind::Fractional { fraction, min, max, net_of_transfers })
        }
        Fee::RoyaltyFee(royalty) => {
            ensure(token.is_nft, Status::CustomRoyaltyFeeOnlyAllowedForNonFungibleUnique)?;
            let fraction = checked_fraction(royalty.exchange_value_fraction)?;
            ensure(
                fraction.numerator <= fraction.denominator,
                Status::RoyaltyFractionCannotExceedOne,
            )?;
            let fallback = royalty
                .fallback_fee
                .map(|fixed| checked_fixed(state, fixed, collector, token))
                .transpose()?;
            Ok(FeeKind::Royalty { fraction, fallback })
        }
    }
}

fn checked_fraction(fraction: Option<proto::Fraction>) -> Result<proto::Fraction, Status> {
    let fraction = fraction.unwrap_or_default();
    ensure(fraction.denominator != 0, Status::FractionDividesByZero)?;
    ensure(fraction.numerator > 0 && fraction.denominator > 0, Status::CustomFeeMustBePositive)
        .map(|()| fraction)
}

fn checked_fixed(
    state: &State,
    fee: proto::FixedFee,
    collector: AccountId,
    subject: Subject,
) -> Result<FixedFee, Status> {
    ensure(fee.amount > 0, Status::CustomFeeMustBePositive)?;
    let token = fee.denominating_token_id.map(|id| match id.token_num == 0 && subject.is_new {
        true => ensure(!subject.is_nft, Status::CustomFeeDenominationMustBeFungibleCommon)
            .map(|()| subject.id),
        false => denomination(state, &id, collector).map(|(id, _)| id),
    });
    Ok(FixedFee { amount: fee.amount, token: token.transpose()? })
}

/// A token in which `collector` can be paid a fee.
pub(crate) fn denomination<'a>(
    state: &'a State,
    id: &proto::TokenId,
    collector: AccountId,
) -> Result<(TokenId, &'a Token), Status> {
    let (id, token) = state.usable_token(Some(id)).or(Err(Status::InvalidTokenIdInCustomFees))?;
    ensure(!token.is_nft, Status::CustomFeeDenominationMustBeFungibleCommon)?;
    state
        .relation(collector, id)
        .map(|_| (id, token))
        .ok_or(Status::TokenNotAssociatedToFeeCollector)
}

impl Handler for TokenFeeScheduleUpdateTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::TokenFeeScheduleUpdate
    }

    fn check(&self) -> Result<(), Status> {
        super::names_token(self.token_id)
    }

    fn price(&self, _: &State) -> Tinycents {
        fees::SMALL
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        let (_, token) = signers.state.existing_token(self.token_id.as_ref())?;
        let Some(key) = &token.keys[Role::FeeSchedule] else { return Ok(()) };
        signers.key(key);
        let mut collectors =
            self.custom_fees.iter().filter_map(|fee| fee.fee_collector_account_id.as_ref());
        collectors.try_for_each(|id| {
            signers.receiver(numbered(Some(id)), Status::InvalidCustomFeeCollector)
        })
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let (id, token) = cx.state.usable_token(self.token_id.as_ref())?;
        token.keys.required(Role::FeeSchedule)?;
        ensure(
            !self.custom_fees.is_empty() || !token.custom_fees.is_empty(),
            Status::CustomScheduleAlreadyHasNoFees,
        )?;
        let fees = checked(
            cx.state,
            &self.custom_fees,
            Subject { id, is_nft: token.is_nft, is_new: false },
        )?;
        let token = cx.state.token_mut(id, cx.now);
        (token.custom_fees, token.fees_changed) = (fees, cx.now);
        Ok(())
    }
}
