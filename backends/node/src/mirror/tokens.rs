//! `/tokens`.

use assay_ledger::TokenId;
use serde_json::{Value, json};

use super::params::{Order, entity_number};
use super::{Failure, Request, spell};

fn named(request: &Request) -> Result<TokenId, Failure> {
    entity_number(&request.id).map(TokenId).ok_or(Failure::invalid("tokenid"))
}

pub(super) fn one(request: &mut Request) -> Result<Value, Failure> {
    request.params.finish()?;
    let id = named(request)?;
    let token = request.chain.state().token(id).ok_or(Failure::NotFound)?;
    let keys = &token.keys;
    Ok(json!({
        "admin_key": spell::key(keys.admin.as_ref()),
        "auto_renew_account": token.auto_renew_account,
        "auto_renew_period": token.auto_renew_period.map(|period| period.as_secs()),
        "created_timestamp": token.created,
        "custom_fees": { "created_timestamp": token.created, "fixed_fees": [], "fractional_fees": [] },
        "decimals": token.decimals.to_string(),
        "deleted": false,
        "expiry_timestamp": token.expiry.0,
        "fee_schedule_key": spell::key(keys.fee_schedule.as_ref()),
        "freeze_default": token.freeze_default,
        "freeze_key": spell::key(keys.freeze.as_ref()),
        "initial_supply": token.initial_supply.to_string(),
        "kyc_key": spell::key(keys.kyc.as_ref()),
        "max_supply": token.max_supply.to_string(),
        "memo": token.memo,
        "metadata": spell::base64(&token.metadata),
        "metadata_key": spell::key(keys.metadata.as_ref()),
        "modified_timestamp": token.created,
        "name": token.name,
        "pause_key": spell::key(keys.pause.as_ref()),
        "pause_status": if keys.pause.is_some() { "UNPAUSED" } else { "NOT_APPLICABLE" },
        "supply_key": spell::key(keys.supply.as_ref()),
        "supply_type": if token.max_supply == 0 { "INFINITE" } else { "FINITE" },
        "symbol": token.symbol,
        "token_id": id,
        "total_supply": token.total_supply.to_string(),
        "treasury_account_id": token.treasury,
        "type": "FUNGIBLE_COMMON",
        "wipe_key": spell::key(keys.wipe.as_ref()),
    }))
}

pub(super) fn balances(request: &mut Request) -> Result<Value, Failure> {
    let (ids, page) = (request.params.ids("account.id"), request.params.page(Order::Descending));
    let balances = request.params.range("account.balance", |text| text.parse().ok());
    request.params.finish()?;
    let (id, state) = (named(request)?, request.chain.state());

    let holders = state.holders_of(id, ids);
    let rows = page.take(holders.filter(|(_, it)| balances.contains(&it.balance.unsigned_abs())));
    let links = request.params.links(page, &rows, |(id, _)| vec![("account.id", id.to_string())]);
    let decimals = state.token(id).map(|token| token.decimals);
    let rows = rows.iter().map(|(account, relation)| {
        json!({ "account": account, "balance": relation.balance, "decimals": decimals })
    });
    let timestamp = request.chain.history().latest_time();
    Ok(json!({ "timestamp": timestamp, "balances": rows.collect::<Value>(), "links": links }))
}
