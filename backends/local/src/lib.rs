//! [`Ledger`] over a chain inside this process.

mod outside;
mod records;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use assay_chain::fees::Quote;
use assay_chain::genesis::KnownAccount;
use assay_chain::state::{AirdropSpan, AllowanceId, FeeKind, Token};
use assay_chain::{Chain, FEE_COLLECTOR, Genesis, Index, NODE, Simulation, Transaction};
use assay_ledger::*;
use assay_node::{BindError, Config, Lapse, Node, Rejection};
use prost::Message;
use secrecy::SecretString;

pub const NETWORK: NetworkInfo =
    NetworkInfo { name: "local", explorer: None, longest_wait: None, is_shared: false };

/// Enough for any plan, so that a local run needs no set-up.
const OPERATOR_BALANCE: Hbar = Hbar::whole(40_000_000_000);
const TOPIC_PAGE: usize = 100;

#[derive(Debug)]
pub struct LocalLedger {
    home: Home,
    operator: Actor,
    operator_key: Arc<SigningKey>,
    keys: Mutex<HashMap<PublicKey, SigningKey>>,
    /// The latest consensus time and the fees so far, when it was made.
    start: (Timestamp, Hbar),
    /// The time up to which records have been searched for what testnet would lack.
    noted_until: Mutex<Timestamp>,
    ids: TransactionIds,
    /// From which its actors' keys come. `None` for new ones each time.
    run: Option<RunId>,
}

#[derive(Debug)]
enum Home {
    Private(Box<Mutex<Chain>>),
    /// Behind listeners, for other programs.
    Served(Arc<Node>),
}

impl Default for LocalLedger {
    fn default() -> Self {
        Self::new(ExchangeRate::GENESIS)
    }
}

impl LocalLedger {
    /// A new chain, whose first development account is the operator.
    pub fn new(rate: ExchangeRate) -> Self {
        let mut genesis = Genesis { rate, ..Genesis::default() };
        genesis.accounts[0].1 = OPERATOR_BALANCE;
        Self::on(Chain::from_genesis(&genesis, Timestamp::now()), genesis.accounts[0].0)
    }

    /// One on which a plan costs the same every time. Gas depends on the bytes of the actors' addresses,
    /// and a fee on the length of a transaction's id.
    pub fn repeatable(rate: ExchangeRate) -> Self {
        Self { run: Some(RunId([0; 12])), ..Self::new(rate) }
    }

    pub fn on(chain: Chain, operator: KnownAccount) -> Self {
        let operator_key = operator.signing_key();
        Self {
            start: start_of(&chain),
            noted_until: Mutex::new(start_of(&chain).0),
            home: Home::Private(Box::new(Mutex::new(chain))),
            operator: Actor::existing(operator.id, &operator_key, operator.evm_address()),
            operator_key: operator_key.into(),
            keys: Mutex::default(),
            ids: TransactionIds::default(),
            run: None,
        }
    }

    /// Opens its chain to other programs, until it is dropped.
    pub async fn served(self, config: &Config) -> Result<Self, BindError> {
        Ok(Self { home: Home::Served(Node::serve(self.snapshot(), config).await?.into()), ..self })
    }

    /// A ledger for another run on the same served chain, to which nothing earlier belongs.
    pub fn sibling(&self) -> Option<Self> {
        let Home::Served(node) = &self.home else { return None };
        node.take_notes();
        Some(Self {
            home: Home::Served(node.clone()),
            operator: self.operator.clone(),
            operator_key: self.operator_key.clone(),
            keys: Mutex::default(),
            start: node.read(start_of),
            noted_until: Mutex::new(node.read(start_of).0),
            ids: TransactionIds::default(),
            run: None,
        })
    }

    pub fn node(&self) -> Option<&Node> {
        if let Home::Served(node) = &self.home { Some(node) } else { None }
    }

    /// The chain as it stands.
    pub fn snapshot(&self) -> Chain {
        self.read(Chain::clone)
    }

