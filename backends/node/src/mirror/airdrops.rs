//! `/accounts/{id}/airdrops`.

use assay_chain::state::{ALL, Airdrop, AirdropId, AirdropSpan};
use assay_ledger::AccountId;
use serde_json::{Value, json};

use super::params::{Order, within};
use super::{Failure, Request, spell};

pub(super) fn pending(request: &mut Request) -> Result<Value, Failure> {
    let (chain, account) = (request.chain.clone(), request.account()?);
    list(request, |span| chain.state().airdrops_to(account, span), "sender.id", |id| id.sender)
}

pub(super) fn outstanding(request: &mut Request) -> Result<Value, Failure> {
    let (chain, account) = (request.chain.clone(), request.account()?);
    list(
        request,
        |span| chain.state().airdrops_from(account, span),
        "receiver.id",
        |id| id.receiver,
    )
}

fn list<'a, Rows: DoubleEndedIterator<Item = (AirdropId, &'a Airdrop)>>(
    request: &mut Request,
    rows_in: impl Fn(AirdropSpan) -> Rows,
    party_filter: &'static str,
    party: fn(&AirdropId) -> AccountId,
) -> Result<Value, Failure> {
    let params = &mut request.params;
    let (ranges, page) = (
        [params.ids(party_filter), params.ids("token.id"), params.numbers("serialnumber")],
        params.page(Order::Ascending),
    );
    params.finish()?;

    let mut span =
        AirdropSpan(ranges.each_ref().map(|it| *it.start()), ranges.each_ref().map(|it| *it.end()));
    // With no bound on the party, the other bounds help only once it is narrowed to those there are.
    if ranges[0] == ALL {
        let mut parties = rows_in(AirdropSpan::ALL).map(|(id, _)| party(&id).0);
        span.0[0] = parties.next().unwrap_or(0);
        span.1[0] = parties.next_back().unwrap_or(span.0[0]);
    }
    let rows = page.take(rows_in(span).filter(|(id, _)| {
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
