//! Files as people save them, and files that must be refused.

use crate::support::command::column;
use crate::support::{Assay, example};

fn with_step(step: &str) -> String {
    format!(
        "actors: {{ ann: , ben: }}\nsteps:\n  - {{ id: gold, actor: ann, tokenCreate: {{ name: G, symbol: G }} }}\n  - {step}\n"
    )
}

#[test]
fn a_plan_reads_the_same_however_it_was_saved() {
    let text = std::fs::read_to_string(example("minutes")).unwrap();
    let utf16 = |text: &str| {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()
    };
    let forms = [
        text.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{text}").into_bytes(),
        utf16(&text.replace('\n', "\r\n")),
        format!("---\n{}\n...\n", text.trim_end()).into_bytes(),
    ];
    let findings = |bytes: &[u8]| {
        let report = Assay::new("validate-scenario p.yaml")
            .file("p.yaml", bytes)
            .json()
            .run()
            .exits(0)
            .json();
        column(&report["assertions"], "detail")
    };
    for form in forms {
        assert_eq!(findings(&form), findings(text.as_bytes()));
    }
}

#[test]
fn what_a_paste_leaves_behind_is_named() {
    let text = std::fs::read_to_string(example("minutes")).unwrap();
    Assay::plan(&format!("```yaml\n{text}```\n")).run().exits(2).says("remove the lines of ```");
    Assay::plan(&text.replace("  visitor:", "\tvisitor:"))
        .run()
        .exits(2)
        .says("line 5 is indented with a tab");
    Assay::plan(&text.replace("name: ", "name:\u{a0}"))
        .run()
        .exits(2)
        .says("line 1 holds a no-break space");
}

#[test]
fn values_are_what_was_typed() {
    let plan = r#"
x-poor: &poor { fundHbar: "0.29", key: ed25519 }
actors: { ann: { <<: *poor, fundHbar: 1 }, ben: *poor }
steps:
  - { id: big, actor: ann, tokenCreate: { name: 1e3, symbol: NO, initialSupply: 9223372036854775807 } }
  - { id: t, actor: ann, topicCreate: }
  - { actor: ann, topicSubmit: { topic: t, message: 1.10 } }
assert:
  - accountHbar: { actor: ben, equals: 0.29000000 }
  - tokenBalance: { actor: ann, token: big, equals: "9223372036854775807" }
  - topicMessage: { topic: t, equals: "1.10" }
"#;
    Assay::plan(plan).run().exits(0).says("the token NO");
    Assay::plan(&plan.replace("\"9223372036854775807\"", "9223372036854775806")).run().exits(1);
}

#[test]
fn nothing_in_a_step_is_ignored() {
    let table = [
        (
            "{ actor: ann, transferHbar: { to: ben, hbar: 1 }, expects: SUCCESS }",
            "did you mean `expect`?",
        ),
        ("{ actor: ann, transferHbar: { to: ben, hbar: 1, hbar: 2 } }", "`hbar` is repeated"),
        ("{ actor: ann, transferHbar: { to: ben, hbar: 1 }, topicCreate: {} }", "two operations"),
        ("{ actor: ann, transferHbar: { to: benn, hbar: 1 } }", "did you mean `ben`?"),
        (
            "{ actor: ann, transferHbar: { to: gold, hbar: 1 } }",
            "`gold` is a token, but an actor is needed",
        ),
        ("{ actor: ann, transferHbar: { to: ben, hbar: 0.000000001 } }", "finer than a tinybar"),
        ("{ actor: ann, transferHbar: { to: ben, hbar: 1,000 } }", "without separators"),
        ("{ actor: ann, transferHbar: { to: ben, hbar: -1 } }", "too small"),
        ("{ actor: ann, transferHbar: { to: 1.2.3, hbar: 1 } }", "ids start with `0.0.`"),
        ("{ actor: ann, transferHbar: { to: ben } }", "`hbar` is missing"),
        (
            "{ actor: ann, tokenAirdrop: { token: gold, to: ben, amount: 1.5 } }",
            "not a whole number",
        ),
        (
            "{ actor: ann, tokenAirdrop: { token: gold, to: ben, amount: 9223372036854775808 } }",
            "too large",
        ),
        (
            "{ actor: ann, topicCreate: {}, expect: INVALID_SIGNATURES }",
            "did you mean `INVALID_SIGNATURE`?",
        ),
        ("{ actor: ann, topicCreate: {}, id: ben }", "`ben` already names an actor"),
        ("{ actor: ann, topicCreate: {}, id: hbar }", "is reserved"),
        ("{ actor: 0.0.5, topicCreate: {} }", "no key for 0.0.5"),
        ("assert: [{ tokenBalance: { actor: ann, token: gold } }]", "nothing to compare"),
        ("assert: [{ accountHbar: { actor: ann, min: 2, max: 1 } }]", "no number is"),
    ];
    for (step, words) in table {
        Assay::plan(&with_step(step))
            .run()
            .exits(2)
            .says(words)
            .says("plan.yaml:4:")
            .never_says("✓");
    }
}

