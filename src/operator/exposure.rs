//! Where a program that assay starts could come across an operator's key.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use assay_ledger::{AccountId, Fault};
use assay_testnet::Credentials;
use secrecy::{ExposeSecret, SecretString};
use walkdir::{DirEntry, WalkDir};

use super::Variables;
use super::env_file::{EnvFile, names_variable};
use crate::diagnostic::{KEY_DIGITS, Problem};
use crate::process::Secrets;
use crate::source::{MAX_FILE_BYTES, Source};

/// How many folders below a project's own are searched. A monorepo's packages are two or three down.
const SEARCH_DEPTH: usize = 4;
const TEMPLATE_EXTENSIONS: [&str; 3] = ["example", "sample", "template"];

/// Every key that is set as an operator's in the environment or in the workspace's `.env`, whichever
/// network is used.
pub fn keys_in_reach(variables: &Variables, workspace: &Path) -> Result<Vec<SecretString>, Fault> {
    let mut keys = exported_keys(variables);
    let path = workspace.join(".env");
    if path.exists() && !path.is_dir() {
        let source = Source::read(&path).map_err(|diagnostic| {
            let Problem { message, help, .. } = diagnostic.problem;
            Fault::invalid(message, help.unwrap_or_default())
        })?;
        keys.extend(keys_in_text(&source.text, variables));
    }
    Ok(keys)
}

/// Has diagnostics mask the usual operator's key, even in a run that needs no operator.
pub fn mask_keys_in_reach(workspace: &Path) {
    let variables = Variables::default();
    let mut keys = exported_keys(&variables);
    if let Some(text) = read_text(&workspace.join(".env")) {
        keys.extend(keys_in_text(text.expose_secret(), &variables));
    }
    for key in keys {
        let text = key.expose_secret();
        crate::diagnostic::remember_key(&text[text.len().saturating_sub(KEY_DIGITS)..]);
    }
}

/// The `.env` files that a project's programs may load: those in its folder, below it, and above it,
/// where several loaders and `npm run` look too.
pub struct ProjectEnvFiles(Vec<(PathBuf, SecretString)>);

impl ProjectEnvFiles {
    /// Passes over what it cannot read, which the programs could not read either.
    pub fn read(project: &Path) -> Self {
        let project = Path::new(".").join(project).canonicalize().unwrap_or_default();
        let mut files = Vec::new();
        for folder in project.ancestors() {
            let depth = if folder == project { SEARCH_DEPTH } else { 0 };
            let walk =
                WalkDir::new(folder).min_depth(1).max_depth(depth + 1).same_file_system(true);
            for entry in walk.into_iter().filter_entry(is_searched).flatten() {
                if is_env_file(&entry)
                    && let Some(text) = read_text(entry.path())
                {
                    files.push((entry.into_path(), text));
                }
            }
        }
        Self(files)
    }

    /// The keys that they set as an operator's. What a template such as `.env.example` sets is made up.
    pub fn operator_keys(&self, variables: &Variables) -> Vec<SecretString> {
        let mut keys = Vec::new();
        for (path, text) in &self.0 {
            let extension = path.extension().unwrap_or_default();
            if !TEMPLATE_EXTENSIONS.iter().any(|template| extension == *template) {
                keys.extend(keys_in_text(text.expose_secret(), variables));
            }
        }
        keys
    }

    /// Fails if one of them holds this key, under any name.
    pub fn check_none_holds(&self, key: &SecretString) -> Result<(), Fault> {
        let secrets = Secrets::default();
        secrets.add(key);
        let holds_key = secrets.finder();
        for (path, text) in &self.0 {
            for (line, number) in text.expose_secret().lines().zip(1..) {
                if holds_key(line.as_bytes()) || holds_key(line.to_lowercase().as_bytes()) {
                    return Err(Fault::invalid(
                        format!(
                            "line {number} of {} holds the operator's key, so a program could load it and spend past the cap",
                            path.display()
                        ),
                        "remove it from there, and keep it in the keyring with `assay operator login`, or in the environment",
                    ));
                }
            }
        }
        Ok(())
    }
}

fn is_searched(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_not_source = name.starts_with('.') || name == "node_modules" || name == "target";
    !(entry.file_type().is_dir() && is_not_source)
}

/// Such as `.env`, `.env.local`, `.envrc` and `testnet.env`.
fn is_env_file(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    name.starts_with(".env") || name.ends_with(".env")
}

/// `None` unless it is a file that can be read. Opening a named pipe could wait for good.
fn read_text(path: &Path) -> Option<SecretString> {
    if !path.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Some(text.into_owned().into())
}

fn key_names(variables: &Variables) -> [String; 2] {
    [variables.private_key_env.clone(), Variables::default().private_key_env]
}

fn exported_keys(variables: &Variables) -> Vec<SecretString> {
    let names = key_names(variables);
    names.iter().filter_map(|name| parse_key(&std::env::var(name).ok()?)).collect()
}

/// A line counts even if it is unreadable, commented out or overridden, since a program can print it.
fn keys_in_text(text: &str, variables: &Variables) -> Vec<SecretString> {
    let file = EnvFile::parse(text);
    let mut keys = Vec::new();
    for name in key_names(variables) {
        keys.extend(file.value(&name).and_then(|value| parse_key(value.expose_secret())));
        for line in text.lines().filter(|line| names_variable(line, &name)) {
            keys.extend(line.split(|c: char| !c.is_ascii_hexdigit()).filter_map(parse_key));
        }
    }
    keys
}

fn parse_key(text: &str) -> Option<SecretString> {
    if text.len() < KEY_DIGITS {
        return None;
    }
    Credentials::new(AccountId::default(), &text.into()).map(|credentials| credentials.secret())
}
