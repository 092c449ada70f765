//! No private key shows anywhere. Every run in this suite is scanned for the operator's key and for
//! files; these add the actors' keys, and the places where a key gets pasted by mistake.

use assay_ledger::Curve;
use base64::Engine;

use crate::support::command::{actor_secret, holds_secret, operator};
use crate::support::proxy::{Fault, Proxy, Traffic};
use crate::support::{Assay, TestNode};

#[test]
fn the_scan_finds_a_key_in_each_encoding() {
    let secret = hex::decode(operator().private_key_hex()).unwrap();
    let der = hiero_sdk::PrivateKey::from_bytes_ecdsa(&secret).unwrap().to_bytes_der();
    let base64 = base64::engine::general_purpose::STANDARD;
    for text in [
        hex::encode(&der),
        hex::encode_upper(&secret),
        base64.encode(&der),
        base64.encode(&secret),
        format!("{secret:?}"),
    ] {
        assert!(holds_secret(text.as_bytes(), &secret), "{text}");
    }
}

#[test]
fn no_actors_key_is_in_any_report_or_on_the_ledger() {
    let node = TestNode::start();
    let broken = Proxy::start(&node, |it| {
        matches!(it, Traffic::Transaction(body) if body.memo == "invoice 17")
            .then_some(Fault::DropRequest)
    });
    let mut output = String::new();
    for format in ["--format text", "--format json"] {
        for flags in
            [node.flags(), node.flags() + " --keep-actors", broken.flags.clone() + " --timeout 2s"]
        {
            output += &Assay::example("shared-treasury").on(&flags).args(format).run().text();
        }
        for command in ["doctor", "sweep --dry-run", "sweep --older-than 0s"] {
            output += &Assay::new(command).on(&node.flags()).args(format).run().exits(0).text();
        }
    }
    output += &format!("{:?}", node.records());
    assert_eq!(node.runs().len(), 6);
    for run in node.runs() {
        for (index, curve) in
            (0..run.keys).flat_map(|index| [(index, Curve::Ecdsa), (index, Curve::Ed25519)])
        {
            assert!(!holds_secret(
                output.as_bytes(),
                &actor_secret(operator(), run.run, index, curve)
            ));
        }
    }
}

#[test]
fn a_key_pasted_in_the_wrong_place_is_not_repeated() {
    let (node, key) = (TestNode::start(), operator().private_key_hex());
    let recipe = format!(
        "scenarios:\n  operator: {{ privateKeyEnv: {key} }}\n  actors: {{ a: }}\n  steps: [{{ actor: a, topicCreate: }}]"
    );
    let in_step =
        |field: &str| Assay::plan(&format!("actors: {{ a: }}\nsteps: [{{ actor: a, {field} }}]"));
    for format in ["--format text", "--format json"] {
        let mistakes = [
            Assay::example("quickstart").on(&node.flags()).env("HEDERA_OPERATOR_ID", key),
            Assay::example("quickstart").on(&node.flags()).env("HEDERA_OPERATOR_KEY", &key[1..]),
            Assay::example("quickstart")
                .args(&node.flags())
                .file(".env", format!("HEDERA_OPERATOR_KEY=\"{key}\n")),
            Assay::example("quickstart").args(&format!("--timeout {key}")),
            Assay::example("quickstart").args(&format!("--network 0x{key}")),
            Assay::new("validate-scenario").arg(key),
            Assay::new("validate-scenario .env")
                .file(".env", format!("HEDERA_OPERATOR_KEY={key}\n")),
            Assay::new("doctor").args(&format!("--node {key} --mirror {key}")),
            Assay::plan(&recipe).args(&node.flags()),
            Assay::plan(&format!(
                "actors: {{ a: {{ key: {key} }} }}\nsteps: [{{ actor: a, topicCreate: }}]"
            )),
            in_step(&format!("transferHbar: {{ to: 0x{key}, hbar: 1 }}")),
        ];
        mistakes.into_iter().for_each(|mistake| _ = mistake.args(format).run().exits(2));
    }
}
