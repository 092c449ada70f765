//! Creating fungible tokens, and associating accounts with them.

use assay_ledger::proto::{
    self, TokenAssociateTransactionBody, TokenCreateTransactionBody,
    TokenDissociateTransactionBody, TokenSupplyType, TokenType,
};
use assay_ledger::{AccountId, Status, Timestamp, TokenId};

use super::numbered;
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::signers::Signers;
use crate::state::{Token, TokenKeys};
use crate::{State, validate};

const MAX_METADATA_BYTES: usize = 100;

impl Handler for TokenCreateTransactionBody {
    fn name(&self) -> &'static str {
        "TOKENCREATION"
    }

    fn check(&self) -> Result<(), Status> {
        let is_plain =
            self.token_type == TokenType::FungibleCommon as i32 && self.custom_fees.is_empty();
        ensure(is_plain, Status::NotSupported)?;
        let supply =
            i64::try_from(self.initial_supply).or(Err(Status::InvalidTokenInitialSupply))?;
        ensure(i32::try_from(self.decimals).is_ok(), Status::InvalidTokenDecimals)?;
        match TokenSupplyType::try_from(self.supply_type).or(Err(Status::NotSupported))? {
            TokenSupplyType::Infinite => {
                ensure(self.max_supply == 0, Status::InvalidTokenMaxSupply)?
            }
            TokenSupplyType::Finite => {
                ensure(self.max_supply > 0, Status::InvalidTokenMaxSupply)?;
                ensure(supply <= self.max_supply, Status::InvalidTokenInitialSupply)?;
            }
        }
        ensure(self.treasury.is_some(), Status::InvalidTreasuryAccountForToken)?;
        ensure(!self.freeze_default || self.freeze_key.is_some(), Status::TokenHasNoFreezeKey)
    }

    fn price(&self, _: &State) -> Tinycents {
        let keys = [
            &self.admin_key,
            &self.kyc_key,
            &self.wipe_key,
            &self.supply_key,
            &self.freeze_key,
            &self.fee_schedule_key,
            &self.pause_key,
            &self.metadata_key,
        ];
        let custom_fees = if self.fee_schedule_key.is_some() { 10_000_000_000 } else { 0 };
        let key_count = validate::count_keys(keys.into_iter().flatten());
        9_999_000_000 + custom_fees + fees::extra(fees::PER_KEY, key_count, 1)
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        signers.account(numbered(self.treasury.as_ref()), Status::InvalidAccountId)?;
        if let Some(account) = &self.auto_renew_account {
            signers.account(numbered(Some(account)), Status::InvalidAutorenewAccount)?;
        }
        self.admin_key.iter().for_each(|key| signers.key(key));
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let treasury = numbered(self.treasury.as_ref());
        let treasury = treasury.filter(|&id| cx.state.usable_account(id).is_ok());
        let treasury = treasury.ok_or(Status::InvalidTreasuryAccountForToken)?;
        validate::memo(&self.memo)?;
        ensure(!self.symbol.is_empty(), Status::MissingTokenSymbol)?;
        validate::text(&self.symbol, Status::TokenSymbolTooLong)?;
        ensure(!self.name.is_empty(), Status::MissingTokenName)?;
        validate::text(&self.name, Status::TokenNameTooLong)?;
        let keys = checked_keys(self)?;
        ensure(self.metadata.len() <= MAX_METADATA_BYTES, Status::MetadataTooLong)?;
        let auto_renew_account = super::auto_renew_account(cx, self.auto_renew_account.as_ref())?;
        let auto_renew_period = validate::auto_renew_period(self.auto_renew_period);
        let period_fits = auto_renew_period.is_some() || self.auto_renew_period.is_none();
        ensure(period_fits, Status::InvalidRenewalPeriod)?;
        let latest = cx.now + validate::MAX_LIFETIME;
        let expiry = match (auto_renew_account.and(auto_renew_period), self.expiry) {
            (None, Some(expiry)) => Timestamp::from_proto(expiry)
                .filter(|&expiry| cx.now < expiry && expiry <= latest)
                .ok_or(Status::InvalidExpirationTime)?,
            _ => auto_renew_period.map_or(latest, |period| cx.now + period),
        };

        let supply = self.initial_supply as i64;
        let id = cx.state.add_token(Token {
            name: self.name.clone(),
            symbol: self.symbol.clone(),
            memo: self.memo.clone(),
            metadata: self.metadata.clone(),
            decimals: self.decimals,
            initial_supply: supply,
            total_supply: supply,
            max_supply: self.max_supply,
            treasury,
            keys,
            freeze_default: self.freeze_default,
            auto_renew_account,
            auto_renew_period,
            expiry,
            created: cx.now,
        });
        cx.state.associate(treasury, id, false, cx.now);
        cx.record.automatic_associations.push((treasury, id));
        cx.record.receipt.token = Some(id);
        cx.record.entity = Some(id.0);
        cx.adjust_token(treasury, id, supply)
    }
}

