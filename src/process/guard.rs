//! Finds all that a program has started, and ends it even if assay itself is killed.
//!
//! A family is a process group. On Linux it also has whoever left the group but kept its variable.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::{LazyLock, Mutex};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, Command};

use super::members::Processes;
use crate::locked;

/// Each line of its input lists the live groups. The input ends when assay does, however that comes.
const GUARD_SCRIPT: &str = r#"
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit
end() {
    signal=$1; kill -s $signal -- $groups
    for file in $(grep -lsa "$tag=" /proc/[0-9]*/environ); do
        process=${file%/*}; read -r stat <"$process/stat" || continue; set -- ${stat##*) }
        case " $groups " in *" -$3 "*) ;; *) kill -s $signal "${process##*/}" ;; esac
    done
}
tag=$0; end TERM; sleep "$1"; end KILL
"#;

/// Its name is this process's own, so that an assay inside a family adds to it.
static TAG: LazyLock<String> =
    LazyLock::new(|| format!("ASSAY_FAMILY_{:016X}", rand::random::<u64>()));
static GUARD: Mutex<Option<Guard>> = Mutex::new(None);

struct Guard {
    shell: std::process::Child,
    groups: BTreeSet<Pid>,
}

impl Guard {
    fn start() -> io::Result<Self> {
        let mut shell = std::process::Command::new("/bin/sh");
        shell
            .args(["-c", GUARD_SCRIPT, &TAG, &super::GRACE.as_secs().to_string()])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .current_dir("/");
        shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { shell: shell.spawn()?, groups: BTreeSet::new() })
    }

    fn update(change: impl FnOnce(&mut BTreeSet<Pid>)) {
        if let Some(Self { shell, groups }) = &mut *locked(&GUARD) {
            change(groups);
            let line: String =
                groups.iter().map(|group| format!("-{group} ")).chain(["\n".to_owned()]).collect();
            _ = shell.stdin.as_mut().map(|input| input.write_all(line.as_bytes()));
        }
    }
}

#[derive(Debug)]
pub(super) struct Family {
    name: String,
    group: Option<Pid>,
    /// Processes that are older than the family, and so are not members.
    older: Processes,
}

impl Family {
    pub fn new() -> io::Result<Self> {
        let mut guard = locked(&GUARD);
        if guard.is_none() {
            *guard = Some(Guard::start()?);
        }
        let name = format!("{:016x}", rand::random::<u64>());
        Ok(Self { name, group: None, older: Processes::last_listed() })
    }

    pub fn found(&mut self, command: &mut Command) -> io::Result<Child> {
        let child = command.env(&*TAG, &self.name).process_group(0).spawn()?;
        self.group = child.id().map(|id| Pid::from_raw(id as i32));
        Guard::update(|groups| groups.extend(self.group));
        Ok(child)
    }

    /// Returns whether any member is alive. On Linux the group cannot tell, since it counts the dead
    /// that a container's first process may never reap.
    pub fn signal(&self, signal: Option<Signal>) -> bool {
        let Some(group) = self.group else { return false };
        let has_members = killpg(group, signal).is_ok();
        if !cfg!(target_os = "linux") {
            return has_members;
        }
        let tag = format!("{}={}", *TAG, self.name);
        let mut is_any_alive = false;
        for member in self.older.newer_with_variable(&tag) {
            // One signal each: a second SIGTERM tells some programs not to clean up.
            let is_in_group = nix::unistd::getpgid(Some(member)) == Ok(group);
            let signal = if is_in_group { None } else { signal };
            is_any_alive |= kill(member, signal).is_ok();
        }
        is_any_alive
    }

    /// For when no member is known to be left.
    pub fn disband(&mut self) {
        if let Some(group) = self.group.take() {
            _ = killpg(group, Signal::SIGKILL);
            Guard::update(|groups| _ = groups.remove(&group));
        }
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        self.signal(Some(Signal::SIGKILL));
        self.disband();
    }
}