#[test]
fn bombs_and_oversized_files_are_refused() {
    let mut bomb = "x-0: &a0 [lol, lol, lol, lol, lol, lol, lol, lol, lol]\n".to_owned();
    for level in 1..40 {
        bomb +=
            &format!("x-{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "));
    }
    Assay::plan(&bomb).run().exits(2).says("with its aliases written out");
    Assay::plan(&format!("schemaVersion: 3\n{bomb}"))
        .run()
        .exits(2)
        .says("with its aliases written out");
    Assay::plan(&format!("steps: {}", "[".repeat(100_000)))
        .run()
        .exits(2)
        .says("nested more than 64 deep");
    Assay::plan(&"# padding\n".repeat(3_400_000)).run().exits(2).says("over 32 MiB");
    Assay::new("validate-scenario /dev/zero").run().exits(2).says("over 32 MiB");
    Assay::new("validate-scenario p.yaml")
        .file("p.yaml", b"name: caf\xe9")
        .run()
        .exits(2)
        .says("line 1 is not UTF-8");
    Assay::new("validate-scenario absent.yaml").run().exits(2).says("cannot read absent.yaml");
}

#[test]
fn text_from_a_plan_cannot_drive_the_terminal() {
    let plan = r#"
name: "\e[2Jwiped"
actors: { ann: }
steps:
  - { id: t, actor: ann, topicCreate: {} }
  - { actor: ann, topicSubmit: { topic: t, message: "\e]0;title\a\npassed on local" } }
assert: [{ topicMessage: { topic: t, contains: "\e[31m" } }]
"#;
    let run = Assay::plan(plan).env("CLICOLOR_FORCE", "1").run().exits(1).says(r"\u{1b}[2Jwiped");
    run.never_says("\x1b[2J").never_says("\x1b]0").never_says("\npassed on local");
}

#[test]
fn native_steps_that_cannot_mean_anything_are_refused() {
    let pay = "{ actor: a, transferHbar: { to: b, hbar: 1 } }";
    let refused = [
        ("{ actor: a, transferToken: { token: gold, to: b } }", "`amount` or `serial` is missing"),
        (
            "{ actor: a, transfer: [{ from: a, to: b, hbar: 1, token: gold }] }",
            "cannot go together",
        ),
        ("{ actor: a, transfer: [] }", "this list is empty"),
        ("{ actor: a, approve: { spender: b, token: gold } }", "is missing"),
        ("{ actor: a, tokenMint: { token: gold, metadata: [x] } }", "gold is a fungible token"),
        ("{ actor: a, tokenBurn: { token: art, amount: 1 } }", "art is an NFT collection"),
        ("{ actor: a, tokenUpdate: { token: gold } }", "this changes nothing"),
        ("{ actor: a, tokenUpdate: { token: gold, keys: { kyc: art } } }", "`art` is a token"),
        (
            "{ actor: a, topicCreate: { customFees: [royalty: { numerator: 1, denominator: 2 }] } }",
            "only fixed fees",
        ),
        ("{ actor: operator, accountUpdate: { key: a } }", "no plan may change it"),
        ("{ actor: a, accountUpdate: { key: { threshold: 1, off: [b] } } }", "did you mean `of`?"),
        ("{ actor: a, scheduleCreate: { step: PAY, waitForExpiry: true } }", "add `expiresIn`"),
        (
            "{ actor: a, scheduleCreate: { step: { actor: a, batch: [PAY] } } }",
            "cannot go inside a schedule",
        ),
        (
            "{ actor: a, batch: [{ id: t, actor: a, topicCreate: }, { actor: a, topicDelete: { topic: t } }] }",
            "used before it is created",
        ),
        (
            "{ actor: a, expect: SUCCESS, batch: [{ actor: a, topicCreate: , expect: BAD_ENCODING }] }",
            "INNER_TRANSACTION_FAILED",
        ),
        ("{ wait: soon }", "is not a duration"),
        ("{ wait: 1s, actor: a }", "takes no `actor`"),
        (
            "{ assert: [allowance: { actor: a, spender: b, token: art, equals: 0 }] }",
            "allowances are not amounts",
        ),
        ("{ assert: [tokenRelation: { actor: a, token: gold }] }", "nothing to compare"),
    ];
    for (step, words) in refused {
        let plan = "actors: { a: , b: }
steps:
  - { id: gold, actor: a, tokenCreate: { name: G, symbol: G } }
  - { id: art, actor: a, tokenCreate: { name: A, symbol: A, type: nft } }
  - ";
        Assay::plan(&(plan.to_owned() + &step.replace("PAY", pay)))
            .run()
            .exits(2)
            .says(words)
            .says("plan.yaml:5:");
    }
}
