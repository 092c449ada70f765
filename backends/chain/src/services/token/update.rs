//! Changing a token (with HIP-540's rules for its keys), and the metadata of its NFTs.

use assay_ledger::proto::{
    TokenKeyValidation, TokenUpdateNftsTransactionBody, TokenUpdateTransactionBody,
};
use assay_ledger::{AccountId, NftId, NftMove, Status, TokenId, TransactionKind};

use super::{given_keys, names_token};
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::services::{MAX_ITEMS, auto_renew_account, numbered};
use crate::signers::Signers;
use crate::state::Role;
use crate::{State, validate};

impl Handler for TokenUpdateTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::TokenUpdate
    }

    fn check(&self) -> Result<(), Status> {
        names_token(self.token)?;
        given_keys!(self)
            .try_for_each(|(role, key)| validate::optional_key(key, role.invalid()).map(drop))
    }

    fn price(&self, _: &State) -> Tinycents {
        fees::SMALL
            + fees::extra(
                fees::PER_KEY,
                validate::count_keys(given_keys!(self).map(|(_, key)| key)),
                1,
            )
    }

    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        let keys = &signers.state.existing_token(self.token.as_ref())?.1.keys;
        let by_admin = keys[Role::Admin].as_ref().is_some_and(|admin| signers.has(admin));
        let needs_admin = !self.name.is_empty()
            || !self.symbol.is_empty()
            || self.memo.is_some()
            || self.treasury.is_some()
            || self.auto_renew_account.is_some()
            || self.auto_renew_period.is_some()
            || (self.metadata.is_some() && keys[Role::Metadata].is_none())
            || given_keys!(self)
                .any(|(role, key)| role == Role::Admin || validate::is_empty_list(key));
        if needs_admin {
            keys.required(Role::Admin)?;
            signers.require(by_admin);
        }
        if let Some(key) = keys[Role::Metadata].as_ref().filter(|_| self.metadata.is_some()) {
            let by_metadata_key = signers.has(key);
            signers.require(by_admin || by_metadata_key);
        }
        self.treasury
            .iter()
            .try_for_each(|id| signers.account(numbered(Some(id)), Status::InvalidAccountId))?;
        self.auto_renew_account.iter().try_for_each(|id| {
            signers.account(numbered(Some(id)), Status::InvalidAutorenewAccount)
        })?;
        self.admin_key.iter().for_each(|key| signers.key(key));

        let new_key_signs = self.key_verification_mode() == TokenKeyValidation::FullValidation;
        for (role, new) in given_keys!(self)
            .filter(|(role, key)| *role != Role::Admin && !validate::is_empty_list(key))
        {
            let old = keys
                .required(role)
                .map_err(|absent| keys.required(Role::Admin).err().unwrap_or(absent))?;
            let by_holder = signers.has(old) & (signers.has(new) || !new_key_signs);
            signers.require(by_admin || by_holder);
        }
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let (id, token) = cx.state.usable_token(self.token.as_ref())?;
        self.memo.as_deref().map_or(Ok(()), validate::memo)?;
        self.metadata.as_deref().map_or(Ok(()), validate::metadata)?;
        validate::text(&self.symbol, Status::TokenSymbolTooLong)?;
        validate::text(&self.name, Status::TokenNameTooLong)?;
        let auto_renew_account = auto_renew_account(cx.state, self.auto_renew_account.as_ref())?;
        let expiry =
            self.expiry.map(|time| validate::expiry(cx, time, Some(token.expiry))).transpose()?;
        let period = validate::new_period(self.auto_renew_period)?;
        if self.treasury.is_some() {
            let treasury =
                numbered(self.treasury.as_ref()).ok_or(Status::InvalidTreasuryAccountForToken)?;
            cx.state.usable_account(treasury)?;
            move_treasury(cx, id, treasury)?;
        }

        let token = cx.state.token_mut(id, cx.now);
        for (role, key) in given_keys!(self) {
            token.keys.required(role)?;
            token.keys[role] = validate::optional_key(key, role.invalid())?;
        }
        for (field, given) in [(&mut token.name, &self.name), (&mut token.symbol, &self.symbol)] {
            if !given.is_empty() {
                field.clone_from(given);
            }
        }
        self.memo.iter().for_each(|memo| token.memo.clone_from(memo));
        self.metadata.iter().for_each(|metadata| token.metadata.clone_from(metadata));
        token.auto_renew_account = auto_renew_account.or(token.auto_renew_account);
        token.auto_renew_period = period.or(token.auto_renew_period);
        token.expiry = expiry.unwrap_or(token.expiry);
        Ok(())
    }
}

