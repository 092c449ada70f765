//! The token service, apart from transfers and airdrops.

mod association;
mod control;
mod create;
mod fee_schedule;
mod supply;
mod update;

use assay_ledger::{Status, proto};

pub(super) use self::fee_schedule::denomination;
use crate::handler::ensure;

/// The keys that a creation or an update gives, in the order that a node checks an update's.
macro_rules! given_keys {
    ($op:expr) => {{
        use $crate::state::Role::*;
        let keys = [
            (Admin, &$op.admin_key),
            (FeeSchedule, &$op.fee_schedule_key),
            (Supply, &$op.supply_key),
            (Wipe, &$op.wipe_key),
            (Pause, &$op.pause_key),
            (Freeze, &$op.freeze_key),
            (Kyc, &$op.kyc_key),
            (Metadata, &$op.metadata_key),
        ];
        keys.into_iter().filter_map(|(role, key)| Some((role, key.as_ref()?)))
    }};
}
use given_keys;

fn names_token(token: Option<proto::TokenId>) -> Result<(), Status> {
    ensure(token.is_some(), Status::InvalidTokenId)
}

pub(super) fn check_nft_id(nft: &proto::NftId) -> Result<(), Status> {
    ensure(nft.token_id.is_some(), Status::InvalidNftId)?;
    ensure(nft.serial_number > 0, Status::InvalidTokenNftSerialNumber)
}
