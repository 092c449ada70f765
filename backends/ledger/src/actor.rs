//! Actors, and the derivation that lets the operator's key rebuild theirs.

use std::fmt;
use std::str::FromStr;

use hiero_sdk::{AccountCreateTransaction, Key, KeyList};
use hkdf::Hkdf;
use secrecy::{ExposeSecret, SecretBox};
use sha2::Sha256;

use crate::{AccountId, Address, Curve, Hbar, PublicKey, SigningKey, Submission};

/// What a plan asks an actor's account to be.
#[derive(Clone, Debug)]
pub struct ActorSpec {
    pub balance: Hbar,
    pub key: KeySpec,
    /// -1 for no limit.
    pub max_auto_associations: i32,
    pub receiver_sig_required: bool,
    /// Whether it will hold the admin key of a contract, whose funds a sweep must look for too.
    pub owns_contracts: bool,
}

#[derive(Clone, Debug)]
pub enum KeySpec {
    Single(Curve),
    /// `of` holds positions in the run's list of specs, and never leads back here.
    Threshold {
        threshold: u32,
        of: Vec<usize>,
    },
}

/// An account that the ledger can sign for.
#[derive(Clone, Debug)]
pub struct Actor {
    pub id: AccountId,
    pub key: Key,
    /// The single keys that sign when this actor does.
    pub signers: Vec<PublicKey>,
    pub evm_address: Address,
    pub receiver_sig_required: bool,
}

impl Actor {
    /// An existing account for which `key` signs alone.
    pub fn existing(id: AccountId, key: &SigningKey, evm_address: Address) -> Self {
        let signers = vec![key.public()];
        Self {
            id,
            key: key.sdk_public().into(),
            signers,
            evm_address,
            receiver_sig_required: false,
        }
    }
}

/// Tells one run's keys from every other's. It is public.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(pub [u8; 12]);

impl RunId {
    pub fn random() -> Self {
        Self(rand::random())
    }

    /// The key of the actor at `index`. This is a stored format: see `docs/networks.md`.
    pub fn derive(self, operator: &SigningKey, index: u32, curve: Curve) -> SigningKey {
        let hkdf =
            Hkdf::<Sha256>::new(Some(b"assay/actor-key/v1"), operator.secret().expose_secret());
        let curve_tag = match curve {
            Curve::Ecdsa => 0,
            Curve::Ed25519 => 1,
        };
        // About one output in 2^128 is not a secp256k1 scalar; the counter steps past it.
        let attempt = |counter: u8| {
            let info = [&self.0[..], &index.to_be_bytes(), &[curve_tag, counter]].concat();
            let secret = SecretBox::<[u8; 32]>::init_with_mut(|secret| {
                hkdf.expand(&info, secret).expect("32 bytes is a valid HKDF length");
            });
            SigningKey::new(curve, secret)
        };
        (0..=u8::MAX).find_map(attempt).expect("one of 256 outputs is a scalar")
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl FromStr for RunId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 12];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| "a run id is 24 hex digits")?;
        Ok(Self(bytes))
    }
}
crate::ids::serde_as_text!(RunId);

/// The memo of a transaction that creates an actor: all that is needed to derive its keys again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunMemo {
    pub run: RunId,
    /// The run's keys have indices below this.
    pub keys: u32,
    /// Whether the run may have deployed contracts.
    pub contracts: bool,
}

impl RunMemo {
    pub const MAX_KEYS: u32 = 10_000;

    pub fn parse(memo: &str) -> Option<Self> {
        let (run, rest) = memo.strip_prefix("assay/1 run=")?.split_once(" keys=")?;
        let (keys, contracts) =
            rest.strip_suffix(" contracts").map_or((rest, false), |keys| (keys, true));
        let keys = keys.parse().ok().filter(|keys| *keys <= Self::MAX_KEYS)?;
        Some(Self { run: run.parse().ok()?, keys, contracts })
    }
}

impl fmt::Display for RunMemo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let contracts = if self.contracts { " contracts" } else { "" };
        write!(f, "assay/1 run={} keys={}{contracts}", self.run, self.keys)
    }
}

/// An actor whose account is yet to be created.
#[derive(Debug)]
pub struct Recruit {
    pub creation: Submission,
    /// `None` for a threshold actor, whose members hold the secrets.
    pub secret: Option<SigningKey>,
    key: Key,
    pub signers: Vec<PublicKey>,
    alias: Option<Address>,
    receiver_sig_required: bool,
}

impl Recruit {
    /// The actor, once `creation` has made account `id`.
    pub fn enrolled_as(&self, id: AccountId) -> Actor {
        Actor {
            id,
            key: self.key.clone(),
            signers: self.signers.clone(),
            evm_address: self.alias.unwrap_or(Address::long_zero(id.0)),
            receiver_sig_required: self.receiver_sig_required,
        }
    }
}

/// Derives the keys of a run's actors and builds the transactions that create them.
pub fn recruit(
    specs: &[ActorSpec],
    run: RunId,
    operator: &Actor,
    operator_key: &SigningKey,
) -> Vec<Recruit> {
    let derive = |(index, spec): (u32, &ActorSpec)| match spec.key {
        KeySpec::Single(curve) => Some(run.derive(operator_key, index, curve)),
        KeySpec::Threshold { .. } => None,
    };
    let secrets: Vec<Option<SigningKey>> = (0..).zip(specs).map(derive).collect();
    let keys: Vec<_> = (0..specs.len()).map(|index| key_of(index, specs, &secrets)).collect();
    let contracts = specs.iter().any(|spec| spec.owns_contracts);
    let memo = RunMemo { run, keys: specs.len() as u32, contracts }.to_string();

    let build = |((spec, secret), (key, signers)): ((&ActorSpec, Option<SigningKey>), _)| {
        let signers: Vec<PublicKey> = signers;
        let alias = secret.as_ref().and_then(|secret| secret.public().evm_address());
        let mut tx = AccountCreateTransaction::new();
        tx.set_key_without_alias(Key::clone(&key))
            .initial_balance(spec.balance.into())
            .max_automatic_token_associations(spec.max_auto_associations)
            .receiver_signature_required(spec.receiver_sig_required);
        if let Some(alias) = alias {
            tx.alias(alias.0.into());
        }
        let mut creation = Submission::new(tx, operator).with_memo(&memo);
        if alias.is_some() || spec.receiver_sig_required {
            creation = creation.signed_by(&signers);
        }
        let receiver_sig_required = spec.receiver_sig_required;
        Recruit { creation, secret, key, signers, alias, receiver_sig_required }
    };
    specs.iter().zip(secrets).zip(keys).map(build).collect()
}

/// The account key of the actor at `index`, and the single keys in it.
fn key_of(
    index: usize,
    specs: &[ActorSpec],
    secrets: &[Option<SigningKey>],
) -> (Key, Vec<PublicKey>) {
    match (&specs[index].key, &secrets[index]) {
        (KeySpec::Threshold { threshold, of }, _) => {
            let (keys, signers): (Vec<_>, Vec<_>) =
                of.iter().map(|&member| key_of(member, specs, secrets)).unzip();
            (KeyList { keys, threshold: Some(*threshold) }.into(), signers.concat())
        }
        (KeySpec::Single(_), secret) => {
            let secret = secret.as_ref().expect("every single key was derived");
            (secret.sdk_public().into(), vec![secret.public()])
        }
    }
}
