//! Plans: reading one, and everything that can be found wrong with it before anything is sent.

pub mod abi;
mod actors;
pub mod app;
pub mod assertions;
pub mod captures;
pub mod changes;
mod files;
pub mod footprint;
mod item;
pub(crate) mod json;
pub mod keys;
pub mod operations;
pub mod refs;
pub mod schema;
mod scope;
mod step;
pub(crate) mod text;
pub(crate) mod values;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use assay_ledger::{ActorSpec, Hbar, NetworkInfo};
use schemars::JsonSchema;
use serde::Deserialize;

use self::abi::Artifacts;
use self::app::{App, Ports};
pub use self::assertions::Check;
use self::captures::Use;
pub use self::files::{Scenario, default_recipe, discover, project_folder};
use self::footprint::Toll;
pub use self::item::{Item, Wait};
use self::refs::Name;
use self::scope::Scope;
pub use self::step::Step;
use self::text::Text;
use self::values::Period;
use crate::diagnostic::{Diagnostic, Problem, count};
use crate::source::Source;
use crate::yaml::{self, Node};

/// The keys at the top of a plan, besides those that start with `x-`.
pub(crate) const KEYS: [&str; 9] =
    ["name", "description", "payer", "actors", "app", "ports", "steps", "assert", "assertions"];

/// A plan that has been read and checked.
#[derive(Debug)]
pub struct Plan {
    pub name: String,
    pub source: Arc<Source>,
    pub actor_names: Vec<Name>,
    pub actors: Vec<ActorSpec>,
    pub items: Vec<Item>,
    /// Checked after the last step.
    pub checks: Vec<Check>,
    /// Those of its tokens and topics that charge custom fees.
    pub tolls: HashMap<Name, Toll>,
    pub artifacts: Artifacts,
    /// Where its paths start, and its commands run.
    pub folder: PathBuf,
    /// `None` unless it runs or calls an app.
    pub ports: Option<Ports>,
    pub uses: HashMap<Name, Vec<Use>>,
    /// Whether another run on the same network could change its verdict, or it another's.
    pub meets_others: bool,
}

/// Who pays the network fee of a step that does not say. By default, the operator.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Payer {
    Operator,
    Actor,
}

