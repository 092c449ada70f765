//! Pseudorandom numbers (HIP-351).

use assay_ledger::Status;
use assay_ledger::proto::UtilPrngTransactionBody;
use assay_ledger::proto::transaction_record::Entropy;
use sha2::{Digest, Sha384};

use crate::State;
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};

impl Handler for UtilPrngTransactionBody {
    fn name(&self) -> &'static str {
        "UTILPRNG"
    }

    fn check(&self) -> Result<(), Status> {
        ensure(self.range >= 0, Status::InvalidPrngRange)
    }

    fn price(&self, _: &State) -> Tinycents {
        fees::SMALL
    }

    /// A real network's seed is its record stream's running hash. This one's is also a hash of history.
    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let previous = cx.history.latest().map_or([0; 48], |record| record.hash);
        let seed =
            Sha384::new_with_prefix(previous).chain_update(cx.now.0.to_be_bytes()).finalize();
        cx.record.entropy = Some(Box::new(match self.range {
            0 => Entropy::PrngBytes(seed.to_vec()),
            range => Entropy::PrngNumber(
                i32::from_be_bytes([seed[0], seed[1], seed[2], seed[3]]).rem_euclid(range),
            ),
        }));
        Ok(())
    }
}
