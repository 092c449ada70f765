//! Judging assertions so that no single read decides against a plan, or against its rehearsal.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use assay_ledger::{AccountId, Outage};
use tokio::sync::OnceCell;

use super::{Rehearsal, World};
use crate::plan::Check;
use crate::plan::assertions::Finding;

/// How often an assertion is read again before its changing answers count as an outage.
const MOST_REREADS: usize = 5;
/// The sweep waits for the search for outsiders, which only explains.
const SEARCH_PATIENCE: Duration = Duration::from_secs(10);

/// Judges the assertions at one point of a plan.
pub(super) struct Checker<'a> {
    world: &'a World<'a>,
    rehearsal: &'a Rehearsal,
    /// Who from outside the run has touched each of its things, by number.
    outsiders: OnceCell<HashMap<u64, BTreeSet<AccountId>>>,
}

impl<'a> Checker<'a> {
    pub fn new(world: &'a World<'a>, rehearsal: &'a Rehearsal) -> Self {
        Self { world, rehearsal, outsiders: OnceCell::new() }
    }

    pub async fn judge(&self, check: &Check) -> Result<Finding, Outage> {
        let mut finding = self.repeated_finding(check).await?;
        if !finding.holds
            && let Some(senders) = self.outside_senders(check).await
        {
            let senders: Vec<_> = senders.iter().map(ToString::to_string).collect();
            finding.found +=
                &format!("; from outside the run, {} had a part in that", senders.join(", "));
        }
        Ok(finding)
    }

    /// A finding that fails the plan, or that the rehearsal did not have, counts once it repeats.
    async fn repeated_finding(&self, check: &Check) -> Result<Finding, Outage> {
        let mut finding = check.assertion.judge(self.world).await?;
        if finding.holds && !self.rehearsal.found_false(check) {
            return Ok(finding);
        }
        for _ in 0..MOST_REREADS {
            if !self.world.ledger.refresh().await {
                return Ok(finding);
            }
            let again = check.assertion.judge(self.world).await?;
            if again.holds == finding.holds {
                return Ok(again);
            }
            finding = again;
        }
        Err(Outage::Contradiction("its answer changes from one read to the next".to_owned()))
    }

    /// `None` also if they cannot be read.
    async fn outside_senders(&self, check: &Check) -> Option<&BTreeSet<AccountId>> {
        let World { ledger, history, .. } = self.world;
        let subject = check.assertion.subject(self.world)?;
        if ledger.endpoints().is_none() || !history.is_of_run(subject) {
            return None;
        }
        let search = async || {
            let found = tokio::time::timeout(SEARCH_PATIENCE, history.outsiders(*ledger)).await;
            found.ok().and_then(Result::ok).unwrap_or_default()
        };
        self.outsiders.get_or_init(search).await.get(&subject)
    }
}
