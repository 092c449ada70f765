//! The airdrops that rows have left pending, and those that they have ended.

use std::collections::{BTreeMap, HashMap};

use assay_ledger::proto::pending_airdrop_id::TokenReference;
use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{AccountId, NftId, Timestamp, TokenId, TransactionKind, proto};

use super::{Age, keep_latest};
use crate::mirror::replies::{Airdrop, Transaction};

/// Its sender, and its serial number if it is an NFT's.
type Offer = (AccountId, Option<i64>);

#[derive(Debug, Default)]
pub(crate) struct Airdrops {
    /// By receiver and token: when the run last left each pending.
    offered: HashMap<(AccountId, TokenId), HashMap<Offer, Timestamp>>,
    /// When each was last claimed or cancelled.
    ended: HashMap<(AccountId, TokenId, Offer), Timestamp>,
    /// The airdrops whose receivers are not known, by time.
    unknown_offers: BTreeMap<Timestamp, UnknownOffer>,
    /// The last claim or cancellation whose parties are not known.
    last_unknown_end: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug)]
struct UnknownOffer {
    payer: Option<AccountId>,
    /// One that delivered nothing has certainly left something pending.
    delivered_nothing: bool,
}

fn account(id: &Option<proto::AccountId>) -> Option<AccountId> {
    AccountId::from_proto(id.as_ref()?)
}

impl Airdrops {
    pub(super) fn learn(&mut self, row: &Transaction, body: Option<&Data>) {
        let time = Some(row.consensus_timestamp);
        let is_understood = match body {
            Some(Data::TokenAirdrop(op)) => self.learn_offers(row, &op.token_transfers),
            Some(Data::TokenClaimAirdrop(op)) => self.learn_ends(row, &op.pending_airdrops),
            Some(Data::TokenCancelAirdrop(op)) => self.learn_ends(row, &op.pending_airdrops),
            _ if row.kind == TransactionKind::TokenClaimAirdrop => self.learn_claim(row),
            _ => None,
        };
        match (row.kind, is_understood) {
            (TransactionKind::TokenAirdrop, None) => {
                let delivered_nothing =
                    row.token_transfers.is_empty() && row.nft_transfers.is_empty();
                let offer = UnknownOffer { payer: row.payer(), delivered_nothing };
                self.unknown_offers.insert(row.consensus_timestamp, offer);
            }
            (TransactionKind::TokenClaimAirdrop | TransactionKind::TokenCancelAirdrop, None) => {
                self.last_unknown_end = self.last_unknown_end.max(time);
            }
            _ => {}
        }
    }

    /// Whatever the row did not deliver is pending. `None` if a party is named by an alias.
    fn learn_offers(
        &mut self,
        row: &Transaction,
        lists: &[proto::TokenTransferList],
    ) -> Option<()> {
        for list in lists {
            let token = TokenId::from_proto(list.token.as_ref()?)?;
            let mut offers = Vec::new();
            for credit in list.transfers.iter().filter(|it| it.amount > 0) {
                let debit = list.transfers.iter().find(|it| it.amount < 0)?;
                offers.push((account(&credit.account_id)?, (account(&debit.account_id)?, None)));
            }
            for nft in &list.nft_transfers {
                let offer = (account(&nft.sender_account_id)?, Some(nft.serial_number));
                offers.push((account(&nft.receiver_account_id)?, offer));
            }
            for (receiver, offer) in offers {
                if !delivers(row, receiver, token) {
                    let of_receiver = self.offered.entry((receiver, token)).or_default();
                    keep_latest(of_receiver, offer, row.consensus_timestamp);
                }
            }
        }
        Some(())
    }

