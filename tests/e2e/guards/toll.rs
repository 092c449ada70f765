//! Neither a toll's buyer nor its fee payer loses more than it agreed to.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use assay_chain::genesis::DEVELOPMENT_BALANCE;
use assay_ledger::{AccountId, Hbar};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::Method;
use serde_json::{Value, json};
use wiremock::matchers::{header_exists, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::support::proxy::{Fault, Proxy, Traffic};
use crate::support::toll::{FREE_PORTS, Toll};
use crate::support::x402::{PRICE, Payment, leg};
use crate::support::{Assay, RUNTIME, TestNode, in_parallel, wait_until};

const BUYER: AccountId = AccountId(1002);
const PAYEE: AccountId = AccountId(1003);
const FEE_PAYER: AccountId = AccountId(1004);
/// $0.0001 for a transfer and as much for its second signature, at 12 cents to the HBAR.
const FEE: i64 = 166_666;

fn spent(node: &TestNode, account: AccountId) -> i64 {
    (DEVELOPMENT_BALANCE - node.balance(account)).0
}

fn payment_of(amount: i64) -> Payment {
    let mut payment = Payment::default();
    payment.terms["amount"] = amount.to_string().into();
    *payment.hbar() = vec![leg(BUYER.0, -amount), leg(PAYEE.0, amount)];
    payment
}

fn api(routes: Vec<(&str, ResponseTemplate)>) -> MockServer {
    let server = RUNTIME.block_on(MockServer::start());
    for (route, answer) in routes {
        RUNTIME.block_on(Mock::given(path(route)).respond_with(answer).mount(&server));
    }
    server
}

#[test]
fn a_payment_that_reaches_the_node_twice_gets_no_new_challenge() {
    let node = TestNode::start();
    let proxy = Proxy::start(&node, |traffic| {
        matches!(traffic, Traffic::Transaction(_)).then_some(Fault::Twice)
    });
    let bought = Toll::on(&proxy.flags, "--price 100000").buy(&Payment::default());
    assert_eq!(spent(&node, BUYER), PRICE);
    assert_eq!((bought.status, bought.has_challenge), (504, false));
}

#[test]
fn nor_does_a_second_try_of_a_payment_in_doubt_that_has_emptied_its_account() {
    let node = TestNode::start();
    let is_cut_off = Arc::new(AtomicBool::new(false));
    let cut_off = is_cut_off.clone();
    let proxy = Proxy::start(&node, move |traffic| match traffic {
        Traffic::Transaction(_) => {
            cut_off.store(true, Ordering::SeqCst);
            Some(Fault::DropReply)
        }
        Traffic::Bytes => None,
        _ => cut_off.load(Ordering::SeqCst).then_some(Fault::DropRequest),
    });
    let price = Hbar::whole(6000).0;
    let toll = Toll::on(&proxy.flags, &format!("--timeout 1s --price {price}"));
    let payment = payment_of(price);
    assert_eq!(toll.buy(&payment).status, 504);
    is_cut_off.store(false, Ordering::SeqCst);
    let again = toll.buy(&payment);
    assert_eq!(spent(&node, BUYER), price);
    assert_eq!((again.status, again.has_challenge), (504, false));
}

#[test]
fn fifty_settlements_at_once_stay_within_the_cap() {
    let node = TestNode::delayed(50, 0);
    let toll = Toll::on(&node.flags(), "--price 100000 --max-hbar 0.01");
    let settled = AtomicUsize::new(0);
    in_parallel(50, 25, |_| {
        let payment = Payment::default();
        let reply = toll.ask("settle", payment.payload(), &payment.terms);
        if reply["success"] == true {
            settled.fetch_add(1, Ordering::SeqCst);
        } else {
            assert_eq!(reply["errorReason"], "fee_payer_cap_reached");
        }
    });
    assert_eq!((settled.into_inner(), spent(&node, FEE_PAYER)), (6, 6 * FEE));

    let payment = Payment::default();
    let verified = toll.ask("verify", payment.payload(), &payment.terms);
    assert_eq!(verified["invalidReason"], "fee_payer_cap_reached");
    let bought = toll.buy(&payment);
    assert_eq!((bought.status, bought.has_challenge), (503, false));
    assert_eq!(spent(&node, BUYER), 6 * PRICE);
}

#[test]
fn receipts_their_topic_and_surplus_signatures_count_against_the_same_cap() {
    let node = TestNode::start();
    let toll = Toll::on(&node.flags(), "--price 100000 --receipts --max-hbar 0.25");
    let mut sales = 0;
    loop {
        let signers = (1005..1015).chain([BUYER.0]).collect();
        match toll.buy(&Payment { signers, ..Payment::default() }).status {
            200 => sales += 1,
            status => break assert_eq!(status, 503),
        }
        assert!(sales < 30);
    }
    assert_eq!(toll.process.interrupt(), Some(0));
    assert!(sales > 0);
    assert_eq!(node.records().len(), 1 + 2 * sales);
    assert!(spent(&node, FEE_PAYER) <= 25_000_000);

    let command = Assay::new("toll --receipts --max-hbar 0.01").args(FREE_PORTS);
    command.on(&node.flags()).run().exits(2).says("raise --max-hbar");
}

#[test]
fn the_default_price_covers_a_sale_and_a_lower_one_is_named_a_loss() {
    for (flags, records) in [("", 1), ("--receipts", 3)] {
        let node = TestNode::start();
        let toll = Toll::on(&node.flags(), flags);
        let at_start = spent(&node, FEE_PAYER);
        let price: i64 = toll.process.after("Price").parse().unwrap();
        let padded =
            Payment { signers: (1005..1024).chain([BUYER.0]).collect(), ..payment_of(price) };
        let reason = toll.buy(&padded).settlement["errorReason"].take();
        assert_eq!(reason, "invalid_exact_hedera_payload_fee_exceeds_price");

        Assay::new("toll pay").args(&toll.service).on(&node.flags()).run().exits(0);
        wait_until("the sale is over", || node.records().len() == records);
        assert!((FEE..=price).contains(&(spent(&node, FEE_PAYER) - at_start)));
        assert_eq!(toll.process.complaints(), "");
    }
    let node = TestNode::start();
    let complaints = Toll::on(&node.flags(), "--price 100000").process.complaints();
    assert!(complaints.contains("each sale loses 66666 tinybar"), "{complaints}");
}

#[test]
fn a_read_that_the_api_refuses_costs_nothing_and_its_payment_stays_good() {
    let api = api(vec![
        ("/broken", ResponseTemplate::new(500)),
        ("/gone", ResponseTemplate::new(404).set_body_string("no such page")),
        ("/page", ResponseTemplate::new(200).set_body_string("the page")),
    ]);
    let node = TestNode::start();
    let toll = Toll::on(&node.flags(), &format!("--price 100000 --upstream {}", api.uri()));
    let header = Payment::default().header();
    let get = |route| toll.buy_with(toll.request(Method::GET, route), &header);
    assert_eq!(get("/broken").status, 500);
    let pay = Assay::new("toll pay").arg(format!("{}/gone", toll.service)).on(&node.flags());
    pay.run().exits(1).says("it answered 404").says("no such page").never_says("paid by");
    assert_eq!(spent(&node, BUYER), 0);

    assert_eq!(get("/page").body, "the page");
    assert_eq!(get("/page").status, 402);
    assert_eq!(spent(&node, BUYER), PRICE);
    assert_eq!(RUNTIME.block_on(api.received_requests()).unwrap().len(), 3);
}

#[test]
fn a_read_is_withheld_if_its_payment_fails() {
    let api = api(vec![("/", ResponseTemplate::new(200).set_body_string("the page"))]);
    let toll = Toll::start(&format!("--upstream {}", api.uri()));
    let mut payment = Payment::default();
    payment.body.transaction_fee = 1;
    let bought = toll.buy(&payment);
    assert_eq!(bought.settlement["errorMessage"], "INSUFFICIENT_TX_FEE");
    assert!(bought.status == 402 && !bought.body.contains("the page"));
}

#[test]
fn a_large_reply_is_delivered_whole() {
    let large = "0123456789abcde\n".repeat((17 << 20) / 16);
    let api = api(vec![("/", ResponseTemplate::new(200).set_body_string(&large))]);
    let toll = Toll::start(&format!("--upstream {}", api.uri()));
    let mut pay = Assay::new("toll pay").args(&toll.service).start();
    let printed = std::io::read_to_string(pay.child.stdout.take().unwrap()).unwrap();
    pay.finish().exits(0).says("paid by 0.0.1002");
    assert!(printed == large);
}

#[test]
fn the_buyer_prints_the_whole_of_an_error_that_another_server_charged_for() {
    let encode = |message: Value| STANDARD.encode(message.to_string());
    let error = "a line of the error\n".repeat(1000);
    let charged = ResponseTemplate::new(404)
        .insert_header("payment-response", encode(json!({ "success": true })))
        .set_body_string(&error);
    let challenge = json!({ "x402Version": 2, "accepts": [Payment::default().terms] });
    let unpaid = ResponseTemplate::new(402).insert_header("payment-required", encode(challenge));
    let server = api(vec![("/", unpaid)]);
    let paid = Mock::given(header_exists("payment-signature")).respond_with(charged);
    RUNTIME.block_on(paid.with_priority(1).mount(&server));
    let run = Assay::new("toll pay").args(&server.uri()).run().exits(1).says("it answered 404");
    assert!(run.stdout == error);
}
