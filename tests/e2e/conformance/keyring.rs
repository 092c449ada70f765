//! Against a real Secret Service, on a bus and in a home folder of its own.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::support::command::{development_account, holds_secret, operator};
use crate::support::{Assay, TestNode};

struct Session {
    shell: Child,
    bus: String,
    home: TempDir,
}

impl Session {
    /// It lasts until the shell's input is closed.
    fn start() -> Self {
        let script = r#"printf password | gnome-keyring-daemon --foreground --unlock --components=secrets >/dev/null &
            until dbus-send --session --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.NameHasOwner \
                string:org.freedesktop.secrets | grep -q true; do kill -0 $! || exit; sleep 0.05; done
            echo "$DBUS_SESSION_BUS_ADDRESS"; read _; kill $!"#;
        let home = TempDir::new().unwrap();
        let mut command = Command::new("dbus-run-session");
        command
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap())
            .env("HOME", home.path())
            .env("XDG_RUNTIME_DIR", home.path());
        let mut shell = command
            .args(["--", "sh", "-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let bus = BufReader::new(shell.stdout.take().unwrap())
            .lines()
            .next()
            .expect("the keyring did not start")
            .unwrap();
        Self { shell, bus, home }
    }

    fn assay(&self, arguments: &str) -> Assay {
        Assay::new(arguments).env("DBUS_SESSION_BUS_ADDRESS", &self.bus)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        _ = self.shell.wait();
    }
}

#[test]
#[ignore = "needs dbus-run-session and gnome-keyring-daemon"]
fn the_operator_goes_into_the_keyring_and_out_again() {
    let (session, node, key) = (Session::start(), TestNode::start(), operator().private_key_hex());
    let operator = |action: &str| session.assay("operator").args(action).args("--network custom");
    let validate = || {
        session
            .assay("validate-scenario")
            .arg(crate::support::example("quickstart"))
            .args(&node.flags())
    };
    operator("status").run().exits(2).says("the keyring holds no operator");
    operator("login").stdin("0.0.1002\nnot a key\n").run().exits(2).says("not a private key");
    operator("login").stdin(&format!("0.0.1002\r\n0x{key}\r\n")).run().exits(0);
    operator("status").run().exits(0).says("0.0.1002, from the keyring");
    operator("status")
        .with_operator(development_account(1003))
        .run()
        .exits(0)
        .says("0.0.1003, from the environment");
    session.assay("operator status").run().exits(2).says("no operator for testnet");
    validate().run().exits(0);
    validate()
        .env("HEDERA_OPERATOR_ID", "0.0.1003")
        .run()
        .exits(2)
        .says("HEDERA_OPERATOR_KEY is not set");

    let files = walkdir::WalkDir::new(session.home.path())
        .into_iter()
        .map(Result::unwrap)
        .filter(|it| it.file_type().is_file());
    let stored: Vec<u8> = files.flat_map(|file| std::fs::read(file.path()).unwrap()).collect();
    assert!(!stored.is_empty() && !holds_secret(&stored, &hex::decode(key).unwrap()));

    operator("logout").run().exits(0).says("out of the keyring");
    operator("logout").run().exits(0).says("holds no operator");
    validate().run().exits(2).says("no operator for custom");
}

#[test]
#[ignore = "needs dbus-run-session, gnome-keyring-daemon and script"]
fn on_a_terminal_the_key_is_not_echoed() {
    let (session, key) = (Session::start(), operator().private_key_hex());
    let mut command = Command::new("script");
    command
        .args(["-qec", "\"$ASSAY\" operator login", "/dev/null"])
        .env("ASSAY", env!("CARGO_BIN_EXE_assay"));
    let mut terminal = command
        .env("DBUS_SESSION_BUS_ADDRESS", &session.bus)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut keyboard, mut screen, mut shown) =
        (terminal.stdin.take().unwrap(), terminal.stdout.take().unwrap(), Vec::new());
    for (prompt, answer) in [("Account id: ", "0.0.1002"), ("(hidden): ", key)] {
        while !shown.ends_with(prompt.as_bytes()) {
            let mut byte = [0];
            screen.read_exact(&mut byte).unwrap();
            shown.extend(byte);
        }
        // As long as a person takes, since echo goes off just after the prompt is written.
        std::thread::sleep(std::time::Duration::from_millis(500));
        writeln!(keyboard, "{answer}").unwrap();
    }
    screen.read_to_end(&mut shown).unwrap();
    assert!(terminal.wait().unwrap().success());
    assert!(String::from_utf8_lossy(&shown).contains("0.0.1002 is in the keyring"));
    assert!(!holds_secret(&shown, &hex::decode(key).unwrap()));
}
