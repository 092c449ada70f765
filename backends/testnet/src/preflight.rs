//! Everything that must hold before a run signs anything. It spends nothing, and is all of `doctor`.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use assay_chain::Throttle;
use assay_ledger::{
    AccountId, Actor, Check, ExchangeRate, Fault, FaultKind, Hbar, Outage, SigningKey, Timestamp,
    TransactionIds, is_satisfied,
};
use futures_util::future;
use tokio::time::Instant;
use url::Url;

use crate::mirror::replies::{self, Page};
use crate::mirror::{Http, Mirror, PAGE, Reply};
use crate::nodes::Nodes;
use crate::retry::{request_timeout, until_consistent};
use crate::sweep::holdings::KnownMoves;
use crate::target::{NodeAddress, PLAINTEXT_PORT};
use crate::{Credentials, Session, Target, info, mainnet};

/// Nothing is at stake yet, so a network that is down is reported soon.
const PATIENCE: Duration = Duration::from_secs(5);
/// How far this machine's clock may be from the network's for its transaction ids to be valid.
const MOST_AHEAD: Duration = Duration::from_secs(7);
const MOST_BEHIND: Duration = Duration::from_secs(25);

/// The checks in the order that they ran, and a session if all of them passed.
#[derive(Debug, Default)]
pub struct Preflight {
    pub checks: Vec<Check>,
    pub session: Option<Arc<Session>>,
}

impl Preflight {
    /// Without credentials, only the network is checked.
    pub async fn run(target: &Target, credentials: Option<Credentials>, timeout: Duration) -> Self {
        let mut preflight = Self::default();
        preflight.session = preflight.check_all(target, credentials, timeout).await.map(Arc::new);
        preflight
    }

    /// The session, or the fault that matters most: a mistake of the user's before an outage.
    pub fn into_session(self) -> Result<Arc<Session>, Fault> {
        let faults = self.checks.into_iter().filter_map(|check| check.result.err());
        let fault = faults.min_by_key(|fault| fault.kind != FaultKind::Invalid);
        self.session.ok_or_else(|| {
            fault.unwrap_or_else(|| Fault::invalid("there is no operator", "name one"))
        })
    }

    async fn check_all(
        &mut self,
        target: &Target,
        credentials: Option<Credentials>,
        timeout: Duration,
    ) -> Option<Session> {
        let deadline = || Instant::now() + PATIENCE.min(timeout);
        // Until the mirror has shown that this is not mainnet, no node is so much as dialled.
        let survey = self.record("mirror", survey(target, timeout, deadline()).await)?;
        let chain_id = match target.rpc.as_ref().filter(|_| target.has_own_rpc) {
            Some(rpc) => self.record("relay", relay_chain_id(rpc, timeout, deadline()).await)?,
            None => target.chain_id,
        };
        let nodes = Nodes::new(survey.nodes, request_timeout(timeout));
        let node = self.record("node", reach_any(&nodes, deadline()).await);
        let endpoints = target.endpoints(&nodes, chain_id);

        let Credentials { id, candidates } = credentials?;
        let found = find_operator(&survey.mirror, &nodes, id, target, deadline()).await;
        let (account, date) = self.record("account", found)?;
        let clock = self.record("clock", check_clock(date));
        let operator_key = self.record("key", matching_key(&account, candidates))?;
        node.and(clock)?;

        Some(Session {
            nodes,
            mirror: survey.mirror,
            endpoints,
            operator: Actor::existing(id, &operator_key, account.address()),
            operator_key,
            operator_balance: Mutex::new(account.hbar()),
            rate: survey.rate,
            timeout,
            ids: TransactionIds::default(),
            pace: Mutex::new(target.is_public().then(Throttle::default)),
            relayed: Mutex::default(),
        })
    }

    fn record<T>(&mut self, name: &'static str, found: Found<T>) -> Option<T> {
        let (value, result) = match found {
            Ok((value, detail)) => (Some(value), Ok(detail)),
            Err(fault) => (None, Err(fault)),
        };
        self.checks.push(Check { name, result });
        value
    }
}

/// A value and a line about it, or what is wrong.
type Found<T> = Result<(T, String), Fault>;

struct Survey {
    mirror: Mirror,
    nodes: Vec<NodeAddress>,
    rate: ExchangeRate,
}

