//! The one owner of the chain, and the delays that make it behave like a distant network.
//!
//! Nothing runs in the background: each call first catches up with the clock, which also adds the
//! empty blocks that have fallen due.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::mem::take;
use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use alloy_primitives::{Address, B256};
use assay_chain::{
    Chain, EthereumTransaction, Record, Refusal, State, Throttle, Transaction, fees, genesis,
};
use assay_ledger::{Hbar, Status, Timestamp, TransactionId, TransactionIds, proto};
use axum::http::HeaderMap;
use imbl::Vector;
use tokio::sync::{Notify, mpsc};

use crate::caller::{Caller, PortKind};
use crate::hashes::Hashes;
use crate::{Config, Lapse, Notice, OriginPolicy, Rejection, Signing};

/// How many transactions may wait for consensus before the node answers `BUSY`.
const MAX_WAITING: usize = 100_000;
/// How soon a subscription sees what time alone brings: a delayed transaction, or a schedule.
const NEWS_INTERVAL: Duration = Duration::from_millis(50);
/// How many blocks back a client can read the state.
const STATES_KEPT: usize = 16_384;
pub(crate) const MAX_SNAPSHOTS: usize = 100_000;

#[derive(Debug)]
pub(crate) struct Network {
    pub grpc: SocketAddr,
    pub testnet_limits: bool,
    pub is_watched: bool,
    pub signing: Signing,
    origins: OriginPolicy,
    consensus_delay: Duration,
    mirror_lag: Duration,
    max_rejections: usize,
    timeline: Mutex<Timeline>,
    relay_ids: TransactionIds,
    submitted: Notify,
}

#[derive(Debug)]
struct Timeline {
    chain: Chain,
    rejections: Vector<Rejection>,
    lapses: BTreeSet<Lapse>,
    is_judging_a_plan: bool,
    throttle: Throttle,
    /// Past precheck, each with the time at which it reaches consensus.
    waiting: VecDeque<(Timestamp, Transaction)>,
    waiting_ids: HashSet<TransactionId>,
    /// Earlier chains, each with the time until which the mirror shows it.
    trailing: VecDeque<(Timestamp, Chain)>,
    hashes: Hashes,
    snapshots: BTreeMap<u64, (Chain, Vector<Rejection>)>,
    snapshots_taken: u64,
    /// The latest block after each revert.
    reverts: Vec<u64>,
    /// Rises whenever the chain changes.
    revision: u64,
    notices: Option<mpsc::Sender<Notice>>,
    is_closed: bool,
}

/// The node has closed, and its chain may already have been saved for the last time.
#[derive(Debug)]
pub(crate) struct Closed;

/// How far a follower of the mirror's blocks has read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor {
    pub next_block: u64,
    reverts_seen: usize,
}

impl Network {
    pub fn new(mut chain: Chain, config: &Config, grpc: SocketAddr) -> Self {
        chain.set_endpoint(endpoint(grpc), Timestamp::now());
        chain.keep_states(STATES_KEPT);
        chain.set_block_time(config.block_time);
        let timeline = Timeline {
            chain,
            rejections: Vector::new(),
            lapses: BTreeSet::new(),
            is_judging_a_plan: false,
            throttle: Throttle::default(),
            waiting: VecDeque::new(),
            waiting_ids: HashSet::new(),
            trailing: VecDeque::new(),
            hashes: Hashes::default(),
            snapshots: BTreeMap::new(),
            snapshots_taken: 0,
            reverts: Vec::new(),
            revision: 0,
            notices: config.notices.clone(),
            is_closed: false,
        };
        let Config { consensus_delay, mirror_lag, testnet_limits, signing, max_rejections, .. } =
            *config;
        Self {
            grpc,
            testnet_limits,
            is_watched: config.is_watched,
            origins: OriginPolicy::new(config.host, config.allowed_origins.clone()),
            consensus_delay,
            mirror_lag,
            timeline: Mutex::new(timeline),
            signing,
            max_rejections,
            relay_ids: TransactionIds::default(),
            submitted: Notify::new(),
        }
    }

