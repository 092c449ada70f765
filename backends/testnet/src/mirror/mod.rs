//! The mirror's REST API, read so that no reply is older than the last catch-up.

mod contracts;
mod history;
mod http;
pub mod replies;

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use assay_ledger::{
    AccountId, Asset, Locator, NftId, Outage, ScheduleId, Status, Timestamp, TokenId, TopicEntry,
    TopicId, TransactionId,
};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep_until};
use url::Url;

pub(crate) use self::contracts::Call;
pub(crate) use self::history::{Family, families};
pub(crate) use self::http::{Http, Reply};
use self::replies::Page;
use crate::locked;
use crate::retry::Retry;

/// Nearly a full page, and a size that other clients are unlikely to ask for, so that they do not
/// fill a cache under the URLs that assay reads.
pub(crate) const PAGE: &str = "limit=99";
const MAX_PAGES: usize = 1000;
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Who might have put a URL into the mirror's cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Readers {
    /// It is about something that this run created, so only this run has asked.
    ThisRun,
    Anyone,
}

#[derive(Debug)]
pub struct Mirror {
    http: Http,
    timeout: Duration,
    freshness: Mutex<Freshness>,
}

#[derive(Debug, Default)]
struct Freshness {
    /// Rises each time that the mirror is seen to have caught up with something new.
    epoch: u64,
    /// For each path, the epoch in which it was last read and until when that reply may be cached.
    reads: HashMap<String, (u64, Instant)>,
    caught_up: Option<Instant>,
    /// When the mirror last ran a contract call, and the last time that it did in an earlier epoch.
    last_call: Option<Instant>,
    last_stale_call: Option<Instant>,
}

impl Freshness {
    /// Replies that were cached before now are out of date.
    fn begin_epoch(&mut self) {
        self.epoch += 1;
        (self.caught_up, self.last_stale_call) = (Some(Instant::now()), self.last_call);
    }
}

impl Mirror {
    pub fn new(base: Url, timeout: Duration) -> Result<Self, Outage> {
        Ok(Self { http: Http::new(base, timeout)?, timeout, freshness: Mutex::default() })
    }

    pub(crate) fn origin(&self) -> String {
        self.http.origin()
    }

    /// From now on, no read is answered by a reply that was cached before.
    pub(crate) fn forget_replies(&self) {
        locked(&self.freshness).begin_epoch();
    }

    /// One request that may come from a cache, with its own deadline.
    pub(crate) async fn get_by<T: DeserializeOwned>(
        &self,
        path: &str,
        deadline: Instant,
    ) -> Result<Reply<T>, Outage> {
        self.http.get(path, deadline).await
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Reply<T>, Outage> {
        self.get_by(path, Instant::now() + self.timeout).await
    }

    /// A reply made since the last catch-up. The mirror ignores `no-cache` and refuses parameters
    /// that it does not know, so the only way past a cached reply is to outwait it.
    async fn get_fresh<T: DeserializeOwned>(
        &self,
        path: &str,
        readers: Readers,
    ) -> Result<Option<T>, Outage> {
        let (epoch, earlier) = {
            let freshness = locked(&self.freshness);
            (freshness.epoch, freshness.reads.get(path).copied())
        };
        let stale_until = match (earlier, readers) {
            (Some((read_in, _)), _) if read_in == epoch => None,
            (_, Readers::ThisRun) => earlier.map(|(_, until)| until),
            (_, Readers::Anyone) => Some(self.get::<T>(path).await?.cached_until),
        };
        if let Some(until) = stale_until {
            if until > Instant::now() + self.timeout {
                return Err(Outage::Mirror(
                    "it caches replies for longer than --timeout".to_owned(),
                ));
            }
            sleep_until(until).await;
        }
        let reply = self.get(path).await?;
        locked(&self.freshness).reads.insert(path.to_owned(), (epoch, reply.cached_until));
        Ok(reply.body)
    }

    /// [`Self::get_fresh`] for what is known to exist, so that a 404 comes from a replica that trails.
    async fn get_existing<T: DeserializeOwned>(
        &self,
        path: &str,
        readers: Readers,
    ) -> Result<T, Outage> {
        let mut retry = Retry::recovering(Instant::now() + self.timeout);
        loop {
            if let Some(reply) = self.get_fresh(path, readers).await? {
                return Ok(reply);
            }
            if !retry.pause().await {
                let route = path.split('?').next().unwrap_or(path);
                return Err(Outage::Contradiction(format!("it has no {route}")));
            }
        }
    }

    /// Every row of a list, following its `next` links. Its subject must be known to exist.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        readers: Readers,
    ) -> Result<Vec<T>, Outage> {
        match self.first_pages(path, readers, MAX_PAGES).await? {
            (rows, true) => Ok(rows),
            (_, false) => Err(Outage::Mirror(format!("a list goes on past {MAX_PAGES} pages"))),
        }
    }

