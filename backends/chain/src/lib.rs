//! Hedera's rules as a synchronous value.
//!
//! A [`Chain`] knows no sockets, async or clock: time is passed in, and so is who signed. Cloning
//! one is cheap, so a snapshot, a rehearsal and a lagging mirror are all clones.

mod blocks;
mod context;
mod controls;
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
mod stored;
pub mod system_files;
mod throttle;
mod transaction;
mod validate;
mod well_known_keys;

use std::sync::Arc;
use std::time::Duration;

use assay_ledger::{AccountId, Hbar, ScheduleId, Timestamp};
use imbl::Vector;

pub use blocks::Block;
pub use controls::ControlError;
pub use evm::ethereum::{EthereumTransaction, is_supported, recovery_value, to_tinybar, to_weibar};
pub use evm::result::{ContractResult, Frame, Log, Operation, bloom};
pub use evm::simulate::{Moment, Simulated, Simulation};
pub use evm::system::{is_system_contract, system_function};
pub use evm::{MAX_CALL_DATA, MAX_GAS, WEIBAR_PER_TINYBAR, intrinsic_gas};
pub use genesis::Genesis;
pub use history::{History, Index};
pub use precheck::Refusal;
pub use record::{AssessedFee, Entropy, Record, TopicMessage};
pub use state::State;
pub use stored::LoadError;
pub use throttle::Throttle;
pub use transaction::{Caller, Signatures, Transaction};

/// The one node's account.
pub const NODE: AccountId = AccountId(3);

/// Where every network fee goes (HIP-1259).
pub const FEE_COLLECTOR: AccountId = AccountId(802);

/// Leaves room before each transaction for the timestamps of its preceding children.
const SPACING: Duration = Duration::from_nanos(1000);

/// Contracts may sign schedules that sign more. Past this many, the rest wait for the next transaction.
const MAX_DUE_AT_ONCE: usize = 50;

/// Its methods take the time from the caller's clock, and add however far its own has been moved.
#[derive(Clone, Debug)]
pub struct Chain {
    state: State,
    history: History,
    /// Earlier states, oldest first, each with the first and last block that ended in it.
    archive: Vector<Arc<(u64, u64, State)>>,
    archive_depth: usize,
    /// The first block that ended in the present state.
    state_since: u64,
    /// The longest that it goes without a block. `None` if only transactions and controls add them.
    block_time: Option<Duration>,
    /// No empty block is owed for the time before this, which a control has skipped.
    skipped_until: Timestamp,
}

impl Chain {
    /// A new network with the system accounts and the 30 development accounts.
    pub fn new(now: Timestamp) -> Self {
        Self::from_genesis(&Genesis::default(), now)
    }

    pub fn from_genesis(genesis: &Genesis, now: Timestamp) -> Self {
        Self::assemble(genesis::state(genesis, now), History::new(blocks::Blocks::new(now)))
    }

    fn assemble(state: State, history: History) -> Self {
        Self {
            state,
            state_since: history.head().number,
            history,
            archive: Vector::new(),
            archive_depth: 0,
            block_time: None,
            skipped_until: Timestamp::default(),
        }
    }

    /// From now on, an empty block is due whenever this long has passed since the latest block.
    pub fn set_block_time(&mut self, block_time: Option<Duration>) {
        self.block_time = block_time;
    }

    /// Adds the empty blocks that have fallen due by `now`. It takes no longer for a million than
    /// for one, so a caller need not call it until someone looks at the chain.
    pub fn add_due_blocks(&mut self, now: Timestamp) {
        self.add_blocks_due_by(self.time(now));
    }

    /// `time` is on the chain's clock.
    fn add_blocks_due_by(&mut self, time: Timestamp) {
        let Some(block_time) = self.block_time else { return };
        // A time that was chosen for the next block is meant for a transaction's.
        if self.state.next_block_time.is_some() {
            return;
        }
        let head = self.history.head();
        let block_time = block_time.max(SPACING);
        let first = (head.start.max(self.skipped_until) + block_time).max(head.end + SPACING);
        if first <= time {
            let later = time.since(first).as_nanos() / block_time.as_nanos();
            self.history.blocks.add_empty(first, later as u64 + 1, block_time);
        }
    }