    /// Prechecks a transaction and queues it. With `query_cost`, it is a query's payment.
    pub fn submit(
        &self,
        transaction: Transaction,
        query_cost: Option<Hbar>,
    ) -> Result<(), Refusal> {
        let (mut timeline, now) = self.caught_up();
        if transaction.ids().any(|id| timeline.waiting_ids.contains(&id)) {
            return Err(Status::DuplicateTransaction.into());
        }
        if timeline.is_busy() {
            return Err(Status::Busy.into());
        }
        match query_cost {
            // A superuser's queries are free, and its payment goes no further.
            Some(_) if fees::are_waived(transaction.id().payer) => {
                return timeline.chain.precheck(&transaction, now);
            }
            Some(cost) => timeline.chain.precheck_payment(&transaction, cost, now)?,
            None => timeline.chain.precheck(&transaction, now)?,
        }
        if let Some(operation) = transaction.body().data.as_ref().filter(|_| self.testnet_limits) {
            if !timeline.throttle.wait(operation, now).is_zero() {
                return Err(Status::Busy.into());
            }
            timeline.throttle.take(operation, now);
        }
        self.enqueue(&mut timeline, transaction, now);
        Ok(())
    }

    /// What still waits for consensus reaches it at once, and then no client changes the chain again.
    pub fn close(&self) {
        let (mut timeline, now) = self.caught_up();
        for (due, _) in &mut timeline.waiting {
            *due = now;
        }
        timeline.advance(now, self.mirror_lag);
        timeline.is_closed = true;
        timeline.notices = None;
    }

    /// Queues the Ethereum transaction that `admit` gives, from the state and the sender's next nonce.
    /// `None` if the node is taking no transactions.
    pub fn relay<E>(
        &self,
        from: Address,
        admit: impl FnOnce(&State, u64) -> Result<EthereumTransaction, E>,
    ) -> Result<Option<B256>, E> {
        let (mut timeline, now) = self.caught_up();
        if timeline.is_busy() {
            return Ok(None);
        }
        let ethereum = admit(timeline.chain.state(), timeline.next_nonce(from))?;
        let (hash, id) = (ethereum.signed.hash, self.relay_ids.issue(genesis::TREASURY.id, now));
        self.enqueue(&mut timeline, Transaction::relayed(ethereum, id.valid_start), now);
        Ok(Some(hash))
    }

    fn enqueue(&self, timeline: &mut Timeline, transaction: Transaction, now: Timestamp) {
        timeline.waiting_ids.extend(transaction.ids());
        timeline.waiting.push_back((now + self.consensus_delay, transaction));
        timeline.advance(now, self.mirror_lag);
        self.submitted.notify_waiters();
    }

    /// Ends when the mirror shows whatever has been queued so far.
    pub async fn until_mirrored(&self) {
        let delay = self.consensus_delay + self.mirror_lag;
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
    }

    /// It counts the sender's transactions that still wait for consensus.
    pub fn next_nonce(&self, from: Address) -> u64 {
        self.caught_up().0.next_nonce(from)
    }

    pub fn reject(&self, rejection: Rejection) {
        let (mut timeline, now) = self.caught_up();
        let rejection = Rejection { at: timeline.chain.time(now), ..rejection };
        timeline.notify(Notice::Refused(rejection.clone()));
        timeline.rejections.push_back(rejection);
        if timeline.rejections.len() > self.max_rejections {
            timeline.rejections.pop_front();
        }
    }

    pub fn caller(&self, port: PortKind, headers: &HeaderMap) -> Caller {
        Caller { port, is_foreign_page: !self.origins.trusts(headers) }
    }

    pub fn set_judging_a_plan(&self, is_judging: bool) {
        self.caught_up().0.is_judging_a_plan = is_judging;
    }

    /// Whether the caller may do what testnet would not let it. If it may, a watched node notes that.
    ///
    /// While a plan is judged only the app may, since another client could otherwise have the app
    /// blamed, or change the chain under it.
    pub fn permit(&self, caller: Caller, lapse: Lapse) -> Result<(), Lapse> {
        if !self.is_watched {
            return Ok(());
        }
        let mut timeline = self.caught_up().0;
        if timeline.is_judging_a_plan && !caller.is_surely_the_app() {
            return Err(lapse);
        }
        timeline.lapses.insert(lapse);
        Ok(())
    }

    pub fn take_notes(&self) -> (Vec<Rejection>, Vec<Lapse>) {
        let timeline = &mut *self.caught_up().0;
        (
            take(&mut timeline.rejections).into_iter().collect(),
            take(&mut timeline.lapses).into_iter().collect(),
        )
    }

    pub fn rejections(&self) -> Vector<Rejection> {
        self.caught_up().0.rejections.clone()
    }

    /// Changes the chain directly, for code in this process.
    pub fn change<T>(&self, change: impl FnOnce(&mut Chain) -> T) -> T {
        let (mut timeline, now) = self.caught_up();
        self.submitted.notify_waiters();
        timeline.change_at_once(now, change)
    }

