//! The price of one call.

use assay_ledger::{AccountId, Asset, Fault, Hbar, Ledger};

use super::{Args, Failure};
use crate::toll::{Price, receipt_fee, usual_settlement_fee};

/// The price where HBAR is not real. Where it is, the default is a multiple of this.
const ROUND_AMOUNT: i64 = 100_000;

/// What the usual sale costs the fee payer. `None` if HBAR is not real, so that it costs nothing.
fn sale_cost(args: &Args, ledger: &dyn Ledger) -> Option<Hbar> {
    ledger.terms()?;
    let mut cost = usual_settlement_fee(ledger);
    if args.receipts.is_some() {
        cost += receipt_fee(ledger);
    }
    Some(cost)
}

/// The price that the flags ask for, if it can be paid. Without `--price`, no sale loses real HBAR.
pub(super) async fn choose(
    args: &Args,
    ledger: &dyn Ledger,
    usual_payee: AccountId,
    is_shared: bool,
) -> Result<Price, Failure> {
    let mut price = Price {
        asset: args.token.map_or(Asset::Hbar, Asset::Token),
        amount: args.price.unwrap_or(ROUND_AMOUNT),
        pay_to: args.pay_to.unwrap_or(usual_payee),
        must_cover_fees: false,
    };
    check_payable(ledger, price, is_shared).await?;
    let (None, Some(cost)) = (args.price, sale_cost(args, ledger)) else { return Ok(price) };
    if let Some(token) = args.token {
        let cause = format!("nothing says how much of {token} covers the fees of a sale");
        return Err(Fault::invalid(cause, "give --price, in the token's smallest unit").into());
    }
    // Twice the cost leaves room for a buyer with a second key, and for HBAR to fall.
    price.amount = (2 * cost.0 / ROUND_AMOUNT + 1) * ROUND_AMOUNT;
    price.must_cover_fees = true;
    Ok(price)
}

/// How much real HBAR the usual sale loses at this price, if it loses any.
pub(super) fn loss(args: &Args, ledger: &dyn Ledger, price: Price) -> Option<Hbar> {
    let loss = sale_cost(args, ledger)? - Hbar(price.amount);
    (price.asset == Asset::Hbar && loss > Hbar::ZERO).then_some(loss)
}

/// A local chain starts empty, so its token may be made later.
async fn check_payable(ledger: &dyn Ledger, price: Price, is_shared: bool) -> Result<(), Failure> {
    if ledger.account(price.pay_to.into()).await?.is_none_or(|it| it.deleted) {
        return Err(Fault::invalid(
            format!("there is no account {}", price.pay_to),
            "check --pay-to",
        )
        .into());
    }
    let Some(token) = price.asset.token().filter(|_| is_shared) else {
        return Ok(());
    };
    match ledger.token(token).await? {
        Some(facts) if !facts.is_nft && !facts.deleted && !facts.shorts_receivers => Ok(()),
        _ => Err(Fault::invalid(
            format!("nobody can pay an exact amount of {token}"),
            "give --token a fungible token whose fees do not fall on the receiver",
        )
        .into()),
    }
}
