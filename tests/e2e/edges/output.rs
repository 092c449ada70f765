//! Output that cannot be written, that nobody reads, or that its reader could take for a command.

use std::io::{BufRead, BufReader};

use assay_ledger::Hbar;
use nix::sys::signal::Signal;
use serde_json::json;

use super::{posting, running};
use crate::support::command::operator;
use crate::support::project::Project;
use crate::support::toll::Toll;
use crate::support::{Assay, NodeProcess, TestNode, wait_until};

const TO_FULL_DISK: &str = r#"exec "$@" > /dev/full"#;
const HASH: &str = "9c22ff5f21f0b81b113e63f7db6da94fedef11b2119b4088b89664fb9a3cb658";

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_is_no_success() {
    let node = TestNode::start();
    let toll = Toll::start("");
    for assay in [
        Assay::example("quickstart").json(),
        Assay::example("quickstart").on(&node.flags()),
        Assay::new("schema"),
        Assay::new("man"),
        Assay::new("--help"),
        Assay::new("explain tokenMint"),
        Assay::new("toll pay").args(&toll.service),
    ] {
        assay.through_shell(TO_FULL_DISK).run().exits(3).says("cannot write to standard output");
    }
    assert_eq!(node.held_by_actors(), Hbar::ZERO);
    Assay::plan(&running(&["false"])).through_shell(TO_FULL_DISK).run().exits(1);
}

#[test]
fn a_reader_that_leaves_changes_no_exit_code() {
    let mut started = Assay::plan(&running(&["sleep 0.2"])).start();
    drop(started.child.stdout.take());
    assert_eq!(started.finish().exits(0).stderr, "");
}

#[test]
fn a_signal_that_was_ignored_stays_ignored() {
    let ignoring_hangups = r#"trap '' HUP; exec "$@""#;
    // Each step's shell is a child of assay.
    let plan = running(&["kill -HUP $PPID; sleep 0.2", "true"]);
    Assay::plan(&plan).through_shell(ignoring_hangups).run().exits(0);
    Assay::plan(&plan).run().exits(130);

    // The shell becomes the node, and its child waits for the node's banner.
    let hung_up_when_ready = r#"trap '' HUP; mkfifo banner
        { sed '/^Ready$/q' < banner > lines; kill -HUP $$; sleep 0.2; cat lines; } &
        exec "$@" > banner"#;
    let node = Assay::new("node --grpc-port 0 --mirror-port 0").through_shell(hung_up_when_ready);
    let project = Project::empty();
    let node = NodeProcess::of(node.within(&project.path("")));
    node.read("/accounts/0.0.2");
    assert_eq!(node.interrupt(), Some(0));
}

/// Its first line alone is more than a pipe holds.
fn long_winded(steps: &str) -> String {
    format!("name: {}\nactors: {{ ann }}\nsteps: {steps}", "n".repeat(300_000))
}

#[test]
fn neither_the_sweep_nor_a_signal_waits_for_a_reader_that_has_stopped() {
    let node = TestNode::start();
    let mut started = Assay::plan(&long_winded("[wait: 5m]")).on(&node.flags()).start();
    wait_until("the actor is funded", || node.held_by_actors() > Hbar::ZERO);
    started.signal(Signal::SIGTERM);
    assert_eq!(started.child.wait().unwrap().code(), Some(130));
    assert_eq!(node.held_by_actors(), Hbar::ZERO);
}

#[test]
fn a_run_ends_and_sweeps_behind_a_paused_reader_which_then_gets_all_of_it() {
    let node = TestNode::start();
    let plan = long_winded("[{ actor: ann, topicCreate }]");
    let mut started = Assay::plan(&plan).on(&node.flags()).start();
    wait_until("the run has swept", || {
        !node.runs().is_empty() && node.held_by_actors() == Hbar::ZERO
    });
    let lines = BufReader::new(started.child.stdout.take().unwrap()).lines();
    assert!(lines.last().unwrap().unwrap().contains("returned to the operator: 5 HBAR"));
    started.finish().exits(0);
}

#[test]
fn json_escapes_what_a_terminal_or_a_ci_log_would_act_on() {
    let text = "a\u{9b}2J \u{202e}b \u{7f} ##[error]c";
    let plan = posting(r#""a\x9b2J \u202eb \x7f ##[error]c""#, "equals: other");
    let run = Assay::plan(&plan).json().run().exits(1);
    let description = run.json()["steps"][1]["description"].clone();
    assert!(description.as_str().unwrap().contains(text), "{description}");
    run.never_says("\u{9b}").never_says("\u{202e}").never_says("\u{7f}").never_says("##[");
}

#[test]
fn what_an_app_prints_is_no_command_to_a_ci_log() {
    let script = "echo ::error::one; echo '  ::stop-commands::two'; echo 'x ##[error]three'
        echo '##vso[task.complete]four'; echo std::io::Error; false";
    let project = Project::new("");
    project.file("app.sh", script).file("plan.yaml", &running(&["sh app.sh"]));
    project.commands(json!(["sh app.sh"]));
    for command in ["validate-scenario plan.yaml", "validate"] {
        let run = project.assay(command).run().exits(1);
        let text = run.text();
        assert!(!text.lines().any(|line| line.trim_start().starts_with("::")), "{text}");
        let run = run.says("error::one").says("std::io::Error");
        run.never_says("##[").never_says("##vso[");
    }
}

#[test]
fn a_failure_shows_a_hash_whole() {
    let plan = posting("hi", &format!("equals: \"0x{HASH}\""));
    Assay::plan(&plan).run().exits(1).says(HASH).never_says("****");

    let run = json!({ "command": "true", "stdoutContains": HASH });
    let plan = format!("ports: any\nactors: {{ ann }}\nsteps: [{{ actor: ann, run: {run} }}]");
    let report = Assay::plan(&plan).json().run().exits(1).json();
    assert!(report["errors"][0]["message"].as_str().unwrap().contains(HASH), "{report}");
}

#[test]
fn a_failure_masks_what_is_or_may_be_a_key() {
    let failing = |value: &str| {
        let run = json!({ "command": "false", "env": { "A": value } });
        Assay::plan(&format!(
            "ports: any\nactors: {{ ann }}\nsteps: [{{ actor: ann, run: {run} }}]"
        ))
    };
    failing(HASH).run().exits(1).says(HASH);
    for assay in [
        failing(HASH).env("HEDERA_OPERATOR_KEY", HASH),
        failing(&format!("--private-key 0x{HASH}")),
        failing(&format!("302e020100300506032b657004220420{HASH}")),
        failing(operator().private_key_hex()),
        Assay::plan(&running(&["cat app.conf; false"])).file("app.conf", format!("SECRET={HASH}")),
    ] {
        assay.run().exits(1).says("****").never_says(&HASH[..16]);
    }

    let native = posting("hi", &format!("contains: paid with {HASH}"));
    let in_env_file = Assay::plan(&native).file(".env", format!("HEDERA_OPERATOR_KEY={HASH}"));
    in_env_file.run().exits(1).never_says(&HASH[..16]);
    Assay::plan(&posting("hi", &format!("from: {HASH}"))).run().exits(2).never_says(&HASH[..16]);
}
