//! Mainnet is refused. Every address that could be dialled here is a mock on loopback: where
//! mainnet's own appear, no operator is set, so that a broken guard still contacts nothing.

use std::net::TcpListener;

use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::support::node::flags;
use crate::support::{Assay, RUNTIME, Run, example};

const REFUSED: &str = "mainnet is refused";

/// A port that notes whether anything connected.
struct Tripwire(TcpListener);

impl Tripwire {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    fn assert_untouched(&self) {
        assert!(self.0.accept().is_err(), "something connected");
    }
}

fn refused(assay: Assay) -> Run {
    assay.run().exits(2).says(REFUSED)
}

#[test]
fn it_is_refused_by_name_in_every_command() {
    let plan = example("quickstart");
    for command in [
        &format!("validate-scenario {plan}"),
        &format!("check {plan}"),
        "doctor",
        "sweep",
        "operator login",
    ] {
        for name in ["mainnet", "MAINNET", "hedera-mainnet"] {
            refused(Assay::new(command).args(&format!("--network {name}")));
        }
    }
}

#[test]
fn it_is_refused_in_a_recipe_and_in_the_environment_whatever_the_flags_say() {
    let recipe = |block: &str| {
        format!("{block}\n  actors: {{ a: }}\n  steps: [{{ actor: a, topicCreate: }}]")
    };
    refused(Assay::plan(&recipe("scenarios:\n  network: mainnet")).args("--network local"))
        .says("plan.yaml:2:12");
    refused(
        Assay::plan(&recipe("chainValidation: { network: mainnet }\nscenarios:"))
            .args("--network local"),
    );

    let wire = Tripwire::new();
    let custom = || {
        Assay::example("quickstart")
            .on(&flags(wire.address(), format!("http://{}", wire.address())))
    };
    refused(custom().env("HEDERA_NETWORK", "mainnet"));
    refused(custom().file(".env", "HEDERA_NETWORK=\"mainnet\" # live\r\n"));
    refused(custom().env("HARNESS_MIRROR_BASE_URL", &format!("http://{}/mainnet", wire.address())));
    wire.assert_untouched();
}

#[test]
fn it_is_refused_by_host_and_by_known_address() {
    let wire = Tripwire::new();
    let mirror = format!("http://{}", wire.address());
    for node in [
        "35.237.200.180:50211",
        "35.237.200.180:50211=0.0.3",
        "0x23.237.200.180:50211",
        "[::ffff:35.237.200.180]:50211",
        "node00.swirldslabs.com:443",
        &format!("{},35.237.200.180:50211=0.0.4", wire.address()),
    ] {
        refused(Assay::example("quickstart").args(&flags(node, &mirror)));
    }
    for mirror in [
        "https://mainnet-public.mirrornode.hedera.com",
        "https://MAINNET.mirrornode.hedera.com/api/v1",
    ] {
        refused(Assay::example("quickstart").args(&flags(wire.address(), mirror)));
    }
    wire.assert_untouched();
}

#[test]
fn it_is_refused_on_the_mirrors_word_before_the_node_is_dialled() {
    let book = |host: &str| json!({ "nodes": [{ "node_account_id": "0.0.3", "service_endpoints": [{ "ip_address_v4": host, "port": 50211 }] }] });
    let results =
        |chain_id: Value| json!({ "results": [{ "chain_id": null }, { "chain_id": chain_id }] });
    for (book, results) in [
        (book("35.237.200.180"), results(Value::Null)),
        (book("127.0.0.1"), results("0x127".into())),
    ] {
        let (wire, mirror) = (Tripwire::new(), RUNTIME.block_on(MockServer::start()));
        for (route, body) in
            [("/api/v1/network/nodes", book), ("/api/v1/contracts/results", results)]
        {
            RUNTIME.block_on(
                Mock::given(path(route))
                    .respond_with(ResponseTemplate::new(200).set_body_json(body))
                    .mount(&mirror),
            );
        }
        for command in [Assay::example("quickstart"), Assay::new("doctor"), Assay::new("sweep")] {
            refused(command.on(&flags(wire.address(), mirror.uri())));
        }
        wire.assert_untouched();
    }
}

#[test]
fn one_of_node_and_mirror_alone_is_refused() {
    let wire = Tripwire::new();
    let (node, mirror) =
        (format!("--node {}", wire.address()), format!("--mirror http://{}", wire.address()));
    for half in [&node, &mirror, &format!("--network custom {node}"), "--network custom"] {
        Assay::example("quickstart").on(half).run().exits(2).says("needs both --node and --mirror");
    }
    Assay::example("quickstart")
        .args(&format!("--network testnet {mirror}"))
        .run()
        .exits(2)
        .says("testnet takes no --node or --mirror");
    let paired = Assay::example("quickstart")
        .args("--network testnet")
        .env("HARNESS_MIRROR_BASE_URL", &format!("http://{}", wire.address()));
    paired.run().exits(2).says("no --node goes with it");
    wire.assert_untouched();
}
