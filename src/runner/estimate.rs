//! What a plan will cost, found by rehearsing it on a ledger whose HBAR is not real.

use std::collections::{HashMap, HashSet};

use assay_ledger::{
    AccountId, Asset, Entity, Hbar, Ledger, Locator, Movement, Outage, Outcome, Status, Submission,
    Terms,
};
use serde::Serialize;

use super::turn::{Mode, Turn};
use super::{LAST_SYSTEM_ACCOUNT, Options, World};
use crate::plan::footprint::{Arrival, Toll, Touch};
use crate::plan::refs::{AccountRef, Kind, Name, OPERATOR, Ref};
use crate::plan::{Check, Item, Plan, Step};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Estimate {
    /// The most that leaves the operator before the sweep brings any back.
    pub total_hbar: Hbar,
    /// What the actors start with.
    pub funding_hbar: Hbar,
    /// Network fees, whoever pays them, the sweep's included.
    pub fees_hbar: Hbar,
    /// How many steps could not be rehearsed, and were priced from the fee table.
    pub priced_steps: usize,
    /// What no sweep brings back besides fees, in words.
    pub unrecoverable: Vec<String>,
    /// Steps that did not get the expected status in rehearsal, in words. They decide nothing.
    pub warnings: Vec<String>,
    /// The step that takes most from the operator, if it takes more than the funding.
    #[serde(skip)]
    pub dearest_step: Option<Name>,
    #[serde(skip)]
    pub rehearsal: Rehearsal,
}

/// How the plan went in rehearsal. It decides nothing, but a run looks twice where it differs.
#[derive(Clone, Debug, Default)]
pub struct Rehearsal {
    pub(super) statuses: HashMap<Name, Status>,
    /// The line and the column of each assertion that did not hold.
    false_checks: HashSet<(u32, u32)>,
}

impl Rehearsal {
    pub(super) fn found_false(&self, check: &Check) -> bool {
        self.false_checks.contains(&(check.span.line, check.span.column))
    }
}

impl Estimate {
    /// `stage` is a new ledger with the real one's exchange rate.
    pub async fn rehearse(
        plan: &Plan,
        stage: &dyn Ledger,
        terms: Option<Terms>,
    ) -> Result<Self, Outage> {
        let world =
            World::new(stage, plan, stage.provision(&plan.actors).await?, &Options::default());
        let contracts = plan
            .steps()
            .flat_map(Step::with_parts)
            .filter(|step| step.operation.creates() == Some(Kind::Contract))
            .count();
        let sweep_fee = terms.map_or(Hbar::ZERO, |terms| terms.sweep_fee);
        let fees_hbar =
            stage.fees().total + sweep_fee.times((plan.actors.len() + contracts) as i64);
        let funding_hbar = plan.funding();
        let mut estimate = Self {
            total_hbar: funding_hbar + fees_hbar,
            funding_hbar,
            fees_hbar,
            ..Self::default()
        };

        // The cap holds back a step's highest fee until its true one is known, and any step may come last.
        let (mut spent, mut headroom, mut largest) =
            (estimate.total_hbar, Hbar::ZERO, funding_hbar);
        for item in &plan.items {
            tokio::task::coop::consume_budget().await;
            // On a real network, a wait ends with two marker transactions, and what an app does lies between two.
            if !matches!(item, Item::Assert(_))
                && item.step().is_none_or(|it| it.operation.action().is_some())
            {
                let markers = stage
                    .quote(&Submission::marker(stage.operator()))
                    .times(2 + i64::from(plan.drives_app()));
                (spent, estimate.fees_hbar) = (spent + markers, estimate.fees_hbar + markers);
                estimate.total_hbar = estimate.total_hbar.max(spent);
            }
            if let Item::Wait(wait) = item {
                world.wait(wait.period.0).await?;
            }
            if let Item::Assert(checks) = item {
                estimate.rehearse_checks(checks, &world).await?;
            }
            let Some(step) = item.step() else { continue };
            // A marker shows that what a node refuses has not reached the ledger all the same.
            if step.expect != Status::Success {
                spent += stage.quote(&Submission::marker(stage.operator()));
            }

            let (fee, most_fee) = estimate.fee_of(step, &world).await;
            estimate.fees_hbar += fee;
            let (fee, most_fee) = if operator_pays(step) {
                (fee, most_fee.max(fee))
            } else {
                (Hbar::ZERO, Hbar::ZERO)
            };
            let (sent, received) = hbar_flow(step, OPERATOR);
            let own_tolls = tolls(step, plan)
                .filter(|(payer, _)| payer.name().is_some_and(|name| &**name == OPERATOR));
            let sent = sent + own_tolls.map(|(_, toll)| toll.hbar).sum() + entrusted(step, plan);
            estimate.total_hbar = estimate.total_hbar.max(spent + fee + sent);
            headroom = headroom.max(most_fee - fee);
            spent += if step.expect == Status::Success { fee + sent - received } else { fee };
            if most_fee + sent > largest {
                (largest, estimate.dearest_step) = (most_fee + sent, Some(step.id.clone()));
            }
            estimate.unrecoverable.extend(given_away(
                step,
                plan,
                terms.map(|terms| terms.operator),
            ));
        }
        estimate.rehearse_checks(&plan.checks, &world).await?;
        if plan.drives_app() {
            estimate.unrecoverable.push(
                "whatever the app spends of its actors' funds, in fees or outside the run"
                    .to_owned(),
            );
        }
        estimate.total_hbar += headroom;
        Ok(estimate)
    }

