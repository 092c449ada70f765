//! Hedera's prices (HIP-1261). Each operation's own price is in its handler.

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{AccountId, ExchangeRate, Hbar, Submission, Timestamp, TransactionId};

use crate::handler::{self, Handler};
use crate::{State, Transaction};

/// 10^-10 US dollars.
pub type Tinycents = u64;

const NODE_BASE: Tinycents = 100_000;
const PER_SIGNATURE: Tinycents = 100_000;
const PER_BYTE: Tinycents = 10_000;
const INCLUDED_BYTES: usize = 1350;
const NETWORK_MULTIPLIER: u64 = 9;
const PER_GAS: Tinycents = 852;

pub(crate) const PER_KEY: Tinycents = 100_000_000;
pub(crate) const ASSOCIATION: Tinycents = 500_000_000;
/// A whole account creation, as charged to a transfer that causes one.
pub(crate) const AUTO_CREATION: Tinycents = 500_000_000;

/// What a paid query costs besides the transfer that pays for it.
pub const QUERY: Tinycents = 84;

/// The price of what is used beyond what the base fee includes.
pub(crate) fn extra(each: Tinycents, used: usize, included: usize) -> Tinycents {
    each.saturating_mul(used.saturating_sub(included) as u64)
}

pub fn gas_price(rate: ExchangeRate) -> Hbar {
    rate.convert(PER_GAS).max(Hbar(1))
}

/// The treasury and the system administrator pay no fees.
pub fn are_waived(payer: AccountId) -> bool {
    matches!(payer.0, 2 | 50)
}

/// A transaction's fee. Each part is converted, and so rounded, by itself.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fee {
    pub node: Hbar,
    pub network: Hbar,
    pub service: Hbar,
}

impl Fee {
    pub fn of(transaction: &Transaction, handler: &dyn Handler, state: &State) -> Self {
        if are_waived(transaction.id.payer) || handler.pays_gas_only() {
            return Self::default();
        }
        let node = NODE_BASE
            + extra(PER_SIGNATURE, transaction.signatures.count(), 1)
            + extra(PER_BYTE, transaction.size, INCLUDED_BYTES);
        Self {
            node: state.rate.convert(node),
            network: state.rate.convert(node * NETWORK_MULTIPLIER),
            service: state.rate.convert(handler.price(state)),
        }
    }

    pub fn without_service(self) -> Hbar {
        self.node + self.network
    }

    pub fn total(self) -> Hbar {
        self.without_service() + self.service
    }
}

/// The most that a submission can cost its payer, from the price list alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quote {
    /// The network fee, supposing that every recipient needs an association or an account.
    pub fee: Hbar,
    /// HBAR that the payer sends, and all the gas that it offers.
    pub outlay: Hbar,
}

impl Quote {
    pub fn of(submission: &Submission, rate: ExchangeRate) -> Self {
        // Any payer but the two whose fees are waived gives the list price.
        let id =
            TransactionId { payer: AccountId(u32::MAX.into()), valid_start: Timestamp(u64::MAX) };
        let transaction = Transaction::trusted(submission, id);
        let Ok(handler) = handler::of(&transaction) else { return Self::default() };
        let fee = Fee::of(&transaction, handler, &State::empty(rate)).total();
        Self {
            fee: fee + rate.convert(handler.most_surcharges()),
            outlay: handler.outlay(submission.payer, rate),
        }
    }

    /// The part that falls on `account`, whether or not it is the payer.
    pub fn for_account(submission: &Submission, rate: ExchangeRate, account: AccountId) -> Self {
        match &submission.data {
            _ if submission.payer == account => Self::of(submission, rate),
            Data::CryptoTransfer(transfer) => {
                Self { fee: Hbar::ZERO, outlay: transfer.outlay(account, rate) }
            }
            _ => Self::default(),
        }
    }

    pub fn total(self) -> Hbar {
        self.fee + self.outlay
    }
}
