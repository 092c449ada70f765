//! Finds processes on Linux by a variable in their environment.

use std::collections::HashSet;
use std::os::unix::fs::DirEntryExt;
use std::sync::{Arc, LazyLock, Mutex};

use nix::unistd::Pid;

use crate::locked;

static LAST_LISTED: LazyLock<Mutex<Processes>> = LazyLock::new(Mutex::default);

/// The processes of some moment. Each has the inode of its folder in `/proc`, which tells it from a
/// later one that is given the same id.
#[derive(Clone, Debug, Default)]
pub(super) struct Processes(Arc<HashSet<(Pid, u64)>>);

impl Processes {
    /// Those that the latest search came across. Before the first search, there are none.
    pub fn last_listed() -> Self {
        locked(&LAST_LISTED).clone()
    }

    /// The processes, other than these, whose environment has `assignment`, such as `NAME=value`.
    ///
    /// Reading an environment is what costs, so a search after each step reads only the new ones.
    pub fn newer_with_variable(&self, assignment: &str) -> Vec<Pid> {
        let mut listed = HashSet::new();
        let mut found = Vec::new();
        for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
            let Ok(id) = entry.file_name().to_string_lossy().parse() else { continue };
            let id = Pid::from_raw(id);
            listed.insert((id, entry.ino()));
            if self.0.contains(&(id, entry.ino())) {
                continue;
            }
            let environment = std::fs::read(entry.path().join("environ")).unwrap_or_default();
            if memchr::memmem::find(&environment, assignment.as_bytes()).is_some() {
                found.push(id);
            }
        }
        *locked(&LAST_LISTED) = Self(Arc::new(listed));
        found
    }
}
