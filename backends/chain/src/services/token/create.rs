//! Creating a token.

use assay_ledger::proto::custom_fee::Fee;
use assay_ledger::proto::{self, TokenCreateTransactionBody, TokenSupplyType, TokenType};
use assay_ledger::{Status, TokenId, TransactionKind};

use super::{fee_schedule, given_keys};
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::services::{auto_renew_account, live_account, numbered};
use crate::signers::Signers;
use crate::state::{Role, Token, TokenKeys};
use crate::{State, validate};

impl Handler for TokenCreateTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::TokenCreation
    }

    fn check(&self) -> Result<(), Status> {
        let is_nft = TokenType::try_from(self.token_type).or(Err(Status::NotSupported))?
            == TokenType::NonFungibleUnique;
        let supply =
            i64::try_from(self.initial_supply).ok().filter(|supply| !is_nft || *supply == 0);
        let supply = supply.ok_or(Status::InvalidTokenInitialSupply)?;
        ensure(
            i32::try_from(self.decimals).is_ok_and(|decimals| !is_nft || decimals == 0),
            Status::InvalidTokenDecimals,
        )?;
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
        ensure(!self.freeze_default || self.freeze_key.is_some(), Status::TokenHasNoFreezeKey)?;
        ensure(!is_nft || self.supply_key.is_some(), Status::TokenHasNoSupplyKey)
    }

    fn price(&self, _: &State) -> Tinycents {
        let custom_fees = if self.fee_schedule_key.is_some() || !self.custom_fees.is_empty() {
            10_000_000_000
        } else {
            0
        };
        9_999_000_000
            + custom_fees
            + fees::extra(
                fees::PER_KEY,
                validate::count_keys(given_keys!(self).map(|(_, key)| key)),
                1,
            )
    }

    fn creates_entities(&self) -> bool {
        true
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        signers.account(numbered(self.treasury.as_ref()), Status::InvalidAccountId)?;
        if let Some(account) = &self.auto_renew_account {
            signers.account(numbered(Some(account)), Status::InvalidAutorenewAccount)?;
        }
        self.admin_key.iter().for_each(|key| signers.key(key));
        self.custom_fees.iter().try_for_each(|fee| {
            let collector = numbered(fee.fee_collector_account_id.as_ref());
            match is_paid_in_new_token(fee) {
                true => signers.account(collector, Status::InvalidCustomFeeCollector),
                false => signers.receiver(collector, Status::InvalidCustomFeeCollector),
            }
        })
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let treasury =
            live_account(cx.state, self.treasury.as_ref(), Status::InvalidTreasuryAccountForToken)?;
        validate::memo(&self.memo)?;
        ensure(!self.symbol.is_empty(), Status::MissingTokenSymbol)?;
        validate::text(&self.symbol, Status::TokenSymbolTooLong)?;
        ensure(!self.name.is_empty(), Status::MissingTokenName)?;
        validate::text(&self.name, Status::TokenNameTooLong)?;
        let mut keys = TokenKeys::default();
        for (role, key) in given_keys!(self) {
            keys[role] = validate::optional_key(key, role.invalid())?;
        }
        validate::metadata(&self.metadata)?;
        let auto_renew_account = auto_renew_account(cx.state, self.auto_renew_account.as_ref())?;
        let auto_renew_period =
            validate::new_period(self.auto_renew_period).or(Err(Status::InvalidRenewalPeriod))?;
        let expiry = match (auto_renew_account.and(auto_renew_period), self.expiry) {
            (None, Some(expiry)) => validate::expiry(cx, expiry, None)?,
            _ => cx.now + auto_renew_period.unwrap_or(validate::MAX_LIFETIME),
        };
        let (id, is_nft) =
            (TokenId(cx.state.next_number()), self.token_type() == TokenType::NonFungibleUnique);
        let custom_fees = fee_schedule::checked(
            cx.state,
            &self.custom_fees,
            fee_schedule::Subject { id, is_nft, is_new: true },
        )?;

        let supply = self.initial_supply as i64;
        let collectors = custom_fees
            .iter()
            .zip(&self.custom_fees)
            .filter(|(_, given)| is_paid_in_new_token(given));
        let associates: Vec<_> =
            [treasury].into_iter().chain(collectors.map(|(fee, _)| fee.collector)).collect();
        cx.state.add_token(Token {
            name: self.name.clone(),
            symbol: self.symbol.clone(),
            memo: self.memo.clone(),
            metadata: self.metadata.clone(),
            decimals: self.decimals,
            initial_supply: supply,
            total_supply: supply,
            max_supply: self.max_supply,
            treasury,
            freeze_default: self.freeze_default && keys[Role::Freeze].is_some(),
            keys,
            auto_renew_account,
            auto_renew_period,
            expiry,
            created: cx.now,
            modified: cx.now,
            is_nft,
            last_serial: 0,
            custom_fees,
            fees_changed: cx.now,
            paused: false,
            deleted: false,
        });
        for account in associates {
            if cx.state.relation(account, id).is_none() {
                cx.state.associate(account, id, false, cx.now);
                let relation = cx.state.relation_mut(account, id)?;
                (relation.frozen, relation.kyc_granted) = (false, true);
                cx.record.automatic_associations.push((account, id));
            }
        }
        cx.record.receipt.token = Some(id);
        cx.record.entity = Some(id.0);
        cx.adjust_token(treasury, id, supply)
    }
}

/// Its collector is associated with the token from the start, and so must sign.
fn is_paid_in_new_token(fee: &proto::CustomFee) -> bool {
    let fixed = match fee.fee {
        Some(Fee::FractionalFee(_)) => return true,
        Some(Fee::FixedFee(fixed)) => Some(fixed),
        Some(Fee::RoyaltyFee(royalty)) => royalty.fallback_fee,
        None => None,
    };
    fixed.and_then(|fixed| fixed.denominating_token_id).is_some_and(|token| token.token_num == 0)
}
