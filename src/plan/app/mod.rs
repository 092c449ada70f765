//! The app under test: its server, and the steps that drive it.

pub(super) mod http;
pub(super) mod run;
mod script;

use std::time::Duration;

use assay_ledger::{Outage, TransactionId};
use async_trait::async_trait;
use reqwest::Url;
use reqwest::header::HeaderMap;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::script::{Script, Variables};
use super::refs::ActorRef;
use super::scope::Scope;
use super::values::Period;
use crate::diagnostic::Problem;
use crate::runner::Turn;
use crate::source::Span;
use crate::web;
use crate::yaml::{Entry, Spanned};

const DEFAULT_TIMEOUT: Period = Period(Duration::from_secs(120));

/// What a step does in place of sending a transaction.
#[async_trait]
pub trait Action: Send + Sync {
    async fn act(&self, turn: &Turn<'_>) -> Result<Reply, Outage>;
}

/// What came of an action, with any keys redacted.
#[derive(Debug, Default)]
pub struct Reply {
    /// The standard output or the body. `None` if it was too long to keep.
    pub text: Option<String>,
    pub headers: HeaderMap,
    /// What to show if the step fails, and a heading for it.
    pub shown: (&'static str, String),
    /// The payment that the step signed, which must have been settled by its end.
    pub payment: Option<TransactionId>,
    /// How it differs from what the step expects.
    pub miss: Option<Problem>,
}

/// Which ports the local chain is served on.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Ports {
    /// Those that the SDKs' presets assume.
    #[default]
    Standard,
    /// Free ones, for an app that reads the ASSAY_* variables.
    Any,
}

/// A server that runs beside the plan, for `http` steps to call.
#[derive(Deserialize, JsonSchema)]
pub struct Fields {
    /// A command for `sh -c`, which goes on running.
    start: Script,
    /// A URL that answers once it is up. The URLs of `http` steps start from it.
    ready: Spanned<String>,
    /// Whose account it gets.
    actor: Option<Spanned<ActorRef>>,
    #[serde(default)]
    env: Variables,
    /// How long it may take to be ready.
    timeout: Option<Period>,
}

#[derive(Debug)]
pub struct App {
    pub span: Span,
    pub start: Script,
    pub ready: Url,
    pub actor: Option<ActorRef>,
    pub env: Variables,
    pub timeout: Period,
}

impl App {
    pub(super) fn read(entry: &Entry, scope: &mut Scope) -> Result<Self, Problem> {
        let Fields { start, ready, actor, env, timeout } = scope.read(&entry.value)?;
        let url =
            web::url(&ready.value).filter(|_| !ready.value.contains("${")).ok_or_else(|| {
                Problem::new("`ready` is not a plain http or https URL")
                    .at(ready.span)
                    .help("write it like http://127.0.0.1:3000/health")
            })?;
        actor.iter().try_for_each(|actor| lend(&actor.value, actor.span, scope))?;
        scope.app_url = Some(url.clone());
        Ok(Self {
            span: Span { length: u32::MAX, ..entry.key_span },
            start,
            ready: url,
            actor: actor.map(|actor| actor.value),
            env,
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
        })
    }
}

/// Fails unless the actor has one key that a program may be given.
fn lend(actor: &ActorRef, span: Span, scope: &mut Scope) -> Result<(), Problem> {
    let cause = match scope.key_sizes.get(&actor.0) {
        _ if actor.is_operator() => "a program never gets the operator's key".to_owned(),
        Some(2..) => format!("{actor} has several keys, and a program gets one"),
        _ => {
            scope.deployers.insert(actor.0.clone());
            return Ok(());
        }
    };
    Err(Problem::new(cause).at(span).help("name an actor that has a single key"))
}
