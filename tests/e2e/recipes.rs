//! Plans inside hedera-harness recipes.

use crate::support::command::operator;
use crate::support::{Assay, TestNode};

const PLAN: &str = "
  actors: { shop: { fundHbar: 1 }, buyer: { fundHbar: 9 } }
  steps:
    - { id: buy, actor: buyer, transferHbar: { to: shop, hbar: 3 } }
  assertions:
    - accountHbar: { actor: shop, min: 4 }
";

fn recipe(block: &str) -> Assay {
    Assay::new("validate-scenario").file(
        ".harness/spec.yaml",
        format!("schemaVersion: 3\nname: shop\nscenarios:\n  enabled: true\n{block}"),
    )
}

#[test]
fn a_recipe_holds_its_plan_inline_or_in_a_file_but_not_both() {
    recipe(PLAN).args("--network local").run().exits(0).says("shop (.harness/spec.yaml)");
    let in_file = |more: &str| {
        recipe(&format!("  file: .harness/plan.yaml{more}"))
            .file(".harness/plan.yaml", PLAN)
            .args("--network local")
    };
    in_file("").run().exits(0).says("shop holds at least 4 HBAR");
    in_file(PLAN).run().exits(2).says("both inline and in a file");
    recipe(&PLAN.replace("assertions", "asserts"))
        .args("--network local")
        .run()
        .exits(2)
        .says("spec.yaml:9:3");
}

#[test]
fn a_recipe_that_names_no_network_means_testnet_and_never_falls_back() {
    recipe(PLAN).run().exits(2).says("there is no operator for testnet").says("invalid on testnet");
    recipe(&format!("  network: local{PLAN}")).run().exits(0).says("passed on local");
}

#[test]
fn a_recipe_names_the_operators_variables_and_may_keep_its_actors() {
    let node = TestNode::start();
    let block = format!(
        "  sweepBack: false\n  operator: {{ accountIdEnv: MY_ID, privateKeyEnv: MY_KEY }}{PLAN}"
    );
    recipe(&block).on(&node.flags()).run().exits(2).says("set MY_ID and MY_KEY");

    let dotenv = format!("MY_ID=0.0.1002\nMY_KEY={}\n", operator().private_key_hex());
    recipe(&block).file(".env", &dotenv).args(&node.flags()).run().exits(0);
    assert_eq!(node.held_by_actors().to_string(), "10");

    let spec = format!("scenarios:\n{block}");
    Assay::new("sweep --older-than 0s")
        .file(".harness/spec.yaml", spec)
        .file(".env", dotenv)
        .args(&node.flags())
        .run()
        .exits(0);
    node.assert_down_by_fees_alone("after assay sweep");
}
