//! The table of methods, with the answers that need only a line.

use std::sync::Arc;

use alloy_eips::BlockNumberOrTag;
use alloy_primitives::{B256, Bytes, U64, U256, keccak256};
use assay_chain::{Chain, is_system_contract, to_weibar};
use assay_ledger::locked;
use serde_json::{Value, json};

use super::error::{Error, NO_SUCH_METHOD, REFUSED};
use super::params::{Params, block_number};
use super::{
    Answer, Client, Relay, access, blocks, calls, controls, filters, logs, ok, send, trace,
};

/// Hardhat's network helpers use the controls only on a client whose name starts as theirs do.
const CLIENT: &str = concat!("anvil-compatible assay relay/", env!("CARGO_PKG_VERSION"));
/// The methods that the relay knows and refuses.
const UNSUPPORTED: &str = "eth_blobBaseFee eth_coinbase eth_createAccessList eth_getProof eth_getWork \
    eth_newPendingTransactionFilter eth_protocolVersion eth_sign eth_signTransaction eth_simulateV1 \
    eth_submitHashrate net_peerCount";
const MAX_FEE_HISTORY: u64 = 10;
const MAX_PERCENTILES: usize = 100;
/// What the relay gives as a system contract's code: an invalid instruction.
const SYSTEM_CODE: &[u8] = &[0xfe];

/// Whether the size of its reply depends on what contracts have logged or returned.
pub(super) fn may_have_large_reply(method: &str) -> bool {
    method.starts_with("debug_trace")
        || matches!(
            method,
            "eth_call"
                | "eth_getLogs"
                | "eth_getFilterLogs"
                | "eth_getFilterChanges"
                | "eth_getBlockReceipts"
                | "eth_getTransactionReceipt"
        )
}

pub(super) async fn call(
    relay: &Arc<Relay>,
    method: &str,
    params: Params,
    client: Client<'_>,
) -> Answer {
    access::check_method(&relay.network, client.caller, method)?;
    let socket = client.socket.map(|socket| &socket.subscriptions);
    let slow: fn(&Relay, &Params) -> Answer = match (method, socket) {
        ("eth_sendRawTransaction", _) => return send::raw(relay, client.caller, &params).await,
        ("eth_sendTransaction", _) => return send::unsigned(relay, &params).await,
        ("eth_subscribe", Some(socket)) => return locked(socket).add(relay, &params),
        ("eth_unsubscribe", Some(socket)) => return locked(socket).remove(&params),
        ("eth_subscribe" | "eth_unsubscribe", None) => {
            return Err(Error::new(NO_SUCH_METHOD, "Subscriptions need a WebSocket"));
        }
        ("eth_call", _) => calls::call,
        ("eth_estimateGas", _) => calls::estimate,
        ("eth_getLogs", _) => logs::get,
        ("eth_getFilterLogs", _) => filters::all_logs,
        ("eth_getFilterChanges", _) => filters::changes,
        ("debug_traceTransaction", _) => trace::transaction,
        ("debug_traceBlockByNumber" | "debug_traceBlockByHash", _) => trace::block,
        _ => return quick(relay, method, &params),
    };
    let own = relay.clone();
    relay.pacer.run(move || slow(&own, &params)).await
}

