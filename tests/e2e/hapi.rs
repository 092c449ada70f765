//! The node's gRPC face: real signatures, and which status wins.

use assay_ledger::proto::query::Query;
use assay_ledger::proto::response::Response;
use assay_ledger::{AccountId, Hbar, Status, proto};
use assay_node::Config;

use crate::support::command::{development_account, operator};
use crate::support::hapi::{body, signed, transfer};
use crate::support::{Assay, NodeProcess, RUNTIME, TestNode};

/// Starts with everything wrong, and mends one thing at a time.
#[test]
fn precheck_refuses_in_the_consensus_nodes_order() {
    let (node, payer) = (TestNode::start(), operator());
    let good = body(transfer(payer.id, AccountId(1003), Hbar::whole(20_000)), payer);
    let starting = |seconds: i64| {
        let mut id = good.transaction_id.clone().unwrap();
        id.transaction_valid_start.as_mut().unwrap().seconds += seconds;
        Some(id)
    };
    let mut draft = proto::TransactionBody {
        transaction_id: None,
        memo: "m".repeat(7000),
        node_account_id: Some(AccountId(4).to_proto()),
        transaction_valid_duration: Some(proto::Duration { seconds: 181 }),
        transaction_fee: 1,
        data: body(transfer(payer.id, payer.id, Hbar(1)), payer).data,
        ..good.clone()
    };
    let mut signers = vec![development_account(1003); 2];
    macro_rules! then {
        ($status:ident, $mend:expr) => {
            assert_eq!(node.send(&signed(&draft, &signers)), Status::$status);
            $mend;
        };
    }
    then!(TransactionOversize, draft.memo.truncate(101));
    then!(KeyPrefixMismatch, signers.pop());
    then!(InvalidTransactionId, draft.transaction_id = starting(-55));
    then!(MemoTooLong, draft.memo.clear());
    then!(InvalidNodeAccount, draft.node_account_id = good.node_account_id.clone());
    then!(
        InvalidTransactionDuration,
        draft.transaction_valid_duration = good.transaction_valid_duration
    );
    then!(TransactionExpired, draft.transaction_id = starting(600));
    then!(InvalidTransactionStart, draft.transaction_id = starting(0));
    then!(AccountRepeatedInAccountAmounts, draft.data = good.data.clone());
    then!(InvalidSignature, signers = vec![payer]);
    then!(InsufficientTxFee, draft.transaction_fee = good.transaction_fee);
    then!(
        InsufficientPayerBalance,
        draft.data = body(transfer(payer.id, AccountId(1003), Hbar(1)), payer).data
    );
    assert!(node.records().is_empty(), "a refusal leaves no record");
    let mended = signed(&draft, &signers);
    assert_eq!(
        [node.send(&mended), node.send(&mended)],
        [Status::Success, Status::DuplicateTransaction]
    );
    assert_eq!(node.fees(), Hbar(83_333));
}

#[test]
fn a_signature_must_be_of_this_body_by_this_key() {
    let node = TestNode::start();
    for (payer, sender) in
        [(1002, 1022), (1022, 1002)].map(|(a, b)| (development_account(a), development_account(b)))
    {
        let draft = || body(transfer(sender.id, payer.id, Hbar(1)), payer);
        let forged = |position: usize| {
            let (mut forged, other) =
                (signed(&draft(), &[payer, sender]), signed(&draft(), &[payer, sender]));
            forged.sig_map.as_mut().unwrap().sig_pair[position] =
                other.sig_map.unwrap().sig_pair[position].clone();
            forged
        };
        let before = node.records().len();
        assert_eq!(
            (node.send(&forged(0)), node.records().len()),
            (Status::InvalidSignature, before)
        );
        assert_eq!(
            (node.send(&forged(1)), node.records().len()),
            (Status::InvalidSignature, before + 1)
        );
        assert_eq!(node.send(&signed(&draft(), &[payer, sender])), Status::Success);
    }
}

#[test]
fn like_testnet_it_throttles_creations_and_has_no_balance_query() {
    for (testnet_limits, expected) in [(false, Status::Ok), (true, Status::Busy)] {
        let node = TestNode::with(&Config { testnet_limits, ..Config::default() });
        let source = proto::crypto_get_account_balance_query::BalanceSource::AccountId(
            AccountId(3).to_proto(),
        );
        let query = Query::CryptogetAccountBalance(proto::CryptoGetAccountBalanceQuery {
            header: None,
            balance_source: Some(source),
        });
        let reply = RUNTIME
            .block_on(node.client().crypto_get_balance(proto::Query { query: Some(query) }))
            .unwrap();
        let Some(Response::CryptogetAccountBalance(reply)) = reply.into_inner().response else {
            panic!("another kind of reply")
        };
        assert_eq!(reply.header.unwrap().node_transaction_precheck_code(), expected);

        let mut create = hiero_sdk::AccountCreateTransaction::new();
        create.set_key_without_alias(hiero_sdk::PrivateKey::generate_ed25519().public_key());
        let statuses: Vec<_> = (0..90)
            .map(|_| node.send(&signed(&body(create.clone(), operator()), &[operator()])))
            .collect();
        assert_eq!(statuses[..30], [Status::Success; 30]);
        assert_eq!(statuses.contains(&Status::Busy), testnet_limits);
    }
}

#[test]
fn the_banner_lists_the_accounts_and_a_taken_port_names_its_flag() {
    let node = NodeProcess::start("");
    assert_eq!(node.banner.lines().filter(|line| line.starts_with("  0.0.10")).count(), 30);
    let port = node.grpc.rsplit_once(':').unwrap().1;
    Assay::new(&format!("node --grpc-port {port} --mirror-port 0"))
        .run()
        .exits(3)
        .says("--grpc-port");
}

#[test]
fn the_plan_command_on_the_nodes_page_passes_as_it_is_written() {
    let blocks = crate::docs::blocks("sh");
    let script = blocks.iter().find(|block| block.contains("--node 127.0.0.1:50211")).unwrap();
    let node = TestNode::start();
    let script = script
        .replace("127.0.0.1:50211", &node.0.grpc.to_string())
        .replace("127.0.0.1:5551", &node.0.mirror.to_string())
        .replace("assay ", concat!(env!("CARGO_BIN_EXE_assay"), " "));
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-ec", &script]).env_clear().current_dir(crate::support::root());
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
