//! Transactions that wait for signatures, or for a time (HIP-423).

use std::num::NonZeroU32;
use std::time::Duration;

use assay_ledger::proto::schedulable_transaction_body::Data as Scheduled;
use assay_ledger::proto::{
    self, ScheduleCreateTransactionBody, ScheduleDeleteTransactionBody, ScheduleSignTransactionBody,
};
use assay_ledger::{PublicKey, ScheduleId, Status, Timestamp, TransactionKind, from_scheduled};
use prost::Message;
use sha2::{Digest, Sha256};

use super::numbered;
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{self, Handler, ensure};
use crate::signers::Signers;
use crate::state::Schedule;
use crate::transaction::Origin;
use crate::{State, Transaction, precheck, validate};

const DEFAULT_LIFETIME: Duration = Duration::from_secs(1800);
const MAX_LIFETIME: Duration = Duration::from_secs(5_356_800);
const MAX_PER_SECOND: usize = 100;

impl Handler for ScheduleCreateTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::ScheduleCreate
    }

    fn check(&self) -> Result<(), Status> {
        ensure(self.scheduled_transaction_body.is_some(), Status::InvalidTransaction)?;
        ensure(!self.wait_for_expiry || self.expiration_time.is_some(), Status::MissingExpiryTime)
    }

    fn price(&self, _: &State) -> Tinycents {
        let calls_contract = matches!(
            self.scheduled_transaction_body,
            Some(proto::SchedulableTransactionBody { data: Some(Scheduled::ContractCall(_)), .. })
        );
        let contract_call = if calls_contract { 900_000_000 } else { 0 };
        99_000_000
            + contract_call
            + fees::extra(fees::PER_KEY, validate::count_keys(&self.admin_key), 1)
    }

    fn creates_entities(&self) -> bool {
        true
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        let body = self.scheduled_transaction_body.as_ref().ok_or(Status::InvalidTransaction)?;
        validate::memo(&body.memo)?;
        let payer_exists =
            |id| numbered(Some(id)).and_then(|id| signers.state.account(id)).is_some();
        ensure(self.payer_account_id.iter().all(payer_exists), Status::AccountIdDoesNotExist)?;
        let operation = body
            .data
            .clone()
            .and_then(from_scheduled)
            .ok_or(Status::ScheduledTransactionNotInWhitelist)?;
        precheck::fee_limits(&body.max_custom_fees, &operation)?;
        self.admin_key.iter().for_each(|key| signers.key(key));
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let expiry = match self.expiration_time {
            Some(time) => cx
                .future(time)
                .ok_or(Status::ScheduleExpirationTimeMustBeHigherThanConsensusTime)?,
            None => Timestamp::default() + Duration::from_secs(cx.now.seconds()) + DEFAULT_LIFETIME,
        };
        ensure(expiry <= cx.now + MAX_LIFETIME, Status::ScheduleExpirationTimeTooFarInFuture)?;
        validate::memo(&self.memo)?;
        ensure(self.admin_key.iter().all(validate::is_valid_key), Status::InvalidAdminKey)?;
        let content =
            Sha256::digest(Self { payer_account_id: None, ..self.clone() }.encode_to_vec()).into();
        if let Some((id, schedule)) = cx.state.identical_schedule(&content) {
            (cx.record.receipt.schedule, cx.record.scheduled_id) =
                (Some(id), Some(schedule.origin));
            return Err(Status::IdenticalScheduleAlreadyCreated);
        }
        let is_full =
            self.expiration_time.is_some() && cx.state.count_expiring_at(expiry) >= MAX_PER_SECOND;
        ensure(!is_full, Status::ScheduleExpiryIsBusy)?;

        let id = cx.state.add_schedule(Schedule {
            body: self.scheduled_transaction_body.clone().unwrap_or_default(),
            memo: self.memo.clone(),
            admin_key: self.admin_key.clone(),
            origin: cx.tx.id,
            nonce: NonZeroU32::new(cx.tx.nonce),
            payer: numbered(self.payer_account_id.as_ref()).unwrap_or(cx.payer),
            expiry,
            expiry_was_given: self.expiration_time.is_some(),
            wait_for_expiry: self.wait_for_expiry,
            signatories: Vec::new(),
            callers: Vec::new(),
            content,
            created: cx.now,
            executed: None,
            deleted: None,
            expired: false,
        });
        cx.record.receipt.schedule = Some(id);
        sign(cx, id).map(drop)
    }
}

