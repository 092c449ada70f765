//! Valid YAML that does not say what its author meant is refused. Its near neighbours still load.

use super::posting;
use crate::support::Assay;
use crate::support::project::Project;

#[track_caller]
fn assert_refused(claim: &str, remedy: &str) {
    let plan = posting("hi", &format!("absent: true\n{claim}"));
    Assay::plan(&plan).run().exits(2).says(remedy).says("plan.yaml:");
}

#[test]
fn json_with_a_stray_comma_or_no_space_after_a_colon_is_refused() {
    for (claim, remedy) in [
        ("json: { amount: 1,000 }", "write numbers without separators"),
        ("json: {kind:refund}", "`kind: refund`"),
        ("json: { order: { note: thanks, bob } }", "`bob` is read as a key with no value"),
        ("json: { é: 1, rows: [{ id:7 }] }", "`id: 7`"),
        ("json: { amounts: [1,000] }", "`1,000` is two items"),
        ("json:\n  kind:refund", "`kind: refund`"),
        ("json:\n  order:\n    kind:refund", "`kind: refund`"),
        ("json:\n  amount: 1,000.50", "write 1000.50, or \"1,000.50\" for text"),
        ("json: { paid: True }", "write true"),
    ] {
        assert_refused(claim, remedy);
    }
}

#[test]
fn text_with_a_tight_hash_or_curly_quotes_is_refused() {
    for (claim, remedy) in [
        ("contains: Order #5", "write \"Order #5\""),
        ("contains: “refund”", "write \"refund\""),
        ("# é é\nequals: Café n° #5 \"paid\"", "write 'Café n° #5 \"paid\"'"),
        ("contains: ‘refund'", "write \"refund\""),
        ("contains: refund\u{a0}", "type it again as \"refund\""),
        ("json: { note: Order\u{a0}5 }", "type it again as \"Order 5\""),
        ("json:\n  colour: #fff", "write \"#fff\""),
        ("json: { “kind”: refund }", "write \"kind\""),
    ] {
        assert_refused(claim, remedy);
    }
}

#[test]
fn every_field_of_free_text_is_checked() {
    for step in [
        "topicCreate: {}\n    memo: *order",
        "run:\n      command: echo\n      stdoutContains: Order #5",
        "run:\n      command: echo\n      env:\n        TITLE: Order #5",
        "run: { command: echo }\n    capture:\n      n:\n        regex: Order #5",
        "http:\n      url: http://127.0.0.1:1\n      returns:\n        title: Order #5",
        "contractCall:\n      contract: 0.0.5\n      function: f()\n      reverts: Order #5",
        "contractCall:\n      contract: 0.0.5\n      function: f(string)\n      args:\n        - Order #5",
    ] {
        let plan = format!(
            "x-a: &order Order #5\nactors: {{ ann }}\nsteps:\n  - actor: ann\n    {step}\n"
        );
        let run = Assay::new("check plan.yaml").file("plan.yaml", plan).run();
        run.exits(2).says("write \"Order #5\"");
    }
}

#[test]
fn a_recipes_checks_are_refused_for_the_same_slips() {
    for (checks, remedy) in [
        ("textAssertions:\n  - file: a\n    contains:\n      - Order #5", "write \"Order #5\""),
        ("textAssertions: [{ file: a, contains: [“paid”] }]", "write \"paid\""),
        ("jsonAssertions: [{ file: a, path: n, equals: 1,000 }]", "without separators"),
    ] {
        let project = Project::new("");
        project.file(".harness/validators/static.json", checks);
        project.assay("validate").run().exits(2).says(remedy);
    }
}

#[test]
fn comments_nulls_and_quoted_text_mean_what_they_did() {
    let message =
        r#"'{"a":null,"b":null,"net":"hedera:testnet","n":[100,200],"“":"Order #5, “x”"}'"#;
    for claim in [
        "json: { a: null, b: ~ }",
        "json: {\"n\":[100,200], net: hedera:testnet}",
        "json: { '“': 'Order #5, “x”' } #tight",
        "json:\n  a: null # nothing\n  b: null ## nothing",
        "contains: Order # 6",
        "contains: \"Order #5\" #tight",
        "contains: '“x”'",
        "contains: Order\nsequence: 1 #first\nfrom: ann #her\nabsent: false #no",
    ] {
        Assay::plan(&posting(message, claim)).run().exits(0);
    }
    Assay::plan(&posting(message, "contains: \"Order #6\"")).run().exits(1);
}
