//! The ledger, and what the plan's names stand for on it so far.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use alloy_dyn_abi::DynSolValue;
use assay_ledger::{
    AccountId, Actor, Address, ContractId, Entity, Keys, Ledger, Locator, Outage, PublicKey,
    ScheduleId, Timestamp, TokenId, TopicId,
};
use hiero_sdk::{Key, KeyList};

use super::host::Host;
use super::locks::Holder;
use super::{Certainty, History, Locks, Options};
use crate::locked;
use crate::plan::Plan;
use crate::plan::abi::show;
use crate::plan::assertions::{Events, Topics};
use crate::plan::captures::entity_at;
use crate::plan::keys::{KeyRef, Role};
use crate::plan::refs::{AccountRef, ActorRef, Name, OPERATOR, Ref};

/// Lookups by name cannot fail: the loader has checked that each is defined by then, and its kind.
pub struct World<'a> {
    pub ledger: &'a dyn Ledger,
    pub plan: &'a Plan,
    pub host: Host,
    pub history: History,
    /// What assertions have read so far of topics and of logs, which only ever grow.
    pub topics: Topics,
    pub events: Events,
    actors: Vec<Actor>,
    by_name: HashMap<&'a str, usize>,
    by_account: HashMap<AccountId, usize>,
    key_owners: HashMap<PublicKey, Name>,
    /// Steps that run side by side add to these.
    entities: Mutex<HashMap<Name, Entity>>,
    captured: Mutex<HashMap<Name, DynSolValue>>,
    /// The captures that were taken from JSON, as they were written there.
    captured_json: Mutex<HashMap<Name, String>>,
    locks: Mutex<Locks>,
    expiries: Mutex<HashMap<(Vec<u8>, Duration), Timestamp>>,
}

impl<'a> World<'a> {
    pub(super) fn new(
        ledger: &'a dyn Ledger,
        plan: &'a Plan,
        actors: Vec<Actor>,
        options: &Options,
    ) -> Self {
        let by_name = plan.actor_names.iter().map(|name| &**name).zip(0..).collect();
        let by_account = actors.iter().map(|actor| actor.id).zip(0..).collect();
        let mut key_owners = HashMap::new();
        let operator = (&OPERATOR.into(), ledger.operator());
        for (name, actor) in plan.actor_names.iter().zip(&actors).chain([operator]) {
            for keys in std::iter::once(&actor.keys).chain(&actor.spare_keys) {
                if let Key::Single(_) = keys.key {
                    key_owners.extend(keys.signers.iter().map(|key| (*key, name.clone())));
                }
            }
        }
        Self {
            ledger,
            plan,
            history: History::new(actors.iter().map(|actor| actor.id), ledger),
            topics: Topics::default(),
            events: Events::default(),
            key_owners,
            actors,
            by_name,
            by_account,
            entities: Mutex::default(),
            captured: Mutex::default(),
            captured_json: Mutex::default(),
            host: Host::new(options),
            locks: Mutex::default(),
            expiries: Mutex::default(),
        }
    }

    pub(super) fn bind(&self, name: &Name, entity: Entity) {
        locked(&self.entities).insert(name.clone(), entity);
    }

    /// A captured address may have been a forecast, at which there is something by now.
    pub(super) async fn revisit_addresses(&self) -> Result<(), Outage> {
        let names: Vec<_> = locked(&self.captured)
            .iter()
            .filter(|(name, value)| value.as_address().is_some() && self.entity(name).is_none())
            .map(|(name, _)| name.clone())
            .collect();
        for name in names {
            if let Some(address) = self.captured_address(&name) {
                entity_at(address, self)
                    .await?
                    .into_iter()
                    .for_each(|entity| self.bind(&name, entity));
            }
        }
        Ok(())
    }

    /// What `${name}` or `${name.field}` stands for.
    pub fn text_of(&self, name: &str, field: Option<&str>) -> String {
        let (actor, captured) = (self.find_actor(name), locked(&self.captured).get(name).cloned());
        let number = actor.map_or_else(|| self.number(name), |actor| actor.id.0);
        match (field, captured) {
            (Some("evmAddress"), _) => {
                let own = actor.map(|it| it.evm_address).or(self.captured_address(name));
                own.unwrap_or(Address::long_zero(number)).to_string()
            }
            (None, Some(DynSolValue::String(text))) => text,
            (None, Some(DynSolValue::Bytes(bytes))) => format!("0x{}", hex::encode(bytes)),
            (None, Some(DynSolValue::Address(address)))
                if !matches!(self.entity(name), Some(Entity::Contract(_))) =>
            {
                format!("{address:#x}")
            }
            (None, Some(value)) if value.as_address().is_none() => show(&[value], self),
            _ => AccountId(number).to_string(),
        }
    }