    /// Only where the stage has all that the real network will have.
    async fn rehearse_checks(&mut self, checks: &[Check], world: &World<'_>) -> Result<(), Outage> {
        if self.priced_steps > 0 || world.plan.meets_others || world.plan.drives_app() {
            return Ok(());
        }
        for check in checks {
            if !check.assertion.judge(world).await?.holds {
                self.rehearsal.false_checks.insert((check.span.line, check.span.column));
            }
        }
        Ok(())
    }

    /// The step's likely fee and its highest one, gas included.
    async fn fee_of(&mut self, step: &Step, world: &World<'_>) -> (Hbar, Hbar) {
        let most = |turn: &Turn| (turn.quoted - hbar_flow(step, &step.payer.0).0).max(Hbar::ZERO);
        if !step.reaches_outside && step.operation.action().is_none() {
            let (before, mut turn) =
                (world.ledger.fees().total, Turn::new(step, world, Mode::Rehearse));
            let report = turn.take().await;
            // Once a step has been left out, a surprise says more about the stage than about the plan.
            if let Some(outcome) =
                report.outcome.filter(|_| report.result.is_ok() || self.priced_steps == 0)
            {
                self.rehearsal.statuses.insert(step.id.clone(), outcome.status);
                let Err(halt) = report.result else {
                    self.note_leaks(step, &outcome, world).await;
                    return (world.ledger.fees().total - before, most(&turn));
                };
                self.warnings.push(match outcome.status == step.expect {
                    true => format!("in rehearsal, {}", halt.problem()),
                    false => format!(
                        "in rehearsal, step `{}` got {}",
                        step.id,
                        outcome.status.as_str_name()
                    ),
                });
            }
        }
        let mut turn = Turn::new(step, world, Mode::Price);
        if let Err(halt) = turn.take().await.result {
            turn.define_blanks();
            self.warnings.push(format!(
                "step `{}` could not be priced: {}",
                step.id,
                halt.problem()
            ));
        }
        self.priced_steps += 1;
        (most(&turn), most(&turn))
    }

    /// Only the rehearsal shows where a contract's own code sends HBAR.
    async fn note_leaks(&mut self, step: &Step, outcome: &Outcome, world: &World<'_>) {
        let mut leaked = Hbar::ZERO;
        for part in outcome.with_inner().filter(|_| step.runs_code()) {
            let record = world.ledger.record(part.transaction).await;
            let movements = record.and_then(|record| record.movements).unwrap_or_default();
            let is_lost = |it: &&Movement| {
                it.asset == Asset::Hbar
                    && it.account > LAST_SYSTEM_ACCOUNT
                    && !world.is_actor_or_operator(it.account)
                    && !matches!(world.history.created(it.account.0), Some(Entity::Contract(_)))
            };
            leaked += movements.iter().filter(is_lost).map(|it| Hbar(it.amount)).sum();
        }
        if leaked > Hbar::ZERO {
            self.unrecoverable.push(format!(
                "{leaked} HBAR that a contract sends outside the run in step `{}`",
                step.id
            ));
        }
    }
}

