//! `/accounts` and `/balances`.

use assay_chain::State;
use assay_chain::state::{ALL, Account, Role, Stake};
use assay_ledger::AccountId;
use data_encoding::BASE32_NOPAD;
use serde_json::{Value, json};

use super::params::{self, Order, Ranges};
use super::{Failure, Request, spell, transactions};

/// How many of an account's tokens are shown when it is alone, and in a list.
const ACCOUNT_TOKENS: usize = 1000;
const BALANCE_TOKENS: usize = 50;

fn token_balances(state: &State, id: AccountId, most: usize) -> Value {
    let relations = state.relations_of(id, ALL).take(most);
    relations.map(|(token, it)| json!({ "token_id": token, "balance": it.balance })).collect()
}

fn row(state: &State, id: AccountId, account: &Account, most_tokens: usize) -> Value {
    let (staked_account, staked_node, staked_since) = match account.stake {
        Some((Stake::Account(target), _)) => (Some(target), None, None),
        Some((Stake::Node(node), since)) => (None, Some(node), Some(since)),
        None => (None, None, None),
    };
    json!({
        "account": id,
        "alias": account.alias.map(|alias| BASE32_NOPAD.encode(&alias.to_bytes())),
        "auto_renew_period": account.auto_renew_period.as_secs(),
        "balance": {
            "balance": account.balance.0,
            "timestamp": account.balance_changed,
            "tokens": token_balances(state, id, most_tokens),
        },
        "created_timestamp": account.created,
        "decline_reward": account.decline_reward,
        "deleted": account.deleted,
        "ethereum_nonce": account.nonce,
        "evm_address": account.evm_address(id),
        "expiry_timestamp": account.expiry,
        "key": spell::key(account.key.as_deref()),
        "max_automatic_token_associations": account.max_auto_associations,
        "memo": account.memo,
        "pending_reward": 0,
        "receiver_sig_required": account.receiver_sig_required,
        "staked_account_id": staked_account,
        "staked_node_id": staked_node,
        "stake_period_start": staked_since,
    })
}

pub(super) fn one(request: &mut Request) -> Result<Value, Failure> {
    let with_transactions = request.params.flag("transactions").unwrap_or(true);
    let mut filter = transactions::Filter::of_account_route(&mut request.params);
    request.params.finish()?;
    let (id, state) = (request.account()?, request.chain.state());
    let mut body = row(state, id, state.account(id).ok_or(Failure::NotFound)?, ACCOUNT_TOKENS);

    filter.accounts = Ranges(vec![id.0..=id.0]);
    let rows = if with_transactions { filter.rows(request.chain.history()) } else { Vec::new() };
    body["transactions"] = rows.iter().map(|record| transactions::row(record)).collect();
    // The next page would need the account as it was at a past time, which this route refuses.
    body["links"] = match rows.last().filter(|_| rows.len() == filter.page.limit) {
        Some(last) => json!({ "next": filter.link_past(id, last.consensus) }),
        None => json!({ "next": null }),
    };
    Ok(body)
}

/// A page of accounts as `{ name: [row], links }`.
fn page_of(
    request: &mut Request,
    name: &str,
    order: Order,
    row: impl Fn(&State, AccountId, &Account) -> Value,
) -> Result<Value, Failure> {
    let (state, params) = (request.chain.state(), &mut request.params);
    // An alias that names nothing matches nothing, like 0.0.0.
    let ids = params
        .ranges("account.id", |text| Some(params::account(state, text)?.unwrap_or_default().0));
    let (balances, key, page) = (
        params.number_set("account.balance"),
        params.public_key("account.publickey"),
        params.page(order),
    );
    params.finish()?;
    let matches = |(_, it): &(AccountId, &Account)| balances.contains(it.balance.0.unsigned_abs());
    let rows = match key {
        Some(key) => {
            let with_key = state.accounts_with_key(key).filter(|id| ids.contains(id.0));
            page.take(with_key.filter_map(|id| Some((id, state.account(id)?))).filter(matches))
        }
        None => page.take(ids.rows(|ids| state.accounts(ids)).filter(matches)),
    };
    let links = request.params.links(page, &rows, |(id, _)| vec![("account.id", id.to_string())]);
    let rows: Value = rows.iter().map(|&(id, account)| row(state, id, account)).collect();
    Ok(json!({ name: rows, "links": links }))
}

pub(super) fn list(request: &mut Request) -> Result<Value, Failure> {
    let with_balance = request.params.flag("balance").unwrap_or(true);
    page_of(request, "accounts", Order::Ascending, |state, id, account| {
        let mut row = row(state, id, account, BALANCE_TOKENS);
        row["balance"] = if with_balance { row["balance"].take() } else { Value::Null };
        row
    })
}

pub(super) fn balances(request: &mut Request) -> Result<Value, Failure> {
    let mut body = page_of(request, "balances", Order::Descending, |state, id, account| {
        let tokens = token_balances(state, id, BALANCE_TOKENS);
        json!({ "account": id, "balance": account.balance.0, "tokens": tokens })
    })?;
    body["timestamp"] = json!(request.chain.history().latest_time());
    Ok(body)
}

pub(super) fn tokens(request: &mut Request) -> Result<Value, Failure> {
    let (ids, page) = (request.params.id_set("token.id"), request.params.page(Order::Ascending));
    request.params.finish()?;
    let (id, state) = (request.account()?, request.chain.state());
    state.account(id).ok_or(Failure::NotFound)?;

    let rows = page.take(ids.rows(|ids| state.relations_of(id, ids)));
    let links = request.params.links(page, &rows, |(id, _)| vec![("token.id", id.to_string())]);
    let status =
        |has_key: bool, status: &'static str| if has_key { status } else { "NOT_APPLICABLE" };
    let rows = rows.iter().filter_map(|&(id, relation)| {
        let token = state.token(id)?;
        let frozen = if relation.frozen { "FROZEN" } else { "UNFROZEN" };
        let kyc = if relation.kyc_granted { "GRANTED" } else { "REVOKED" };
        Some(json!({
            "automatic_association": relation.automatic,
            "balance": relation.balance,
            "created_timestamp": relation.created,
            "decimals": token.decimals,
            "freeze_status": status(token.keys[Role::Freeze].is_some(), frozen),
            "kyc_status": status(token.keys[Role::Kyc].is_some(), kyc),
            "token_id": id,
        }))
    });
    Ok(json!({ "tokens": rows.collect::<Value>(), "links": links }))
}

/// This network pays no staking rewards.
pub(super) fn rewards(request: &mut Request) -> Result<Value, Failure> {
    _ = (request.params.page(Order::Descending), request.params.times());
    request.params.finish()?;
    request.chain.state().account(request.account()?).ok_or(Failure::NotFound)?;
    Ok(json!({ "rewards": [], "links": { "next": null } }))
}
