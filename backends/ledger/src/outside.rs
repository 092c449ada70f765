//! What a ledger tells of other programs: where they reach it, and what they have sent.

use prost::Message;

use crate::proto::transaction_body::Data;
use crate::{AccountId, Outage, TransactionId, TransactionKind, proto};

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

/// What a node has seen of other programs that leaves no record.
#[derive(Clone, Debug, Default)]
pub struct Notes {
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
