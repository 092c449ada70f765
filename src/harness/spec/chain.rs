//! A recipe's `chainValidation`.

use std::time::Duration;

use assay_ledger::{Hbar, Locator, NetworkInfo, TransactionKind};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::{Command, CommandList};
use crate::backend::Network;
use crate::diagnostic::{Problem, nearest};
use crate::plan::refs::Referent;
use crate::plan::values::{HbarBalance, PositiveHbar, Whole, scalar};
use crate::yaml::Spanned;

const DEFAULT_FUNDING: Hbar = Hbar::whole(10);

type Seconds = Whole<0, { 36_500 * 86_400 }>;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChainValidation {
    pub(super) enabled: Option<bool>,
    pub(super) network: NetworkName,
    #[serde(rename = "operator")]
    _operator: Option<IgnoredAny>,
    funding_hbar: Option<PositiveHbar>,
    pub sweep_back: Option<bool>,
    #[serde(default)]
    pub expose: Expose,
    #[serde(default)]
    deploy: CommandList,
    pub local: Option<LocalUrls>,
    pub node: Option<RemoteNode>,
    pub snapshot_per_attempt: Option<bool>,
    #[serde(default)]
    advance_time_seconds: Seconds,
    #[serde(default)]
    assert: Vec<Spanned<ChainAssertion>>,
    #[serde(default)]
    phases: Vec<PhaseFields>,
}

#[derive(Debug)]
pub(super) struct NetworkName(pub Network);

impl<'de> Deserialize<'de> for NetworkName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, |text| {
            Network::parse(text).map(Self).map_err(|it| format!("{it}; write local or testnet"))
        })
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Expose {
    pub browser_local_storage_key: Option<String>,
    pub env_vars: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LocalUrls {
    pub rpc_url: Option<Port>,
    pub grpc_url: Option<Port>,
    pub mirror_url: Option<Port>,
}

/// That of a URL, or of `HOST:PORT`.
#[derive(Clone, Copy, Debug)]
pub struct Port(pub u16);

impl<'de> Deserialize<'de> for Port {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, |text| {
            let port =
                text.rsplit_once(':').and_then(|(_, rest)| rest.split('/').next()?.parse().ok());
            port.map(Self)
                .ok_or_else(|| format!("`{text}` has no port; write it like localhost:50211"))
        })
    }
}

#[derive(Debug, Deserialize)]
pub struct RemoteNode {
    pub address: String,
    pub account: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PhaseFields {
    name: Option<String>,
    #[serde(default)]
    advance_time_seconds: Seconds,
    #[serde(default)]
    deploy: CommandList,
    #[serde(default)]
    assert: Vec<Spanned<ChainAssertion>>,
}

pub struct Phase<'a> {
    /// `None` for the top-level block.
    pub label: Option<String>,
    /// How far the clock moves before the commands, and after them.
    pub waits: [Duration; 2],
    pub deploy: &'a [Command],
    pub assertions: &'a [Spanned<ChainAssertion>],
}

/// One of the five kind keys, and the fields of that kind.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ChainAssertion {
    pub account: Option<Party>,
    pub min_balance_hbar: Option<HbarBalance>,
    pub exists: Option<bool>,
    pub deleted: Option<bool>,
    pub topic: Option<Subject>,
    pub messages_at_least: Option<Whole<0>>,
    pub contract: Option<Subject>,
    pub deployed: Option<bool>,
    pub event: Option<String>,
    pub at_least: Option<Whole<0>>,
    pub transactions: Option<Transactions>,
    pub rejections: Option<Rejections>,
    #[serde(rename = "name")]
    _name: Option<IgnoredAny>,
    #[serde(rename = "description")]
    _description: Option<IgnoredAny>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Transactions {
    pub r#type: TypeName,
    pub payer: Option<Party>,
    pub at_least: Option<Whole<0>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rejections {
    pub r#type: Option<TypeName>,
    pub payer: Option<Party>,
    #[serde(default)]
    pub at_most: Whole<0>,
}

/// A mirror's name for a type of transaction.
#[derive(Debug)]
pub struct TypeName(pub TransactionKind);

impl<'de> Deserialize<'de> for TypeName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, |text| {
            text.parse().map(Self).map_err(|_| {
                format!(
                    "`{text}` is not a type of transaction; did you mean {}?",
                    nearest(text, TransactionKind::NAMES.iter().copied())
                        .unwrap_or("CRYPTOTRANSFER")
                )
            })
        })
    }
}

/// An account, or `None` for the signer.
#[derive(Clone, Copy, Debug)]
pub struct Party(pub Option<Locator>);

/// An entity, or `None` for the newest that was created.
#[derive(Clone, Copy, Debug)]
pub struct Subject(pub Option<Locator>);

