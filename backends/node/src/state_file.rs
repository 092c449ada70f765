//! A chain's file on disk. It is replaced whole, so a crash leaves the old one or the new one.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, BufWriter, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use assay_chain::{Chain, LoadError};

#[derive(Debug, thiserror::Error)]
pub enum StateFileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("another node is using it")]
    InUse,
    #[error("it is read-only")]
    ReadOnly,
    #[error(transparent)]
    Contents(#[from] LoadError),
}

/// Held by one node at a time, since two would overwrite each other's work.
#[derive(Debug)]
pub struct StateFile {
    path: PathBuf,
    _lock: File,
}

impl StateFile {
    pub fn open(path: &Path) -> Result<Self, StateFileError> {
        let path = resolved(path)?;
        if path.exists() && !path.is_file() {
            return Err(io::Error::other("it is not a regular file").into());
        }
        // A rename would replace it whatever its mode says.
        if fs::metadata(&path).is_ok_and(|file| file.permissions().readonly()) {
            return Err(StateFileError::ReadOnly);
        }
        // Not truncated, since a link in its place may lead to any file.
        let lock = OpenOptions::new().append(true).create(true).open(beside(&path, "lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StateFileError::InUse,
            TryLockError::Error(error) => error.into(),
        })?;
        Ok(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_at(&self, path: &Path) -> bool {
        resolved(path).is_ok_and(|path| path == self.path)
    }

    /// `None` if there is no such file yet.
    pub fn load(&self) -> Result<Option<Chain>, StateFileError> {
        match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => Ok(Some(Chain::read(&read?)?)),
        }
    }

    /// Fails unless a save would replace only an empty file or another chain.
    pub fn check_replaceable(&self) -> Result<(), StateFileError> {
        if fs::metadata(&self.path).is_ok_and(|file| file.len() == 0) {
            return Ok(());
        }
        self.load().map(drop)
    }

    pub fn save(&self, chain: &Chain) -> io::Result<()> {
        let draft = beside(&self.path, "tmp");
        let write = || {
            let mut file = BufWriter::new(self.create_draft(&draft)?);
            chain.write(&mut file)?;
            file.into_inner()?.sync_all()?;
            fs::rename(&draft, &self.path)
        };
        write().inspect_err(|_| _ = fs::remove_file(&draft))
    }

    /// An empty file with the owner and the mode of the one that it will replace.
    fn create_draft(&self, draft: &Path) -> io::Result<File> {
        // One that was left behind may be a link, or be open to other users.
        _ = fs::remove_file(draft);
        let mut options = OpenOptions::new();
        options.write(true).create_new(true);
        let Ok(original) = fs::metadata(&self.path) else { return options.open(draft) };
        let file = options.mode(0o600).open(draft)?;
        // Only root may give a file away, and some file systems have no owners or modes.
        _ = fchown(&file, None, Some(original.gid()));
        _ = fchown(&file, Some(original.uid()), None);
        _ = file.set_permissions(original.permissions());
        Ok(file)
    }
}

impl Drop for StateFile {
    fn drop(&mut self) {
        _ = fs::remove_file(beside(&self.path, "lock"));
    }
}

/// A link stays a link, and its target is what gets replaced.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    match (fs::canonicalize(path), fs::read_link(path)) {
        (Ok(existing), _) => Ok(existing),
        (Err(error), _) if error.kind() != ErrorKind::NotFound => Err(error),
        (Err(_), Ok(target)) => resolved(&path.with_file_name("").join(target)),
        (Err(_), Err(_)) => std::path::absolute(path),
    }
}

fn beside(path: &Path, extension: &str) -> PathBuf {
    path.with_file_name(format!(".{}.{extension}", path.file_name().unwrap_or_default().display()))
}
