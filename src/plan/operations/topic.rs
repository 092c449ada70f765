//! Topics, and posting to them.

use assay_ledger::{Outcome, Status, Submission, TopicId};
use async_trait::async_trait;
use hiero_sdk::{
    TopicCreateTransaction, TopicDeleteTransaction, TopicMessageSubmitTransaction,
    TopicUpdateTransaction,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::custom_fees::CustomFees;
use super::{Operation, Origin};
use crate::diagnostic::{Problem, quoted};
use crate::plan::Step;
use crate::plan::footprint::Touch;
use crate::plan::keys::{Authority, KeyRef, Role};
use crate::plan::refs::{Kind, Ref};
use crate::plan::scope::Scope;
use crate::plan::text::{Memo, Text};
use crate::runner::{Certainty, Halt, Turn};
use crate::source::Span;

/// The most chunks that the SDKs send, or join again.
const MAX_CHUNKS: usize = 20;

/// Creates a topic.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Create {
    /// The topic's own memo.
    #[serde(default)]
    memo: Memo,
    /// Who may change or delete it. Without one, nobody can.
    admin_key: Option<KeyRef>,
    /// Who must sign each message. Without one, anybody can post.
    submit_key: Option<KeyRef>,
    /// Who must also sign a change of its fees. It is the admin's key unless this says otherwise.
    fee_schedule_key: Option<KeyRef>,
    #[serde(default)]
    custom_fees: CustomFees,
}

/// The keys with which a topic is changed or deleted.
fn managing<'a>(
    admin: &'a Option<KeyRef>,
    fee_schedule: &'a Option<KeyRef>,
) -> impl Iterator<Item = (Role, &'a KeyRef)> {
    [(Role::Admin, admin), (Role::FeeSchedule, fee_schedule)]
        .into_iter()
        .filter_map(|(role, key)| Some((role, key.as_ref()?)))
}

#[async_trait]
impl Operation for Create {
    fn describe(&self) -> String {
        "creates a topic".to_owned()
    }

    fn check(&mut self, origin: &Origin, scope: &mut Scope) -> Result<(), Problem> {
        self.fee_schedule_key = self.fee_schedule_key.take().or(self.admin_key.clone());
        self.custom_fees.note(Some(origin.id), scope);
        self.custom_fees.check_for_topic()
    }

    fn creates(&self) -> Option<Kind> {
        Some(Kind::Topic)
    }

    fn footprint(&self, _: &Step) -> Vec<Touch> {
        if self.custom_fees.is_empty() { Vec::new() } else { vec![Touch::Everything] }
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let keys = |key: &Option<KeyRef>| {
            key.as_ref().filter(|key| key.is_some()).map(|key| turn.world.keys(key))
        };
        let (mut tx, admin) = (TopicCreateTransaction::new(), keys(&self.admin_key));
        // Left out, the SDK would write 0.0.0 as the auto-renew account.
        tx.topic_memo(self.memo.fill(turn.world))
            .auto_renew_account_id(turn.actor.id.into())
            .custom_fees(self.custom_fees.for_topic(turn));
        admin.iter().for_each(|keys| _ = tx.admin_key(keys.key.clone()));
        keys(&self.submit_key).into_iter().for_each(|keys| _ = tx.submit_key(keys.key));
        keys(&self.fee_schedule_key).into_iter().for_each(|keys| _ = tx.fee_schedule_key(keys.key));
        Ok(turn.submission(tx, admin.into_iter().flat_map(|keys| keys.signers)))
    }

    fn note_keys(&self, origin: &Origin, scope: &mut Scope) {
        scope.hand_over(Some(origin.id), managing(&self.admin_key, &self.fee_schedule_key), origin);
    }

    fn rekey(&self, turn: &Turn<'_>, certainty: Certainty) {
        let topic = turn.world.topic(&Ref::Named(turn.step.id.clone()));
        turn.world.hand_over(topic.0, managing(&self.admin_key, &self.fee_schedule_key), certainty);
    }
}

/// Changes a topic. A key that is `none` is removed.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Update {
    topic: Ref<TopicId>,
    memo: Option<Memo>,
    admin_key: Option<KeyRef>,
    submit_key: Option<KeyRef>,
    fee_schedule_key: Option<KeyRef>,
    custom_fees: Option<CustomFees>,
}

#[async_trait]
impl Operation for Update {
    fn describe(&self) -> String {
        format!("updates {}", self.topic)
    }

    fn check(&mut self, origin: &Origin, scope: &mut Scope) -> Result<(), Problem> {
        origin.some_of(&[
            ("memo", self.memo.is_some()),
            ("adminKey", self.admin_key.is_some()),
            ("submitKey", self.submit_key.is_some()),
            ("feeScheduleKey", self.fee_schedule_key.is_some()),
            ("customFees", self.custom_fees.is_some()),
        ])?;
        self.custom_fees.iter().for_each(|fees| fees.note(self.topic.name(), scope));
        self.custom_fees.iter().try_for_each(CustomFees::check_for_topic)
    }

    fn footprint(&self, _: &Step) -> Vec<Touch> {
        vec![if self.custom_fees.is_some() {
            Touch::Everything
        } else {
            Touch::Topic(self.topic.clone())
        }]
    }

