//! A transaction at consensus: admit, charge, authorise, handle, record.

use std::time::Duration;

use assay_ledger::{AccountId, Hbar, PublicKey, Status, Timestamp};

use crate::context::Context;
use crate::fees::{self, Fee};
use crate::handler::{self, Handler, ensure};
use crate::signers::Signers;
use crate::transaction::Origin;
use crate::{History, NODE, Record, State, Transaction, precheck};

/// The records of one transaction, and of all that it set off.
pub(crate) struct Records {
    pub preceding: Vec<Record>,
    pub own: Record,
    pub following: Vec<Record>,
}

impl Records {
    pub fn in_order(self) -> impl Iterator<Item = Record> {
        self.preceding.into_iter().chain([self.own]).chain(self.following)
    }
}

pub(crate) fn dispatch(
    state: &mut State,
    history: &History,
    tx: &Transaction,
    now: Timestamp,
) -> Records {
    let mut cx = Context::new(state, history, tx, now);
    let result = handler::of(tx).and_then(|handler| {
        cx.record.kind = handler.kind();
        cx.record.high_volume_multiplier = fees::high_volume_multiplier(tx, handler);
        run(&mut cx, handler)
    });
    let status = result.err().unwrap_or(cx.record.status);
    cx.finish(status)
}

fn run(cx: &mut Context, handler: &dyn Handler) -> Result<(), Status> {
    match cx.tx.origin {
        // No node has looked at these, and gas is all that they pay.
        Origin::Contract | Origin::Relay => handler.check()?,
        _ => charge(cx, Fee::of(cx.tx, handler, cx.state))?,
    }
    ensure(
        cx.tx.origin != Origin::User || cx.tx.body.batch_key.is_none(),
        Status::BatchKeySetOnNonInnerTransaction,
    )?;
    for (account, key) in authorise(cx, handler)? {
        cx.complete_hollow(account, key);
    }
    let result = cx.atomically(|cx| handler.handle(cx));
    cx.recharge_undone();
    result
}

fn charge(cx: &mut Context, fee: Fee) -> Result<(), Status> {
    // What fails on admission was the node's to stop, so the node pays for it.
    let node_share = if cx.tx.origin == Origin::User { fee.network } else { Hbar::ZERO };
    let balance = admit(cx, fee).inspect_err(|_| cx.collect_fee(NODE, node_share))?;
    let is_new = cx.record.schedule_ref.is_some() || cx.history.record(cx.tx.id).is_none();
    ensure(is_new, Status::DuplicateTransaction)
        .and_then(|()| precheck::solvency(cx.tx, balance, fee.total(), Hbar::ZERO))
        .inspect_err(|_| cx.collect_fee(cx.payer, fee.without_service()))?;
    cx.collect_fee(cx.payer, fee.total());
    Ok(())
}

/// The payer's balance.
fn admit(cx: &Context, fee: Fee) -> Result<Hbar, Status> {
    // A block whose time was chosen may lie outside the window that the node has checked.
    if cx.record.schedule_ref.is_none() && cx.state.next_block_time.is_none() {
        precheck::time_box(cx.state, cx.tx, cx.now, Duration::ZERO)?;
    }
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
