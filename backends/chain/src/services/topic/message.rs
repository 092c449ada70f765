//! Posting to a topic, and the fees that it charges for that (HIP-991).

use std::collections::BTreeMap;
use std::sync::Arc;

use assay_ledger::proto::{ConsensusMessageChunkInfo, ConsensusSubmitMessageTransactionBody};
use assay_ledger::{
    AccountId, Chunk, Status, Submission, TokenId, TopicEntry, TransactionId, TransactionKind,
    is_satisfied,
};

use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::services::transfer::Moves;
use crate::signers::Signers;
use crate::state::{FixedFee, Topic};
use crate::{AssessedFee, State, TopicMessage};

impl Handler for ConsensusSubmitMessageTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::ConsensusSubmitMessage
    }

    fn check(&self) -> Result<(), Status> {
        ensure(self.topic_id.is_some(), Status::InvalidTopicId)?;
        ensure(!self.message.is_empty(), Status::InvalidTopicMessage)
    }

    fn price(&self, state: &State) -> Tinycents {
        match state.live_topic(self.topic_id.as_ref()) {
            Ok((_, topic)) if !topic.custom_fees.is_empty() => 499_000_000,
            _ => 700_000 + fees::extra(6_800, self.message.len(), 100),
        }
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        signers
            .state
            .live_topic(self.topic_id.as_ref())?
            .1
            .submit_key
            .iter()
            .for_each(|key| signers.key(key));
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        ensure(self.message.len() <= Submission::CHUNK_BYTES, Status::MessageSizeTooLarge)?;
        let (id, topic) = cx.state.live_topic(self.topic_id.as_ref())?;
        let chunk =
            self.chunk_info.as_ref().map(|info| checked_chunk(info, cx.tx.id)).transpose()?;
        let due = fees_due(cx, topic)?;
        check_limits(cx, &due)?;
        for (collector, FixedFee { amount, token }) in due {
            let mut moves = Moves::default();
            moves.send(token, cx.payer, collector, amount)?;
            moves.transfer(cx)?;
            cx.record.assessed_fees.push(AssessedFee {
                amount,
                token,
                collector,
                payers: vec![cx.payer],
            });
        }

        let topic = cx.state.topic_mut(id);
        topic.sequence += 1;
        let (sequence, bytes) = (topic.sequence, self.message[..].into());
        let mut entry = TopicEntry {
            sequence,
            payer: cx.payer,
            consensus: cx.now,
            bytes,
            chunk,
            running_hash: [0; 48],
        };
        entry.running_hash = entry.hash_after(&topic.running_hash, id);
        topic.running_hash = entry.running_hash;
        cx.record.message = Some(Arc::new(TopicMessage { topic: id, entry }));
        Ok(())
    }
}

fn checked_chunk(info: &ConsensusMessageChunkInfo, own: TransactionId) -> Result<Chunk, Status> {
    ensure((1..=info.total).contains(&info.number), Status::InvalidChunkNumber)?;
    let first = info.initial_transaction_id.as_ref().and_then(TransactionId::from_proto);
    let first =
        first.filter(|first| first.payer == own.payer && (info.number > 1 || *first == own));
    Ok(Chunk {
        first: first.ok_or(Status::InvalidChunkTransactionId)?,
        number: info.number,
        total: info.total,
    })
}

/// The fees that the payer owes, each with its collector.
fn fees_due(cx: &Context, topic: &Topic) -> Result<Vec<(AccountId, FixedFee)>, Status> {
    let mut due = Vec::new();
    if topic
        .fee_exempt_keys
        .iter()
        .any(|key| is_satisfied(key, &|key| cx.tx.signatures.signed_by(key)))
    {
        return Ok(due);
    }
    for (collector, fee) in
        topic.custom_fees.iter().filter_map(|fee| Some((fee.collector, fee.fixed()?)))
    {
        let token = fee
            .token
            .map(|token| cx.state.usable(token).or(Err(Status::InvalidTokenIdInCustomFees)))
            .transpose()?;
        if collector != cx.payer && token.is_none_or(|token| token.treasury != cx.payer) {
            due.push((collector, fee));
        }
    }
    Ok(due)
}

/// Without any limits, the payer accepts any fee.
fn check_limits(cx: &Context, due: &[(AccountId, FixedFee)]) -> Result<(), Status> {
    let limits = &cx.tx.body.max_custom_fees;
    let mut totals: BTreeMap<Option<TokenId>, i128> = BTreeMap::new();
    due.iter()
        .filter(|_| !limits.is_empty())
        .for_each(|(_, fee)| *totals.entry(fee.token).or_default() += i128::from(fee.amount));
    let own =
        limits.iter().find(|limit| cx.state.resolve(limit.account_id.as_ref()) == Some(cx.payer));
    totals.into_iter().rev().try_for_each(|(token, total)| {
        let limit = own.and_then(|own| {
            own.fees.iter().find(|fee| fee.denominating_token_id == token.map(TokenId::to_proto))
        });
        ensure(
            i128::from(limit.ok_or(Status::NoValidMaxCustomFee)?.amount) >= total,
            Status::MaxCustomFeeLimitExceeded,
        )
    })
}
