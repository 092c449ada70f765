//! assay inside another program's tests.

use std::time::Instant;

use assay_chain::genesis;
use assay_ledger::{AccountId, Address, Endpoints, Fault, Hbar, Ledger, NetworkInfo};
use assay_local::LocalLedger;
use assay_node::{BindError, Config};
use tokio::sync::Mutex;

use crate::backend::{Connection, Network};
use crate::diagnostic::{Diagnostic, Problem};
use crate::operator::{self, ProjectEnvFiles, Variables};
use crate::plan::Plan;
use crate::process::Secrets;
use crate::report::{Recorder, Report};
use crate::runner::{self, Event, Options, Reporter, Verdict};

/// Tests run side by side, and apps have ports and files of their own.
static APP_TURN: Mutex<()> = Mutex::const_new(());

/// Runs the plan on a new chain in this process.
pub async fn run(plan: &Plan) -> Report {
    let _turn = if plan.drives_app() { Some(APP_TURN.lock().await) } else { None };
    let network = Network::Local.info();
    match Connection::default().for_plan(plan).await {
        Ok(connection) => {
            let report = run_on(plan, &*connection.ledger(Hbar::ZERO), &network).await;
            connection.close().await;
            report
        }
        Err(fault) => record(plan, &network, async |_| Err(refusal(fault))).await,
    }
}

/// Runs the plan on any ledger. What that may spend, and where, is its own affair.
pub async fn run_on(plan: &Plan, ledger: &dyn Ledger, network: &NetworkInfo) -> Report {
    record(plan, network, async |recorder| {
        plan.suits(network).map_err(|diagnostic| (Verdict::Invalid, diagnostic))?;
        let secrets = Secrets::default();
        if plan.drives_app() {
            let variables = Variables::default();
            let env_files = ProjectEnvFiles::read(&plan.folder);
            let mut keys = operator::keys_in_reach(&variables, &plan.folder).map_err(refusal)?;
            keys.extend(env_files.operator_keys(&variables));
            for key in &keys {
                // The ledger does not say which key is its operator's, so it may be any of them.
                if network.is_shared {
                    env_files.check_none_holds(key).map_err(refusal)?;
                }
                secrets.add(key);
            }
        }
        let options = Options { network: network.name, secrets, ..Options::default() };
        Ok(runner::run(plan, ledger, &options, recorder).await)
    })
    .await
}

/// Why a plan never started.
type Refusal = (Verdict, Diagnostic);

fn refusal(fault: Fault) -> Refusal {
    (fault.kind.into(), Problem::from(fault).into())
}

async fn record(
    plan: &Plan,
    network: &NetworkInfo,
    work: impl AsyncFnOnce(&mut Recorder) -> Result<Verdict, Refusal>,
) -> Report {
    plan.source.mark_loaded();
    let (mut recorder, started) = (Recorder::default(), Instant::now());
    recorder.on_event(Event::Started {
        path: &plan.source.path,
        plan: Some(plan),
        network: Some(network),
    });
    let verdict = work(&mut recorder).await.unwrap_or_else(|(verdict, diagnostic)| {
        recorder.on_event(Event::Trouble { verdict, diagnostic: &diagnostic });
        verdict
    });
    recorder.on_event(Event::Finished { verdict, duration: started.elapsed() });
    recorder.report
}

/// A chain of its own, served on free loopback ports until it is dropped.
#[derive(Debug)]
pub struct Node(LocalLedger);

/// A funded account of a [`Node`]. Its key is public knowledge.
#[derive(Clone, Copy, Debug)]
pub struct Account {
    pub id: AccountId,
    pub evm_address: Address,
    /// An ECDSA key, as 64 hex digits.
    pub private_key: &'static str,
}

impl Node {
    /// Its ports accept connections when this returns.
    pub async fn start() -> Result<Self, BindError> {
        LocalLedger::default().served(&Config::default()).await.map(Self)
    }

    /// Its HAPI, mirror and JSON-RPC addresses.
    pub fn endpoints(&self) -> Endpoints {
        self.0.endpoints().expect("it is served")
    }

    /// Ten accounts that work with Hedera's SDKs and with Ethereum's tools alike.
    pub fn accounts(&self) -> Vec<Account> {
        let aliased = genesis::development_accounts().filter(|it| it.alias().is_some());
        aliased
            .map(|it| Account {
                id: it.id,
                evm_address: it.evm_address(),
                private_key: it.private_key_hex(),
            })
            .collect()
    }

    /// Runs the plan on this chain, where it finds whatever has been sent to that so far.
    pub async fn run(&self, plan: &Plan) -> Report {
        run_on(plan, &self.0.sibling().expect("it is served"), &Network::Local.info()).await
    }
}
