//! Returns what a run's accounts hold to the operator: HBAR first, and without the mirror.

pub(crate) mod holdings;
mod tokens;

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, OnceLock};

use assay_chain::fees::Quote;
use assay_ledger::{
    AccountId, Actor, ContractId, Hbar, Outage, PublicKey, ScheduleId, Status, Submission, Swept,
    TokenId, TransactionId,
};
use futures_util::future::join_all;
use hiero_sdk::{
    AccountDeleteTransaction, ContractDeleteTransaction, ScheduleDeleteTransaction,
    TransferTransaction,
};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::delivery::deliver;
use crate::info::{self, Info};
use crate::locked;
use crate::mirror::Readers;
use crate::mirror::replies::Transaction;
use crate::patience::NO_NODE_ANSWERS;
use crate::signer::{Signer, SweepCharge};

/// In tinycents: a contract's deletion, which is the dearest way, its signatures and its query.
pub(crate) const MOST_PER_HOLDER: u64 = 75_000_000;
const AT_ONCE: usize = 32;
/// How often an account is read and emptied before it is given up on.
const ROUNDS: usize = 4;

/// An account or a contract that a run created, and how far its sweep has got.
#[derive(Clone, Debug)]
pub(crate) struct Holder {
    pub id: AccountId,
    pub is_contract: bool,
    swept: Swept,
    /// Its info once its HBAR is back, which is `None` if it has been deleted.
    emptied: Result<Option<Info>, Stuck>,
}

impl Holder {
    pub fn new(id: AccountId, is_contract: bool) -> Self {
        Self {
            id,
            is_contract,
            swept: Swept { account_id: id, ..Swept::default() },
            emptied: Err(Stuck::Untried),
        }
    }
}

/// Why an account was not emptied.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
enum Stuck {
    #[error("it was not tried")]
    Untried,
    #[error(transparent)]
    Outage(#[from] Outage),
    #[error("the network answered {}", .0.as_str_name())]
    Refused(Status),
    #[error("the operator would have to pay a royalty's fallback fee for it")]
    FallbackFee,
    #[error("none of the run's keys opens it")]
    Keyless,
    #[error("none of the run's keys opens it, and it holds {0} HBAR")]
    KeylessWithHbar(Hbar),
    #[error("{NO_NODE_ANSWERS}")]
    NodesSilent,
}

/// Whether a transfer that succeeds may also be charged for associating its receiver.
#[derive(Clone, Copy, PartialEq)]
enum Surcharges {
    Possible,
    None,
}

pub(crate) struct Sweeper<'a> {
    signer: &'a Signer,
    /// Tokens whose treasury is one of the run's accounts. They are worth nothing to the operator.
    own_tokens: &'a HashMap<TokenId, AccountId>,
    treasuries: HashSet<AccountId>,
    /// The accounts that a schedule or a contract may have made the treasury of a token that is not among those.
    pub unseen_treasuries: HashSet<AccountId>,
    /// What the mirror must show before it is asked about tokens.
    latest: Mutex<Option<(TransactionId, Status)>>,
    /// The last transaction before the sweep's own.
    before_sweep: Option<(TransactionId, Status)>,
    /// The schedules that could not be deleted, and why.
    undeleted: Mutex<Vec<(ScheduleId, Stuck)>>,
    mirror_outage: OnceLock<Outage>,
    turns: Semaphore,
}

impl<'a> Sweeper<'a> {
    pub fn new(
        signer: &'a Signer,
        own_tokens: &'a HashMap<TokenId, AccountId>,
        latest: Option<(TransactionId, Status)>,
    ) -> Self {
        let treasuries = own_tokens.values().copied().collect();
        Self {
            signer,
            own_tokens,
            treasuries,
            unseen_treasuries: HashSet::new(),
            latest: Mutex::new(latest),
            before_sweep: latest,
            undeleted: Mutex::default(),
            mirror_outage: OnceLock::new(),
            turns: Semaphore::new(AT_ONCE),
        }
    }

    /// One that ran after the sweep could pay an account that nobody will empty again.
    pub async fn delete_schedules(&self, schedules: Vec<(ScheduleId, Vec<PublicKey>)>) {
        let delete = async |(schedule, admins): (ScheduleId, Vec<PublicKey>)| {
            let _turn = self.turns.acquire().await;
            let mut delete = ScheduleDeleteTransaction::new();
            delete.schedule_id(schedule.into());
            let deletion = Submission::new(delete, self.operator()).signed_by(&admins);
            let stuck = match self.send(deletion).await {
                Ok(
                    Status::Success
                    | Status::ScheduleAlreadyDeleted
                    | Status::ScheduleAlreadyExecuted
                    | Status::InvalidScheduleId,
                ) => return,
                Ok(status) => Stuck::Refused(status),
                Err(outage) => Stuck::Outage(outage),
            };
            locked(&self.undeleted).push((schedule, stuck));
        };
        join_all(schedules.into_iter().map(delete)).await;
    }

