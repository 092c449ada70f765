//! The transactions of others that this process has sent on. It tells a replay from a transaction
//! that merely reached a node twice, since the node calls both `DUPLICATE_TRANSACTION`.

use std::collections::BTreeMap;
use std::time::Duration;

use assay_ledger::{Timestamp, TransactionId};

/// Well over the three minutes for which a transaction can be valid.
const REMEMBERED: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Relayed {
    /// By this machine's clock.
    pub first_sent: Timestamp,
    /// Whether a caller has been told what the network made of it.
    pub is_answered: bool,
}

/// Oldest first.
#[derive(Debug, Default)]
pub(crate) struct RelayLog(BTreeMap<TransactionId, Relayed>);

impl RelayLog {
    /// Notes that the transaction is about to be sent, and returns all that is known of it.
    pub fn note_sending(&mut self, id: TransactionId, now: Timestamp) -> Relayed {
        while let Some(oldest) = self.0.first_entry()
            && oldest.key().valid_start + REMEMBERED < now
        {
            oldest.remove();
        }
        *self.0.entry(id).or_insert(Relayed { first_sent: now, is_answered: false })
    }

    pub fn note_answer(&mut self, id: TransactionId) {
        if let Some(relayed) = self.0.get_mut(&id) {
            relayed.is_answered = true;
        }
    }
}
