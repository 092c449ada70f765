//! Creating, changing and deleting topics.

mod message;

use assay_ledger::proto::{
    self, ConsensusCreateTopicTransactionBody, ConsensusDeleteTopicTransactionBody,
    ConsensusUpdateTopicTransactionBody,
};
use assay_ledger::{AccountId, Status, TopicId, TransactionKind};

use super::{MAX_ITEMS, auto_renew_account, numbered};
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::signers::Signers;
use crate::state::{CustomFee, FeeKind, FixedFee, Topic};
use crate::{State, validate};

impl Handler for ConsensusCreateTopicTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::ConsensusCreateTopic
    }

    fn check(&self) -> Result<(), Status> {
        check_exempt_keys_differ(&self.fee_exempt_key_list)
    }

    fn price(&self, _: &State) -> Tinycents {
        let keys = [&self.admin_key, &self.submit_key, &self.fee_schedule_key]
            .into_iter()
            .flatten()
            .chain(&self.fee_exempt_key_list);
        let custom_fees = if self.custom_fees.is_empty() { 0 } else { 19_900_000_000 };
        99_000_000 + custom_fees + fees::extra(fees::PER_KEY, validate::count_keys(keys), 0)
    }

    fn creates_entities(&self) -> bool {
        true
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        if let Some(key) = &self.admin_key {
            ensure(validate::is_valid_key(key), Status::BadEncoding)?;
            signers.key(key);
        }
        self.auto_renew_account
            .iter()
            .try_for_each(|id| signers.account(numbered(Some(id)), Status::InvalidAutorenewAccount))
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        for key in self.admin_key.iter().chain(&self.submit_key) {
            ensure(validate::is_valid_key(key) && validate::is_shallow(key), Status::BadEncoding)?;
        }
        ensure(
            self.fee_schedule_key.iter().all(validate::is_valid_key),
            Status::InvalidCustomFeeScheduleKey,
        )?;
        check_exempt_keys(&self.fee_exempt_key_list)?;
        let custom_fees = checked_fees(cx.state, &self.custom_fees)?;
        validate::memo(&self.memo)?;
        let auto_renew_account = auto_renew_account(cx.state, self.auto_renew_account.as_ref())?;
        let auto_renew_period = validate::auto_renew_period(self.auto_renew_period)
            .ok_or(Status::AutorenewDurationNotInRange)?;

        let id = TopicId(cx.state.take_number());
        let topic = Topic {
            memo: self.memo.clone(),
            admin_key: self.admin_key.clone(),
            submit_key: self.submit_key.clone(),
            fee_schedule_key: self.fee_schedule_key.clone(),
            fee_exempt_keys: self.fee_exempt_key_list.clone(),
            custom_fees,
            auto_renew_account,
            auto_renew_period,
            expiry: cx.now + auto_renew_period,
            created: cx.now,
            modified: cx.now,
            deleted: false,
            sequence: 0,
            running_hash: [0; 48],
        };
        cx.state.put_topic(id, topic);
        cx.record.receipt.topic = Some(id);
        cx.record.entity = Some(id.0);
        Ok(())
    }
}

impl Handler for ConsensusUpdateTopicTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::ConsensusUpdateTopic
    }

    fn check(&self) -> Result<(), Status> {
        ensure(self.topic_id.is_some(), Status::InvalidTopicId)?;
        self.fee_exempt_key_list.iter().try_for_each(|list| check_exempt_keys_differ(&list.keys))
    }

    fn price(&self, _: &State) -> Tinycents {
        let exempt = self.fee_exempt_key_list.iter().flat_map(|list| &list.keys);
        let keys = [&self.admin_key, &self.submit_key, &self.fee_schedule_key]
            .into_iter()
            .flatten()
            .chain(exempt);
        1_200_000 + fees::extra(fees::PER_KEY, validate::count_keys(keys), 1)
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        let (_, topic) = signers.state.live_topic(self.topic_id.as_ref())?;
        // Anyone may pay to keep a topic alive.
        let expiry_alone = Self {
            topic_id: self.topic_id,
            expiration_time: self.expiration_time,
            ..Self::default()
        };
        if self.expiration_time.is_some() && *self == expiry_alone {
            return Ok(());
        }
        signers.key(topic.admin_key.as_ref().ok_or(Status::Unauthorized)?);
        self.admin_key.iter().for_each(|key| signers.key(key));
        if let Some(id) = self.auto_renew_account.as_ref().filter(|id| !clears_account(id)) {
            signers.account(numbered(Some(id)), Status::InvalidAutorenewAccount)?;
        }
        if self.custom_fees.is_some() {
            signers.key(topic.fee_schedule_key.as_ref().ok_or(Status::FeeScheduleKeyNotSet)?);
        }
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let (id, old) = cx.state.live_topic(self.topic_id.as_ref())?;
        let mut topic = Topic { modified: cx.now, ..old.clone() };
        if let Some(account) = &self.auto_renew_account {
            topic.auto_renew_account =
                auto_renew_account(cx.state, Some(account).filter(|id| !clears_account(id)))?;
        }
        if let Some(key) = &self.admin_key {
            topic.admin_key = validate::optional_key(key, Status::BadEncoding)?;
            ensure(
                topic.admin_key.is_some() || topic.auto_renew_account.is_none(),
                Status::AutorenewAccountNotAllowed,
            )?;
        }
        if let Some(key) = &self.submit_key {
            topic.submit_key = validate::optional_key(key, Status::BadEncoding)?;
        }
        if let Some(memo) = &self.memo {
            validate::memo(memo).map(|()| topic.memo.clone_from(memo))?;
        }
        if let Some(key) = &self.fee_schedule_key {
            ensure(old.fee_schedule_key.is_some(), Status::FeeScheduleKeyCannotBeUpdated)?;
            topic.fee_schedule_key =
                validate::optional_key(key, Status::InvalidCustomFeeScheduleKey)?;
        }
        if let Some(list) = &self.fee_exempt_key_list {
            check_exempt_keys(&list.keys).map(|()| topic.fee_exempt_keys.clone_from(&list.keys))?;
        }
        if let Some(list) = &self.custom_fees {
            topic.custom_fees = checked_fees(cx.state, &list.fees)?;
        }
        topic.auto_renew_period =
            validate::new_period(self.auto_renew_period)?.unwrap_or(old.auto_renew_period);
        if let Some(time) = self.expiration_time {
            topic.expiry = validate::expiry(cx, time, Some(old.expiry))?;
        }
        cx.state.put_topic(id, topic);
        Ok(())
    }
}

impl Handler for ConsensusDeleteTopicTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::ConsensusDeleteTopic
    }

    fn check(&self) -> Result<(), Status> {
        ensure(self.topic_id.is_some(), Status::InvalidTopicId)
    }

    fn price(&self, _: &State) -> Tinycents {
        49_000_000
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        let (_, topic) = signers.state.live_topic(self.topic_id.as_ref())?;
        signers.key(topic.admin_key.as_ref().ok_or(Status::Unauthorized)?);
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let (id, _) = cx.state.live_topic(self.topic_id.as_ref())?;
        let topic = cx.state.topic_mut(id);
        (topic.deleted, topic.modified) = (true, cx.now);
        Ok(())
    }
}

fn clears_account(id: &proto::AccountId) -> bool {
    id.account.is_none() || numbered(Some(id)) == Some(AccountId(0))
}

fn check_exempt_keys_differ(keys: &[proto::Key]) -> Result<(), Status> {
    ensure(
        validate::all_distinct(keys.iter().map(prost::Message::encode_to_vec)),
        Status::FeeExemptKeyListContainsDuplicatedKeys,
    )
}

fn check_exempt_keys(keys: &[proto::Key]) -> Result<(), Status> {
    ensure(keys.len() <= MAX_ITEMS, Status::MaxEntriesForFeeExemptKeyListExceeded)?;
    ensure(keys.iter().all(validate::is_valid_key), Status::InvalidKeyInFeeExemptKeyList)
}

fn checked_fees(state: &State, fees: &[proto::FixedCustomFee]) -> Result<Vec<CustomFee>, Status> {
    ensure(fees.len() <= MAX_ITEMS, Status::CustomFeesListTooLong)?;
    let check = |fee: &proto::FixedCustomFee| {
        let collector = state
            .resolve(fee.fee_collector_account_id.as_ref())
            .ok_or(Status::InvalidCustomFeeCollector)?;
        state.usable_account(collector)?;
        let proto::FixedFee { amount, denominating_token_id } =
            fee.fixed_fee.ok_or(Status::CustomFeeNotFullySpecified)?;
        ensure(amount > 0, Status::CustomFeeMustBePositive)?;
        let token = denominating_token_id.map(|id| {
            let (id, token) = super::token::denomination(state, &id, collector)?;
            ensure(
                token.max_supply == 0 || amount <= token.max_supply,
                Status::AmountExceedsTokenMaxSupply,
            )?;
            state.open_relation(collector, id).map(|_| id)
        });
        Ok(CustomFee {
            collector,
            all_collectors_exempt: false,
            kind: FeeKind::Fixed(FixedFee { amount, token: token.transpose()? }),
        })
    };
    fees.iter().map(check).collect()
}
