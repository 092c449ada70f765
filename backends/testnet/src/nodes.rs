//! Single gRPC calls to consensus nodes. Nothing here retries.
//!
//! The SDK's own `execute` is not used: it can report an error for a transaction that succeeded,
//! and can wait without end.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use assay_ledger::proto::query::Query;
use assay_ledger::proto::response::Response;
use assay_ledger::proto::transaction_body::Data;
use assay_ledger::{AccountId, Outage, Status, Timestamp, TransactionId, proto};
use futures_util::FutureExt;
use futures_util::future::select_ok;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use tonic::client::Grpc;
use tonic::codec::ProstCodec;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Channel, Endpoint};

use crate::retry::{Retry, root_cause};
use crate::target::NodeAddress;

/// A call that brought no answer.
#[derive(Debug)]
pub(crate) struct NoAnswer {
    /// False only if no connection was ever made, so that the node cannot have seen the request.
    pub may_have_arrived: bool,
    pub cause: String,
}

#[derive(Debug)]
pub(crate) struct Node {
    pub address: NodeAddress,
    channel: OnceCell<Channel>,
    timeout: Duration,
    /// Whether it has said that the account in its address is not its own.
    is_misnamed: AtomicBool,
}

/// A network's nodes. One is preferred until it fails, so that its connection is reused.
#[derive(Debug)]
pub(crate) struct Nodes {
    all: Vec<Node>,
    preferred: AtomicUsize,
    last_working: AtomicUsize,
}

impl Nodes {
    pub fn new(addresses: Vec<NodeAddress>, timeout: Duration) -> Self {
        let node = |address| Node {
            address,
            channel: OnceCell::new(),
            timeout,
            is_misnamed: AtomicBool::new(false),
        };
        let all: Vec<_> = addresses.into_iter().map(node).collect();
        // A random start spreads everyone's runs over the network.
        let first = rand::random::<usize>() % all.len();
        Self { all, preferred: AtomicUsize::new(first), last_working: AtomicUsize::new(first) }
    }

    pub fn all(&self) -> &[Node] {
        &self.all
    }

    pub fn preferred(&self) -> &Node {
        &self.all[self.preferred.load(Ordering::Relaxed)]
    }

    /// The node after one that has failed. It becomes the preferred one if that one was.
    pub fn after(&self, failed: &Node) -> &Node {
        let position = self.position(failed);
        let next = (position + 1) % self.all.len();
        _ = self.preferred.compare_exchange(position, next, Ordering::Relaxed, Ordering::Relaxed);
        &self.all[next]
    }

    pub fn prefer(&self, node: &Node) {
        self.preferred.store(self.position(node), Ordering::Relaxed);
        self.note_working(node);
    }

    /// The node that last took a transaction. The preferred one may merely be next in line.
    pub fn last_working(&self) -> &Node {
        &self.all[self.last_working.load(Ordering::Relaxed)]
    }

    pub fn note_working(&self, node: &Node) {
        self.last_working.store(self.position(node), Ordering::Relaxed);
    }

    /// The nodes that have not answered `INVALID_NODE_ACCOUNT`.
    pub fn rightly_named(&self) -> impl Iterator<Item = &Node> {
        self.all.iter().filter(|node| !node.is_misnamed.load(Ordering::Relaxed))
    }

    /// Asks every node for a receipt, which is free and unsigned, until one answers.
    pub async fn first_to_answer(&self, deadline: Instant) -> Result<&Node, NoAnswer> {
        let id = TransactionId { payer: AccountId(2), valid_start: Timestamp::now() };
        let mut retry = Retry::recovering(deadline);
        loop {
            let mut questions = Vec::new();
            for node in &self.all {
                questions.push(async move { node.receipt(id).await.map(|_| node) }.boxed());
            }
            let silence = match select_ok(questions).await {
                Ok((node, _)) => return Ok(node),
                Err(silence) => silence,
            };
            if !retry.pause().await {
                return Err(silence);
            }
        }
    }

