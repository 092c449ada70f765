//! SCENARIO, as far as the recipe's plan goes. It runs as it does under `validate-scenario`.

use std::time::Instant;

use crate::cost::{Cap, estimate};
use crate::diagnostic::Diagnostic;
use crate::harness::chain::Chainside;
use crate::harness::site::Site;
use crate::harness::unswept::Unswept;
use crate::harness::{Abort, Finding, Progress, Validation};
use crate::plan::Scenario;
use crate::report::{Recorder, sweep_warnings};
use crate::runner::{self, Event, Options, Rehearsal, Reporter, Verdict};

pub async fn run(
    site: &Site<'_>,
    side: &Chainside,
    validation: &mut Validation,
) -> Result<(), Abort> {
    validation.go_deeper();
    // Only now, since the agent builds the artifacts that it names.
    let Scenario { mut plan, settings } = match Scenario::load(&site.spec.path) {
        Ok(scenario) => scenario,
        Err(diagnostic) => {
            validation.add(Some(finding("scenario:load".to_owned(), &diagnostic)));
            return Ok(());
        }
    };
    plan.suits(&side.network)?;
    plan.folder.clone_from(&site.workspace);
    side.connection.set_judging_a_plan(true);
    let (ledger, cap) =
        (side.connection.ledger(site.setup.max_hbar), Cap { max_hbar: site.setup.max_hbar });
    let mut rehearsed = Rehearsal::default();
    if let Some(terms) = ledger.terms() {
        let estimate = estimate(&plan, Some(terms)).await?;
        // By now something has been spent, so this is no longer a mistake that cost nothing.
        cap.admit(&estimate, terms)
            .map_err(|fault| Abort::infrastructure(fault.cause, &fault.fix))?;
        rehearsed = estimate.rehearsal;
    }
    let _mark = Unswept::note(site, &*ledger)?;
    let options = Options {
        network: side.network.name,
        secrets: site.secrets.clone(),
        keep_actors: !settings.sweep,
        rehearsed,
        traces: site.setup.traces,
        interrupt: site.setup.interrupt.clone(),
        ..Options::default()
    };
    let (started, mut listener) = (
        Instant::now(),
        Listener {
            site,
            validation,
            recorder: Recorder::default(),
            failing: None,
            checks: 0,
            outage: None,
        },
    );
    listener.on_event(Event::Started {
        path: &site.spec.path,
        plan: Some(&plan),
        network: Some(&side.network),
    });
    let verdict = runner::run(&plan, &*ledger, &options, &mut listener).await;
    side.connection.set_judging_a_plan(false);
    listener.on_event(Event::Finished { verdict, duration: started.elapsed() });
    let Listener { recorder, outage, .. } = listener;
    validation.scenario = Some(recorder.report);
    match (verdict, outage) {
        (Verdict::Interrupted, _) => Err(Abort::interrupted()),
        (Verdict::Inconclusive, Some(diagnostic)) => Err(Abort(verdict, diagnostic)),
        _ => Ok(()),
    }
}

fn finding(id: String, diagnostic: &Diagnostic) -> Finding {
    let details = diagnostic.plain("failed");
    let label =
        diagnostic.problem.places.first().map(|(_, label)| label).filter(|label| !label.is_empty());
    let message = label.map_or(diagnostic.problem.message.clone(), |label| {
        format!("{}, but {label}", diagnostic.problem.message)
    });
    Finding::new("scenario", id, message).with_details(details)
}

struct Listener<'a> {
    site: &'a Site<'a>,
    validation: &'a mut Validation,
    recorder: Recorder,
    /// The id for the failure whose reason comes next.
    failing: Option<String>,
    checks: usize,
    outage: Option<Diagnostic>,
}

impl Reporter for Listener<'_> {
    fn on_event(&mut self, event: Event<'_>) {
        self.recorder.on_event(event);
        match event {
            Event::Waiting(activity) => self.site.tell(Progress::Busy(&activity.words())),
            Event::StepFinished { step, report } if !report.after_end => {
                self.validation.go_deeper();
                self.failing = report.result.is_err().then(|| format!("scenario:step:{}", step.id));
            }
            Event::Checked { .. } => {
                self.validation.go_deeper();
                self.checks += 1;
                self.failing = Some(format!("scenario:assert:{}", self.checks));
            }
            Event::Trouble { verdict: Verdict::Failed, diagnostic } => {
                let id = self.failing.take().unwrap_or("scenario:app".to_owned());
                self.validation.add(Some(finding(id, diagnostic)));
            }
            Event::Trouble { diagnostic, .. } => self.outage = Some(diagnostic.clone()),
            Event::Settled { sweep: Some(sweep), .. } => {
                sweep_warnings(sweep).iter().for_each(|it| self.site.tell(Progress::Warning(it)))
            }
            _ => {}
        }
        if matches!(event, Event::Checked { finding: Ok(finding), .. } if finding.holds) {
            self.failing = None;
        }
    }
}
