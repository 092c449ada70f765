//! Transactions that all happen or none does (HIP-551).

use assay_ledger::proto::AtomicBatchTransactionBody;
use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{AccountId, Status, Submission, TransactionKind};

use super::numbered;
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::signers::Signers;
use crate::{State, Transaction, validate};

pub(crate) fn check_inner(inner: &[Transaction]) -> Result<(), Status> {
    ensure(
        validate::all_distinct(inner.iter().map(|tx| tx.id)),
        Status::BatchListContainsDuplicates,
    )?;
    inner.iter().try_for_each(|tx| {
        ensure(tx.body.batch_key.is_some(), Status::MissingBatchKey)?;
        let names_no_node = tx
            .body
            .node_account_id
            .as_ref()
            .is_none_or(|id| numbered(Some(id)).unwrap_or_default() == AccountId(0));
        ensure(names_no_node, Status::InvalidNodeAccountId)
    })
}

pub(crate) fn is_barred(tx: &Transaction) -> bool {
    matches!(
        tx.body.data,
        Some(
            Data::AtomicBatch(_)
                | Data::Freeze(_)
                | Data::ScheduleCreate(_)
                | Data::ScheduleSign(_)
        )
    )
}

impl Handler for AtomicBatchTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::AtomicBatch
    }

    fn check(&self) -> Result<(), Status> {
        ensure(!self.transactions.is_empty(), Status::BatchListEmpty)
    }

    fn price(&self, _: &State) -> Tinycents {
        fees::SMALL
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        for tx in &signers.tx.inner {
            ensure(!is_barred(tx), Status::BatchTransactionInBlacklist)?;
            signers.key(
                tx.body
                    .batch_key
                    .as_ref()
                    .filter(|key| validate::is_valid_key(key))
                    .ok_or(Status::InvalidBatchKey)?,
            );
        }
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        ensure(self.transactions.len() <= Submission::MAX_BATCH, Status::BatchSizeLimitExceeded)?;
        let mut ran = Vec::new();
        for tx in &cx.tx.inner {
            ran.push(cx.set_off(tx, Some(cx.now)).clone());
            if ran.last().is_some_and(|record| record.status != Status::Success) {
                cx.undone = ran;
                return Err(Status::InnerTransactionFailed);
            }
        }
        Ok(())
    }
}
