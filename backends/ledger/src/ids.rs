//! Entity ids and EVM addresses. Every network that assay runs on is shard 0, realm 0.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

use crate::proto;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum IdError {
    #[error("an id looks like 0.0.1234")]
    Malformed,
    #[error("ids start with `0.0.`: no other shard or realm exists")]
    OtherRealm,
    #[error("leave out the checksum after the `-`")]
    Checksum,
    #[error("an EVM address is `0x` and 40 hex digits")]
    Address,
    #[error("its capitals are a checksum, which does not match: copy the address again")]
    AddressChecksum,
}

fn parse_number(text: &str) -> Result<u64, IdError> {
    let part = |digits: &str| match digits.bytes().all(|byte| byte.is_ascii_digit()) {
        true => digits.parse::<i64>().map(i64::unsigned_abs).map_err(|_| IdError::Malformed),
        false => Err(IdError::Malformed),
    };
    let (id, checksum) = text.split_once('-').map_or((text, None), |(id, sum)| (id, Some(sum)));
    let parts = id.split('.').map(part).collect::<Result<Vec<_>, _>>()?;
    match parts[..] {
        [_, _, _] if checksum.is_some() => Err(IdError::Checksum),
        [0, 0, number] => Ok(number),
        [_, _, _] => Err(IdError::OtherRealm),
        _ => Err(IdError::Malformed),
    }
}

/// The entity number of a protobuf id, if it could name something on this network.
fn wire_number(shard: i64, realm: i64, number: i64) -> Option<u64> {
    (shard == 0 && realm == 0).then(|| u64::try_from(number).ok()).flatten()
}

/// Serialises a type as its `Display` form and reads it back with `FromStr`.
macro_rules! serde_as_text {
    ($name:ident) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;

macro_rules! entity_id {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "0.0.{}", self.0)
            }
        }

        impl FromStr for $name {
            type Err = IdError;

            fn from_str(text: &str) -> Result<Self, IdError> {
                parse_number(text).map(Self)
            }
        }

        impl From<$name> for hiero_sdk::$name {
            fn from(id: $name) -> Self {
                Self::new(0, 0, id.0)
            }
        }

        serde_as_text!($name);
    )*};
}
entity_id!(AccountId, TokenId, TopicId, ContractId, ScheduleId, FileId);

impl AccountId {
    /// `None` for an alias, which only the ledger can resolve.
    pub fn from_proto(id: &proto::AccountId) -> Option<Self> {
        match id.account {
            Some(proto::account_id::Account::AccountNum(number)) => {
                wire_number(id.shard_num, id.realm_num, number).map(Self)
            }
            _ => None,
        }
    }

    pub fn to_proto(self) -> proto::AccountId {
        let account = Some(proto::account_id::Account::AccountNum(self.0 as i64));
        proto::AccountId { shard_num: 0, realm_num: 0, account }
    }
}

impl ContractId {
    /// `None` for an EVM address, which only the ledger can resolve.
    pub fn from_proto(id: &proto::ContractId) -> Option<Self> {
        match id.contract {
            Some(proto::contract_id::Contract::ContractNum(number)) => {
                wire_number(id.shard_num, id.realm_num, number).map(Self)
            }
            _ => None,
        }
    }

    pub fn to_proto(self) -> proto::ContractId {
        let contract = Some(proto::contract_id::Contract::ContractNum(self.0 as i64));
        proto::ContractId { shard_num: 0, realm_num: 0, contract }
    }

    /// A contract is an account with the same number.
    pub fn account(self) -> AccountId {
        AccountId(self.0)
    }
}

macro_rules! numbered_on_the_wire {
    ($($name:ident: $number:ident),*) => {$(
        impl $name {
            pub fn from_proto(id: &proto::$name) -> Option<Self> {
                wire_number(id.shard_num, id.realm_num, id.$number).map(Self)
            }

            pub fn to_proto(self) -> proto::$name {
                proto::$name { shard_num: 0, realm_num: 0, $number: self.0 as i64 }
            }
        }
    )*};
}
numbered_on_the_wire!(TokenId: token_num, TopicId: topic_num, ScheduleId: schedule_num, FileId: file_num);

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct NftId {
    pub token: TokenId,
    pub serial: i64,
}