fn quick(relay: &Relay, method: &str, params: &Params) -> Answer {
    let chain = &relay.network.mirror_view().0;
    let state = chain.state();
    match method {
        "eth_chainId" => ok(U64::from(state.chain_id)),
        "net_version" => ok(state.chain_id.to_string()),
        "web3_clientVersion" => ok(CLIENT),
        "web3_sha3" => ok(keccak256(params.get::<Bytes>(0)?)),
        "net_listening" => ok(true),
        "eth_mining" | "eth_syncing" | "eth_submitWork" => ok(false),
        "eth_accounts" if relay.network.is_watched => ok([0; 0]),
        "eth_accounts" => ok(send::accounts(state)),
        "eth_blockNumber" => ok(U64::from(chain.history().head().number)),
        "eth_gasPrice" => ok(to_weibar(state.gas_price())),
        "eth_feeHistory" => fee_history(chain, params),
        "eth_hashrate"
        | "eth_maxPriorityFeePerGas"
        | "eth_getUncleCountByBlockHash"
        | "eth_getUncleCountByBlockNumber" => ok(U64::ZERO),
        "eth_getUncleByBlockHashAndIndex" | "eth_getUncleByBlockNumberAndIndex" => ok(Value::Null),

        "eth_getBalance" => {
            let state = params.moment(1, chain)?.state;
            ok(to_weibar(
                state.named_by(params.get(0)?).map(|id| state.balance(id)).unwrap_or_default(),
            ))
        }
        "eth_getTransactionCount"
            if params.optional(1).is_ok_and(|tag| tag == Some(BlockNumberOrTag::Pending)) =>
        {
            ok(U64::from(relay.network.next_nonce(params.get(0)?)))
        }
        "eth_getTransactionCount" => {
            ok(U64::from(params.moment(1, chain)?.state.nonce_at(params.get(0)?)))
        }
        "eth_getCode" if is_system_contract(params.get(0)?) => ok(Bytes::from_static(SYSTEM_CODE)),
        "eth_getCode" => {
            let state = params.moment(1, chain)?.state;
            ok(state.code_at(state.preferred_address(params.get(0)?)).original_bytes())
        }
        "eth_getStorageAt" => {
            let (state, key) = (params.moment(2, chain)?.state, params.get::<U256>(1)?);
            ok(B256::from(
                state.named_by(params.get(0)?).map_or(U256::ZERO, |id| state.storage(id, key)),
            ))
        }

        "eth_getBlockByHash" | "eth_getBlockByNumber" => blocks::block(chain, params),
        "eth_getBlockReceipts" => blocks::receipts(chain, params),
        "eth_getBlockTransactionCountByHash" | "eth_getBlockTransactionCountByNumber" => {
            blocks::count(chain, params)
        }
        "eth_getTransactionByBlockHashAndIndex" | "eth_getTransactionByBlockNumberAndIndex" => {
            blocks::transaction_at(chain, params)
        }
        "eth_getTransactionByHash" => {
            ok(blocks::with_hash(relay, chain, params)?.map(|it| blocks::transaction(chain, &it)))
        }
        "eth_getTransactionReceipt" => ok(blocks::with_hash(relay, chain, params)?
            .as_ref()
            .map(|it| blocks::receipt(chain, it))),

        "eth_newFilter" => filters::add(relay, Some(params.get(0)?)),
        "eth_newBlockFilter" => filters::add(relay, None),
        "eth_uninstallFilter" => filters::remove(relay, params),

        _ if UNSUPPORTED.split(' ').any(|name| name == method) => {
            Err(Error::new(NO_SUCH_METHOD, "Unsupported JSON-RPC method"))
        }
        _ => controls::call(relay, method, params),
    }
}

/// Gas has one price, and nobody is tipped.
fn fee_history(chain: &Chain, params: &Params) -> Answer {
    let (newest, head) = (block_number(chain, params.get(1)?), chain.history().head().number);
    if newest > head {
        return Err(Error::new(
            REFUSED,
            format_args!("Request beyond head block: requested {newest}, head {head}"),
        ));
    }
    let percentiles = params.optional::<Vec<f64>>(2)?.unwrap_or_default();
    if percentiles.len() > MAX_PERCENTILES
        || percentiles.iter().any(|it| !(0.0..=100.0).contains(it))
    {
        return Err(Error::parameter(
            2,
            format_args!("give at most {MAX_PERCENTILES} percentiles, from 0 to 100"),
        ));
    }
    let count = params.get::<U64>(0)?.to::<u64>().min(MAX_FEE_HISTORY).min(newest + 1);
    let mut history = json!({
        "oldestBlock": U64::from(newest + 1 - count),
        "baseFeePerGas": vec![to_weibar(chain.state().gas_price()); count as usize + 1],
        "gasUsedRatio": vec![0.5; count as usize],
    });
    if !percentiles.is_empty() {
        history["reward"] = json!(vec![vec![U64::ZERO; percentiles.len()]; count as usize]);
    }
    ok(history)
}