/// The new treasury takes over all that the old one holds.
fn move_treasury(cx: &mut Context, id: TokenId, new: AccountId) -> Result<(), Status> {
    let token = cx.state.usable(id)?;
    let (old, is_nft) = (token.treasury, token.is_nft);
    if old == new {
        return Ok(());
    }
    if cx.state.relation(new, id).is_none() {
        ensure(
            cx.state.usable_account(new)?.has_free_slot(),
            Status::NoRemainingAutomaticAssociations,
        )?;
        cx.state.associate(new, id, true, cx.now);
        cx.record.automatic_associations.push((new, id));
    }
    let relation = cx.state.relation_mut(new, id)?;
    (relation.frozen, relation.kyc_granted) = (false, true);
    let (already_held, balance) = (relation.balance, cx.state.open_relation(old, id)?.balance);
    cx.state.account_mut(old).treasury_titles -= 1;
    cx.state.account_mut(new).treasury_titles += 1;
    cx.state.token_mut(id, cx.now).treasury = new;
    if !is_nft {
        cx.adjust_token(old, id, -balance)?;
        return cx.adjust_token(new, id, balance);
    }
    if balance > 0 {
        ensure(already_held == 0, Status::TransactionRequiresZeroTokenBalances)?;
        cx.state.relation_mut(old, id)?.balance = 0;
        cx.state.relation_mut(new, id)?.balance = balance;
        cx.state.move_all_nfts(id, old, new, cx.now);
        let nft = NftId { token: id, serial: NftMove::WHOLE_TREASURY };
        cx.record.nft_moves.push(NftMove { nft, from: Some(old), to: Some(new), approved: false });
    }
    Ok(())
}

impl Handler for TokenUpdateNftsTransactionBody {
    fn kind(&self) -> TransactionKind {
        TransactionKind::TokenUpdateNfts
    }

    fn check(&self) -> Result<(), Status> {
        names_token(self.token)?;
        ensure(!self.serial_numbers.is_empty(), Status::MissingSerialNumbers)
    }

    fn price(&self, _: &State) -> Tinycents {
        fees::SMALL + fees::extra(10_000_000, self.serial_numbers.len(), 1)
    }

    /// While the treasury holds them all, the supply key will do too (HIP-850).
    fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
        let (id, token) = signers.state.existing_token(self.token.as_ref())?;
        let mut owners = self
            .serial_numbers
            .iter()
            .map(|&serial| signers.state.nft_owner(NftId { token: id, serial }));
        if owners.find(|owner| *owner != Ok(token.treasury)).transpose()?.is_some() {
            signers.key(token.keys.required(Role::Metadata)?);
            return Ok(());
        }
        let signed: Vec<_> = [Role::Metadata, Role::Supply]
            .iter()
            .filter_map(|&role| Some(signers.has(token.keys[role].as_ref()?)))
            .collect();
        ensure(!signed.is_empty(), Status::TokenHasNoMetadataOrSupplyKey)?;
        signers.require(signed.contains(&true));
        Ok(())
    }

    fn handle(&self, cx: &mut Context) -> Result<(), Status> {
        let (token, _) = cx.state.existing_token(self.token.as_ref())?;
        self.metadata.as_deref().map_or(Ok(()), validate::metadata)?;
        ensure(self.serial_numbers.len() <= MAX_ITEMS, Status::BatchSizeLimitExceeded)?;
        for &serial in &self.serial_numbers {
            ensure(serial > 0, Status::InvalidTokenNftSerialNumber)?;
            cx.state.nft_owner(NftId { token, serial })?;
            if let Some(metadata) = &self.metadata {
                cx.state.nft_mut(NftId { token, serial }, cx.now).metadata = metadata[..].into();
            }
        }
        Ok(())
    }
}
