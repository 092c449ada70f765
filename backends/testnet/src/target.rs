//! Where a network is: its nodes and its mirror.

use std::fmt;

use assay_ledger::{AccountId, Endpoints, Fault, LONGEST_REAL_WAIT, NetworkInfo};
use url::Url;

use crate::mainnet;
use crate::nodes::Nodes;

pub(crate) const PLAINTEXT_PORT: u16 = 50211;
const FIRST_NODE: AccountId = AccountId(3);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeAddress {
    pub host: String,
    pub port: u16,
    pub account: AccountId,
}

impl NodeAddress {
    /// Reads one address, or several with commas between them.
    fn parse_list(text: &str) -> Result<Vec<Self>, Fault> {
        text.split(',').map(|address| Self::parse(address.trim())).collect()
    }

    /// Reads `HOST:PORT` or `HOST:PORT=0.0.N`.
    fn parse(text: &str) -> Result<Self, Fault> {
        let (address, account) = text.split_once('=').unwrap_or((text, "0.0.3"));
        // Read as a URL, so that every spelling of an IP address becomes the usual one.
        let url = Url::parse(&format!("http://{address}")).ok();
        let url = url.filter(|url| url.path() == "/" && url.username().is_empty());
        let host = url.as_ref().and_then(Url::host_str);
        if mainnet::is_named_in(text) || host.is_some_and(mainnet::is_host) {
            return Err(mainnet::refusal("--node is one of its nodes"));
        }
        let port = address.rsplit_once(':').and_then(|(_, port)| port.parse().ok());
        match (host, port, account.parse()) {
            (Some(host), Some(port), Ok(account)) => {
                Ok(Self { host: host.to_owned(), port, account })
            }
            _ => Err(Fault::invalid(
                "--node is not HOST:PORT or HOST:PORT=0.0.N",
                "write it like 127.0.0.1:50211 or 127.0.0.1:50211=0.0.3, with commas between several",
            )),
        }
    }
}

impl fmt::Display for NodeAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// A network that is not known to be mainnet.
#[derive(Clone, Debug)]
pub struct Target {
    pub info: NetworkInfo,
    pub(crate) nodes: Vec<NodeAddress>,
    pub(crate) mirror: Url,
    /// A JSON-RPC relay, for apps. assay sends it nothing to sign.
    pub(crate) rpc: Option<Url>,
    pub(crate) has_own_rpc: bool,
    pub(crate) chain_id: u64,
}

impl Target {
    pub fn info(name: &'static str, explorer: Option<&'static str>) -> NetworkInfo {
        NetworkInfo { name, explorer, is_shared: true, longest_wait: Some(LONGEST_REAL_WAIT) }
    }

    pub fn testnet() -> Self {
        Self::public("testnet", "https://hashscan.io/testnet", 296)
    }

    pub fn previewnet() -> Self {
        Self::public("previewnet", "https://hashscan.io/previewnet", 297)
    }

    /// The ports of Solo's one-shot deployment.
    pub fn solo() -> Self {
        let target = Self::custom("127.0.0.1:35211", "http://127.0.0.1:38081");
        Self {
            info: Self::info("solo", None),
            rpc: Url::parse("http://127.0.0.1:37546").ok(),
            ..target.expect("both parse")
        }
    }

    pub fn custom(node: &str, mirror: &str) -> Result<Self, Fault> {
        let info = Self::info("custom", None);
        Ok(Self {
            info,
            nodes: NodeAddress::parse_list(node)?,
            mirror: parse_mirror(mirror)?,
            rpc: None,
            has_own_rpc: false,
            chain_id: assay_chain::genesis::CHAIN_ID,
        })
    }

    /// With this consensus node in place of its own.
    pub fn with_node(self, node: &str) -> Result<Self, Fault> {
        Self::vet(Some(node), None)?;
        Ok(Self { nodes: NodeAddress::parse_list(node)?, ..self })
    }

    /// With the relay that apps should use. Its chain id is asked for before anything is signed.
    pub fn with_rpc(self, text: &str) -> Result<Self, Fault> {
        let url =
            Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        if mainnet::is_named_in(text) {
            return Err(mainnet::refusal("--rpc is one of its relays"));
        }
        let malformed = || {
            Fault::invalid(
                "--rpc is not an http or https URL",
                "write it like http://127.0.0.1:7546",
            )
        };
        Ok(Self { rpc: Some(url.ok_or_else(malformed)?), has_own_rpc: true, ..self })
    }

    pub(crate) fn endpoints(&self, nodes: &Nodes, chain_id: u64) -> Endpoints {
        let node = &nodes.last_working().address;
        let addresses = nodes.all().iter().map(|node| &node.address);
        let base = |url: &Url| url.as_str().trim_end_matches('/').to_owned();
        Endpoints {
            grpc: node.to_string(),
            node: node.account,
            nodes: addresses.map(|address| (address.to_string(), address.account)).collect(),
            mirror: base(&self.mirror),
            mirror_grpc: self
                .mirror
                .host_str()
                .filter(|_| self.is_public())
                .map(|host| format!("{host}:443")),
            rpc: self.rpc.as_ref().map(base),
            chain_id,
        }
    }

    fn public(name: &'static str, explorer: &'static str, chain_id: u64) -> Self {
        let node = |index: u64| NodeAddress {
            host: format!("{index}.{name}.hedera.com"),
            port: PLAINTEXT_PORT,
            account: AccountId(FIRST_NODE.0 + index),
        };
        let mirror =
            Url::parse(&format!("https://{name}.mirrornode.hedera.com")).expect("it is a URL");
        let rpc = Url::parse(&format!("https://{name}.hashio.io/api")).ok();
        Self {
            info: Self::info(name, Some(explorer)),
            nodes: (0..7).map(node).collect(),
            mirror,
            rpc,
            has_own_rpc: false,
            chain_id,
        }
    }

    pub fn has_mirror(&self, url: &str) -> bool {
        parse_mirror(url).is_ok_and(|url| url == self.mirror)
    }

    /// Whether other people share its throttles, and its mirror's address book can be dialled.
    pub(crate) fn is_public(&self) -> bool {
        self.info.explorer.is_some()
    }

    /// Fails if either address is malformed or mainnet's, whether or not the other is given.
    pub fn vet(node: Option<&str>, mirror: Option<&str>) -> Result<(), Fault> {
        let faults = [
            node.and_then(|it| NodeAddress::parse_list(it).err()),
            mirror.and_then(|it| parse_mirror(it).err()),
        ];
        faults.into_iter().flatten().next().map_or(Ok(()), Err)
    }
}

/// The mirror's base URL, without `/api/v1`. It is never printed whole: it may hold an API key.
fn parse_mirror(text: &str) -> Result<Url, Fault> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    if mainnet::is_named_in(text)
        || url.as_ref().and_then(Url::host_str).is_some_and(mainnet::is_host)
    {
        return Err(mainnet::refusal("the mirror's URL is one of its mirrors"));
    }
    let mut url =
        url.filter(|url| url.query().is_none() && url.fragment().is_none()).ok_or_else(|| {
            Fault::invalid(
                "the mirror is not a plain http or https URL",
                "write it like http://127.0.0.1:5551",
            )
        })?;
    let base = url.path().trim_end_matches('/').trim_end_matches("/api/v1").to_owned();
    url.set_path(&base);
    Ok(url)
}
