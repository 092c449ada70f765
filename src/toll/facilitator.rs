//! Checks payments against the ledger, adds the fee payer's signature, and sends them.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use assay_ledger::{
    AccountFacts, AccountId, Asset, Hbar, Ledger, NodeCopy, Outage, PublicKey, Status, Timestamp,
    TransactionId, is_satisfied,
};
use futures_util::future::{try_join, try_join_all};
use tokio_util::task::TaskTracker;

use super::fees::{FeeCap, settlement_fee};
use super::payment::Payment;
use super::wire::{
    FEE_CAP_REACHED, Payload, Refusal, Requirements, Settlement, UNKNOWN_OUTCOME, ensure,
    network_name,
};
use crate::locked;

/// Far longer than a payment can be valid.
const REMEMBERED: Duration = Duration::from_secs(3600);

pub struct Facilitator {
    ledger: Box<dyn Ledger>,
    pub network: &'static str,
    /// A settlement goes on if its client leaves, and is waited for at the end.
    pub tasks: TaskTracker,
    fee_cap: FeeCap,
    claimed: Mutex<HashSet<TransactionId>>,
    /// The payments that have or may have reached consensus, oldest first.
    sent: Mutex<BTreeMap<TransactionId, Sent>>,
    report: Box<dyn Fn(String) + Send + Sync>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sent {
    /// It succeeded or failed, and its sender was told which.
    Answered,
    OutcomeUnknown,
}

/// What a sale costs besides the fee of its payment, and the most that it may cost in all.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SaleCosts {
    pub receipt: Hbar,
    pub most: Option<Hbar>,
}

/// A valid payment, with the sole right to settle it. Dropping it charges nobody.
pub(super) struct Claim {
    facilitator: Arc<Facilitator>,
    payment: Payment,
    terms: Requirements,
    /// What has been taken from the cap for it, and goes back unless it is spent.
    fee: Hbar,
    receipt_fee: Hbar,
}

impl From<Outage> for Refusal {
    fn from(outage: Outage) -> Self {
        Self::new("unexpected_verify_error", outage)
    }
}

