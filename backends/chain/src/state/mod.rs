//! Everything that a transaction can change, in persistent maps.

mod account;
mod airdrop;
mod allowance;
mod custom_fee;
mod nft;
mod schedule;
mod token;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use assay_ledger::{
    AccountId, ExchangeRate, FileId, NftId, PublicKey, ScheduleId, Status, Timestamp, TokenId,
    TopicId, proto,
};
use imbl::{OrdMap, OrdSet};
use revm::bytecode::Bytecode;
use revm::primitives::U256;

pub use account::{Account, Alias, Stake};
pub use airdrop::{Airdrop, AirdropId, AirdropSpan};
pub use allowance::{Allowance, AllowanceId, Grant};
pub use custom_fee::{CustomFee, FeeKind, FixedFee};
pub use nft::Nft;
pub use schedule::Schedule;
pub use token::{Relation, Role, Token, TokenKeys};

/// Every entity number.
pub const ALL: RangeInclusive<u64> = 0..=u64::MAX;

#[derive(Clone, Debug)]
pub struct State {
    pub rate: ExchangeRate,
    /// How far the chain's clock has been moved ahead of its caller's.
    pub(crate) clock_offset: Duration,
    next_number: u64,
    accounts: OrdMap<AccountId, Arc<Account>>,
    aliases: OrdMap<Alias, AccountId>,
    accounts_by_key: OrdSet<(PublicKey, AccountId)>,
    /// Each account that is staked to, and one that stakes to it.
    stakers: OrdSet<(AccountId, AccountId)>,
    allowances: OrdMap<AllowanceId, Allowance>,
    /// Each spender of all of an owner's NFTs, with that grant.
    nft_operators: OrdSet<(AccountId, AllowanceId)>,
    contracts: OrdMap<AccountId, Contract>,
    tokens: OrdMap<TokenId, Arc<Token>>,
    relations: OrdMap<(AccountId, TokenId), Relation>,
    holders: OrdSet<(TokenId, AccountId)>,
    nfts: OrdMap<NftId, Nft>,
    nfts_by_owner: OrdSet<(AccountId, NftId)>,
    airdrops: OrdMap<AirdropId, Airdrop>,
    airdrops_by_sender: OrdSet<(AccountId, AirdropId)>,
    topics: OrdMap<TopicId, Arc<Topic>>,
    files: OrdMap<FileId, Arc<File>>,
    schedules: OrdMap<ScheduleId, Arc<Schedule>>,
    schedules_by_creator: OrdSet<(AccountId, ScheduleId)>,
    /// These two hold only schedules that have not expired.
    schedules_by_content: OrdMap<[u8; 32], ScheduleId>,
    schedules_by_expiry: OrdSet<(Timestamp, ScheduleId)>,
}

#[derive(Clone, Debug)]
pub struct Topic {
    pub memo: String,
    pub admin_key: Option<proto::Key>,
    pub submit_key: Option<proto::Key>,
    pub fee_schedule_key: Option<proto::Key>,
    pub fee_exempt_keys: Vec<proto::Key>,
    /// All of them fixed.
    pub custom_fees: Vec<CustomFee>,
    pub auto_renew_account: Option<AccountId>,
    pub auto_renew_period: Duration,
    pub expiry: Timestamp,
    pub created: Timestamp,
    pub modified: Timestamp,
    pub deleted: bool,
    pub sequence: u64,
    pub running_hash: [u8; 48],
}

#[derive(Clone, Debug)]
pub struct File {
    pub contents: Arc<[u8]>,
    /// All of them sign a change, and any one a deletion. With none, it is immutable.
    pub keys: Vec<proto::Key>,
    pub memo: String,
    pub expiry: Timestamp,
    pub deleted: bool,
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
            clock_offset: Duration::ZERO,
            next_number: 1,
            accounts: OrdMap::new(),
            aliases: OrdMap::new(),
            accounts_by_key: OrdSet::new(),
            stakers: OrdSet::new(),
            allowances: OrdMap::new(),
            nft_operators: OrdSet::new(),
            contracts: OrdMap::new(),
            tokens: OrdMap::new(),
            relations: OrdMap::new(),
            holders: OrdSet::new(),
            nfts: OrdMap::new(),
            nfts_by_owner: OrdSet::new(),
            airdrops: OrdMap::new(),
            airdrops_by_sender: OrdSet::new(),
            topics: OrdMap::new(),
            files: OrdMap::new(),
            schedules: OrdMap::new(),
            schedules_by_creator: OrdSet::new(),
            schedules_by_content: OrdMap::new(),
            schedules_by_expiry: OrdSet::new(),
        }
    }

    /// The number that the next entity will get. All kinds share one sequence.
    pub(crate) fn next_number(&self) -> u64 {
        self.next_number
    }

    pub(crate) fn skip_to_number(&mut self, number: u64) {
        self.next_number = number;
    }

    pub(crate) fn take_number(&mut self) -> u64 {
        self.next_number += 1;
        self.next_number - 1
    }

    /// Deleted ones too, which a mirror still shows.
    pub fn topic(&self, id: TopicId) -> Option<&Topic> {
        self.topics.get(&id).map(|topic| &**topic)
    }

    pub fn live_topic(&self, id: Option<&proto::TopicId>) -> Result<(TopicId, &Topic), Status> {
        let found = id.and_then(TopicId::from_proto).and_then(|id| Some((id, self.topic(id)?)));
        found.filter(|(_, topic)| !topic.deleted).ok_or(Status::InvalidTopicId)
    }

    /// For a topic that the caller has already found.
    pub(crate) fn topic_mut(&mut self, id: TopicId) -> &mut Topic {
        Arc::make_mut(self.topics.get_mut(&id).expect("the caller found this topic"))
    }

    pub(crate) fn put_topic(&mut self, id: TopicId, topic: Topic) {
        self.topics.insert(id, Arc::new(topic));
    }

    pub fn file(&self, id: Option<&proto::FileId>) -> Result<(FileId, &File), Status> {
        let found =
            id.and_then(FileId::from_proto).and_then(|id| Some((id, &**self.files.get(&id)?)));
        found.ok_or(Status::InvalidFileId)
    }

    pub(crate) fn put_file(&mut self, id: FileId, file: File) {
        self.files.insert(id, Arc::new(file));
    }

    pub fn contract(&self, id: AccountId) -> Option<&Contract> {
        self.contracts.get(&id)
    }

    /// Makes the account a contract if it is not one yet.
    pub(crate) fn contract_mut(&mut self, id: AccountId) -> &mut Contract {
        self.contracts.entry(id).or_default()
    }
}
