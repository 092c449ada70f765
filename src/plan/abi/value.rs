//! Solidity values as a plan writes them, and as a report shows them.

use std::fmt::{self, Display};

use alloy_dyn_abi::{DynSolType, DynSolValue, Specifier};
use alloy_json_abi::Param;
use alloy_primitives::hex;
use assay_ledger::{Decimal, Outage};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::diagnostic::{Problem, count};
use crate::plan::captures::Use;
use crate::plan::refs::{AccountRef, Kind, Name};
use crate::plan::scope::Scope;
use crate::plan::text::Memo;
use crate::runner::World;
use crate::source::Span;
use crate::yaml::Node;

const HAVE_ADDRESSES: &[Kind] =
    &[Kind::Actor, Kind::Contract, Kind::Token, Kind::Schedule, Kind::Address];
const MAX_WORDS: usize = 1 << 16;
/// How much of a long value a report shows.
const SHOWN_CHARS: usize = 200;

pub fn solidity_type(parameter: &Param) -> Result<DynSolType, Problem> {
    parameter.resolve().ok().filter(|kind| words(kind) <= MAX_WORDS).ok_or_else(|| {
        Problem::new(format!("`{}` is not a Solidity type that a call could carry", parameter.ty))
            .help("compile the contract again")
    })
}

/// The size of a value whose lists of any length have one item.
fn words(kind: &DynSolType) -> usize {
    match kind {
        DynSolType::FixedArray(item, length) => words(item).saturating_mul(*length),
        DynSolType::Array(item) => words(item),
        DynSolType::Tuple(fields) => fields.iter().map(words).fold(0, usize::saturating_add),
        _ => 1,
    }
}

/// A value of a known type, parts of which may be known only once the run has started.
#[derive(Debug)]
pub enum Argument {
    /// With the text that was typed.
    Value(DynSolValue, String),
    Address(AccountRef),
    Text(Memo),
    Captured(Name, DynSolType),
    Array(Arguments),
    FixedArray(Arguments),
    Tuple(Arguments),
}

#[derive(Debug, Default)]
pub struct Arguments(Vec<Argument>);

impl Arguments {
    pub fn count(node: &Node) -> Result<usize, Problem> {
        node.entries().map(<[_]>::len).or_else(|_| node.items().map(<[_]>::len))
    }

    /// From a list, or from a map by the parameters' names. `owner` is what takes them.
    pub fn read(
        owner: &str,
        parameters: &[Param],
        node: Option<&Node>,
        span: Span,
        scope: &Scope,
    ) -> Result<Self, Problem> {
        let given = node.map_or(Ok(Vec::new()), |node| Self::read_some(parameters, node, scope))?;
        let written = node.map_or(Ok(0), Self::count)?;
        if written != parameters.len() {
            let declared =
                parameters.iter().map(|it| format!("{} {}", it.selector_type(), it.name));
            let declared: Vec<_> = declared.map(|it| it.trim_end().to_owned()).collect();
            let cause = format!(
                "{owner} takes {}, and the plan gives {written}",
                count(parameters.len(), "value")
            );
            return Err(Problem::new(cause)
                .at(node.map_or(span, |node| node.span))
                .help(format!("give one for each of ({})", declared.join(", "))));
        }
        Ok(Self(given.into_iter().map(|(_, argument)| argument).collect()))
    }

    /// Those that are given, in order, each with its parameter's position.
    pub fn read_some(
        parameters: &[Param],
        node: &Node,
        scope: &Scope,
    ) -> Result<Vec<(usize, Argument)>, Problem> {
        let mut nodes = Vec::new();
        match node.entries() {
            Ok(entries) => {
                let names = || parameters.iter().map(|it| &*it.name);
                for entry in entries {
                    let position = names().position(|name| *name == *entry.key);
                    let unknown = || entry.unknown(names().filter(|name| !name.is_empty()));
                    nodes.push((position.ok_or_else(unknown)?, &entry.value));
                }
                nodes.sort_by_key(|(position, _)| *position);
            }
            Err(_) if node.items()?.len() == parameters.len() => {
                nodes.extend(node.items()?.iter().enumerate())
            }
            Err(_) => {}
        }
        let read =
            |(position, node)| Ok((position, Argument::read(&parameters[position], node, scope)?));
        nodes.into_iter().map(read).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Argument> {
        self.0.iter()
    }

    pub async fn values(&self, world: &World<'_>) -> Result<Vec<DynSolValue>, Outage> {
        let mut values = Vec::new();
        for argument in &self.0 {
            values.push(argument.value(world).await?);
        }
        Ok(values)
    }
}

impl Argument {
    pub fn read(parameter: &Param, node: &Node, scope: &Scope) -> Result<Self, Problem> {
        let kind = solidity_type(parameter).map_err(|problem| problem.at(node.span))?;
        Self::of_type(&kind, &parameter.components, node, scope)
    }

