//! The chain's records as HAPI receipts and records.

use assay_chain::{ContractResult, Entropy, Log, Record, bloom, system_files};
use assay_ledger::proto::transaction_record::Body;
use assay_ledger::{AccountId, Asset, ContractId, ExchangeRate, Status, TokenId, proto};

pub(super) fn receipt(record: &Record, rate: ExchangeRate) -> proto::TransactionReceipt {
    let entry = record.message.as_ref().map(|message| &message.entry);
    proto::TransactionReceipt {
        status: record.status.into(),
        account_id: record.receipt.account.map(AccountId::to_proto),
        contract_id: record.receipt.contract.map(|id| id.to_proto()),
        file_id: record.receipt.file.map(|id| id.to_proto()),
        token_id: record.receipt.token.map(TokenId::to_proto),
        topic_id: record.receipt.topic.map(|id| id.to_proto()),
        topic_sequence_number: entry.map_or(0, |entry| entry.sequence),
        topic_running_hash: entry.map(|entry| entry.running_hash.to_vec()).unwrap_or_default(),
        topic_running_hash_version: entry.map_or(0, |_| crate::RUNNING_HASH_VERSION),
        schedule_id: record.receipt.schedule.map(|id| id.to_proto()),
        scheduled_transaction_id: record.scheduled_id.map(|id| proto::TransactionId {
            scheduled: true,
            nonce: record.scheduled_nonce.map_or(0, |nonce| nonce.get() as i32),
            ..id.to_proto()
        }),
        new_total_supply: record.total_supply.unsigned_abs(),
        serial_numbers: record
            .nft_moves
            .iter()
            .filter(|it| it.from.is_none())
            .map(|it| it.nft.serial)
            .collect(),
        exchange_rate: Some(system_files::rate_set(rate)),
        ..Default::default()
    }
}

pub(super) fn record(record: &Record, rate: ExchangeRate) -> proto::TransactionRecord {
    let (nonce, scheduled) = (record.nonce as i32, record.schedule_ref.is_some());
    let result = record.contract_result.as_deref();
    let association = |(account, token): &(AccountId, TokenId)| proto::TokenAssociation {
        token_id: Some(token.to_proto()),
        account_id: Some(account.to_proto()),
    };
    let pending = record.pending_airdrops.iter().map(|(id, amount)| proto::PendingAirdropRecord {
        pending_airdrop_id: Some(id.to_proto()),
        pending_airdrop_value: id
            .serial
            .is_none()
            .then(|| proto::PendingAirdropValue { amount: amount.unsigned_abs() }),
    });
    let assessed = record.assessed_fees.iter().map(|fee| proto::AssessedCustomFee {
        amount: fee.amount,
        token_id: fee.token.map(TokenId::to_proto),
        fee_collector_account_id: Some(fee.collector.to_proto()),
        effective_payer_account_id: fee.payers.iter().map(|payer| payer.to_proto()).collect(),
    });
    proto::TransactionRecord {
        receipt: Some(receipt(record, rate)),
        transaction_hash: record.hash.to_vec(),
        consensus_timestamp: Some(record.consensus.to_proto()),
        parent_consensus_timestamp: record.parent.map(|time| time.to_proto()),
        transaction_id: Some(proto::TransactionId { nonce, scheduled, ..record.id.to_proto() }),
        schedule_ref: record.schedule_ref.map(|id| id.to_proto()),
        memo: record.memo.clone(),
        transaction_fee: record.fee.0.unsigned_abs(),
        high_volume_pricing_multiplier: record.high_volume_multiplier.unwrap_or(0)
            * crate::MULTIPLIER_SCALE,
        transfer_list: Some(proto::TransferList { account_amounts: amounts(record, Asset::Hbar) }),
        token_transfer_lists: token_lists(record),
        assessed_custom_fees: assessed.collect(),
        automatic_token_associations: record
            .automatic_associations
            .iter()
            .map(association)
            .collect(),
        new_pending_airdrops: pending.collect(),
        evm_address: record.evm_address.map(|address| address.0.to_vec()).unwrap_or_default(),
        entropy: record.entropy.as_ref().map(|entropy| match entropy {
            Entropy::Bytes(bytes) => proto::transaction_record::Entropy::PrngBytes(bytes.to_vec()),
            Entropy::Number(number) => proto::transaction_record::Entropy::PrngNumber(*number),
        }),
        ethereum_hash: result
            .and_then(|it| Some(it.ethereum.as_ref()?.hash.to_vec()))
            .unwrap_or_default(),
        body: result.map(|result| match result.is_creation {
            true => Body::ContractCreateResult(function_result(result)),
            false => Body::ContractCallResult(function_result(result)),
        }),
        ..Default::default()
    }
}