    pub(super) fn keep(&self, name: &Name, value: DynSolValue) {
        locked(&self.captured).insert(name.clone(), value);
    }

    pub(super) fn keep_json(&self, name: &Name, json: String) {
        locked(&self.captured_json).insert(name.clone(), json);
    }

    /// `None` unless the name is a capture's that was taken from JSON.
    pub fn captured_json(&self, name: &str) -> Option<String> {
        locked(&self.captured_json).get(name).cloned()
    }

    pub fn captured(&self, name: &str) -> DynSolValue {
        locked(&self.captured)[name].clone()
    }

    fn captured_address(&self, name: &str) -> Option<Address> {
        locked(&self.captured).get(name)?.as_address().map(Address::from)
    }

    fn entity(&self, name: &str) -> Option<Entity> {
        locked(&self.entities).get(name).copied()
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
        self.actor_position(account).map(|position| &self.plan.actor_names[position])
    }

    pub fn is_actor_or_operator(&self, account: AccountId) -> bool {
        self.by_account.contains_key(&account) || account == self.ledger.operator().id
    }

    /// The actor whose single key it is or was.
    pub(super) fn owner_of(&self, key: &PublicKey) -> Option<Name> {
        self.key_owners.get(key).cloned()
    }

    /// The plan's name for what a step created or captured, or else its id.
    pub(super) fn name_of_entity(&self, number: u64) -> String {
        match self.entity_names().get(&number) {
            Some(name) => name.to_string(),
            None => self.name_of(AccountId(number)),
        }
    }

    /// Its name in the plan, or else its id.
    pub fn name_of(&self, account: AccountId) -> String {
        match self.actor_name(account) {
            Some(name) => name.to_string(),
            None if self.is_actor_or_operator(account) => OPERATOR.to_owned(),
            None => account.to_string(),
        }
    }

    /// The plan's names for what its steps have created or captured, by number.
    pub(super) fn entity_names(&self) -> HashMap<u64, Name> {
        let entities = locked(&self.entities);
        let mut named: Vec<_> =
            entities.iter().map(|(name, it)| (it.number(), name.clone())).collect();
        named.retain(|(number, _)| !self.is_actor_or_operator(AccountId(*number)));
        named.sort_unstable();
        named.into_iter().collect()
    }

    /// The plan's name for what has the address, or else the address.
    pub fn name_at(&self, address: Address) -> String {
        let mut actors = self.actors.iter().chain([self.ledger.operator()]);
        if let Some(actor) =
            actors.find(|it| it.evm_address == address || Some(it.id.0) == address.number())
        {
            return self.name_of(actor.id);
        }
        let entities = locked(&self.entities).clone();
        let there = entities.into_iter().filter(|(name, entity)| {
            self.captured_address(name) == Some(address)
                || Some(entity.number()) == address.number()
        });
        there.map(|(name, _)| name.to_string()).min().unwrap_or_else(|| address.to_string())
    }

