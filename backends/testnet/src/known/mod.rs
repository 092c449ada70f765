//! What a run knows of the ledger, to hold the mirror's replies against.
//!
//! A mirror may answer each request from another replica, and a replica may trail. That one reply
//! showed the run's last transaction therefore says nothing of the next reply. Each must show by
//! itself that it is new enough: by a time in it, or by agreeing with the rows seen so far.
//!
//! A row does not say all that its transaction did. The run knows the bodies of its own, but of an
//! app's freeze, say, it knows the account and not the token. A reply that such a row may have
//! outdated is doubtful.

mod airdrops;
mod allowances;
mod flags;
mod totals;

use std::collections::{BTreeSet, HashMap, HashSet};

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{
    AccountId, Address, ContractId, Entity, EventLog, NftId, ScheduleId, Submission, Timestamp,
    TokenId, TopicEntry, TopicId, TransactionKind,
};

use self::airdrops::Airdrops;
use self::allowances::Allowances;
use self::flags::Flags;
use self::totals::Totals;
use crate::mirror::replies::{self, Transaction};

/// What is known of how new a reply is. The worst is the greatest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Age {
    Current,
    /// It says that there is no such thing, and nothing is known that would bear that out.
    Absent,
    /// It may lack the transaction of this time.
    Doubtful(Timestamp),
    /// It lacks something that has happened, which this says in words.
    Stale(String),
}

impl Age {
    /// For a reply that says there is no such thing.
    fn of_absence(exists: bool, what: impl std::fmt::Display) -> Self {
        if exists {
            Self::Stale(format!("it says that {what} does not exist"))
        } else {
            Self::Absent
        }
    }

