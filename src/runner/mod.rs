//! Runs a plan on any [`Ledger`], and judges it. The runner emits events and never prints.

mod drive;
mod estimate;
mod event;
mod host;
mod locks;
mod order;
mod trace;
mod turn;
mod watch;
mod wave;
mod world;

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, resume_unwind};

use assay_ledger::{AccountId, Ledger, Locator, Outage, Status};
use futures_util::future::{join_all, try_join};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::task::coop::consume_budget;
use tokio_util::sync::CancellationToken;

pub use self::estimate::Estimate;
pub use self::event::{Activity, Binding, Event, Halt, Reporter, StepReport, Verdict};
pub use self::host::cannot_spawn;
pub use self::locks::{Certainty, Locks};
use self::order::Order;
use self::trace::Trace;
pub use self::trace::{Change, Moves};
pub use self::turn::Turn;
pub use self::watch::Watch;
use self::wave::Wave;
pub use self::world::{Entity, World};
use crate::diagnostic::Problem;
use crate::plan::assertions::{Finding, Reads};
use crate::plan::refs::Name;
use crate::plan::{Check, Item, Plan};
use crate::process::Secrets;
use crate::source::Span;

/// Those up to it collect the network's fees.
const LAST_SYSTEM_ACCOUNT: AccountId = AccountId(1000);

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The network's name, for the app.
    pub network: &'static str,
    /// What the app must not inherit.
    pub secrets: Secrets,
    /// Leaves the actors and their funds in place.
    pub keep_actors: bool,
    /// Takes steps and assertions one at a time, even where their order cannot matter.
    pub sequential: bool,
    /// Reads what each step moved, once the verdict is in.
    pub traces: bool,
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
    let mut run =
        Run { plan, options, width, reporter, verdict: Verdict::Passed, trace: Trace::default() };
    let stop_when_interrupted = async {
        options.interrupt.cancelled().await;
        ledger.stop();
        std::future::pending().await
    };
    let ending = tokio::select! {
        biased;
        never = stop_when_interrupted => never,
        ending = AssertUnwindSafe(run.play(ledger)).catch_unwind() => ending,
    };
    let mut sweep = None;
    if !options.keep_actors {
        run.reporter.on_event(Event::Waiting(&"returning the actors' funds"));
        let mut sweeping = ledger.sweep();
        sweep = match options.interrupt.run_until_cancelled(&mut sweeping).await {
            Some(sweep) => sweep,
            None => {
                ledger.stop();
                if ledger.terms().is_some() {
                    run.reporter.on_event(Event::SweepingAfterInterrupt);
                }
                sweeping.await
            }
        };
    }
    let kept = options.keep_actors && ledger.terms().is_some();
    run.reporter.on_event(Event::Settled { fees: ledger.fees(), sweep: sweep.as_ref(), kept });
    match ending {
        Err(panic) => resume_unwind(panic),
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
    trace: Trace,
}

/// The plan has ended early, and its verdict says why.
struct Ended;

/// Findings that were made ahead of their turn, by the assertion's position.
type Findings = HashMap<usize, Result<Finding, Outage>>;

