//! Which network a command is for, and the way to its ledger. Only this module names backends.

mod connection;

use std::path::PathBuf;
use std::time::Duration;

use assay_ledger::{Check, Fault, NetworkInfo};
use assay_testnet::{Preflight, Target, mainnet};

pub use self::connection::{Connection, stage};
use crate::diagnostic::Problem;
use crate::operator::{self, Environment, Variables};

/// hedera-harness's name for `--mirror`.
const MIRROR_VARIABLE: &str = "HARNESS_MIRROR_BASE_URL";
/// Chooses nothing here, but says which network the operator's key is for.
const NETWORK_VARIABLE: &str = "HEDERA_NETWORK";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    Local,
    Testnet,
    Previewnet,
    Solo,
    Custom,
}

impl Network {
    const ALL: [Self; 5] = [Self::Local, Self::Testnet, Self::Previewnet, Self::Solo, Self::Custom];

    pub fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Testnet => "testnet",
            Self::Previewnet => "previewnet",
            Self::Solo => "solo",
            Self::Custom => "custom",
        }
    }

    /// What is known of it before anything is asked of it.
    pub fn info(self) -> NetworkInfo {
        match self {
            Self::Local => assay_local::NETWORK,
            _ => Target::info(self.name(), None),
        }
    }

    pub fn parse(text: &str) -> Result<Self, Problem> {
        if mainnet::is_named_in(text) {
            return Err(mainnet::refusal("it is the network named").into());
        }
        let known =
            Self::ALL.into_iter().find(|network| network.name().eq_ignore_ascii_case(text.trim()));
        known.ok_or_else(|| {
            Problem::new(format!("`{text}` is not a network"))
                .suggest(text, Self::ALL.map(Self::name))
        })
    }
}

/// The flags that choose a network.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Network")]
pub struct Selection {
    /// local, testnet, previewnet, solo or custom. It beats a recipe's setting
    #[arg(long, value_name = "NAME")]
    network: Option<String>,
    /// The consensus node of a custom network, or several with commas between them
    #[arg(long, value_name = "HOST:PORT[=0.0.N]")]
    node: Option<String>,
    /// The mirror node of a custom network
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
    /// The JSON-RPC relay of a custom network, for apps
    #[arg(long, value_name = "URL")]
    rpc: Option<String>,
    /// The longest wait for any one transaction or mirror read
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = timeout)]
    timeout: Duration,
    /// The folder that holds .env and .harness
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub workspace: PathBuf,
}

fn timeout(text: &str) -> Result<Duration, String> {
    Some(crate::cli::duration(text)?)
        .filter(|it| !it.is_zero())
        .ok_or_else(|| "it must be above 0".to_owned())
}

impl Selection {
    /// The network that the flags name, if they do. Fails if they, or the environment, name mainnet.
    pub fn named(&self) -> Result<Option<Network>, Problem> {
        let network = self.network.as_deref().map(Network::parse).transpose()?;
        if std::env::var(NETWORK_VARIABLE).is_ok_and(|name| mainnet::is_named_in(&name)) {
            return Err(mainnet::refusal(&format!("{NETWORK_VARIABLE} names it")).into());
        }
        Target::vet(self.node.as_deref(), self.mirror.as_deref())?;
        Target::vet(None, mirror_variable().as_deref())?;
        match (network, self.node.is_some() || self.mirror.is_some()) {
            (network, false) => Ok(network),
            (None | Some(Network::Custom), true) => Ok(Some(Network::Custom)),
            (Some(other), true) => {
                Err(Problem::new(format!("{} takes no --node or --mirror", other.name()))
                    .help("leave them out, or give both with --network custom"))
            }
        }
    }

