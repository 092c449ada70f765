//! [`Ledger`] for one run on a real network.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use assay_chain::fees::Quote;
use assay_ledger::{
    AccountFacts, AccountId, Actor, ActorSpec, Fees, Hbar, Ledger, Locator, Movement, Outage,
    Outcome, PendingAirdrop, RunId, Status, Submission, Sweep, Terms, TokenId, TopicEntry, TopicId,
    TransactionId, recruit,
};
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::budget::{Budget, Denial, Grant};
use crate::delivery::deliver;
use crate::journal::{Journal, Sent};
use crate::mirror::{Mirror, Readers, replies};
use crate::retry::sleep;
use crate::signer::Signer;
use crate::sweep::{self, Sweeper};
use crate::{Session, locked};

/// Each transaction on its way polls a node about eight times a second.
const TRANSACTIONS_AT_ONCE: usize = 32;
/// Each row that is awaited polls the mirror about five times a second.
const ROWS_AT_ONCE: usize = 8;
const BUDGET_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub struct TestnetLedger {
    id: RunId,
    shared: Arc<Shared>,
    /// Each transaction is sent by a task of its own, so one that is on its way when the run is
    /// interrupted is still settled, and what it created is still swept.
    sending: TaskTracker,
    confirming: tokio::sync::Mutex<()>,
}

#[derive(Debug)]
struct Shared {
    signer: Signer,
    journal: Mutex<Journal>,
    stop: CancellationToken,
}

impl TestnetLedger {
    /// Apart from its sweep, the run takes no more than `most` from the operator.
    pub fn new(session: Arc<Session>, most: Hbar) -> Self {
        let journal = Mutex::new(Journal::new(Budget::new(most)));
        Self {
            id: RunId::random(),
            shared: Arc::new(Shared {
                signer: Signer::new(session),
                journal,
                stop: CancellationToken::new(),
            }),
            sending: TaskTracker::new(),
            confirming: tokio::sync::Mutex::default(),
        }
    }

    fn session(&self) -> &Session {
        &self.shared.signer.session
    }

    fn journal(&self) -> MutexGuard<'_, Journal> {
        locked(&self.shared.journal)
    }

    async fn send(&self, submission: Submission) -> Result<Outcome, Outage> {
        let share = Quote::for_account(&submission, self.session().rate, self.operator().id);
        let list_price = self.shared.signer.list_price(&submission);
        let fee_cap = self.shared.signer.fee_cap(list_price);
        let grant = self.grant(share, fee_cap).await?;
        let shared = self.shared.clone();
        let task = self.sending.spawn(async move {
            let result = deliver(&shared.signer, &submission, grant.fee_cap, &shared.stop).await;
            if result.as_ref().is_ok_and(|outcome| outcome.receipt.is_some()) {
                *locked(&shared.signer.session.operator_balance) -= grant.expected;
            }
            locked(&shared.journal).record(Sent { submission, list_price, grant }, &result);
            result
        });
        match task.await.unwrap_or_else(|error| Err(Outage::Node(error.to_string()))) {
            Err(Outage::FeeTooHigh) if grant.fee_cap < fee_cap => {
                Err(Outage::OverBudget(self.journal().budget.most))
            }
            result => result,
        }
    }

    /// Near the cap, it first waits to learn what the earlier transactions really cost.
    async fn grant(&self, share: Quote, fee_cap: Hbar) -> Result<Grant, Outage> {
        loop {
            let answer = self.journal().budget.grant(share, fee_cap);
            match answer {
                Ok(grant) => return Ok(grant),
                Err(Denial::Never) => return Err(Outage::OverBudget(self.journal().budget.most)),
                Err(Denial::NotYet) => self.confirm().await?,
            }
            sleep(BUDGET_INTERVAL).await;
        }
    }

    async fn confirm_one(
        &self,
        transaction: TransactionId,
        status: Status,
    ) -> Result<Vec<replies::Transaction>, Outage> {
        let rows = self.session().mirror.await_rows(transaction, status).await?;
        let saved = self.journal().confirm(transaction, &rows, self.operator().id);
        *locked(&self.session().operator_balance) += saved;
        Ok(rows)
    }

    async fn confirm_all(&self) -> Result<(), Outage> {
        let _only_one = self.confirming.lock().await;
        let due = self.journal().unconfirmed();
        let rows =
            stream::iter(due).map(|(transaction, status)| self.confirm_one(transaction, status));
        rows.buffer_unordered(ROWS_AT_ONCE).map_ok(drop).try_collect().await
    }

    async fn unless_stopped<T>(
        &self,
        wait: impl Future<Output = Result<T, Outage>>,
    ) -> Result<T, Outage> {
        self.shared.stop.run_until_cancelled(wait).await.unwrap_or(Err(Outage::Stopped))
    }

    /// The mirror once it has caught up, and who else may have read about `entity` there.
    async fn mirror_for(&self, entity: u64) -> Result<(&Mirror, Readers), Outage> {
        self.confirm().await?;
        Ok((&self.session().mirror, self.journal().readers_of(entity)))
    }
}

#[async_trait]
impl Ledger for TestnetLedger {
    fn operator(&self) -> &Actor {
        &self.session().operator
    }

