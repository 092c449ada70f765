//! Gets a submission applied at most once, and finds out what became of it.
//!
//! One id may be sent any number of times, because the network applies it once. A new id is taken
//! only when the old one can no longer apply.

use std::time::Duration;

use assay_ledger::proto::{TransactionGetReceiptResponse as Reply, TransactionReceipt};
use assay_ledger::{
    Hbar, NodeCopy, Outage, Outcome, Receipt, Status, Submission, Timestamp, TransactionId,
};
use prost::Message;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::nodes::{self, Node};
use crate::patience::NO_NODE_ANSWERS;
use crate::relayed::Relayed;
use crate::retry::{Retry, sleep};
use crate::session::BACKDATE;
use crate::signer::Signer;
use crate::{Session, locked};

const RECEIPT_INTERVAL: Duration = Duration::from_millis(120);
const ROW_INTERVAL: Duration = Duration::from_millis(200);
/// How long after a node last vouched for a transaction it is sent again.
const RESEND_AFTER: Duration = Duration::from_secs(5);

const LONGEST_VALIDITY: Duration = Duration::from_secs(180);

/// How far one node may trail another.
const NODE_LAG: Duration = Duration::from_secs(2);

/// Sends `submission`. Once `stop` is cancelled, it only settles what has already been sent.
pub(crate) async fn deliver(
    signer: &Signer,
    submission: &Submission,
    fee_cap: Hbar,
    stop: &CancellationToken,
) -> Result<Outcome, Outage> {
    let mut in_doubt = None;
    let sending = Box::pin(send_until_settled(signer, submission, fee_cap, stop, &mut in_doubt));
    let result = signer.patience.limit(sending).await;
    match (result, in_doubt) {
        (Some(result), _) => result,
        (None, Some(id)) => Err(Outage::Unsettled(id)),
        (None, None) => Err(Outage::Node(NO_NODE_ANSWERS.to_owned())),
    }
}

/// While an id may be with a node, `in_doubt` holds it, for a caller that stops waiting.
async fn send_until_settled(
    signer: &Signer,
    submission: &Submission,
    fee_cap: Hbar,
    stop: &CancellationToken,
    in_doubt: &mut Option<TransactionId>,
) -> Result<Outcome, Outage> {
    let session = &*signer.session;
    let take_turn = || stop.run_until_cancelled(sleep(session.book_turn(&submission.data)));
    take_turn().await;
    let deadline = session.deadline();
    let (mut retry, mut may_lag) = (Retry::recovering(deadline), session.nodes.all().len() > 1);
    loop {
        let id = session.new_id(submission.payer);
        let node = session.nodes.preferred();
        let delivery = Delivery {
            signer,
            submission,
            fee_cap,
            stop,
            id,
            deadline,
            node,
            state: State::Unsent,
            copies: &[],
        };
        *in_doubt = Some(id);
        let end = delivery.settle_whole().await?;
        *in_doubt = None;
        match end {
            End::Answered(outcome) if may_be_stale(&outcome) && std::mem::take(&mut may_lag) => {
                sleep(NODE_LAG).await
            }
            End::Answered(outcome) => return Ok(outcome),
            End::NeverApplies(_) if retry.pause().await => _ = take_turn().await,
            End::NeverApplies(cause) => return Err(Outage::Node(cause)),
        }
    }
}

