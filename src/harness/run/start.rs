//! Whether a run is new or goes on from an earlier one, and all that must hold before it begins.

use std::fs::File;
use std::path::Path;

use serde_json::json;

use super::RunFlags;
use crate::harness::chain::Chainside;
use crate::harness::finding::slug;
use crate::harness::git::{self, Git, Status};
use crate::harness::pins::Pins;
use crate::harness::record::{self, Gate, RUNS, RunDirectory, Session};
use crate::harness::site::{Setup, Site};
use crate::harness::spec::Spec;
use crate::harness::{Abort, Progress, preflight, unswept};
use crate::process::Secrets;

pub(super) const PINS: &str = "pins.json";

pub(super) struct Start<'a> {
    pub site: Site<'a>,
    pub git: Git,
    pub session: Session,
    pub is_continuation: bool,
    pub lock: File,
}

pub(in crate::harness) fn check_clean(status: &Status) -> Result<(), Abort> {
    match status.changed.first() {
        _ if status.branch == "(detached)" => {
            Err(Abort::invalid("no branch is checked out", "switch to one"))
        }
        Some(path) => Err(Abort::invalid(
            format!("there are changes that are not committed, such as {}", path.display()),
            "commit them first",
        )),
        None => Ok(()),
    }
}

/// Two runs in one workspace would undo each other's work.
fn lock(workspace: &Path) -> Result<File, Abort> {
    let path = workspace.join(RUNS).join(".lock");
    record::ignored_folder(&workspace.join(RUNS))?;
    let file = File::create(&path).map_err(|error| Abort::unwritable(&path, error))?;
    file.try_lock().map_err(|_| {
        Abort::infrastructure("another run is at work here", "wait for it, or stop it")
    })?;
    Ok(file)
}

pub(super) async fn start<'a>(setup: &'a Setup<'a>, flags: &RunFlags) -> Result<Start<'a>, Abort> {
    let (workspace, secrets) = (setup.workspace()?, Secrets::default());
    let git = Git::open(&workspace, &secrets)
        .map_err(|abort| Spec::load(&setup.spec_path).err().map_or(abort, Abort::from))?;
    let lock = lock(&workspace)?;
    let mut status = git.status()?;
    if let Some(branch) = flags.resume.as_ref().filter(|branch| **branch != status.branch) {
        if !git::is_run_branch(branch, None)
            || Session::find(&workspace, branch, &setup.spec_path)?.is_none()
        {
            return Err(Abort::invalid(
                format!("no run here has the branch {branch}"),
                "`git branch --list 'harness/*'` lists them",
            ));
        }
        check_clean(&status)?;
        git.run(["switch", "--quiet", branch])?;
        status = git.status()?;
    }
    let earlier =
        if flags.new { None } else { Session::find(&workspace, &status.branch, &setup.spec_path)? };
    // The pins come back before the recipe is read, since a killed attempt may have left it changed.
    let pins = earlier
        .as_ref()
        .map(|session| resume(session, &status, &git, &secrets, setup))
        .transpose()?;

    let spec = Spec::load(&setup.spec_path)?;
    if earlier.is_none() {
        check_clean(&status)?;
        if !flags.new
            && (flags.resume.is_some() || git::is_run_branch(&status.branch, Some(&spec.name)))
        {
            return Err(Abort::invalid(
                format!("{RUNS} has no session for {}", status.branch),
                "start again with --new",
            ));
        }
    }
    let checks = setup.checks_of(&spec)?;
    let operator_keys = preflight::known_keys(&spec, setup.selection)?;
    secrets.extend(&operator_keys);
    let tools =
        setup.interrupt.run_until_cancelled(preflight::tools(&spec, &workspace, &secrets)).await;
    tools
        .ok_or_else(Abort::interrupted)?
        .into_iter()
        .try_for_each(|(_, result)| result.map(drop))?;
    let state = earlier.as_ref().and_then(|session| session.chain_state_path.as_deref());
    let chain = Chainside::connect(&spec, setup, state, &operator_keys).await?;
    preflight::check_no_key_file(&workspace, &operator_keys)?;
    preflight::check_env_files(&workspace, chain.as_ref())?;
    secrets.extend(&operator_keys);

    let is_continuation = earlier.is_some();
    let session = match earlier {
        Some(session) => {
            // The commits since a kill may be the user's, so they stay unless they hold a key.
            let has_key = git.has_key_since(&session.last_checkpoint_sha)?;
            if has_key {
                (setup.progress)(Progress::Warning(&format!(
                    "the commits up to {} held a key, and are undone; their files stay",
                    status.head
                )));
            }
            let head = if has_key { session.last_checkpoint_sha.clone() } else { status.head };
            Session {
                cycle: session.cycle + 1,
                last_checkpoint_sha: head,
                gate_status: Gate::Pending,
                ..session
            }
        }
        None => new_session(&spec, &workspace, &git, status),
    };
    let directory = RunDirectory::open(session.run_directory.clone(), &spec.root, &secrets)?;
    directory.write_json("layout.json", &json!({ "schemaVersion": record::VERSION, "mode": "in-place-run", "workspacePath": workspace }))?;
    let pins = pins.unwrap_or_else(|| Pins::of(spec.files()));
    let site = Site {
        setup,
        spec,
        checks,
        workspace,
        directory,
        secrets,
        pins,
        chain,
        status: Default::default(),
    };
    unswept::recover(&site).await?;
    Ok(Start { site, git, session, is_continuation, lock })
}

