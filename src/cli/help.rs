//! `assay schema`, `explain`, `completions` and `man`.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Failure};
use crate::diagnostic::Problem;
use crate::explain;
use crate::plan::schema::schema_text;
use crate::report::console::{self, Stream};
use crate::report::say;
use crate::runner::Verdict;

pub fn schema() -> Verdict {
    print(schema_text().as_bytes())
}

pub fn explain(name: Option<&str>) -> Result<Verdict, Failure> {
    say(name.map_or_else(|| Ok(explain::index()), explain::explain)?);
    Ok(Verdict::Passed)
}

pub fn completions(shell: Shell) -> Verdict {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "assay", &mut script);
    print(&script)
}

pub fn man(folder: Option<&Path>) -> Result<Verdict, Failure> {
    let Some(folder) = folder else {
        let mut page = Vec::new();
        let manual = clap_mangen::Man::new(Cli::command());
        manual.render(&mut page).expect("writing to memory does not fail");
        return Ok(print(&page));
    };
    let written = std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    written.map_err(|error| {
        Problem::new(format!("cannot write to {}: {error}", folder.display()))
            .help("choose another folder")
    })?;
    Ok(Verdict::Passed)
}

fn print(bytes: &[u8]) -> Verdict {
    console::write(Stream::Stdout, bytes);
    Verdict::Passed
}
