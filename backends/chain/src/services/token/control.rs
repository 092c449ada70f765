//! What a token's keys can switch: one account's freeze and KYC, and the whole token's pause and deletion.

use assay_ledger::proto::{
    self, TokenDeleteTransactionBody, TokenFreezeAccountTransactionBody,
    TokenGrantKycTransactionBody, TokenPauseTransactionBody, TokenRevokeKycTransactionBody,
    TokenUnfreezeAccountTransactionBody, TokenUnpauseTransactionBody,
};
use assay_ledger::{AccountId, Status, TokenId, TransactionKind};

use super::names_token;
use crate::State;
use crate::context::Context;
use crate::fees::{self, Tinycents};
use crate::handler::{Handler, ensure};
use crate::services::numbered;
use crate::signers::Signers;
use crate::state::Role;

macro_rules! account_switch {
    ($body:ident, $kind:expr, $role:ident, $switch:ident($on:literal)) => {
        impl Handler for $body {
            fn kind(&self) -> TransactionKind {
                $kind
            }

            fn check(&self) -> Result<(), Status> {
                names_token(self.token)?;
                ensure(self.account.is_some(), Status::InvalidAccountId)
            }

            fn price(&self, _: &State) -> Tinycents {
                fees::SMALL
            }

            fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
                let key = signers
                    .state
                    .existing_token(self.token.as_ref())?
                    .1
                    .keys
                    .required(Role::$role)?;
                signers.key(key);
                Ok(())
            }

            fn handle(&self, cx: &mut Context) -> Result<(), Status> {
                $switch(cx, self.token.as_ref(), self.account.as_ref(), $on)
            }
        }
    };
}

account_switch!(
    TokenFreezeAccountTransactionBody,
    TransactionKind::TokenFreeze,
    Freeze,
    set_frozen(true)
);
account_switch!(
    TokenUnfreezeAccountTransactionBody,
    TransactionKind::TokenUnfreeze,
    Freeze,
    set_frozen(false)
);
account_switch!(TokenGrantKycTransactionBody, TransactionKind::TokenGrantKyc, Kyc, set_kyc(true));
account_switch!(
    TokenRevokeKycTransactionBody,
    TransactionKind::TokenRevokeKyc,
    Kyc,
    set_kyc(false)
);

fn set_frozen(
    cx: &mut Context,
    token: Option<&proto::TokenId>,
    account: Option<&proto::AccountId>,
    frozen: bool,
) -> Result<(), Status> {
    let (token, _) = cx.state.usable_token(token)?;
    let account = subject(cx, account)?;
    cx.state.relation_mut(account, token)?.frozen = frozen;
    Ok(())
}

fn set_kyc(
    cx: &mut Context,
    token: Option<&proto::TokenId>,
    account: Option<&proto::AccountId>,
    granted: bool,
) -> Result<(), Status> {
    let account = subject(cx, account)?;
    let (token, _) = cx.state.usable_token(token)?;
    cx.state.open_relation(account, token)?;
    cx.state.relation_mut(account, token)?.kyc_granted = granted;
    Ok(())
}

/// The account that the operation acts on.
pub(super) fn subject(
    cx: &mut Context,
    id: Option<&proto::AccountId>,
) -> Result<AccountId, Status> {
    let id = numbered(id).ok_or(Status::InvalidAccountId)?;
    cx.state.usable_account(id)?;
    Ok(id)
}

macro_rules! token_switch {
    ($body:ident, $kind:expr, $role:ident, $switch:expr) => {
        impl Handler for $body {
            fn kind(&self) -> TransactionKind {
                $kind
            }

            fn check(&self) -> Result<(), Status> {
                names_token(self.token)
            }

            fn price(&self, _: &State) -> Tinycents {
                fees::SMALL
            }

            fn signers(&self, signers: &mut Signers) -> Result<(), Status> {
                signers.token_key(self.token.as_ref(), Role::$role)
            }

            fn handle(&self, cx: &mut Context) -> Result<(), Status> {
                let (id, _) = cx.state.existing_token(self.token.as_ref())?;
                $switch(cx, id)
            }
        }
    };
}

token_switch!(TokenPauseTransactionBody, TransactionKind::TokenPause, Pause, pause);
token_switch!(TokenUnpauseTransactionBody, TransactionKind::TokenUnpause, Pause, unpause);
token_switch!(TokenDeleteTransactionBody, TransactionKind::TokenDeletion, Admin, delete);

fn pause(cx: &mut Context, id: TokenId) -> Result<(), Status> {
    let token = cx.state.token_mut(id, cx.now);
    token.keys.required(Role::Pause)?;
    ensure(!token.deleted, Status::TokenWasDeleted).map(|()| token.paused = true)
}

fn unpause(cx: &mut Context, id: TokenId) -> Result<(), Status> {
    let token = cx.state.token_mut(id, cx.now);
    ensure(!token.deleted, Status::TokenWasDeleted)?;
    token.keys.required(Role::Pause)?;
    token.paused = false;
    Ok(())
}

/// Balances stay until each holder dissociates.
fn delete(cx: &mut Context, id: TokenId) -> Result<(), Status> {
    let token = cx.state.usable(id)?;
    token.keys.required(Role::Admin)?;
    cx.state.account_mut(token.treasury).treasury_titles -= 1;
    cx.state.token_mut(id, cx.now).deleted = true;
    Ok(())
}