    fn read<T>(&self, read: impl FnOnce(&Chain) -> T) -> T {
        match &self.home {
            Home::Private(_) => self.change(|chain| read(chain)),
            Home::Served(node) => node.read(read),
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Chain) -> T) -> T {
        match &self.home {
            Home::Private(chain) => {
                let mut chain = locked(chain);
                if chain.next_expiry().is_some() {
                    chain.expire_schedules(Timestamp::now());
                }
                change(&mut chain)
            }
            Home::Served(node) => node.change(change),
        }
    }

    fn execute(&self, submission: &Submission) -> Outcome {
        let now = Timestamp::now();
        let at_longest =
            || Timestamp::default() + Duration::from_millis(now.seconds() * 1000 + 500);
        let transaction = self.ids.issue(submission.payer, self.run.map_or(now, |_| at_longest()));
        let signed = Transaction::trusted(submission, transaction);
        // The id's start is the one clock reading, so a clock that steps back cannot refuse it.
        self.change(|chain| match chain.execute(&signed, transaction.valid_start) {
            Ok(record) => {
                let inner = submission
                    .batched(transaction)
                    .filter_map(|(id, _)| chain.history().record(id));
                let inner = inner.map(|record| records::outcome(chain, record)).collect();
                Outcome { inner, ..records::outcome(chain, &record) }
            }
            Err(refusal) => Outcome::new(transaction, refusal.status, None),
        })
    }
}

#[async_trait]
impl Ledger for LocalLedger {
    fn operator(&self) -> &Actor {
        &self.operator
    }

    fn terms(&self) -> Option<Terms> {
        None
    }

    fn overlap(&self) -> usize {
        1
    }

    fn fees(&self) -> Fees {
        Fees {
            total: self.read(|chain| chain.state().balance(FEE_COLLECTOR)) - self.start.1,
            at_list_price: Hbar::ZERO,
        }
    }

    async fn provision(&self, specs: &[ActorSpec]) -> Result<Vec<Actor>, Outage> {
        let (recruits, keys) = recruit(
            specs,
            self.run.unwrap_or_else(RunId::random),
            &self.operator,
            &self.operator_key,
        );
        let create = |recruit: Recruit| {
            self.execute(&recruit.creation).created_account().map(|id| recruit.enrolled_as(id))
        };
        locked(&self.keys).extend(keys.into_iter().map(|key| (key.public(), key)));
        recruits.into_iter().map(create).collect()
    }

    async fn submit(&self, submission: &Submission) -> Result<Outcome, Outage> {
        Ok(self.execute(submission))
    }

    fn quote(&self, submission: &Submission) -> Hbar {
        Quote::of(submission, self.read(|chain| chain.state().rate)).total()
    }

    fn now(&self) -> Timestamp {
        self.read(|chain| chain.time(Timestamp::now()))
    }

    async fn wait(&self, duration: Duration) -> Result<(), Outage> {
        self.change(|chain| chain.advance_clock(duration, Timestamp::now()));
        Ok(())
    }

    async fn confirm(&self) -> Result<(), Outage> {
        Ok(())
    }

    async fn account(&self, account: Locator) -> Result<Option<AccountFacts>, Outage> {
        let chain = self.snapshot();
        Ok(chain.state().locate(account).and_then(|id| {
            let account = chain.state().account(id)?;
            Some(AccountFacts {
                id,
                balance: account.balance,
                evm_address: account.evm_address(id),
                key: account.key.as_deref().cloned(),
                deleted: account.deleted,
            })
        }))
    }

    async fn token(&self, token: TokenId) -> Result<Option<TokenFacts>, Outage> {
        let facts = |it: &Token| TokenFacts {
            is_nft: it.is_nft,
            supply: it.total_supply,
            treasury: it.treasury,
            paused: it.paused,
            deleted: it.deleted,
            shorts_receivers: it
                .custom_fees
                .iter()
                .any(|fee| matches!(fee.kind, FeeKind::Fractional { net_of_transfers: false, .. })),
        };
        Ok(self.snapshot().state().token(token).map(facts))
    }

