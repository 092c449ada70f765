//! The [`Ledger`] trait and the plain types that cross it.
//!
//! A ledger submits and reads; it never judges. Every call ends in one of three ways, told apart
//! by type: it happened, the ledger refused (an [`Outcome`] with another status), or we do not
//! know (an [`Outage`]).

mod actor;
mod amount;
mod check;
mod entity;
mod facts;
mod ids;
mod keys;
mod kind;
mod outage;
mod outside;
mod record;
mod revert;
mod schedulable;
mod signatures;
mod submission;
mod sweep;
mod time;
mod topic;

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use secrecy::SecretString;

pub use actor::{Actor, ActorSpec, KeySpec, Keys, Recruit, RunId, RunMemo, recruit};
pub use amount::{AmountError, Decimal, ExchangeRate, Hbar};
pub use async_trait::async_trait;
pub use check::{Check, Fault, FaultKind};
pub use entity::Entity;
pub use facts::{
    AccountFacts, Asset, ContractRead, Movement, NftMove, PendingAirdrop, RelationFacts,
    ScheduleFacts, TokenFacts, net_movements,
};
pub use hiero_sdk_proto::services as proto;
pub use hiero_sdk_proto::services::ResponseCodeEnum as Status;
pub use ids::{
    AccountId, Address, ContractId, FileId, IdError, Locator, NftId, ScheduleId, TokenId, TopicId,
};
pub use keys::{Curve, PublicKey, SigningKey, is_met, is_satisfied, single_keys};
pub use kind::TransactionKind;
pub use outage::Outage;
pub use outside::{Endpoints, NodeCopy, Notes, Refused};
pub use record::{
    EventLog, EvmCall, EvmResult, Part, Record, Records, ScheduleRun, gas_set_aside, is_child,
};
pub use revert::revert_reason;
pub use schedulable::{from_scheduled, to_scheduled};
pub use submission::{Outcome, Receipt, Submission};
pub use sweep::{Sweep, Swept, TokenLeft};
pub use time::{Timestamp, TransactionId, TransactionIds};
pub use topic::{Chunk, TopicEntry};

/// The longest `wait` that a plan may ask of a network whose clock cannot be moved.
pub const LONGEST_REAL_WAIT: Duration = Duration::from_secs(600);

/// Which network a ledger speaks for.
#[derive(Clone, Debug)]
pub struct NetworkInfo {
    pub name: &'static str,
    /// The base URL of its pages on HashScan, if it is public.
    pub explorer: Option<&'static str>,
    /// The longest `wait` that a plan may ask of it. `None` if its clock can be moved.
    pub longest_wait: Option<Duration>,
    /// Whether it outlasts a run, and others use it meanwhile. Nobody can then tell what it refused.
    pub is_shared: bool,
}

/// What a run has to work with, where HBAR is real.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub rate: ExchangeRate,
    pub operator: AccountId,
    pub operator_balance: Hbar,
    /// The most that it costs to sweep one account.
    pub sweep_fee: Hbar,
}

/// The network fees of a run, whoever paid them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fees {
    pub total: Hbar,
    /// The part of the total that comes from the price list, since history does not show it yet.
    pub at_list_price: Hbar,
}

/// A Hedera network, for the length of one run.
///
/// Every read reflects all transactions whose outcome this ledger has returned. A plan that needs a
/// read which a ledger leaves out is inconclusive on it.
#[async_trait]
pub trait Ledger: Send + Sync {
    /// The account that funds actors and pays network fees.
    fn operator(&self) -> &Actor;

    /// `None` if its HBAR is not real, so that a run costs nothing.
    fn terms(&self) -> Option<Terms>;

    /// How many calls are worth making side by side. 1 if it answers at once.
    fn overlap(&self) -> usize;

    fn fees(&self) -> Fees;

    /// The most that the run has taken from the operator, less what its sweep has returned.
    fn taken(&self) -> Hbar {
        Hbar::ZERO
    }

    /// What its funds can be found by, if they outlast a process that is killed.
    fn run_id(&self) -> Option<RunId> {
        None
    }

    /// Creates and funds one account for each spec, in the same order.
    async fn provision(&self, specs: &[ActorSpec]) -> Result<Vec<Actor>, Outage>;

    /// Applies the transaction at most once and returns the ledger's answer.
    async fn submit(&self, submission: &Submission) -> Result<Outcome, Outage>;

    /// A balance that is enough for the payer: the fee, and what it spends itself.
    fn quote(&self, submission: &Submission) -> Hbar;

    /// The time on its clock.
    fn now(&self) -> Timestamp;

    /// Returns once its clock has moved on this far, and whatever fell due meanwhile has happened.
    async fn wait(&self, duration: Duration) -> Result<(), Outage>;

    /// Returns once the ledger's own history bears out the outcomes returned so far.
    async fn confirm(&self) -> Result<(), Outage>;

    /// Waits until reads would no longer come from whatever answered the earlier ones, such as a cache.
    /// False if every read is exact, so that there is no point in making one again.
    async fn refresh(&self) -> bool {
        false
    }

    async fn account(&self, account: Locator) -> Result<Option<AccountFacts>, Outage>;

