//! One step: sending what its operation builds, and judging the ledger's answer.

use std::time::Instant;

use alloy_dyn_abi::DynSolValue;
use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{
    Actor, Hbar, Outage, Outcome, PublicKey, Receipt, Record, Status, Submission, Timestamp,
    TransactionId,
};
use hiero_sdk::AnyTransaction;

use super::drive::{LISTED, drive};
use super::failures::{FailedCall, failed_calls};
use super::{Binding, Certainty, Halt, LAST_SYSTEM_ACCOUNT, StepReport, World, signers};
use crate::diagnostic::Problem;
use crate::explain::likely_fix;
use crate::plan::Step;
use crate::plan::abi::{Revert, show};
use crate::plan::captures::{Capture, Captured, Evidence};
use crate::plan::refs::Name;

/// What an operation works with.
pub struct Turn<'a> {
    pub world: &'a World<'a>,
    pub actor: &'a Actor,
    pub step: &'a Step,
    mode: Mode,
    started: Instant,
    /// Those of the step's transactions that reached consensus.
    recorded: Vec<Outcome>,
    other_signers: Vec<Name>,
    /// If a payer fell short: what the step needs of its own, and then what each of its parts does.
    needed: Vec<Hbar>,
    /// The most that its transactions could cost their payers, unless the mode is `Run`.
    pub(super) quoted: Hbar,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Run,
    Rehearse,
    /// Sends nothing, and supposes that each transaction succeeds.
    Price,
}

impl<'a> Turn<'a> {
    pub(super) fn new(step: &'a Step, world: &'a World<'a>, mode: Mode) -> Self {
        let (actor, started) = (world.actor(&step.actor), Instant::now());
        Self {
            world,
            actor,
            step,
            mode,
            started,
            recorded: Vec::new(),
            other_signers: Vec::new(),
            needed: Vec::new(),
            quoted: Hbar::ZERO,
        }
    }

    /// The turn of a step inside this one.
    pub fn of<'b>(&'b self, inner: &'b Step) -> Turn<'b> {
        Turn::new(inner, self.world, self.mode)
    }

    /// The transaction with the step's payer, memo and signers. Unless the step says who signs, the
    /// actor does, and so do the `others` whose consent the operation needs.
    pub fn submission(
        &self,
        transaction: impl Into<AnyTransaction>,
        others: impl IntoIterator<Item = PublicKey>,
    ) -> Submission {
        self.signed(Submission::new(transaction, self.world.actor(&self.step.payer)), others)
    }

    /// [`Self::submission`] for an operation that holds others.
    pub fn wrap(&self, operation: Data, inner: Vec<Submission>) -> Submission {
        self.signed(
            Submission { inner, ..Submission::of(operation, self.world.actor(&self.step.payer)) },
            None,
        )
    }

    fn signed(
        &self,
        submission: Submission,
        others: impl IntoIterator<Item = PublicKey>,
    ) -> Submission {
        let keys = signers::keys(self.step, others.into_iter().collect(), self.world);
        Submission { signers: Vec::new(), ..submission }
            .with_memo(&self.step.memo.fill(self.world))
            .signed_by(&keys)
    }

    pub async fn send(&mut self, submission: Submission) -> Result<Outcome, Halt> {
        let ledger = self.world.ledger;
        if self.mode != Mode::Run {
            self.quoted += ledger.quote(&submission);
        }
        if self.mode == Mode::Price {
            let id = TransactionId { payer: submission.payer, valid_start: Timestamp::default() };
            let supposed = |id| Outcome::new(id, Status::Success, Some(Receipt::BLANK));
            return Ok(Outcome {
                inner: submission.batched(id).map(|(id, _)| supposed(id)).collect(),
                ..supposed(id)
            });
        }
        let outcome = ledger.submit(&submission).await?;
        if outcome.receipt.is_some() {
            self.world.history.note_sent(&outcome);
            self.recorded.push(outcome.clone());
        }
        let parts = std::iter::once(&submission).chain(&submission.inner);
        for (step, part) in self.step.with_parts().zip(parts) {
            for signer in signers::others(step, part, self.world) {
                if !self.other_signers.contains(&signer) {
                    self.other_signers.push(signer);
                }
            }
        }
        if cause(&outcome) == Status::InsufficientPayerBalance {
            let inner = submission.inner.clone();
            let own = Submission { inner: Vec::new(), ..submission };
            self.needed = [own].iter().chain(&inner).map(|part| ledger.quote(part)).collect();
        }
        Ok(outcome)
    }

    /// What a step creates has no keys to speak of until it is done.
    pub fn rekey(&self, certainty: Certainty) {
        if certainty == Certainty::Done || self.step.operation.creates().is_none() {
            self.step.operation.rekey(self, certainty);
        }
    }