/// The custom fees that the step may incur from the plan's own tokens and topics, and who pays each.
fn tolls(step: &Step, plan: &Plan) -> impl Iterator<Item = (AccountRef, Toll)> {
    step.footprint().into_iter().filter_map(|touch| match touch {
        Touch::Toll { payer, entity } => Some((payer, *plan.tolls.get(&entity)?)),
        _ => None,
    })
}

/// The operator's HBAR that the step lets a contract or the app take, which no later step would show.
fn entrusted(step: &Step, plan: &Plan) -> Hbar {
    let is_unwatched = |spender: &Name| plan.drives_app() || !plan.actor_names.contains(spender);
    let amounts = step.footprint().into_iter().filter_map(|touch| match touch {
        Touch::Grant { from: Ref::Named(from), to: Ref::Named(to), hbar }
            if &*from == OPERATOR && is_unwatched(&to) =>
        {
            Some(hbar)
        }
        _ => None,
    });
    amounts.sum()
}

/// Whether any of the step's network fees falls on the operator.
fn operator_pays(step: &Step) -> bool {
    let pays_later =
        |touch: &Touch| matches!(touch, Touch::LaterFee(Ref::Named(payer)) if &**payer == OPERATOR);
    step.with_parts().any(|part| part.payer.is_operator())
        || step.footprint().iter().any(pays_later)
}

/// The HBAR that the step sends out of one account, and into it.
fn hbar_flow(step: &Step, account: &str) -> (Hbar, Hbar) {
    let (mut sent, mut received) = (Hbar::ZERO, Hbar::ZERO);
    for touch in step.footprint() {
        if let Touch::Send { from, to, token: None, amount, arrival } = touch {
            let share = |party: &AccountRef| {
                Hbar(if party.name().is_some_and(|name| **name == *account) { amount } else { 0 })
            };
            sent += share(&from);
            received += if arrival == Arrival::Now { share(&to) } else { Hbar::ZERO };
        }
    }
    (sent, received)
}

/// What the step puts beyond a sweep's reach. The plan's own tokens are worth nothing, so they are no loss.
fn given_away(step: &Step, plan: &Plan, operator: Option<AccountId>) -> Vec<String> {
    let loss = |touch: Touch| match touch {
        Touch::Send { to: Ref::Literal(to), .. } if Some(to) == operator.map(Locator::Id) => None,
        Touch::Send { to: Ref::Literal(to), token: None, amount: amount @ 1.., .. } => {
            Some(format!("{} HBAR sent to {to}", Hbar(amount)))
        }
        Touch::Send {
            to: Ref::Literal(to),
            token: Some(Ref::Literal(token)),
            amount: amount @ 1..,
            ..
        } => Some(format!("{amount} of token {token} sent to {to}")),
        Touch::Grant { to: Ref::Literal(to), .. } if Some(to) != operator.map(Locator::Id) => {
            Some(format!("whatever {to} takes of the allowance given"))
        }
        Touch::Code if step.reaches_outside => {
            Some("whatever a contract sends outside the run".to_owned())
        }
        _ => None,
    };
    let collector = tolls(step, plan)
        .find_map(|(_, toll)| toll.outsider.filter(|it| Some(*it) != operator.map(Locator::Id)));
    let fees = collector.map(|collector| format!("custom fees paid to {collector}"));
    let losses = step
        .footprint()
        .into_iter()
        .filter_map(loss)
        .chain(fees)
        .filter(|_| step.expect == Status::Success);
    losses.map(|loss| format!("{loss} by step `{}`", step.id)).collect()
}
