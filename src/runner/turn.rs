//! One step: sending what its operation builds, and judging the ledger's answer.

use std::time::Instant;

use assay_ledger::{
    Actor, Hbar, Outage, Outcome, Receipt, Status, Submission, Timestamp, TransactionId,
};
use hiero_sdk::AnyTransaction;

use super::{Entity, Halt, StepReport, World};
use crate::diagnostic::Problem;
use crate::plan::Step;

/// What an operation works with.
pub struct Turn<'a> {
    pub world: &'a World<'a>,
    pub actor: &'a Actor,
    step: &'a Step,
    mode: Mode,
    started: Instant,
    /// Those of the step's transactions that reached consensus.
    recorded: Vec<TransactionId>,
    /// What the payer would have needed for a transaction that it could not afford.
    needed: Option<Hbar>,
    /// The most that its transactions could cost their payer, unless the mode is `Run`.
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
            needed: None,
            quoted: Hbar::ZERO,
        }
    }

    /// The transaction with the step's payer, memo and signers. Unless the step says who signs, the
    /// actor does, and so do the `others` whose keys the operation needs.
    pub fn submission(
        &self,
        transaction: impl Into<AnyTransaction>,
        others: impl IntoIterator<Item = &'a Actor>,
    ) -> Submission {
        let signers: Vec<&Actor> = match &self.step.signers {
            Some(named) => named.iter().map(|signer| self.world.actor(signer)).collect(),
            None => std::iter::once(self.actor).chain(others).collect(),
        };
        let submission = Submission::new(transaction, self.world.actor(&self.step.payer))
            .with_memo(&self.step.memo);
        signers
            .into_iter()
            .fold(submission, |submission, signer| submission.signed_by(&signer.signers))
    }

    pub async fn send(&mut self, submission: Submission) -> Result<Outcome, Halt> {
        if self.mode != Mode::Run {
            self.quoted += self.world.ledger.quote(&submission);
        }
        if self.mode == Mode::Price {
            let transaction =
                TransactionId { payer: submission.payer, valid_start: Timestamp::default() };
            return Ok(Outcome {
                transaction,
                status: Status::Success,
                receipt: Some(Receipt::BLANK),
            });
        }
        let outcome = self.world.ledger.submit(&submission).await?;
        if outcome.receipt.is_some() {
            self.recorded.push(outcome.transaction);
        }
        if outcome.status == Status::InsufficientPayerBalance {
            self.needed = Some(self.world.ledger.quote(&submission));
        }
        Ok(outcome)
    }

    /// Sends the step, judges its status, and names what it created. Its `changes` are still to check.
    pub(super) async fn take(&mut self) -> StepReport {
        let (outcome, result) = match self.step.operation.perform(self).await {
            Ok(outcome) => (Some(outcome.clone()), self.judge(&outcome).await),
            Err(halt) => (None, Err(halt)),
        };
        if let Ok(Some(entity)) = result {
            self.world.bind(&self.step.id, entity);
        }
        StepReport {
            outcome,
            result,
            duration: self.started.elapsed(),
            rehearsed: None,
            after_end: false,
        }
    }

    pub(super) async fn check_changes(&self) -> Result<(), Halt> {
        let Some(changes) = &self.step.changes else { return Ok(()) };
        let mut movements = Vec::new();
        for &transaction in &self.recorded {
            movements.extend(self.world.ledger.movements(transaction).await?);
        }
        changes
            .judge(&movements, self.world)
            .await?
            .map_or(Ok(()), |problem| Err(Halt::Failed(problem)))
    }

    /// What the step created, if it got the status that it should.
    async fn judge(&self, outcome: &Outcome) -> Result<Option<Entity>, Halt> {
        let step = self.step;
        if outcome.status != step.expect {
            return Err(self.explain(outcome.status).await);
        }
        let Some(kind) = step.operation.creates().filter(|_| outcome.status == Status::Success)
        else {
            return Ok(None);
        };
        let entity = outcome.receipt.and_then(|receipt| Entity::from_receipt(kind, &receipt));
        Ok(Some(
            entity.ok_or_else(|| {
                Outage::Node("its receipt does not say what was created".to_owned())
            })?,
        ))
    }

    /// Why a status that the plan did not expect ends it.
    async fn explain(&self, status: Status) -> Halt {
        let step = self.step;
        match status {
            Status::NotSupported => return Outage::Unsupported.into(),
            Status::InsufficientPayerBalance if step.payer.is_operator() => {
                return Outage::OperatorOutOfFunds.into();
            }
            _ => {}
        }
        let problem =
            Problem::new(format!("expected {} from step `{}`", step.expect.as_str_name(), step.id))
                .label(step.span, format!("the ledger answered {}", status.as_str_name()));
        Halt::Failed(match self.shortfall().await {
            Some(help) => problem.help(help),
            None => problem,
        })
    }

    async fn shortfall(&self) -> Option<String> {
        let (needed, payer) = (self.needed?, &self.step.payer);
        let account = self.world.ledger.account(self.world.actor(payer).id.into()).await.ok()??;
        let missing = Some(needed - account.balance).filter(|missing| *missing > Hbar::ZERO)?;
        Some(format!(
            "{payer} pays for this step, which takes up to {needed} HBAR, and holds {}: add {missing} to its `fundHbar`",
            account.balance
        ))
    }
}
