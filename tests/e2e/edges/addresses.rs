//! An EVM address in mixed case carries a checksum.

use crate::support::project::Project;
use crate::support::{Assay, TestNode};

/// An example from EIP-55.
const ADDRESS: &str = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed";
const MISTYPED: &str = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAe1";

fn paying(address: &str) -> Assay {
    Assay::plan(&format!(
        "actors: {{ ann }}\nsteps: [{{ actor: ann, transferHbar: {{ to: {address}, hbar: 1 }} }}]"
    ))
}

#[test]
fn a_transfer_to_a_mistyped_address_is_refused_before_anything_is_sent() {
    let node = TestNode::start();
    paying(MISTYPED).on(&node.flags()).run().exits(2).says("checksum").says("plan.yaml:2:");
    assert!(node.records().is_empty());
    let uppercase = format!("0x{}", MISTYPED[2..].to_uppercase());
    for address in [ADDRESS, &MISTYPED.to_lowercase(), &uppercase] {
        paying(address).run().exits(0);
    }
}

#[test]
fn arguments_and_recipes_are_held_to_the_checksum_too() {
    for (address, code) in [(ADDRESS, 0), (MISTYPED, 2)] {
        let call =
            format!("{{ contract: 0.0.5, function: 'pay(address[])', args: [[{address}]] }}");
        let plan = format!("actors: {{ ann }}\nsteps: [{{ actor: ann, contractCall: {call} }}]");
        Assay::new("check plan.yaml").file("plan.yaml", plan).run().exits(code);

        let project = Project::new(&format!(
            "chainValidation: {{ network: local, assert: [{{ account: {address}, exists: true }}] }}"
        ));
        project.assay("doctor --recipe-only").run().exits(code);
    }
}
