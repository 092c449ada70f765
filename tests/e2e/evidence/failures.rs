//! The report says what went wrong, wherever that was.

use super::{AGENT, Effect, START, agent_does, on_both, plan, runs};

const GOLD: &str =
    "  - { id: gold, actor: ann, tokenCreate: { name: Gold, symbol: G, initialSupply: 5 } }\n";

#[test]
fn an_apps_failed_transaction_is_told_under_its_step() {
    let step = runs("sh send.sh \"transferHbar: { to: 0.0.999999, hbar: 1 }\" || true", "");
    on_both(&format!("{START}{step}"), 0, "from ann failed with INVALID_ACCOUNT_ID");
}

#[test]
fn a_schedule_that_fails_during_a_wait_is_told_with_its_reason() {
    let call = agent_does("actLater", Effect::Fail, "ben");
    let words = "failed with CONTRACT_REVERT_EXECUTED, with \"asked to fail\"";
    let text = format!("{START}{AGENT}{call}  - wait: 2s");
    on_both(&text, 0, words);

    let page = tempfile::NamedTempFile::new().unwrap();
    plan(&text).args("--html").arg(page.path()).run().exits(0);
    assert!(std::fs::read_to_string(page.path()).unwrap().contains("asked to fail"));
}

#[test]
fn a_failed_topic_message_shows_that_message_and_what_differs() {
    let long = "x".repeat(80);
    let post = |text: &str| {
        format!("  - {{ actor: ann, topicSubmit: {{ topic: board, message: '{text}' }} }}\n")
    };
    let steps = format!(
        "{START}  - {{ id: board, actor: ann, topicCreate: {{}} }}\n{}{}",
        post(&format!(r#"{{"note":"{long}","to":"nobody"}}"#)),
        post("newest")
    );
    let claim = "topicMessage: { topic: board, sequence: 1, json: { to: '${ben}' } }";
    for run in on_both(&format!("{steps}assert: [{claim}]"), 1, &long) {
        run.says("$.to is \"nobody\"").says("\"to\":\"0.0.").never_says("is \"newest");
    }
    let claim = "topicMessage: { topic: board, sequence: 2, contains: 'for ${ben}' }";
    on_both(&format!("{steps}assert: [{claim}]"), 1, "containing \"for 0.0.");
}

#[test]
fn a_step_that_was_refused_never_reads_as_done() {
    let wrong_revert =
        agent_does("act", Effect::Fail, "ben").replace("} }\n", ", reverts: other } }\n");
    for run in on_both(&format!("{START}{AGENT}{wrong_revert}"), 1, "asked to fail") {
        run.never_says("as expected");
    }
    let refused =
        "  - { actor: ben, tokenMint: { token: gold, amount: 1 }, expect: INVALID_SIGNATURE }";
    let junit = tempfile::NamedTempFile::new().unwrap();
    plan(&format!("{START}{GOLD}{refused}")).args("--junit").arg(junit.path()).run().exits(0);
    let xml = std::fs::read_to_string(junit.path()).unwrap();
    assert!(xml.contains("ben mints 1 gold: INVALID_SIGNATURE, as expected"), "{xml}");
}

#[test]
fn a_failure_inside_a_system_contract_names_the_call_and_a_fix_that_applies() {
    let mint = agent_does("act", Effect::Mint, "gold");
    for run in on_both(&format!("{START}{AGENT}{GOLD}{mint}"), 1, "agent called mintToken(gold") {
        run.says("give agent that key").never_says("`signers`");
    }
    let send = agent_does("act", Effect::SendToken, "gold");
    for run in on_both(&format!("{START}{AGENT}{GOLD}{send}"), 1, "agent called transferToken(") {
        run.says("is not associated with gold");
    }
}