impl Facilitator {
    /// The ledger's operator is the fee payer, and pays at most `most_fees`. `report` hears of each
    /// attempt to settle, in words.
    pub fn new(
        ledger: Box<dyn Ledger>,
        network: &str,
        most_fees: Hbar,
        report: impl Fn(String) + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            ledger,
            network: network_name(network),
            tasks: TaskTracker::new(),
            fee_cap: FeeCap::new(most_fees),
            claimed: Mutex::default(),
            sent: Mutex::default(),
            report: Box::new(report),
        })
    }

    pub fn ledger(&self) -> &dyn Ledger {
        &*self.ledger
    }

    pub fn fee_payer(&self) -> AccountId {
        self.ledger.operator().id
    }

    fn read(&self, payload: &Payload, wanted: &Requirements) -> Result<Payment, Refusal> {
        let (mut payment, nodes) =
            (Payment::check(payload, wanted, self.network, self.fee_payer())?, self.ledger.nodes());
        let mut unused: HashSet<_> = nodes.iter().collect();
        payment.copies.retain(|copy| unused.remove(&copy.node));
        let advice =
            || format!("it has no copy for node {}", nodes.first().copied().unwrap_or_default());
        if payment.copies.is_empty() {
            Err(Refusal::new("*_unknown_node", advice()))
        } else {
            Ok(payment)
        }
    }

    /// Checks what only the ledger can tell. Returns whether the payment associates `payTo` with its token.
    async fn confirm(&self, payment: &Payment) -> Result<bool, Refusal> {
        let live = async |id: AccountId| {
            Ok::<_, Outage>(self.ledger.account(id.into()).await?.filter(|it| !it.deleted))
        };
        let (payee, senders) =
            try_join(live(payment.pay_to), try_join_all(payment.debits.keys().map(|id| live(*id))))
                .await?;
        ensure(
            payee.is_some(),
            "*_pay_to_alias_not_allowed",
            "payTo must be an account that exists",
        )?;
        let has_signed =
            |sender: &AccountFacts| payment.copies.iter().all(|copy| is_signed_by(copy, sender));
        ensure(
            senders.iter().all(|it| it.as_ref().is_some_and(has_signed)),
            "*_signature_invalid",
            "each account that pays must sign each copy",
        )?;

        for (sender, amount) in senders.iter().flatten().zip(payment.debits.values()) {
            let held = match payment.asset {
                Asset::Hbar => sender.balance.0,
                Asset::Token(token) => {
                    self.ledger.relation(sender.id, token).await?.map_or(0, |it| it.balance)
                }
            };
            ensure(
                i128::from(held) >= *amount,
                "*_preflight_failed",
                &format!("insufficient_balance: {} holds {held}", sender.id),
            )?;
        }
        let Asset::Token(token) = payment.asset else { return Ok(false) };
        let (relation, facts) =
            try_join(self.ledger.relation(payment.pay_to, token), self.ledger.token(token)).await?;
        let can_receive = relation.is_some() || self.ledger.has_free_slot(payment.pay_to).await?;
        ensure(
            can_receive,
            "*_preflight_failed",
            "pay_to_not_associated: and it has no free slot",
        )?;
        ensure(facts.is_some_and(|it| !it.is_nft), "invalid_asset", "it must be a fungible token")?;
        ensure(
            facts.is_some_and(|it| !it.shorts_receivers),
            "*_fee_shorts_pay_to",
            "the token's custom fee would come out of what payTo gets",
        )?;
        Ok(relation.is_none())
    }

    /// Checks the payment, adds the fee payer's signature, and returns the fee of sending it.
    async fn prepare(&self, payment: &mut Payment) -> Result<Hbar, Refusal> {
        let associates = self.confirm(payment).await?;
        let keys = &self.ledger.operator().keys.signers;
        let mut most = Hbar::ZERO;
        for copy in &mut payment.copies {
            let signed = &mut copy.signed;
            let pairs = &mut signed.sig_map.get_or_insert_default().sig_pair;
            pairs.retain(|pair| keys.iter().all(|key| pair.pub_key_prefix != key.as_bytes()));
            pairs.extend(keys.iter().filter_map(|key| self.ledger.sign(key, &signed.body_bytes)));
            let fee = settlement_fee(self.ledger(), copy, payment.asset, associates).ok_or_else(
                || Refusal::new("*_transaction_invalid_shape", "no node would take it"),
            )?;
            most = most.max(fee);
        }
        Ok(most)
    }

    /// Returns the payer.
    pub(super) async fn verify(
        &self,
        payload: &Payload,
        wanted: &Requirements,
    ) -> Result<Option<AccountId>, Refusal> {
        let mut payment = self.read(payload, wanted)?;
        let fee = self.prepare(&mut payment).await?;
        let is_new = self.earlier_send(payment.id).is_none();
        ensure(is_new, "invalid_transaction_state", "it has been sent already")?;
        if !self.fee_cap.allows(fee) {
            return Err(self.cap_reached());
        }
        Ok(payment.payer())
    }

    /// Checks a payment, and sets its fees aside. The error is the settlement that refuses it.
    pub(super) async fn claim(
        self: &Arc<Self>,
        payload: &Payload,
        terms: Requirements,
        costs: SaleCosts,
    ) -> Result<Claim, Box<Settlement>> {
        let mut payment = match self.read(payload, &terms) {
            Ok(payment) => payment,
            Err(refusal) => return Err(self.conclude(None, &terms, Err(refusal)).into()),
        };
        match self.reserve(&mut payment, costs).await {
            Ok(fee) => {
                let receipt_fee = costs.receipt;
                Ok(Claim { facilitator: self.clone(), payment, terms, fee, receipt_fee })
            }
            Err(refusal) => {
                let refusal = self.unless_in_doubt(payment.id, refusal);
                Err(self.conclude(payment.payer(), &terms, Err(refusal)).into())
            }
        }
    }

    /// Returns the payment's own fee.
    async fn reserve(&self, payment: &mut Payment, costs: SaleCosts) -> Result<Hbar, Refusal> {
        // Only a payment that holds up may claim its id, or a forgery could block the real one.
        let fee = self.prepare(payment).await?;
        let total = fee + costs.receipt;
        if costs.most.is_some_and(|most| total > most) {
            let message =
                format!("its signatures bring the fees to {total} HBAR, which is over the price");
            return Err(Refusal::new("*_fee_exceeds_price", message));
        }
        let mut claimed = locked(&self.claimed);
        let is_free = !claimed.contains(&payment.id);
        ensure(is_free, "invalid_transaction_state", "it is being settled already")?;
        if !self.fee_cap.take(total) {
            return Err(self.cap_reached());
        }
        claimed.insert(payment.id);
        Ok(fee)
    }

    fn cap_reached(&self) -> Refusal {
        let most = self.fee_cap.most;
        let message = format!(
            "its fee would take the toll past its cap of {most} HBAR: restart the toll, or raise --max-hbar"
        );
        Refusal::new(FEE_CAP_REACHED, message)
    }

    fn earlier_send(&self, id: TransactionId) -> Option<Sent> {
        locked(&self.sent).get(&id).copied()
    }

    fn remember(&self, id: TransactionId, outcome: Sent) {
        let mut sent = locked(&self.sent);
        while sent
            .first_key_value()
            .is_some_and(|(id, _)| id.valid_start + REMEMBERED < Timestamp::now())
        {
            sent.pop_first();
        }
        sent.insert(id, outcome);
    }

    /// An earlier send whose outcome is unknown may be the very reason for a refusal, as when it has
    /// emptied the buyer's account.
    fn unless_in_doubt(&self, id: TransactionId, refusal: Refusal) -> Refusal {
        if self.earlier_send(id) == Some(Sent::OutcomeUnknown) {
            return Refusal::new(
                UNKNOWN_OUTCOME,
                format!("{id}: it was sent before, and now: {}", refusal.message),
            );
        }
        refusal
    }

    /// Reports how an attempt to settle has ended.
    fn conclude(
        &self,
        payer: Option<AccountId>,
        terms: &Requirements,
        result: Result<TransactionId, Refusal>,
    ) -> Settlement {
        let settlement = self.settlement(payer, result);
        (self.report)(in_words(&settlement, terms));
        settlement
    }

    pub(super) fn settlement(
        &self,
        payer: Option<AccountId>,
        result: Result<TransactionId, Refusal>,
    ) -> Settlement {
        let (success, transaction) =
            (result.is_ok(), result.as_ref().map(ToString::to_string).unwrap_or_default());
        let (error_reason, error_message) = result.err().map(|it| (it.reason, it.message)).unzip();
        Settlement {
            success,
            error_reason,
            error_message,
            payer,
            transaction,
            network: self.network.to_owned(),
        }
    }
}

