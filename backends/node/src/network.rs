//! The one owner of the chain, and the delays that make it behave like a distant network.
//!
//! Nothing runs in the background: each call first catches up with the clock.

use std::collections::{HashSet, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use assay_chain::{Chain, Record, Refusal, Throttle, Transaction, fees};
use assay_ledger::{Hbar, Status, Timestamp, TransactionId, proto};
use tokio::sync::Notify;

use crate::Config;
use crate::hashes::Hashes;

/// How many transactions may wait for consensus before the node answers `BUSY`.
const MAX_WAITING: usize = 100_000;
/// How soon a subscription sees what time alone brings: a delayed transaction, or a schedule.
const NEWS_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(crate) struct Network {
    pub grpc: SocketAddr,
    pub testnet_limits: bool,
    consensus_delay: Duration,
    mirror_lag: Duration,
    timeline: Mutex<Timeline>,
    hashes: Mutex<Hashes>,
    submitted: Notify,
}

#[derive(Debug)]
struct Timeline {
    chain: Chain,
    throttle: Throttle,
    /// Past precheck, each with the time at which it reaches consensus.
    waiting: VecDeque<(Timestamp, Transaction)>,
    waiting_ids: HashSet<TransactionId>,
    /// Earlier chains, each with the time until which the mirror shows it.
    trailing: VecDeque<(Timestamp, Chain)>,
}

impl Network {
    pub fn new(mut chain: Chain, config: &Config, grpc: SocketAddr) -> Self {
        chain.set_endpoint(endpoint(grpc), Timestamp::now());
        let timeline = Timeline {
            chain,
            throttle: Throttle::default(),
            waiting: VecDeque::new(),
            waiting_ids: HashSet::new(),
            trailing: VecDeque::new(),
        };
        let Config { consensus_delay, mirror_lag, testnet_limits, .. } = *config;
        Self {
            grpc,
            testnet_limits,
            consensus_delay,
            mirror_lag,
            timeline: Mutex::new(timeline),
            hashes: Mutex::default(),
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
        if timeline.waiting.len() >= MAX_WAITING {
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
        timeline.waiting_ids.extend(transaction.ids());
        timeline.waiting.push_back((now + self.consensus_delay, transaction));
        timeline.advance(now, self.mirror_lag);
        self.submitted.notify_waiters();
        Ok(())
    }

    /// Whether the transaction has passed precheck and has yet to reach consensus.
    pub fn is_waiting(&self, id: TransactionId) -> bool {
        self.caught_up().0.waiting_ids.contains(&id)
    }

    pub fn advance_clock(&self, duration: Duration) {
        let (mut timeline, now) = self.caught_up();
        timeline.keep_for_mirror(now + self.mirror_lag, now);
        timeline.chain.advance_clock(duration, now);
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
        let chain = timeline.trailing.front().map_or(&timeline.chain, |(_, chain)| chain);
        (chain.clone(), chain.time(now) - self.mirror_lag)
    }

    pub fn with_hash<'a>(&self, chain: &'a Chain, hash: &[u8]) -> Option<&'a Record> {
        self.hashes.lock().unwrap_or_else(PoisonError::into_inner).find(chain.history(), hash)
    }

    fn caught_up(&self) -> (MutexGuard<'_, Timeline>, Timestamp) {
        let mut timeline = self.timeline.lock().unwrap_or_else(PoisonError::into_inner);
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
    /// Has the mirror go on showing the chain as it is now.
    fn keep_for_mirror(&mut self, until: Timestamp, now: Timestamp) {
        if until > now {
            self.trailing.push_back((until, self.chain.clone()));
        }
    }

    fn advance(&mut self, now: Timestamp, mirror_lag: Duration) {
        loop {
            let next_transaction = self.waiting.front().map(|(due, _)| *due);
            let next = next_transaction.into_iter().chain(self.chain.next_expiry()).min();
            let Some(due) = next.filter(|due| *due <= now) else { break };
            self.keep_for_mirror(due + mirror_lag, now);
            self.chain.expire_schedules(due);
            if let Some((_, transaction)) =
                next_transaction.filter(|it| *it == due).and_then(|_| self.waiting.pop_front())
            {
                transaction.ids().for_each(|id| _ = self.waiting_ids.remove(&id));
                self.chain.handle(&transaction, due);
            }
        }
        while self.trailing.front().is_some_and(|(until, _)| *until <= now) {
            self.trailing.pop_front();
        }
    }
}