    /// Never stops at an account that it cannot empty.
    pub async fn sweep(&self, mut holders: Vec<Holder>) -> Vec<Swept> {
        self.return_all_hbar(&mut holders, &HashSet::new()).await;
        let is_unpaid = |holder: &Holder| {
            matches!(holder.emptied, Err(Stuck::Refused(Status::InsufficientPayerBalance)))
        };
        if holders.iter().any(is_unpaid) && self.refill_operator(&mut holders).await {
            self.return_all_hbar(&mut holders, &HashSet::new()).await;
        }
        join_all(holders.iter_mut().map(|holder| self.return_tokens(holder))).await;

        let mut report: Vec<Swept> = holders.into_iter().map(|holder| holder.swept).collect();
        if let Some((schedule, stuck)) = locked(&self.undeleted).first() {
            for swept in report.iter_mut().filter(|swept| !swept.deleted) {
                let problem =
                    format!("schedule {schedule} was not deleted and could pay it ({stuck})");
                swept.problem.get_or_insert(problem);
            }
        }
        *locked(&self.signer.session.operator_balance) +=
            report.iter().map(|swept| swept.returned_hbar).sum();
        report.sort_unstable_by_key(|swept| swept.account_id);
        report
    }

    /// An account in `spared` is not deleted. If it could be, it is left for a later call.
    pub async fn return_all_hbar(&self, holders: &mut [Holder], spared: &HashSet<AccountId>) {
        let due = holders.iter_mut().filter(|holder| holder.emptied.is_err());
        let each = due.map(|holder| async move {
            let _turn = self.turns.acquire().await;
            holder.emptied = self.return_hbar(holder, spared.contains(&holder.id)).await;
        });
        join_all(each).await;
    }

    /// Deletes the account, which moves its HBAR, or else transfers the HBAR.
    async fn return_hbar(
        &self,
        holder: &mut Holder,
        is_spared: bool,
    ) -> Result<Option<Info>, Stuck> {
        let mut may_delete = !self.treasuries.contains(&holder.id);
        let mut last = Status::Success;
        for _ in 0..ROUNDS {
            let Some(info) = self.info(holder, self.operator()).await? else { return Ok(None) };
            if !info.can_sign() && info.balance > Hbar::ZERO {
                return Err(Stuck::KeylessWithHbar(info.balance));
            }
            may_delete &=
                info.can_sign() && info.holdings.iter().all(|holding| holding.balance == 0);
            let submission = match (may_delete, info.balance) {
                (true, _) if is_spared => return Err(Stuck::Untried),
                (true, _) => self.deletion(holder),
                (false, Hbar::ZERO) => return Ok(Some(info)),
                (false, balance) => self.hbar_transfer(holder, balance, self.operator()),
            };
            last = self.send(submission.signed_by(&info.signers)).await?;
            if last == Status::Success {
                holder.swept.returned_hbar += info.balance;
            }
            match last {
                Status::Success if may_delete => return Ok(None),
                // Another sweep got there first.
                Status::AccountDeleted | Status::ContractDeleted => return Ok(None),
                Status::InsufficientPayerBalance => break,
                _ => may_delete = false,
            }
        }
        Err(Stuck::Refused(last))
    }

    /// An operator with nothing left cannot pay to be paid back, so the actors pay for themselves.
    async fn refill_operator(&self, holders: &mut [Holder]) -> bool {
        let mut refilled = false;
        for holder in holders.iter_mut().filter(|holder| !holder.is_contract) {
            let account =
                self.signer.session.mirror.account(holder.id.into(), Readers::ThisRun).await;
            let Some(key) = account.ok().flatten().and_then(|account| account.key()) else {
                continue;
            };
            let mut payer = Actor { id: holder.id, ..self.operator().clone() };
            payer.keys.signers = self.signer.signers_in(&key);
            if payer.keys.signers.is_empty() {
                continue;
            }
            let Ok(Some(info)) = self.info(holder, &payer).await else { continue };
            // It keeps enough for this transfer, and for the query that is still on its way.
            let amount = info.balance
                - self
                    .signer
                    .list_price(&self.hbar_transfer(holder, info.balance, &payer))
                    .times(10);
            let transfer =
                self.hbar_transfer(holder, amount, &payer).signed_by(&self.operator().keys.signers);
            if amount > Hbar::ZERO && self.send(transfer).await == Ok(Status::Success) {
                holder.swept.returned_hbar += amount;
                refilled = true;
            }
        }
        refilled
    }

