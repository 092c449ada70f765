//! Runs a plan on any [`Ledger`], and judges it. The runner emits events and never prints.

mod checks;
mod drive;
mod estimate;
mod event;
mod failures;
mod history;
mod host;
mod locks;
mod order;
mod signers;
mod trace;
mod turn;
mod wave;
mod world;

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::time::Duration;

pub use assay_ledger::Entity;
use assay_ledger::{AccountId, LONGEST_REAL_WAIT, Ledger, Locator, Outage, Sweep};
use futures_util::future::{join_all, try_join};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::task::coop::consume_budget;
use tokio_util::sync::CancellationToken;

use self::checks::Checker;
pub use self::estimate::{Estimate, Rehearsal};
pub use self::event::{Activity, Binding, Event, Halt, Reporter, StepReport, Verdict};
pub use self::history::{History, TransactionName};
pub use self::host::cannot_spawn;
pub use self::locks::{Certainty, Locks};
use self::order::Order;
use self::trace::Trace;
pub use self::trace::{Change, Moves};
pub use self::turn::Turn;
use self::wave::Wave;
pub use self::world::World;
use crate::diagnostic::Problem;
use crate::plan::assertions::{Finding, Reads};
use crate::plan::values::Period;
use crate::plan::{Check, Item, Plan, Wait};
use crate::process::Secrets;
use crate::source::Span;

/// Those up to it collect the network's fees.
pub(crate) const LAST_SYSTEM_ACCOUNT: AccountId = AccountId(1000);

/// How much real time an app's server gets of a `wait` that no real network would take.
const REAL_SHARE_OF_LONG_WAIT: Duration = Duration::from_secs(10);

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
    pub rehearsed: Rehearsal,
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
    let mut run = Run {
        plan,
        options,
        width,
        reporter,
        verdict: Verdict::Passed,
        trace: Trace::default(),
        has_unseen_transactions: false,
    };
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
        let tell_interrupt = || {
            if ledger.terms().is_some() {
                run.reporter.on_event(Event::SweepingAfterInterrupt);
            }
        };
        sweep = sweep_briefly_if_interrupted(ledger, &options.interrupt, tell_interrupt).await;
    }
    if let Some(sweep) = sweep.as_ref().filter(|_| run.has_unseen_transactions) {
        let id = sweep.run_id;
        let note =
            format!("if the app had just created accounts, `assay sweep --run {id}` recovers them");
        run.reporter.on_event(Event::Note(&note));
    }
    let kept = options.keep_actors && ledger.terms().is_some();
    run.reporter.on_event(Event::Settled { fees: ledger.fees(), sweep: sweep.as_ref(), kept });
    match ending {
        Err(panic) => resume_unwind(panic),
        _ if options.interrupt.is_cancelled() => Verdict::Interrupted,
        _ => run.verdict,
    }
}

/// After an interrupt, a dead node gets one short try and not the whole timeout.
pub(crate) async fn sweep_briefly_if_interrupted(
    ledger: &dyn Ledger,
    interrupt: &CancellationToken,
    on_interrupt: impl FnOnce(),
) -> Option<Sweep> {
    let mut sweeping = ledger.sweep();
    if let Some(sweep) = interrupt.run_until_cancelled(&mut sweeping).await {
        return sweep;
    }
    ledger.stop();
    on_interrupt();
    sweeping.await
}

