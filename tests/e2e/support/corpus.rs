//! A working transaction of every kind that the chain knows, each with the chain that it works on.
//! The benchmarks use this too.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use alloy_consensus::{SignableTransaction, TxLegacy};
use alloy_primitives::{Signature, U256};
use assay::Plan;
use assay::runner::{self, Event, Options, Reporter, Verdict};
use assay_chain::{Chain, NODE, genesis};
use assay_ledger::*;
use assay_local::LocalLedger;
use async_trait::async_trait;
use hiero_sdk as sdk;

/// How many kinds of transaction the chain handles.
pub const KINDS: usize = 44;

const PLANS: [&str; 12] = [
    "plans/airdrop",
    "plans/allowances",
    "plans/batch",
    "plans/contract-vault",
    "plans/kyc-token",
    "plans/nft-sale",
    "plans/permissioned-topic",
    "plans/scheduled-payout",
    "tests/plans/passing/batches",
    "tests/plans/passing/fees",
    "tests/plans/passing/keys",
    "tests/plans/passing/nfts",
];

pub struct Case {
    pub before: Chain,
    pub submission: Submission,
}

/// Each case follows from the one before.
pub struct Corpus {
    pub cases: Vec<Case>,
    keys: HashMap<PublicKey, SigningKey>,
}

impl Corpus {
    /// Adds to whatever `chain` already holds.
    pub fn on(chain: LocalLedger) -> (Self, LocalLedger) {
        let cases = Mutex::new(Vec::new());
        let keep = |ledger: &LocalLedger, submission: &Submission| {
            cases
                .lock()
                .unwrap()
                .push(Case { before: ledger.snapshot(), submission: submission.clone() });
            0
        };
        let ledger = Tapped { chain, ..Tapped::new(1, keep) };
        block_on(send_everything(&ledger, &plans()));
        let Tapped { chain, keys, .. } = ledger;
        let operator = genesis::development_accounts().next().unwrap().signing_key();
        let keys = keys
            .into_inner()
            .unwrap()
            .into_iter()
            .chain([operator])
            .map(|key| (key.public(), key))
            .collect();
        (Self { cases: cases.into_inner().unwrap(), keys }, chain)
    }

