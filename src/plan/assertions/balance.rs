//! What an account holds.

use assay_ledger::{Outage, TokenId};
use async_trait::async_trait;
use serde::Deserialize;

use super::{Assertion, Finding, Reads};
use crate::diagnostic::Problem;
use crate::plan::refs::{AccountRef, OPERATOR, Ref};
use crate::plan::scope::Scope;
use crate::plan::values::{Bounds, HbarAmount, HbarBalance, Whole};
use crate::runner::World;
use crate::source::Span;

/// An account's HBAR.
#[derive(Debug, Deserialize)]
pub struct AccountHbar {
    actor: AccountRef,
    equals: Option<HbarBalance>,
    min: Option<HbarBalance>,
    max: Option<HbarBalance>,
}

impl AccountHbar {
    fn bounds(&self) -> Bounds<HbarBalance> {
        Bounds { equals: self.equals, min: self.min, max: self.max }
    }
}

#[async_trait]
impl Assertion for AccountHbar {
    fn describe(&self) -> String {
        format!("{} holds {}", self.actor, self.bounds())
    }

    fn check(&self, span: Span, scope: &Scope) -> Result<(), Problem> {
        self.bounds().check(span)?;
        let Some(name) = self.actor.name().filter(|_| self.equals.is_some()) else { return Ok(()) };
        let paid_at = scope.fee_payers.get(name);
        if paid_at.is_none() && &**name != OPERATOR {
            return Ok(());
        }
        let problem = Problem::new(format!("`equals` cannot hold on every network: {name} has paid a network fee"))
            .label(span, "what is left depends on the exchange rate")
            .help("state what each step moves with `changes`, which sets fees aside, or use `min` and `max`");
        Err(paid_at
            .into_iter()
            .fold(problem, |problem, step| problem.label(*step, "it pays for this step")))
    }

    fn reads(&self) -> Reads<'_> {
        Reads::Hbar(&self.actor)
    }

    async fn judge(&self, world: &World<'_>) -> Result<Finding, Outage> {
        let Some(account) = world.ledger.account(world.account(&self.actor)).await? else {
            return Ok(Finding::missing(&self.actor));
        };
        let balance = HbarAmount(account.balance);
        Ok(Finding {
            holds: self.bounds().admit(balance),
            found: format!("{} holds {balance}", self.actor),
            actual: Some(account.balance.to_string()),
        })
    }
}

/// An account's balance of a token, in its smallest unit. It is 0 without an association.
#[derive(Debug, Deserialize)]
pub struct TokenBalance {
    actor: AccountRef,
    token: Ref<TokenId>,
    equals: Option<Whole<0>>,
    min: Option<Whole<0>>,
    max: Option<Whole<0>>,
}

impl TokenBalance {
    fn bounds(&self) -> Bounds<Whole<0>> {
        Bounds { equals: self.equals, min: self.min, max: self.max }
    }
}

#[async_trait]
impl Assertion for TokenBalance {
    fn describe(&self) -> String {
        format!("{} holds {} {}", self.actor, self.bounds(), self.token)
    }

    fn check(&self, span: Span, _: &Scope) -> Result<(), Problem> {
        self.bounds().check(span)
    }

    fn reads(&self) -> Reads<'_> {
        Reads::Holdings(&self.actor)
    }

    async fn judge(&self, world: &World<'_>) -> Result<Finding, Outage> {
        let (Self { actor, token, .. }, id) = (self, world.token(&self.token));
        let Some(account) = world.account_id(actor).await? else {
            return Ok(Finding::missing(actor));
        };
        let balance = world.ledger.token_balance(account, id).await?;
        // A mistyped id must not pass for a balance of 0.
        if balance.is_none() && token.name().is_none() && !world.ledger.token_exists(id).await? {
            return Ok(Finding::missing(token));
        }
        let amount = Whole(balance.unwrap_or(0));
        let note = if balance.is_none() { ", and is not associated with it" } else { "" };
        Ok(Finding {
            holds: self.bounds().admit(amount),
            found: format!("{actor} holds {amount} {token}{note}"),
            actual: Some(amount.to_string()),
        })
    }
}
