//! Running one of the app's commands.

use assay_ledger::Outage;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Action, DEFAULT_TIMEOUT, Reply, Script, Variables, lend};
use crate::diagnostic::{Problem, quoted};
use crate::plan::operations::{Operation, Origin};
use crate::plan::scope::Scope;
use crate::plan::text::Text;
use crate::plan::values::{Period, Whole};
use crate::process::{Ending, MAX_STDOUT_BYTES};
use crate::runner::Turn;

/// Runs a command in the project's folder, with the actor's account.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// For `sh -c`. One of several lines stops at the first command that fails.
    command: Script,
    #[serde(default)]
    env: Variables,
    /// The exit code that it must have; 0 by default.
    #[serde(default)]
    exit_code: Whole<0, 255>,
    /// Text that it must print.
    stdout_contains: Option<Text>,
    /// How long it may take; 2m by default.
    timeout: Option<Period>,
}

impl Operation for Run {
    fn describe(&self) -> String {
        format!("runs {}", self.command.headline())
    }

    fn check(&mut self, origin: &Origin, scope: &mut Scope) -> Result<(), Problem> {
        lend(origin.actor, origin.span, scope)
    }

    fn action(&self) -> Option<&dyn Action> {
        Some(self)
    }
}

#[async_trait]
impl Action for Run {
    async fn act(&self, turn: &Turn<'_>) -> Result<Reply, Outage> {
        let (world, limit) = (turn.world, self.timeout.unwrap_or(DEFAULT_TIMEOUT));
        let missed = |expected: String, found: String| {
            Problem::new(format!("expected step `{}` to {expected}", turn.step.id))
                .label(turn.step.span, found)
        };
        let mut process =
            match world.host.spawn(&self.command, &self.env, Some(&turn.step.actor), world)? {
                Ok(process) => process,
                Err(cause) => {
                    return Ok(Reply {
                        miss: Some(missed("start".to_owned(), cause)),
                        ..Reply::default()
                    });
                }
            };
        let ending = process
            .finish(limit.0, &world.host.interrupt)
            .await
            .map_err(crate::runner::cannot_spawn)?;
        let secrets = world.host.secrets.clone();
        let (text, exit) = (process.stdout(&secrets), format!("exit with {}", self.exit_code));
        let wanted = self.stdout_contains.as_ref().map(|wanted| wanted.fill(world));
        let miss = match (ending, wanted, &text) {
            (Ending::Interrupted, ..) => return Err(Outage::Stopped),
            (Ending::TimedOut, ..) => Some(
                missed(exit, format!("it timed out after {limit}"))
                    .help("if it needs longer, raise `timeout`"),
            ),
            (Ending::Exited(status), ..)
                if status.code().map(i64::from) != Some(self.exit_code.0) =>
            {
                Some(missed(exit, format!("it ended with {status}")))
            }
            (_, Some(wanted), None) => Some(missed(
                format!("print {}", quoted(&wanted)),
                format!("it printed over {} MiB", MAX_STDOUT_BYTES >> 20),
            )),
            (_, Some(wanted), Some(text)) if !text.contains(&wanted) => Some(missed(
                format!("print {}", quoted(&wanted)),
                "it did not, on standard output".to_owned(),
            )),
            _ => None,
        };
        Ok(Reply { text, shown: ("it printed", process.log(&secrets)), miss, ..Reply::default() })
    }
}