    /// With a new id, and real signatures.
    pub fn sign(&self, submission: &Submission) -> (TransactionId, proto::Transaction) {
        let id = TransactionId { payer: submission.payer, valid_start: Timestamp::now() };
        let (_, signed_transaction_bytes) =
            submission.signed(id, NODE, Hbar::whole(1000), &|key, body| self.keys[&key].sign(body));
        (id, proto::Transaction { signed_transaction_bytes, ..Default::default() })
    }
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

pub fn plans() -> Vec<Plan> {
    let load =
        |name| Plan::load(Path::new(env!("CARGO_MANIFEST_DIR")).join(name).with_extension("yaml"));
    PLANS.iter().map(|name| load(name).unwrap_or_else(|error| panic!("{error}"))).collect()
}

struct Quiet;

impl Reporter for Quiet {
    fn on_event(&mut self, _: Event<'_>) {}
}

pub async fn send_everything(ledger: &dyn Ledger, plans: &[Plan]) {
    for plan in plans {
        assert_eq!(
            runner::run(plan, ledger, &Options::default(), &mut Quiet).await,
            Verdict::Passed,
            "{}",
            plan.name
        );
    }
    send_what_no_plan_can(ledger).await;
}

async fn send_what_no_plan_can(ledger: &dyn Ledger) {
    let (operator, own, key) =
        (ledger.operator(), ledger.operator().id.into(), ledger.operator().keys.key.clone());
    macro_rules! send {
        ($builder:ident $(.$field:ident($($value:expr),*))*) => {{
            let mut tx = sdk::$builder::new();
            tx$(.$field($($value),*))*;
            let outcome = ledger.submit(&Submission::new(tx, operator)).await.unwrap();
            assert_eq!(outcome.status, Status::Success, stringify!($builder));
            outcome.receipt.unwrap()
        }};
    }
    let file = sdk::FileId::from(
        send!(FileCreateTransaction.keys([key.clone()]).contents("one")).file.unwrap(),
    );
    send!(FileUpdateTransaction.file_id(file).contents("two".into()));
    send!(FileAppendTransaction.file_id(file).contents("three"));
    send!(FileDeleteTransaction.file_id(file));
    send!(PrngTransaction.range(6));

    let account =
        send!(AccountCreateTransaction.set_key_without_alias(key.clone()).staked_node_id(0))
            .account
            .unwrap();
    let hollow = Locator::Alias(Address(rand::random())).into();
    send!(
        TransferTransaction
            .hbar_transfer(own, Hbar(-1).into())
            .hbar_transfer(hollow, Hbar(1).into())
    );
    let create = send!(
        TokenCreateTransaction
            .name("N")
            .symbol("N")
            .token_type(sdk::TokenType::NonFungibleUnique)
            .treasury_account_id(own)
            .auto_renew_account_id(own)
            .supply_key(key.clone())
            .kyc_key(key.clone())
    );
    let nft = NftId { token: create.token.unwrap(), serial: 1 };
    send!(TokenMintTransaction.token_id(nft.token).metadata(["one"]));
    send!(TokenRevokeKycTransaction.token_id(nft.token).account_id(own));
    send!(AccountAllowanceApproveTransaction.approve_token_nft_allowance(nft, own, account.into()));
    send!(AccountAllowanceDeleteTransaction.delete_all_token_nft_allowances(nft.into(), own));
    send!(AccountDeleteTransaction.account_id(account.into()).transfer_account_id(own));
    let contract =
        send!(ContractCreateTransaction.bytecode([0]).gas(400_000).admin_key(key.clone()))
            .contract
            .unwrap();
    send!(ContractUpdateTransaction.contract_id(contract.into()).contract_memo("memo"));
    let call = relayed_call(contract);
    let sender = Locator::Alias(call.from.into()).into();
    send!(
        TransferTransaction
            .hbar_transfer(own, Hbar(-1).into())
            .hbar_transfer(sender, Hbar(1).into())
    );
    send!(
        EthereumTransaction
            .ethereum_data(call.signed.bytes.to_vec())
            .max_gas_allowance_hbar(Hbar::whole(1).into())
    );
    send!(ContractDeleteTransaction.contract_id(contract.into()).transfer_account_id(own));
}

/// Offers nothing for gas. Any signature is some key's, so a random one makes a new sender.
fn relayed_call(contract: ContractId) -> assay_chain::EthereumTransaction {
    let to = alloy_primitives::Address::from(Address::long_zero(contract.0)).into();
    let call = TxLegacy {
        chain_id: Some(genesis::CHAIN_ID),
        gas_limit: 50_000,
        to,
        ..TxLegacy::default()
    };
    let signature = Signature::new(U256::ONE, U256::from(rand::random::<u64>() | 1), false);
    assay_chain::EthereumTransaction::recover(call.into_signed(signature).into()).unwrap()
}

/// Every query that the node answers, by name.
pub fn queries(
    payment: impl Fn() -> proto::Transaction,
    id: TransactionId,
    [account, contract, token, topic, schedule, file]: [u64; 6],
) -> Vec<(&'static str, proto::Query)> {
    use proto::crypto_get_account_balance_query::BalanceSource;
    macro_rules! each {
        ($($variant:ident: $query:ident { $($field:ident: $value:expr),* })*) => {
            vec![$({
                let mut query = proto::$query::default();
                (query.header, $(query.$field),*) = (Some(proto::QueryHeader { payment: Some(payment()), response_type: 0 }), $($value.into()),*);
                (stringify!($query), proto::Query { query: Some(proto::query::Query::$variant(query)) })
            }),*]
        };
    }
    let (account, token, file) = (AccountId(account), TokenId(token), FileId(file).to_proto());
    each! {
        TransactionGetReceipt: TransactionGetReceiptQuery { transaction_id: id.to_proto(), include_child_receipts: true, include_duplicates: true }
        TransactionGetRecord: TransactionGetRecordQuery { transaction_id: id.to_proto(), include_child_records: true }
        CryptogetAccountBalance: CryptoGetAccountBalanceQuery { balance_source: BalanceSource::AccountId(account.to_proto()) }
        CryptoGetAccountRecords: CryptoGetAccountRecordsQuery { account_id: account.to_proto() }
        CryptoGetInfo: CryptoGetInfoQuery { account_id: account.to_proto() }
        AccountDetails: GetAccountDetailsQuery { account_id: account.to_proto() }
        ContractGetInfo: ContractGetInfoQuery { contract_id: ContractId(contract).to_proto() }
        ContractGetBytecode: ContractGetBytecodeQuery { contract_id: ContractId(contract).to_proto() }
        ContractCallLocal: ContractCallLocalQuery { contract_id: ContractId(contract).to_proto(), gas: 50_000 }
        TokenGetInfo: TokenGetInfoQuery { token: token.to_proto() }
        TokenGetNftInfo: TokenGetNftInfoQuery { nft_id: NftId { token, serial: 1 }.to_proto() }
        ConsensusGetTopicInfo: ConsensusGetTopicInfoQuery { topic_id: TopicId(topic).to_proto() }
        ScheduleGetInfo: ScheduleGetInfoQuery { schedule_id: ScheduleId(schedule).to_proto() }
        FileGetInfo: FileGetInfoQuery { file_id: file }
        FileGetContents: FileGetContentsQuery { file_id: file }
        NetworkGetVersionInfo: NetworkGetVersionInfoQuery {}
    }
}

/// The local chain, with a look at each submission. `tap` says for how many turns to hold it up.
pub struct Tapped<F> {
    pub chain: LocalLedger,
    overlap: usize,
    tap: F,
    keys: Mutex<Vec<SigningKey>>,
}

impl<F: Fn(&LocalLedger, &Submission) -> usize> Tapped<F> {
    pub fn new(overlap: usize, tap: F) -> Self {
        Self { chain: LocalLedger::default(), overlap, tap, keys: Mutex::default() }
    }
}

macro_rules! passing_on {
    ($(fn $plain:ident($($given:ident: $kind:ty),*) -> $answer:ty;)* $(async fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        #[async_trait]
        impl<F: Fn(&LocalLedger, &Submission) -> usize + Send + Sync> Ledger for Tapped<F> {
            async fn submit(&self, submission: &Submission) -> Result<Outcome, Outage> {
                for _ in 0..(self.tap)(&self.chain, submission) {
                    tokio::task::yield_now().await;
                }
                self.chain.submit(submission).await
            }

            async fn provision(&self, specs: &[ActorSpec]) -> Result<Vec<Actor>, Outage> {
                let operator_key = genesis::development_accounts().next().unwrap().signing_key();
                let (recruits, keys) = recruit(specs, RunId::random(), self.operator(), &operator_key);
                self.keys.lock().unwrap().extend(keys);
                let mut actors = Vec::new();
                for recruit in recruits {
                    let id = self.submit(&recruit.creation).await?.created_account()?;
                    actors.push(recruit.enrolled_as(id));
                }
                Ok(actors)
            }

            fn overlap(&self) -> usize {
                self.overlap
            }

            $(fn $plain(&self, $($given: $kind),*) -> $answer {
                self.chain.$plain($($given),*)
            })*

            $(async fn $name(&self, $($argument: $type),*) -> $result {
                self.chain.$name($($argument),*).await
            })*
        }
    };
}

passing_on! {
    fn operator() -> &Actor;
    fn terms() -> Option<Terms>;
    fn fees() -> Fees;
    fn quote(submission: &Submission) -> Hbar;
    fn now() -> Timestamp;
    async fn wait(duration: Duration) -> Result<(), Outage>;
    async fn confirm() -> Result<(), Outage>;
    async fn account(account: Locator) -> Result<Option<AccountFacts>, Outage>;
    async fn token(token: TokenId) -> Result<Option<TokenFacts>, Outage>;
    async fn relation(account: AccountId, token: TokenId) -> Result<Option<RelationFacts>, Outage>;
    async fn nft_owner(nft: NftId) -> Result<Option<AccountId>, Outage>;
    async fn allowance(owner: AccountId, spender: AccountId, asset: Asset) -> Result<i64, Outage>;
    async fn pending_airdrops(receiver: AccountId, token: TokenId) -> Result<Vec<PendingAirdrop>, Outage>;
    async fn schedule(schedule: ScheduleId) -> Result<Option<ScheduleFacts>, Outage>;
    async fn topic_entries(topic: TopicId, below: Option<u64>) -> Result<Option<Vec<TopicEntry>>, Outage>;
    async fn record(transaction: TransactionId) -> Result<Record, Outage>;
    async fn records_after(after: Timestamp, matters: &(dyn Fn(u64) -> bool + Sync)) -> Result<Records, Outage>;
    async fn read_contract(read: &ContractRead) -> Result<(Status, Vec<u8>), Outage>;
    async fn logs(emitter: ContractId, after: Timestamp) -> Result<Vec<EventLog>, Outage>;
    async fn sweep() -> Option<Sweep>;
}