fn checked_keys(op: &TokenCreateTransactionBody) -> Result<TokenKeys, Status> {
    let checked = |key: &Option<proto::Key>, invalid: Status| match key {
        Some(key) if validate::is_valid_key(key) => Ok(Some(key.clone())),
        Some(key) if !validate::is_empty_list(key) => Err(invalid),
        _ => Ok(None),
    };
    Ok(TokenKeys {
        admin: checked(&op.admin_key, Status::InvalidAdminKey)?,
        kyc: checked(&op.kyc_key, Status::InvalidKycKey)?,
        wipe: checked(&op.wipe_key, Status::InvalidWipeKey)?,
        supply: checked(&op.supply_key, Status::InvalidSupplyKey)?,
        freeze: checked(&op.freeze_key, Status::InvalidFreezeKey)?,
        fee_schedule: checked(&op.fee_schedule_key, Status::InvalidCustomFeeScheduleKey)?,
        pause: checked(&op.pause_key, Status::InvalidPauseKey)?,
        metadata: checked(&op.metadata_key, Status::InvalidMetadataKey)?,
    })
}

impl Handler for TokenAssociateTransactionBody {
    fn name(&self) -> &'static str {
        "TOKENASSOCIATE"
    }

    fn check(&self) -> Result<(), Status> {
        check_association(self.account.as_ref(), &self.tokens)
    }

    fn price(&self, _: &State) -> Tinycents {
        499_000_000 + fees::extra(fees::ASSOCIATION, self.tokens.len(), 1)
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        signers.account(numbered(self.account.as_ref()), Status::InvalidAccountId)
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let account = subject(cx, self.account.as_ref())?;
        let tokens = self.tokens.iter().map(|token| cx.state.usable_token(Some(token)));
        for token in tokens.collect::<Result<Vec<_>, Status>>()? {
            let is_new = cx.state.relation(account, token).is_none();
            ensure(is_new, Status::TokenAlreadyAssociatedToAccount)?;
            cx.state.associate(account, token, false, cx.now);
        }
        Ok(())
    }
}

impl Handler for TokenDissociateTransactionBody {
    fn name(&self) -> &'static str {
        "TOKENDISSOCIATE"
    }

    fn check(&self) -> Result<(), Status> {
        check_association(self.account.as_ref(), &self.tokens)
    }

    fn price(&self, _: &State) -> Tinycents {
        499_000_000
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        signers.account(numbered(self.account.as_ref()), Status::InvalidAccountId)
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let account = subject(cx, self.account.as_ref())?;
        let held = |token: &proto::TokenId| {
            let token = TokenId::from_proto(token)?;
            Some((token, *cx.state.relation(account, token)?))
        };
        let held: Option<Vec<_>> = self.tokens.iter().map(held).collect();
        for (token, relation) in held.ok_or(Status::TokenNotAssociatedToAccount)? {
            let treasury = cx.state.token(token).map(|token| token.treasury);
            ensure(treasury != Some(account), Status::AccountIsTreasury)?;
            ensure(!relation.frozen, Status::AccountFrozenForToken)?;
            ensure(relation.balance == 0, Status::TransactionRequiresZeroTokenBalances)?;
            cx.state.dissociate(account, token);
        }
        Ok(())
    }
}

fn check_association(
    account: Option<&proto::AccountId>,
    tokens: &[proto::TokenId],
) -> Result<(), Status> {
    ensure(account.is_some_and(|id| id.account.is_some()), Status::InvalidAccountId)?;
    ensure(!tokens.contains(&proto::TokenId::default()), Status::InvalidTokenId)?;
    ensure(validate::all_distinct(tokens), Status::TokenIdRepeatedInTokenList)
}

/// The account whose associations change.
fn subject(cx: &mut Context, id: Option<&proto::AccountId>) -> Result<AccountId, Status> {
    let id = numbered(id).ok_or(Status::InvalidAccountId)?;
    cx.state.usable_account(id)?;
    cx.record.entity = Some(id.0);
    Ok(id)
}
