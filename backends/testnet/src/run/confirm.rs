//! Nodes are reached in plaintext, so their word counts only once the mirror bears it out.

use std::collections::HashMap;

use assay_ledger::{AccountId, Ledger, Outage, Submission, Timestamp, TransactionId, locked};
use futures_util::future::try_join;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::TestnetLedger;
use crate::journal::{Answered, Refusal};
use crate::mirror::{Family, families};

/// Each row that is awaited polls the mirror about five times a second.
const ROWS_AT_ONCE: usize = 8;

/// The run's own transactions that the mirror has shown.
#[derive(Debug, Default)]
pub(super) struct Shown {
    pub families: HashMap<TransactionId, Family>,
    pub first: Option<Timestamp>,
    pub newest: Option<Newest>,
    /// When the mirror was last asked whether it still has the newest.
    last_looked_back: Option<Instant>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Newest {
    pub time: Timestamp,
    pub shown_at: Instant,
    payer: AccountId,
    sent_at: Instant,
}

impl TestnetLedger {
    /// Returns once the mirror shows all that has reached consensus, and none of what was refused.
    pub(super) async fn confirm_everything(&self) -> Result<(), Outage> {
        let _only_one = self.confirming_refusals.lock().await;
        let refusals = self.journal().refusals.clone();
        let Some(last) = refusals.last() else { return self.confirm_all().await };

        // Only a later transaction can show that the mirror has got past a refusal.
        let is_passed = self.shown().newest.is_some_and(|newest| newest.sent_at > last.at);
        if !is_passed && !self.journal().has_unconfirmed_since(last.at) {
            self.send_marker().await?;
        }
        self.confirm_all().await?;
        self.confirm_refusals(&refusals).await?;
        self.journal().refusals.drain(..refusals.len());
        Ok(())
    }

    /// Whatever stands between assay and a node could report a refusal, and pass the transaction on.
    async fn confirm_refusals(&self, refusals: &[Refusal]) -> Result<(), Outage> {
        let Some(newest) = self.shown().newest else { return Ok(()) };
        let mut by_payer: HashMap<AccountId, HashMap<TransactionId, &Refusal>> = HashMap::new();
        for refusal in refusals {
            let of_payer = by_payer.entry(refusal.transaction.payer).or_default();
            of_payer.insert(refusal.transaction, refusal);
        }
        for (payer, refusals) in by_payer {
            let from = refusals.keys().map(|id| id.valid_start).min().unwrap_or_default();
            let rows = self.mirror().rows_paid_by([payer, newest.payer], from, newest.time).await?;
            for row in rows {
                let id = TransactionId::from_mirror_form(&row.transaction_id);
                if let Some(refusal) = id.and_then(|id| refusals.get(&id)) {
                    let (transaction, node) = (refusal.transaction, refusal.status);
                    return Err(Outage::Disagreement { transaction, node, mirror: row.result });
                }
            }
        }
        Ok(())
    }

    /// Returns once the mirror shows all that has reached consensus.
    pub(super) async fn confirm_all(&self) -> Result<(), Outage> {
        let _only_one = self.confirming.lock().await;
        let due = self.journal().unconfirmed();
        let each = stream::iter(due).map(|answered| self.confirm_one(answered));
        each.buffer_unordered(ROWS_AT_ONCE).try_collect().await
    }

    /// The rows of a transaction that the run sent, or that was in one of its batches.
    pub(super) async fn family_of(&self, transaction: TransactionId) -> Result<Family, Outage> {
        let unconfirmed = self.journal().unconfirmed_answer(transaction);
        if let Some(answered) = unconfirmed {
            self.confirm_one(answered).await?;
        } else if !self.shown().families.contains_key(&transaction) {
            self.confirm_all().await?;
        }
        self.shown().families.get(&transaction).cloned().ok_or(Outage::MirrorBehind(transaction))
    }

    async fn confirm_one(&self, answered: Answered) -> Result<(), Outage> {
        let Answered { submission, outcome, sent_at, answered_at } = answered;
        let await_parts = async {
            let mut parts = Vec::new();
            for part in outcome.with_inner() {
                let rows = self.mirror().await_rows(part.transaction, part.status).await?;
                parts.push((part.transaction, rows));
            }
            Ok(parts)
        };
        let (parts, ()) = try_join(await_parts, self.look_back(answered_at)).await?;

        let all: Vec<_> = parts.iter().flat_map(|(_, rows)| rows.iter().cloned()).collect();
        let submissions = std::iter::once(&*submission).chain(&submission.inner);
        for ((id, rows), submission) in parts.into_iter().zip(submissions) {
            for family in families(rows) {
                self.note_shown(id, family, submission, sent_at);
            }
        }
        let saved = self.journal().confirm(outcome.transaction, &all, self.operator().id);
        *locked(&self.session().operator_balance) += saved;
        Ok(())
    }

    /// A network that has started again from an earlier state answers for a history that is not the
    /// run's. So once an answer has come, the mirror must still have what it showed before.
    async fn look_back(&self, answered_at: Instant) -> Result<(), Outage> {
        let newest = {
            let mut shown = self.shown();
            if shown.last_looked_back > Some(answered_at) {
                return Ok(());
            }
            shown.last_looked_back = Some(Instant::now());
            shown.newest
        };
        if let Some(newest) = newest {
            self.mirror().row_at(newest.time).await?;
        }
        Ok(())
    }

    fn note_shown(
        &self,
        id: TransactionId,
        family: Family,
        submission: &Submission,
        sent_at: Instant,
    ) {
        let mut known = self.known();
        known.learn(&family.own, Some(&submission.data));
        for child in &family.children {
            known.learn(child, None);
        }
        drop(known);

        let (mut shown, time) = (self.shown(), family.own.consensus_timestamp);
        shown.first = Some(shown.first.map_or(time, |first| first.min(time)));
        if shown.newest.is_none_or(|newest| newest.time < time) {
            shown.newest =
                Some(Newest { time, shown_at: Instant::now(), payer: id.payer, sent_at });
        }
        shown.families.insert(id, family);
    }
}
