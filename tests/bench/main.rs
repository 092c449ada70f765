//! The figures in docs/performance.md. Each ratio comes from whole processes timed side by side.
//!
//! `cargo bench` runs all parts; `cargo bench -- scale` runs those whose name has that word.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use assay_chain::genesis;
use nix::sys::resource::{UsageWho, getrusage};

const DELAY_SECONDS: f64 = 3.0;

fn main() {
    let wanted =
        std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    // Scale comes first, since the peak memory of children only ever rises.
    let parts: [(&str, fn()); 3] = [("scale", scale), ("local", local), ("network", network)];
    parts.iter().filter(|(name, _)| name.contains(&wanted)).for_each(|(_, part)| part());
}

fn command(program: &str) -> Command {
    let operator = genesis::development_accounts().next().unwrap();
    let mut command = Command::new(program);
    command.current_dir(env!("CARGO_MANIFEST_DIR")).stdout(Stdio::null());
    command
        .env("HEDERA_OPERATOR_ID", operator.id.to_string())
        .env("HEDERA_OPERATOR_KEY", operator.private_key_hex());
    command
}

fn assay(arguments: &[&str]) -> Command {
    let mut assay = command(env!("CARGO_BIN_EXE_assay"));
    assay.args(arguments);
    assay
}

fn seconds(command: &mut Command) -> f64 {
    let started = Instant::now();
    assert!(command.status().unwrap().success(), "{command:?}");
    started.elapsed().as_secs_f64()
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The median seconds of each, over rounds in which they take turns.
fn side_by_side<const N: usize>(rounds: usize, mut commands: [Command; N]) -> [f64; N] {
    let samples: Vec<_> = (0..rounds).map(|_| commands.each_mut().map(seconds)).collect();
    std::array::from_fn(|which| median(samples.iter().map(|round| round[which]).collect()))
}

struct Node {
    child: Child,
    grpc: String,
    mirror: String,
}

impl Node {
    fn start(delay: Duration) -> Self {
        let delay = format!("{}ms", delay.as_millis());
        let mut node = assay(&[
            "node",
            "--grpc-port",
            "0",
            "--mirror-port",
            "0",
            "--consensus-delay",
            &delay,
            "--mirror-lag",
            &delay,
        ]);
        let mut child = node.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut after = |label: &str| {
            lines
                .find_map(|line| {
                    Some(line.strip_prefix(label)?.split_whitespace().next()?.to_owned())
                })
                .unwrap()
        };
        Self { grpc: after("HAPI gRPC"), mirror: after("Mirror REST"), child }
    }

    fn script(&self, scenario: &str) -> Command {
        let mut script = command("node");
        script.args(["tests/js/scenario.js", scenario, &self.grpc, &self.mirror]);
        script
    }

    fn plan(&self, scenario: &str) -> Command {
        assay(&[
            "validate-scenario",
            &format!("plans/{scenario}.yaml"),
            "--node",
            &self.grpc,
            "--mirror",
            &self.mirror,
        ])
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn scale() {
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

fn local() {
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

fn network() {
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
