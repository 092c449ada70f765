//! A key of authority signs only for its own actor, and the report names whoever else signs.

use serde_json::json;

use super::{on_both, plan};

const START: &str = "actors: { issuer: { fundHbar: 30 }, mallory: { fundHbar: 5 } }
steps:
  - { id: gold, actor: issuer, tokenCreate: { name: Gold, symbol: G, initialSupply: 5, keys: { kyc: issuer, freeze: issuer, pause: issuer, wipe: issuer, feeSchedule: issuer } } }
  - { id: board, actor: issuer, topicCreate: { adminKey: issuer, submitKey: issuer } }
  - { actor: mallory, tokenAssociate: { token: gold } }
";

#[test]
fn no_actor_borrows_the_authority_of_another() {
    let mut text = START.to_owned();
    for operation in [
        "tokenMint: { token: gold, amount: 1 }",
        "tokenBurn: { token: gold, amount: 1 }",
        "tokenPause: { token: gold }",
        "tokenFreeze: { token: gold, account: mallory }",
        "tokenGrantKyc: { token: gold, account: mallory }",
        "tokenWipe: { token: gold, account: mallory, amount: 1 }",
        "tokenUpdate: { token: gold, name: Mine }",
        // The issuer's consent to be the holder of a key must not sign as the admin too.
        "tokenUpdate: { token: gold, name: Mine, keys: { pause: issuer } }",
        "tokenFeeScheduleUpdate: { token: gold, customFees: [] }",
        "tokenDelete: { token: gold }",
        "topicSubmit: { topic: board, message: mine }",
        "topicUpdate: { topic: board, memo: mine }",
        "topicDelete: { topic: board }",
    ] {
        text += &format!("  - {{ actor: mallory, {operation}, expect: INVALID_SIGNATURE }}\n");
    }
    on_both(&text, 0, "passed");
}

#[test]
fn the_error_names_the_holder_and_what_to_write() {
    let text = format!("{START}  - {{ actor: mallory, tokenMint: {{ token: gold, amount: 1 }} }}");
    let hint =
        "issuer holds the supply key: write `actor: issuer`, or `signers: [mallory, issuer]`";
    on_both(&text, 1, hint);
}

#[test]
fn the_operators_key_lends_no_authority_by_paying() {
    let text = "actors: { mallory: { fundHbar: 5 } }
steps:
  - { id: gold, actor: operator, tokenCreate: { name: Gold, symbol: G } }
  - { actor: mallory, tokenMint: { token: gold, amount: 1 }, expect: INVALID_SIGNATURE }
  - { actor: operator, tokenMint: { token: gold, amount: 1 } }";
    on_both(text, 0, "passed");
}

#[test]
fn a_schedule_waits_for_the_holder_of_the_key() {
    let text = format!(
        "{START}  - {{ id: later, actor: mallory, scheduleCreate: {{ step: {{ actor: mallory, tokenMint: {{ token: gold, amount: 1 }} }} }} }}
assert: [schedule: {{ schedule: later, executed: false }}, tokenSupply: {{ token: gold, equals: 5 }}]"
    );
    on_both(&text, 0, "passed");
}

#[test]
fn the_report_names_every_other_signer() {
    let mint =
        "{ actor: mallory, tokenMint: { token: gold, amount: 1 }, signers: [mallory, issuer] }";
    let consent = "{ actor: issuer, topicCreate: { adminKey: mallory } }";
    let text = format!("{START}  - {mint}\n  - {consent}");
    for run in on_both(&text, 0, "signed also by issuer") {
        run.says("signed also by mallory");
    }
    let report = plan(&text).json().run().json();
    assert_eq!(report["steps"][3]["otherSigners"], json!(["issuer"]));
}
