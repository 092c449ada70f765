//! Returns what a run's accounts hold to the operator: HBAR first, and without the mirror.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use assay_ledger::{
    AccountId, Actor, ContractId, Hbar, Outage, PublicKey, Status, Submission, Swept, TokenId,
    TokenLeft, TransactionId,
};
use futures_util::{StreamExt, stream};
use hiero_sdk::{
    AccountDeleteTransaction, ContractDeleteTransaction, TokenAssociateTransaction,
    TransferTransaction,
};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::delivery::deliver;
use crate::info::{Info, account_info};
use crate::locked;
use crate::mirror::Readers;
use crate::mirror::replies::{self, Holding};
use crate::signer::Signer;

/// In tinycents: a contract's deletion, which is the dearest way, and its signatures.
pub(crate) const MOST_PER_HOLDER: u64 = 75_000_000;
const AT_ONCE: usize = 32;
/// How often an account is read and emptied before it is given up on.
const ROUNDS: usize = 4;

/// An account or contract that a run created, and the keys that move what it holds.
#[derive(Clone, Debug)]
pub(crate) struct Holder {
    pub id: AccountId,
    pub signers: Vec<PublicKey>,
    pub is_contract: bool,
}

pub(crate) struct Sweeper<'a> {
    signer: &'a Signer,
    /// The run's own tokens, which are worth nothing to the operator, and their treasuries.
    own_tokens: &'a HashMap<TokenId, AccountId>,
    treasuries: HashSet<AccountId>,
    /// What the mirror must show before it is asked about tokens.
    latest: Mutex<Option<(TransactionId, Status)>>,
}

/// Why an account was not emptied.
#[derive(Debug, thiserror::Error)]
enum Stuck {
    #[error(transparent)]
    Outage(#[from] Outage),
    #[error("the network answered {}", .0.as_str_name())]
    Refused(Status),
}

impl<'a> Sweeper<'a> {
    pub fn new(
        signer: &'a Signer,
        own_tokens: &'a HashMap<TokenId, AccountId>,
        latest: Option<(TransactionId, Status)>,
    ) -> Self {
        Self {
            signer,
            own_tokens,
            treasuries: own_tokens.values().copied().collect(),
            latest: Mutex::new(latest),
        }
    }

    /// Never stops at an account that it cannot empty.
    pub async fn sweep(&self, holders: &[Holder]) -> Vec<Swept> {
        let fresh =
            holders.iter().map(|holder| Swept { account_id: holder.id, ..Swept::default() });
        let mut report: Vec<Swept> = fresh.collect();
        let mut holdings = self.return_all_hbar(holders, &mut report).await;

        let is_unpaid = |result: &Result<_, _>| {
            matches!(result, Err(Stuck::Refused(Status::InsufficientPayerBalance)))
        };
        if holdings.iter().any(is_unpaid) && self.refill_operator(holders, &mut report).await {
            holdings = self.return_all_hbar(holders, &mut report).await;
        }
        let each = holders.iter().zip(&mut report).zip(holdings);
        let tokens =
            each.map(|((holder, swept), holdings)| self.return_tokens(holder, swept, holdings));
        stream::iter(tokens.collect::<Vec<_>>()).buffered(AT_ONCE).count().await;

        *locked(&self.signer.session.operator_balance) +=
            report.iter().map(|swept| swept.returned_hbar).sum();
        report.sort_unstable_by_key(|swept| swept.account_id);
        report
    }

    async fn return_all_hbar(
        &self,
        holders: &[Holder],
        report: &mut [Swept],
    ) -> Vec<Result<Vec<Holding>, Stuck>> {
        let each =
            holders.iter().zip(report).map(|(holder, swept)| self.return_hbar(holder, swept));
        stream::iter(each.collect::<Vec<_>>()).buffered(AT_ONCE).collect().await
    }

    /// Deletes the account, which moves its HBAR, or else transfers the HBAR. Returns its tokens.
    async fn return_hbar(&self, holder: &Holder, swept: &mut Swept) -> Result<Vec<Holding>, Stuck> {
        let mut may_delete = !self.treasuries.contains(&holder.id);
        let mut last = Status::Success;
        for _ in 0..ROUNDS {
            let Some(info) = self.info(holder, self.operator()).await? else {
                swept.deleted = true;
                return Ok(Vec::new());
            };
            may_delete &= info.holdings.iter().all(|holding| holding.balance == 0);
            let submission = match (may_delete || holder.is_contract, info.balance) {
                (true, _) => self.deletion(holder),
                (false, Hbar::ZERO) => return Ok(info.holdings),
                (false, balance) => self.hbar_transfer(holder, balance, self.operator()),
            };
            last = self.send(submission.signed_by(&holder.signers)).await?;
            match last {
                Status::Success => {
                    swept.returned_hbar += info.balance;
                    if may_delete || holder.is_contract {
                        swept.deleted = true;
                        return Ok(Vec::new());
                    }
                }
                // Another sweep got there first.
                Status::AccountDeleted | Status::ContractDeleted => {
                    swept.deleted = true;
                    return Ok(Vec::new());
                }
                Status::InsufficientPayerBalance => break,
                _ if holder.is_contract => break,
                _ => may_delete = false,
            }
        }
        Err(Stuck::Refused(last))
    }

