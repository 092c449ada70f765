//! The ledger's side of a run: its network, each attempt's signer, and a local chain's snapshots.

use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use assay_chain::Chain;
use assay_ledger::{
    Actor, ActorSpec, Curve, KeySpec, Ledger, NetworkInfo, Outage, Record, Refused, Timestamp,
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::site::{Setup, Site};
use super::spec::{ChainValidation, Spec};
use super::unswept::Unswept;
use super::{Abort, Progress};
use crate::backend::{Backend, Connection};
use crate::cost::{Cap, estimate};
use crate::plan::Scenario;
use crate::plan::app::Ports;
use crate::process::{Secrets, Variables};
use crate::report::sweep_warnings;
use crate::runner::{History, sweep_briefly_if_interrupted};

/// Funds wait for it, so a network that is down must not hold it up for long.
const LAST_LOOK: Duration = Duration::from_secs(20);

pub(super) struct Chainside {
    pub network: NetworkInfo,
    pub connection: Connection,
}

/// The backend, once all that the recipe asks of it is known to be possible.
pub(super) fn backend(
    spec: &Spec,
    selection: &crate::backend::Selection,
) -> Result<Backend, Abort> {
    let mut backend = selection.backend(spec.settings.network)?;
    if let Some(chain) = &spec.chain {
        chain.suits(&backend.info())?;
        if let Some(node) =
            chain.node.as_ref().filter(|_| backend.info().name == spec.settings.network.name())
        {
            backend = backend.with_node(&format!("{}={}", node.address, node.account))?;
        }
    }
    Ok(backend)
}

/// `None` if there is no plan, or if it names an artifact and so may load only once the agent has built that.
pub(super) fn plan_so_far(spec: &Spec, network: &NetworkInfo) -> Result<Option<Scenario>, Abort> {
    if spec.plan_path.is_none() {
        return Ok(None);
    }
    match Scenario::load(&spec.path) {
        Ok(scenario) => Ok(scenario.plan.suits(network).map(|()| Some(scenario))?),
        Err(diagnostic) if diagnostic.problem.awaits_build => Ok(None),
        Err(diagnostic) => Err(diagnostic.into()),
    }
}

impl Chainside {
    /// Spends nothing. A local chain goes on from `state`.
    pub async fn connect(
        spec: &Spec,
        setup: &Setup<'_>,
        state: Option<&Path>,
        secrets: &Secrets,
    ) -> Result<Option<Self>, Abort> {
        if !spec.uses_ledger() {
            return Ok(None);
        }
        let backend = backend(spec, setup.selection)?;
        let (network, scenario) = (backend.info(), plan_so_far(spec, &backend.info())?);
        let connection = backend.connect(&spec.settings.operator).await?;
        connection.operator_secret().iter().for_each(|key| secrets.add(key));
        if let Some(terms) = connection.terms() {
            let mut needed = match &scenario {
                Some(scenario) => estimate(&scenario.plan, Some(terms)).await?,
                None => Default::default(),
            };
            needed.total_hbar +=
                spec.chain.as_ref().map(ChainValidation::funding).unwrap_or_default();
            Cap { max_hbar: setup.max_hbar }.admit(&needed, terms)?;
        }

        let is_dialled = spec.chain.is_some()
            || scenario.is_none_or(|it| it.plan.ports == Some(Ports::Standard));
        let chosen = spec
            .chain
            .as_ref()
            .and_then(|it| it.local.as_ref())
            .map(|it| [it.rpc_url, it.grpc_url, it.mirror_url]);
        let config = if is_dialled {
            (setup.ports)(chosen.unwrap_or_default().map(|port| port.map(|it| it.0)))
        } else {
            Default::default()
        };
        let unreadable = |path: &Path, error: &dyn std::fmt::Display| {
            Abort::invalid(
                format!("cannot read {}: {error}", path.display()),
                "start again with --new",
            )
        };
        let read = |path| {
            Chain::read(&std::fs::read(path).map_err(|error| unreadable(path, &error))?)
                .map_err(|error| unreadable(path, &error))
        };
        let connection = connection
            .serving(
                config,
                state.map(read).transpose()?,
                "choose others with --port, --grpc-port and --mirror-port",
            )
            .await?;
        Ok(Some(Self { network, connection }))
    }

    /// `None` where the chain cannot be wound back, or the recipe says that it should not be.
    pub fn snapshot(&self, spec: &Spec) -> Option<u64> {
        let is_wanted = spec.chain.as_ref().and_then(|it| it.snapshot_per_attempt) != Some(false);
        is_wanted.then(|| self.connection.keep())?
    }

    pub fn revert(&self, snapshot: Option<u64>) -> bool {
        snapshot.is_some_and(|snapshot| self.connection.restore(snapshot))
    }

    /// A file that `assay node --state` opens. `None` unless the chain is local.
    pub fn dump(&self, site: &Site<'_>, attempt: u32) -> Result<Option<PathBuf>, Abort> {
        let Some(chain) = self.connection.chain() else { return Ok(None) };
        let (path, file) =
            site.directory.create(&format!("logs/chain-state-attempt-{attempt}.json"))?;
        let mut file = BufWriter::new(file);
        chain
            .write(&mut file)
            .and_then(|()| std::io::Write::flush(&mut file))
            .map_err(|error| Abort::unwritable(&path, error))?;
        site.directory.log("chain_state_written", json!({ "attempt": attempt, "path": path }));
        Ok(Some(path))
    }
}

/// The account that one attempt's programs act as, and what it has done.
pub(super) struct Signer {
    pub ledger: Box<dyn Ledger>,
    pub actor: Actor,
    pub key: SecretString,
    /// Its actors are this account, and a local chain's development accounts.
    pub history: History,
    /// Evidence counts from this mark.
    pub since: Timestamp,
    /// The run's transactions since then, oldest first.
    pub records: Vec<Arc<Record>>,
    pub refusals: Vec<Refused>,
    _unswept: Unswept,
}

impl Signer {
    /// `None` without `chainValidation`. If this fails, all that it made has been swept.
    pub async fn provision(site: &Site<'_>) -> Result<Option<Self>, Abort> {
        let Some((chain, side)) = site.spec.chain.as_ref().zip(site.chain.as_ref()) else {
            return Ok(None);
        };
        let ledger = side.connection.ledger(site.setup.max_hbar);
        let _unswept = Unswept::note(site, &*ledger)?;
        let spec = ActorSpec {
            balance: chain.funding(),
            key: KeySpec::Single(Curve::Ecdsa),
            max_auto_associations: 0,
            receiver_sig_required: false,
            owns_contracts: true,
            spare_keys: Vec::new(),
        };
        let enrol = async {
            let actor = ledger.provision(&[spec]).await?.remove(0);
            let key = actor
                .keys
                .signers
                .first()
                .and_then(|key| ledger.lend_key(key))
                .ok_or(Outage::Unsupported)?;
            let history =
                History::new(side.connection.public_accounts().chain([actor.id]), &*ledger);
            let mark = history.let_programs_act(&*ledger).await?;
            Ok::<_, Outage>((actor, key, history, mark))
        };
        let (actor, key, history, mark) =
            match site.unless_interrupted(enrol).await.and_then(|it| Ok(it?)) {
                Ok(enrolled) => enrolled,
                Err(abort) => {
                    sweep_briefly_if_interrupted(&*ledger, &site.setup.interrupt, || ()).await;
                    return Err(abort);
                }
            };
        site.secrets.add(&key);
        site.directory.log(
            "chain_signer_provisioned",
            json!({ "accountId": actor.id, "network": side.network.name }),
        );
        Ok(Some(Self {
            ledger,
            actor,
            key,
            history,
            since: mark,
            records: Vec::new(),
            refusals: Vec::new(),
            _unswept,
        }))
    }

    pub fn variables(&self, site: &Site<'_>) -> Variables {
        let network = site.chain.as_ref().map_or("", |it| it.network.name);
        let mut variables =
            Variables::of_network(network, self.ledger.endpoints(), Some((&self.actor, &self.key)));
        let exposed = site.spec.chain.iter().flat_map(|chain| &chain.expose.env_vars);
        exposed.for_each(|name| variables.set(name, self.key.expose_secret()));
        variables
    }

    /// Reads what the run's accounts have done since it last did.
    pub async fn catch_up(&mut self) -> Result<(), Outage> {
        self.ledger.mark().await?;
        self.history.catch_up(&*self.ledger).await?;
        self.records = self.history.found_after(self.since);
        self.records.retain(|record| self.history.is_own(record.time()));
        self.refusals.extend(self.ledger.take_notes().refusals);
        Ok(())
    }

    /// From now on, nothing earlier is evidence.
    pub async fn forget(&mut self) -> Result<(), Outage> {
        self.catch_up().await?;
        self.since = self.history.known_until();
        self.records.clear();
        self.refusals.clear();
        Ok(())
    }

    /// `sweepBack: false` spares only the signer of an attempt that has passed.
    pub async fn sweep(mut self, site: &Site<'_>, has_passed: bool) {
        if has_passed
            && site.spec.chain.as_ref().is_some_and(|chain| chain.sweep_back == Some(false))
        {
            return site.tell(Progress::Warning(&format!(
                "the signer, {}, keeps its funds until `assay sweep`",
                self.actor.id
            )));
        }
        site.tell(Progress::Busy("returning the signer's funds"));
        if self.ledger.run_id().is_some() {
            // So that the sweep knows of the contracts and tokens that it made.
            _ = tokio::time::timeout(LAST_LOOK, self.catch_up()).await;
        }
        let Some(sweep) =
            sweep_briefly_if_interrupted(&*self.ledger, &site.setup.interrupt, || ()).await
        else {
            return;
        };
        sweep_warnings(&sweep).iter().for_each(|warning| site.tell(Progress::Warning(warning)));
        site.directory.log(
            "chain_signer_swept",
            json!({ "accountId": self.actor.id, "returnedHbar": sweep.returned() }),
        );
    }
}
