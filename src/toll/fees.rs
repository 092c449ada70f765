//! What a sale costs the fee payer, and the cap on that.

use std::sync::Mutex;

use assay_chain::fees::{self, ASSOCIATION, Bill, Tinycents};
use assay_chain::{Transaction, genesis};
use assay_ledger::{Asset, ExchangeRate, Hbar, Ledger, NodeCopy, Submission, proto};
use prost::Message;

use crate::locked;

/// What a transfer costs more if its token has custom fees. The ledger does not say whether it has.
const CUSTOM_FEE_SURCHARGE: Tinycents = 10_000_000;

/// The list price of the usual payment in HBAR, which a buyer and the fee payer sign.
pub fn usual_settlement_fee(ledger: &dyn Ledger) -> Hbar {
    let any_buyer = genesis::TREASURY.public_key();
    let mut transfer = Submission::marker(ledger.operator());
    transfer.signers.push(any_buyer);
    ledger.quote(&transfer)
}

/// The list price of this copy of a payment, with every signature that it carries.
pub(super) fn settlement_fee(
    ledger: &dyn Ledger,
    copy: &NodeCopy,
    asset: Asset,
    associates: bool,
) -> Option<Hbar> {
    let body = proto::TransactionBody::decode(&copy.signed.body_bytes[..]).ok()?;
    // Only the number of signatures has a price.
    let signatures =
        vec![genesis::TREASURY.public_key(); copy.signed.sig_map.as_ref()?.sig_pair.len()];
    let transaction = Transaction::new(body, signatures, &copy.signed.encode_to_vec()).ok()?;
    let bill = Bill::of(&transaction, None).ok()?;
    let mut price =
        fees::node_price(&bill.node_extras) * (1 + fees::NETWORK_MULTIPLIER) + bill.service;
    if asset != Asset::Hbar {
        price += CUSTOM_FEE_SURCHARGE;
    }
    if associates {
        price += ASSOCIATION;
    }
    let rate = ledger.terms().map_or(ExchangeRate::GENESIS, |terms| terms.rate);
    Some(rate.convert(price))
}

/// The cap on all the fees that a toll pays. A fee is taken before its transaction is sent, so
/// payments that settle side by side cannot pass it together.
pub(super) struct FeeCap {
    pub most: Hbar,
    left: Mutex<Hbar>,
}

impl FeeCap {
    pub fn new(most: Hbar) -> Self {
        Self { most, left: Mutex::new(most) }
    }

    pub fn allows(&self, fee: Hbar) -> bool {
        fee <= *locked(&self.left)
    }

    /// Takes nothing, and returns false, if less than `fee` is left.
    pub fn take(&self, fee: Hbar) -> bool {
        let mut left = locked(&self.left);
        if fee > *left {
            return false;
        }
        *left -= fee;
        true
    }

    pub fn give_back(&self, fee: Hbar) {
        *locked(&self.left) += fee;
    }
}