    /// The backend that the flags name, or else `otherwise`.
    pub fn backend(&self, otherwise: Network) -> Result<Backend, Problem> {
        let target = match self.named()?.unwrap_or(otherwise) {
            Network::Local if self.rpc.is_some() => {
                return Err(Problem::new("local takes no --rpc, since it serves its own")
                    .help("leave it out"));
            }
            Network::Local => return Ok(Backend { remote: None }),
            Network::Testnet => whole(Target::testnet())?,
            Network::Previewnet => whole(Target::previewnet())?,
            Network::Solo => whole(Target::solo())?,
            Network::Custom => match (&self.node, self.mirror.clone().or_else(mirror_variable)) {
                (Some(node), Some(mirror)) => Target::custom(node, &mirror)?,
                _ => return Err(half_named("a custom network needs both --node and --mirror")),
            },
        };
        let target = self.rpc.iter().try_fold(target, |target, rpc| target.with_rpc(rpc))?;
        let environment = Environment::load(&self.workspace)?;
        if environment.file_says(NETWORK_VARIABLE, mainnet::is_named_in) {
            return Err(mainnet::refusal(&format!("{NETWORK_VARIABLE} in .env names it")).into());
        }
        Ok(Backend { remote: Some(Remote { target, environment, timeout: self.timeout }) })
    }
}

fn mirror_variable() -> Option<String> {
    std::env::var(MIRROR_VARIABLE).ok().filter(|url| !url.trim().is_empty())
}

/// A preset, unless the environment would pair its nodes with some other mirror.
fn whole(preset: Target) -> Result<Target, Problem> {
    match mirror_variable().filter(|url| !preset.has_mirror(url)) {
        Some(_) => Err(half_named(&format!(
            "{MIRROR_VARIABLE} names a mirror, but no --node goes with it"
        ))),
        None => Ok(preset),
    }
}

fn half_named(cause: &str) -> Problem {
    Problem::new(cause)
        .help("name both, so that what is sent and what is read are the same network's")
}

#[derive(Debug)]
pub struct Backend {
    /// `None` for the chain in this process.
    remote: Option<Remote>,
}

#[derive(Debug)]
struct Remote {
    target: Target,
    environment: Environment,
    timeout: Duration,
}

/// What a run needs, checked in order, and the connection if all of it holds.
pub struct Inspection {
    pub checks: Vec<Check>,
    pub connection: Option<Connection>,
}

impl Backend {
    pub fn info(&self) -> NetworkInfo {
        self.remote.as_ref().map_or(assay_local::NETWORK, |remote| remote.target.info.clone())
    }

    /// With this consensus node in place of a real network's own.
    pub fn with_node(self, node: &str) -> Result<Self, Fault> {
        let replace = |remote: Remote| {
            remote.target.with_node(node).map(|target| Remote { target, ..remote })
        };
        Ok(Self { remote: self.remote.map(replace).transpose()? })
    }

    /// Makes every check that it can, and spends nothing.
    pub async fn inspect(&self, variables: &Variables) -> Inspection {
        let Some(remote) = &self.remote else {
            let check = Check {
                name: "operator",
                result: Ok("none is needed: the chain is in this process".to_owned()),
            };
            return Inspection { checks: vec![check], connection: Some(Connection::default()) };
        };
        let (result, credentials) =
            match operator::find(variables, &remote.environment, remote.target.info.name) {
                Ok((credentials, origin)) => {
                    (Ok(format!("{}, from {origin}", credentials.id)), Some(credentials))
                }
                Err(fault) => (Err(fault), None),
            };
        let preflight = Preflight::run(&remote.target, credentials, remote.timeout).await;
        Inspection {
            checks: std::iter::once(Check { name: "operator", result })
                .chain(preflight.checks)
                .collect(),
            connection: preflight.session.map(Connection::to),
        }
    }

    /// Stops at what is wrong. Without an operator, the network is not contacted.
    pub async fn connect(&self, variables: &Variables) -> Result<Connection, Fault> {
        let Some(remote) = &self.remote else { return Ok(Connection::default()) };
        let (credentials, _) =
            operator::find(variables, &remote.environment, remote.target.info.name)?;
        let session = Preflight::run(&remote.target, Some(credentials), remote.timeout)
            .await
            .into_session()?;
        Ok(Connection::to(session))
    }
}
