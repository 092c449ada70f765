//! Every kind of claim, about a thing that came about in every way: the true claim passes, and its
//! negation fails.

mod app;
mod case;
mod claims;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use assay::Plan;
use assay_chain::{NODE, genesis};
use assay_ledger::Endpoints;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use serde_json::Value;
use tempfile::TempDir;

use self::app::App;
use self::case::{Case, Effect, Way};
use self::claims::Claim;
use crate::support::command::column;
use crate::support::replica::{Lie, Misleading, Misled, ROUTES};
use crate::support::{Assay, RUNTIME, TestNode, in_parallel};

const SEED: u64 = 12;

/// A plan, and what must come of it.
#[derive(Debug)]
struct Trial {
    cases: Vec<(Case, Vec<Claim>)>,
    assertions: Vec<Claim>,
}

impl Trial {
    /// Each case with all the true claims of its step, and all its assertions, true and false.
    fn of_all(cases: &[Case]) -> Self {
        let mut trial = Self { cases: Vec::new(), assertions: Vec::new() };
        for case in cases {
            let mut claims = case.step_claims();
            claims.retain(|claim| claim.holds);
            trial.assertions.extend(case.assertions(&claims));
            trial.cases.push((*case, claims));
        }
        trial
    }

    /// One claim of the case's step. Captured text is checked only for what an assertion takes it for.
    fn of_step_claim(case: Case, claim: Claim) -> Self {
        let claims = vec![claim];
        let mut assertions = case.assertions(&claims);
        assertions.retain(|claim| claim.holds);
        Self { cases: vec![(case, claims)], assertions }
    }

    /// One plan for each claim about the case.
    fn each_alone(case: Case) -> Vec<Self> {
        let all = Self::of_all(&[case]);
        let alone = |claim| Self { cases: all.cases.clone(), assertions: vec![claim] };
        let of_step = case.step_claims().into_iter().map(|claim| Self::of_step_claim(case, claim));
        all.assertions.iter().cloned().map(alone).chain(of_step).collect()
    }

    fn step_claims_hold(&self) -> bool {
        self.cases.iter().flat_map(|(_, claims)| claims).all(|claim| claim.holds)
    }

    /// `run` takes the plan's text, and gives its report.
    fn run(&self, endpoints: Endpoints, run: impl FnOnce(&str) -> Value) -> (Value, String) {
        let app = App::start(self.cases.iter().map(|(case, _)| *case).collect(), endpoints);
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("reply.json").display().to_string();
        let text = case::plan(&self.cases, &self.assertions, &app.url, &file);
        (run(&text), text)
    }

    fn on_local(&self) -> (Value, String) {
        let node = RUNTIME.block_on(assay::Node::start()).unwrap();
        self.run(node.endpoints(), |text| {
            let plan =
                Plan::from_yaml(text).unwrap_or_else(|error| panic!("{error:?} in:\n{text}"));
            serde_json::to_value(RUNTIME.block_on(node.run(&plan))).unwrap()
        })
    }

    fn on_node(&self, node: &TestNode, flags: &str) -> (Value, String) {
        let endpoints = Endpoints {
            grpc: node.0.grpc.to_string(),
            node: NODE,
            nodes: vec![(node.0.grpc.to_string(), NODE)],
            mirror: node.mirror(),
            mirror_grpc: None,
            rpc: Some(format!("http://{}", node.0.rpc)),
            chain_id: genesis::CHAIN_ID,
        };
        self.run(endpoints, |text| {
            let assay = Assay::plan(text).env("PATH", &std::env::var("PATH").unwrap());
            assay.on(flags).args("--max-hbar 1000").json().run().json()
        })
    }

    /// The verdict must be the right one for the right reason.
    #[track_caller]
    fn check(&self, (report, text): &(Value, String)) {
        let context = format!("{text}\n{}\n{}", report["errors"], report["notes"]);
        let holds: Vec<_> = self.assertions.iter().map(|claim| claim.holds).collect();
        let passes = self.step_claims_hold() && !holds.contains(&false);
        assert_eq!(report["verdict"], if passes { "passed" } else { "failed" }, "{context}");
        if self.step_claims_hold() {
            assert_eq!(column(&report["assertions"], "passed"), holds, "{context}");
        } else {
            let cause = report["errors"][0]["message"].as_str().unwrap();
            assert!(
                cause.contains("balance to change") || cause.contains("cannot capture"),
                "{context}"
            );
        }
    }
}

fn cases_of(way: Way, rng: &mut StdRng) -> Vec<Case> {
    Effect::ALL
        .into_iter()
        .filter_map(|effect| Case::new(way, effect, rng.gen_range(1..1000)))
        .collect()
}

fn trials() -> Vec<Trial> {
    let mut rng = StdRng::seed_from_u64(SEED);
    let mut trials = Vec::new();
    for way in Way::ALL {
        let cases = cases_of(way, &mut rng);
        trials.push(Trial::of_all(&cases));
        for case in cases {
            let false_claims = case.step_claims().into_iter().filter(|claim| !claim.holds);
            trials.extend(false_claims.map(|claim| Trial::of_step_claim(case, claim)));
        }
    }
    trials
}

#[test]
fn on_local_each_true_claim_passes_and_its_negation_fails() {
    let trials = trials();
    in_parallel(trials.len() as u64, 4, |position| {
        let trial = &trials[position as usize];
        trial.check(&trial.on_local());
    });
}

