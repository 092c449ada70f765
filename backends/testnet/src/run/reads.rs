//! Reads of the mirror, each made again until its reply is known to be new enough.

use std::time::Duration;

use assay_ledger::{
    AccountId, Asset, ContractId, ContractRead, Entity, EventLog, Ledger, Locator, NftId, Outage,
    ScheduleFacts, ScheduleId, Status, Timestamp, TokenId, TopicEntry, TopicId,
};
use futures_util::future::join;
use tokio::time::{Instant, sleep_until};

use super::TestnetLedger;
use crate::known::Age;
use crate::mirror::{Call, Readers, replies};
use crate::retry::Retry;

/// How far a replica is taken to trail at most, where nothing in its reply can tell.
const LONGEST_TRAIL: Duration = Duration::from_secs(5);

/// One replica that lacks a thing proves nothing, and no cache keeps such a reply.
const ABSENCES_TO_BELIEVE: u32 = 3;

/// Decides, for one read, whether to take each reply or to ask again.
pub(super) struct Rereading<'a> {
    ledger: &'a TestnetLedger,
    retry: Retry,
    asked_at: Instant,
    absences: u32,
}

impl Rereading<'_> {
    /// False once it is time to ask again.
    pub async fn accepts(&mut self, age: Age) -> Result<bool, Outage> {
        match age {
            Age::Current => return Ok(true),
            Age::Absent => {
                self.absences += 1;
                if self.absences == ABSENCES_TO_BELIEVE {
                    return Ok(true);
                }
                self.retry.pause().await;
                return Ok(false);
            }
            Age::Doubtful(change) => {
                let shown_by_all = self.ledger.shown_by_all(change);
                if self.asked_at >= shown_by_all {
                    return Ok(true);
                }
                sleep_until(shown_by_all).await;
            }
            Age::Stale(lack) => {
                if !self.retry.pause().await {
                    return Err(Outage::Contradiction(lack));
                }
            }
        }
        self.ledger.mirror().forget_replies();
        self.asked_at = Instant::now();
        Ok(false)
    }
}

