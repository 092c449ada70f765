//! The parts of the mirror's replies that assay reads. Integers stay exact: none is a float.

use assay_ledger::{
    AccountId, Address, Asset, Chunk, ContractId, ExchangeRate, Hbar, Movement, Outage, Outcome,
    PublicKey, Receipt, Status, Timestamp, TokenId, TopicEntry, TopicId, TransactionId, proto,
    without_network_fee,
};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::Message;
use serde::{Deserialize, Deserializer};

/// A list reply. Each route has its own name for the rows.
#[derive(Debug, Deserialize)]
pub struct Page<T> {
    #[serde(alias = "airdrops", alias = "messages", alias = "nodes", alias = "results")]
    #[serde(alias = "accounts", alias = "tokens", alias = "transactions")]
    pub rows: Vec<T>,
    #[serde(default)]
    pub links: Links,
}

#[derive(Debug, Default, Deserialize)]
pub struct Links {
    pub next: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Account {
    pub account: AccountId,
    pub balance: Balance,
    pub deleted: Option<bool>,
    pub evm_address: Option<Address>,
    /// `None` for a hollow account.
    key: Option<Key>,
}

impl Account {
    pub fn hbar(&self) -> Hbar {
        Hbar(self.balance.balance)
    }

    pub fn address(&self) -> Address {
        self.evm_address.unwrap_or(Address::long_zero(self.account.0))
    }

