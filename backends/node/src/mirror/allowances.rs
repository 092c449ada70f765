//! `/accounts/{id}/allowances`.

use assay_chain::state::{ALL, Allowance, AllowanceId, Grant};
use assay_ledger::AccountId;
use serde_json::{Value, json};

use super::params::{Order, within};
use super::{Failure, Request, spell};

pub(super) fn hbar(request: &mut Request) -> Result<Value, Failure> {
    granted_by_account(request, Grant::Hbar, "spender.id")
}

pub(super) fn tokens(request: &mut Request) -> Result<Value, Failure> {
    granted_by_account(request, Grant::Token, "spender.id")
}

pub(super) fn nfts(request: &mut Request) -> Result<Value, Failure> {
    if request.params.flag("owner").unwrap_or(true) {
        return granted_by_account(request, Grant::AllNfts, "account.id");
    }
    let chain = request.chain.clone();
    list(
        request,
        Grant::AllNfts,
        chain.state().nft_grants_to(request.account()?),
        "account.id",
        |id| id.owner,
    )
}

fn granted_by_account(
    request: &mut Request,
    grant: Grant,
    party_filter: &'static str,
) -> Result<Value, Failure> {
    let chain = request.chain.clone();
    let all = chain.state().allowances_of(request.account()?).filter(|(id, _)| id.grant == grant);
    list(request, grant, all, party_filter, |id| id.spender)
}

fn list<'a>(
    request: &mut Request,
    grant: Grant,
    all: impl DoubleEndedIterator<Item = (AllowanceId, &'a Allowance)>,
    party_filter: &'static str,
    party: fn(&AllowanceId) -> AccountId,
) -> Result<Value, Failure> {
    let (params, has_token) = (&mut request.params, grant != Grant::Hbar);
    let ranges = [params.ids(party_filter), if has_token { params.ids("token.id") } else { ALL }];
    let page = params.page(if has_token { Order::Ascending } else { Order::Descending });
    params.finish()?;

    let rows = page.take(all.filter(|(id, _)| within([party(id).0, id.token.0], &ranges)));
    let links = params.links(page, &rows, |(id, _)| {
        vec![
            (party_filter, party(id).to_string()),
            ("token.id", if has_token { id.token.to_string() } else { String::new() }),
        ]
    });
    Ok(json!({ "allowances": rows.iter().map(row).collect::<Value>(), "links": links }))
}

fn row(&(id, allowance): &(AllowanceId, &Allowance)) -> Value {
    let mut row = json!({ "owner": id.owner, "spender": id.spender, "timestamp": spell::since(allowance.since) });
    if id.grant != Grant::Hbar {
        row["token_id"] = json!(id.token);
    }
    match id.grant {
        Grant::AllNfts => row["approved_for_all"] = true.into(),
        _ => {
            (row["amount"], row["amount_granted"]) =
                (allowance.remaining.into(), allowance.granted.into())
        }
    }
    row
}
