//! The shape of an operation's rules, and the table of operations.

use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{AccountId, Hbar, Status, TransactionKind};

use crate::context::Context;
use crate::fees::Tinycents;
use crate::signers::Signers;
use crate::{State, Transaction};

/// One HAPI operation. The methods run in this order, as on a consensus node, and within each the
/// first check to fail gives the status.
pub(crate) trait Handler {
    fn kind(&self) -> TransactionKind;

    /// Checks that need no state. They run at precheck, where a failure is free.
    fn check(&self) -> Result<(), Status> {
        Ok(())
    }

    /// The service fee.
    fn price(&self, state: &State) -> Tinycents;

    /// Whether gas stands in for the node and network fees too.
    fn pays_gas_only(&self) -> bool {
        false
    }

    /// Whether it may take the high-volume lane.
    fn creates_entities(&self) -> bool {
        false
    }

    /// The most that `handle` can charge on top of the service fee, gas apart.
    fn most_surcharges(&self) -> Tinycents {
        0
    }

    /// What the payer spends besides fees.
    fn outlay(&self, _payer: AccountId, _state: &State) -> Hbar {
        Hbar::ZERO
    }

    /// Names the keys that must have signed, besides the payer's.
    fn signers(&self, _signers: &mut Signers) -> Result<(), Status> {
        Ok(())
    }

    /// Changes the state. An error undoes every change.
    fn handle(&self, cx: &mut Context) -> Result<(), Status>;
}

pub(crate) fn of(transaction: &Transaction) -> Result<&dyn Handler, Status> {
    Ok(match transaction.body.data.as_ref().ok_or(Status::InvalidTransactionBody)? {
        Data::CryptoCreateAccount(op) => op,
        Data::CryptoUpdateAccount(op) => op,
        Data::CryptoDelete(op) => op,
        Data::CryptoTransfer(op) => op,
        Data::CryptoApproveAllowance(op) => op,
        Data::CryptoDeleteAllowance(op) => op,
        Data::TokenCreation(op) => op,
        Data::TokenUpdate(op) => op,
        Data::TokenUpdateNfts(op) => op,
        Data::TokenFeeScheduleUpdate(op) => op,
        Data::TokenDeletion(op) => op,
        Data::TokenMint(op) => op,
        Data::TokenBurn(op) => op,
        Data::TokenWipe(op) => op,
        Data::TokenFreeze(op) => op,
        Data::TokenUnfreeze(op) => op,
        Data::TokenGrantKyc(op) => op,
        Data::TokenRevokeKyc(op) => op,
        Data::TokenPause(op) => op,
        Data::TokenUnpause(op) => op,
        Data::TokenAssociate(op) => op,
        Data::TokenDissociate(op) => op,
        Data::TokenReject(op) => op,
        Data::TokenAirdrop(op) => op,
        Data::TokenClaimAirdrop(op) => op,
        Data::TokenCancelAirdrop(op) => op,
        Data::ConsensusCreateTopic(op) => op,
        Data::ConsensusUpdateTopic(op) => op,
        Data::ConsensusDeleteTopic(op) => op,
        Data::ConsensusSubmitMessage(op) => op,
        Data::ScheduleCreate(op) => op,
        Data::ScheduleSign(op) => op,
        Data::ScheduleDelete(op) => op,
        Data::AtomicBatch(op) => op,
        Data::FileCreate(op) => op,
        Data::FileUpdate(op) => op,
        Data::FileAppend(op) => op,
        Data::FileDelete(op) => op,
        Data::UtilPrng(op) => op,
        Data::ContractCreateInstance(op) => op,
        Data::ContractCall(op) => op,
        Data::ContractUpdateInstance(op) => op,
        Data::ContractDeleteInstance(op) => op,
        Data::EthereumTransaction(op) => op,
        _ => return Err(Status::NotSupported),
    })
}

/// A guard: `Err(status)` unless `holds`.
pub(crate) fn ensure(holds: bool, status: Status) -> Result<(), Status> {
    if holds { Ok(()) } else { Err(status) }
}
