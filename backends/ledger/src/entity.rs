//! Something that a transaction can create, with its kind.

use std::fmt;

use crate::{AccountId, ContractId, ScheduleId, TokenId, TopicId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entity {
    Account(AccountId),
    Token(TokenId),
    Topic(TopicId),
    Contract(ContractId),
    Schedule(ScheduleId),
}

impl Entity {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Account(_) => "account",
            Self::Token(_) => "token",
            Self::Topic(_) => "topic",
            Self::Contract(_) => "contract",
            Self::Schedule(_) => "schedule",
        }
    }

    /// The last part of its id. Entities of all kinds share one series of numbers.
    pub fn number(self) -> u64 {
        match self {
            Self::Account(AccountId(number))
            | Self::Token(TokenId(number))
            | Self::Topic(TopicId(number))
            | Self::Contract(ContractId(number))
            | Self::Schedule(ScheduleId(number)) => number,
        }
    }
}

impl fmt::Display for Entity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        AccountId(self.number()).fmt(f)
    }
}
