//! Requests to the mirror: retries, rate limits, and what its caches may hold.

use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use assay_ledger::Outage;
use reqwest::header::{self, HeaderMap, HeaderName};
use reqwest::{Client, StatusCode, redirect};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use tokio::time::Instant;
use url::{Host, Url};

use crate::locked;
use crate::retry::{Retry, request_timeout, root_cause, sleep};

/// Keeps under the public mirrors' 50 requests a second.
const PUBLIC_PACE: Duration = Duration::from_millis(25);
const MAX_REPLY_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub(crate) struct Http {
    client: Client,
    base: Url,
    pace: Duration,
    next_request: Mutex<Instant>,
}

pub(crate) struct Reply<T> {
    /// `None` if the mirror itself says that it has no such thing.
    pub body: Option<T>,
    /// Until when a cache may answer this URL with this same reply.
    pub cached_until: Instant,
    /// The server's clock.
    pub date: Option<SystemTime>,
}

/// The body of every error that a mirror sends.
#[derive(Deserialize)]
struct MirrorError {
    _status: MirrorErrorMessages,
}

#[derive(Deserialize)]
struct MirrorErrorMessages {
    #[serde(rename = "messages")]
    _messages: Vec<IgnoredAny>,
}

enum Failure {
    Passing(String),
    Lasting(String),
}

impl Http {
    pub fn new(base: Url, timeout: Duration) -> Result<Self, Outage> {
        let is_loopback = match base.host() {
            Some(Host::Ipv4(ip)) => ip.is_loopback(),
            Some(Host::Ipv6(ip)) => ip.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        let mut client = Client::builder()
            .user_agent(concat!("assay/", env!("CARGO_PKG_VERSION")))
            // A redirect could lead to a mirror that was never checked for being mainnet's.
            .redirect(redirect::Policy::none())
            .timeout(request_timeout(timeout));
        if is_loopback {
            client = client.no_proxy();
        }
        Ok(Self {
            client: client.build().map_err(|error| Outage::Mirror(root_cause(&error)))?,
            base,
            pace: if is_loopback { Duration::ZERO } else { PUBLIC_PACE },
            next_request: Mutex::new(Instant::now()),
        })
    }

    /// The part of the URL that is safe to print.
    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    /// Fetches `path`, which starts after `/api/v1`, trying again until `deadline`.
    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        deadline: Instant,
    ) -> Result<Reply<T>, Outage> {
        self.request(&format!("/api/v1{path}"), None, deadline).await
    }

    /// [`Self::get`] with a JSON body. The reply's body may be that of a 400.
    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &Value,
        deadline: Instant,
    ) -> Result<Reply<T>, Outage> {
        self.request(&format!("/api/v1{path}"), Some(body), deadline).await
    }

    pub async fn post_to_base<T: DeserializeOwned>(
        &self,
        body: &Value,
        deadline: Instant,
    ) -> Result<Reply<T>, Outage> {
        self.request("", Some(body), deadline).await
    }

    async fn request<T: DeserializeOwned>(
        &self,
        path: &str,
        body: Option<&Value>,
        deadline: Instant,
    ) -> Result<Reply<T>, Outage> {
        let url = format!("{}{path}", self.base.as_str().trim_end_matches('/'));
        let mut retry = Retry::recovering(deadline);
        let cause = loop {
            let Some(turn) = self.take_turn(deadline) else {
                break "it asked for a longer pause than --timeout allows".to_owned();
            };
            sleep(turn.saturating_duration_since(Instant::now())).await;
            match self.attempt(&url, body).await {
                Ok(reply) => return Ok(reply),
                Err(Failure::Passing(_)) if retry.pause().await => {}
                Err(Failure::Passing(cause) | Failure::Lasting(cause)) => break cause,
            }
        };
        let route = path.split('?').next().unwrap_or(path);
        let method = if body.is_some() { "POST" } else { "GET" };
        Err(Outage::Mirror(format!("{method} {}{route}: {cause}", self.origin())))
    }

    /// When this request may start. `None` if it would have to wait past the deadline.
    fn take_turn(&self, deadline: Instant) -> Option<Instant> {
        let mut next = locked(&self.next_request);
        let now = Instant::now();
        let turn = now.max(*next);
        (turn <= deadline.max(now)).then(|| {
            *next = turn + self.pace;
            turn
        })
    }

    async fn attempt<T: DeserializeOwned>(
        &self,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Reply<T>, Failure> {
        let passing = |error: reqwest::Error| Failure::Passing(root_cause(&error.without_url()));
        let request = match body {
            Some(body) => self.client.post(url).json(body),
            None => self.client.get(url),
        };
        let mut response = request.send().await.map_err(passing)?;
        let (status, headers) = (response.status(), response.headers());
        let (cached_until, date) =
            (Instant::now() + cache_lifetime(headers), date(headers, header::DATE));
        if status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
            let resume = Instant::now() + retry_after(headers).unwrap_or_default();
            let mut next = locked(&self.next_request);
            *next = resume.max(*next);
            return Err(Failure::Passing(format!("HTTP {status}")));
        }
        let may_be_answer = match status {
            // A contract result that has no call result comes with 206.
            StatusCode::OK | StatusCode::PARTIAL_CONTENT | StatusCode::NOT_FOUND => true,
            StatusCode::BAD_REQUEST => body.is_some(),
            _ => false,
        };
        if !may_be_answer {
            return Err(Failure::Lasting(format!("HTTP {status}")));
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(passing)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_REPLY_BYTES {
                return Err(Failure::Lasting("the reply is over 16 MiB".to_owned()));
            }
        }
        if status == StatusCode::NOT_FOUND {
            // A gateway in front of the mirror sends 404 too, when it has lost its way to a route.
            if serde_json::from_slice::<MirrorError>(&bytes).is_err() {
                return Err(Failure::Passing(format!(
                    "HTTP {status}, and not in a mirror's words"
                )));
            }
            return Ok(Reply { body: None, cached_until, date });
        }
        let body = serde_json::from_slice(&bytes);
        let body = body.map_err(|error| Failure::Passing(format!("unreadable reply ({error})")))?;
        Ok(Reply { body: Some(body), cached_until, date })
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn date(headers: &HeaderMap, name: HeaderName) -> Option<SystemTime> {
    httpdate::parse_http_date(text(headers, name)?).ok()
}

fn seconds(text: &str) -> Option<Duration> {
    text.trim().parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into()))
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let until = || date(headers, header::RETRY_AFTER)?.duration_since(SystemTime::now()).ok();
    seconds(text(headers, header::RETRY_AFTER)?).or_else(until)
}

/// The mirror's cache counts `max-age` down in rounded seconds, so an entry can outlive it a little.
fn cache_lifetime(headers: &HeaderMap) -> Duration {
    let directives = text(headers, header::CACHE_CONTROL).unwrap_or_default().split(',');
    let ages = directives.filter_map(|directive| match directive.trim().split_once('=')? {
        ("max-age" | "s-maxage", age) => seconds(age),
        _ => None,
    });
    ages.max().map_or(Duration::ZERO, |age| age + Duration::from_millis(600))
}
