//! Which of the ledger's records belong to a run. Every check asks here, and no ledger decides it.
//!
//! The run's accounts are its actors, and every account and contract that its transactions have
//! created. A transaction is the run's if one of these holds:
//!
//! - a step sent it;
//! - one of the run's accounts paid for it, or signed it as an Ethereum transaction;
//! - one of them that is no contract lost something in it, as a buyer does whose payment another submits;
//! - one of the run's schedules ran it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use alloy_primitives::B256;
use assay_ledger::{
    AccountId, Entity, Ledger, Outage, Outcome, Record, ScheduleId, Status, Timestamp, TopicId,
    TransactionId, TransactionKind,
};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::locked;

/// How far this machine's clock may be ahead of the network's.
const CLOCK_MARGIN: Duration = Duration::from_secs(10);

/// The ways in which a program names a transaction that it sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TransactionName {
    Id(TransactionId),
    /// The run of the schedule that this transaction created.
    Scheduled(TransactionId),
    Hash(B256),
}

#[derive(Debug)]
pub struct History {
    state: Mutex<State>,
    /// Held while the ledger is read, so that each stretch is read once.
    reading: tokio::sync::Mutex<()>,
}

#[derive(Debug, Default)]
struct State {
    /// No transaction of the run's is older.
    start: Timestamp,
    actors: HashSet<AccountId>,
    created: HashMap<u64, Entity>,
    /// The steps' transactions whose records have not been read.
    unread: Vec<TransactionId>,
    /// Whether programs or schedules act for the run, so that its steps are not all that it does.
    has_agents: bool,
    /// The time up to which the ledger has been searched for what they did.
    searched_until: Option<Timestamp>,
    /// The times of the run's transactions, and of their children.
    own_times: BTreeSet<Timestamp>,
    /// What the searches found that is the run's, or that touched something of the run's.
    found: BTreeMap<Timestamp, Arc<Record>>,
    by_name: HashMap<TransactionName, Arc<Record>>,
    runs: HashMap<ScheduleId, Arc<Record>>,
    posts: HashMap<TopicId, i64>,
    /// Those of the run's that the searches found to have failed, and that have not been reported.
    failures: Vec<Arc<Record>>,
}

impl History {
    pub fn new(actors: impl IntoIterator<Item = AccountId>, ledger: &dyn Ledger) -> Self {
        let state = State {
            start: ledger.now() - CLOCK_MARGIN,
            actors: actors.into_iter().collect(),
            ..State::default()
        };
        Self { state: Mutex::new(state), reading: tokio::sync::Mutex::default() }
    }

    /// A transaction that a step sent, and that reached consensus.
    pub fn note_sent(&self, outcome: &Outcome) {
        locked(&self.state).unread.extend(outcome.with_inner().map(|part| part.transaction));
    }

    /// What a step's receipt names, so that it is known before any record is.
    pub fn note_created(&self, entity: Entity) {
        locked(&self.state).note_created(entity);
    }

    /// From now on, programs act for the run. Returns the time after which they may.
    pub async fn let_programs_act(&self, ledger: &dyn Ledger) -> Result<Timestamp, Outage> {
        let mark = ledger.mark().await?;
        locked(&self.state).search_from(mark);
        Ok(mark)
    }

    /// Whether the run may have done more than its steps' outcomes say.
    pub fn has_agents(&self) -> bool {
        locked(&self.state).has_agents
    }

    pub fn start(&self) -> Timestamp {
        locked(&self.state).start
    }

    pub fn created(&self, number: u64) -> Option<Entity> {
        locked(&self.state).created.get(&number).copied()
    }

    /// Whether it is an actor, or something that the run created. All that happens to those is evidence.
    pub fn is_of_run(&self, number: u64) -> bool {
        locked(&self.state).is_of_run(number)
    }

    /// Whether the transaction of that time is the run's, as far as [`Self::catch_up`] has read.
    pub fn is_own(&self, time: Timestamp) -> bool {
        locked(&self.state).own_times.contains(&time)
    }

    /// Whose each transaction up to this time is has been settled.
    pub fn known_until(&self) -> Timestamp {
        let state = locked(&self.state);
        state.searched_until.max(state.own_times.last().copied()).unwrap_or_default()
    }

    /// The transactions after that time, besides the steps', that are the run's or touched what is.
    pub fn found_after(&self, time: Timestamp) -> Vec<Arc<Record>> {
        let later = time + Duration::from_nanos(1);
        locked(&self.state).found.range(later..).map(|(_, record)| record.clone()).collect()
    }

    /// One of the run's, other than a step's.
    pub fn named(&self, name: TransactionName) -> Option<Arc<Record>> {
        locked(&self.state).by_name.get(&name).cloned()
    }

    pub fn run_of(&self, schedule: ScheduleId) -> Option<Arc<Record>> {
        locked(&self.state).runs.get(&schedule).cloned()
    }

    /// How many entries the run has added to the topic.
    pub fn posts_to(&self, topic: TopicId) -> i64 {
        locked(&self.state).posts.get(&topic).copied().unwrap_or(0)
    }

    /// Each is given once.
    pub fn take_failures(&self) -> Vec<Arc<Record>> {
        std::mem::take(&mut locked(&self.state).failures)
    }

