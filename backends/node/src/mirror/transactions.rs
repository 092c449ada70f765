//! `/transactions`.

use std::ops::RangeInclusive;

use assay_chain::{History, Index, NODE, Record};
use assay_ledger::{AccountId, Asset, Status, Timestamp, TokenId, TransactionId};
use serde_json::{Value, json};

use super::params::{Order, Page, Params, entity_number};
use super::{Failure, Request, spell};

pub(super) struct Filter {
    pub account: Option<AccountId>,
    pub page: Page,
    name: Option<String>,
    times: RangeInclusive<Timestamp>,
    succeeded: Option<bool>,
    /// Whether the account's holdings must have risen, or fallen.
    credited: Option<bool>,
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
            credited: None,
        }
    }

    pub fn rows<'a>(&self, history: &'a History) -> Vec<&'a Record> {
        let is_own = |account: AccountId| self.account.is_none_or(|own| own == account);
        let moves = |record: &Record, credited: bool| {
            record.movements.iter().any(|it| is_own(it.account) && (it.amount > 0) == credited)
        };
        let involves = |record: &Record, account: AccountId| {
            record.payer == account
                || record.movements.iter().any(|it| it.account == account)
                || record.nft_moves.iter().any(|it| [it.from, it.to].contains(&Some(account)))
        };
        let matches = |record: &&Record| {
            self.name.as_ref().is_none_or(|name| name == record.name)
                && self.succeeded.is_none_or(|wanted| wanted == (record.status == Status::Success))
                && self.credited.is_none_or(|credited| moves(record, credited))
                && self.account.is_none_or(|account| involves(record, account))
        };
        let indexes = [
            self.account.map(Index::Account),
            self.name.as_deref().map(Index::name),
            (self.succeeded == Some(false)).then_some(Index::Failed),
        ];
        match indexes.into_iter().flatten().min_by_key(|index| history.count(*index)) {
            Some(narrowest) => {
                self.page.take(history.indexed(narrowest, self.times.clone()).filter(matches))
            }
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
        succeeded: params.choice("result", ("success", true), ("fail", false)),
        credited: params.choice("type", ("credit", true), ("debit", false)),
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
    let scheduled = request.params.flag("scheduled");
    request.params.finish()?;
    let id = TransactionId::from_mirror_form(&request.id).ok_or_else(|| {
        let advice = "Invalid Transaction id. Please use \"shard.realm.num-sss-nnn\" format where sss are seconds and nnn are nanoseconds";
        Failure::BadRequest(vec![advice.to_owned()])
    })?;
    let matches = |record: &&Record| {
        scheduled.is_none_or(|it| it == record.schedule_ref.is_some())
            && nonce.is_none_or(|it| it == record.nonce)
    };
    let history = request.chain.history();
    let batched = history.record(id).into_iter().flat_map(|batch| history.inside(batch.consensus));
    let rows: Vec<_> =
        history.family(id).chain(batched).filter(matches).map(detailed_row).collect();
    if rows.is_empty() { Err(Failure::NotFound) } else { Ok(json!({ "transactions": rows })) }
}

fn detailed_row(record: &Record) -> Value {
    let fees = record.assessed_fees.iter().map(|fee| {
        json!({ "amount": fee.amount, "collector_account_id": fee.collector, "effective_payer_account_ids": fee.payers, "token_id": fee.token })
    });
    let mut row = row(record);
    if !record.assessed_fees.is_empty() {
        row["assessed_custom_fees"] = fees.collect();
    }
    row
}

pub(super) fn row(record: &Record) -> Value {
    let (mut transfers, mut token_transfers) = (Vec::new(), Vec::new());
    for movement in &record.movements {
        let is_approval = record.approvals.contains(&(movement.asset, movement.account));
        let mut entry = json!({ "account": movement.account, "amount": movement.amount, "is_approval": is_approval });
        match movement.asset {
            Asset::Hbar => transfers.push(entry),
            Asset::Token(token) => {
                entry["token_id"] = json!(token);
                token_transfers.push(entry);
            }
        }
    }
    let nfts = record.nft_moves.iter().map(|it| {
        json!({ "is_approval": it.approved, "receiver_account_id": it.to, "sender_account_id": it.from, "serial_number": it.nft.serial, "token_id": it.nft.token })
    });
    let limits = record.max_custom_fees.iter().flat_map(|limit| {
        let account = limit.account_id.as_ref().and_then(AccountId::from_proto);
        limit.fees.iter().map(move |fee| {
            json!({ "account_id": account, "amount": fee.amount, "denominating_token_id": fee.denominating_token_id.as_ref().and_then(TokenId::from_proto) })
        })
    });
    let is_top_level = record.is_decisive() && record.parent.is_none();
    json!({
        "batch_key": spell::key(record.batch_key.as_deref()),
        "bytes": null,
        "charged_tx_fee": record.fee.0,
        "consensus_timestamp": record.consensus,
        "entity_id": record.entity.map(AccountId),
        "high_volume": record.high_volume_multiplier.is_some(),
        "high_volume_pricing_multiplier": record.high_volume_multiplier.map(|it| it * 1000),
        "max_custom_fees": limits.collect::<Value>(),
        "max_fee": record.fee_cap.0.to_string(),
        "memo_base64": spell::base64(record.memo.as_bytes()),
        "name": record.name,
        "nft_transfers": nfts.collect::<Value>(),
        "node": is_top_level.then_some(NODE),
        "nonce": record.nonce,
        "parent_consensus_timestamp": record.parent,
        "result": record.status.as_str_name(),
        "scheduled": record.schedule_ref.is_some(),
        "staking_reward_transfers": [],
        "token_transfers": token_transfers,
        "transaction_hash": spell::base64(&record.hash),
        "transaction_id": record.id.mirror_form(),
        "transfers": transfers,
        "valid_duration_seconds": record.valid_seconds.to_string(),
        "valid_start_timestamp": record.id.valid_start,
    })
}
