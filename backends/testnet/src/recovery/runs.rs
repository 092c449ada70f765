//! Finds the operator's runs, and every account and contract that belongs to each.
//!
//! The operator's transactions name the actors. The transactions of those name what they created, and
//! so on, a generation at a time. The accounts of many runs share each request.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::OnceLock;
use std::time::Duration;

use assay_ledger::{
    AccountId, Curve, Hbar, Outage, PublicKey, RunId, RunMemo, ScheduleId, SigningKey, Timestamp,
    TransactionKind, is_satisfied, proto, single_keys,
};
use serde::Deserialize;

use super::Search;
use super::history::{ALL_ROWS, History, PAGE_ROWS, Query, is_creation};
use super::schedules;
use crate::Session;
use crate::mirror::replies::{Account, Balance, Transaction};
use crate::retry::until_consistent;
use crate::sweep::holdings::{self, ACCOUNTS_PER_REQUEST, FAMILY_SPAN, KnownMoves};

/// How far back [`Search::Recent`] looks: a little under what a mirror covers in one page.
const RECENT: Duration = Duration::from_secs(59 * 24 * 3600);

pub(super) struct Run<'a> {
    pub memo: RunMemo,
    /// When its first actor was created.
    pub started: Timestamp,
    /// Its accounts and contracts that have not been deleted.
    pub members: Vec<Member>,
    /// Its schedules that will run by themselves, and who can delete each.
    pub schedules: Vec<(ScheduleId, Vec<PublicKey>)>,
    operator_key: &'a SigningKey,
    /// Derived only if needed, since most runs have nothing left.
    keys: OnceLock<HashSet<PublicKey>>,
}

pub(super) struct Member {
    pub account: Account,
    pub is_contract: bool,
}

impl Run<'_> {
    /// Whether the run's derived keys are enough for `key`, which marks its entity as the run's.
    pub fn owns(&self, key: &proto::Key) -> bool {
        is_satisfied(key, &|key| self.keys().contains(key))
    }

    /// Whether a sweep could sign for `key`. It has the operator's key as well as the run's.
    pub fn opens(&self, key: &proto::Key) -> bool {
        is_satisfied(key, &|key| self.can_sign_with(key))
    }

    /// The single keys in `key` that a sweep can sign with.
    pub fn signers_in(&self, key: &proto::Key) -> Vec<PublicKey> {
        single_keys(key).into_iter().filter(|key| self.can_sign_with(key)).collect()
    }

    fn can_sign_with(&self, key: &PublicKey) -> bool {
        *key == self.operator_key.public() || self.keys().contains(key)
    }

    fn keys(&self) -> &HashSet<PublicKey> {
        self.keys.get_or_init(|| {
            derive_keys(self.memo, self.operator_key).iter().map(SigningKey::public).collect()
        })
    }
}

/// The memo does not say which curve each actor has, so this has both for each.
pub(super) fn derive_keys(memo: RunMemo, operator_key: &SigningKey) -> Vec<SigningKey> {
    let mut keys = Vec::new();
    for index in 0..memo.keys {
        for curve in [Curve::Ecdsa, Curve::Ed25519] {
            keys.push(memo.run.derive(operator_key, index, curve));
        }
    }
    keys
}

/// An account or a contract whose creation has been seen.
#[derive(Clone, Copy)]
struct Creation {
    id: AccountId,
    time: Timestamp,
    is_contract: bool,
    /// Whether creating it was the transaction's own purpose. If not, it is a side effect, such as
    /// the account behind an address that was paid, and is the run's only if it has the run's key.
    is_explicit: bool,
}

impl Creation {
    fn in_row(row: &Transaction) -> Option<Self> {
        if !is_creation(row) || row.kind == TransactionKind::ScheduleCreate {
            return None;
        }
        Some(Self {
            id: row.entity_id?,
            time: row.consensus_timestamp,
            is_contract: row.kind == TransactionKind::ContractCreateInstance,
            is_explicit: row.nonce == 0,
        })
    }
}

struct Finder<'a, 'h> {
    session: &'a Session,
    history: &'h History<'h>,
    /// What every list of accounts must show. It starts with the operator's latest payment.
    moves: KnownMoves,
    runs: BTreeMap<RunId, Run<'a>>,
    /// The run to which each account and contract has been found to belong.
    owners: HashMap<AccountId, RunId>,
    /// Creations that only their keys can tie to a run: the operator's, and those of scheduled calls,
    /// whose rows do not say who paid.
    unclaimed: Vec<Creation>,
    /// The schedules that the operator and the runs' accounts created.
    schedules: schedules::Created,
}

