//! Serves gRPC methods that are plain functions, to native clients and to browsers.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::sync::Arc;
use std::time::Duration;

use axum::http::{self, header};
use futures_util::future::Either;
use futures_util::{FutureExt, Stream};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tonic::Status;
use tonic::body::{BoxBody, boxed};
use tonic::codec::ProstCodec;
use tonic::server::{Grpc, ServerStreamingService, UnaryService};
use tonic_web::GrpcWebLayer;
use tower::{ServiceBuilder, ServiceExt, service_fn};
use tower_http::cors::CorsLayer;

pub(crate) type Request = http::Request<BoxBody>;
pub(crate) type Response = http::Response<BoxBody>;

/// How long to wait when a connection cannot be accepted, as when there are too many open files.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// Well above the largest transaction, so that an oversized one still gets its proper status.
const MAX_MESSAGE_BYTES: usize = 1 << 20;

pub(crate) async fn serve<Answer>(
    socket: TcpListener,
    call: impl Fn(Request) -> Answer + Clone + Send + Sync + 'static,
) where
    Answer: Future<Output = Response> + Send + 'static,
{
    let native = service_fn(move |request| call(request).map(Ok::<_, Infallible>));
    let web = Arc::new(
        ServiceBuilder::new()
            .layer(CorsLayer::permissive())
            .layer(GrpcWebLayer::new())
            .service(native.clone()),
    );
    // A native call pays nothing for the layers that browsers need.
    let either = service_fn(move |request: http::Request<_>| {
        match request
            .headers()
            .get(header::CONTENT_TYPE)
            .is_some_and(|kind| kind == "application/grpc")
        {
            true => Either::Left(native.clone().oneshot(request.map(boxed))),
            false => Either::Right((*web).clone().oneshot(request.map(boxed))),
        }
    });
    loop {
        let Ok((stream, _)) = socket.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        _ = stream.set_nodelay(true);
        let service = TowerToHyperService::new(either.clone());
        tokio::spawn(async {
            let mut server = auto::Builder::new(TokioExecutor::new());
            // Each topic subscription is a stream, and an app may hold any number.
            server.http2().max_concurrent_streams(None);
            _ = server.serve_connection(TokioIo::new(stream), service).await;
        });
    }
}

pub(crate) struct NotFound(pub &'static str);

pub(crate) fn unimplemented() -> Response {
    Status::unimplemented("no such service").into_http()
}

/// A call that gets a gRPC error in place of a reply.
pub(crate) enum CallError {
    UnknownQuery,
    /// With the reason. SDKs show it and give up, where they would retry a precheck code.
    Refused(String),
}

pub(crate) async fn unary<In, Out>(
    request: Request,
    answer: impl FnMut(In) -> Result<Out, CallError> + Send,
) -> Response
where
    In: prost::Message + Default + 'static,
    Out: prost::Message + 'static,
{
    codec().unary(Method(answer), request).await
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
    codec().server_streaming(Method(answer), request).await
}

fn codec<Out: prost::Message + 'static, In: prost::Message + Default + 'static>()
-> Grpc<ProstCodec<Out, In>> {
    Grpc::new(ProstCodec::default()).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

struct Method<F>(F);

impl<In, Out, F: FnMut(In) -> Result<Out, CallError>> UnaryService<In> for Method<F> {
    type Response = Out;
    type Future = Ready<Result<tonic::Response<Out>, Status>>;

    fn call(&mut self, request: tonic::Request<In>) -> Self::Future {
        ready(match (self.0)(request.into_inner()) {
            Ok(reply) => Ok(tonic::Response::new(reply)),
            Err(CallError::UnknownQuery) => Err(Status::invalid_argument("unknown query")),
            Err(CallError::Refused(reason)) => Err(Status::permission_denied(reason)),
        })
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
