//! A panic still sweeps, and exits with a code of its own. Only a debug build has the failpoints.
#![cfg(debug_assertions)]

use assay_ledger::Hbar;
use serde_json::Value;

use super::running;
use crate::suites::{PASSES, suite};
use crate::support::project::Project;
use crate::support::{Assay, Run, TestNode};

#[track_caller]
fn assert_swept(run: Run, node: &TestNode) -> Run {
    let run = run.exits(70).says("this is a bug in assay").says("assay sweep");
    assert!(!node.runs().is_empty());
    assert_eq!(node.held_by_actors(), Hbar::ZERO);
    run
}

#[test]
fn a_panic_in_a_plan_sweeps_and_is_reported_as_no_verdict() {
    for plans in [&[PASSES][..], &[PASSES; 3]] {
        let node = TestNode::start();
        let assay = suite(plans).on(&node.flags()).args("--jobs 3").json();
        let run = assert_swept(assay.panicking_at("step").run(), &node);
        let first: Value = run.stdout.lines().next().unwrap().parse().unwrap();
        assert!(["inconclusive", "interrupted"].contains(&first["verdict"].as_str().unwrap()));
    }
}

#[test]
fn a_panic_on_another_thread_ends_the_run_and_sweeps() {
    let node = TestNode::start();
    let assay = Assay::plan(&running(&["echo hi; sleep 100"])).on(&node.flags());
    assert_swept(assay.panicking_at("program-output").run(), &node).never_says("failed on");
}

#[test]
fn a_panic_in_the_harness_sweeps_its_signer() {
    // With a file required, the first stage to run is that of the agent's attempt, and not the baseline's.
    for required in ["[]", "[a]"] {
        let node = TestNode::start();
        let recipe = format!("requiredFiles: {required}\nchainValidation: {{ network: testnet }}");
        let project = Project::new(&recipe).on(node.flags());
        assert_swept(project.turns(&["touch a"]).run("").panicking_at("stage").run(), &node);
    }
}