impl Handler for ScheduleSignTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::ScheduleSign
    }

    fn check(&self) -> Result<(), Status> {
        ensure(self.schedule_id.is_some(), Status::InvalidScheduleId)
    }

    fn price(&self, _: &State) -> Tinycents {
        fees::SMALL
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let (id, _) = pending(cx.state, self.schedule_id)?;
        ensure(sign(cx, id)?, Status::NoNewValidSignatures)
    }
}

impl Handler for ScheduleDeleteTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::ScheduleDelete
    }

    fn check(&self) -> Result<(), Status> {
        ensure(self.schedule_id.is_some(), Status::InvalidScheduleId)
    }

    fn price(&self, _: &State) -> Tinycents {
        fees::SMALL
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        signers.key(
            pending(signers.state, self.schedule_id)?
                .1
                .admin_key
                .as_ref()
                .ok_or(Status::ScheduleIsImmutable)?,
        );
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let (id, _) = pending(cx.state, self.schedule_id)?;
        cx.state.schedule_mut(id).deleted = Some(cx.now);
        cx.record.receipt.schedule = Some(id);
        Ok(())
    }
}

/// Whether a schedule could be made that expires then.
pub(crate) fn has_room_at(state: &State, expiry: Timestamp, now: Timestamp) -> bool {
    now < expiry && expiry <= now + MAX_LIFETIME && state.count_expiring_at(expiry) < MAX_PER_SECOND
}

fn pending(
    state: &State,
    id: Option<proto::ScheduleId>,
) -> Result<(ScheduleId, &Schedule), Status> {
    let (id, schedule) = state.current_schedule(id.as_ref())?;
    ensure(schedule.executed.is_none(), Status::ScheduleAlreadyExecuted)?;
    ensure(schedule.deleted.is_none(), Status::ScheduleAlreadyDeleted).map(|()| (id, schedule))
}

/// Adds those of this transaction's signatures that count, and runs the schedule if they suffice.
/// Returns whether either happened.
fn sign(cx: &mut Context, id: ScheduleId) -> Result<bool, Status> {
    let (_, _, relevant) = requirements(cx.state, id)?;
    let schedule = cx.state.schedule_mut(id);
    let count = |schedule: &Schedule| schedule.signatories.len() + schedule.callers.len();
    let before = count(schedule);
    for caller in cx.tx.signatures.callers() {
        schedule.callers.extend(Some(*caller).filter(|it| !schedule.callers.contains(it)));
    }
    for key in relevant {
        if schedule.signatories.iter().all(|(known, _)| *known != key)
            && cx.tx.signatures.signed_by(&key)
        {
            schedule.signatories.push((key, cx.now));
        }
    }
    let (has_more, waits) = (count(schedule) > before, schedule.wait_for_expiry);
    (cx.record.scheduled_id, cx.record.entity) = (Some(schedule.origin), Some(id.0));
    cx.record.scheduled_nonce = schedule.nonce;

    let (transaction, is_signed, _) = requirements(cx.state, id)?;
    if is_signed && !waits {
        let time = if cx.tx.origin == Origin::Contract {
            // The EVM is in the middle of a call, so the schedule runs once that is over.
            cx.state.due.push_back(id);
            cx.now
        } else {
            cx.set_off(&transaction, None).consensus
        };
        cx.state.schedule_mut(id).executed = Some(time);
    }
    Ok(has_more || (is_signed && !waits))
}

/// The schedule's transaction, whether it has all the signatures that it needs as things stand, and
/// the single keys that could count towards those.
fn requirements(
    state: &State,
    id: ScheduleId,
) -> Result<(Transaction, bool, Vec<PublicKey>), Status> {
    let transaction = state.schedule(id).and_then(|schedule| Transaction::scheduled(id, schedule));
    let transaction = transaction.ok_or(Status::ScheduledTransactionNotInWhitelist)?;
    let handler = handler::of(&transaction)?;
    handler.check()?;
    let mut signers = Signers::new(state, &transaction);
    signers.own_key(transaction.payer, Status::UnresolvableRequiredSigners)?;
    handler.signers(&mut signers).or(Err(Status::UnresolvableRequiredSigners))?;
    let relevant = signers.take_relevant();
    let is_signed = signers.finish().is_ok();
    Ok((transaction, is_signed, relevant))
}
