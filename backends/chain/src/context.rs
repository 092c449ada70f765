//! What a handler works on. Balances change only through here, so the record always adds up.

use std::time::Duration;

use assay_ledger::{
    AccountId, Asset, Hbar, Movement, NftMove, PublicKey, Status, Timestamp, TokenId,
    TransactionKind, proto,
};
use sha2::{Digest, Sha384};

use crate::dispatch::{Records, dispatch};
use crate::fees::{self, Tinycents};
use crate::handler::ensure;
use crate::state::{Account, Alias};
use crate::transaction::Origin;
use crate::{FEE_COLLECTOR, History, Record, State, Transaction};

/// Leaves room before each transaction that another sets off, for its own preceding children.
const INNER_SPACING: Duration = Duration::from_nanos(32);

const MAX_CHILDREN: usize = 50;

/// A transaction's children take up to this many nonces: 3 for those before it, and 50 for those after.
const NONCES_PER_TRANSACTION: u32 = 53;

pub(crate) struct Context<'a> {
    pub state: &'a mut State,
    pub history: &'a History,
    pub tx: &'a Transaction,
    pub payer: AccountId,
    pub now: Timestamp,
    pub record: Record,
    /// What a failed batch ran. Their effects are undone, but their fees are still owed.
    pub undone: Vec<Record>,
    preceding: Vec<Record>,
    following: Vec<Record>,
}

