//! What other programs have done on a chain that is served.

use assay_chain::{Chain, Record, genesis};
use assay_ledger::{AccountId, Address, ContractId};

/// The listeners see who signed a HAPI transaction, but only its record says who sent an Ethereum one.
pub(crate) fn development_sender(record: &Record) -> Option<AccountId> {
    let sender = record.contract_result.as_ref().filter(|it| it.ethereum.is_some())?.sender;
    genesis::development_accounts().any(|known| known.id == sender).then_some(sender)
}

pub(crate) fn has_code(chain: &Chain, contract: ContractId) -> bool {
    let is_live = chain.state().account(AccountId(contract.0)).is_some_and(|it| !it.deleted);
    is_live && !chain.state().code_at(Address::long_zero(contract.0).into()).is_empty()
}
