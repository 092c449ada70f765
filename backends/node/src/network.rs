//! The one owner of the chain, and the delays that make it behave like a distant network.
//!
//! Nothing runs in the background: each call first catches up with the clock.

use std::collections::{HashSet, VecDeque};
use std::net::SocketAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use assay_chain::{Chain, Record, Refusal, Throttle, Transaction};
use assay_ledger::{Hbar, Status, Timestamp, TransactionId};

use crate::Config;

/// How many transactions may wait for consensus before the node answers `BUSY`.
const MAX_WAITING: usize = 100_000;

#[derive(Debug)]
pub(crate) struct Network {
    pub grpc: SocketAddr,
    pub testnet_limits: bool,
    consensus_delay: Duration,
    mirror_lag: Duration,
    timeline: Mutex<Timeline>,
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

/// What a node knows of a transaction id.
pub(crate) enum Progress {
    Unseen,
    Waiting,
    Handled { record: Box<Record>, children: Vec<Record> },
}

impl Network {
    pub fn new(chain: Chain, config: &Config, grpc: SocketAddr) -> Self {
        let timeline = Timeline {
            chain,
            throttle: Throttle::default(),
            waiting: VecDeque::new(),
            waiting_ids: HashSet::new(),
            trailing: VecDeque::new(),
        };
        let Config { consensus_delay, mirror_lag, testnet_limits, .. } = *config;
        Self { grpc, testnet_limits, consensus_delay, mirror_lag, timeline: Mutex::new(timeline) }
    }

    /// Prechecks a transaction and queues it. With `query_cost`, it is a query's payment.
    pub fn submit(
        &self,
        transaction: Transaction,
        query_cost: Option<Hbar>,
    ) -> Result<(), Refusal> {
        let (mut timeline, now) = self.caught_up();
        if timeline.waiting_ids.contains(&transaction.id()) {
            return Err(Status::DuplicateTransaction.into());
        }
        if timeline.waiting.len() >= MAX_WAITING {
            return Err(Status::Busy.into());
        }
        match query_cost {
            Some(cost) => timeline.chain.precheck_payment(&transaction, cost, now)?,
            None => timeline.chain.precheck(&transaction, now)?,
        }
        if let Some(operation) = transaction.body().data.as_ref().filter(|_| self.testnet_limits) {
            if !timeline.throttle.wait(operation, now).is_zero() {
                return Err(Status::Busy.into());
            }
            timeline.throttle.take(operation, now);
        }
        timeline.waiting_ids.insert(transaction.id());
        timeline.waiting.push_back((now + self.consensus_delay, transaction));
        timeline.advance(now, self.mirror_lag);
        Ok(())
    }

    pub fn progress(&self, id: TransactionId) -> Progress {
        let (timeline, _) = self.caught_up();
        let history = timeline.chain.history();
        match history.record(id) {
            Some(record) => Progress::Handled {
                record: Box::new(record.clone()),
                children: history.family(id).filter(|it| it.nonce > 0).cloned().collect(),
            },
            None if timeline.waiting_ids.contains(&id) => Progress::Waiting,
            None => Progress::Unseen,
        }
    }

    /// Reads the chain as consensus has it. `read` holds up every other call, so it must be brief.
    pub fn with_chain<T>(&self, read: impl FnOnce(&Chain) -> T) -> T {
        read(&self.caught_up().0.chain)
    }

    /// The chain as the mirror has it, and the consensus time that the mirror has reached.
    pub fn mirror_view(&self) -> (Chain, Timestamp) {
        let (timeline, now) = self.caught_up();
        let chain = timeline.trailing.front().map_or(&timeline.chain, |(_, chain)| chain);
        (chain.clone(), now - self.mirror_lag)
    }

    fn caught_up(&self) -> (MutexGuard<'_, Timeline>, Timestamp) {
        let mut timeline = self.timeline.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Timestamp::now();
        timeline.advance(now, self.mirror_lag);
        (timeline, now)
    }
}

impl Timeline {
    fn advance(&mut self, now: Timestamp, mirror_lag: Duration) {
        while let Some(&(due, _)) = self.waiting.front().filter(|(due, _)| *due <= now) {
            let Some((_, transaction)) = self.waiting.pop_front() else { break };
            self.waiting_ids.remove(&transaction.id());
            if due + mirror_lag > now {
                self.trailing.push_back((due + mirror_lag, self.chain.clone()));
            }
            self.chain.handle(&transaction, due);
        }
        while self.trailing.front().is_some_and(|(until, _)| *until <= now) {
            self.trailing.pop_front();
        }
    }
}
