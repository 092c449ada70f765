//! x402 version 2, with the `exact` scheme: a facilitator, a metered service and a buyer, over any ledger.

mod api;
mod buyer;
mod canonical;
mod facilitator;
mod fees;
mod payment;
mod service;
mod wire;

pub use self::api::facilitator_api;
pub use self::buyer::{Buyer, is_settled_in, refusal_in};
pub use self::facilitator::Facilitator;
pub use self::fees::usual_settlement_fee;
pub use self::service::{Price, Service, receipt_fee};
