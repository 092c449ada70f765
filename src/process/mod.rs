//! Every program that assay starts, from its start to the end of all that it started in turn.

mod guard;
mod key_finder;
mod members;
mod output;
mod secrets;
mod variables;

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::sys::signal::Signal;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::guard::Family;
pub use self::output::MAX_STDOUT_BYTES;
use self::output::Output;
pub use self::secrets::Secrets;
pub use self::variables::{Variables, call_this_program_assay};
use crate::locked;

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
const LINES_AHEAD: usize = 64;
const POLL: Duration = Duration::from_millis(5);

/// A command for `sh -c`, with this process's variables but for any that holds a secret.
///
/// A script of several lines stops at the first command that fails, since its status would otherwise
/// be that of its last line alone.
pub fn shell(script: &str, folder: &Path, secrets: &Secrets) -> Command {
    let mut command = Command::new("/bin/sh");
    if script.trim().contains('\n') {
        command.arg("-e");
    }
    command.args(["-c", script]).current_dir(Path::new(".").join(folder));
    secrets.keep_from(command.as_std_mut());
    command
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(ExitStatus),
    /// Whatever it did once it was told to stop.
    TimedOut,
    Interrupted,
}

/// Dropping it kills it, and all that it started.
#[derive(Debug)]
pub struct Process {
    child: Child,
    family: Family,
    output: Arc<Mutex<Output>>,
    readers: JoinSet<()>,
}

impl Process {
    pub fn spawn(command: Command) -> io::Result<Self> {
        Self::start(command, None)
    }

    /// With each line of both its streams. It is held up while those go unread.
    pub fn spawn_with_lines(command: Command) -> io::Result<(Self, Receiver<String>)> {
        let (sender, lines) = mpsc::channel(LINES_AHEAD);
        Ok((Self::start(command, Some(sender))?, lines))
    }

    fn start(mut command: Command, lines: Option<Sender<String>>) -> io::Result<Self> {
        let mut family = Family::new()?;
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = family.found(&mut command)?;
        let (output, mut readers) = (Arc::<Mutex<Output>>::default(), JoinSet::new());
        readers.extend(
            child.stdout.take().map(|pipe| read(pipe, output.clone(), false, lines.clone())),
        );
        readers.extend(child.stderr.take().map(|pipe| read(pipe, output.clone(), true, lines)));
        Ok(Self { child, family, output, readers })
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Waits for the program itself, whatever it leaves behind.
    pub async fn exit(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Whether it has ended, and left nothing behind that could still print.
    pub fn is_gone(&mut self) -> bool {
        while self.readers.try_join_next().is_some() {}
        self.status().is_some() && self.readers.is_empty() && !self.family.signal(None)
    }

    /// Waits for it to end, and then stops whatever it has left behind.
    pub async fn finish(
        &mut self,
        limit: Duration,
        interrupt: &CancellationToken,
    ) -> io::Result<Ending> {
        let ending = match interrupt.run_until_cancelled(timeout(limit, self.child.wait())).await {
            Some(Ok(status)) => status.map(Ending::Exited),
            Some(Err(_)) => Ok(Ending::TimedOut),
            None => Ok(Ending::Interrupted),
        };
        self.stop().await;
        ending
    }

    /// Returns once it and all that it started have gone, and so have closed their ports.
    pub async fn stop(&mut self) {
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            let deadline = Instant::now() + GRACE;
            let mut has_members = self.family.signal(Some(signal));
            // A pipe closes only with the last program that could write to it.
            let readers = async { while self.readers.join_next().await.is_some() {} };
            let has_closed = timeout(GRACE, readers).await.is_ok();
            while (self.status().is_none() || has_members) && Instant::now() < deadline {
                sleep(POLL).await;
                has_members = self.family.signal(None);
            }
            if has_closed && !has_members && self.status().is_some() {
                break;
            }
        }
        // Whatever has escaped may hold the pipes open for good.
        self.readers.shutdown().await;
        self.family.disband();
    }

    /// `None` if there was more than [`MAX_STDOUT_BYTES`].
    pub fn stdout(&self, secrets: &Secrets) -> Option<String> {
        locked(&self.output).stdout().map(|text| secrets.redact(&text))
    }

    /// The start and the end of its standard output, and of its standard error.
    pub fn streams(&self, secrets: &Secrets) -> [String; 2] {
        locked(&self.output).streams().map(|text| secrets.redact(&text))
    }

    /// The end of all that it has printed.
    pub fn log(&self, secrets: &Secrets) -> String {
        secrets.redact(&locked(&self.output).log())
    }
}

async fn read(
    pipe: impl AsyncRead + Unpin,
    output: Arc<Mutex<Output>>,
    is_stderr: bool,
    lines: Option<Sender<String>>,
) {
    let (mut pipe, mut bytes) = (BufReader::with_capacity(1 << 16, pipe), Vec::new());
    loop {
        let read = match lines {
            Some(_) => {
                (&mut pipe).take(MAX_STDOUT_BYTES as u64).read_until(b'\n', &mut bytes).await
            }
            None => pipe.read_buf(&mut bytes).await,
        };
        let Ok(1..) = read else { return };
        crate::failpoint::reach("program-output");
        locked(&output).add(is_stderr, &bytes);
        if let Some(lines) = &lines {
            _ = lines.send(String::from_utf8_lossy(&bytes).trim_end().to_owned()).await;
        }
        bytes.clear();
    }
}
