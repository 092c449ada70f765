//! What a ledger holds, as plain values.

use std::sync::Arc;

use crate::{AccountId, Hbar, TokenId, TransactionId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccountFacts {
    pub id: AccountId,
    pub balance: Hbar,
    pub evm_address: crate::Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PendingAirdrop {
    pub sender: AccountId,
    pub amount: i64,
}

/// One sequence number of a topic: a whole message, or a chunk of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicEntry {
    pub sequence: u64,
    pub payer: AccountId,
    pub bytes: Arc<[u8]>,
    pub chunk: Option<Chunk>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// The transaction of chunk 1, which names the message.
    pub first: TransactionId,
    pub number: i32,
    pub total: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Asset {
    Hbar,
    Token(TokenId),
}

/// A change in one account's holding, in tinybar or a token's smallest unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Movement {
    pub asset: Asset,
    pub account: AccountId,
    pub amount: i64,
}

/// A record's movements, with its network fee handed back to the payer.
///
/// The accounts that received the fee still show it: which they are depends on the node's release.
pub fn without_network_fee(
    movements: impl Iterator<Item = Movement>,
    payer: AccountId,
    fee: Hbar,
) -> impl Iterator<Item = Movement> {
    movements.chain([Movement { asset: Asset::Hbar, account: payer, amount: fee.0 }])
}