    fn position(&self, node: &Node) -> usize {
        self.all.iter().position(|other| std::ptr::eq(other, node)).unwrap_or(0)
    }
}

impl Node {
    /// For when it answers `INVALID_NODE_ACCOUNT`. An address book can trail a change of account.
    pub fn note_misnamed(&self) {
        self.is_misnamed.store(true, Ordering::Relaxed);
    }

    /// The precheck code.
    pub async fn submit(&self, operation: &Data, signed: Vec<u8>) -> Result<i32, NoAnswer> {
        let transaction =
            proto::Transaction { signed_transaction_bytes: signed, ..Default::default() };
        let reply: proto::TransactionResponse =
            self.call(method_for(operation), transaction).await?;
        Ok(reply.node_transaction_precheck_code)
    }

    /// `None` if the node has not heard of the transaction. The query is free and unsigned.
    pub async fn receipt(
        &self,
        id: TransactionId,
    ) -> Result<Option<proto::TransactionGetReceiptResponse>, NoAnswer> {
        let query = Query::TransactionGetReceipt(proto::TransactionGetReceiptQuery {
            header: Some(proto::QueryHeader::default()),
            transaction_id: Some(id.to_proto()),
            include_child_receipts: true,
            ..Default::default()
        });
        match self.query("/proto.CryptoService/getTransactionReceipts", query).await? {
            Some(Response::TransactionGetReceipt(reply)) => match precheck(reply.header.as_ref()) {
                Ok(Status::Ok) if reply.receipt.is_some() => Ok(Some(reply)),
                Ok(Status::ReceiptNotFound) => Ok(None),
                Ok(status) => Err(self.no_answer(true, status.as_str_name())),
                Err(outage) => Err(self.no_answer(true, outage)),
            },
            _ => Err(self.no_answer(true, "the reply is not a receipt")),
        }
    }

    pub async fn query(
        &self,
        method: &'static str,
        query: Query,
    ) -> Result<Option<Response>, NoAnswer> {
        let reply: proto::Response = self.call(method, proto::Query { query: Some(query) }).await?;
        Ok(reply.response)
    }

    async fn call<Request, Reply>(
        &self,
        method: &'static str,
        request: Request,
    ) -> Result<Reply, NoAnswer>
    where
        Request: prost::Message + 'static,
        Reply: prost::Message + Default + 'static,
    {
        let mut grpc = Grpc::new(self.channel.get_or_try_init(|| self.connect()).await?.clone());
        let call = async {
            grpc.ready().await.map_err(|error| self.no_answer(false, root_cause(&error)))?;
            let (request, method) =
                (tonic::Request::new(request), PathAndQuery::from_static(method));
            let reply = grpc.unary(request, method, ProstCodec::default()).await;
            reply.map(tonic::Response::into_inner).map_err(
                |status| match std::error::Error::source(&status) {
                    Some(source) => self.no_answer(true, root_cause(source)),
                    None => self.no_answer(true, format_args!("gRPC {:?}", status.code())),
                },
            )
        };
        let reply = tokio::time::timeout(self.timeout, call).await;
        reply.unwrap_or_else(|_| Err(self.no_answer(true, "timed out")))
    }

    async fn connect(&self) -> Result<Channel, NoAnswer> {
        let failed = |error: tonic::transport::Error| self.no_answer(false, root_cause(&error));
        let endpoint = Endpoint::from_shared(format!("http://{}", self.address)).map_err(failed)?;
        let channel = tokio::time::timeout(self.timeout, endpoint.connect()).await;
        channel.map_err(|_| self.no_answer(false, "timed out"))?.map_err(failed)
    }

    fn no_answer(&self, may_have_arrived: bool, cause: impl std::fmt::Display) -> NoAnswer {
        NoAnswer { may_have_arrived, cause: format!("{}: {cause}", self.address) }
    }
}

