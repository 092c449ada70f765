//! What a step can do.
//!
//! A kind of step is one struct. Its fields are the YAML syntax, its [`Operation`] is the meaning,
//! and a line in [`ALL`] gives it its name. The names that its fields use are checked for it.

mod airdrop;
mod contract;
mod token;
mod topic;
mod transfer;

use std::fmt::Debug;

use assay_ledger::Outcome;
use async_trait::async_trait;
use serde::de::DeserializeOwned;

use super::Step;
use super::footprint::Touch;
use super::refs::{ActorRef, Kind};
use super::scope::Scope;
use crate::diagnostic::Problem;
use crate::runner::{Halt, Turn};
use crate::source::Span;
use crate::yaml::Node;

pub(super) const ALL: &[(&str, Reader)] = &[
    ("transferHbar", read::<transfer::TransferHbar>),
    ("transferToken", read::<transfer::TransferToken>),
    ("tokenCreate", read::<token::Create>),
    ("tokenAssociate", read::<token::Associate>),
    ("tokenAirdrop", read::<airdrop::Airdrop>),
    ("tokenClaim", read::<airdrop::Claim>),
    ("topicCreate", read::<topic::Create>),
    ("topicSubmit", read::<topic::Submit>),
    ("contractDeploy", read::<contract::Deploy>),
    ("contractCall", read::<contract::Call>),
];

#[async_trait]
pub trait Operation: Debug + Send + Sync {
    /// What the actor does, as the rest of a sentence: "sends 2 HBAR to bob".
    fn describe(&self) -> String;

    /// Checks what the fields' types cannot, when the plan is read.
    fn check(&mut self, _origin: &Origin, _scope: &mut Scope) -> Result<(), Problem> {
        Ok(())
    }

    /// What the step's id will name.
    fn creates(&self) -> Option<Kind> {
        None
    }

    /// Whether Hedera takes the payer for the one who acts, so that the actor must pay.
    fn actor_pays(&self) -> bool {
        false
    }

    /// What it reads and writes, besides its payer's HBAR and whatever it creates.
    fn footprint(&self, _step: &Step) -> Vec<Touch> {
        vec![Touch::Everything]
    }

    /// Sends the step's transactions, and returns the outcome that stands for it.
    async fn perform(&self, turn: &mut Turn<'_>) -> Result<Outcome, Halt>;
}

/// The step that an operation belongs to.
pub struct Origin<'a> {
    pub actor: &'a ActorRef,
    pub span: Span,
    /// Whether the plan expects `SUCCESS` of it.
    pub succeeds: bool,
}

pub(super) type Reader = fn(&Node, &Scope) -> Result<Box<dyn Operation>, Problem>;

fn read<T: Operation + DeserializeOwned + 'static>(
    node: &Node,
    scope: &Scope,
) -> Result<Box<dyn Operation>, Problem> {
    Ok(Box::new(scope.read::<T>(node)?))
}
