//! Airdropping a token, and claiming an airdrop that is pending.

use assay_ledger::{AccountId, Outage, Outcome, TokenId};
use async_trait::async_trait;
use hiero_sdk::{PendingAirdropId, TokenAirdropTransaction, TokenClaimAirdropTransaction};
use serde::Deserialize;

use super::{Operation, Origin};
use crate::diagnostic::Problem;
use crate::plan::Step;
use crate::plan::footprint::{Arrival, Touch};
use crate::plan::refs::{AccountRef, Ref};
use crate::plan::scope::Scope;
use crate::plan::values::Whole;
use crate::runner::{Halt, Turn};

/// Sends a token to any account. It stays pending if the account cannot take it yet.
#[derive(Debug, Deserialize)]
pub struct Airdrop {
    token: Ref<TokenId>,
    to: AccountRef,
    /// In the token's smallest unit.
    amount: Whole<1>,
}

#[async_trait]
impl Operation for Airdrop {
    fn describe(&self) -> String {
        format!("airdrops {} {} to {}", self.amount, self.token, self.to)
    }

    fn check(&mut self, origin: &Origin, scope: &mut Scope) -> Result<(), Problem> {
        let senders =
            scope.airdrop_senders.entry((self.to.clone(), self.token.clone())).or_default();
        // A claim only needs to know whether there is one sender or several.
        if origin.succeeds && senders.len() < 2 && !senders.contains(origin.actor) {
            senders.push(origin.actor.clone());
        }
        Ok(())
    }

    fn footprint(&self, step: &Step) -> Vec<Touch> {
        let (from, to, token) = (step.actor.account(), self.to.clone(), Some(self.token.clone()));
        vec![Touch::Send { from, to, token, amount: self.amount.0, arrival: Arrival::Offered }]
    }

    async fn perform(&self, turn: &mut Turn<'_>) -> Result<Outcome, Halt> {
        let (token, to) = (turn.world.token(&self.token).into(), turn.world.account(&self.to));
        let mut tx = TokenAirdropTransaction::new();
        tx.token_transfer(token, turn.actor.id.into(), -self.amount.0).token_transfer(
            token,
            to.into(),
            self.amount.0,
        );
        turn.send(turn.submission(tx, None)).await
    }
}

/// Takes an airdrop that is waiting for the actor.
#[derive(Debug, Deserialize)]
pub struct Claim {
    token: Ref<TokenId>,
    /// Whose airdrop. Without it, the claim takes the one whose sender is first under `actors`.
    from: Option<AccountRef>,
}

#[async_trait]
impl Operation for Claim {
    fn describe(&self) -> String {
        match &self.from {
            Some(sender) => format!("claims {} from {sender}", self.token),
            None => format!("claims {}", self.token),
        }
    }

    /// Where the plan itself shows who sent it, the run need not wait for a mirror to say.
    fn check(&mut self, origin: &Origin, scope: &mut Scope) -> Result<(), Problem> {
        let senders =
            scope.airdrop_senders.get(&(Ref::Named(origin.actor.0.clone()), self.token.clone()));
        if let (None, Ref::Named(_), Some([only])) =
            (&self.from, &self.token, senders.map(Vec::as_slice))
        {
            self.from = Some(Ref::Named(only.0.clone()));
        }
        Ok(())
    }

    fn footprint(&self, step: &Step) -> Vec<Touch> {
        let Some(from) = self.from.clone() else { return vec![Touch::Everything] };
        let (to, token) = (step.actor.account(), Some(self.token.clone()));
        vec![Touch::Send { from, to, token, amount: 0, arrival: Arrival::Claimed }]
    }

    async fn perform(&self, turn: &mut Turn<'_>) -> Result<Outcome, Halt> {
        let token = turn.world.token(&self.token);
        let sender_id = match &self.from {
            Some(sender) => turn.world.account(sender).into(),
            None => first_sender(turn, token).await?.into(),
        };
        let mut tx = TokenClaimAirdropTransaction::new();
        let receiver_id = turn.actor.id.into();
        tx.add_pending_airdrop_id(PendingAirdropId {
            sender_id,
            receiver_id,
            token_id: Some(token.into()),
            nft_id: None,
        });
        turn.send(turn.submission(tx, None)).await
    }
}

/// With nothing pending, any sender will do: the ledger then gives the refusal.
async fn first_sender(turn: &Turn<'_>, token: TokenId) -> Result<AccountId, Outage> {
    let ledger = turn.world.ledger;
    let pending = ledger.pending_airdrops(turn.actor.id, token).await?;
    // Account numbers follow the order of `actors` only where actors are created one by one.
    let rank =
        |sender: &AccountId| (turn.world.actor_position(*sender).unwrap_or(usize::MAX), *sender);
    Ok(pending
        .iter()
        .map(|airdrop| airdrop.sender)
        .min_by_key(rank)
        .unwrap_or(ledger.operator().id))
}
