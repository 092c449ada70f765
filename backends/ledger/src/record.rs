//! What one transaction did. Every ledger tells its history in this form.

use alloy_primitives::B256;

use crate::{
    AccountId, Address, Asset, ContractId, Entity, Hbar, Movement, Outage, ScheduleId, Status,
    Timestamp, TokenId, TopicId, TransactionId, TransactionKind,
};

/// A transaction that reached consensus, with its children.
///
/// Each transaction of a batch has a record of its own, and so has the run of a schedule.
#[derive(Clone, Debug)]
pub struct Record {
    /// A schedule runs under the id of the transaction that created it.
    pub id: TransactionId,
    /// What the transaction itself did.
    pub own: Part,
    /// What it made the network do, such as create an account for an alias or serve a contract.
    pub children: Vec<Part>,
    /// Its payer, or whoever signed the Ethereum transaction in it.
    pub sender: AccountId,
    /// `None` unless a schedule ran it.
    pub schedule: Option<ScheduleRun>,
    /// The network's fee, gas included.
    pub fee: Hbar,
    /// What it and its children moved, with that fee set aside.
    pub movements: Result<Vec<Movement>, Outage>,
    /// `None` unless it ran the EVM.
    pub evm: Option<EvmResult>,
}

/// A transaction without its children, or one of those children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub time: Timestamp,
    pub kind: TransactionKind,
    pub status: Status,
    /// The number of the entity that it created or acted on.
    pub entity: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScheduleRun {
    pub id: ScheduleId,
    /// Whether its expiry set it off. Otherwise its last signature did.
    pub at_expiry: bool,
}

/// What the EVM left of a transaction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EvmResult {
    /// The hash by which Ethereum's tools know the transaction.
    pub hash: B256,
    pub revert_data: Vec<u8>,
    pub logs: Vec<EventLog>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventLog {
    /// That of its transaction.
    pub time: Timestamp,
    pub emitter: Option<ContractId>,
    pub topics: Vec<B256>,
    pub data: Vec<u8>,
}

/// One call inside a transaction that ran the EVM.
#[derive(Clone, Debug)]
pub struct EvmCall {
    pub caller: Address,
    pub callee: Address,
    pub input: Vec<u8>,
    /// What it returned or reverted with.
    pub output: Vec<u8>,
}

/// The records of a stretch of consensus time.
#[derive(Clone, Debug)]
pub struct Records {
    /// Oldest first.
    pub records: Vec<Record>,
    /// No record up to this time is missing.
    pub until: Timestamp,
}

impl Record {
    pub fn time(&self) -> Timestamp {
        self.own.time
    }

    pub fn kind(&self) -> TransactionKind {
        self.own.kind
    }

    pub fn status(&self) -> Status {
        self.own.status
    }

    /// The transaction itself, and then its children.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        std::iter::once(&self.own).chain(&self.children)
    }

    /// What it and its children created.
    pub fn created(&self) -> impl Iterator<Item = Entity> {
        self.parts().filter_map(Part::created)
    }

    /// The schedules that it gave a signature, and so may have set off.
    pub fn signed_schedules(&self) -> impl Iterator<Item = ScheduleId> {
        let signing = self.parts().filter(|part| {
            part.status == Status::Success
                && matches!(
                    part.kind,
                    TransactionKind::ScheduleCreate | TransactionKind::ScheduleSign
                )
        });
        signing.filter_map(|part| part.entity.map(ScheduleId))
    }

    /// What the EVM logged. The logs that a mirror adds for native token operations are not among them.
    pub fn logs(&self) -> &[EventLog] {
        self.evm.as_ref().map_or(&[], |evm| &evm.logs)
    }

    /// The numbers of the entities that it acted on, moved something of, or made log. Some repeat.
    pub fn touched(&self) -> Vec<u64> {
        let mut touched: Vec<_> = self.parts().filter_map(|part| part.entity).collect();
        for movement in self.movements.iter().flatten().filter(|it| it.amount != 0) {
            touched.push(movement.account.0);
            touched.extend(movement.asset.token().map(|token| token.0));
        }
        touched.extend(self.logs().iter().filter_map(|log| log.emitter).map(|id| id.0));
        touched
    }

    /// The statuses of its calls to system contracts that failed. A contract can ignore those.
    pub fn failed_system_calls(&self) -> Vec<Status> {
        let statuses = self.children.iter().map(|child| child.status);
        statuses.filter(|status| is_own_failure(*status)).collect()
    }
}

impl Part {
    pub fn created(&self) -> Option<Entity> {
        if self.status != Status::Success {
            return None;
        }
        let number = self.entity?;
        match self.kind {
            TransactionKind::CryptoCreateAccount => Some(Entity::Account(AccountId(number))),
            TransactionKind::TokenCreation => Some(Entity::Token(TokenId(number))),
            TransactionKind::ConsensusCreateTopic => Some(Entity::Topic(TopicId(number))),
            TransactionKind::ContractCreateInstance => Some(Entity::Contract(ContractId(number))),
            TransactionKind::ScheduleCreate => Some(Entity::Schedule(ScheduleId(number))),
            _ => None,
        }
    }
}

/// Whether something with this status failed itself, and was not only undone with its parent.
pub(crate) fn is_own_failure(status: Status) -> bool {
    !matches!(status, Status::Success | Status::RevertedSuccess)
}

/// Whether a row of history is the child of another.
///
/// A nonce does not tell, since the run of a schedule that a contract made has one too. Nor does a
/// parent's time, which a batch's transactions have, and which the children that come before their
/// parent may lack. Those only ever create or complete an account, which no contract can schedule.
pub fn is_child(kind: TransactionKind, nonce: u32, is_scheduled: bool, has_parent: bool) -> bool {
    let may_precede =
        matches!(kind, TransactionKind::CryptoCreateAccount | TransactionKind::CryptoUpdateAccount);
    nonce > 0 && (!is_scheduled || has_parent || may_precede)
}

/// Moves the share of a fee that an Ethereum transaction's sender paid from its relay back to it.
///
/// [`net_movements`](crate::net_movements) hands the whole fee to the payer, which is the relay.
pub fn gas_set_aside(sender: AccountId, relay: AccountId, gas: Hbar) -> [Movement; 2] {
    [
        Movement { asset: Asset::Hbar, account: sender, amount: gas.0 },
        Movement { asset: Asset::Hbar, account: relay, amount: -gas.0 },
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TransactionKind::{ContractCall, CryptoCreateAccount, ScheduleCreate, TokenMint};

    #[test]
    fn children_are_told_from_transactions() {
        for (what, kind, nonce, is_scheduled, has_parent, expected) in [
            ("a user's transaction", ContractCall, 0, false, false, false),
            ("one inside a batch", TokenMint, 0, false, true, false),
            ("a system contract's work", TokenMint, 1, false, true, true),
            ("an account made for an alias", CryptoCreateAccount, 1, false, false, true),
            ("a user's schedule", CryptoCreateAccount, 0, true, false, false),
            ("a contract's schedule", ContractCall, 53, true, false, false),
            ("the next one that it schedules", ScheduleCreate, 106, true, true, true),
            ("an account that a schedule pays", CryptoCreateAccount, 1, true, false, true),
        ] {
            assert_eq!(is_child(kind, nonce, is_scheduled, has_parent), expected, "{what}");
        }
    }
}
