//! HAPI queries: receipts, records, balances and account info.

use assay_chain::{Record, Refusal, fees};
use assay_ledger::proto::crypto_get_account_balance_query::BalanceSource;
use assay_ledger::proto::query::Query;
use assay_ledger::proto::response::Response;
use assay_ledger::proto::{QueryHeader, ResponseHeader, ResponseType};
use assay_ledger::{AccountId, ExchangeRate, Hbar, Status, TransactionId, proto};

use super::{encode, envelope};
use crate::network::{Network, Progress};

/// Answers each of the listed queries with `NOT_SUPPORTED`, in its own kind of reply.
macro_rules! unsupported {
    ($query:expr; $($asked:ident => $variant:ident($reply:ident)),* $(,)?) => {
        match $query {
            $(Query::$asked(query) => {
                let header = reply_header(query.header.as_ref(), Status::NotSupported.into());
                let mut reply = proto::$reply::default();
                reply.header = header;
                Response::$variant(reply)
            })*
            _ => return None,
        }
    };
}

pub(super) fn answer(network: &Network, query: proto::Query) -> Option<proto::Response> {
    let response = match query.query? {
        Query::TransactionGetReceipt(query) => {
            Response::TransactionGetReceipt(receipt(network, &query))
        }
        Query::TransactionGetRecord(query) => {
            Response::TransactionGetRecord(record(network, &query))
        }
        Query::CryptogetAccountBalance(query) => {
            Response::CryptogetAccountBalance(balance(network, &query))
        }
        Query::CryptoGetInfo(query) => Response::CryptoGetInfo(info(network, &query)),
        Query::ContractGetInfo(query) => Response::ContractGetInfo(contract_info(network, &query)),
        other => unsupported! { other;
            ContractCallLocal => ContractCallLocal(ContractCallLocalResponse),

            ContractGetBytecode => ContractGetBytecodeResponse(ContractGetBytecodeResponse),
            CryptoGetAccountRecords => CryptoGetAccountRecords(CryptoGetAccountRecordsResponse),
            FileGetContents => FileGetContents(FileGetContentsResponse),
            FileGetInfo => FileGetInfo(FileGetInfoResponse),
            ConsensusGetTopicInfo => ConsensusGetTopicInfo(ConsensusGetTopicInfoResponse),
            NetworkGetVersionInfo => NetworkGetVersionInfo(NetworkGetVersionInfoResponse),
            TokenGetInfo => TokenGetInfo(TokenGetInfoResponse),
            TokenGetNftInfo => TokenGetNftInfo(TokenGetNftInfoResponse),
            ScheduleGetInfo => ScheduleGetInfo(ScheduleGetInfoResponse),
            AccountDetails => AccountDetails(GetAccountDetailsResponse),
        },
    };
    Some(proto::Response { response: Some(response) })
}

fn reply_header(asked: Option<&QueryHeader>, answer: Refusal) -> Option<ResponseHeader> {
    Some(ResponseHeader {
        node_transaction_precheck_code: answer.status.into(),
        response_type: asked.map_or(0, |header| header.response_type),
        cost: answer.cost.0.unsigned_abs(),
        state_proof: Vec::new(),
    })
}

fn rate(network: &Network) -> ExchangeRate {
    network.with_chain(|chain| chain.state().rate)
}

/// The reply's header and, unless the query was refused or only asked its cost, what `read` found.
fn respond<T>(
    network: &Network,
    asked: Option<&QueryHeader>,
    price: fees::Tinycents,
    read: impl FnOnce() -> Result<T, Status>,
) -> (Option<ResponseHeader>, Option<T>) {
    let cost = rate(network).convert(price);
    let answer = || match asked.map_or(ResponseType::AnswerOnly, QueryHeader::response_type) {
        ResponseType::CostAnswer => read().map(|_| (cost, None)).map_err(Refusal::from),
        ResponseType::AnswerOnly => {
            if price > 0 {
                let payment = asked.and_then(|header| header.payment.as_ref());
                let payment = envelope::open(payment.ok_or(Status::InvalidTransactionBody)?)?;
                network.submit(payment, Some(cost))?;
            }
            Ok((Hbar::ZERO, Some(read()?)))
        }
        _ => Err(Status::NotSupported.into()),
    };
    match answer() {
        Ok((cost, found)) => (reply_header(asked, Refusal { status: Status::Ok, cost }), found),
        Err(refusal) => (reply_header(asked, refusal), None),
    }
}

