//! `assay doctor`.

use std::path::PathBuf;

use serde_json::json;

use super::Failure;
use crate::backend::Selection;
use crate::diagnostic::printable;
use crate::doctor::{self, Finding};
use crate::plan::{default_recipe, discover};
use crate::report::{Format, Mark, Trouble, say, say_json};
use crate::runner::Verdict;
use crate::validate::Cap;

#[derive(clap::Args)]
pub struct Args {
    /// A plan, a folder of plans, or a recipe [default: .harness/spec.yaml, if there is one]
    path: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    cap: Cap,
    #[command(flatten)]
    selection: Selection,
}

pub async fn run(args: Args) -> Result<Verdict, Failure> {
    let workspace = &args.selection.workspace;
    let files = match args.path.or_else(|| default_recipe(workspace)) {
        Some(path) => discover(&[path], workspace)?,
        None => Vec::new(),
    };
    let findings = doctor::examine(&files, &args.selection, args.cap).await;
    let verdict = doctor::verdict(&findings);
    match args.format {
        Format::Text => {
            findings.iter().for_each(print);
            say(if verdict == Verdict::Passed {
                "a run could start"
            } else {
                "a run could not start"
            });
        }
        Format::Json => {
            let checks = findings.iter().map(|Finding { name, result }| match result {
                Ok(detail) => json!({ "name": name, "passed": true, "detail": detail }),
                Err((_, diagnostic)) => {
                    json!({ "name": name, "passed": false, "error": Trouble::from(diagnostic) })
                }
            });
            say_json(
                &json!({ "passed": verdict == Verdict::Passed, "checks": checks.collect::<Vec<_>>() }),
            );
        }
    }
    Ok(verdict)
}

fn print(Finding { name, result }: &Finding) {
    match result {
        Ok(detail) => say(format_args!("{} {name:<9}{}", Mark::Good, printable(detail))),
        Err((_, diagnostic)) if diagnostic.place().is_some() => {
            say(format_args!("{} {name}\n{}", Mark::Bad, diagnostic.render("error")));
        }
        Err((_, diagnostic)) => {
            say(format_args!("{} {name:<9}{}", Mark::Bad, printable(&diagnostic.problem.message)));
            diagnostic
                .problem
                .help
                .iter()
                .for_each(|fix| say(format_args!("{:11}fix: {}", "", printable(fix))));
        }
    }
}
