//! Keeps a node's state files up to date.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use assay_chain::{Chain, LoadError};
use assay_ledger::Fault;
use assay_node::{Node, StateFile, StateFileError};
use tokio_util::sync::CancellationToken;

use crate::diagnostic::Problem;
use crate::report::complain;

/// Between saves. A large one is saved less often, so that saving takes at most a third
/// of one core.
const LEAST_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct Files {
    files: Arc<Vec<StateFile>>,
    /// Whether they all hold the chain that the node starts with.
    start_current: bool,
}

impl Files {
    /// Also returns the chain that `state` holds.
    pub fn open(state: Option<&Path>, dump: Option<&Path>) -> Result<(Self, Option<Chain>), Fault> {
        let open = |path| StateFile::open(path).map_err(|error| unusable(path, &error));
        let state = state.map(open).transpose()?;
        let stored =
            state.as_ref().map(|file| file.load().map_err(|error| unusable(file.path(), &error)));
        let stored = stored.transpose()?.flatten();
        let is_other = |dump: &&Path| state.as_ref().is_none_or(|state| !state.is_at(dump));
        let dump = dump.filter(is_other).map(open).transpose()?;
        if let Some(dump) = &dump {
            dump.check_replaceable().map_err(|error| {
                let cause = format!("cannot replace {}: {error}", dump.path().display());
                Fault::invalid(cause, "it was left as it is: give --dump-state another name")
            })?;
        }
        let start_current = stored.is_some() && dump.is_none();
        Ok((
            Self { files: Arc::new(state.into_iter().chain(dump).collect()), start_current },
            stored,
        ))
    }

    /// Saves whenever the chain has changed until `stop`, and once more when the node has closed its ports.
    pub async fn keep_up_with(self, node: Node, stop: CancellationToken) -> Result<(), Fault> {
        if self.files.is_empty() {
            stop.cancelled().await;
            node.close().await;
            return Ok(());
        }
        let (mut saved, mut is_failing) = (self.start_current.then_some(0), false);
        while !stop.is_cancelled() {
            let start = Instant::now();
            let result = self.save(&node, &mut saved).await;
            if let (Err(fault), false) = (&result, is_failing) {
                complain(&Problem::from(fault.clone()).into());
            }
            is_failing = result.is_err();
            _ = tokio::time::timeout(LEAST_PAUSE.max(start.elapsed() * 2), stop.cancelled()).await;
            if let (Some(revision), false) = (saved, is_failing) {
                stop.run_until_cancelled(node.changed_since(revision)).await;
            }
        }
        node.close().await;
        self.save(&node, &mut saved).await
    }

    async fn save(&self, node: &Node, saved: &mut Option<u64>) -> Result<(), Fault> {
        let ((revision, chain), files) = (node.revision(), self.files.clone());
        if *saved == Some(revision) {
            return Ok(());
        }
        let write = move || {
            let results: Vec<_> = files
                .iter()
                .map(|file| {
                    file.save(&chain).map_err(|error| unsaved(file.path().display(), error))
                })
                .collect();
            results.into_iter().collect::<Result<(), Fault>>()
        };
        tokio::task::spawn_blocking(write).await.map_err(|error| unsaved("the state", error))??;
        *saved = Some(revision);
        Ok(())
    }
}

fn unusable(path: &Path, error: &StateFileError) -> Fault {
    let cause = format!("cannot use {} as a state file: {error}", path.display());
    match error {
        StateFileError::InUse => {
            Fault::infrastructure(cause, "stop that node, or give this one a file of its own")
        }
        StateFileError::ReadOnly => {
            Fault::invalid(cause, "it was left as it is: make it writable, or use a copy")
        }
        StateFileError::Io(_) => {
            Fault::invalid(cause, "name a file in a folder that exists and that you can write to")
        }
        StateFileError::Contents(LoadError::Newer(_)) => {
            Fault::invalid(cause, "it was left as it is: upgrade assay to open it")
        }
        StateFileError::Contents(_) => Fault::invalid(
            cause,
            "it was left as it is: restore a copy, or move it away to start a new chain",
        ),
    }
}

fn unsaved(what: impl std::fmt::Display, error: impl std::fmt::Display) -> Fault {
    Fault::infrastructure(
        format!("cannot save {what}: {error}"),
        "the last good copy is still there: check the disk's space and permissions",
    )
}