    async fn relation(
        &self,
        account: AccountId,
        token: TokenId,
    ) -> Result<Option<RelationFacts>, Outage> {
        let chain = self.snapshot();
        let kyc = chain.state().has_kyc(account, token);
        let relation = chain.state().relation(account, token);
        Ok(relation.map(|it| RelationFacts {
            balance: it.balance,
            automatic: it.automatic,
            kyc,
            frozen: it.frozen,
        }))
    }

    async fn nft_owner(&self, nft: NftId) -> Result<Option<AccountId>, Outage> {
        Ok(self.snapshot().state().nft_owner(nft).ok())
    }

    async fn allowance(
        &self,
        owner: AccountId,
        spender: AccountId,
        asset: Asset,
    ) -> Result<i64, Outage> {
        Ok(self
            .snapshot()
            .state()
            .allowance(AllowanceId::of(owner, spender, asset))
            .map_or(0, |it| it.remaining))
    }

    async fn pending_airdrops(
        &self,
        receiver: AccountId,
        token: TokenId,
    ) -> Result<Vec<PendingAirdrop>, Outage> {
        let chain = self.snapshot();
        let pending = chain
            .state()
            .airdrops_to(receiver, AirdropSpan::ALL)
            .filter(|(id, _)| id.token == token);
        Ok(pending
            .map(|(id, it)| PendingAirdrop {
                sender: id.sender,
                amount: it.amount,
                serial: id.serial,
            })
            .collect())
    }

    async fn schedule(&self, schedule: ScheduleId) -> Result<Option<ScheduleFacts>, Outage> {
        let chain = self.snapshot();
        let Some(schedule) = chain.state().schedule(schedule) else { return Ok(None) };
        let run = schedule.executed.and_then(|time| chain.history().at(time));
        Ok(Some(ScheduleFacts {
            deleted: schedule.deleted.is_some(),
            status: run.map(|run| run.status),
        }))
    }

    async fn topic_entries(
        &self,
        topic: TopicId,
        below: Option<u64>,
    ) -> Result<Option<Vec<TopicEntry>>, Outage> {
        let chain = self.snapshot();
        let sequences = 1..=below.unwrap_or(u64::MAX).saturating_sub(1);
        let messages =
            chain.history().messages(topic, sequences, Timestamp(0)..=Timestamp(u64::MAX));
        let page = messages.rev().take(TOPIC_PAGE).map(|message| message.entry.clone());
        Ok(chain.state().topic(topic).map(|_| page.collect()))
    }

    async fn record(&self, transaction: TransactionId) -> Result<Record, Outage> {
        self.read(|chain| {
            let row = chain.history().record(transaction).ok_or(Outage::Unsettled(transaction))?;
            Ok(records::record(chain, row))
        })
    }

    async fn records_after(
        &self,
        after: Timestamp,
        _matters: &(dyn Fn(u64) -> bool + Sync),
    ) -> Result<Records, Outage> {
        let chain = self.snapshot();
        let rows = chain.history().between(later_than(after));
        let rows = rows.filter(|row| !row.is_child() && row.status != Status::DuplicateTransaction);
        Ok(Records {
            records: rows.map(|row| records::record(&chain, row)).collect(),
            until: chain.history().latest_time().unwrap_or_default().max(after),
        })
    }

    async fn calls(&self, transaction: TransactionId) -> Result<Vec<EvmCall>, Outage> {
        self.read(|chain| {
            let row = chain.history().record(transaction).ok_or(Outage::Unsettled(transaction))?;
            Ok(records::calls(row))
        })
    }

    async fn read_contract(&self, read: &ContractRead) -> Result<(Status, Vec<u8>), Outage> {
        let simulation = Simulation {
            from: read.from.map(Into::into).unwrap_or_default(),
            to: Some(Address::long_zero(read.contract.0).into()),
            data: read.data.clone().into(),
            ..Simulation::default()
        };
        let result = self.snapshot().pending(Timestamp::now()).call(&simulation).result;
        Ok((result.status, result.output.into()))
    }

