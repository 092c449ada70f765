//! A transaction on its way to a ledger, and the ledger's answer.

use std::time::Duration;

use hiero_sdk::AnyTransaction;
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::proto::transaction_body::Data;
use crate::record::is_own_failure;
use crate::{
    AccountId, Actor, ContractId, Entity, FileId, Hbar, PublicKey, ScheduleId, Status, TokenId,
    TopicId, TransactionId, proto,
};

/// An operation built by the SDK, with who pays and who signs. Both backends receive the same one,
/// and give it an id only when they send it.
#[derive(Clone, Debug)]
pub struct Submission {
    pub data: Data,
    pub payer: AccountId,
    /// Without repeats, which nodes refuse as `KEY_PREFIX_MISMATCH`.
    pub signers: Vec<PublicKey>,
    pub memo: String,
    /// The transactions of a batch, or the one that a schedule holds.
    pub inner: Vec<Submission>,
    /// Set on a transaction inside a batch.
    pub batch_key: Option<proto::Key>,
}

impl Submission {
    /// How long after its valid start a transaction may reach consensus. It is also how long an
    /// unanswered one stays in doubt, so it is well under the SDKs' two minutes.
    pub const VALID_FOR: Duration = Duration::from_secs(60);

    /// The most bytes in one topic entry. The SDK cuts a longer message short without a word.
    pub const CHUNK_BYTES: usize = 1024;

    pub const MAX_BATCH: usize = 50;

    /// That of a [`Self::marker`].
    pub const MARKER_MEMO: &str = "assay/1 marker";

    pub fn new(transaction: impl Into<AnyTransaction>, payer: &Actor) -> Self {
        Self::of(lower(transaction.into()), payer)
    }

    /// For the two operations that hold others, which the SDK cannot build without a client.
    pub fn of(data: Data, payer: &Actor) -> Self {
        let submission = Self {
            data,
            payer: payer.id,
            signers: Vec::new(),
            memo: String::new(),
            inner: Vec::new(),
            batch_key: None,
        };
        submission.signed_by(&payer.keys.signers)
    }

    /// Whether it runs the EVM.
    pub fn runs_code(&self) -> bool {
        matches!(self.data, Data::ContractCall(_) | Data::ContractCreateInstance(_))
    }

    /// A transfer of nothing. Once a mirror shows it, it shows all that came before.
    pub fn marker(payer: &Actor) -> Self {
        let mut marker = hiero_sdk::TransferTransaction::new();
        marker.hbar_transfer(payer.id.into(), Hbar::ZERO.into());
        Self::new(marker, payer).with_memo(Self::MARKER_MEMO)
    }

    /// The transactions of a batch, with the ids that they get when it is sent as `id`.
    pub fn batched(&self, id: TransactionId) -> impl Iterator<Item = (TransactionId, &Self)> {
        let inner = self.inner.iter().filter(|_| matches!(self.data, Data::AtomicBatch(_)));
        inner.zip(1..).map(move |(inner, offset)| {
            (
                TransactionId {
                    payer: inner.payer,
                    valid_start: id.valid_start - Duration::from_nanos(offset),
                },
                inner,
            )
        })
    }

    pub fn signed_by(mut self, signers: &[PublicKey]) -> Self {
        for signer in signers {
            if !self.signers.contains(signer) {
                self.signers.push(*signer);
            }
        }
        self
    }

    pub fn with_memo(mut self, memo: &str) -> Self {
        memo.clone_into(&mut self.memo);
        self
    }

    /// Marks a topic message as chunk `number` of `total`. The first chunk passes no `first`.
    pub fn as_chunk(mut self, number: i32, total: i32, first: Option<TransactionId>) -> Self {
        if let Data::ConsensusSubmitMessage(message) = &mut self.data {
            let initial_transaction_id = first.map(TransactionId::to_proto);
            message.chunk_info =
                Some(proto::ConsensusMessageChunkInfo { initial_transaction_id, number, total });
        }
        self
    }

    /// The body for one node, and the bytes of its `SignedTransaction` with each signature made by `sign`.
    pub fn signed(
        &self,
        id: TransactionId,
        node: AccountId,
        fee_cap: Hbar,
        sign: &dyn Fn(PublicKey, &[u8]) -> proto::SignaturePair,
    ) -> (proto::TransactionBody, Vec<u8>) {
        let mut data = self.data.clone();
        match &mut data {
            Data::ConsensusSubmitMessage(proto::ConsensusSubmitMessageTransactionBody {
                chunk_info: Some(chunk),
                ..
            }) => {
                chunk.initial_transaction_id.get_or_insert_with(|| id.to_proto());
            }
            Data::AtomicBatch(batch) => {
                batch.transactions = self
                    .batched(id)
                    .map(|(id, inner)| inner.signed(id, AccountId(0), fee_cap, sign).1)
                    .collect();
            }
            _ => {}
        }
        let body = proto::TransactionBody {
            transaction_id: Some(id.to_proto()),
            node_account_id: Some(node.to_proto()),
            transaction_fee: fee_cap.0.unsigned_abs(),
            transaction_valid_duration: Some(proto::Duration {
                seconds: Self::VALID_FOR.as_secs() as i64,
            }),
            memo: self.memo.clone(),
            batch_key: self.batch_key.clone(),
            data: Some(data),
            ..Default::default()
        };
        let body_bytes = body.encode_to_vec();
        let sig_pair = self.signers.iter().map(|&signer| sign(signer, &body_bytes)).collect();
        let sig_map = Some(proto::SignatureMap { sig_pair });
        (
            body,
            proto::SignedTransaction { body_bytes, sig_map, ..Default::default() }.encode_to_vec(),
        )
    }

