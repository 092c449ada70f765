//! The chain's entities as the answers to HAPI's info queries.

use std::time::Duration;

use assay_chain::State;
use assay_chain::state::{ALL, File, Grant, Relation, Role, Schedule, Stake, Token, Topic};
use assay_ledger::proto::{
    TokenFreezeStatus, TokenKycStatus, TokenPauseStatus, TokenSupplyType, TokenType,
};
use assay_ledger::{
    AccountId, ContractId, FileId, NftId, ScheduleId, Status, TokenId, TopicId, proto,
};

use super::MINOR_VERSION;

/// Local networks share testnet's ledger id.
const LEDGER_ID: [u8; 1] = [1];
/// A node lists no more of an account's tokens than this.
const MAX_LISTED_TOKENS: usize = 1000;

fn period(period: Duration) -> Option<proto::Duration> {
    Some(proto::Duration { seconds: period.as_secs() as i64 })
}

/// Nodes keep expiries in whole seconds.
fn expiry(time: assay_ledger::Timestamp) -> Option<proto::Timestamp> {
    Some(proto::Timestamp { nanos: 0, ..time.to_proto() })
}

fn kyc_status(token: &Token, granted: bool) -> i32 {
    let status = if granted { TokenKycStatus::Granted } else { TokenKycStatus::Revoked };
    token.keys[Role::Kyc].as_ref().map_or(TokenKycStatus::KycNotApplicable, |_| status).into()
}

fn freeze_status(token: &Token, frozen: bool) -> i32 {
    let status = if frozen { TokenFreezeStatus::Frozen } else { TokenFreezeStatus::Unfrozen };
    token.keys[Role::Freeze]
        .as_ref()
        .map_or(TokenFreezeStatus::FreezeNotApplicable, |_| status)
        .into()
}