    /// `fields` are those of the struct that the type is, or is a list of.
    fn of_type(
        kind: &DynSolType,
        fields: &[Param],
        node: &Node,
        scope: &Scope,
    ) -> Result<Self, Problem> {
        let list = |item: &DynSolType| {
            let items = node.items()?.iter().map(|node| Self::of_type(item, fields, node, scope));
            items.collect::<Result<_, _>>().map(Arguments)
        };
        let name = node.text().ok().map(|text| {
            text.strip_prefix("${").and_then(|it| it.strip_suffix('}')).unwrap_or(text)
        });
        if let Some(name) = name.filter(|name| scope.captures.contains(*name))
            && let Some(captured) = Self::captured(name, kind, node, scope)?
        {
            return Ok(captured);
        }
        match kind {
            DynSolType::Array(item) => list(item).map(Self::Array),
            DynSolType::FixedArray(item, length) => match list(item)? {
                items if items.0.len() == *length => Ok(Self::FixedArray(items)),
                items => {
                    Err(Problem::new(format!("this list has {}", count(items.0.len(), "item")))
                        .at(node.span)
                        .help(format!("a {kind} has {length}")))
                }
            },
            DynSolType::Tuple(_) => {
                Arguments::read("this struct", fields, Some(node), node.span, scope)
                    .map(Self::Tuple)
            }
            DynSolType::String => scope.read(node).map(Self::Text),
            DynSolType::Address => {
                let text = name.map_or_else(
                    || node.text(),
                    |name| Ok(name.strip_suffix(".evmAddress").unwrap_or(name)),
                )?;
                let account = AccountRef::parse(text)
                    .map_err(|error| <Problem as serde::de::Error>::custom(error).at(node.span))?;
                scope.check_use(text, HAVE_ADDRESSES, node.span)?;
                Ok(Self::Address(account))
            }
            _ => {
                let text = node.text()?;
                let value = parse_scalar(kind, text).map_err(|help| {
                    Problem::new(format!("`{text}` is not a {kind}")).at(node.span).help(help)
                })?;
                Ok(Self::Value(value, shortened(text.to_owned())))
            }
        }
    }

    /// `None` where it is to be read like any other address or text.
    fn captured(
        name: &str,
        kind: &DynSolType,
        node: &Node,
        scope: &Scope,
    ) -> Result<Option<Self>, Problem> {
        use DynSolType::{Address, Int, String, Uint};
        let refuse = |cause, help: &str| Err(Problem::new(cause).at(node.span).help(help));
        match (scope.captured_types.get(name), kind) {
            (_, String) if node.text()? == name => {
                return refuse(
                    format!("`{name}` could be text here, or the capture"),
                    &format!("write \"${{{name}}}\" for its value, or give it another name"),
                );
            }
            (_, String) | (None, Address) => return Ok(None),
            (None, _) if scope.kind_of(name) == Some(Kind::Text) => {
                scope.note_use(name, Use::Solidity(kind.clone()))
            }
            (Some(Uint(from)), Uint(to)) | (Some(Int(from)), Int(to)) if from <= to => {}
            (Some(own), _) if own == kind => {}
            (own, _) => {
                let cause = format!(
                    "`{name}` is a {}, but a {kind} is needed here",
                    own.unwrap_or(&Address)
                );
                return refuse(cause, "capture an argument of that type");
            }
        }
        Ok(Some(Self::Captured(name.into(), kind.clone())))
    }

    /// The accounts whose addresses are in it.
    pub fn accounts(&self) -> Vec<&AccountRef> {
        match self {
            Self::Address(account) => vec![account],
            Self::Value(..) | Self::Text(_) | Self::Captured(..) => Vec::new(),
            Self::Array(parts) | Self::FixedArray(parts) | Self::Tuple(parts) => {
                parts.iter().flat_map(Self::accounts).collect()
            }
        }
    }

