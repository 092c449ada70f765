//! Changing a token, its fees, or the metadata of its NFTs.

use assay_ledger::{Submission, TokenId};
use async_trait::async_trait;
use hiero_sdk::{
    TokenFeeScheduleUpdateTransaction, TokenUpdateNftsTransaction, TokenUpdateTransaction,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{TokenKeys, set_key};
use crate::diagnostic::Problem;
use crate::plan::Step;
use crate::plan::footprint::Touch;
use crate::plan::keys::{Authority, Role};
use crate::plan::operations::custom_fees::CustomFees;
use crate::plan::operations::{Operation, Origin};
use crate::plan::refs::{AccountRef, Ref};
use crate::plan::scope::Scope;
use crate::plan::text::{Memo, Text};
use crate::plan::values::Serials;
use crate::runner::{Certainty, Halt, Turn};

/// Changes a token. A key that is `none` is removed for good.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Update {
    token: Ref<TokenId>,
    name: Option<Text>,
    symbol: Option<Text>,
    /// It takes over all that the old treasury holds.
    treasury: Option<AccountRef>,
    #[serde(default)]
    keys: TokenKeys,
    /// The token's own memo.
    memo: Option<Memo>,
}

#[async_trait]
impl Operation for Update {
    fn describe(&self) -> String {
        match &self.treasury {
            Some(treasury) => format!("makes {treasury} the treasury of {}", self.token),
            None => format!("updates {}", self.token),
        }
    }

    fn check(&mut self, origin: &Origin, _: &mut Scope) -> Result<(), Problem> {
        origin.some_of(&[
            ("name", self.name.is_some()),
            ("symbol", self.symbol.is_some()),
            ("treasury", self.treasury.is_some()),
            ("keys", self.keys.given().next().is_some()),
            ("memo", self.memo.is_some()),
        ])
    }

    fn footprint(&self, _: &Step) -> Vec<Touch> {
        vec![if self.treasury.is_some() {
            Touch::Everything
        } else {
            Touch::Control(self.token.clone())
        }]
    }

    /// Without the admin key, a key's holder can still pass that key on (HIP-540).
    fn authority(&self) -> Option<Authority> {
        let changed = self.keys.given().map(|(role, _)| role);
        Authority::over_token(&self.token, std::iter::once(Role::Admin).chain(changed).collect())
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let (world, token) = (turn.world, turn.world.token(&self.token));
        let (mut tx, mut signers) = (TokenUpdateTransaction::new(), Vec::new());
        tx.token_id(token)
            .token_name(self.name.as_ref().map(|it| it.fill(turn.world)).unwrap_or_default())
            .token_symbol(self.symbol.as_ref().map(|it| it.fill(turn.world)).unwrap_or_default())
            .token_memo(self.memo.as_ref().map(|it| it.fill(turn.world)));
        if let Some(treasury) = self.treasury.as_ref().map(|treasury| world.account(treasury)) {
            tx.treasury_account_id(treasury.into());
            signers.extend(world.signers_for(treasury));
        }
        for (role, keys) in self.keys.given().map(|(role, key)| (role, world.keys(key))) {
            set_key!(tx, role, keys.key);
            signers.extend(keys.signers);
        }
        Ok(turn.submission(tx, signers))
    }

    fn note_keys(&self, origin: &Origin, scope: &mut Scope) {
        scope.hand_over(self.token.name(), self.keys.given(), origin);
    }

    fn rekey(&self, turn: &Turn<'_>, certainty: Certainty) {
        turn.world.hand_over(turn.world.token(&self.token).0, self.keys.given(), certainty);
    }
}

/// Replaces the metadata of NFTs.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct UpdateNfts {
    token: Ref<TokenId>,
    serials: Serials,
    metadata: Text,
}

#[async_trait]
impl Operation for UpdateNfts {
    fn describe(&self) -> String {
        format!("changes the metadata of {} {}", self.token, self.serials)
    }

    fn footprint(&self, _: &Step) -> Vec<Touch> {
        vec![Touch::Control(self.token.clone())]
    }

    fn authority(&self) -> Option<Authority> {
        Authority::over_token(&self.token, vec![Role::Metadata, Role::Supply])
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let (mut tx, token) = (TokenUpdateNftsTransaction::new(), turn.world.token(&self.token));
        tx.token_id(token)
            .serials(self.serials.numbers().collect())
            .metadata(self.metadata.fill(turn.world).into_bytes());
        Ok(turn.submission(tx, None))
    }
}

/// Replaces a token's custom fees.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UpdateFees {
    token: Ref<TokenId>,
    custom_fees: CustomFees,
}

#[async_trait]
impl Operation for UpdateFees {
    fn describe(&self) -> String {
        format!("replaces the custom fees of {}", self.token)
    }

    fn check(&mut self, _: &Origin, scope: &mut Scope) -> Result<(), Problem> {
        self.custom_fees.note(self.token.name(), scope);
        self.custom_fees.check()
    }

    fn authority(&self) -> Option<Authority> {
        Authority::over_token(&self.token, vec![Role::FeeSchedule])
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let (mut tx, token) =
            (TokenFeeScheduleUpdateTransaction::new(), turn.world.token(&self.token));
        tx.token_id(token).custom_fees(self.custom_fees.for_token(turn));
        let collectors = self.custom_fees.collectors(turn).flat_map(|it| turn.world.consent_of(it));
        Ok(turn.submission(tx, collectors))
    }
}
