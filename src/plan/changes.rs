//! `changes`: the exact balance changes that a step must cause.

use std::collections::{BTreeSet, HashMap};

use assay_ledger::{
    AccountId, Asset, Hbar, Locator, Movement, Outage, Record, TokenId, TransactionKind,
};

use super::refs::{AccountRef, Ref};
use super::scope::Scope;
use super::values;
use crate::diagnostic::Problem;
use crate::runner::{Halt, LAST_SYSTEM_ACCOUNT, World};
use crate::source::Span;
use crate::yaml::{Entry, Node};

/// A tenth of an HBAR. More than that to a node is a transfer like any other.
const DEAREST_QUERY: Hbar = Hbar(10_000_000);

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

    /// Fails with the first way in which the step's records differ. `outside` are those that others
    /// sent meanwhile.
    pub async fn judge(
        &self,
        own: &[&Record],
        outside: &[&Record],
        world: &World<'_>,
    ) -> Result<(), Halt> {
        for asset in &self.0 {
            if let Some(problem) = asset.judge(own, outside, world).await? {
                return Err(Halt::Failed(problem));
            }
        }
        Ok(())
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
        own: &[&Record],
        outside: &[&Record],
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
        let net = net_changes(asset, own, outside, world)?;
        let unchanged = Net::default();
        let mut listed = Vec::new();
        for (account, expected, span) in &self.accounts {
            let id = world.account_id(account).await?;
            // An address that has no account yet is no mistake.
            if id.is_none() && matches!(account, Ref::Literal(Locator::Id(_))) {
                return Ok(Some(missing(account, *span)));
            }
            let actual = id.and_then(|id| net.get(&id)).unwrap_or(&unchanged);
            if !actual.is(*expected) {
                return Ok(Some(self.difference(account, *expected, actual, *span)));
            }
            listed.extend(id);
        }
        let unlisted = net.iter().filter(|(id, net)| !net.is(0) && !listed.contains(id));
        let actors = unlisted.filter_map(|(id, net)| Some((world.actor_name(*id)?, net)));
        Ok(actors.min_by_key(|(name, _)| *name).map(|(name, actual)| {
            let problem = self.difference(&Ref::Named(name.clone()), 0, actual, self.span);
            problem.help("in a listed asset, an actor that is not listed must not change")
        }))
    }

    fn difference(&self, account: &AccountRef, expected: i64, actual: &Net, span: Span) -> Problem {
        let show = |amount: i64| match &self.token {
            Some(token) => format!("{amount} {token}"),
            None => format!("{} HBAR", Hbar(amount)),
        };
        let mut found = format!("it changed by {}", show(actual.amount));
        if !actual.outside_senders.is_empty() {
            let senders: Vec<_> = actual.outside_senders.iter().map(ToString::to_string).collect();
            found += &format!("; from outside the run, {} had a part in that", senders.join(", "));
        }
        Problem::new(format!("expected {account}'s balance to change by {}", show(expected)))
            .label(span, found)
    }
}

/// The change in one account's holding.
#[derive(Default)]
struct Net {
    amount: i64,
    /// How much of a loss may have been paid for queries.
    query_fees: i64,
    outside_senders: BTreeSet<AccountId>,
}

impl Net {
    /// The ledger does not tell a query's fee from a gift to the node, so either reading is right.
    fn is(&self, expected: i64) -> bool {
        self.amount == expected || self.amount.saturating_add(self.query_fees) == expected
    }
}

/// What the sender paid, if the record looks like the fee of a query: a small transfer to a node.
fn query_fee(record: &Record, movements: &[Movement], nodes: &[AccountId]) -> Option<i64> {
    let change_of = |account: AccountId| -> i64 {
        movements.iter().filter(|it| it.account == account).map(|it| it.amount).sum()
    };
    let is_among_network_and_sender = |movement: &Movement| {
        movement.asset == Asset::Hbar
            && (movement.account == record.sender || movement.account <= LAST_SYSTEM_ACCOUNT)
    };
    if record.kind() != TransactionKind::CryptoTransfer
        || !movements.iter().all(is_among_network_and_sender)
    {
        return None;
    }
    let paid = change_of(record.sender).saturating_neg();
    let is_to_node = nodes.iter().any(|node| change_of(*node) >= paid);
    (is_to_node && (1..=DEAREST_QUERY.0).contains(&paid)).then_some(paid)
}

/// All that happens to the run's own accounts and tokens counts. For the rest, only the run's transactions do.
fn net_changes(
    asset: Asset,
    own: &[&Record],
    outside: &[&Record],
    world: &World<'_>,
) -> Result<HashMap<AccountId, Net>, Outage> {
    let is_own_token = asset.token().is_some_and(|token| world.history.is_of_run(token.0));
    let mut net: HashMap<AccountId, Net> = HashMap::new();
    let nodes = world.ledger.nodes();
    for (records, are_own) in [(own, true), (outside, false)] {
        for record in records {
            let movements = record.movements.as_ref().map_err(Outage::clone)?;
            if are_own
                && asset == Asset::Hbar
                && let Some(fee) = query_fee(record, movements, &nodes)
            {
                net.entry(record.sender).or_default().query_fees += fee;
            }
            for movement in movements.iter().filter(|it| it.asset == asset && it.amount != 0) {
                if are_own || is_own_token || world.history.is_of_run(movement.account.0) {
                    let net = net.entry(movement.account).or_default();
                    net.amount = net.amount.saturating_add(movement.amount);
                    if !are_own {
                        net.outside_senders.insert(record.sender);
                    }
                }
            }
        }
    }
    Ok(net)
}
