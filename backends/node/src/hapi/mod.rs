//! The consensus node's gRPC services.
//!
//! Every method takes a `Transaction` or a `Query`, and the node acts on what is inside, never on
//! the method's name: some SDKs send an operation to a neighbouring method.

pub(crate) mod encode;
mod envelope;
mod queries;

use std::future::{Ready, ready};
use std::sync::Arc;

use assay_chain::Refusal;
use assay_ledger::{Status, proto};
use axum::Router;
use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use tonic::codec::ProstCodec;
use tonic::server::{Grpc, UnaryService};

use crate::network::Network;

/// Well above the largest transaction, so that an oversized one still gets its proper status.
const MAX_MESSAGE_BYTES: usize = 1 << 20;

pub(crate) fn router(network: Arc<Network>) -> Router {
    Router::new().route("/:service/:method", post(call)).with_state(network)
}

async fn call(
    State(network): State<Arc<Network>>,
    Path((service, method)): Path<(String, String)>,
    request: Request,
) -> Response {
    if !service.starts_with("proto.") {
        tonic::Status::unimplemented("not a HAPI service").into_http().into_response()
    } else if is_query(&method) {
        unary(request, |query| queries::answer(&network, query)).await
    } else {
        unary(request, |transaction| Some(submit(&network, &transaction))).await
    }
}

fn is_query(method: &str) -> bool {
    method.starts_with("get")
        || matches!(method, "cryptoGetBalance" | "contractCallLocalMethod" | "ContractGetBytecode")
}

fn submit(network: &Network, wire: &proto::Transaction) -> proto::TransactionResponse {
    let result = envelope::open(wire).map_err(Refusal::from);
    let result = result.and_then(|transaction| network.submit(transaction, None));
    let Refusal { status, cost } = result.err().unwrap_or(Status::Ok.into());
    proto::TransactionResponse {
        node_transaction_precheck_code: status.into(),
        cost: cost.0.unsigned_abs(),
    }
}

/// Serves one unary call. `None` from `answer` means that the message made no sense.
async fn unary<In, Out>(request: Request, answer: impl FnMut(In) -> Option<Out> + Send) -> Response
where
    In: prost::Message + Default + 'static,
    Out: prost::Message + 'static,
{
    let grpc = Grpc::new(ProstCodec::<Out, In>::default());
    let mut grpc = grpc.max_decoding_message_size(MAX_MESSAGE_BYTES);
    grpc.unary(Unary(answer), request).await.into_response()
}

struct Unary<F>(F);

impl<In, Out, F: FnMut(In) -> Option<Out>> UnaryService<In> for Unary<F> {
    type Response = Out;
    type Future = Ready<Result<tonic::Response<Out>, tonic::Status>>;

    fn call(&mut self, request: tonic::Request<In>) -> Self::Future {
        let answer = (self.0)(request.into_inner()).map(tonic::Response::new);
        ready(answer.ok_or_else(|| tonic::Status::invalid_argument("unknown query")))
    }
}
