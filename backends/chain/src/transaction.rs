//! A transaction as the chain sees it: a HAPI body and who signed it.

use std::fmt::Debug;

use assay_ledger::{
    AccountId, Address, Hbar, PublicKey, ScheduleId, Status, Submission, Timestamp, TransactionId,
    from_scheduled, proto,
};
use prost::Message;
use sha2::{Digest, Sha384};

use crate::NODE;
use crate::state::Schedule;

/// Who signed. Whoever makes one has done the cryptography, or vouches for it.
pub trait Signatures: Debug + Send + Sync {
    fn signed_by(&self, key: &PublicKey) -> bool;

    /// The ECDSA key behind `address`, if it signed and the signature map gives it in full.
    fn key_behind(&self, address: Address) -> Option<PublicKey>;

    /// How many signatures the transaction carries, valid or not: each has a price.
    fn count(&self) -> usize;
}

impl Signatures for Vec<PublicKey> {
    fn signed_by(&self, key: &PublicKey) -> bool {
        self.contains(key)
    }

    fn key_behind(&self, address: Address) -> Option<PublicKey> {
        self.iter().copied().find(|key| key.evm_address() == Some(address))
    }

    fn count(&self) -> usize {
        self.len()
    }
}

#[derive(Debug)]
pub struct Transaction {
    pub(crate) id: TransactionId,
    /// The id's, unless a schedule names another.
    pub(crate) payer: AccountId,
    pub(crate) origin: Origin,
    pub(crate) body: proto::TransactionBody,
    pub(crate) signatures: Box<dyn Signatures>,
    pub(crate) size: usize,
    pub(crate) hash: [u8; 48],
    /// The transactions of a batch.
    pub(crate) inner: Vec<Transaction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    User,
    Batch,
    Schedule(ScheduleId),
}

impl Transaction {
    /// The most bytes from an ordinary payer.
    pub const MAX_BYTES: usize = 6144;
    /// The most bytes from one of the accounts that govern the network (HIP-1300).
    pub const MAX_GOVERNANCE_BYTES: usize = 133_120;

    /// `signed_bytes` is the serialised `SignedTransaction`, which gives the size and the hash.
    pub fn new(
        body: proto::TransactionBody,
        signatures: impl Signatures + 'static,
        signed_bytes: &[u8],
    ) -> Result<Self, Status> {
        let id = checked_id(body.transaction_id.as_ref().ok_or(Status::InvalidTransactionId)?)?;
        Ok(Self::assemble(id, body, Box::new(signatures), signed_bytes))
    }

    /// Gives a batch the transactions that its body holds, opened as it was itself.
    pub fn with_inner(self, inner: Vec<Self>) -> Self {
        Self {
            inner: inner.into_iter().map(|inner| Self { origin: Origin::Batch, ..inner }).collect(),
            ..self
        }
    }

    /// A submission taken at its word: its signers count as having signed.
    pub fn trusted(submission: &Submission, id: TransactionId) -> Self {
        let open = |submission: &Submission, id, node| {
            let (body, bytes) = submission.blank_signed(id, node);
            Self::assemble(id, body, Box::new(submission.signers.clone()), &bytes)
        };
        open(submission, id, NODE).with_inner(
            submission.batched(id).map(|(id, inner)| open(inner, id, AccountId(0))).collect(),
        )
    }

    /// What a schedule runs, signed by whoever has signed it so far. `None` if it cannot be scheduled.
    pub(crate) fn scheduled(id: ScheduleId, schedule: &Schedule) -> Option<Self> {
        let proto::SchedulableTransactionBody { transaction_fee, memo, max_custom_fees, data } =
            schedule.body.clone();
        let data = Some(from_scheduled(data?)?);
        let body = proto::TransactionBody {
            transaction_fee,
            memo,
            max_custom_fees,
            data,
            ..Default::default()
        };
        let signers: Vec<_> = schedule.signatories.iter().map(|(key, _)| *key).collect();
        let bytes = [body.encode_to_vec(), id.0.to_be_bytes().to_vec()].concat();
        let transaction = Self::assemble(schedule.origin, body, Box::new(signers), &bytes);
        Some(Self { payer: schedule.payer, origin: Origin::Schedule(id), ..transaction })
    }

    fn assemble(
        id: TransactionId,
        body: proto::TransactionBody,
        signatures: Box<dyn Signatures>,
        bytes: &[u8],
    ) -> Self {
        let (size, hash) = (bytes.len(), Sha384::digest(bytes).into());
        Self {
            id,
            payer: id.payer,
            origin: Origin::User,
            body,
            signatures,
            size,
            hash,
            inner: Vec::new(),
        }
    }

    /// Whether a transaction of this size may come from this payer.
    pub fn fits(size: usize, payer: Option<AccountId>) -> bool {
        size <= if matches!(payer, Some(AccountId(2 | 42..=799))) {
            Self::MAX_GOVERNANCE_BYTES
        } else {
            Self::MAX_BYTES
        }
    }

    /// Its own id, and those of the transactions inside it.
    pub fn ids(&self) -> impl Iterator<Item = TransactionId> {
        std::iter::once(self.id).chain(self.inner.iter().map(|inner| inner.id))
    }

    pub fn id(&self) -> TransactionId {
        self.id
    }

    pub fn body(&self) -> &proto::TransactionBody {
        &self.body
    }

    pub(crate) fn fee_cap(&self) -> Hbar {
        Hbar(self.body.transaction_fee as i64)
    }
}

fn checked_id(id: &proto::TransactionId) -> Result<TransactionId, Status> {
    let payer = id.account_id.as_ref().and_then(AccountId::from_proto);
    let payer = payer.filter(|payer| payer.0 > 0).ok_or(Status::PayerAccountNotFound)?;
    if id.scheduled || id.nonce != 0 {
        return Err(Status::TransactionIdFieldNotAllowed);
    }
    let start = id.transaction_valid_start.and_then(Timestamp::from_proto);
    Ok(TransactionId { payer, valid_start: start.ok_or(Status::InvalidTransactionStart)? })
}
