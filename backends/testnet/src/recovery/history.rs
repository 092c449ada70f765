//! Searches the mirror's transactions within a stretch of time, and refuses a list that is too old.
//!
//! A public mirror covers at most 60 days in one page, and links on to the network's start even from
//! an empty page. So every search here has a lower bound where one is known.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use assay_ledger::{AccountId, Hbar, Outage, Status, Timestamp, TransactionKind};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use crate::mirror::Mirror;
use crate::mirror::replies::{Page, Transaction};
use crate::retry::until_consistent;
use crate::sweep::holdings::{FAMILY_SPAN, account_filter};

/// The kinds of transaction that leave something for a sweep to find.
const CREATIONS: [TransactionKind; 3] = [
    TransactionKind::CryptoCreateAccount,
    TransactionKind::ContractCreateInstance,
    TransactionKind::ScheduleCreate,
];
pub(super) const PAGE_ROWS: usize = 99;
pub(super) const ALL_ROWS: usize = usize::MAX;
const MOST_PAGES: usize = 1000;
/// How many pages of transactions of every kind are read in search of the newest creation.
const MOST_UNFILTERED_PAGES: usize = 5;
/// How far the network's clock may be ahead of this machine's.
const CLOCK_MARGIN: Duration = Duration::from_secs(60);

pub(super) struct History<'a> {
    pub mirror: &'a Mirror,
    /// The longest wait for one read.
    patience: Duration,
    /// The latest consensus time that the network is known to have reached.
    reached: Timestamp,
}

/// The transactions in which any of some accounts had a part, within a stretch of time.
#[derive(Clone)]
pub(super) struct Query<'a> {
    pub accounts: &'a [AccountId],
    pub times: RangeInclusive<Timestamp>,
}

impl<'a> History<'a> {
    pub fn new(mirror: &'a Mirror, patience: Duration) -> Self {
        Self { mirror, patience, reached: Timestamp::default() }
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + self.patience
    }

    /// The clock of a private network can be moved far ahead of this machine's.
    pub fn note_reached(&mut self, time: Timestamp) {
        self.reached = self.reached.max(time);
    }

    /// A time after every transaction so far.
    pub fn end_of_time(&self) -> Timestamp {
        Timestamp::now().max(self.reached) + CLOCK_MARGIN
    }

    /// Every successful creation that matches, among some rows of other kinds, oldest first. It may
    /// stop after `enough` creations. `newest_known` is when one of the accounts last did something.
    ///
    /// A list of creations alone could not be told from that of a replica which trails. So rows of
    /// every kind are read first, and must reach `newest_known`. Each later request overlaps the one
    /// before by a row, which it must show too.
    pub async fn creations(
        &self,
        query: &Query<'_>,
        newest_known: Option<Timestamp>,
        enough: usize,
    ) -> Result<Vec<Transaction>, Outage> {
        let from = *query.times.start();
        let mut query = query.clone();
        let mut known = newest_known;
        let mut found = BTreeMap::new();
        let mut oldest_creation = None;
        for _ in 0..MOST_UNFILTERED_PAGES {
            let (rows, is_all) = self.rows_reaching(&query, "", known, PAGE_ROWS).await?;
            oldest_creation = rows.iter().rfind(|row| is_creation(row)).map(time_of);
            known = rows.last().map(time_of);
            found.extend(rows.into_iter().map(|row| (time_of(&row), row)));
            let (Some(oldest), false) = (known, is_all) else {
                return Ok(found.into_values().collect());
            };
            query.times = from..=oldest_creation.unwrap_or(oldest);
            if oldest_creation.is_some() {
                break;
            }
        }

        let mut filter = "&result=success".to_owned();
        for kind in CREATIONS {
            filter += &format!("&transactiontype={kind}");
        }
        let (rows, _) = self.rows_reaching(&query, &filter, oldest_creation, enough).await?;
        found.extend(rows.into_iter().map(|row| (time_of(&row), row)));
        Ok(found.into_values().collect())
    }

    /// The newest rows that match, from one request.
    pub async fn newest(&self, query: &Query<'_>) -> Result<Vec<Transaction>, Outage> {
        let read = || async { Ok(self.page(&path(query, "")).await?.rows) };
        until_consistent(self.deadline(), read).await
    }