    /// Changes the chain directly, for a client.
    pub fn control<T>(&self, change: impl FnOnce(&mut Chain, Timestamp) -> T) -> Result<T, Closed> {
        let (mut timeline, now) = self.caught_up();
        if timeline.is_closed {
            return Err(Closed);
        }
        self.submitted.notify_waiters();
        Ok(timeline.change_at_once(now, |chain| change(chain, now)))
    }

    /// `None` if there are too many.
    pub fn snapshot(&self) -> Option<u64> {
        let timeline = &mut *self.caught_up().0;
        (timeline.snapshots.len() < MAX_SNAPSHOTS).then(|| {
            timeline.snapshots_taken += 1;
            let kept = (timeline.chain.clone(), timeline.rejections.clone());
            timeline.snapshots.insert(timeline.snapshots_taken, kept);
            timeline.snapshots_taken
        })
    }

    /// Uses up that snapshot and every later one, and drops what waits for consensus.
    pub fn revert(&self, id: u64) -> bool {
        let (mut timeline, now) = self.caught_up();
        let timeline = &mut *timeline;
        if timeline.is_closed {
            return false;
        }
        let Some(kept) = timeline.snapshots.remove(&id) else { return false };
        timeline.snapshots.split_off(&id);
        (timeline.chain, timeline.rejections) = kept;
        (timeline.waiting, timeline.waiting_ids, timeline.trailing) = Default::default();
        // Whoever reverts expects to find the snapshot's block as the latest.
        timeline.chain.skip_due_blocks(now);
        let head = timeline.chain.history().head();
        timeline.hashes.rewind(head.end);
        timeline.reverts.push(head.number);
        timeline.revision += 1;
        self.submitted.notify_waiters();
        true
    }

    /// The chain as consensus has it, with a number that differs if the chain does.
    pub fn revision(&self) -> (u64, Chain) {
        let timeline = self.caught_up().0;
        (timeline.revision, timeline.chain.clone())
    }

    /// Sleeps until a client or the passing of time has moved the chain on from `revision`.
    pub async fn changed_since(&self, revision: u64) {
        loop {
            let submitted = self.submitted.notified();
            let until_due = {
                let (timeline, now) = self.caught_up();
                if timeline.revision != revision {
                    return;
                }
                timeline.next_due().map(|due| due.since(now))
            };
            match until_due {
                Some(wait) => _ = tokio::time::timeout(wait, submitted).await,
                None => submitted.await,
            }
        }
    }

    /// The mirror's chain, and a cursor past its latest block.
    pub fn cursor(&self) -> (Chain, Cursor) {
        let mut cursor = Cursor { next_block: 0, reverts_seen: usize::MAX };
        (self.since(&mut cursor).0, cursor)
    }

    /// The mirror's chain, and its blocks that the cursor has not passed, or that a revert has replaced.
    pub fn since(&self, cursor: &mut Cursor) -> (Chain, RangeInclusive<u64>) {
        let timeline = self.caught_up().0;
        let (chain, reverts) = (timeline.mirrored().clone(), &timeline.reverts);
        let replaced =
            reverts.get(cursor.reverts_seen..).unwrap_or_default().iter().map(|head| head + 1);
        let (first, head) =
            (replaced.fold(cursor.next_block, u64::min), chain.history().head().number);
        *cursor = Cursor { next_block: first.max(head + 1), reverts_seen: reverts.len() };
        (chain, first..=head)
    }

    /// Whether the transaction has passed precheck and has yet to reach consensus.
    pub fn is_waiting(&self, id: TransactionId) -> bool {
        self.caught_up().0.waiting_ids.contains(&id)
    }

    pub fn advance_clock(&self, duration: Duration) {
        let (mut timeline, now) = self.caught_up();
        timeline.keep_for_mirror(now + self.mirror_lag, now);
        timeline.change(|chain| chain.advance_clock(duration, now));
        self.submitted.notify_waiters();
    }

    /// Ends when the mirror may have more to show than it has now.
    pub fn news(&self) -> impl Future<Output = ()> {
        let submitted = self.submitted.notified();
        async { _ = tokio::time::timeout(NEWS_INTERVAL, submitted).await }
    }

    /// Reads the chain as consensus has it. `read` holds up every other call, so it must be brief.
    pub fn with_chain<T>(&self, read: impl FnOnce(&Chain) -> T) -> T {
        read(&self.caught_up().0.chain)
    }

