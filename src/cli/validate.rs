//! `assay validate-scenario`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Failure;
use crate::backend::Selection;
use crate::diagnostic::count;
use crate::plan::discover;
use crate::report::{Format, say};
use crate::runner::Verdict;
use crate::validate::{Flags, Validator};

#[derive(clap::Args)]
pub struct Args {
    /// Plans, folders of plans, or recipes [default: .harness/spec.yaml]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    flags: Flags,
}

pub async fn run(args: Args) -> Result<Verdict, Failure> {
    let files = discover(&args.paths, &args.selection.workspace)?;
    let interrupt = super::interrupt()?;
    let mut validator = Validator::new(args.selection, args.flags, interrupt.clone());
    let mut reporter = args.format.reporter();

    let mut verdicts: BTreeMap<Verdict, usize> = BTreeMap::new();
    for file in &files {
        let verdict = validator.validate(file, &mut *reporter).await;
        *verdicts.entry(verdict).or_default() += 1;
        if verdict == Verdict::Interrupted {
            break;
        }
    }
    if files.len() > 1 && args.format == Format::Text {
        let counts: Vec<_> =
            verdicts.iter().map(|(verdict, plans)| format!("{plans} {}", verdict.word())).collect();
        say(format_args!("\n{}: {}", count(files.len(), "plan"), counts.join(", ")));
    }
    Ok(verdicts.into_keys().max().unwrap_or(Verdict::Invalid))
}
