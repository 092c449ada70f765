//! Calling the app's server, and paying it.

use std::collections::BTreeMap;

use assay_ledger::{Asset, Outage, TokenId, TransactionId};
use async_trait::async_trait;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode, Url};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Action, DEFAULT_TIMEOUT, Reply};
use crate::diagnostic::{Problem, quoted};
use crate::plan::json::{Filled, check_pattern};
use crate::plan::operations::{Operation, Origin, one_of};
use crate::plan::refs::Ref;
use crate::plan::scope::Scope;
use crate::plan::text::{Memo, Piece, Text, fill, pieces};
use crate::plan::values::{Period, PositiveHbar, Whole};
use crate::runner::{Turn, World};
use crate::toll::Buyer;
use crate::web;
use crate::yaml::{Json, Spanned};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Sends one request. It follows no redirect.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Http {
    /// GET, or POST if there is a body.
    method: Option<Spanned<String>>,
    /// A path on the app, or a whole URL.
    url: Spanned<Text>,
    /// The request's headers.
    #[serde(default)]
    headers: BTreeMap<String, Memo>,
    /// A body, which is sent as JSON.
    json: Option<Json>,
    /// A body, which is sent as it is.
    body: Option<Memo>,
    /// By default, any from 200 to 299.
    status: Option<Whole<100, 599>>,
    /// Text that the reply must have.
    contains: Option<Text>,
    /// Values that the reply has, as JSON. It may have others.
    returns: Option<Json>,
    pay: Option<Spanned<Pay>>,
    /// How long the reply may take; 2m by default.
    timeout: Option<Period>,
    #[serde(skip)]
    verb: Method,
    #[serde(skip)]
    base: Option<Url>,
}

/// The most that the actor pays if the server asks, by x402.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Pay {
    max_hbar: Option<PositiveHbar>,
    token: Option<Ref<TokenId>>,
    max_amount: Option<Whole<1>>,
}

impl Operation for Http {
    fn describe(&self) -> String {
        let act = match self.pay {
            Some(_) if self.must_pay() => "pays for",
            Some(_) => "offers to pay for",
            None => "sends",
        };
        format!("{act} {} {}", self.verb, self.url.value)
    }

    fn check(&mut self, origin: &Origin, scope: &mut Scope) -> Result<(), Problem> {
        let has_body = self.json.is_some() || self.body.is_some();
        if has_body {
            origin.one_of(&[("json", self.json.is_some()), ("body", self.body.is_some())])?;
        }
        self.verb = match &self.method {
            Some(Spanned { value, span }) => {
                const METHODS: [&str; 7] =
                    ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
                let known = value
                    .to_uppercase()
                    .parse()
                    .ok()
                    .filter(|it: &Method| METHODS.contains(&it.as_str()));
                known.ok_or_else(|| {
                    Problem::new(format!("`{value}` is not an HTTP method"))
                        .at(*span)
                        .suggest(value, METHODS)
                })?
            }
            None if has_body => Method::POST,
            None => Method::GET,
        };
        if let Some(name) = self.headers.keys().find(|name| name.parse::<HeaderName>().is_err()) {
            return origin
                .refuse(format!("`{name}` is not a header's name"), "write each as `Name: value`");
        }
        if let Some(Spanned { value: pay, span }) = &self.pay {
            one_of(*span, &[("maxHbar", pay.max_hbar.is_some()), ("token", pay.token.is_some())])?;
            one_of(
                *span,
                &[("maxHbar", pay.max_hbar.is_some()), ("maxAmount", pay.max_amount.is_some())],
            )?;
            if origin.actor.is_operator() {
                return origin.refuse(
                    "the operator does not pay an app, since no cap would bind that",
                    "name an actor",
                );
            }
        }
        if let Some(returns) = &self.returns {
            check_pattern(returns, "returns", origin.span)?;
        }
        self.base = scope.app_url.clone();
        self.check_url().map_err(|problem| problem.at(self.url.span))
    }

    fn action(&self) -> Option<&dyn Action> {
        Some(self)
    }
}

impl Http {
    /// A step that expects to be turned away may end without having paid.
    fn must_pay(&self) -> bool {
        self.pay.is_some() && self.status.is_none_or(|status| status.0 < 400)
    }

    fn resolve(&self, text: &str) -> Option<Url> {
        let joined = self.base.as_ref().map_or_else(|| Url::parse(text), |base| base.join(text));
        web::url(joined.ok()?.as_str())
    }

    fn check_url(&self) -> Result<(), Problem> {
        let with = |value: &str| {
            let text = pieces(self.url.value.typed())
                .map(|it| if let Piece::Literal(text) = it { text } else { value });
            self.resolve(&text.collect::<String>()).map(|url| url.origin())
        };
        match (with("1"), with("2")) {
            (Some(one), Some(other)) if one == other => Ok(()),
            (Some(_), _) => Err(Problem::new("a `${…}` cannot choose the server").help("put it in the path or the query")),
            (None, _) => Err(Problem::new(format!("`{}` is not an http or https URL", self.url.value))
                .help("write it like http://127.0.0.1:3000/tips, or add an `app` for a path to start from")),
        }
    }

