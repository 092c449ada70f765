//! What only a local network allows: moving its clock, making empty blocks, and editing accounts.

use std::time::Duration;

use alloy_primitives::{Address, Bytes, U256};
use assay_ledger::{AccountId, Hbar, Timestamp};

use crate::services::account::LAST_SYSTEM_ACCOUNT;
use crate::{Chain, SPACING, genesis};

/// 1 January 2500. Timestamps are nanoseconds in 64 bits, which end in 2554.
const END_OF_TIME: Timestamp = Timestamp(16_725_225_600_000_000_000);

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error("{0} is the address of a token, topic, file, schedule or deleted account")]
    Taken(Address),
    #[error("{0} belongs to the network, and calls to it never run other code")]
    Reserved(Address),
    #[error("the treasury, 0.0.2, makes up the difference, and holds only {0} HBAR")]
    PastSupply(Hbar),
    #[error("the treasury, 0.0.2, holds whatever HBAR the other accounts do not")]
    Treasury,
    #[error("timestamp {given} is before the latest block's, {latest}")]
    Past { given: u64, latest: u64 },
    #[error("the clock cannot be moved past the year 2500")]
    TooFar,
}

impl Chain {
    pub fn advance_clock(&mut self, duration: Duration, now: Timestamp) {
        self.state.clock_offset = self.state.clock_offset.saturating_add(duration);
        self.state.next_block_time = self.state.next_block_time.map(|time| time + duration);
        self.expire_schedules(now);
    }

    /// Starts the wait for the next empty block afresh, as if no time had passed since the latest.
    pub fn skip_due_blocks(&mut self, now: Timestamp) {
        self.skipped_until = self.time(now);
    }

    /// [`Self::advance_clock`], within the limit and with no empty blocks for the time that it skips.
    /// Returns how far the clock has been moved in all.
    pub fn increase_time(
        &mut self,
        by: Duration,
        now: Timestamp,
    ) -> Result<Duration, ControlError> {
        within_time(self.time(now) + by)?;
        self.skipped_until = self.skipped_until.max(self.history.head().start) + by;
        self.advance_clock(by, now);
        Ok(self.state.clock_offset)
    }

    /// The next block starts in this second, and the clock goes on from there if it is behind.
    pub fn set_next_block_time(
        &mut self,
        seconds: u64,
        now: Timestamp,
    ) -> Result<(), ControlError> {
        let latest = self.history.head().start.seconds();
        if seconds < latest {
            return Err(ControlError::Past { given: seconds, latest });
        }
        let time = within_time(Timestamp::default() + Duration::from_secs(seconds))?;
        self.state.next_block_time = None;
        self.skipped_until = time;
        self.advance_clock(time.since(self.time(now)), now);
        self.state.next_block_time = Some(time);
        Ok(())
    }

    /// Adds empty blocks, and moves the clock to the last of them.
    pub fn mine(
        &mut self,
        count: u32,
        apart: Duration,
        now: Timestamp,
    ) -> Result<(), ControlError> {
        let (mut left, apart) = (count, apart.max(SPACING));
        let mut start = self.next_block_time(now);
        self.skipped_until = within_time(start + apart.saturating_mul(count.saturating_sub(1)))?;
        while left > 0 {
            self.state.next_block_time = None;
            // A schedule runs between the blocks on either side of its time.
            self.advance_clock(start.since(self.time(now)), now);
            start = start.max(self.history.head().end + SPACING);
            let until_due =
                self.state.next_expiry().map_or(Duration::MAX, |(due, _)| due.since(start));
            let run = until_due.as_nanos().div_ceil(apart.as_nanos()).clamp(1, left.into()) as u32;
            self.history.blocks.add_empty(start, run.into(), apart);
            self.advance_clock((start + apart * (run - 1)).since(self.time(now)), now);
            (start, left) = (start + apart.saturating_mul(run), left - run);
        }
        Ok(())
    }

    /// The supply of HBAR is fixed, so the treasury gives or takes the difference.
    pub fn set_balance(
        &mut self,
        address: Address,
        balance: Hbar,
        now: Timestamp,
    ) -> Result<(), ControlError> {
        let treasury = genesis::TREASURY.id;
        let held = self.state.named_by(address).map_or(Hbar::ZERO, |id| self.state.balance(id));
        let (reserve, difference) = (self.state.balance(treasury), balance - held);
        if difference > reserve {
            return Err(ControlError::PastSupply(reserve));
        }
        let id = self.conjure(address, now)?;
        if id == treasury {
            return Err(ControlError::Treasury);
        }
        self.state.account_mut(treasury).balance -= difference;
        self.state.account_mut(id).balance = balance;
        Ok(())
    }

    pub fn set_nonce(
        &mut self,
        address: Address,
        nonce: u64,
        now: Timestamp,
    ) -> Result<(), ControlError> {
        let id = self.conjure(address, now)?;
        self.state.account_mut(id).nonce = nonce;
        Ok(())
    }

    pub fn set_code(
        &mut self,
        address: Address,
        code: Bytes,
        now: Timestamp,
    ) -> Result<(), ControlError> {
        let id = self.conjure_contract(address, now)?;
        self.state.set_code(id, code);
        Ok(())
    }

    pub fn set_storage(
        &mut self,
        address: Address,
        key: U256,
        value: U256,
        now: Timestamp,
    ) -> Result<(), ControlError> {
        let id = self.conjure_contract(address, now)?;
        self.state.set_storage(id, key, value);
        Ok(())
    }

    /// The account to edit, made if need be. An edit shows from the latest block on.
    fn conjure(&mut self, address: Address, now: Timestamp) -> Result<AccountId, ControlError> {
        if let Some(previous) = self.history.head().number.checked_sub(1) {
            self.archive_through(previous);
        }
        self.state.conjure(address, self.time(now)).ok_or(ControlError::Taken(address))
    }

    fn conjure_contract(
        &mut self,
        address: Address,
        now: Timestamp,
    ) -> Result<AccountId, ControlError> {
        match assay_ledger::Address::from(address).number() {
            Some(..=LAST_SYSTEM_ACCOUNT) => Err(ControlError::Reserved(address)),
            _ => self.conjure(address, now),
        }
    }
}

fn within_time(time: Timestamp) -> Result<Timestamp, ControlError> {
    if time <= END_OF_TIME { Ok(time) } else { Err(ControlError::TooFar) }
}
