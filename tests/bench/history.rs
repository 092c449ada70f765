//! Every operation, query and mirror route, on a chain with a short history and on one with a long one.

use std::collections::BTreeMap;
use std::time::Instant;

use assay_chain::state::ALL;
use assay_chain::{Chain, Transaction};
use assay_ledger::proto::crypto_service_client::CryptoServiceClient;
use assay_ledger::*;
use assay_local::LocalLedger;
use assay_node::{Config, Node};
use hiero_sdk as sdk;

use crate::corpus::{self, Corpus, KINDS, block_on};
use crate::median;
use crate::table::{Goal, Row};

const ROUNDS: usize = 21;
/// It is sent NFTs that it never claims.
const RECEIVER: AccountId = AccountId(1003);

/// Half of a history is the corpus over and over, and half crowds one topic and one collection.
struct Growing {
    ledger: LocalLedger,
    topic: TopicId,
    token: TokenId,
    minted: i64,
}

struct Stage {
    corpus: Corpus,
    routes: Vec<(&'static str, String)>,
    subjects: [u64; 6],
}

/// Microseconds by name: for each call that goes by that name, one sample a round.
type Samples = BTreeMap<&'static str, BTreeMap<usize, Vec<f64>>>;

pub fn run() {
    let mut growing = Growing::new();
    let (start, mut stages, mut memory) = (resident_mib(), Vec::new(), Vec::new());
    for size in [1_000, 10_000, 100_000] {
        growing.grow_to(size);
        memory.push(resident_mib() - start);
        stages.extend((size != 10_000).then(|| growing.stage()));
    }
    Row::sizes("A history of 100,000 transactions", [memory[2], memory[1]], "10,000")
        .print(Goal::Within(12.0));

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let mut samples: [[Samples; 4]; 2] = Default::default();
    for _ in 0..ROUNDS {
        for (stage, [in_process, grpc, queries, routes]) in stages.iter().zip(&mut samples) {
            let names = stage.in_process(in_process);
            runtime.block_on(stage.over_the_network(&names, grpc, queries, routes));
        }
    }
    assert_eq!(samples[0][0].len(), KINDS);
    for (position, title) in
        ["transactions in process", "transactions over gRPC", "queries", "mirror requests"]
            .iter()
            .enumerate()
    {
        report(title, &samples[0][position], &samples[1][position]);
    }
}

/// Linux only.
fn resident_mib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status
        .split_once("VmRSS:")
        .unwrap()
        .1
        .split_whitespace()
        .next()
        .unwrap()
        .parse::<f64>()
        .unwrap()
        / 1024.0
}

fn report(title: &str, short: &Samples, long: &Samples) {
    let micros = |calls: &BTreeMap<usize, Vec<f64>>| {
        calls.values().cloned().map(median).sum::<f64>() / calls.len() as f64
    };
    let rows: Vec<_> =
        short.iter().map(|(name, calls)| (name, micros(calls), micros(&long[name]))).collect();
    let (name, short, long) =
        rows.iter().max_by(|a, b| (a.2 / a.1).total_cmp(&(b.2 / b.1))).unwrap();
    eprintln!("of the {title}, the worst is {name}");
    let what = format!("The worst of {} {title}, after 100,000 transactions", rows.len());
    Row::times(&what, [long / 1e6, short / 1e6], "after 1,000").print(Goal::Within(2.0));
}

fn note(samples: &mut Samples, name: &'static str, call: usize, started: Instant) {
    let micros = started.elapsed().as_secs_f64() * 1e6;
    samples.entry(name).or_default().entry(call).or_default().push(micros);
}

fn send(ledger: &LocalLedger, transaction: impl Into<sdk::AnyTransaction>) -> Receipt {
    let outcome =
        block_on(ledger.submit(&Submission::new(transaction, ledger.operator()))).unwrap();
    assert_eq!(outcome.status, Status::Success);
    outcome.receipt.unwrap()
}

