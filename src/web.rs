//! HTTP requests to a user's own servers.

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Client, ClientBuilder, RequestBuilder, Response, StatusCode, Url, redirect};

pub const MAX_BODY_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// It follows no redirect, since a payment or a header would go along, and uses no proxy.
pub fn client() -> Result<Client, String> {
    builder().build().map_err(cause)
}

/// A [`client`] that reads a body for as long as it takes, unless nothing comes for `silence`.
pub fn download_client(silence: Duration) -> Result<Client, String> {
    builder().connect_timeout(silence).read_timeout(silence).build().map_err(cause)
}

fn builder() -> ClientBuilder {
    let builder = Client::builder().user_agent(concat!("assay/", env!("CARGO_PKG_VERSION")));
    builder.redirect(redirect::Policy::none()).no_proxy()
}

/// `None` unless it is a whole http or https URL.
pub fn url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// The error is its cause, in words.
pub async fn send(request: RequestBuilder, limit: Duration) -> Result<Reply, String> {
    read(request.timeout(limit).send().await.map_err(cause)?).await
}

/// Reads a body of up to [`MAX_BODY_BYTES`]. The error is its cause, in words.
pub async fn read(mut response: Response) -> Result<Reply, String> {
    let mut reply =
        Reply { status: response.status(), headers: response.headers().clone(), body: Vec::new() };
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        reply.body.extend_from_slice(&chunk);
        if reply.body.len() > MAX_BODY_BYTES {
            return Err(format!("the reply is over {} MiB", MAX_BODY_BYTES >> 20));
        }
    }
    Ok(reply)
}

/// Whether anything accepts connections at the URL's host and port.
pub async fn is_listening(url: &Url) -> bool {
    let address = format!(
        "{}:{}",
        url.host_str().unwrap_or_default(),
        url.port_or_known_default().unwrap_or_default()
    );
    let connection =
        tokio::time::timeout(Duration::from_secs(2), tokio::net::TcpStream::connect(address));
    matches!(connection.await, Ok(Ok(_)))
}

pub fn cause(error: reqwest::Error) -> String {
    let chain =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    match error.is_timeout() {
        true => "it timed out".to_owned(),
        false => chain.last().map(ToString::to_string).unwrap_or_default(),
    }
}