    /// The chain as the mirror has it, and the consensus time that the mirror has reached.
    pub fn mirror_view(&self) -> (Chain, Timestamp) {
        let (timeline, now) = self.caught_up();
        let chain = timeline.mirrored();
        (chain.clone(), chain.time(now) - self.mirror_lag)
    }

    pub fn with_hash<'a>(&self, chain: &'a Chain, hash: &[u8]) -> Option<&'a Record> {
        let timeline = &mut *self.caught_up().0;
        timeline.hashes.file(timeline.chain.history());
        timeline.hashes.find(chain.history(), hash)
    }

    fn caught_up(&self) -> (MutexGuard<'_, Timeline>, Timestamp) {
        let mut timeline = assay_ledger::locked(&self.timeline);
        let now = Timestamp::now();
        timeline.advance(now, self.mirror_lag);
        (timeline, now)
    }
}

/// How the address book lists the node.
pub(crate) fn endpoint(grpc: SocketAddr) -> proto::ServiceEndpoint {
    let port = grpc.port().into();
    match grpc.ip() {
        IpAddr::V4(ip) if !ip.is_unspecified() => {
            proto::ServiceEndpoint { ip_address_v4: ip.octets().into(), port, ..Default::default() }
        }
        _ => proto::ServiceEndpoint {
            domain_name: "localhost".to_owned(),
            port,
            ..Default::default()
        },
    }
}

impl Timeline {
    fn is_busy(&self) -> bool {
        self.is_closed || self.waiting.len() >= MAX_WAITING
    }

    fn mirrored(&self) -> &Chain {
        self.trailing.front().map_or(&self.chain, |(_, chain)| chain)
    }

    fn next_nonce(&self, from: Address) -> u64 {
        let from = self.chain.state().preferred_address(from);
        let waiting =
            self.waiting.iter().filter(|(_, it)| it.ethereum().is_some_and(|it| it.from == from));
        self.chain.state().nonce_at(from).saturating_add(waiting.count() as u64)
    }

    /// A reader that falls behind loses notices, and holds up nothing.
    fn notify(&self, notice: Notice) {
        _ = self.notices.as_ref().map(|notices| notices.try_send(notice));
    }

    fn change<T>(&mut self, change: impl FnOnce(&mut Chain) -> T) -> T {
        let since = self.chain.history().head().end + Duration::from_nanos(1);
        let outcome = change(&mut self.chain);
        self.revision += 1;
        if self.notices.is_some() {
            let records = self.chain.history().between(since..=Timestamp(u64::MAX));
            records
                .filter(|record| !record.is_child())
                .for_each(|record| self.notify(record.into()));
        }
        outcome
    }

    /// Has the mirror go on showing the chain as it is now.
    fn keep_for_mirror(&mut self, until: Timestamp, now: Timestamp) {
        if until > now {
            self.trailing.push_back((until, self.chain.clone()));
        }
    }

    /// The mirror catches up at once, so that the change can be read back.
    fn change_at_once<T>(&mut self, now: Timestamp, change: impl FnOnce(&mut Chain) -> T) -> T {
        self.trailing.clear();
        self.chain.add_due_blocks(now);
        self.change(change)
    }

    /// When a transaction next reaches consensus, or a schedule expires.
    fn next_due(&self) -> Option<Timestamp> {
        let next_transaction = self.waiting.front().map(|(due, _)| *due);
        next_transaction.into_iter().chain(self.chain.next_expiry()).min()
    }

    fn advance(&mut self, now: Timestamp, mirror_lag: Duration) {
        while let Some(due) = self.next_due()
            && due <= now
            && !self.is_closed
        {
            self.keep_for_mirror(due + mirror_lag, now);
            self.change(|chain| chain.expire_schedules(due));
            if self.waiting.front().is_some_and(|(time, _)| *time == due)
                && let Some((_, transaction)) = self.waiting.pop_front()
            {
                for id in transaction.ids() {
                    self.waiting_ids.remove(&id);
                }
                self.change(|chain| chain.handle(&transaction, due));
            }
        }
        while self.trailing.front().is_some_and(|(until, _)| *until <= now) {
            self.trailing.pop_front();
        }
        // The mirror shows an empty block as late as any other. A transaction adds those before it.
        let mirrored = match self.trailing.front_mut() {
            Some((_, chain)) => chain,
            None => &mut self.chain,
        };
        mirrored.add_due_blocks(now - mirror_lag);
    }
}
