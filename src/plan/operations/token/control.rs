//! What the holder of one of a token's keys can switch: for the whole token, or for one account.

use assay_ledger::{Submission, TokenId};
use async_trait::async_trait;
use hiero_sdk::{
    AnyTransaction, TokenDeleteTransaction, TokenFreezeTransaction, TokenGrantKycTransaction,
    TokenPauseTransaction, TokenRevokeKycTransaction, TokenUnfreezeTransaction,
    TokenUnpauseTransaction,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::plan::Step;
use crate::plan::footprint::Touch;
use crate::plan::keys::{Authority, Role};
use crate::plan::operations::{Operation, Reader};
use crate::plan::refs::{AccountRef, Ref};
use crate::runner::{Halt, Turn};

#[derive(Debug, Deserialize, JsonSchema)]
pub struct WholeToken {
    token: Ref<TokenId>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct OneAccount {
    token: Ref<TokenId>,
    account: AccountRef,
}

#[derive(Debug)]
struct Switch {
    token: Ref<TokenId>,
    account: Option<AccountRef>,
    words: String,
    role: Role,
    build: fn(TokenId, Option<hiero_sdk::AccountId>) -> AnyTransaction,
}

macro_rules! switch {
    ($fields:ident { $token:ident $(, $account:ident)? }, $role:ident, $builder:ident, $words:literal) => {
        |node, _, scope| {
            let $fields { $token $(, $account)? } = scope.read(node)?;
            let build = |token, _account: Option<_>| {
                let mut tx = $builder::new();
                tx.token_id(token);
                $(_account.into_iter().for_each(|$account| _ = tx.account_id($account));)?
                tx.into()
            };
            let words = format!($words, $token = $token $(, $account = $account)?);
            Ok(Box::new(Switch { token: $token, account: None$(.or(Some($account)))?, words, role: Role::$role, build }))
        }
    };
}

pub(crate) const PAUSE: Reader =
    switch!(WholeToken { token }, Pause, TokenPauseTransaction, "pauses {token}");
pub(crate) const UNPAUSE: Reader =
    switch!(WholeToken { token }, Pause, TokenUnpauseTransaction, "unpauses {token}");
pub(crate) const DELETE: Reader =
    switch!(WholeToken { token }, Admin, TokenDeleteTransaction, "deletes {token}");
pub(crate) const GRANT_KYC: Reader = switch!(
    OneAccount { token, account },
    Kyc,
    TokenGrantKycTransaction,
    "grants {account} KYC for {token}"
);
pub(crate) const REVOKE_KYC: Reader = switch!(
    OneAccount { token, account },
    Kyc,
    TokenRevokeKycTransaction,
    "revokes {account}'s KYC for {token}"
);
pub(crate) const FREEZE: Reader = switch!(
    OneAccount { token, account },
    Freeze,
    TokenFreezeTransaction,
    "freezes {account}'s {token}"
);
pub(crate) const UNFREEZE: Reader = switch!(
    OneAccount { token, account },
    Freeze,
    TokenUnfreezeTransaction,
    "unfreezes {account}'s {token}"
);

#[async_trait]
impl Operation for Switch {
    fn describe(&self) -> String {
        self.words.clone()
    }

    fn footprint(&self, _: &Step) -> Vec<Touch> {
        let token = self.token.clone();
        vec![match self.account.clone() {
            Some(account) => Touch::Relation { account, token },
            None => Touch::Control(token),
        }]
    }

    fn authority(&self) -> Option<Authority> {
        Authority::over_token(&self.token, vec![self.role])
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let (token, account) = (
            turn.world.token(&self.token),
            self.account.as_ref().map(|it| turn.world.account(it).into()),
        );
        Ok(turn.submission((self.build)(token, account), None))
    }
}
