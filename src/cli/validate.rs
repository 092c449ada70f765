//! `assay validate-scenario`.

use tokio::runtime::Handle;

use super::Failure;
use crate::backend::Selection;
use crate::report::{Format, Output, SuiteReport, complain, say};
use crate::runner::Verdict;
use crate::suite::{Choice, Flags, Suite, Watcher};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    /// Run again whenever a plan, or what it reads, changes
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, runtime: &Handle) -> Result<Verdict, Failure> {
    let Args { choice, watch, selection, flags, output } = args;
    let workspace = selection.workspace.clone();
    let interrupt = super::interrupt()?;
    let suite = Suite::new(selection, flags, output.files.need_trace(), interrupt.clone());
    let round = || -> Result<Verdict, Failure> {
        output.files.clear()?;
        let files = choice.files(&workspace)?;
        let mut report = SuiteReport::new(&output, files.len());
        suite.run(
            runtime,
            &files,
            || output.listener(files.len()),
            |path, it| report.add(path, it),
        );
        Ok(report.finish(interrupt.is_cancelled()))
    };
    if !watch {
        return round();
    }
    // A path that is wrong from the start would never come right.
    choice.files(&workspace)?;
    while !interrupt.is_cancelled() {
        let watcher = Watcher::new(&choice, &workspace);
        round().err().into_iter().for_each(|Failure(_, problem)| complain(&problem.into()));
        if output.format == Format::Text && !interrupt.is_cancelled() {
            say("\nwatching for changes; Ctrl-C ends it\n");
        }
        runtime.block_on(interrupt.run_until_cancelled(watcher.changed()));
    }
    Ok(Verdict::Interrupted)
}
