//! The x402 facilitator, the metered service and the buyer.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{AccountId, Hbar, Timestamp, TokenId, proto};
use prost::Message;
use reqwest::Method;
use serde_json::json;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::support::command::{column, parsed};
use crate::support::proxy::{Fault, Proxy, Traffic};
use crate::support::toll::{FREE_PORTS, Toll};
use crate::support::x402::{PRICE, Payment, known, leg};
use crate::support::{Assay, NodeProcess, RUNTIME, TestNode, in_parallel, wait_until};

type Spoil = fn(&mut Payment);

/// One that the usual payer holds. The usual payee takes it if `associate`.
fn token(flags: &str, fields: &str, associate: bool) -> TokenId {
    let plan = format!(
        "actors: {{ a: }}\nsteps: [{{ id: t, actor: operator, tokenCreate: {{ name: T, symbol: T, {fields} }} }}]"
    );
    let token = parsed(
        &Assay::plan(&plan).on(flags).json().run().exits(0).json()["bindings"]["t"]["tokenId"],
    );
    if associate {
        let plan = format!(
            "actors: {{ a: }}\nsteps: [{{ actor: operator, tokenAssociate: {{ token: {token} }} }}]"
        );
        Assay::plan(&plan).args(flags).with_operator(known(1003)).run().exits(0);
    }
    token
}

fn account(number: u64) -> Option<proto::AccountId> {
    Some(AccountId(number).to_proto())
}

fn start_at(payment: &mut Payment, time: Timestamp) {
    payment.body.transaction_id.as_mut().unwrap().transaction_valid_start = Some(time.to_proto());
}

fn alias() -> Option<proto::AccountId> {
    let account = Some(proto::account_id::Account::Alias(known(1013).evm_address().0.to_vec()));
    Some(proto::AccountId { account, ..Default::default() })
}

fn accepting(payment: &mut Payment, field: &str, value: &str) {
    payment.accepted.insert(payment.terms.clone())[field] = value.into();
}

const IN_HBAR: &[(&str, Spoil)] = &[
    ("invalid_x402_version", |it| it.version = 1),
    ("unsupported_scheme", |it| it.terms["scheme"] = "upto".into()),
    ("network_mismatch", |it| accepting(it, "network", "hedera:previewnet")),
    ("accepted_payment_requirements_mismatch", |it| accepting(it, "amount", "1")),
    ("network_mismatch", |it| it.terms["network"] = "hedera:mainnet".into()),
    ("invalid_asset", |it| it.terms["asset"] = "HBAR".into()),
    ("*_pay_to", |it| it.terms["payTo"] = "shop".into()),
    ("invalid_amount", |it| it.terms["amount"] = "0.5".into()),
    ("*_missing_fee_payer", |it| it.terms["extra"] = json!({})),
    ("fee_payer_not_managed_by_facilitator", |it| {
        it.terms["extra"]["feePayer"] = "0.0.1005".into()
    }),
    ("*_transaction_could_not_be_decoded", |it| it.appendix = vec![0xff]),
    ("*_transaction_invalid_shape", |it| it.body.transaction_id = None),
    ("*_fee_payer_mismatch", |it| {
        it.body.transaction_id.as_mut().unwrap().account_id = account(1002)
    }),
    ("*_contains_non_transfer_ops", |it| {
        it.body.data = Some(Data::ScheduleCreate(Default::default()))
    }),
    ("*_hbar_sum_non_zero", |it| it.hbar()[0].amount -= 1),
    ("*_fee_payer_transferring_hbar", |it| it.hbar()[0].account_id = account(1004)),
    ("*_fee_payer_transferring_hbar", |it| it.hbar().extend([leg(1004, -1), leg(1004, 1)])),
    ("*_asset_mismatch", |it| it.transfer().token_transfers.push(Default::default())),
    ("*_amount_mismatch", |it| *it.hbar() = vec![leg(1002, -1), leg(1003, 1)]),
    ("*_amount_mismatch", |it| it.hbar()[1].account_id = account(1005)),
    ("*_extra_positive_transfers", |it| {
        *it.hbar() = vec![leg(1002, -PRICE - 1), leg(1003, PRICE), leg(1005, 1)]
    }),
    ("*_pay_to_alias_not_allowed", |it| {
        (it.terms["payTo"], it.hbar()[1].account_id) =
            (known(1013).evm_address().to_string().into(), alias())
    }),
    ("*_pay_to_alias_not_allowed", |it| {
        (it.terms["payTo"], it.hbar()[1].account_id) = ("0.0.99999".into(), account(99_999))
    }),
    ("*_signature_invalid", |it| it.signers = vec![1005]),
    ("*_signature_invalid", |it| {
        *it.hbar() = vec![leg(1002, 1 - PRICE), leg(1005, -1), leg(1003, PRICE)]
    }),
    ("*_preflight_failed insufficient_balance", |it| {
        (it.terms["amount"], *it.hbar()) =
            ((1_i64 << 50).to_string().into(), vec![leg(1002, -(1 << 50)), leg(1003, 1 << 50)])
    }),
    ("*_spends_allowance", |it| it.hbar()[0].is_approval = true),
    ("*_bodies_differ", |it| {
        it.others.push(proto::TransactionBody {
            node_account_id: account(4),
            memo: "x".into(),
            ..it.body.clone()
        })
    }),
    ("*_unexpected_fields", |it| it.body.batch_key = Some(known(1002).public_key().to_proto())),
    ("*_unexpected_fields", |it| it.appendix = vec![0xc0, 0x3e, 1]),
    ("*_unexpected_fields", |it| (it.hbar()[0].account_id, it.signers) = (alias(), vec![1013])),
    // A node would read only this second, empty transfer.
    ("*_unexpected_fields", |it| {
        it.appendix = proto::TransactionBody {
            data: Some(Data::CryptoTransfer(Default::default())),
            ..Default::default()
        }
        .encode_to_vec()
    }),
    ("*_fee_cap_too_high", |it| it.body.transaction_fee = 500_000_001),
    ("*_too_many_signatures", |it| it.signers = (1005..1025).chain([1002]).collect()),
    ("*_not_valid_now", |it| start_at(it, Timestamp::now() - Duration::from_secs(121))),
    ("*_not_valid_now", |it| start_at(it, Timestamp::now() + Duration::from_secs(600))),
    ("*_not_valid_now", |it| {
        it.body.transaction_valid_duration = Some(proto::Duration { seconds: 181 })
    }),
    ("*_unknown_node", |it| it.body.node_account_id = account(9)),
];

