//! The operations that a schedule can hold.

use crate::proto::schedulable_transaction_body::Data as Scheduled;
use crate::proto::transaction_body::Data;

macro_rules! schedulable {
    (allowed: $($allowed:ident),*; refused: $($refused:ident),*) => {
        /// `None` if a schedule has no way to spell it. The ledger may still refuse it.
        pub fn to_scheduled(operation: Data) -> Option<Scheduled> {
            match operation {
                $(Data::$allowed(body) => Some(Scheduled::$allowed(body)),)*
                $(Data::$refused(body) => Some(Scheduled::$refused(body)),)*
                _ => None,
            }
        }

        /// `None` unless it is on the consensus node's default `scheduling.whitelist`.
        pub fn from_scheduled(operation: Scheduled) -> Option<Data> {
            match operation {
                $(Scheduled::$allowed(body) => Some(Data::$allowed(body)),)*
                _ => None,
            }
        }
    };
}

schedulable!(
    allowed: ConsensusSubmitMessage, CryptoTransfer, TokenCreation, TokenUpdate, TokenMint,
        TokenBurn, CryptoCreateAccount, CryptoUpdateAccount, FileUpdate, ContractCall,
        ContractCreateInstance, ContractUpdateInstance, ContractDeleteInstance,
        CryptoApproveAllowance;
    refused: ConsensusCreateTopic, ConsensusUpdateTopic, ConsensusDeleteTopic, TokenFreeze,
        TokenUnfreeze, TokenGrantKyc, TokenRevokeKyc, TokenDeletion, TokenWipe, TokenAssociate,
        TokenDissociate, TokenPause, TokenUnpause, TokenFeeScheduleUpdate, TokenUpdateNfts,
        TokenReject, TokenCancelAirdrop, TokenClaimAirdrop, TokenAirdrop, ScheduleDelete
);
