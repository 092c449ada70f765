//! `/transactions`.

use std::ops::RangeInclusive;

use assay_chain::{History, NODE, Record};
use assay_ledger::{AccountId, Asset, Status, Timestamp, TransactionId};
use serde_json::{Value, json};

use super::params::{Order, Page, Params, entity_number};
use super::{Failure, Request, spell};

pub(super) struct Filter {
    pub account: Option<AccountId>,
    pub page: Page,
    name: Option<String>,
    times: RangeInclusive<Timestamp>,
    succeeded: Option<bool>,
}

impl Filter {
    /// The filters that `/accounts/{id}` shares with `/transactions`.
    pub fn of_account_route(params: &mut Params) -> Self {
        let is_name = |text: &&str| text.bytes().all(|byte| byte.is_ascii_alphabetic());
        Self {
            account: None,
            page: params.page(Order::Descending),
            name: params
                .one("transactiontype", |text| Some(text).filter(is_name).map(str::to_uppercase)),
            times: Timestamp(0)..=Timestamp(u64::MAX),
            succeeded: None,
        }
    }

    pub fn rows<'a>(&self, history: &'a History) -> Vec<&'a Record> {
        let matches = |record: &&Record| {
            self.name.as_ref().is_none_or(|name| name == record.name)
                && self.succeeded.is_none_or(|wanted| wanted == (record.status == Status::Success))
        };
        match self.account {
            Some(id) => self.page.take(history.involving(id, self.times.clone()).filter(matches)),
            None => self.page.take(history.between(self.times.clone()).filter(matches)),
        }
    }

    /// The rest of an account's transactions, as a link to the list route.
    pub fn link_past(&self, account: AccountId, last: Timestamp) -> String {
        let (order, past) =
            if self.page.order == Order::Ascending { ("asc", "gt") } else { ("desc", "lt") };
        let name =
            self.name.as_ref().map(|name| format!("&transactiontype={name}")).unwrap_or_default();
        let limit = self.page.limit;
        format!(
            "/api/v1/transactions?account.id={account}&limit={limit}&order={order}{name}&timestamp={past}:{last}"
        )
    }
}

pub(super) fn list(request: &mut Request) -> Result<Value, Failure> {
    let params = &mut request.params;
    let filter = Filter {
        account: params
            .one("account.id", |text| entity_number(text.trim_start_matches("eq:")).map(AccountId)),
        times: params.times(),
        succeeded: params.one("result", |text| match text {
            "success" => Some(true),
            "fail" => Some(false),
            _ => None,
        }),
        ..Filter::of_account_route(params)
    };
    params.finish()?;
    let rows = filter.rows(request.chain.history());
    let links =
        params.links(filter.page, &rows, |it| vec![("timestamp", it.consensus.to_string())]);
    Ok(json!({ "transactions": rows.into_iter().map(row).collect::<Value>(), "links": links }))
}

pub(super) fn one(request: &mut Request) -> Result<Value, Failure> {
    let nonce: Option<u32> = request.params.one("nonce", |text| text.parse().ok());
    let only_scheduled = request.params.flag("scheduled") == Some(true);
    request.params.finish()?;
    let id = TransactionId::from_mirror_form(&request.id).ok_or_else(|| {
        let advice = "Invalid Transaction id. Please use \"shard.realm.num-sss-nnn\" format where sss \
                      are seconds and nnn are nanoseconds";
        Failure::BadRequest(vec![advice.to_owned()])
    })?;
    let matches = |record: &&Record| !only_scheduled && nonce.is_none_or(|it| it == record.nonce);
    let rows: Vec<_> = request.chain.history().family(id).filter(matches).map(row).collect();
    if rows.is_empty() { Err(Failure::NotFound) } else { Ok(json!({ "transactions": rows })) }
}

pub(super) fn row(record: &Record) -> Value {
    let (mut transfers, mut token_transfers) = (Vec::new(), Vec::new());
    for movement in &record.movements {
        let mut entry =
            json!({ "account": movement.account, "amount": movement.amount, "is_approval": false });
        match movement.asset {
            Asset::Hbar => transfers.push(entry),
            Asset::Token(token) => {
                entry["token_id"] = json!(token);
                token_transfers.push(entry);
            }
        }
    }
    let is_top_level = record.nonce == 0;
    json!({
        "batch_key": null,
        "bytes": null,
        "charged_tx_fee": record.fee.0,
        "consensus_timestamp": record.consensus,
        "entity_id": record.entity.map(AccountId),
        "high_volume": false,
        "max_custom_fees": [],
        "max_fee": record.fee_cap.0.to_string(),
        "memo_base64": spell::base64(record.memo.as_bytes()),
        "name": record.name,
        "nft_transfers": [],
        "node": is_top_level.then_some(NODE),
        "nonce": record.nonce,
        "parent_consensus_timestamp": null,
        "result": record.status.as_str_name(),
        "scheduled": false,
        "staking_reward_transfers": [],
        "token_transfers": token_transfers,
        "transaction_hash": spell::base64(&record.hash),
        "transaction_id": record.id.mirror_form(),
        "transfers": transfers,
        "valid_duration_seconds": record.valid_seconds.to_string(),
        "valid_start_timestamp": record.id.valid_start,
    })
}
