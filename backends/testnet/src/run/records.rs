//! Turns the mirror's rows into records.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use assay_ledger::{
    AccountId, ContractId, Entity, Hbar, Locator, Movement, Outage, Part, Record, Records,
    ScheduleId, ScheduleRun, Timestamp, TransactionId, TransactionKind, gas_set_aside,
};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::TestnetLedger;
use crate::known::Age;
use crate::mirror::replies::{self, Transaction};
use crate::mirror::{Family, Readers, families};

const RECORDS_AT_ONCE: usize = 8;
/// A schedule runs within this of its last signature.
const SET_OFF_WITHIN: Duration = Duration::from_millis(1);

/// The schedules that the rows so far have created or signed.
#[derive(Debug, Default)]
pub(super) struct Schedules {
    /// Oldest first, by the id of the transaction that created them, under which they also run.
    created: HashMap<String, Vec<ScheduleId>>,
    signed_at: BTreeSet<Timestamp>,
    /// Those that the mirror has shown to have run, so that each is asked for once.
    ran: HashSet<ScheduleId>,
    /// Their runs and payers, by the time of the run.
    runs: HashMap<Timestamp, (ScheduleRun, AccountId)>,
}

impl Schedules {
    fn learn(&mut self, family: &Family) {
        for row in family.rows().filter(|row| row.succeeded()) {
            match (row.kind, row.entity_id) {
                (TransactionKind::ScheduleCreate, Some(AccountId(number))) => {
                    let created = self.created.entry(row.transaction_id.clone()).or_default();
                    if created.last() < Some(&ScheduleId(number)) {
                        created.push(ScheduleId(number));
                    }
                }
                (TransactionKind::ScheduleSign, _) => {
                    self.signed_at.insert(row.consensus_timestamp);
                }
                _ => {}
            }
        }
    }

    /// Whether the row may be the run of one of them.
    fn may_have_run(&self, row: &Transaction) -> bool {
        let time = row.consensus_timestamp;
        let follows_a_signature =
            self.signed_at.range(time - SET_OFF_WITHIN..time).next().is_some();
        row.scheduled && (self.created.contains_key(&row.transaction_id) || follows_a_signature)
    }

    fn note(&mut self, id: ScheduleId, facts: &replies::Schedule) {
        if let Some(time) = facts.executed_timestamp {
            let run = ScheduleRun { id, at_expiry: facts.wait_for_expiry };
            self.ran.insert(id);
            self.runs.insert(time, (run, facts.payer_account_id));
        }
    }
}

impl TestnetLedger {
    pub(super) async fn read_record(&self, transaction: TransactionId) -> Result<Record, Outage> {
        let family = self.family_of(transaction).await?;
        self.schedules().learn(&family);
        self.record_of(family).await
    }

    pub(super) async fn read_records(
        &self,
        after: Timestamp,
        matters: &(dyn Fn(u64) -> bool + Sync),
    ) -> Result<Records, Outage> {
        let Some(until) = self.shown().newest.map(|newest| newest.time) else {
            return Ok(Records { records: Vec::new(), until: after });
        };
        let mut wanted = Vec::new();
        for family in families(self.mirror().rows_until(after, until).await?) {
            let own = &family.own;
            if own.consensus_timestamp > until && !own.scheduled {
                continue;
            }
            let is_wanted = family.rows().flat_map(Transaction::entities).any(matters)
                || (hides_its_sender(own) && own.part().is_ok())
                || self.schedules().may_have_run(own);
            if is_wanted {
                self.schedules().learn(&family);
                family.rows().for_each(|row| self.known().learn(row, None));
                wanted.push(family);
            }
        }
        wanted.retain(|family| family.own.consensus_timestamp > after);
        let each = stream::iter(wanted).map(|family| self.record_of(family));
        let records = each.buffered(RECORDS_AT_ONCE).try_collect().await?;
        Ok(Records { records, until: until.max(after) })
    }

    /// The record of the schedule's run, if the mirror shows one.
    pub(super) async fn run_of(&self, schedule: ScheduleId) -> Result<Option<Record>, Outage> {
        let facts = self.mirror().schedule(schedule, Readers::ThisRun).await?;
        let Some(time) = facts.and_then(|facts| facts.executed_timestamp) else { return Ok(None) };
        let rows = self.mirror().rows_until(time - SET_OFF_WITHIN, time).await?;
        match families(rows).into_iter().find(|family| family.own.consensus_timestamp == time) {
            Some(family) => self.record_of(family).await.map(Some),
            None => Ok(None),
        }
    }