    async fn token(&self, _token: TokenId) -> Result<Option<TokenFacts>, Outage> {
        Err(Outage::Unsupported)
    }

    /// `None` if the account is not associated with the token.
    async fn relation(
        &self,
        _account: AccountId,
        _token: TokenId,
    ) -> Result<Option<RelationFacts>, Outage> {
        Err(Outage::Unsupported)
    }

    /// `None` if it was never minted, or has been burned.
    async fn nft_owner(&self, _nft: NftId) -> Result<Option<AccountId>, Outage> {
        Err(Outage::Unsupported)
    }

    /// What `spender` may still take of the owner's HBAR or fungible token.
    async fn allowance(
        &self,
        _owner: AccountId,
        _spender: AccountId,
        _asset: Asset,
    ) -> Result<i64, Outage> {
        Err(Outage::Unsupported)
    }

    /// The airdrops of `token` that wait for `receiver`.
    async fn pending_airdrops(
        &self,
        _receiver: AccountId,
        _token: TokenId,
    ) -> Result<Vec<PendingAirdrop>, Outage> {
        Err(Outage::Unsupported)
    }

    async fn schedule(&self, _schedule: ScheduleId) -> Result<Option<ScheduleFacts>, Outage> {
        Err(Outage::Unsupported)
    }

    /// A page of the topic's entries, newest first, with sequence numbers under `below`.
    /// An empty page is the end; `None` means that there is no such topic.
    async fn topic_entries(
        &self,
        _topic: TopicId,
        _below: Option<u64>,
    ) -> Result<Option<Vec<TopicEntry>>, Outage> {
        Err(Outage::Unsupported)
    }

    /// The record of a transaction whose outcome it has returned, with a receipt.
    async fn record(&self, _transaction: TransactionId) -> Result<Record, Outage> {
        Err(Outage::Unsupported)
    }

    /// The records from after that time, up to the newest that reads reflect, whoever sent them.
    ///
    /// `matters` says whether the caller cares about the entity with some number. A ledger may leave
    /// out a record that has nothing to do with any of those, to save itself the work.
    async fn records_after(
        &self,
        _after: Timestamp,
        _matters: &(dyn Fn(u64) -> bool + Sync),
    ) -> Result<Records, Outage> {
        Err(Outage::Unsupported)
    }

    /// Says that a transaction which it did not send itself is the run's doing, so that its fee is
    /// counted and what it created is swept.
    fn adopt(&self, _record: &Record) {}

    /// Every call inside a transaction that ran the EVM, in order. They only explain a failure.
    async fn calls(&self, _transaction: TransactionId) -> Result<Vec<EvmCall>, Outage> {
        Err(Outage::Unsupported)
    }

    /// How the call ends, and what it returns or reverts with.
    async fn read_contract(&self, _read: &ContractRead) -> Result<(Status, Vec<u8>), Outage> {
        Err(Outage::Unsupported)
    }

    /// What a contract or a token has logged during the run and after that time, whoever made it do
    /// so. Oldest first.
    async fn logs(&self, _emitter: ContractId, _after: Timestamp) -> Result<Vec<EventLog>, Outage> {
        Err(Outage::Unsupported)
    }

    /// Whether it is a contract that has code and has not been deleted.
    async fn has_code(&self, _contract: ContractId) -> Result<bool, Outage> {
        Err(Outage::Unsupported)
    }

    /// Whether the account could be sent the token without associating with it first.
    async fn has_free_slot(&self, _account: AccountId) -> Result<bool, Outage> {
        Err(Outage::Unsupported)
    }

    /// `None` if no other program can reach it.
    fn endpoints(&self) -> Option<Endpoints> {
        None
    }

    /// The consensus nodes to which it can send.
    fn nodes(&self) -> Vec<AccountId> {
        Vec::new()
    }

    /// `None` unless the key is the operator's or an actor's.
    fn sign(&self, _key: &PublicKey, _body: &[u8]) -> Option<proto::SignaturePair> {
        None
    }

    /// An actor's private key, for a program that acts as it. Never the operator's.
    fn lend_key(&self, _key: &PublicKey) -> Option<SecretString> {
        None
    }

    /// A consensus time after all that has been answered so far, to anyone. Reads reflect all before it.
    async fn mark(&self) -> Result<Timestamp, Outage> {
        Err(Outage::Unsupported)
    }

    /// What its node has noted since it was last asked.
    fn take_notes(&self) -> Notes {
        Notes::default()
    }

    /// Sends a transaction that is already signed, as it is. The network checks its signatures, and a
    /// duplicate on the first send is a refusal.
    async fn relay(&self, _copies: &[NodeCopy]) -> Result<Outcome, Outage> {
        Err(Outage::Unsupported)
    }

    /// From now on, only what has already been sent is waited for. All else is [`Outage::Stopped`].
    fn stop(&self) {}

    /// Says that nothing more will be submitted and no HBAR balance read, so that the sweep can start
    /// while other reads go on. The accounts in `spared` must not be deleted yet.
    fn begin_sweep(&self, _spared: HashSet<AccountId>) {}

    /// Returns the run's funds to the operator. `None` if they were never real.
    async fn sweep(&self) -> Option<Sweep>;
}

/// What is behind assay's locks stays whole if a holder panics, and a sweep must still get at it.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
