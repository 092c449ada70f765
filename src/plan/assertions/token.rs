//! A token as a whole, an account's standing with it, and who owns an NFT.

use assay_ledger::{NftId, Outage, TokenId};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Assertion, Finding, Reads, Traits, nothing_to_compare};
use crate::diagnostic::Problem;
use crate::plan::refs::{AccountRef, Ref};
use crate::plan::scope::Scope;
use crate::plan::values::{Serial, Whole, bounded};
use crate::runner::World;
use crate::source::Span;

/// How much of a token exists.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Supply {
    token: Ref<TokenId>,
    equals: Option<Whole<0>>,
    min: Option<Whole<0>>,
    max: Option<Whole<0>>,
}

#[async_trait]
impl Assertion for Supply {
    fn describe(&self) -> String {
        format!("the supply of {} is {}", self.token, bounded!(self))
    }

    fn check(&self, span: Span, _: &Scope) -> Result<(), Problem> {
        bounded!(self).check(span)
    }

    fn reads(&self) -> Reads<'_> {
        Reads::NoAccount
    }

    fn subject(&self, world: &World<'_>) -> Option<u64> {
        Some(world.token(&self.token).0)
    }

    async fn judge(&self, world: &World<'_>) -> Result<Finding, Outage> {
        let Some(token) = world.ledger.token(world.token(&self.token)).await? else {
            return Ok(Finding::missing(&self.token));
        };
        Ok(Finding::number(bounded!(self), token.supply, format!("it is {}", token.supply)))
    }
}

/// Whether a token is paused or deleted, and who its treasury is.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct State {
    token: Ref<TokenId>,
    paused: Option<bool>,
    deleted: Option<bool>,
    treasury: Option<AccountRef>,
}

impl State {
    fn traits(&self) -> Traits<2> {
        Traits([("paused", self.paused), ("deleted", self.deleted)])
    }
}

#[async_trait]
impl Assertion for State {
    fn describe(&self) -> String {
        let treasury = self.treasury.as_ref().map(|treasury| format!("in {treasury}'s treasury"));
        format!(
            "{} is {}",
            self.token,
            self.traits().wanted().chain(treasury).collect::<Vec<_>>().join(" and ")
        )
    }

    fn check(&self, span: Span, _: &Scope) -> Result<(), Problem> {
        match self.treasury.is_some() || self.traits().wanted().next().is_some() {
            true => Ok(()),
            false => Err(nothing_to_compare(span, "`paused`, `deleted` or `treasury`")),
        }
    }

    fn reads(&self) -> Reads<'_> {
        Reads::NoAccount
    }

    fn subject(&self, world: &World<'_>) -> Option<u64> {
        Some(world.token(&self.token).0)
    }

    async fn judge(&self, world: &World<'_>) -> Result<Finding, Outage> {
        let Some(token) = world.ledger.token(world.token(&self.token)).await? else {
            return Ok(Finding::missing(&self.token));
        };
        let mut finding = self.traits().compare([token.paused, token.deleted]);
        finding.found += &format!("; its treasury is {}", world.name_of(token.treasury));
        if let Some(treasury) = &self.treasury {
            finding.holds &= world.account_id(treasury).await? == Some(token.treasury);
        }
        Ok(finding)
    }
}

/// An account's standing with a token. Without an association, it has none of these.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Relation {
    actor: AccountRef,
    token: Ref<TokenId>,
    associated: Option<bool>,
    /// Whether the association takes one of its automatic slots.
    automatic: Option<bool>,
    kyc: Option<bool>,
    frozen: Option<bool>,
}

impl Relation {
    fn traits(&self) -> Traits<4> {
        Traits([
            ("associated", self.associated),
            ("in an automatic slot", self.automatic),
            ("granted KYC", self.kyc),
            ("frozen", self.frozen),
        ])
    }
}

#[async_trait]
impl Assertion for Relation {
    fn describe(&self) -> String {
        format!(
            "for {}, {} is {}",
            self.token,
            self.actor,
            self.traits().wanted().collect::<Vec<_>>().join(" and ")
        )
    }

    fn check(&self, span: Span, _: &Scope) -> Result<(), Problem> {
        self.traits()
            .wanted()
            .next()
            .map(drop)
            .ok_or_else(|| nothing_to_compare(span, "`associated`, `automatic`, `kyc` or `frozen`"))
    }

    fn reads(&self) -> Reads<'_> {
        Reads::Holdings(&self.actor)
    }

    async fn judge(&self, world: &World<'_>) -> Result<Finding, Outage> {
        let Some(account) = world.account_id(&self.actor).await? else {
            return Ok(Finding::missing(&self.actor));
        };
        Ok(match world.ledger.relation(account, world.token(&self.token)).await? {
            Some(relation) => {
                self.traits().compare([true, relation.automatic, relation.kyc, relation.frozen])
            }
            None if !world.token_exists(&self.token).await? => Finding::missing(&self.token),
            None => Finding {
                found: "it is not associated".to_owned(),
                ..self.traits().compare([false; 4])
            },
        })
    }
}

/// Who owns one NFT.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct NftOwner {
    token: Ref<TokenId>,
    serial: Serial,
    actor: AccountRef,
}

#[async_trait]
impl Assertion for NftOwner {
    fn describe(&self) -> String {
        format!("{} owns {} #{}", self.actor, self.token, self.serial)
    }

    fn reads(&self) -> Reads<'_> {
        Reads::NoAccount
    }

    fn subject(&self, world: &World<'_>) -> Option<u64> {
        Some(world.token(&self.token).0)
    }

    async fn judge(&self, world: &World<'_>) -> Result<Finding, Outage> {
        let nft = NftId { token: world.token(&self.token), serial: self.serial.0 };
        let Some(owner) = world.ledger.nft_owner(nft).await? else {
            return Ok(Finding::missing(format_args!("{} #{}", self.token, self.serial)));
        };
        let holds = world.account_id(&self.actor).await? == Some(owner);
        Ok(Finding { holds, found: format!("{} owns it", world.name_of(owner)), actual: None })
    }
}
