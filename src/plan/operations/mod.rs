//! What a step can do.
//!
//! A kind of step is one struct. Its fields are the YAML syntax, its doc comments are the help text,
//! its [`Operation`] is the meaning, and a line in [`ALL`] gives it its name and an example.
//! The names that its fields use are checked for it.

mod account;
mod airdrop;
mod batch;
mod contract;
mod custom_fees;
mod leg;
mod schedule;
mod token;
mod topic;
mod transfer;

use std::fmt::Debug;

use assay_ledger::{ContractId, Outage, Outcome, Submission};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use self::token::{control, create, holder, supply, update};
use super::Step;
use super::app::{self, Action};
use super::footprint::Touch;
use super::keys::Authority;
use super::refs::{ActorRef, Kind, Name, Ref};
use super::schema::Form;
use super::scope::Scope;
use crate::diagnostic::Problem;
use crate::runner::{Certainty, Halt, Turn};
use crate::source::Span;
use crate::yaml::Node;

pub(super) const ALL: &[Form<Reader>] = &[
    Form::new::<transfer::TransferHbar>(
        "transferHbar",
        transfer::read_hbar,
        "{ to: bob, hbar: 2.5 }",
    ),
    Form::new::<transfer::TransferToken>(
        "transferToken",
        transfer::read_token,
        "{ token: gold, to: bob, amount: 25 }",
    ),
    form::<transfer::Transfer>(
        "transfer",
        "[{ from: alice, to: bob, hbar: 1 }, { from: bob, to: alice, token: gold, amount: 5 }]",
    ),
    form::<account::Approve>("approve", "{ spender: bob, hbar: 3 }"),
    form::<account::Update>("accountUpdate", "{ key: ed25519 }"),
    Form::new::<create::Create>(
        "tokenCreate",
        create::read,
        "{ name: Silver, symbol: SLV, initialSupply: 1000 }",
    ),
    form::<supply::Mint>("tokenMint", "{ token: gold, amount: 100 }"),
    form::<supply::Burn>("tokenBurn", "{ token: gold, amount: 100 }"),
    form::<supply::Wipe>("tokenWipe", "{ token: gold, account: bob, amount: 5 }"),
    form::<holder::Associate>("tokenAssociate", "{ token: gold }"),
    form::<holder::Dissociate>("tokenDissociate", "{ token: gold }"),
    form::<holder::Reject>("tokenReject", "{ token: gold }"),
    Form::new::<control::WholeToken>("tokenPause", control::PAUSE, "{ token: gold }")
        .helped("Stops all use of a token that has a pause key."),
    Form::new::<control::WholeToken>("tokenUnpause", control::UNPAUSE, "{ token: gold }")
        .helped("Lets a paused token be used again."),
    Form::new::<control::WholeToken>("tokenDelete", control::DELETE, "{ token: gold }")
        .helped("Deletes a token that has an admin key, for good."),
    Form::new::<control::OneAccount>(
        "tokenGrantKyc",
        control::GRANT_KYC,
        "{ token: gold, account: bob }",
    )
    .helped("Lets an account use a token that has a KYC key."),
    Form::new::<control::OneAccount>(
        "tokenRevokeKyc",
        control::REVOKE_KYC,
        "{ token: gold, account: bob }",
    )
    .helped("Takes back an account's KYC for a token."),
    Form::new::<control::OneAccount>(
        "tokenFreeze",
        control::FREEZE,
        "{ token: gold, account: bob }",
    )
    .helped("Keeps an account from sending or receiving a token that has a freeze key."),
    Form::new::<control::OneAccount>(
        "tokenUnfreeze",
        control::UNFREEZE,
        "{ token: gold, account: bob }",
    )
    .helped("Lets a frozen account use a token again."),
    form::<update::Update>("tokenUpdate", "{ token: gold, treasury: bob }"),
    form::<update::UpdateNfts>(
        "tokenUpdateNfts",
        "{ token: art, serials: [1], metadata: revealed }",
    ),
    form::<update::UpdateFees>(
        "tokenFeeScheduleUpdate",
        "{ token: gold, customFees: [{ fixed: { hbar: 0.1 } }] }",
    ),
    form::<airdrop::Airdrop>("tokenAirdrop", "{ token: gold, to: bob, amount: 25 }"),
    form::<airdrop::Claim>("tokenClaim", "{ token: gold, from: bob }"),
    form::<airdrop::Cancel>("tokenCancel", "{ token: gold, to: bob }"),
    form::<topic::Create>("topicCreate", "{ submitKey: alice }"),
    form::<topic::Submit>("topicSubmit", "{ topic: board, message: hello }"),
    form::<topic::Update>("topicUpdate", "{ topic: board, submitKey: bob }"),
    form::<topic::Delete>("topicDelete", "{ topic: board }"),
    Form::new::<schedule::Fields>(
        "scheduleCreate",
        schedule::read,
        "{ step: { actor: bob, transferHbar: { to: alice, hbar: 1 } } }",
    ),
    form::<schedule::Sign>("scheduleSign", "{ schedule: payout }"),
    form::<schedule::Delete>("scheduleDelete", "{ schedule: payout }"),
    Form::new::<batch::Steps>(
        "batch",
        batch::read,
        "[{ actor: bob, tokenAssociate: { token: gold } }, { actor: bob, tokenClaim: { token: gold } }]",
    ),
    Form::new::<contract::DeployFields>(
        "contractDeploy",
        contract::read_deploy,
        "{ artifact: out/Vault.json }",
    ),
    Form::new::<contract::CallFields>(
        "contractCall",
        contract::read_call,
        "{ contract: gold, function: 'transfer(address,uint256)', args: [bob, 5] }",
    ),
    form::<app::run::Run>("run", "{ command: 'node pay.js ${bob}' }"),
    form::<app::http::Http>(
        "http",
        "{ url: 'http://127.0.0.1:3000/posts', json: { text: hello }, status: 201 }",
    ),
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

    /// Whether the payer would be taken for the one who acts, so that the actor must pay.
    fn actor_pays(&self) -> bool {
        false
    }

    /// The keys of authority that it needs. They sign by default only if they are the actor's.
    fn authority(&self) -> Option<Authority> {
        None
    }

    /// The steps that happen as part of it.
    fn parts(&self) -> &[Step] {
        &[]
    }

    /// The contract whose code it runs.
    fn callee(&self, _step: &Step) -> Option<Ref<ContractId>> {
        None
    }

    /// The name of what it speaks to, where that is not told by what it moves.
    fn addressee(&self, step: &Step) -> Option<String> {
        self.callee(step).map(|contract| contract.to_string())
    }

    /// What it reads and writes, besides its payer's HBAR and whatever it creates.
    fn footprint(&self, _step: &Step) -> Vec<Touch> {
        vec![Touch::Everything]
    }

    /// What it does, if that is to drive the app.
    fn action(&self) -> Option<&dyn Action> {
        None
    }

    /// Its transaction. One that drives the app has none.
    async fn build(&self, _turn: &Turn<'_>) -> Result<Submission, Halt> {
        Err(Outage::Unsupported.into())
    }

    /// Sends the step's transactions, and returns the outcome that stands for it.
    async fn perform(&self, turn: &mut Turn<'_>) -> Result<Outcome, Halt> {
        let submission = self.build(turn).await?;
        turn.send(submission).await
    }

    /// Checks what it says of its outcome besides the status, once that is as expected.
    async fn verify(&self, _turn: &Turn<'_>, _outcome: &Outcome) -> Result<(), Halt> {
        Ok(())
    }

    /// Tells the scope which keys it hands to whom, so that later steps get the right payer.
    fn note_keys(&self, _origin: &Origin, _scope: &mut Scope) {}

    /// Tells the world which keys it has handed to whom, so that later steps get the right signers.
    fn rekey(&self, _turn: &Turn<'_>, _certainty: Certainty) {}
}

/// The step that an operation belongs to.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub id: &'a Name,
    pub actor: &'a ActorRef,
    /// Who pays, if the step says.
    pub payer: Option<&'a ActorRef>,
    pub span: Span,
    /// Whether the plan expects it to take effect.
    pub succeeds: bool,
    /// Whether it is inside a batch or a schedule.
    pub is_inner: bool,
}

