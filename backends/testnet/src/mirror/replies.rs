//! The parts of the mirror's replies that assay reads. Integers stay exact: none is a float.

use assay_ledger::{
    AccountId, Address, Asset, Chunk, ContractId, ExchangeRate, FileId, Hbar, Movement, NftId,
    NftMove, Outage, Outcome, Part, PublicKey, Receipt, RelationFacts, ScheduleId, Status,
    Timestamp, TokenFacts, TokenId, TopicEntry, TopicId, TransactionId, TransactionKind, is_child,
    net_movements, proto,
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
    #[serde(alias = "allowances", alias = "nfts", alias = "logs")]
    #[serde(alias = "actions", alias = "blocks")]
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
    pub max_automatic_token_associations: Option<i32>,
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
    /// When the account's HBAR last moved.
    pub timestamp: Option<Timestamp>,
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

/// One of an account's associations.
#[derive(Debug, Deserialize)]
pub struct Relation {
    pub token_id: TokenId,
    pub balance: i64,
    pub created_timestamp: Option<Timestamp>,
    automatic_association: Option<bool>,
    freeze_status: Option<String>,
    kyc_status: Option<String>,
}

impl From<&Relation> for RelationFacts {
    fn from(relation: &Relation) -> Self {
        Self {
            balance: relation.balance,
            automatic: relation.automatic_association == Some(true),
            kyc: relation.kyc_status.as_deref() != Some("REVOKED"),
            frozen: relation.freeze_status.as_deref() == Some("FROZEN"),
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct Token {
    pub treasury_account_id: AccountId,
    #[serde(default)]
    pub custom_fees: CustomFees,
    #[serde(rename = "type")]
    kind: String,
    #[serde(deserialize_with = "quoted_number")]
    pub total_supply: i64,
    pause_status: Option<String>,
    pub deleted: Option<bool>,
    pub modified_timestamp: Option<Timestamp>,
}

impl Token {
    pub fn is_paused(&self) -> bool {
        self.pause_status.as_deref() == Some("PAUSED")
    }
}

impl From<Token> for TokenFacts {
    fn from(token: Token) -> Self {
        Self {
            is_nft: token.kind == "NON_FUNGIBLE_UNIQUE",
            supply: token.total_supply,
            treasury: token.treasury_account_id,
            paused: token.is_paused(),
            deleted: token.deleted == Some(true),
            shorts_receivers: token
                .custom_fees
                .fractional_fees
                .iter()
                .any(|fee| fee.net_of_transfers != Some(true)),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct CustomFees {
    pub fixed_fees: Vec<FixedFee>,
    fractional_fees: Vec<FractionalFee>,
    royalty_fees: Vec<RoyaltyFee>,
}

#[derive(Debug, Deserialize)]
struct FractionalFee {
    net_of_transfers: Option<bool>,
}

impl CustomFees {
    /// What the receiver of an NFT pays if it is not sold.
    pub fn fallbacks(&self) -> impl Iterator<Item = FixedFee> {
        self.royalty_fees.iter().filter_map(|royalty| royalty.fallback_fee)
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct FixedFee {
    pub amount: i64,
    /// `None` for HBAR.
    pub denominating_token_id: Option<TokenId>,
}

#[derive(Debug, Deserialize)]
struct RoyaltyFee {
    fallback_fee: Option<FixedFee>,
}

#[derive(Debug, Deserialize)]
pub struct Nft {
    pub serial_number: i64,
    /// `None` once it is burned.
    pub account_id: Option<AccountId>,
    pub modified_timestamp: Option<Timestamp>,
}

#[derive(Debug, Deserialize)]
pub struct Allowance {
    /// What remains.
    pub amount: i64,
    pub amount_granted: i64,
    pub spender: AccountId,
    pub token_id: Option<TokenId>,
    pub timestamp: Validity,
}

/// Since when a row has been as it is.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Validity {
    pub from: Timestamp,
}

#[derive(Debug, Deserialize)]
pub struct Block {
    pub number: u64,
}

#[derive(Debug, Deserialize)]
pub struct Schedule {
    pub deleted: bool,
    pub executed_timestamp: Option<Timestamp>,
    pub payer_account_id: AccountId,
    pub wait_for_expiry: bool,
}

#[derive(Debug, Deserialize)]
pub struct Topic {
    pub topic_id: TopicId,
    #[serde(default)]
    pub custom_fees: CustomFees,
}

#[derive(Debug, Deserialize)]
pub struct Airdrop {
    /// `None` for an NFT.
    pub amount: Option<i64>,
    pub serial_number: Option<i64>,
    pub receiver_id: AccountId,
    pub sender_id: AccountId,
    pub token_id: TokenId,
    pub timestamp: Validity,
}

impl Airdrop {
    /// `None` for a fungible token, to which some mirrors give the serial number 0.
    pub fn serial(&self) -> Option<i64> {
        self.serial_number.filter(|serial| *serial > 0)
    }
}

#[derive(Debug, Deserialize)]
pub struct TopicMessage {
    sequence_number: u64,
    payer_account_id: Option<AccountId>,
    #[serde(deserialize_with = "base64_bytes")]
    message: Vec<u8>,
    chunk_info: Option<ChunkInfo>,
    consensus_timestamp: Timestamp,
    #[serde(deserialize_with = "base64_bytes")]
    running_hash: Vec<u8>,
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
        Self {
            sequence: message.sequence_number,
            payer,
            consensus: message.consensus_timestamp,
            bytes: message.message.into(),
            chunk,
            // A hash of another length recomputes no better than this one.
            running_hash: message.running_hash.try_into().unwrap_or([0; 48]),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Transaction {
    pub consensus_timestamp: Timestamp,
    pub parent_consensus_timestamp: Option<Timestamp>,
    pub transaction_id: String,
    #[serde(rename = "name")]
    pub kind: TransactionKind,
    pub result: String,
    pub charged_tx_fee: i64,
    #[serde(default)]
    pub nonce: u32,
    #[serde(default)]
    pub scheduled: bool,
    /// Whatever its kind, it is spelt like an account. A stranger's failed transaction may name any shard.
    #[serde(default, with = "serde_with::As::<serde_with::DefaultOnError>")]
    pub entity_id: Option<AccountId>,
    #[serde(default, rename = "memo_base64", deserialize_with = "base64_bytes")]
    pub memo: Vec<u8>,
    #[serde(default)]
    pub transfers: Vec<Transfer>,
    #[serde(default)]
    pub token_transfers: Vec<Transfer>,
    #[serde(default)]
    staking_reward_transfers: Vec<Transfer>,
    #[serde(default)]
    pub nft_transfers: Vec<NftTransfer>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct NftTransfer {
    pub token_id: TokenId,
    pub serial_number: i64,
    pub sender_account_id: Option<AccountId>,
    pub receiver_account_id: Option<AccountId>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Transfer {
    pub account: AccountId,
    pub amount: i64,
    /// `None` for HBAR.
    pub token_id: Option<TokenId>,
    /// Whether it spends an allowance.
    pub is_approval: Option<bool>,
}

impl Transfer {
    pub fn asset(&self) -> Asset {
        self.token_id.map_or(Asset::Hbar, Asset::Token)
    }
}

impl Transaction {
    pub fn is_child(&self) -> bool {
        is_child(self.kind, self.nonce, self.scheduled, self.parent_consensus_timestamp.is_some())
    }

    pub fn succeeded(&self) -> bool {
        self.result == Status::Success.as_str_name()
    }

    pub fn part(&self) -> Result<Part, Outage> {
        Ok(Part {
            time: self.consensus_timestamp,
            kind: self.kind,
            status: self.status()?,
            entity: self.entity_id.map(|id| id.0),
        })
    }

    /// The numbers of the accounts, tokens and other entities that it names.
    pub fn entities(&self) -> impl Iterator<Item = u64> {
        let mut accounts: Vec<_> = self.payer().into_iter().chain(self.entity_id).collect();
        let mut tokens = Vec::new();
        for transfer in self.transfers.iter().chain(&self.token_transfers) {
            accounts.push(transfer.account);
            tokens.extend(transfer.token_id);
        }
        for nft in &self.nft_transfers {
            accounts.extend(nft.sender_account_id.into_iter().chain(nft.receiver_account_id));
            tokens.push(nft.token_id);
        }
        accounts.into_iter().map(|id| id.0).chain(tokens.into_iter().map(|id| id.0))
    }

    /// Whether this row decided its transaction id, unlike a child or a duplicate.
    pub fn is_decisive(&self) -> bool {
        self.nonce == 0
            && !self.scheduled
            && self.result != Status::DuplicateTransaction.as_str_name()
    }

    pub fn runs_code(&self) -> bool {
        self.kind.runs_code()
    }

    pub fn payer(&self) -> Option<AccountId> {
        TransactionId::from_mirror_form(&self.transaction_id).map(|id| id.payer)
    }

    /// The change in the account's HBAR, its fee included.
    pub fn hbar_change(&self, account: AccountId) -> Hbar {
        self.transfers.iter().filter(|it| it.account == account).map(|it| Hbar(it.amount)).sum()
    }

    pub fn status(&self) -> Result<Status, Outage> {
        Status::from_str_name(&self.result)
            .ok_or_else(|| Outage::UnknownStatus(self.result.clone()))
    }

    pub fn outcome(&self, transaction: TransactionId) -> Result<Outcome, Outage> {
        let status = self.status()?;
        let names_one = matches!(status, Status::Success | Status::IdenticalScheduleAlreadyCreated);
        let made =
            |kind: TransactionKind| self.entity_id.filter(|_| names_one && self.kind == kind);
        let receipt = Receipt {
            account: made(TransactionKind::CryptoCreateAccount),
            token: made(TransactionKind::TokenCreation).map(|id| TokenId(id.0)),
            topic: made(TransactionKind::ConsensusCreateTopic).map(|id| TopicId(id.0)),
            contract: made(TransactionKind::ContractCreateInstance).map(|id| ContractId(id.0)),
            schedule: made(TransactionKind::ScheduleCreate).map(|id| ScheduleId(id.0)),
            file: made(TransactionKind::FileCreate).map(|id| FileId(id.0)),
        };
        Ok(Outcome::new(transaction, status, Some(receipt)))
    }

    /// What it moved, with the network fee and any staking rewards that it set off left out.
    pub fn movements(&self, payer: AccountId) -> Result<Vec<Movement>, Outage> {
        let movement = |transfer: &Transfer, sign: i64| Movement {
            asset: transfer.asset(),
            account: transfer.account,
            amount: transfer.amount.saturating_mul(sign),
        };
        let moved = self.transfers.iter().chain(&self.token_transfers).map(|it| movement(it, 1));
        let rewards = self.staking_reward_transfers.iter().map(|it| movement(it, -1));
        let nfts = self.nft_transfers.iter().map(|it| NftMove {
            nft: NftId { token: it.token_id, serial: it.serial_number },
            from: it.sender_account_id,
            to: it.receiver_account_id,
            approved: false,
        });
        net_movements(moved.chain(rewards), nfts, payer, Hbar(self.charged_tx_fee))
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

fn quoted_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_that_names_another_shard_is_read_without_its_entity() {
        let entity_of = |entity: &str| {
            let row = serde_json::json!({
                "consensus_timestamp": "1700000000.000000001",
                "transaction_id": "0.0.1010-1699999999-000000001",
                "name": "CONSENSUSSUBMITMESSAGE",
                "result": "INVALID_TOPIC_ID",
                "charged_tx_fee": 1,
                "entity_id": entity,
            });
            serde_json::from_str::<Transaction>(&row.to_string()).unwrap().entity_id
        };
        assert_eq!(entity_of("0.0.5"), Some(AccountId(5)));
        assert_eq!(entity_of("0.1.5"), None);
    }
}
