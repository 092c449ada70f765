//! HAPI queries: what each costs, who pays, and what it finds.

use std::time::Duration;

use assay_chain::fees::{self, Tinycents};
use assay_chain::{Chain, Index, MAX_GAS, NODE, Record, Refusal, Simulation, State, intrinsic_gas};
use assay_ledger::proto::crypto_get_account_balance_query::BalanceSource;
use assay_ledger::proto::query::Query;
use assay_ledger::proto::response::Response;
use assay_ledger::proto::{QueryHeader, ResponseHeader, ResponseType};
use assay_ledger::{AccountId, Address, Hbar, NftId, Status, Timestamp, TransactionId, proto};

use super::{check_keys, envelope, info, record};
use crate::caller::Caller;
use crate::grpc::CallError;
use crate::network::Network;
use crate::{Lapse, Signing};

/// How far back `getAccountRecords` looks.
const RECORD_LIFETIME: Duration = Duration::from_secs(180);
const MAX_ACCOUNT_RECORDS: usize = 100;

/// Each row gives a query, its reply, its price, and how the chain answers it. The header is filled in here.
macro_rules! queries {
    ($network:expr, $caller:expr, $query:expr, $asked:ident, $chain:ident;
        $($kind:ident => $variant:ident($reply:ident), $price:expr, $read:expr;)*
    ) => {
        match $query {
            Query::ContractCallLocal(query) => Response::ContractCallLocal(call_local($network, $caller, query)),
            $(Query::$kind($asked) => {
                let read = |#[allow(unused_variables)] $chain: &Chain| -> Result<proto::$reply, Status> { $read };
                let (header, found) = respond($network, $caller, $asked.header.as_ref(), $price, read);
                let mut reply = found.unwrap_or_default();
                reply.header = header;
                Response::$variant(reply)
            })*
        }
    };
}