const IN_TOKENS: &[(&str, Spoil)] = &[
    ("*_unexpected_hbar_transfers", |it| it.hbar().extend([leg(1002, -1), leg(1003, 1)])),
    ("*_asset_mismatch", |it| it.transfer().token_transfers[0].token = Some(TokenId(7).to_proto())),
    ("*_asset_sum_non_zero", |it| it.tokens()[0].amount += 1),
    ("*_fee_payer_transferring_funds", |it| it.tokens()[0].account_id = account(1004)),
    ("*_contains_nft_transfers", |it| {
        it.transfer().token_transfers[0].nft_transfers.push(Default::default())
    }),
    ("*_preflight_failed insufficient_balance", |it| {
        (it.tokens()[0].account_id, it.signers) = (account(1005), vec![1005])
    }),
    ("*_preflight_failed pay_to_not_associated", |it| {
        (it.terms["payTo"], it.tokens()[1].account_id) = ("0.0.1005".into(), account(1005))
    }),
];

#[test]
fn each_rule_refuses_the_payment_that_breaks_only_it_on_both_backends() {
    let (local, node) = (Toll::start(""), NodeProcess::start(""));
    for (toll, chain) in [(&local, &local.process), (&Toll::on(&node.flags(), ""), &node)] {
        let coin = token(&chain.flags(), "initialSupply: 1000000", true);
        let taxed = token(
            &chain.flags(),
            "initialSupply: 1000000, customFees: [fractional: { numerator: 1, denominator: 9 }]",
            true,
        );
        let before = chain.read("/transactions?limit=1");
        let short: &[(&str, Spoil)] = &[("*_fee_shorts_pay_to", |_| {})];
        for (token, cases) in [(None, IN_HBAR), (Some(coin), IN_TOKENS), (Some(taxed), short)] {
            for (expected, spoil) in cases {
                let mut payment = token.map_or_else(Payment::default, Payment::in_token);
                spoil(&mut payment);
                let (reason, words) = expected.split_once(' ').unwrap_or((expected, ""));
                let reason = reason.replace('*', "invalid_exact_hedera_payload");
                let [verified, settled] = ["verify", "settle"]
                    .map(|route| toll.ask(route, payment.payload(), &payment.terms));
                assert_eq!(
                    (&verified["isValid"], &verified["invalidReason"]),
                    (&false.into(), &reason.clone().into())
                );
                assert!(verified["invalidMessage"].as_str().unwrap().contains(words), "{verified}");
                assert_eq!(
                    (&settled["success"], &settled["errorReason"], &settled["transaction"]),
                    (&false.into(), &reason.into(), &"".into())
                );
            }
        }
        assert_eq!(chain.read("/transactions?limit=1"), before);

        for payment in [Payment::default(), Payment::in_token(coin)] {
            assert_eq!(
                toll.ask("verify", payment.payload(), &payment.terms),
                json!({ "isValid": true, "payer": "0.0.1002" })
            );
            let settled = toll.ask("settle", payment.payload(), &payment.terms);
            assert_eq!(
                (&settled["success"], &settled["payer"], &settled["network"]),
                (&true.into(), &"0.0.1002".into(), &"hedera:testnet".into())
            );
            assert!(settled["transaction"].as_str().unwrap().starts_with("0.0.1004@"));
        }
        assert_eq!(toll.ask("verify", json!(5), &json!({}))["invalidReason"], "invalid_payload");
    }
}

