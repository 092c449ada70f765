//! The allowances that rows have given and spent.

use std::collections::HashMap;

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{AccountId, Asset, Timestamp, TokenId, TransactionKind, proto};

use super::Age;
use super::totals::Changes;
use crate::mirror::replies::{Allowance, Transaction};

#[derive(Debug, Default)]
pub(crate) struct Allowances {
    /// By owner, spender and asset: when the run last gave one, and for how much.
    given: HashMap<(AccountId, AccountId, Asset), (Timestamp, i64)>,
    /// The last approval whose body is not known.
    last_unknown: Option<Timestamp>,
    /// By owner, spender and asset. A row does not name the spender of a contract's or a schedule's transfer.
    spent: HashMap<(AccountId, Option<AccountId>, Asset), Changes>,
}

impl Allowances {
    pub(super) fn learn(&mut self, row: &Transaction, body: Option<&Data>) {
        let time = row.consensus_timestamp;
        let spender = if row.nonce > 0 || row.scheduled { None } else { row.payer() };
        for transfer in row.transfers.iter().chain(&row.token_transfers) {
            if transfer.is_approval == Some(true) && transfer.amount < 0 {
                let spent = self.spent.entry((transfer.account, spender, transfer.asset()));
                spent.or_default().add(time, transfer.amount);
            }
        }
        match body {
            Some(Data::CryptoApproveAllowance(op)) => {
                for it in &op.crypto_allowances {
                    self.give(&it.owner, &it.spender, Asset::Hbar, time, it.amount);
                }
                for it in &op.token_allowances {
                    if let Some(token) = it.token_id.as_ref().and_then(TokenId::from_proto) {
                        self.give(&it.owner, &it.spender, Asset::Token(token), time, it.amount);
                    }
                }
            }
            _ if row.kind == TransactionKind::CryptoApproveAllowance => {
                self.last_unknown = self.last_unknown.max(Some(time));
            }
            _ => {}
        }
    }

    fn give(
        &mut self,
        owner: &Option<proto::AccountId>,
        spender: &Option<proto::AccountId>,
        asset: Asset,
        time: Timestamp,
        amount: i64,
    ) {
        let id = |account: &Option<proto::AccountId>| AccountId::from_proto(account.as_ref()?);
        match id(owner).zip(id(spender)) {
            Some((owner, spender)) => {
                let latest = self.given.entry((owner, spender, asset)).or_default();
                *latest = (time, amount).max(*latest);
            }
            None => self.last_unknown = self.last_unknown.max(Some(time)),
        }
    }

    /// `reply` has the owner's allowances. One that is used up or revoked may have no row there.
    pub fn check(
        &self,
        owner: AccountId,
        spender: AccountId,
        asset: Asset,
        reply: &[Allowance],
    ) -> Age {
        let stale =
            || Age::Stale(format!("it lacks a change in what {spender} may take from {owner}"));
        let row = reply.iter().find(|it| (it.spender, it.token_id) == (spender, asset.token()));
        let given = self.given.get(&(owner, spender, asset)).copied();
        let spent = self.spent.get(&(owner, Some(spender), asset));
        let maybe_spent = self.spent.get(&(owner, None, asset)).and_then(Changes::last_time);

        // The reply is at least as new as its newest row.
        let stamp = reply.iter().map(|it| it.timestamp.from).max();
        let mut age = match self.last_unknown {
            Some(time) if Some(time) > stamp.max(given.map(|it| it.0)) => Age::Doubtful(time),
            _ => Age::Current,
        };
        match (row, given) {
            (Some(row), Some((time, _))) if row.timestamp.from < time && row.amount > 0 => {
                return stale();
            }
            (Some(row), _) => {
                let (granted, since) = (row.amount_granted, row.timestamp.from);
                if spent.is_some_and(|it| it.has_moved_on_from(row.amount, granted, since)) {
                    return stale();
                }
                let unnamed = self.spent.get(&(owner, None, asset));
                if unnamed.is_some_and(|it| it.has_moved_on_from(row.amount, granted, since)) {
                    age = age.max(maybe_spent.map_or(Age::Current, Age::Doubtful));
                }
            }
            (None, Some((time, amount))) if amount > 0 => {
                let ended = [self.last_unknown, maybe_spent, spent.and_then(Changes::last_time)];
                let is_used_up = spent.is_some_and(|it| it.sum_since(time) <= -amount);
                if ended.into_iter().max().flatten() < Some(time) {
                    return stale();
                } else if !is_used_up {
                    age = age.max(Age::Doubtful(time));
                }
            }
            (None, _) => {}
        }
        age
    }
}
