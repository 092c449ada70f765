//! A transaction as the chain sees it: a HAPI body and who signed it.

use std::fmt::Debug;

use assay_ledger::{
    AccountId, Address, Hbar, PublicKey, Status, Submission, Timestamp, TransactionId, proto,
};
use sha2::{Digest, Sha384};

use crate::NODE;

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
    pub(crate) body: proto::TransactionBody,
    pub(crate) signatures: Box<dyn Signatures>,
    pub(crate) size: usize,
    pub(crate) hash: [u8; 48],
}

impl Transaction {
    pub const MAX_BYTES: usize = 6144;

    /// `signed_bytes` is the serialised `SignedTransaction`, which gives the size and the hash.
    pub fn new(
        body: proto::TransactionBody,
        signatures: impl Signatures + 'static,
        signed_bytes: &[u8],
    ) -> Result<Self, Status> {
        let id = checked_id(body.transaction_id.as_ref().ok_or(Status::InvalidTransactionId)?)?;
        Ok(Self::assemble(id, body, Box::new(signatures), signed_bytes))
    }

    /// A submission taken at its word: its signers count as having signed.
    pub fn trusted(submission: &Submission, id: TransactionId) -> Self {
        let body = submission.body(id, NODE, Hbar::SUPPLY);
        let bytes = submission.blank_signed(&body);
        Self::assemble(id, body, Box::new(submission.signers.clone()), &bytes)
    }

    fn assemble(
        id: TransactionId,
        body: proto::TransactionBody,
        signatures: Box<dyn Signatures>,
        bytes: &[u8],
    ) -> Self {
        Self { id, body, signatures, size: bytes.len(), hash: Sha384::digest(bytes).into() }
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