impl Claim {
    /// Whether this toll has sent the payment before, so that it is unlikely to settle now.
    pub fn is_replay(&self) -> bool {
        self.facilitator.earlier_send(self.payment.id).is_some()
    }

    /// Succeeds at most once for any one payment.
    pub async fn settle(mut self) -> Settlement {
        let facilitator = self.facilitator.clone();
        let task = facilitator.tasks.spawn(async move {
            let result = self.send().await.map(|()| self.payment.id);
            self.facilitator.conclude(self.payment.payer(), &self.terms, result)
        });
        task.await.unwrap_or_else(|error| {
            facilitator.settlement(None, Err(Refusal::new(UNKNOWN_OUTCOME, error)))
        })
    }

    async fn send(&mut self) -> Result<(), Refusal> {
        let facilitator = &*self.facilitator;
        let id = self.payment.id;
        let earlier = facilitator.earlier_send(id);
        let result = facilitator.ledger.relay(&self.payment.copies).await;
        // A replay whose refusal is lost on the way finds the first settlement's receipt.
        if earlier == Some(Sent::Answered) {
            return Err(Refusal::new("transaction_failed", "DUPLICATE_TRANSACTION"));
        }
        let cause_of_doubt = match result {
            Ok(outcome) if outcome.receipt.is_none() => {
                let refusal = Refusal::new("transaction_failed", outcome.status.as_str_name());
                return Err(facilitator.unless_in_doubt(id, refusal));
            }
            Ok(outcome) => {
                facilitator.remember(id, Sent::Answered);
                self.fee = Hbar::ZERO;
                let status = outcome.status;
                ensure(status == Status::Success, "transaction_failed", status.as_str_name())?;
                self.receipt_fee = Hbar::ZERO;
                return Ok(());
            }
            Err(outage) => outage.to_string(),
        };
        // One id is charged once, however often it is sent.
        if earlier.is_none() {
            self.fee = Hbar::ZERO;
        }
        facilitator.remember(id, Sent::OutcomeUnknown);
        Err(Refusal::new(UNKNOWN_OUTCOME, format!("{id}: {cause_of_doubt}")))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.facilitator.fee_cap.give_back(self.fee + self.receipt_fee);
        locked(&self.facilitator.claimed).remove(&self.payment.id);
    }
}

fn in_words(it: &Settlement, terms: &Requirements) -> String {
    let payer = it.payer.map_or("-".to_owned(), |payer| payer.to_string());
    match it.error_reason.as_ref().zip(it.error_message.as_ref()) {
        Some((reason, message)) => format!("refused  {payer}  {reason}: {message}"),
        None => format!(
            "settled  {payer}  {} of {} to {}  {}",
            terms.amount, terms.asset, terms.pay_to, it.transaction
        ),
    }
}

fn is_signed_by(copy: &NodeCopy, account: &AccountFacts) -> bool {
    let pairs = || copy.signed.sig_map.iter().flat_map(|map| &map.sig_pair);
    let has_signed = |key: &PublicKey| {
        pairs()
            .find(|pair| key.as_bytes().starts_with(&pair.pub_key_prefix))
            .is_some_and(|pair| key.verifies(pair, &copy.signed.body_bytes))
    };
    match &account.key {
        Some(key) => is_satisfied(key, &has_signed),
        // A hollow account's key is the one that its address comes from.
        None => pairs()
            .filter_map(|pair| PublicKey::from_raw(&pair.pub_key_prefix))
            .any(|key| key.evm_address() == Some(account.evm_address) && has_signed(&key)),
    }
}
