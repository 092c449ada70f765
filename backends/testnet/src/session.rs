//! A checked connection to one network as one operator. Runs share it.

use std::sync::Mutex;
use std::time::Duration;

use assay_chain::Throttle;
use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{
    AccountId, Actor, Endpoints, ExchangeRate, Hbar, SigningKey, Timestamp, TransactionId,
    TransactionIds,
};
use tokio::time::Instant;

use crate::locked;
use crate::mirror::Mirror;
use crate::nodes::Nodes;
use crate::relayed::RelayLog;

/// Ids start this far in the past, so that a clock a little ahead of the network's still works.
pub(crate) const BACKDATE: Duration = Duration::from_secs(8);

#[derive(Debug)]
pub struct Session {
    pub(crate) nodes: Nodes,
    pub(crate) mirror: Mirror,
    /// As the preflight found them. [`Self::endpoints`] has them as they are now.
    pub(crate) endpoints: Endpoints,
    pub(crate) operator: Actor,
    pub(crate) operator_key: SigningKey,
    /// Kept up as runs spend and sweep, because the mirror trails the last of them.
    pub(crate) operator_balance: Mutex<Hbar>,
    pub(crate) rate: ExchangeRate,
    /// The longest that any one wait may last.
    pub(crate) timeout: Duration,
    pub(crate) ids: TransactionIds,
    /// `None` on a private network, until it shows that it has throttles.
    pub(crate) pace: Mutex<Option<Throttle>>,
    pub(crate) relayed: Mutex<RelayLog>,
}

impl Session {
    /// So that it can be kept from other programs.
    pub fn operator_secret(&self) -> secrecy::SecretString {
        self.operator_key.export()
    }

    /// For other programs, with the node that was last seen to work.
    pub(crate) fn endpoints(&self) -> Endpoints {
        let node = &self.nodes.last_working().address;
        Endpoints { grpc: node.to_string(), node: node.account, ..self.endpoints.clone() }
    }

    pub(crate) fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }

    pub(crate) fn new_id(&self, payer: AccountId) -> TransactionId {
        self.ids.issue(payer, Timestamp::now() - BACKDATE)
    }

    /// Books a place under the network's throttles, and says how long it is until then.
    pub(crate) fn book_turn(&self, operation: &Data) -> Duration {
        let now = Timestamp::now();
        locked(&self.pace).as_mut().map_or(Duration::ZERO, |throttle| {
            let wait = throttle.wait(operation, now);
            throttle.take(operation, now);
            wait
        })
    }

    pub(crate) fn note_busy(&self, operation: &Data) {
        let mut pace = locked(&self.pace);
        let mut throttle = pace.unwrap_or_default();
        if throttle.fill(operation, Timestamp::now()) {
            *pace = Some(throttle);
        }
    }
}
