//! What a contract or a token has logged.

use std::collections::HashMap;
use std::sync::Mutex;

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::keccak256;
use assay_ledger::{ContractId, EventLog, Outage, Timestamp};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::contract::Wanted;
use super::{Assertion, Finding, Read};
use crate::diagnostic::{Problem, count};
use crate::locked;
use crate::plan::abi::{EventKind, show};
use crate::plan::refs::Ref;
use crate::plan::schema::SolidityValue;
use crate::plan::scope::Scope;
use crate::plan::values::{Bounds, Whole, bounded};
use crate::runner::World;
use crate::source::Span;
use crate::yaml::{Node, Spanned};

/// How many of the events that do not match a report lists.
const MISFITS_SHOWN: usize = 3;

/// How often a contract or a token emitted an event; by default, at least once. Of one that the run did not create, only the run's own transactions count.
#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "the arguments are read once their types are known")]
pub struct Fields {
    contract: Ref<ContractId>,
    /// A name, or a signature such as `Paid(address indexed to, uint256 amount)`.
    name: Spanned<String>,
    /// A list of all its arguments, or a map of some.
    #[schemars(with = "Option<SolidityValue>")]
    args: Option<IgnoredAny>,
    equals: Option<Whole<0>>,
    min: Option<Whole<0>>,
    max: Option<Whole<0>>,
}

#[derive(Debug)]
struct Emitted {
    contract: Ref<ContractId>,
    event: EventKind,
    arguments: Wanted,
    times: Bounds<Whole<0>>,
}

pub(super) fn read(node: &Node, scope: &Scope) -> Read {
    let fields: Fields = scope.read(node)?;
    let event = EventKind::read(scope.abi_of(&fields.contract).into_iter(), &fields.name)?;
    let arguments =
        node.get("args").map(|args| Wanted::read(event.name(), &event.parameters(), args, scope));
    let arguments = arguments.transpose()?.unwrap_or_default();
    let is_list =
        |position: usize| !matches!(&*event.parameters()[position].ty, "string" | "bytes");
    if arguments.0.iter().any(|(position, _)| event.is_hashed(*position) && is_list(*position)) {
        return Err(Problem::new("a log holds only the hash of an indexed list or struct")
            .at(fields.name.span)
            .help("leave it out: `args` can be a map of some of the arguments"));
    }
    let mut times = bounded!(fields);
    times.min = times.min.or(Some(Whole(1)).filter(|_| times.equals.or(times.max).is_none()));
    Ok(Box::new(Emitted { contract: fields.contract, event, arguments, times }))
}

#[async_trait]
impl Assertion for Emitted {
    fn describe(&self) -> String {
        let arguments = match self.arguments.describe(&self.event.parameters()) {
            given if given.is_empty() => given,
            given => format!("({given})"),
        };
        format!("{} emitted {} {}{arguments}", self.contract, self.times, self.event.name())
    }

    fn check(&self, span: Span, _: &Scope) -> Result<(), Problem> {
        self.times.check(span)
    }

    fn subject(&self, world: &World<'_>) -> Option<u64> {
        Some(world.contract(&self.contract).0)
    }

    async fn judge(&self, world: &World<'_>) -> Result<Finding, Outage> {
        let (emitter, name) = (world.contract(&self.contract), self.event.name());
        if !world.can_emit(&self.contract).await? {
            return Ok(Finding::missing(&self.contract));
        }
        let (mut positions, mut wanted) = (Vec::new(), Vec::new());
        for (position, mut value) in self.arguments.values(world).await? {
            if self.event.is_hashed(position) {
                value = DynSolValue::FixedBytes(keccak256(value.abi_encode_packed()), 32);
            }
            positions.push(position);
            wanted.push(value.abi_encode());
        }
        world.events.read_new(emitter, world).await?;

        let mut emitters = locked(&world.events.0);
        let tally = emitters.entry(emitter).or_default().tally(&self.event, positions);
        if tally.has_namesakes {
            let found = format!("its {name} has other `indexed` parameters than this signature");
            return Ok(Finding { holds: false, found, actual: None });
        }
        let fitting = tally.counts.get(&wanted).copied().unwrap_or(0);
        let mut found = format!("it emitted {}", count(fitting, "such event"));
        let others = tally.samples.iter().filter(|(key, _)| *key != wanted).take(MISFITS_SHOWN);
        let others: Vec<_> =
            others.map(|(_, values)| format!("{name}({})", show(values, world))).collect();
        if !others.is_empty() {
            let more = if tally.total > fitting + others.len() { " and others" } else { "" };
            found += &format!(", besides {}{more}", others.join(", "));
        }
        Ok(Finding::number(self.times, fitting as i64, found))
    }
}

/// The logs that count as evidence, by emitter. Each is read and decoded once, however often a plan asserts.
#[derive(Debug, Default)]
pub struct Events(Mutex<HashMap<ContractId, Emitter>>);

#[derive(Debug, Default)]
struct Emitter {
    logs: Vec<EventLog>,
    read_until: Timestamp,
    /// By the event's declaration, and the positions of the arguments that an assertion gives.
    tallies: HashMap<(String, Vec<usize>), Tally>,
}

/// The encodings of some of an event's arguments, so that a number is the same number in any width.
type Key = Vec<Vec<u8>>;

#[derive(Debug, Default)]
struct Tally {
    /// How many of the emitter's logs it has looked at.
    logs_seen: usize,
    total: usize,
    counts: HashMap<Key, usize>,
    /// The first few that differ, with all their arguments.
    samples: Vec<(Key, Vec<DynSolValue>)>,
    /// Whether a log has the event's signature, and not its `indexed` parameters.
    has_namesakes: bool,
}

impl Events {
    async fn read_new(&self, emitter: ContractId, world: &World<'_>) -> Result<(), Outage> {
        let history = &world.history;
        history.catch_up(world.ledger).await?;
        let after = locked(&self.0).entry(emitter).or_default().read_until;
        let mut logs = world.ledger.logs(emitter, after).await?;

        let is_shared = !history.is_of_run(emitter.0);
        let mut emitters = locked(&self.0);
        let known = emitters.entry(emitter).or_default();
        // Another assertion may have read some of them meanwhile.
        logs.retain(|log| log.time > known.read_until);
        if is_shared {
            let settled_until = history.known_until();
            logs.retain(|log| log.time <= settled_until);
        }
        for log in logs {
            known.read_until = log.time;
            if !is_shared || history.is_own(log.time) {
                known.logs.push(log);
            }
        }
        Ok(())
    }
}

impl Emitter {
    fn tally(&mut self, event: &EventKind, positions: Vec<usize>) -> &Tally {
        let tally = self.tallies.entry((format!("{event:?}"), positions.clone())).or_default();
        for decoded in self.logs[tally.logs_seen..].iter().filter_map(|log| event.decode(log)) {
            let Some(values) = decoded else {
                tally.has_namesakes = true;
                continue;
            };
            let key: Key =
                positions.iter().map(|position| values[*position].abi_encode()).collect();
            if tally.samples.len() <= MISFITS_SHOWN && !tally.counts.contains_key(&key) {
                tally.samples.push((key.clone(), values));
            }
            *tally.counts.entry(key).or_default() += 1;
            tally.total += 1;
        }
        tally.logs_seen = self.logs.len();
        tally
    }
}