impl Origin<'_> {
    pub(super) fn refuse<T>(
        &self,
        cause: impl Into<String>,
        help: impl Into<String>,
    ) -> Result<T, Problem> {
        Err(Problem::new(cause).at(self.span).help(help))
    }

    /// Fails unless exactly one of the named fields is given.
    pub(super) fn one_of(&self, fields: &[(&str, bool)]) -> Result<(), Problem> {
        one_of(self.span, fields)
    }

    /// Fails unless at least one of the named fields is given.
    fn some_of(&self, fields: &[(&str, bool)]) -> Result<(), Problem> {
        match fields.iter().any(|(_, is_given)| *is_given) {
            true => Ok(()),
            false => self.refuse("this changes nothing", format!("add {}", choices(fields))),
        }
    }
}

pub(crate) fn one_of(span: Span, fields: &[(&str, bool)]) -> Result<(), Problem> {
    let mut given = fields.iter().filter(|(_, is_given)| *is_given).map(|(name, _)| name);
    let (cause, help) = match (given.next(), given.next()) {
        (Some(_), None) => return Ok(()),
        (Some(first), Some(second)) => {
            (format!("`{first}` and `{second}` cannot go together"), "keep one".to_owned())
        }
        _ => (format!("{} is missing", choices(fields)), "add one".to_owned()),
    };
    Err(Problem::new(cause).at(span).help(help))
}

fn choices(fields: &[(&str, bool)]) -> String {
    fields.iter().map(|(name, _)| format!("`{name}`")).collect::<Vec<_>>().join(" or ")
}

type Read = Result<Box<dyn Operation>, Problem>;

pub(super) type Reader = fn(&Node, &Origin, &mut Scope) -> Read;

/// For an operation whose fields are all that there is to read.
const fn form<T: Operation + DeserializeOwned + JsonSchema + 'static>(
    name: &'static str,
    example: &'static str,
) -> Form<Reader> {
    Form::new::<T>(name, read::<T>, example)
}

fn read<T: Operation + DeserializeOwned + 'static>(
    node: &Node,
    origin: &Origin,
    scope: &mut Scope,
) -> Read {
    let mut operation = scope.read::<T>(node)?;
    operation.check(origin, scope)?;
    Ok(Box::new(operation))
}
