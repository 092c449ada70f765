//! Transfers from the step's actor.

use assay_ledger::{Hbar, Locator, Outcome, TokenId};
use async_trait::async_trait;
use hiero_sdk::TransferTransaction;
use serde::Deserialize;

use super::Operation;
use crate::plan::Step;
use crate::plan::footprint::{Arrival, Touch};
use crate::plan::refs::{AccountRef, Ref};
use crate::plan::values::{PositiveHbar, Whole};
use crate::runner::{Halt, Turn};

/// Sends HBAR.
#[derive(Debug, Deserialize)]
pub struct TransferHbar {
    to: AccountRef,
    hbar: PositiveHbar,
}

#[async_trait]
impl Operation for TransferHbar {
    fn describe(&self) -> String {
        format!("sends {} to {}", self.hbar, self.to)
    }

    fn footprint(&self, step: &Step) -> Vec<Touch> {
        vec![Touch::Send {
            from: step.actor.account(),
            to: self.to.clone(),
            token: None,
            amount: self.hbar.0.0,
            arrival: Arrival::Now,
        }]
    }

    async fn perform(&self, turn: &mut Turn<'_>) -> Result<Outcome, Halt> {
        let (from, to) = (Locator::from(turn.actor.id), turn.world.account(&self.to));
        let mut tx = TransferTransaction::new();
        // The SDK nets the legs of a token transfer to oneself, but not of an HBAR one.
        match from == to {
            true => tx.hbar_transfer(to.into(), Hbar::ZERO.into()),
            false => tx
                .hbar_transfer(from.into(), (-self.hbar.0).into())
                .hbar_transfer(to.into(), self.hbar.0.into()),
        };
        turn.send(turn.submission(tx, turn.world.consenting(to))).await
    }
}

/// Sends a fungible token to an account that can hold it.
#[derive(Debug, Deserialize)]
pub struct TransferToken {
    token: Ref<TokenId>,
    to: AccountRef,
    /// In the token's smallest unit.
    amount: Whole<1>,
}

#[async_trait]
impl Operation for TransferToken {
    fn describe(&self) -> String {
        format!("sends {} {} to {}", self.amount, self.token, self.to)
    }

    fn footprint(&self, step: &Step) -> Vec<Touch> {
        let (from, to, token) = (step.actor.account(), self.to.clone(), Some(self.token.clone()));
        vec![Touch::Send { from, to, token, amount: self.amount.0, arrival: Arrival::Now }]
    }

    async fn perform(&self, turn: &mut Turn<'_>) -> Result<Outcome, Halt> {
        let (token, to) = (turn.world.token(&self.token).into(), turn.world.account(&self.to));
        let mut tx = TransferTransaction::new();
        tx.token_transfer(token, turn.actor.id.into(), -self.amount.0).token_transfer(
            token,
            to.into(),
            self.amount.0,
        );
        turn.send(turn.submission(tx, turn.world.consenting(to))).await
    }
}
