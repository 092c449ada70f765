//! Standard output and standard error, written in order by a thread of their own.
//!
//! A run must reach its sweep whatever becomes of its output. So printing never waits for a reader and
//! never fails, and [`finish`] says at the end whether all of it arrived.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};

use crate::diagnostic::{Diagnostic, Problem};

/// Once a signal has come, the exit waits this long for a reader that takes nothing.
const PATIENCE: Duration = Duration::from_millis(500);
/// How long a full pipe that does not block, as Node.js hands out, is left before the next try.
const RETRY_PAUSE: Duration = Duration::from_millis(5);
/// The most that is written at once, so that a slow reader's progress shows in the backlog.
const PIECE_BYTES: usize = 16 << 10;
/// A server prints without end, so its printing waits for the reader once this much is unwritten.
const MAX_LOG_BACKLOG: usize = 1 << 20;
const STACK_BYTES: usize = 1 << 20;

static BACKLOG_BYTES: AtomicUsize = AtomicUsize::new(0);
static IS_LOG: AtomicBool = AtomicBool::new(false);
static HAS_FAILED: AtomicBool = AtomicBool::new(false);
static WRITER: LazyLock<Sender<Message>> = LazyLock::new(|| {
    let (sender, messages) = mpsc::channel();
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    if let Err(error) = thread.spawn(move || write_messages(&messages)) {
        report_failure(&error);
    }
    sender
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// What became of standard output.
#[derive(Clone, Copy, Debug)]
pub enum Delivery {
    /// All of it, or all that its reader wanted before closing the pipe.
    Written,
    Failed,
    /// A signal came, and the reader had stopped reading.
    Abandoned,
}

enum Message {
    Write(Stream, Vec<u8>),
    /// Asks for an answer once all earlier messages have been written.
    Flush(Sender<()>),
}

/// Writes the bytes as they are.
pub fn write(stream: Stream, bytes: impl Into<Vec<u8>>) {
    let bytes = bytes.into();
    let backlog = BACKLOG_BYTES.fetch_add(bytes.len(), Ordering::Relaxed);
    _ = WRITER.send(Message::Write(stream, bytes));
    if stream == Stream::Stdout && backlog > MAX_LOG_BACKLOG && IS_LOG.load(Ordering::Relaxed) {
        flush();
    }
}

/// Drops the text's styles unless the stream shows them.
pub(super) fn write_styled(stream: Stream, text: &str) {
    static STDOUT: LazyLock<ColorChoice> = LazyLock::new(|| AutoStream::choice(&io::stdout()));
    static STDERR: LazyLock<ColorChoice> = LazyLock::new(|| AutoStream::choice(&io::stderr()));
    let choice = match stream {
        Stream::Stdout => *STDOUT,
        Stream::Stderr => *STDERR,
    };
    if choice == ColorChoice::Never {
        write(stream, anstream::adapter::strip_str(text).to_string());
    } else {
        write(stream, text);
    }
}

/// For a server. Its backlog is bounded, and lines that nobody read by its end are no loss.
pub fn treat_stdout_as_log() {
    IS_LOG.store(true, Ordering::Relaxed);
}

/// Waits for the reader, however long that takes. It is never called before a sweep.
pub(super) fn flush() {
    _ = request_flush().recv();
}

/// Waits until all has been written, or until `has_signal_come` and the reader has stopped.
pub fn finish(has_signal_come: impl Fn() -> bool) -> Delivery {
    let flushed = request_flush();
    let mut backlog = BACKLOG_BYTES.load(Ordering::Relaxed);
    while flushed.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
        let earlier_backlog = backlog;
        backlog = BACKLOG_BYTES.load(Ordering::Relaxed);
        if has_signal_come() && backlog == earlier_backlog {
            if IS_LOG.load(Ordering::Relaxed) {
                break;
            }
            return Delivery::Abandoned;
        }
    }
    if HAS_FAILED.load(Ordering::Relaxed) { Delivery::Failed } else { Delivery::Written }
}

fn request_flush() -> Receiver<()> {
    let (answer, flushed) = mpsc::channel();
    _ = WRITER.send(Message::Flush(answer));
    flushed
}

fn write_messages(messages: &Receiver<Message>) {
    // Copies of the descriptors have no buffer, and hold no lock while they wait.
    let stdout = io::stdout().as_fd().try_clone_to_owned().map(File::from);
    let stderr = io::stderr().as_fd().try_clone_to_owned().map(File::from);
    let (stdout, stderr) = match (stdout, stderr) {
        (Ok(stdout), Ok(stderr)) => (stdout, stderr),
        (Err(error), _) | (_, Err(error)) => return report_failure(&error),
    };
    for message in messages {
        match message {
            Message::Write(stream, bytes) => {
                for piece in bytes.chunks(PIECE_BYTES) {
                    match stream {
                        Stream::Stdout => note_result(write_all(&stdout, piece)),
                        Stream::Stderr => _ = write_all(&stderr, piece),
                    }
                    BACKLOG_BYTES.fetch_sub(piece.len(), Ordering::Relaxed);
                }
            }
            Message::Flush(answer) => {
                note_result(io::stdout().flush());
                _ = answer.send(());
            }
        }
    }
}

fn write_all(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(RETRY_PAUSE),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// A reader that closes its pipe, as `head` does, has had all that it wants.
fn note_result(result: io::Result<()>) {
    if let Err(error) = result
        && error.kind() != ErrorKind::BrokenPipe
    {
        report_failure(&error);
    }
}

fn report_failure(error: &io::Error) {
    if HAS_FAILED.swap(true, Ordering::Relaxed) {
        return;
    }
    let problem = Problem::new(format!("cannot write to standard output: {error}"))
        .help("the output is incomplete; check the disk's space, or send it elsewhere");
    _ = writeln!(anstream::stderr(), "{}", Diagnostic::from(problem).render("error"));
}
