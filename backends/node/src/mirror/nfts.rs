//! NFTs by owner and by token, and one NFT's history.

use std::ops::RangeInclusive;

use assay_chain::state::{ALL, Nft};
use assay_chain::{Index, Record, State};
use assay_ledger::{NftId, TokenId};
use serde_json::{Value, json};

use super::params::{Order, within};
use super::{Failure, Request, spell};

fn row(state: &State, &(id, nft): &(NftId, &Nft)) -> Value {
    json!({
        "account_id": nft.owner,
        "created_timestamp": nft.created,
        "delegating_spender": nft.delegating_spender,
        "deleted": nft.owner.is_none() || state.token(id.token).is_some_and(|token| token.deleted),
        "metadata": spell::base64(&nft.metadata),
        "modified_timestamp": nft.modified,
        "serial_number": id.serial,
        "spender": nft.spender,
        "token_id": id.token,
    })
}

fn span(tokens: &RangeInclusive<u64>, serials: &RangeInclusive<u64>) -> RangeInclusive<NftId> {
    let id = |token: u64, serial: u64| NftId {
        token: TokenId(token),
        serial: serial.try_into().unwrap_or(i64::MAX),
    };
    id(*tokens.start(), *serials.start())..=id(*tokens.end(), *serials.end())
}

pub(super) fn of_account(request: &mut Request) -> Result<Value, Failure> {
    let params = &mut request.params;
    let (ranges, spenders, page) = (
        [params.ids("token.id"), params.numbers("serialnumber")],
        params.ids("spender.id"),
        params.page(Order::Descending),
    );
    params.finish()?;
    if ranges[0] == ALL && ranges[1] != ALL {
        return Err(Failure::BadRequest(vec![
            "Cannot search NFTs with serialnumber without a tokenId parameter specified".to_owned(),
        ]));
    }
    let matches = |(id, nft): &(NftId, &Nft)| {
        within([id.token.0, id.serial as u64], &ranges)
            && (spenders == ALL || nft.spender.is_some_and(|it| spenders.contains(&it.0)))
    };
    let rows = page.take(
        request
            .chain
            .state()
            .nfts_of(request.account()?, span(&ranges[0], &ranges[1]))
            .filter(matches),
    );
    let links = request.params.links(page, &rows, |(id, _)| {
        vec![("token.id", id.token.to_string()), ("serialnumber", id.serial.to_string())]
    });
    Ok(
        json!({ "nfts": rows.iter().map(|nft| row(request.chain.state(), nft)).collect::<Value>(), "links": links }),
    )
}

pub(super) fn of_token(request: &mut Request) -> Result<Value, Failure> {
    let params = &mut request.params;
    let owner = params.account_id();
    let (serials, page) = (params.numbers("serialnumber"), params.page(Order::Descending));
    params.finish()?;
    let (token, state) = (request.entity("tokenid")?, request.chain.state());
    let ids = span(&(token..=token), &serials);
    let rows = match owner {
        Some(owner) => page.take(state.nfts_of(owner, ids)),
        None => page.take(state.nfts(ids)),
    };
    let links =
        request.params.links(page, &rows, |(id, _)| vec![("serialnumber", id.serial.to_string())]);
    Ok(
        json!({ "nfts": rows.iter().map(|nft| row(request.chain.state(), nft)).collect::<Value>(), "links": links }),
    )
}

fn named(request: &Request) -> Result<NftId, Failure> {
    Ok(NftId {
        token: TokenId(request.entity("tokenid")?),
        serial: request.number("serialnumber")?,
    })
}

pub(super) fn one(request: &mut Request) -> Result<Value, Failure> {
    request.params.finish()?;
    let id = named(request)?;
    request
        .chain
        .state()
        .nft(id)
        .map(|nft| row(request.chain.state(), &(id, nft)))
        .ok_or(Failure::NotFound)
}

pub(super) fn history(request: &mut Request) -> Result<Value, Failure> {
    let (times, page) = (request.params.times(), request.params.page(Order::Descending));
    request.params.finish()?;
    let id = named(request)?;
    let records = page.take(request.chain.history().indexed(Index::Nft(id), times));
    let links = request
        .params
        .links(page, &records, |record| vec![("timestamp", record.consensus.to_string())]);
    let row = |record: &&Record| {
        let movement = record.nft_moves.iter().find(|it| it.nft == id)?;
        Some(json!({
            "consensus_timestamp": record.consensus,
            "is_approval": movement.approved,
            "nonce": record.nonce,
            "receiver_account_id": movement.to,
            "sender_account_id": movement.from,
            "transaction_id": record.id.mirror_form(),
            "type": record.kind,
        }))
    };
    Ok(json!({ "transactions": records.iter().filter_map(row).collect::<Value>(), "links": links }))
}
