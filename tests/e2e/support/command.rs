//! Runs the binary in an empty home and folder, and scans all that it leaves for private keys.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Once};

use assay_chain::genesis::{self, KnownAccount};
use assay_ledger::{AccountId, Curve, RunId};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use serde_json::Value;
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

pub fn development_account(number: u64) -> KnownAccount {
    genesis::development_accounts().find(|account| account.id == AccountId(number)).unwrap()
}

pub fn operator() -> KnownAccount {
    development_account(1002)
}

/// The derivation as docs/networks.md states it, written apart from the product's.
pub fn actor_secret(operator: KnownAccount, run: RunId, index: u32, curve: Curve) -> [u8; 32] {
    let hkdf = hkdf::Hkdf::<sha2::Sha256>::new(
        Some(b"assay/actor-key/v1"),
        &hex::decode(operator.private_key_hex()).unwrap(),
    );
    let mut secret = [0; 32];
    hkdf.expand(
        &[&run.0[..], &index.to_be_bytes(), &[u8::from(curve == Curve::Ed25519), 0]].concat(),
        &mut secret,
    )
    .unwrap();
    secret
}

/// Pieces that any encoding of the secret would hold, wherever in a larger blob it starts.
pub fn traces(secret: &[u8]) -> Vec<Vec<u8>> {
    let mut texts = vec![
        hex::encode(&secret[..12]),
        hex::encode(&secret[20..]),
        hex::encode_upper(&secret[..12]),
    ];
    texts.push(format!("{:?}", &secret[..8]).trim_matches(['[', ']']).to_owned());
    texts.push(serde_json::to_string(&secret[..8]).unwrap().trim_matches(['[', ']']).to_owned());
    for offset in 0..3 {
        texts.extend(
            [STANDARD_NO_PAD, URL_SAFE_NO_PAD]
                .map(|engine| engine.encode(&secret[offset..offset + 15])),
        );
    }
    texts.into_iter().map(String::into_bytes).chain([secret[..12].to_vec()]).collect()
}

pub fn holds_secret(bytes: &[u8], secret: &[u8]) -> bool {
    traces(secret).iter().any(|trace| memchr::memmem::find(bytes, trace).is_some())
}

/// assay leaves a signal ignored if it starts so, as it would when the tests run under `nohup` or `&`.
/// A signal that this process handles is reset for its children, so this handles the ignored ones.
fn reset_ignored_signals_for_children() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        for kind in [SignalKind::hangup(), SignalKind::interrupt()] {
            let script = format!("kill -{} $$", kind.as_raw_value());
            if Command::new("/bin/sh").args(["-c", &script]).status().unwrap().success() {
                let _context = super::RUNTIME.enter();
                drop(signal(kind).unwrap());
            }
        }
    });
}

pub struct Assay {
    command: Command,
    folder: Arc<TempDir>,
    given: Vec<PathBuf>,
}

impl Assay {
    pub fn new(arguments: &str) -> Self {
        let folder = Arc::new(TempDir::new().unwrap());
        let mut command = Command::new(env!("CARGO_BIN_EXE_assay"));
        command
            .env_clear()
            .current_dir(folder.path())
            .env("HOME", folder.path())
            .env("TMPDIR", folder.path());
        // A bus that is not there, so that no test reaches the developer's own keyring.
        command.env("DBUS_SESSION_BUS_ADDRESS", "unix:path=no-bus");
        // As talkative as anything in the process can be made.
        command.env("RUST_LOG", "trace").env("RUST_BACKTRACE", "full");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, folder, given: Vec::new() }.args(arguments)
    }

    /// `validate-scenario` on this text, as plan.yaml.
    pub fn plan(text: &str) -> Self {
        Self::new("validate-scenario plan.yaml").file("plan.yaml", text)
    }

    pub fn example(name: &str) -> Self {
        Self::new("validate-scenario").arg(super::example(name))
    }

    pub fn args(mut self, arguments: &str) -> Self {
        self.command.args(arguments.split_whitespace());
        self
    }

    pub fn arg(mut self, argument: impl AsRef<Path>) -> Self {
        self.command.arg(argument.as_ref());
        self
    }

    pub fn within(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn json(self) -> Self {
        self.args("--format json")
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn file(mut self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        self.given.push(path);
        self
    }

    pub fn stdin(mut self, text: &str) -> Self {
        self = self.file("stdin", text);
        self.command.stdin(std::fs::File::open(self.folder.path().join("stdin")).unwrap());
        self
    }

    pub fn with_operator(self, account: KnownAccount) -> Self {
        self.env("HEDERA_OPERATOR_ID", &account.id.to_string())
            .env("HEDERA_OPERATOR_KEY", account.private_key_hex())
    }

    /// On the custom network that these flags name, as the usual operator.
    pub fn on(self, flags: &str) -> Self {
        self.args(flags).with_operator(operator())
    }

    /// Has a shell script start it, as `"$@"`, with the arguments given so far.
    pub fn through_shell(mut self, script: &str) -> Self {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script, "sh"]).arg(self.command.get_program());
        shell.args(self.command.get_args()).current_dir(self.command.get_current_dir().unwrap());
        shell.env_clear();
        shell.envs(self.command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        self.command = shell;
        self
    }

    /// Makes it panic at one of its failpoints. Any other panic fails the test.
    pub fn panicking_at(self, failpoint: &str) -> Self {
        self.env("ASSAY_FAILPOINT", failpoint).env("RUST_BACKTRACE", "0")
    }

    pub fn start(mut self) -> Started {
        reset_ignored_signals_for_children();
        Started { child: self.command.spawn().unwrap(), folder: self.folder, given: self.given }
    }

    pub fn run(self) -> Run {
        self.start().finish()
    }
}

pub struct Started {
    pub child: Child,
    folder: Arc<TempDir>,
    given: Vec<PathBuf>,
}

impl Started {
    pub fn signal(&self, signal: nix::sys::signal::Signal) {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    pub fn finish(self) -> Run {
        let output = self.child.wait_with_output().unwrap();
        let files = walkdir::WalkDir::new(self.folder.path()).into_iter().map(Result::unwrap);
        let written = files.filter(|file| {
            file.file_type().is_file() && !self.given.iter().any(|it| it == file.path())
        });
        let written: Vec<_> = written.map(|file| file.into_path()).collect();
        assert!(written.is_empty(), "assay wrote {written:?}");

        let run = Run {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        };
        let text = run.text();
        let mut panics = text.lines().filter(|line| line.contains("panicked"));
        assert!(panics.all(|line| line.contains("the failpoint")), "{text}");
        for account in genesis::development_accounts() {
            assert!(
                !holds_secret(text.as_bytes(), &hex::decode(account.private_key_hex()).unwrap()),
                "{} leaked:\n{text}",
                account.id
            );
        }
        run
    }
}

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.text());
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.text().contains(words), "no `{words}` in:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn never_says(self, words: &str) -> Self {
        assert!(!self.text().contains(words), "`{words}` in:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in:\n{}", self.text()))
    }
}

/// One field of every row of a JSON list.
pub fn column(rows: &Value, field: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[track_caller]
pub fn parsed<T: std::str::FromStr<Err: std::fmt::Debug>>(value: &Value) -> T {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).parse().unwrap()
}
