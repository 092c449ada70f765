//! What an account holds right now, asked of a node so that it needs no mirror.

use assay_ledger::proto::{CryptoGetInfoQuery, QueryHeader, ResponseType};
use assay_ledger::{AccountId, Actor, Hbar, Outage, Status, Submission, TokenId, proto};
use hiero_sdk::TransferTransaction;

use crate::delivery::is_passing;
use crate::mirror::replies::Holding;
use crate::nodes::{self, Node};
use crate::retry::Retry;
use crate::signer::Signer;

/// One cent, in tinycents: a hundred times the list price. A node names its own price for a query.
const MOST_FOR_A_QUERY: u64 = 100_000_000;

pub(crate) struct Info {
    pub balance: Hbar,
    /// Empty on networks that no longer list tokens in this reply.
    pub holdings: Vec<Holding>,
}

enum Miss {
    Unanswered(String),
    Refused(Status),
}

/// `Err` inside `Ok` is the node's refusal. The balance query would be free, but testnet retired it.
pub(crate) async fn account_info(
    signer: &Signer,
    account: AccountId,
    payer: &Actor,
) -> Result<Result<Info, Status>, Outage> {
    let session = &*signer.session;
    let mut retry = Retry::recovering(session.deadline());
    loop {
        let node = session.nodes.preferred();
        let cause = match ask(signer, node, account, payer).await {
            Ok(info) => return Ok(Ok(info)),
            Err(Miss::Refused(status)) => return Ok(Err(status)),
            Err(Miss::Unanswered(cause)) => cause,
        };
        session.nodes.after(node);
        if !retry.pause().await {
            return Err(Outage::Node(cause));
        }
    }
}

#[expect(deprecated, reason = "where a node still lists tokens, it saves waiting for the mirror")]
async fn ask(
    signer: &Signer,
    node: &Node,
    account: AccountId,
    payer: &Actor,
) -> Result<Info, Miss> {
    let header = QueryHeader { payment: None, response_type: ResponseType::CostAnswer.into() };
    let cost = query(node, account, header).await?.header.map_or(0, |header| header.cost);
    let cost = i64::try_from(cost).map(Hbar).ok();
    let cost = cost.filter(|cost| *cost <= signer.session.rate.convert(MOST_FOR_A_QUERY));
    let cost =
        cost.ok_or_else(|| Miss::Unanswered(format!("{} overprices a query", node.address)))?;

    let mut transfer = TransferTransaction::new();
    transfer
        .hbar_transfer(payer.id.into(), (-cost).into())
        .hbar_transfer(node.address.account.into(), cost.into());
    let payment = Submission::new(transfer, payer);
    let id = signer.session.new_id(payer.id);
    let list_price = signer.list_price(&payment);
    let signed_transaction_bytes =
        signer.sign(&payment, id, node.address.account, signer.fee_cap(list_price));
    let payment = Some(proto::Transaction { signed_transaction_bytes, ..Default::default() });
    let header = QueryHeader { payment, response_type: ResponseType::AnswerOnly.into() };

    let info = query(node, account, header).await?.account_info;
    signer.count_sweep_fee(list_price + cost);
    let info = info.ok_or_else(|| Miss::Unanswered(format!("{} sent no info", node.address)))?;
    let holding = |relation: &proto::TokenRelationship| {
        let token_id = TokenId::from_proto(relation.token_id.as_ref()?)?;
        Some(Holding { token_id, balance: relation.balance.try_into().ok()? })
    };
    let holdings = info.token_relationships.iter().filter_map(holding).collect();
    Ok(Info { balance: Hbar(info.balance as i64), holdings })
}

async fn query(
    node: &Node,
    account: AccountId,
    header: QueryHeader,
) -> Result<proto::CryptoGetInfoResponse, Miss> {
    let query = CryptoGetInfoQuery { header: Some(header), account_id: Some(account.to_proto()) };
    let reply =
        node.account_info(query).await.map_err(|silence| Miss::Unanswered(silence.cause))?;
    match nodes::precheck(reply.header.as_ref()).map_err(|it| Miss::Unanswered(it.to_string()))? {
        Status::Ok => Ok(reply),
        // A node that is a moment behind may not know the account yet.
        status if is_passing(status) || status == Status::InvalidAccountId => {
            Err(Miss::Unanswered(format!("{}: {}", node.address, status.as_str_name())))
        }
        status => Err(Miss::Refused(status)),
    }
}