    pub fn value<'a>(&'a self, world: &'a World<'_>) -> BoxFuture<'a, Result<DynSolValue, Outage>> {
        async move {
            Ok(match self {
                Self::Value(value, _) => value.clone(),
                Self::Address(account) => {
                    DynSolValue::Address(world.evm_address(account).await?.into())
                }
                Self::Text(text) => DynSolValue::String(text.fill(world)),
                // Its capture has checked that the text is of this type.
                Self::Captured(name, kind) => match world.captured(name) {
                    DynSolValue::String(text) => {
                        parse_scalar(kind, &text).unwrap_or(DynSolValue::Bool(false))
                    }
                    value => value,
                },
                Self::Array(items) => DynSolValue::Array(items.values(world).await?),
                Self::FixedArray(items) => DynSolValue::FixedArray(items.values(world).await?),
                Self::Tuple(fields) => DynSolValue::Tuple(fields.values(world).await?),
            })
        }
        .boxed()
    }
}

/// The error is the remedy.
pub fn parse_scalar(kind: &DynSolType, text: &str) -> Result<DynSolValue, String> {
    let trimmed = text.trim();
    let help = match kind {
        DynSolType::String => return Ok(DynSolValue::String(text.to_owned())),
        DynSolType::Bool => {
            return kind
                .coerce_str(&trimmed.to_lowercase())
                .map_err(|_| "write true or false".to_owned());
        }
        // The library would also take `1 ether`, which is not what a contract on Hedera counts in.
        DynSolType::Uint(_) | DynSolType::Int(_) => {
            let scaled = Decimal(trimmed).scaled(0).map(|number| number.to_string());
            let digits = scaled.as_deref().unwrap_or(trimmed);
            let is_bare = digits
                .trim_start_matches('-')
                .trim_start_matches("0x")
                .bytes()
                .all(|it| it.is_ascii_hexdigit());
            return kind.coerce_str(digits).ok().filter(|_| is_bare).ok_or_else(|| {
                "write a whole number that fits, without a unit: inside the EVM, HBAR is counted in tinybar".to_owned()
            });
        }
        DynSolType::FixedBytes(length) => format!("write 0x and {} hex digits", length * 2),
        _ => "write 0x and pairs of hex digits".to_owned(),
    };
    kind.coerce_str(trimmed).ok().filter(|_| trimmed.starts_with("0x")).ok_or(help)
}

impl Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(_, typed) => f.write_str(typed),
            Self::Address(account) => account.fmt(f),
            Self::Text(text) => f.write_str(&shortened(format!("{:?}", text.typed()))),
            Self::Captured(name, _) => f.write_str(name),
            Self::Array(items) | Self::FixedArray(items) => write!(f, "[{items}]"),
            Self::Tuple(fields) => write!(f, "({fields})"),
        }
    }
}

impl Display for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shortened(
            self.0.iter().map(Argument::to_string).collect::<Vec<_>>().join(", "),
        ))
    }
}

/// Values in a row, with an address that has a name in the plan shown by that name.
pub fn show(values: &[DynSolValue], world: &World<'_>) -> String {
    let one = |value: &DynSolValue| match value {
        DynSolValue::Bool(value) => value.to_string(),
        DynSolValue::Int(number, _) => number.to_string(),
        DynSolValue::Uint(number, _) => number.to_string(),
        DynSolValue::FixedBytes(word, length) => hex::encode_prefixed(&word[..*length]),
        DynSolValue::Address(address) => world.name_at((*address).into()),
        DynSolValue::Function(function) => function.to_string(),
        DynSolValue::Bytes(bytes) => hex::encode_prefixed(bytes),
        DynSolValue::String(text) => format!("{text:?}"),
        DynSolValue::Array(items) | DynSolValue::FixedArray(items) => {
            format!("[{}]", show(items, world))
        }
        DynSolValue::Tuple(fields) => format!("({})", show(fields, world)),
    };
    shortened(values.iter().map(one).collect::<Vec<_>>().join(", "))
}

fn shortened(text: String) -> String {
    crate::source::shortened(&text, SHOWN_CHARS)
}
