//! `/transactions`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use assay_chain::state::ALL;
use assay_chain::{History, Index, NODE, Record};
use assay_ledger::{AccountId, Asset, Status, Timestamp, TokenId, TransactionId, TransactionKind};
use data_encoding::{BASE64, BASE64URL, HEXLOWER_PERMISSIVE};
use serde_json::{Value, json};

use super::params::{Order, Page, Params, Ranges};
use super::{Failure, Request, spell};

pub(super) struct Filter {
    pub accounts: Ranges,
    pub page: Page,
    /// Empty for any.
    kinds: Vec<TransactionKind>,
    times: RangeInclusive<Timestamp>,
    succeeded: Option<bool>,
    /// Whether the account's holdings must have risen, or fallen.
    credited: Option<bool>,
}

impl Filter {
    /// The filters that `/accounts/{id}` shares with `/transactions`.
    pub fn of_account_route(params: &mut Params) -> Self {
        Self {
            accounts: Ranges(vec![ALL]),
            page: params.page(Order::Descending),
            kinds: params.all("transactiontype", |text| text.to_uppercase().parse().ok()),
            times: Timestamp(0)..=Timestamp(u64::MAX),
            succeeded: None,
            credited: None,
        }
    }

    fn matches(&self, record: &Record) -> bool {
        let is_own = |account: AccountId| self.accounts.contains(account.0);
        let moved = || record.movements.iter().filter(|it| is_own(it.account));
        let mut nft_parties = record.nft_moves.iter().flat_map(|it| [it.from, it.to]).flatten();
        (self.kinds.is_empty() || self.kinds.contains(&record.kind))
            && self.succeeded.is_none_or(|wanted| wanted == (record.status == Status::Success))
            && self.credited.is_none_or(|credited| moved().any(|it| (it.amount > 0) == credited))
            && (is_own(record.payer) || moved().next().is_some() || nft_parties.any(is_own))
    }

    pub fn rows<'a>(&self, history: &'a History) -> Vec<&'a Record> {
        let accounts = self.accounts.0.iter().map(|ids| {
            (ids.start() == ids.end()).then_some(Index::Account(AccountId(*ids.start())))
        });
        // Each of these holds every match between its indexes.
        let covers: [Vec<Index>; 3] = [
            accounts.collect::<Option<_>>().unwrap_or_default(),
            self.kinds.iter().map(|kind| Index::Kind(*kind)).collect(),
            (self.succeeded == Some(false)).then_some(Index::Failed).into_iter().collect(),
        ];
        let size =
            |cover: &&Vec<Index>| cover.iter().map(|index| history.count(*index)).sum::<usize>();
        let Some(narrowest) = covers.iter().filter(|cover| !cover.is_empty()).min_by_key(size)
        else {
            return self
                .page
                .take(history.between(self.times.clone()).filter(|it| self.matches(it)));
        };
        let pages = narrowest.iter().flat_map(|index| {
            self.page
                .take(history.indexed(*index, self.times.clone()).filter(|it| self.matches(it)))
        });
        self.page.take(
            pages
                .map(|record| (record.consensus, record))
                .collect::<BTreeMap<_, _>>()
                .into_values(),
        )
    }

    /// The rest of an account's transactions, as a link to the list route.
    pub fn link_past(&self, account: AccountId, last: Timestamp) -> String {
        let (order, past) =
            if self.page.order == Order::Ascending { ("asc", "gt") } else { ("desc", "lt") };
        let kinds: String =
            self.kinds.iter().map(|kind| format!("&transactiontype={kind}")).collect();
        let limit = self.page.limit;
        format!(
            "/api/v1/transactions?account.id={account}&limit={limit}&order={order}{kinds}&timestamp={past}:{last}"
        )
    }
}

pub(super) fn list(request: &mut Request) -> Result<Value, Failure> {
    let params = &mut request.params;
    let filter = Filter {
        accounts: params.id_set("account.id"),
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
    let history = request.chain.history();
    let spellings = [
        (HEXLOWER_PERMISSIVE, request.id.trim_start_matches("0x")),
        (BASE64URL, &request.id),
        (BASE64, &request.id),
    ];
    let hash = spellings.iter().find_map(|(encoding, text)| {
        <[u8; 48]>::try_from(encoding.decode(text.as_bytes()).ok()?).ok()
    });
    if let Some(hash) = hash {
        return request
            .network
            .with_hash(&request.chain, &hash)
            .map(|record| json!({ "transactions": [detailed_row(record)] }))
            .ok_or(Failure::NotFound);
    }
    let id = TransactionId::from_mirror_form(&request.id).ok_or_else(|| {
        let advice = "Invalid Transaction id. Please use \"shard.realm.num-sss-nnn\" format where sss are seconds and nnn are nanoseconds";
        Failure::BadRequest(vec![advice.to_owned()])
    })?;
    let matches = |record: &&Record| {
        scheduled.is_none_or(|it| it == record.schedule_ref.is_some())
            && nonce.is_none_or(|it| it == record.nonce)
    };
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
        "high_volume_pricing_multiplier": record.high_volume_multiplier.map(|it| it * crate::MULTIPLIER_SCALE),
        "max_custom_fees": limits.collect::<Value>(),
        "max_fee": record.fee_cap.0.to_string(),
        "memo_base64": spell::base64(record.memo.as_bytes()),
        "name": record.kind,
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