impl Run<'_> {
    async fn play(&mut self, ledger: &dyn Ledger) -> Result<(), Ended> {
        let plan = self.plan;
        self.reporter.on_event(Event::Waiting(&"creating the actors"));
        let actors = self.wait(ledger.provision(&plan.actors)).await?;
        for ((name, actor), spec) in plan.actor_names.iter().zip(&actors).zip(&plan.actors) {
            self.reporter.on_event(Event::ActorReady { name, actor, balance: spec.balance });
        }
        let world = World::new(ledger, plan, actors, self.options);
        let ending = self.judge(&world).await;
        if self.verdict != Verdict::Inconclusive {
            self.trace.tell(&world, self.reporter).await;
        }
        ending
    }

    async fn judge(&mut self, world: &World<'_>) -> Result<(), Ended> {
        let (plan, ledger) = (self.plan, world.ledger);
        let early = self.take_items(world).await;
        let had_server = world.host.has_server();
        world.host.stop_server().await;
        if had_server && early.is_ok() {
            self.catch_up(world).await?;
        }
        let early = early?;
        if let Some(spared) = still_read(&plan.checks, &early, world)
            .filter(|_| self.width > 1 && !self.options.keep_actors)
        {
            ledger.begin_sweep(spared);
        }
        self.reporter
            .on_event(Event::Waiting(&"waiting for the ledger's history to show the steps"));
        self.wait(ledger.confirm()).await?;
        self.check_all(&plan.checks, early, world).await
    }

    /// Gathers steps into a wave until it meets an item that must wait for all of them.
    ///
    /// An actor's final HBAR is read as soon as no step can change it, so that the sweep can start
    /// with the last step's answer.
    async fn take_items(&mut self, world: &World<'_>) -> Result<Findings, Ended> {
        let (plan, interrupt, width) = (self.plan, &self.options.interrupt, self.width);
        let mut order = (width > 1).then(|| Order::new(plan));
        let (mut wave, mut start) = (Wave::new(world, width, interrupt), 0);
        for (position, item) in plan.items.iter().enumerate() {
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
                Item::Assert(checks) => self.check_all(checks, Findings::new(), world).await?,
                Item::Wait(wait) => {
                    self.reporter.on_event(Event::Waiting(wait));
                    let in_real_time = world.host.let_server_work(wait.period.0).map(Ok);
                    self.wait(try_join(world.wait(wait.period.0), in_real_time)).await?;
                    self.catch_up(world).await?;
                    self.reporter.on_event(Event::Waited(wait));
                    order.iter_mut().for_each(Order::forget);
                }
                Item::Start(app) => {
                    self.reporter.on_event(Event::Waiting(&"starting the app"));
                    match world.host.start_server(app, world).await {
                        Ok(()) => self.reporter.on_event(Event::AppReady(app)),
                        Err(_) if interrupt.is_cancelled() => return Err(Ended),
                        Err(halt) => return Err(self.halt(&halt, Some(app.span))),
                    }
                    // From here on, the app may send anything at any time.
                    order = None;
                }
            }
            self.finish(&mut wave).await?;
            start = position + 1;
        }

        let early = plan.checks.iter().enumerate().filter_map(|(position, check)| {
            let Reads::Hbar(account) = check.assertion.reads() else { return None };
            let changers = order
                .as_ref()?
                .changers_of(account)?
                .into_iter()
                .filter_map(|it| it.checked_sub(start));
            let signals: Vec<_> = changers.map(|step| wave.signal_after(step)).collect();
            Some(async move {
                join_all(signals.iter().map(CancellationToken::cancelled)).await;
                (position, check.assertion.judge(world).await)
            })
        });
        let early = interrupt.run_until_cancelled(
            stream::iter(early.collect::<Vec<_>>()).buffer_unordered(width).collect(),
        );
        let ((), findings) = try_join(self.finish(&mut wave), early.map(Ok)).await?;
        findings.ok_or(Ended)
    }

    /// Takes in what the app has done outside its steps.
    async fn catch_up(&mut self, world: &World<'_>) -> Result<(), Ended> {
        let activity = self.wait(world.host.catch_up(world)).await?;
        drive::unportable(&activity)
            .map_or(Ok(()), |problem| Err(self.halt(&Halt::Failed(problem), None)))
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
            if self.options.traces {
                self.trace.note(step, &report);
            }
            ending = ending.or(report.result.err().map(|halt| (halt, step.span)));
            // A ledger that never waits would otherwise keep an interrupt from being seen.
            consume_budget().await;
        }
        wave.clear();
        if self.options.interrupt.is_cancelled() {
            return Err(Ended);
        }
        ending.map_or(Ok(()), |(halt, span)| Err(self.halt(&halt, Some(span))))
    }

    /// Every assertion is checked, whether or not an earlier one holds. Only an outage stops them.
    async fn check_all(
        &mut self,
        checks: &[Check],
        mut early: Findings,
        world: &World<'_>,
    ) -> Result<(), Ended> {
        let findings = stream::iter(checks.iter().enumerate()).map(|(position, check)| match early
            .remove(&position)
        {
            Some(finding) => std::future::ready(finding).boxed(),
            None => check.assertion.judge(world),
        });
        let mut findings = findings.buffered(self.width);
        let mut result = Ok(());
        for check in checks {
            consume_budget().await;
            self.reporter.on_event(Event::Waiting(check));
            let finding = self
                .options
                .interrupt
                .run_until_cancelled(findings.next())
                .await
                .flatten()
                .ok_or(Ended)?;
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

    /// Ends the plan on an outage or an interrupt.
    async fn wait<T>(&mut self, call: impl Future<Output = Result<T, Outage>>) -> Result<T, Ended> {
        let result = self
            .options
            .interrupt
            .run_until_cancelled(call)
            .await
            .filter(|it| !matches!(it, Err(Outage::Stopped)));
        result.ok_or(Ended)?.map_err(|outage| self.halt(&outage.into(), None))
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

/// The accounts that must outlast the assertions still to be read. `None` if their HBAR must too.
fn still_read(checks: &[Check], early: &Findings, world: &World<'_>) -> Option<HashSet<AccountId>> {
    let mut accounts = HashSet::new();
    for (_, check) in
        checks.iter().enumerate().filter(|(position, _)| !early.contains_key(position))
    {
        match check.assertion.reads() {
            Reads::Anything | Reads::Hbar(_) => return None,
            Reads::Holdings(account) => match world.account(account) {
                Locator::Id(id) => _ = accounts.insert(id),
                Locator::Alias(_) => return None,
            },
            Reads::NoAccount => {}
        }
    }
    Some(accounts)
}
