//! `/accounts/{id}/airdrops`.

use assay_chain::state::{Airdrop, AirdropId};
use assay_ledger::AccountId;
use serde_json::{Value, json};

use super::params::{Order, within};
use super::{Failure, Request, spell};

pub(super) fn pending(request: &mut Request) -> Result<Value, Failure> {
    let chain = request.chain.clone();
    list(request, chain.state().airdrops_to(request.account()?), "sender.id", |id| id.sender)
}

pub(super) fn outstanding(request: &mut Request) -> Result<Value, Failure> {
    let chain = request.chain.clone();
    list(request, chain.state().airdrops_from(request.account()?), "receiver.id", |id| id.receiver)
}

fn list<'a>(
    request: &mut Request,
    all: impl DoubleEndedIterator<Item = (AirdropId, &'a Airdrop)>,
    party_filter: &'static str,
    party: fn(&AirdropId) -> AccountId,
) -> Result<Value, Failure> {
    let params = &mut request.params;
    let (ranges, page) = (
        [params.ids(party_filter), params.ids("token.id"), params.numbers("serialnumber")],
        params.page(Order::Ascending),
    );
    params.finish()?;

    let rows = page.take(all.filter(|(id, _)| {
        within([party(id).0, id.token.0, id.serial.unwrap_or(0) as u64], &ranges)
    }));
    let links = params.links(page, &rows, |(id, _)| {
        let serial = id.serial.map(|serial| serial.to_string()).unwrap_or_default();
        vec![
            (party_filter, party(id).to_string()),
            ("token.id", id.token.to_string()),
            ("serialnumber", serial),
        ]
    });
    let row = |&(id, airdrop): &(AirdropId, &Airdrop)| {
        json!({
            "amount": id.serial.is_none().then_some(airdrop.amount),
            "receiver_id": id.receiver,
            "sender_id": id.sender,
            "serial_number": id.serial,
            "timestamp": spell::since(airdrop.changed),
            "token_id": id.token,
        })
    };
    Ok(json!({ "airdrops": rows.iter().map(row).collect::<Value>(), "links": links }))
}