    /// [`Self::signed`] with blank signatures: the right size, without the signing.
    pub fn blank_signed(
        &self,
        id: TransactionId,
        node: AccountId,
    ) -> (proto::TransactionBody, Vec<u8>) {
        self.signed(id, node, Hbar::SUPPLY, &|signer, _| signer.pair_with(vec![0; 64]))
    }
}

/// Takes the operation out of an SDK builder. The SDK only serialises frozen transactions, so this
/// freezes it with an id and a node that are then thrown away.
fn lower(mut transaction: AnyTransaction) -> Data {
    let nobody = hiero_sdk::AccountId::new(0, 0, 0);
    transaction
        .transaction_id(hiero_sdk::TransactionId::generate(nobody))
        .node_account_ids([nobody]);
    let frozen = transaction.freeze().ok();
    frozen
        .and_then(|frozen| frozen.to_signed_transaction_bytes().ok())
        .and_then(|bytes| proto::SignedTransaction::decode(&bytes[..]).ok())
        .and_then(|signed| proto::TransactionBody::decode(&signed.body_bytes[..]).ok()?.data)
        .expect("a builder with an id and a node serialises without a client")
}

/// The ledger's answer to a submission.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub transaction: TransactionId,
    pub status: Status,
    /// `None` if it was refused at precheck, which costs nothing and leaves no record.
    pub receipt: Option<Receipt>,
    /// Those of a batch's transactions that ran.
    pub inner: Vec<Outcome>,
    /// What its contracts created, and asked of the system contracts.
    pub children: Vec<(Status, Receipt)>,
}

/// What a transaction made.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub account: Option<AccountId>,
    pub token: Option<TokenId>,
    pub topic: Option<TopicId>,
    pub contract: Option<ContractId>,
    pub schedule: Option<ScheduleId>,
    pub file: Option<FileId>,
}

impl Receipt {
    /// Names 0.0.0 as every kind of entity, for a transaction that is priced and never sent.
    pub const BLANK: Self = Self {
        account: Some(AccountId(0)),
        token: Some(TokenId(0)),
        topic: Some(TopicId(0)),
        contract: Some(ContractId(0)),
        schedule: Some(ScheduleId(0)),
        file: Some(FileId(0)),
    };

    /// All that it names but a file.
    pub fn entities(&self) -> impl Iterator<Item = Entity> + use<> {
        let named = [
            self.account.map(Entity::Account),
            self.token.map(Entity::Token),
            self.topic.map(Entity::Topic),
            self.contract.map(Entity::Contract),
            self.schedule.map(Entity::Schedule),
        ];
        named.into_iter().flatten()
    }

    pub fn from_proto(receipt: &proto::TransactionReceipt) -> Self {
        Self {
            account: receipt.account_id.as_ref().and_then(AccountId::from_proto),
            token: receipt.token_id.as_ref().and_then(TokenId::from_proto),
            topic: receipt.topic_id.as_ref().and_then(TopicId::from_proto),
            contract: receipt.contract_id.as_ref().and_then(ContractId::from_proto),
            schedule: receipt.schedule_id.as_ref().and_then(ScheduleId::from_proto),
            file: receipt.file_id.as_ref().and_then(FileId::from_proto),
        }
    }
}

impl Outcome {
    pub fn new(transaction: TransactionId, status: Status, receipt: Option<Receipt>) -> Self {
        Self { transaction, status, receipt, inner: Vec::new(), children: Vec::new() }
    }

    /// Itself, and those that ran inside it.
    pub fn with_inner(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.inner)
    }

    /// The receipts of what its contracts did that took effect.
    pub fn made_inside(&self) -> impl Iterator<Item = &Receipt> {
        let children = self.with_inner().flat_map(|part| &part.children);
        children.filter(|(status, _)| *status == Status::Success).map(|(_, receipt)| receipt)
    }

    /// A contract can ignore such a failure, and succeed.
    pub fn failed_system_calls(&self) -> Vec<Status> {
        let statuses = self.with_inner().flat_map(|part| &part.children).map(|(status, _)| *status);
        statuses.filter(|status| is_own_failure(*status)).collect()
    }

    /// The new account's id, or why the operator could not create it.
    pub fn created_account(&self) -> Result<AccountId, crate::Outage> {
        match (self.status, self.receipt.and_then(|receipt| receipt.account)) {
            (Status::Success, Some(id)) => Ok(id),
            (Status::InsufficientPayerBalance, _) => Err(crate::Outage::OperatorOutOfFunds),
            (status, _) => Err(crate::Outage::ActorRefused(status)),
        }
    }
}
