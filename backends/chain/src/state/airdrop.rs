//! Airdrops that wait to be claimed.

use assay_ledger::proto::pending_airdrop_id::TokenReference;
use assay_ledger::{AccountId, NftId, Timestamp, TokenId, proto};

use super::State;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AirdropId {
    pub receiver: AccountId,
    pub sender: AccountId,
    pub token: TokenId,
    /// `None` for a fungible token.
    pub serial: Option<i64>,
}

impl AirdropId {
    pub fn to_proto(self) -> proto::PendingAirdropId {
        let reference = match self.serial {
            Some(serial) => {
                TokenReference::NonFungibleToken(NftId { token: self.token, serial }.to_proto())
            }
            None => TokenReference::FungibleTokenType(self.token.to_proto()),
        };
        let (sender_id, receiver_id) =
            (Some(self.sender.to_proto()), Some(self.receiver.to_proto()));
        proto::PendingAirdropId { sender_id, receiver_id, token_reference: Some(reference) }
    }
}

/// A pending airdrop. Nothing is held back for it: the sender keeps the tokens until the claim.
#[derive(Clone, Copy, Debug)]
pub struct Airdrop {
    pub amount: i64,
    pub changed: Timestamp,
}

impl State {
    pub fn airdrop(&self, id: AirdropId) -> Option<&Airdrop> {
        self.airdrops.get(&id)
    }

    /// By sender, then token.
    pub fn airdrops_to(
        &self,
        receiver: AccountId,
    ) -> impl DoubleEndedIterator<Item = (AirdropId, &Airdrop)> {
        let first = AirdropId { receiver, ..AirdropId::default() };
        let last = AirdropId { receiver, sender: AccountId(u64::MAX), ..AirdropId::default() };
        self.airdrops.range(first..=last).map(|(id, airdrop)| (*id, airdrop))
    }

    /// By receiver, then token.
    pub fn airdrops_from(
        &self,
        sender: AccountId,
    ) -> impl DoubleEndedIterator<Item = (AirdropId, &Airdrop)> {
        let beyond = AirdropId { receiver: AccountId(u64::MAX), ..AirdropId::default() };
        let ids = self.airdrops_by_sender.range((sender, AirdropId::default())..(sender, beyond));
        ids.map(|(_, id)| (*id, &self.airdrops[id]))
    }

    pub(crate) fn put_airdrop(&mut self, id: AirdropId, airdrop: Airdrop) {
        self.airdrops.insert(id, airdrop);
        self.airdrops_by_sender.insert((id.sender, id));
    }

    pub(crate) fn take_airdrop(&mut self, id: AirdropId) -> Option<Airdrop> {
        self.airdrops_by_sender.remove(&(id.sender, id));
        self.airdrops.remove(&id)
    }
}