struct Run<'a> {
    plan: &'a Plan,
    options: &'a Options,
    /// How many steps or assertions may be under way at once.
    width: usize,
    reporter: &'a mut dyn Reporter,
    verdict: Verdict,
    trace: Trace,
    /// Whether programs may have sent transactions that the run has not read.
    has_unseen_transactions: bool,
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
        if ending.is_err() && plan.drives_app() && world.history.has_agents() {
            self.has_unseen_transactions = !self.look_once_more(&world).await;
        }
        if self.verdict != Verdict::Inconclusive {
            self.trace.tell(&world, self.reporter).await;
        }
        ending
    }

    /// After an early end, finds what programs last created, for the sweep. False if it could not.
    async fn look_once_more(&self, world: &World<'_>) -> bool {
        if world.ledger.terms().is_none() {
            return true;
        }
        let look = async {
            world.ledger.mark().await?;
            world.history.catch_up(world.ledger).await
        };
        self.verdict == Verdict::Failed
            && self.options.interrupt.run_until_cancelled(look).await.is_some_and(|it| it.is_ok())
    }

    async fn judge(&mut self, world: &World<'_>) -> Result<(), Ended> {
        let (plan, ledger) = (self.plan, world.ledger);
        let early = self.take_items(world).await;
        let early = early.and_then(|early| self.check_server(world).map(|()| early));
        world.host.stop_server().await;
        let early = early?;
        if world.host.has_server() {
            self.wait(ledger.mark()).await?;
        }
        if let Some(spared) = still_read(&plan.checks, &early, world)
            .filter(|_| self.width > 1 && !self.options.keep_actors)
        {
            ledger.begin_sweep(spared);
        }
        self.reporter
            .on_event(Event::Waiting(&"waiting for the ledger's history to show the steps"));
        self.wait(ledger.confirm()).await?;
        self.catch_up(world).await?;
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
            self.finish(&mut wave, world).await?;
            self.check_server(world)?;
            match item {
                Item::Step(step) => wave.add(step, std::iter::empty()),
                Item::Assert(checks) => {
                    self.catch_up(world).await?;
                    self.check_all(checks, Findings::new(), world).await?;
                }
                Item::Wait(wait) => {
                    self.let_time_pass(wait, world).await?;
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
            self.finish(&mut wave, world).await?;
            start = position + 1;
        }

        // What a schedule has done is read only once no step is under way.
        let order = order.filter(|_| !world.history.has_agents());
        let checker = &Checker::new(world, &self.options.rehearsed);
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
                (position, checker.judge(check).await)
            })
        });
        let early = interrupt.run_until_cancelled(
            stream::iter(early.collect::<Vec<_>>()).buffer_unordered(width).collect(),
        );
        let ((), findings) = try_join(self.finish(&mut wave, world), early.map(Ok)).await?;
        findings.ok_or(Ended)
    }

    /// A server's timers run on the wall clock, so it gets as much of a wait as a real network would give.
    async fn let_time_pass(&mut self, wait: &Wait, world: &World<'_>) -> Result<(), Ended> {
        let period = wait.period.0;
        let for_server = match world.host.has_server() {
            true if period <= LONGEST_REAL_WAIT => period,
            true => REAL_SHARE_OF_LONG_WAIT,
            false => Duration::ZERO,
        };
        self.reporter.on_event(Event::Waiting(wait));
        if period > for_server {
            self.wait(world.wait(period - for_server)).await?;
        }
        if period == for_server || !for_server.is_zero() {
            self.wait(tokio::time::sleep(for_server).map(Ok)).await?;
            self.wait(world.wait(Duration::ZERO)).await?;
        }
        self.reporter.on_event(Event::Waited(wait));
        if world.host.has_server() && period > for_server {
            let real = Period(for_server);
            let note = format!("only the chain's clock moved that far: for the app, {real} passed");
            self.reporter.on_event(Event::Note(&note));
        }
        self.catch_up(world).await
    }

    fn check_server(&mut self, world: &World<'_>) -> Result<(), Ended> {
        let Some(status) = world.host.server_crash() else { return Ok(()) };
        let mut problem = Problem::new("expected the app to run until the plan's last step");
        for item in &self.plan.items {
            if let Item::Start(app) = item {
                problem = problem.label(app.span, format!("it ended with {status}"));
            }
        }
        Err(self.halt(&Halt::Failed(world.host.with_server_log(problem)), None))
    }

    /// Takes in what programs and schedules have done outside the steps.
    async fn catch_up(&mut self, world: &World<'_>) -> Result<(), Ended> {
        if !world.history.has_agents() {
            return Ok(());
        }
        self.wait(world.history.catch_up(world.ledger)).await?;
        self.tell_failures(world).await;
        if !self.plan.drives_app() {
            return Ok(());
        }
        let notes = world.ledger.take_notes();
        for refusal in notes.refusals.iter().take(drive::LISTED) {
            self.reporter.on_event(Event::Note(&refusal.to_string()));
        }
        match drive::unportable(&notes) {
            Some(problem) => Err(self.halt(&Halt::Failed(problem), None)),
            None => Ok(()),
        }
    }

    /// Reports the transactions of programs and schedules that have failed since it last did.
    async fn tell_failures(&mut self, world: &World<'_>) {
        let failed = world.history.take_failures();
        for record in failed.iter().take(drive::LISTED) {
            for line in failures::describe(record, world).await {
                self.reporter.on_event(Event::Note(&line));
            }
        }
        if failed.len() > drive::LISTED {
            let note = format!("and {} more failed", failed.len() - drive::LISTED);
            self.reporter.on_event(Event::Note(&note));
        }
    }

    /// Reports the wave's steps as they finish, and leaves it empty.
    async fn finish(&mut self, wave: &mut Wave<'_>, world: &World<'_>) -> Result<(), Ended> {
        let mut ending = None;
        loop {
            wave.due().into_iter().for_each(|step| self.reporter.on_event(Event::Waiting(step)));
            let Some((step, mut report)) = wave.next().await else { break };
            let status = report.outcome.as_ref().map(|outcome| outcome.status);
            report.rehearsed = self
                .options
                .rehearsed
                .statuses
                .get(&step.id)
                .copied()
                .filter(|&it| status.is_some_and(|now| now != it));
            self.reporter.on_event(Event::StepFinished { step, report: &report });
            if report.result.is_ok() {
                self.tell_failures(world).await;
            }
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
        let checker = &Checker::new(world, &self.options.rehearsed);
        let findings = stream::iter(checks.iter().enumerate()).map(|(position, check)| match early
            .remove(&position)
        {
            Some(finding) => std::future::ready(finding).boxed_local(),
            None => checker.judge(check).boxed_local(),
        });
        let mut findings = findings.buffered(self.width);
        let mut result = Ok(());
        for check in checks {
            consume_budget().await;
            self.reporter.on_event(Event::Waiting(check));
            let finding = self.options.interrupt.run_until_cancelled(findings.next()).await;
            let finding = finding.flatten().ok_or(Ended)?;
            self.reporter.on_event(Event::Checked { check, finding: finding.as_ref() });
            let finding = finding.map_err(|outage| self.halt(&outage.into(), Some(check.span)))?;
            if !finding.holds {
                let expected = check.assertion.describe_filled(world);
                let problem = Problem::new(format!("expected that {expected}"));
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
