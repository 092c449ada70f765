//! What an account holds right now, asked of a node so that it needs no mirror.

use assay_ledger::proto::query::Query;
use assay_ledger::proto::response::Response;
use assay_ledger::proto::{ContractGetInfoQuery, CryptoGetInfoQuery, QueryHeader, ResponseType};
use assay_ledger::{
    AccountId, Actor, ContractId, Hbar, Outage, PublicKey, Status, Submission, TokenId, proto,
};
use hiero_sdk::TransferTransaction;
use tokio::time::Instant;

use crate::delivery::is_passing;
use crate::mirror::replies::Holding;
use crate::nodes::{self, Node, Nodes};
use crate::retry::Retry;
use crate::signer::{Signer, SweepCharge};
use crate::sweep::Holder;

/// One cent, in tinycents: a hundred times the list price. A node names its own price for a query.
const MOST_FOR_A_QUERY: u64 = 100_000_000;
const ACCOUNT_INFO: &str = "/proto.CryptoService/getAccountInfo";

#[derive(Clone, Debug)]
pub(crate) struct Info {
    pub balance: Hbar,
    /// The keys in its present key that the run can sign with. Empty if they are not enough.
    pub signers: Vec<PublicKey>,
    /// Empty on networks that no longer list tokens in this reply.
    pub holdings: Vec<Holding>,
}

impl Info {
    pub fn can_sign(&self) -> bool {
        !self.signers.is_empty()
    }
}

enum Miss {
    Unanswered(String),
    Refused(Status),
}

/// `Err` inside `Ok` is the node's refusal. The balance query would be free, but testnet retired it.
pub(crate) async fn of(
    signer: &Signer,
    holder: &Holder,
    payer: &Actor,
) -> Result<Result<Info, Status>, Outage> {
    let session = &*signer.session;
    let mut retry = Retry::recovering(session.deadline());
    loop {
        let node = session.nodes.preferred();
        let cause = match ask(signer, node, holder, payer).await {
            Ok(info) => return Ok(Ok(info)),
            Err(Miss::Refused(status @ Status::InvalidNodeAccount)) => {
                node.note_misnamed();
                if session.nodes.rightly_named().next().is_none() {
                    return Ok(Err(status));
                }
                format!("{}: {}", node.address, status.as_str_name())
            }
            Err(Miss::Refused(status)) => return Ok(Err(status)),
            Err(Miss::Unanswered(cause)) => cause,
        };
        session.nodes.after(node);
        if !retry.pause().await {
            return Err(Outage::Node(cause));
        }
    }
}

/// Asks only what the account's info would cost. That is free and unsigned, and a node looks the
/// account up before it names a price.
pub(crate) async fn account_exists(
    nodes: &Nodes,
    id: AccountId,
    deadline: Instant,
) -> Result<bool, Outage> {
    let mut retry = Retry::recovering(deadline);
    loop {
        let node = nodes.preferred();
        let header = QueryHeader { payment: None, response_type: ResponseType::CostAnswer.into() };
        let query = CryptoGetInfoQuery { header: Some(header), account_id: Some(id.to_proto()) };
        let cause = match node.query(ACCOUNT_INFO, Query::CryptoGetInfo(query)).await {
            Ok(Some(Response::CryptoGetInfo(reply))) => {
                match nodes::precheck(reply.header.as_ref())? {
                    Status::Ok => return Ok(true),
                    Status::InvalidAccountId | Status::AccountDeleted => return Ok(false),
                    status => format!("{}: {}", node.address, status.as_str_name()),
                }
            }
            Ok(_) => format!("{} sent no info", node.address),
            Err(silence) => silence.cause,
        };
        nodes.after(node);
        if !retry.pause().await {
            return Err(Outage::Mirror(format!(
                "it has no account {id}, and no node says whether that is so ({cause})"
            )));
        }
    }
}

