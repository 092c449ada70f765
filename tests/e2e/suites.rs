//! Many plans in one call.

use std::io::{BufRead, BufReader};

use assay_chain::genesis::DEVELOPMENT_BALANCE;
use assay_ledger::{Asset, Hbar, TransactionKind};
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::command::{column, operator};
use crate::support::project::Project;
use crate::support::{Assay, NodeProcess, Run, TestNode, example, root, wait_until};

pub const PASSES: &str =
    "actors: { a: }\nsteps: [{ actor: a, transferHbar: { to: operator, hbar: 1 } }]\n";
pub const FAILS: &str =
    "actors: { a: }\nsteps: [{ actor: a, transferHbar: { to: operator, hbar: 6 } }]\n";

pub fn suite(plans: &[impl AsRef<str>]) -> Assay {
    let file = |assay: Assay, (n, plan): (usize, &str)| assay.file(&format!("s/{n:02}.yaml"), plan);
    plans.iter().map(AsRef::as_ref).enumerate().fold(Assay::new("validate-scenario s"), file)
}

fn each(run: &Run, field: &str) -> Vec<Value> {
    column(
        &run.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect(),
        field,
    )
}

/// The most runs that had accounts at once, and the most that the operator was down.
fn peaks(node: &TestNode) -> (i32, Hbar) {
    let (mut now, mut most) = ((0, Hbar::ZERO), (0, Hbar::ZERO));
    for record in node.records() {
        now.0 += i32::from(record.kind == TransactionKind::CryptoCreateAccount)
            - i32::from(record.kind == TransactionKind::CryptoDelete);
        let own = record
            .movements
            .iter()
            .filter(|it| (it.asset, it.account) == (Asset::Hbar, operator().id));
        now.1 -= own.map(|it| Hbar(it.amount)).sum();
        most = (most.0.max(now.0), most.1.max(now.1));
    }
    most
}

#[test]
fn several_plans_all_run_and_the_worst_verdict_is_the_exit_code() {
    let failing = "actors: { a: }\nsteps: [{ actor: a, transferHbar: { to: operator, hbar: 6 } }]";
    let folder = || {
        Assay::new("validate-scenario suite")
            .arg(example("quickstart"))
            .file("suite/a/fails.yml", failing)
    };
    folder().run().exits(1).says("2 plans: 1 passed, 1 failed");

    let run = folder()
        .file("suite/broken.yaml", "steps: [")
        .file("suite/notes.txt", "")
        .json()
        .run()
        .exits(2);
    let reports: Vec<serde_json::Value> =
        run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(column(&reports.into(), "verdict"), ["failed", "invalid", "passed"]);
    Assay::new("validate-scenario suite")
        .file("suite/notes.txt", "")
        .run()
        .exits(2)
        .says("no plans in suite");
}

#[test]
fn a_failure_outranks_an_outage_and_only_what_did_not_pass_is_shown_whole() {
    let taken = TestNode::start();
    let outage =
        format!("ports: any\napp: {{ start: 'true', ready: '{}' }}\n{PASSES}", taken.mirror());
    suite(&[PASSES, &outage]).run().exits(3).says("? inconclusive: s/01.yaml");
    let run = suite(&[PASSES, &outage, FAILS])
        .run()
        .exits(1)
        .says("3 plans: 1 passed, 1 inconclusive, 1 failed");
    run.says("✓ 00 (s/00.yaml) passed on local: 1 step")
        .never_says("sends 1 HBAR")
        .says("INSUFFICIENT_ACCOUNT_BALANCE");
    suite(&[PASSES, FAILS]).args("--verbose").run().exits(1).says("a sends 1 HBAR");
}

#[test]
fn plans_are_reported_in_order_and_each_has_a_chain_of_its_own() {
    let plans: Vec<_> = (0..40)
        .map(|n| {
            PASSES.replace(
                "}]",
                &format!("}}{}]", ", { actor: a, topicCreate: {} }".repeat((40 - n) * 3)),
            )
        })
        .collect();
    let run = suite(&plans).args("--jobs 8").json().run().exits(0);
    assert_eq!(each(&run, "name"), (0..40).map(|n| format!("{n:02}")).collect::<Vec<_>>());
    assert!(each(&run, "bindings").iter().all(|it| it["a"]["accountId"] == "0.0.1032"));
}

#[test]
fn shards_share_out_what_the_filters_leave() {
    let named = |name: &str| format!("name: {name}\n{PASSES}");
    let plans =
        [named("Gold one"), named("silver"), named("gold two"), named("tin"), named("GOLD three")];
    let names = |flags: &str| each(&suite(&plans).args(flags).json().run().exits(0), "name");
    assert_eq!(names("--filter gold --shard 1/2"), ["Gold one", "GOLD three"]);
    assert_eq!(names("--filter gold --shard 2/2"), ["gold two"]);
    assert_eq!(names("--filter s/03 --filter silver"), ["silver", "tin"]);
    suite(&plans).args("--shard 9/9").run().exits(0).says("no plan falls to this shard");
    suite(&plans).args("--filter lead").run().exits(2).says("matches none of 5 plans");
    for shard in ["0/2", "3/2", "1/0", "1"] {
        suite(&plans).args(&format!("--shard {shard}")).run().exits(2).says("like 1/4");
    }
    suite(&[&named("gold"), "name: gold\nsteps: ["]).args("--filter gold").run().exits(2);
}

#[test]
fn fail_fast_starts_nothing_after_a_failure() {
    let run = suite(&[PASSES, FAILS, PASSES, PASSES]).args("--fail-fast --jobs 1").run();
    run.exits(1).says("4 plans: 1 passed, 1 failed, 2 not run");
}

