//! The chain's records and accounts as HAPI messages.

use assay_chain::state::{ALL, Account, Relation, Token};
use assay_chain::{ContractResult, Record, State};
use assay_ledger::proto::contract_get_info_response::ContractInfo;
use assay_ledger::proto::crypto_get_info_response::AccountInfo;
use assay_ledger::proto::pending_airdrop_id::TokenReference;
use assay_ledger::proto::transaction_record::Body;
use assay_ledger::proto::{TokenFreezeStatus, TokenKycStatus};
use assay_ledger::{AccountId, Asset, ContractId, ExchangeRate, Movement, Status, TokenId, proto};

/// Local networks share testnet's ledger id.
const LEDGER_ID: u8 = 1;
/// A node lists no more of an account's tokens than this.
const MAX_LISTED_TOKENS: usize = 1000;
/// 2100-01-01: the local rate does not change.
pub(crate) const RATE_EXPIRY_SECONDS: i64 = 4_102_444_800;

pub(super) fn receipt(record: &Record, rate: ExchangeRate) -> proto::TransactionReceipt {
    let rate = Some(proto::ExchangeRate {
        hbar_equiv: rate.hbar as i32,
        cent_equiv: rate.cents as i32,
        expiration_time: Some(proto::TimestampSeconds { seconds: RATE_EXPIRY_SECONDS }),
    });
    let message = record.message.as_deref();
    proto::TransactionReceipt {
        status: record.status.into(),
        account_id: record.receipt.account.map(AccountId::to_proto),
        contract_id: record.receipt.contract.map(|id| id.to_proto()),
        token_id: record.receipt.token.map(TokenId::to_proto),
        topic_id: record.receipt.topic.map(|id| id.to_proto()),
        topic_sequence_number: message.map_or(0, |message| message.entry.sequence),
        topic_running_hash: message
            .map(|message| message.running_hash.to_vec())
            .unwrap_or_default(),
        topic_running_hash_version: message.map_or(0, |_| 3),
        exchange_rate: Some(proto::ExchangeRateSet { current_rate: rate, next_rate: rate }),
        ..Default::default()
    }
}

pub(super) fn record(record: &Record, rate: ExchangeRate) -> proto::TransactionRecord {
    let mut encoded = proto::TransactionRecord {
        receipt: Some(receipt(record, rate)),
        transaction_hash: record.hash.to_vec(),
        consensus_timestamp: Some(record.consensus.to_proto()),
        transaction_id: Some(proto::TransactionId {
            nonce: record.nonce as i32,
            ..record.id.to_proto()
        }),
        memo: record.memo.clone(),
        transaction_fee: record.fee.0.unsigned_abs(),
        transfer_list: Some(proto::TransferList::default()),
        body: record.contract_result.as_ref().map(|result| contract_result(record, result)),
        ..Default::default()
    };
    for movements in record.movements.chunk_by(|a, b| a.asset == b.asset) {
        let account_amounts = movements.iter().map(account_amount).collect();
        match movements[0].asset {
            Asset::Hbar => encoded.transfer_list = Some(proto::TransferList { account_amounts }),
            Asset::Token(token) => encoded.token_transfer_lists.push(proto::TokenTransferList {
                token: Some(token.to_proto()),
                transfers: account_amounts,
                ..Default::default()
            }),
        }
    }
    for (account, token) in &record.automatic_associations {
        let (account_id, token_id) = (Some(account.to_proto()), Some(token.to_proto()));
        encoded.automatic_token_associations.push(proto::TokenAssociation { token_id, account_id });
    }
    for (id, amount) in &record.pending_airdrops {
        encoded.new_pending_airdrops.push(proto::PendingAirdropRecord {
            pending_airdrop_id: Some(proto::PendingAirdropId {
                sender_id: Some(id.sender.to_proto()),
                receiver_id: Some(id.receiver.to_proto()),
                token_reference: Some(TokenReference::FungibleTokenType(id.token.to_proto())),
            }),
            pending_airdrop_value: Some(proto::PendingAirdropValue {
                amount: amount.unsigned_abs(),
            }),
        });
    }
    encoded
}

