//! Every kind of transaction, with fields missing, repeated or extreme, and bytes that mean nothing.

use std::collections::{BTreeMap, BTreeSet};

use assay_chain::state::ALL;
use assay_chain::{Chain, FEE_COLLECTOR, Transaction};
use assay_ledger::*;
use assay_local::LocalLedger;
use prost::Message;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use crate::support::corpus::{Case, Corpus, KINDS, queries};
use crate::support::mutate::mutate;
use crate::support::node::get;
use crate::support::{NodeProcess, RUNTIME, assert_conserved};

/// The submission with one or two things wrong in its operation, or in one inside it.
fn spoil(submission: &Submission, rng: &mut StdRng) -> Submission {
    let mut spoilt = submission.clone();
    let is_batch = matches!(spoilt.data, proto::transaction_body::Data::AtomicBatch(_));
    let data =
        if is_batch { &mut spoilt.inner.choose_mut(rng).unwrap().data } else { &mut spoilt.data };
    for _ in 0..rng.gen_range(1..=2) {
        let body = proto::TransactionBody { data: Some(data.clone()), ..Default::default() };
        if let Ok(proto::TransactionBody { data: Some(changed), .. }) =
            Message::decode(&mutate(&body.encode_to_vec(), rng)[..])
        {
            *data = changed;
        }
    }
    spoilt
}

/// The whole state but for HBAR balances, which are the only lines that a fee may change.
fn all_but_balances(chain: &Chain) -> String {
    let text = format!("{:?}", chain.state());
    let mut pieces = text.split("balance: Hbar(");
    let head = pieces.next().unwrap().to_owned();
    pieces.fold(head, |kept, piece| {
        let (between, rest) =
            piece.split_once(')').unwrap().1.split_once("balance_changed: ").unwrap();
        kept + between + rest.split_once(')').unwrap().1
    })
}

#[test]
fn a_spoilt_transaction_conserves_supplies_and_if_it_fails_changes_nothing_but_its_fee() {
    let (corpus, _) = Corpus::on(LocalLedger::default());
    let (mut rng, mut failures) = (StdRng::seed_from_u64(1), BTreeMap::<_, BTreeSet<_>>::new());
    let mut tries = BTreeMap::<String, usize>::new();
    for Case { before, submission } in &corpus.cases {
        // Few kinds make up most of the corpus, so their later cases get fewer tries.
        let seen =
            tries.entry(format!("{:?}", std::mem::discriminant(&submission.data))).or_default();
        *seen += 1;
        let unchanged = all_but_balances(before);
        for _ in 0..(120 / *seen).max(12) {
            let (spoilt, mut chain) = (spoil(submission, &mut rng), before.clone());
            let now = before.history().latest_time().unwrap_or(Timestamp::now());
            let id = TransactionId {
                payer: spoilt.payer,
                valid_start: now + std::time::Duration::from_micros(1),
            };
            let Ok(record) = chain.execute(&Transaction::trusted(&spoilt, id), id.valid_start)
            else {
                assert_eq!(chain.history().latest_time(), before.history().latest_time());
                continue;
            };
            let (context, statuses) =
                (format!("{spoilt:?}\n{record:?}"), failures.entry(record.kind).or_default());
            assert_conserved(&chain, &context);
            if record.status == Status::Success {
                continue;
            }
            let mut change = BTreeMap::<_, Hbar>::new();
            for part in std::iter::once(&*record).chain(chain.history().inside(record.consensus)) {
                *change.entry(part.payer).or_default() -= part.fee;
                *change.entry(FEE_COLLECTOR).or_default() += part.fee;
            }
            for (id, account) in chain.state().accounts(ALL) {
                assert_eq!(
                    account.balance - before.state().balance(id),
                    change.remove(&id).unwrap_or_default(),
                    "{context}"
                );
            }
            // Writing the state out is slow, so it is compared once for each way to fail.
            if statuses.insert(record.status) {
                assert!(all_but_balances(&chain) == unchanged, "{context}");
            }
        }
    }
    assert_eq!(failures.len(), KINDS, "{:?}", failures.keys());
    assert!(failures.values().flatten().collect::<BTreeSet<_>>().len() > 60, "{failures:?}");
}

/// The reply to one gRPC-web call with these bytes as its message. A listener that panics sends none.
fn call(client: &reqwest::Client, address: &str, method: &str, message: &[u8]) -> Vec<u8> {
    let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat();
    let request = client
        .post(format!("http://{address}/{method}"))
        .header("content-type", "application/grpc-web+proto");
    RUNTIME.block_on(async {
        request.body(frame).send().await.unwrap().bytes().await.unwrap().to_vec()
    })
}

