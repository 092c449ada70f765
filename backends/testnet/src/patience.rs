//! How long a run goes on waiting for a network that does not answer.
//!
//! Each call normally has the whole of `--timeout`, since a node may come back. Once the user has
//! interrupted the run, or the sweep has already waited that long, all calls share one short try.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::Session;

/// For how long every node must be silent before all calls are given up.
const LAST_TRY: Duration = Duration::from_secs(5);
/// A healthy mirror takes several seconds to show a transaction, so it gets longer.
const LAST_TRY_OF_MIRROR: Duration = Duration::from_secs(10);
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

/// The cause that is given for a call that was given up.
pub(crate) const NO_NODE_ANSWERS: &str = "no node answers";

#[derive(Debug)]
pub(crate) struct Patience {
    session: Arc<Session>,
    cut_short: CancellationToken,
    nodes_given_up: CancellationToken,
    /// The task that probes the nodes.
    prober: OnceLock<AbortHandle>,
}

impl Patience {
    pub fn new(session: Arc<Session>) -> Self {
        Self {
            session,
            cut_short: CancellationToken::new(),
            nodes_given_up: CancellationToken::new(),
            prober: OnceLock::new(),
        }
    }

    /// From now on, calls go on only for as long as some node answers.
    pub fn cut_short(&self) {
        self.cut_short.cancel();
        // Outside a runtime, no call is under way.
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        self.prober.get_or_init(|| {
            let session = self.session.clone();
            let given_up = self.nodes_given_up.clone();
            let prober = runtime.spawn(async move {
                wait_for_silence(&session).await;
                given_up.cancel();
            });
            prober.abort_handle()
        });
    }

    /// The result of `call`, or `None` if the nodes are given up first.
    pub async fn limit<T>(&self, call: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.nodes_given_up.cancelled() => None,
            result = call => Some(result),
        }
    }

    /// The result of a wait for the mirror, or `None` if it goes on too long after being cut short.
    pub async fn limit_mirror<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        let last_try = async {
            self.cut_short.cancelled().await;
            sleep(LAST_TRY_OF_MIRROR).await;
        };
        tokio::select! {
            () = last_try => None,
            result = self.limit(wait) => result,
        }
    }
}

impl Drop for Patience {
    fn drop(&mut self) {
        if let Some(prober) = self.prober.get() {
            prober.abort();
        }
    }
}

async fn wait_for_silence(session: &Session) {
    loop {
        sleep(PROBE_INTERVAL).await;
        let deadline = Instant::now() + LAST_TRY.min(session.timeout);
        let answer = timeout_at(deadline, session.nodes.first_to_answer(deadline)).await;
        if !matches!(answer, Ok(Ok(_))) {
            return;
        }
    }
}
