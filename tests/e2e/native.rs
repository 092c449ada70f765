//! The chain's clock, the node's ports, and what a run on a real network does about schedules, NFTs and fees.

use std::time::Duration;

use assay_chain::state::ALL;
use assay_ledger::*;
use hiero_sdk::{
    Client, CustomFee, CustomFixedFee, FixedFeeData, PrivateKey, RoyaltyFeeData,
    TokenCreateTransaction, TokenMintTransaction, TokenType, TopicCreateTransaction,
    TransferTransaction,
};

use crate::support::command::{development_account, operator};
use crate::support::hapi::transfer;
use crate::support::{Assay, RUNTIME, TestNode};

const VESTING: &str = "
actors: { fund: { fundHbar: 5 }, founder: { fundHbar: 0 } }
steps:
  - id: cliff
    actor: fund
    scheduleCreate: { step: { actor: fund, transferHbar: { to: founder, hbar: 5 } }, expiresIn: 30d, waitForExpiry: true }
  - wait: 29d
  - assert: [schedule: { schedule: cliff, executed: false }]
  - wait: 24h
  - { actor: founder, transferHbar: { to: fund, hbar: 1 } }
assert:
  - accountHbar: { actor: founder, equals: 4 }
";

#[test]
fn a_wait_moves_the_local_clock_and_a_long_one_is_refused_on_a_real_network() {
    Assay::plan(VESTING).run().exits(0).says("29d goes by");
    let node = TestNode::start();
    Assay::plan(VESTING)
        .on(&node.flags())
        .run()
        .exits(2)
        .says("is at most 10m")
        .says("plan.yaml:7:11");
    Assay::new("check plan.yaml --network testnet").file("plan.yaml", VESTING).run().exits(2);
    assert!(node.records().is_empty());
}

#[test]
fn an_sdk_on_wall_clock_time_goes_on_working_after_the_clock_is_moved() {
    let (node, month) = (TestNode::start(), Duration::from_secs(30 * 86_400));
    node.0.advance_clock(month);
    RUNTIME.block_on(async {
        let client =
            Client::for_network([(node.0.grpc.to_string(), AccountId(3).into())].into()).unwrap();
        client.set_operator(
            operator().id.into(),
            PrivateKey::from_str_ecdsa(operator().private_key_hex()).unwrap(),
        );
        let sent =
            transfer(operator().id, AccountId(1003), Hbar(1)).execute(&client).await.unwrap();
        let record = sent.get_record(&client).await.unwrap();
        assert!(
            record.consensus_timestamp
                > std::time::SystemTime::now() + month - Duration::from_secs(60)
        );
    });
    for name in ["quickstart", "scheduled-payout"] {
        Assay::example(name).on(&node.flags()).run().exits(0);
    }
}

#[test]
fn the_sweep_deletes_a_schedule_that_would_pay_an_actor_afterwards() {
    let plan = "actors: { a: }
steps:
  - { actor: a, tokenCreate: { name: T, symbol: T } }
  - { actor: a, scheduleCreate: { step: { actor: operator, transferHbar: { to: a, hbar: 9 } }, expiresIn: 1h, waitForExpiry: true } }";
    let node = TestNode::start();
    Assay::plan(plan).on(&node.flags()).run().exits(0);
    node.0.advance_clock(Duration::from_secs(7200));
    node.assert_down_by_fees_alone("after the schedule's time");
}

#[test]
fn actors_that_changed_their_keys_are_recovered_from_the_operator_key_alone() {
    let plan = "actors: { a: , b: , c: }
steps:
  - { actor: a, accountUpdate: { key: ed25519 } }
  - { actor: a, accountUpdate: { key: ecdsa } }
  - { actor: b, accountUpdate: { key: { threshold: 2, of: [a, c, operator] } } }
  - { actor: c, accountUpdate: { key: operator } }";
    let node = TestNode::start();
    Assay::plan(plan).on(&node.flags()).args("--keep-actors").run().exits(0);
    assert_eq!(node.held_by_actors(), Hbar::whole(15));
    Assay::new("sweep --older-than 0s").on(&node.flags()).run().exits(0);
    node.assert_down_by_fees_alone("after the sweep");
}