pub(super) fn answer(
    network: &Network,
    caller: Caller,
    query: proto::Query,
) -> Result<proto::Response, CallError> {
    const FREE: Tinycents = 0;
    const PAID: Tinycents = fees::QUERY;
    const UNSUPPORTED: Status = Status::NotSupported;
    let file_price = |id| {
        fees::file_query(
            network.with_chain(|chain| chain.state().file(id).map_or(0, |it| it.1.contents.len())),
        )
    };
    let code_price = |id| {
        fees::bytecode_query(
            network
                .with_chain(|chain| bytecode(chain.state(), id).map_or(0, |it| it.bytecode.len())),
        )
    };
    let waiting = |id: &Option<proto::TransactionId>| {
        id.as_ref().and_then(TransactionId::from_proto).is_some_and(|id| network.is_waiting(id))
    };
    let query = query.query.ok_or(CallError::UnknownQuery)?;
    // Read before the chain is, so that a transaction which is handled in between is not missed by both.
    let is_waiting =
        matches!(&query, Query::TransactionGetReceipt(query) if waiting(&query.transaction_id));

    if let Query::CryptogetAccountBalance(query) = &query
        // An SDK pings a node by asking for its balance.
        && query.balance_source != Some(BalanceSource::AccountId(NODE.to_proto()))
    {
        network
            .permit(caller, Lapse::BalanceQuery)
            .map_err(|lapse| CallError::Refused(lapse.to_string()))?;
    }

    let response = queries! { network, caller, query, q, chain;
        TransactionGetReceipt => TransactionGetReceipt(TransactionGetReceiptResponse), FREE, receipt(chain, &q, is_waiting);
        TransactionGetRecord => TransactionGetRecord(TransactionGetRecordResponse), PAID, full_record(chain, &q);
        CryptogetAccountBalance => CryptogetAccountBalance(CryptoGetAccountBalanceResponse), FREE, balance(chain.state(), &q, network.testnet_limits);
        CryptoGetAccountRecords => CryptoGetAccountRecords(CryptoGetAccountRecordsResponse), PAID, account_records(chain, &q);
        CryptoGetInfo => CryptoGetInfo(CryptoGetInfoResponse), PAID, info::account(chain.state(), live(chain.state(), &q.account_id)?);
        AccountDetails => AccountDetails(GetAccountDetailsResponse), PAID, info::account_details(chain.state(), live(chain.state(), &q.account_id)?);
        ContractGetInfo => ContractGetInfo(ContractGetInfoResponse), PAID, info::contract(chain.state(), q.contract_id.as_ref());
        TokenGetInfo => TokenGetInfo(TokenGetInfoResponse), PAID, chain.state().existing_token(q.token.as_ref()).map(info::token);
        TokenGetNftInfo => TokenGetNftInfo(TokenGetNftInfoResponse), PAID, info::nft(chain.state(), nft_id(q.nft_id)?);
        ConsensusGetTopicInfo => ConsensusGetTopicInfo(ConsensusGetTopicInfoResponse), PAID, chain.state().live_topic(q.topic_id.as_ref()).map(info::topic);
        ScheduleGetInfo => ScheduleGetInfo(ScheduleGetInfoResponse), PAID, chain.state().current_schedule(q.schedule_id.as_ref()).map(info::schedule);
        FileGetInfo => FileGetInfo(FileGetInfoResponse), PAID, chain.state().file(q.file_id.as_ref()).map(info::file);
        FileGetContents => FileGetContents(FileGetContentsResponse), file_price(q.file_id.as_ref()), chain.state().file(q.file_id.as_ref()).map(info::file_contents);
        NetworkGetVersionInfo => NetworkGetVersionInfo(NetworkGetVersionInfoResponse), PAID, Ok(info::version());
        ContractGetBytecode => ContractGetBytecodeResponse(ContractGetBytecodeResponse), code_price(q.contract_id.as_ref()), bytecode(chain.state(), q.contract_id.as_ref());
        ContractGetRecords => ContractGetRecordsResponse(ContractGetRecordsResponse), FREE, Err(UNSUPPORTED);
        GetByKey => GetByKey(GetByKeyResponse), FREE, Err(UNSUPPORTED);
        GetBySolidityId => GetBySolidityId(GetBySolidityIdResponse), FREE, Err(UNSUPPORTED);
        CryptoGetLiveHash => CryptoGetLiveHash(CryptoGetLiveHashResponse), FREE, Err(UNSUPPORTED);
        CryptoGetProxyStakers => CryptoGetProxyStakers(CryptoGetStakersResponse), FREE, Err(UNSUPPORTED);
        TransactionGetFastRecord => TransactionGetFastRecord(TransactionGetFastRecordResponse), FREE, Err(UNSUPPORTED);
        TokenGetAccountNftInfos => TokenGetAccountNftInfos(TokenGetAccountNftInfosResponse), FREE, Err(UNSUPPORTED);
        TokenGetNftInfos => TokenGetNftInfos(TokenGetNftInfosResponse), FREE, Err(UNSUPPORTED);
        NetworkGetExecutionTime => NetworkGetExecutionTime(NetworkGetExecutionTimeResponse), FREE, Err(UNSUPPORTED);
    };
    Ok(proto::Response { response: Some(response) })
}

/// The reply's header and, unless the query was refused or only asked its cost, what `read` found.
///
/// As on a real node, the answer is that of the moment before the payment reaches consensus.
fn respond<T>(
    network: &Network,
    caller: Caller,
    asked: Option<&QueryHeader>,
    price: Tinycents,
    read: impl FnOnce(&Chain) -> Result<T, Status>,
) -> (Option<ResponseHeader>, Option<T>) {
    let (cost, found) =
        network.with_chain(|chain| (chain.state().rate.convert(price), read(chain)));
    let answer = || match asked.map_or(ResponseType::AnswerOnly, QueryHeader::response_type) {
        ResponseType::CostAnswer => found.map(|_| (cost, None)).map_err(Refusal::from),
        ResponseType::AnswerOnly => {
            if price > 0 {
                let payment = asked.and_then(|header| header.payment.as_ref());
                let payment =
                    envelope::open(payment.ok_or(Status::InsufficientTxFee)?, network.signing)?;
                check_keys(network, caller, &payment).or(Err(Status::InvalidSignature))?;
                network.submit(payment, Some(cost))?;
            }
            Ok((Hbar::ZERO, Some(found?)))
        }
        _ => Err(Status::NotSupported.into()),
    };
    let (Refusal { status, cost }, found) = match answer() {
        Ok((cost, found)) => (Refusal { status: Status::Ok, cost }, found),
        Err(refusal) => (refusal, None),
    };
    let header = ResponseHeader {
        node_transaction_precheck_code: status.into(),
        response_type: asked.map_or(0, |header| header.response_type),
        cost: cost.0.unsigned_abs(),
        state_proof: Vec::new(),
    };
    (Some(header), found)
}

