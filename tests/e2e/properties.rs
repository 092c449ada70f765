//! What holds for every plan, checked on seeded random ones.

use std::sync::Mutex;

use assay::runner::{Entity, Options, Verdict};
use assay_chain::Chain;
use assay_chain::state::ALL;
use assay_ledger::*;
use assay_local::LocalLedger;
use async_trait::async_trait;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::command::{column, parsed};
use crate::support::random_plan::{Transcript, generate, play};
use crate::support::{Assay, TestNode, in_parallel};

#[test]
fn hbar_and_token_supplies_are_conserved() {
    for seed in 0..100 {
        let (text, ledger) = (generate(seed, 25), LocalLedger::default());
        play(&text, &ledger, &Options::default());
        let chain = ledger.snapshot();
        let state = chain.state();
        assert_eq!(
            state.accounts(ALL).map(|(_, account)| account.balance).sum::<Hbar>(),
            Hbar::SUPPLY,
            "{text}"
        );
        assert!(state.accounts(ALL).all(|(_, account)| account.balance >= Hbar::ZERO), "{text}");
        assert_eq!(state.tokens().count(), 2);
        for (id, token) in state.tokens() {
            assert_eq!(
                state.holders_of(id, ALL).map(|(_, it)| it.balance).sum::<i64>(),
                token.total_supply,
                "{text}"
            );
            assert!(state.holders_of(id, ALL).all(|(_, it)| it.balance >= 0), "{text}");
        }
        for record in chain.history().between(Timestamp(0)..=Timestamp(u64::MAX)) {
            let hbar = record.movements.iter().filter(|it| it.asset == Asset::Hbar);
            assert_eq!(hbar.map(|it| it.amount).sum::<i64>(), 0, "{record:?}");
        }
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
                let relation = state.relation(id, token).map(|it| (it.balance, it.automatic));
                let pending = state.airdrops_to(id).filter(|(it, _)| it.token == token);
                let mut pending: Vec<_> =
                    pending.map(|(id, it)| (name_of(id.sender), it.amount)).collect();
                pending.sort();
                format!("{name} {entity_name} {relation:?} {pending:?}")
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
    for seed in 0..200 {
        let text = generate(seed, 30);
        let ledger = Shuffled::new(seed);
        let (verdict, written) =
            play(&text, &ledger, &Options { sequential: true, ..Options::default() });
        let (state, order) = (final_state(&ledger.chain.snapshot(), &written), ledger.order());
        for shuffle in 0..4 {
            let ledger = Shuffled::new(seed * 4 + shuffle);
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
                reordered += usize::from(ledger.order() != order);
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
struct Shuffled {
    chain: LocalLedger,
    rng: Mutex<StdRng>,
}

impl Shuffled {
    fn new(seed: u64) -> Self {
        Self { chain: LocalLedger::default(), rng: Mutex::new(StdRng::seed_from_u64(seed)) }
    }

    fn order(&self) -> Vec<String> {
        let chain = self.chain.snapshot();
        let memos = chain
            .history()
            .between(Timestamp(0)..=Timestamp(u64::MAX))
            .map(|record| record.memo.clone());
        memos.filter(|memo| memo.starts_with("step")).collect()
    }
}

#[async_trait]
impl Ledger for Shuffled {
    async fn submit(&self, submission: &Submission) -> Result<Outcome, Outage> {
        let turns = 1 << self.rng.lock().unwrap().gen_range(0..7);
        for _ in 0..turns {
            tokio::task::yield_now().await;
        }
        self.chain.submit(submission).await
    }

    fn overlap(&self) -> usize {
        32
    }

    fn operator(&self) -> &Actor {
        self.chain.operator()
    }

    fn terms(&self) -> Option<Terms> {
        None
    }

    fn fees(&self) -> Fees {
        self.chain.fees()
    }

    async fn provision(&self, specs: &[ActorSpec]) -> Result<Vec<Actor>, Outage> {
        self.chain.provision(specs).await
    }

    fn quote(&self, submission: &Submission) -> Hbar {
        self.chain.quote(submission)
    }

    async fn confirm(&self) -> Result<(), Outage> {
        Ok(())
    }

    async fn account(&self, account: Locator) -> Result<Option<AccountFacts>, Outage> {
        self.chain.account(account).await
    }

    async fn token_exists(&self, token: TokenId) -> Result<bool, Outage> {
        self.chain.token_exists(token).await
    }

    async fn token_balance(
        &self,
        account: AccountId,
        token: TokenId,
    ) -> Result<Option<i64>, Outage> {
        self.chain.token_balance(account, token).await
    }

    async fn pending_airdrops(
        &self,
        receiver: AccountId,
        token: TokenId,
    ) -> Result<Vec<PendingAirdrop>, Outage> {
        self.chain.pending_airdrops(receiver, token).await
    }

    async fn topic_entries(
        &self,
        topic: TopicId,
        below: Option<u64>,
    ) -> Result<Option<Vec<TopicEntry>>, Outage> {
        self.chain.topic_entries(topic, below).await
    }

    async fn movements(&self, transaction: TransactionId) -> Result<Vec<Movement>, Outage> {
        self.chain.movements(transaction).await
    }

    async fn sweep(&self) -> Option<Sweep> {
        None
    }
}
