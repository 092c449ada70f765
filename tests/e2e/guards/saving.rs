//! A state file has all that the node confirmed, and saving it harms no other file.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::sync::Mutex;

use assay_chain::Chain;
use assay_ledger::proto::crypto_service_client::CryptoServiceClient;
use assay_ledger::{AccountId, Hbar, Status, proto};
use nix::sys::signal::Signal;
use prost::Message;
use serde_json::{Value, json};

use crate::support::command::operator;
use crate::support::hapi::{body, signed, transfer};
use crate::support::rpc::{address_of, request, sender};
use crate::support::{Assay, NodeProcess, RUNTIME, TestNode, wait_until};

const PLAN: &str = "actors: { ann: }\nsteps: [wait: 0s]\n";

fn saved(file: &Path) -> Chain {
    Chain::read(&fs::read(file).unwrap()).unwrap()
}

fn mode(file: &Path) -> u32 {
    fs::metadata(file).unwrap().permissions().mode() & 0o777
}

#[test]
fn all_that_was_accepted_or_confirmed_is_saved_at_sigterm() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("chain.json");
    let node = NodeProcess::start(&format!("--consensus-delay 200ms --state {}", file.display()));
    let address = format!("http://{}", node.grpc);
    let mut client = RUNTIME.block_on(CryptoServiceClient::connect(address)).unwrap();
    let accepted = Mutex::new(0);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            loop {
                let body = body(transfer(operator().id, AccountId(1003), Hbar(1)), operator());
                let signed_transaction_bytes = signed(&body, &[operator()]).encode_to_vec();
                let wire = proto::Transaction { signed_transaction_bytes, ..Default::default() };
                match RUNTIME.block_on(client.crypto_transfer(wire)) {
                    Ok(reply) if reply.get_ref().node_transaction_precheck_code() == Status::Ok => {
                        *accepted.lock().unwrap() += 1;
                    }
                    _ => return,
                }
            }
        });
        wait_until("it is under load", || *accepted.lock().unwrap() >= 48);
        assert_eq!(node.stop(Signal::SIGTERM), Some(0));
    });
    assert!(saved(&file).history().all().count() >= accepted.into_inner().unwrap());
}

#[test]
fn a_connection_that_outlives_the_node_changes_nothing() {
    let node = TestNode::start();
    // An HTTP client's pool may drop the connection, so the test holds its own.
    let mut connection = TcpStream::connect(node.0.rpc).unwrap();
    let mut ask = |method: &str, params: Value| -> Value {
        let body = request(method, params).to_string();
        let head = "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json";
        write!(connection, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        let mut reply = BufReader::new(&connection);
        reply.by_ref().lines().find(|line| line.as_ref().unwrap().is_empty());
        serde_json::Deserializer::from_reader(reply).into_iter().next().unwrap().unwrap()
    };
    let snapshot = ask("evm_snapshot", json!([]))["result"].take();
    node.rpc().send(json!({ "to": address_of(1013) }));
    RUNTIME.block_on(node.0.close());
    let last_saved = node.0.revision().0;
    let refused = ask("anvil_setBalance", json!([sender(), "0x0"]));
    assert_eq!(refused["error"]["code"], -32000);
    assert!(refused["error"]["message"].as_str().unwrap().contains("stopping"));
    ask("evm_revert", json!([snapshot]));
    assert_eq!(node.0.revision().0, last_saved);
}

#[test]
fn a_dump_replaces_only_a_chain_or_an_empty_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("plan.yaml");
    for text in [PLAN, r#"{ "name": "my-app" }"#] {
        fs::write(&file, text).unwrap();
        let run = Assay::new("node --port 0 --dump-state").arg(&file).run();
        run.exits(2).says("plan.yaml: it is not a state file").says("left as it is");
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
    }
    fs::write(&file, "").unwrap();
    for chain_id in [7, 8] {
        let flags = format!("--chain-id {chain_id} --dump-state {}", file.display());
        assert_eq!(NodeProcess::start(&flags).interrupt(), Some(0));
        assert_eq!(saved(&file).state().chain_id, chain_id);
    }
    fs::set_permissions(&file, Permissions::from_mode(0o444)).unwrap();
    Assay::new("node --port 0 --state").arg(&file).run().exits(2).says("it is read-only");
}

#[test]
fn a_save_keeps_modes_and_links_and_follows_none_of_its_own_names() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let flags =
        format!("--state {} --dump-state {}", at("chain.json").display(), at("link").display());
    symlink("copy.json", at("link")).unwrap();
    assert_eq!(NodeProcess::start(&flags).interrupt(), Some(0));

    fs::write(at("plan.yaml"), PLAN).unwrap();
    symlink("plan.yaml", at(".chain.json.tmp")).unwrap();
    symlink("plan.yaml", at(".chain.json.lock")).unwrap();
    fs::set_permissions(at("chain.json"), Permissions::from_mode(0o600)).unwrap();
    fs::set_permissions(at("copy.json"), Permissions::from_mode(0o660)).unwrap();
    let node = NodeProcess::start(&flags);
    node.rpc.send(json!({ "to": address_of(1013) }));
    assert_eq!(node.interrupt(), Some(0));
    for (name, expected) in [("chain.json", 0o600), ("copy.json", 0o660)] {
        assert_eq!(mode(&at(name)), expected);
        assert_eq!(saved(&at(name)).history().all().count(), 1);
    }
    assert!(at("link").is_symlink());
    assert_eq!(fs::read_to_string(at("plan.yaml")).unwrap(), PLAN);
}
