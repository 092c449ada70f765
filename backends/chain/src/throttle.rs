//! Testnet's throttle on creating entities: one bucket, which several operations fill at their rates.

use std::time::Duration;

use assay_ledger::Timestamp;
use assay_ledger::proto::transaction_body::Data;

/// The bucket holds this much of any one operation's rate.
const BURST: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, Default)]
pub struct Throttle {
    empty_at: Timestamp,
}

impl Throttle {
    /// How long the operation must wait for room.
    pub fn wait(&self, operation: &Data, now: Timestamp) -> Duration {
        weight(operation).map_or(Duration::ZERO, |weight| {
            (self.empty_at.since(now) + weight).saturating_sub(BURST)
        })
    }

    pub fn take(&mut self, operation: &Data, now: Timestamp) {
        self.empty_at = self.empty_at.max(now) + weight(operation).unwrap_or_default();
    }

    /// Notes that the network had no room for the operation. False if this throttle is not why.
    pub fn fill(&mut self, operation: &Data, now: Timestamp) -> bool {
        weight(operation).map(|_| self.empty_at = self.empty_at.max(now + BURST)).is_some()
    }
}

fn weight(operation: &Data) -> Option<Duration> {
    let per_second = match operation {
        Data::CryptoCreateAccount(_) => 2,
        Data::ConsensusCreateTopic(_) => 5,
        Data::TokenCreation(_)
        | Data::TokenAssociate(_)
        | Data::TokenAirdrop(_)
        | Data::ScheduleCreate(_) => 100,
        _ => return None,
    };
    Some(Duration::from_secs(1) / per_second)
}
