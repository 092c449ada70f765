//! What a run needs of this machine and this project. `doctor` lists it all, and `run` stops at the first lack.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use assay_chain::genesis;
use secrecy::{ExposeSecret, SecretString};

use super::agent::{self, Role};
use super::chain::Chainside;
use super::git::Git;
use super::spec::{Checks, Spec};
use super::stages::secrets;
use super::{Abort, browser, chain, mcp};
use crate::backend::Selection;
use crate::operator::{self, ProjectEnvFiles};
use crate::plan::Scenario;
use crate::process::Secrets;

/// The name of a check that holds, and is worth a look.
pub const WARNING: &str = "warning";
const LEAST_NODE: u32 = 20;

pub type Check = (&'static str, Result<String, Abort>);

pub(super) fn on_path(program: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let given = program.contains('/').then(|| std::path::absolute(program).ok()).flatten();
    let mut candidates =
        given.into_iter().chain(std::env::split_paths(&folders).map(|folder| folder.join(program)));
    candidates.find(|path| {
        path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    })
}

/// The operator's keys that are set here. On a local chain, a development account's is no secret.
pub(super) fn known_keys(spec: &Spec, selection: &Selection) -> Result<Secrets, Abort> {
    let network = selection.named()?.unwrap_or(spec.settings.network).info();
    let is_public = |key: &SecretString| {
        let mut accounts = genesis::development_accounts();
        accounts.any(|account| key.expose_secret().ends_with(account.private_key_hex()))
    };
    let secrets = Secrets::default();
    for key in operator::keys_in_reach(&spec.settings.operator, &selection.workspace)? {
        if network.is_shared || !is_public(&key) {
            secrets.add(&key);
        }
    }
    // assay takes no operator from these files, so a development account's key in one is for local use.
    for key in ProjectEnvFiles::read(&selection.workspace).operator_keys(&spec.settings.operator) {
        if !is_public(&key) {
            secrets.add(&key);
        }
    }
    // A project that has no operator keeps its variables unset, since its tests may go by that.
    if !secrets.is_empty() || (network.is_shared && spec.uses_ledger()) {
        spec.settings.operator.shadow_in(&secrets);
    }
    Ok(secrets)
}

/// On a real network, fails if the recipe's programs could load the operator from a `.env` file.
pub(super) fn check_env_files(workspace: &Path, chain: Option<&Chainside>) -> Result<(), Abort> {
    if let Some(key) = chain.and_then(|side| side.connection.operator_secret()) {
        ProjectEnvFiles::read(workspace).check_none_holds(&key)?;
    }
    Ok(())
}

pub(super) fn check_no_key_file(workspace: &Path, keys: &Secrets) -> Result<String, Abort> {
    match secrets::holder_of(workspace, keys) {
        None => Ok("no file here holds the operator's key".to_owned()),
        Some(file) => Err(Abort::invalid(
            format!(
                "{} holds the operator's key, and the agent could read it",
                file.strip_prefix(workspace).unwrap_or(&file).display()
            ),
            "remove it from there, and keep it in the keyring with `assay operator login`",
        )),
    }
}

/// The programs that the recipe calls for.
pub(super) async fn tools(spec: &Spec, workspace: &Path, keys: &Secrets) -> Vec<Check> {
    let installed = |program: &str| match program.contains('/') || on_path(program).is_some() {
        true => Ok(program.to_owned()),
        false => Err(Abort::infrastructure(
            format!("`{program}` is not on the PATH"),
            "install it, or name another in the recipe",
        )),
    };
    let mut checks = Vec::new();
    if spec.validator.is_some() || workspace.join("package.json").exists() {
        checks.push(("node", node_version(keys)));
    }
    checks.push(("agent", installed(&agent::argv(spec, Role::Generator, None)[0])));
    checks.extend(spec.package_manager(workspace).map(|manager| ("packages", installed(manager))));
    checks.extend(
        spec.smoke_path
            .as_ref()
            .map(|_| ("browser", browser::find().map(|path| path.display().to_string()))),
    );
    if spec.validator.is_some() {
        checks.push(("validator", installed(&agent::argv(spec, Role::Validator, None)[0])));
        checks.push(("mcp", mcp::try_out(workspace, keys).await));
    }
    checks
}

fn node_version(keys: &Secrets) -> Result<String, Abort> {
    let mut node = std::process::Command::new("node");
    keys.keep_from(&mut node);
    let output = node.arg("--version").output().map(|it| it.stdout).unwrap_or_default();
    let version = String::from_utf8_lossy(&output).trim().to_owned();
    match version.trim_start_matches('v').split('.').next().and_then(|major| major.parse().ok()) {
        Some(LEAST_NODE..) => Ok(version),
        _ => Err(Abort::infrastructure(
            format!("Node.js {LEAST_NODE} or later is not on the PATH"),
            "install it",
        )),
    }
}

/// A recipe and its plan, if it has one that can be loaded yet.
type Loaded = (Spec, Option<Scenario>);

/// Fails unless they suit the network.
pub fn load(path: &Path, selection: &Selection) -> Result<Loaded, Abort> {
    let spec = Spec::load(path)?;
    let network = selection.named()?.unwrap_or(spec.settings.network).info();
    spec.chain.iter().try_for_each(|chain| chain.suits(&network))?;
    chain::plan_so_far(&spec, &network).map(|plan| (spec, plan))
}

/// [`load`], as checks.
pub fn read(path: &Path, selection: &Selection) -> (Vec<Check>, Option<Loaded>) {
    match load(path, selection) {
        Ok((spec, plan)) => {
            let mut checks = vec![("recipe", Ok(format!("{}: {}", path.display(), spec.name)))];
            checks.extend(spec.warnings.iter().map(|warning| (WARNING, Ok(warning.clone()))));
            (checks, Some((spec, plan)))
        }
        Err(abort) => (vec![("recipe", Err(abort))], None),
    }
}

/// All but the network, for `doctor`.
pub async fn examine(path: &Path, selection: &Selection) -> (Vec<Check>, Option<Loaded>) {
    let (mut checks, loaded) = read(path, selection);
    let Some((spec, plan)) = loaded else { return (checks, None) };
    let workspace = selection.workspace.canonicalize().unwrap_or_default();
    let keys = known_keys(&spec, selection).unwrap_or_else(|abort| {
        checks.push(("keys", Err(abort)));
        Secrets::default()
    });
    checks.push((
        "files",
        Checks::load(&spec)
            .map(|_| "its PRDs, validators and checklists load".to_owned())
            .map_err(Abort::from),
    ));
    let status = Git::open(&workspace, &keys).and_then(|git| git.status());
    checks.push((
        "git",
        status.and_then(|status| {
            super::run::check_clean(&status).map(|()| format!("on {}", status.branch))
        }),
    ));
    checks.extend(tools(&spec, &workspace, &keys).await);
    checks.push(("keys", check_no_key_file(&workspace, &keys)));
    (checks, Some((spec, plan)))
}
