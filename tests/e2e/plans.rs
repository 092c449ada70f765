//! The example plans on both backends, and the reports of the plans in `tests/plans`.

use crate::support::command::column;
use crate::support::{Assay, NodeProcess, files_in};

#[test]
fn every_example_ends_alike_on_both_backends_and_leaves_no_hbar_behind() {
    let node = NodeProcess::start("");
    for path in ["plans", "tests/plans/passing"].map(|folder| files_in(folder, "yaml")).concat() {
        let validate = || Assay::new("validate-scenario").arg(&path).json();
        let (local, custom) =
            (validate().run().exits(0).json(), validate().on(&node.flags()).run().exits(0).json());
        assert_eq!([&local["network"], &custom["network"]], ["local", "custom"]);
        for (rows, field) in [
            ("steps", "id"),
            ("steps", "status"),
            ("assertions", "passed"),
            ("assertions", "actual"),
        ] {
            assert_eq!(
                column(&local[rows], field),
                column(&custom[rows], field),
                "{field} in {path:?}"
            );
        }
        let bindings = custom["bindings"].as_object().unwrap().values();
        let accounts: Vec<_> =
            bindings.filter_map(|it| it.get("accountId").or(it.get("contractId"))).collect();
        assert!(accounts.len() >= 2);
        for id in accounts {
            assert_eq!(
                node.read(&format!("/accounts/{}", id.as_str().unwrap()))["balance"]["balance"],
                0,
                "{id} in {path:?}"
            );
        }
    }
}

/// Each plan's exit code and output are in the `.out` file beside it. `SNAPSHOTS=overwrite` rewrites them.
#[test]
fn reports_read_as_recorded() {
    for path in files_in("tests/plans", "yaml") {
        let run = Assay::plan(&std::fs::read_to_string(&path).unwrap()).run();
        let timeless = |line: &str| {
            line.rsplit_once(", ")
                .filter(|_| line.ends_with("s") && line.contains(" on local: "))
                .map_or(line, |it| it.0)
                .to_owned()
        };
        let output: Vec<_> = run.text().lines().map(timeless).collect();
        let actual = format!("exit {}\n{}\n", run.code.unwrap(), output.join("\n"));
        snapbox::assert_data_eq!(
            actual,
            snapbox::Data::read_from(&path.with_extension("out"), None).raw()
        );
    }
}

#[test]
fn json_has_the_documented_shape() {
    let report = Assay::example("quickstart").json().run().exits(0).json();
    assert_eq!((&report["verdict"], &report["passed"]), (&"passed".into(), &true.into()));
    assert!(report["durationMs"].is_u64());
    let step = &report["steps"][1];
    assert_eq!(
        [&step["id"], &step["kind"], &step["actor"], &step["status"]],
        ["gold", "tokenCreate", "alice", "SUCCESS"]
    );
    assert!(step["transactionId"].as_str().unwrap().starts_with("0.0.1002@"));
    assert_eq!(report["assertions"][1]["detail"], "bob holds 25 gold");
    let bindings = &report["bindings"];
    assert_eq!(
        [
            &bindings["bob"]["accountId"],
            &bindings["gold"]["tokenId"],
            &bindings["board"]["topicId"]
        ],
        ["0.0.1033", "0.0.1034", "0.0.1035"]
    );
}

#[test]
fn check_loads_plans_and_runs_nothing() {
    let never_passes =
        "actors: { a: }\nsteps: [{ actor: a, transferHbar: { to: operator, hbar: 6 } }]";
    Assay::new("check plan.yaml")
        .file("plan.yaml", never_passes)
        .run()
        .exits(0)
        .says("1 actor, 1 step, 0 assertions");
    let report = Assay::new("check plan.yaml")
        .file("plan.yaml", never_passes.replace("hbar:", "hbars:"))
        .json()
        .run()
        .exits(2)
        .json();
    let error = &report["errors"][0];
    assert_eq!(
        (&error["line"], &error["column"], &error["help"]),
        (&2.into(), &51.into(), &"did you mean `hbar`?".into())
    );
}
