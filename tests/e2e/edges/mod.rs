//! Input as people really write it, its limits, and where output goes.

mod addresses;
mod ambiguous_yaml;
mod env_files;
mod limits;
mod output;
mod panics;
mod programs;

use serde_json::json;

/// A plan whose one actor runs each command in turn.
fn running(commands: &[&str]) -> String {
    let step = |command: &&str| json!({ "actor": "ann", "run": { "command": command } });
    let steps: Vec<_> = commands.iter().map(step).collect();
    json!({ "ports": "any", "actors": { "ann": {} }, "steps": steps }).to_string()
}

/// A plan that posts `message`, written as YAML, and then claims this of the topic, a field to a line.
fn posting(message: &str, claim: &str) -> String {
    format!(
        "actors: {{ ann, ben }}
steps:
  - {{ id: log, actor: ann, topicCreate }}
  - {{ actor: ann, topicSubmit: {{ topic: log, message: {message} }} }}
assert:
  - topicMessage:
      topic: log
      {}
",
        claim.replace('\n', "\n      ")
    )
}