#[test]
fn no_bytes_and_no_missing_field_make_a_listener_panic() {
    let (node, (corpus, last)) = (NodeProcess::start(""), Corpus::on(LocalLedger::default()));
    let (client, mut rng) =
        (reqwest::Client::builder().no_proxy().build().unwrap(), StdRng::seed_from_u64(2));
    let submit =
        |wire: &[u8]| call(&client, &node.grpc, "proto.CryptoService/cryptoTransfer", wire);
    let mut ids = Vec::new();
    for Case { submission, .. } in &corpus.cases {
        let (id, wire) = corpus.sign(submission);
        submit(&wire.encode_to_vec());
        ids.push(id);
    }
    let tokens = node.read("/tokens?limit=100")["tokens"].as_array().unwrap().len();
    assert_eq!(
        tokens,
        last.snapshot().state().tokens(ALL).count(),
        "the corpus did not get through"
    );

    for Case { submission, .. } in &corpus.cases {
        let wire = corpus.sign(&spoil(submission, &mut rng)).1.encode_to_vec();
        let noise: Vec<u8> = (0..rng.gen_range(0..200)).map(|_| rng.r#gen()).collect();
        for bytes in [mutate(&wire, &mut rng), mutate(&wire, &mut rng), wire, noise] {
            submit(&bytes);
            call(&client, &node.grpc, "proto.CryptoService/getAccountInfo", &bytes);
            let estimate =
                client.post(format!("{}/api/v1/network/fees?mode=STATE", node.mirror)).body(bytes);
            assert!(RUNTIME.block_on(estimate.send()).unwrap().status().as_u16() < 500);
        }
    }
    let payment = Submission::marker(last.operator());
    for number in (1032..1120).chain([0, 2, 101, 111, u64::MAX]) {
        for (_, query) in
            queries(|| corpus.sign(&payment).1, *ids.choose(&mut rng).unwrap(), [number; 6])
        {
            let bytes = query.encode_to_vec();
            let bytes = if rng.gen_bool(0.5) { mutate(&bytes, &mut rng) } else { bytes };
            call(&client, &node.grpc, "proto.CryptoService/getAccountInfo", &bytes);
        }
        // A topic's id, a start, an end that has passed, and a limit.
        let query = [
            &[10, 3, 24, number as u8 | 128, (number >> 7) as u8 & 127][..],
            &[18, 2, 8, 1, 26, 2, 8, 2, 32, 1],
        ]
        .concat();
        for method in ["ConsensusService/subscribeTopic", "NetworkService/getNodes"] {
            let bytes = [mutate(&query, &mut rng), vec![26, 2, 8, 2]].concat();
            let frame = [&[0][..], &(bytes.len() as u32).to_be_bytes(), &bytes].concat();
            let request = client
                .post(format!("http://{}/com.hedera.mirror.api.proto.{method}", node.mirror_grpc));
            RUNTIME
                .block_on(request.header("content-type", "application/grpc-web").body(frame).send())
                .unwrap();
        }
    }
    assert_eq!(node.complaints(), "");
}

#[test]
fn no_path_or_filter_makes_the_mirror_fail() {
    let (node, (corpus, _)) = (NodeProcess::start(""), Corpus::on(LocalLedger::default()));
    let (client, mut rng) =
        (reqwest::Client::builder().no_proxy().build().unwrap(), StdRng::seed_from_u64(3));
    for Case { submission, .. } in &corpus.cases {
        call(
            &client,
            &node.grpc,
            "proto.CryptoService/cryptoTransfer",
            &corpus.sign(submission).1.encode_to_vec(),
        );
    }
    let routes = "accounts accounts/_ accounts/_/tokens accounts/_/nfts accounts/_/rewards accounts/_/airdrops/pending \
        accounts/_/airdrops/outstanding accounts/_/allowances/crypto accounts/_/allowances/tokens accounts/_/allowances/nfts balances \
        network/nodes network/supply schedules schedules/_ tokens tokens/_ tokens/_/balances tokens/_/nfts tokens/_/nfts/_ \
        tokens/_/nfts/_/transactions topics/_ topics/_/messages topics/_/messages/_ topics/messages/_ transactions transactions/_";
    let filters = "limit order timestamp account.id token.id serialnumber spender.id sender.id receiver.id schedule.id node.id \
        sequencenumber account.balance account.publickey publickey type name encoding owner";
    let odd = "0 1 -1 9223372036854775807 9223372036854775808 18446744073709551615 0.0.9223372036854775807 1.2.3 0x %FF é 1e999 \
        18446744073.709551615 0.0.1-99999999999999999999-1 desc";
    let words = |text: &'static str| text.split_whitespace().collect::<Vec<_>>();
    let (filters, odd, mut found) = (words(filters), words(odd), 0);
    for route in words(routes).repeat(60) {
        let value = |rng: &mut StdRng| {
            if rng.gen_bool(0.6) {
                rng.gen_range(1032..1120).to_string()
            } else {
                odd.choose(rng).unwrap().to_string()
            }
        };
        let mut url = format!(
            "{}/api/v1/{}?",
            node.mirror,
            route.replacen('_', &value(&mut rng), 1).replace('_', &value(&mut rng))
        );
        let filter = filters.choose(&mut rng).unwrap();
        for _ in 0..rng.gen_range(0..3) {
            url += &format!(
                "{filter}={}{}&",
                ["", "gt:", "gte:", "lt:", "lte:", "ne:"].choose(&mut rng).unwrap(),
                value(&mut rng)
            );
        }
        let status = RUNTIME
            .block_on(client.get(&url).send())
            .unwrap_or_else(|_| panic!("{url}"))
            .status()
            .as_u16();
        assert!([200, 400, 404].contains(&status), "{url}: {status}");
        found += usize::from(status == 200);
    }
    assert!(found > 200, "{found}");
    assert_eq!(get(&format!("{}/api/v1/tokens?colour=red", node.mirror)).0, 400);
    assert_eq!(node.complaints(), "");
}
