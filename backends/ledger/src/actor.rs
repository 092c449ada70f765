//! Actors, and the derivation that lets the operator's key rebuild theirs.

use std::fmt;
use std::str::FromStr;

use hiero_sdk::{AccountCreateTransaction, Key, KeyList};
use hkdf::Hkdf;
use prost::Message;
use secrecy::{ExposeSecret, SecretBox};
use sha2::Sha256;

use crate::{AccountId, Address, Curve, Hbar, PublicKey, SigningKey, Submission, proto};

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
    /// The new keys that it will change to.
    pub spare_keys: Vec<Curve>,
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

/// A Hedera key, and the single keys that sign for it.
#[derive(Clone, Debug)]
pub struct Keys {
    pub key: Key,
    pub signers: Vec<PublicKey>,
}

impl Keys {
    fn single(key: &SigningKey) -> Self {
        Self { key: key.sdk_public().into(), signers: vec![key.public()] }
    }

    pub fn threshold(threshold: u32, members: impl IntoIterator<Item = Self>) -> Self {
        let (keys, signers): (Vec<_>, Vec<_>) =
            members.into_iter().map(|member| (member.key, member.signers)).unzip();
        Self { key: KeyList { keys, threshold: Some(threshold) }.into(), signers: signers.concat() }
    }

    /// The SDK has no public way to a key's protobuf form but through its bytes.
    pub fn to_proto(&self) -> proto::Key {
        proto::Key::decode(&self.key.to_bytes()[..]).expect("the SDK writes a valid key")
    }
}

/// An account that the ledger can sign for.
#[derive(Clone, Debug)]
pub struct Actor {
    pub id: AccountId,
    pub keys: Keys,
    /// Keys that the ledger can sign with, and that no account has yet.
    pub spare_keys: Vec<Keys>,
    pub evm_address: Address,
    pub receiver_sig_required: bool,
}

impl Actor {
    /// An existing account for which `key` signs alone.
    pub fn existing(id: AccountId, key: &SigningKey, evm_address: Address) -> Self {
        Self {
            id,
            keys: Keys::single(key),
            spare_keys: Vec::new(),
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
    pub const MAX_KEYS: u32 = 20_000;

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
    /// Its account id is not yet known, and its address only if it has an alias.
    actor: Actor,
}

impl Recruit {
    /// The actor, once `creation` has made account `id`.
    pub fn enrolled_as(self, id: AccountId) -> Actor {
        let evm_address = self
            .actor
            .evm_address
            .number()
            .map_or(self.actor.evm_address, |_| Address::long_zero(id.0));
        Actor { id, evm_address, ..self.actor }
    }
}

/// Builds the transactions that create a run's actors, and derives all the secrets that they need.
///
/// An actor's key has the index of its position. Spare keys follow, in order.
pub fn recruit(
    specs: &[ActorSpec],
    run: RunId,
    operator: &Actor,
    operator_key: &SigningKey,
) -> (Vec<Recruit>, Vec<SigningKey>) {
    let own = specs
        .iter()
        .map(|spec| if let KeySpec::Single(curve) = spec.key { Some(curve) } else { None });
    let curves = own.chain(specs.iter().flat_map(|spec| spec.spare_keys.iter().copied().map(Some)));
    let secrets: Vec<_> = curves
        .zip(0..)
        .map(|(curve, index)| Some(run.derive(operator_key, index, curve?)))
        .collect();
    let contracts = specs.iter().any(|spec| spec.owns_contracts);
    let memo = RunMemo { run, keys: secrets.len() as u32, contracts }.to_string();

    let mut spares = secrets[specs.len()..].iter().flatten().map(Keys::single);
    let build = |(index, spec): (usize, &ActorSpec)| {
        let keys = keys_of(index, specs, &secrets);
        let alias = secrets[index].as_ref().and_then(|secret| secret.public().evm_address());
        let mut tx = AccountCreateTransaction::new();
        tx.set_key_without_alias(keys.key.clone())
            .initial_balance(spec.balance.into())
            .max_automatic_token_associations(spec.max_auto_associations)
            .receiver_signature_required(spec.receiver_sig_required);
        if let Some(alias) = alias {
            tx.alias(alias.0.into());
        }
        let signers =
            if alias.is_some() || spec.receiver_sig_required { &keys.signers[..] } else { &[] };
        let creation = Submission::new(tx, operator).with_memo(&memo).signed_by(signers);
        let actor = Actor {
            id: AccountId::default(),
            keys,
            spare_keys: spares.by_ref().take(spec.spare_keys.len()).collect(),
            evm_address: alias.unwrap_or(Address::long_zero(0)),
            receiver_sig_required: spec.receiver_sig_required,
        };
        Recruit { creation, actor }
    };
    let recruits = specs.iter().enumerate().map(build).collect();
    (recruits, secrets.into_iter().flatten().collect())
}

fn keys_of(index: usize, specs: &[ActorSpec], secrets: &[Option<SigningKey>]) -> Keys {
    match &specs[index].key {
        KeySpec::Threshold { threshold, of } => {
            Keys::threshold(*threshold, of.iter().map(|&member| keys_of(member, specs, secrets)))
        }
        KeySpec::Single(_) => {
            Keys::single(secrets[index].as_ref().expect("every single key was derived"))
        }
    }
}
