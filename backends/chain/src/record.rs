//! What one transaction, or one child of it, did.

use std::num::NonZeroU32;
use std::sync::Arc;

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{
    AccountId, Address, Asset, FileId, Hbar, Movement, NftMove, Outage, Receipt, ScheduleId,
    Status, Timestamp, TokenId, TopicEntry, TopicId, TransactionId, TransactionKind, is_child,
    net_movements, proto,
};

use serde::{Deserialize, Serialize};
use serde_with::hex::Hex;
use serde_with::serde_as;

use crate::fees::Tinycents;
use crate::state::AirdropId;
use crate::stored::{Proto, StatusName, Tinybar};
use crate::transaction::Origin;
use crate::{ContractResult, Transaction};

#[serde_as]
#[serde_with::apply(
    Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
    Option => #[serde(skip_serializing_if = "Option::is_none")],
)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub id: TransactionId,
    /// 0 unless this is a child, or the run of a schedule that a contract made.
    pub nonce: u32,
    /// The schedule that ran it. It then has the id of the transaction that created the schedule.
    pub schedule_ref: Option<ScheduleId>,
    /// The consensus time of the batch that it is in, or of the contract call that made it.
    pub parent: Option<Timestamp>,
    pub payer: AccountId,
    #[serde(rename = "name")]
    pub kind: TransactionKind,
    pub consensus: Timestamp,
    #[serde_as(as = "StatusName")]
    pub status: Status,
    #[serde_as(as = "Hex")]
    pub hash: [u8; 48],
    pub memo: String,
    #[serde_as(as = "Tinybar")]
    pub fee: Hbar,
    #[serde_as(as = "Tinybar")]
    pub fee_cap: Hbar,
    /// What a system contract's operation came to owe, which its caller pays in gas.
    #[serde(skip)]
    pub(crate) surcharges: Tinycents,
    pub high_volume_multiplier: Option<u64>,
    #[serde_as(as = "Vec<Proto>")]
    pub max_custom_fees: Vec<proto::CustomFeeLimit>,
    #[serde_as(as = "Option<Proto>")]
    pub batch_key: Option<Box<proto::Key>>,
    pub valid_seconds: i64,
    /// The number of the entity that it made or acted on.
    pub entity: Option<u64>,
    pub receipt: Receipt,
    /// The id that a schedule's transaction has or will have.
    pub scheduled_id: Option<TransactionId>,
    /// The nonce that goes with that id, if a contract made the schedule.
    pub scheduled_nonce: Option<NonZeroU32>,
    pub total_supply: i64,
    /// The address of an account that a transfer created.
    pub evm_address: Option<Address>,
    /// Net changes, the fee included, by asset and then account.
    pub movements: Vec<Movement>,
    /// The debits that spent an allowance.
    pub approvals: Vec<(Asset, AccountId)>,
    pub nft_moves: Vec<NftMove>,
    pub grants: Vec<TokenGrant>,
    pub assessed_fees: Vec<AssessedFee>,
    pub automatic_associations: Vec<(AccountId, TokenId)>,
    /// With the whole amount that is now pending.
    pub pending_airdrops: Vec<(AirdropId, i64)>,
    pub message: Option<Arc<TopicMessage>>,
    pub entropy: Option<Entropy>,
    pub contract_result: Option<Box<ContractResult>>,
}

impl Record {
    pub(crate) fn new(tx: &Transaction, consensus: Timestamp) -> Self {
        Self {
            id: tx.id,
            nonce: tx.nonce,
            schedule_ref: if let Origin::Schedule(schedule) = tx.origin {
                Some(schedule)
            } else {
                None
            },
            parent: None,
            payer: tx.payer,
            kind: TransactionKind::Unknown,
            consensus,
            status: Status::Success,
            hash: tx.hash,
            memo: tx.body.memo.clone(),
            fee: Hbar::ZERO,
            fee_cap: tx.fee_cap(),
            surcharges: 0,
            high_volume_multiplier: None,
            max_custom_fees: tx.body.max_custom_fees.clone(),
            batch_key: tx.body.batch_key.clone().map(Box::new),
            valid_seconds: tx.body.transaction_valid_duration.unwrap_or_default().seconds,
            entity: tx.body.data.as_ref().and_then(subject),
            receipt: Receipt::default(),
            scheduled_id: None,
            scheduled_nonce: None,
            total_supply: 0,
            evm_address: None,
            movements: Vec::new(),
            approvals: Vec::new(),
            nft_moves: Vec::new(),
            grants: Vec::new(),
            assessed_fees: Vec::new(),
            automatic_associations: Vec::new(),
            pending_airdrops: Vec::new(),
            message: None,
            entropy: None,
            contract_result: None,
        }
    }

    /// A child that acts on `entity`. It gets its nonce and time from its parent.
    pub(crate) fn child(parent: &Transaction, kind: TransactionKind, entity: u64) -> Self {
        let record = Self::new(parent, Timestamp::default());
        Self { kind, entity: Some(entity), memo: String::new(), fee_cap: Hbar::ZERO, ..record }
    }