    pub fn locks(&self) -> MutexGuard<'_, Locks> {
        locked(&self.locks)
    }

    /// The key that an actor's name stands for. Its account may since have changed to another's.
    pub fn keys_of(&self, actor: &ActorRef) -> Keys {
        self.locks().own_keys(self.actor(actor)).clone()
    }

    pub fn signers_of(&self, actor: &ActorRef) -> Vec<PublicKey> {
        self.locks().own_keys(self.actor(actor)).signers.clone()
    }

    /// An empty list is how Hedera spells no key.
    pub fn keys(&self, key: &KeyRef) -> Keys {
        let key = match key {
            KeyRef::Holder(Ref::Named(name)) if self.find_actor(name).is_some() => {
                return self.keys_of(&ActorRef(name.clone()));
            }
            KeyRef::Holder(contract) => Key::ContractId(self.contract(contract).into()),
            KeyRef::None => KeyList::new().into(),
        };
        Keys { key, signers: Vec::new() }
    }

    fn actor_behind(&self, account: Locator) -> Option<&Actor> {
        let Locator::Id(id) = account else { return None };
        let actor = self.actor_position(id).map(|position| &self.actors[position]);
        actor.or(Some(self.ledger.operator()).filter(|operator| operator.id == id))
    }

    /// Who signs for the account, if it is the run's.
    pub fn signers_for(&self, account: Locator) -> Vec<PublicKey> {
        self.actor_behind(account)
            .map(|actor| self.locks().account_signers(actor))
            .unwrap_or_default()
    }

    /// Who signs for the account, if it must sign for what it receives.
    pub fn consent_of(&self, account: Locator) -> Vec<PublicKey> {
        // Whether the operator asks to is not known, and its signature does no harm.
        let asks = |actor: &Actor| {
            actor.id == self.ledger.operator().id || self.locks().needs_consent(actor)
        };
        if self.actor_behind(account).is_some_and(asks) {
            self.signers_for(account)
        } else {
            Vec::new()
        }
    }

    pub fn hand_over<'k>(
        &self,
        entity: u64,
        keys: impl Iterator<Item = (Role, &'k KeyRef)>,
        certainty: Certainty,
    ) {
        for (role, key) in keys {
            let actor = key.holder().filter(|name| self.find_actor(name).is_some());
            let holder = actor.map(|name| Holder {
                actor: ActorRef(name.clone()),
                signers: self.keys(key).signers,
            });
            self.locks().set_holder(entity, role, holder, certainty);
        }
    }

    /// The time that is `period` from now. Until the next wait, the same `schedule` gets the same
    /// one again, so that whether it is a duplicate does not depend on how fast the network is.
    pub fn expiry(&self, schedule: Vec<u8>, period: Duration) -> Timestamp {
        let whole_seconds =
            |time: Timestamp| Timestamp::default() + Duration::from_secs(time.seconds());
        *locked(&self.expiries)
            .entry((schedule, period))
            .or_insert_with(|| whole_seconds(self.ledger.now() + period))
    }

    pub(super) async fn wait(&self, duration: Duration) -> Result<(), Outage> {
        locked(&self.expiries).clear();
        self.ledger.wait(duration).await
    }

    /// A mistyped id must not pass for a token of which nobody holds any.
    pub async fn token_exists(&self, token: &Ref<TokenId>) -> Result<bool, Outage> {
        let is_known =
            matches!(token.name().and_then(|name| self.entity(name)), Some(Entity::Token(_)));
        Ok(is_known || self.ledger.token(self.token(token)).await?.is_some())
    }

    /// A mistyped id must not pass for a contract that has logged nothing.
    pub async fn can_emit(&self, contract: &Ref<ContractId>) -> Result<bool, Outage> {
        let id = self.contract(contract);
        Ok(contract.name().is_some_and(|name| self.entity(name).is_some())
            || self.ledger.account(id.account().into()).await?.is_some()
            || self.ledger.token(TokenId(id.0)).await?.is_some())
    }

    pub fn account(&self, account: &AccountRef) -> Locator {
        self.resolve(account, |name| match self.find_actor(name) {
            Some(actor) => actor.id.into(),
            None => match (self.entity(name), self.captured_address(name)) {
                (None, Some(address)) => address.into(),
                _ => AccountId(self.number(name)).into(),
            },
        })
    }

    /// `None` if the plan gives an id or an address that has no account.
    pub async fn account_id(&self, account: &AccountRef) -> Result<Option<AccountId>, Outage> {
        match (account, self.account(account)) {
            (Ref::Named(name), Locator::Id(id)) if self.captured_address(name).is_none() => {
                Ok(Some(id))
            }
            (_, locator) => Ok(self.ledger.account(locator).await?.map(|account| account.id)),
        }
    }

    /// The address by which contracts know the account.
    pub async fn evm_address(&self, account: &AccountRef) -> Result<Address, Outage> {
        let is_text =
            |name: &Name| locked(&self.captured).get(name).is_some_and(|it| it.as_str().is_some());
        let by_id = account
            .name()
            .filter(|name| is_text(name))
            .map(|name| Ref::Literal(AccountId(self.number(name)).into()));
        Ok(match by_id.as_ref().unwrap_or(account) {
            Ref::Named(name) => match self.find_actor(name) {
                Some(actor) => actor.evm_address,
                None => {
                    self.captured_address(name).unwrap_or(Address::long_zero(self.number(name)))
                }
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

    pub fn schedule(&self, schedule: &Ref<ScheduleId>) -> ScheduleId {
        self.resolve(schedule, |name| ScheduleId(self.number(name)))
    }

    pub(super) fn number_of(&self, entity: &Ref<u64>) -> u64 {
        self.resolve(entity, |name| self.number(name))
    }

    fn resolve<T: Copy>(&self, reference: &Ref<T>, named: impl FnOnce(&str) -> T) -> T {
        match reference {
            Ref::Named(name) => named(name),
            Ref::Literal(id) => *id,
        }
    }

    /// 0, which nothing has, for a captured address at which there was nothing.
    fn number(&self, name: &str) -> u64 {
        self.entity(name).map_or(0, Entity::number)
    }
}