/// Another account's collection, of which the operator holds twelve.
fn operators_nfts(node: &TestNode, fallback: Option<Hbar>) -> TokenId {
    let artist = development_account(1003);
    let royalty = RoyaltyFeeData {
        numerator: 1,
        denominator: 10,
        fallback_fee: fallback.map(|it| FixedFeeData::from_hbar(it.into())),
    };
    let fee = CustomFee {
        fee: royalty.into(),
        fee_collector_account_id: Some(artist.id.into()),
        all_collectors_are_exempt: false,
    };
    let mut create = TokenCreateTransaction::new();
    create.name("N").symbol("N").token_type(TokenType::NonFungibleUnique).custom_fees([fee]);
    create.treasury_account_id(artist.id.into()).auto_renew_account_id(artist.id.into());
    create.supply_key(
        Actor::existing(artist.id, &artist.signing_key(), artist.evm_address()).keys.key,
    );
    let token = node.execute(create, artist).token.unwrap();
    let mut associate = hiero_sdk::TokenAssociateTransaction::new();
    associate.account_id(operator().id.into()).token_ids([token.into()]);
    node.execute(associate, operator());
    for serial in 1..=12 {
        let (mut mint, mut send) = (TokenMintTransaction::new(), TransferTransaction::new());
        mint.token_id(token).metadata(["n"]);
        send.nft_transfer(NftId { token, serial }, artist.id.into(), operator().id.into());
        node.execute(mint, artist);
        node.execute(send, artist);
    }
    token
}

fn lend(token: TokenId, count: i64) -> String {
    let step = |serial| {
        format!(
            "  - {{ actor: operator, transferToken: {{ token: {token}, serial: {serial}, to: a }} }}\n"
        )
    };
    format!(
        "actors: {{ a: {{ fundHbar: 20, maxAutoAssociations: 1 }} }}\nsteps:\n{}",
        (1..=count).map(step).collect::<String>()
    )
}

#[test]
fn the_sweep_returns_nfts_from_outside_the_run_unless_the_operator_would_pay_for_them() {
    let node = TestNode::start();
    let held = |token| node.chain().state().relation(operator().id, token).unwrap().balance;
    let free = operators_nfts(&node, None);
    Assay::plan(&lend(free, 12)).on(&node.flags()).run().exits(0);
    assert_eq!(held(free), 12);

    let dear = operators_nfts(&node, Some(Hbar::whole(15)));
    Assay::plan(&lend(dear, 1)).on(&node.flags()).run().exits(0).says("fallback fee");
    assert_eq!((held(dear), node.held_by_actors()), (11, Hbar::ZERO));
}

#[test]
fn the_cap_binds_the_custom_fees_of_someone_elses_topic() {
    let (node, owner) = (TestNode::start(), development_account(1003));
    let mut create = TopicCreateTransaction::new();
    create.auto_renew_account_id(owner.id.into()).add_custom_fee(CustomFixedFee::new(
        Hbar::whole(500).0 as u64,
        None,
        Some(owner.id.into()),
    ));
    let topic = node.execute(create, owner).topic.unwrap();
    let plan = format!(
        "actors: {{ a: }}\nsteps: [{{ actor: operator, topicSubmit: {{ topic: {topic}, message: hi }} }}]"
    );
    Assay::plan(&plan).on(&node.flags()).run().exits(3).says("past its cap");
    assert_eq!(node.chain().state().topic(topic).unwrap().sequence, 0);
    Assay::plan(&plan).on(&node.flags()).args("--max-hbar 600").run().exits(0);
}

#[test]
fn what_a_batch_deploys_is_swept() {
    let plan = "actors: { a: { fundHbar: 30 } }
steps: [{ actor: a, batch: [{ id: box, actor: a, contractDeploy: { bytecode: '00', hbar: 2 } }] }]
assert: [accountHbar: { actor: box, equals: 2 }]";
    let node = TestNode::start();
    Assay::plan(plan).on(&node.flags()).run().exits(0);
    assert_eq!(node.chain().state().accounts(1032..=*ALL.end()).count(), 2);
    node.assert_down_by_fees_alone("after the run");
}

#[test]
fn a_fee_estimate_is_what_the_transaction_then_costs() {
    let node = TestNode::start();
    let mut create = TopicCreateTransaction::new();
    create.auto_renew_account_id(operator().id.into());
    let signed = crate::support::hapi::signed(
        &crate::support::hapi::body(create, operator()),
        &[operator(), development_account(1003)],
    );
    let wire = proto::Transaction {
        signed_transaction_bytes: prost::Message::encode_to_vec(&signed),
        ..Default::default()
    };
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = client
        .post(format!("{}/api/v1/network/fees", node.mirror()))
        .body(prost::Message::encode_to_vec(&wire));
    let estimate: serde_json::Value =
        RUNTIME.block_on(async { request.send().await.unwrap().json().await.unwrap() });
    assert_eq!(estimate["total"], 101_000_000);
    assert_eq!(node.send(&signed), Status::Success);
    assert!((ExchangeRate::GENESIS.convert(101_000_000) - node.fees()).0.abs() <= 2);
}

