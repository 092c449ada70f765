//! What is known at each point while a plan is read from top to bottom.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use alloy_dyn_abi::DynSolType;
use alloy_json_abi::JsonAbi;
use assay_ledger::{ContractId, Curve, TokenId};
use reqwest::Url;
use serde::de::DeserializeOwned;

use super::Payer;
use super::abi::{Artifact, Artifacts};
use super::captures::Use;
use super::footprint::Toll;
use super::keys::{Authority, KeyRef, Role};
use super::operations::Origin;
use super::refs::{
    AccountRef, ActorRef, KEY_TAG, Kind, NONE, Name, OPERATOR, Ref, is_literal, kinds_for,
};
use super::text::{FIELDS, Piece, TEXT_TAG, pieces};
use crate::diagnostic::Problem;
use crate::source::Span;
use crate::yaml::{JSON, Node};

#[derive(Default)]
pub struct Scope<'a> {
    names: HashMap<Name, (Kind, Span)>,
    /// Every step, so that a name that is used too early can be told from an unknown one.
    steps: &'a [Node],
    pub(super) default_payer: Option<Payer>,
    /// Each actor that has paid a network fee so far, and the first step at which it did.
    pub fee_payers: HashMap<Name, Span>,
    /// Who has airdropped each token to each account so far.
    pub airdrop_senders: HashMap<(AccountRef, Ref<TokenId>), Vec<ActorRef>>,
    /// The actors that have deployed a contract.
    pub deployers: HashSet<Name>,
    /// Where the plan's paths start.
    pub folder: PathBuf,
    pub artifacts: Artifacts,
    /// The artifact of each contract that was deployed from one.
    pub deployed: HashMap<Name, Arc<Artifact>>,
    /// The type of each captured value that is not an address.
    pub captured_types: HashMap<Name, DynSolType>,
    pub uses: RefCell<HashMap<Name, Vec<Use>>>,
    /// Where the app answers, once it has been started.
    pub app_url: Option<Url>,
    /// What captures name. Like something from outside the run, it may be anything and charge anything.
    pub captures: HashSet<Name>,
    /// How many single keys each actor's key holds.
    pub key_sizes: HashMap<Name, usize>,
    /// The new keys that each actor has changed to, and how many those are in all.
    pub spare_keys: HashMap<Name, Vec<Curve>>,
    pub spare_key_count: usize,
    pub waited: Duration,
    /// Who holds each key of the plan's tokens, topics and schedules.
    key_holders: HashMap<(Name, Role), Name>,
    /// The schedules whose steps need a key of authority that the operator holds.
    pub schedules_for_operator_keys: HashSet<Name>,
    /// The tokens that are NFT collections.
    pub collections: HashSet<Name>,
    /// The tokens and topics that may charge custom fees.
    pub tolls: HashMap<Name, Toll>,
    /// Set when one of those is named, or when text names what another step makes.
    pub saw_dependency: Cell<bool>,
    /// Set when an id or an address is read, which is something from outside the run.
    pub saw_literal: Cell<bool>,
    /// Set for good once the plan reads or changes what another run could too.
    pub meets_others: Cell<bool>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(steps: &'a [Node], default_payer: Option<Payer>, folder: PathBuf) -> Self {
        let names = HashMap::from([(OPERATOR.into(), (Kind::Actor, Span::default()))]);
        Self { names, steps, default_payer, folder, ..Self::default() }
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

    /// `None` for a token from outside the run.
    pub fn is_nft(&self, token: &Ref<TokenId>) -> Option<bool> {
        let known = token.name().filter(|name| !self.captures.contains(*name));
        known.map(|name| self.collections.contains(name))
    }

    /// Notes who holds the entity's keys after the step.
    pub fn hand_over<'k>(
        &mut self,
        entity: Option<&Name>,
        keys: impl Iterator<Item = (Role, &'k KeyRef)>,
        origin: &Origin,
    ) {
        let Some(entity) = entity.filter(|_| origin.succeeds) else { return };
        for (role, key) in keys {
            let holder = key.holder().cloned().unwrap_or_else(|| NONE.into());
            let known = self.key_holders.entry((entity.clone(), role)).or_insert(holder.clone());
            // A scheduled step may never run, and the operator would then keep its key.
            if !origin.is_inner || &**known != OPERATOR {
                *known = holder;
            }
        }
    }

    /// Whether the operator, by signing as the payer, could lend the actor a key that it does not hold.
    /// Of something from outside the run, it may hold any.
    pub fn operator_could_authorise(&self, authority: &Authority, actor: &ActorRef) -> bool {
        let Some(entity) = authority.entity.name() else { return true };
        let holds = |role: &Role, name: &str| {
            self.key_holders.get(&(entity.clone(), *role)).is_some_and(|holder| **holder == *name)
        };
        !authority.roles.first().is_some_and(|role| holds(role, &actor.0))
            && authority.roles.iter().any(|role| holds(role, OPERATOR))
    }

    pub fn abi_of(&self, contract: &Ref<ContractId>) -> Option<&JsonAbi> {
        self.deployed.get(contract.name()?).map(|artifact| &artifact.abi)
    }

    /// Reads a value, and checks every name in it.
    pub fn read<T: DeserializeOwned>(&self, node: &Node) -> Result<T, Problem> {
        self.read_naming(node, None)
    }

    /// [`Self::read`] for a value that may name what its own step is about to create.
    pub fn read_naming<T: DeserializeOwned>(
        &self,
        node: &Node,
        own: Option<(&Name, Kind)>,
    ) -> Result<T, Problem> {
        let mut marks = Vec::new();
        let value = node.read_marking(&mut marks)?;
        for mark in marks {
            let (name, wanted) = (&*mark.text, kinds_for(mark.tag));
            if matches!(mark.tag, TEXT_TAG | JSON) {
                self.check_text(name, mark.span)?;
            } else if (mark.tag, name) == (KEY_TAG, NONE) {
                if let Some((_, named)) =
                    self.names.get(NONE).filter(|(kind, _)| wanted.contains(kind))
                {
                    let problem =
                        Problem::new("`none` could mean no key here, or this name").at(mark.span);
                    return Err(problem.label(*named, "named here").help("choose another name"));
                }
            } else if !own.is_some_and(|(own, kind)| **own == *name && wanted.contains(&kind)) {
                self.check_use(name, wanted, mark.span)?;
            }
        }
        Ok(value)
    }

    /// Checks a name or an id that a step uses, and notes what follows from it for the step.
    pub fn check_use(
        &self,
        text: &str,
        wanted: &'static [Kind],
        span: Span,
    ) -> Result<(), Problem> {
        self.saw_literal
            .set(self.saw_literal.get() || is_literal(text) || self.captures.contains(text));
        self.meets_others.set(self.meets_others.get() || is_literal(text));
        self.saw_dependency.set(self.saw_dependency.get() || self.tolls.contains_key(text));
        if self.kind_of(text) == Some(Kind::Text) && wanted != [Kind::Actor] {
            self.note_use(text, Use::Entity(wanted));
            return Ok(());
        }
        if is_literal(text) { Ok(()) } else { self.resolve(text, wanted, span) }
    }

    pub fn kind_of(&self, name: &str) -> Option<Kind> {
        self.names.get(name).map(|(kind, _)| *kind)
    }

    pub fn note_use(&self, capture: &str, usage: Use) {
        self.saw_literal.set(true);
        self.uses.borrow_mut().entry(capture.into()).or_default().push(usage);
    }

    /// Checks each `${…}` in it.
    pub fn check_text(&self, text: &str, span: Span) -> Result<(), Problem> {
        const ANY: &[Kind] = &[
            Kind::Text,
            Kind::Value,
            Kind::Address,
            Kind::Actor,
            Kind::Token,
            Kind::Topic,
            Kind::Contract,
            Kind::Schedule,
        ];
        const HELP: &str = "write $${ for a literal ${, and $NAME for a variable of the shell";
        for piece in pieces(text) {
            let (name, field) = match piece {
                Piece::Literal(_) => continue,
                Piece::Unclosed => {
                    return Err(Problem::new("this `${` has no `}`").at(span).help(HELP));
                }
                Piece::Value { name, field } => (name, field),
            };
            if let Some((_, field)) = name
                .rsplit_once('.')
                .filter(|it| self.kind_of(it.0).is_some() && self.kind_of(name).is_none())
            {
                return Err(Problem::new(format!("a name has no `{field}`"))
                    .at(span)
                    .suggest(field, FIELDS.map(|it| it.0)));
            }
            match FIELDS.iter().find(|known| Some(known.0) == field) {
                Some((_, kinds)) => {
                    self.check_use(name, kinds, span).and(self.resolve(name, ANY, span))?
                }
                None => {
                    self.resolve(name, ANY, span).map_err(|problem| match problem.places.len() {
                        1 => Problem::new(format!("`{name}` is not defined"))
                            .at(span)
                            .help(HELP)
                            .did_you_mean(name, self.names.keys().map(|it| &**it)),
                        _ => problem,
                    })?
                }
            }
            self.saw_dependency
                .set(self.saw_dependency.get() || self.kind_of(name) != Some(Kind::Actor));
        }
        Ok(())
    }

    /// Fails unless `name` is defined by now, as one of the `wanted` kinds.
    pub fn resolve(&self, name: &str, wanted: &[Kind], span: Span) -> Result<(), Problem> {
        let fitting = self.names.iter().filter(|(_, (kind, _))| wanted.contains(kind));
        let fitting = fitting.map(|(name, _)| &**name);
        let Some(&(kind, defined)) = self.names.get(name) else {
            let batched =
                self.steps.iter().filter_map(|step| step.get("batch")?.items().ok()).flatten();
            let ids = self.steps.iter().chain(batched).filter_map(|step| step.get("id"));
            let ids = ids.filter(|id| id.text().is_ok_and(|id| id == name)).map(|id| id.span);
            let captures = self.steps.iter().filter_map(|step| step.get("capture")?.entry(name));
            return Err(match ids.chain(captures.map(|entry| entry.key_span)).next() {
                Some(later) => Problem::new(format!("`{name}` is used before it is created"))
                    .label(span, "needed here")
                    .label(later, "not created until here")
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