impl NftId {
    pub fn from_proto(id: &proto::NftId) -> Option<Self> {
        Some(Self { token: TokenId::from_proto(id.token_id.as_ref()?)?, serial: id.serial_number })
    }

    pub fn to_proto(self) -> proto::NftId {
        proto::NftId { token_id: Some(self.token.to_proto()), serial_number: self.serial }
    }
}

impl From<NftId> for hiero_sdk::NftId {
    fn from(id: NftId) -> Self {
        Self { token_id: id.token.into(), serial: id.serial.unsigned_abs() }
    }
}

/// A 20-byte EVM address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub [u8; 20]);

impl Address {
    /// Reads an address that a person gave. One in mixed case must match its EIP-55 checksum.
    ///
    /// `FromStr` takes any case, as the mirror does.
    pub fn parse_checksummed(text: &str) -> Result<Self, IdError> {
        let address: Self = text.parse()?;
        let digits = text.strip_prefix("0x").unwrap_or(text);
        let has_uppercase = digits.bytes().any(|digit| digit.is_ascii_uppercase());
        let has_lowercase = digits.bytes().any(|digit| digit.is_ascii_lowercase());
        let checksummed = alloy_primitives::Address::from(address).to_checksum(None);
        if has_uppercase && has_lowercase && !checksummed.ends_with(digits) {
            return Err(IdError::AddressChecksum);
        }
        Ok(address)
    }

    /// The address of an entity that has no alias: its number, padded with zeros.
    pub fn long_zero(number: u64) -> Self {
        let mut bytes = [0; 20];
        bytes[12..].copy_from_slice(&number.to_be_bytes());
        Self(bytes)
    }

    /// The entity number, if this is a long-zero address.
    pub fn number(self) -> Option<u64> {
        let (padding, number) = self.0.split_last_chunk::<8>()?;
        let number = u64::try_from(i64::from_be_bytes(*number)).ok()?;
        padding.iter().all(|&byte| byte == 0).then_some(number)
    }

    pub fn from_slice(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self)
    }

    /// The address that a protobuf contract id gives, or the long-zero one of its number.
    pub fn of_contract(id: &proto::ContractId) -> Option<Self> {
        match id.contract.as_ref()? {
            proto::contract_id::Contract::EvmAddress(bytes) => Self::from_slice(bytes),
            _ => Some(Self::long_zero(ContractId::from_proto(id)?.0)),
        }
    }
}

impl From<Address> for alloy_primitives::Address {
    fn from(address: Address) -> Self {
        address.0.into()
    }
}

impl From<alloy_primitives::Address> for Address {
    fn from(address: alloy_primitives::Address) -> Self {
        Self(address.into())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "0x{}", hex::encode(self.0))
    }
}

impl FromStr for Address {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let mut bytes = [0; 20];
        let digits = text.strip_prefix("0x").unwrap_or(text);
        hex::decode_to_slice(digits, &mut bytes).map_err(|_| IdError::Address)?;
        Ok(Self(bytes))
    }
}
serde_as_text!(Address);

/// How an account is named to the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Locator {
    Id(AccountId),
    /// An address derived from a key. It may have no account yet.
    Alias(Address),
}

impl From<AccountId> for Locator {
    fn from(id: AccountId) -> Self {
        Self::Id(id)
    }
}

impl From<Address> for Locator {
    fn from(address: Address) -> Self {
        address.number().map_or(Self::Alias(address), |number| Self::Id(AccountId(number)))
    }
}

impl From<Locator> for hiero_sdk::AccountId {
    fn from(locator: Locator) -> Self {
        match locator {
            Locator::Id(id) => id.into(),
            Locator::Alias(address) => Self::from_evm_address(&address.0.into(), 0, 0),
        }
    }
}

impl fmt::Display for Locator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Alias(address) => address.fmt(f),
        }
    }
}
