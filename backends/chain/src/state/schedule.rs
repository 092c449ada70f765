//! Schedules. One that has expired is gone from the network, but a mirror still shows it.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::sync::Arc;

use assay_ledger::{AccountId, PublicKey, ScheduleId, Status, Timestamp, TransactionId, proto};
use serde::{Deserialize, Serialize};
use serde_with::hex::Hex;
use serde_with::serde_as;

use super::State;
use crate::stored::Proto;
use crate::{Caller, Transaction};

#[serde_as]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule {
    #[serde_as(as = "Proto")]
    pub body: proto::SchedulableTransactionBody,
    pub memo: String,
    #[serde_as(as = "Option<Proto>")]
    pub admin_key: Option<proto::Key>,
    /// The transaction that created it, whose payer is its creator.
    pub origin: TransactionId,
    /// The nonce under which it runs, if a contract created it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nonce: Option<NonZeroU32>,
    pub payer: AccountId,
    pub expiry: Timestamp,
    /// Whether its creator chose the expiry.
    pub expiry_was_given: bool,
    pub wait_for_expiry: bool,
    /// Each with the time at which it signed.
    pub signatories: Vec<(PublicKey, Timestamp)>,
    /// Those who have signed by calling a system contract.
    pub callers: Vec<Caller>,
    /// What makes another schedule identical to it.
    #[serde_as(as = "Hex")]
    pub(crate) content: [u8; 32],
    pub created: Timestamp,
    /// The consensus time of its transaction's record.
    pub executed: Option<Timestamp>,
    pub deleted: Option<Timestamp>,
    pub expired: bool,
}

impl State {
    pub fn schedule(&self, id: ScheduleId) -> Option<&Schedule> {
        self.schedules.get(&id).map(|schedule| &**schedule)
    }

    pub fn schedules(
        &self,
        numbers: RangeInclusive<u64>,
    ) -> impl DoubleEndedIterator<Item = (ScheduleId, &Schedule)> {
        self.schedules
            .range(ScheduleId(*numbers.start())..=ScheduleId(*numbers.end()))
            .map(|(id, schedule)| (*id, &**schedule))
    }

    pub fn schedules_by(
        &self,
        creator: AccountId,
        numbers: RangeInclusive<u64>,
    ) -> impl DoubleEndedIterator<Item = (ScheduleId, &Schedule)> {
        let range = (creator, ScheduleId(*numbers.start()))..=(creator, ScheduleId(*numbers.end()));
        self.schedules_by_creator.range(range).map(|(_, id)| (*id, &*self.schedules[id]))
    }

    /// One that has not expired. It may have run, or been deleted.
    pub fn current_schedule(
        &self,
        id: Option<&proto::ScheduleId>,
    ) -> Result<(ScheduleId, &Schedule), Status> {
        let found =
            id.and_then(ScheduleId::from_proto).and_then(|id| Some((id, self.schedule(id)?)));
        found.filter(|(_, schedule)| !schedule.expired).ok_or(Status::InvalidScheduleId)
    }

    /// For a schedule that the caller has already found.
    pub(crate) fn schedule_mut(&mut self, id: ScheduleId) -> &mut Schedule {
        Arc::make_mut(self.schedules.get_mut(&id).expect("the caller found this schedule"))
    }

    pub(crate) fn identical_schedule(&self, content: &[u8; 32]) -> Option<(ScheduleId, &Schedule)> {
        self.schedules_by_content.get(content).map(|id| (*id, &*self.schedules[id]))
    }

    pub(crate) fn count_expiring_at(&self, expiry: Timestamp) -> usize {
        self.schedules_by_expiry
            .range((expiry, ScheduleId(0))..=(expiry, ScheduleId(u64::MAX)))
            .count()
    }

    pub(crate) fn add_schedule(&mut self, schedule: Schedule) -> ScheduleId {
        let id = ScheduleId(self.take_number());
        self.index_schedule(id, &schedule);
        self.schedules.insert(id, Arc::new(schedule));
        id
    }

    pub(super) fn index_schedule(&mut self, id: ScheduleId, schedule: &Schedule) {
        self.schedules_by_creator.insert((schedule.origin.payer, id));
        if !schedule.expired {
            self.schedules_by_content.insert(schedule.content, id);
            self.schedules_by_expiry.insert((schedule.expiry, id));
        }
    }

    pub(crate) fn next_expiry(&self) -> Option<(Timestamp, ScheduleId)> {
        self.schedules_by_expiry.get_min().copied()
    }

    /// Returns its transaction if that was waiting for this moment, whoever has signed.
    pub(crate) fn expire_schedule(&mut self, id: ScheduleId) -> Option<Transaction> {
        let schedule = self.schedule_mut(id);
        schedule.expired = true;
        let (content, expiry) = (schedule.content, schedule.expiry);
        let due = Some(&*schedule)
            .filter(|it| it.wait_for_expiry && it.deleted.is_none())
            .and_then(|it| Transaction::scheduled(id, it));
        self.schedules_by_content.remove(&content);
        self.schedules_by_expiry.remove(&(expiry, id));
        due
    }
}