impl Growing {
    fn new() -> Self {
        let ledger = LocalLedger::default();
        let (own, key) = (ledger.operator().id.into(), ledger.operator().keys.key.clone());
        let (mut topic, mut token) =
            (sdk::TopicCreateTransaction::new(), sdk::TokenCreateTransaction::new());
        topic.auto_renew_account_id(own);
        token
            .name("N")
            .symbol("N")
            .token_type(sdk::TokenType::NonFungibleUnique)
            .treasury_account_id(own)
            .auto_renew_account_id(own)
            .supply_key(key);
        Self {
            topic: send(&ledger, topic).topic.unwrap(),
            token: send(&ledger, token).token.unwrap(),
            ledger,
            minted: 0,
        }
    }

    fn grow_to(&mut self, size: usize) -> usize {
        let (plans, own) = (corpus::plans(), self.ledger.operator().id.into());
        let count = |ledger: &LocalLedger| {
            ledger.snapshot().history().between(Timestamp(0)..=Timestamp(u64::MAX)).count()
        };
        let mut records = count(&self.ledger);
        while records + 250 < size {
            block_on(corpus::send_everything(&self.ledger, &plans));
            // Only so many schedules may expire in one second.
            block_on(self.ledger.wait(std::time::Duration::from_secs(1))).unwrap();
            for _ in 0..80 {
                self.minted += 1;
                let (mut post, mut mint, mut airdrop) = (
                    sdk::TopicMessageSubmitTransaction::new(),
                    sdk::TokenMintTransaction::new(),
                    sdk::TokenAirdropTransaction::new(),
                );
                post.topic_id(self.topic).message("a reading");
                mint.token_id(self.token).metadata(["ipfs://one"]);
                airdrop.nft_transfer(
                    NftId { token: self.token, serial: self.minted }.into(),
                    own,
                    RECEIVER.into(),
                );
                for transaction in [sdk::AnyTransaction::from(post), mint.into(), airdrop.into()] {
                    send(&self.ledger, transaction);
                }
            }
            records = count(&self.ledger);
        }
        records
    }

    fn stage(&mut self) -> Stage {
        let corpus;
        (corpus, self.ledger) = Corpus::on(std::mem::take(&mut self.ledger));
        let (chain, Self { topic, token, minted, .. }) = (&corpus.cases[0].before, &*self);
        let (state, own, middle) = (chain.state(), self.ledger.operator().id, minted / 2);
        let schedule = state.schedules(ALL).next_back().unwrap().0;
        let contract =
            state.accounts(ALL).map(|it| it.0).find(|id| state.contract(*id).is_some()).unwrap();
        let owner = state
            .accounts(ALL)
            .map(|it| it.0)
            .rfind(|id| state.allowances_of(*id).next().is_some())
            .unwrap();
        let message = chain
            .history()
            .messages(*topic, 9..=9, Timestamp(0)..=Timestamp(u64::MAX))
            .next()
            .unwrap()
            .entry
            .consensus;
        let transaction = chain.history().at(message).unwrap().id.mirror_form();
        let fill = |route: &'static str| {
            let values = [
                ("{busy}", own.to_string()),
                ("{receiver}", RECEIVER.to_string()),
                ("{owner}", owner.to_string()),
                ("{token}", token.to_string()),
                ("{topic}", topic.to_string()),
                ("{schedule}", schedule.to_string()),
                ("{contract}", contract.to_string()),
                ("{n}", middle.to_string()),
                ("{time}", message.to_string()),
                ("{transaction}", transaction.clone()),
            ];
            (
                route,
                values
                    .iter()
                    .fold(route.to_owned(), |path, (name, value)| path.replace(name, value)),
            )
        };
        let (routes, subjects) = (
            ROUTES.split_whitespace().map(fill).collect(),
            [RECEIVER.0, contract.0, token.0, topic.0, schedule.0, 112],
        );
        Stage { corpus, routes, subjects }
    }
}

