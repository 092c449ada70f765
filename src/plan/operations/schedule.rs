//! Transactions that wait for signatures, or for a time.

use std::time::Duration;

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::proto::{SchedulableTransactionBody, ScheduleCreateTransactionBody};
use assay_ledger::{Hbar, Outage, ScheduleId, Status, Submission, to_scheduled};
use async_trait::async_trait;
use hiero_sdk::{ScheduleDeleteTransaction, ScheduleSignTransaction};
use prost::Message;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Operation, Origin, Read};
use crate::diagnostic::Problem;
use crate::plan::Step;
use crate::plan::footprint::Touch;
use crate::plan::keys::{Authority, KeyRef, Role};
use crate::plan::refs::{Kind, Ref};
use crate::plan::schema::InnerStep;
use crate::plan::scope::Scope;
use crate::plan::step::{self, Inside};
use crate::plan::text::Memo;
use crate::plan::values::Period;
use crate::runner::{Certainty, Halt, Turn};
use crate::yaml::Node;

/// Room above twice the list price, for a topic with custom fees or a fall in the exchange rate.
const FEE_CAP_MARGIN: Hbar = Hbar::whole(5);

// No sweep would find a contract that a schedule deployed.
const INSIDE: Inside = Inside {
    noun: "a schedule",
    keys: &["actor", "payer", "memo"],
    barred: &["batch", "scheduleCreate", "scheduleSign", "contractDeploy"],
};

/// Schedules a step. Only the outer actor signs, and it holds the admin key.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Fields {
    /// An actor and one operation.
    #[serde(rename = "step")]
    #[schemars(with = "InnerStep")]
    _step: IgnoredAny,
    /// Without it, a schedule lasts 30 minutes.
    expires_in: Option<Period>,
    /// Whether it runs when it expires, and not as soon as it is signed.
    #[serde(default)]
    wait_for_expiry: bool,
    /// The schedule's own memo.
    #[serde(default)]
    memo: Memo,
}

#[derive(Debug)]
struct Create {
    fields: Fields,
    step: Step,
    /// Whether the step needs a key of the operator's, which the operator would give by paying.
    keeps_operator_out: bool,
}

pub(super) fn read(node: &Node, origin: &Origin, scope: &mut Scope) -> Read {
    let fields: Fields = scope.read(node)?;
    if fields.expires_in.is_some_and(|period| period.0 < Duration::from_secs(1)) {
        return origin.refuse(
            "a schedule's expiry is counted in whole seconds",
            "make `expiresIn` 1s or more",
        );
    }
    if fields.wait_for_expiry && fields.expires_in.is_none() && origin.succeeds {
        return origin.refuse(
            "a schedule that waits for its expiry must say when that is",
            "add `expiresIn`",
        );
    }
    let step = step::read_inner(node.get("step").unwrap_or(node), 1, origin, &INSIDE, scope)?;
    if step.expect != Status::Success {
        return origin
            .refuse("`reverts` cannot go inside a schedule", "assert the schedule's `status`");
    }
    let authority = step.operation.authority();
    let keeps_operator_out = !step.actor.is_operator()
        && authority.is_some_and(|it| scope.operator_could_authorise(&it, &step.actor));
    if keeps_operator_out {
        scope.schedules_for_operator_keys.insert(origin.id.clone());
    }
    Ok(Box::new(Create { fields, step, keeps_operator_out }))
}

#[async_trait]
impl Operation for Create {
    fn describe(&self) -> String {
        let when = self.fields.expires_in.filter(|_| self.fields.wait_for_expiry);
        format!(
            "schedules{}: {}",
            when.map(|period| format!(" for {period} from now")).unwrap_or_default(),
            self.step.describe()
        )
    }

    fn creates(&self) -> Option<Kind> {
        Some(Kind::Schedule)
    }

    fn actor_pays(&self) -> bool {
        self.keeps_operator_out
    }

    fn footprint(&self, _: &Step) -> Vec<Touch> {
        let later = self.step.footprint().into_iter().map(Touch::postponed);
        later.chain([Touch::Everything, Touch::LaterFee(self.step.payer.account())]).collect()
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let mut inner = self.step.operation.build(&turn.of(&self.step)).await?;
        inner.signers.clear();
        let scheduled = SchedulableTransactionBody {
            transaction_fee: (turn.world.ledger.quote(&inner).times(2) + FEE_CAP_MARGIN)
                .0
                .unsigned_abs(),
            memo: inner.memo.clone(),
            max_custom_fees: Vec::new(),
            data: Some(to_scheduled(inner.data.clone()).ok_or(Outage::Unsupported)?),
        };
        let mut body = ScheduleCreateTransactionBody {
            scheduled_transaction_body: Some(scheduled),
            memo: self.fields.memo.fill(turn.world),
            admin_key: Some(turn.world.keys_of(&turn.step.actor).to_proto()),
            wait_for_expiry: self.fields.wait_for_expiry,
            ..Default::default()
        };
        body.expiration_time = self
            .fields
            .expires_in
            .map(|period| turn.world.expiry(body.encode_to_vec(), period.0).to_proto());
        body.payer_account_id = Some(inner.payer.to_proto());
        Ok(turn.wrap(Data::ScheduleCreate(body), vec![inner]))
    }

    fn note_keys(&self, origin: &Origin, scope: &mut Scope) {
        let admin = KeyRef::from(origin.actor);
        scope.hand_over(Some(origin.id), std::iter::once((Role::Admin, &admin)), origin);
    }

    fn rekey(&self, turn: &Turn<'_>, _: Certainty) {
        turn.of(&self.step).rekey(Certainty::Maybe);
    }
}

/// Adds the actor's signature. Its status is its own, whatever becomes of the scheduled step.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Sign {
    schedule: Ref<ScheduleId>,
    #[serde(skip)]
    keeps_operator_out: bool,
}

#[async_trait]
impl Operation for Sign {
    fn describe(&self) -> String {
        format!("signs {}", self.schedule)
    }

    fn check(&mut self, _: &Origin, scope: &mut Scope) -> Result<(), Problem> {
        let name = self.schedule.name();
        self.keeps_operator_out =
            name.is_some_and(|it| scope.schedules_for_operator_keys.contains(it));
        Ok(())
    }

    fn actor_pays(&self) -> bool {
        self.keeps_operator_out
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let mut tx = ScheduleSignTransaction::new();
        tx.schedule_id(turn.world.schedule(&self.schedule).into());
        Ok(turn.submission(tx, None))
    }
}

/// Deletes a schedule that has not run. Only the actor signs.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Delete {
    schedule: Ref<ScheduleId>,
}

#[async_trait]
impl Operation for Delete {
    fn describe(&self) -> String {
        format!("deletes {}", self.schedule)
    }

    fn authority(&self) -> Option<Authority> {
        Authority::over(&self.schedule, |id| id.0, vec![Role::Admin])
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let mut tx = ScheduleDeleteTransaction::new();
        tx.schedule_id(turn.world.schedule(&self.schedule).into());
        Ok(turn.submission(tx, None))
    }
}
