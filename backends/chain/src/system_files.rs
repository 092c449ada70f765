//! The files through which a network describes itself to SDKs.

use std::time::Duration;

use assay_ledger::{ExchangeRate, FileId, Timestamp, proto};
use prost::Message;

use crate::state::File;
use crate::{NODE, State, genesis};

pub const ADDRESS_BOOK: FileId = FileId(101);
pub const NODE_DETAILS: FileId = FileId(102);
const FEE_SCHEDULE: FileId = FileId(111);
pub(crate) const EXCHANGE_RATES: FileId = FileId(112);
/// The network's properties, API permissions and throttles. This chain's cannot be set, so they are empty.
const SETTINGS: [FileId; 3] = [FileId(121), FileId(122), FileId(123)];
pub(crate) const LAST_SYSTEM_FILE: FileId = FileId(1000);

/// 2100-01-01: the local prices do not change by themselves.
pub const PRICES_EXPIRE: i64 = 4_102_444_800;

pub(crate) fn create(state: &mut State, now: Timestamp) {
    set_address_book(
        state,
        proto::ServiceEndpoint {
            ip_address_v4: vec![127, 0, 0, 1],
            port: 50211,
            ..Default::default()
        },
        now,
    );
    set_rate(state, state.rate, now);
    // This file's format cannot express today's prices, so it lists none.
    let schedule = Some(proto::FeeSchedule {
        expiry_time: Some(proto::TimestampSeconds { seconds: PRICES_EXPIRE }),
        ..Default::default()
    });
    let schedules = proto::CurrentAndNextFeeSchedule {
        current_fee_schedule: schedule.clone(),
        next_fee_schedule: schedule,
    };
    put(state, FEE_SCHEDULE, schedules.encode_to_vec(), now);
    SETTINGS.into_iter().for_each(|id| put(state, id, Vec::new(), now));
}

pub(crate) fn set_address_book(
    state: &mut State,
    endpoint: proto::ServiceEndpoint,
    now: Timestamp,
) {
    let node = proto::NodeAddress {
        node_account_id: Some(NODE.to_proto()),
        service_endpoint: vec![endpoint],
        description: "assay node".to_owned(),
        ..Default::default()
    };
    let book = proto::NodeAddressBook { node_address: vec![node] }.encode_to_vec();
    [ADDRESS_BOOK, NODE_DETAILS].into_iter().for_each(|id| put(state, id, book.clone(), now));
}

pub(crate) fn set_rate(state: &mut State, rate: ExchangeRate, now: Timestamp) {
    state.rate = rate;
    put(state, EXCHANGE_RATES, rate_set(rate).encode_to_vec(), now);
}

pub fn rate_set(rate: ExchangeRate) -> proto::ExchangeRateSet {
    let rate = Some(proto::ExchangeRate {
        hbar_equiv: rate.hbar as i32,
        cent_equiv: rate.cents as i32,
        expiration_time: Some(proto::TimestampSeconds { seconds: PRICES_EXPIRE }),
    });
    proto::ExchangeRateSet { current_rate: rate, next_rate: rate }
}

/// The current rate in the contents of the exchange rate file, if it is usable.
pub(crate) fn read_rate(contents: &[u8]) -> Option<ExchangeRate> {
    let rate = proto::ExchangeRateSet::decode(contents).ok()?.current_rate?;
    let positive = |number: i32| u32::try_from(number).ok().filter(|number| *number > 0);
    Some(ExchangeRate { hbar: positive(rate.hbar_equiv)?, cents: positive(rate.cent_equiv)? })
}

fn put(state: &mut State, id: FileId, contents: Vec<u8>, now: Timestamp) {
    let keys = vec![genesis::TREASURY.public_key().to_proto()];
    let expiry = now + Duration::from_secs(7_776_000);
    state.put_file(
        id,
        File { contents: contents.into(), keys, memo: String::new(), expiry, deleted: false },
    );
}