/// With pages small enough to be full at either size.
const ROUTES: &str = "
    /accounts /accounts?order=desc /accounts/{receiver} /accounts/{busy}/tokens?limit=2 /accounts/{busy}/nfts /accounts/{busy}/rewards
    /accounts/{receiver}/airdrops/pending /accounts/{receiver}/airdrops/pending?token.id={token}&serialnumber=gt:{n}
    /accounts/{busy}/airdrops/outstanding /accounts/{owner}/allowances/crypto /accounts/{owner}/allowances/tokens
    /accounts/{owner}/allowances/nfts /balances /network/exchangerate /network/fees /network/nodes /network/registered-nodes
    /network/stake /network/supply /schedules?limit=4 /schedules/{schedule} /tokens?limit=10 /tokens/{token} /tokens/{token}/balances
    /tokens/{token}/nfts /tokens/{token}/nfts/{n} /tokens/{token}/nfts/{n}/transactions /topics/{topic} /topics/{topic}/messages
    /topics/{topic}/messages?sequencenumber=gt:{n} /topics/{topic}/messages/{n} /topics/messages/{time} /transactions
    /transactions?account.id={busy} /transactions?transactiontype=TOKENWIPE&limit=2 /transactions?result=fail /transactions/{transaction}
    /blocks /blocks/{n} /contracts?limit=2 /contracts/{contract} /contracts/{contract}/state /contracts/{contract}/results
    /contracts/results?limit=4 /contracts/results/logs /contracts/{token}/results/logs";

impl Stage {
    fn start(&self) -> Chain {
        self.corpus.cases[0].before.clone()
    }

    /// Returns each case's name, unless it is refused at precheck.
    fn in_process(&self, samples: &mut Samples) -> Vec<Option<&'static str>> {
        let (mut chain, ids) = (self.start(), TransactionIds::default());
        let cases = self.corpus.cases.iter().enumerate().map(|(call, case)| {
            let (id, started) =
                (ids.issue(case.submission.payer, Timestamp::now()), Instant::now());
            let name = chain
                .execute(&Transaction::trusted(&case.submission, id), id.valid_start)
                .ok()?
                .kind
                .into();
            note(samples, name, call, started);
            Some(name)
        });
        cases.collect()
    }

    async fn over_the_network(
        &self,
        names: &[Option<&'static str>],
        grpc: &mut Samples,
        queries: &mut Samples,
        routes: &mut Samples,
    ) {
        let node = Node::serve(self.start(), &Config::default()).await.unwrap();
        let mut client =
            CryptoServiceClient::connect(format!("http://{}", node.grpc)).await.unwrap();
        let mut last = None;
        for (call, (case, name)) in self.corpus.cases.iter().zip(names).enumerate() {
            let ((id, wire), started) = (self.corpus.sign(&case.submission), Instant::now());
            let status = client
                .crypto_transfer(wire)
                .await
                .unwrap()
                .into_inner()
                .node_transaction_precheck_code();
            assert_eq!(status == Status::Ok, name.is_some(), "{status:?}");
            name.iter().for_each(|name| note(grpc, name, call, started));
            last = Some(id);
        }

        let mut payment = self.corpus.cases.last().unwrap().submission.clone();
        let mut transfer = sdk::TransferTransaction::new();
        transfer
            .hbar_transfer(payment.payer.into(), Hbar::whole(-1).into())
            .hbar_transfer(assay_chain::NODE.into(), Hbar::whole(1).into());
        payment.data = Submission::new(transfer, LocalLedger::default().operator()).data;
        for (name, query) in
            corpus::queries(|| self.corpus.sign(&payment).1, last.unwrap(), self.subjects)
        {
            let started = Instant::now();
            let reply = client.get_account_info(query).await.unwrap().into_inner();
            note(queries, name, 0, started);
            assert!(
                format!("{reply:?}").contains("node_transaction_precheck_code: Ok"),
                "{reply:?}"
            );
        }

        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        for (name, path) in self.routes.iter().cycle().take(self.routes.len() * 3) {
            let (request, started) =
                (http.get(format!("http://{}/api/v1{path}", node.mirror)), Instant::now());
            request.send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
            note(routes, name, 0, started);
        }
        let wire = prost::Message::encode_to_vec(&self.corpus.sign(&payment).1);
        let (request, started) = (
            http.post(format!("http://{}/api/v1/network/fees?mode=STATE", node.mirror)).body(wire),
            Instant::now(),
        );
        request.send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
        note(routes, "POST /network/fees", 0, started);
    }
}
