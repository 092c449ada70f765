//! `/accounts` and `/balances`.

use std::ops::RangeInclusive;

use assay_chain::State;
use assay_chain::state::{ALL, Account, Airdrop, AirdropId, Alias};
use assay_ledger::{AccountId, Address};
use data_encoding::BASE32_NOPAD;
use serde_json::{Value, json};

use super::params::{Order, entity_number};
use super::{Failure, Request, spell, transactions};

/// How many of an account's tokens `/accounts` lists, and how many `/balances` does.
const ACCOUNT_TOKENS: usize = 1000;
const BALANCE_TOKENS: usize = 50;

/// The account that the path names by id, EVM address or base32 alias. An id need not exist.
fn named(request: &Request) -> Result<AccountId, Failure> {
    if let Some(number) = entity_number(&request.id).filter(|_| request.id.len() < 40) {
        return Ok(AccountId(number));
    }
    let text = request.id.strip_prefix("0.0.").unwrap_or(&request.id);
    let alias = || Alias::from_bytes(&BASE32_NOPAD.decode(text.as_bytes()).ok()?);
    let alias = text.parse::<Address>().ok().map(Alias::Evm).or_else(alias);
    let alias = alias.ok_or(Failure::invalid("idOrAliasOrEvmAddress"))?;
    request.chain.state().aliased(alias).ok_or(Failure::NotFound)
}

fn token_balances(state: &State, id: AccountId, most: usize) -> Value {
    let relations = state.relations_of(id, ALL).take(most);
    relations.map(|(token, it)| json!({ "token_id": token, "balance": it.balance })).collect()
}

fn row(state: &State, id: AccountId, account: &Account) -> Value {
    json!({
        "account": id,
        "alias": account.alias.map(|alias| BASE32_NOPAD.encode(&alias.to_bytes())),
        "auto_renew_period": account.auto_renew_period.as_secs(),
        "balance": {
            "balance": account.balance.0,
            "timestamp": account.balance_changed,
            "tokens": token_balances(state, id, ACCOUNT_TOKENS),
        },
        "created_timestamp": account.created,
        "decline_reward": account.decline_reward,
        "deleted": account.deleted,
        "ethereum_nonce": account.nonce,
        "evm_address": account.evm_address(id),
        "expiry_timestamp": account.created + account.auto_renew_period,
        "key": spell::key(account.key.as_deref()),
        "max_automatic_token_associations": account.max_auto_associations,
        "memo": account.memo,
        "pending_reward": 0,
        "receiver_sig_required": account.receiver_sig_required,
        "staked_account_id": null,
        "staked_node_id": null,
        "stake_period_start": null,
    })
}

pub(super) fn one(request: &mut Request) -> Result<Value, Failure> {
    let with_transactions = request.params.flag("transactions").unwrap_or(true);
    let mut filter = transactions::Filter::of_account_route(&mut request.params);
    request.params.finish()?;
    let (id, state) = (named(request)?, request.chain.state());
    let mut body = row(state, id, state.account(id).ok_or(Failure::NotFound)?);

    filter.account = Some(id);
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
    let (ids, page) =
        (request.params.ranges("account.id", entity_number), request.params.page(order));
    let balances = request.params.range("account.balance", |text| text.parse().ok());
    request.params.finish()?;
    let state = request.chain.state();
    let matches = |(_, it): &(AccountId, &Account)| balances.contains(&it.balance.0.unsigned_abs());
    let rows = page.take(ids.into_iter().flat_map(|ids| state.accounts(ids)).filter(matches));
    let links = request.params.links(page, &rows, |(id, _)| vec![("account.id", id.to_string())]);
    let rows: Value = rows.iter().map(|&(id, account)| row(state, id, account)).collect();
    Ok(json!({ name: rows, "links": links }))
}

pub(super) fn list(request: &mut Request) -> Result<Value, Failure> {
    page_of(request, "accounts", Order::Ascending, row)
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
    let (ids, page) = (request.params.ids("token.id"), request.params.page(Order::Ascending));
    request.params.finish()?;
    let (id, state) = (named(request)?, request.chain.state());
    state.account(id).ok_or(Failure::NotFound)?;

    let rows = page.take(state.relations_of(id, ids));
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
            "freeze_status": status(token.keys.freeze.is_some(), frozen),
            "kyc_status": status(token.keys.kyc.is_some(), kyc),
            "token_id": id,
        }))
    });
    Ok(json!({ "tokens": rows.collect::<Value>(), "links": links }))
}

pub(super) fn pending_airdrops(request: &mut Request) -> Result<Value, Failure> {
    let chain = request.chain.clone();
    let all = chain.state().airdrops_to(named(request)?);
    airdrops(request, all, "sender.id", |id| id.sender)
}

pub(super) fn outstanding_airdrops(request: &mut Request) -> Result<Value, Failure> {
    let chain = request.chain.clone();
    let all = chain.state().airdrops_from(named(request)?);
    airdrops(request, all, "receiver.id", |id| id.receiver)
}

fn airdrops<'a>(
    request: &mut Request,
    all: impl DoubleEndedIterator<Item = (AirdropId, &'a Airdrop)>,
    party_filter: &'static str,
    party: fn(&AirdropId) -> AccountId,
) -> Result<Value, Failure> {
    let (parties, tokens) = (request.params.ids(party_filter), request.params.ids("token.id"));
    let page = request.params.page(Order::Ascending);
    request.params.finish()?;

    let one_token = tokens.start() == tokens.end();
    let rows =
        page.take(all.filter(|(id, _)| within((party(id).0, id.token.0), &parties, &tokens)));
    let links = request.params.links(page, &rows, |(id, _)| {
        let cursor = [(party_filter, party(id).to_string()), ("token.id", id.token.to_string())];
        cursor[..if one_token { 1 } else { 2 }].to_vec()
    });
    let row = |&(id, airdrop): &(AirdropId, &Airdrop)| {
        json!({
            "amount": airdrop.amount,
            "receiver_id": id.receiver,
            "sender_id": id.sender,
            "serial_number": null,
            "timestamp": spell::since(airdrop.changed),
            "token_id": id.token,
        })
    };
    Ok(json!({ "airdrops": rows.iter().map(row).collect::<Value>(), "links": links }))
}

/// Where both halves of a compound key are bounded on one side, the mirror compares them as a pair.
fn within(key: (u64, u64), major: &RangeInclusive<u64>, minor: &RangeInclusive<u64>) -> bool {
    if minor.start() == minor.end() || *major == ALL {
        return major.contains(&key.0) && minor.contains(&key.1);
    }
    ((*major.start(), *minor.start())..=(*major.end(), *minor.end())).contains(&key)
}
