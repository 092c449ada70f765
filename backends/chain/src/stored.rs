//! The state file: a whole chain as JSON, with the version of its format and a checksum.
//!
//! The format is what the chain's types derive, less their indexes. Renaming or removing a field
//! changes it, and then needs a new [`VERSION`] and a way to read the old one.

use std::convert::Infallible;

use alloy_primitives::Bytes;
use assay_ledger::{Hbar, Status};
use imbl::OrdMap;
use prost::Message;
use revm::bytecode::Bytecode;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_with::{DeserializeAs, SerializeAs, serde_conv};
use sha2::{Digest, Sha256};

use crate::blocks::Blocks;
use crate::{Chain, History, Record, State};

const FORMAT: &str = "assay-chain";
const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("it is not a state file of assay")]
    Foreign,
    #[error("its format is version {0}, and this assay reads up to version {VERSION}")]
    Newer(u32),
    #[error("it is damaged: {0}")]
    Damaged(String),
}

/// What every version starts with.
#[derive(Deserialize)]
struct Heading {
    format: Option<String>,
    version: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct File<'a> {
    format: &'a str,
    version: u32,
    /// Of the text of `chain`.
    sha256: String,
    #[serde(borrow)]
    chain: &'a RawValue,
}

#[derive(Serialize, Deserialize)]
struct Contents<R> {
    state: State,
    blocks: Blocks,
    records: Vec<R>,
}

impl Chain {
    pub fn write(&self, to: impl std::io::Write) -> std::io::Result<()> {
        let (state, blocks) = (self.state.clone(), self.history.blocks.clone());
        let records = self.history.all().collect();
        let chain = serde_json::value::to_raw_value(&Contents { state, blocks, records })?;
        let sha256 = hex::encode(Sha256::digest(chain.get()));
        Ok(serde_json::to_writer(
            to,
            &File { format: FORMAT, version: VERSION, sha256, chain: &chain },
        )?)
    }

    pub fn read(bytes: &[u8]) -> Result<Self, LoadError> {
        if bytes.trim_ascii_start().first().is_some_and(|first| *first != b'{') {
            return Err(LoadError::Foreign);
        }
        let damaged = |error: serde_json::Error| LoadError::Damaged(error.to_string());
        match serde_json::from_slice(bytes).map_err(damaged)? {
            Heading { format, .. } if format.as_deref() != Some(FORMAT) => Err(LoadError::Foreign),
            Heading { version: Some(version), .. } if version > VERSION => {
                Err(LoadError::Newer(version))
            }
            _ => Ok(()),
        }?;
        let file: File = serde_json::from_slice(bytes).map_err(damaged)?;
        if file.sha256 != hex::encode(Sha256::digest(file.chain.get())) {
            return Err(LoadError::Damaged("its checksum does not match".to_owned()));
        }
        let Contents::<Record> { mut state, blocks, records } =
            serde_json::from_str(file.chain.get()).map_err(damaged)?;
        state.rebuild_indexes();
        let mut history = History::new(blocks);
        records.into_iter().for_each(|record| _ = history.push(record));
        Ok(Self::assemble(state, history))
    }
}

serde_conv!(
    pub(crate) StatusName,
    Status,
    |status: &Status| status.as_str_name(),
    |name: String| Status::from_str_name(&name).ok_or("unknown status")
);

serde_conv!(pub(crate) Tinybar, Hbar, |amount: &Hbar| amount.0, |tinybar: i64| Ok::<_, Infallible>(Hbar(tinybar)));

serde_conv!(
    pub(crate) Code,
    Bytecode,
    Bytecode::original_bytes,
    |code: Bytes| Ok::<_, Infallible>(Bytecode::new_legacy(code))
);

/// A protobuf message, as its bytes in hex.
pub(crate) struct Proto;

impl<M: Message> SerializeAs<M> for Proto {
    fn serialize_as<S: Serializer>(message: &M, serializer: S) -> Result<S::Ok, S::Error> {
        Bytes::from(message.encode_to_vec()).serialize(serializer)
    }
}

impl<'de, M: Message + Default> DeserializeAs<'de, M> for Proto {
    fn deserialize_as<D: Deserializer<'de>>(deserializer: D) -> Result<M, D::Error> {
        M::decode(&Bytes::deserialize(deserializer)?[..]).map_err(D::Error::custom)
    }
}

/// A map whose keys are not text, as a list of pairs.
pub(crate) struct Pairs;

impl<K: Serialize + Ord, V: Serialize> SerializeAs<OrdMap<K, V>> for Pairs {
    fn serialize_as<S: Serializer>(map: &OrdMap<K, V>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(map)
    }
}

impl<'de, K, V> DeserializeAs<'de, OrdMap<K, V>> for Pairs
where
    K: Deserialize<'de> + Ord + Clone,
    V: Deserialize<'de> + Clone,
{
    fn deserialize_as<D: Deserializer<'de>>(deserializer: D) -> Result<OrdMap<K, V>, D::Error> {
        Ok(Vec::<(K, V)>::deserialize(deserializer)?.into_iter().collect())
    }
}
