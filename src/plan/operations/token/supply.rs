//! Minting, burning and wiping.

use assay_ledger::{Submission, TokenId};
use async_trait::async_trait;
use hiero_sdk::{TokenBurnTransaction, TokenMintTransaction, TokenWipeTransaction};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::diagnostic::{Problem, count};
use crate::plan::Step;
use crate::plan::footprint::Touch;
use crate::plan::keys::{Authority, Role};
use crate::plan::operations::{Operation, Origin};
use crate::plan::refs::{AccountRef, Ref};
use crate::plan::scope::Scope;
use crate::plan::text::Text;
use crate::plan::values::{Serials, Whole};
use crate::runner::{Halt, Turn};

/// Adds to the treasury.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Mint {
    token: Ref<TokenId>,
    amount: Option<Whole<0>>,
    /// One NFT for each. Serial numbers count from 1.
    #[serde(default)]
    metadata: Vec<Text>,
}

#[async_trait]
impl Operation for Mint {
    fn describe(&self) -> String {
        match self.amount {
            Some(amount) => format!("mints {amount} {}", self.token),
            None => format!("mints {} of {}", count(self.metadata.len(), "NFT"), self.token),
        }
    }

    fn check(&mut self, origin: &Origin, scope: &mut Scope) -> Result<(), Problem> {
        check_portion(
            origin,
            scope,
            &self.token,
            self.amount,
            ("metadata", !self.metadata.is_empty()),
        )
    }

    fn footprint(&self, _: &Step) -> Vec<Touch> {
        vec![Touch::Control(self.token.clone())]
    }

    fn authority(&self) -> Option<Authority> {
        Authority::over_token(&self.token, vec![Role::Supply])
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let (mut tx, token) = (TokenMintTransaction::new(), turn.world.token(&self.token));
        tx.token_id(token)
            .amount(units(self.amount))
            .metadata(self.metadata.iter().map(|it| it.fill(turn.world)));
        Ok(turn.submission(tx, None))
    }
}

/// Takes from the treasury.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Burn {
    token: Ref<TokenId>,
    amount: Option<Whole<0>>,
    #[serde(default)]
    serials: Serials,
}

#[async_trait]
impl Operation for Burn {
    fn describe(&self) -> String {
        format!("burns {}", portion(&self.token, self.amount, &self.serials))
    }

    fn check(&mut self, origin: &Origin, scope: &mut Scope) -> Result<(), Problem> {
        check_portion(
            origin,
            scope,
            &self.token,
            self.amount,
            ("serials", self.serials.numbers().next().is_some()),
        )
    }

    fn footprint(&self, _: &Step) -> Vec<Touch> {
        vec![Touch::Drain(self.token.clone())]
    }

    fn authority(&self) -> Option<Authority> {
        Authority::over_token(&self.token, vec![Role::Supply])
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let (mut tx, token) = (TokenBurnTransaction::new(), turn.world.token(&self.token));
        tx.token_id(token).amount(units(self.amount)).serials(self.serials.numbers());
        Ok(turn.submission(tx, None))
    }
}

/// Burns what another account holds.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Wipe {
    token: Ref<TokenId>,
    account: AccountRef,
    amount: Option<Whole<0>>,
    #[serde(default)]
    serials: Serials,
}

#[async_trait]
impl Operation for Wipe {
    fn describe(&self) -> String {
        format!("wipes {} from {}", portion(&self.token, self.amount, &self.serials), self.account)
    }

    fn check(&mut self, origin: &Origin, scope: &mut Scope) -> Result<(), Problem> {
        check_portion(
            origin,
            scope,
            &self.token,
            self.amount,
            ("serials", self.serials.numbers().next().is_some()),
        )
    }

    fn footprint(&self, _: &Step) -> Vec<Touch> {
        vec![Touch::Drain(self.token.clone())]
    }

    fn authority(&self) -> Option<Authority> {
        Authority::over_token(&self.token, vec![Role::Wipe])
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let (mut tx, token) = (TokenWipeTransaction::new(), turn.world.token(&self.token));
        tx.token_id(token)
            .account_id(turn.world.account(&self.account).into())
            .amount(units(self.amount))
            .serials(self.serials.numbers().map(i64::unsigned_abs));
        Ok(turn.submission(tx, None))
    }
}

fn units(amount: Option<Whole<0>>) -> u64 {
    amount.unwrap_or_default().0 as u64
}

/// Hedera takes NFT fields on a fungible token for an amount of 0, and says `SUCCESS`.
fn check_portion(
    origin: &Origin,
    scope: &Scope,
    token: &Ref<TokenId>,
    amount: Option<Whole<0>>,
    nfts: (&str, bool),
) -> Result<(), Problem> {
    origin.one_of(&[("amount", amount.is_some()), nfts])?;
    match scope.is_nft(token).filter(|_| origin.succeeds) {
        Some(false) if nfts.1 => origin.refuse(
            format!("{token} is a fungible token, which has no `{}`", nfts.0),
            "write `amount`",
        ),
        Some(true) if !nfts.1 => origin.refuse(
            format!("{token} is an NFT collection, which takes no `amount`"),
            format!("write `{}`", nfts.0),
        ),
        _ => Ok(()),
    }
}

fn portion(token: &Ref<TokenId>, amount: Option<Whole<0>>, serials: &Serials) -> String {
    amount.map_or_else(|| format!("{token} {serials}"), |amount| format!("{amount} {token}"))
}