/// Sends what someone else has signed, under its own id, to the nodes that it has copies for.
/// The answer is `DUPLICATE_TRANSACTION` only if the transaction is known to be a replay.
pub(crate) async fn relay(signer: &Signer, copies: &[NodeCopy]) -> Result<Outcome, Outage> {
    let (session, stop) = (&*signer.session, &CancellationToken::new());
    let has_copy = |node: &Node| copies.iter().any(|copy| copy.node == node.address.account);
    let is_sendable = session.nodes.all().iter().any(has_copy);
    let (id, operation) =
        copies.first().filter(|_| is_sendable).ok_or(Outage::Unsupported)?.open()?;
    let (submission, deadline) =
        (&Submission::of(operation, &session.operator), session.deadline());
    let relayed = locked(&session.relayed).note_sending(id, Timestamp::now());
    let mut retry = Retry::recovering(deadline);
    loop {
        let (node, state, fee_cap) = (session.nodes.preferred(), State::Unsent, Hbar::ZERO);
        let delivery =
            Delivery { signer, submission, fee_cap, stop, id, deadline, node, state, copies };
        match delivery.settle_whole().await? {
            End::Answered(outcome) => {
                if outcome.status == Status::DuplicateTransaction {
                    ensure_replay(session, id, relayed, deadline).await?;
                } else if outcome.receipt.is_some() {
                    locked(&session.relayed).note_answer(id);
                }
                return Ok(outcome);
            }
            End::NeverApplies(_)
                if Timestamp::now() < id.valid_start + LONGEST_VALIDITY && retry.pause().await => {}
            End::NeverApplies(cause) => return Err(Outage::Node(cause)),
        }
    }
}

/// A node already had the transaction. That may be this process's own doing: something on the way
/// can pass a request on twice. A refusal would then tell a sender who has paid that it has not.
///
/// So it is a replay only if it was answered before, or took no effect, or is older than the first
/// time that it was sent from here. Otherwise nothing says whose copy applied. Success cannot be
/// claimed either, since another process with the same operator may have claimed it.
async fn ensure_replay(
    session: &Session,
    id: TransactionId,
    relayed: Relayed,
    deadline: Instant,
) -> Result<(), Outage> {
    if relayed.is_answered {
        return Ok(());
    }
    let mut retry = Retry::polling(deadline, ROW_INTERVAL);
    loop {
        let rows = session.mirror.transaction(id, deadline).await?;
        if let Some(row) = rows.iter().find(|row| row.is_decisive()) {
            // The preflight has seen that this machine's clock is not that far ahead.
            let is_earlier = row.consensus_timestamp + BACKDATE < relayed.first_sent;
            if is_earlier || row.status()? != Status::Success {
                return Ok(());
            }
            return Err(Outage::Unsettled(id));
        }
        if !retry.pause().await {
            return Err(Outage::Unsettled(id));
        }
    }
}

enum End {
    Answered(Outcome),
    /// This id has not applied and never will, for the given cause.
    NeverApplies(String),
}

/// What is known of one id.
#[derive(Clone, Copy)]
enum State {
    Unsent,
    /// A node may have it. It can be sent again at this time, or never if a node has refused it.
    InDoubt {
        resend_at: Option<Instant>,
    },
}

struct Delivery<'a> {
    signer: &'a Signer,
    submission: &'a Submission,
    fee_cap: Hbar,
    stop: &'a CancellationToken,
    id: TransactionId,
    deadline: Instant,
    node: &'a Node,
    state: State,
    /// What to send, if someone else has signed it.
    copies: &'a [NodeCopy],
}