impl TestnetLedger {
    pub(super) fn rereading(&self) -> Rereading<'_> {
        let retry = Retry::recovering(self.session().deadline());
        Rereading { ledger: self, retry, asked_at: Instant::now(), absences: 0 }
    }

    /// When every replica should have the transaction of that time.
    fn shown_by_all(&self, time: Timestamp) -> Instant {
        match self.shown().newest {
            Some(newest) => newest.shown_at + LONGEST_TRAIL.saturating_sub(newest.time.since(time)),
            None => Instant::now(),
        }
    }

    fn readers_of(&self, entity: u64) -> Readers {
        self.journal().readers_of(entity)
    }

    pub(super) async fn read_account(
        &self,
        account: Locator,
    ) -> Result<Option<replies::Account>, Outage> {
        let address = match account {
            Locator::Id(id) => return self.read_account_by_id(id).await,
            Locator::Alias(address) => address,
        };
        let mut rereading = self.rereading();
        loop {
            let known = self.known().account_at(address);
            if let Some(id) = known {
                return self.read_account_by_id(id).await;
            }
            // An address names the same account for good, so a cached reply will do to learn which.
            if let Some(reply) = self.mirror().account(account, Readers::ThisRun).await? {
                self.known().note_address(reply.account, address);
                continue;
            }
            // It may be one that the run has seen created, and that this replica has not.
            let unaddressed = self.known().unaddressed();
            for id in &unaddressed {
                self.read_account_by_id(*id).await?;
            }
            if unaddressed.is_empty() && rereading.accepts(Age::Absent).await? {
                return Ok(None);
            }
        }
    }

    async fn read_account_by_id(&self, id: AccountId) -> Result<Option<replies::Account>, Outage> {
        let mut rereading = self.rereading();
        loop {
            let reply = self.mirror().account(id.into(), self.readers_of(id.0)).await?;
            let age = self.known().check_account(id, reply.as_ref());
            if rereading.accepts(age).await? {
                if let Some(reply) = &reply {
                    self.known().note_address(id, reply.address());
                }
                return Ok(reply);
            }
        }
    }

    pub(super) async fn read_token(&self, id: TokenId) -> Result<Option<replies::Token>, Outage> {
        let mut rereading = self.rereading();
        loop {
            let reply = self.mirror().token(id, self.readers_of(id.0)).await?;
            let mut age = self.known().check_token(id, reply.as_ref());
            if let Some(token) = &reply {
                self.known().note_existing(Entity::Token(id));
                let is_new = self.known().is_new(id.0);
                let supply = || self.known().totals.check_supply(id, token.total_supply, is_new);
                if is_new && supply() != Age::Current {
                    self.learn_rows_of(token.treasury_account_id).await?;
                }
                age = age.max(supply());
            }
            if rereading.accepts(age).await? {
                return Ok(reply);
            }
        }
    }

    pub(super) async fn read_relation(
        &self,
        account: AccountId,
        token: TokenId,
    ) -> Result<Option<replies::Relation>, Outage> {
        let readers = self.readers_of(account.0);
        let is_new = [account.0, token.0].into_iter().any(|entity| self.known().is_new(entity));
        let mut rereading = self.rereading();
        loop {
            let rows = self.mirror().relations(account, Some(token), readers).await?;
            let reply = rows.into_iter().find(|row| row.token_id == token);
            let held = reply.as_ref().map_or(0, |relation| relation.balance);
            let balance = || self.known().totals.check_balance(account, token, held, is_new);
            if is_new && balance() != Age::Current {
                self.learn_rows_of(account).await?;
            }
            let mut standing = self.known().flags.check_relation(account, token, reply.as_ref());
            if matches!(standing, Age::Doubtful(_)) && readers == Readers::ThisRun {
                let all = self.mirror().relations(account, None, readers).await?;
                standing = standing.max(self.known().flags.check_all_relations(account, &all));
                standing =
                    standing.max(self.check_association(account, token, reply.is_some()).await?);
            }
            if rereading.accepts(balance().max(standing)).await? {
                return Ok(reply);
            }
        }
    }

    /// A total that does not add up may have been changed by someone outside the run.
    async fn learn_rows_of(&self, account: AccountId) -> Result<(), Outage> {
        let start = self.shown().first.unwrap_or_default();
        for row in self.mirror().rows_of(account, start).await? {
            self.known().learn(&row, None);
        }
        Ok(())
    }

    pub(super) async fn read_nft(&self, nft: NftId) -> Result<Option<replies::Nft>, Outage> {
        let mut rereading = self.rereading();
        loop {
            let reply = self.mirror().nft(nft, self.readers_of(nft.token.0)).await?;
            let age = self.known().check_nft(nft, reply.as_ref());
            if rereading.accepts(age).await? {
                return Ok(reply);
            }
        }
    }

    pub(super) async fn read_allowance(
        &self,
        owner: AccountId,
        spender: AccountId,
        asset: Asset,
    ) -> Result<i64, Outage> {
        let readers = self.readers_of(owner.0);
        // The run's own accounts have few allowances, and any of them can show how new the reply is.
        let only = if readers == Readers::ThisRun { None } else { Some(spender) };
        let mut rereading = self.rereading();
        loop {
            let rows = self.mirror().allowances(owner, only, asset, readers).await?;
            let row = rows.iter().find(|it| (it.spender, it.token_id) == (spender, asset.token()));
            let amount = row.map_or(0, |row| row.amount);
            let mut age = self.known().allowances.check(owner, spender, asset, &rows);
            if let Age::Doubtful(_) = age {
                age = self.settle_allowance([owner, spender], asset, amount, age).await?;
            }
            if rereading.accepts(age).await? {
                return Ok(amount);
            }
        }
    }

    pub(super) async fn read_airdrops(
        &self,
        receiver: AccountId,
        token: TokenId,
    ) -> Result<Vec<replies::Airdrop>, Outage> {
        let is_new = self.known().is_new(receiver.0);
        let mut rereading = self.rereading();
        loop {
            let mut rows =
                self.mirror().pending_airdrops(receiver, self.readers_of(receiver.0)).await?;
            let check = || self.known().airdrops.check(receiver, token, &rows, is_new);
            let mut age = check();
            if let Age::Doubtful(_) = age {
                age = self.explain_airdrop().await?.max(check());
            }
            if rereading.accepts(age).await? {
                rows.retain(|row| row.token_id == token);
                return Ok(rows);
            }
        }
    }

    pub(super) async fn read_schedule(
        &self,
        id: ScheduleId,
    ) -> Result<Option<ScheduleFacts>, Outage> {
        let mut rereading = self.rereading();
        let reply = loop {
            let reply = self.mirror().schedule(id, self.readers_of(id.0)).await?;
            let age = self.known().check_schedule(id, reply.as_ref());
            if rereading.accepts(age).await? {
                break reply;
            }
        };
        let Some(schedule) = reply else { return Ok(None) };
        let status = match schedule.executed_timestamp {
            Some(time) => Some(self.mirror().row_at(time).await?.status()?),
            None => None,
        };
        Ok(Some(ScheduleFacts { deleted: schedule.deleted, status }))
    }

    pub(super) async fn read_topic(
        &self,
        topic: TopicId,
        below: Option<u64>,
    ) -> Result<Option<Vec<TopicEntry>>, Outage> {
        let mut rereading = self.rereading();
        loop {
            let page = self.mirror().topic_entries(topic, below, self.readers_of(topic.0)).await?;
            let age = self.known().check_topic(topic, below, page.as_deref());
            if rereading.accepts(age).await? {
                return Ok(page);
            }
        }
    }

    pub(super) async fn read_logs(
        &self,
        emitter: ContractId,
        after: Timestamp,
    ) -> Result<Vec<EventLog>, Outage> {
        let after = after.max(self.shown().first.unwrap_or_default());
        let mut rereading = self.rereading();
        loop {
            let logs = self.mirror().logs(emitter, after).await?;
            let age = self.known().check_logs(emitter, after, &logs);
            if rereading.accepts(age).await? {
                return Ok(logs);
            }
        }
    }

    pub(super) async fn read_has_code(&self, contract: ContractId) -> Result<bool, Outage> {
        let mut rereading = self.rereading();
        loop {
            let reply = self.mirror().contract(contract, self.readers_of(contract.0)).await?;
            let deleted = reply.as_ref().map(|it| it.deleted == Some(true));
            let age = self.known().check_contract(contract, deleted);
            if rereading.accepts(age).await? {
                return Ok(reply.is_some_and(|it| it.has_code()));
            }
        }
    }

    /// A call's result has no time in it. The same call at the block of the run's newest transaction
    /// stands in for one, since a replica that lacks that block says so.
    pub(super) async fn read_call(&self, read: &ContractRead) -> Result<(Status, Vec<u8>), Outage> {
        let readers = self.readers_of(read.contract.0);
        let mut rereading = self.rereading();
        loop {
            let (latest, then) =
                join(self.mirror().call(read, readers), self.call_at_newest(read)).await;
            let latest = latest?;
            let age = match &then {
                Ok(Call::UnknownBlock) => {
                    Age::Stale("its EVM lacks the block of the run's last transaction".to_owned())
                }
                Ok(then) if *then == latest => Age::Current,
                // The result may depend on the time, and a mirror may not run calls in the past.
                _ => Age::Doubtful(self.known().last_change),
            };
            if rereading.accepts(age).await? {
                // Where they still differ, only the call at a block is known to be new enough.
                return match then.unwrap_or(latest) {
                    Call::Ran(status, output) => Ok((status, output)),
                    Call::UnknownBlock => Err(Outage::Mirror("it has no blocks".to_owned())),
                };
            }
        }
    }

    async fn call_at_newest(&self, read: &ContractRead) -> Result<Call, Outage> {
        let newest = self.shown().newest.map(|newest| newest.time).unwrap_or_default();
        // A schedule that the run's last transaction set off may be in the next block.
        let newest = newest.max(self.known().last_change);
        match self.mirror().block_with(newest).await? {
            Some(block) => self.mirror().call_at(read, block).await,
            None => Ok(Call::UnknownBlock),
        }
    }

    /// Any one read that follows [`Ledger::confirm`] and can be interrupted.
    pub(super) async fn confirmed<T>(
        &self,
        read: impl Future<Output = Result<T, Outage>>,
    ) -> Result<T, Outage> {
        self.confirm().await?;
        self.unless_stopped(read).await
    }
}
