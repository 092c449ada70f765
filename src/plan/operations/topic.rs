//! Creating a topic, and posting to one.

use assay_ledger::{Outcome, Status, Submission, TopicId};
use async_trait::async_trait;
use hiero_sdk::{TopicCreateTransaction, TopicMessageSubmitTransaction};
use serde::Deserialize;

use super::{Operation, Origin};
use crate::diagnostic::{Problem, quoted};
use crate::plan::Step;
use crate::plan::footprint::Touch;
use crate::plan::refs::{ActorRef, Kind, Ref};
use crate::plan::scope::Scope;
use crate::plan::values::Text;
use crate::runner::{Halt, Turn};

/// The most chunks that the SDKs send, or join again.
const MAX_CHUNKS: usize = 20;

/// Creates a topic.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Create {
    /// The topic's own memo.
    #[serde(default)]
    memo: String,
    /// Who may change or delete it. Without one, nobody can.
    admin_key: Option<ActorRef>,
    /// Who must sign each message. Without one, anybody can post.
    submit_key: Option<ActorRef>,
}

#[async_trait]
impl Operation for Create {
    fn describe(&self) -> String {
        "creates a topic".to_owned()
    }

    fn creates(&self) -> Option<Kind> {
        Some(Kind::Topic)
    }

    fn footprint(&self, _: &Step) -> Vec<Touch> {
        Vec::new()
    }

    async fn perform(&self, turn: &mut Turn<'_>) -> Result<Outcome, Halt> {
        let admin = self.admin_key.as_ref().map(|admin| turn.world.actor(admin));
        let mut tx = TopicCreateTransaction::new();
        // Left out, the SDK would write 0.0.0 as the auto-renew account.
        tx.topic_memo(&self.memo).auto_renew_account_id(turn.actor.id.into());
        if let Some(admin) = admin {
            tx.admin_key(admin.key.clone());
        }
        if let Some(submitter) = &self.submit_key {
            tx.submit_key(turn.world.actor(submitter).key.clone());
        }
        turn.send(turn.submission(tx, admin)).await
    }
}

/// Posts a message, in chunks if it is long. The actor pays, since the payer is its author.
#[derive(Debug, Deserialize)]
pub struct Submit {
    topic: Ref<TopicId>,
    message: Text,
}

#[async_trait]
impl Operation for Submit {
    fn describe(&self) -> String {
        format!("posts {} to {}", quoted(&self.message), self.topic)
    }

    fn check(&mut self, origin: &Origin, _: &mut Scope) -> Result<(), Problem> {
        let (bytes, most) = (self.message.len(), MAX_CHUNKS * Submission::CHUNK_BYTES);
        match bytes <= most {
            true => Ok(()),
            false => {
                Err(Problem::new(format!("this message has {bytes} bytes, and the most is {most}"))
                    .at(origin.span)
                    .help("post it as several messages"))
            }
        }
    }

    fn actor_pays(&self) -> bool {
        true
    }

    fn footprint(&self, _: &Step) -> Vec<Touch> {
        vec![Touch::Post(self.topic.clone())]
    }

    async fn perform(&self, turn: &mut Turn<'_>) -> Result<Outcome, Halt> {
        let chunks = self.message.as_bytes().chunks(Submission::CHUNK_BYTES);
        let total = chunks.len() as i32;
        let mut first: Option<Outcome> = None;
        for (chunk, number) in chunks.zip(1..) {
            let mut tx = TopicMessageSubmitTransaction::new();
            tx.topic_id(turn.world.topic(&self.topic)).message(chunk);
            let mut submission = turn.submission(tx, None);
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
