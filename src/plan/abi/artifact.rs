//! A compiler's output: Foundry's or Hardhat's file for one contract, or solc's for several.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alloy_json_abi::{ContractObject, JsonAbi};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::nesting::check_abi;
use crate::diagnostic::Problem;
use crate::source::Source;

#[derive(Debug, Default)]
pub struct Artifact {
    pub abi: JsonAbi,
    /// The creation code.
    pub code: Vec<u8>,
}

/// Those that a plan names, each read once.
#[derive(Debug, Default)]
pub struct Artifacts {
    positions: HashMap<(PathBuf, Option<String>), usize>,
    all: Vec<Arc<Artifact>>,
}

impl Artifacts {
    /// `name` picks a contract out of a file that holds several.
    pub fn load(&mut self, path: PathBuf, name: Option<&str>) -> Result<Arc<Artifact>, Problem> {
        let key = (path, name.map(str::to_owned));
        if !self.positions.contains_key(&key) {
            let artifact =
                read(&key.0, name).map_err(|problem| Problem { awaits_build: true, ..problem })?;
            self.all.push(Arc::new(artifact));
            self.positions.insert(key.clone(), self.all.len() - 1);
        }
        Ok(self.all[self.positions[&key]].clone())
    }

    /// Once one has been read, what is wrong may be that it is out of date.
    pub fn blame(&self, problem: Problem) -> Problem {
        Problem { awaits_build: problem.awaits_build || !self.all.is_empty(), ..problem }
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.positions.keys().map(|(path, _)| path)
    }

    pub fn abis(&self) -> impl Iterator<Item = &JsonAbi> + Clone {
        self.all.iter().map(|artifact| &artifact.abi)
    }
}

type Members<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Deserialize)]
struct File<'a> {
    #[serde(borrow)]
    contracts: Option<Members<'a>>,
    #[serde(rename = "contractName")]
    name: Option<String>,
}

fn read(path: &Path, name: Option<&str>) -> Result<Artifact, Problem> {
    let source = Source::read(path).map_err(|diagnostic| {
        diagnostic
            .problem
            .help("compile the contract first, and give the path from the project's folder")
    })?;
    let unreadable = |error: serde_json::Error| {
        let (cause, help) = match error.to_string().contains("unlinked") {
            true => (
                "calls a library that is not linked".to_owned(),
                "make the library's functions internal, or link it when you compile",
            ),
            false => (
                format!("is not a compiler's artifact: {error}"),
                "name the JSON file that Foundry, Hardhat or solc wrote",
            ),
        };
        Problem::new(format!("{} {cause}", path.display())).help(help)
    };
    // A list is a bare ABI.
    let is_list = source.text.trim_start().starts_with('[');
    let file: File =
        serde_json::from_str(if is_list { "{}" } else { &source.text }).map_err(unreadable)?;
    let own_name = file.name.as_deref().or(path.file_stem().and_then(|stem| stem.to_str()));
    let mut contracts = Vec::new();
    for (key, value) in file.contracts.iter().flatten() {
        // `--combined-json` has a key for each contract, and `--standard-json` one for each file.
        let members: Members = serde_json::from_str(value.get()).map_err(unreadable)?;
        match members.contains_key("abi") || members.contains_key("bin") {
            true => contracts.push((key.clone(), value.get())),
            false => contracts
                .extend(members.iter().map(|(name, it)| (format!("{key}:{name}"), it.get()))),
        }
    }
    if file.contracts.is_none() {
        contracts.push((own_name.unwrap_or_default().to_owned(), &source.text));
    }

    let short = |full: &'_ str| full.rsplit(':').next().unwrap_or_default().to_owned();
    let mut found = Vec::new();
    for (full, json) in &contracts {
        if name.is_none_or(|name| name == full || name == short(full)) {
            let ContractObject { abi, bytecode, .. } =
                serde_json::from_str(json).map_err(unreadable)?;
            let code = bytecode.unwrap_or_default().to_vec();
            let abi = abi.unwrap_or_default();
            check_abi(&abi)?;
            found.push((&**full, Artifact { abi, code }));
        }
    }
    if let Some(name) = name.filter(|_| found.is_empty()) {
        let names: Vec<_> = contracts.iter().map(|(full, _)| short(full)).collect();
        let problem = Problem::new(format!("{} has no contract `{name}`", path.display()));
        return Err(problem.suggest(name, names.iter().map(|it| &**it)));
    }
    found.retain(|(_, artifact)| !artifact.code.is_empty());
    match found.len() {
        0 => Err(Problem::new(format!("{} has no creation code", path.display())).help(
            "an interface or an abstract contract has none, and solc gives it only if asked",
        )),
        1 => Ok(found.remove(0).1),
        several => {
            let names: Vec<_> = found.iter().map(|(full, _)| *full).collect();
            Err(Problem::new(format!("{} has {several} contracts", path.display()))
                .help(format!("add `name:` with one of {}", names.join(", "))))
        }
    }
}