/// The SDK turns a code that it does not know into `OK`, so codes are read here instead.
pub(crate) fn status(code: i32) -> Result<Status, Outage> {
    Status::try_from(code).map_err(|_| Outage::UnknownStatus(code.to_string()))
}

pub(crate) fn precheck(header: Option<&proto::ResponseHeader>) -> Result<Status, Outage> {
    header.map_or(Ok(Status::Unknown), |header| status(header.node_transaction_precheck_code))
}

fn method_for(operation: &Data) -> &'static str {
    match operation {
        Data::CryptoCreateAccount(_) => "/proto.CryptoService/createAccount",
        Data::CryptoDelete(_) => "/proto.CryptoService/cryptoDelete",
        Data::CryptoUpdateAccount(_) => "/proto.CryptoService/updateAccount",
        Data::CryptoApproveAllowance(_) => "/proto.CryptoService/approveAllowances",
        Data::TokenUpdate(_) => "/proto.TokenService/updateToken",
        Data::TokenUpdateNfts(_) => "/proto.TokenService/updateNfts",
        Data::TokenFeeScheduleUpdate(_) => "/proto.TokenService/updateTokenFeeSchedule",
        Data::TokenDeletion(_) => "/proto.TokenService/deleteToken",
        Data::TokenMint(_) => "/proto.TokenService/mintToken",
        Data::TokenBurn(_) => "/proto.TokenService/burnToken",
        Data::TokenWipe(_) => "/proto.TokenService/wipeTokenAccount",
        Data::TokenFreeze(_) => "/proto.TokenService/freezeTokenAccount",
        Data::TokenUnfreeze(_) => "/proto.TokenService/unfreezeTokenAccount",
        Data::TokenGrantKyc(_) => "/proto.TokenService/grantKycToTokenAccount",
        Data::TokenRevokeKyc(_) => "/proto.TokenService/revokeKycFromTokenAccount",
        Data::TokenPause(_) => "/proto.TokenService/pauseToken",
        Data::TokenUnpause(_) => "/proto.TokenService/unpauseToken",
        Data::TokenDissociate(_) => "/proto.TokenService/dissociateTokens",
        Data::TokenReject(_) => "/proto.TokenService/rejectToken",
        Data::TokenCancelAirdrop(_) => "/proto.TokenService/cancelAirdrop",
        Data::TokenCreation(_) => "/proto.TokenService/createToken",
        Data::TokenAssociate(_) => "/proto.TokenService/associateTokens",
        Data::TokenAirdrop(_) => "/proto.TokenService/airdropTokens",
        Data::TokenClaimAirdrop(_) => "/proto.TokenService/claimAirdrop",
        Data::ConsensusCreateTopic(_) => "/proto.ConsensusService/createTopic",
        Data::ConsensusSubmitMessage(_) => "/proto.ConsensusService/submitMessage",
        Data::ConsensusUpdateTopic(_) => "/proto.ConsensusService/updateTopic",
        Data::ConsensusDeleteTopic(_) => "/proto.ConsensusService/deleteTopic",
        Data::ScheduleCreate(_) => "/proto.ScheduleService/createSchedule",
        Data::ScheduleSign(_) => "/proto.ScheduleService/signSchedule",
        Data::ScheduleDelete(_) => "/proto.ScheduleService/deleteSchedule",
        Data::AtomicBatch(_) => "/proto.UtilService/atomicBatch",
        Data::FileCreate(_) => "/proto.FileService/createFile",
        Data::FileAppend(_) => "/proto.FileService/appendContent",
        Data::ContractCreateInstance(_) => "/proto.SmartContractService/createContract",
        Data::ContractCall(_) => "/proto.SmartContractService/contractCallMethod",
        Data::ContractDeleteInstance(_) => "/proto.SmartContractService/deleteContract",
        // Nodes act on the body, whichever method brings it.
        _ => "/proto.CryptoService/cryptoTransfer",
    }
}
