//! The values that a plan's fields hold. Each is read from the text that was typed.

use std::fmt::{self, Display};
use std::time::Duration;

use assay_ledger::{AmountError, Decimal, Hbar, Status};
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::assertions::{Amount, cannot_fail, nothing_to_compare};
use crate::diagnostic::{Problem, nearest};
use crate::source::Span;

/// Reads a scalar with `parse`, whose error is a cause and a remedy joined by a semicolon.
pub(crate) fn scalar<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    parse(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

/// An exact amount of HBAR, of at least `LEAST` tinybar.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct HbarAmount<const LEAST: i64>(pub Hbar);

pub type PositiveHbar = HbarAmount<1>;
pub type HbarBalance = HbarAmount<0>;

impl<'de, const LEAST: i64> Deserialize<'de> for HbarAmount<LEAST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, |text| match hbar(text)? {
            amount if amount.0 >= LEAST => Ok(Self(amount)),
            _ => Err(too_small(text, LEAST)),
        })
    }
}

impl<const LEAST: i64> Display for HbarAmount<LEAST> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} HBAR", self.0)
    }
}

pub(super) fn hbar(text: &str) -> Result<Hbar, String> {
    text.trim().parse().map_err(|error| match error {
        AmountError::Malformed => format!(
            "`{text}` is not an amount of HBAR; write it like 2.5, without a unit or separators"
        ),
        AmountError::TooFine => {
            format!("{text} HBAR is finer than a tinybar; use at most 8 decimal places")
        }
        AmountError::TooLarge => {
            format!("{text} HBAR is more than there is; the supply is {}", Hbar::SUPPLY)
        }
    })
}

/// A whole number in `LEAST..=MOST`.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Whole<const LEAST: i64, const MOST: i64 = { i64::MAX }>(pub i64);

impl<'de, const LEAST: i64, const MOST: i64> Deserialize<'de> for Whole<LEAST, MOST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, |text| whole(text, LEAST, MOST).map(Self))
    }
}

impl<const LEAST: i64, const MOST: i64> Display for Whole<LEAST, MOST> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub(super) fn whole(text: &str, least: i64, most: i64) -> Result<i64, String> {
    match Decimal(text.trim()).scaled(0) {
        Ok(number) if number < least.into() => Err(too_small(text, least)),
        Ok(number) if number <= most.into() => Ok(number as i64),
        Ok(_) | Err(AmountError::TooLarge) => {
            Err(format!("{text} is too large; the most is {most}"))
        }
        Err(AmountError::TooFine) => Err(format!(
            "{text} is not a whole number; token amounts count the smallest unit, whatever the decimals"
        )),
        Err(AmountError::Malformed) => {
            Err(format!("`{text}` is not a number; write it like 1000, without separators"))
        }
    }
}

fn too_small(text: &str, least: i64) -> String {
    match least {
        1 => format!("{text} is too small; it must be above 0"),
        _ => format!("{text} is too small; the least is {least}"),
    }
}

/// An NFT's number within its token.
pub type Serial = Whole<1>;

/// The serial numbers of NFTs.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Serials(Vec<Serial>);

impl Serials {
    pub fn numbers(&self) -> impl Iterator<Item = i64> {
        self.0.iter().map(|serial| serial.0)
    }
}

impl Display for Serials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self.0.iter().map(|serial| format!("#{serial}")).collect::<Vec<_>>().join(", "),
        )
    }
}

/// A length of time, such as `90s` or `7d`.
#[derive(Clone, Copy, Debug)]
pub struct Period(pub Duration);

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, |text| {
            // To the library, `M` is a month.
            let duration = humantime::parse_duration(text).ok().filter(|_| !text.contains('M'));
            duration.map(Self).ok_or_else(|| {
                format!(
                    "`{text}` is not a duration; write a number with ms, s, m, h or d, like 30s"
                )
            })
        })
    }
}

/// In the largest unit that makes it whole.
impl Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = self.0.as_millis();
        let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
        let (size, unit) = units
            .into_iter()
            .find(|(size, _)| millis > 0 && millis.is_multiple_of(*size))
            .unwrap_or((1, "ms"));
        write!(f, "{}{unit}", millis / size)
    }
}

pub fn statuses() -> impl Iterator<Item = Status> {
    (0..1000).filter_map(|code| Status::try_from(code).ok())
}

/// A Hedera status, by its name.
#[derive(Clone, Copy, Debug)]
pub struct StatusName(pub Status);

impl<'de> Deserialize<'de> for StatusName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, |text| match Status::from_str_name(text) {
            Some(Status::Ok) => {
                Err("`OK` is never how a transaction ends; write SUCCESS".to_owned())
            }
            Some(status) => Ok(Self(status)),
            None => {
                let names = statuses().map(|it| it.as_str_name());
                let example =
                    nearest(text, names).unwrap_or(Status::InvalidSignature.as_str_name());
                Err(format!("`{text}` is not a Hedera status; did you mean `{example}`?"))
            }
        })
    }
}

/// What an assertion asks of a number.
#[derive(Clone, Copy, Debug)]
pub struct Bounds<T> {
    pub equals: Option<T>,
    pub min: Option<T>,
    pub max: Option<T>,
}

/// The [`Bounds`] of an assertion that has those three fields.
macro_rules! bounded {
    ($assertion:expr) => {
        $crate::plan::values::Bounds {
            equals: $assertion.equals,
            min: $assertion.min,
            max: $assertion.max,
        }
    };
}
pub(super) use bounded;

#[expect(private_bounds, reason = "only assertions have bounds")]
impl<T: Amount> Bounds<T> {
    pub fn check(&self, span: Span) -> Result<(), Problem> {
        let Some(lowest) = self.equals.or(self.min).or(self.max) else {
            return Err(nothing_to_compare(span, "`equals`, `min` or `max`"));
        };
        if self.admit(T::of(0)) && self.admit(T::of(T::MOST)) {
            let why = format!("every amount is {self}");
            return Err(cannot_fail(span, &why, "write `equals`, a `min` above 0, or a `max`"));
        }
        match self.admit(lowest) {
            true => Ok(()),
            false => Err(Problem::new(format!("no number is {self}"))
                .at(span)
                .help("correct one of the bounds")),
        }
    }

    pub fn admit(&self, actual: T) -> bool {
        self.equals.is_none_or(|equals| actual == equals)
            && self.min.is_none_or(|min| actual >= min)
            && self.max.is_none_or(|max| actual <= max)
    }
}

impl<T: Copy + Display> Display for Bounds<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bounds = [("exactly", self.equals), ("at least", self.min), ("at most", self.max)];
        let given =
            bounds.into_iter().filter_map(|(words, bound)| Some(format!("{words} {}", bound?)));
        f.write_str(&given.collect::<Vec<_>>().join(" and "))
    }
}