fn amounts(record: &Record, asset: Asset) -> Vec<proto::AccountAmount> {
    let amounts =
        record.movements.iter().filter(|it| it.asset == asset).map(|it| proto::AccountAmount {
            account_id: Some(it.account.to_proto()),
            amount: it.amount,
            is_approval: record.approvals.contains(&(asset, it.account)),
            hook_call: None,
        });
    amounts.collect()
}

fn token_lists(record: &Record) -> Vec<proto::TokenTransferList> {
    let fungible = record
        .movements
        .iter()
        .filter_map(|it| if let Asset::Token(token) = it.asset { Some(token) } else { None });
    let tokens: std::collections::BTreeSet<_> =
        fungible.chain(record.nft_moves.iter().map(|it| it.nft.token)).collect();
    let list = |token: TokenId| {
        let nfts = record.nft_moves.iter().filter(|it| it.nft.token == token).map(|it| {
            proto::NftTransfer {
                sender_account_id: Some(it.from.unwrap_or_default().to_proto()),
                receiver_account_id: Some(it.to.unwrap_or_default().to_proto()),
                serial_number: it.nft.serial,
                is_approval: it.approved,
                ..Default::default()
            }
        });
        let transfers = amounts(record, Asset::Token(token));
        proto::TokenTransferList {
            token: Some(token.to_proto()),
            transfers,
            nft_transfers: nfts.collect(),
            expected_decimals: None,
        }
    };
    tokens.into_iter().map(list).collect()
}

#[expect(deprecated, reason = "nodes still list the contracts that a call created")]
pub(super) fn function_result(result: &ContractResult) -> proto::ContractFunctionResult {
    let log = |log: &Log| proto::ContractLoginfo {
        contract_id: Some(ContractId(log.emitter).to_proto()),
        bloom: bloom([log]).to_vec(),
        topic: log.topics.iter().map(|topic| topic.to_vec()).collect(),
        data: log.data.to_vec(),
    };
    let nonce = |(id, nonce): &(ContractId, u64)| proto::ContractNonceInfo {
        contract_id: Some(id.to_proto()),
        nonce: *nonce as i64,
    };
    let succeeded = result.status == Status::Success;
    let mut encoded = proto::ContractFunctionResult {
        contract_id: result.contract.map(|number| ContractId(number).to_proto()),
        contract_call_result: if succeeded { result.output.to_vec() } else { Vec::new() },
        error_message: result.error_message().unwrap_or_default(),
        bloom: bloom(&result.logs).to_vec(),
        gas_used: result.gas_used,
        log_info: result.logs.iter().map(log).collect(),
        created_contract_i_ds: result.created.iter().map(|id| id.to_proto()).collect(),
        evm_address: (result.is_creation && succeeded).then(|| result.to.to_vec()),
        contract_nonces: result.nonces.iter().map(nonce).collect(),
        ..Default::default()
    };
    // A HAPI call's own body says these, and an Ethereum transaction's hides them.
    if let Some(signed) = result.ethereum.as_ref().and_then(|signed| signed.decode()) {
        (encoded.gas, encoded.amount) = (result.gas_limit as i64, result.value.0);
        encoded.function_parameters = result.input.to_vec();
        encoded.sender_id = Some(result.sender.to_proto());
        encoded.signer_nonce = result
            .ran()
            .then(|| (alloy_consensus::Transaction::nonce(&signed) as i64).saturating_add(1));
    }
    encoded
}
