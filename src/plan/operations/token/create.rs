//! Creating a token.

use assay_ledger::Submission;
use async_trait::async_trait;
use hiero_sdk::{TokenCreateTransaction, TokenSupplyType, TokenType};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{TokenKeys, set_key};
use crate::plan::Step;
use crate::plan::footprint::Touch;
use crate::plan::keys::Role;
use crate::plan::operations::custom_fees::CustomFees;
use crate::plan::operations::{Operation, Origin, Read};
use crate::plan::refs::{Kind, Ref};
use crate::plan::scope::Scope;
use crate::plan::text::{Memo, Text};
use crate::plan::values::Whole;
use crate::runner::{Certainty, Halt, Turn};
use crate::yaml::Node;

/// Creates a token. The actor is its treasury, and holds its admin and supply keys unless `keys` says otherwise.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Create {
    /// The token's name.
    name: Text,
    /// The token's symbol.
    symbol: Text,
    /// `fungible` by default.
    #[serde(default, rename = "type")]
    kind: TokenKind,
    /// How wallets show it. A plan's amounts count the smallest unit.
    #[serde(default)]
    decimals: Whole<0, { i32::MAX as i64 }>,
    /// In the token's smallest unit.
    #[serde(default)]
    initial_supply: Whole<0>,
    /// Without it, the supply has no limit.
    max_supply: Option<Whole<1>>,
    /// Whether each new holder starts frozen.
    #[serde(default)]
    freeze_default: bool,
    #[serde(default)]
    keys: TokenKeys,
    #[serde(default)]
    custom_fees: CustomFees,
    /// The token's own memo.
    #[serde(default)]
    memo: Memo,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum TokenKind {
    #[default]
    Fungible,
    Nft,
}

pub(in crate::plan::operations) fn read(node: &Node, origin: &Origin, scope: &mut Scope) -> Read {
    // A fee may be charged in the token itself.
    let mut create: Create = scope.read_naming(node, Some((origin.id, Kind::Token)))?;
    create.custom_fees.check()?;
    create.keys.admin.get_or_insert(origin.actor.into());
    create.keys.supply.get_or_insert(origin.actor.into());
    create.custom_fees.note(Some(origin.id), scope);
    scope.collections.extend(matches!(create.kind, TokenKind::Nft).then(|| origin.id.clone()));
    Ok(Box::new(create))
}

#[async_trait]
impl Operation for Create {
    fn describe(&self) -> String {
        match self.kind {
            TokenKind::Fungible => format!(
                "creates the token {} with a supply of {}",
                self.symbol, self.initial_supply
            ),
            TokenKind::Nft => format!("creates the NFT collection {}", self.symbol),
        }
    }

    fn creates(&self) -> Option<Kind> {
        Some(Kind::Token)
    }

    fn footprint(&self, _: &Step) -> Vec<Touch> {
        vec![if self.custom_fees.is_empty() {
            Touch::Supply(self.initial_supply.0)
        } else {
            Touch::Everything
        }]
    }

    async fn build(&self, turn: &Turn<'_>) -> Result<Submission, Halt> {
        let mut tx = TokenCreateTransaction::new();
        tx.name(self.name.fill(turn.world))
            .symbol(self.symbol.fill(turn.world))
            .token_memo(self.memo.fill(turn.world))
            .token_type(match self.kind {
                TokenKind::Fungible => TokenType::FungibleCommon,
                TokenKind::Nft => TokenType::NonFungibleUnique,
            })
            .decimals(self.decimals.0 as u32)
            .initial_supply(self.initial_supply.0 as u64)
            .freeze_default(self.freeze_default)
            .custom_fees(self.custom_fees.for_token(turn))
            .treasury_account_id(turn.actor.id.into())
            // Left out, the SDK would write 0.0.0 here.
            .auto_renew_account_id(turn.actor.id.into());
        if let Some(most) = self.max_supply {
            tx.token_supply_type(TokenSupplyType::Finite).max_supply(most.0 as u64);
        }
        for (role, key) in self.keys.given().filter(|(_, key)| key.is_some()) {
            set_key!(tx, role, turn.world.keys(key).key);
        }
        let admin = self.keys.admin.iter().flat_map(|admin| turn.world.keys(admin).signers);
        let collectors =
            self.custom_fees.collectors(turn).flat_map(|it| turn.world.signers_for(it));
        Ok(turn.submission(tx, admin.chain(collectors)))
    }

    fn note_keys(&self, origin: &Origin, scope: &mut Scope) {
        scope.hand_over(Some(origin.id), self.keys.given(), origin);
    }

    fn rekey(&self, turn: &Turn<'_>, certainty: Certainty) {
        let token = turn.world.token(&Ref::Named(turn.step.id.clone()));
        turn.world.hand_over(token.0, self.keys.given(), certainty);
    }
}