    /// The error says what could not be put in.
    fn request(&self, world: &World<'_>) -> Result<reqwest::RequestBuilder, String> {
        let mut has_dots = false;
        let url = fill(self.url.value.typed(), world, |value| {
            has_dots |= matches!(&*value, "." | "..");
            utf8_percent_encode(&value, RESERVED).to_string()
        });
        let url = self
            .resolve(&url)
            .filter(|_| !has_dots)
            .ok_or("a value in its URL would lead to another path")?;
        let mut headers = HeaderMap::new();
        headers.extend(
            self.json
                .as_ref()
                .map(|_| (CONTENT_TYPE, HeaderValue::from_static("application/json"))),
        );
        for (name, value) in &self.headers {
            let parsed = name
                .parse::<HeaderName>()
                .ok()
                .zip(HeaderValue::from_bytes(value.fill(world).as_bytes()).ok());
            let (name, value) = parsed.ok_or_else(|| {
                format!("header {name} would hold a line break or a control character")
            })?;
            headers.insert(name, value);
        }
        let json = self.json.as_ref().map(|json| Filled::new(json, world).to_string());
        let body = json.or(self.body.as_ref().map(|body| body.fill(world)));
        let request = web::client()?.request(self.verb.clone(), url).headers(headers);
        Ok(body.into_iter().fold(request, reqwest::RequestBuilder::body))
    }

    /// The reply, and the payment that was sent for it.
    async fn send(&self, turn: &Turn<'_>) -> Result<(web::Reply, Option<TransactionId>), String> {
        let (world, limit) = (turn.world, self.timeout.unwrap_or(DEFAULT_TIMEOUT).0);
        let request = self.request(world)?;
        let Some(Spanned { value: pay, .. }) = &self.pay else {
            return Ok((web::send(request, limit).await?, None));
        };
        let buyer = Buyer {
            ledger: world.ledger,
            network: world.host.network,
            account: turn.actor.id,
            signers: world.signers_for(turn.actor.id.into()),
            asset: pay.token.as_ref().map_or(Asset::Hbar, |token| Asset::Token(world.token(token))),
            most: pay.max_hbar.map(|it| it.0.0).or(pay.max_amount.map(|it| it.0)).unwrap_or(0),
        };
        buyer.fetch(request, limit).await
    }

    /// What was expected, and what came.
    fn difference(
        &self,
        reply: &web::Reply,
        body: &str,
        world: &World<'_>,
    ) -> Option<(String, String)> {
        let (status, contains) = (reply.status, self.contains.as_ref().map(|it| it.fill(world)));
        let returns = self.returns.as_ref().map(|json| Filled::new(json, world));
        if !self.status.map_or(status.is_success(), |wanted| wanted.0 == i64::from(status.as_u16()))
        {
            let wanted = self.status.map_or("2xx".to_owned(), |wanted| wanted.to_string());
            let why = crate::toll::refusal_in(reply)
                .map(|reason| format!(" ({reason})"))
                .unwrap_or_default();
            return Some((format!("get status {wanted}"), format!("it got {status}{why}")));
        }
        if let Some(wanted) = contains.filter(|wanted| !body.contains(wanted)) {
            let expected = format!("get a reply with {}", quoted(&wanted));
            return Some((expected, format!("it got {}", quoted(body))));
        }
        let wanted = returns?;
        Some((format!("get a reply with {wanted}"), wanted.difference(body)?))
    }
}

#[async_trait]
impl Action for Http {
    async fn act(&self, turn: &Turn<'_>) -> Result<Reply, Outage> {
        let (host, step) = (&turn.world.host, turn.step);
        let missed = |(expected, found): (String, String)| {
            Problem::new(format!("expected step `{}` to {expected}", step.id))
                .label(step.span, found)
        };
        let (reply, payment) = match host
            .interrupt
            .run_until_cancelled(self.send(turn))
            .await
            .ok_or(Outage::Stopped)?
        {
            Ok(reply) => reply,
            Err(cause) => {
                return Ok(Reply {
                    miss: Some(missed(("get a reply".to_owned(), cause))),
                    ..Reply::default()
                });
            }
        };
        let body = host.secrets.redact(&String::from_utf8_lossy(&reply.body));
        let mut miss = self.difference(&reply, &body, turn.world).map(missed);
        if reply.status == StatusCode::PAYMENT_REQUIRED && self.pay.is_none() {
            miss = miss.map(|problem| problem.help("to pay for it, add `pay: { maxHbar: 1 }`"));
        }
        if miss.is_none() && self.must_pay() && payment.is_none() {
            let found = format!("the server asked for no payment, and answered {}", reply.status);
            let help = "have the server answer 402 with an x402 challenge, or remove `pay`";
            miss = Some(missed(("pay".to_owned(), found)).help(help));
        }
        Ok(Reply {
            payment: payment.filter(|_| self.must_pay()),
            shown: ("the reply was", body.clone()),
            text: Some(body),
            headers: reply.headers,
            miss,
        })
    }
}
