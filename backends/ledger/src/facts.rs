//! What a ledger holds, as plain values.

use serde::{Deserialize, Serialize};

use crate::{AccountId, Address, ContractId, Hbar, NftId, Outage, Status, TokenId, proto};

#[derive(Clone, Debug, PartialEq)]
pub struct AccountFacts {
    pub id: AccountId,
    pub balance: Hbar,
    pub evm_address: Address,
    /// `None` for a hollow account.
    pub key: Option<proto::Key>,
    pub deleted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenFacts {
    pub is_nft: bool,
    pub supply: i64,
    pub treasury: AccountId,
    pub paused: bool,
    pub deleted: bool,
    /// Whether a custom fee comes out of what a receiver is sent.
    pub shorts_receivers: bool,
}

/// One account's association with one token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RelationFacts {
    /// NFTs are counted.
    pub balance: i64,
    pub automatic: bool,
    /// True where the token has no KYC key, since nothing is then withheld.
    pub kyc: bool,
    pub frozen: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PendingAirdrop {
    pub sender: AccountId,
    /// 1 for an NFT.
    pub amount: i64,
    pub serial: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScheduleFacts {
    pub deleted: bool,
    /// The status of its transaction, once that has run.
    pub status: Option<Status>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Asset {
    Hbar,
    Token(TokenId),
}

impl Asset {
    pub fn token(self) -> Option<TokenId> {
        if let Self::Token(token) = self { Some(token) } else { None }
    }
}

/// A change in one account's holding, in tinybar, a token's smallest unit, or NFTs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Movement {
    pub asset: Asset,
    pub account: AccountId,
    pub amount: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NftMove {
    pub nft: NftId,
    /// `None` for a mint.
    pub from: Option<AccountId>,
    /// `None` for a burn or a wipe.
    pub to: Option<AccountId>,
    /// Whether it spends an allowance.
    pub approved: bool,
}

impl NftMove {
    /// Stands for all that a treasury held when the token's treasury changed.
    pub const WHOLE_TREASURY: i64 = -1;
}

/// A record's movements with its NFTs counted in, and its network fee handed back to the payer.
///
/// The accounts that received the fee still show it: which they are depends on the node's release.
pub fn net_movements(
    fungible: impl Iterator<Item = Movement>,
    nfts: impl Iterator<Item = NftMove>,
    payer: AccountId,
    fee: Hbar,
) -> Result<Vec<Movement>, Outage> {
    let mut movements: Vec<_> =
        fungible.chain([Movement { asset: Asset::Hbar, account: payer, amount: fee.0 }]).collect();
    for NftMove { nft, from, to, .. } in nfts {
        if nft.serial == NftMove::WHOLE_TREASURY {
            return Err(Outage::Uncounted);
        }
        let leg = |(account, amount): (Option<AccountId>, i64)| {
            Some(Movement { asset: Asset::Token(nft.token), account: account?, amount })
        };
        movements.extend([(from, -1), (to, 1)].into_iter().filter_map(leg));
    }
    Ok(movements)
}

/// A call whose effects are thrown away.
#[derive(Clone, Debug)]
pub struct ContractRead {
    /// A token's number will do.
    pub contract: ContractId,
    pub from: Option<Address>,
    pub data: Vec<u8>,
}
