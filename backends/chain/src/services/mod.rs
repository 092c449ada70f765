//! The rules of each HAPI service, as implementations of `Handler` on its transaction bodies.

pub(crate) mod account;
mod airdrop;
mod contract;
mod token;
mod topic;
pub(crate) mod transfer;

use assay_ledger::{AccountId, Status, proto};

use crate::context::Context;

/// The number in an id. Only transfers and airdrops take an alias in its place.
fn numbered(id: Option<&proto::AccountId>) -> Option<AccountId> {
    id.and_then(AccountId::from_proto)
}

/// The account that pays a new entity's rent, if one is named.
fn auto_renew_account(
    cx: &Context,
    id: Option<&proto::AccountId>,
) -> Result<Option<AccountId>, Status> {
    let usable = |id| numbered(Some(id)).filter(|&id| cx.state.usable_account(id).is_ok());
    id.map(|id| usable(id).ok_or(Status::InvalidAutorenewAccount)).transpose()
}
