//! One plan of a suite: load, wait for its turn, connect, price, run.

use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Instant;

use assay_ledger::{Fault, Hbar};
use futures_util::FutureExt;

use super::purse::Loan;
use super::{Round, Suite};
use crate::backend::{Backend, Connection};
use crate::cost::estimate;
use crate::diagnostic::{Diagnostic, Problem};
use crate::operator::{self, ProjectEnvFiles, Variables};
use crate::plan::Scenario;
use crate::process::Secrets;
use crate::runner::{self, Estimate, Event, Options, Reporter, Verdict};

/// All that a run needs, once it is known to be affordable.
struct Prepared<'a> {
    connection: Connection,
    estimate: Estimate,
    loan: Option<Loan<'a>>,
    secrets: Secrets,
}

impl Round<'_> {
    /// `None` if the suite ended before its turn came.
    pub(super) async fn take<R: Reporter>(
        &self,
        position: usize,
        path: &Path,
        mut reporter: R,
    ) -> Option<R> {
        let began = Instant::now();
        let mut has_started = false;
        let work = self.load_and_run(position, path, &mut reporter, &mut has_started);
        let Ok(ran) = AssertUnwindSafe(work).catch_unwind().await else {
            // The runner has swept. The plan still gets a report, and so do those after it.
            if !has_started {
                reporter.on_event(Event::Started { path, plan: None, network: None });
            }
            let verdict = Verdict::Inconclusive;
            reporter.on_event(Event::Trouble { verdict, diagnostic: &Problem::bug().into() });
            reporter.on_event(Event::Finished { verdict, duration: began.elapsed() });
            return Some(reporter);
        };
        ran.map(|()| reporter)
    }

    async fn load_and_run(
        &self,
        position: usize,
        path: &Path,
        reporter: &mut dyn Reporter,
        has_started: &mut bool,
    ) -> Option<()> {
        let goes_on =
            || !self.is_stopped.load(Ordering::Relaxed) && !self.suite.interrupt.is_cancelled();
        let (ticket, loading) = (self.queue.ticket(position), Instant::now());
        let loaded = goes_on().then(|| self.load(path))?;
        let loading = loading.elapsed();
        let plan = loaded.as_ref().ok().map(|(scenario, _)| &scenario.plan);
        let network = loaded.as_ref().ok().map(|(_, backend)| backend.info());

        let ticket = match network.as_ref().is_some_and(|it| it.is_shared) {
            true => Some(ticket.at_front().await),
            false => {
                drop(ticket);
                None
            }
        };
        // Apps have ports and files of their own.
        let is_alone = plan.zip(network.as_ref()).is_some_and(|(plan, network)| {
            plan.drives_app() || (plan.meets_others && network.is_shared)
        });
        let _turn = match is_alone {
            true => (Some(self.floor.write().await), None),
            false => (None, Some(self.floor.read().await)),
        };
        let started = goes_on().then(Instant::now)?;
        reporter.on_event(Event::Started { path, plan, network: network.as_ref() });
        *has_started = true;
        let ending = match &loaded {
            Ok((scenario, backend)) => {
                let preparing =
                    self.prepare(scenario, backend, is_alone || self.jobs == 1, reporter);
                let prepared = self.suite.interrupt.run_until_cancelled(preparing).await;
                // It may have waited for a plan that has since failed.
                if self.is_stopped.load(Ordering::Relaxed) {
                    return None;
                }
                let ran = match prepared {
                    Some(Ok(prepared)) => {
                        drop(ticket);
                        Ok(self.run(scenario, backend, prepared, reporter).await)
                    }
                    Some(Err(fault)) => Err(fault),
                    None => Ok(Verdict::Interrupted),
                };
                ran.map_err(|fault| (fault.kind.into(), Problem::from(fault).into()))
            }
            Err(diagnostic) => Err((Verdict::Invalid, diagnostic.clone())),
        };
        let verdict = ending.unwrap_or_else(|(verdict, diagnostic)| {
            reporter.on_event(Event::Trouble { verdict, diagnostic: &diagnostic });
            verdict
        });
        self.note(verdict);
        reporter.on_event(Event::Finished { verdict, duration: loading + started.elapsed() });
        Some(())
    }

    fn note(&self, verdict: Verdict) {
        self.is_stopped
            .fetch_or(self.suite.flags.fail_fast && !verdict.is_success(), Ordering::Relaxed);
    }

    fn load(&self, path: &Path) -> Result<(Scenario, Backend), Diagnostic> {
        let selection = &self.suite.selection;
        selection.named()?;
        let scenario = Scenario::load(path)?;
        let backend = selection.backend(scenario.settings.network)?;
        scenario.plan.suits(&backend.info())?;
        Ok((scenario, backend))
    }

    async fn run(
        &self,
        scenario: &Scenario,
        backend: &Backend,
        Prepared { connection, estimate, loan, secrets }: Prepared<'_>,
        reporter: &mut dyn Reporter,
    ) -> Verdict {
        let Suite { flags, interrupt, traces, .. } = self.suite;
        if flags.dry_run {
            loan.into_iter().for_each(|loan| loan.repay_all_but(estimate.fees_hbar));
            return Verdict::DryRun;
        }
        let options = Options {
            network: backend.info().name,
            secrets,
            keep_actors: flags.keep_actors || !scenario.settings.sweep,
            sequential: flags.sequential,
            traces: *traces,
            rehearsed: estimate.rehearsal,
            interrupt: interrupt.clone(),
        };
        let ledger = connection.ledger(loan.as_ref().map_or(Hbar::ZERO, |loan| loan.amount));
        let verdict = runner::run(&scenario.plan, &*ledger, &options, reporter).await;
        // Before the next plan can have its funds.
        self.note(verdict);
        loan.into_iter().for_each(|loan| loan.repay_all_but(ledger.taken()));
        connection.close().await;
        verdict
    }

    async fn prepare(
        &self,
        Scenario { plan, settings }: &Scenario,
        backend: &Backend,
        is_alone: bool,
        reporter: &mut dyn Reporter,
    ) -> Result<Prepared<'_>, Fault> {
        let Suite { flags, selection, purse, .. } = self.suite;
        reporter.on_event(Event::Waiting(&"checking the network and the operator"));
        let mut connection = self.connection(backend, &settings.operator).await?;
        let secrets = Secrets::default();
        let dry_run = flags.dry_run;
        if plan.drives_app() {
            let env_files = ProjectEnvFiles::read(&plan.folder);
            if let Some(key) = connection.operator_secret() {
                env_files.check_none_holds(&key)?;
                secrets.add(&key);
            }
            let mut keys = operator::keys_in_reach(&settings.operator, &selection.workspace)?;
            keys.extend(env_files.operator_keys(&settings.operator));
            for key in &keys {
                secrets.add(key);
            }
            settings.operator.shadow_in(&secrets);
            if !dry_run {
                connection = connection.for_plan(plan).await?;
            }
        }
        let terms = connection.terms();
        if terms.is_none() && !dry_run {
            return Ok(Prepared { connection, estimate: Estimate::default(), loan: None, secrets });
        }
        let estimate = estimate(plan, terms).await?;
        reporter.on_event(Event::Estimated { estimate: &estimate, dry_run });
        let loan = match terms {
            Some(terms) => {
                Some(purse.lend(&estimate, || connection.terms().unwrap_or(terms), is_alone).await?)
            }
            None => None,
        };
        Ok(Prepared { connection, estimate, loan, secrets })
    }

    /// A network that cannot be reached is tried once, and not once for each plan.
    async fn connection(
        &self,
        backend: &Backend,
        variables: &Variables,
    ) -> Result<Connection, Fault> {
        let (network, mut known) = (backend.info().name, self.connections.lock().await);
        if let Some((.., result)) = known.iter().find(|it| it.0 == network && it.1 == *variables) {
            return result.clone();
        }
        let result = backend.connect(variables).await;
        known.push((network, variables.clone(), result.clone()));
        result
    }
}