/// A transaction's record and its children's. `None` while it waits for consensus.
fn look_up(
    network: &Network,
    id: Option<&proto::TransactionId>,
    unseen: Status,
) -> Result<Option<(Record, Vec<Record>)>, Status> {
    let wire = id.ok_or(Status::InvalidTransactionId)?;
    let id = TransactionId::from_proto(wire).ok_or(Status::InvalidTransactionId)?;
    match network.progress(id) {
        _ if wire.scheduled => Err(unseen),
        Progress::Unseen => Err(unseen),
        Progress::Waiting => Ok(None),
        Progress::Handled { record, children } if wire.nonce == 0 => Ok(Some((*record, children))),
        Progress::Handled { children, .. } => {
            let child = children.into_iter().find(|child| child.nonce as i32 == wire.nonce);
            Ok(Some((child.ok_or(unseen)?, Vec::new())))
        }
    }
}

fn receipt(
    network: &Network,
    query: &proto::TransactionGetReceiptQuery,
) -> proto::TransactionGetReceiptResponse {
    let read = || look_up(network, query.transaction_id.as_ref(), Status::ReceiptNotFound);
    let (header, found) = respond(network, query.header.as_ref(), 0, read);
    let mut response = proto::TransactionGetReceiptResponse { header, ..Default::default() };
    match found {
        Some(Some((record, children))) => {
            let rate = rate(network);
            response.receipt = Some(encode::receipt(&record, rate));
            let children = children.iter().filter(|_| query.include_child_receipts);
            response.child_transaction_receipts =
                children.map(|it| encode::receipt(it, rate)).collect();
        }
        Some(None) => {
            let status = Status::Unknown.into();
            response.receipt = Some(proto::TransactionReceipt { status, ..Default::default() });
        }
        None => {}
    }
    response
}

fn record(
    network: &Network,
    query: &proto::TransactionGetRecordQuery,
) -> proto::TransactionGetRecordResponse {
    let unseen = Status::RecordNotFound;
    let read = || look_up(network, query.transaction_id.as_ref(), unseen)?.ok_or(unseen);
    let (header, found) = respond(network, query.header.as_ref(), fees::QUERY, read);
    let mut response = proto::TransactionGetRecordResponse { header, ..Default::default() };
    if let Some((record, children)) = found {
        let rate = rate(network);
        response.transaction_record = Some(encode::record(&record, rate));
        let children = children.iter().filter(|_| query.include_child_records);
        response.child_transaction_records = children.map(|it| encode::record(it, rate)).collect();
    }
    response
}

fn live(state: &assay_chain::State, id: Option<AccountId>) -> Result<AccountId, Status> {
    let id = id.ok_or(Status::InvalidAccountId)?;
    state.usable_account(id).map(|_| id)
}

fn balance(
    network: &Network,
    query: &proto::CryptoGetAccountBalanceQuery,
) -> proto::CryptoGetAccountBalanceResponse {
    let read = |state: &assay_chain::State| {
        let id = match query.balance_source.as_ref().ok_or(Status::InvalidAccountId)? {
            BalanceSource::AccountId(id) => live(state, state.resolve(Some(id)))?,
            BalanceSource::ContractId(id) => {
                let id = state.resolve_contract(Some(id)).ok_or(Status::InvalidContractId)?;
                live(state, Some(id)).or(Err(Status::ContractDeleted))?
            }
        };
        Ok(encode::balance(state, id))
    };
    // Testnet retired this query by leaving it no throttle capacity.
    let read = || {
        if network.testnet_limits {
            Err(Status::Busy)
        } else {
            network.with_chain(|chain| read(chain.state()))
        }
    };
    let (header, found) = respond(network, query.header.as_ref(), 0, read);
    proto::CryptoGetAccountBalanceResponse { header, ..found.unwrap_or_default() }
}

fn info(network: &Network, query: &proto::CryptoGetInfoQuery) -> proto::CryptoGetInfoResponse {
    let read = |state: &assay_chain::State| {
        let id = live(state, state.resolve(query.account_id.as_ref()))?;
        Ok(encode::account_info(state, id, state.usable_account(id)?))
    };
    let read = || network.with_chain(|chain| read(chain.state()));
    let (header, account_info) = respond(network, query.header.as_ref(), fees::QUERY, read);
    proto::CryptoGetInfoResponse { header, account_info }
}

fn contract_info(
    network: &Network,
    query: &proto::ContractGetInfoQuery,
) -> proto::ContractGetInfoResponse {
    let read = |state: &assay_chain::State| {
        let id = state.resolve_contract(query.contract_id.as_ref());
        id.and_then(|id| Some(encode::contract_info(state, id, state.account(id)?)))
            .ok_or(Status::InvalidContractId)
    };
    let read = || network.with_chain(|chain| read(chain.state()));
    let (header, contract_info) = respond(network, query.header.as_ref(), fees::QUERY, read);
    proto::ContractGetInfoResponse { header, contract_info }
}
