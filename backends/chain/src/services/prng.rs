//! Pseudorandom numbers (HIP-351).

use assay_ledger::proto::UtilPrngTransactionBody;
use assay_ledger::{Status, TransactionKind};
use sha2::{Digest, Sha384};

use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::{Entropy, History, State};

impl Handler for UtilPrngTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::UtilPrng
    }

    fn check(&self) -> Result<(), Status> {
        ensure(self.range >= 0, Status::InvalidPrngRange)
    }

    fn price(&self, _: &State) -> Tinycents {
        fees::SMALL
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let seed = seed(cx.history);
        cx.record.entropy = Some(match self.range {
            0 => Entropy::Bytes(seed.into()),
            range => Entropy::Number(
                i32::from_be_bytes([seed[0], seed[1], seed[2], seed[3]]).rem_euclid(range),
            ),
        });
        Ok(())
    }
}

/// A real network's seed is its record stream's running hash. This one's is also a hash of history.
pub(crate) fn seed(history: &History) -> [u8; 48] {
    Sha384::digest(history.head().hash()).into()
}
