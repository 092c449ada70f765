//! Serves gRPC methods that are plain functions, to native clients and to browsers.

use std::future::{Ready, ready};

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use futures_util::Stream;
use tokio::net::TcpListener;
use tonic::Status;
use tonic::codec::ProstCodec;
use tonic::server::{Grpc, ServerStreamingService, UnaryService};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_web::GrpcWebLayer;
use tower_http::cors::CorsLayer;

/// Well above the largest transaction, so that an oversized one still gets its proper status.
const MAX_MESSAGE_BYTES: usize = 1 << 20;

pub(crate) async fn serve(socket: TcpListener, router: Router) {
    let Ok(incoming) = TcpIncoming::from_listener(socket, true, None) else { return };
    let mut server = Server::builder()
        .accept_http1(true)
        .layer(CorsLayer::permissive())
        .layer(GrpcWebLayer::new());
    _ = server.add_routes(router.into()).serve_with_incoming(incoming).await;
}

pub(crate) struct NotFound(pub &'static str);

pub(crate) fn unimplemented() -> Response {
    Status::unimplemented("no such service").into_http().into_response()
}

/// `None` from `answer` means that the message made no sense.
pub(crate) async fn unary<In, Out>(
    request: Request,
    answer: impl FnMut(In) -> Option<Out> + Send,
) -> Response
where
    In: prost::Message + Default + 'static,
    Out: prost::Message + 'static,
{
    codec().unary(Method(answer), request).await.into_response()
}

pub(crate) async fn streaming<In, Out, S>(
    request: Request,
    answer: impl FnMut(In) -> Result<S, NotFound> + Send,
) -> Response
where
    In: prost::Message + Default + 'static,
    Out: prost::Message + 'static,
    S: Stream<Item = Result<Out, Status>> + Send + 'static,
{
    codec().server_streaming(Method(answer), request).await.into_response()
}

fn codec<Out: prost::Message + 'static, In: prost::Message + Default + 'static>()
-> Grpc<ProstCodec<Out, In>> {
    Grpc::new(ProstCodec::default()).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

struct Method<F>(F);

impl<In, Out, F: FnMut(In) -> Option<Out>> UnaryService<In> for Method<F> {
    type Response = Out;
    type Future = Ready<Result<tonic::Response<Out>, Status>>;

    fn call(&mut self, request: tonic::Request<In>) -> Self::Future {
        let answer = (self.0)(request.into_inner()).map(tonic::Response::new);
        ready(answer.ok_or_else(|| Status::invalid_argument("unknown query")))
    }
}

impl<In, Out, S, F> ServerStreamingService<In> for Method<F>
where
    F: FnMut(In) -> Result<S, NotFound>,
    S: Stream<Item = Result<Out, Status>>,
{
    type Response = Out;
    type ResponseStream = S;
    type Future = Ready<Result<tonic::Response<S>, Status>>;

    fn call(&mut self, request: tonic::Request<In>) -> Self::Future {
        ready(
            (self.0)(request.into_inner())
                .map(tonic::Response::new)
                .map_err(|NotFound(message)| Status::not_found(message)),
        )
    }
}