/// The call runs only once it is paid for, and on a copy of the chain, so that it holds up nobody.
fn call_local(
    network: &Network,
    caller: Caller,
    query: proto::ContractCallLocalQuery,
) -> proto::ContractCallLocalResponse {
    let gas = query.gas.unsigned_abs();
    let admit = |chain: &Chain| {
        let (state, to) =
            (chain.state(), query.contract_id.as_ref().and_then(Address::of_contract));
        let is_callable = |to: &Address| {
            state.resolve_contract(query.contract_id.as_ref()).is_some()
                || state.token_at((*to).into()).is_some()
        };
        match gas {
            _ if query.gas < 0 => Err(Status::ContractNegativeGas),
            _ if gas > MAX_GAS => Err(Status::MaxGasLimitExceeded),
            _ if gas < intrinsic_gas(&query.function_parameters, false) => {
                Err(Status::InsufficientGas)
            }
            _ => Ok((chain.clone(), to.filter(is_callable).ok_or(Status::InvalidContractId)?)),
        }
    };
    let (mut header, admitted) =
        respond(network, caller, query.header.as_ref(), fees::call_query(gas), admit);
    let function_result = admitted.map(|(chain, to)| {
        let payer = || {
            Some(
                envelope::open(query.header.as_ref()?.payment.as_ref()?, Signing::Assumed)
                    .ok()?
                    .id()
                    .payer,
            )
        };
        let sender =
            chain.state().resolve(query.sender_id.as_ref()).or_else(payer).unwrap_or_default();
        let simulation = Simulation {
            from: chain.state().address_of(sender),
            to: Some(to.into()),
            data: query.function_parameters.clone().into(),
            gas: Some(gas),
            is_static: true,
            ..Simulation::default()
        };
        let result = chain.pending(Timestamp::now()).call(&simulation).result;
        if let Some(header) = header.as_mut().filter(|_| result.status != Status::Success) {
            header.node_transaction_precheck_code = result.status.into();
        }
        record::function_result(&result)
    });
    proto::ContractCallLocalResponse { header, function_result }
}

fn bytecode(
    state: &State,
    id: Option<&proto::ContractId>,
) -> Result<proto::ContractGetBytecodeResponse, Status> {
    let address = id.and_then(Address::of_contract).ok_or(Status::InvalidContractId)?.into();
    match state.resolve_contract(id) {
        Some(contract) => {
            state.usable_account(contract).map(drop).or(Err(Status::ContractDeleted))?
        }
        None => state.token_at(address).map(drop).ok_or(Status::InvalidContractId)?,
    }
    let bytecode = state.code_at(state.preferred_address(address)).original_bytes().into();
    Ok(proto::ContractGetBytecodeResponse { header: None, bytecode })
}

/// The records that a transaction id names.
struct Family<'a> {
    own: &'a Record,
    duplicates: Vec<&'a Record>,
    children: Vec<&'a Record>,
}

fn family<'a>(
    chain: &'a Chain,
    wire: &Option<proto::TransactionId>,
    unseen: Status,
) -> Result<Family<'a>, Status> {
    let (wire, id) = wire
        .as_ref()
        .and_then(|wire| Some((wire, TransactionId::from_proto(wire)?)))
        .ok_or(Status::InvalidTransactionId)?;
    let all =
        chain.history().family(id).filter(|record| record.schedule_ref.is_some() == wire.scheduled);
    let (same, others): (Vec<_>, Vec<_>) =
        all.partition(|record| record.nonce as i32 == wire.nonce);
    let (&own, duplicates) = same.split_first().ok_or(unseen)?;
    let children = match wire.nonce {
        0 => others,
        _ => others.into_iter().filter(|record| record.parent == Some(own.consensus)).collect(),
    };
    Ok(Family { own, duplicates: duplicates.to_vec(), children })
}

