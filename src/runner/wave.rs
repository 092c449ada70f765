//! Takes a stretch of steps side by side, and hands back their reports in the written order.

use std::collections::BTreeSet;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio_util::sync::CancellationToken;

use super::turn::{Mode, Turn};
use super::{Halt, StepReport, World};
use crate::plan::Step;

pub(super) struct Wave<'a> {
    world: &'a World<'a>,
    width: usize,
    interrupt: &'a CancellationToken,
    slots: Vec<Slot<'a>>,
    ready: BTreeSet<usize>,
    running: FuturesUnordered<LocalBoxFuture<'a, (usize, Progress<'a>)>>,
    /// The first step that did not do what it should. Earlier ones still start; later ones do not.
    end: Option<usize>,
    reported: usize,
}

struct Slot<'a> {
    step: &'a Step,
    /// How many steps it still waits for, and which wait for it.
    awaited: usize,
    followers: Vec<usize>,
    /// Set off once it has got the status that it should, if anything listens.
    signal: Option<CancellationToken>,
    report: Option<StepReport>,
}

enum Progress<'a> {
    Answered(Turn<'a>, StepReport),
    Judged(StepReport),
    /// It failed, and the ledger's history has had its say on that.
    Confirmed(StepReport),
}

impl<'a> Wave<'a> {
    pub fn new(world: &'a World<'a>, width: usize, interrupt: &'a CancellationToken) -> Self {
        Self {
            world,
            width,
            interrupt,
            slots: Vec::new(),
            ready: BTreeSet::new(),
            running: FuturesUnordered::new(),
            end: None,
            reported: 0,
        }
    }

    /// `waits_for` holds positions in this wave.
    pub fn add(&mut self, step: &'a Step, waits_for: impl Iterator<Item = usize>) {
        let position = self.slots.len();
        let awaited =
            waits_for.inspect(|&earlier| self.slots[earlier].followers.push(position)).count();
        self.slots.push(Slot { step, awaited, followers: Vec::new(), signal: None, report: None });
        self.ready.extend((awaited == 0).then_some(position));
    }

    /// Is cancelled once the step has got the status that it should.
    pub fn signal_after(&mut self, position: usize) -> CancellationToken {
        self.slots[position].signal.get_or_insert_default().clone()
    }

    /// The step whose report is due next, unless the plan has ended.
    pub fn due(&self) -> Option<&'a Step> {
        self.slots
            .get(self.reported)
            .filter(|_| !self.is_after_end(self.reported))
            .map(|slot| slot.step)
    }

    pub async fn next(&mut self) -> Option<(&'a Step, StepReport)> {
        loop {
            let position = self.reported;
            let after_end = self.is_after_end(position);
            let slot = self.slots.get_mut(position)?;
            if let Some(report) = slot.report.take() {
                self.reported += 1;
                return Some((slot.step, StepReport { after_end, ..report }));
            }
            self.start_ready();
            match self.running.next().await {
                Some((position, progress)) => self.advance(position, progress),
                None => self.reported += 1,
            }
        }
    }

    /// Makes a finished wave ready for more steps.
    pub fn clear(&mut self) {
        self.slots.clear();
        self.reported = 0;
    }

    fn is_after_end(&self, position: usize) -> bool {
        self.end.is_some_and(|end| position > end)
    }

    fn start_ready(&mut self) {
        while self.running.len() < self.width
            && !self.interrupt.is_cancelled()
            && let Some(position) =
                self.ready.pop_first().filter(|&position| !self.is_after_end(position))
        {
            let mut turn = Turn::new(self.slots[position].step, self.world, Mode::Run);
            let send = async move {
                let report = turn.take().await;
                (position, Progress::Answered(turn, report))
            };
            self.running.push(send.boxed_local());
        }
    }

    fn advance(&mut self, position: usize, progress: Progress<'a>) {
        match progress {
            // Its followers need only its effects, so they do not wait for a mirror to show its changes.
            Progress::Answered(turn, report) if report.result.is_ok() => {
                self.release_followers(position);
                let step = self.slots[position].step;
                if step.operation.action().is_some()
                    || step.with_parts().all(|step| step.changes.is_none())
                {
                    return self.finish(position, report);
                }
                let judge = async move {
                    let result = turn.check_changes().await.and(report.result);
                    (position, Progress::Judged(StepReport { result, ..report }))
                };
                self.running.push(judge.boxed_local());
            }
            Progress::Answered(_, report) | Progress::Judged(report) => match report.result {
                Err(Halt::Failed(_)) => self.confirm_failure(position, report),
                _ => self.finish(position, report),
            },
            Progress::Confirmed(report) => self.finish(position, report),
        }
    }

    /// A node that has lost the run's earlier transactions refuses much that is right.
    fn confirm_failure(&mut self, position: usize, mut report: StepReport) {
        self.end_with(position);
        let ledger = self.world.ledger;
        let confirm = async move {
            if let Err(outage) = ledger.confirm().await {
                report.result = Err(outage.into());
            }
            (position, Progress::Confirmed(report))
        };
        self.running.push(confirm.boxed_local());
    }

    fn end_with(&mut self, position: usize) {
        if !self.is_after_end(position) {
            self.end = Some(position);
        }
    }

    fn release_followers(&mut self, position: usize) {
        self.slots[position].signal.iter().for_each(CancellationToken::cancel);
        for follower in std::mem::take(&mut self.slots[position].followers) {
            self.slots[follower].awaited -= 1;
            self.ready.extend((self.slots[follower].awaited == 0).then_some(follower));
        }
    }

    fn finish(&mut self, position: usize, report: StepReport) {
        if report.result.is_err() {
            self.end_with(position);
        }
        self.slots[position].report = Some(report);
    }
}
