//! What one run still holds that is worth recovering.

use std::collections::{BTreeSet, HashMap, HashSet};

use assay_ledger::{
    AccountId, Hbar, Outage, PublicKey, RunId, RunMemo, ScheduleId, Timestamp, TokenId,
};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::history::{History, Query};
use super::runs::Run;
use crate::mirror::replies::Holding;
use crate::sweep::Holder;
use crate::sweep::holdings::{self, ACCOUNTS_PER_REQUEST};

const TOKENS_AT_ONCE: usize = 8;

/// A run that still holds something, or has a schedule that is still to run.
#[derive(Debug)]
pub struct Leftover {
    pub run: RunId,
    pub hbar: Hbar,
    /// The accounts that hold something and that none of the run's keys opens, with their HBAR.
    pub locked: Vec<(AccountId, Hbar)>,
    /// When any of its accounts last paid or received something.
    pub last_active: Timestamp,
    pub(super) memo: RunMemo,
    /// The accounts and contracts to sweep.
    pub(super) holders: Vec<Holder>,
    /// Those, and the ones that hold nothing.
    pub(super) all_accounts: HashSet<AccountId>,
    /// The tokens that are worth nothing to the operator, and their treasuries.
    pub(super) own_tokens: HashMap<TokenId, AccountId>,
    pub(super) schedules: Vec<(ScheduleId, Vec<PublicKey>)>,
}

impl Leftover {
    pub fn accounts(&self) -> impl ExactSizeIterator<Item = AccountId> {
        self.holders.iter().map(|holder| holder.id)
    }

    pub fn schedules(&self) -> impl ExactSizeIterator<Item = ScheduleId> {
        self.schedules.iter().map(|(id, _)| *id)
    }

    /// `None` if the run has nothing left.
    pub(super) async fn of(run: &Run<'_>, history: &History<'_>) -> Result<Option<Self>, Outage> {
        let mut tokens = Vec::new();
        for member in &run.members {
            let held = holdings::tokens(history.mirror, &member.account, history.deadline());
            tokens.push(held.await?);
        }
        let all_accounts = run.members.iter().map(|member| member.account.account).collect();
        let hbar: Hbar = run.members.iter().map(|member| member.account.hbar()).sum();
        let own_tokens = own_tokens(history, &all_accounts, &tokens, hbar).await?;

        let mut holders = Vec::new();
        let mut locked = Vec::new();
        for (member, tokens) in run.members.iter().zip(&tokens) {
            let account = &member.account;
            let is_worth_returning =
                |it: &Holding| it.balance > 0 && !own_tokens.contains_key(&it.token_id);
            let holds_something =
                account.hbar() > Hbar::ZERO || tokens.iter().any(is_worth_returning);
            if holds_something && !account.key().is_some_and(|key| run.opens(&key)) {
                locked.push((account.account, account.hbar()));
            }
            // A schedule could pay any of them.
            if holds_something || !run.schedules.is_empty() {
                holders.push(Holder::new(account.account, member.is_contract));
            }
        }
        if holders.is_empty() && run.schedules.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self {
            run: run.memo.run,
            hbar,
            locked,
            last_active: last_activity(run, history).await?,
            memo: run.memo,
            holders,
            all_accounts,
            own_tokens,
            schedules: run.schedules.clone(),
        }))
    }
}

/// The tokens that are worth nothing: they are deleted, or their treasury is one of `accounts`.
async fn own_tokens(
    history: &History<'_>,
    accounts: &HashSet<AccountId>,
    tokens: &[Vec<Holding>],
    hbar: Hbar,
) -> Result<HashMap<TokenId, AccountId>, Outage> {
    let mut ids = BTreeSet::new();
    for holding in tokens.iter().flatten() {
        // Even a treasury that holds none of its token cannot be deleted, so a sweep wants to know.
        if holding.balance > 0 || hbar > Hbar::ZERO {
            ids.insert(holding.token_id);
        }
    }
    let reads = stream::iter(ids.clone())
        .map(|id| holdings::token(history.mirror, id, history.deadline()))
        .buffered(TOKENS_AT_ONCE);
    let found: Vec<_> = reads.try_collect().await?;

    let mut own = HashMap::new();
    for (id, token) in ids.into_iter().zip(found) {
        if token.deleted == Some(true) || accounts.contains(&token.treasury_account_id) {
            own.insert(id, token.treasury_account_id);
        }
    }
    Ok(own)
}

/// The balances say when HBAR last moved, so an empty list cannot make a live run look idle.
async fn last_activity(run: &Run<'_>, history: &History<'_>) -> Result<Timestamp, Outage> {
    let accounts = run.members.iter().map(|member| &member.account);
    let ids: Vec<_> = accounts.clone().map(|account| account.account).collect();
    let moves = accounts.filter_map(|account| account.balance.timestamp);
    let mut newest = moves.fold(run.started, Timestamp::max);
    for batch in ids.chunks(ACCOUNTS_PER_REQUEST) {
        let query = Query { accounts: batch, times: newest..=history.end_of_time() };
        for row in history.newest(&query).await? {
            newest = newest.max(row.consensus_timestamp);
        }
    }
    Ok(newest)
}
