//! What a plan can assert of the ledger. A kind of assertion is one struct and a line in [`ALL`].

mod balance;
mod claims;
mod contract;
mod event;
mod schedule;
mod token;
mod topic;
mod transaction;

use std::fmt::{Debug, Display};

use assay_ledger::{Hbar, Locator, Outage};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub use self::event::Events;
pub use self::topic::Topics;
use super::refs::AccountRef;
use super::schema::Form;
use super::scope::Scope;
use super::values::{Bounds, HbarAmount, HbarBalance, Whole};
use crate::diagnostic::Problem;
use crate::runner::World;
use crate::source::Span;
use crate::yaml::{Entry, Node};

pub(super) const ALL: &[Form<Reader>] = &[
    form::<balance::AccountHbar>("accountHbar", "{ actor: bob, min: 7.5 }"),
    form::<balance::TokenBalance>("tokenBalance", "{ actor: bob, token: gold, equals: 25 }"),
    form::<token::Supply>("tokenSupply", "{ token: gold, equals: 1000 }"),
    form::<token::State>("tokenState", "{ token: gold, paused: false, treasury: alice }"),
    form::<token::Relation>("tokenRelation", "{ actor: bob, token: gold, associated: true }"),
    form::<token::NftOwner>("nftOwner", "{ token: art, serial: 1, actor: bob }"),
    Form::new::<claims::Allowance<HbarBalance>>(
        "allowance",
        claims::read_allowance,
        "{ actor: alice, spender: bob, equals: 3 }",
    ),
    form::<claims::PendingAirdrop>("pendingAirdrop", "{ actor: bob, token: gold, equals: 25 }"),
    form::<topic::TopicMessage>("topicMessage", "{ topic: board, from: alice, contains: hello }"),
    form::<topic::Count>("topicCount", "{ topic: board, equals: 1 }"),
    form::<topic::Chain>("topicChain", "{ topic: board }"),
    form::<schedule::Schedule>("schedule", "{ schedule: payout, executed: true }"),
    Form::new::<contract::ReadFields>(
        "contractRead",
        contract::read_returns,
        "{ contract: gold, function: 'totalSupply() returns (uint256)', equals: 1000 }",
    ),
    Form::new::<event::Fields>(
        "event",
        event::read,
        "{ contract: gold, name: 'Transfer(address indexed from, address indexed to, uint256 value)', args: { to: bob } }",
    ),
    form::<transaction::Transaction>("transaction", "{ id: '${receipt}' }"),
];

#[async_trait]
pub trait Assertion: Debug + Send + Sync {
    /// What must be so, as a sentence: "bob holds at least 4 HBAR".
    fn describe(&self) -> String;

    /// [`Self::describe`], with the value of each `${…}` in its place.
    fn describe_filled(&self, _world: &World<'_>) -> String {
        self.describe()
    }

    /// Checks what the fields' types cannot, when the plan is read.
    fn check(&self, _span: Span, _scope: &Scope) -> Result<(), Problem> {
        Ok(())
    }

    fn reads(&self) -> Reads<'_> {
        Reads::Anything
    }

    /// The number of the entity that it is about, so that a failure can say who else has touched that.
    fn subject(&self, world: &World<'_>) -> Option<u64> {
        let (Reads::Hbar(account) | Reads::Holdings(account)) = self.reads() else { return None };
        match world.account(account) {
            Locator::Id(id) => Some(id.0),
            Locator::Alias(_) => None,
        }
    }

    async fn judge(&self, world: &World<'_>) -> Result<Finding, Outage>;
}

