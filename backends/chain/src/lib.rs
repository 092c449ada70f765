//! Hedera's rules as a synchronous value.
//!
//! A [`Chain`] knows no sockets, async or clock: time is passed in, and so is who signed. Cloning
//! one is cheap, so a snapshot, a rehearsal and a lagging mirror are all clones.

mod context;
mod dispatch;
mod evm;
pub mod fees;
pub mod genesis;
mod handler;
mod history;
mod precheck;
mod services;
mod signers;
pub mod state;
mod throttle;
mod transaction;
mod validate;
mod well_known_keys;

use std::sync::Arc;

use assay_ledger::{AccountId, ExchangeRate, Hbar, Timestamp};

pub use history::{ContractResult, History, Record, TopicMessage};
pub use precheck::Refusal;
pub use state::State;
pub use throttle::Throttle;
pub use transaction::{Signatures, Transaction};

/// The one node's account.
pub const NODE: AccountId = AccountId(3);

/// Where every network fee goes (HIP-1259).
pub const FEE_COLLECTOR: AccountId = AccountId(802);

#[derive(Clone, Debug)]
pub struct Chain {
    state: State,
    history: History,
}

impl Chain {
    /// A new network with the system accounts and the 30 development accounts.
    pub fn new(now: Timestamp) -> Self {
        Self::with_state(genesis::state(now, |_| genesis::DEVELOPMENT_BALANCE))
    }

    /// A new network with this exchange rate, on which one development account starts with `balance`.
    pub fn with_terms(
        now: Timestamp,
        rate: ExchangeRate,
        account: AccountId,
        balance: Hbar,
    ) -> Self {
        let mut state =
            genesis::state(
                now,
                |id| if id == account { balance } else { genesis::DEVELOPMENT_BALANCE },
            );
        state.rate = rate;
        Self::with_state(state)
    }

    fn with_state(state: State) -> Self {
        Self { state, history: History::default() }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// What a node checks before it passes a transaction on. A refusal costs nothing.
    pub fn precheck(&self, transaction: &Transaction, now: Timestamp) -> Result<(), Refusal> {
        precheck::transaction(self, transaction, now)
    }

    /// [`Self::precheck`] for the transfer that pays `cost` for a query.
    pub fn precheck_payment(
        &self,
        payment: &Transaction,
        cost: Hbar,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        precheck::payment(self, payment, cost, now)
    }

    /// Brings a transaction that passed precheck to consensus. A failure has a record and a fee too.
    pub fn handle(&mut self, transaction: &Transaction, now: Timestamp) -> Arc<Record> {
        dispatch::handle(self, transaction, now)
    }

    pub fn execute(
        &mut self,
        transaction: &Transaction,
        now: Timestamp,
    ) -> Result<Arc<Record>, Refusal> {
        self.precheck(transaction, now)?;
        Ok(self.handle(transaction, now))
    }
}
