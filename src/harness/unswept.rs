//! The funds of an attempt that was killed. Its continuation brings them back.

use std::fs;
use std::path::PathBuf;

use assay_ledger::{Ledger, RunId};
use assay_testnet::Search;

use super::site::Site;
use super::{Abort, Progress};
use crate::report::sweep_warnings;

const FOLDER: &str = "unswept";

/// A file in the run's directory, which only a kill or a panic leaves behind.
pub(super) struct Unswept(Option<PathBuf>);

impl Unswept {
    /// For before the ledger is used.
    pub fn note(site: &Site<'_>, ledger: &dyn Ledger) -> Result<Self, Abort> {
        let name = site
            .chain
            .as_ref()
            .zip(ledger.run_id())
            .map(|(side, id)| format!("{FOLDER}/{}/{id}", side.network.name));
        name.map(|name| site.directory.write(&name, "")).transpose().map(Self)
    }
}

impl Drop for Unswept {
    fn drop(&mut self) {
        if let Some(path) = &self.0
            && !std::thread::panicking()
        {
            _ = fs::remove_file(path);
        }
    }
}

pub(super) async fn recover(site: &Site<'_>) -> Result<(), Abort> {
    let Some((side, recovery)) =
        site.chain.as_ref().and_then(|side| Some((side, side.connection.recovery()?)))
    else {
        return Ok(());
    };
    let notes = fs::read_dir(site.directory.path.join(FOLDER).join(side.network.name));
    for note in notes.into_iter().flatten().flatten() {
        let Some(id) = note.file_name().to_str().and_then(|name| name.parse::<RunId>().ok()) else {
            continue;
        };
        site.tell(Progress::Busy("recovering the killed attempt's funds"));
        let search = async {
            recovery.catch_up().await?;
            recovery.find(Search::Run(id)).await
        };
        let mut is_complete = true;
        for leftover in site.unless_interrupted(search).await?? {
            let sweep = recovery.sweep(leftover).await;
            is_complete &= sweep.is_complete();
            site.tell(Progress::Note(&format!(
                "{} HBAR of the killed attempt's is back with the operator",
                sweep.returned()
            )));
            sweep_warnings(&sweep).iter().for_each(|warning| site.tell(Progress::Warning(warning)));
        }
        // The note stays while funds are out, so that the next continuation tries again.
        if is_complete {
            _ = fs::remove_file(note.path());
        }
    }
    Ok(())
}
