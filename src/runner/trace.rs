//! What each step moved, in the plan's names. It is for reports, and decides nothing.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use assay_ledger::{AccountId, Asset, Entity, Hbar, Movement, Outage, ScheduleId, TransactionId};
use futures_util::{StreamExt, stream};

use super::{Event, LAST_SYSTEM_ACCOUNT, Reporter, StepReport, World};
use crate::plan::Step;
use crate::plan::refs::Name;

/// The sweep waits for the trace, so a slow mirror costs only the rest of that.
const PATIENCE: Duration = Duration::from_secs(30);

/// Those of one transaction.
#[derive(Clone, Debug, Default)]
pub struct Moves {
    pub changes: Vec<Change>,
    /// The network's fee.
    pub fee: Hbar,
    /// Whether it is the schedule that the step created which moved them.
    pub by_schedule: bool,
}

/// In one account's holding, with network fees set aside.
#[derive(Clone, Debug)]
pub struct Change {
    pub account: String,
    /// `None` for HBAR.
    pub token: Option<String>,
    pub amount: i64,
}

impl Change {
    /// The net of `movements` for each asset and account, apart from those that collect the network's fees.
    pub(super) fn net(
        movements: &[Movement],
        world: &World<'_>,
        names: &HashMap<u64, Name>,
    ) -> Vec<Self> {
        let mut net = BTreeMap::<_, i64>::new();
        for Movement { asset, account, amount } in movements {
            let total = net.entry((*asset, *account)).or_default();
            *total = total.saturating_add(*amount);
        }
        net.retain(|(_, account), amount| {
            *amount != 0 && (*account > LAST_SYSTEM_ACCOUNT || world.is_actor_or_operator(*account))
        });
        let named = |number: u64| names.get(&number).map(ToString::to_string);
        let change = |((asset, account), amount): ((Asset, AccountId), _)| Self {
            account: named(account.0).unwrap_or_else(|| world.name_of(account)),
            token: asset.token().map(|token| named(token.0).unwrap_or_else(|| token.to_string())),
            amount,
        };
        let mut changes: Vec<_> = net.into_iter().map(change).collect();
        // On a network the actors' ids differ from run to run, and their names do not.
        changes.sort_by(|a, b| (&a.token, &a.account).cmp(&(&b.token, &b.account)));
        changes
    }

    /// That much of its asset: "2.5 HBAR".
    pub fn worth(&self, amount: i64) -> String {
        self.token
            .as_ref()
            .map_or_else(|| format!("{} HBAR", Hbar(amount)), |token| format!("{amount} {token}"))
    }

    /// "+2.5 HBAR".
    pub fn signed(&self) -> String {
        format!("{}{}", if self.amount > 0 { "+" } else { "" }, self.worth(self.amount))
    }
}

#[derive(Default)]
pub(super) struct Trace {
    steps: Vec<(Name, Cause)>,
    schedules: BTreeMap<ScheduleId, Name>,
}

enum Cause {
    Sent(Vec<TransactionId>),
    Seen(Vec<Vec<Movement>>),
    Schedule(ScheduleId),
}

impl Trace {
    pub fn note(&mut self, step: &Step, report: &StepReport) {
        let seen = report.observed.iter().flat_map(|it| it.movements.clone());
        let cause = match step.operation.action() {
            Some(_) => Cause::Seen(seen.collect()),
            None => Cause::Sent(report.recorded.clone()),
        };
        self.steps.push((step.id.clone(), cause));
        for binding in report.result.iter().flatten() {
            if let Some(Entity::Schedule(id)) = binding.entity {
                self.schedules.entry(id).or_insert(step.id.clone());
            }
        }
    }

    /// What cannot be read is left out.
    pub async fn tell(&mut self, world: &World<'_>, reporter: &mut dyn Reporter) {
        let Self { mut steps, schedules } = std::mem::take(self);
        if steps.is_empty() {
            return;
        }
        steps.extend(schedules.into_iter().map(|(id, step)| (step, Cause::Schedule(id))));
        reporter.on_event(Event::Waiting(&"reading what each step moved"));
        let names = &world.entity_names();
        let reads =
            stream::iter(&steps).map(async |(step, cause)| (step, cause.moves(world, names).await));
        let tell = reads.buffered(world.ledger.overlap()).for_each(|(step, moves)| {
            moves
                .iter()
                .flatten()
                .for_each(|moves| reporter.on_event(Event::Traced { step, moves }));
            std::future::ready(())
        });
        _ = world.host.interrupt.run_until_cancelled(tokio::time::timeout(PATIENCE, tell)).await;
    }
}

impl Cause {
    /// At least one, so that a step which sent nothing is known to have moved nothing.
    async fn moves(
        &self,
        world: &World<'_>,
        names: &HashMap<u64, Name>,
    ) -> Result<Vec<Moves>, Outage> {
        let mut each = Vec::new();
        match self {
            Self::Seen(seen) => each.clone_from(seen),
            Self::Sent(transactions) => {
                for transaction in transactions {
                    each.push(world.ledger.record(*transaction).await?.movements?);
                }
            }
            Self::Schedule(id) => {
                if let Some(run) = world.history.run_of(*id) {
                    each.push(run.movements.clone()?);
                }
            }
        }
        each.resize_with(each.len().max(1), Vec::new);
        let moves = |movements: &Vec<Movement>| Moves {
            // The payer has been handed its fee back, and the collectors still show it.
            fee: movements
                .iter()
                .filter(|it| it.asset == Asset::Hbar)
                .map(|it| Hbar(it.amount))
                .sum(),
            changes: Change::net(movements, world, names),
            by_schedule: matches!(self, Self::Schedule(_)),
        };
        Ok(each.iter().map(moves).collect())
    }
}
