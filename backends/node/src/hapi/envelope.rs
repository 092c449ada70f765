//! Opens a transaction's envelope and verifies its signatures.

use std::cell::RefCell;
use std::collections::hash_map::{Entry, HashMap};

use assay_chain::{Signatures, Transaction};
use assay_ledger::proto::signature_pair::Signature;
use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{AccountId, Address, PublicKey, Status, proto};
use ed25519_dalek::Verifier;
use prost::Message;
use sha3::{Digest, Keccak256};

#[expect(
    deprecated,
    reason = "nodes still take the older envelope, though never mixed with the new"
)]
pub(crate) fn open(wire: &proto::Transaction) -> Result<Transaction, Status> {
    if wire.encoded_len() > Transaction::MAX_GOVERNANCE_BYTES {
        return Err(Status::TransactionOversize);
    }
    let uses_old_fields = !wire.body_bytes.is_empty() || wire.sig_map.is_some();
    let older;
    let bytes = match (wire.signed_transaction_bytes.is_empty(), uses_old_fields) {
        (false, true) => return Err(Status::InvalidTransaction),
        (false, false) => &wire.signed_transaction_bytes,
        (true, _) => {
            let (body_bytes, sig_map) = (wire.body_bytes.clone(), wire.sig_map.clone());
            older = proto::SignedTransaction { body_bytes, sig_map, ..Default::default() }
                .encode_to_vec();
            &older
        }
    };
    let transaction = open_signed(bytes)?;
    let Some(Data::AtomicBatch(batch)) = &transaction.body().data else { return Ok(transaction) };
    let inner =
        batch.transactions.iter().map(|bytes| open_signed(bytes)).collect::<Result<_, _>>()?;
    Ok(transaction.with_inner(inner))
}

fn open_signed(bytes: &[u8]) -> Result<Transaction, Status> {
    let signed = proto::SignedTransaction::decode(bytes).or(Err(Status::InvalidTransaction))?;
    let body = proto::TransactionBody::decode(&signed.body_bytes[..]).ok();
    let body = body.filter(|body| body.data.is_some());
    let (body, map) = body.zip(signed.sig_map).ok_or(Status::InvalidTransactionBody)?;

    let payer =
        body.transaction_id.as_ref().and_then(|id| AccountId::from_proto(id.account_id.as_ref()?));
    if !Transaction::fits(bytes.len(), payer) {
        return Err(Status::TransactionOversize);
    }
    let mut prefixes: Vec<_> = map.sig_pair.iter().map(|pair| &pair.pub_key_prefix).collect();
    prefixes.sort_unstable();
    if prefixes.windows(2).any(|pair| pair[1].starts_with(pair[0])) {
        return Err(Status::KeyPrefixMismatch);
    }
    Transaction::new(body, Verified::new(map.sig_pair, signed.body_bytes), bytes)
}

/// A signature map after verification.
#[derive(Debug)]
struct Verified {
    keys: Vec<PublicKey>,
    /// Pairs that give only the start of their key, and so wait until the chain names one.
    abbreviated: Vec<proto::SignaturePair>,
    body: Vec<u8>,
    count: usize,
}

impl Verified {
    fn new(pairs: Vec<proto::SignaturePair>, body: Vec<u8>) -> Self {
        let (count, mut keys, mut abbreviated) = (pairs.len(), Vec::new(), Vec::new());
        for pair in pairs {
            match PublicKey::from_raw(&pair.pub_key_prefix) {
                Some(key) if verifies(&key, &pair, &body) => keys.push(key),
                _ => abbreviated.push(pair),
            }
        }
        Self { keys, abbreviated, body, count }
    }
}

impl Signatures for Verified {
    fn signed_by(&self, key: &PublicKey) -> bool {
        let abbreviates = |pair: &&proto::SignaturePair| {
            key.as_bytes()
                .strip_prefix(&pair.pub_key_prefix[..])
                .is_some_and(|rest| !rest.is_empty())
        };
        self.keys.contains(key)
            || self
                .abbreviated
                .iter()
                .find(abbreviates)
                .is_some_and(|it| verifies(key, it, &self.body))
    }

    fn key_behind(&self, address: Address) -> Option<PublicKey> {
        self.keys.key_behind(address)
    }

    fn count(&self) -> usize {
        self.count
    }
}

fn verifies(key: &PublicKey, pair: &proto::SignaturePair, body: &[u8]) -> bool {
    let verdict = match (key, &pair.signature) {
        (PublicKey::Ecdsa(key), Some(Signature::EcdsaSecp256k1(signature))) => {
            verify_ecdsa(key, signature, body).ok()
        }
        (PublicKey::Ed25519(key), Some(Signature::Ed25519(signature))) => {
            verify_ed25519(key, signature, body).ok()
        }
        _ => None,
    };
    verdict.is_some()
}

fn verify_ecdsa(key: &[u8; 33], signature: &[u8], body: &[u8]) -> Result<(), secp256k1::Error> {
    let key = decompress(key)?;
    let mut signature = secp256k1::ecdsa::Signature::from_compact(signature)?;
    // Hedera takes either of the two values of s.
    signature.normalize_s();
    signature.verify(secp256k1::Message::from_digest(Keccak256::digest(body).into()), &key)
}

/// It takes a square root, and most transactions are signed by the same few keys.
fn decompress(key: &[u8; 33]) -> Result<secp256k1::PublicKey, secp256k1::Error> {
    const REMEMBERED: usize = 4096;
    thread_local!(static POINTS: RefCell<HashMap<[u8; 33], secp256k1::PublicKey>> = RefCell::default());

    POINTS.with_borrow_mut(|points| {
        if points.len() >= REMEMBERED {
            points.clear();
        }
        match points.entry(*key) {
            Entry::Occupied(known) => Ok(*known.get()),
            Entry::Vacant(slot) => {
                Ok(*slot.insert(secp256k1::PublicKey::from_byte_array_compressed(*key)?))
            }
        }
    })
}

fn verify_ed25519(
    key: &[u8; 32],
    signature: &[u8],
    body: &[u8],
) -> Result<(), ed25519_dalek::SignatureError> {
    ed25519_dalek::VerifyingKey::from_bytes(key)?.verify(body, &signature.try_into()?)
}