#[test]
fn on_a_real_network_plans_overlap_as_far_as_one_cap_allows() {
    for (cap, at_once) in [(200, 4..=6), (13, 2..=2), (6, 1..=1)] {
        let node = TestNode::delayed(300, 0);
        let run =
            suite(&[PASSES; 6]).on(&node.flags()).args(&format!("--jobs 6 --max-hbar {cap}")).run();
        // Each leaves its fees behind, and those add up.
        run.exits(if cap == 6 { 3 } else { 0 });
        let (runs, out) = peaks(&node);
        assert!(
            at_once.contains(&runs) && out <= Hbar::whole(cap),
            "{runs} runs and {out} under {cap}"
        );
        node.assert_down_by_fees_alone("a suite");
    }
}

#[test]
fn what_a_plan_does_not_bring_back_is_gone_from_the_cap() {
    let (node, gift) =
        (TestNode::start(), PASSES.replace("operator, hbar: 1", "0.0.1003, hbar: 5"));
    let run = suite(&[&gift; 4]).on(&node.flags()).args("--jobs 4 --max-hbar 14").run().exits(3);
    run.says("2 passed, 2 inconclusive").says("of the cap of 14");
    assert!(DEVELOPMENT_BALANCE - node.balance(operator().id) <= Hbar::whole(14));
}

#[test]
fn under_a_tight_cap_plans_end_side_by_side_as_they_would_in_turn() {
    let funded =
        |hbar: u32, plan: &str| plan.replace("a: }", &format!("a: {{ fundHbar: {hbar} }} }}"));
    let slow_to_price = funded(180, PASSES).replace(
        "}]",
        &format!("}}{}]", ", { actor: a, transferHbar: { to: operator, hbar: 0.1 } }".repeat(150)),
    );
    let dear = "actors: { a: }\nsteps: [{ actor: a, tokenCreate: { name: T, symbol: T } }]";
    let node = TestNode::start();
    suite(&[&slow_to_price, dear, dear, dear]).on(&node.flags()).args("--jobs 4").run().exits(0);

    let (node, big) = (TestNode::start(), funded(150, PASSES));
    let fails = big.replace("hbar: 1 ", "hbar: 151 ");
    suite(&[&fails, &big, &big, &big])
        .on(&node.flags())
        .args("--jobs 4 --fail-fast")
        .run()
        .exits(1)
        .says("3 not run");
    assert_eq!(node.runs().len(), 1);

    suite(&[dear; 3])
        .on(&node.flags())
        .args("--dry-run --max-hbar 25")
        .run()
        .exits(3)
        .says("2 dry run, 1 inconclusive");
    let node = NodeProcess::start("--balance 25");
    suite(&[dear; 3]).on(&node.flags()).run().exits(3).says("2 passed, 1 inconclusive");
}

#[test]
fn a_plan_that_looks_outside_itself_has_the_network_to_itself() {
    for looks in ["0.0.1003, equals: 10000", "operator, min: 9990"] {
        let node = TestNode::delayed(50, 0);
        let plan = format!("{PASSES}assert: [{{ accountHbar: {{ actor: {looks} }} }}]");
        suite(&[&plan; 4]).on(&node.flags()).args("--jobs 4").run().exits(0);
        assert_eq!(peaks(&node).0, 1);
    }
}

#[test]
fn plans_that_drive_apps_take_turns() {
    let plan = "ports: any\nactors: { a: }\nsteps: [{ actor: a, run: { command: 'mkdir busy && sleep 0.1 && rmdir busy' } }]";
    suite(&[plan; 4]).env("PATH", "/usr/bin:/bin").args("--jobs 4").run().exits(0);
}

#[test]
fn an_interrupt_sweeps_every_plan_that_has_begun() {
    let (node, slow) = (TestNode::start(), PASSES.replace("}]", "}, { wait: 5m }]"));
    let aside = Project::empty();
    let started = suite(&[&slow; 5])
        .on(&node.flags())
        .args("--jobs 3 --junit")
        .arg(aside.path("r.xml"))
        .start();
    wait_until("three are under way", || node.runs().len() >= 3 && peaks(&node).0 == 3);
    started.signal(Signal::SIGINT);
    started.finish().exits(130).says("3 interrupted, 2 not run");
    assert!(aside.read("r.xml").contains("it was interrupted"));
    node.assert_down_by_fees_alone("an interrupt");
}

#[test]
fn watch_runs_again_when_a_plan_or_its_app_changes_and_not_for_what_the_app_writes() {
    let project = Project::empty();
    let drives = "ports: any\nactors: { a: }\nsteps: [{ actor: a, run: { command: 'date +%N >> log; sh app.sh' } }]";
    project.file("plan.yaml", FAILS).file("app.sh", "false");
    let mut started = project.assay("validate-scenario . --watch").json().start();
    let mut lines = BufReader::new(started.child.stdout.take().unwrap()).lines();
    let mut next = || {
        serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()["verdict"].clone()
    };
    let settle = || std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(next(), "failed");
    for (file, text, verdict) in [
        ("plan.yaml", "steps: [", "invalid"),
        ("plan.yaml", drives, "failed"),
        ("app.sh", "true", "passed"),
    ] {
        project.file(file, text);
        assert_eq!(next(), verdict);
        settle();
    }
    assert_eq!(project.read("log").lines().count(), 2);
    project
        .file("more.yaml", &std::fs::read_to_string(root().join("plans/quickstart.yaml")).unwrap());
    assert_eq!([next(), next()], ["passed", "passed"]);
    started.signal(Signal::SIGINT);
    assert_eq!(started.child.wait().unwrap().code(), Some(130));
}
