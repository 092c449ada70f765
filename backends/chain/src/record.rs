//! What one transaction, or one child of it, did.

use std::sync::Arc;

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{
    AccountId, Address, Asset, FileId, Hbar, Movement, NftMove, Outage, Receipt, ScheduleId,
    Status, Timestamp, TokenId, TopicEntry, TopicId, TransactionId, net_movements, proto,
};

use crate::Transaction;
use crate::state::AirdropId;
use crate::transaction::Origin;

#[derive(Clone, Debug)]
pub struct Record {
    pub id: TransactionId,
    /// 0 unless this is a child.
    pub nonce: u32,
    /// The schedule that ran it. It then has the id of the transaction that created the schedule.
    pub schedule_ref: Option<ScheduleId>,
    /// The consensus time of the batch that it is in.
    pub parent: Option<Timestamp>,
    pub payer: AccountId,
    pub name: &'static str,
    pub consensus: Timestamp,
    pub status: Status,
    pub hash: [u8; 48],
    pub memo: String,
    pub fee: Hbar,
    pub fee_cap: Hbar,
    pub high_volume_multiplier: Option<u64>,
    pub max_custom_fees: Vec<proto::CustomFeeLimit>,
    pub batch_key: Option<Box<proto::Key>>,
    pub valid_seconds: i64,
    /// The number of the entity that it made or acted on.
    pub entity: Option<u64>,
    pub receipt: Receipt,
    /// The id that a schedule's transaction has or will have.
    pub scheduled_id: Option<TransactionId>,
    pub total_supply: i64,
    /// The address of an account that a transfer created.
    pub evm_address: Option<Address>,
    /// Net changes, the fee included, by asset and then account.
    pub movements: Vec<Movement>,
    /// The debits that spent an allowance.
    pub approvals: Vec<(Asset, AccountId)>,
    pub nft_moves: Vec<NftMove>,
    pub assessed_fees: Vec<AssessedFee>,
    pub automatic_associations: Vec<(AccountId, TokenId)>,
    /// With the whole amount that is now pending.
    pub pending_airdrops: Vec<(AirdropId, i64)>,
    pub message: Option<Arc<TopicMessage>>,
    pub entropy: Option<Box<proto::transaction_record::Entropy>>,
    pub contract_result: Option<Box<ContractResult>>,
}

impl Record {
    pub(crate) fn new(tx: &Transaction, consensus: Timestamp) -> Self {
        Self {
            id: tx.id,
            nonce: 0,
            schedule_ref: if let Origin::Schedule(schedule) = tx.origin {
                Some(schedule)
            } else {
                None
            },
            parent: None,
            payer: tx.payer,
            name: "UNKNOWN",
            consensus,
            status: Status::Success,
            hash: tx.hash,
            memo: tx.body.memo.clone(),
            fee: Hbar::ZERO,
            fee_cap: tx.fee_cap(),
            high_volume_multiplier: None,
            max_custom_fees: tx.body.max_custom_fees.clone(),
            batch_key: tx.body.batch_key.clone().map(Box::new),
            valid_seconds: tx.body.transaction_valid_duration.unwrap_or_default().seconds,
            entity: tx.body.data.as_ref().and_then(subject),
            receipt: Receipt::default(),
            scheduled_id: None,
            total_supply: 0,
            evm_address: None,
            movements: Vec::new(),
            approvals: Vec::new(),
            nft_moves: Vec::new(),
            assessed_fees: Vec::new(),
            automatic_associations: Vec::new(),
            pending_airdrops: Vec::new(),
            message: None,
            entropy: None,
            contract_result: None,
        }
    }

    /// A child that acts on `account`. It gets its nonce and time when its parent finishes.
    pub(crate) fn child(parent: &Transaction, name: &'static str, account: AccountId) -> Self {
        let record = Self::new(parent, Timestamp::default());
        Self { name, entity: Some(account.0), memo: String::new(), fee_cap: Hbar::ZERO, ..record }
    }

    /// What is left of it when its batch fails, before its fee is charged again.
    pub(crate) fn reverted(self) -> Self {
        Self {
            status: if self.status == Status::Success {
                Status::RevertedSuccess
            } else {
                self.status
            },
            fee: Hbar::ZERO,
            entity: self.entity.filter(|_| !self.name.contains("CREAT")),
            receipt: Receipt::default(),
            total_supply: 0,
            movements: Vec::new(),
            approvals: Vec::new(),
            nft_moves: Vec::new(),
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
#[derive(Clone, Debug)]
pub struct AssessedFee {
    pub amount: i64,
    /// `None` for HBAR.
    pub token: Option<TokenId>,
    pub collector: AccountId,
    pub payers: Vec<AccountId>,
}

#[derive(Debug)]
pub struct TopicMessage {
    pub topic: TopicId,
    pub entry: TopicEntry,
}

#[derive(Clone, Debug)]
pub struct ContractResult {
    pub is_creation: bool,
    pub gas_used: u64,
    /// What was returned, or the revert data.
    pub output: Vec<u8>,
    pub logs: Vec<revm::primitives::Log>,
}
