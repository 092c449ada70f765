//! x402's messages, and the headers that carry them.

use assay_ledger::{AccountId, Asset, TokenId};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const VERSION: u64 = 2;
pub const SCHEME: &str = "exact";
/// The reason given when a payment may or may not have settled.
pub const UNKNOWN_OUTCOME: &str = "unexpected_settle_error";
/// The reason given when the toll has paid as much in fees as it may.
pub const FEE_CAP_REACHED: &str = "fee_payer_cap_reached";
pub const REQUIRED: HeaderName = HeaderName::from_static("payment-required");
pub const SIGNATURE: HeaderName = HeaderName::from_static("payment-signature");
pub const RESPONSE: HeaderName = HeaderName::from_static("payment-response");

/// Clients know no name for a local or a private network, so those go by testnet's.
pub fn network_name(network: &str) -> &'static str {
    if network == "previewnet" { "hedera:previewnet" } else { "hedera:testnet" }
}

pub fn asset_name(asset: Asset) -> String {
    asset.token().unwrap_or(TokenId(0)).to_string()
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Requirements {
    pub scheme: String,
    pub network: String,
    pub amount: String,
    pub asset: String,
    pub pay_to: String,
    pub max_timeout_seconds: u64,
    pub extra: Option<Extra>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Extra {
    pub fee_payer: Option<String>,
}

impl Requirements {
    pub fn fee_payer(&self) -> Option<&str> {
        self.extra.as_ref()?.fee_payer.as_deref()
    }

    pub fn asset(&self) -> Option<Asset> {
        self.asset
            .parse()
            .ok()
            .map(|token| if token == TokenId(0) { Asset::Hbar } else { Asset::Token(token) })
    }

    pub fn amount(&self) -> Option<i64> {
        self.amount.parse().ok().filter(|amount| *amount > 0 && !self.amount.starts_with('+'))
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Payload {
    pub x402_version: u64,
    pub accepted: Requirements,
    pub payload: Signed,
}

#[derive(Debug, Deserialize)]
pub struct Signed {
    /// In base64, as an SDK's `toBytes` gives it.
    pub transaction: String,
}

/// Why a payment is not taken.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub reason: String,
    pub message: String,
}

impl Refusal {
    pub fn new(reason: &str, message: impl ToString) -> Self {
        Self {
            reason: reason.replace('*', "invalid_exact_hedera_payload"),
            message: message.to_string(),
        }
    }
}

/// A `*` in `reason` stands for the scheme's own prefix.
pub fn ensure(holds: bool, reason: &str, message: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::new(reason, message)) }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settlement {
    pub success: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payer: Option<AccountId>,
    /// Empty on failure.
    pub transaction: String,
    pub network: String,
}

pub fn to_header(message: &impl Serialize) -> HeaderValue {
    let json = serde_json::to_vec(message).expect("messages have text keys");
    STANDARD.encode(json).try_into().expect("base64 is a header's value")
}

pub fn from_header<T: DeserializeOwned>(headers: &HeaderMap, name: HeaderName) -> Option<T> {
    serde_json::from_slice(&STANDARD.decode(headers.get(name)?).ok()?).ok()
}