    /// For a reply with the time of its subject's last change, where `known` is that of one change.
    fn of_stamp(
        stamp: Option<Timestamp>,
        known: Option<&Timestamp>,
        what: impl std::fmt::Display,
    ) -> Self {
        match (stamp, known) {
            (Some(stamp), Some(known)) if stamp < *known => {
                Self::Stale(format!("it shows {what} as before the transaction of {known}"))
            }
            _ => Self::Current,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Known {
    rows: HashSet<Timestamp>,
    /// The time of the last row that may have changed what a contract reads.
    pub last_change: Timestamp,
    accounts: HashSet<AccountId>,
    tokens: HashSet<TokenId>,
    topics: HashSet<TopicId>,
    /// The numbers of what was created within the rows, all of whose history is therefore among them.
    new_entities: HashSet<u64>,
    new_contracts: HashSet<ContractId>,
    /// The new accounts and contracts, by address if that is known.
    addresses: HashMap<Address, AccountId>,
    unaddressed: BTreeSet<AccountId>,
    hbar_moved: HashMap<AccountId, Timestamp>,
    nft_moved: HashMap<NftId, Timestamp>,
    burned: HashSet<NftId>,
    token_updated: HashMap<TokenId, Timestamp>,
    posted: HashMap<TopicId, Timestamp>,
    logged: HashMap<ContractId, Timestamp>,
    schedules_run: HashSet<ScheduleId>,
    pub totals: Totals,
    pub flags: Flags,
    pub allowances: Allowances,
    pub airdrops: Airdrops,
}

/// Rows are learnt in any order.
fn keep_latest<K: Eq + std::hash::Hash>(
    times: &mut HashMap<K, Timestamp>,
    key: K,
    time: Timestamp,
) {
    let latest = times.entry(key).or_default();
    *latest = time.max(*latest);
}

impl Known {
    /// `body` is that of a transaction which the run sent itself.
    pub fn learn(&mut self, row: &Transaction, body: Option<&Data>) {
        if !self.rows.insert(row.consensus_timestamp) {
            return;
        }
        self.learn_movements(row);
        self.totals.learn(row);
        if row.succeeded() {
            self.learn_success(row);
            self.flags.learn(row, body);
            self.allowances.learn(row, body);
            self.airdrops.learn(row, body);
        }
    }

    fn learn_movements(&mut self, row: &Transaction) {
        let time = row.consensus_timestamp;
        for transfer in row.transfers.iter().filter(|transfer| transfer.amount != 0) {
            self.accounts.insert(transfer.account);
            // A child's changes may be dated with its parent.
            let dated = row.parent_consensus_timestamp.unwrap_or(time).min(time);
            keep_latest(&mut self.hbar_moved, transfer.account, dated);
        }
        let mut tokens: Vec<_> = row.token_transfers.iter().filter_map(|it| it.token_id).collect();
        for moved in row.nft_transfers.iter().filter(|moved| moved.serial_number > 0) {
            let nft = NftId { token: moved.token_id, serial: moved.serial_number };
            keep_latest(&mut self.nft_moved, nft, time);
            if moved.receiver_account_id.is_none() {
                self.burned.insert(nft);
            }
            tokens.push(moved.token_id);
        }
        self.tokens.extend(&tokens);

        // Mirrors differ in what they log for other kinds, and for transfers between several parties.
        let is_logged = matches!(
            row.kind,
            TransactionKind::CryptoTransfer
                | TransactionKind::TokenMint
                | TransactionKind::TokenBurn
                | TransactionKind::TokenWipe
        );
        if is_logged && !row.is_child() && row.token_transfers.len() <= 2 {
            for token in tokens {
                keep_latest(&mut self.logged, ContractId(token.0), time);
            }
        }
    }

    fn learn_success(&mut self, row: &Transaction) {
        let time = row.consensus_timestamp;
        if row.memo != Submission::MARKER_MEMO.as_bytes() {
            self.last_change = self.last_change.max(time);
        }
        if let Some(entity) = row.part().ok().and_then(|part| part.created()) {
            self.new_entities.insert(entity.number());
            self.note_existing(entity);
            if let Entity::Contract(id) = entity {
                self.new_contracts.insert(id);
            }
            if let Entity::Account(_) | Entity::Contract(_) = entity {
                self.unaddressed.insert(AccountId(entity.number()));
            }
        }
        let Some(AccountId(number)) = row.entity_id else { return };
        match row.kind {
            TransactionKind::ConsensusSubmitMessage => {
                self.topics.insert(TopicId(number));
                keep_latest(&mut self.posted, TopicId(number), time);
            }
            TransactionKind::TokenUpdate => {
                keep_latest(&mut self.token_updated, TokenId(number), time)
            }
            _ => {}
        }
    }

    pub fn note_existing(&mut self, entity: Entity) {
        match entity {
            Entity::Account(id) => _ = self.accounts.insert(id),
            Entity::Contract(id) => _ = self.accounts.insert(id.account()),
            Entity::Token(id) => _ = self.tokens.insert(id),
            Entity::Topic(id) => _ = self.topics.insert(id),
            Entity::Schedule(_) => {}
        }
    }

    pub fn note_address(&mut self, account: AccountId, address: Address) {
        self.accounts.insert(account);
        self.addresses.insert(address, account);
    }

    pub fn note_logs(&mut self, logs: &[EventLog]) {
        for log in logs {
            if let Some(emitter) = log.emitter {
                keep_latest(&mut self.logged, emitter, log.time);
            }
        }
    }

    pub fn note_run(&mut self, schedule: ScheduleId) {
        self.schedules_run.insert(schedule);
    }

    pub fn is_new(&self, entity: u64) -> bool {
        self.new_entities.contains(&entity)
    }

    /// The accounts and contracts that were created within the rows, newest first.
    pub fn new_accounts(&self) -> Vec<AccountId> {
        let mut accounts: Vec<_> =
            self.accounts.iter().copied().filter(|id| self.is_new(id.0)).collect();
        accounts.sort_unstable_by(|one, other| other.cmp(one));
        accounts
    }

    pub fn account_at(&self, address: Address) -> Option<AccountId> {
        self.addresses.get(&address).copied()
    }

    /// The new accounts and contracts whose addresses have not been read.
    pub fn unaddressed(&mut self) -> Vec<AccountId> {
        for account in self.addresses.values() {
            self.unaddressed.remove(account);
        }
        self.unaddressed.iter().copied().collect()
    }

    pub fn check_account(&self, id: AccountId, reply: Option<&replies::Account>) -> Age {
        let Some(reply) = reply else { return Age::of_absence(self.accounts.contains(&id), id) };
        let moved = self.hbar_moved.get(&id);
        let balance =
            Age::of_stamp(reply.balance.timestamp, moved, format_args!("the HBAR of {id}"));
        balance.max(self.flags.check_deleted(id.0, reply.deleted == Some(true)))
    }

    /// `deleted` is `None` if the reply has no such contract.
    pub fn check_contract(&self, id: ContractId, deleted: Option<bool>) -> Age {
        match deleted {
            Some(deleted) => self.flags.check_deleted(id.0, deleted),
            None => Age::of_absence(self.new_contracts.contains(&id), id),
        }
    }

    /// All but its supply.
    pub fn check_token(&self, id: TokenId, reply: Option<&replies::Token>) -> Age {
        let Some(reply) = reply else {
            let is_account = self.accounts.contains(&AccountId(id.0));
            return if is_account {
                Age::Current
            } else {
                Age::of_absence(self.tokens.contains(&id), id)
            };
        };
        let updated = Age::of_stamp(reply.modified_timestamp, self.token_updated.get(&id), id);
        updated
            .max(self.flags.check_paused(id, reply.is_paused()))
            .max(self.flags.check_deleted(id.0, reply.deleted == Some(true)))
    }

    pub fn check_nft(&self, nft: NftId, reply: Option<&replies::Nft>) -> Age {
        let (name, moved) = (format!("{} #{}", nft.token, nft.serial), self.nft_moved.get(&nft));
        let Some(reply) = reply else {
            return Age::of_absence(moved.is_some() && !self.burned.contains(&nft), name);
        };
        // A change of treasury moves NFTs without naming them.
        let with_treasury = match self.totals.treasury_changed(nft.token) {
            Some(time) if reply.modified_timestamp < Some(time) => Age::Doubtful(time),
            _ => Age::Current,
        };
        Age::of_stamp(reply.modified_timestamp, moved, name).max(with_treasury)
    }

    /// `page` has the entries under `below`, newest first.
    pub fn check_topic(&self, id: TopicId, below: Option<u64>, page: Option<&[TopicEntry]>) -> Age {
        let Some(page) = page else {
            return Age::of_absence(below.is_some() || self.topics.contains(&id), id);
        };
        let newest = page.first();
        match below {
            Some(below) if newest.map_or(0, |entry| entry.sequence) + 1 != below => {
                Age::Stale(format!("it lacks entry {} of {id}", below - 1))
            }
            Some(_) => Age::Current,
            None => {
                let stamp = newest.map(|entry| entry.consensus).unwrap_or_default();
                Age::of_stamp(Some(stamp), self.posted.get(&id), id)
            }
        }
    }

    pub fn check_schedule(&self, id: ScheduleId, reply: Option<&replies::Schedule>) -> Age {
        let Some(reply) = reply else { return Age::of_absence(self.is_new(id.0), id) };
        if self.schedules_run.contains(&id) && reply.executed_timestamp.is_none() {
            return Age::Stale(format!("it says that schedule {id} has not run"));
        }
        self.flags.check_deleted(id.0, reply.deleted)
    }

    /// `logs` are those after `after`, oldest first.
    pub fn check_logs(&self, emitter: ContractId, after: Timestamp, logs: &[EventLog]) -> Age {
        let stamp = logs.last().map_or(after, |log| log.time);
        Age::of_stamp(Some(stamp), self.logged.get(&emitter), format_args!("the logs of {emitter}"))
    }
}