/// All that a frame of the EVM can change.
pub(crate) struct Savepoint {
    state: State,
    movements: Vec<Movement>,
    fee: Hbar,
    following: usize,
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
            if status == Status::IdenticalScheduleAlreadyCreated {
                (self.record.receipt, self.record.scheduled_id) =
                    (failed.receipt, failed.scheduled_id);
                self.record.entity = failed.receipt.schedule.map(|id| id.0);
            }
            self.preceding.truncate(preceding);
            self.following.truncate(following);
        })
    }

    pub fn savepoint(&self) -> Savepoint {
        let (movements, fee) = (self.record.movements.clone(), self.record.fee);
        Savepoint { state: self.state.clone(), movements, fee, following: self.following.len() }
    }

    /// The children since then keep their records, as ones that were reverted.
    pub fn restore(&mut self, savepoint: Savepoint) {
        *self.state = savepoint.state;
        (self.record.movements, self.record.fee) = (savepoint.movements, savepoint.fee);
        let undone = self.following.split_off(savepoint.following);
        self.following.extend(undone.into_iter().map(Record::reverted));
    }

    /// What a failed batch ran still costs its fees, and its senders' nonces.
    pub fn recharge_undone(&mut self) {
        for undone in std::mem::take(&mut self.undone) {
            let (payer, fee) = (undone.payer, undone.fee);
            let signed =
                undone.contract_result.as_ref().filter(|it| it.ethereum.is_some() && it.ran());
            let sender = signed.map(|it| (it.sender, it.sender_fee));
            let own = std::mem::replace(&mut self.record, undone.reverted());
            if let Some((sender, share)) =
                sender.filter(|(id, _)| self.state.account(*id).is_some())
            {
                self.state.account_mut(sender).nonce += 1;
                self.collect_fee(sender, share);
            }
            self.collect_fee(payer, fee - self.record.fee);
            let mut undone = std::mem::replace(&mut self.record, own);
            undone.tidy();
            self.following.push(undone);
        }
    }

    pub fn following(&self) -> &[Record] {
        &self.following
    }

    fn next_time(&self) -> Timestamp {
        self.following.last().map_or(self.now, |record| record.consensus) + INNER_SPACING
    }

    pub fn check_room_for_child(&self) -> Result<(), Status> {
        ensure(self.following.len() < MAX_CHILDREN, Status::MaxChildRecordsExceeded)
    }

    /// A schedule runs under the id of the child that creates it, and has children of its own then. So
    /// that child skips the nonces that others may need, as in the node's `nextPresetTxnId`.
    pub fn next_schedule_nonce(&self) -> u32 {
        let earlier = self.following.iter().filter(|it| it.kind == TransactionKind::ScheduleCreate);
        self.tx.nonce + NONCES_PER_TRANSACTION * (earlier.count() as u32 + 1)
    }

    /// Adds the record of something that the EVM did.
    pub fn add_child(&mut self, child: Record) {
        let consensus = Some(child.consensus).filter(|time| *time > self.now);
        self.following.push(Record {
            consensus: consensus.unwrap_or(self.next_time()),
            parent: Some(self.now),
            payer: self.payer,
            schedule_ref: self.record.schedule_ref,
            ..child
        });
    }

    /// Runs an operation for a system contract. Its record is then the last of those that follow.
    pub fn run_child(&mut self, tx: &Transaction) {
        let now = self.next_time();
        dispatch(self.state, self.history, tx, now).in_order().for_each(|it| self.add_child(it));
    }

    /// Gives the latest child the status of a frame that ended before the child could stand.
    pub fn blame_last_child(&mut self, status: Status) {
        self.following.last_mut().into_iter().for_each(|child| child.status = status);
    }

    /// Runs a scheduled transaction, or one of a batch, and returns its record.
    pub fn set_off(&mut self, tx: &Transaction, parent: Option<Timestamp>) -> &Record {
        let now = self.next_time();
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
        for (child, position) in self.preceding.iter_mut().zip(0..) {
            child.consensus = Timestamp(self.now.0 - count + position);
        }
        let is_child = |it: &&mut Record| it.parent == Some(self.now) && it.id == self.tx.id;
        let children = self.preceding.iter_mut().chain(self.following.iter_mut().filter(is_child));
        for (child, nonce) in children.zip(self.tx.nonce + 1..) {
            if child.kind != TransactionKind::ScheduleCreate {
                child.nonce = nonce;
            }
            child.hash = Sha384::new_with_prefix(self.tx.hash)
                .chain_update(nonce.to_be_bytes())
                .finalize()
                .into();
        }
        Records { preceding: self.preceding, own: self.record, following: self.following }
    }

    /// A time that the transaction gives for the future. A client on wall-clock time knows nothing
    /// of a clock that was moved, so a time that has passed only on the moved one is moved too.
    pub fn future(&self, time: proto::Timestamp) -> Option<Timestamp> {
        let time = Timestamp::from_proto(proto::Timestamp { nanos: 0, ..time })?;
        let keeps_wall_time = self.tx.origin != Origin::Contract
            && self.tx.id.valid_start + Duration::from_secs(180) < self.now;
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

    /// Gives back part of a fee.
    pub fn refund_fee(&mut self, to: AccountId, amount: Hbar) {
        // A contract that paid may have destroyed itself since.
        if amount > Hbar::ZERO && self.state.usable_account(to).is_ok() {
            self.shift_hbar(FEE_COLLECTOR, -amount);
            self.shift_hbar(to, amount);
            self.record.fee -= amount;
        }
    }

    /// Charges the payer for something that only handling reveals, such as an association.
    pub fn surcharge(&mut self, price: Tinycents) -> Result<(), Status> {
        if self.tx.origin == Origin::Contract {
            self.record.surcharges += price;
        } else if !fees::are_waived(self.payer) {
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
        let (id, record) = self.create_aliased(alias);
        self.preceding.push(record);
        id
    }

    /// [`Self::auto_create`], leaving it to the caller to place the record.
    pub fn create_aliased(&mut self, alias: Alias) -> (AccountId, Record) {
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
        let mut child = Record::child(self.tx, TransactionKind::CryptoCreateAccount, id.0);
        child.receipt.account = Some(id);
        child.evm_address = alias.evm_address();
        (id, child)
    }

    /// Gives a hollow account the key that its first signature revealed.
    pub fn complete_hollow(&mut self, id: AccountId, key: PublicKey) {
        self.state.set_key(id, key.to_proto());
        self.preceding.push(Record::child(self.tx, TransactionKind::CryptoUpdateAccount, id.0));
    }
}
