//! Finds the schedules of unfinished runs that have yet to run. One that ran after the sweep could
//! pay an account that nobody would empty again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use assay_ledger::proto::schedulable_transaction_body::Data;
use assay_ledger::{AccountId, Outage, PublicKey, ScheduleId, Timestamp, TransactionKind, proto};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::Message;
use serde::Deserialize;

use super::history::{History, PAGE_ROWS, is_creation};
use super::runs::Run;
use crate::mirror::replies::Transaction;
use crate::retry::until_consistent;

/// A schedule can wait for 62 days.
const LONGEST_WAIT: Duration = Duration::from_secs(63 * 24 * 3600);
/// Far above the number of any entity, and with 2^28 added, still a number that mirrors accept.
const UNUSED_NUMBERS: u64 = 4_000_000_000;

/// The schedules whose creation has been seen, by who paid for that.
#[derive(Default)]
pub(super) struct Created(BTreeMap<AccountId, BTreeSet<ScheduleId>>);

#[derive(Deserialize)]
struct SchedulePage {
    schedules: Vec<Schedule>,
}

#[derive(Deserialize)]
struct Schedule {
    schedule_id: ScheduleId,
    admin_key: Option<Key>,
    deleted: Option<bool>,
    executed_timestamp: Option<Timestamp>,
    expiration_time: Option<Timestamp>,
    wait_for_expiry: Option<bool>,
    /// In base64.
    transaction_body: Option<String>,
}

#[derive(Deserialize)]
struct Key {
    #[serde(rename = "_type")]
    kind: String,
    key: String,
}

impl Created {
    /// Takes note of the row if one of `payers` created a schedule in it that may still be waiting.
    pub fn note(&mut self, row: &Transaction, payers: &[AccountId]) {
        if row.kind == TransactionKind::ScheduleCreate
            && is_creation(row)
            && row.is_decisive()
            && row.consensus_timestamp + LONGEST_WAIT > Timestamp::now()
            && let Some(payer) = row.payer().filter(|payer| payers.contains(payer))
            && let Some(id) = row.entity_id
        {
            self.0.entry(payer).or_default().insert(ScheduleId(id.0));
        }
    }

    /// Gives each schedule that will run by itself to the run that it belongs to, if any.
    pub async fn add_waiting(
        &self,
        history: &History<'_>,
        runs: &mut [Run<'_>],
    ) -> Result<(), Outage> {
        for (&creator, ids) in &self.0 {
            for schedule in read_all(history, creator, ids).await? {
                if schedule.is_waiting()
                    && let Some(key) = schedule.admin_key()
                    && let Some(run) = runs.iter_mut().find(|run| schedule.belongs_to(run, &key))
                {
                    let signers = run.signers_in(&key);
                    run.schedules.push((schedule.schedule_id, signers));
                }
            }
        }
        Ok(())
    }
}

/// Each of `ids`, which `creator` is known to have created.
async fn read_all(
    history: &History<'_>,
    creator: AccountId,
    ids: &BTreeSet<ScheduleId>,
) -> Result<Vec<Schedule>, Outage> {
    let mut unread = ids.clone();
    let mut found = Vec::new();
    while let Some(&first) = unread.first() {
        let page = until_consistent(history.deadline(), || read_page(history, creator, first));
        for schedule in page.await? {
            if unread.remove(&schedule.schedule_id) {
                found.push(schedule);
            }
        }
    }
    Ok(found)
}

/// A page of the creator's schedules that starts with `first`.
async fn read_page(
    history: &History<'_>,
    creator: AccountId,
    first: ScheduleId,
) -> Result<Vec<Schedule>, Outage> {
    // A bound that every schedule meets, and that makes a URL which no cache has seen.
    let bound = ScheduleId(UNUSED_NUMBERS + rand::random::<u64>() % (1 << 28));
    let path = format!(
        "/schedules?limit={PAGE_ROWS}&account.id={creator}&schedule.id=gte:{first}&schedule.id=lt:{bound}"
    );
    let page = history.mirror.get_by::<SchedulePage>(&path, history.deadline()).await?.body;
    match page {
        Some(page) if page.schedules.iter().any(|it| it.schedule_id == first) => Ok(page.schedules),
        _ => Err(Outage::Contradiction(format!("it does not list schedule {first}, which exists"))),
    }
}

impl Schedule {
    fn is_waiting(&self) -> bool {
        self.wait_for_expiry == Some(true)
            && self.deleted != Some(true)
            && self.executed_timestamp.is_none()
            && self.expiration_time.is_some_and(|due| due > Timestamp::now())
    }

    fn admin_key(&self) -> Option<proto::Key> {
        let key = self.admin_key.as_ref()?;
        let bytes = hex::decode(&key.key).ok()?;
        match key.kind.as_str() {
            "ProtobufEncoded" => proto::Key::decode(&bytes[..]).ok(),
            _ => PublicKey::from_raw(&bytes).map(PublicKey::to_proto),
        }
    }

    /// The operator's key is on the user's other schedules too. One that has it is a run's only if
    /// it would pay that run.
    fn belongs_to(&self, run: &Run<'_>, admin_key: &proto::Key) -> bool {
        if run.owns(admin_key) {
            return true;
        }
        let receivers = self.receivers();
        run.opens(admin_key) && run.members.iter().any(|it| receivers.contains(&it.account.account))
    }

    /// The accounts to which it would transfer something.
    fn receivers(&self) -> Vec<AccountId> {
        let bytes = self.transaction_body.as_ref().and_then(|text| STANDARD.decode(text).ok());
        let body = proto::SchedulableTransactionBody::decode(&bytes.unwrap_or_default()[..]);
        let Ok(Some(Data::CryptoTransfer(transfer))) = body.map(|body| body.data) else {
            return Vec::new();
        };
        let mut legs = transfer.transfers.unwrap_or_default().account_amounts;
        let mut receivers = Vec::new();
        for list in transfer.token_transfers {
            legs.extend(list.transfers);
            receivers.extend(list.nft_transfers.into_iter().map(|nft| nft.receiver_account_id));
        }
        receivers.extend(legs.into_iter().filter(|leg| leg.amount > 0).map(|leg| leg.account_id));
        receivers.iter().flatten().filter_map(AccountId::from_proto).collect()
    }
}
