//! A network that is ready for runs.

use std::sync::Arc;

use assay_chain::{Chain, genesis};
use assay_ledger::{AccountId, ExchangeRate, Fault, Hbar, Ledger, Terms, Timestamp};
use assay_local::LocalLedger;
use assay_node::{BindError, Config, Node};
use assay_testnet::{Session, TestnetLedger};
use secrecy::SecretString;
use tokio::net::TcpStream;

use crate::plan::Plan;
use crate::plan::app::Ports;

/// By default, to a new chain in this process for each run.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    session: Option<Arc<Session>>,
    /// A local chain that outlasts its runs.
    served: Option<Arc<LocalLedger>>,
}

impl Connection {
    pub(super) fn to(session: Arc<Session>) -> Self {
        Self { session: Some(session), served: None }
    }

    /// A ledger for one run, which takes no more than `most` of real HBAR from the operator.
    pub fn ledger(&self, most: Hbar) -> Box<dyn Ledger> {
        match &self.session {
            Some(session) => Box::new(TestnetLedger::new(session.clone(), most)),
            None => Box::new(self.served.as_ref().and_then(|it| it.sibling()).unwrap_or_default()),
        }
    }

    /// `None` if its HBAR is not real.
    pub fn terms(&self) -> Option<Terms> {
        self.session.as_ref().and_then(|_| self.ledger(Hbar::ZERO).terms())
    }

    /// One that the plan's app, if it has one, can reach.
    pub async fn for_plan(self, plan: &Plan) -> Result<Self, Fault> {
        let config = match plan.ports {
            None => return Ok(self),
            Some(Ports::Standard) => Config::standard(),
            Some(Ports::Any) => Config::default(),
        };
        let otherwise = "write `ports: any` in the plan if the app reads the ASSAY_* variables";
        let connection = self.serving(config, None, otherwise).await?;
        connection.set_judging_a_plan(true);
        Ok(connection)
    }

    /// While a plan is judged on a chain that it serves, no other client can have the app blamed or use
    /// a development account.
    pub fn set_judging_a_plan(&self, is_judging: bool) {
        if let Some(node) = self.node() {
            node.set_judging_a_plan(is_judging);
        }
    }

    /// Returns once any ports that it serves are free.
    pub async fn close(self) {
        if let Some(node) = self.node() {
            node.close().await;
        }
    }

    /// If it is local, all its runs share one chain from now on, which programs can reach. `otherwise`
    /// says how to do without a port that is taken.
    pub async fn serving(
        self,
        mut config: Config,
        chain: Option<Chain>,
        otherwise: &str,
    ) -> Result<Self, Fault> {
        if self.session.is_some() {
            return Ok(self);
        }
        let taken = |cause: String| {
            Fault::infrastructure(
                format!("{cause}, so the app would reach another program's chain"),
                format!("stop what uses it, or {otherwise}"),
            )
        };
        config.is_watched = true;
        // That one is for browsers, and is often the app's own.
        config.extra_ports.retain(|(_, port)| *port != 8080);
        for port in config.ports().into_iter().filter(|port| *port != 0) {
            // `localhost` may mean either address.
            for host in ["127.0.0.1", "::1"] {
                if TcpStream::connect((host, port)).await.is_ok() {
                    return Err(taken(format!("port {port} is taken")));
                }
            }
        }
        let ledger = chain
            .zip(genesis::development_accounts().next())
            .map(|(chain, operator)| LocalLedger::on(chain, operator));
        let served = ledger
            .unwrap_or_default()
            .served(&config)
            .await
            .map_err(|error| taken(error.to_string()))?;
        Ok(Self { served: Some(served.into()), ..self })
    }

    fn node(&self) -> Option<&Node> {
        self.served.as_ref()?.node()
    }

    /// Keeps the chain as it is, for [`Self::restore`]. `None` if it cannot be wound back.
    pub fn keep(&self) -> Option<u64> {
        self.node()?.keep()
    }

    pub fn restore(&self, kept: u64) -> bool {
        self.node().is_some_and(|node| node.restore(kept))
    }

    /// `None` unless it is serving a local chain.
    pub fn chain(&self) -> Option<Chain> {
        self.node().map(Node::snapshot)
    }

    /// Those whose keys any program may use, and that nobody outside the run can.
    pub fn public_accounts(&self) -> impl Iterator<Item = AccountId> {
        genesis::development_accounts().filter(|_| self.served.is_some()).map(|it| it.id)
    }

    /// A ledger whose operator pays a toll's fees, and who is paid by default.
    pub async fn for_toll(
        &self,
        most: Hbar,
        config: &Config,
    ) -> Result<(Box<dyn Ledger>, AccountId), BindError> {
        if self.session.is_some() {
            let ledger = self.ledger(most);
            let operator = ledger.operator().id;
            return Ok((ledger, operator));
        }
        let accounts: Vec<_> = genesis::development_accounts().collect();
        let ledger = LocalLedger::on(Chain::new(Timestamp::now()), accounts[2]);
        Ok((Box::new(ledger.served(config).await?), accounts[1].id))
    }

    pub fn operator_secret(&self) -> Option<SecretString> {
        self.session.as_ref().map(|session| session.operator_secret())
    }

    /// The way to what earlier runs left behind. `None` if the network does not outlive a run.
    pub fn recovery(&self) -> Option<assay_testnet::Recovery> {
        self.session.clone().map(assay_testnet::Recovery::new)
    }
}

/// A new chain on which to rehearse a plan.
pub fn stage(rate: ExchangeRate) -> impl Ledger {
    LocalLedger::repeatable(rate)
}
