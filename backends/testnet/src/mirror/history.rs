//! The mirror's list of transactions. A reply counts only if it has a row that is known to exist.

use std::collections::HashMap;
use std::time::Duration;

use assay_ledger::{AccountId, Outage, Status, Timestamp};
use tokio::time::Instant;

use super::replies::Transaction;
use super::{Mirror, PAGE, Readers};
use crate::retry::Retry;

/// A transaction's children, and the schedules that it sets off, come within this of it.
const AFTERMATH: Duration = Duration::from_millis(1);

/// A transaction's row, and those of its children.
#[derive(Clone, Debug)]
pub(crate) struct Family {
    pub own: Transaction,
    pub children: Vec<Transaction>,
}

impl Family {
    pub fn rows(&self) -> impl Iterator<Item = &Transaction> {
        std::iter::once(&self.own).chain(&self.children)
    }
}

/// Groups rows, and gives them oldest first. Duplicates, and children without their parent, are left out.
pub(crate) fn families(mut rows: Vec<Transaction>) -> Vec<Family> {
    rows.retain(|row| row.result != Status::DuplicateTransaction.as_str_name());
    rows.sort_unstable_by_key(|row| row.consensus_timestamp);
    let mut families: Vec<Family> = Vec::new();
    let mut positions = HashMap::new();
    let mut preceding: Vec<Transaction> = Vec::new();
    for row in rows {
        if !row.is_child() {
            let mut children = std::mem::take(&mut preceding);
            children.retain(|child| child.transaction_id == row.transaction_id);
            positions.insert(row.consensus_timestamp, families.len());
            families.push(Family { own: row, children });
            continue;
        }
        match row.parent_consensus_timestamp.and_then(|parent| positions.get(&parent)) {
            Some(&position) => families[position].children.push(row),
            None => preceding.push(row),
        }
    }
    families
}

impl Mirror {
    /// Every row after `after`, up to the one at `witness` and what that set off.
    ///
    /// It asks for everyone's, since the filter by account misses an NFT's sender and receiver.
    pub(crate) async fn rows_until(
        &self,
        after: Timestamp,
        witness: Timestamp,
    ) -> Result<Vec<Transaction>, Outage> {
        let after = after.min(witness - Duration::from_nanos(1));
        let filter = format!("timestamp=gt:{after}&timestamp=lte:{}", witness + AFTERMATH);
        self.rows_with_witness(&filter, witness).await
    }

    /// The rows from `from` on that either account paid for, up to the one at `witness`.
    pub(crate) async fn rows_paid_by(
        &self,
        [one, other]: [AccountId; 2],
        from: Timestamp,
        witness: Timestamp,
    ) -> Result<Vec<Transaction>, Outage> {
        let filter = format!(
            "account.id={one}&account.id={other}&timestamp=gte:{from}&timestamp=lte:{witness}"
        );
        self.rows_with_witness(&filter, witness).await
    }

    /// The row of a transaction that is known to have reached consensus at that time.
    pub(crate) async fn row_at(&self, time: Timestamp) -> Result<Transaction, Outage> {
        // The upper bound makes a URL that no cache has seen.
        let until = time + Duration::from_nanos(rand::random::<u64>() % 100_000);
        let filter = format!("timestamp=gte:{time}&timestamp=lte:{until}");
        Ok(self.rows_with_witness(&filter, time).await?.swap_remove(0))
    }

    /// The rows from that time on in which the account's HBAR or fungible tokens moved. Some may be missing.
    pub(crate) async fn rows_of(
        &self,
        account: AccountId,
        from: Timestamp,
    ) -> Result<Vec<Transaction>, Outage> {
        let path =
            format!("/transactions?{PAGE}&order=asc&account.id={account}&timestamp=gte:{from}");
        self.list(&path, Readers::ThisRun).await
    }

    async fn rows_with_witness(
        &self,
        filter: &str,
        witness: Timestamp,
    ) -> Result<Vec<Transaction>, Outage> {
        let path = format!("/transactions?{PAGE}&order=asc&{filter}");
        let mut retry = Retry::recovering(Instant::now() + self.timeout);
        loop {
            let rows: Vec<Transaction> = self.list(&path, Readers::ThisRun).await?;
            if rows.iter().any(|row| row.consensus_timestamp == witness) {
                return Ok(rows);
            }
            if !retry.pause().await {
                return Err(Outage::Contradiction(format!(
                    "it does not list the transaction of {witness}, which it has shown before"
                )));
            }
            self.forget_replies();
        }
    }
}
