//! Turns Ctrl-C, SIGTERM and a closed terminal into a request to clean up and stop.

use std::io;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use assay_ledger::Fault;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

const STACK_BYTES: usize = 256 << 10;

static INTERRUPT: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
static HAS_COME: AtomicBool = AtomicBool::new(false);

/// Cancelled by the first signal. No later signal cuts the clean-up short. A command calls it once.
pub fn interrupt() -> Result<CancellationToken, Fault> {
    listen().map_err(super::cannot_start)?;
    Ok(INTERRUPT.clone())
}

/// Does to the run what a signal would.
pub fn end_run() {
    INTERRUPT.cancel();
}

pub fn has_come() -> bool {
    HAS_COME.load(Ordering::Relaxed)
}

/// On a thread of its own, since the last output may wait for its reader after the command's runtime has gone.
fn listen() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        // `nohup`, or a script's `&`, has asked that this signal should not end the program.
        if is_ignored(kind) {
            continue;
        }
        let _context = runtime.enter();
        let mut signals = signal(kind)?;
        runtime.spawn(async move {
            signals.recv().await;
            HAS_COME.store(true, Ordering::Relaxed);
            end_run();
        });
    }
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(())
}

/// Whether this process was started with the signal ignored. Asking `sigaction` would take unsafe code.
fn is_ignored(kind: SignalKind) -> bool {
    let number = kind.as_raw_value();
    if !cfg!(target_os = "linux") {
        // A shell inherits what is ignored, and so survives sending that to itself.
        let shell = Command::new("/bin/sh").args(["-c", &format!("kill -{number} $$")]).status();
        return shell.is_ok_and(|status| status.success());
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let Some(mask) = status.lines().find_map(|line| line.strip_prefix("SigIgn:")) else {
        return false;
    };
    u128::from_str_radix(mask.trim(), 16).is_ok_and(|mask| mask & (1 << (number - 1)) != 0)
}
