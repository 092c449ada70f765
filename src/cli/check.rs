//! `assay check`.

use std::path::PathBuf;

use serde_json::json;

use super::Failure;
use crate::backend::Selection;
use crate::diagnostic::{mask_keys, printable};
use crate::plan::{Scenario, discover};
use crate::report::{Format, Mark, Trouble, complain, say, say_json};
use crate::runner::Verdict;

#[derive(clap::Args)]
pub struct Args {
    /// Plans, folders of plans, or recipes [default: .harness/spec.yaml]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: &Args) -> Result<Verdict, Failure> {
    let named = args.selection.named()?;
    let mut verdict = Verdict::Passed;
    for path in discover(&args.paths, &args.selection.workspace)? {
        let file = mask_keys(&path.to_string_lossy()).into_owned();
        let loaded = Scenario::load(&path).and_then(|scenario| {
            scenario
                .plan
                .suits(&named.unwrap_or(scenario.settings.network).info())
                .map(|()| scenario)
        });
        match (&loaded, args.format) {
            (Ok(scenario), Format::Text) => say(format_args!(
                "{} {}: {}",
                Mark::Good,
                printable(&file),
                scenario.plan.outline()
            )),
            (Err(_), Format::Text) => say(format_args!("{} {}", Mark::Bad, printable(&file))),
            (_, Format::Json) => {
                let errors: Vec<_> = loaded.as_ref().err().map(Trouble::from).into_iter().collect();
                say_json(&json!({ "file": file, "valid": errors.is_empty(), "errors": errors }));
            }
        }
        if let Err(diagnostic) = loaded {
            complain(&diagnostic);
            verdict = Verdict::Invalid;
        }
    }
    Ok(verdict)
}
