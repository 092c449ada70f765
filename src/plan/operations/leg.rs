//! One movement of HBAR, of a token or of an NFT, as transfers and airdrops name it.

use std::collections::HashMap;
use std::fmt;

use assay_ledger::{NftId, TokenId};

use super::{Origin, one_of};
use crate::diagnostic::Problem;
use crate::plan::footprint::{Arrival, Touch};
use crate::plan::refs::{AccountRef, Ref};
use crate::plan::values::{PositiveHbar, Serial, Whole};
use crate::runner::World;
use crate::source::Span;

const MAX_LEGS: usize = 100;

#[derive(Clone, Debug)]
pub(super) enum Goods {
    Hbar(PositiveHbar),
    Fungible(Ref<TokenId>, Whole<1>),
    Nft(Ref<TokenId>, Serial),
}

impl Goods {
    pub fn of_token(
        token: &Ref<TokenId>,
        amount: Option<Whole<1>>,
        serial: Option<Serial>,
        span: Span,
    ) -> Result<Self, Problem> {
        one_of(span, &[("amount", amount.is_some()), ("serial", serial.is_some())])?;
        Ok(match serial {
            Some(serial) => Self::Nft(token.clone(), serial),
            None => Self::Fungible(token.clone(), amount.unwrap_or_default()),
        })
    }

    /// Its token, and how many of the smallest unit it is.
    pub fn measure(&self) -> (Option<&Ref<TokenId>>, i64) {
        match self {
            Self::Hbar(hbar) => (None, hbar.0.0),
            Self::Fungible(token, amount) => (Some(token), amount.0),
            Self::Nft(token, _) => (Some(token), 1),
        }
    }
}

impl fmt::Display for Goods {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hbar(hbar) => hbar.fmt(f),
            Self::Fungible(token, amount) => write!(f, "{amount} {token}"),
            Self::Nft(token, serial) => write!(f, "{token} #{serial}"),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Leg {
    pub from: AccountRef,
    pub to: AccountRef,
    pub goods: Goods,
}

impl Leg {
    pub fn footprint(&self, arrival: Arrival) -> impl Iterator<Item = Touch> + use<> {
        let (token, amount) = self.goods.measure();
        let nft =
            token.filter(|_| matches!(self.goods, Goods::Nft(..))).cloned().map(Touch::Control);
        // The receiver of an NFT may owe a royalty's fallback fee.
        let payers =
            [Some(self.from.clone()), nft.as_ref().map(|_| self.to.clone())].into_iter().flatten();
        let entity = token.and_then(Ref::name).cloned();
        let tolls =
            payers.filter_map(move |payer| Some(Touch::Toll { payer, entity: entity.clone()? }));
        let (from, to, token) = (self.from.clone(), self.to.clone(), token.cloned());
        nft.into_iter().chain(tolls).chain([Touch::Send { from, to, token, amount, arrival }])
    }
}

pub(super) fn nft(world: &World<'_>, token: &Ref<TokenId>, serial: Serial) -> hiero_sdk::NftId {
    NftId { token: world.token(token), serial: serial.0 }.into()
}

pub(super) fn token_or_nft(token: &Ref<TokenId>, serial: Option<Serial>) -> String {
    serial.map_or_else(|| token.to_string(), |serial| Goods::Nft(token.clone(), serial).to_string())
}

/// Each account's legs are summed before they are sent, and no sum may overflow.
pub(super) fn check_list(legs: &[Leg], origin: &Origin) -> Result<(), Problem> {
    if legs.is_empty() {
        return origin.refuse("this list is empty", "say what goes to whom");
    }
    if legs.len() > MAX_LEGS {
        return origin.refuse(
            format!("this list has more than {MAX_LEGS} entries, and no transaction holds so many"),
            "split it",
        );
    }
    let mut totals: HashMap<_, i128> = HashMap::new();
    for (token, amount) in legs.iter().map(|leg| leg.goods.measure()) {
        *totals.entry(token).or_default() += i128::from(amount);
    }
    match totals.values().all(|total| *total <= i64::MAX.into()) {
        true => Ok(()),
        false => origin.refuse("these amounts add up to more than can exist", "lower them"),
    }
}