    fn terms(&self) -> Option<Terms> {
        let (rate, operator_balance) =
            (self.session().rate, *locked(&self.session().operator_balance));
        Some(Terms {
            rate,
            operator: self.operator().id,
            operator_balance,
            sweep_fee: rate.convert(sweep::MOST_PER_HOLDER),
        })
    }

    fn overlap(&self) -> usize {
        TRANSACTIONS_AT_ONCE
    }

    fn fees(&self) -> Fees {
        let (run, sweep) = (self.journal().fees(), self.shared.signer.sweep_fees());
        Fees { total: run.total + sweep, at_list_price: run.at_list_price + sweep }
    }

    async fn provision(&self, specs: &[ActorSpec]) -> Result<Vec<Actor>, Outage> {
        let mut recruits = recruit(specs, self.id, self.operator(), &self.session().operator_key);
        recruits
            .iter_mut()
            .filter_map(|it| it.secret.take())
            .for_each(|key| self.shared.signer.add(key));
        let creations = recruits.into_iter().map(async |recruit| {
            let outcome = self.send(recruit.creation.clone()).await?;
            Ok(recruit.enrolled_as(outcome.created_account()?))
        });
        stream::iter(creations.collect::<Vec<_>>())
            .buffered(TRANSACTIONS_AT_ONCE)
            .try_collect()
            .await
    }

    async fn submit(&self, submission: &Submission) -> Result<Outcome, Outage> {
        self.send(submission.clone()).await
    }

    fn quote(&self, submission: &Submission) -> Hbar {
        Quote::of(submission, self.session().rate).total()
    }

    async fn confirm(&self) -> Result<(), Outage> {
        self.unless_stopped(self.confirm_all()).await
    }

    async fn account(&self, account: Locator) -> Result<Option<AccountFacts>, Outage> {
        let number = if let Locator::Id(id) = account { id.0 } else { 0 };
        let (mirror, readers) = self.mirror_for(number).await?;
        let account = mirror.account(account, readers).await?;
        Ok(account.map(|it| AccountFacts {
            id: it.account,
            balance: it.hbar(),
            evm_address: it.address(),
        }))
    }

    async fn token_exists(&self, token: TokenId) -> Result<bool, Outage> {
        Ok(self.mirror_for(token.0).await?.0.token(token).await?.is_some())
    }

    async fn token_balance(
        &self,
        account: AccountId,
        token: TokenId,
    ) -> Result<Option<i64>, Outage> {
        let (mirror, readers) = self.mirror_for(account.0).await?;
        let holdings = mirror.holdings(account, Some(token), readers).await?;
        Ok(holdings.iter().find(|holding| holding.token_id == token).map(|holding| holding.balance))
    }

    async fn pending_airdrops(
        &self,
        receiver: AccountId,
        token: TokenId,
    ) -> Result<Vec<PendingAirdrop>, Outage> {
        let (mirror, readers) = self.mirror_for(receiver.0).await?;
        let rows = mirror.pending_airdrops(receiver, readers).await?;
        let rows = rows.into_iter().filter(|row| row.token_id == token);
        Ok(rows
            .filter_map(|row| Some(PendingAirdrop { sender: row.sender_id, amount: row.amount? }))
            .collect())
    }

    async fn topic_entries(
        &self,
        topic: TopicId,
        below: Option<u64>,
    ) -> Result<Option<Vec<TopicEntry>>, Outage> {
        let (mirror, readers) = self.mirror_for(topic.0).await?;
        mirror.topic_entries(topic, below, readers).await
    }

    async fn movements(&self, transaction: TransactionId) -> Result<Vec<Movement>, Outage> {
        let unconfirmed = self.journal().unconfirmed_status(transaction);
        let rows = match unconfirmed {
            Some(status) => self.unless_stopped(self.confirm_one(transaction, status)).await?,
            None => {
                self.session().mirror.transaction(transaction, self.session().deadline()).await?
            }
        };
        if rows.is_empty() {
            return Err(Outage::MirrorBehind(transaction));
        }
        Ok(rows.iter().flat_map(|row| row.movements(transaction.payer)).collect())
    }

    fn stop(&self) {
        self.shared.stop.cancel();
    }

    fn begin_sweep(&self, spared: HashSet<AccountId>) {
        let shared = self.shared.clone();
        let (mut holders, own_tokens) = {
            let journal = self.journal();
            (journal.holders.clone(), journal.tokens.clone())
        };
        self.sending.spawn(async move {
            Sweeper::new(&shared.signer, &own_tokens, None)
                .return_all_hbar(&mut holders, &spared)
                .await;
            locked(&shared.journal).holders = holders;
        });
    }

    async fn sweep(&self) -> Option<Sweep> {
        self.stop();
        self.sending.close();
        self.sending.wait().await;
        let (holders, own_tokens, latest, unsettled) = {
            let journal = self.journal();
            (
                journal.holders.clone(),
                journal.tokens.clone(),
                journal.latest,
                journal.unsettled_creations,
            )
        };
        let sweeper = Sweeper::new(&self.shared.signer, &own_tokens, latest);
        // The mirror tells the true fees if it can meanwhile, but the sweep never waits for it.
        let learn_fees = async {
            _ = self.confirm_all().await;
            std::future::pending().await
        };
        let accounts = tokio::select! {
            accounts = sweeper.sweep(holders) => accounts,
            never = learn_fees => never,
        };
        Some(Sweep { run_id: self.id, accounts, unsettled })
    }
}