    async fn record_of(&self, family: Family) -> Result<Record, Outage> {
        let own = &family.own;
        let id = TransactionId::from_mirror_form(&own.transaction_id)
            .ok_or_else(|| Outage::Mirror("it shows a transaction without an id".to_owned()))?;
        let mut record = Record {
            id,
            own: own.part()?,
            children: family.children.iter().map(Transaction::part).collect::<Result<_, _>>()?,
            sender: id.payer,
            schedule: None,
            fee: family.rows().map(|row| Hbar(row.charged_tx_fee)).sum(),
            movements: Ok(Vec::new()),
            evm: None,
        };
        if own.scheduled
            && let Some((run, payer)) = self.schedule_behind(id, own).await?
        {
            self.known().note_run(run.id);
            record.schedule = Some(run);
            record.sender = payer;
        }
        record.movements = movements(&family, record.sender);
        if own.kind.runs_code() {
            self.add_evm_result(&mut record, own).await?;
        }
        Ok(record)
    }

    async fn add_evm_result(&self, record: &mut Record, row: &Transaction) -> Result<(), Outage> {
        let Some(mut result) = self.mirror().contract_result(record.id, row).await? else {
            return Ok(());
        };
        for contract in result.created_contract_ids.take().unwrap_or_default() {
            if !record.created().any(|entity| entity == Entity::Contract(contract)) {
                record.children.push(creation_of(contract, record.own));
            }
        }
        if let (TransactionKind::EthereumTransaction, Some(from)) = (row.kind, result.from) {
            let relay = record.sender;
            record.sender = match Locator::from(from) {
                Locator::Id(id) => id,
                alias => self.read_account(alias).await?.map_or(relay, |it| it.account),
            };
            // What the relay did not pay of the fee, the sender paid as gas.
            let gas = Hbar(row.charged_tx_fee) + row.hbar_change(relay).min(Hbar::ZERO);
            if let Ok(movements) = &mut record.movements {
                movements.extend(gas_set_aside(record.sender, relay, gas));
            }
        }
        let evm = result.into_evm_result(record.time());
        self.known().note_logs(&evm.logs);
        record.evm = Some(evm);
        Ok(())
    }

    /// The row of a schedule's run does not name the schedule, but the schedule has the row's time.
    /// `None` for an outsider's schedule whose creation the mirror does not show under that id.
    async fn schedule_behind(
        &self,
        id: TransactionId,
        row: &Transaction,
    ) -> Result<Option<(ScheduleRun, AccountId)>, Outage> {
        let found = || self.schedules().runs.get(&row.consensus_timestamp).copied();
        let is_known = self.schedules().created.contains_key(&row.transaction_id);
        let mut rereading = self.rereading();
        loop {
            let mut candidates = Schedules::default();
            let created = if is_known {
                self.schedules().created[&row.transaction_id].clone()
            } else {
                let rows = self.mirror().transaction(id, self.session().deadline()).await?;
                families(rows).iter().for_each(|family| candidates.learn(family));
                candidates.created.remove(&row.transaction_id).unwrap_or_default()
            };
            for schedule in created.into_iter().rev() {
                if found().is_some() || self.schedules().ran.contains(&schedule) {
                    continue;
                }
                let readers = self.journal().readers_of(schedule.0);
                if let Some(facts) = self.mirror().schedule(schedule, readers).await? {
                    self.schedules().note(schedule, &facts);
                }
            }
            if let Some(run) = found() {
                return Ok(Some(run));
            }
            let lack = format!("it has no schedule that ran at {}", row.consensus_timestamp);
            let age =
                if is_known { Age::Stale(lack) } else { Age::Doubtful(row.consensus_timestamp) };
            if rereading.accepts(age).await? {
                return Ok(None);
            }
        }
    }
}

/// Whether it is an Ethereum transaction whose relay paid for all, so that its row may not name its sender.
fn hides_its_sender(row: &Transaction) -> bool {
    let mut debits = row.transfers.iter().filter(|transfer| transfer.amount < 0);
    row.kind == TransactionKind::EthereumTransaction
        && debits.all(|debit| Some(debit.account) == row.payer())
}

fn movements(family: &Family, payer: AccountId) -> Result<Vec<Movement>, Outage> {
    let mut movements = Vec::new();
    for row in family.rows() {
        movements.extend(row.movements(payer)?);
    }
    Ok(movements)
}

/// For a contract that its transaction's result lists, and that has no row of its own.
fn creation_of(contract: ContractId, parent: Part) -> Part {
    Part { kind: TransactionKind::ContractCreateInstance, entity: Some(contract.0), ..parent }
}