    /// `None` if it has been deleted.
    async fn info(&self, holder: &Holder, payer: &Actor) -> Result<Option<Info>, Stuck> {
        let asking = async { Ok(info::of(self.signer, holder, payer).await?) };
        match self.patiently(asking).await? {
            Ok(info) => Ok(Some(info)),
            Err(Status::AccountDeleted | Status::ContractDeleted) => Ok(None),
            Err(status) => Err(Stuck::Refused(status)),
        }
    }

    fn deletion(&self, holder: &Holder) -> Submission {
        let operator = self.operator();
        if holder.is_contract {
            let mut delete = ContractDeleteTransaction::new();
            delete
                .contract_id(ContractId(holder.id.0).into())
                .transfer_account_id(operator.id.into());
            return Submission::new(delete, operator);
        }
        let mut delete = AccountDeleteTransaction::new();
        delete.account_id(holder.id.into()).transfer_account_id(operator.id.into());
        Submission::new(delete, operator)
    }

    fn hbar_transfer(&self, holder: &Holder, amount: Hbar, payer: &Actor) -> Submission {
        let mut transfer = TransferTransaction::new();
        transfer
            .hbar_transfer(holder.id.into(), (-amount).into())
            .hbar_transfer(self.operator().id.into(), amount.into());
        Submission::new(transfer, payer)
    }

    pub async fn send(&self, submission: Submission) -> Result<Status, Outage> {
        self.send_counting(submission, Surcharges::Possible).await
    }

    async fn send_counting(
        &self,
        submission: Submission,
        surcharges: Surcharges,
    ) -> Result<Status, Outage> {
        let list_price = self.signer.list_price(&submission);
        let fee_cap = self.signer.fee_cap(list_price);
        let result = deliver(self.signer, &submission, fee_cap, &CancellationToken::new()).await;
        let outcome = result.inspect_err(|outage| self.note_outage(outage))?;
        if outcome.receipt.is_none() {
            return Ok(outcome.status);
        }
        let mut estimate = list_price;
        if surcharges == Surcharges::None || outcome.status != Status::Success {
            estimate -= Quote::most_surcharges(&submission, self.signer.session.rate);
        }
        let transaction = outcome.transaction;
        self.signer.note_sweep_charge(SweepCharge {
            transaction,
            estimate,
            query_cost: Hbar::ZERO,
        });
        *locked(&self.latest) = Some((transaction, outcome.status));
        Ok(outcome.status)
    }

    /// Does `work`, unless the nodes are given up first.
    async fn patiently<T>(&self, work: impl Future<Output = Result<T, Stuck>>) -> Result<T, Stuck> {
        let result = self.signer.patience.limit(Box::pin(work)).await;
        if let Some(Err(Stuck::Outage(outage))) = &result {
            self.note_outage(outage);
        }
        result.unwrap_or(Err(Stuck::NodesSilent))
    }

    /// Once one call has waited out `--timeout` for the nodes, the others do not each do so again.
    fn note_outage(&self, outage: &Outage) {
        if matches!(outage, Outage::Node(_) | Outage::Unsettled(_)) {
            self.signer.patience.cut_short();
        }
    }

    /// The last transaction that is known to have reached consensus.
    pub fn latest(&self) -> Option<(TransactionId, Status)> {
        *locked(&self.latest)
    }

    /// Waits until the mirror shows all that has been sent.
    pub async fn await_mirror(&self) -> Result<(), Outage> {
        if let Some((transaction, status)) = self.latest() {
            self.await_rows(transaction, status).await?;
        }
        Ok(())
    }

    /// A mirror that has been waited for in vain is not waited for again, for each further account.
    async fn await_rows(
        &self,
        transaction: TransactionId,
        status: Status,
    ) -> Result<Vec<Transaction>, Outage> {
        if let Some(outage) = self.mirror_outage.get() {
            return Err(outage.clone());
        }
        let waiting = self.signer.session.mirror.await_rows(transaction, status);
        let result = self.signer.patience.limit_mirror(waiting).await;
        let result = result.unwrap_or(Err(Outage::MirrorBehind(transaction)));
        result.inspect_err(|outage| _ = self.mirror_outage.set(outage.clone()))
    }

    fn operator(&self) -> &Actor {
        &self.signer.session.operator
    }
}
