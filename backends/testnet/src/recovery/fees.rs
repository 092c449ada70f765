//! What a recovery really paid, by the mirror's rows. List prices are only an upper estimate.

use std::collections::HashMap;
use std::time::Duration;

use assay_ledger::{Fees, Hbar, Timestamp};
use tokio::time::timeout_at;

use super::history::{History, Query};
use crate::retry::Retry;
use crate::signer::{Signer, SweepCharge};

/// The funds are back by now, so a mirror that is slow costs only the exactness of the report.
const PATIENCE: Duration = Duration::from_secs(15);

/// `reached` is a consensus time that the network is known to have reached.
pub(super) async fn paid(signer: &Signer, reached: Option<Timestamp>) -> Fees {
    let session = &signer.session;
    let charges = signer.sweep_charges();
    let mut history = History::new(&session.mirror, PATIENCE.min(session.timeout));
    history.note_reached(reached.unwrap_or_default());

    let mut charged = HashMap::new();
    let reading = read_charged(signer, &history, &charges, &mut charged);
    _ = timeout_at(history.deadline(), reading).await;

    let mut fees = Fees::default();
    for charge in charges {
        fees.total += charge.query_cost;
        match charged.get(&charge.transaction.mirror_form()) {
            Some(&fee) => fees.total += fee,
            None => {
                fees.total += charge.estimate;
                fees.at_list_price += charge.estimate;
            }
        }
    }
    fees
}

/// Fills in the fee under each transaction id, until it has all of `charges` that the operator paid.
async fn read_charged(
    signer: &Signer,
    history: &History<'_>,
    charges: &[SweepCharge],
    charged: &mut HashMap<String, Hbar>,
) {
    let operator = signer.session.operator.id;
    let Some(from) = charges.iter().map(|charge| charge.transaction.valid_start).min() else {
        return;
    };
    let mut retry = Retry::recovering(history.deadline());
    loop {
        let query = Query { accounts: &[operator], times: from..=history.end_of_time() };
        if let Ok(rows) = history.all(&query).await {
            charged.clear();
            for row in rows {
                *charged.entry(row.transaction_id).or_default() += Hbar(row.charged_tx_fee);
            }
        }
        let is_awaited = |charge: &SweepCharge| {
            charge.transaction.payer == operator
                && !charged.contains_key(&charge.transaction.mirror_form())
        };
        if !charges.iter().any(is_awaited) || !retry.pause().await {
            return;
        }
    }
}
