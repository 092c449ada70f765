//! What a handler works on. Balances change only through here, so the record always adds up.

use std::sync::Arc;

use assay_ledger::{AccountId, Asset, Hbar, Movement, PublicKey, Status, Timestamp, TokenId};

use crate::fees::{self, Tinycents};
use crate::handler::ensure;
use crate::state::{Account, Alias};
use crate::{FEE_COLLECTOR, Record, State, Transaction};

pub(crate) struct Context<'a> {
    pub state: &'a mut State,
    pub tx: &'a Transaction,
    pub payer: AccountId,
    pub now: Timestamp,
    pub record: Record,
    /// Charged after the handler, even if it fails.
    pub gas_fee: Hbar,
    children: Vec<Record>,
}

impl<'a> Context<'a> {
    pub fn new(state: &'a mut State, tx: &'a Transaction, now: Timestamp) -> Self {
        let record = Record::new(tx, now);
        Self {
            state,
            tx,
            payer: tx.id.payer,
            now,
            record,
            gas_fee: Hbar::ZERO,
            children: Vec::new(),
        }
    }

    /// Runs `work`, and undoes all that it did if it fails. What the EVM returned is kept.
    pub fn atomically(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), Status>,
    ) -> Result<(), Status> {
        let (state, record, children) =
            (self.state.clone(), self.record.clone(), self.children.len());
        work(self).inspect_err(|_| {
            *self.state = state;
            self.record = Record { contract_result: self.record.contract_result.take(), ..record };
            self.children.truncate(children);
        })
    }

    /// The preceding children in order, and the transaction's own record.
    pub fn finish(mut self, status: Status) -> (Vec<Record>, Record) {
        self.record.status = status;
        self.record.movements.retain(|movement| movement.amount != 0);
        self.record.movements.sort_unstable_by_key(|movement| (movement.asset, movement.account));
        let count = self.children.len() as u64;
        for (child, nonce) in self.children.iter_mut().zip(1_u32..) {
            child.nonce = nonce;
            child.consensus = Timestamp(self.now.0 - 1 - count + u64::from(nonce));
        }
        (self.children, self.record)
    }

    /// Takes a network fee, or as much of it as the account holds.
    pub fn collect_fee(&mut self, from: AccountId, fee: Hbar) {
        let fee = fee.min(self.state.balance(from));
        if fee > Hbar::ZERO {
            self.shift_hbar(from, -fee);
            self.shift_hbar(FEE_COLLECTOR, fee);
            self.record.fee += fee;
        }
    }

    /// Charges the payer for something that only handling reveals, such as an association.
    pub fn surcharge(&mut self, price: Tinycents) -> Result<(), Status> {
        if !fees::are_waived(self.payer) {
            let fee = self.state.rate.convert(price);
            ensure(self.state.balance(self.payer) >= fee, Status::InsufficientPayerBalance)?;
            self.collect_fee(self.payer, fee);
        }
        Ok(())
    }

    /// One leg of an HBAR transfer. The caller sees to it that the legs sum to zero.
    pub fn adjust_hbar(&mut self, account: AccountId, amount: Hbar) -> Result<(), Status> {
        let balance = self.state.usable_account(account)?.balance.0.checked_add(amount.0);
        ensure(balance.is_some_and(|balance| balance >= 0), Status::InsufficientAccountBalance)?;
        self.shift_hbar(account, amount);
        Ok(())
    }

    fn shift_hbar(&mut self, id: AccountId, amount: Hbar) {
        let now = self.now;
        let account = self.state.account_mut(id);
        account.balance += amount;
        account.balance_changed = now;
        self.note(Asset::Hbar, id, amount.0);
    }

    /// One leg of a token transfer, or a mint.
    pub fn adjust_token(
        &mut self,
        account: AccountId,
        token: TokenId,
        amount: i64,
    ) -> Result<(), Status> {
        let relation = self.state.relation_mut(account, token)?;
        let balance = relation.balance.checked_add(amount).filter(|balance| *balance >= 0);
        relation.balance = balance.ok_or(Status::InsufficientTokenBalance)?;
        self.note(Asset::Token(token), account, amount);
        Ok(())
    }

    fn note(&mut self, asset: Asset, account: AccountId, amount: i64) {
        let movements = &mut self.record.movements;
        match movements.iter_mut().find(|known| (known.asset, known.account) == (asset, account)) {
            Some(known) => known.amount += amount,
            None => movements.push(Movement { asset, account, amount }),
        }
    }

    /// Creates the account behind an alias that is being paid. An EVM address gives a hollow one.
    pub fn auto_create(&mut self, alias: Alias) -> AccountId {
        let key = match alias {
            Alias::Key(key) => Some(Arc::new(key.to_proto())),
            Alias::Evm(_) => None,
        };
        let account = Account {
            alias: Some(alias),
            max_auto_associations: -1,
            ..Account::new(key, self.now)
        };
        let id = self.state.add_account(account);
        let mut child = Record::child(self.tx, "CRYPTOCREATEACCOUNT", id);
        child.receipt.account = Some(id);
        self.children.push(child);
        id
    }

    /// Gives a hollow account the key that its first signature revealed.
    pub fn complete_hollow(&mut self, id: AccountId, key: PublicKey) {
        self.state.account_mut(id).key = Some(Arc::new(key.to_proto()));
        self.children.push(Record::child(self.tx, "CRYPTOUPDATEACCOUNT", id));
    }
}
