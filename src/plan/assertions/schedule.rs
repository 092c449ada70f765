//! What became of a schedule.

use assay_ledger::{Outage, ScheduleId, Status};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Assertion, Finding, Reads, Traits, nothing_to_compare};
use crate::diagnostic::Problem;
use crate::plan::refs::Ref;
use crate::plan::scope::Scope;
use crate::plan::values::StatusName;
use crate::runner::World;
use crate::source::Span;

/// What has become of a schedule.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Schedule {
    schedule: Ref<ScheduleId>,
    /// Whether its step has run, and succeeded.
    executed: Option<bool>,
    deleted: Option<bool>,
    /// The status that its step got when it ran.
    status: Option<StatusName>,
}

impl Schedule {
    fn traits(&self) -> Traits<2> {
        Traits([("executed", self.executed), ("deleted", self.deleted)])
    }
}

#[async_trait]
impl Assertion for Schedule {
    fn describe(&self) -> String {
        let status = self.status.map(|status| format!("run with {}", status.0.as_str_name()));
        format!(
            "{} was {}",
            self.schedule,
            self.traits().wanted().chain(status).collect::<Vec<_>>().join(" and ")
        )
    }

    fn check(&self, span: Span, _: &Scope) -> Result<(), Problem> {
        match self.status.is_some() || self.traits().wanted().next().is_some() {
            true => Ok(()),
            false => Err(nothing_to_compare(span, "`executed`, `deleted` or `status`")),
        }
    }

    fn reads(&self) -> Reads<'_> {
        Reads::NoAccount
    }

    fn subject(&self, world: &World<'_>) -> Option<u64> {
        Some(world.schedule(&self.schedule).0)
    }

    async fn judge(&self, world: &World<'_>) -> Result<Finding, Outage> {
        let Some(schedule) = world.ledger.schedule(world.schedule(&self.schedule)).await? else {
            return Ok(Finding::missing(&self.schedule));
        };
        let status = schedule.status;
        let found = match status {
            Some(status) => format!("it ran, and its step got {}", status.as_str_name()),
            None if schedule.deleted => "it was deleted".to_owned(),
            None => "it has not run".to_owned(),
        };
        let holds =
            self.traits().compare([status == Some(Status::Success), schedule.deleted]).holds
                && self.status.is_none_or(|wanted| Some(wanted.0) == status);
        Ok(Finding { holds, found, actual: None })
    }
}
