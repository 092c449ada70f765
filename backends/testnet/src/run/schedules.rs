//! What becomes of a run's schedules, which the network runs in its own time.

use std::time::Duration;

use assay_ledger::{Ledger, Outage, PublicKey, ScheduleId, Timestamp};

use super::TestnetLedger;
use crate::retry::sleep;
use crate::session::BACKDATE;

const CLOCK_INTERVAL: Duration = Duration::from_secs(1);

impl TestnetLedger {
    /// A node runs what has fallen due only after some transaction, so the mirror must show one
    /// from after `time`, and then another.
    pub(super) async fn outwait_schedules(&self, time: Timestamp) -> Result<(), Outage> {
        loop {
            let first = self.send_marker().await?;
            self.send_marker().await?;
            if self.family_of(first.transaction).await?.own.consensus_timestamp > time {
                return self.confirm_all().await;
            }
            sleep(CLOCK_INTERVAL).await;
        }
    }

    /// Counts what the run's schedules have cost and created, where the run ended before it saw them run.
    pub(super) async fn adopt_scheduled_runs(&self) -> Result<(), Outage> {
        let schedules = self.journal().schedules.clone();
        for (id, _) in schedules.into_iter().filter(|(_, it)| !it.is_over) {
            if let Some(record) = self.run_of(id).await? {
                self.adopt(&record);
            }
        }
        Ok(())
    }

    /// The schedules that would run by themselves after the sweep, and who can delete each.
    pub(super) fn timed_schedules(&self) -> Vec<(ScheduleId, Vec<PublicKey>)> {
        let (journal, now) = (self.journal(), Timestamp::now() - BACKDATE);
        let timed = journal
            .schedules
            .iter()
            .filter(|(_, it)| !it.is_over && it.due.is_some_and(|due| due > now));
        timed.map(|(id, it)| (*id, it.admins.clone())).collect()
    }
}
