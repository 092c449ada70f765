//! A toll whose submission reaches the node twice must not ask a buyer who has paid to pay again.

use std::time::Duration;

use assay_ledger::{AccountId, Hbar, Status};

use crate::support::proxy::{Fault, Proxy, Traffic};
use crate::support::toll::Toll;
use crate::support::x402::{PRICE, Payment, known};
use crate::support::{Assay, TestNode};

fn toll_on(flags: &str) -> Toll {
    let command = Assay::new("toll --pay-to 0.0.1003").args(&format!("--price {PRICE}"));
    Toll::of(command.args(flags).with_operator(known(1004)))
}

fn earned(node: &TestNode) -> Hbar {
    node.balance(AccountId(1003)) - Hbar::whole(10_000)
}

#[test]
fn a_buyer_whose_payment_reached_the_node_twice_gets_no_new_challenge() {
    for fault in [Fault::Twice, Fault::PrecheckAfter(Status::Busy)] {
        let node = TestNode::start();
        let mut is_first = true;
        let proxy = Proxy::start(&node, move |traffic| match traffic {
            Traffic::Transaction(_) if is_first => {
                is_first = false;
                Some(fault)
            }
            _ => None,
        });
        let toll = toll_on(&proxy.flags);
        let payment = Payment::default();
        for _ in 0..2 {
            assert_eq!(toll.buy(&payment).status, 504, "{fault:?}");
        }
        assert_eq!(earned(&node), Hbar(PRICE));
    }
}

#[test]
fn a_replay_is_refused_by_the_toll_that_settled_it_and_by_another() {
    let node = TestNode::start();
    let first = toll_on(&node.flags());
    let second = toll_on(&node.flags());
    let payment = Payment::default();
    assert_eq!(first.buy(&payment).status, 200);
    assert_eq!(first.buy(&payment).status, 402);

    // So soon after, the other cannot tell whose copy it was, and serves nothing.
    assert_eq!(second.buy(&payment).status, 504);
    let third = toll_on(&node.flags());
    std::thread::sleep(Duration::from_millis(8100));
    let replay = third.buy(&payment);
    assert_eq!(replay.status, 402);
    assert_eq!(replay.settlement["errorMessage"], "DUPLICATE_TRANSACTION");
    assert_eq!(earned(&node), Hbar(PRICE));
}