impl Plan {
    /// Reads a plan's file, or the `scenarios` of a recipe.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Diagnostic> {
        Scenario::load(path.as_ref()).map(|scenario| scenario.plan)
    }

    /// Reads a plan whose paths start at the current folder.
    pub fn from_yaml(text: &str) -> Result<Self, Diagnostic> {
        Self::parse_in(&Source::new("plan.yaml", text), PathBuf::new())
    }

    pub(crate) fn parse_in(source: &Arc<Source>, folder: PathBuf) -> Result<Self, Diagnostic> {
        let root = yaml::parse(&source.text).map_err(|problem| problem.in_file(source))?;
        Self::read(source, &root, &[], None, folder)
    }

    /// Reads the plan in `node`, which may also hold the keys in `others`.
    pub(crate) fn read(
        source: &Arc<Source>,
        node: &Node,
        others: &[&str],
        default_name: Option<&str>,
        folder: PathBuf,
    ) -> Result<Self, Diagnostic> {
        Self::from_node(source, node, others, default_name, folder)
            .map_err(|problem| problem.in_file(source))
    }

    fn from_node(
        source: &Arc<Source>,
        node: &Node,
        others: &[&str],
        default_name: Option<&str>,
        folder: PathBuf,
    ) -> Result<Self, Problem> {
        let known = || KEYS.iter().chain(others).copied();
        let is_known = |key: &str| key.starts_with("x-") || known().any(|known| known == key);
        if let Some(entry) = node.entries()?.iter().find(|entry| !is_known(&entry.key)) {
            return Err(entry.unknown(known()));
        }
        let name: Option<Text> = node.get("name").map(Node::read).transpose()?;
        node.get("description").filter(|it| !it.is_nothing()).map(Node::text).transpose()?;
        let payer: Option<Payer> = node.get("payer").map(Node::read).transpose()?;

        let steps = required(node, "steps", "- { actor: alice, topicCreate: {} }")?.items()?;
        let mut scope = Scope::new(steps, payer, folder);
        let (actor_names, mut actors) =
            actors::read(required(node, "actors", "alice: { fundHbar: 5 }")?, &mut scope)?;
        let items = read_items(steps, node.entry("app"), &mut scope)
            .map_err(|it| scope.artifacts.blame(it))?;
        let drives_app = |item: &Item| match item {
            Item::Step(step) => step.operation.action().is_some(),
            other => matches!(other, Item::Start(_)),
        };
        let ports = match (items.iter().any(drives_app), node.entry("ports")) {
            (true, ports) => Some(ports.map(|it| it.value.read()).transpose()?.unwrap_or_default()),
            (false, None) => None,
            (false, Some(ports)) => {
                return Err(Problem::new("`ports` is for a plan that drives an app")
                    .at(ports.key_span)
                    .help("remove it"));
            }
        };
        for (name, actor) in actor_names.iter().zip(&mut actors) {
            actor.owns_contracts = scope.deployers.contains(name);
            actor.spare_keys = scope.spare_keys.remove(name).unwrap_or_default();
        }
        actors[0].owns_contracts |= scope.deployers.contains(refs::OPERATOR);
        let checks = match (node.entry("assert"), node.entry("assertions")) {
            (Some(first), Some(second)) => {
                let problem =
                    Problem::new("`assert` and `assertions` are the same key").at(second.key_span);
                return Err(problem
                    .label(first.key_span, "the other is here")
                    .help("put all assertions under one"));
            }
            (Some(entry), None) | (None, Some(entry)) => {
                assertions::read_list(entry, &scope).map_err(|it| scope.artifacts.blame(it))?
            }
            (None, None) => Vec::new(),
        };

        let stem = source.path.file_stem().unwrap_or_default().to_string_lossy();
        let name = name.as_ref().map(Text::typed).or(default_name).unwrap_or(&stem).to_owned();
        Ok(Self {
            name,
            source: source.clone(),
            actor_names,
            actors,
            items,
            checks,
            tolls: scope.tolls,
            artifacts: scope.artifacts,
            folder: scope.folder,
            ports,
            uses: scope.uses.into_inner(),
            meets_others: scope.meets_others.get(),
        })
    }

    pub fn drives_app(&self) -> bool {
        self.ports.is_some()
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.items.iter().filter_map(Item::step)
    }

    /// Fails if it asks of the network what that cannot do.
    pub fn suits(&self, network: &NetworkInfo) -> Result<(), Diagnostic> {
        for item in &self.items {
            if let Item::Wait(wait) = item
                && let Some(longest) =
                    network.longest_wait.filter(|longest| wait.period.0 > *longest)
            {
                let cause = format!(
                    "on {}, a `wait` takes real time, and is at most {}",
                    network.name,
                    Period(longest)
                );
                let problem = Problem::new(cause)
                    .at(wait.span)
                    .help("shorten it, or use --network local, whose clock can be moved");
                return Err(problem.in_file(&self.source));
            }
        }
        Ok(())
    }

    /// How many actors, steps and assertions it has, in words.
    pub fn outline(&self) -> String {
        let between = |item: &Item| if let Item::Assert(checks) = item { checks.len() } else { 0 };
        let checks = self.items.iter().map(between).sum::<usize>() + self.checks.len();
        [
            count(self.actors.len(), "actor"),
            count(self.steps().count(), "step"),
            count(checks, "assertion"),
        ]
        .join(", ")
    }

    /// The HBAR that the actors start with.
    pub fn funding(&self) -> Hbar {
        self.actors.iter().map(|actor| actor.balance).sum()
    }
}

/// The app starts before the first `http` step, so that it can use what earlier ones capture, or else first.
fn read_items(
    steps: &[Node],
    app: Option<&yaml::Entry>,
    scope: &mut Scope,
) -> Result<Vec<Item>, Problem> {
    let first_call = steps.iter().position(|step| step.get("http").is_some()).unwrap_or(0);
    let mut items = Vec::with_capacity(steps.len() + 1);
    for (position, step) in steps.iter().enumerate() {
        if let Some(app) = app.filter(|_| position == first_call) {
            items.push(Item::Start(Box::new(App::read(app, scope)?)));
        }
        items.push(item::read(step, position + 1, scope)?);
    }
    Ok(items)
}

/// The value of a key that must be there and hold something.
fn required<'a>(node: &'a Node, key: &str, example: &str) -> Result<&'a Node, Problem> {
    let is_empty = |node: &Node| {
        node.items().is_ok_and(<[_]>::is_empty) || node.entries().is_ok_and(<[_]>::is_empty)
    };
    node.get(key).filter(|value| !is_empty(value)).ok_or_else(|| {
        Problem::new(format!("the plan has no `{key}`"))
            .at(node.entry(key).map_or(node.span, |entry| entry.key_span))
            .help(format!("under `{key}:`, add at least one, such as `{example}`"))
    })
}