    async fn logs(&self, emitter: ContractId, after: Timestamp) -> Result<Vec<EventLog>, Outage> {
        let chain = self.snapshot();
        let times = later_than(after.max(self.start.0));
        let mut logs = Vec::new();
        for row in chain.history().indexed(Index::Emitter(emitter.0), times) {
            for log in row.logs(chain.state()).iter().filter(|log| log.emitter == emitter.0) {
                logs.push(records::event_log(log, row.consensus));
            }
        }
        Ok(logs)
    }

    async fn has_code(&self, contract: ContractId) -> Result<bool, Outage> {
        Ok(self.read(|chain| outside::has_code(chain, contract)))
    }

    async fn has_free_slot(&self, account: AccountId) -> Result<bool, Outage> {
        Ok(self.read(|chain| chain.state().account(account).is_some_and(|it| it.has_free_slot())))
    }

    fn endpoints(&self) -> Option<Endpoints> {
        self.node().map(|node| Endpoints {
            grpc: node.grpc.to_string(),
            node: NODE,
            nodes: vec![(node.grpc.to_string(), NODE)],
            mirror: format!("http://{}", node.mirror),
            mirror_grpc: Some(node.mirror_grpc.to_string()),
            rpc: Some(format!("http://{}", node.rpc)),
            chain_id: node.read(|chain| chain.state().chain_id),
        })
    }

    fn nodes(&self) -> Vec<AccountId> {
        vec![NODE]
    }

    fn sign(&self, key: &PublicKey, body: &[u8]) -> Option<proto::SignaturePair> {
        match self.operator_key.public() == *key {
            true => Some(self.operator_key.sign(body)),
            false => locked(&self.keys).get(key).map(|key| key.sign(body)),
        }
    }

    fn lend_key(&self, key: &PublicKey) -> Option<SecretString> {
        locked(&self.keys).get(key).map(SigningKey::export)
    }

    async fn mark(&self) -> Result<Timestamp, Outage> {
        Ok(self.read(|chain| chain.history().latest_time().unwrap_or_default()))
    }

    fn take_notes(&self) -> Notes {
        let Some(node) = self.node() else { return Notes::default() };
        let chain = self.snapshot();
        let (rejections, mut lapses) = node.take_notes();
        let mut noted_until = locked(&self.noted_until);
        for row in chain.history().between(later_than(*noted_until)) {
            lapses.extend(outside::development_sender(row).map(Lapse::DevelopmentKey));
            *noted_until = row.consensus;
        }
        lapses.dedup();
        let refused = |Rejection { kind, payer, from, reason, .. }| {
            let payer = payer.or_else(|| chain.state().locate(from?.into()));
            Refused { kind, payer, reason }
        };
        Notes {
            refusals: rejections.into_iter().map(refused).collect(),
            lapses: lapses.iter().map(Lapse::to_string).collect(),
        }
    }

    async fn relay(&self, copies: &[NodeCopy]) -> Result<Outcome, Outage> {
        let copy = copies.iter().find(|copy| copy.node == NODE).zip(self.node());
        let (copy, node) = copy.ok_or(Outage::Unsupported)?;
        let (id, _) = copy.open()?;
        let signed_transaction_bytes = copy.signed.encode_to_vec();
        match node.submit(&proto::Transaction { signed_transaction_bytes, ..Default::default() }) {
            Status::Ok => node.read(|chain| {
                let record = chain.history().record(id).ok_or(Outage::Unsettled(id))?;
                Ok(records::outcome(chain, record))
            }),
            refusal => Ok(Outcome::new(id, refusal, None)),
        }
    }

    async fn sweep(&self) -> Option<Sweep> {
        None
    }
}

fn start_of(chain: &Chain) -> (Timestamp, Hbar) {
    (chain.history().head().end, chain.state().balance(FEE_COLLECTOR))
}

fn later_than(time: Timestamp) -> RangeInclusive<Timestamp> {
    time + Duration::from_nanos(1)..=Timestamp(u64::MAX)
}