/// What an assertion looks at, as far as a sweep could change it.
#[derive(Clone, Copy, Debug)]
pub enum Reads<'a> {
    Anything,
    Hbar(&'a AccountRef),
    /// What would go if the account were deleted.
    Holdings(&'a AccountRef),
    NoAccount,
}

/// What the ledger holds, and whether that is what the plan asserts.
#[derive(Clone, Debug)]
pub struct Finding {
    pub holds: bool,
    /// As a sentence: "bob holds 3 HBAR".
    pub found: String,
    /// The number that was compared, in the plan's units.
    pub actual: Option<String>,
}

impl Finding {
    fn missing(entity: impl Display) -> Self {
        Self { holds: false, found: format!("{entity} does not exist"), actual: None }
    }

    /// `actual` is in the smallest unit.
    fn number<T: Amount>(bounds: Bounds<T>, actual: i64, found: String) -> Self {
        Self { holds: bounds.admit(T::of(actual)), found, actual: Some(T::of(actual).bare()) }
    }
}

/// What an assertion counts in.
pub(super) trait Amount: Copy + PartialOrd + Display + Debug + Send + Sync {
    /// The most that there can be, in the smallest unit.
    const MOST: i64;

    fn of(smallest_units: i64) -> Self;

    /// Without its unit.
    fn bare(self) -> String;
}

impl Amount for Whole<0> {
    const MOST: i64 = i64::MAX;

    fn of(smallest_units: i64) -> Self {
        Self(smallest_units)
    }

    fn bare(self) -> String {
        self.to_string()
    }
}

impl Amount for HbarBalance {
    const MOST: i64 = Hbar::SUPPLY.0;

    fn of(smallest_units: i64) -> Self {
        HbarAmount(Hbar(smallest_units))
    }

    fn bare(self) -> String {
        self.0.to_string()
    }
}

/// Things that are so or not, each in words and with what the plan asserts of it.
struct Traits<const N: usize>([(&'static str, Option<bool>); N]);

impl<const N: usize> Traits<N> {
    fn wanted(self) -> impl Iterator<Item = String> {
        self.0.into_iter().filter_map(|(words, wanted)| Some(Self::say(words, wanted?)))
    }

    fn compare(self, actual: [bool; N]) -> Finding {
        let pairs = || self.0.iter().zip(actual);
        let found: Vec<_> = pairs().map(|((words, _), actual)| Self::say(words, actual)).collect();
        let holds =
            pairs().all(|((_, wanted), actual)| wanted.is_none_or(|wanted| wanted == actual));
        Finding { holds, found: format!("it is {}", found.join(", ")), actual: None }
    }

    fn say(words: &str, is_so: bool) -> String {
        format!("{}{words}", if is_so { "" } else { "not " })
    }
}

pub(super) fn nothing_to_compare(span: Span, fields: &str) -> Problem {
    Problem::new("this assertion has nothing to compare").at(span).help(format!("add {fields}"))
}

/// `why` says what makes it always hold.
pub(super) fn cannot_fail(span: Span, why: &str, help: &str) -> Problem {
    Problem::new(format!("this check cannot fail: {why}")).at(span).help(help)
}

/// An assertion at its place in a plan.
#[derive(Debug)]
pub struct Check {
    pub kind: &'static str,
    pub span: Span,
    pub assertion: Box<dyn Assertion>,
}

type Read = Result<Box<dyn Assertion>, Problem>;

type Reader = fn(&Node, &Scope) -> Read;

/// For an assertion whose fields are all that there is to read.
const fn form<T: Assertion + DeserializeOwned + JsonSchema + 'static>(
    name: &'static str,
    example: &'static str,
) -> Form<Reader> {
    Form::new::<T>(name, read::<T>, example)
}

fn read<T: Assertion + DeserializeOwned + 'static>(node: &Node, scope: &Scope) -> Read {
    Ok(Box::new(scope.read::<T>(node)?))
}

/// Reads the list under `assert`.
pub(super) fn read_list(entry: &Entry, scope: &Scope) -> Result<Vec<Check>, Problem> {
    if entry.value.is_nothing() || entry.value.items()?.is_empty() {
        let why = format!("this `{}` is empty", entry.key);
        return Err(cannot_fail(entry.key_span, &why, "list an assertion, or remove it"));
    }
    entry.value.items()?.iter().map(|item| read_one(item, scope)).collect()
}

fn read_one(item: &Node, scope: &Scope) -> Result<Check, Problem> {
    let names = || ALL.iter().map(|form| form.name);
    let entry = match item.entries()? {
        [entry] => entry,
        [] => {
            return Err(Problem::new("this assertion is empty").at(item.span).suggest("", names()));
        }
        [first, second, ..] => {
            return Err(Problem::new(format!("`{}` is beside `{}` in one assertion", second.key, first.key))
                .at(second.key_span)
                .help("start another assertion with its own `- `, and indent a field further than its assertion"));
        }
    };
    let &Form { name: kind, read, .. } =
        ALL.iter().find(|form| *form.name == *entry.key).ok_or_else(|| entry.unknown(names()))?;
    let span = Span { length: u32::MAX, ..entry.key_span };
    let assertion = read(&entry.value, scope)?;
    assertion.check(span, scope)?;
    Ok(Check { kind, span, assertion })
}