fn account_amount(movement: &Movement) -> proto::AccountAmount {
    let account_id = Some(movement.account.to_proto());
    proto::AccountAmount { account_id, amount: movement.amount, ..Default::default() }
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

fn holdings(state: &State, id: AccountId) -> impl Iterator<Item = (TokenId, &Token, &Relation)> {
    let relations = state.relations_of(id, ALL).take(MAX_LISTED_TOKENS);
    relations.filter_map(|(token, relation)| Some((token, state.token(token)?, relation)))
}

#[expect(deprecated, reason = "SDKs still read token balances from this reply")]
pub(super) fn balance(state: &State, id: AccountId) -> proto::CryptoGetAccountBalanceResponse {
    let token_balances = holdings(state, id).map(|(id, token, relation)| proto::TokenBalance {
        token_id: Some(id.to_proto()),
        balance: relation.balance.unsigned_abs(),
        decimals: token.decimals,
    });
    proto::CryptoGetAccountBalanceResponse {
        header: None,
        account_id: Some(id.to_proto()),
        balance: state.balance(id).0.unsigned_abs(),
        token_balances: token_balances.collect(),
    }
}

#[expect(deprecated, reason = "SDKs still read token relationships from this reply")]
pub(super) fn account_info(state: &State, id: AccountId, account: &Account) -> AccountInfo {
    let relationships = holdings(state, id).map(|(id, token, relation)| proto::TokenRelationship {
        token_id: Some(id.to_proto()),
        symbol: token.symbol.clone(),
        balance: relation.balance.unsigned_abs(),
        kyc_status: match (&token.keys.kyc, relation.kyc_granted) {
            (None, _) => TokenKycStatus::KycNotApplicable,
            (_, true) => TokenKycStatus::Granted,
            (_, false) => TokenKycStatus::Revoked,
        } as i32,
        freeze_status: match (&token.keys.freeze, relation.frozen) {
            (None, _) => TokenFreezeStatus::FreezeNotApplicable,
            (_, true) => TokenFreezeStatus::Frozen,
            (_, false) => TokenFreezeStatus::Unfrozen,
        } as i32,
        decimals: token.decimals,
        automatic_association: relation.automatic,
    });
    let no_key = || proto::Key { key: Some(proto::key::Key::KeyList(proto::KeyList::default())) };
    AccountInfo {
        account_id: Some(id.to_proto()),
        contract_account_id: hex::encode(account.evm_address(id).0),
        key: Some(account.key.as_deref().cloned().unwrap_or_else(no_key)),
        balance: account.balance.0.unsigned_abs(),
        receiver_sig_required: account.receiver_sig_required,
        expiration_time: Some((account.created + account.auto_renew_period).to_proto()),
        auto_renew_period: Some(proto::Duration {
            seconds: account.auto_renew_period.as_secs() as i64,
        }),
        token_relationships: relationships.collect(),
        memo: account.memo.to_string(),
        max_automatic_token_associations: account.max_auto_associations,
        alias: account.alias.map(|alias| alias.to_bytes()).unwrap_or_default(),
        ledger_id: vec![LEDGER_ID],
        ethereum_nonce: account.nonce as i64,
        staking_info: Some(proto::StakingInfo {
            decline_reward: account.decline_reward,
            ..Default::default()
        }),
        ..Default::default()
    }
}

#[expect(deprecated, reason = "SDKs still read token relationships from this reply")]
pub(super) fn contract_info(state: &State, id: AccountId, account: &Account) -> ContractInfo {
    let info = account_info(state, id, account);
    ContractInfo {
        contract_id: Some(ContractId(id.0).to_proto()),
        account_id: info.account_id,
        contract_account_id: info.contract_account_id,
        admin_key: info.key,
        expiration_time: info.expiration_time,
        auto_renew_period: info.auto_renew_period,
        storage: state.contract(id).map_or(0, |contract| contract.storage.len() as i64 * 64),
        memo: info.memo,
        balance: info.balance,
        deleted: account.deleted,
        token_relationships: info.token_relationships,
        ledger_id: info.ledger_id,
        auto_renew_account_id: None,
        max_automatic_token_associations: info.max_automatic_token_associations,
        staking_info: info.staking_info,
    }
}
