//! `--state` and `--dump-state`.

use std::path::Path;
use std::time::Duration;

use assay_chain::Chain;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::support::rpc::{address_of, number, request, sender};
use crate::support::{
    Assay, NodeProcess, assert_conserved, files_in, in_parallel, root, wait_until,
};

const FIRST_FORMAT: &str = "tests/states/version-1.json";

fn node_on(flag: &str, file: &Path) -> NodeProcess {
    NodeProcess::start(&format!("--block-time 0 {flag} {}", file.display()))
}

/// All that the mirror lists, and the newest block.
fn everything(node: &NodeProcess) -> Vec<Value> {
    let mut pages =
        vec![node.rpc.head(), node.rpc.ask("eth_getLogs", json!([{ "fromBlock": "0x0" }]))];
    for list in [
        "transactions",
        "accounts",
        "tokens",
        "schedules",
        "contracts",
        "contracts/results",
        "blocks",
    ] {
        let mut next = Some(format!("/{list}?limit=100"));
        while let Some(path) = next {
            let mut page = node.read(&path);
            next = page["links"]["next"].as_str().map(|link| link.replace("/api/v1", ""));
            pages.push(page[list.rsplit('/').next().unwrap()].take());
        }
    }
    pages
}

#[test]
fn a_chain_with_every_kind_of_entity_comes_back_whole_and_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let (file, copy) = (folder.path().join("chain.json"), folder.path().join("copy.json"));
    let node = NodeProcess::start(&format!(
        "--block-time 0 --state {} --dump-state {}",
        file.display(),
        copy.display()
    ));
    let plans = ["plans", "tests/plans/passing"].map(|folder| files_in(folder, "yaml")).concat();
    plans
        .iter()
        .fold(Assay::new("validate-scenario --keep-actors --max-hbar 1000"), Assay::arg)
        .on(&node.flags())
        .run()
        .exits(0);
    let probe = node.rpc.deploy_probe();
    node.rpc.write(&probe, "store", &["5"]);
    let before = everything(&node);
    Assay::new("node --port 0 --state").arg(&file).run().exits(3).says("another node is using it");
    assert_eq!(node.interrupt(), Some(0));
    assert_eq!(std::fs::read(&file).unwrap(), std::fs::read(&copy).unwrap());
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 2);

    let node = node_on("--state", &file);
    assert!(everything(&node) == before);
    assert_eq!(number(&node.rpc.read(&probe, "slots", &["5"], "latest".into())), 6);
    node.rpc.create_token(&probe);
    Assay::example("quickstart").on(&node.flags()).run().exits(0);
}

/// The file stands for those that users keep, so it is never written again.
#[test]
fn a_file_of_the_first_format_opens_whole() {
    let bytes = std::fs::read(root().join(FIRST_FORMAT)).unwrap();
    let (chain, mut again) = (Chain::read(&bytes).unwrap(), Vec::new());
    assert_conserved(&chain, FIRST_FORMAT);
    chain.write(&mut again).unwrap();
    let [stored, again] = [bytes, again]
        .map(|bytes| serde_json::from_slice::<Value>(&bytes).unwrap()["chain"].take());
    assert!(stored == again);
}

#[test]
fn a_damaged_newer_or_foreign_file_is_refused_and_left_as_it_is() {
    let good = std::fs::read_to_string(root().join(FIRST_FORMAT)).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("chain.json");
    for (text, words) in [
        (good[..good.len() / 2].to_owned(), "damaged"),
        (String::new(), "damaged"),
        (good.replacen("SUCCESS", "UNKNOWN", 1), "checksum"),
        (good.replacen("\"version\":1", "\"version\":2", 1), "upgrade assay"),
        ("{ \"name\": \"my-app\" }".to_owned(), "not a state file"),
    ] {
        std::fs::write(&file, &text).unwrap();
        Assay::new("node --port 0 --state")
            .arg(&file)
            .run()
            .exits(2)
            .says(words)
            .says("chain.json");
        assert!(std::fs::read_to_string(&file).unwrap() == text);
    }
    Assay::new("node --port 0 --state nowhere/chain.json")
        .run()
        .exits(2)
        .says("folder that exists");
}

#[test]
fn a_crash_costs_only_the_last_moments() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("chain.json");
    let node = node_on("--state", &file);
    let hash = node.rpc.send(json!({ "to": address_of(1013) }))["transactionHash"].take();
    wait_until("it is saved", || {
        std::fs::read_to_string(&file).is_ok_and(|it| it.contains(hash.as_str().unwrap()))
    });
    drop(node);
    assert_eq!(
        node_on("--state", &file).rpc.ask("eth_getTransactionReceipt", json!([hash]))["status"],
        "0x1"
    );
}

#[test]
fn fifty_kills_during_writes_each_leave_a_file_that_loads() {
    in_parallel(2, 2, |seed| {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(seed));
        let (file, draft) =
            (folder.path().join("chain.json"), folder.path().join(".chain.json.tmp"));
        std::fs::copy(root().join(FIRST_FORMAT), &file).unwrap();
        let (mut caught, mut nonce) = (0, 0);
        while caught < 25 {
            _ = std::fs::remove_file(&draft);
            let node = node_on("--state", &file);
            let now = number(&node.rpc.ask("eth_getTransactionCount", json!([sender(), "latest"])));
            assert!(now >= std::mem::replace(&mut nonce, now));
            let send = request(
                "eth_sendTransaction",
                json!([{ "from": sender(), "to": address_of(1013) }]),
            );
            let rpc = node.rpc.clone();
            let writer = std::thread::spawn(move || {
                while rpc.post(send.to_string()).is_some() {
                    std::thread::sleep(Duration::from_millis(20));
                }
            });
            wait_until("a save begins", || draft.exists());
            std::thread::sleep(Duration::from_micros(rng.gen_range(0..30_000)));
            drop(node);
            caught += usize::from(draft.exists());
            writer.join().unwrap();
        }
        assert_conserved(
            &Chain::read(&std::fs::read(&file).unwrap()).unwrap(),
            "after the last kill",
        );
    });
}
