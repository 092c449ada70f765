//! [`Ledger`] over a chain inside this process.

use std::sync::{Mutex, MutexGuard, PoisonError};

use assay_chain::fees::Quote;
use assay_chain::{Chain, FEE_COLLECTOR, Transaction, genesis};
use assay_ledger::{
    AccountFacts, AccountId, Actor, ActorSpec, Address, ExchangeRate, Fees, Hbar, Ledger, Locator,
    Movement, NetworkInfo, Outage, Outcome, PendingAirdrop, RunId, SigningKey, Submission, Sweep,
    Terms, Timestamp, TokenId, TopicEntry, TopicId, TransactionId, TransactionIds, recruit,
    without_network_fee,
};
use async_trait::async_trait;

pub const NETWORK: NetworkInfo = NetworkInfo { name: "local", explorer: None };

/// Enough for any plan, so that a local run needs no set-up.
const OPERATOR_BALANCE: Hbar = Hbar::whole(40_000_000_000);
const TOPIC_PAGE: usize = 100;

#[derive(Debug)]
pub struct LocalLedger {
    chain: Mutex<Chain>,
    operator: Actor,
    operator_key: SigningKey,
    ids: TransactionIds,
}

impl Default for LocalLedger {
    fn default() -> Self {
        Self::new(ExchangeRate::GENESIS)
    }
}

impl LocalLedger {
    /// A new chain, whose first development account is the operator.
    pub fn new(rate: ExchangeRate) -> Self {
        let known = genesis::development_accounts().next().expect("there are 30");
        let operator_key = known.signing_key();
        Self {
            chain: Mutex::new(Chain::with_terms(
                Timestamp::now(),
                rate,
                known.id,
                OPERATOR_BALANCE,
            )),
            operator: Actor::existing(known.id, &operator_key, Address::long_zero(known.id.0)),
            operator_key,
            ids: TransactionIds::default(),
        }
    }

    /// The chain as it stands.
    pub fn snapshot(&self) -> Chain {
        self.chain().clone()
    }

    fn chain(&self) -> MutexGuard<'_, Chain> {
        self.chain.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn execute(&self, submission: &Submission) -> Outcome {
        let transaction = self.ids.issue(submission.payer, Timestamp::now());
        let signed = Transaction::trusted(submission, transaction);
        // The id's start is the one clock reading, so a clock that steps back cannot refuse it.
        match self.chain().execute(&signed, transaction.valid_start) {
            Ok(record) => {
                Outcome { transaction, status: record.status, receipt: Some(record.receipt) }
            }
            Err(refusal) => Outcome { transaction, status: refusal.status, receipt: None },
        }
    }
}

#[async_trait]
impl Ledger for LocalLedger {
    fn operator(&self) -> &Actor {
        &self.operator
    }

    fn terms(&self) -> Option<Terms> {
        None
    }

    fn overlap(&self) -> usize {
        1
    }

    fn fees(&self) -> Fees {
        Fees { total: self.chain().state().balance(FEE_COLLECTOR), at_list_price: Hbar::ZERO }
    }

    async fn provision(&self, specs: &[ActorSpec]) -> Result<Vec<Actor>, Outage> {
        let recruits = recruit(specs, RunId::random(), &self.operator, &self.operator_key);
        let actors = recruits.iter().map(|recruit| {
            Ok(recruit.enrolled_as(self.execute(&recruit.creation).created_account()?))
        });
        actors.collect()
    }

    async fn submit(&self, submission: &Submission) -> Result<Outcome, Outage> {
        Ok(self.execute(submission))
    }

    fn quote(&self, submission: &Submission) -> Hbar {
        Quote::of(submission, self.chain().state().rate).total()
    }

    async fn confirm(&self) -> Result<(), Outage> {
        Ok(())
    }

    async fn account(&self, account: Locator) -> Result<Option<AccountFacts>, Outage> {
        let chain = self.chain();
        Ok(chain.state().locate(account).and_then(|id| {
            let account = chain.state().account(id)?;
            Some(AccountFacts {
                id,
                balance: account.balance,
                evm_address: account.evm_address(id),
            })
        }))
    }

    async fn token_exists(&self, token: TokenId) -> Result<bool, Outage> {
        Ok(self.chain().state().token(token).is_some())
    }

    async fn token_balance(
        &self,
        account: AccountId,
        token: TokenId,
    ) -> Result<Option<i64>, Outage> {
        Ok(self.chain().state().relation(account, token).map(|relation| relation.balance))
    }

    async fn pending_airdrops(
        &self,
        receiver: AccountId,
        token: TokenId,
    ) -> Result<Vec<PendingAirdrop>, Outage> {
        let chain = self.chain();
        let pending = chain.state().airdrops_to(receiver).filter(|(id, _)| id.token == token);
        Ok(pending
            .map(|(id, it)| PendingAirdrop { sender: id.sender, amount: it.amount })
            .collect())
    }

    async fn topic_entries(
        &self,
        topic: TopicId,
        below: Option<u64>,
    ) -> Result<Option<Vec<TopicEntry>>, Outage> {
        let chain = self.chain();
        let sequences = 1..=below.unwrap_or(u64::MAX).saturating_sub(1);
        let messages =
            chain.history().messages(topic, sequences, Timestamp(0)..=Timestamp(u64::MAX));
        let page = messages.rev().take(TOPIC_PAGE).map(|message| message.entry.clone());
        Ok(chain.state().topic(topic).map(|_| page.collect()))
    }

    async fn movements(&self, transaction: TransactionId) -> Result<Vec<Movement>, Outage> {
        let chain = self.chain();
        let movements = chain.history().family(transaction).flat_map(|record| {
            without_network_fee(record.movements.iter().copied(), transaction.payer, record.fee)
        });
        Ok(movements.collect())
    }

    async fn sweep(&self) -> Option<Sweep> {
        None
    }
}
