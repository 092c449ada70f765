//! What a ledger tells of other programs: where they reach it, and what they have sent.

use alloy_primitives::B256;
use prost::Message;

use crate::proto::transaction_body::Data;
use crate::{
    AccountId, Movement, Outage, Outcome, Receipt, Timestamp, TransactionId, TransactionKind, proto,
};

/// Where another program reaches the network.
#[derive(Clone, Debug)]
pub struct Endpoints {
    /// `HOST:PORT` of one consensus node, and that node's account.
    pub grpc: String,
    pub node: AccountId,
    /// `HOST:PORT` and account of every consensus node, that one included.
    pub nodes: Vec<(String, AccountId)>,
    /// Without `/api/v1`.
    pub mirror: String,
    /// `HOST:PORT`, where it is known.
    pub mirror_grpc: Option<String>,
    pub rpc: Option<String>,
    pub chain_id: u64,
}

/// What happened in a stretch of consensus time.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// Oldest first.
    pub transactions: Vec<Observed>,
    /// What was refused at precheck. Only a local network can tell.
    pub refusals: Vec<Refused>,
    /// What worked here and would not on testnet, in words.
    pub lapses: Vec<String>,
}

/// A transaction that never reached consensus.
#[derive(Clone, Debug)]
pub struct Refused {
    pub kind: TransactionKind,
    pub payer: Option<AccountId>,
    pub reason: String,
}

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}, at precheck", self.kind, self.reason)
    }
}

/// A transaction as history has it.
#[derive(Clone, Debug)]
pub struct Observed {
    pub outcome: Outcome,
    /// A schedule runs under the id of the transaction that created it.
    pub is_scheduled: bool,
    pub time: Timestamp,
    pub kind: TransactionKind,
    /// Its payer, or whoever signed the Ethereum transaction in it.
    pub sender: AccountId,
    pub evm_hash: Option<B256>,
    /// What it and its children created.
    pub made: Vec<Receipt>,
    /// With network fees and gas set aside.
    pub movements: Result<Vec<Movement>, Outage>,
}

impl Observed {
    /// Anyone can send an actor something, so only what an actor sent or paid out is its doing.
    pub fn is_by(&self, is_actor: impl Fn(AccountId) -> bool) -> bool {
        is_actor(self.sender)
            || self.movements.iter().flatten().any(|it| it.amount < 0 && is_actor(it.account))
    }
}

/// One node's copy of a transaction that someone else built.
#[derive(Clone, Debug)]
pub struct NodeCopy {
    pub node: AccountId,
    pub signed: proto::SignedTransaction,
}

impl NodeCopy {
    /// Its id and its operation.
    pub fn open(&self) -> Result<(TransactionId, Data), Outage> {
        let body = proto::TransactionBody::decode(&self.signed.body_bytes[..]).unwrap_or_default();
        let id = body.transaction_id.as_ref().and_then(TransactionId::from_proto);
        id.zip(body.data).ok_or_else(|| Outage::Node("it has no id, or no operation".to_owned()))
    }
}
