//! Runs a plan on any [`Ledger`], and judges it. The runner emits events and never prints.

mod estimate;
mod event;
mod order;
mod turn;
mod wave;
mod world;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, resume_unwind};

use assay_ledger::{Ledger, Status};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::task::coop::consume_budget;
use tokio_util::sync::CancellationToken;

pub use self::estimate::Estimate;
pub use self::event::{Activity, Event, Halt, Reporter, StepReport, Verdict};
use self::order::Order;
pub use self::turn::Turn;
use self::wave::Wave;
pub use self::world::{Entity, World};
use crate::diagnostic::Problem;
use crate::plan::refs::Name;
use crate::plan::{Check, Item, Plan};
use crate::source::Span;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Leaves the actors and their funds in place.
    pub keep_actors: bool,
    /// Takes steps and assertions one at a time, even where their order cannot matter.
    pub sequential: bool,
    /// The status of each step in a rehearsal, so that a difference can be reported.
    pub rehearsed: HashMap<Name, Status>,
    /// Ends the run early. It still sweeps.
    pub interrupt: CancellationToken,
}

/// Provisions the actors, takes the steps, checks the assertions, and sweeps on every way out.
pub async fn run(
    plan: &Plan,
    ledger: &dyn Ledger,
    options: &Options,
    reporter: &mut dyn Reporter,
) -> Verdict {
    let width = if options.sequential { 1 } else { ledger.overlap() };
    let mut run = Run { plan, options, width, reporter, verdict: Verdict::Passed };
    let ending = options
        .interrupt
        .run_until_cancelled(AssertUnwindSafe(run.play(ledger)).catch_unwind())
        .await;
    let mut sweep = None;
    if !options.keep_actors {
        run.reporter.on_event(Event::Waiting(&"returning the actors' funds"));
        sweep = ledger.sweep().await;
    }
    let kept = options.keep_actors && ledger.terms().is_some();
    run.reporter.on_event(Event::Settled { fees: ledger.fees(), sweep: sweep.as_ref(), kept });
    match ending {
        Some(Err(panic)) => resume_unwind(panic),
        _ if options.interrupt.is_cancelled() => Verdict::Interrupted,
        _ => run.verdict,
    }
}

struct Run<'a> {
    plan: &'a Plan,
    options: &'a Options,
    /// How many steps or assertions may be under way at once.
    width: usize,
    reporter: &'a mut dyn Reporter,
    verdict: Verdict,
}

/// The plan has ended early, and its verdict says why.
struct Ended;

impl Run<'_> {
    async fn play(&mut self, ledger: &dyn Ledger) -> Result<(), Ended> {
        let plan = self.plan;
        self.reporter.on_event(Event::Waiting(&"creating the actors"));
        let actors =
            ledger.provision(&plan.actors).await.map_err(|it| self.halt(&it.into(), None))?;
        for ((name, actor), spec) in plan.actor_names.iter().zip(&actors).zip(&plan.actors) {
            self.reporter.on_event(Event::ActorReady { name, actor, balance: spec.balance });
        }
        let world = World::new(ledger, &plan.actor_names, actors);
        self.take_items(&world).await?;
        self.reporter
            .on_event(Event::Waiting(&"waiting for the ledger's history to show the steps"));
        ledger.confirm().await.map_err(|outage| self.halt(&outage.into(), None))?;
        self.check_all(&plan.checks, &world).await
    }

    /// Gathers steps into a wave until it meets an item that must wait for all of them.
    async fn take_items(&mut self, world: &World<'_>) -> Result<(), Ended> {
        let mut order = (self.width > 1).then(|| Order::new(self.plan));
        let (mut wave, mut start) = (Wave::new(world, self.width), 0);
        for (position, item) in self.plan.items.iter().enumerate() {
            if let Item::Step(step) = item
                && let Some(waits_for) =
                    order.as_mut().and_then(|order| order.place(position, step))
            {
                wave.add(
                    step,
                    waits_for.into_iter().filter_map(|earlier| earlier.checked_sub(start)),
                );
                continue;
            }
            self.finish(&mut wave).await?;
            match item {
                Item::Step(step) => wave.add(step, std::iter::empty()),
                Item::Assert(checks) => self.check_all(checks, world).await?,
            }
            self.finish(&mut wave).await?;
            start = position + 1;
        }
        self.finish(&mut wave).await
    }

    /// Reports the wave's steps as they finish, and leaves it empty.
    async fn finish(&mut self, wave: &mut Wave<'_>) -> Result<(), Ended> {
        let mut ending = None;
        loop {
            wave.due().into_iter().for_each(|step| self.reporter.on_event(Event::Waiting(step)));
            let Some((step, mut report)) = wave.next().await else { break };
            let status = report.outcome.as_ref().map(|outcome| outcome.status);
            report.rehearsed = self
                .options
                .rehearsed
                .get(&step.id)
                .copied()
                .filter(|&it| status.is_some_and(|now| now != it));
            self.reporter.on_event(Event::StepFinished { step, report: &report });
            ending = ending.or(report.result.err().map(|halt| (halt, step.span)));
            // A ledger that never waits would otherwise keep an interrupt from being seen.
            consume_budget().await;
        }
        wave.clear();
        ending.map_or(Ok(()), |(halt, span)| Err(self.halt(&halt, Some(span))))
    }

    /// Every assertion is checked, whether or not an earlier one holds. Only an outage stops them.
    async fn check_all(&mut self, checks: &[Check], world: &World<'_>) -> Result<(), Ended> {
        let mut findings =
            stream::iter(checks).map(|check| check.assertion.judge(world)).buffered(self.width);
        let mut result = Ok(());
        for check in checks {
            consume_budget().await;
            self.reporter.on_event(Event::Waiting(check));
            let finding = findings.next().await.expect("there is one for each check");
            self.reporter.on_event(Event::Checked { check, finding: finding.as_ref() });
            let finding = finding.map_err(|outage| self.halt(&outage.into(), Some(check.span)))?;
            if !finding.holds {
                let problem = Problem::new(format!("expected that {}", check.assertion.describe()));
                result =
                    Err(self.halt(&Halt::Failed(problem.label(check.span, finding.found)), None));
            }
        }
        result
    }

    /// A contradiction that the ledger has shown outranks any outage after it.
    fn halt(&mut self, halt: &Halt, span: Option<Span>) -> Ended {
        let verdict = halt.verdict();
        let diagnostic =
            span.into_iter().fold(halt.problem(), Problem::at).in_file(&self.plan.source);
        self.reporter.on_event(Event::Trouble { verdict, diagnostic: &diagnostic });
        self.verdict = self.verdict.max(verdict);
        Ended
    }
}
