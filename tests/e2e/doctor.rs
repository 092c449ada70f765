//! `assay doctor`, and the operator's key in each form that people have it in.

use std::time::{Duration, SystemTime};

use assay_ledger::Curve;
use hiero_sdk::PrivateKey;
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::support::command::{column, development_account, operator};
use crate::support::node::{flags, get};
use crate::support::{Assay, RUNTIME, TestNode, example};

#[test]
fn it_passes_on_both_backends_and_spends_nothing() {
    Assay::new("doctor").arg(example("quickstart")).run().exits(0).says("none is needed");
    let node = TestNode::start();
    let report = Assay::new("doctor")
        .arg(example("quickstart"))
        .on(&node.flags())
        .json()
        .run()
        .exits(0)
        .json();
    let names = [
        "plan", "network", "operator", "mirror", "node", "account", "clock", "key", "balance",
        "unswept",
    ];
    assert_eq!(column(&report["checks"], "name"), names);
    assert!(node.records().is_empty());
}

#[test]
fn a_key_of_either_curve_works_as_der_or_hex_or_0x_hex() {
    let node = TestNode::start();
    for account in [1002, 1012, 1022].map(development_account) {
        let raw = account.private_key_hex();
        let key = if account.curve() == Curve::Ecdsa {
            PrivateKey::from_str_ecdsa(raw)
        } else {
            PrivateKey::from_str_ed25519(raw)
        };
        for form in
            [key.unwrap().to_string_der(), raw.to_owned(), format!(" 0x{}\n", raw.to_uppercase())]
        {
            let with_key = |assay: Assay| {
                assay.args(&node.flags()).with_operator(account).env("HEDERA_OPERATOR_KEY", &form)
            };
            with_key(Assay::new("doctor")).run().exits(0).says(&format!(
                "{} key of {}",
                account.curve(),
                account.id
            ));
            with_key(Assay::example("minutes")).run().exits(0);
        }
    }
}

#[test]
fn the_environment_beats_dotenv_which_may_hold_other_tools_lines() {
    let (node, key) = (TestNode::start(), operator().private_key_hex());
    let dotenv = format!(
        "\u{feff}PHRASE=two words\r\nexport HEDERA_OPERATOR_ID = 0.0.1002\r\nHEDERA_OPERATOR_KEY=\"0x{key}\" # mine\r\n"
    );
    let doctor = || Assay::new("doctor").args(&node.flags()).file(".env", &dotenv);
    doctor().env("HEDERA_OPERATOR_KEY", "").run().exits(0).says("0.0.1002, from .env");
    doctor()
        .with_operator(development_account(1003))
        .run()
        .exits(0)
        .says("0.0.1003, from the environment");
}

#[test]
fn each_failure_names_its_fix() {
    let node = TestNode::start();
    let doctor = || Assay::new("doctor --timeout 1s").on(&node.flags());
    Assay::new("doctor")
        .args(&node.flags())
        .run()
        .exits(2)
        .says("fix: set HEDERA_OPERATOR_ID and HEDERA_OPERATOR_KEY")
        .says("✓ node");
    doctor()
        .env("HEDERA_OPERATOR_KEY", "hunter2")
        .run()
        .exits(2)
        .says("fix: give an ECDSA or Ed25519")
        .never_says("hunter2");
    doctor()
        .env("HEDERA_OPERATOR_ID", "0.0.1003")
        .run()
        .exits(2)
        .says("cannot sign for 0.0.1003")
        .says("fix: use the private key");
    doctor()
        .env("HEDERA_OPERATOR_ID", "0.0.77777")
        .run()
        .exits(2)
        .says("fix: use an account of this network");
    doctor()
        .arg("p.yaml")
        .file("p.yaml", "actor: {}")
        .run()
        .exits(2)
        .says("did you mean `actors`?");
    let dear = "actors: { a: { fundHbar: 10000 } }\nsteps: [{ actor: a, topicCreate: }]";
    doctor()
        .args("p.yaml --max-hbar 99999")
        .file("p.yaml", dear)
        .run()
        .exits(2)
        .says("fix: send the operator");

    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = silent.local_addr().unwrap();
    Assay::new("doctor --timeout 1s")
        .on(&flags(silent, node.mirror()))
        .run()
        .exits(3)
        .says("fix: check the node's address");
    Assay::new("doctor --timeout 1s")
        .on(&flags(node.0.grpc, format!("http://{silent}")))
        .run()
        .exits(3)
        .says("fix: check the mirror's URL");
}

#[test]
fn a_skewed_clock_is_found() {
    let (node, mirror) = (TestNode::start(), RUNTIME.block_on(MockServer::start()));
    let date = httpdate::fmt_http_date(SystemTime::now() - Duration::from_secs(300));
    for route in ["network/nodes", "network/exchangerate", "contracts/results", "accounts/0.0.1002"]
    {
        let route = format!("/api/v1/{route}");
        let reply = ResponseTemplate::new(200)
            .insert_header("date", &date)
            .set_body_json(get(&format!("{}{route}", node.mirror())).2);
        RUNTIME.block_on(Mock::given(path(route)).respond_with(reply).mount(&mirror));
    }
    Assay::new("doctor")
        .on(&flags(node.0.grpc, mirror.uri()))
        .run()
        .exits(3)
        .says("s ahead of the mirror's")
        .says("fix: set the clock");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only on Linux can the keyring be taken away")]
fn without_a_keyring_login_says_so_and_writes_no_file() {
    let answers = format!("0.0.1002\n{}\n", operator().private_key_hex());
    let operator = |action: &str| Assay::new("operator").args(action);
    operator("login")
        .stdin(&answers)
        .run()
        .exits(3)
        .says("no system keyring")
        .says("set HEDERA_OPERATOR_ID and HEDERA_OPERATOR_KEY");
    operator("status").run().exits(2).says("no system keyring");
    operator("status")
        .with_operator(development_account(1003))
        .run()
        .exits(0)
        .says("0.0.1003, from the environment");
}