/// `marker` is the time of a transaction that the operator has just sent.
pub(super) async fn find<'a>(
    session: &'a Session,
    history: &mut History<'_>,
    search: Search,
    marker: Option<Timestamp>,
) -> Result<Vec<Run<'a>>, Outage> {
    let (rows, moves) = operators_rows(session.operator.id, history, search, marker).await?;
    let mut finder = Finder {
        session,
        history,
        moves,
        runs: BTreeMap::new(),
        owners: HashMap::new(),
        unclaimed: rows.iter().filter_map(Creation::in_row).collect(),
        schedules: schedules::Created::default(),
    };
    let mut generation = finder.add_runs(&rows, search);
    while !generation.is_empty() {
        let mut next = Vec::new();
        for batch in generation.chunks(ACCOUNTS_PER_REQUEST) {
            next.extend(finder.add_members(batch).await?);
        }
        generation = next;
    }
    finder.add_contracts_by_key().await?;

    let mut runs: Vec<_> = finder.runs.into_values().collect();
    if let Some(first_start) = runs.iter().map(|run| run.started).min() {
        for row in rows.iter().filter(|row| row.consensus_timestamp > first_start) {
            finder.schedules.note(row, &[session.operator.id]);
        }
        finder.schedules.add_waiting(history, &mut runs).await?;
    }
    Ok(runs)
}

#[derive(Deserialize)]
struct Lifetime {
    /// `None` for an account that is older than the mirror's records.
    created_timestamp: Option<Timestamp>,
    balance: Balance,
}

/// The operator's creations, among other rows of its, and the latest move of its HBAR.
async fn operators_rows(
    operator: AccountId,
    history: &mut History<'_>,
    search: Search,
    marker: Option<Timestamp>,
) -> Result<(Vec<Transaction>, KnownMoves), Outage> {
    let path = format!("/accounts/{operator}?transactions=false");
    let deadline = history.deadline();
    let read = || async {
        let reply = history.mirror.get_by::<Lifetime>(&path, deadline).await?;
        let missing = || format!("it has no account {operator}, which it showed a moment ago");
        reply.body.ok_or_else(|| Outage::Contradiction(missing()))
    };
    let Lifetime { created_timestamp, balance } = until_consistent(deadline, read).await?;
    let last_moved = created_timestamp.and_then(|created| moved_since_creation(&balance, created));
    let newest_known = last_moved.max(marker);
    history.note_reached(newest_known.unwrap_or_default());

    let until = history.end_of_time();
    let created = created_timestamp.unwrap_or_default();
    let (from, enough) = match search {
        Search::Recent => (created.max(until - RECENT), PAGE_ROWS),
        Search::All | Search::Run(_) => (created, ALL_ROWS),
    };
    let query = Query { accounts: &[operator], times: from..=until };
    let newest_known = newest_known.filter(|time| *time >= from);
    let rows = history.creations(&query, newest_known, enough).await?;

    let mut moves = KnownMoves::default();
    moves.note_rows(&rows, &[operator]);
    if let Some(time) = balance.timestamp {
        moves.note(operator, time);
    }
    Ok((rows, moves))
}

/// A new account's balance bears the time of its creation, for which the account may have no row.
fn moved_since_creation(balance: &Balance, created: Timestamp) -> Option<Timestamp> {
    balance.timestamp.filter(|time| *time > created + FAMILY_SPAN)
}

