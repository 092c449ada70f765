//! A transaction that the app says it sent.

use assay_ledger::{Outage, Status, TransactionId};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Assertion, Finding, Reads};
use crate::diagnostic::{Problem, quoted};
use crate::plan::scope::Scope;
use crate::plan::text::Text;
use crate::plan::values::StatusName;
use crate::runner::{TransactionName, World};
use crate::source::Span;

/// That the run's accounts sent a transaction during this run.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Transaction {
    /// In an SDK's or a mirror's spelling, or its EVM hash. A capture's name will do.
    id: Text,
    /// By default, `SUCCESS`.
    status: Option<StatusName>,
}

fn parse_name(text: &str) -> Option<TransactionName> {
    let parse_id = |id: &str| id.parse().ok().or(TransactionId::from_mirror_form(id));
    match text.strip_suffix("?scheduled") {
        Some(id) => parse_id(id).map(TransactionName::Scheduled),
        None => {
            parse_id(text).map(TransactionName::Id).or(text.parse().ok().map(TransactionName::Hash))
        }
    }
}

impl Transaction {
    fn status(&self) -> Status {
        self.status.map_or(Status::Success, |it| it.0)
    }
}

#[async_trait]
impl Assertion for Transaction {
    fn describe(&self) -> String {
        format!("transaction {} got {} in this run", self.id, self.status().as_str_name())
    }

    fn check(&self, span: Span, scope: &Scope) -> Result<(), Problem> {
        let typed = self.id.typed();
        match typed.contains("${") || scope.captures.contains(typed) || parse_name(typed).is_some()
        {
            true => Ok(()),
            false => {
                Err(Problem::new(format!("`{typed}` is neither a capture nor a transaction's id"))
                    .at(span)
                    .help("capture the id from what the app prints")
                    .suggest(typed, scope.captures.iter().map(|name| &**name)))
            }
        }
    }

    fn reads(&self) -> Reads<'_> {
        Reads::NoAccount
    }

    async fn judge(&self, world: &World<'_>) -> Result<Finding, Outage> {
        let typed = self.id.typed();
        let is_name = !typed.contains("${") && parse_name(typed).is_none();
        let text = if is_name { world.text_of(typed, None) } else { self.id.fill(world) };
        let (status, found) = match parse_name(text.trim()).map(|it| world.history.named(it)) {
            None => (None, format!("{} is not a transaction's id or hash", quoted(&text))),
            Some(None) => (None, format!("the run's accounts did not send {text} during this run")),
            Some(Some(record)) => {
                (Some(record.status()), format!("{text} got {}", record.status().as_str_name()))
            }
        };
        Ok(Finding {
            holds: status == Some(self.status()),
            found,
            actual: status.map(|it| it.as_str_name().to_owned()),
        })
    }
}
