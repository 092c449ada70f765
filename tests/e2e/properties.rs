//! What holds for every plan, checked on seeded random ones.

use std::sync::Mutex;

use assay::runner::{Entity, Options, Verdict};
use assay_chain::Chain;
use assay_chain::state::AirdropSpan;
use assay_ledger::*;
use assay_local::LocalLedger;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::command::{column, parsed};
use crate::support::corpus::Tapped;
use crate::support::random_plan::{Transcript, generate, play};
use crate::support::{Assay, TestNode, assert_conserved, in_parallel};

#[test]
fn hbar_and_token_supplies_are_conserved() {
    for seed in 0..100 {
        let (text, ledger) = (generate(seed, 25), LocalLedger::default());
        play(&text, &ledger, &Options::default());
        assert_conserved(&ledger.snapshot(), &text);
    }
}

/// Everything that a plan could observe, by the plan's names, since ids depend on the order.
fn final_state(chain: &Chain, names: &Transcript) -> Vec<String> {
    let state = chain.state();
    let name_of = |id| names.actors.iter().find(|(_, it)| **it == id).map(|(name, _)| name);
    let mut facts: Vec<_> =
        names.actors.iter().map(|(name, id)| format!("{name} {}", state.balance(*id))).collect();
    for (entity_name, entity) in &names.entities {
        match *entity {
            Entity::Token(token) => facts.extend(names.actors.iter().map(|(name, &id)| {
                let relation = state
                    .relation(id, token)
                    .map(|it| (it.balance, it.automatic, it.frozen, it.kyc_granted));
                let pending =
                    state.airdrops_to(id, AirdropSpan::ALL).filter(|(it, _)| it.token == token);
                let mut pending: Vec<_> =
                    pending.map(|(id, it)| (name_of(id.sender), id.serial, it.amount)).collect();
                pending.sort();
                let nfts =
                    state.nfts_of(id, NftId { token, serial: 0 }..=NftId { token, serial: 9 });
                let nfts: Vec<_> = nfts.map(|(nft, _)| nft.serial).collect();
                let allowances = state
                    .allowances_of(id)
                    .filter(|(it, _)| [token, TokenId(0)].contains(&it.token));
                let mut allowances: Vec<_> =
                    allowances.map(|(id, it)| (name_of(id.spender), it.remaining)).collect();
                allowances.sort();
                format!("{name} {entity_name} {relation:?} {pending:?} {nfts:?} {allowances:?}")
            })),
            Entity::Topic(topic) => {
                let messages = chain.history().messages(
                    topic,
                    1..=u64::MAX,
                    Timestamp(0)..=Timestamp(u64::MAX),
                );
                facts.extend(messages.map(|it| {
                    format!("{entity_name} {:?} {:?}", name_of(it.entry.payer), it.entry.bytes)
                }));
            }
            _ => {}
        }
    }
    facts
}

#[test]
fn side_by_side_steps_give_the_verdict_and_state_of_the_written_order() {
    let (mut verdicts, mut reordered) = (Vec::new(), 0);
    for seed in 0..300 {
        let text = generate(seed, 30);
        let ledger = shuffled(seed);
        let (verdict, written) =
            play(&text, &ledger, &Options { sequential: true, ..Options::default() });
        let (state, order) =
            (final_state(&ledger.chain.snapshot(), &written), order_of(&ledger.chain));
        for shuffle in 0..4 {
            let ledger = shuffled(seed * 4 + shuffle);
            let (overlapped_verdict, overlapped) = play(&text, &ledger, &Options::default());
            assert_eq!(
                (overlapped_verdict, &overlapped.statuses),
                (verdict, &written.statuses),
                "seed {seed}:\n{text}"
            );
            assert_eq!(overlapped.findings, written.findings, "seed {seed}:\n{text}");
            if verdict == Verdict::Passed {
                assert_eq!(
                    final_state(&ledger.chain.snapshot(), &overlapped),
                    state,
                    "seed {seed}:\n{text}"
                );
                reordered += usize::from(order_of(&ledger.chain) != order);
            }
        }
        verdicts.push(verdict);
    }
    assert!(reordered > 400, "only {reordered} runs left the written order");
    assert!(verdicts.iter().filter(|it| **it == Verdict::Failed).count() > 20);
}

#[test]
fn random_plans_end_alike_in_process_and_over_the_network_in_either_mode() {
    in_parallel(16, 4, |seed| {
        let text = generate(1000 + seed, 20);
        let ledger = LocalLedger::default();
        let (verdict, local) = play(&text, &ledger, &Options::default());
        for mode in ["", "--sequential"] {
            let node = TestNode::delayed(10, 20);
            let report = Assay::plan(&text)
                .on(&node.flags())
                .args(mode)
                .args("--keep-actors")
                .json()
                .run()
                .json();
            assert_eq!(report["verdict"], verdict.word(), "{text}\n{report}");
            let statuses: Vec<_> =
                local.statuses.iter().map(|it| it.unwrap().as_str_name()).collect();
            assert_eq!(column(&report["steps"], "status")[..statuses.len()], statuses, "{text}");
            if verdict == Verdict::Passed {
                let mut remote = Transcript::default();
                for (name, binding) in report["bindings"].as_object().unwrap() {
                    let (name, id) = (name.clone(), |field: &str| {
                        binding.get(field).map(|id| parsed::<AccountId>(id).0)
                    });
                    remote.actors.extend(id("accountId").map(|id| (name.clone(), AccountId(id))));
                    remote
                        .entities
                        .extend(id("tokenId").map(|id| (name.clone(), Entity::Token(TokenId(id)))));
                    remote
                        .entities
                        .extend(id("topicId").map(|id| (name, Entity::Topic(TopicId(id)))));
                }
                assert_eq!(
                    final_state(&node.chain(), &remote),
                    final_state(&ledger.snapshot(), &local),
                    "{text}"
                );
            }
        }
    });
}

/// The local chain behind a network that holds each transaction up for a random time.
fn shuffled(seed: u64) -> Tapped<impl Fn(&LocalLedger, &Submission) -> usize + Send + Sync> {
    let rng = Mutex::new(StdRng::seed_from_u64(seed));
    Tapped::new(32, move |_, _| 1 << rng.lock().unwrap().gen_range(0..7))
}

fn order_of(ledger: &LocalLedger) -> Vec<String> {
    let chain = ledger.snapshot();
    let memos = chain
        .history()
        .between(Timestamp(0)..=Timestamp(u64::MAX))
        .map(|record| record.memo.clone());
    memos.filter(|memo| memo.starts_with("step")).collect()
}