fn receipt(
    chain: &Chain,
    query: &proto::TransactionGetReceiptQuery,
    is_waiting: bool,
) -> Result<proto::TransactionGetReceiptResponse, Status> {
    let found = match family(chain, &query.transaction_id, Status::ReceiptNotFound) {
        Err(Status::ReceiptNotFound) if is_waiting => {
            let receipt = Some(proto::TransactionReceipt {
                status: Status::Unknown.into(),
                ..Default::default()
            });
            return Ok(proto::TransactionGetReceiptResponse { receipt, ..Default::default() });
        }
        found => found?,
    };
    let encode = |record: &Record| record::receipt(record, chain.state().rate);
    Ok(proto::TransactionGetReceiptResponse {
        header: None,
        receipt: Some(encode(found.own)),
        duplicate_transaction_receipts: found
            .duplicates
            .into_iter()
            .filter(|_| query.include_duplicates)
            .map(encode)
            .collect(),
        child_transaction_receipts: found
            .children
            .into_iter()
            .filter(|_| query.include_child_receipts)
            .map(encode)
            .collect(),
    })
}

fn full_record(
    chain: &Chain,
    query: &proto::TransactionGetRecordQuery,
) -> Result<proto::TransactionGetRecordResponse, Status> {
    let found = family(chain, &query.transaction_id, Status::RecordNotFound)?;
    let encode = |record: &Record| record::record(record, chain.state().rate);
    Ok(proto::TransactionGetRecordResponse {
        header: None,
        transaction_record: Some(encode(found.own)),
        duplicate_transaction_records: found
            .duplicates
            .into_iter()
            .filter(|_| query.include_duplicates)
            .map(encode)
            .collect(),
        child_transaction_records: found
            .children
            .into_iter()
            .filter(|_| query.include_child_records)
            .map(encode)
            .collect(),
    })
}

fn account_records(
    chain: &Chain,
    query: &proto::CryptoGetAccountRecordsQuery,
) -> Result<proto::CryptoGetAccountRecordsResponse, Status> {
    let id = live(chain.state(), &query.account_id)?;
    let recent = chain.time(Timestamp::now()) - RECORD_LIFETIME..=Timestamp(u64::MAX);
    let paid =
        chain.history().indexed(Index::Account(id), recent).filter(|record| record.payer == id);
    let records =
        paid.take(MAX_ACCOUNT_RECORDS).map(|it| record::record(it, chain.state().rate)).collect();
    Ok(proto::CryptoGetAccountRecordsResponse {
        header: None,
        account_id: Some(id.to_proto()),
        records,
    })
}

fn balance(
    state: &State,
    query: &proto::CryptoGetAccountBalanceQuery,
    is_retired: bool,
) -> Result<proto::CryptoGetAccountBalanceResponse, Status> {
    let id = match query.balance_source.as_ref().ok_or(Status::InvalidAccountId)? {
        // Testnet retired this query by leaving it no throttle capacity.
        _ if is_retired => return Err(Status::Busy),
        BalanceSource::AccountId(id) => live(state, &Some(id.clone()))?,
        BalanceSource::ContractId(id) => {
            let id = state.resolve_contract(Some(id)).ok_or(Status::InvalidContractId)?;
            state.usable_account(id).map(|_| id).or(Err(Status::ContractDeleted))?
        }
    };
    Ok(info::balance(state, id))
}

fn live(state: &State, id: &Option<proto::AccountId>) -> Result<AccountId, Status> {
    let id = state.resolve(id.as_ref()).ok_or(Status::InvalidAccountId)?;
    state.usable_account(id).map(|_| id)
}

fn nft_id(id: Option<proto::NftId>) -> Result<NftId, Status> {
    let id = NftId::from_proto(&id.ok_or(Status::InvalidNftId)?).ok_or(Status::InvalidTokenId)?;
    Some(id).filter(|id| id.serial > 0).ok_or(Status::InvalidTokenNftSerialNumber)
}
