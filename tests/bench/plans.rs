//! Whole plans, beside a script that does the same work on the JS SDK.

use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};

use crate::{Node, assay, side_by_side};

const DELAY_SECONDS: f64 = 3.0;

pub fn scale() {
    let folder = tempfile::tempdir().unwrap();
    let [(small_time, small_memory), (large_time, large_memory)] = [10_000, 100_000].map(|steps| {
        let path = folder.path().join(format!("{steps}.yaml"));
        std::fs::write(&path, long_plan(steps)).unwrap();
        let [time] = side_by_side(7, [assay(&["validate-scenario", path.to_str().unwrap()])]);
        let memory = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss() as f64 / 1024.0;
        println!("{steps} steps: {time:.3} s, {memory:.0} MiB");
        (time, memory)
    });
    println!(
        "ten times the steps: {:.1}x the time, {:.1}x the memory",
        large_time / small_time,
        large_memory / small_memory
    );
}

fn long_plan(steps: usize) -> String {
    let mut plan = "actors:\n".to_owned();
    plan.extend(
        (0..20).map(|n| format!("  a{n}: {{ fundHbar: 1000, maxAutoAssociations: -1 }}\n")),
    );
    plan += "steps:\n  - { id: gold, actor: a0, tokenCreate: { name: Gold, symbol: GLD, initialSupply: 1000000 } }\n";
    plan += "  - { id: board, actor: a0, topicCreate: {} }\n";
    plan.extend((2..steps).map(|n| {
        let (actor, other) = (n % 19 + 1, n % 17 + 1);
        match n % 4 {
            0 => format!("  - {{ actor: a{actor}, transferHbar: {{ to: a0, hbar: 0.01 }} }}\n"),
            1 => format!(
                "  - {{ actor: a0, transferToken: {{ token: gold, to: a{other}, amount: 1 }} }}\n"
            ),
            2 => format!(
                "  - {{ actor: a0, tokenAirdrop: {{ token: gold, to: a{other}, amount: 2 }} }}\n"
            ),
            _ => format!(
                "  - {{ actor: a{actor}, topicSubmit: {{ topic: board, message: note {n}. }} }}\n"
            ),
        }
    }));
    plan + "assert:\n  - topicMessage: { topic: board, contains: note 3. }\n"
}

pub fn local() {
    let node = Node::start(Duration::ZERO);
    for scenario in ["quickstart", "ten-airdrops"] {
        let in_process = assay(&["validate-scenario", &format!("plans/{scenario}.yaml")]);
        let [script, local, custom] =
            side_by_side(15, [node.script(scenario), in_process, node.plan(scenario)])
                .map(|it| it * 1000.0);
        println!(
            "{scenario}: JS SDK {script:.0} ms; assay in process {local:.1} ms ({:.0}x); assay against the node {custom:.0} ms ({:.0}x)",
            script / local,
            script / custom
        );
    }
}

pub fn network() {
    let node = Node::start(Duration::from_secs_f64(DELAY_SECONDS));
    // In both, the longest chain is: create the actors, create the token, airdrop, claim, sweep.
    let chain = 5.0 * DELAY_SECONDS;
    for scenario in ["quickstart", "ten-airdrops"] {
        let [script, assay] = side_by_side(1, [node.script(scenario), node.plan(scenario)]);
        println!(
            "{scenario}, with simulated delays: JS SDK {script:.1} s; assay {assay:.1} s ({:.2}x), {:.1}% above its chain of {chain} s",
            script / assay,
            (assay / chain - 1.0) * 100.0
        );
    }
}