    /// Every row that matches, as far as the mirror shows them now.
    pub async fn all(&self, query: &Query<'_>) -> Result<Vec<Transaction>, Outage> {
        Ok(self.pages(path(query, ""), ALL_ROWS).await?.0)
    }

    /// Rows, newest first, of which one is no older than `known`; and whether they are all that match.
    async fn rows_reaching(
        &self,
        query: &Query<'_>,
        filter: &str,
        known: Option<Timestamp>,
        enough: usize,
    ) -> Result<(Vec<Transaction>, bool), Outage> {
        let read = || async move {
            let (rows, is_all) = self.pages(path(query, filter), enough).await?;
            if let Some(known) = known
                && rows.first().is_none_or(|newest| time_of(newest) + FAMILY_SPAN < known)
                && !self.only_touched(query.accounts, known).await?
            {
                return Err(Outage::Contradiction(format!(
                    "its list of transactions lacks the one at {known}"
                )));
            }
            Ok((rows, is_all))
        };
        until_consistent(self.deadline(), read).await
    }

    /// Whether the transaction at `time` moved no HBAR of `accounts`. A transfer of nothing can date
    /// an account's balance, and yet not be listed among the account's transactions.
    async fn only_touched(&self, accounts: &[AccountId], time: Timestamp) -> Result<bool, Outage> {
        let path = format!(
            "/transactions?limit={PAGE_ROWS}&timestamp=gte:{}&timestamp=lte:{}",
            time - FAMILY_SPAN,
            time + FAMILY_SPAN
        );
        let rows: Vec<Transaction> = self.page(&path).await?.rows;
        let has_part = |row: &Transaction| {
            accounts.iter().any(|&id| row.payer() == Some(id) || row.hbar_change(id) != Hbar::ZERO)
        };
        Ok(!rows.is_empty() && !rows.iter().any(has_part))
    }

    /// Follows `next` links until it has `enough` rows. Also returns whether the list ended.
    async fn pages<T: DeserializeOwned>(
        &self,
        mut path: String,
        enough: usize,
    ) -> Result<(Vec<T>, bool), Outage> {
        let mut rows = Vec::new();
        for _ in 0..MOST_PAGES {
            let page = self.page(&path).await?;
            rows.extend(page.rows);
            let Some(next) = page.links.next else { return Ok((rows, true)) };
            if rows.len() >= enough {
                return Ok((rows, false));
            }
            // Only the path is followed, so a link cannot lead to another host.
            let Some((_, next)) = next.split_once("/api/v1") else {
                return Err(Outage::Mirror("a `next` link leaves the API".to_owned()));
            };
            path = next.to_owned();
        }
        Err(Outage::Mirror(format!("a list goes on past {MOST_PAGES} pages")))
    }

    /// A mirror answers a search that matches nothing with an empty list, never with 404.
    async fn page<T: DeserializeOwned>(&self, path: &str) -> Result<Page<T>, Outage> {
        let reply = self.mirror.get_by(path, self.deadline()).await?;
        let route = path.split('?').next().unwrap_or(path);
        reply.body.ok_or_else(|| Outage::Contradiction(format!("it answers 404 for {route}")))
    }
}

pub(super) fn is_creation(row: &Transaction) -> bool {
    CREATIONS.contains(&row.kind) && row.result == Status::Success.as_str_name()
}

fn time_of(row: &Transaction) -> Timestamp {
    row.consensus_timestamp
}

fn path(query: &Query<'_>, filter: &str) -> String {
    // Starting up to a second early makes a URL which no cache has seen.
    let from = *query.times.start() - Duration::from_nanos(rand::random::<u64>() % 1_000_000_000);
    let mut path = format!(
        "/transactions?limit={PAGE_ROWS}{}{filter}&timestamp=lte:{}",
        account_filter(query.accounts),
        query.times.end()
    );
    // Without a bound the mirror stops at its first transaction. With 0 it would page back to 1970.
    if from > Timestamp::default() {
        path += &format!("&timestamp=gte:{from}");
    }
    path
}