    /// The rows of at most `pages` pages, and whether that is all of them.
    pub(crate) async fn first_pages<T: DeserializeOwned>(
        &self,
        path: &str,
        readers: Readers,
        pages: usize,
    ) -> Result<(Vec<T>, bool), Outage> {
        let (mut rows, mut path) = (Vec::new(), path.to_owned());
        for _ in 0..pages {
            let page: Page<T> = self.get_existing(&path, readers).await?;
            rows.extend(page.rows);
            let Some(next) = page.links.next else { return Ok((rows, true)) };
            // Only the path is followed, so a link cannot lead to another host.
            let next = next.split_once("/api/v1").map(|(_, path)| path.to_owned());
            path = next.ok_or_else(|| Outage::Mirror("a `next` link leaves the API".to_owned()))?;
        }
        Ok((rows, false))
    }

    pub async fn account(
        &self,
        account: Locator,
        readers: Readers,
    ) -> Result<Option<replies::Account>, Outage> {
        self.get_fresh(&format!("/accounts/{account}?transactions=false&{PAGE}"), readers).await
    }

    /// The account's associations, or only the one with `token`.
    pub async fn relations(
        &self,
        account: AccountId,
        token: Option<TokenId>,
        readers: Readers,
    ) -> Result<Vec<replies::Relation>, Outage> {
        let filter = token.map(|token| format!("&token.id={token}")).unwrap_or_default();
        self.list(&format!("/accounts/{account}/tokens?{PAGE}{filter}"), readers).await
    }

    pub async fn pending_airdrops(
        &self,
        receiver: AccountId,
        readers: Readers,
    ) -> Result<Vec<replies::Airdrop>, Outage> {
        self.list(&format!("/accounts/{receiver}/airdrops/pending?{PAGE}"), readers).await
    }

    /// Those that the account has sent, and that are still pending.
    pub(crate) async fn outstanding_airdrops(
        &self,
        sender: AccountId,
        readers: Readers,
    ) -> Result<Vec<replies::Airdrop>, Outage> {
        self.list(&format!("/accounts/{sender}/airdrops/outstanding?{PAGE}"), readers).await
    }

    pub async fn token(
        &self,
        token: TokenId,
        readers: Readers,
    ) -> Result<Option<replies::Token>, Outage> {
        self.get_fresh(&format!("/tokens/{token}"), readers).await
    }

    pub async fn nft(&self, nft: NftId, readers: Readers) -> Result<Option<replies::Nft>, Outage> {
        self.get_fresh(&format!("/tokens/{}/nfts/{}", nft.token, nft.serial), readers).await
    }

    pub async fn nfts_of(
        &self,
        account: AccountId,
        token: TokenId,
    ) -> Result<Vec<replies::Nft>, Outage> {
        self.list(&format!("/accounts/{account}/nfts?{PAGE}&token.id={token}"), Readers::ThisRun)
            .await
    }

