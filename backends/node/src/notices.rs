//! What the node has handled and what it has refused.

use assay_chain::Record;
use assay_ledger::{AccountId, Address, Status, Timestamp, TransactionId, TransactionKind};

/// A transaction that was refused at precheck, and so has no record.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub at: Timestamp,
    pub kind: TransactionKind,
    pub payer: Option<AccountId>,
    /// The sender of an Ethereum transaction.
    pub from: Option<Address>,
    /// `None` if the relay refused it.
    pub status: Option<Status>,
    pub reason: String,
}

impl Rejection {
    pub(crate) fn by_node(kind: TransactionKind, payer: Option<AccountId>, status: Status) -> Self {
        let reason = status.as_str_name().to_owned();
        Self { at: Timestamp::default(), kind, payer, from: None, status: Some(status), reason }
    }

    pub(crate) fn by_relay(from: Option<Address>, reason: String) -> Self {
        let kind = TransactionKind::EthereumTransaction;
        Self { at: Timestamp::default(), kind, payer: None, from, status: None, reason }
    }
}

#[derive(Clone, Debug)]
pub enum Notice {
    Handled {
        id: TransactionId,
        kind: TransactionKind,
        status: Status,
        /// Its hash and the gas that it used, if it is a contract's transaction.
        evm: Option<(alloy_primitives::B256, u64)>,
    },
    Refused(Rejection),
}

impl From<&Record> for Notice {
    fn from(record: &Record) -> Self {
        let evm = record.contract_result.as_ref().map(|it| (record.evm_hash(), it.gas_used));
        Self::Handled { id: record.id, kind: record.kind, status: record.status, evm }
    }
}

/// Something that works on a local node, and would not on testnet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Lapse {
    #[error(
        "it sent an AccountBalanceQuery, which testnet has retired: read balances from the mirror"
    )]
    BalanceQuery,
    #[error("it called {0}, which only a local node has")]
    LocalMethod(String),
    #[error(
        "it used the key of development account {0}, which only a local node has: use HEDERA_OPERATOR_KEY"
    )]
    DevelopmentKey(AccountId),
}
