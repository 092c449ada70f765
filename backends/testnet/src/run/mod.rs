//! [`Ledger`] for one run on a real network.

mod confirm;
mod doubts;
mod reads;
mod records;
mod schedules;

use std::collections::HashSet;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use assay_chain::fees::Quote;
use assay_ledger::proto::transaction_body::Data;
use assay_ledger::*;
use futures_util::future::{Either, select};
use futures_util::{StreamExt, TryStreamExt, stream};
use secrecy::SecretString;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::confirm::Shown;
use self::records::Schedules;
use crate::budget::{Budget, Denial, Grant};
use crate::delivery::{self, deliver};
use crate::journal::{Journal, Sent};
use crate::known::Known;
use crate::mirror::{Mirror, Readers};
use crate::retry::sleep;
use crate::signer::Signer;
use crate::sweep::{self, Sweeper};
use crate::{Session, custom_fees};

/// Each transaction on its way polls a node about eight times a second.
const TRANSACTIONS_AT_ONCE: usize = 32;
/// Between two reads of the same thing, so that the second is not of the same moment.
const REREAD_PAUSE: Duration = Duration::from_millis(500);
const SCHEDULE_PATIENCE: Duration = Duration::from_secs(5);
const BUDGET_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub struct TestnetLedger {
    id: RunId,
    shared: Arc<Shared>,
    /// Each transaction is sent by a task of its own, so one that is on its way when the run is
    /// interrupted is still settled, and what it created is still swept.
    sending: TaskTracker,
    confirming: tokio::sync::Mutex<()>,
    confirming_refusals: tokio::sync::Mutex<()>,
    shown: Mutex<Shown>,
    known: Mutex<Known>,
    schedules: Mutex<Schedules>,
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
        let mut known = Known::default();
        known.note_address(session.operator.id, session.operator.evm_address);
        Self {
            id: RunId::random(),
            shared: Arc::new(Shared {
                signer: Signer::new(session),
                journal,
                stop: CancellationToken::new(),
            }),
            sending: TaskTracker::new(),
            confirming: tokio::sync::Mutex::default(),
            confirming_refusals: tokio::sync::Mutex::default(),
            shown: Mutex::default(),
            known: Mutex::new(known),
            schedules: Mutex::default(),
        }
    }

    fn session(&self) -> &Session {
        &self.shared.signer.session
    }

    fn journal(&self) -> MutexGuard<'_, Journal> {
        locked(&self.shared.journal)
    }

    fn mirror(&self) -> &Mirror {
        &self.session().mirror
    }

    fn shown(&self) -> MutexGuard<'_, Shown> {
        locked(&self.shown)
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        locked(&self.known)
    }

    fn schedules(&self) -> MutexGuard<'_, Schedules> {
        locked(&self.schedules)
    }

    async fn send(&self, submission: Submission) -> Result<Outcome, Outage> {
        let (session, operator) = (self.session(), self.operator().id);
        let share_of = |part: &Submission| Quote::for_account(part, session.rate, operator);
        let is_outside = |entity| self.journal().readers_of(entity) == Readers::Anyone;
        let custom_fees =
            custom_fees::most_hbar(&session.mirror, &submission, operator, is_outside);
        let custom_fees = self.unless_stopped(custom_fees).await?;
        let mut share = share_of(&submission);
        share.outlay += custom_fees;
        let deferred = match (&submission.data, submission.inner.first()) {
            (Data::ScheduleCreate(_), Some(scheduled)) => share_of(scheduled).total() + custom_fees,
            _ => Hbar::ZERO,
        };

        let list_price = self.shared.signer.list_price(&submission);
        let fee_cap = self.shared.signer.fee_cap(list_price);
        let grant = self.grant(share, fee_cap).await?;
        let (shared, at) = (self.shared.clone(), Instant::now());
        let task = self.sending.spawn(async move {
            let result = deliver(&shared.signer, &submission, grant.fee_cap, &shared.stop).await;
            if result.as_ref().is_ok_and(|outcome| outcome.receipt.is_some()) {
                *locked(&shared.signer.session.operator_balance) -= grant.expected;
            }
            locked(&shared.journal)
                .record(Sent { submission, at, list_price, grant, deferred }, &result);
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
                Err(Denial::NotYet) => self.unless_stopped(self.confirm_all()).await?,
            }
            sleep(BUDGET_INTERVAL).await;
        }
    }

    async fn send_marker(&self) -> Result<Outcome, Outage> {
        let outcome = self.send(Submission::marker(self.operator())).await?;
        outcome.receipt.map(|_| outcome).ok_or(Outage::OperatorOutOfFunds)
    }

    async fn unless_stopped<T>(
        &self,
        wait: impl Future<Output = Result<T, Outage>>,
    ) -> Result<T, Outage> {
        self.shared.stop.run_until_cancelled(wait).await.unwrap_or(Err(Outage::Stopped))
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

    fn taken(&self) -> Hbar {
        self.journal().budget.taken() + self.shared.signer.sweep_fees()
    }

    fn run_id(&self) -> Option<RunId> {
        Some(self.id)
    }

    async fn provision(&self, specs: &[ActorSpec]) -> Result<Vec<Actor>, Outage> {
        let (recruits, secrets) =
            recruit(specs, self.id, self.operator(), &self.session().operator_key);
        secrets.into_iter().for_each(|key| self.shared.signer.add(key));
        let creations = recruits.into_iter().map(async |recruit| {
            let outcome = self.send(recruit.creation.clone()).await?;
            let actor = recruit.enrolled_as(outcome.created_account()?);
            self.known().note_address(actor.id, actor.evm_address);
            Ok(actor)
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

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn wait(&self, duration: Duration) -> Result<(), Outage> {
        let until = self.now() + duration;
        let wait = async {
            sleep(duration).await;
            self.outwait_schedules(until).await
        };
        self.unless_stopped(wait).await
    }

    async fn confirm(&self) -> Result<(), Outage> {
        self.unless_stopped(self.confirm_everything()).await
    }

    async fn refresh(&self) -> bool {
        sleep(REREAD_PAUSE).await;
        self.mirror().forget_replies();
        true
    }

    async fn account(&self, account: Locator) -> Result<Option<AccountFacts>, Outage> {
        let account = self.confirmed(self.read_account(account)).await?;
        Ok(account.map(|it| AccountFacts {
            id: it.account,
            balance: it.hbar(),
            evm_address: it.address(),
            key: it.key(),
            deleted: it.deleted == Some(true),
        }))
    }

    async fn token(&self, token: TokenId) -> Result<Option<TokenFacts>, Outage> {
        Ok(self.confirmed(self.read_token(token)).await?.map(TokenFacts::from))
    }

    async fn relation(
        &self,
        account: AccountId,
        token: TokenId,
    ) -> Result<Option<RelationFacts>, Outage> {
        let relation = self.confirmed(self.read_relation(account, token)).await?;
        Ok(relation.as_ref().map(RelationFacts::from))
    }

    async fn nft_owner(&self, nft: NftId) -> Result<Option<AccountId>, Outage> {
        Ok(self.confirmed(self.read_nft(nft)).await?.and_then(|nft| nft.account_id))
    }

    async fn allowance(
        &self,
        owner: AccountId,
        spender: AccountId,
        asset: Asset,
    ) -> Result<i64, Outage> {
        self.confirmed(self.read_allowance(owner, spender, asset)).await
    }

    async fn schedule(&self, schedule: ScheduleId) -> Result<Option<ScheduleFacts>, Outage> {
        self.confirmed(self.read_schedule(schedule)).await
    }

    async fn pending_airdrops(
        &self,
        receiver: AccountId,
        token: TokenId,
    ) -> Result<Vec<PendingAirdrop>, Outage> {
        let rows = self.confirmed(self.read_airdrops(receiver, token)).await?;
        let pending = rows.into_iter().map(|row| PendingAirdrop {
            sender: row.sender_id,
            amount: if row.serial().is_some() { 1 } else { row.amount.unwrap_or(0) },
            serial: row.serial(),
        });
        Ok(pending.collect())
    }

    async fn topic_entries(
        &self,
        topic: TopicId,
        below: Option<u64>,
    ) -> Result<Option<Vec<TopicEntry>>, Outage> {
        self.confirmed(self.read_topic(topic, below)).await
    }

    async fn record(&self, transaction: TransactionId) -> Result<Record, Outage> {
        self.unless_stopped(self.read_record(transaction)).await
    }

    async fn records_after(
        &self,
        after: Timestamp,
        matters: &(dyn Fn(u64) -> bool + Sync),
    ) -> Result<Records, Outage> {
        self.confirmed(self.read_records(after, matters)).await
    }

    fn adopt(&self, record: &Record) {
        self.journal().adopt(record);
    }

    async fn calls(&self, transaction: TransactionId) -> Result<Vec<EvmCall>, Outage> {
        self.confirmed(self.mirror().calls(transaction)).await
    }

    async fn read_contract(&self, read: &ContractRead) -> Result<(Status, Vec<u8>), Outage> {
        self.confirmed(self.read_call(read)).await
    }

    async fn logs(&self, emitter: ContractId, after: Timestamp) -> Result<Vec<EventLog>, Outage> {
        self.confirmed(self.read_logs(emitter, after)).await
    }

    async fn has_code(&self, contract: ContractId) -> Result<bool, Outage> {
        self.confirmed(self.read_has_code(contract)).await
    }

    async fn has_free_slot(&self, account: AccountId) -> Result<bool, Outage> {
        let readers = self.journal().readers_of(account.0);
        let found = self.confirmed(self.read_account(account.into())).await?;
        Ok(match found.and_then(|it| it.max_automatic_token_associations).unwrap_or(0) {
            slots @ ..=0 => slots < 0,
            slots => {
                let relations = self.mirror().relations(account, None, readers).await?;
                relations.iter().filter(|it| RelationFacts::from(*it).automatic).count()
                    < slots as usize
            }
        })
    }

    fn endpoints(&self) -> Option<Endpoints> {
        Some(self.session().endpoints())
    }

    fn nodes(&self) -> Vec<AccountId> {
        self.session().nodes.all().iter().map(|node| node.address.account).collect()
    }

    fn sign(&self, key: &PublicKey, body: &[u8]) -> Option<proto::SignaturePair> {
        self.shared.signer.sign_with(key, body)
    }

    fn lend_key(&self, key: &PublicKey) -> Option<SecretString> {
        self.shared.signer.lend(key)
    }

    async fn mark(&self) -> Result<Timestamp, Outage> {
        let marker = self.send_marker().await?;
        let family = self.confirmed(self.family_of(marker.transaction)).await?;
        Ok(family.own.consensus_timestamp)
    }

    async fn relay(&self, copies: &[NodeCopy]) -> Result<Outcome, Outage> {
        delivery::relay(&self.shared.signer, copies).await
    }

    fn stop(&self) {
        self.shared.stop.cancel();
        self.shared.signer.patience.cut_short();
    }

    fn begin_sweep(&self, spared: HashSet<AccountId>) {
        if !self.timed_schedules().is_empty() {
            return;
        }
        let shared = self.shared.clone();
        let (mut holders, own_tokens) = {
            let journal = self.journal();
            (journal.holders.clone(), journal.tokens.clone())
        };
        self.sending.spawn(async move {
            Sweeper::new(&shared.signer, &own_tokens, None)
                .return_all_hbar(&mut holders, &spared)
                .await;
            // The journal may have gained holders meanwhile.
            locked(&shared.journal).holders[..holders.len()].clone_from_slice(&holders);
        });
    }

    async fn sweep(&self) -> Option<Sweep> {
        self.shared.stop.cancel();
        self.sending.close();
        self.sending.wait().await;
        let (holders, own_tokens, latest) = {
            let journal = self.journal();
            (journal.holders.clone(), journal.tokens.clone(), journal.latest)
        };
        let mut sweeper = Sweeper::new(&self.shared.signer, &own_tokens, latest);
        let schedules = self.journal().schedules.clone();
        if self.journal().has_unseen_tokens {
            sweeper.unseen_treasuries = holders.iter().map(|holder| holder.id).collect();
        }
        let sweep = async {
            sweeper.delete_schedules(self.timed_schedules()).await;
            let known = holders.len();
            let mut swept = sweeper.sweep(holders).await;
            // Only the mirror knows what a scheduled call created.
            if schedules.values().any(|it| it.runs_code && !it.is_over) {
                let adopt = async {
                    sweeper.await_mirror().await?;
                    self.mirror().forget_replies();
                    self.adopt_scheduled_runs().await
                };
                if adopt.await.is_err() {
                    self.journal().unsettled_creations += 1;
                }
            }
            let late = self.journal().holders[known..].to_vec();
            swept.extend(sweeper.sweep(late).await);
            swept
        };
        // The mirror tells the true fees if it can meanwhile, but no funds wait for it.
        let learn_fees = async {
            self.confirm_all().await?;
            self.adopt_scheduled_runs().await
        };
        let accounts = match select(pin!(sweep), pin!(learn_fees)).await {
            // Nothing else tells whether a schedule ran, and so whether it cost anything.
            Either::Left((accounts, fees)) if schedules.values().any(|it| !it.is_over) => {
                _ = tokio::time::timeout(SCHEDULE_PATIENCE, fees).await;
                accounts
            }
            Either::Left((accounts, _)) => accounts,
            Either::Right((_, sweep)) => sweep.await,
        };
        let sweep =
            Sweep { run_id: self.id, accounts, unsettled: self.journal().unsettled_creations };
        self.journal().budget.refund(sweep.returned());
        Some(sweep)
    }
}
