//! Lets revm read the chain's own state, so that there is one copy of every balance.

use assay_ledger::{AccountId, Address, TokenId};
use revm::Database;
use revm::bytecode::Bytecode;
use revm::database_interface::DBErrorMarker;
use revm::primitives::{self, B256, U256};
use revm::state::AccountInfo;

use crate::State;

/// The code reached for something that this chain does not emulate. Treating a system contract as
/// an empty account would make every call to it succeed.
#[derive(Debug, thiserror::Error)]
#[error("system contracts and block hashes are not emulated")]
pub(super) struct NotEmulated;

impl DBErrorMarker for NotEmulated {}

pub(super) struct View<'a>(pub &'a State);

/// The live account that the EVM knows by `address`. One with an alias has no long-zero address.
pub(super) fn account_at(state: &State, address: Address) -> Option<AccountId> {
    let id = state.locate(address.into())?;
    (state.usable_account(id).ok()?.evm_address(id) == address).then_some(id)
}

impl Database for View<'_> {
    type Error = NotEmulated;

    fn basic(&mut self, address: primitives::Address) -> Result<Option<AccountInfo>, NotEmulated> {
        let address = Address(address.into());
        if let Some(number) = address.number()
            && ((0x167..=0x16d).contains(&number) || self.0.token(TokenId(number)).is_some())
        {
            return Err(NotEmulated);
        }
        Ok(account_at(self.0, address).and_then(|id| {
            let account = self.0.account(id)?;
            let code =
                self.0.contract(id).map(|contract| contract.code.clone()).unwrap_or_default();
            Some(AccountInfo::new(
                U256::from(account.balance.0),
                account.nonce,
                code.hash_slow(),
                code,
            ))
        }))
    }

    /// `basic` returns the code with the account, so revm has no need to ask.
    fn code_by_hash(&mut self, _: B256) -> Result<Bytecode, NotEmulated> {
        Err(NotEmulated)
    }

    fn storage(&mut self, address: primitives::Address, slot: U256) -> Result<U256, NotEmulated> {
        let contract =
            account_at(self.0, Address(address.into())).and_then(|id| self.0.contract(id));
        Ok(contract.and_then(|contract| contract.storage.get(&slot)).copied().unwrap_or_default())
    }

    fn block_hash(&mut self, _: u64) -> Result<B256, NotEmulated> {
        Err(NotEmulated)
    }
}