    /// From now on, keeps the state as it was after each of this many blocks.
    pub fn keep_states(&mut self, depth: usize) {
        self.archive_depth = depth;
    }

    /// The chain as it was after that block. `None` if there is no such block, or its state was not kept.
    pub fn at(&self, number: u64) -> Option<Moment<'_>> {
        let (history, block) = (&self.history, self.history.block(number)?);
        let state = if number >= self.state_since {
            &self.state
        } else {
            let found = self.archive.binary_search_by_key(&number, |kept| kept.1);
            let (first, _, state) = &**self.archive.get(found.unwrap_or_else(|next| next))?;
            (*first <= number).then_some(state)?
        };
        Some(Moment { state, block: number, time: block.start, history })
    }

    /// The chain as the next transaction would find it.
    pub fn pending(&self, now: Timestamp) -> Moment<'_> {
        let (block, time) = (self.history.head().number + 1, self.next_block_time(now));
        Moment { state: &self.state, block, time, history: &self.history }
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
        let record = self.dispatch(transaction, self.next_block_time(now));
        self.state.next_block_time = None;
        self.run_due(record.consensus);
        record
    }

    /// The time on the chain's clock.
    pub fn time(&self, now: Timestamp) -> Timestamp {
        now + self.state.clock_offset
    }

    fn next_block_time(&self, now: Timestamp) -> Timestamp {
        // A chosen second has room at its start for the block's preceding children.
        let chosen = self.state.next_block_time.map(|time| time + SPACING);
        chosen.unwrap_or(self.time(now)).max(self.history.head().end + SPACING)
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
                self.run_schedule(id, &transaction, expiry);
                self.run_due(expiry);
            }
        }
    }

    /// Runs the schedules that contracts have given their last signature.
    fn run_due(&mut self, time: Timestamp) {
        for _ in 0..MAX_DUE_AT_ONCE {
            let Some(id) = self.state.due.pop_front() else { return };
            if let Some(transaction) =
                self.state.schedule(id).and_then(|it| Transaction::scheduled(id, it))
            {
                self.run_schedule(id, &transaction, time);
            }
        }
    }

    fn run_schedule(&mut self, id: ScheduleId, transaction: &Transaction, time: Timestamp) {
        let time = self.dispatch(transaction, time).consensus;
        self.state.schedule_mut(id).executed = Some(time);
    }

    /// Lists this endpoint for the one node, in the address book files.
    pub fn set_endpoint(&mut self, endpoint: assay_ledger::proto::ServiceEndpoint, now: Timestamp) {
        system_files::set_address_book(&mut self.state, endpoint, now);
    }

    fn dispatch(&mut self, transaction: &Transaction, time: Timestamp) -> Arc<Record> {
        self.add_blocks_due_by(time);
        let time = time.max(self.history.head().end + SPACING);
        self.archive_through(self.history.head().number);
        let records = dispatch::dispatch(&mut self.state, &self.history, transaction, time);
        let start = records.preceding.first().map_or(time, |first| first.consensus);
        let end = records.following.last().map_or(time, |last| last.consensus);
        let content = transaction.hash.first_chunk().map_or(0, |start| u64::from_be_bytes(*start));
        self.history.blocks.add(start..=end, content, 1, SPACING);
        records.preceding.into_iter().for_each(|record| _ = self.history.push(record));
        let own = self.history.push(records.own);
        records.following.into_iter().for_each(|record| _ = self.history.push(record));
        own
    }

    /// Keeps the present state for the blocks up to `last` that ended in it, before it is changed.
    fn archive_through(&mut self, last: u64) {
        if last < self.state_since {
            return;
        }
        if self.archive_depth > 0 {
            self.archive.push_back(Arc::new((self.state_since, last, self.state.clone())));
        }
        self.state_since = last + 1;
        if self.archive.len() > self.archive_depth {
            self.archive.pop_front();
        }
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