#[test]
fn fifty_uses_of_one_payment_get_one_answer_and_a_replay_is_refused_by_the_node() {
    let (local, node) = (Toll::start(""), NodeProcess::start("--consensus-delay 300ms"));
    for (toll, chain) in
        [(&local, &local.process), (&Toll::on(&node.flags(), "--price 100000"), &node)]
    {
        let (payment, answers) = (Payment::default(), AtomicUsize::new(0));
        in_parallel(50, 50, |_| match toll.buy(&payment).status {
            200 => _ = answers.fetch_add(1, Ordering::SeqCst),
            status => assert_eq!(status, 402),
        });
        assert_eq!(answers.into_inner(), 1);
        assert_eq!(
            chain.read("/accounts/0.0.1003")["balance"]["balance"],
            Hbar::whole(10_000).0 + PRICE
        );

        let refused = || chain.rpc.ask("assay_rejections", json!([])).as_array().unwrap().len();
        let (before, replay) = (refused(), toll.buy(&payment));
        assert_eq!(
            (replay.status, &replay.settlement["errorMessage"], refused()),
            (402, &"DUPLICATE_TRANSACTION".into(), before + 1)
        );
    }
}

#[test]
fn an_api_behind_the_toll_is_posted_to_only_for_settled_payments_and_each_gets_a_receipt() {
    let api = RUNTIME.block_on(MockServer::start());
    let answer =
        ResponseTemplate::new(201).set_body_string("made").insert_header("cache-control", "public");
    RUNTIME.block_on(Mock::given(any()).respond_with(answer).mount(&api));
    let toll = Toll::start(&format!("--upstream {}/v1 --receipts", api.uri()));
    let post = || toll.request(Method::POST, "/orders?size=2").header("x-shop", "a b").body("tea");
    assert_eq!(RUNTIME.block_on(post().send()).unwrap().status(), 402);
    assert_eq!(toll.buy_with(post(), "nonsense").settlement["errorReason"], "invalid_payload");
    for path in ["/..%2fadmin", "/a/%2e%2e%5cadmin", "/..;/admin"] {
        assert_eq!(
            toll.buy_with(toll.request(Method::GET, path), &Payment::default().header()).status,
            400
        );
    }
    let cheap = Payment { accepted: Some(json!({ "amount": "1" })), ..Payment::default() };
    assert_eq!(toll.buy_with(post(), &cheap.header()).status, 402);
    assert!(RUNTIME.block_on(api.received_requests()).unwrap().is_empty());

    let bought = toll.buy_with(post(), &Payment::default().header());
    assert_eq!((bought.status, &*bought.body), (201, "made"));
    let [request] = &RUNTIME.block_on(api.received_requests()).unwrap()[..] else {
        panic!("one call was paid for")
    };
    assert_eq!(
        (request.url.path(), request.url.query(), &request.body[..]),
        ("/v1/orders", Some("size=2"), &b"tea"[..])
    );
    assert!(
        request.headers["x-shop"] == "a b" && !request.headers.contains_key("payment-signature")
    );

    let (topic, chain) = (toll.process.after("Receipts"), &toll.process);
    wait_until("the receipt", || {
        !column(&chain.read(&format!("/topics/{topic}/messages"))["messages"], "message").is_empty()
    });
    let plan = format!(
        "actors: {{ a: }}\nsteps: [wait: 0s]\nassert: [topicMessage: {{ topic: {topic}, json: {{ transaction: {}, amount: \"{PRICE}\" }} }}]",
        bought.settlement["transaction"]
    );
    Assay::plan(&plan).on(&chain.flags()).run().exits(0);
}

