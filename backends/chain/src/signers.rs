//! Collects whether the keys that an operation needs have signed.
//!
//! A missing signature is only reported at the end, because on a consensus node the status for a
//! missing entity wins over `INVALID_SIGNATURE`.

use assay_ledger::{AccountId, Address, PublicKey, Status, is_satisfied, proto};

use crate::handler::ensure;
use crate::{State, Transaction, validate};

pub(crate) struct Signers<'a> {
    pub state: &'a State,
    tx: &'a Transaction,
    all_signed: bool,
    revealed: Vec<(AccountId, PublicKey)>,
}

impl<'a> Signers<'a> {
    pub fn new(state: &'a State, tx: &'a Transaction) -> Self {
        let mut signers = Self { state, tx, all_signed: true, revealed: Vec::new() };
        if let Some(address) = state.account(tx.id.payer).and_then(|payer| payer.hollow_address()) {
            signers.hollow(tx.id.payer, address);
        }
        signers
    }

    /// An invalid key is left for the handler to refuse.
    pub fn key(&mut self, key: &proto::Key) {
        if validate::is_valid_key(key) {
            self.all_signed &= is_satisfied(key, &|key| self.tx.signatures.signed_by(key));
        }
    }

    pub fn address(&mut self, address: Address) {
        self.all_signed &= self.tx.signatures.key_behind(address).is_some();
    }

    /// The account's key. `absent` is the status if there is no such account, or it has no key.
    pub fn account(&mut self, id: Option<AccountId>, absent: Status) -> Result<(), Status> {
        let id = id.ok_or(absent)?;
        let account = self.state.account(id).ok_or(absent)?;
        match (&account.key, account.hollow_address()) {
            _ if id == self.tx.id.payer => {}
            (Some(key), _) => self.key(key),
            (None, Some(address)) => self.hollow(id, address),
            (None, None) => return Err(absent),
        }
        Ok(())
    }

    /// The account's key, if it asks to sign for what it receives.
    pub fn receiver(&mut self, id: Option<AccountId>, absent: Status) -> Result<(), Status> {
        let account = id.and_then(|id| self.state.account(id)).ok_or(absent)?;
        if account.receiver_sig_required { self.account(id, absent) } else { Ok(()) }
    }

    fn hollow(&mut self, id: AccountId, address: Address) {
        match self.tx.signatures.key_behind(address) {
            Some(key) if !self.revealed.contains(&(id, key)) => self.revealed.push((id, key)),
            Some(_) => {}
            None => self.all_signed = false,
        }
    }

    /// The hollow accounts that signed, with their keys.
    pub fn finish(self) -> Result<Vec<(AccountId, PublicKey)>, Status> {
        ensure(self.all_signed, Status::InvalidSignature)?;
        Ok(self.revealed)
    }
}