    /// All that the owner has given for HBAR or for a token, or only those to `spender`.
    pub async fn allowances(
        &self,
        owner: AccountId,
        spender: Option<AccountId>,
        asset: Asset,
        readers: Readers,
    ) -> Result<Vec<replies::Allowance>, Outage> {
        let route = if asset == Asset::Hbar { "crypto" } else { "tokens" };
        let filter = spender.map(|spender| format!("&spender.id={spender}")).unwrap_or_default();
        self.list(&format!("/accounts/{owner}/allowances/{route}?{PAGE}{filter}"), readers).await
    }

    pub async fn schedule(
        &self,
        schedule: ScheduleId,
        readers: Readers,
    ) -> Result<Option<replies::Schedule>, Outage> {
        self.get_fresh(&format!("/schedules/{schedule}"), readers).await
    }

    pub async fn topic_entries(
        &self,
        topic: TopicId,
        below: Option<u64>,
        readers: Readers,
    ) -> Result<Option<Vec<TopicEntry>>, Outage> {
        let path = format!("/topics/{topic}/messages?{PAGE}&order=desc");
        let page: Option<Page<replies::TopicMessage>> = match below {
            Some(below) => {
                let path = format!("{path}&sequencenumber=lt:{below}");
                self.get_fresh(&path, Readers::ThisRun).await?
            }
            None => self.get_fresh(&path, readers).await?,
        };
        let Some(page) = page else { return Ok(None) };
        let entries: Vec<_> = page.rows.into_iter().map(TopicEntry::from).collect();
        // The mirror gives an unknown topic an empty list, not a 404.
        let exists = !entries.is_empty() || self.topic(topic).await?.is_some();
        Ok(exists.then_some(entries))
    }

    /// A cached reply will do for what is asked of it, and a 404 is not cached.
    pub(crate) async fn topic(&self, topic: TopicId) -> Result<Option<replies::Topic>, Outage> {
        Ok(self.get(&format!("/topics/{topic}")).await?.body)
    }

    /// The rows of a transaction, its children and its duplicates. None until the mirror has it.
    pub async fn transaction(
        &self,
        id: TransactionId,
        deadline: Instant,
    ) -> Result<Vec<replies::Transaction>, Outage> {
        let reply = self
            .get_by::<Page<_>>(&format!("/transactions/{}", id.mirror_form()), deadline)
            .await?;
        // The reply also holds the transactions of a batch, and the run of a schedule that this created.
        let is_own =
            |row: &replies::Transaction| row.transaction_id == id.mirror_form() && !row.scheduled;
        Ok(reply.body.into_iter().flat_map(|page| page.rows).filter(is_own).collect())
    }

    /// Waits until the mirror shows the transaction, and returns its rows. Nodes are reached in
    /// plaintext, so this is also where their word is checked.
    pub(crate) async fn await_rows(
        &self,
        transaction: TransactionId,
        node: Status,
    ) -> Result<Vec<replies::Transaction>, Outage> {
        let deadline = Instant::now() + self.timeout;
        let mut retry = Retry::polling(deadline, POLL_INTERVAL);
        loop {
            let rows = self.transaction(transaction, deadline).await?;
            match rows.iter().find(|row| row.is_decisive()) {
                Some(row) if row.result == node.as_str_name() => {
                    self.forget_replies();
                    return Ok(rows);
                }
                Some(row) => {
                    return Err(Outage::Disagreement {
                        transaction,
                        node,
                        mirror: row.result.clone(),
                    });
                }
                None if retry.pause().await => {}
                None => return Err(Outage::MirrorBehind(transaction)),
            }
        }
    }

    /// A consensus time that the mirror has certainly reached.
    pub async fn reached(&self, deadline: Instant) -> Result<Timestamp, Outage> {
        let newest = self
            .get_by::<Page<replies::Transaction>>("/transactions?limit=1&order=desc", deadline)
            .await?;
        let mut rows = newest.body.into_iter().flat_map(|page| page.rows);
        Ok(rows.next().map(|row| row.consensus_timestamp).unwrap_or_default())
    }
}