/// Only a run that was killed may have left work that no checkpoint has.
fn resume(
    session: &Session,
    status: &Status,
    git: &Git,
    secrets: &Secrets,
    setup: &Setup<'_>,
) -> Result<Pins, Abort> {
    secrets.remember(&session.key_fingerprints);
    if session.gate_status != Gate::Pending {
        let mut now = git.status()?;
        now.changed.retain(|path| !session.left_out.contains(path));
        check_clean(&now)?;
        if status.head != session.last_checkpoint_sha {
            return Err(Abort::invalid(
                format!("{} has moved since the run's last checkpoint", status.branch),
                "start from here with --new",
            ));
        }
    }
    let path = session.run_directory.join(PINS);
    let pins: Option<Pins> =
        std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let pins = pins.ok_or_else(|| {
        Abort::invalid(
            format!("{} is missing or damaged", path.display()),
            "start again with --new",
        )
    })?;
    for (position, (path, found)) in pins.restore()?.into_iter().enumerate() {
        let mut words = format!("{} is back as it was when the run began", path.display());
        // The change may be the user's.
        if let Some(bytes) = found.filter(|bytes| !secrets.finder()(bytes)) {
            let copy =
                session.run_directory.join(format!("displaced-{}-{position}", session.cycle));
            std::fs::write(&copy, bytes).map_err(|error| Abort::unwritable(&copy, error))?;
            words += &format!("; what it held is in {}", copy.display());
        }
        (setup.progress)(Progress::Warning(&words));
    }
    Ok(pins)
}

fn new_session(spec: &Spec, workspace: &Path, git: &Git, status: Status) -> Session {
    let now = record::now();
    let session_id = format!("{}-{}", now.replace([':', '.'], "-"), slug(&spec.name));
    Session {
        schema_version: record::VERSION,
        run_directory: workspace.join(RUNS).join(&session_id),
        session_id,
        workspace_path: workspace.to_owned(),
        spec_path: std::path::absolute(&spec.path).unwrap_or_default(),
        spec_slug: spec.name.clone(),
        branch: git::new_branch(&spec.name),
        base_branch: status.branch,
        base_sha: status.head.clone(),
        last_checkpoint_sha: status.head,
        repository_root: git.root.clone(),
        started_at: now,
        ..Session::default()
    }
}