impl Delivery<'_> {
    /// Sends it, and settles it and then each transaction that ran inside it.
    async fn settle_whole(mut self) -> Result<End, Outage> {
        if self.stop.is_cancelled() {
            return Err(Outage::Stopped);
        }
        let mut outcome = match self.send().await? {
            Some(end) => return Ok(end),
            None => match self.settle().await? {
                End::Answered(outcome) => outcome,
                end => return Ok(end),
            },
        };
        let mut goes_on =
            matches!(outcome.status, Status::Success | Status::InnerTransactionFailed);
        for (id, part) in self.submission.batched(self.id) {
            if !goes_on {
                break;
            }
            (self.id, self.submission, self.state) = (id, part, State::InDoubt { resend_at: None });
            match self.settle().await? {
                End::Answered(inner) => {
                    goes_on = matches!(inner.status, Status::Success | Status::RevertedSuccess);
                    outcome.inner.push(inner);
                }
                // A throttle refused it, and so the whole batch was undone.
                end if outcome.status != Status::Success => return Ok(end),
                End::NeverApplies(_) => return Err(Outage::Unsettled(id)),
            }
        }
        Ok(End::Answered(outcome))
    }

    async fn settle(&mut self) -> Result<End, Outage> {
        let mut waiting = Retry::polling(self.deadline, RECEIPT_INTERVAL);
        let mut searching = Retry::recovering(self.deadline);
        loop {
            let retry = match self.node.receipt(self.id).await {
                Ok(Some(Reply {
                    receipt: Some(receipt),
                    child_transaction_receipts: children,
                    ..
                })) => match nodes::status(receipt.status)? {
                    Status::Unknown | Status::Ok => {
                        if let State::InDoubt { resend_at: Some(_) } = self.state {
                            self.resend_in(RESEND_AFTER);
                        }
                        Some(&mut waiting)
                    }
                    // That is the receipt of our second copy; the mirror has the first's.
                    Status::DuplicateTransaction => None,
                    status => {
                        let child = |it: &TransactionReceipt| {
                            Ok((nodes::status(it.status)?, Receipt::from_proto(it)))
                        };
                        let outcome =
                            Outcome::new(self.id, status, Some(Receipt::from_proto(&receipt)));
                        return self.end_with(outcome, children.iter().map(child));
                    }
                },
                Ok(_) | Err(_) => None,
            };
            let retry = match retry {
                Some(retry) => retry,
                None => match self.search().await? {
                    Some(end) => return Ok(end),
                    None => &mut searching,
                },
            };
            if !retry.pause().await {
                return Err(Outage::Unsettled(self.id));
            }
        }
    }

    /// The node does not have the transaction, or does not say: asks the mirror, then the next node.
    async fn search(&mut self) -> Result<Option<End>, Outage> {
        if let Some(end) = self.ask_mirror().await? {
            return Ok(Some(end));
        }
        self.node = self.signer.session.nodes.after(self.node);
        match self.state {
            State::InDoubt { resend_at: Some(time) } if time <= Instant::now() => self.send().await,
            _ => Ok(None),
        }
    }

    /// `None` if the id is now in doubt.
    async fn send(&mut self) -> Result<Option<End>, Outage> {
        let signed = self.signed();
        let answer = self.node.submit(&self.submission.data, signed).await;
        let was_unsent = matches!(self.state, State::Unsent);
        let answer = answer.map(nodes::status);
        if matches!(answer, Ok(Ok(Status::InvalidNodeAccount))) {
            self.node.note_misnamed();
        }
        let cause = match answer {
            Ok(Ok(Status::Ok)) => {
                self.signer.session.nodes.note_working(self.node);
                return Ok(self.resend_in(RESEND_AFTER));
            }
            Ok(Ok(status @ Status::DuplicateTransaction))
                if was_unsent && !self.copies.is_empty() =>
            {
                return Ok(Some(End::Answered(Outcome::new(self.id, status, None))));
            }
            // Even on the first send: something on the way may have passed it on twice.
            Ok(Ok(Status::DuplicateTransaction)) => {
                return Ok(self.resend_in(if was_unsent { Duration::ZERO } else { RESEND_AFTER }));
            }
            Err(lost) if lost.may_have_arrived => return Ok(self.resend_in(Duration::ZERO)),
            Err(unsent) => unsent.cause,
            Ok(Ok(status)) if is_passing(status) => {
                if status == Status::Busy {
                    self.signer.session.note_busy(&self.submission.data);
                }
                format!("{}: {}", self.node.address, status.as_str_name())
            }
            Ok(Ok(status @ Status::InvalidNodeAccount)) if self.has_another_node() => {
                format!("{}: {}", self.node.address, status.as_str_name())
            }
            Ok(status) if was_unsent => {
                return self.end(Outcome::new(self.id, status?, None)).map(Some);
            }
            // The first copy may be the very reason for this refusal, so it settles nothing.
            Ok(_) => {
                self.state = State::InDoubt { resend_at: None };
                return Ok(None);
            }
        };
        self.signer.session.nodes.after(self.node);
        Ok(was_unsent.then_some(End::NeverApplies(cause)))
    }

    /// Whether it could still go to a node that is known by its right account.
    fn has_another_node(&self) -> bool {
        self.signer.session.nodes.rightly_named().any(|node| {
            self.copies.is_empty() || self.copies.iter().any(|it| it.node == node.address.account)
        })
    }

    /// The bytes for the present node, or for the next that there is a copy for.
    fn signed(&mut self) -> Vec<u8> {
        if self.copies.is_empty() {
            return self.signer.sign(
                self.submission,
                self.id,
                self.node.address.account,
                self.fee_cap,
            );
        }
        loop {
            match self.copies.iter().find(|copy| copy.node == self.node.address.account) {
                Some(copy) => return copy.signed.encode_to_vec(),
                None => self.node = self.signer.session.nodes.after(self.node),
            }
        }
    }

    fn resend_in(&mut self, wait: Duration) -> Option<End> {
        self.state = State::InDoubt { resend_at: Some(Instant::now() + wait) };
        None
    }

    /// One try, since a mirror that is down must not keep the nodes from being asked.
    async fn ask_mirror(&self) -> Result<Option<End>, Outage> {
        let mirror = &self.signer.session.mirror;
        let validity =
            if self.copies.is_empty() { Submission::VALID_FOR } else { LONGEST_VALIDITY };
        let expiry = self.id.valid_start + validity;
        // In this order: only an absence seen after the mirror has passed the expiry is final.
        let has_expired = Timestamp::now() > expiry
            && mirror.reached(Instant::now()).await.is_ok_and(|reached| reached > expiry);
        let Ok(rows) = mirror.transaction(self.id, Instant::now()).await else { return Ok(None) };
        match rows.iter().find(|row| row.is_decisive()) {
            Some(row) => {
                let children = rows.iter().filter(|row| row.nonce > 0).map(|row| {
                    row.outcome(self.id).map(|it| (it.status, it.receipt.unwrap_or_default()))
                });
                self.end_with(row.outcome(self.id)?, children).map(Some)
            }
            None => {
                Ok(has_expired
                    .then(|| End::NeverApplies(format!("{} expired unanswered", self.id))))
            }
        }
    }

    /// Other transactions have children too, but only a contract's are its own doing.
    fn end_with(
        &self,
        mut outcome: Outcome,
        children: impl Iterator<Item = Result<(Status, Receipt), Outage>>,
    ) -> Result<End, Outage> {
        if self.submission.runs_code() {
            outcome.children = children.collect::<Result<_, _>>()?;
        }
        self.end(outcome)
    }

    /// Tells the statuses that answer the operation from those that only say it was not tried.
    fn end(&self, outcome: Outcome) -> Result<End, Outage> {
        let status = outcome.status;
        let was_just_issued = Timestamp::now().since(self.id.valid_start) < BACKDATE * 2;
        match status {
            Status::InvalidTransactionStart => Err(Outage::ClockSkew(status)),
            Status::TransactionExpired if was_just_issued => Err(Outage::ClockSkew(status)),
            Status::InsufficientTxFee => Err(Outage::FeeTooHigh),
            Status::InvalidNodeAccount => Err(Outage::Node(format!(
                "{} is not node {}; give its account as --node HOST:PORT=0.0.N",
                self.node.address, self.node.address.account
            ))),
            Status::TransactionExpired
            | Status::ThrottledAtConsensus
            | Status::ConsensusGasExhausted => {
                Ok(End::NeverApplies(status.as_str_name().to_owned()))
            }
            Status::FailInvalid | Status::Busy => {
                Err(Outage::Node(status.as_str_name().to_owned()))
            }
            _ => Ok(End::Answered(outcome)),
        }
    }
}

/// Refusals that a node gives if it has yet to handle what another has already shown us.
fn may_be_stale(outcome: &Outcome) -> bool {
    outcome.receipt.is_none()
        && matches!(
            outcome.status,
            Status::PayerAccountNotFound
                | Status::InvalidSignature
                | Status::InsufficientPayerBalance
        )
}

/// Precheck codes that are about the node at this moment, not about the transaction.
pub(crate) fn is_passing(status: Status) -> bool {
    matches!(
        status,
        Status::Busy
            | Status::PlatformNotActive
            | Status::PlatformTransactionNotCreated
            | Status::WaitingForLedgerId
            | Status::Unknown
    )
}
