//! The estimate, the cap and the dry run.

use assay_ledger::{AccountId, Hbar};

use crate::support::command::{operator, parsed};
use crate::support::hapi::transfer;
use crate::support::proxy::{Fault, Proxy, Traffic};
use crate::support::{Assay, TestNode, files_in};

#[test]
fn the_estimate_covers_each_example_closely_and_is_enough_as_a_cap() {
    for path in files_in("plans", "yaml") {
        let node = TestNode::delayed(0, 30);
        let validate = || Assay::new("validate-scenario").arg(&path).on(&node.flags()).json();
        let dry = validate().args("--dry-run").run().exits(0).json();
        assert_eq!((&dry["verdict"], &dry["passed"]), (&"dry-run".into(), &false.into()));
        let (total, fees): (Hbar, Hbar) =
            (parsed(&dry["estimate"]["totalHbar"]), parsed(&dry["estimate"]["feesHbar"]));
        validate()
            .args(&format!("--max-hbar {}", total - Hbar(1)))
            .run()
            .exits(2)
            .says("raise --max-hbar");
        assert!(node.records().is_empty());

        validate().args(&format!("--max-hbar {total}")).run().exits(0);
        assert!(
            node.fees() <= fees && fees - node.fees() < Hbar::whole(1),
            "{path:?}: {fees} for {}",
            node.fees()
        );
    }
}

#[test]
fn a_plan_over_the_default_cap_or_the_operators_means_is_refused_before_anything_is_sent() {
    let (node, plan) = (TestNode::start(), |hbar: u32| {
        Assay::plan(&format!(
            "actors: {{ ann: {{ fundHbar: {hbar} }} }}\nsteps: [{{ actor: ann, topicCreate: {{}} }}]"
        ))
    });
    plan(200).on(&node.flags()).run().exits(2).says("the cap is 200");
    plan(10_000)
        .on(&node.flags())
        .args("--max-hbar 20000")
        .run()
        .exits(2)
        .says("who holds 10000")
        .says("send the operator 0.");
    assert!(node.records().is_empty());
    plan(10_000).run().exits(0);
}

#[test]
fn a_dry_run_lists_what_cannot_be_recovered() {
    let plan = "
actors: { ann: }
steps:
  - { id: gift, actor: ann, transferHbar: { to: 0.0.1005, hbar: 3 } }
  - { id: usd, actor: operator, transferToken: { token: 0.0.429274, to: 0.0.1005, amount: 7 } }
  - { actor: ann, transferHbar: { to: operator, hbar: 1 } }";
    let node = TestNode::start();
    let run = Assay::plan(plan)
        .on(&node.flags())
        .args("--dry-run")
        .run()
        .exits(0)
        .says("2 steps priced from the fee table");
    let run = run
        .says("3 HBAR sent to 0.0.1005 by step `gift`")
        .says("7 of token 0.0.429274 sent to 0.0.1005")
        .says("HBAR in fees");
    run.says("dry run on custom: nothing was sent").never_says("passed");
    assert!(node.records().is_empty());
}

/// In rehearsal the operator is rich, so the first step succeeds there and fails on the network.
#[test]
fn the_network_decides_and_the_report_says_where_the_rehearsal_differed() {
    let plan = "
actors: { ann: { fundHbar: 1 } }
steps:
  - { actor: operator, payer: ann, transferHbar: { to: ann, hbar: 50 }, expect: INSUFFICIENT_ACCOUNT_BALANCE }";
    let (node, keep) = (TestNode::delayed(0, 5000), Hbar::whole(20));
    node.execute(
        transfer(operator().id, AccountId(1003), node.balance(operator().id) - keep),
        operator(),
    );
    // The mirror has yet to show that, so the operator seems able to cover the estimate.
    let run = Assay::plan(plan)
        .on(&node.flags())
        .run()
        .exits(0)
        .says("in rehearsal, step `step-1` got SUCCESS");
    run.says("differs from the rehearsal, in which it got SUCCESS");
}

/// The mirror's exchange rate makes everything look two fifths cheaper than it is.
#[test]
fn the_cap_binds_when_the_run_costs_more_than_its_estimate() {
    let node = TestNode::start();
    let cheap = r#"{ "current_rate": { "cent_equivalent": 20, "hbar_equivalent": 1 } }"#;
    let proxy = Proxy::start(&node, move |it| {
        matches!(it, Traffic::Mirror(path) if path.contains("exchangerate"))
            .then_some(Fault::Replace(cheap))
    });
    let create = "  - { actor: ann, tokenCreate: { name: T, symbol: T } }\n";
    let plan = format!("actors: {{ ann: }}\nsteps:\n{}", create.repeat(6));
    Assay::plan(&plan)
        .on(&proxy.flags)
        .args("--max-hbar 40")
        .run()
        .exits(3)
        .says("its cap of 40 HBAR")
        .says("raise --max-hbar");
    assert!(
        node.fees() > Hbar::whole(20) && node.fees() + Hbar::whole(5) <= Hbar::whole(40),
        "{}",
        node.fees()
    );
    node.assert_down_by_fees_alone("at the cap");
}

#[test]
fn hbar_that_comes_back_to_the_operator_is_not_counted_twice() {
    let out_and_back = "
  - { actor: operator, transferHbar: { to: ann, hbar: 9000 } }
  - { actor: ann, transferHbar: { to: operator, hbar: 9000 } }";
    let (node, plan) =
        (TestNode::delayed(0, 50), format!("actors: {{ ann: }}\nsteps:{}", out_and_back.repeat(2)));
    Assay::plan(&plan).on(&node.flags()).run().exits(2).says("look at step `step-1`");
    Assay::plan(&plan)
        .on(&node.flags())
        .args("plan.yaml --max-hbar 9010")
        .run()
        .exits(0)
        .says("2 passed");
}

#[test]
fn an_estimate_is_the_same_at_any_moment() {
    for name in ["batch", "contract-token"] {
        let estimate = |_| {
            std::thread::sleep(std::time::Duration::from_millis(100));
            Assay::example(name).args("--dry-run").json().run().exits(0).json()["estimate"]
                .to_string()
        };
        let estimates: std::collections::HashSet<_> = (0..10).map(estimate).collect();
        assert_eq!(estimates.len(), 1, "{estimates:?}");
    }
}
