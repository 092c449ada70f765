//! What some accounts did in a stretch of consensus time.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use assay_ledger::{
    AccountId, Address, Asset, Locator, Movement, Observed, Outage, ScheduleId, Status, Timestamp,
    TransactionId, TransactionKind,
};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::replies::Transaction;
use super::{Mirror, PAGE, Readers};

const AT_ONCE: usize = 8;
/// A transaction's children are nanoseconds from it.
const FAMILY_SPAN: Duration = Duration::from_micros(1);

impl Mirror {
    /// Each transaction in `(after, until]` in which one of `accounts` had a part, with its rows. The
    /// mirror must have reached `until`.
    pub(crate) async fn activity(
        &self,
        accounts: &[AccountId],
        after: Timestamp,
        until: Timestamp,
    ) -> Result<Vec<(Observed, Vec<Transaction>)>, Outage> {
        let list = async |account: AccountId| {
            let path = format!(
                "/transactions?account.id={account}&{PAGE}&timestamp=gt:{after}&timestamp=lte:{until}"
            );
            self.list::<Transaction>(&path, Readers::ThisRun).await
        };
        let lists: Vec<_> =
            stream::iter(accounts.to_vec()).map(list).buffered(AT_ONCE).try_collect().await?;
        let rows: BTreeMap<_, _> =
            lists.into_iter().flatten().map(|row| (row.consensus_timestamp, row)).collect();
        let mut families: HashMap<_, Vec<_>> = HashMap::new();
        for row in rows
            .into_values()
            .filter(|row| row.result != Status::DuplicateTransaction.as_str_name())
        {
            families.entry((row.transaction_id.clone(), row.scheduled)).or_default().push(row);
        }
        let each = stream::iter(families.into_values()).map(|rows| self.observe(rows));
        let mut observed: Vec<_> = each.buffered(AT_ONCE).try_collect().await?;
        observed.sort_unstable_by_key(|(observed, _)| observed.time);
        Ok(observed)
    }

    /// The rows of the transaction that `member` is, or is a child of.
    pub(crate) async fn family(&self, member: &Transaction) -> Result<Vec<Transaction>, Outage> {
        let (from, to) =
            (member.consensus_timestamp - FAMILY_SPAN, member.consensus_timestamp + FAMILY_SPAN);
        let path =
            format!("/transactions?{PAGE}&order=asc&timestamp=gte:{from}&timestamp=lte:{to}");
        let mut rows: Vec<Transaction> = self.list(&path, Readers::ThisRun).await?;
        rows.retain(|row| {
            (&row.transaction_id, row.scheduled) == (&member.transaction_id, member.scheduled)
        });
        Ok(rows)
    }

    async fn observe(
        &self,
        mut rows: Vec<Transaction>,
    ) -> Result<(Observed, Vec<Transaction>), Outage> {
        // A contract's children may concern none of the accounts.
        if !rows.iter().any(|row| row.nonce == 0 && !row.runs_code()) {
            rows = self.family(&rows[0]).await?;
        }
        let unreadable =
            || Outage::Mirror("it shows a transaction without its id or its parent".to_owned());
        let top = rows.iter().find(|row| row.nonce == 0).ok_or_else(unreadable)?;
        let id = TransactionId::from_mirror_form(&top.transaction_id).ok_or_else(unreadable)?;
        let payer = if top.scheduled {
            self.scheduled_payer(id).await?.unwrap_or(id.payer)
        } else {
            id.payer
        };

        let (mut outcome, mut made) = (top.outcome(id)?, Vec::new());
        for row in &rows {
            let (status, receipt) =
                row.outcome(id).map(|it| (it.status, it.receipt.unwrap_or_default()))?;
            outcome
                .children
                .extend(Some((status, receipt)).filter(|_| row.nonce > 0 && top.runs_code()));
            made.extend(
                Some(receipt)
                    .filter(|_| status == Status::Success && row.kind.creates_its_entity()),
            );
        }
        let movements = rows.iter().map(|row| row.movements(payer)).collect::<Result<Vec<_>, _>>();
        let mut observed = Observed {
            outcome,
            is_scheduled: top.scheduled,
            time: top.consensus_timestamp,
            kind: top.kind,
            sender: payer,
            evm_hash: None,
            made,
            movements: movements.map(|all| all.concat()),
        };
        if top.runs_code()
            && let Some((hash, from)) = self.origin_of(id).await?
        {
            observed.evm_hash = Some(hash);
            observed.sender = self.account_at(from).await?.unwrap_or(payer);
            // What a relay did not pay of the fee, the sender paid as gas.
            let gas = top.charged_tx_fee + top.hbar_change(payer).0.min(0);
            let hbar = |(account, amount)| Movement { asset: Asset::Hbar, account, amount };
            let gas = [(observed.sender, gas), (payer, -gas)].map(hbar);
            observed.movements.iter_mut().for_each(|movements| movements.extend(gas));
        }
        Ok((observed, rows))
    }

    /// A schedule runs under the id of the transaction that created it, whoever pays.
    async fn scheduled_payer(&self, id: TransactionId) -> Result<Option<AccountId>, Outage> {
        let rows = self.transaction(id, tokio::time::Instant::now() + self.timeout).await?;
        let creation = rows
            .iter()
            .find(|row| row.kind == TransactionKind::ScheduleCreate)
            .and_then(|row| row.entity_id);
        let Some(schedule) = creation else { return Ok(None) };
        let found = self.schedule(ScheduleId(schedule.0), Readers::ThisRun).await?;
        Ok(found.map(|(schedule, _)| schedule.payer_account_id))
    }

    async fn account_at(&self, address: Address) -> Result<Option<AccountId>, Outage> {
        Ok(match Locator::from(address) {
            Locator::Id(id) => Some(id),
            alias => self.account(alias, Readers::ThisRun).await?.map(|account| account.account),
        })
    }
}
