//! A network to test against: `assay node` itself, or its listeners inside the test, where the
//! chain can be looked at.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use assay_chain::state::ALL;
use assay_chain::{Chain, FEE_COLLECTOR, NODE, Record, genesis};
use assay_ledger::{AccountId, Hbar, RunMemo, Timestamp};
use assay_node::{Config, Node};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use super::command::operator;
use super::rpc::Rpc;
use super::{Assay, RUNTIME};

pub fn flags(node: impl std::fmt::Display, mirror: impl std::fmt::Display) -> String {
    format!("--network custom --node {node} --mirror {mirror}")
}

/// The status, the `Cache-Control` header and the body.
pub fn get(url: &str) -> (u16, Option<String>, Value) {
    RUNTIME.block_on(async {
        let response =
            reqwest::Client::builder().no_proxy().build().unwrap().get(url).send().await.unwrap();
        let control =
            response.headers().get("cache-control").map(|it| it.to_str().unwrap().to_owned());
        (response.status().as_u16(), control, response.json().await.unwrap())
    })
}

fn word_after(banner: &str, label: &str) -> String {
    let line = banner.lines().find_map(|line| line.strip_prefix(label));
    line.and_then(|rest| rest.split_whitespace().next()).unwrap_or_default().to_owned()
}

pub struct NodeProcess {
    child: Child,
    pub grpc: String,
    pub mirror: String,
    pub mirror_grpc: String,
    pub rpc: Rpc,
    pub banner: String,
    /// The lines after the banner.
    pub printed: Arc<Mutex<Vec<String>>>,
}

impl NodeProcess {
    pub fn start(arguments: &str) -> Self {
        Self::on_ports(&format!("--grpc-port 0 --mirror-port 0 {arguments}"))
    }

    pub fn on_ports(arguments: &str) -> Self {
        Self::of(Assay::new("node").args(arguments))
    }

    /// Any command that prints a banner.
    pub fn of(command: Assay) -> Self {
        let mut child = command.start().child;
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let banner =
            lines.by_ref().take_while(|line| line != "Ready").collect::<Vec<_>>().join("\n");
        assert!(
            !banner.is_empty(),
            "{}",
            std::io::read_to_string(child.stderr.take().unwrap()).unwrap()
        );
        let printed = Arc::new(Mutex::new(Vec::new()));
        let sink = printed.clone();
        std::thread::spawn(move || lines.for_each(|line| sink.lock().unwrap().push(line)));
        let after = |label: &str| word_after(&banner, label);
        Self {
            child,
            grpc: after("HAPI gRPC"),
            mirror: after("Mirror REST"),
            mirror_grpc: after("Mirror gRPC"),
            rpc: Rpc::at(after("JSON-RPC")),
            banner,
            printed,
        }
    }

    pub fn after(&self, label: &str) -> String {
        word_after(&self.banner, label)
    }

    pub fn flags(&self) -> String {
        flags(&self.grpc, &self.mirror)
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> Value {
        let (status, _, body) = get(&format!("{}/api/v1{path}", self.mirror));
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    /// Asks it to stop, and returns its exit code.
    pub fn interrupt(self) -> Option<i32> {
        self.stop(Signal::SIGINT)
    }

    /// Returns its exit code.
    pub fn stop(mut self, signal: Signal) -> Option<i32> {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
        self.child.wait().unwrap().code()
    }

    /// Stops it, and returns what it has written to standard error.
    pub fn complaints(mut self) -> String {
        self.child.kill().unwrap();
        std::io::read_to_string(self.child.stderr.take().unwrap()).unwrap()
    }
}

impl Drop for NodeProcess {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub struct TestNode(pub Node);

impl TestNode {
    pub fn start() -> Self {
        Self::with(&Config::default())
    }

    pub fn delayed(consensus_ms: u64, mirror_ms: u64) -> Self {
        let (consensus_delay, mirror_lag) =
            (Duration::from_millis(consensus_ms), Duration::from_millis(mirror_ms));
        Self::with(&Config { consensus_delay, mirror_lag, ..Config::default() })
    }

    pub fn with(config: &Config) -> Self {
        Self(RUNTIME.block_on(Node::start(config)).unwrap())
    }

    pub fn mirror(&self) -> String {
        format!("http://{}", self.0.mirror)
    }

    pub fn flags(&self) -> String {
        flags(self.0.grpc, self.mirror())
    }

    pub fn rpc(&self) -> Rpc {
        Rpc::at(format!("http://{}", self.0.rpc))
    }

    pub fn chain(&self) -> Chain {
        self.0.snapshot()
    }

    pub fn records(&self) -> Vec<Record> {
        self.chain().history().between(Timestamp(0)..=Timestamp(u64::MAX)).cloned().collect()
    }

    pub fn runs(&self) -> Vec<RunMemo> {
        let mut runs: Vec<_> =
            self.records().iter().filter_map(|record| RunMemo::parse(&record.memo)).collect();
        runs.dedup();
        runs
    }

    pub fn balance(&self, account: AccountId) -> Hbar {
        self.chain().state().balance(account)
    }

    /// What the network and its node have been paid.
    pub fn fees(&self) -> Hbar {
        let chain = self.chain();
        chain.state().balance(FEE_COLLECTOR) + chain.state().balance(NODE)
    }

    /// The HBAR in accounts and contracts that were created since genesis.
    pub fn held_by_actors(&self) -> Hbar {
        self.chain().state().accounts(1032..=*ALL.end()).map(|(_, account)| account.balance).sum()
    }

    #[track_caller]
    pub fn assert_down_by_fees_alone(&self, context: &str) {
        assert_eq!(self.held_by_actors(), Hbar::ZERO, "{context}");
        assert_eq!(
            genesis::DEVELOPMENT_BALANCE - self.balance(operator().id),
            self.fees(),
            "{context}"
        );
    }
}
