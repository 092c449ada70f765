//! Everything that a transaction can change, in persistent maps.

mod account;
mod token;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use assay_ledger::{AccountId, ExchangeRate, Timestamp, TokenId, TopicId, proto};
use imbl::{OrdMap, OrdSet};
use revm::bytecode::Bytecode;
use revm::primitives::U256;

pub use account::{Account, Alias};
pub use token::{Airdrop, AirdropId, Relation, Token, TokenKeys};

/// Every entity number.
pub const ALL: RangeInclusive<u64> = 0..=u64::MAX;

#[derive(Clone, Debug)]
pub struct State {
    pub rate: ExchangeRate,
    next_number: u64,
    accounts: OrdMap<AccountId, Arc<Account>>,
    aliases: OrdMap<Alias, AccountId>,
    contracts: OrdMap<AccountId, Contract>,
    tokens: OrdMap<TokenId, Arc<Token>>,
    relations: OrdMap<(AccountId, TokenId), Relation>,
    holders: OrdSet<(TokenId, AccountId)>,
    airdrops: OrdMap<AirdropId, Airdrop>,
    airdrops_by_sender: OrdSet<(AccountId, AirdropId)>,
    topics: OrdMap<TopicId, Arc<Topic>>,
}

#[derive(Clone, Debug)]
pub struct Topic {
    pub memo: String,
    pub admin_key: Option<proto::Key>,
    pub submit_key: Option<proto::Key>,
    pub auto_renew_account: Option<AccountId>,
    pub auto_renew_period: Duration,
    pub created: Timestamp,
    pub sequence: u64,
    pub running_hash: [u8; 48],
}

/// What a contract has beyond its account.
#[derive(Clone, Debug, Default)]
pub struct Contract {
    pub code: Bytecode,
    pub storage: OrdMap<U256, U256>,
}

impl State {
    pub(crate) fn empty(rate: ExchangeRate) -> Self {
        Self {
            rate,
            next_number: 1,
            accounts: OrdMap::new(),
            aliases: OrdMap::new(),
            contracts: OrdMap::new(),
            tokens: OrdMap::new(),
            relations: OrdMap::new(),
            holders: OrdSet::new(),
            airdrops: OrdMap::new(),
            airdrops_by_sender: OrdSet::new(),
            topics: OrdMap::new(),
        }
    }

    /// The number that the next entity will get. All kinds share one sequence.
    pub(crate) fn next_number(&self) -> u64 {
        self.next_number
    }

    pub(crate) fn skip_to_number(&mut self, number: u64) {
        self.next_number = number;
    }

    fn take_number(&mut self) -> u64 {
        self.next_number += 1;
        self.next_number - 1
    }

    pub fn topic(&self, id: TopicId) -> Option<&Topic> {
        self.topics.get(&id).map(|topic| &**topic)
    }

    pub(crate) fn topic_mut(&mut self, id: TopicId) -> Option<&mut Topic> {
        self.topics.get_mut(&id).map(Arc::make_mut)
    }

    pub(crate) fn add_topic(&mut self, topic: Topic) -> TopicId {
        let id = TopicId(self.take_number());
        self.topics.insert(id, Arc::new(topic));
        id
    }

    pub fn contract(&self, id: AccountId) -> Option<&Contract> {
        self.contracts.get(&id)
    }

    /// Makes the account a contract if it is not one yet.
    pub(crate) fn contract_mut(&mut self, id: AccountId) -> &mut Contract {
        self.contracts.entry(id).or_default()
    }
}
