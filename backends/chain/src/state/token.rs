//! Tokens, who is associated with them, and airdrops that wait to be claimed.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use assay_ledger::{AccountId, Status, Timestamp, TokenId, proto};

use super::State;

#[derive(Clone, Debug)]
pub struct Token {
    pub name: String,
    pub symbol: String,
    pub memo: String,
    pub metadata: Vec<u8>,
    pub decimals: u32,
    pub initial_supply: i64,
    pub total_supply: i64,
    /// 0 for no limit.
    pub max_supply: i64,
    pub treasury: AccountId,
    pub keys: TokenKeys,
    pub freeze_default: bool,
    pub auto_renew_account: Option<AccountId>,
    pub auto_renew_period: Option<Duration>,
    pub expiry: Timestamp,
    pub created: Timestamp,
}

#[derive(Clone, Debug)]
pub struct TokenKeys {
    pub admin: Option<proto::Key>,
    pub kyc: Option<proto::Key>,
    pub wipe: Option<proto::Key>,
    pub supply: Option<proto::Key>,
    pub freeze: Option<proto::Key>,
    pub fee_schedule: Option<proto::Key>,
    pub pause: Option<proto::Key>,
    pub metadata: Option<proto::Key>,
}

/// One account's association with one token.
#[derive(Clone, Copy, Debug)]
pub struct Relation {
    pub balance: i64,
    /// Whether it uses one of the account's automatic slots.
    pub automatic: bool,
    pub frozen: bool,
    /// True when the token has no KYC key.
    pub kyc_granted: bool,
    pub created: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AirdropId {
    pub receiver: AccountId,
    pub sender: AccountId,
    pub token: TokenId,
}

/// A pending airdrop. Nothing is held back for it: the sender keeps the tokens until the claim.
#[derive(Clone, Copy, Debug)]
pub struct Airdrop {
    pub amount: i64,
    pub changed: Timestamp,
}

impl State {
    pub fn token(&self, id: TokenId) -> Option<&Token> {
        self.tokens.get(&id).map(|token| &**token)
    }

    pub fn tokens(&self) -> impl Iterator<Item = (TokenId, &Token)> {
        self.tokens.iter().map(|(id, token)| (*id, &**token))
    }

    pub(crate) fn usable_token(&self, id: Option<&proto::TokenId>) -> Result<TokenId, Status> {
        let id = id.and_then(TokenId::from_proto);
        id.filter(|id| self.tokens.contains_key(id)).ok_or(Status::InvalidTokenId)
    }

    pub(crate) fn add_token(&mut self, token: Token) -> TokenId {
        let id = TokenId(self.take_number());
        self.account_mut(token.treasury).treasury_titles += 1;
        self.tokens.insert(id, Arc::new(token));
        id
    }

    pub fn relation(&self, account: AccountId, token: TokenId) -> Option<&Relation> {
        self.relations.get(&(account, token))
    }

    pub(crate) fn relation_mut(
        &mut self,
        account: AccountId,
        token: TokenId,
    ) -> Result<&mut Relation, Status> {
        self.relations.get_mut(&(account, token)).ok_or(Status::TokenNotAssociatedToAccount)
    }

    /// The account's associations with tokens whose numbers are in range.
    pub fn relations_of(
        &self,
        account: AccountId,
        tokens: RangeInclusive<u64>,
    ) -> impl DoubleEndedIterator<Item = (TokenId, &Relation)> {
        let range = (account, TokenId(*tokens.start()))..=(account, TokenId(*tokens.end()));
        self.relations.range(range).map(|((_, token), relation)| (*token, relation))
    }

    /// The token's associations with accounts whose numbers are in range.
    pub fn holders_of(
        &self,
        token: TokenId,
        accounts: RangeInclusive<u64>,
    ) -> impl DoubleEndedIterator<Item = (AccountId, &Relation)> {
        let range = (token, AccountId(*accounts.start()))..=(token, AccountId(*accounts.end()));
        let holders = self.holders.range(range);
        holders.map(|&(token, account)| (account, &self.relations[&(account, token)]))
    }

    /// Associates an account with a token, both already found, on the token's default terms.
    pub(crate) fn associate(
        &mut self,
        account: AccountId,
        token: TokenId,
        automatic: bool,
        now: Timestamp,
    ) {
        let terms = &self.tokens[&token];
        let is_treasury = terms.treasury == account;
        let relation = Relation {
            balance: 0,
            automatic,
            frozen: terms.freeze_default && terms.keys.freeze.is_some() && !is_treasury,
            kyc_granted: terms.keys.kyc.is_none() || is_treasury,
            created: now,
        };
        self.relations.insert((account, token), relation);
        self.holders.insert((token, account));
        if automatic {
            self.account_mut(account).used_auto_associations += 1;
        }
    }

    pub(crate) fn dissociate(&mut self, account: AccountId, token: TokenId) {
        self.holders.remove(&(token, account));
        if self.relations.remove(&(account, token)).is_some_and(|relation| relation.automatic) {
            self.account_mut(account).used_auto_associations -= 1;
        }
    }

    pub fn airdrop(&self, id: AirdropId) -> Option<&Airdrop> {
        self.airdrops.get(&id)
    }

    /// By sender, then token.
    pub fn airdrops_to(
        &self,
        receiver: AccountId,
    ) -> impl DoubleEndedIterator<Item = (AirdropId, &Airdrop)> {
        let first = AirdropId { receiver, ..AirdropId::default() };
        let last = AirdropId { receiver, sender: AccountId(u64::MAX), token: TokenId(u64::MAX) };
        self.airdrops.range(first..=last).map(|(id, airdrop)| (*id, airdrop))
    }

    /// By receiver, then token.
    pub fn airdrops_from(
        &self,
        sender: AccountId,
    ) -> impl DoubleEndedIterator<Item = (AirdropId, &Airdrop)> {
        let beyond = AirdropId { receiver: AccountId(u64::MAX), ..AirdropId::default() };
        let ids = self.airdrops_by_sender.range((sender, AirdropId::default())..(sender, beyond));
        ids.map(|(_, id)| (*id, &self.airdrops[id]))
    }

    pub(crate) fn put_airdrop(&mut self, id: AirdropId, airdrop: Airdrop) {
        self.airdrops.insert(id, airdrop);
        self.airdrops_by_sender.insert((id.sender, id));
    }

    pub(crate) fn take_airdrop(&mut self, id: AirdropId) -> Option<Airdrop> {
        self.airdrops_by_sender.remove(&(id.sender, id));
        self.airdrops.remove(&id)
    }
}
