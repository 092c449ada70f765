//! What a panic does, on whichever thread it comes: it ends the run as Ctrl-C would, so that the sweep
//! happens, and the command exits with a code that no verdict has.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic::PanicHookInfo;
use std::sync::atomic::{AtomicBool, Ordering};

use super::signals;
use crate::diagnostic::{mask_keys, printable};
use crate::report::say_on_stderr;

/// `EX_SOFTWARE` of sysexits.h.
pub const EXIT_CODE: u8 = 70;

static HAS_HAPPENED: AtomicBool = AtomicBool::new(false);
static KEEPS_SERVING: AtomicBool = AtomicBool::new(false);

pub fn install_hook() {
    std::panic::set_hook(Box::new(|panic| {
        HAS_HAPPENED.store(true, Ordering::Relaxed);
        say_on_stderr(describe(panic));
        if !KEEPS_SERVING.load(Ordering::Relaxed) {
            signals::end_run();
        }
    }));
}

/// For a server, where a panic in one request must not end the others. It still decides the exit code.
pub fn keep_serving() {
    KEEPS_SERVING.store(true, Ordering::Relaxed);
}

pub fn has_happened() -> bool {
    HAS_HAPPENED.load(Ordering::Relaxed)
}

/// It does not go through the renderer of diagnostics, since a second panic here would abort before the sweep.
fn describe(panic: &PanicHookInfo<'_>) -> String {
    let place = panic.location().map(|place| format!(" at {place}")).unwrap_or_default();
    let message = mask_keys(panic.payload_as_str().unwrap_or("no message"));
    let version = env!("CARGO_PKG_VERSION");
    let mut lines = vec![
        format!("error: assay {version} panicked{place}: {}", printable(&message)),
        "  = help: this is a bug in assay; please report it, with this message and the command"
            .to_owned(),
    ];
    if !KEEPS_SERVING.load(Ordering::Relaxed) {
        lines.push("  = help: a run still returns its funds; to check, run `assay sweep --dry-run --older-than 0s` with the same network flags".to_owned());
    }
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        lines.push(backtrace.to_string());
    }
    lines.join("\n")
}
