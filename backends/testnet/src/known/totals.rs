//! Token balances and supplies, which the mirror gives without a time: each must add up from the rows.

use std::collections::{BTreeMap, HashMap};

use assay_ledger::{AccountId, NftMove, Timestamp, TokenId, TransactionKind};

use super::{Age, keep_latest};
use crate::mirror::replies::Transaction;

/// The changes to one number, by time.
#[derive(Debug, Default)]
pub(super) struct Changes {
    each: BTreeMap<Timestamp, i64>,
    sum: i64,
}

impl Changes {
    pub fn add(&mut self, time: Timestamp, amount: i64) {
        let at_time = self.each.entry(time).or_default();
        *at_time = at_time.saturating_add(amount);
        self.sum = self.sum.saturating_add(amount);
    }

    pub fn last_time(&self) -> Option<Timestamp> {
        self.each.keys().next_back().copied()
    }

    pub fn sum_since(&self, since: Timestamp) -> i64 {
        self.each.range(since..).fold(0, |sum, (_, amount)| sum.saturating_add(*amount))
    }

    /// Whether the number, which was `start` at `since`, has been `value` and no longer is.
    pub fn has_moved_on_from(&self, value: i64, start: i64, since: Timestamp) -> bool {
        let mut total = start;
        let mut has_been = false;
        for (_, amount) in self.each.range(since..) {
            has_been |= total == value;
            total = total.saturating_add(*amount);
        }
        has_been && total != value
    }

    /// `is_complete` says that the number was 0 before the first change.
    fn check(&self, value: i64, is_complete: bool, what: impl std::fmt::Display) -> Age {
        let Some(last) = self.last_time() else { return Age::Current };
        if is_complete && value == self.sum {
            Age::Current
        } else if is_complete && self.has_moved_on_from(value, 0, Timestamp::default()) {
            Age::Stale(format!("it shows {what} as {value}, which adds up to {}", self.sum))
        } else {
            Age::Doubtful(last)
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Totals {
    balances: HashMap<(AccountId, TokenId), Changes>,
    supplies: HashMap<TokenId, Changes>,
    /// When a collection last changed its treasury. No row says how many NFTs moved then.
    treasury_changed: HashMap<TokenId, Timestamp>,
}

impl Totals {
    pub(super) fn learn(&mut self, row: &Transaction) {
        let time = row.consensus_timestamp;
        let mut moved = Vec::new();
        for transfer in &row.token_transfers {
            moved.extend(transfer.token_id.map(|token| (transfer.account, token, transfer.amount)));
        }
        for nft in &row.nft_transfers {
            if nft.serial_number == NftMove::WHOLE_TREASURY {
                keep_latest(&mut self.treasury_changed, nft.token_id, time);
                continue;
            }
            moved.extend(nft.sender_account_id.map(|sender| (sender, nft.token_id, -1)));
            moved.extend(nft.receiver_account_id.map(|receiver| (receiver, nft.token_id, 1)));
        }
        let changes_supply = matches!(
            row.kind,
            TransactionKind::TokenCreation
                | TransactionKind::TokenMint
                | TransactionKind::TokenBurn
                | TransactionKind::TokenWipe
                | TransactionKind::TokenDissociate
        );
        for (account, token, amount) in moved {
            self.balances.entry((account, token)).or_default().add(time, amount);
            if changes_supply {
                self.supplies.entry(token).or_default().add(time, amount);
            }
        }
    }

    pub(super) fn treasury_changed(&self, token: TokenId) -> Option<Timestamp> {
        self.treasury_changed.get(&token).copied()
    }

    /// `is_new` says that the account or the token was created within the rows.
    pub fn check_balance(
        &self,
        account: AccountId,
        token: TokenId,
        value: i64,
        is_new: bool,
    ) -> Age {
        let changes = self.balances.get(&(account, token));
        if let Some(time) = self.treasury_changed(token) {
            return Age::Doubtful(
                changes.and_then(Changes::last_time).map_or(time, |it| it.max(time)),
            );
        }
        let what = format_args!("what {account} holds of {token}");
        changes.map_or(Age::Current, |changes| changes.check(value, is_new, what))
    }

    pub fn check_supply(&self, token: TokenId, value: i64, is_new: bool) -> Age {
        let what = format_args!("the supply of {token}");
        self.supplies.get(&token).map_or(Age::Current, |changes| changes.check(value, is_new, what))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_total_that_the_rows_have_left_behind_is_stale() {
        let mut changes = Changes::default();
        for (time, amount) in [(3, -2), (1, 5), (2, 4)] {
            changes.add(Timestamp(time), amount);
        }
        let is_stale = |value| matches!(changes.check(value, true, "it"), Age::Stale(_));
        assert_eq!([0, 5, 9, 7, 8].map(is_stale), [true, true, true, false, false]);
        assert_eq!(changes.check(7, true, "it"), Age::Current);
        assert_eq!(changes.check(8, true, "it"), Age::Doubtful(Timestamp(3)));
        assert_eq!(changes.check(7, false, "it"), Age::Doubtful(Timestamp(3)));
    }
}
