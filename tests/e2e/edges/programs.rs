//! What counts as a program's failure, and as its output.

use serde_json::json;

use super::running;
use crate::support::project::Project;
use crate::support::{Assay, free_port};

#[test]
fn a_command_of_several_lines_fails_at_its_first_failing_line() {
    Assay::plan(&running(&["no-such-command\necho done"])).run().exits(1).says("exit status: 127");
    Assay::plan(&running(&["true\nsh -c 'exit 4'\ntrue"])).run().exits(1).says("exit status: 4");
    let tolerant = ["false || true\ntrue", "set +e\nfalse\ntrue", "false; true\n"];
    Assay::plan(&running(&tolerant)).run().exits(0);
}

#[test]
fn an_apps_start_and_a_recipes_command_stop_there_too() {
    let port = free_port();
    let start =
        format!("sh -c 'exit 4'\n\"$ASSAY_BIN\" node --silent --grpc-port 0 --mirror-port {port}");
    let app = json!({ "start": start, "ready": format!("http://127.0.0.1:{port}/api/v1/blocks") });
    Assay::plan(&format!("ports: any\nactors: {{ ann }}\napp: {app}\nsteps: [wait: 1ms]"))
        .run()
        .exits(1)
        .says("exit status: 4");

    let project = Project::new("");
    project.commands(json!([{ "name": "test", "command": "false\necho done" }]));
    project.assay("validate").run().exits(1).says("command test exit=1");
}

#[test]
fn an_unfinished_escape_sequence_hides_no_later_output() {
    for (printed, wanted) in [
        (r"\033]0;title\nminted 7\n", "minted 7"),
        (r"\033]minted 7", "minted 7"),
        (r"\033Pdata\nminted 7\n\007", "minted 7"),
        (r"\033[1;\nminted 7", "minted 7"),
        (r"\033[1;32mmin\033(B\033[mted \033]8;;http://a\033\\7\033]8;;\007!", "minted 7!"),
    ] {
        let run = json!({ "command": format!("printf '{printed}'"), "stdoutContains": wanted });
        let plan = format!("ports: any\nactors: {{ ann }}\nsteps: [{{ actor: ann, run: {run} }}]");
        Assay::plan(&plan).run().exits(0);
    }
}

#[test]
fn the_key_of_every_actor_that_has_run_a_program_stays_redacted() {
    let mut plan = json!({ "ports": "any", "actors": {}, "steps": [] });
    let mut steps = Vec::new();
    for number in 0..7 {
        let actor = format!("a{number}");
        plan["actors"][&actor] = json!({});
        let command = "echo $HEDERA_OPERATOR_KEY >> lent";
        steps.push(json!({ "actor": actor, "run": { "command": command } }));
    }
    steps.push(json!({ "actor": "a0", "run": { "command": "cat lent; rm lent; false" } }));
    plan["steps"] = steps.into();
    let run = Assay::plan(&plan.to_string()).run().exits(1);
    assert_eq!(run.stdout.matches("0x[private key]").count(), 7, "{}", run.stdout);
}
