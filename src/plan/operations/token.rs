//! Creating a token, and associating with one.

use assay_ledger::{Outcome, TokenId};
use async_trait::async_trait;
use hiero_sdk::{TokenAssociateTransaction, TokenCreateTransaction};
use serde::Deserialize;

use super::Operation;
use crate::plan::Step;
use crate::plan::footprint::Touch;
use crate::plan::refs::{Kind, Ref};
use crate::plan::values::{Text, Whole};
use crate::runner::{Halt, Turn};

/// Creates a fungible token. The actor is its treasury, and holds its admin and supply keys.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Create {
    name: Text,
    symbol: Text,
    #[serde(default)]
    decimals: Whole<0, { i32::MAX as i64 }>,
    /// In the token's smallest unit.
    #[serde(default)]
    initial_supply: Whole<0>,
    /// The token's own memo.
    #[serde(default)]
    memo: String,
}

#[async_trait]
impl Operation for Create {
    fn describe(&self) -> String {
        format!("creates the token {} with a supply of {}", &*self.symbol, self.initial_supply)
    }

    fn creates(&self) -> Option<Kind> {
        Some(Kind::Token)
    }

    fn footprint(&self, _: &Step) -> Vec<Touch> {
        vec![Touch::Supply(self.initial_supply.0)]
    }

    async fn perform(&self, turn: &mut Turn<'_>) -> Result<Outcome, Halt> {
        let actor = turn.actor;
        let mut tx = TokenCreateTransaction::new();
        tx.name(&*self.name)
            .symbol(&*self.symbol)
            .token_memo(&self.memo)
            .decimals(self.decimals.0 as u32)
            .initial_supply(self.initial_supply.0 as u64)
            .treasury_account_id(actor.id.into())
            .admin_key(actor.key.clone())
            .supply_key(actor.key.clone())
            // Left out, the SDK would write 0.0.0 here.
            .auto_renew_account_id(actor.id.into());
        turn.send(turn.submission(tx, None)).await
    }
}

/// Lets the actor hold a token.
#[derive(Debug, Deserialize)]
pub struct Associate {
    token: Ref<TokenId>,
}

#[async_trait]
impl Operation for Associate {
    fn describe(&self) -> String {
        format!("associates with {}", self.token)
    }

    fn footprint(&self, step: &Step) -> Vec<Touch> {
        vec![Touch::Associate { account: step.actor.account(), token: self.token.clone() }]
    }

    async fn perform(&self, turn: &mut Turn<'_>) -> Result<Outcome, Halt> {
        let mut tx = TokenAssociateTransaction::new();
        tx.account_id(turn.actor.id.into()).token_ids([turn.world.token(&self.token).into()]);
        turn.send(turn.submission(tx, None)).await
    }
}
