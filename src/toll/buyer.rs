//! Answers a challenge with one payment, within a limit.

use std::time::Duration;

use assay_ledger::{
    AccountId, Asset, Hbar, Ledger, PublicKey, Submission, Timestamp, TransactionId, proto,
};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hiero_sdk::TransferTransaction;
use prost::Message;
use reqwest::{RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::payment::TransactionList;
use super::wire::{self, Requirements, SCHEME, Settlement, VERSION};
use crate::web::{self, Reply};

/// The fee payer's, not the buyer's.
const FEE_CAP: Hbar = Hbar::whole(2);
const BACKDATE: Duration = Duration::from_secs(5);
/// A copy for each is signed, and they must all fit in a header.
const NODES: usize = 5;

pub struct Buyer<'a> {
    pub ledger: &'a dyn Ledger,
    /// The ledger's own name.
    pub network: &'a str,
    pub account: AccountId,
    pub signers: Vec<PublicKey>,
    pub asset: Asset,
    /// In tinybar, or the token's smallest unit.
    pub most: i64,
}

#[derive(Deserialize)]
struct Challenge {
    error: Option<String>,
    resource: Option<Value>,
    accepts: Vec<Value>,
}

impl Buyer<'_> {
    /// The final reply, and the payment that was sent. The error says why nothing was paid, or why no
    /// reply came.
    pub async fn fetch(
        &self,
        request: RequestBuilder,
        limit: Duration,
    ) -> Result<(Reply, Option<TransactionId>), String> {
        let (response, payment) = self.open(request.timeout(limit)).await?;
        let reply = web::read(response).await.map_err(|cause| after_payment(cause, payment))?;
        Ok((reply, payment))
    }

    /// [`Self::fetch`], with the body still to be read, however large it is.
    pub async fn open(
        &self,
        request: RequestBuilder,
    ) -> Result<(Response, Option<TransactionId>), String> {
        let again = request.try_clone().ok_or("the request cannot be sent twice")?;
        let first = request.send().await.map_err(web::cause)?;
        if first.status() != StatusCode::PAYMENT_REQUIRED {
            return Ok((first, None));
        }
        let challenge = wire::from_header(first.headers(), wire::REQUIRED);
        let Challenge { resource, accepts, .. } =
            challenge.ok_or("it answered 402 without x402's PAYMENT-REQUIRED header")?;
        let offers = accepts.iter().map(|offer| Ok((offer, self.pay(offer)?)));
        let chosen =
            offers.reduce(Result::or).unwrap_or_else(|| Err("it accepts no payment".to_owned()));
        let (accepted, (id, transaction)) = chosen?;
        let mut payload = json!({ "x402Version": VERSION, "accepted": accepted, "payload": { "transaction": transaction } });
        if let Some(resource) = resource {
            payload["resource"] = resource;
        }
        match again.header(wire::SIGNATURE, wire::to_header(&payload)).send().await {
            Ok(response) => Ok((response, Some(id))),
            Err(error) => Err(after_payment(web::cause(error), Some(id))),
        }
    }

    /// The transaction's id, and its bytes in base64.
    fn pay(&self, offer: &Value) -> Result<(TransactionId, String), String> {
        let terms = Requirements::deserialize(offer).unwrap_or_default();
        let (network, asset) = (wire::network_name(self.network), wire::asset_name(self.asset));
        if (&*terms.scheme, &*terms.network, terms.asset()) != (SCHEME, network, Some(self.asset)) {
            let Requirements { scheme, asset: theirs, network: there, .. } = &terms;
            return Err(format!(
                "it asks for `{scheme}` in asset {theirs} on {there}, not `{SCHEME}` in {asset} on {network}"
            ));
        }
        let fee_payer = terms.fee_payer().and_then(|it| it.parse::<AccountId>().ok());
        let parts = terms.amount().zip(terms.pay_to.parse::<AccountId>().ok()).zip(fee_payer);
        let ((amount, pay_to), fee_payer) =
            parts.ok_or("its amount, payTo or feePayer is malformed")?;
        if amount > self.most {
            let show = |amount| {
                if self.asset == Asset::Hbar {
                    format!("{} HBAR", Hbar(amount))
                } else {
                    format!("{amount} of {asset}")
                }
            };
            return Err(format!(
                "it asks for {}, and the limit is {}",
                show(amount),
                show(self.most)
            ));
        }
        if fee_payer == self.account {
            return Err(format!(
                "it names the buyer, {fee_payer}, as the fee payer: pay from another account"
            ));
        }

        let mut transfer = TransferTransaction::new();
        for (account, amount) in [(self.account, -amount), (pay_to, amount)] {
            match self.asset {
                Asset::Hbar => transfer.hbar_transfer(account.into(), Hbar(amount).into()),
                Asset::Token(token) => {
                    transfer.token_transfer(token.into(), account.into(), amount)
                }
            };
        }
        let submission = Submission {
            signers: self.signers.clone(),
            ..Submission::new(transfer, self.ledger.operator())
        };
        // Other buyers choose ids in the same fee payer's name.
        let valid_start =
            Timestamp::now() - BACKDATE - Duration::from_nanos(rand::random::<u32>().into());
        let id = TransactionId { payer: fee_payer, valid_start };
        let mut nodes = self.ledger.nodes();
        nodes.sort_unstable();
        let copy = |node| {
            let (_, signed_transaction_bytes) =
                submission.signed(id, node, FEE_CAP, &|key, body| {
                    self.ledger.sign(&key, body).unwrap_or_default()
                });
            proto::Transaction { signed_transaction_bytes, ..Default::default() }
        };
        let list =
            TransactionList { transactions: nodes.into_iter().take(NODES).map(copy).collect() };
        Ok((id, STANDARD.encode(list.encode_to_vec())))
    }
}

fn after_payment(cause: String, payment: Option<TransactionId>) -> String {
    match payment {
        Some(id) => format!("{cause}, after it was sent payment {id}"),
        None => cause,
    }
}

/// Whether a server says that it settled a payment.
pub fn is_settled_in(reply: &Reply) -> bool {
    wire::from_header::<Settlement>(&reply.headers, wire::RESPONSE).is_some_and(|it| it.success)
}

/// Why a server did not take a payment, if it says.
pub fn refusal_in(reply: &Reply) -> Option<String> {
    let settlement: Settlement =
        wire::from_header(&reply.headers, wire::RESPONSE).unwrap_or_default();
    let words: Vec<_> =
        settlement.error_reason.into_iter().chain(settlement.error_message).collect();
    let otherwise = || wire::from_header::<Challenge>(&reply.headers, wire::REQUIRED)?.error;
    Some(words.join(": ")).filter(|it| !it.is_empty()).or_else(otherwise)
}