    /// What is left of it when its batch or its frame of the EVM fails.
    pub(crate) fn reverted(self) -> Self {
        let status =
            if self.status == Status::Success { Status::RevertedSuccess } else { self.status };
        Self {
            status,
            contract_result: self.contract_result.map(|result| {
                let (logs, slots, created, nonces) = Default::default();
                Box::new(ContractResult { status, logs, slots, created, nonces, ..*result })
            }),
            fee: Hbar::ZERO,
            entity: self.entity.filter(|_| !self.kind.creates_its_entity()),
            receipt: Receipt::default(),
            total_supply: 0,
            movements: Vec::new(),
            approvals: Vec::new(),
            nft_moves: Vec::new(),
            grants: Vec::new(),
            assessed_fees: Vec::new(),
            automatic_associations: Vec::new(),
            pending_airdrops: Vec::new(),
            message: None,
            entropy: None,
            ..self
        }
    }

    pub(crate) fn tidy(&mut self) {
        self.movements.retain(|movement| movement.amount != 0);
        self.movements.sort_unstable_by_key(|movement| (movement.asset, movement.account));
    }

    /// Whether it decided its transaction id, unlike a child or a schedule's run.
    pub fn is_decisive(&self) -> bool {
        self.nonce == 0 && self.schedule_ref.is_none()
    }

    pub fn is_child(&self) -> bool {
        is_child(self.kind, self.nonce, self.schedule_ref.is_some(), self.parent.is_some())
    }

    /// The hash by which Ethereum's tools know it.
    pub fn evm_hash(&self) -> alloy_primitives::B256 {
        let signed = self.contract_result.as_ref().and_then(|result| result.ethereum.as_ref());
        signed.map_or_else(|| alloy_primitives::B256::from_slice(&self.hash[..32]), |it| it.hash)
    }

    /// Whether Ethereum's tools see it as a transaction: it ran the EVM, or it has logs.
    pub fn is_evm_visible(&self) -> bool {
        self.contract_result
            .as_ref()
            .map_or_else(|| self.emitters().next().is_some(), |it| it.ran())
    }

    /// What it moved, with NFTs counted and the network fee set aside.
    pub fn net_movements(&self) -> Result<Vec<Movement>, Outage> {
        net_movements(
            self.movements.iter().copied(),
            self.nft_moves.iter().copied(),
            self.payer,
            self.fee,
        )
    }
}

/// The entity that an operation acts on. A mirror shows it whether or not the operation succeeds.
fn subject(operation: &Data) -> Option<u64> {
    let account = |id: &Option<proto::AccountId>| Some(AccountId::from_proto(id.as_ref()?)?.0);
    let token = |id: &Option<proto::TokenId>| Some(TokenId::from_proto(id.as_ref()?)?.0);
    let topic = |id: &Option<proto::TopicId>| Some(TopicId::from_proto(id.as_ref()?)?.0);
    let schedule = |id: &Option<proto::ScheduleId>| Some(ScheduleId::from_proto(id.as_ref()?)?.0);
    let file = |id: &Option<proto::FileId>| Some(FileId::from_proto(id.as_ref()?)?.0);
    match operation {
        Data::CryptoUpdateAccount(op) => account(&op.account_id_to_update),
        Data::CryptoDelete(op) => account(&op.delete_account_id),
        Data::TokenAssociate(op) => account(&op.account),
        Data::TokenDissociate(op) => account(&op.account),
        Data::TokenFreeze(op) => account(&op.account),
        Data::TokenUnfreeze(op) => account(&op.account),
        Data::TokenGrantKyc(op) => account(&op.account),
        Data::TokenRevokeKyc(op) => account(&op.account),
        Data::TokenUpdate(op) => token(&op.token),
        Data::TokenUpdateNfts(op) => token(&op.token),
        Data::TokenFeeScheduleUpdate(op) => token(&op.token_id),
        Data::TokenDeletion(op) => token(&op.token),
        Data::TokenMint(op) => token(&op.token),
        Data::TokenBurn(op) => token(&op.token),
        Data::TokenWipe(op) => token(&op.token),
        Data::TokenPause(op) => token(&op.token),
        Data::TokenUnpause(op) => token(&op.token),
        Data::ConsensusUpdateTopic(op) => topic(&op.topic_id),
        Data::ConsensusDeleteTopic(op) => topic(&op.topic_id),
        Data::ConsensusSubmitMessage(op) => topic(&op.topic_id),
        Data::ScheduleSign(op) => schedule(&op.schedule_id),
        Data::ScheduleDelete(op) => schedule(&op.schedule_id),
        Data::FileUpdate(op) => file(&op.file_id),
        Data::FileAppend(op) => file(&op.file_id),
        Data::FileDelete(op) => file(&op.file_id),
        _ => None,
    }
}

/// A custom fee that a transaction paid.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AssessedFee {
    pub amount: i64,
    /// `None` for HBAR.
    pub token: Option<TokenId>,
    pub collector: AccountId,
    pub payers: Vec<AccountId>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TopicMessage {
    pub topic: TopicId,
    pub entry: TopicEntry,
}

/// An allowance on a token that a transaction gave or took away.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TokenGrant {
    pub token: TokenId,
    pub owner: AccountId,
    pub spender: Option<AccountId>,
    pub what: Granted,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Granted {
    Amount(i64),
    Serial(i64),
    All(bool),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entropy {
    Bytes(alloy_primitives::Bytes),
    Number(i32),
}
