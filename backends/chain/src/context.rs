//! What a handler works on. Balances change only through here, so the record always adds up.

use std::time::Duration;

use assay_ledger::{
    AccountId, Asset, Hbar, Movement, NftMove, PublicKey, Status, Timestamp, TokenId, proto,
};
use sha2::{Digest, Sha384};

use crate::dispatch::{Records, dispatch};
use crate::fees::{self, Tinycents};
use crate::handler::ensure;
use crate::state::{Account, Alias};
use crate::{FEE_COLLECTOR, History, Record, State, Transaction};

/// Leaves room before each transaction that another sets off, for its own preceding children.
const INNER_SPACING: Duration = Duration::from_nanos(32);

pub(crate) struct Context<'a> {
    pub state: &'a mut State,
    pub history: &'a History,
    pub tx: &'a Transaction,
    pub payer: AccountId,
    pub now: Timestamp,
    pub record: Record,
    /// Charged after the handler, even if it fails.
    pub gas_fee: Hbar,
    /// What a failed batch ran. Their effects are undone, but their fees are still owed.
    pub undone: Vec<Record>,
    preceding: Vec<Record>,
    following: Vec<Record>,
}

impl<'a> Context<'a> {
    pub fn new(
        state: &'a mut State,
        history: &'a History,
        tx: &'a Transaction,
        now: Timestamp,
    ) -> Self {
        Self {
            state,
            history,
            tx,
            payer: tx.payer,
            now,
            record: Record::new(tx, now),
            gas_fee: Hbar::ZERO,
            undone: Vec::new(),
            preceding: Vec::new(),
            following: Vec::new(),
        }
    }

    /// Runs `work`, and undoes all that it did if it fails.
    pub fn atomically(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), Status>,
    ) -> Result<(), Status> {
        let (state, record) = (self.state.clone(), self.record.clone());
        let (preceding, following) = (self.preceding.len(), self.following.len());
        work(self).inspect_err(|&status| {
            *self.state = state;
            let failed = std::mem::replace(&mut self.record, record);
            self.record.contract_result = failed.contract_result;
            if status == Status::IdenticalScheduleAlreadyCreated {
                (self.record.receipt, self.record.scheduled_id) =
                    (failed.receipt, failed.scheduled_id);
                self.record.entity = failed.receipt.schedule.map(|id| id.0);
            }
            self.preceding.truncate(preceding);
            self.following.truncate(following);
        })
    }

    /// Takes what is owed whether or not the handler's changes stand.
    pub fn collect_debts(&mut self) {
        self.collect_fee(self.payer, self.gas_fee);
        for undone in std::mem::take(&mut self.undone) {
            let (payer, fee) = (undone.payer, undone.fee);
            let own = std::mem::replace(&mut self.record, undone.reverted());
            self.collect_fee(payer, fee);
            let mut undone = std::mem::replace(&mut self.record, own);
            undone.tidy();
            self.following.push(undone);
        }
    }

    /// Runs a scheduled transaction, or one of a batch, and returns its record.
    pub fn set_off(&mut self, tx: &Transaction, parent: Option<Timestamp>) -> &Record {
        let now = self.following.last().map_or(self.now, |record| record.consensus) + INNER_SPACING;
        let mut records = dispatch(self.state, self.history, tx, now);
        records.own.parent = parent;
        let position = self.following.len() + records.preceding.len();
        self.following.extend(records.in_order());
        &self.following[position]
    }

    pub fn finish(mut self, status: Status) -> Records {
        self.record.status = status;
        self.record.tidy();
        let count = self.preceding.len() as u64;
        for (child, nonce) in self.preceding.iter_mut().zip(1_u32..) {
            child.nonce = nonce;
            child.hash = Sha384::new_with_prefix(child.hash)
                .chain_update(nonce.to_be_bytes())
                .finalize()
                .into();
            child.consensus = Timestamp(self.now.0 - 1 - count + u64::from(nonce));
        }
        Records { preceding: self.preceding, own: self.record, following: self.following }
    }

    /// A time that the transaction gives for the future. A client on wall-clock time knows nothing
    /// of a clock that was moved, so a time that has passed only on the moved one is moved too.
    pub fn future(&self, time: proto::Timestamp) -> Option<Timestamp> {
        let time = Timestamp::from_proto(proto::Timestamp { nanos: 0, ..time })?;
        let keeps_wall_time = self.tx.id.valid_start + Duration::from_secs(180) < self.now;
        Some(if time <= self.now && keeps_wall_time {
            time + self.state.clock_offset
        } else {
            time
        })
        .filter(|time| *time > self.now)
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

    /// Mints, moves or burns an NFT that the caller has checked, and counts it in both balances.
    pub fn move_nft(&mut self, movement: NftMove) -> Result<(), Status> {
        for (account, amount) in [(movement.from, -1), (movement.to, 1)] {
            if let Some(account) = account {
                self.state.relation_mut(account, movement.nft.token)?.balance += amount;
            }
        }
        self.state.set_nft_owner(movement.nft, movement.to, self.now);
        self.record.nft_moves.push(movement);
        Ok(())
    }

    fn note(&mut self, asset: Asset, account: AccountId, amount: i64) {
        let movements = &mut self.record.movements;
        match movements.iter_mut().find(|known| (known.asset, known.account) == (asset, account)) {
            Some(known) => known.amount = known.amount.saturating_add(amount),
            None => movements.push(Movement { asset, account, amount }),
        }
    }

    /// Creates the account behind an alias that is being paid. An EVM address gives a hollow one.
    pub fn auto_create(&mut self, alias: Alias) -> AccountId {
        let key = match alias {
            Alias::Key(key) => Some(key.to_proto().into()),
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
        child.evm_address = alias.evm_address();
        self.preceding.push(child);
        id
    }

    /// Gives a hollow account the key that its first signature revealed.
    pub fn complete_hollow(&mut self, id: AccountId, key: PublicKey) {
        self.state.set_key(id, key.to_proto());
        self.preceding.push(Record::child(self.tx, "CRYPTOUPDATEACCOUNT", id));
    }
}
