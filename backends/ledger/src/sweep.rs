//! What became of a run's funds.

use serde::Serialize;

use crate::{AccountId, Hbar, RunId, TokenId};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sweep {
    pub run_id: RunId,
    pub accounts: Vec<Swept>,
    /// How many creations were sent but never answered. Those accounts may exist, with their funds.
    pub unsettled: usize,
}

impl Sweep {
    /// Whether everything is known to be back with the operator.
    pub fn is_complete(&self) -> bool {
        let is_clear =
            |account: &Swept| account.problem.is_none() && account.tokens_left.is_empty();
        self.unsettled == 0 && self.accounts.iter().all(is_clear)
    }

    pub fn returned(&self) -> Hbar {
        self.accounts.iter().map(|account| account.returned_hbar).sum()
    }
}

/// One actor or contract after the sweep.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Swept {
    pub account_id: AccountId,
    pub returned_hbar: Hbar,
    pub deleted: bool,
    /// Why it may still hold something.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// Tokens from outside the run that would not move.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tokens_left: Vec<TokenLeft>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenLeft {
    pub token_id: TokenId,
    pub amount: i64,
    pub reason: String,
}