    /// An operator with nothing left cannot pay to be paid back, so one actor pays for itself.
    async fn refill_operator(&self, holders: &[Holder], report: &mut [Swept]) -> bool {
        let mut refilled = false;
        for (holder, swept) in holders.iter().zip(report).filter(|(it, _)| !it.is_contract) {
            let payer =
                Actor { id: holder.id, signers: holder.signers.clone(), ..self.operator().clone() };
            let Ok(Some(info)) = self.info(holder, &payer).await else { continue };
            // It keeps enough for this transfer, and for the query that is still on its way.
            let fee = self.signer.list_price(&self.hbar_transfer(holder, info.balance, &payer));
            let amount = info.balance - fee.times(10);
            let transfer =
                self.hbar_transfer(holder, amount, &payer).signed_by(&self.operator().signers);
            if amount > Hbar::ZERO && self.send(transfer).await == Ok(Status::Success) {
                swept.returned_hbar += amount;
                refilled = true;
            }
        }
        refilled
    }

    async fn return_tokens(
        &self,
        holder: &Holder,
        swept: &mut Swept,
        known: Result<Vec<Holding>, Stuck>,
    ) {
        let holdings = match known {
            Ok(none) if none.is_empty() && !swept.deleted => {
                self.mirrored_holdings(holder).await.map_err(Stuck::from)
            }
            known => known,
        };
        let holdings = holdings.inspect_err(|stuck| swept.problem = Some(stuck.to_string()));
        for Holding { token_id, balance } in holdings.unwrap_or_default() {
            if balance > 0
                && !self.own_tokens.contains_key(&token_id)
                && let Err(stuck) = self.return_token(holder, token_id, balance).await
            {
                swept.tokens_left.push(TokenLeft {
                    token_id,
                    amount: balance,
                    reason: stuck.to_string(),
                });
            }
        }
    }

    /// For networks whose nodes no longer list an account's tokens.
    async fn mirrored_holdings(&self, holder: &Holder) -> Result<Vec<Holding>, Outage> {
        self.await_mirror().await?;
        self.signer.session.mirror.holdings(holder.id, None, Readers::ThisRun).await
    }

    async fn return_token(
        &self,
        holder: &Holder,
        token: TokenId,
        amount: i64,
    ) -> Result<(), Stuck> {
        let operator = self.operator();
        let mut transfer = TransferTransaction::new();
        transfer.token_transfer(token.into(), holder.id.into(), -amount).token_transfer(
            token.into(),
            operator.id.into(),
            amount,
        );
        let transfer = Submission::new(transfer, operator).signed_by(&holder.signers);

        let mut status = self.send(transfer.clone()).await?;
        if matches!(
            status,
            Status::TokenNotAssociatedToAccount | Status::NoRemainingAutomaticAssociations
        ) {
            let mut associate = TokenAssociateTransaction::new();
            associate.account_id(operator.id.into()).token_ids([token.into()]);
            self.send(Submission::new(associate, operator)).await?;
            status = self.send(transfer).await?;
        }
        if status == Status::Success { Ok(()) } else { Err(Stuck::Refused(status)) }
    }

    /// `None` if it has been deleted.
    async fn info(&self, holder: &Holder, payer: &Actor) -> Result<Option<Info>, Stuck> {
        if holder.is_contract {
            // Nodes refuse this query for a contract. Its deletion needs no amount, so one try will do.
            let path = format!("/accounts/{}?transactions=false", holder.id);
            let reply =
                self.signer.session.mirror.get_by::<replies::Account>(&path, Instant::now()).await;
            let balance = reply
                .ok()
                .and_then(|reply| reply.body)
                .map_or(Hbar::ZERO, |account| account.hbar());
            return Ok(Some(Info { balance, holdings: Vec::new() }));
        }
        match account_info(self.signer, holder.id, payer).await? {
            Ok(info) => Ok(Some(info)),
            Err(Status::AccountDeleted) => Ok(None),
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
        let list_price = self.signer.list_price(&submission);
        let outcome = deliver(
            self.signer,
            &submission,
            self.signer.fee_cap(list_price),
            &CancellationToken::new(),
        )
        .await?;
        if outcome.receipt.is_some() {
            self.signer.count_sweep_fee(list_price);
            *locked(&self.latest) = Some((outcome.transaction, outcome.status));
        }
        Ok(outcome.status)
    }

    /// Waits until the mirror shows all that has been sent.
    pub async fn await_mirror(&self) -> Result<(), Outage> {
        let Some((transaction, status)) = *locked(&self.latest) else { return Ok(()) };
        self.signer.session.mirror.await_rows(transaction, status).await.map(drop)
    }

    fn operator(&self) -> &Actor {
        &self.signer.session.operator
    }
}
