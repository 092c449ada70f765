//! What is known at each point while a plan is read from top to bottom.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use assay_ledger::TokenId;
use serde::de::DeserializeOwned;

use super::refs::{AccountRef, ActorRef, Kind, Name, OPERATOR, Ref, is_literal, kinds_for};
use crate::diagnostic::Problem;
use crate::source::Span;
use crate::yaml::Node;

pub struct Scope<'a> {
    names: HashMap<Name, (Kind, Span)>,
    /// Every step, so that a name that is used too early can be told from an unknown one.
    steps: &'a [Node],
    /// Each actor that has paid a network fee so far, and the first step at which it did.
    pub fee_payers: HashMap<Name, Span>,
    /// Who has airdropped each token to each account so far.
    pub airdrop_senders: HashMap<(AccountRef, Ref<TokenId>), Vec<ActorRef>>,
    /// The actors that have deployed a contract.
    pub deployers: HashSet<Name>,
    /// Set when an id or an address is read, which is something from outside the run.
    pub saw_literal: Cell<bool>,
}

impl<'a> Scope<'a> {
    pub fn new(steps: &'a [Node]) -> Self {
        let names = HashMap::from([(OPERATOR.into(), (Kind::Actor, Span::default()))]);
        Self {
            names,
            steps,
            fee_payers: HashMap::new(),
            airdrop_senders: HashMap::new(),
            deployers: HashSet::new(),
            saw_literal: Cell::new(false),
        }
    }

    pub fn define(&mut self, name: &Name, kind: Kind, span: Span) -> Result<(), Problem> {
        let refuse = |why: &str| {
            Err(Problem::new(format!("`{name}` {why}")).at(span).help("choose another name"))
        };
        if matches!(&**name, OPERATOR | "hbar") {
            return refuse("is reserved");
        }
        if is_literal(name) {
            return refuse("would be read as an id or an address");
        }
        match self.names.insert(name.clone(), (kind, span)) {
            None => Ok(()),
            Some((earlier, first)) => Err(Problem::new(format!(
                "`{name}` already names {earlier}"
            ))
            .label(span, "named again here")
            .label(first, "first named here")
            .help("actors and steps share one set of names, and a step without an `id` is step-N")),
        }
    }

    /// Reads a value, and checks every name in it.
    pub fn read<T: DeserializeOwned>(&self, node: &Node) -> Result<T, Problem> {
        let mut marks = Vec::new();
        let value = node.read_marking(&mut marks)?;
        for mark in marks {
            match is_literal(&mark.text) {
                true => self.saw_literal.set(true),
                false => self.resolve(&mark.text, kinds_for(mark.tag), mark.span)?,
            }
        }
        Ok(value)
    }

    /// Fails unless `name` is defined by now, as one of the `wanted` kinds.
    pub fn resolve(&self, name: &str, wanted: &[Kind], span: Span) -> Result<(), Problem> {
        let fitting = self.names.iter().filter(|(_, (kind, _))| wanted.contains(kind));
        let fitting = fitting.map(|(name, _)| &**name);
        let Some(&(kind, defined)) = self.names.get(name) else {
            let mut ids = self.steps.iter().filter_map(|step| step.get("id"));
            return Err(match ids.find(|id| id.text().is_ok_and(|id| id == name)) {
                Some(id) => Problem::new(format!("`{name}` is used before it is created"))
                    .label(span, "needed here")
                    .label(id.span, "not created until here")
                    .help(format!("move the step that creates `{name}` above this one")),
                None => Problem::new(format!(
                    "`{name}` is not defined, and {} is needed here",
                    wanted[0]
                ))
                .at(span)
                .help(match wanted[0] {
                    Kind::Actor => "add it under `actors`",
                    _ => "give that `id` to the step that creates it",
                })
                .suggest(name, fitting),
            });
        };
        if wanted.contains(&kind) {
            return Ok(());
        }
        let problem =
            Problem::new(format!("`{name}` is {kind}, but {} is needed here", wanted[0])).at(span);
        let problem = if name == OPERATOR { problem } else { problem.label(defined, "named here") };
        Err(problem.help(format!("name {} instead", wanted[0])).suggest("", fitting))
    }
}
