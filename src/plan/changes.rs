//! `changes`: the exact balance changes that a step must cause.

use std::collections::HashMap;

use assay_ledger::{AccountId, Asset, Hbar, Locator, Movement, Outage, TokenId};

use super::refs::{AccountRef, Ref};
use super::scope::Scope;
use super::values;
use crate::diagnostic::Problem;
use crate::runner::World;
use crate::source::Span;
use crate::yaml::{Entry, Node};

#[derive(Debug)]
pub struct Changes(Vec<AssetChanges>);

#[derive(Debug)]
struct AssetChanges {
    /// `None` for HBAR.
    token: Option<Ref<TokenId>>,
    span: Span,
    accounts: Vec<(AccountRef, i64, Span)>,
}

impl Changes {
    pub(super) fn read(entry: &Entry, scope: &Scope) -> Result<Self, Problem> {
        let assets = entry.value.entries()?;
        if assets.is_empty() {
            let problem = Problem::new("`changes` has nothing to compare").at(entry.key_span);
            return Err(problem.help("write it like `changes: { hbar: { alice: -1, bob: 1 } }`"));
        }
        assets
            .iter()
            .map(|asset| AssetChanges::read(asset, scope))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn tokens(&self) -> impl Iterator<Item = &Ref<TokenId>> {
        self.0.iter().filter_map(|asset| asset.token.as_ref())
    }

    /// The first way in which `movements` differ from these changes.
    pub async fn judge(
        &self,
        movements: &[Movement],
        world: &World<'_>,
    ) -> Result<Option<Problem>, Outage> {
        for asset in &self.0 {
            if let Some(problem) = asset.judge(movements, world).await? {
                return Ok(Some(problem));
            }
        }
        Ok(None)
    }
}

impl AssetChanges {
    fn read(entry: &Entry, scope: &Scope) -> Result<Self, Problem> {
        let token = (&*entry.key != "hbar").then(|| scope.read(&entry.key_node())).transpose()?;
        let amount = |node: &Node| -> Result<i64, Problem> {
            let amount = match token {
                Some(_) => values::whole(node.text()?, -i64::MAX, i64::MAX),
                None => values::hbar(node.text()?).map(|amount| amount.0),
            };
            amount.map_err(|message| <Problem as serde::de::Error>::custom(message).at(node.span))
        };
        let account =
            |it: &Entry| Ok((scope.read(&it.key_node())?, amount(&it.value)?, it.value.span));
        let accounts =
            entry.value.entries()?.iter().map(account).collect::<Result<_, Problem>>()?;
        Ok(Self { token, span: entry.key_span, accounts })
    }

    async fn judge(
        &self,
        movements: &[Movement],
        world: &World<'_>,
    ) -> Result<Option<Problem>, Outage> {
        let asset =
            self.token.as_ref().map_or(Asset::Hbar, |token| Asset::Token(world.token(token)));
        let missing = |what: &dyn std::fmt::Display, span| {
            Problem::new("`changes` names something that does not exist")
                .label(span, format!("there is no {what}"))
        };
        if let Some(token) = &self.token
            && !world.token_exists(token).await?
        {
            return Ok(Some(missing(token, self.span)));
        }
        let mut net: HashMap<AccountId, i64> = HashMap::new();
        for movement in movements.iter().filter(|movement| movement.asset == asset) {
            let total = net.entry(movement.account).or_default();
            *total = total.saturating_add(movement.amount);
        }
        let mut listed = Vec::new();
        for (account, expected, span) in &self.accounts {
            let id = world.account_id(account).await?;
            // An address that has no account yet is no mistake.
            if id.is_none() && matches!(account, Ref::Literal(Locator::Id(_))) {
                return Ok(Some(missing(account, *span)));
            }
            let actual = id.and_then(|id| net.get(&id)).copied().unwrap_or(0);
            if actual != *expected {
                return Ok(Some(self.difference(account, *expected, actual, *span)));
            }
            listed.extend(id);
        }
        let unlisted = net.iter().filter(|(id, amount)| **amount != 0 && !listed.contains(id));
        let actor =
            unlisted.filter_map(|(id, amount)| Some((world.actor_name(*id)?, *amount))).min();
        Ok(actor.map(|(name, actual)| {
            let problem = self.difference(&Ref::Named(name.clone()), 0, actual, self.span);
            problem.help("in a listed asset, an actor that is not listed must not change")
        }))
    }

    fn difference(&self, account: &AccountRef, expected: i64, actual: i64, span: Span) -> Problem {
        let show = |amount: i64| match &self.token {
            Some(token) => format!("{amount} {token}"),
            None => format!("{} HBAR", Hbar(amount)),
        };
        Problem::new(format!("expected {account}'s balance to change by {}", show(expected)))
            .label(span, format!("it changed by {}", show(actual)))
    }
}
