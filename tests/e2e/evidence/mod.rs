//! What counts as evidence, who signs, and what the report says of both.

mod claims;
mod failures;
mod network;
mod programs;
mod signers;

use assay_ledger::TopicId;
use hiero_sdk::TopicCreateTransaction;

use crate::support::command::development_account;
use crate::support::project::SEND;
use crate::support::{Assay, Run, TestNode};

const AGENT_JSON: &str = include_str!("../../contracts/Agent.json");

/// Two actors, and the start of the steps.
const START: &str = "actors: { ann: { fundHbar: 100 }, ben: { fundHbar: 5 } }
steps:
";
const AGENT: &str =
    "  - { id: agent, actor: ann, contractDeploy: { artifact: Agent.json, hbar: 30 } }\n";

/// Numbered as in Agent.sol.
#[derive(Clone, Copy)]
enum Effect {
    SendToken = 1,
    Mint = 3,
    Count = 9,
    Fail = 15,
    Again = 16,
}

/// A step in which ann has the agent do that, through `act`, `actNext` or `actLater`.
fn agent_does(function: &str, effect: Effect, thing: &str) -> String {
    let arguments = format!("[{}, {thing}, ben, 1]", effect as u8);
    let call = format!("contract: agent, function: {function}, args: {arguments}, gas: 4000000");
    format!("  - {{ actor: ann, contractCall: {{ {call} }} }}\n")
}

/// A step in which ann runs the command. `more` are further fields, each after a comma.
fn runs(command: &str, more: &str) -> String {
    format!("  - {{ actor: ann, run: {{ command: {} }}{more} }}\n", serde_json::json!(command))
}

/// A new topic of 0.0.1010's.
fn topic_of_stranger(node: &TestNode) -> TopicId {
    let (mut create, stranger) = (TopicCreateTransaction::new(), development_account(1010));
    create.auto_renew_account_id(stranger.id.into());
    node.execute(create, stranger).topic.unwrap()
}

fn plan(text: &str) -> Assay {
    let drives_app = ["app:", "run:", "http:"].iter().any(|key| text.contains(key));
    let ports = if drives_app { "\nports: any" } else { "" };
    Assay::plan(&format!("{text}{ports}")).file("Agent.json", AGENT_JSON).file("send.sh", SEND)
}

#[track_caller]
fn on_both(text: &str, code: i32, words: &str) -> [Run; 2] {
    let node = TestNode::start();
    let on_node = plan(text).on(&node.flags()).args("--max-hbar 500");
    [plan(text).run().exits(code).says(words), on_node.run().exits(code).says(words)]
}