    /// Reads all that the run has done, as far as the ledger's reads reflect. No step may be under way.
    pub async fn catch_up(&self, ledger: &dyn Ledger) -> Result<(), Outage> {
        let _only_one = self.reading.lock().await;
        let unread = locked(&self.state).unread.clone();
        let mut records =
            stream::iter(unread).map(|id| ledger.record(id)).buffered(ledger.overlap());
        let mut read = 0;
        while let Some(record) = records.try_next().await? {
            locked(&self.state).note_own(&record);
            read += 1;
        }
        locked(&self.state).unread.drain(..read);
        self.search(ledger).await
    }

    async fn search(&self, ledger: &dyn Ledger) -> Result<(), Outage> {
        let Some(after) = locked(&self.state).searched_until else { return Ok(()) };
        loop {
            let known = locked(&self.state).created.len();
            let found = ledger.records_after(after, &|number| self.is_of_run(number)).await?;
            let mut state = locked(&self.state);
            for record in found.records {
                state.judge(record, ledger);
            }
            // The ledger may have left out what only a new account did.
            if state.created.len() == known {
                state.searched_until = Some(found.until);
                return Ok(());
            }
        }
    }

    /// The runs of the schedules that these transactions set off, and of those that the runs did.
    pub async fn set_off_by(
        &self,
        records: &[Record],
        ledger: &dyn Ledger,
    ) -> Result<Vec<Arc<Record>>, Outage> {
        let mut signed: Vec<_> = records.iter().flat_map(Record::signed_schedules).collect();
        if !signed.is_empty() {
            self.catch_up(ledger).await?;
        }
        let mut runs = BTreeMap::new();
        while let Some(schedule) = signed.pop() {
            let Some(run) = self.run_of(schedule) else { continue };
            let is_set_off = run.schedule.is_some_and(|it| !it.at_expiry);
            if is_set_off && runs.insert(run.time(), run.clone()).is_none() {
                signed.extend(run.signed_schedules());
            }
        }
        Ok(runs.into_values().collect())
    }

    /// Who from outside has touched each of the run's things, by its number. It only explains a failure.
    pub async fn outsiders(
        &self,
        ledger: &dyn Ledger,
    ) -> Result<HashMap<u64, BTreeSet<AccountId>>, Outage> {
        self.catch_up(ledger).await?;
        let found = ledger.records_after(self.start(), &|number| self.is_of_run(number)).await?;
        let mut outsiders: HashMap<_, BTreeSet<_>> = HashMap::new();
        for record in found.records {
            let is_outside = !self.is_own(record.time())
                && !self.is_of_run(record.sender.0)
                && record.sender != ledger.operator().id;
            if is_outside && record.status() == Status::Success {
                for number in record.touched() {
                    outsiders.entry(number).or_default().insert(record.sender);
                }
            }
        }
        Ok(outsiders)
    }
}

impl State {
    fn is_of_run(&self, number: u64) -> bool {
        self.actors.contains(&AccountId(number)) || self.created.contains_key(&number)
    }

    fn note_created(&mut self, entity: Entity) {
        self.created.insert(entity.number(), entity);
        self.has_agents |= matches!(entity, Entity::Schedule(_));
    }

    fn search_from(&mut self, time: Timestamp) {
        self.has_agents = true;
        self.searched_until = Some(self.searched_until.map_or(time, |until| until.min(time)));
    }

    fn belongs_to_run(&self, record: &Record) -> bool {
        // Anyone who calls a contract can make it pay, so a contract's loss says nothing of who acted.
        let is_user = |account: AccountId| {
            self.actors.contains(&account)
                || matches!(self.created.get(&account.0), Some(Entity::Account(_)))
        };
        let mut losers = record.movements.iter().flatten().filter(|it| it.amount < 0);
        self.is_of_run(record.sender.0)
            || losers.any(|movement| is_user(movement.account))
            || record.schedule.is_some_and(|run| self.is_of_run(run.id.0))
    }

    /// A record that a search found.
    fn judge(&mut self, record: Record, ledger: &dyn Ledger) {
        if self.own_times.contains(&record.time()) {
            return;
        }
        let record = Arc::new(record);
        if let Some(run) = record.schedule {
            self.runs.insert(run.id, record.clone());
        }
        if !self.belongs_to_run(&record) {
            if record.touched().into_iter().any(|number| self.is_of_run(number)) {
                self.found.insert(record.time(), record);
            }
            return;
        }
        ledger.adopt(&record);
        self.note_own(&record);
        self.found.insert(record.time(), record.clone());
        let name = match record.schedule {
            Some(_) => TransactionName::Scheduled(record.id),
            None => TransactionName::Id(record.id),
        };
        let hash = record.evm.as_ref().map(|evm| TransactionName::Hash(evm.hash));
        for name in hash.into_iter().chain([name]) {
            // Signed Ethereum bytes that were turned down can be sent again, under the same hash.
            let known = self.by_name.entry(name).or_insert_with(|| record.clone());
            if known.status() != Status::Success && record.status() == Status::Success {
                *known = record.clone();
            }
        }
        if record.status() != Status::Success || !record.failed_system_calls().is_empty() {
            self.failures.push(record);
        }
    }

    fn note_own(&mut self, record: &Record) {
        if self.own_times.contains(&record.time()) {
            return;
        }
        self.own_times.extend(record.parts().map(|part| part.time));
        record.created().for_each(|entity| self.note_created(entity));
        if record.signed_schedules().next().is_some() {
            self.search_from(record.time());
        }
        if let (TransactionKind::ConsensusSubmitMessage, Status::Success, Some(topic)) =
            (record.kind(), record.status(), record.own.entity)
        {
            *self.posts.entry(TopicId(topic)).or_default() += 1;
        }
    }
}
