//! The chain's records as HAPI receipts and records.

use assay_chain::{ContractResult, Record, system_files};
use assay_ledger::proto::transaction_record::Body;
use assay_ledger::{AccountId, Asset, ExchangeRate, Status, TokenId, proto};

/// A record gives its high-volume multiplier in thousandths.
const MULTIPLIER_SCALE: u64 = 1000;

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
        topic_running_hash_version: entry.map_or(0, |_| 3),
        schedule_id: record.receipt.schedule.map(|id| id.to_proto()),
        scheduled_transaction_id: record
            .scheduled_id
            .map(|id| proto::TransactionId { scheduled: true, ..id.to_proto() }),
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
            * MULTIPLIER_SCALE,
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
        entropy: record.entropy.as_deref().cloned(),
        body: record.contract_result.as_ref().map(|result| contract_result(record, result)),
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

fn contract_result(record: &Record, result: &ContractResult) -> Body {
    let mut encoded = proto::ContractFunctionResult {
        contract_id: record.receipt.contract.map(|id| id.to_proto()),
        gas_used: result.gas_used,
        ..Default::default()
    };
    match record.status {
        Status::Success => encoded.contract_call_result.clone_from(&result.output),
        Status::ContractRevertExecuted => {
            encoded.error_message = format!("0x{}", hex::encode(&result.output))
        }
        halted => halted.as_str_name().clone_into(&mut encoded.error_message),
    }
    for log in &result.logs {
        let contract = Some(proto::contract_id::Contract::EvmAddress(log.address.to_vec()));
        encoded.log_info.push(proto::ContractLoginfo {
            contract_id: Some(proto::ContractId { contract, ..Default::default() }),
            topic: log.topics().iter().map(|topic| topic.to_vec()).collect(),
            data: log.data.data.to_vec(),
            bloom: Vec::new(),
        });
    }
    match result.is_creation {
        true => Body::ContractCreateResult(encoded),
        false => Body::ContractCallResult(encoded),
    }
}
