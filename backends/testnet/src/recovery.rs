//! Finds what unfinished runs still hold, from the operator's key and the mirror alone.
//!
//! Each actor's creation carries a [`RunMemo`]. Only those that the operator paid for are believed,
//! and only an account that the run's keys control is ever touched.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use assay_ledger::{
    AccountId, Curve, Hbar, Outage, PublicKey, RunId, RunMemo, SigningKey, Submission, Sweep,
    Timestamp, TokenId, TransactionKind, is_satisfied,
};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::Session;
use crate::mirror::replies::{Account, Transaction};
use crate::mirror::{Mirror, PAGE, Readers};
use crate::signer::Signer;
use crate::sweep::{Holder, Sweeper};

/// Under a page's worth, so that one request answers for all of them.
const IDS_PER_REQUEST: usize = 90;
const RUNS_AT_ONCE: usize = 8;
/// A list of accounts shows no more of each one's tokens.
const LISTED_TOKENS: usize = 50;

#[derive(Clone, Copy, Debug)]
pub enum Search {
    All,
    /// The newest hundred or so actors.
    Recent,
    Run(RunId),
}

/// A run that still holds something.
#[derive(Debug)]
pub struct Leftover {
    pub run: RunId,
    pub hbar: Hbar,
    /// When any of its accounts last paid or received something.
    pub last_active: Timestamp,
    holders: Vec<Holder>,
    own_tokens: HashMap<TokenId, AccountId>,
    keys: Vec<SigningKey>,
}

impl Leftover {
    pub fn accounts(&self) -> impl ExactSizeIterator<Item = AccountId> {
        self.holders.iter().map(|holder| holder.id)
    }
}

#[derive(Debug)]
pub struct Recovery {
    signer: Signer,
}

impl Recovery {
    pub fn new(session: Arc<Session>) -> Self {
        Self { signer: Signer::new(session) }
    }

    pub fn fees(&self) -> Hbar {
        self.signer.sweep_fees()
    }

    /// Returns once the mirror shows all that has happened so far.
    /// An operator that cannot pay for it has to do without.
    pub async fn catch_up(&self) -> Result<(), Outage> {
        let (operator, no_tokens) = (&self.signer.session.operator, HashMap::new());

        let sweeper = Sweeper::new(&self.signer, &no_tokens, None);
        sweeper.send(Submission::marker(operator)).await?;
        sweeper.await_mirror().await
    }

    /// Oldest first. It only reads.
    pub async fn find(&self, search: Search) -> Result<Vec<Leftover>, Outage> {
        let mut runs: BTreeMap<RunId, (RunMemo, Vec<AccountId>)> = BTreeMap::new();
        for row in
            self.creations(self.operator(), TransactionKind::CryptoCreateAccount, search).await?
        {
            let memo = std::str::from_utf8(&row.memo)
                .ok()
                .filter(|_| row.is_decisive() && row.payer() == Some(self.operator()))
                .and_then(RunMemo::parse);
            let memo = memo.filter(|memo| !matches!(search, Search::Run(run) if run != memo.run));
            if let Some((memo, actor)) = memo.zip(row.entity_id) {
                runs.entry(memo.run).or_insert((memo, Vec::new())).1.push(actor);
            }
        }
        let actors: Vec<_> = runs.values().flat_map(|(_, actors)| actors).copied().collect();
        let live = self.live_accounts(&actors).await?;
        let by_operator = match runs.values().any(|(memo, _)| memo.contracts) {
            true => self.contracts_paid_by(self.operator(), search).await?,
            false => Vec::new(),
        };
        let each =
            runs.values().map(|(memo, actors)| self.examine(*memo, actors, &live, &by_operator));
        let found: Vec<_> = stream::iter(each).buffered(RUNS_AT_ONCE).try_collect().await?;
        let mut found: Vec<Leftover> = found.into_iter().flatten().collect();
        found.sort_unstable_by_key(|leftover| leftover.last_active);
        Ok(found)
    }

    pub async fn sweep(&self, leftover: Leftover) -> Sweep {
        leftover.keys.into_iter().for_each(|key| self.signer.add(key));
        let accounts =
            Sweeper::new(&self.signer, &leftover.own_tokens, None).sweep(leftover.holders).await;
        Sweep { run_id: leftover.run, accounts, unsettled: 0 }
    }

    async fn examine(
        &self,
        memo: RunMemo,
        actors: &[AccountId],
        live: &HashMap<AccountId, Account>,
        by_operator: &[Account],
    ) -> Result<Option<Leftover>, Outage> {
        let mut by_actors = Vec::new();
        for &actor in actors.iter().filter(|_| memo.contracts) {
            by_actors.extend(self.contracts_paid_by(actor, Search::All).await?);
        }
        let contracts = by_actors.iter().chain(by_operator).filter(|_| memo.contracts);
        let accounts = actors.iter().filter_map(|actor| live.get(actor));
        let mut candidates: Vec<_> =
            accounts.map(|it| (it, false)).chain(contracts.map(|it| (it, true))).collect();
        if candidates.iter().all(|(it, _)| !holds_something(it, &HashMap::new())) {
            return Ok(None);
        }

        let keys = self.derive_keys(memo);
        let known: HashSet<PublicKey> = keys.iter().map(SigningKey::public).collect();
        let is_controlled = |(account, is_contract): &(&Account, bool)| {
            // An actor may have been given the operator's key, but so may any contract of the user's own.
            let signs = |key: &PublicKey| {
                known.contains(key)
                    || (!is_contract && *key == self.signer.session.operator_key.public())
            };
            account.key().is_some_and(|key| is_satisfied(&key, &signs))
        };
        candidates.retain(|candidate| !candidate.1 || is_controlled(candidate));
        let own_tokens =
            self.own_tokens(&candidates.iter().map(|it| it.0).collect::<Vec<_>>()).await?;
        candidates.retain(|it| is_controlled(it) && holds_something(it.0, &own_tokens));
        if candidates.is_empty() {
            return Ok(None);
        }
        let hbar = candidates.iter().map(|(account, _)| account.hbar()).sum();
        let holders = candidates
            .iter()
            .map(|(it, is_contract)| Holder::new(it.account, *is_contract))
            .collect();
        let last_active = self.last_activity(actors).await?;
        Ok(Some(Leftover { run: memo.run, hbar, last_active, holders, own_tokens, keys }))
    }

