//! Tells programs and this machine's own web pages from the pages of other sites.
//!
//! A browser lets any page send a POST or open a WebSocket to a loopback port, but names the page in
//! `Origin`. A site that points its own name at 127.0.0.1 (DNS rebinding) also shows in `Host`.

use std::net::IpAddr;
use std::str::FromStr;

use axum::http::{HeaderMap, header};
use url::{Host, Url};

/// An origin whose pages are trusted as this machine's own are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AllowedOrigin {
    Any,
    One(Url),
}

impl FromStr for AllowedOrigin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "*" {
            return Ok(Self::Any);
        }
        match Url::parse(text) {
            Ok(url) if url.has_host() && matches!(url.path(), "" | "/") && !text.contains('*') => {
                Ok(Self::One(url))
            }
            _ => Err("write a scheme and a host with no path, like https://app.example.com, or *"),
        }
    }
}

impl AllowedOrigin {
    fn covers_page(&self, page: Option<&Url>) -> bool {
        match (self, page) {
            (Self::Any, _) => true,
            (Self::One(own), Some(page)) => {
                own.scheme() == page.scheme()
                    && own.host() == page.host()
                    && own.port() == page.port()
            }
            (Self::One(_), None) => false,
        }
    }

    fn covers_host(&self, host: &Url) -> bool {
        match self {
            Self::Any => true,
            Self::One(own) => own.host() == host.host(),
        }
    }
}

/// Whom a listener trusts.
#[derive(Clone, Debug)]
pub struct OriginPolicy {
    allowed: Vec<AllowedOrigin>,
    /// A listener on any other address has names that only its owner knows.
    is_on_loopback: bool,
}

impl OriginPolicy {
    pub fn new(listener: IpAddr, allowed: Vec<AllowedOrigin>) -> Self {
        Self { allowed, is_on_loopback: listener.is_loopback() }
    }

    /// Whether the request is a program's, or that of a page on loopback or of an allowed origin.
    pub fn trusts(&self, headers: &HeaderMap) -> bool {
        self.trusts_origin(headers) && self.trusts_host(headers)
    }

    fn trusts_origin(&self, headers: &HeaderMap) -> bool {
        let Some(origin) = headers.get(header::ORIGIN) else { return true };
        // Any site can have its origin sent as `null`, which is no URL.
        let page = origin.to_str().ok().and_then(|text| Url::parse(text).ok());
        page.as_ref().is_some_and(is_loopback)
            || self.allowed.iter().any(|allowed| allowed.covers_page(page.as_ref()))
    }

    fn trusts_host(&self, headers: &HeaderMap) -> bool {
        let Some(host) = headers.get(header::HOST) else { return true };
        if !self.is_on_loopback {
            return true;
        }
        let Ok(host) = Url::parse(&format!("http://{}", host.to_str().unwrap_or_default())) else {
            return false;
        };
        !has_public_name(&host) || self.allowed.iter().any(|allowed| allowed.covers_host(&host))
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether anyone could have registered its host. Containers use names like `node` and
/// `host.docker.internal`, which nobody can.
fn has_public_name(url: &Url) -> bool {
    let Some(name) = url.domain() else { return false };
    name.contains('.') && !name.ends_with(".localhost") && !name.ends_with(".internal")
}
