//! No program gets the operator out of a `.env` file, and no report shows its key.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::running;
use crate::support::command::operator;
use crate::support::project::Project;
use crate::support::{Assay, TestNode};

/// A key that assay cannot know but from the file that a test puts it in.
const KEY: &str = "1a2b3c4d5e6f708192a3b4c5d6e7f8091a2b3c4d5e6f708192a3b4c5d6e7f801";

fn operator_lines() -> String {
    format!("HEDERA_OPERATOR_ID=0.0.1002\nHEDERA_OPERATOR_KEY={}\n", operator().private_key_hex())
}

#[test]
fn on_a_real_network_no_program_runs_while_an_env_file_holds_the_operators_key() {
    let node = TestNode::start();
    let plan = running(&["true"]);
    Assay::plan(&plan)
        .file(".env", operator_lines())
        .args(&node.flags())
        .run()
        .exits(2)
        .says("line 2 of")
        .says(".env holds the operator's key");

    let renamed = format!("NAME=Bob's\n# DEPLOYER=0x{}\n", operator().private_key_hex());
    for (plan_path, env_path) in [
        ("plan.yaml", ".env.local"),
        ("plan.yaml", "packages/hardhat/.env"),
        ("plans/app/plan.yaml", "testnet.env"),
    ] {
        let assay = Assay::new("validate-scenario").arg(plan_path).file(plan_path, &plan);
        let run = assay.file(env_path, &renamed).on(&node.flags()).run();
        run.exits(2).says(&format!("{env_path} holds the operator's key"));
    }
    assert!(node.records().is_empty());

    Assay::plan(&plan).file(".env", operator_lines()).run().exits(0);
    Assay::plan(&plan).file(".env", format!("OWN={KEY}")).on(&node.flags()).run().exits(0);
    Assay::example("quickstart").file(".env", operator_lines()).args(&node.flags()).run().exits(0);
}

#[test]
fn the_harness_is_refused_for_an_env_file_above_its_workspace() {
    let node = TestNode::start();
    let project = Project::new("chainValidation: { network: testnet }").on(node.flags());
    project.beside(".env", &operator_lines()).turns(&[]);
    project.run("").run().exits(2).says(".env holds the operator's key");
    assert!(node.records().is_empty());
}

/// Prints an account as a `.env` loader leaves it, filling in only what is unset or empty, and fails.
fn show_loaded(id: &str, key: &str) -> String {
    format!("id=${id}; key=${key}; echo \"as ${{id:-operator}} with ${{#key}}\"; false")
}

#[test]
fn a_program_with_no_actor_gets_an_account_that_does_not_exist() {
    let script = show_loaded("HEDERA_OPERATOR_ID", "HEDERA_OPERATOR_KEY");
    let app = json!({ "start": "sh show.sh", "ready": "http://127.0.0.1:1" });
    let plan = format!("ports: any\nactors: {{ ann }}\napp: {app}\nsteps: [wait: 1ms]");
    Assay::plan(&plan).file("show.sh", &script).run().exits(1).says("as 0.0.0 with 66");

    let project = Project::new("");
    project.commands(json!([script]));
    let run = project.assay("validate").env("HEDERA_OPERATOR_KEY", KEY).run();
    run.exits(1).says("as 0.0.0 with 66");
}

#[test]
fn a_recipes_own_names_for_the_operator_are_set_to_something_else_too() {
    let node = TestNode::start();
    let mut scenarios: serde_json::Value = running(&["sh show.sh"]).parse().unwrap();
    scenarios["operator"] = json!({ "accountIdEnv": "MY_ID", "privateKeyEnv": "MY_KEY" });
    Assay::new("validate-scenario")
        .file(".harness/spec.yaml", json!({ "scenarios": scenarios }).to_string())
        .file("show.sh", show_loaded("MY_ID", "MY_KEY"))
        .env("MY_ID", "0.0.1002")
        .env("MY_KEY", operator().private_key_hex())
        .args(&node.flags())
        .run()
        .exits(1)
        .says("as 0.0.0 with 66");
}

#[test]
fn a_printed_env_file_never_shows_the_operators_key() {
    let der = hex::decode(format!("302e020100300506032b657004220420{KEY}")).unwrap();
    let in_base64 = STANDARD.encode(der);
    for (folder, name, lines) in [
        (".", ".env", format!("APP_NAME=Bob's\nHEDERA_OPERATOR_KEY={KEY}")),
        ("app", ".env", format!("HEDERA_OPERATOR_KEY={KEY}")),
        ("app", ".env.test", format!("HEDERA_OPERATOR_KEY: “0x{KEY}”")),
        (".", ".env", format!("HEDERA_OPERATOR_KEY={KEY}\nHEDERA_OPERATOR_KEY=\nPEM={in_base64}")),
    ] {
        let project = Project::empty();
        project.file(&format!("{folder}/{name}"), &lines);
        project.file(&format!("{folder}/p.yaml"), &running(&[&format!("cat {name}; false")]));
        let run = project.assay(&format!("validate-scenario {folder}/p.yaml --html r.html")).run();
        for shown in [run.exits(1).text(), project.read("r.html")] {
            assert!(shown.contains("[private key]"), "{shown}");
            assert!(!shown.contains(&KEY[..16]) && !shown.contains(&in_base64[30..50]), "{shown}");
        }
    }
}

#[test]
fn the_harness_knows_a_key_in_any_env_file_but_a_template() {
    let project = Project::new("");
    let line = format!("HEDERA_OPERATOR_KEY={KEY}\n");
    project.file(".env.local", &line).commands(json!(["cat .env.local; false"]));
    project.assay("validate").run().exits(1).says("[private key]").never_says(&KEY[..16]);
    project.turns(&[]).run("").run().exits(2).says(".env.local holds the operator's key");

    let project = Project::new("");
    project.file("web/.env.sample", &line).turns(&["touch a"]).run("").run().exits(0);
}

#[test]
fn an_unreadable_line_hides_no_other_and_is_named_by_its_number() {
    let status = |lines: &str| Assay::new("operator status").file(".env", lines).run();
    status(&format!("APP_NAME=Bob's\n{}", operator_lines())).exits(0).says("0.0.1002, from .env");
    status("A=1\nAPP_NAME=Bob's\nB=2\nC=two words\n").exits(2).says("lines 2, 4 of .env");
    status(&format!("{}HEDERA_OPERATOR_ID=\"0.0.1003\n", operator_lines()))
        .exits(2)
        .says("line 3 of .env, which names HEDERA_OPERATOR_ID");
    status(&format!("ID=0.0.7\nHEDERA_OPERATOR_ID=${{ID}}\nHEDERA_OPERATOR_KEY={KEY} "))
        .exits(0)
        .says("0.0.7, from .env");

    let node = TestNode::start();
    for lines in ["APP_NAME=Bob's\nHEDERA_NETWORK=mainnet\n", "HEDERA_NETWORK='mainnet\n"] {
        let run = Assay::example("quickstart").on(&node.flags()).file(".env", lines).run();
        run.exits(2).says("HEDERA_NETWORK in .env names it");
    }
    assert!(node.records().is_empty());
}
