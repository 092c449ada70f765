//! Runs many plans side by side, each from its file to its verdict.

mod purse;
mod queue;
mod select;
mod single;
mod watch;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use assay_ledger::Fault;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, RwLock};
use tokio_util::sync::CancellationToken;

use self::purse::Purse;
use self::queue::Queue;
pub use self::select::Choice;
pub use self::watch::Watcher;
use crate::backend::{Connection, Selection};
use crate::cost::Cap;
use crate::operator::{self, Variables};
use crate::runner::Reporter;

/// That of a main thread, so that a plan which runs alone runs in a suite too.
const STACK_BYTES: usize = 8 << 20;
const MOST_JOBS: usize = 256;

/// The flags that say how plans are run.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Running")]
pub struct Flags {
    /// How many plans run at once [default: the number of cores]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Start no more plans once one has not passed
    #[arg(long)]
    fail_fast: bool,
    #[command(flatten)]
    pub cap: Cap,
    /// Print what a plan would cost and what could not be recovered, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Leave the actors and their funds in place, for `assay sweep` to recover later
    #[arg(long)]
    keep_actors: bool,
    /// Take a plan's steps one at a time, even where their order cannot matter
    #[arg(long)]
    sequential: bool,
}

/// What lasts for as long as the command does.
pub struct Suite {
    selection: Selection,
    flags: Flags,
    traces: bool,
    interrupt: CancellationToken,
    purse: Purse,
}

/// A network's name, an operator, and what came of connecting as that.
type Dialled = (&'static str, Variables, Result<Connection, Fault>);

/// One pass over the plans.
struct Round<'a> {
    suite: &'a Suite,
    jobs: usize,
    /// Plans that share one share its transaction ids and its pace.
    connections: Mutex<Vec<Dialled>>,
    queue: Queue,
    /// A plan that others could disturb holds all of it.
    floor: RwLock<()>,
    is_stopped: AtomicBool,
}

impl Suite {
    pub fn new(
        selection: Selection,
        flags: Flags,
        traces: bool,
        interrupt: CancellationToken,
    ) -> Self {
        operator::mask_keys_in_reach(&selection.workspace);
        Self { purse: Purse::new(flags.cap), selection, flags, traces, interrupt }
    }

    /// Gives each plan a reporter of its own, and hands those to `done` in the order of `files`, with
    /// `None` for a plan that was not started. It blocks, so `runtime` must have threads of its own.
    pub fn run<R: Reporter + Send>(
        &self,
        runtime: &Handle,
        files: &[PathBuf],
        reporter: impl Fn() -> R + Sync,
        mut done: impl FnMut(&PathBuf, Option<R>),
    ) {
        let cores = || thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        let jobs = match files.len() {
            ..=1 => 1,
            plans => self.flags.jobs.unwrap_or_else(cores).get().min(plans).min(MOST_JOBS),
        };
        let round = Round {
            suite: self,
            jobs,
            connections: Mutex::default(),
            queue: Queue::default(),
            floor: RwLock::default(),
            is_stopped: AtomicBool::default(),
        };
        let take =
            |position: usize| runtime.block_on(round.take(position, &files[position], reporter()));
        if jobs == 1 {
            return (0..files.len()).for_each(|position| done(&files[position], take(position)));
        }
        let (next, (sender, results)) = (AtomicUsize::new(0), mpsc::channel());
        thread::scope(|scope| {
            for sender in std::iter::repeat_n(sender, jobs) {
                let (next, take) = (&next, &take);
                let work = move || {
                    let positions = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                    for position in positions.take_while(|it| *it < files.len()) {
                        _ = sender.send((position, take(position)));
                    }
                };
                let builder = thread::Builder::new().stack_size(STACK_BYTES);
                builder.spawn_scoped(scope, work).expect("the system allows a thread for each job");
            }
            let (mut waiting, mut due) = (BTreeMap::new(), 0);
            for (position, result) in results {
                waiting.insert(position, result);
                while let Some(result) = waiting.remove(&due) {
                    done(&files[due], result);
                    due += 1;
                }
            }
        });
    }
}