fn mirror_down(outage: Outage) -> Fault {
    let fix = match outage {
        Outage::Contradiction(_) => {
            "check that the mirror follows the same network as the node, then try again"
        }
        _ => "check the mirror's URL and this machine's connection, then try again",
    };
    Fault::infrastructure(outage.to_string(), fix)
}

async fn survey(target: &Target, timeout: Duration, deadline: Instant) -> Found<Survey> {
    let mirror = Mirror::new(target.mirror.clone(), timeout).map_err(mirror_down)?;
    let (book, rates) = future::join(
        mirror.get_by::<Page<replies::Node>>("/network/nodes?limit=25", deadline),
        mirror.get_by::<replies::ExchangeRates>("/network/exchangerate", deadline),
    )
    .await;
    let book = book.map_err(mirror_down)?.body.map(|page| page.rows).unwrap_or_default();
    let mut hosts = book.iter().flat_map(|node| &node.service_endpoints).flat_map(|it| it.hosts());
    if hosts.any(mainnet::is_host) {
        return Err(mainnet::refusal("the mirror lists mainnet's nodes"));
    }
    if !target.is_public() {
        refuse_disguised_mainnet(target, &mirror, deadline).await?;
    }
    let rate = rates.map_err(mirror_down)?.body.map(|rates| rates.current()).ok_or_else(|| {
        Fault::infrastructure(
            format!("{} has no /api/v1/network/exchangerate", mirror.origin()),
            "give the base URL of a mirror node's REST API",
        )
    })?;

    let listed: Vec<_> = book.iter().filter(|_| target.is_public()).filter_map(dialable).collect();
    let nodes = if listed.is_empty() { target.nodes.clone() } else { listed };
    let cents = f64::from(rate.cents) / f64::from(rate.hbar);
    let detail = format!("{} answers; 1 HBAR is {cents:.2} cents", mirror.origin());
    Ok((Survey { mirror, nodes, rate }, detail))
}

/// Looks behind names that the user chose: at the mirror's chain id, and at the node's addresses.
async fn refuse_disguised_mainnet(
    target: &Target,
    mirror: &Mirror,
    deadline: Instant,
) -> Result<(), Fault> {
    let results =
        mirror.get_by::<Page<replies::ContractResult>>("/contracts/results?limit=25", deadline);
    // Every mirror has this list, so a 404 does not show that it is some other network's.
    let results = results.await.map_err(mirror_down)?.body.ok_or_else(|| {
        Fault::infrastructure(
            format!("{} has no /api/v1/contracts/results", mirror.origin()),
            "give the base URL of a mirror node's REST API",
        )
    })?;
    let mainnet_id = Some(format!("{:#x}", mainnet::CHAIN_ID));
    if results.rows.iter().any(|result| result.chain_id == mainnet_id) {
        return Err(mainnet::refusal("the mirror reports its chain id, 295"));
    }
    for node in &target.nodes {
        // A name that does not resolve is the node check's to report.
        let addresses = tokio::net::lookup_host(node.to_string()).await;
        if addresses.into_iter().flatten().any(|address| mainnet::is_address(address.ip())) {
            return Err(mainnet::refusal("--node resolves to one of its nodes"));
        }
    }
    Ok(())
}

async fn relay_chain_id(rpc: &Url, timeout: Duration, deadline: Instant) -> Found<u64> {
    #[derive(serde::Deserialize)]
    struct Answer {
        result: alloy_primitives::U64,
    }
    let origin = rpc.origin().ascii_serialization();
    let silent = || {
        Fault::infrastructure(
            format!("{origin} does not answer eth_chainId"),
            "check --rpc, or leave it out",
        )
    };
    let question =
        serde_json::json!({ "jsonrpc": "2.0", "id": 1, "method": "eth_chainId", "params": [] });
    let http = Http::new(rpc.clone(), timeout).map_err(|_| silent())?;
    let reply =
        http.post_to_base::<Answer>(&question, deadline).await.ok().and_then(|reply| reply.body);
    match reply.ok_or_else(silent)?.result.to::<u64>() {
        mainnet::CHAIN_ID => Err(mainnet::refusal("--rpc reports its chain id, 295")),
        id => Ok((id, format!("{origin} answers; its chain id is {id}"))),
    }
}