/// On an address of its own, since other tests' outgoing connections may be given these ports.
#[test]
#[cfg(target_os = "linux")]
fn solo_ports_are_served() {
    let node = crate::support::NodeProcess::on_ports("--solo-ports --host 127.0.0.2");
    assert_eq!([&*node.grpc, &*node.mirror], ["127.0.0.2:35211", "http://127.0.0.2:38081"]);
    Assay::example("quickstart").on(&node.flags()).run().exits(0);
}

#[test]
fn the_estimate_counts_the_custom_fees_of_the_plans_own_tokens_and_topics() {
    let node = TestNode::start();
    let topic = "{ id: t, actor: a, topicCreate: { adminKey: a, customFees: [fixed: { hbar: 300, collector: 0.0.1005 }] } }";
    let post = "{ actor: operator, topicSubmit: { topic: t, message: hi } }";
    let token = "{ id: t, actor: operator, tokenCreate: { name: T, symbol: T, initialSupply: 1, customFees: [fixed: { hbar: 300, collector: 0.0.1005 }] } }";
    let raised_later = format!(
        "{{ id: t, actor: a, topicCreate: {{ adminKey: a }} }}, {{ actor: a, scheduleCreate: {{ step: {post}, expiresIn: 2s, waitForExpiry: true }} }},
         {{ actor: a, topicUpdate: {{ topic: t, customFees: [fixed: {{ hbar: 300, collector: 0.0.1005 }}] }} }}"
    );
    for steps in [
        format!("{topic}, {post}"),
        format!("{token}, {{ actor: operator, transferToken: {{ token: t, to: a, amount: 1 }} }}"),
        raised_later,
    ] {
        let run =
            Assay::plan(&format!("actors: {{ a: }}\nsteps: [{steps}]")).on(&node.flags()).run();
        run.exits(2)
            .says("and the cap is 200")
            .says("cannot be recovered: custom fees paid to 0.0.1005");
    }
    assert!(node.records().is_empty());
}

#[test]
fn the_sweep_settles_the_operators_own_tokens_and_those_that_a_schedule_made() {
    let plan = "actors: { a: { maxAutoAssociations: -1 } }
steps:
  - { id: gone, actor: operator, tokenCreate: { name: G, symbol: G, initialSupply: 9 } }
  - { id: taxed, actor: operator, tokenCreate: { name: T, symbol: T, initialSupply: 9, customFees: [fixed: { hbar: 1 }] } }
  - { id: art, actor: operator, tokenCreate: { name: A, symbol: A, type: nft, customFees: [fixed: { hbar: 1 }] } }
  - { actor: operator, tokenMint: { token: art, metadata: [one] } }
  - actor: operator
    transfer:
      - { from: operator, to: a, token: gone, amount: 5 }
      - { from: operator, to: a, token: taxed, amount: 5 }
      - { from: operator, to: a, token: art, serial: 1 }
  - { actor: operator, tokenDelete: { token: gone } }
  - { actor: a, scheduleCreate: { step: { actor: a, tokenCreate: { name: S, symbol: S, initialSupply: 5 } } } }";
    let node = TestNode::delayed(0, 200);
    let report = Assay::plan(plan).on(&node.flags()).json().run().exits(0).json();
    assert_eq!(report["sweep"]["accounts"][0].get("tokensLeft"), None);
    let held: Vec<_> =
        node.chain().state().relations_of(operator().id, ALL).map(|(_, it)| it.balance).collect();
    assert_eq!(held, [4, 9, 1]);
    // The sweep's own fees are counted at list price, which knows nothing of a token's custom fees.
    let reported: Hbar = crate::support::command::parsed(&report["feesHbar"]);
    assert!((reported - node.fees()).0.abs() < Hbar::whole(1).0, "{reported} for {}", node.fees());
    Assay::new("sweep --older-than 0s --dry-run")
        .on(&node.flags())
        .run()
        .exits(0)
        .never_says("0.0.1032");
}