    /// Sends the step, judges its status, and names what it created. Its `changes` are still to check.
    pub(super) async fn take(&mut self) -> StepReport {
        let (mut outcome, mut observed, mut notes) = (None, Vec::new(), Vec::new());
        let result = match self.step.operation.action() {
            Some(action) if self.mode == Mode::Run => match drive(action, self).await {
                Ok(driven) => {
                    observed = driven.records;
                    notes.extend(driven.notes.into_iter().take(LISTED));
                    driven.result
                }
                Err(outage) => Err(outage.into()),
            },
            Some(_) => self.capture_all(&Evidence::default()).await,
            None => match self.step.operation.perform(self).await {
                Ok(answer) => {
                    let failed = self.failed_calls(&answer).await;
                    notes.extend(
                        failed.iter().map(|it| format!("inside it, {}", it.words(self.world))),
                    );
                    self.judge(outcome.insert(answer), &failed).await
                }
                Err(halt) => Err(halt),
            },
        };
        StepReport {
            outcome,
            recorded: self.transactions().collect(),
            observed,
            other_signers: self.other_signers.clone(),
            notes,
            result,
            started: self.started,
            duration: self.started.elapsed(),
            rehearsed: None,
            after_end: false,
        }
    }

    /// Those of the step's that reached consensus, a batch's included.
    fn transactions(&self) -> impl Iterator<Item = TransactionId> {
        self.recorded.iter().flat_map(Outcome::with_inner).map(|outcome| outcome.transaction)
    }

    async fn records(&self) -> Result<Vec<Record>, Outage> {
        let mut records = Vec::new();
        for transaction in self.transactions() {
            records.push(self.world.ledger.record(transaction).await?);
        }
        Ok(records)
    }

    async fn failed_calls(&self, outcome: &Outcome) -> Vec<FailedCall> {
        let mut failed = Vec::new();
        for part in outcome.with_inner().filter(|part| part.inner.is_empty()) {
            let statuses = part.failed_system_calls();
            failed.extend(failed_calls(part.transaction, statuses, self.world).await);
        }
        failed
    }

    /// Gives a value to each name that the step defines, so that later steps can be priced though it could not.
    pub(super) fn define_blanks(&self) {
        for step in self.step.with_parts() {
            if let Some(entity) =
                step.operation.creates().and_then(|kind| kind.in_receipt(&Receipt::BLANK))
            {
                self.world.bind(&step.id, entity);
            }
        }
        for capture in &self.step.captures {
            self.define(capture, capture.blank());
        }
    }

    /// What the step and its parts created, if they got the statuses that they should.
    async fn judge(&self, outcome: &Outcome, failed: &[FailedCall]) -> Result<Vec<Binding>, Halt> {
        let (step, parts) = (self.step, self.step.operation.parts());
        if self.mode != Mode::Price {
            if outcome.status != step.expect {
                return Err(self.explain(step, outcome, failed).await);
            }
            let pinned = parts.iter().enumerate().find(|(_, part)| part.expect != Status::Success);
            if let Some((position, part)) = pinned
                && (outcome.inner.len(), cause(outcome)) != (position + 1, part.expect)
            {
                return Err(self.explain(part, outcome, failed).await);
            }
            for (step, outcome) in step.with_parts().zip(outcome.with_inner()) {
                step.operation.verify(&self.of(step), outcome).await?;
            }
        }
        let mut created = Vec::new();
        for (step, outcome) in step.with_parts().zip(outcome.with_inner()) {
            if let Some(kind) = step.operation.creates().filter(|_| Step::binds(outcome.status)) {
                let entity = outcome.receipt.and_then(|receipt| kind.in_receipt(&receipt));
                let entity = entity.ok_or_else(Outage::unnamed)?;
                self.world.history.note_created(entity);
                self.world.bind(&step.id, entity);
                created.push(Binding {
                    name: step.id.clone(),
                    entity: Some(entity),
                    value: None,
                    is_captured: false,
                });
            }
            if outcome.status == Status::Success {
                self.of(step).rekey(Certainty::Done);
            }
        }
        created.extend(self.capture_all(&self.evidence(outcome).await?).await?);
        Ok(created)
    }

    /// What the step's contracts created and logged, and what the schedules did that they set off.
    async fn evidence(&self, outcome: &Outcome) -> Result<Evidence<'static>, Outage> {
        let history = &self.world.history;
        let mut evidence = Evidence::default();
        // The receipt of a call to a system contract may name that contract.
        let inside = outcome.made_inside().flat_map(Receipt::entities);
        evidence.created.extend(inside.filter(|entity| entity.number() > LAST_SYSTEM_ACCOUNT.0));
        evidence.created.iter().for_each(|entity| history.note_created(*entity));