#[test]
fn on_a_node_each_true_claim_passes_and_its_negation_fails() {
    let trials = trials();
    in_parallel(trials.len() as u64, 8, |position| {
        let (trial, node) = (&trials[position as usize], TestNode::start());
        trial.check(&trial.on_node(&node, &node.flags()));
    });
}

/// Why no such claim can be made of something that comes about in that way.
fn why_not(kind: &str, way: Way) -> Option<&'static str> {
    let is_in_evm =
        matches!(way, Way::Contract | Way::ContractSchedule | Way::ContractTimer | Way::AppOverRpc);
    let is_printed =
        matches!(kind, "capture json" | "capture regex" | "capture file" | "capture header");
    match kind {
        "topicMessage" | "topicCount" | "topicChain" if is_in_evm => {
            Some("the EVM cannot reach a topic")
        }
        "transaction" if !way.is_a_program() => Some("it is for what a program sent"),
        _ if is_printed && !way.is_a_program() => Some("only a program prints"),
        "changes" | "capture created" | "capture event" if way == Way::ContractTimer => {
            Some("a `wait` takes neither")
        }
        "capture created" | "capture event" if way == Way::Schedule => {
            Some("a schedule's step takes no capture")
        }
        _ => None,
    }
}

#[test]
fn every_kind_of_claim_in_the_schema_meets_every_way() {
    let schema = Assay::new("schema").run().json();
    let keys = |value: &Value| {
        value["properties"].as_object().unwrap().keys().cloned().collect::<Vec<_>>()
    };
    let mut kinds = keys(&schema["definitions"]["assertion"]);
    let captures =
        keys(&schema["definitions"]["step"]["properties"]["capture"]["additionalProperties"]);
    kinds.extend(captures.iter().filter(|key| *key != "arg").map(|key| format!("capture {key}")));
    kinds.push("changes".to_owned());

    let trials = trials();
    for way in Way::ALL {
        let mut tried = BTreeSet::new();
        for trial in trials.iter().filter(|trial| trial.cases[0].0.way == way) {
            let of_steps = trial.cases.iter().flat_map(|(_, claims)| claims);
            tried
                .extend(of_steps.chain(&trial.assertions).map(|claim| (&*claim.kind, claim.holds)));
        }
        for kind in kinds.iter().filter(|kind| why_not(kind, way).is_none()) {
            let is_capture = kind.starts_with("capture");
            // Nothing that an outsider did is the run's to name. A capture's negation is an assertion on it.
            let needed: &[bool] = match way {
                Way::Outsider if is_capture || kind == "transaction" => &[false],
                _ if is_capture => &[true],
                _ => &[true, false],
            };
            for holds in needed {
                assert!(
                    tried.contains(&(kind, *holds)),
                    "add a {holds} `{kind}` by {way:?} to case.rs"
                );
            }
        }
    }
}

fn misleading(rng: &mut StdRng) -> Misleading {
    let lies = [
        Lie::GatewayNotFound,
        Lie::MirrorNotFound,
        Lie::Partial,
        Lie::Stale,
        Lie::Stale,
        Lie::Stale,
    ];
    // A run that cannot see its own transactions never gets as far as a claim.
    let share = |route: &str| if route.starts_with("transactions") { 0.15 } else { 0.7 };
    Misleading {
        lie: *lies.choose(rng).unwrap(),
        routes: ROUTES.into_iter().filter(|route| rng.gen_bool(share(route))).collect(),
        rate: *[1.0, 1.0, 0.5].choose(rng).unwrap(),
        lasts: rng.gen_bool(0.7).then(|| Duration::from_millis(rng.gen_range(200..1500))),
    }
}

#[test]
fn no_misleading_mirror_makes_a_verdict_wrong() {
    const RUNS: usize = 500;
    let mut rng = StdRng::seed_from_u64(SEED);
    let cases: Vec<_> = Way::ALL.into_iter().flat_map(|way| cases_of(way, &mut rng)).collect();
    let mut trials: Vec<_> = cases.into_iter().flat_map(Trial::each_alone).collect();
    trials.shuffle(&mut rng);

    // For each run: whether its fault passes, whether it met that, and whether it gave a verdict.
    let results = Mutex::new(Vec::new());
    in_parallel(trials.len().max(RUNS) as u64, 16, |seed| {
        let trial = &trials[seed as usize % trials.len()];
        let misleading = misleading(&mut StdRng::seed_from_u64(seed));
        let passes = misleading.lasts.is_some();
        let network = Misled::start(misleading.clone(), seed);
        let flags = format!("{} --timeout {}", network.flags, if passes { "20s" } else { "3s" });
        let (report, text) = trial.on_node(&network.node, &flags);
        let is_decided = report["verdict"] != "inconclusive";
        if is_decided {
            trial.check(&(report, format!("{misleading:?}\n{text}")));
        }
        results.lock().unwrap().push((passes, network.mirrors.lies() > 0, is_decided));
    });

    let results = results.into_inner().unwrap();
    let count = |wanted| results.iter().filter(|result| **result == wanted).count();
    let (right, undecided) = (count((true, true, true)), count((true, true, false)));
    let (right_for_good, undecided_for_good) =
        (count((false, true, true)), count((false, true, false)));
    let summary = format!(
        "of {} runs, a passing fault met {right} right and {undecided} inconclusive, and a lasting one {right_for_good} and {undecided_for_good}",
        results.len()
    );
    println!("{summary}");
    assert!(right >= 9 * undecided && right >= RUNS / 2 && undecided_for_good > 0, "{summary}");
}
