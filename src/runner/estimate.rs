//! What a plan will cost, found by rehearsing it on a ledger whose HBAR is not real.

use std::collections::HashMap;

use assay_ledger::{Hbar, Ledger, Outage, Status};
use serde::Serialize;

use super::World;
use super::turn::{Mode, Turn};
use crate::plan::footprint::Touch;
use crate::plan::refs::{Kind, Name, OPERATOR, Ref};
use crate::plan::{Plan, Step};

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
    #[serde(skip)]
    pub statuses: HashMap<Name, Status>,
}

impl Estimate {
    /// `stage` is a new ledger with the real one's exchange rate.
    pub async fn rehearse(
        plan: &Plan,
        stage: &dyn Ledger,
        sweep_fee: Hbar,
    ) -> Result<Self, Outage> {
        let world = World::new(stage, &plan.actor_names, stage.provision(&plan.actors).await?);
        let contracts =
            plan.steps().filter(|step| step.operation.creates() == Some(Kind::Contract)).count();
        let fees_hbar =
            stage.fees().total + sweep_fee.times((plan.actors.len() + contracts) as i64);
        let funding_hbar = plan.funding();
        let mut estimate = Self {
            total_hbar: funding_hbar + fees_hbar,
            funding_hbar,
            fees_hbar,
            ..Self::default()
        };

        // The cap holds back a transaction's quote until its cost is known, so there must be room for one.
        let mut headroom = Hbar::ZERO;
        for step in plan.steps() {
            tokio::task::coop::consume_budget().await;
            let (fee, most) = estimate.fee_of(step, &world).await;
            estimate.fees_hbar += fee;
            estimate.total_hbar += sent_by(step, OPERATOR);
            if step.payer.is_operator() {
                estimate.total_hbar += fee;
                headroom = headroom.max(most - fee);
            }
            estimate
                .unrecoverable
                .extend(step.footprint().iter().filter_map(|touch| given_away(step, touch)));
        }
        estimate.total_hbar += headroom;
        Ok(estimate)
    }

    /// The step's likely fee and its highest one, gas included.
    async fn fee_of(&mut self, step: &Step, world: &World<'_>) -> (Hbar, Hbar) {
        let most = |turn: &Turn| (turn.quoted - sent_by(step, &step.payer.0)).max(Hbar::ZERO);
        if !step.reaches_outside {
            let (before, mut turn) =
                (world.ledger.fees().total, Turn::new(step, world, Mode::Rehearse));
            let report = turn.take().await;
            // Once a step has been left out, a surprise says more about the stage than about the plan.
            if let Some(outcome) =
                report.outcome.filter(|_| report.result.is_ok() || self.priced_steps == 0)
            {
                self.statuses.insert(step.id.clone(), outcome.status);
                if report.result.is_ok() {
                    return (world.ledger.fees().total - before, most(&turn));
                }
                self.warnings.push(format!(
                    "in rehearsal, step `{}` got {}",
                    step.id,
                    outcome.status.as_str_name()
                ));
            }
        }
        let mut turn = Turn::new(step, world, Mode::Price);
        turn.take().await;
        self.priced_steps += 1;
        (most(&turn), most(&turn))
    }
}

/// The HBAR that the step sends out of one account.
fn sent_by(step: &Step, sender: &str) -> Hbar {
    let sent = |touch: Touch| match touch {
        Touch::Send { from, token: None, amount, .. }
            if from.name().is_some_and(|name| **name == *sender) =>
        {
            Hbar(amount)
        }
        _ => Hbar::ZERO,
    };
    step.footprint().into_iter().map(sent).sum()
}

/// The plan's own tokens are worth nothing, so they are no loss.
fn given_away(step: &Step, touch: &Touch) -> Option<String> {
    let Touch::Send { to: Ref::Literal(to), token, amount: amount @ 1.., .. } = touch else {
        return None;
    };
    let what = match token {
        None => format!("{} HBAR", Hbar(*amount)),
        Some(Ref::Literal(token)) => format!("{amount} of token {token}"),
        Some(Ref::Named(_)) => return None,
    };
    (step.expect == Status::Success).then(|| format!("{what} sent to {to} by step `{}`", step.id))
}