    pub fn key(&self) -> Option<proto::Key> {
        let key = self.key.as_ref()?;
        let bytes = hex::decode(&key.key).ok()?;
        match key.kind.as_str() {
            "ProtobufEncoded" => proto::Key::decode(&bytes[..]).ok(),
            _ => PublicKey::from_raw(&bytes).map(PublicKey::to_proto),
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct Balance {
    balance: i64,
    /// The first 50 in a list of accounts, or the first 1,000 of one.
    #[serde(default)]
    pub tokens: Vec<Holding>,
}

#[derive(Debug, Deserialize)]
struct Key {
    #[serde(rename = "_type")]
    kind: String,
    key: String,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Holding {
    pub token_id: TokenId,
    pub balance: i64,
}

#[derive(Debug, Deserialize)]
pub struct Token {
    pub treasury_account_id: AccountId,
}

#[derive(Debug, Deserialize)]
pub struct Topic {
    pub topic_id: TopicId,
}

#[derive(Debug, Deserialize)]
pub struct Airdrop {
    /// `None` for an NFT.
    pub amount: Option<i64>,
    pub sender_id: AccountId,
    pub token_id: TokenId,
}

#[derive(Debug, Deserialize)]
pub struct TopicMessage {
    sequence_number: u64,
    payer_account_id: Option<AccountId>,
    #[serde(deserialize_with = "base64_bytes")]
    message: Vec<u8>,
    chunk_info: Option<ChunkInfo>,
}

#[derive(Debug, Deserialize)]
struct ChunkInfo {
    initial_transaction_id: Option<InitialId>,
    number: i32,
    total: i32,
}

#[derive(Debug, Deserialize)]
struct InitialId {
    account_id: AccountId,
    transaction_valid_start: Timestamp,
}

impl From<TopicMessage> for TopicEntry {
    fn from(message: TopicMessage) -> Self {
        let chunk = message.chunk_info.and_then(|info| {
            let id = info.initial_transaction_id?;
            let first =
                TransactionId { payer: id.account_id, valid_start: id.transaction_valid_start };
            Some(Chunk { first, number: info.number, total: info.total })
        });
        let payer = message.payer_account_id.unwrap_or_default();
        Self { sequence: message.sequence_number, payer, bytes: message.message.into(), chunk }
    }
}

#[derive(Debug, Deserialize)]
pub struct Transaction {
    pub consensus_timestamp: Timestamp,
    pub transaction_id: String,
    pub name: String,
    pub result: String,
    pub charged_tx_fee: i64,
    #[serde(default)]
    pub nonce: u32,
    #[serde(default)]
    pub scheduled: bool,
    /// Whatever its kind, it is spelt like an account.
    pub entity_id: Option<AccountId>,
    #[serde(default, rename = "memo_base64", deserialize_with = "base64_bytes")]
    pub memo: Vec<u8>,
    #[serde(default)]
    transfers: Vec<Transfer>,
    #[serde(default)]
    token_transfers: Vec<Transfer>,
    #[serde(default)]
    staking_reward_transfers: Vec<Transfer>,
}

#[derive(Debug, Deserialize)]
struct Transfer {
    account: AccountId,
    amount: i64,
    token_id: Option<TokenId>,
}

impl Transaction {
    /// Whether this row decided its transaction id, unlike a child or a duplicate.
    pub fn is_decisive(&self) -> bool {
        self.nonce == 0
            && !self.scheduled
            && self.result != Status::DuplicateTransaction.as_str_name()
    }

    pub fn payer(&self) -> Option<AccountId> {
        TransactionId::from_mirror_form(&self.transaction_id).map(|id| id.payer)
    }

    /// The change in the account's HBAR, its fee included.
    pub fn hbar_change(&self, account: AccountId) -> Hbar {
        self.transfers.iter().filter(|it| it.account == account).map(|it| Hbar(it.amount)).sum()
    }

    pub fn outcome(&self, transaction: TransactionId) -> Result<Outcome, Outage> {
        let status = Status::from_str_name(&self.result);
        let status = status.ok_or_else(|| Outage::UnknownStatus(self.result.clone()))?;
        let made =
            |name: &str| self.entity_id.filter(|_| status == Status::Success && self.name == name);
        let receipt = Receipt {
            account: made("CRYPTOCREATEACCOUNT"),
            token: made("TOKENCREATION").map(|id| TokenId(id.0)),
            topic: made("CONSENSUSCREATETOPIC").map(|id| TopicId(id.0)),
            contract: made("CONTRACTCREATEINSTANCE").map(|id| ContractId(id.0)),
        };
        Ok(Outcome { transaction, status, receipt: Some(receipt) })
    }

    /// What it moved, with the network fee and any staking rewards that it set off left out.
    pub fn movements(&self, payer: AccountId) -> impl Iterator<Item = Movement> {
        let movement = |transfer: &Transfer, sign: i64| Movement {
            asset: transfer.token_id.map_or(Asset::Hbar, Asset::Token),
            account: transfer.account,
            amount: transfer.amount.saturating_mul(sign),
        };
        let moved =
            self.transfers.iter().chain(&self.token_transfers).map(move |it| movement(it, 1));
        let rewards = self.staking_reward_transfers.iter().map(move |it| movement(it, -1));
        without_network_fee(moved.chain(rewards), payer, Hbar(self.charged_tx_fee))
    }
}

#[derive(Debug, Deserialize)]
pub struct ExchangeRates {
    current_rate: Rate,
}

#[derive(Debug, Deserialize)]
struct Rate {
    cent_equivalent: std::num::NonZeroU32,
    hbar_equivalent: std::num::NonZeroU32,
}

impl ExchangeRates {
    pub fn current(&self) -> ExchangeRate {
        let rate = &self.current_rate;
        ExchangeRate { hbar: rate.hbar_equivalent.get(), cents: rate.cent_equivalent.get() }
    }
}

#[derive(Debug, Deserialize)]
pub struct Node {
    pub node_account_id: Option<AccountId>,
    #[serde(default)]
    pub service_endpoints: Vec<Endpoint>,
}

#[derive(Debug, Deserialize)]
pub struct Endpoint {
    domain_name: Option<String>,
    ip_address_v4: Option<String>,
    pub port: Option<u16>,
}

impl Endpoint {
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        let hosts = [&self.ip_address_v4, &self.domain_name].into_iter().flatten();
        hosts.map(String::as_str).filter(|host| !host.is_empty())
    }
}

#[derive(Debug, Deserialize)]
pub struct ContractResult {
    pub chain_id: Option<String>,
}

fn base64_bytes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?.unwrap_or_default();
    STANDARD.decode(text).map_err(serde::de::Error::custom)
}