async fn ask(signer: &Signer, node: &Node, holder: &Holder, payer: &Actor) -> Result<Info, Miss> {
    let header = QueryHeader { payment: None, response_type: ResponseType::CostAnswer.into() };
    let cost = i64::try_from(query(signer, node, holder, header).await?.0).map(Hbar).ok();
    let cost = cost.filter(|cost| *cost <= signer.session.rate.convert(MOST_FOR_A_QUERY));
    let cost =
        cost.ok_or_else(|| Miss::Unanswered(format!("{} overprices a query", node.address)))?;

    let mut transfer = TransferTransaction::new();
    transfer
        .hbar_transfer(payer.id.into(), (-cost).into())
        .hbar_transfer(node.address.account.into(), cost.into());
    let payment = Submission::new(transfer, payer);
    let (id, list_price) = (signer.session.new_id(payer.id), signer.list_price(&payment));
    let signed_transaction_bytes =
        signer.sign(&payment, id, node.address.account, signer.fee_cap(list_price));
    let payment = Some(proto::Transaction { signed_transaction_bytes, ..Default::default() });

    let (_, info) = query(
        signer,
        node,
        holder,
        QueryHeader { payment, response_type: ResponseType::AnswerOnly.into() },
    )
    .await?;
    signer.note_sweep_charge(SweepCharge {
        transaction: id,
        estimate: list_price,
        query_cost: cost,
    });
    info.ok_or_else(|| Miss::Unanswered(format!("{} sent no info", node.address)))
}

/// The query's cost in tinybar, and its answer.
#[expect(deprecated, reason = "where a node still lists tokens, it saves waiting for the mirror")]
async fn query(
    signer: &Signer,
    node: &Node,
    holder: &Holder,
    header: QueryHeader,
) -> Result<(u64, Option<Info>), Miss> {
    let header = Some(header);
    let reply = match holder.is_contract {
        true => {
            let query = ContractGetInfoQuery {
                header,
                contract_id: Some(ContractId(holder.id.0).to_proto()),
            };
            node.query("/proto.SmartContractService/getContractInfo", Query::ContractGetInfo(query))
                .await
        }
        false => {
            let query = CryptoGetInfoQuery { header, account_id: Some(holder.id.to_proto()) };
            node.query(ACCOUNT_INFO, Query::CryptoGetInfo(query)).await
        }
    };
    let info =
        |balance: u64, key: Option<proto::Key>, relations: &[proto::TokenRelationship]| Info {
            balance: Hbar(balance as i64),
            signers: key.map(|key| signer.signers_in(&key)).unwrap_or_default(),
            holdings: relations.iter().filter_map(holding).collect(),
        };
    let (header, info) = match reply.map_err(|silence| Miss::Unanswered(silence.cause))? {
        Some(Response::CryptoGetInfo(reply)) => (
            reply.header,
            reply.account_info.map(|it| info(it.balance, it.key, &it.token_relationships)),
        ),
        Some(Response::ContractGetInfo(reply)) => match reply.contract_info {
            Some(contract) if contract.deleted => {
                return Err(Miss::Refused(Status::ContractDeleted));
            }
            contract => (
                reply.header,
                contract.map(|it| info(it.balance, it.admin_key, &it.token_relationships)),
            ),
        },
        _ => (None, None),
    };
    match nodes::precheck(header.as_ref()).map_err(|it| Miss::Unanswered(it.to_string()))? {
        Status::Ok => Ok((header.map_or(0, |header| header.cost), info)),
        // A node that is a moment behind may not know the account yet, and a payment can arrive twice.
        status @ (Status::InvalidAccountId
        | Status::InvalidContractId
        | Status::DuplicateTransaction) => Err(unanswered(node, status)),
        status if is_passing(status) => Err(unanswered(node, status)),
        status => Err(Miss::Refused(status)),
    }
}

fn unanswered(node: &Node, status: Status) -> Miss {
    Miss::Unanswered(format!("{}: {}", node.address, status.as_str_name()))
}

fn holding(relation: &proto::TokenRelationship) -> Option<Holding> {
    Some(Holding {
        token_id: TokenId::from_proto(relation.token_id.as_ref()?)?,
        balance: relation.balance.try_into().ok()?,
    })
}