fn dialable(node: &replies::Node) -> Option<NodeAddress> {
    let plaintext = node.service_endpoints.iter().filter(|it| it.port == Some(PLAINTEXT_PORT));
    let host = plaintext.flat_map(replies::Endpoint::hosts).next()?.to_owned();
    Some(NodeAddress { host, port: PLAINTEXT_PORT, account: node.node_account_id? })
}

/// Prefers the first node to answer.
async fn reach_any(nodes: &Nodes, deadline: Instant) -> Found<()> {
    let node = nodes.first_to_answer(deadline).await.map_err(|silence| {
        Fault::infrastructure(
            format!("no node answers ({})", silence.cause),
            "check the node's address, and that no firewall blocks its port",
        )
    })?;
    nodes.prefer(node);
    Ok(((), format!("{} answers", node.address)))
}

async fn find_operator(
    mirror: &Mirror,
    nodes: &Nodes,
    id: AccountId,
    target: &Target,
    deadline: Instant,
) -> Found<(replies::Account, Option<SystemTime>)> {
    let read = || read_operator(mirror, nodes, id, deadline);
    let Reply { body, date, .. } = until_consistent(deadline, read).await.map_err(mirror_down)?;
    let account = body.filter(|account| account.deleted != Some(true)).ok_or_else(|| {
        Fault::invalid(
            format!("the operator, {id}, is not an account on {}", target.info.name),
            "use an account of this network; https://portal.hedera.com gives out testnet accounts",
        )
    })?;
    Ok(((account, date), format!("{id} exists")))
}

/// A mirror that trails would blame the user with "no such account" or "no HBAR", so each of those
/// needs a second source: a node, and the operator's transactions.
async fn read_operator(
    mirror: &Mirror,
    nodes: &Nodes,
    id: AccountId,
    deadline: Instant,
) -> Result<Reply<replies::Account>, Outage> {
    let path = format!("/accounts/{id}?transactions=false");
    let reply = mirror.get_by::<replies::Account>(&path, deadline).await?;
    match &reply.body {
        None => {
            if info::account_exists(nodes, id, deadline).await? {
                return Err(Outage::Contradiction(format!(
                    "it has no account {id}, but a node has"
                )));
            }
        }
        Some(account) if account.hbar() == Hbar::ZERO => {
            let path = format!("/transactions?account.id={id}&{PAGE}");
            let page = mirror.get_by::<Page<replies::Transaction>>(&path, deadline).await?.body;
            let mut moves = KnownMoves::default();
            moves.note_rows(&page.map(|page| page.rows).unwrap_or_default(), &[id]);
            moves.check(account)?;
        }
        Some(_) => {}
    }
    Ok(reply)
}

fn check_clock(mirror_time: Option<SystemTime>) -> Found<()> {
    let Some(theirs) = mirror_time.map(Timestamp::from) else {
        return Ok(((), "not checked: the mirror sends no date".to_owned()));
    };
    let ours = Timestamp::now();
    let (skew, direction, most) = match ours > theirs {
        true => (ours.since(theirs), "ahead of", MOST_AHEAD),
        false => (theirs.since(ours), "behind", MOST_BEHIND),
    };
    match skew <= most {
        true => Ok(((), format!("within {} s of the mirror's", skew.as_secs() + 1))),
        false => Err(Fault::infrastructure(
            format!("this machine's clock is {} s {direction} the mirror's", skew.as_secs()),
            "set the clock from a time server: nodes refuse transactions that are dated wrongly",
        )),
    }
}

fn matching_key(account: &replies::Account, candidates: Vec<SigningKey>) -> Found<SigningKey> {
    let id = account.account;
    let signs_alone = |candidate: &SigningKey| match account.key() {
        Some(key) => is_satisfied(&key, &|signer| *signer == candidate.public()),
        None => candidate.public().evm_address() == Some(account.address()),
    };
    let key = candidates.into_iter().find(signs_alone).ok_or_else(|| {
        Fault::invalid(
            format!("the operator's key cannot sign for {id}"),
            format!(
                "use the private key that {id} was created with, or the id of this key's account"
            ),
        )
    })?;
    let detail = format!("{} key of {id}", key.curve());
    Ok((key, detail))
}
