//! A transaction as the chain sees it: a HAPI body and who signed it.

use std::fmt::Debug;
use std::num::NonZeroU32;

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{
    AccountId, Address, Hbar, PublicKey, ScheduleId, Status, Submission, Timestamp, TransactionId,
    TransactionKind, from_scheduled, proto,
};
use prost::Message;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha384};

use crate::evm::ethereum::EthereumTransaction;
use crate::state::Schedule;
use crate::{NODE, genesis};

/// Who signed. Whoever makes one has done the cryptography, or vouches for it.
pub trait Signatures: Debug + Send + Sync {
    fn signed_by(&self, key: &PublicKey) -> bool;

    /// The ECDSA key behind `address`, if it signed and the signature map gives it in full.
    fn key_behind(&self, address: Address) -> Option<PublicKey>;

    /// How many signatures the transaction carries, valid or not: each has a price.
    fn count(&self) -> usize;

    /// Those who gave their consent by calling a system contract.
    fn callers(&self) -> &[Caller] {
        &[]
    }

    fn includes_caller(&self, id: AccountId) -> bool {
        self.callers().iter().any(|caller| caller.id == id)
    }
}

/// The contract or account that makes a call inside the EVM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    pub id: AccountId,
    /// Whether it is running another contract's code, for which only a delegatable key counts.
    pub is_delegated: bool,
}

/// The consent behind a transaction that nobody signed as such.
#[derive(Debug, Default)]
pub(crate) struct Consent {
    pub keys: Vec<PublicKey>,
    pub callers: Vec<Caller>,
}

impl Signatures for Consent {
    fn signed_by(&self, key: &PublicKey) -> bool {
        self.keys.signed_by(key)
    }

    fn key_behind(&self, address: Address) -> Option<PublicKey> {
        self.keys.key_behind(address)
    }

    fn count(&self) -> usize {
        self.keys.len()
    }

    fn callers(&self) -> &[Caller] {
        &self.callers
    }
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
    /// 0 unless it creates a schedule for a contract, or is the run of such a schedule.
    pub(crate) nonce: u32,
    /// The id's, unless a schedule names another.
    pub(crate) payer: AccountId,
    pub(crate) origin: Origin,
    pub(crate) body: proto::TransactionBody,
    pub(crate) signatures: Box<dyn Signatures>,
    pub(crate) size: usize,
    pub(crate) hash: [u8; 48],
    /// The transactions of a batch.
    pub(crate) inner: Vec<Transaction>,
    /// What its body holds, where the relay has already opened that.
    pub(crate) ethereum: Option<Box<EthereumTransaction>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    User,
    Batch,
    Schedule(ScheduleId),
    /// A call to a system contract, which is paid for in gas.
    Contract,
    /// This network's own JSON-RPC relay.
    Relay,
}

impl Transaction {
    /// The most bytes from an ordinary payer.
    pub const MAX_BYTES: usize = 6144;
    /// The most in an Ethereum transaction (HIP-1086), or from an account that governs the network (HIP-1300).
    pub const MAX_LARGE_BYTES: usize = 133_120;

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
        let keys = schedule.signatories.iter().map(|(key, _)| *key).collect();
        let signers = Consent { keys, callers: schedule.callers.clone() };
        let bytes = [body.encode_to_vec(), id.0.to_be_bytes().to_vec()].concat();
        let transaction = Self::assemble(schedule.origin, body, Box::new(signers), &bytes);
        let nonce = schedule.nonce.map_or(0, NonZeroU32::get);
        Some(Self { payer: schedule.payer, origin: Origin::Schedule(id), nonce, ..transaction })
    }

    /// An Ethereum transaction as a relay would wrap it. The treasury is the relay's account.
    pub fn relayed(ethereum: EthereumTransaction, valid_start: Timestamp) -> Self {
        const ALLOWANCE: Hbar = Hbar::whole(100);
        let id = TransactionId { payer: genesis::TREASURY.id, valid_start };
        let operation = proto::EthereumTransactionBody {
            ethereum_data: ethereum.signed.bytes.to_vec(),
            call_data: None,
            max_gas_allowance: ALLOWANCE.0,
        };
        let body = proto::TransactionBody {
            transaction_fee: ALLOWANCE.0.unsigned_abs(),
            transaction_valid_duration: Some(proto::Duration { seconds: 120 }),
            data: Some(Data::EthereumTransaction(operation)),
            ..Default::default()
        };
        let bytes = [ethereum.signed.hash.as_slice(), &valid_start.0.to_be_bytes()].concat();
        let transaction = Self::assemble(id, body, Box::new(Consent::default()), &bytes);
        Self { origin: Origin::Relay, ethereum: Some(Box::new(ethereum)), ..transaction }
    }

    /// What a system contract runs for `payer`, in the course of this transaction.
    pub(crate) fn child(&self, data: Data, payer: AccountId, consent: Consent) -> Self {
        let body = proto::TransactionBody { data: Some(data), ..Default::default() };
        let child = Self::assemble(self.id, body, Box::new(consent), &self.hash);
        Self { payer, origin: Origin::Contract, ..child }
    }

    /// Stands for the transaction that a simulation would be.
    pub(crate) fn simulated(payer: AccountId, valid_start: Timestamp) -> Self {
        let (id, body) = (TransactionId { payer, valid_start }, proto::TransactionBody::default());
        Self::assemble(id, body, Box::new(Consent::default()), &[])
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
            nonce: 0,
            payer: id.payer,
            origin: Origin::User,
            body,
            signatures,
            size,
            hash,
            inner: Vec::new(),
            ethereum: None,
        }
    }

    /// Whether a transaction with this body may be of this size.
    pub fn fits(size: usize, body: &proto::TransactionBody) -> bool {
        let payer = body
            .transaction_id
            .as_ref()
            .and_then(|id| AccountId::from_proto(id.account_id.as_ref()?));
        let may_be_large = matches!(payer, Some(AccountId(2 | 42..=799)))
            || matches!(body.data, Some(Data::EthereumTransaction(_)));
        size <= if may_be_large { Self::MAX_LARGE_BYTES } else { Self::MAX_BYTES }
    }

    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        self.signatures.signed_by(key) || self.inner.iter().any(|inner| inner.is_signed_by(key))
    }

    pub fn ethereum(&self) -> Option<&EthereumTransaction> {
        self.ethereum.as_deref()
    }

    /// The mirror's name for its type.
    pub fn kind(&self) -> TransactionKind {
        crate::handler::of(self).map_or(TransactionKind::Unknown, |handler| handler.kind())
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
