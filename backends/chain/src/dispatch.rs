//! A transaction at consensus: admit, charge, authorise, handle, record.

use std::sync::Arc;
use std::time::Duration;

use assay_ledger::{AccountId, Hbar, PublicKey, Status, Timestamp};

use crate::context::Context;
use crate::fees::Fee;
use crate::handler::{self, Handler, ensure};
use crate::signers::Signers;
use crate::{Chain, NODE, Record, Transaction, precheck};

/// Leaves room before each transaction for the timestamps of its preceding children.
const SPACING: Duration = Duration::from_nanos(1000);

pub(crate) fn handle(chain: &mut Chain, tx: &Transaction, now: Timestamp) -> Arc<Record> {
    let now = now.max(chain.history.latest_time().unwrap_or_default() + SPACING);
    let duplicate = chain.history.record(tx.id).is_some();
    let mut cx = Context::new(&mut chain.state, tx, now);
    let result = handler::of(tx).and_then(|handler| {
        cx.record.name = handler.name();
        run(&mut cx, handler, duplicate)
    });
    let (children, record) = cx.finish(result.err().unwrap_or(Status::Success));
    for child in children {
        chain.history.push(child);
    }
    chain.history.push(record)
}

fn run(cx: &mut Context, handler: &dyn Handler, duplicate: bool) -> Result<(), Status> {
    let fee = Fee::of(cx.tx, handler, cx.state);
    let balance = admit(cx, fee).inspect_err(|_| cx.collect_fee(NODE, fee.network))?;
    ensure(!duplicate, Status::DuplicateTransaction)
        .and_then(|()| precheck::solvency(cx.tx, balance, fee.total(), Hbar::ZERO))
        .inspect_err(|_| cx.collect_fee(cx.payer, fee.without_service()))?;
    cx.collect_fee(cx.payer, fee.total());

    for (account, key) in authorise(cx, handler)? {
        cx.complete_hollow(account, key);
    }
    let result = cx.atomically(|cx| handler.handle(cx));
    // Gas is owed whether or not the call's changes stand.
    cx.collect_fee(cx.payer, cx.gas_fee);
    result
}

/// The payer's balance. What fails here was the node's to stop, so the node pays for it.
fn admit(cx: &Context, fee: Fee) -> Result<Hbar, Status> {
    precheck::time_box(cx.tx, cx.now, Duration::ZERO)?;
    let balance = precheck::payer_balance(cx.state, cx.tx, Status::InvalidPayerSignature)?;
    precheck::solvency(cx.tx, balance, fee.network, Hbar::ZERO)?;
    Ok(balance)
}

/// Checks the required signatures, and returns the hollow accounts whose keys they reveal.
fn authorise(cx: &Context, handler: &dyn Handler) -> Result<Vec<(AccountId, PublicKey)>, Status> {
    let mut signers = Signers::new(cx.state, cx.tx);
    handler.signers(&mut signers)?;
    signers.finish()
}
