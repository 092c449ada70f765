//! The ERC-20 and ERC-721 events that stand for what native token operations did.

use std::borrow::Cow;
use std::cmp::Reverse;

use alloy_primitives::{B256, Bytes, U256};
use alloy_sol_types::{SolEvent, sol};
use assay_ledger::{AccountId, Asset, Movement, NftMove, TokenId};

use super::long_zero;
use super::result::Log;
use crate::record::Granted;
use crate::{Record, State};

sol! {
    event Transfer(address indexed from, address indexed to, uint256 value);
    event Approval(address indexed owner, address indexed spender, uint256 value);
    event ApprovalForAll(address indexed owner, address indexed operator, bool approved);
}

impl Record {
    /// What the EVM logged, or what a mirror logs for a native operation. A child's are in its parent's.
    pub fn logs(&self, state: &State) -> Cow<'_, [Log]> {
        match &self.contract_result {
            Some(result) => Cow::Borrowed(&result.logs),
            None if self.is_child() => Cow::Borrowed(&[]),
            None => Cow::Owned(token_logs(self, state)),
        }
    }

    /// The number of each contract or token that [`Self::logs`] has a log of, with repeats.
    pub(crate) fn emitters(&self) -> impl Iterator<Item = u64> {
        let logged = self.contract_result.iter().flat_map(|it| &it.logs).map(|log| log.emitter);
        let moved = self.movements.iter().filter_map(|it| it.asset.token());
        let nfts = self.nft_moves.iter().filter(|it| it.nft.serial != NftMove::WHOLE_TREASURY);
        let tokens = moved.chain(nfts.map(|it| it.nft.token));
        let tokens = tokens.chain(self.grants.iter().map(|grant| grant.token));
        logged.chain(tokens.map(|token| token.0)).filter(|_| !self.is_child())
    }
}

pub(super) fn token_logs(record: &Record, state: &State) -> Vec<Log> {
    let log = |token: TokenId, event: B256, parties: [Option<AccountId>; 2]| {
        let parties =
            parties.map(|id| id.map_or(B256::ZERO, |id| state.address_of(id).into_word()));
        let topics = [event].into_iter().chain(parties).collect();
        Log { emitter: token.0, address: long_zero(token.0), topics, data: Bytes::new() }
    };
    let word = |number: i64| B256::from(U256::from(number.unsigned_abs()));
    let with_amount = |log: Log, amount: i64| Log { data: word(amount).into(), ..log };
    let with_serial = |mut log: Log, serial: i64| {
        log.topics.push(word(serial));
        log
    };

    let mut logs = Vec::new();
    for movements in record.movements.chunk_by(|one, next| one.asset == next.asset) {
        if let Asset::Token(token) = movements[0].asset {
            logs.extend(paired(movements).into_iter().map(|(parties, amount)| {
                with_amount(log(token, Transfer::SIGNATURE_HASH, parties), amount)
            }));
        }
    }
    let nfts = record.nft_moves.iter().filter(|it| it.nft.serial != NftMove::WHOLE_TREASURY);
    logs.extend(nfts.map(|it| {
        with_serial(log(it.nft.token, Transfer::SIGNATURE_HASH, [it.from, it.to]), it.nft.serial)
    }));
    logs.extend(record.grants.iter().map(|grant| {
        let log = |event| log(grant.token, event, [Some(grant.owner), grant.spender]);
        match grant.what {
            Granted::Amount(amount) => with_amount(log(Approval::SIGNATURE_HASH), amount),
            Granted::Serial(serial) => with_serial(log(Approval::SIGNATURE_HASH), serial),
            Granted::All(all) => with_amount(log(ApprovalForAll::SIGNATURE_HASH), all.into()),
        }
    }));
    logs
}

/// Pairs senders with receivers as a mirror does, largest first. What is left over was minted or burned.
fn paired(movements: &[Movement]) -> Vec<([Option<AccountId>; 2], i64)> {
    let side = |sign: i64| {
        let side = movements.iter().filter(|it| it.amount.signum() == sign);
        let mut side: Vec<_> = side.map(|it| (it.amount.saturating_abs(), it.account)).collect();
        side.sort_unstable_by_key(|&(amount, account)| (amount, Reverse(account)));
        side
    };
    let (mut sides, mut pairs) = ([side(-1), side(1)], Vec::new());
    while let Some(amount) = sides.iter().filter_map(|side| Some(side.last()?.0)).min() {
        let parties = sides.each_mut().map(|side| {
            let (left, account) = side.pop()?;
            side.extend((left > amount).then_some((left - amount, account)));
            Some(account)
        });
        pairs.push((parties, amount));
    }
    pairs
}
