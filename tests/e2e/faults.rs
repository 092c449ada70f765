//! Seeded runs over a network that fails in every way that we know of.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use assay::runner::Options;
use assay_ledger::Status;
use assay_local::LocalLedger;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use crate::support::proxy::{Fault, Proxy, Traffic};
use crate::support::random_plan::{generate, play};
use crate::support::{Assay, TestNode, in_parallel};

const RUNS: u64 = 200;

fn chaos(seed: u64) -> impl FnMut(Traffic) -> Option<Fault> + Send {
    let mut rng = StdRng::seed_from_u64(seed);
    let (rate, caches) = (*[0.05, 0.1, 0.2, 0.45].choose(&mut rng).unwrap(), rng.gen_bool(0.5));
    move |traffic| {
        let delay = Fault::Delay(Duration::from_millis(rng.gen_range(10..1200)));
        let lost = [Fault::DropRequest, Fault::DropReply, delay];
        let busy = Fault::Precheck(Status::Busy);
        let particular: &[Fault] = match traffic {
            Traffic::Bytes => return rng.gen_bool(rate / 8.0).then_some(Fault::Reset),
            Traffic::Transaction(_) => {
                &[Fault::ErrorAfter, Fault::Twice, busy, busy, Fault::ThrottleAtConsensus]
            }
            Traffic::Query(_) => &[
                Fault::ErrorAfter,
                Fault::ErrorAfter,
                busy,
                busy,
                Fault::Precheck(Status::ReceiptNotFound),
            ],
            Traffic::Mirror(_) => &[
                Fault::Http(429, Some(1)),
                Fault::Http(429, None),
                Fault::Http(502, None),
                Fault::Http(503, None),
                Fault::Truncate,
            ],
        };
        let fault = *[&lost, particular].concat().choose(&mut rng).unwrap();
        rng.gen_bool(rate)
            .then_some(fault)
            .or((caches && matches!(traffic, Traffic::Mirror(_))).then_some(Fault::Cache))
    }
}

#[test]
fn no_fault_makes_a_verdict_wrong_or_applies_a_step_twice_or_loses_funds() {
    let (right, inconclusive) = (AtomicU64::new(0), AtomicU64::new(0));
    in_parallel(RUNS, 32, |seed| {
        let text = generate(5000 + seed, 8);
        let (truth, _) = play(&text, &LocalLedger::default(), &Options::default());
        let node = TestNode::delayed(30, seed % 4 * 100);
        let proxy = Proxy::start(&node, chaos(seed));
        let report = Assay::plan(&text).on(&proxy.flags).args("--timeout 3s").json().run().json();
        let context = format!("seed {seed}:\n{text}\n{report}");
        match report["verdict"].as_str().unwrap() {
            "inconclusive" => inconclusive.fetch_add(1, Ordering::Relaxed),
            verdict if verdict == truth.word() => right.fetch_add(1, Ordering::Relaxed),
            verdict => panic!("{verdict}, but it should be {truth:?}; {context}"),
        };

        proxy.drain();
        Assay::new("sweep --older-than 0s").on(&node.flags()).run().exits(0);
        let mut applied: HashMap<String, u32> = HashMap::new();
        for record in node
            .records()
            .into_iter()
            .filter(|record| record.status != Status::DuplicateTransaction)
        {
            *applied.entry(record.memo).or_default() += 1;
        }
        assert!(
            applied.iter().all(|(memo, times)| !memo.starts_with("step") || *times == 1),
            "{applied:?}; {context}"
        );
        assert!(
            applied.iter().all(|(memo, times)| !memo.contains("run=") || *times <= 4),
            "{applied:?}; {context}"
        );
        node.assert_down_by_fees_alone(&context);
    });
    let (right, inconclusive) = (right.into_inner(), inconclusive.into_inner());
    println!("{right} right, {inconclusive} inconclusive");
    assert!(
        right >= RUNS / 4 && inconclusive > 0,
        "the faults are too many or too few: {right} right, {inconclusive} inconclusive"
    );
}