    fn authority(&self) -> Option<Authority> {
        let mut roles = vec![Role::Admin];
        if self.custom_fees.is_some() {
            roles.push(Role::FeeSchedule);
        }
        Authority::over(&self.topic, |id| id.0, roles)
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let (world, topic) = (turn.world, turn.world.topic(&self.topic));
        let (mut tx, mut signers) = (TopicUpdateTransaction::new(), Vec::new());
        tx.topic_id(topic);
        self.memo.iter().for_each(|memo| _ = tx.topic_memo(memo.fill(world)));
        self.submit_key.iter().for_each(|key| _ = tx.submit_key(world.keys(key).key));
        self.fee_schedule_key.iter().for_each(|key| _ = tx.fee_schedule_key(world.keys(key).key));
        match self.admin_key.as_ref().map(|key| (key.is_some(), world.keys(key))) {
            Some((true, keys)) => {
                tx.admin_key(keys.key);
                signers.extend(keys.signers);
            }
            // Hedera refuses to leave an auto-renew account that nobody could remove.
            Some((false, _)) => _ = tx.clear_admin_key().clear_auto_renew_account_id(),
            None => {}
        }
        if let Some(fees) = &self.custom_fees {
            tx.custom_fees(fees.for_topic(turn));
        }
        Ok(turn.submission(tx, signers))
    }

    fn note_keys(&self, origin: &Origin, scope: &mut Scope) {
        scope.hand_over(
            self.topic.name(),
            managing(&self.admin_key, &self.fee_schedule_key),
            origin,
        );
    }

    fn rekey(&self, turn: &Turn<'_>, certainty: Certainty) {
        turn.world.hand_over(
            turn.world.topic(&self.topic).0,
            managing(&self.admin_key, &self.fee_schedule_key),
            certainty,
        );
    }
}

/// Deletes a topic. Its messages can still be read.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Delete {
    topic: Ref<TopicId>,
}

#[async_trait]
impl Operation for Delete {
    fn describe(&self) -> String {
        format!("deletes {}", self.topic)
    }

    fn footprint(&self, _: &Step) -> Vec<Touch> {
        vec![Touch::Topic(self.topic.clone())]
    }

    fn authority(&self) -> Option<Authority> {
        Authority::over(&self.topic, |id| id.0, vec![Role::Admin])
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let (mut tx, topic) = (TopicDeleteTransaction::new(), turn.world.topic(&self.topic));
        tx.topic_id(topic);
        Ok(turn.submission(tx, None))
    }
}

/// Posts a message, in chunks if it is long. The actor pays, since the payer is its author.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Submit {
    topic: Ref<TopicId>,
    /// Up to 20 chunks of 1,024 bytes.
    message: Text,
}

#[async_trait]
impl Operation for Submit {
    fn addressee(&self, _: &Step) -> Option<String> {
        Some(self.topic.to_string())
    }

    fn describe(&self) -> String {
        format!("posts {} to {}", quoted(self.message.typed()), self.topic)
    }

    fn check(&mut self, origin: &Origin, _: &mut Scope) -> Result<(), Problem> {
        check_length(
            self.message.typed(),
            if origin.is_inner { 1 } else { MAX_CHUNKS },
            origin.span,
        )
    }

    fn actor_pays(&self) -> bool {
        true
    }

    fn footprint(&self, step: &Step) -> Vec<Touch> {
        let chunks = self.message.typed().as_bytes().chunks(Submission::CHUNK_BYTES);
        let tolls = chunks.filter_map(|_| {
            Some(Touch::Toll { payer: step.payer.account(), entity: self.topic.name()?.clone() })
        });
        tolls.chain([Touch::Topic(self.topic.clone())]).collect()
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let message = self.message.fill(turn.world);
        check_length(&message, 1, turn.step.span).map_err(Halt::Failed)?;
        Ok(self.post(turn, message.as_bytes()))
    }

    async fn perform(&self, turn: &mut Turn<'_>) -> Result<Outcome, Halt> {
        let message = self.message.fill(turn.world);
        check_length(&message, MAX_CHUNKS, turn.step.span).map_err(Halt::Failed)?;
        let chunks = message.as_bytes().chunks(Submission::CHUNK_BYTES);
        let total = chunks.len() as i32;
        let mut first: Option<Outcome> = None;
        for (chunk, number) in chunks.zip(1..) {
            let mut submission = self.post(turn, chunk);
            if total > 1 {
                submission =
                    submission.as_chunk(number, total, first.as_ref().map(|it| it.transaction));
            }
            let outcome = turn.send(submission).await?;
            if outcome.status != Status::Success {
                return Ok(outcome);
            }
            first.get_or_insert(outcome);
        }
        Ok(first.expect("a message is never empty"))
    }
}

impl Submit {
    fn post(&self, turn: &Turn<'_>, bytes: &[u8]) -> Submission {
        let mut tx = TopicMessageSubmitTransaction::new();
        tx.topic_id(turn.world.topic(&self.topic)).message(bytes);
        turn.submission(tx, None)
    }
}

fn check_length(message: &str, chunks: usize, span: Span) -> Result<(), Problem> {
    let (bytes, most) = (message.len(), chunks * Submission::CHUNK_BYTES);
    let (cause, help) = match bytes {
        0 => ("this message is empty".to_owned(), "give it some text of its own"),
        _ if bytes > most => (
            format!("this message has {bytes} bytes, and the most is {most}"),
            "post it as several messages",
        ),
        _ => return Ok(()),
    };
    Err(Problem::new(cause).at(span).help(help))
}