fn id_or<'de, D: Deserializer<'de>>(
    word: &str,
    deserializer: D,
) -> Result<Option<Locator>, D::Error> {
    scalar(deserializer, |text| match text == word {
        true => Ok(None),
        false => Locator::parse(text).map(Some).map_err(|error| match error {
            assay_ledger::IdError::AddressChecksum => format!("`{text}` is mistyped; {error}"),
            _ => format!("`{text}` names nothing; write {word}, 0.0.N or an address"),
        }),
    })
}

impl<'de> Deserialize<'de> for Party {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        id_or("signer", deserializer).map(Self)
    }
}

impl<'de> Deserialize<'de> for Subject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        id_or("created", deserializer).map(Self)
    }
}

impl ChainAssertion {
    fn kinds(&self) -> [(&'static str, bool); 5] {
        [
            ("account", self.account.is_some()),
            ("topic", self.topic.is_some()),
            ("contract", self.contract.is_some()),
            ("transactions", self.transactions.is_some()),
            ("rejections", self.rejections.is_some()),
        ]
    }

    pub fn kind(&self) -> &'static str {
        self.kinds().iter().find(|kind| kind.1).map_or("", |kind| kind.0)
    }

    fn check(Spanned { value: it, span }: &Spanned<Self>) -> Result<(), Problem> {
        crate::plan::operations::one_of(*span, &it.kinds())?;
        let of_account = it.min_balance_hbar.is_some() || it.exists.or(it.deleted).is_some();
        let of_contract = it.deployed.is_some() || it.event.is_some() || it.at_least.is_some();
        let is_canonical = |event: &String| {
            alloy_json_abi::Event::parse(event).is_ok_and(|it| it.signature() == *event)
        };
        let (cause, help) = if of_account != it.account.is_some() {
            (
                "`account` goes with `minBalanceHbar`, `exists` or `deleted`",
                "give it at least one, and give them to no other kind",
            )
        } else if it.messages_at_least.is_some() != it.topic.is_some() {
            ("`topic` and `messagesAtLeast` go together", "give both, or neither")
        } else if of_contract && it.contract.is_none()
            || it.at_least.is_some() && it.event.is_none()
        {
            (
                "`deployed` and `event` go with `contract`, and `atLeast` with `event`",
                "move it, or add what it goes with",
            )
        } else if it.at_least.or(it.transactions.as_ref().and_then(|it| it.at_least))
            == Some(Whole(0))
        {
            (
                "this check cannot fail: every count is at least 0",
                "raise `atLeast`, or remove the check",
            )
        } else if !it.event.iter().all(is_canonical) {
            (
                "`event` is not a canonical signature",
                "write it like Paid(address,uint256), without spaces or names",
            )
        } else {
            return Ok(());
        };
        Err(Problem::new(cause).at(*span).help(help))
    }
}

impl ChainValidation {
    pub fn funding(&self) -> Hbar {
        self.funding_hbar.map_or(DEFAULT_FUNDING, |it| it.0)
    }

    pub fn phases(&self) -> Vec<Phase<'_>> {
        let wait = |seconds: Seconds| Duration::from_secs(seconds.0.unsigned_abs());
        let waits = [Duration::ZERO, wait(self.advance_time_seconds)];
        let first =
            Phase { label: None, waits, deploy: &self.deploy.commands, assertions: &self.assert };
        let later = self.phases.iter().zip(1..).map(|(phase, number)| Phase {
            label: Some(phase.name.clone().unwrap_or(format!("{number}"))),
            waits: [wait(phase.advance_time_seconds), Duration::ZERO],
            deploy: &phase.deploy.commands,
            assertions: &phase.assert,
        });
        [first].into_iter().chain(later).collect()
    }

    pub fn has_commands(&self) -> bool {
        self.phases().iter().any(|phase| !phase.deploy.is_empty())
    }

    pub fn has_assertions(&self) -> bool {
        self.phases().iter().any(|phase| !phase.assertions.is_empty())
    }

    pub(super) fn check(&self) -> Result<(), Problem> {
        self.phases()
            .iter()
            .flat_map(|phase| phase.assertions)
            .try_for_each(ChainAssertion::check)?;
        match self.network.0 == Network::Local {
            true if self.node.is_some() => {
                Err(Problem::new("`node` is for a real network").help("remove it"))
            }
            false if self.local.is_some() => {
                Err(Problem::new("`local` is for `network: local`").help("remove it"))
            }
            _ => Ok(()),
        }
    }

    /// Fails if it asks of the network what only a local one can do.
    pub fn suits(&self, network: &NetworkInfo) -> Result<(), Problem> {
        let phases = self.phases();
        let key = match phases
            .iter()
            .flat_map(|it| it.assertions)
            .any(|it| it.value.rejections.is_some())
        {
            true if network.is_shared => "rejections",
            _ if network.longest_wait.is_some()
                && phases.iter().flat_map(|it| it.waits).any(|wait| !wait.is_zero()) =>
            {
                "advanceTimeSeconds"
            }
            _ => return Ok(()),
        };
        Err(Problem::new(format!("`{key}` cannot be checked on {}", network.name))
            .help("remove it, or use --network local"))
    }
}
