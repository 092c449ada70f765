//! The consensus node's gRPC services.
//!
//! Every method takes a `Transaction` or a `Query`, and the node acts on what is inside, never on
//! the method's name: some SDKs send an operation to a neighbouring method.

pub(crate) mod envelope;
mod info;
mod queries;
mod record;

use std::sync::Arc;

use assay_chain::{Refusal, Transaction, genesis};
use assay_ledger::{Status, TransactionKind, proto};

use crate::caller::{Caller, PortKind};
use crate::grpc::{self, CallError, Request, Response};
use crate::network::Network;
use crate::{Lapse, Rejection, Signing};

/// The release whose behaviour the chain follows.
pub(crate) const MINOR_VERSION: i32 = 76;

pub(crate) async fn call(network: Arc<Network>, port: PortKind, request: Request) -> Response {
    let caller = network.caller(port, request.headers());
    match request.uri().path().strip_prefix("/proto.").and_then(|path| path.split_once('/')) {
        Some((_, method)) if is_query(method) => {
            let answer = |query| {
                check_origin(&network, caller)?;
                queries::answer(&network, caller, query)
            };
            grpc::unary(request, answer).await
        }
        Some(_) => {
            let answer = |transaction| {
                check_origin(&network, caller)?;
                Ok(submit(&network, caller, &transaction))
            };
            grpc::unary(request, answer).await
        }
        None => grpc::unimplemented(),
    }
}

/// Where no signature is checked, a transaction or a query's payment can spend from any account.
fn check_origin(network: &Network, caller: Caller) -> Result<(), CallError> {
    if caller.is_foreign_page && network.signing == Signing::Assumed {
        let reason =
            "this node checks no signatures, so a page of another site needs --allow-origin";
        return Err(CallError::Refused(reason.to_owned()));
    }
    Ok(())
}

fn is_query(method: &str) -> bool {
    method.starts_with("get")
        || matches!(method, "cryptoGetBalance" | "contractCallLocalMethod" | "ContractGetBytecode")
}

pub(crate) fn submit(
    network: &Network,
    caller: Caller,
    wire: &proto::Transaction,
) -> proto::TransactionResponse {
    let opened = envelope::open(wire, network.signing);
    let (kind, payer) = opened
        .as_ref()
        .map_or((TransactionKind::Unknown, None), |it| (it.kind(), Some(it.id().payer)));
    let mut refused_lapse = None;
    let result = opened.map_err(Refusal::from).and_then(|transaction| {
        if let Err(lapse) = check_keys(network, caller, &transaction) {
            refused_lapse = Some(lapse);
            return Err(Status::InvalidSignature.into());
        }
        network.submit(transaction, None)
    });
    if let Err(refusal) = result {
        let mut rejection = Rejection::by_node(kind, payer, refusal.status);
        if let Some(lapse) = refused_lapse {
            rejection.reason = format!("{} ({lapse})", rejection.reason);
        }
        network.reject(rejection);
    }
    let Refusal { status, cost } = result.err().unwrap_or(Status::Ok.into());
    proto::TransactionResponse {
        node_transaction_precheck_code: status.into(),
        cost: cost.0.unsigned_abs(),
    }
}

/// Fails if a development account's key has signed, and the caller may not use one. On testnet those
/// accounts have other keys, so the refusal is `INVALID_SIGNATURE`.
fn check_keys(network: &Network, caller: Caller, transaction: &Transaction) -> Result<(), Lapse> {
    if !network.is_watched {
        return Ok(());
    }
    for account in genesis::development_accounts().chain([genesis::TREASURY]) {
        if transaction.is_signed_by(&account.public_key()) {
            network.permit(caller, Lapse::DevelopmentKey(account.id))?;
        }
    }
    Ok(())
}
