//! Topics and their messages.

use std::sync::Arc;

use assay_ledger::proto::{
    ConsensusCreateTopicTransactionBody, ConsensusMessageChunkInfo,
    ConsensusSubmitMessageTransactionBody,
};
use assay_ledger::{Chunk, Status, Submission, Timestamp, TopicEntry, TopicId, TransactionId};
use sha2::{Digest, Sha384};

use super::numbered;
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::signers::Signers;
use crate::state::Topic;
use crate::{State, TopicMessage, validate};

impl Handler for ConsensusCreateTopicTransactionBody {
    fn name(&self) -> &'static str {
        "CONSENSUSCREATETOPIC"
    }

    fn check(&self) -> Result<(), Status> {
        let is_free = self.custom_fees.is_empty()
            && self.fee_schedule_key.is_none()
            && self.fee_exempt_key_list.is_empty();
        ensure(is_free, Status::NotSupported)
    }

    fn price(&self, _: &State) -> Tinycents {
        let keys = validate::count_keys(self.admin_key.iter().chain(&self.submit_key));
        99_000_000 + fees::extra(fees::PER_KEY, keys, 0)
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        if let Some(key) = &self.admin_key {
            ensure(validate::is_valid_key(key), Status::BadEncoding)?;
            signers.key(key);
        }
        self.auto_renew_account.iter().try_for_each(|account| {
            signers.account(numbered(Some(account)), Status::InvalidAutorenewAccount)
        })
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        for key in self.admin_key.iter().chain(&self.submit_key) {
            ensure(validate::is_valid_key(key) && validate::is_shallow(key), Status::BadEncoding)?;
        }
        validate::memo(&self.memo)?;
        let auto_renew_account = super::auto_renew_account(cx, self.auto_renew_account.as_ref())?;
        let auto_renew_period = validate::auto_renew_period(self.auto_renew_period)
            .ok_or(Status::AutorenewDurationNotInRange)?;

        let id = cx.state.add_topic(Topic {
            memo: self.memo.clone(),
            admin_key: self.admin_key.clone(),
            submit_key: self.submit_key.clone(),
            auto_renew_account,
            auto_renew_period,
            created: cx.now,
            sequence: 0,
            running_hash: [0; 48],
        });
        cx.record.receipt.topic = Some(id);
        cx.record.entity = Some(id.0);
        Ok(())
    }
}

impl Handler for ConsensusSubmitMessageTransactionBody {
    fn name(&self) -> &'static str {
        "CONSENSUSSUBMITMESSAGE"
    }

    fn check(&self) -> Result<(), Status> {
        ensure(self.topic_id.is_some(), Status::InvalidTopicId)?;
        ensure(!self.message.is_empty(), Status::InvalidTopicMessage)
    }

    fn price(&self, _: &State) -> Tinycents {
        700_000 + fees::extra(6_800, self.message.len(), 100)
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        let topic = signers.state.topic(topic_of(self)?).ok_or(Status::InvalidTopicId)?;
        topic.submit_key.iter().for_each(|key| signers.key(key));
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        ensure(self.message.len() <= Submission::CHUNK_BYTES, Status::MessageSizeTooLarge)?;
        let id = topic_of(self)?;
        let topic = cx.state.topic_mut(id).ok_or(Status::InvalidTopicId)?;
        let chunk =
            self.chunk_info.as_ref().map(|info| checked_chunk(info, cx.tx.id)).transpose()?;

        topic.sequence += 1;
        let bytes = self.message.as_slice().into();
        let entry = TopicEntry { sequence: topic.sequence, payer: cx.payer, bytes, chunk };
        topic.running_hash = running_hash(&topic.running_hash, id, &entry, cx.now);
        let running_hash = topic.running_hash;
        cx.record.message =
            Some(Arc::new(TopicMessage { topic: id, entry, consensus: cx.now, running_hash }));
        cx.record.entity = Some(id.0);
        Ok(())
    }
}

fn topic_of(op: &ConsensusSubmitMessageTransactionBody) -> Result<TopicId, Status> {
    op.topic_id.as_ref().and_then(TopicId::from_proto).ok_or(Status::InvalidTopicId)
}

fn checked_chunk(info: &ConsensusMessageChunkInfo, own: TransactionId) -> Result<Chunk, Status> {
    ensure((1..=info.total).contains(&info.number), Status::InvalidChunkNumber)?;
    let first = info.initial_transaction_id.as_ref().and_then(TransactionId::from_proto);
    let first =
        first.filter(|first| first.payer == own.payer && (info.number > 1 || *first == own));
    let first = first.ok_or(Status::InvalidChunkTransactionId)?;
    Ok(Chunk { first, number: info.number, total: info.total })
}

/// Version 3 of the running hash. The consensus node writes the fields through Java's object
/// serialisation, so its framing is hashed too.
fn running_hash(
    previous: &[u8; 48],
    topic: TopicId,
    entry: &TopicEntry,
    at: Timestamp,
) -> [u8; 48] {
    const FIRST_BYTE_ARRAY: &[u8] =
        b"\xac\xed\x00\x05\x75\x72\x00\x02[B\xac\xf3\x17\xf8\x06\x08\x54\xe0\x02\x00\x00\x78\x70\x00\x00\x00\x30";
    const BLOCK_OF_NUMBERS: &[u8] = b"\x77\x4c";
    const SECOND_BYTE_ARRAY: &[u8] = b"\x75\x71\x00\x7e\x00\x00\x00\x00\x00\x30";

    let mut hash = Sha384::new_with_prefix(FIRST_BYTE_ARRAY);
    hash.update(previous);
    hash.update(BLOCK_OF_NUMBERS);
    for number in [3, 0, 0, entry.payer.0, 0, 0, topic.0, at.seconds()] {
        hash.update(number.to_be_bytes());
    }
    hash.update(at.nanos().to_be_bytes());
    hash.update(entry.sequence.to_be_bytes());
    hash.update(SECOND_BYTE_ARRAY);
    hash.update(Sha384::digest(&entry.bytes));
    hash.finalize().into()
}

#[cfg(test)]
mod tests {
    use assay_ledger::AccountId;

    use super::*;

    #[test]
    fn the_running_hash_matches_one_that_a_public_network_made() {
        let bytes = b"\x00\x00\x01\x7e\x54\x9d\xf5\x16_New message_1"[..].into();
        let entry = TopicEntry { sequence: 1, payer: AccountId(950), bytes, chunk: None };
        let hash = running_hash(&[0; 48], TopicId(642393), &entry, Timestamp(1642097145865478140));
        assert_eq!(
            hex::encode(hash),
            "9ee63b780b93e7dc95e31d18cca837f28b2e8d02fa6cdbc13117a1df08c111bd26ba94d62b4f4c759dc4df58a2cd307d"
        );
    }
}