    /// The memo does not say which curve each actor has.
    fn derive_keys(&self, memo: RunMemo) -> Vec<SigningKey> {
        let operator = &self.signer.session.operator_key;
        let both = |index| {
            [Curve::Ecdsa, Curve::Ed25519].map(|curve| memo.run.derive(operator, index, curve))
        };
        (0..memo.keys).flat_map(both).collect()
    }

    /// Those of the tokens held that are worth nothing: they are deleted, or their treasury is one of `accounts`.
    async fn own_tokens(
        &self,
        accounts: &[&Account],
    ) -> Result<HashMap<TokenId, AccountId>, Outage> {
        let ids: HashSet<_> = accounts.iter().map(|account| account.account).collect();
        let held: HashSet<_> =
            accounts.iter().flat_map(|it| &it.balance.tokens).map(|it| it.token_id).collect();
        let mut own = HashMap::new();
        for token in held {
            let found = self.mirror().token(token, Readers::ThisRun).await?;
            let worthless = found
                .filter(|it| it.deleted == Some(true) || ids.contains(&it.treasury_account_id));
            own.extend(worthless.map(|it| (token, it.treasury_account_id)));
        }
        Ok(own)
    }

    async fn last_activity(&self, accounts: &[AccountId]) -> Result<Timestamp, Outage> {
        let mut newest = Timestamp::default();
        for account in accounts {
            let path = format!("/transactions?account.id={account}&limit=1&{}", up_to_now());
            let (rows, _) =
                self.mirror().first_pages::<Transaction>(&path, Readers::ThisRun, 1).await?;
            newest = rows.iter().map(|row| row.consensus_timestamp).fold(newest, Timestamp::max);
        }
        Ok(newest)
    }

    async fn contracts_paid_by(
        &self,
        payer: AccountId,
        search: Search,
    ) -> Result<Vec<Account>, Outage> {
        let rows = self.creations(payer, TransactionKind::ContractCreateInstance, search).await?;
        let ids: Vec<_> = rows.iter().filter_map(|row| row.entity_id).collect();
        Ok(self.live_accounts(&ids).await?.into_values().collect())
    }

    /// The transactions of one type, children too, that succeeded and that `payer` had a part in, newest first.
    async fn creations(
        &self,
        payer: AccountId,
        kind: TransactionKind,
        search: Search,
    ) -> Result<Vec<Transaction>, Outage> {
        let path = format!(
            "/transactions?account.id={payer}&transactiontype={kind}&result=success&{PAGE}&{}",
            up_to_now()
        );
        let mut rows: Vec<Transaction> = match search {
            Search::Recent => self.mirror().first_pages(&path, Readers::ThisRun, 1).await?.0,
            Search::All | Search::Run(_) => self.mirror().list(&path, Readers::ThisRun).await?,
        };
        rows.retain(|row| row.kind == kind);
        Ok(rows)
    }

    async fn live_accounts(
        &self,
        ids: &[AccountId],
    ) -> Result<HashMap<AccountId, Account>, Outage> {
        let mut live = HashMap::new();
        for ids in ids.chunks(IDS_PER_REQUEST) {
            let filters: String = ids.iter().map(|id| format!("&account.id={id}")).collect();
            // A bound that every account meets, and that makes a URL which no cache has seen.
            let bound = (Hbar::SUPPLY + Hbar(rand::random::<u32>().into())).0;
            let path = format!("/accounts?{PAGE}&account.balance=lte:{bound}{filters}");
            let accounts: Vec<Account> = self.mirror().list(&path, Readers::ThisRun).await?;
            live.extend(
                accounts
                    .into_iter()
                    .filter(|it| it.deleted != Some(true))
                    .map(|it| (it.account, it)),
            );
        }
        Ok(live)
    }

    fn mirror(&self) -> &Mirror {
        &self.signer.session.mirror
    }

    fn operator(&self) -> AccountId {
        self.signer.session.operator.id
    }
}

/// A filter that leaves nothing out, and that makes a URL which no cache has seen.
fn up_to_now() -> String {
    format!("timestamp=lt:{}", Timestamp::now() + Duration::from_secs(60))
}

fn holds_something(account: &Account, worthless: &HashMap<TokenId, AccountId>) -> bool {
    let tokens = &account.balance.tokens;
    account.hbar() > Hbar::ZERO
        || tokens.len() >= LISTED_TOKENS
        || tokens.iter().any(|it| it.balance > 0 && !worthless.contains_key(&it.token_id))
}
