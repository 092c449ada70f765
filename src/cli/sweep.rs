//! `assay sweep`.

use std::path::PathBuf;
use std::time::Duration;

use assay_ledger::{AccountId, Hbar, Outage, RunId, ScheduleId, Sweep, Timestamp};
use assay_testnet::{Leftover, Recovery, Search};
use serde::Serialize;
use serde_json::json;

use super::Failure;
use crate::backend::{Network, Selection};
use crate::diagnostic::{Problem, count};
use crate::plan::default_recipe;
use crate::recipe::Settings;
use crate::report::{Format, Mark, say, say_json, sweep_warnings};
use crate::runner::Verdict;

#[derive(clap::Args)]
pub struct Args {
    /// A recipe that names the network and the operator [default: .harness/spec.yaml, or else testnet]
    recipe: Option<PathBuf>,
    /// Leave runs alone that were active more recently than this, since they may be live
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = super::duration)]
    older_than: Duration,
    /// Sweep only this run, however recent
    #[arg(long, value_name = "ID", conflicts_with = "older_than")]
    run: Option<RunId>,
    /// List what would be recovered, and send nothing
    #[arg(long)]
    dry_run: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    run_id: RunId,
    accounts: usize,
    held_hbar: Hbar,
    /// The accounts that hold something and that none of the run's keys opens.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    locked_accounts: Vec<AccountId>,
    /// The schedules that would run by themselves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    schedules: Vec<ScheduleId>,
    idle_seconds: u64,
    /// Whether it may be live, and so was left alone.
    too_recent: bool,
    sweep: Option<Sweep>,
}

pub async fn run(args: Args) -> Result<Verdict, Failure> {
    let recipe = args.recipe.clone().or_else(|| default_recipe(&args.selection.workspace));
    let settings = recipe.map(|path| Settings::load(&path)).transpose().map_err(|it| it.problem)?;
    let settings =
        settings.unwrap_or(Settings { network: Network::Testnet, ..Settings::default() });
    let backend = args.selection.backend(settings.network)?;
    let recovery = backend.connect(&settings.operator).await?.recovery().ok_or_else(|| {
        Problem::new("the local chain ends with its run, so there is nothing to sweep")
            .help("name the run's network with --network")
    })?;

    let mut rows = Vec::new();
    for leftover in args.find(&recovery).await? {
        let mut row = Row {
            run_id: leftover.run,
            accounts: leftover.accounts().len(),
            held_hbar: leftover.hbar,
            locked_accounts: leftover.locked.iter().map(|(id, _)| *id).collect(),
            schedules: leftover.schedules().collect(),
            idle_seconds: idle(&leftover).as_secs(),
            too_recent: !args.is_due(&leftover),
            sweep: None,
        };
        if !row.too_recent && !args.dry_run {
            row.sweep = Some(recovery.sweep(leftover).await);
        }
        if args.format == Format::Text {
            row.print();
        }
        rows.push(row);
    }

    let sweeps = || rows.iter().filter_map(|row| row.sweep.as_ref());
    let network = backend.info().name;
    let returned: Hbar = sweeps().map(Sweep::returned).sum();
    let fees = recovery.fees().await;
    match args.format {
        Format::Json => say_json(
            &json!({ "network": network, "runs": rows, "feesHbar": fees.total, "returnedHbar": returned }),
        ),
        Format::Text if rows.is_empty() => say(format_args!("nothing to sweep on {network}")),
        Format::Text if args.dry_run => say(format_args!("dry run on {network}: nothing was sent")),
        Format::Text => {
            let about = if fees.at_list_price > Hbar::ZERO { "about " } else { "" };
            say(format_args!(
                "fees paid: {about}{} HBAR; returned to the operator on {network}: {returned} HBAR",
                fees.total
            ));
        }
    }
    Ok(if sweeps().all(Sweep::is_complete) { Verdict::Passed } else { Verdict::Inconclusive })
}

fn idle(leftover: &Leftover) -> Duration {
    Timestamp::now().since(leftover.last_active)
}

impl Args {
    fn is_due(&self, leftover: &Leftover) -> bool {
        self.run.is_some() || idle(leftover) >= self.older_than
    }

    /// A trailing mirror could hide a run that was just killed, or the latest steps of a live one. So
    /// nothing is swept, and nothing is said to be clean, until the mirror is shown to be current.
    async fn find(&self, recovery: &Recovery) -> Result<Vec<Leftover>, Outage> {
        let search = self.run.map_or(Search::All, Search::Run);
        if self.dry_run {
            return recovery.find(search).await;
        }
        if self.run.is_none() && !self.older_than.is_zero() {
            let found = recovery.find(search).await?;
            // Runs that all look live are left alone, which needs no transaction.
            if !found.is_empty() && !found.iter().any(|leftover| self.is_due(leftover)) {
                return Ok(found);
            }
        }
        recovery.catch_up().await?;
        recovery.find(search).await
    }
}

impl Row {
    fn print(&self) {
        let idle = humantime::format_duration(Duration::from_secs(self.idle_seconds));
        let mut held = format!("{} HBAR in {}", self.held_hbar, count(self.accounts, "account"));
        if !self.schedules.is_empty() {
            held += &format!(" and {}", count(self.schedules.len(), "waiting schedule"));
        }
        let what = format!("run {}: {held}, idle for {idle}", self.run_id);
        match &self.sweep {
            Some(sweep) => {
                let mark = if sweep.is_complete() { Mark::Good } else { Mark::Bad };
                say(format_args!("{mark} {what}; {} HBAR returned", sweep.returned()));
                sweep_warnings(sweep)
                    .iter()
                    .for_each(|warning| say(format_args!("  {} {warning}", Mark::Note)));
            }
            None if self.too_recent => say(format_args!(
                "{} {what}; left alone, since it may be live (--run sweeps it)",
                Mark::Note
            )),
            None => say(format_args!("{} {what}; would be swept", Mark::Note)),
        }
        if self.sweep.is_none() {
            for id in &self.locked_accounts {
                say(format_args!("  {} none of the run's keys opens {id}", Mark::Note));
            }
        }
    }
}
