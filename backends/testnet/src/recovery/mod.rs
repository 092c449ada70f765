//! Finds what unfinished runs still hold, from the operator's key and the mirror alone, and sweeps it.
//!
//! Each actor's creation carries a [`RunMemo`](assay_ledger::RunMemo). Only those that the operator
//! paid for are believed, and only an account that the run's keys control is ever touched. An empty
//! reply proves nothing by itself, so each is held against what other replies have shown.

mod fees;
mod history;
mod leftover;
mod runs;
mod schedules;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use assay_ledger::{Fees, Outage, RunId, Status, Submission, Sweep, Timestamp, TransactionId};
use futures_util::{StreamExt, TryStreamExt, stream};

use self::history::History;
pub use self::leftover::Leftover;
use crate::signer::Signer;
use crate::sweep::Sweeper;
use crate::{Session, locked};

const RUNS_AT_ONCE: usize = 8;
/// The longest wait for one read of [`Search::Recent`], on which no funds depend.
const RECENT_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug)]
pub enum Search {
    All,
    /// The newest hundred or so actors of the last 60 days.
    Recent,
    Run(RunId),
}

/// A transaction of the operator's that the mirror has shown, and that every list must show too.
#[derive(Clone, Copy, Debug)]
struct Marker {
    transaction: TransactionId,
    status: Status,
    time: Timestamp,
}

#[derive(Debug)]
pub struct Recovery {
    signer: Signer,
    marker: Mutex<Option<Marker>>,
}

impl Recovery {
    pub fn new(session: Arc<Session>) -> Self {
        Self { signer: Signer::new(session), marker: Mutex::default() }
    }

    /// What it has paid so far. It waits a little for the mirror to show that.
    pub async fn fees(&self) -> Fees {
        fees::paid(&self.signer, self.marker().map(|marker| marker.time)).await
    }

    /// Makes later searches see all that has happened so far.
    /// An operator that cannot pay for a transaction has to do without.
    pub async fn catch_up(&self) -> Result<(), Outage> {
        let session = &self.signer.session;
        let no_tokens = HashMap::new();
        let sweeper = Sweeper::new(&self.signer, &no_tokens, None);
        sweeper.send(Submission::marker(&session.operator)).await?;
        let Some((transaction, status)) = sweeper.latest() else { return Ok(()) };
        let rows = session.mirror.await_rows(transaction, status).await?;
        if let Some(row) = rows.first() {
            let time = row.consensus_timestamp;
            *locked(&self.marker) = Some(Marker { transaction, status, time });
        }
        Ok(())
    }

    /// The runs that hold something, oldest first. It only reads.
    pub async fn find(&self, search: Search) -> Result<Vec<Leftover>, Outage> {
        let session = &*self.signer.session;
        let patience = match search {
            Search::Recent => RECENT_PATIENCE.min(session.timeout),
            Search::All | Search::Run(_) => session.timeout,
        };
        let mut history = History::new(&session.mirror, patience);
        let marker_time = self.marker().map(|marker| marker.time);
        let runs = runs::find(session, &mut history, search, marker_time).await?;

        let each: Vec<_> = runs.iter().map(|run| Leftover::of(run, &history)).collect();
        let found: Vec<_> = stream::iter(each).buffered(RUNS_AT_ONCE).try_collect().await?;
        let mut found: Vec<Leftover> = found.into_iter().flatten().collect();
        found.sort_unstable_by_key(|leftover| leftover.last_active);
        Ok(found)
    }

    pub async fn sweep(&self, leftover: Leftover) -> Sweep {
        for key in runs::derive_keys(leftover.memo, &self.signer.session.operator_key) {
            self.signer.add(key);
        }
        let marker = self.marker().map(|marker| (marker.transaction, marker.status));
        let mut sweeper = Sweeper::new(&self.signer, &leftover.own_tokens, marker);
        // A node may list a token that came after the search, and that is the run's own too.
        sweeper.unseen_treasuries = leftover.all_accounts;
        sweeper.delete_schedules(leftover.schedules).await;
        let accounts = sweeper.sweep(leftover.holders).await;
        Sweep { run_id: leftover.run, accounts, unsettled: 0 }
    }

    fn marker(&self) -> Option<Marker> {
        *locked(&self.marker)
    }
}