        // Receipts come at once, and records only once a mirror has them.
        let captures = &self.step.captures;
        let needs_records = captures.iter().any(Capture::reads_logs) || history.has_agents();
        if captures.is_empty() || !needs_records || self.mode == Mode::Price {
            return Ok(evidence);
        }
        let records = self.records().await?;
        evidence.logs.extend(records.iter().flat_map(Record::logs).cloned());
        for run in history.set_off_by(&records, self.world.ledger).await? {
            evidence.created.extend(run.created());
            evidence.logs.extend(run.logs().iter().cloned());
        }
        Ok(evidence)
    }

    pub(super) async fn capture_all(&self, evidence: &Evidence<'_>) -> Result<Vec<Binding>, Halt> {
        self.world.revisit_addresses().await?;
        let mut bindings = Vec::new();
        for capture in &self.step.captures {
            let captured = match self.mode {
                Mode::Price => capture.blank(),
                _ => capture.take(evidence, self.world).await?,
            };
            bindings.push(self.define(capture, captured));
        }
        Ok(bindings)
    }

    fn define(&self, capture: &Capture, Captured { entity, value, json }: Captured) -> Binding {
        let shown = value.as_ref().map(|value| match value {
            DynSolValue::Address(address) => format!("{address:#x}"),
            DynSolValue::String(text) => text.clone(),
            value => show(std::slice::from_ref(value), self.world),
        });
        entity.into_iter().for_each(|entity| self.world.bind(&capture.name, entity));
        value.into_iter().for_each(|value| self.world.keep(&capture.name, value));
        json.into_iter().for_each(|json| self.world.keep_json(&capture.name, json));
        Binding { name: capture.name.clone(), entity, value: shown, is_captured: true }
    }

    /// A step's changes are those of its transactions, and of the schedules that those set off.
    pub(super) async fn check_changes(&self) -> Result<(), Halt> {
        let records = self.records().await?;
        for (position, part) in self.step.operation.parts().iter().enumerate() {
            // The batch's own record is the first, and a part that never ran has none.
            let of_part = records.get(position + 1).map(std::slice::from_ref);
            self.check_changes_in(part, of_part.unwrap_or_default()).await?;
        }
        self.check_changes_in(self.step, &records).await
    }

    async fn check_changes_in(&self, step: &Step, records: &[Record]) -> Result<(), Halt> {
        let Some(changes) = &step.changes else { return Ok(()) };
        let runs = self.world.history.set_off_by(records, self.world.ledger).await?;
        let all: Vec<&Record> = records.iter().chain(runs.iter().map(|run| &**run)).collect();
        changes.judge(&all, &[], self.world).await
    }

    /// Why an outcome ends the plan, when `expecting`, which is the step or one of its parts, wanted another.
    async fn explain(&self, expecting: &Step, outcome: &Outcome, failed: &[FailedCall]) -> Halt {
        let (status, parts) = (cause(outcome), self.step.operation.parts());
        let culprit = outcome
            .inner
            .len()
            .checked_sub(1)
            .filter(|_| status != outcome.status)
            .map(|last| &parts[last]);
        let shortfall = self.shortfall().await;
        match status {
            Status::NotSupported => return Outage::Unsupported.into(),
            Status::InsufficientPayerBalance
                if shortfall.is_none() && culprit.unwrap_or(self.step).payer.is_operator() =>
            {
                return Outage::OperatorOutOfFunds.into();
            }
            _ => {}
        }
        let mut answer = status.as_str_name().to_owned();
        // The status is the verdict, so a reason that cannot be read is left out.
        if status == Status::ContractRevertExecuted
            && let Ok(revert) =
                Revert::of(outcome.inner.last().unwrap_or(outcome), self.world).await
        {
            answer += &format!(", with {revert}");
        }
        let expected = expecting.expect.as_str_name();
        let problem = Problem::new(format!("expected {expected} from step `{}`", expecting.id));
        let problem = match culprit {
            Some(culprit) => problem
                .label(
                    self.step.span,
                    format!("the ledger answered {}", outcome.status.as_str_name()),
                )
                .label(culprit.span, format!("this step got {answer}")),
            None => problem.label(self.step.span, format!("the ledger answered {answer}")),
        };
        let mut help = shortfall;
        if help.is_none()
            && expecting.expect != Status::InvalidSignature
            && status == Status::InvalidSignature
        {
            help = signers::missing_authority(culprit.unwrap_or(self.step), self.world);
        }
        if help.is_none() && expecting.expect == Status::Success {
            // A contract's revert is often only the echo of what a system contract told it.
            if let Some(call) = failed.last() {
                help = call.likely_fix(self.world).await;
            }
            help = help.or(likely_fix(status).map(str::to_owned));
        }
        Halt::Failed(help.into_iter().fold(problem, Problem::help))
    }

    /// Which actor could not pay, and what to do about it.
    async fn shortfall(&self) -> Option<String> {
        let steps = std::iter::once(self.step).chain(self.step.operation.parts());
        let bills: Vec<_> = steps.map(|step| &step.payer).zip(&self.needed).collect();
        for (payer, _) in bills.iter().filter(|(payer, _)| !payer.is_operator()) {
            let needed: Hbar =
                bills.iter().filter(|bill| bill.0 == *payer).map(|bill| *bill.1).sum();
            let balance =
                self.world.ledger.account(self.world.actor(payer).id.into()).await.ok()??.balance;
            if needed > balance {
                return Some(format!(
                    "{payer} pays for this step, which takes up to {needed} HBAR, and holds {balance}: add {} to its `fundHbar`",
                    needed - balance
                ));
            }
        }
        None
    }
}

/// Its status, or that of the part which made a batch fail.
fn cause(outcome: &Outcome) -> Status {
    outcome
        .inner
        .last()
        .filter(|_| outcome.status != Status::Success)
        .map_or(outcome.status, |last| last.status)
}
