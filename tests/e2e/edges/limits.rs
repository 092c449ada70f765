//! Input that is too large or too deep is refused for what it is.

use serde_json::json;

use crate::support::Assay;

fn with_step(step: &str) -> Assay {
    Assay::plan(&format!("actors: {{ ann }}\nsteps: [{step}]"))
}

#[test]
fn a_type_that_is_nested_too_deep_is_refused_wherever_it_is_written() {
    let deep = format!("uint8{}", "[]".repeat(200_000));
    for step in [
        format!("{{ actor: ann, contractCall: {{ contract: 0.0.5, function: 'f({deep})' }} }}"),
        format!("assert: [event: {{ contract: 0.0.5, name: 'E({deep})' }}]"),
    ] {
        with_step(&step).run().exits(2).says("over 256 lists and structs");
    }

    let error = json!({ "type": "error", "name": "E", "inputs": [{ "name": "a", "type": deep }] });
    with_step("{ actor: ann, contractDeploy: { artifact: a.json } }")
        .file("a.json", json!({ "abi": [error], "bytecode": "0x00" }).to_string())
        .run()
        .exits(2)
        .says("nested over 256 deep");
}

#[test]
fn a_deep_type_within_the_limit_and_a_deep_revert_reason_get_a_verdict() {
    let call = format!("function: 'f(uint8{})', args: [[]]", "[]".repeat(255));
    let reason = format!("E({}uint8{})", "(".repeat(100_000), ")".repeat(100_000));
    let step = format!(
        "{{ id: gold, actor: ann, tokenCreate: {{ name: G, symbol: G }} }},
        {{ actor: ann, contractCall: {{ contract: gold, {call}, reverts: '{reason}' }} }}"
    );
    with_step(&step).run().exits(1);
}

#[test]
fn a_huge_file_with_no_alias_is_refused_by_its_size_in_values() {
    Assay::plan(&format!("steps: [[{}]]", "a,".repeat(15 << 20)))
        .run()
        .exits(2)
        .says("over 2 million commas, colons and opening brackets")
        .never_says("alias");
    Assay::plan(&format!("steps:\n{}", "-\n".repeat(2_100_000)))
        .run()
        .exits(2)
        .says("over 2 million keys and values")
        .never_says("alias");
}

#[test]
fn a_failure_far_along_a_long_line_shows_its_own_column_and_text() {
    let holding = "accountHbar: { actor: ann, equals: 5 }, ".repeat(100);
    let plan = format!(
        "{{ name: é, actors: {{ ann }}, steps: [wait: 1s], assert: [{holding}{{ accountHbar: {{ actor: ann, equals: 77 }} }}] }}"
    );
    let column = Assay::plan(&plan).json().run().exits(1).json()["errors"][0]["column"].clone();
    assert!(column.as_u64().unwrap() > 4000);
    Assay::plan(&plan).run().exits(1).says(&format!("plan.yaml:1:{column}")).says("equals: 77");
}