impl<'a> Finder<'a, '_> {
    /// Adds the runs that the operator's rows name, oldest first, and returns their actors.
    fn add_runs(&mut self, rows: &[Transaction], search: Search) -> Vec<(RunId, Creation)> {
        let mut actors = Vec::new();
        for row in rows {
            let Some(actor) = Creation::in_row(row) else { continue };
            let Some(memo) = std::str::from_utf8(&row.memo).ok().and_then(RunMemo::parse) else {
                continue;
            };
            let is_operators = row.is_decisive() && row.payer() == Some(self.session.operator.id);
            let is_wanted = !matches!(search, Search::Run(run) if run != memo.run);
            if actor.is_contract || !is_operators || !is_wanted {
                continue;
            }
            self.runs.entry(memo.run).or_insert_with(|| Run {
                memo,
                started: actor.time,
                members: Vec::new(),
                schedules: Vec::new(),
                operator_key: &self.session.operator_key,
                keys: OnceLock::new(),
            });
            actors.push((memo.run, actor));
        }
        actors
    }

    /// Adds those of `batch` that belong to their runs, and returns what they created in turn.
    async fn add_members(
        &mut self,
        batch: &[(RunId, Creation)],
    ) -> Result<Vec<(RunId, Creation)>, Outage> {
        let creations: Vec<_> = batch.iter().map(|(_, creation)| *creation).collect();
        let mut accounts = self.read_accounts(&creations).await?;
        let mut payers = Vec::new();
        let mut newest_known = None;
        let mut until = Timestamp::default();
        for (run_id, creation) in batch {
            let Some(account) = accounts.remove(&creation.id) else { continue };
            let Some(run) = self.runs.get_mut(run_id) else { continue };
            let belongs = creation.is_explicit || account.key().is_some_and(|key| run.owns(&key));
            if !belongs || self.owners.contains_key(&creation.id) {
                continue;
            }
            self.owners.insert(creation.id, *run_id);
            if !creation.is_contract {
                payers.push(*creation);
                newest_known =
                    newest_known.max(moved_since_creation(&account.balance, creation.time));
                // An account has paid for nothing since its HBAR last moved.
                until = until.max(account.balance.timestamp.unwrap_or(self.history.end_of_time()));
            }
            if account.deleted != Some(true) {
                run.members.push(Member { account, is_contract: creation.is_contract });
            }
        }

        let Some(from) = payers.iter().map(|payer| payer.time).min() else { return Ok(Vec::new()) };
        let payers: Vec<_> = payers.iter().map(|payer| payer.id).collect();
        let query = Query { accounts: &payers, times: from..=until + FAMILY_SPAN };
        let mut created = Vec::new();
        for row in self.history.creations(&query, newest_known, ALL_ROWS).await? {
            self.schedules.note(&row, &payers);
            // A schedule runs under its creator's id, so whoever funds the creation counts too.
            let is_creator =
                |id: &&AccountId| row.payer() == Some(**id) || row.hbar_change(**id) < Hbar::ZERO;
            let Some(creation) = Creation::in_row(&row) else { continue };
            match payers.iter().find(is_creator).and_then(|id| self.owners.get(id)) {
                Some(run) => created.push((*run, creation)),
                None => self.unclaimed.push(creation),
            }
        }
        Ok(created)
    }

    /// A contract that a plan deployed has one of the run's keys, and passes it on to those that it
    /// makes. The operator's other contracts have none.
    async fn add_contracts_by_key(&mut self) -> Result<(), Outage> {
        let deploying = self.runs.values().filter(|run| run.memo.contracts);
        let Some(first_start) = deploying.map(|run| run.started).min() else { return Ok(()) };
        let mut contracts = std::mem::take(&mut self.unclaimed);
        contracts.sort_unstable_by_key(|contract| contract.id);
        contracts.dedup_by_key(|contract| contract.id);
        contracts.retain(|it| {
            it.is_contract && it.time > first_start && !self.owners.contains_key(&it.id)
        });
        for batch in contracts.chunks(ACCOUNTS_PER_REQUEST) {
            let mut accounts = self.read_accounts(batch).await?;
            for contract in batch {
                let Some(account) = accounts.remove(&contract.id) else { continue };
                if account.deleted == Some(true) {
                    continue;
                }
                let Some(key) = account.key() else { continue };
                let mut runs = self.runs.values_mut();
                if let Some(run) = runs.find(|run| run.memo.contracts && run.owns(&key)) {
                    run.members.push(Member { account, is_contract: true });
                }
            }
        }
        Ok(())
    }

    /// The reply must show the operator's latest payment, and whatever these accounts did after it.
    async fn read_accounts(
        &mut self,
        creations: &[Creation],
    ) -> Result<HashMap<AccountId, Account>, Outage> {
        let history = self.history;
        let operator = self.session.operator.id;
        let ids: Vec<_> = creations.iter().map(|creation| creation.id).collect();
        let since = self.moves.latest(operator).unwrap_or_default();
        let query = Query { accounts: &ids, times: since..=history.end_of_time() };
        self.moves.note_rows(&history.newest(&query).await?, &ids);
        holdings::accounts(history.mirror, &ids, operator, &self.moves, history.deadline()).await
    }
}