#[test]
fn nothing_is_charged_while_the_api_is_down() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let toll = Toll::start(&format!("--upstream http://{closed}"));
    assert_eq!(toll.buy(&Payment::default()).status, 502);
    assert_eq!(
        toll.process.read("/accounts/0.0.1002")["balance"]["balance"],
        Hbar::whole(10_000).0
    );
}

#[test]
fn an_unknown_settlement_invites_no_second_payment_and_the_buyer_names_the_first() {
    let node = TestNode::start();
    let was_sent = std::sync::Arc::new(AtomicUsize::new(0));
    let proxy = Proxy::start(&node, move |traffic| match traffic {
        Traffic::Transaction(_) => {
            was_sent.fetch_add(1, Ordering::Relaxed);
            Some(Fault::DropReply)
        }
        Traffic::Bytes => None,
        _ => (was_sent.load(Ordering::Relaxed) > 0).then_some(Fault::DropRequest),
    });
    let toll = Toll::on(&proxy.flags, "--timeout 1s");
    let bought = Assay::new("toll pay").args(&toll.service).on(&node.flags()).run();
    bought.exits(1).says("it answered 504").says("payment 0.0.1004@").says("may have settled");
}

#[test]
fn the_buyer_pays_in_hbar_or_a_token_and_never_past_its_limit() {
    let local = Toll::start("");
    let pay = |toll: &Toll| Assay::new("toll pay").args(&toll.service);
    assert_eq!(
        pay(&local).run().exits(0).says("paid by 0.0.1002 in 0.0.1004@").json()["paid"],
        true
    );
    pay(&local)
        .args("--max-hbar 0.0009")
        .run()
        .exits(1)
        .says("it asks for 0.001 HBAR, and the limit is 0.0009 HBAR");
    assert_eq!(
        local.process.read("/accounts/0.0.1003")["balance"]["balance"],
        Hbar::whole(10_000).0 + PRICE
    );

    let node = TestNode::start();
    let coin = token(&node.flags(), "initialSupply: 10", true);
    let toll = Toll::on(&node.flags(), &format!("--token {coin} --price 7"));
    let in_coin = || pay(&toll).on(&node.flags()).args(&format!("--token {coin} --max-amount 7"));
    let unpriced = Assay::new("toll").args(FREE_PORTS).on(&node.flags());
    unpriced.args(&format!("--token {coin}")).run().exits(2).says("give --price");
    pay(&toll).on(&node.flags()).run().exits(1).says(&format!("in asset {coin}"));
    in_coin().run().exits(0);
    in_coin().run().exits(1).says("insufficient_balance");
    assert_eq!(node.chain().state().relation(AccountId(1003), coin).unwrap().balance, 7);
}

#[test]
fn a_toll_that_could_never_be_paid_does_not_start() {
    let node = TestNode::start();
    let toll = |arguments: &str| {
        Assay::new("toll").args(FREE_PORTS).on(&node.flags()).args(arguments).run()
    };
    toll("--pay-to 0.0.99999").exits(2).says("there is no account 0.0.99999");
    toll("--token 0.0.99999").exits(2).says("fungible token");
    toll("--receipts 0.0.99999").exits(2).says("there is no topic");
    Assay::new("toll --network mainnet").run().exits(2).says("mainnet");
    Assay::new("toll pay http://127.0.0.1:1/paid --network mainnet").run().exits(2).says("mainnet");
    Assay::new(&format!("toll --facilitator-port {}", node.0.mirror.port()))
        .run()
        .exits(3)
        .says("--facilitator-port");
}
