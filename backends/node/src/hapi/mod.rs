//! The consensus node's gRPC services.
//!
//! Every method takes a `Transaction` or a `Query`, and the node acts on what is inside, never on
//! the method's name: some SDKs send an operation to a neighbouring method.

pub(crate) mod envelope;
mod info;
mod queries;
mod record;

use std::sync::Arc;

use assay_chain::Refusal;
use assay_ledger::{Status, TransactionKind, proto};

use crate::Rejection;
use crate::grpc::{self, Request, Response};
use crate::network::Network;

/// The release whose behaviour the chain follows.
pub(crate) const MINOR_VERSION: i32 = 76;

pub(crate) async fn call(network: Arc<Network>, request: Request) -> Response {
    match request.uri().path().strip_prefix("/proto.").and_then(|path| path.split_once('/')) {
        Some((_, method)) if is_query(method) => {
            grpc::unary(request, |query| queries::answer(&network, query)).await
        }
        Some(_) => grpc::unary(request, |transaction| Some(submit(&network, &transaction))).await,
        None => grpc::unimplemented(),
    }
}

fn is_query(method: &str) -> bool {
    method.starts_with("get")
        || matches!(method, "cryptoGetBalance" | "contractCallLocalMethod" | "ContractGetBytecode")
}

pub(crate) fn submit(network: &Network, wire: &proto::Transaction) -> proto::TransactionResponse {
    let opened = envelope::open(wire, network.signing);
    let (kind, payer) = opened
        .as_ref()
        .map_or((TransactionKind::Unknown, None), |it| (it.kind(), Some(it.id().payer)));
    let result =
        opened.map_err(Refusal::from).and_then(|transaction| network.submit(transaction, None));
    if let Err(refusal) = result {
        network.reject(Rejection::by_node(kind, payer, refusal.status));
    }
    let Refusal { status, cost } = result.err().unwrap_or(Status::Ok.into());
    proto::TransactionResponse {
        node_transaction_precheck_code: status.into(),
        cost: cost.0.unsigned_abs(),
    }
}
