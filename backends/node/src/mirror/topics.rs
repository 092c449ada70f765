//! `/topics`.

use assay_chain::TopicMessage;
use assay_ledger::TopicId;
use serde_json::{Value, json};

use super::params::{Order, entity_number};
use super::{Failure, Request, spell};

fn named(request: &Request) -> Result<TopicId, Failure> {
    entity_number(&request.id).map(TopicId).ok_or(Failure::invalid("topic_id"))
}

pub(super) fn one(request: &mut Request) -> Result<Value, Failure> {
    request.params.finish()?;
    let id = named(request)?;
    let topic = request.chain.state().topic(id).ok_or(Failure::NotFound)?;
    Ok(json!({
        "admin_key": spell::key(topic.admin_key.as_ref()),
        "auto_renew_account": topic.auto_renew_account,
        "auto_renew_period": topic.auto_renew_period.as_secs(),
        "created_timestamp": topic.created,
        "custom_fees": { "created_timestamp": topic.created, "fixed_fees": [] },
        "deleted": false,
        "fee_exempt_key_list": [],
        "fee_schedule_key": null,
        "memo": topic.memo,
        "submit_key": spell::key(topic.submit_key.as_ref()),
        "timestamp": spell::since(topic.created),
        "topic_id": id,
    }))
}

pub(super) fn messages(request: &mut Request) -> Result<Value, Failure> {
    let params = &mut request.params;
    let sequences = params.range("sequencenumber", |text| text.parse().ok());
    let (times, page) = (params.times(), params.page(Order::Ascending));
    let as_text = params.one("encoding", |text| match text {
        "base64" => Some(false),
        "utf-8" | "utf8" => Some(true),
        _ => None,
    });
    params.finish()?;

    let rows = page.take(request.chain.history().messages(named(request)?, sequences, times));
    let links =
        request.params.links(page, &rows, |it| vec![("timestamp", it.consensus.to_string())]);
    let rows: Value = rows.iter().map(|message| row(message, as_text == Some(true))).collect();
    Ok(json!({ "messages": rows, "links": links }))
}

fn row(message: &TopicMessage, as_text: bool) -> Value {
    let entry = &message.entry;
    let chunk_info = entry.chunk.map(|chunk| {
        json!({
            "initial_transaction_id": {
                "account_id": chunk.first.payer,
                "nonce": 0,
                "scheduled": false,
                "transaction_valid_start": chunk.first.valid_start,
            },
            "number": chunk.number,
            "total": chunk.total,
        })
    });
    json!({
        "chunk_info": chunk_info,
        "consensus_timestamp": message.consensus,
        "message": if as_text { String::from_utf8_lossy(&entry.bytes).into_owned() } else { spell::base64(&entry.bytes) },
        "payer_account_id": entry.payer,
        "running_hash": spell::base64(&message.running_hash),
        "running_hash_version": 3,
        "sequence_number": entry.sequence,
        "topic_id": message.topic,
    })
}