    fn learn_ends(&mut self, row: &Transaction, ids: &[proto::PendingAirdropId]) -> Option<()> {
        for id in ids {
            let (token, serial) = match id.token_reference.as_ref()? {
                TokenReference::FungibleTokenType(token) => (TokenId::from_proto(token)?, None),
                TokenReference::NonFungibleToken(nft) => {
                    let nft = NftId::from_proto(nft)?;
                    (nft.token, Some(nft.serial))
                }
            };
            let ended = (account(&id.receiver_id)?, token, (account(&id.sender_id)?, serial));
            keep_latest(&mut self.ended, ended, row.consensus_timestamp);
        }
        Some(())
    }

    /// What a claim moved says which airdrops it ended, unless several accounts moved fungible tokens.
    fn learn_claim(&mut self, row: &Transaction) -> Option<()> {
        let time = row.consensus_timestamp;
        for nft in &row.nft_transfers {
            let offer = (nft.sender_account_id?, Some(nft.serial_number));
            keep_latest(&mut self.ended, (nft.receiver_account_id?, nft.token_id, offer), time);
        }
        match &row.token_transfers[..] {
            [] => {}
            [one, other] => {
                let (debit, credit) = if one.amount < 0 { (one, other) } else { (other, one) };
                let ended = (credit.account, credit.token_id?, (debit.account, None));
                keep_latest(&mut self.ended, ended, time);
            }
            _ => return None,
        }
        Some(())
    }

    /// The time and the payer of the last unknown airdrop, if it must still be pending for somebody.
    pub fn unexplained(&self) -> Option<(Timestamp, Option<AccountId>)> {
        let (time, offer) = self.unknown_offers.last_key_value()?;
        let last_end = self.ended.values().copied().chain(self.last_unknown_end).max();
        (offer.delivered_nothing && last_end < Some(*time)).then_some((*time, offer.payer))
    }

    /// `reply` has all that one sender has left pending, which says who its airdrops were for.
    pub fn learn_outstanding(&mut self, reply: &[Airdrop]) {
        for row in reply {
            let of_receiver = self.offered.entry((row.receiver_id, row.token_id)).or_default();
            keep_latest(of_receiver, (row.sender_id, row.serial()), row.timestamp.from);
            self.unknown_offers.remove(&row.timestamp.from);
        }
    }

    /// `reply` has all that is pending for the receiver. `is_new` says that the receiver was created
    /// within the rows, so that nobody else can claim for it.
    pub fn check(
        &self,
        receiver: AccountId,
        token: TokenId,
        reply: &[Airdrop],
        is_new: bool,
    ) -> Age {
        let stale =
            || Age::Stale(format!("it lacks a change in the airdrops of {token} to {receiver}"));
        let ended = |offer: Offer| self.ended.get(&(receiver, token, offer)).copied();
        let shown: HashMap<Offer, Timestamp> = reply
            .iter()
            .filter(|row| row.token_id == token)
            .map(|row| ((row.sender_id, row.serial()), row.timestamp.from))
            .collect();
        if shown.iter().any(|(offer, since)| ended(*offer) > Some(*since)) {
            return stale();
        }

        // The reply is at least as new as its newest row.
        let stamp = reply.iter().map(|row| row.timestamp.from).max();
        let mut doubt = self.unknown_offers.keys().next_back().copied();
        if !shown.is_empty() {
            doubt = doubt.max(self.last_unknown_end);
        }
        for (offer, time) in self.offered.get(&(receiver, token)).into_iter().flatten() {
            if shown.get(offer) >= Some(time) || ended(*offer) > Some(*time) {
                continue;
            }
            if is_new && self.last_unknown_end < Some(*time) {
                return stale();
            }
            doubt = doubt.max(Some(*time));
        }
        match doubt {
            Some(time) if doubt > stamp => Age::Doubtful(time),
            _ => Age::Current,
        }
    }
}

fn delivers(row: &Transaction, receiver: AccountId, token: TokenId) -> bool {
    let mut fungible = row.token_transfers.iter();
    let mut nfts = row.nft_transfers.iter();
    fungible.any(|it| (it.account, it.token_id) == (receiver, Some(token)) && it.amount > 0)
        || nfts.any(|it| (it.receiver_account_id, it.token_id) == (Some(receiver), token))
}
