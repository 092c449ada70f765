//! Waiting between tries, always under a deadline. The one place that uses `backoff`.

use std::time::Duration;

use assay_ledger::Outage;
use backoff::backoff::Backoff;
use backoff::{ExponentialBackoff, ExponentialBackoffBuilder};
use tokio::time::{Instant, sleep_until};

/// The longest that one request may take.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Retry {
    backoff: ExponentialBackoff,
    deadline: Instant,
}

impl Retry {
    /// For something that is on its way: at most `interval` passes before it is seen.
    pub fn polling(deadline: Instant, interval: Duration) -> Self {
        Self::new(Duration::from_millis(5), interval, deadline)
    }

    /// For a server that is failing or busy, and should be left some room.
    pub fn recovering(deadline: Instant) -> Self {
        Self::new(Duration::from_millis(50), Duration::from_secs(2), deadline)
    }

    fn new(first: Duration, longest: Duration, deadline: Instant) -> Self {
        let backoff = ExponentialBackoffBuilder::new()
            .with_initial_interval(first)
            .with_max_interval(longest)
            .with_randomization_factor(0.25)
            .with_max_elapsed_time(None)
            .build();
        Self { backoff, deadline }
    }

    /// Waits for the next try. False once the deadline has passed.
    pub async fn pause(&mut self) -> bool {
        let wake = Instant::now() + self.backoff.next_backoff().unwrap_or_default();
        sleep_until(wake.min(self.deadline)).await;
        wake < self.deadline
    }
}

/// Reads again for as long as the reply contradicts what is known, since a replica that trails may
/// catch up. At the deadline, the contradiction stands.
pub(crate) async fn until_consistent<T, Read>(
    deadline: Instant,
    read: impl Fn() -> Read,
) -> Result<T, Outage>
where
    Read: Future<Output = Result<T, Outage>>,
{
    let mut retry = Retry::recovering(deadline);
    loop {
        let contradiction = match read().await {
            Err(outage @ Outage::Contradiction(_)) => outage,
            result => return result,
        };
        if !retry.pause().await {
            return Err(contradiction);
        }
    }
}

/// Tokio's own would take up to a millisecond over no wait at all.
pub(crate) async fn sleep(duration: Duration) {
    if !duration.is_zero() {
        tokio::time::sleep(duration).await;
    }
}

/// How long one request may take, so that a lost one leaves time to try again within `timeout`.
pub(crate) fn request_timeout(timeout: Duration) -> Duration {
    (timeout / 3).min(REQUEST_TIMEOUT)
}

/// An error's innermost cause, which is the part that says what happened.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