/// The newest association first.
fn holdings(state: &State, id: AccountId) -> impl Iterator<Item = (TokenId, &Token, &Relation)> {
    let mut relations: Vec<_> = state.relations_of(id, ALL).rev().take(MAX_LISTED_TOKENS).collect();
    relations.sort_by_key(|(_, relation)| std::cmp::Reverse(relation.created));
    relations
        .into_iter()
        .filter_map(|(token, relation)| Some((token, state.token(token)?, relation)))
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
fn account_info(
    state: &State,
    id: AccountId,
) -> Result<proto::crypto_get_info_response::AccountInfo, Status> {
    let account = state.account(id).ok_or(Status::InvalidAccountId)?;
    let relationships = holdings(state, id).map(|(id, token, relation)| proto::TokenRelationship {
        token_id: Some(id.to_proto()),
        symbol: token.symbol.clone(),
        balance: relation.balance.unsigned_abs(),
        kyc_status: kyc_status(token, relation.kyc_granted),
        freeze_status: freeze_status(token, relation.frozen),
        decimals: token.decimals,
        automatic_association: relation.automatic,
    });
    let staking = proto::StakingInfo {
        decline_reward: account.decline_reward,
        stake_period_start: account
            .stake
            .filter(|(stake, _)| matches!(stake, Stake::Node(_)))
            .and_then(|(_, since)| expiry(since)),
        pending_reward: 0,
        staked_to_me: state.staked_to(id).0,
        staked_id: account.stake.map(|(stake, _)| match stake {
            Stake::Account(target) => {
                proto::staking_info::StakedId::StakedAccountId(target.to_proto())
            }
            Stake::Node(node) => proto::staking_info::StakedId::StakedNodeId(node),
        }),
    };
    let no_key = || proto::Key { key: Some(proto::key::Key::KeyList(proto::KeyList::default())) };
    Ok(proto::crypto_get_info_response::AccountInfo {
        account_id: Some(id.to_proto()),
        contract_account_id: hex::encode(account.evm_address(id).0),
        deleted: account.deleted,
        key: Some(account.key.as_deref().cloned().unwrap_or_else(no_key)),
        balance: account.balance.0.unsigned_abs(),
        receiver_sig_required: account.receiver_sig_required,
        expiration_time: expiry(account.expiry),
        auto_renew_period: period(account.auto_renew_period),
        token_relationships: relationships.collect(),
        memo: account.memo.to_string(),
        owned_nfts: holdings(state, id)
            .filter(|(_, token, _)| token.is_nft)
            .map(|(.., relation)| relation.balance)
            .sum(),
        max_automatic_token_associations: account.max_auto_associations,
        // An EVM address is given above. This field is for an alias that is a key.
        alias: account
            .alias
            .map(|alias| alias.to_bytes())
            .filter(|bytes| bytes.len() != 20)
            .unwrap_or_default(),
        ledger_id: LEDGER_ID.into(),
        ethereum_nonce: account.nonce as i64,
        staking_info: Some(staking),
        ..Default::default()
    })
}

pub(super) fn account(
    state: &State,
    id: AccountId,
) -> Result<proto::CryptoGetInfoResponse, Status> {
    Ok(proto::CryptoGetInfoResponse { header: None, account_info: Some(account_info(state, id)?) })
}

#[expect(deprecated, reason = "this reply still lists token relationships")]
pub(super) fn account_details(
    state: &State,
    id: AccountId,
) -> Result<proto::GetAccountDetailsResponse, Status> {
    let info = account_info(state, id)?;
    let mut details = proto::get_account_details_response::AccountDetails {
        account_id: info.account_id,
        contract_account_id: info.contract_account_id,
        key: info.key,
        balance: info.balance,
        receiver_sig_required: info.receiver_sig_required,
        expiration_time: info.expiration_time,
        auto_renew_period: info.auto_renew_period,
        token_relationships: info.token_relationships,
        memo: info.memo,
        owned_nfts: info.owned_nfts,
        max_automatic_token_associations: info.max_automatic_token_associations,
        alias: info.alias,
        ledger_id: info.ledger_id,
        ..Default::default()
    };
    for (id, allowance) in state.allowances_of(id) {
        let (spender, token_id, amount) =
            (Some(id.spender.to_proto()), Some(id.token.to_proto()), allowance.remaining);
        match id.grant {
            Grant::Hbar => details
                .granted_crypto_allowances
                .push(proto::GrantedCryptoAllowance { spender, amount }),
            Grant::Token => details.granted_token_allowances.push(proto::GrantedTokenAllowance {
                token_id,
                spender,
                amount,
            }),
            Grant::AllNfts => details
                .granted_nft_allowances
                .push(proto::GrantedNftAllowance { token_id, spender }),
        }
    }
    Ok(proto::GetAccountDetailsResponse { header: None, account_details: Some(details) })
}

#[expect(deprecated, reason = "SDKs still read token relationships from this reply")]
pub(super) fn contract(
    state: &State,
    id: Option<&proto::ContractId>,
) -> Result<proto::ContractGetInfoResponse, Status> {
    let id = state.resolve_contract(id).ok_or(Status::InvalidContractId)?;
    let info = account_info(state, id)?;
    let contract = proto::contract_get_info_response::ContractInfo {
        contract_id: Some(ContractId(id.0).to_proto()),
        account_id: info.account_id,
        contract_account_id: info.contract_account_id,
        admin_key: info.key,
        expiration_time: info.expiration_time,
        auto_renew_period: info.auto_renew_period,
        storage: state.contract(id).map_or(0, |contract| contract.storage.len() as i64 * 64),
        memo: info.memo,
        balance: info.balance,
        deleted: info.deleted,
        token_relationships: info.token_relationships,
        ledger_id: info.ledger_id,
        auto_renew_account_id: state
            .contract(id)
            .and_then(|it| it.auto_renew_account)
            .map(AccountId::to_proto),
        max_automatic_token_associations: info.max_automatic_token_associations,
        staking_info: info.staking_info,
    };
    Ok(proto::ContractGetInfoResponse { header: None, contract_info: Some(contract) })
}

pub(super) fn token((id, token): (TokenId, &Token)) -> proto::TokenGetInfoResponse {
    let key = |role: Role| token.keys[role].clone();
    let pause_status =
        if token.paused { TokenPauseStatus::Paused } else { TokenPauseStatus::Unpaused };
    let info = proto::TokenInfo {
        token_id: Some(id.to_proto()),
        name: token.name.clone(),
        symbol: token.symbol.clone(),
        decimals: token.decimals,
        total_supply: token.total_supply.unsigned_abs(),
        treasury: Some(token.treasury.to_proto()),
        admin_key: key(Role::Admin),
        kyc_key: key(Role::Kyc),
        freeze_key: key(Role::Freeze),
        wipe_key: key(Role::Wipe),
        supply_key: key(Role::Supply),
        fee_schedule_key: key(Role::FeeSchedule),
        pause_key: key(Role::Pause),
        metadata_key: key(Role::Metadata),
        default_freeze_status: freeze_status(token, token.freeze_default),
        default_kyc_status: kyc_status(token, false),
        pause_status: key(Role::Pause)
            .map_or(TokenPauseStatus::PauseNotApplicable, |_| pause_status)
            .into(),
        deleted: token.deleted,
        auto_renew_account: token.auto_renew_account.map(AccountId::to_proto),
        auto_renew_period: token.auto_renew_account.and(token.auto_renew_period).and_then(period),
        expiry: expiry(token.expiry),
        memo: token.memo.clone(),
        token_type: if token.is_nft {
            TokenType::NonFungibleUnique
        } else {
            TokenType::FungibleCommon
        }
        .into(),
        supply_type: if token.max_supply == 0 {
            TokenSupplyType::Infinite
        } else {
            TokenSupplyType::Finite
        }
        .into(),
        max_supply: token.max_supply,
        custom_fees: token.custom_fees.iter().map(|fee| fee.to_proto()).collect(),
        ledger_id: LEDGER_ID.into(),
        metadata: token.metadata.clone(),
    };
    proto::TokenGetInfoResponse { header: None, token_info: Some(info) }
}

pub(super) fn nft(state: &State, id: NftId) -> Result<proto::TokenGetNftInfoResponse, Status> {
    let (owner, nft) = (state.nft_owner(id)?, state.nft(id).ok_or(Status::InvalidNftId)?);
    let info = proto::TokenNftInfo {
        nft_id: Some(id.to_proto()),
        account_id: Some(owner.to_proto()),
        creation_time: Some(nft.created.to_proto()),
        metadata: nft.metadata.to_vec(),
        ledger_id: LEDGER_ID.into(),
        spender_id: nft.spender.map(AccountId::to_proto),
    };
    Ok(proto::TokenGetNftInfoResponse { header: None, nft: Some(info) })
}

pub(super) fn topic((id, topic): (TopicId, &Topic)) -> proto::ConsensusGetTopicInfoResponse {
    let fees = topic.custom_fees.iter().map(|fee| proto::FixedCustomFee {
        fixed_fee: fee.fixed().map(|fixed| fixed.to_proto()),
        fee_collector_account_id: Some(fee.collector.to_proto()),
    });
    let info = proto::ConsensusTopicInfo {
        memo: topic.memo.clone(),
        running_hash: topic.running_hash.to_vec(),
        sequence_number: topic.sequence,
        expiration_time: expiry(topic.expiry),
        admin_key: topic.admin_key.clone(),
        submit_key: topic.submit_key.clone(),
        auto_renew_period: period(topic.auto_renew_period),
        auto_renew_account: topic.auto_renew_account.map(AccountId::to_proto),
        ledger_id: LEDGER_ID.into(),
        fee_schedule_key: topic.fee_schedule_key.clone(),
        fee_exempt_key_list: topic.fee_exempt_keys.clone(),
        custom_fees: fees.collect(),
    };
    proto::ConsensusGetTopicInfoResponse {
        header: None,
        topic_id: Some(id.to_proto()),
        topic_info: Some(info),
    }
}

pub(super) fn schedule((id, schedule): (ScheduleId, &Schedule)) -> proto::ScheduleGetInfoResponse {
    use proto::schedule_info::Data;
    let executed = schedule.executed.map(|time| Data::ExecutionTime(time.to_proto()));
    let info = proto::ScheduleInfo {
        schedule_id: Some(id.to_proto()),
        expiration_time: expiry(schedule.expiry),
        scheduled_transaction_body: Some(schedule.body.clone()),
        memo: schedule.memo.clone(),
        admin_key: schedule.admin_key.clone(),
        signers: Some(proto::KeyList {
            keys: schedule.signatories.iter().map(|(key, _)| key.to_proto()).collect(),
        }),
        creator_account_id: Some(schedule.origin.payer.to_proto()),
        payer_account_id: Some(schedule.payer.to_proto()),
        scheduled_transaction_id: Some(proto::TransactionId {
            scheduled: true,
            nonce: schedule.nonce.map_or(0, |nonce| nonce.get() as i32),
            ..schedule.origin.to_proto()
        }),
        ledger_id: LEDGER_ID.into(),
        wait_for_expiry: schedule.wait_for_expiry,
        data: executed.or(schedule.deleted.map(|time| Data::DeletionTime(time.to_proto()))),
    };
    proto::ScheduleGetInfoResponse { header: None, schedule_info: Some(info) }
}

pub(super) fn file((id, file): (FileId, &File)) -> proto::FileGetInfoResponse {
    let info = proto::file_get_info_response::FileInfo {
        file_id: Some(id.to_proto()),
        size: file.contents.len() as i64,
        expiration_time: expiry(file.expiry),
        deleted: file.deleted,
        keys: Some(proto::KeyList { keys: file.keys.clone() }),
        memo: file.memo.clone(),
        ledger_id: LEDGER_ID.into(),
    };
    proto::FileGetInfoResponse { header: None, file_info: Some(info) }
}

pub(super) fn file_contents((id, file): (FileId, &File)) -> proto::FileGetContentsResponse {
    let contents = proto::file_get_contents_response::FileContents {
        file_id: Some(id.to_proto()),
        contents: file.contents.to_vec(),
    };
    proto::FileGetContentsResponse { header: None, file_contents: Some(contents) }
}

pub(super) fn version() -> proto::NetworkGetVersionInfoResponse {
    let version = Some(proto::SemanticVersion { minor: MINOR_VERSION, ..Default::default() });
    proto::NetworkGetVersionInfoResponse {
        header: None,
        hapi_proto_version: version.clone(),
        hedera_services_version: version,
    }
}
