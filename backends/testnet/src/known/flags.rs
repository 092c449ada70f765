//! What is either so or not, such as whether an account is frozen, and when a row last set it.

use std::collections::HashMap;

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{AccountId, RelationFacts, Timestamp, TokenId, TransactionKind, proto};

use super::{Age, keep_latest};
use crate::mirror::replies::{Relation, Transaction};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Flag {
    Associated,
    Frozen,
    Kyc,
    Paused,
    Deleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Setting {
    /// The number of the account, token or schedule.
    entity: u64,
    /// For an account's standing with a token, that token if the row or its body says which.
    token: Option<TokenId>,
    flag: Flag,
    value: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Flags(HashMap<Setting, Timestamp>);

impl Flags {
    pub(super) fn learn(&mut self, row: &Transaction, body: Option<&Data>) {
        let time = row.consensus_timestamp;
        // A dissociation moves what is left of a deleted token.
        if row.kind != TransactionKind::TokenDissociate {
            for (account, token) in parties(row) {
                let (flag, token) = (Flag::Associated, Some(token));
                keep_latest(
                    &mut self.0,
                    Setting { entity: account.0, token, flag, value: true },
                    time,
                );
            }
        }
        let Some(((flag, value), entity)) = set_by(row.kind).zip(row.entity_id) else { return };
        let mut tokens: Vec<_> = body.into_iter().flat_map(tokens_in).map(Some).collect();
        if tokens.is_empty() {
            tokens.push(None);
        }
        for token in tokens {
            keep_latest(&mut self.0, Setting { entity: entity.0, token, flag, value }, time);
        }
    }

    fn last(
        &self,
        entity: u64,
        token: Option<TokenId>,
        flag: Flag,
        value: bool,
    ) -> Option<Timestamp> {
        self.0.get(&Setting { entity, token, flag, value }).copied()
    }

    pub(super) fn check_deleted(&self, entity: u64, deleted: bool) -> Age {
        if !deleted && self.last(entity, None, Flag::Deleted, true).is_some() {
            return Age::Stale(format!("it says that {} has not been deleted", AccountId(entity)));
        }
        Age::Current
    }

    pub(super) fn check_paused(&self, token: TokenId, paused: bool) -> Age {
        let last = |value| self.last(token.0, None, Flag::Paused, value);
        if last(!paused) > last(paused) {
            return Age::Stale(format!(
                "it does not show that {token} was last paused or unpaused"
            ));
        }
        Age::Current
    }

    /// `reply` is the account's association with the token, if the mirror shows one.
    pub fn check_relation(
        &self,
        account: AccountId,
        token: TokenId,
        reply: Option<&Relation>,
    ) -> Age {
        let Some(relation) = reply else {
            return self.check_standing(account, token, Flag::Associated, false, None);
        };
        let (facts, since) = (RelationFacts::from(relation), relation.created_timestamp);
        self.check_standing(account, token, Flag::Associated, true, since)
            .max(self.check_standing(account, token, Flag::Frozen, facts.frozen, since))
            .max(self.check_standing(account, token, Flag::Kyc, facts.kyc, since))
    }

    /// What was set before the association began, at `since`, no longer counts.
    fn check_standing(
        &self,
        account: AccountId,
        token: TokenId,
        flag: Flag,
        value: bool,
        since: Option<Timestamp>,
    ) -> Age {
        let last = |token, value| self.last(account.0, token, flag, value);
        let borne_out = last(Some(token), value).max(since);
        if last(Some(token), !value) > borne_out.max(last(None, value)) {
            return Age::Stale(format!(
                "it lacks a change in the standing of {account} with {token}"
            ));
        }
        match last(None, !value).max(last(Some(token), !value)) {
            Some(time) if Some(time) > borne_out => Age::Doubtful(time),
            _ => Age::Current,
        }
    }

    /// A change whose token is not known must still show in one of all the account's associations.
    pub fn check_all_relations(&self, account: AccountId, reply: &[Relation]) -> Age {
        let last = |flag, value| self.last(account.0, None, flag, value);
        for (flag, value) in [
            (Flag::Associated, true),
            (Flag::Frozen, true),
            (Flag::Frozen, false),
            (Flag::Kyc, true),
            (Flag::Kyc, false),
        ] {
            let set = last(flag, value);
            let shows = |relation: &Relation| match flag {
                Flag::Frozen => RelationFacts::from(relation).frozen == value,
                Flag::Kyc => RelationFacts::from(relation).kyc == value,
                _ => relation.created_timestamp >= set,
            };
            let may_be_undone = set <= self.last_of_any_token(account, flag, !value);
            if !may_be_undone && !reply.iter().any(shows) {
                return Age::Stale(format!("it lacks a change in the associations of {account}"));
            }
        }
        Age::Current
    }

    /// The last time that the flag got that value, or that an association ended, for any token.
    fn last_of_any_token(&self, account: AccountId, flag: Flag, value: bool) -> Option<Timestamp> {
        let undoes = |setting: &Setting| {
            let set = (setting.flag, setting.value);
            setting.entity == account.0
                && (set == (flag, value) || set == (Flag::Associated, false))
        };
        self.0.iter().filter(|(setting, _)| undoes(setting)).map(|(_, time)| *time).max()
    }
}

fn set_by(kind: TransactionKind) -> Option<(Flag, bool)> {
    Some(match kind {
        TransactionKind::TokenAssociate => (Flag::Associated, true),
        TransactionKind::TokenDissociate => (Flag::Associated, false),
        TransactionKind::TokenFreeze => (Flag::Frozen, true),
        TransactionKind::TokenUnfreeze => (Flag::Frozen, false),
        TransactionKind::TokenGrantKyc => (Flag::Kyc, true),
        TransactionKind::TokenRevokeKyc => (Flag::Kyc, false),
        TransactionKind::TokenPause => (Flag::Paused, true),
        TransactionKind::TokenUnpause => (Flag::Paused, false),
        TransactionKind::TokenDeletion
        | TransactionKind::ScheduleDelete
        | TransactionKind::CryptoDelete
        | TransactionKind::ContractDeleteInstance => (Flag::Deleted, true),
        _ => return None,
    })
}

/// The tokens for which an operation changes an account's standing.
fn tokens_in(body: &Data) -> Vec<TokenId> {
    let ids: &[proto::TokenId] = match body {
        Data::TokenAssociate(op) => &op.tokens,
        Data::TokenDissociate(op) => &op.tokens,
        Data::TokenFreeze(op) => op.token.as_slice(),
        Data::TokenUnfreeze(op) => op.token.as_slice(),
        Data::TokenGrantKyc(op) => op.token.as_slice(),
        Data::TokenRevokeKyc(op) => op.token.as_slice(),
        _ => &[],
    };
    ids.iter().filter_map(TokenId::from_proto).collect()
}

/// Each account whose holding of a token the row changed.
fn parties(row: &Transaction) -> Vec<(AccountId, TokenId)> {
    let mut parties = Vec::new();
    for transfer in row.token_transfers.iter().filter(|transfer| transfer.amount != 0) {
        parties.extend(transfer.token_id.map(|token| (transfer.account, token)));
    }
    for nft in &row.nft_transfers {
        let accounts = nft.sender_account_id.into_iter().chain(nft.receiver_account_id);
        parties.extend(accounts.map(|account| (account, nft.token_id)));
    }
    parties
}
