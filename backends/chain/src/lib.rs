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
mod record;
mod services;
mod signers;
pub mod state;
pub mod system_files;
mod throttle;
mod transaction;
mod validate;
mod well_known_keys;

use std::sync::Arc;
use std::time::Duration;

use assay_ledger::{AccountId, ExchangeRate, Hbar, Timestamp};

pub use history::{History, Index};
pub use precheck::Refusal;
pub use record::{AssessedFee, ContractResult, Record, TopicMessage};
pub use state::State;
pub use throttle::Throttle;
pub use transaction::{Signatures, Transaction};

/// The one node's account.
pub const NODE: AccountId = AccountId(3);

/// Where every network fee goes (HIP-1259).
pub const FEE_COLLECTOR: AccountId = AccountId(802);

/// Leaves room before each transaction for the timestamps of its preceding children.
const SPACING: Duration = Duration::from_nanos(1000);

/// Its methods take the time from the caller's clock, and add however far its own has been moved.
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
        system_files::set_rate(&mut state, rate, now);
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
        precheck::transaction(self, transaction, self.time(now))
    }

    /// [`Self::precheck`] for the transfer that pays `cost` for a query.
    pub fn precheck_payment(
        &self,
        payment: &Transaction,
        cost: Hbar,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        precheck::payment(self, payment, cost, self.time(now))
    }

    /// Brings a transaction that passed precheck to consensus. A failure has a record and a fee too.
    pub fn handle(&mut self, transaction: &Transaction, now: Timestamp) -> Arc<Record> {
        self.expire_schedules(now);
        self.dispatch(transaction, self.time(now))
    }

    /// The time on the chain's clock.
    pub fn time(&self, now: Timestamp) -> Timestamp {
        now + self.state.clock_offset
    }

    pub fn advance_clock(&mut self, duration: Duration, now: Timestamp) {
        self.state.clock_offset = self.state.clock_offset.saturating_add(duration);
        self.expire_schedules(now);
    }

    /// When the next schedule expires, on the caller's clock.
    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.state.next_expiry().map(|(expiry, _)| expiry - self.state.clock_offset)
    }

    /// Runs the schedules that waited for an expiry which has come, and ends the others.
    pub fn expire_schedules(&mut self, now: Timestamp) {
        while let Some((expiry, id)) =
            self.state.next_expiry().filter(|(expiry, _)| *expiry <= self.time(now))
        {
            if let Some(transaction) = self.state.expire_schedule(id) {
                let time = self.dispatch(&transaction, expiry).consensus;
                self.state.schedule_mut(id).executed = Some(time);
            }
        }
    }

    /// Lists this endpoint for the one node, in the address book files.
    pub fn set_endpoint(&mut self, endpoint: assay_ledger::proto::ServiceEndpoint, now: Timestamp) {
        system_files::set_address_book(&mut self.state, endpoint, now);
    }

    fn dispatch(&mut self, transaction: &Transaction, time: Timestamp) -> Arc<Record> {
        let time = time.max(self.history.latest_time().unwrap_or_default() + SPACING);
        let records = dispatch::dispatch(&mut self.state, &self.history, transaction, time);
        records.preceding.into_iter().for_each(|record| _ = self.history.push(record));
        let own = self.history.push(records.own);
        records.following.into_iter().for_each(|record| _ = self.history.push(record));
        own
    }

    pub fn execute(
        &mut self,
        transaction: &Transaction,
        now: Timestamp,
    ) -> Result<Arc<Record>, Refusal> {
        self.expire_schedules(now);
        self.precheck(transaction, now)?;
        Ok(self.handle(transaction, now))
    }
}
