//! Hedera's prices (HIP-1261). Each operation's own price is in its handler.

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{AccountId, ExchangeRate, Hbar, Status, Submission, Timestamp, TransactionId};

use crate::handler::{self, Handler};
use crate::services::transfer::net_hbar;
use crate::transaction::Origin;
use crate::{State, Transaction};

/// 10^-10 US dollars.
pub type Tinycents = u64;

pub const NODE_BASE: Tinycents = 100_000;
const PER_SIGNATURE: Tinycents = 100_000;
const PER_BYTE: Tinycents = 10_000;
const INCLUDED_BYTES: usize = 1350;
pub const NETWORK_MULTIPLIER: u64 = 9;
pub(crate) const PER_GAS: Tinycents = 852;

pub(crate) const PER_KEY: Tinycents = 100_000_000;
/// The payer of a transfer pays this for each automatic association.
pub const ASSOCIATION: Tinycents = 500_000_000;
/// A whole account creation, as charged to a transfer that causes one.
pub(crate) const AUTO_CREATION: Tinycents = 500_000_000;

/// What a paid query costs besides the transfer that pays for it.
pub const QUERY: Tinycents = 84;
/// The service fee of most token and schedule operations.
pub(crate) const SMALL: Tinycents = 9_000_000;

/// The price of reading a file of this size.
pub fn file_query(bytes: usize) -> Tinycents {
    QUERY + extra(PER_BYTE, bytes, 1000)
}

/// The price of reading this much of a contract's code.
pub fn bytecode_query(bytes: usize) -> Tinycents {
    499_000_000 + extra(PER_BYTE, bytes, 20_000)
}

/// The price of calling a contract in a query, which pays for all the gas that it offers.
pub fn call_query(gas: u64) -> Tinycents {
    SMALL.saturating_add(PER_GAS.saturating_mul(gas))
}

/// The price of what is used beyond what the base fee includes.
pub(crate) fn extra(each: Tinycents, used: usize, included: usize) -> Tinycents {
    each.saturating_mul(used.saturating_sub(included) as u64)
}

/// The treasury and the system administrator pay no fees.
pub fn are_waived(payer: AccountId) -> bool {
    matches!(payer.0, 2 | 50)
}

/// What the high-volume lane (HIP-1313) costs while nobody else uses it. `None` outside that lane.
pub(crate) fn high_volume_multiplier(
    transaction: &Transaction,
    handler: &dyn Handler,
) -> Option<u64> {
    (transaction.body.high_volume && handler.creates_entities()).then_some(4)
}

/// Something that a base fee includes only so much of.
#[derive(Clone, Copy, Debug)]
pub struct Extra {
    /// As the fee schedule has it.
    pub name: &'static str,
    pub each: Tinycents,
    pub used: usize,
    pub included: usize,
}

impl Extra {
    pub fn price(self) -> Tinycents {
        extra(self.each, self.used, self.included)
    }
}

fn node_extras(transaction: &Transaction) -> [Extra; 2] {
    [
        Extra {
            name: "PROCESSING_BYTES",
            each: PER_BYTE,
            used: transaction.size,
            included: INCLUDED_BYTES,
        },
        Extra {
            name: "SIGNATURES",
            each: PER_SIGNATURE,
            used: transaction.signatures.count(),
            included: 1,
        },
    ]
}

pub fn node_price(extras: &[Extra]) -> Tinycents {
    NODE_BASE + extras.iter().map(|extra| extra.price()).sum::<Tinycents>()
}

/// A transaction's list price, part by part.
#[derive(Clone, Copy, Debug)]
pub struct Bill {
    pub node_extras: [Extra; 2],
    pub service: Tinycents,
    pub high_volume_multiplier: Option<u64>,
}

impl Bill {
    /// Without a state, it leaves out what depends on one, such as a token's having custom fees.
    pub fn of(transaction: &Transaction, state: Option<&State>) -> Result<Self, Status> {
        let handler = handler::of(transaction)?;
        Ok(Self {
            node_extras: node_extras(transaction),
            service: handler.price(state.unwrap_or(&State::empty(ExchangeRate::GENESIS))),
            high_volume_multiplier: high_volume_multiplier(transaction, handler),
        })
    }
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
        if are_waived(transaction.payer) || handler.pays_gas_only() {
            return Self::default();
        }
        let node = match transaction.origin {
            // No node passes a scheduled transaction on.
            Origin::Schedule(_) => 0,
            _ => node_price(&node_extras(transaction)),
        };
        let factor = high_volume_multiplier(transaction, handler).unwrap_or(1);
        let convert = |price: Tinycents| state.rate.convert(price.saturating_mul(factor));
        Self {
            node: convert(node),
            network: convert(node * NETWORK_MULTIPLIER),
            service: convert(handler.price(state)),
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
    /// With the fees of the transactions inside it, whoever pays those.
    pub fn of(submission: &Submission, rate: ExchangeRate) -> Self {
        let own = Self::own(submission, rate);
        Self {
            fee: own.fee + submission.inner.iter().map(|inner| Self::own(inner, rate).fee).sum(),
            ..own
        }
    }

    /// The part that falls on `account`, whether or not it is the payer.
    pub fn for_account(submission: &Submission, rate: ExchangeRate, account: AccountId) -> Self {
        let own = match &submission.data {
            _ if submission.payer == account => Self::own(submission, rate),
            Data::CryptoTransfer(transfer) => {
                Self { fee: Hbar::ZERO, outlay: (-net_hbar(transfer, account)).max(Hbar::ZERO) }
            }
            _ => Self::default(),
        };
        let inner = submission.inner.iter().map(|inner| Self::for_account(inner, rate, account));
        inner.fold(own, |sum, part| Self {
            fee: sum.fee + part.fee,
            outlay: sum.outlay + part.outlay,
        })
    }

    /// The part of the fee that is charged only if recipients do need associations or accounts.
    pub fn most_surcharges(submission: &Submission, rate: ExchangeRate) -> Hbar {
        let id = TransactionId { payer: submission.payer, valid_start: Timestamp(u64::MAX) };
        let transaction = Transaction::trusted(submission, id);
        let Ok(handler) = handler::of(&transaction) else { return Hbar::ZERO };
        rate.convert(handler.most_surcharges())
    }

    fn own(submission: &Submission, rate: ExchangeRate) -> Self {
        // Any payer but the two whose fees are waived gives the list price.
        let id =
            TransactionId { payer: AccountId(u32::MAX.into()), valid_start: Timestamp(u64::MAX) };
        let transaction = Transaction::trusted(submission, id);
        let Ok(handler) = handler::of(&transaction) else { return Self::default() };
        let state = State::empty(rate);
        let fee = Fee::of(&transaction, handler, &state).total();
        Self {
            fee: fee + rate.convert(handler.most_surcharges()),
            outlay: handler.outlay(submission.payer, &state),
        }
    }

    pub fn total(self) -> Hbar {
        self.fee + self.outlay
    }
}
