//! The app's programs during a run: their environment, and the server.

use std::process::ExitStatus;
use std::sync::Mutex;
use std::time::Duration;

use assay_ledger::Outage;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{Halt, Options, World};
use crate::diagnostic::Problem;
use crate::plan::app::{App, Script, Variables};
use crate::plan::refs::ActorRef;
use crate::process::{self, Process, Secrets};
use crate::{locked, web};

const READY_INTERVAL: Duration = Duration::from_millis(20);

pub struct Host {
    pub interrupt: CancellationToken,
    pub network: &'static str,
    pub secrets: Secrets,
    server: Mutex<Option<Process>>,
}

pub fn cannot_spawn(error: std::io::Error) -> Outage {
    Outage::Host {
        cause: format!("cannot run a command: {error}"),
        remedy: "check the project's folder, and the limits on processes and open files",
    }
}

impl Host {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            interrupt: options.interrupt.clone(),
            network: options.network,
            secrets: options.secrets.clone(),
            server: Mutex::default(),
        }
    }

    /// `Err` inside `Ok` says what in the plan keeps it from starting.
    pub fn spawn(
        &self,
        script: &Script,
        variables: &Variables,
        actor: Option<&ActorRef>,
        world: &World<'_>,
    ) -> Result<Result<Process, String>, Outage> {
        let endpoints = world.ledger.endpoints().ok_or(Outage::Unsupported)?;
        let account = actor.map(|actor| world.actor(actor));
        let key = match account.map(|it| world.signers_for(it.id.into())).as_deref() {
            None => None,
            Some([only]) if world.ledger.lend_key(only).is_some() => world.ledger.lend_key(only),
            Some(_) => return Ok(Err("its actor no longer has one key of its own".to_owned())),
        };
        key.iter().for_each(|key| self.secrets.add(key));

        let (script, values) = script.fill(world);
        let own: Vec<_> = values.into_iter().chain(variables.fill(world)).collect();
        if own.iter().any(|(_, value)| value.contains('\0')) || script.contains('\0') {
            return Ok(Err("a value holds a NUL, which no command can take".to_owned()));
        }
        let mut command = process::shell(&script, &world.plan.folder, &self.secrets);
        process::Variables::of_network(self.network, Some(endpoints), account.zip(key.as_ref()))
            .give_to(&mut command);
        command.envs(own);
        match Process::spawn(command) {
            Err(error) if error.kind() == std::io::ErrorKind::ArgumentListTooLong => {
                Ok(Err("a value is too long for a command".to_owned()))
            }
            spawned => spawned.map(Ok).map_err(cannot_spawn),
        }
    }

    pub(super) async fn start_server(&self, app: &App, world: &World<'_>) -> Result<(), Halt> {
        let origin = app.ready.origin().ascii_serialization();
        if web::is_listening(&app.ready).await {
            let cause = format!("something answers at {origin} before the app has started");
            return Err(Outage::Host {
                cause,
                remedy: "stop that server, or give the app another port",
            }
            .into());
        }
        world.history.let_programs_act(world.ledger).await?;
        let failed = |found: String| {
            let problem = Problem::new(format!("expected the app to answer at {}", app.ready))
                .label(app.span, found);
            Halt::Failed(self.with_server_log(problem))
        };
        *locked(&self.server) =
            Some(self.spawn(&app.start, &app.env, app.actor.as_ref(), world)?.map_err(failed)?);
        let client = web::client().map_err(|cause| cannot_spawn(std::io::Error::other(cause)))?;
        let (deadline, mut last) = (Instant::now() + app.timeout.0, String::new());
        let found = loop {
            let exited = locked(&self.server).as_mut().and_then(Process::status);
            // A command that succeeds may have left its server running behind it.
            if let Some(status) = exited.filter(|status| !status.success()) {
                break format!("it ended with {status}");
            }
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                break format!("it timed out after {}: {last}", app.timeout);
            }
            let ask = web::send(client.get(app.ready.clone()), left);
            last = match self.interrupt.run_until_cancelled(ask).await.ok_or(Outage::Stopped)? {
                Ok(reply) if !reply.status.is_server_error() => return Ok(()),
                Ok(reply) => format!("it answers {}", reply.status),
                Err(_)
                    if exited.is_some()
                        && locked(&self.server).as_mut().is_some_and(Process::is_gone) =>
                {
                    break "it ended without ever answering".to_owned();
                }
                Err(cause) => cause,
            };
            sleep(READY_INTERVAL).await;
        };
        self.stop_server().await;
        // If the network is down, that may be why, and then nothing is known of the app.
        world.ledger.mark().await?;
        world.history.catch_up(world.ledger).await?;
        Err(failed(found))
    }

    /// How the server ended, if it has done so badly. One that succeeds may have left another behind it.
    pub(super) fn server_crash(&self) -> Option<ExitStatus> {
        locked(&self.server).as_mut().and_then(Process::status).filter(|status| !status.success())
    }

    pub(super) fn has_server(&self) -> bool {
        locked(&self.server).is_some()
    }

    /// It is kept, for what it printed.
    pub(super) async fn stop_server(&self) {
        let server = locked(&self.server).take();
        if let Some(mut process) = server {
            process.stop().await;
            *locked(&self.server) = Some(process);
        }
    }

    pub(super) fn with_server_log(&self, problem: Problem) -> Problem {
        let log = locked(&self.server).as_ref().map(|process| process.log(&self.secrets));
        problem.excerpt("the app printed", &log.unwrap_or_default())
    }
}
