//! The ledger, and what the plan's names stand for on it so far.

use std::collections::HashMap;
use std::sync::{PoisonError, RwLock};

use assay_ledger::{
    AccountId, Actor, Address, ContractId, Ledger, Locator, Outage, Receipt, TokenId, TopicId,
};

use crate::plan::refs::{AccountRef, ActorRef, Kind, Name, OPERATOR, Ref};

/// Something that a step created.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entity {
    Token(TokenId),
    Topic(TopicId),
    Contract(ContractId),
}

impl Entity {
    pub(super) fn from_receipt(kind: Kind, receipt: &Receipt) -> Option<Self> {
        match kind {
            Kind::Token => receipt.token.map(Self::Token),
            Kind::Topic => receipt.topic.map(Self::Topic),
            Kind::Contract => receipt.contract.map(Self::Contract),
            Kind::Actor | Kind::Step | Kind::Refused => None,
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Token(_) => "token",
            Self::Topic(_) => "topic",
            Self::Contract(_) => "contract",
        }
    }

    pub fn number(self) -> u64 {
        match self {
            Self::Token(TokenId(number))
            | Self::Topic(TopicId(number))
            | Self::Contract(ContractId(number)) => number,
        }
    }
}

impl std::fmt::Display for Entity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        AccountId(self.number()).fmt(f)
    }
}

/// Lookups by name cannot fail: the loader has checked that each is defined by then, and its kind.
pub struct World<'a> {
    pub ledger: &'a dyn Ledger,
    names: &'a [Name],
    actors: Vec<Actor>,
    by_name: HashMap<&'a str, usize>,
    by_account: HashMap<AccountId, usize>,
    /// Steps that run side by side add to this.
    entities: RwLock<HashMap<Name, Entity>>,
}

impl<'a> World<'a> {
    pub(super) fn new(ledger: &'a dyn Ledger, names: &'a [Name], actors: Vec<Actor>) -> Self {
        let by_name = names.iter().map(|name| &**name).zip(0..).collect();
        let by_account = actors.iter().map(|actor| actor.id).zip(0..).collect();
        Self { ledger, names, actors, by_name, by_account, entities: RwLock::default() }
    }

    pub(super) fn bind(&self, name: &Name, entity: Entity) {
        self.entities.write().unwrap_or_else(PoisonError::into_inner).insert(name.clone(), entity);
    }

    pub fn actor(&self, actor: &ActorRef) -> &Actor {
        self.find_actor(&actor.0).expect("the loader checked the name")
    }

    /// Every plan has one.
    pub fn first_actor(&self) -> &Actor {
        &self.actors[0]
    }

    fn find_actor(&self, name: &str) -> Option<&Actor> {
        match name {
            OPERATOR => Some(self.ledger.operator()),
            _ => self.by_name.get(name).map(|&position| &self.actors[position]),
        }
    }

    /// Where under `actors` the account's actor stands.
    pub fn actor_position(&self, account: AccountId) -> Option<usize> {
        self.by_account.get(&account).copied()
    }

    pub fn actor_name(&self, account: AccountId) -> Option<&Name> {
        self.actor_position(account).map(|position| &self.names[position])
    }

    /// Whether it is an actor's or the operator's.
    pub fn is_own_account(&self, account: AccountId) -> bool {
        self.by_account.contains_key(&account) || account == self.ledger.operator().id
    }

    /// The actor behind an account, if it must sign for what it receives.
    pub fn consenting(&self, account: Locator) -> Option<&Actor> {
        let Locator::Id(id) = account else { return None };
        // Whether the operator asks to is not known, and its signature does no harm.
        let operator = Some(self.ledger.operator()).filter(|operator| operator.id == id);
        let actor = self.actor_position(id).map(|position| &self.actors[position]);
        actor.filter(|actor| actor.receiver_sig_required).or(operator)
    }

    pub fn account(&self, account: &AccountRef) -> Locator {
        self.resolve(account, |name| match self.find_actor(name) {
            Some(actor) => actor.id.into(),
            None => AccountId(self.number(name)).into(),
        })
    }

    /// `None` if the plan gives an id or an address that has no account.
    pub async fn account_id(&self, account: &AccountRef) -> Result<Option<AccountId>, Outage> {
        match (account, self.account(account)) {
            (Ref::Named(_), Locator::Id(id)) => Ok(Some(id)),
            (_, locator) => Ok(self.ledger.account(locator).await?.map(|account| account.id)),
        }
    }

    /// The address by which contracts know the account.
    pub async fn evm_address(&self, account: &AccountRef) -> Result<Address, Outage> {
        Ok(match account {
            Ref::Named(name) => match self.find_actor(name) {
                Some(actor) => actor.evm_address,
                None => Address::long_zero(self.number(name)),
            },
            Ref::Literal(Locator::Alias(address)) => *address,
            Ref::Literal(Locator::Id(id)) => {
                let account = self.ledger.account((*id).into()).await?;
                account.map_or(Address::long_zero(id.0), |account| account.evm_address)
            }
        })
    }

    pub fn token(&self, token: &Ref<TokenId>) -> TokenId {
        self.resolve(token, |name| TokenId(self.number(name)))
    }

    pub fn topic(&self, topic: &Ref<TopicId>) -> TopicId {
        self.resolve(topic, |name| TopicId(self.number(name)))
    }

    pub fn contract(&self, contract: &Ref<ContractId>) -> ContractId {
        self.resolve(contract, |name| ContractId(self.number(name)))
    }

    fn resolve<T: Copy>(&self, reference: &Ref<T>, named: impl FnOnce(&str) -> T) -> T {
        match reference {
            Ref::Named(name) => named(name),
            Ref::Literal(id) => *id,
        }
    }

    fn number(&self, name: &str) -> u64 {
        self.entities.read().unwrap_or_else(PoisonError::into_inner)[name].number()
    }
}
