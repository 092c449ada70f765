//! What a contract says when it is called.

use alloy_dyn_abi::{DynSolValue, FunctionExt};
use assay_ledger::{ContractId, ContractRead, Outage, Status};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Assertion, Finding, Read, cannot_fail, nothing_to_compare};
use crate::diagnostic::Problem;
use crate::plan::abi::{Argument, Arguments, Invocation, Revert, show};
use crate::plan::refs::{AccountRef, Ref};
use crate::plan::schema::SolidityValue;
use crate::plan::scope::Scope;
use crate::runner::World;
use crate::source::Span;
use crate::yaml::{Node, Spanned};

/// What a function returns. The call changes nothing and costs nothing.
#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "the values are read once their types are known")]
pub struct ReadFields {
    contract: Ref<ContractId>,
    /// A name, or a signature with what it returns, such as `owner() returns (address)`.
    function: Spanned<String>,
    /// A name from the plan, or an id, stands for its address.
    #[schemars(with = "Option<SolidityValue>")]
    args: Option<IgnoredAny>,
    /// The caller that the function sees.
    from: Option<AccountRef>,
    /// A list, or a map of some of them, where it returns several values.
    #[schemars(with = "Option<SolidityValue>")]
    equals: Option<IgnoredAny>,
    #[schemars(with = "Option<SolidityValue>")]
    min: Option<IgnoredAny>,
    #[schemars(with = "Option<SolidityValue>")]
    max: Option<IgnoredAny>,
}

#[derive(Debug)]
struct Returns {
    contract: Ref<ContractId>,
    invocation: Invocation,
    from: Option<AccountRef>,
    equals: Wanted,
    min: Option<Argument>,
    max: Option<Argument>,
}

/// What some of a row of values must be, by position.
#[derive(Debug, Default)]
pub(super) struct Wanted(pub Vec<(usize, Argument)>);

impl Wanted {
    pub fn read(
        owner: &str,
        parameters: &[alloy_json_abi::Param],
        node: &Node,
        scope: &Scope,
    ) -> Result<Self, Problem> {
        if node.items().is_ok() {
            Arguments::read(owner, parameters, Some(node), node.span, scope)?;
        }
        match Arguments::read_some(parameters, node, scope)? {
            given if given.is_empty() => Err(nothing_to_compare(node.span, "a value")),
            given => Ok(Self(given)),
        }
    }

    pub fn describe(&self, parameters: &[alloy_json_abi::Param]) -> String {
        let one = |(position, argument): &(usize, Argument)| match &*parameters[*position].name {
            name if name.is_empty() || self.0.len() == parameters.len() => argument.to_string(),
            name => format!("{name}: {argument}"),
        };
        self.0.iter().map(one).collect::<Vec<_>>().join(", ")
    }

    pub async fn values(&self, world: &World<'_>) -> Result<Vec<(usize, DynSolValue)>, Outage> {
        let mut values = Vec::new();
        for (position, argument) in &self.0 {
            values.push((*position, argument.value(world).await?));
        }
        Ok(values)
    }
}

/// By their encodings, so that a number is the same number in any width.
fn are_among(wanted: &[(usize, DynSolValue)], actual: &[DynSolValue]) -> bool {
    wanted.iter().all(|(position, value)| value.abi_encode() == actual[*position].abi_encode())
}

pub(super) fn read_returns(node: &Node, scope: &Scope) -> Read {
    let ReadFields { contract, function, from, .. } = scope.read(node)?;
    let invocation = Invocation::read(&contract, &function, node.get("args"), scope)?;
    let (name, outputs) = (&invocation.function.name, &invocation.function.outputs[..]);
    if outputs.is_empty() {
        return Err(Problem::new(format!("nothing says that `{name}` returns anything"))
            .at(function.span)
            .help(format!(
                "if it does, write it like \"{} returns (uint256)\"",
                invocation.function.signature()
            )));
    }
    let equals = match (node.get("equals"), outputs) {
        (None, _) => Wanted::default(),
        (Some(node), [only]) => Wanted(vec![(0, Argument::read(only, node, scope)?)]),
        (Some(node), _) => Wanted::read("`equals`", outputs, node, scope)?,
    };
    let bound = |key| match (node.get(key), outputs) {
        (None, _) => Ok(None),
        (Some(node), [only]) if only.ty.contains("int") && !only.ty.ends_with(']') => {
            Argument::read(only, node, scope).map(Some)
        }
        (Some(node), _) => Err(Problem::new(format!("`{name}` does not return one number"))
            .at(node.span)
            .help("use `equals`")),
    };
    Ok(Box::new(Returns {
        min: bound("min")?,
        max: bound("max")?,
        contract,
        invocation,
        from,
        equals,
    }))
}

fn is_at_most(low: &DynSolValue, high: &DynSolValue) -> bool {
    low.as_uint().map(|it| it.0) <= high.as_uint().map(|it| it.0)
        && low.as_int().map(|it| it.0) <= high.as_int().map(|it| it.0)
}

#[async_trait]
impl Assertion for Returns {
    fn describe(&self) -> String {
        let equals = Some(self.equals.describe(&self.invocation.function.outputs))
            .filter(|it| !it.is_empty());
        let bounds = [("at least", &self.min), ("at most", &self.max)];
        let bounds = bounds
            .into_iter()
            .filter_map(|(words, bound)| Some(format!("{words} {}", bound.as_ref()?)));
        let wanted: Vec<_> = equals.into_iter().chain(bounds).collect();
        format!("{} on {} returns {}", self.invocation, self.contract, wanted.join(" and "))
    }

    fn check(&self, span: Span, _: &Scope) -> Result<(), Problem> {
        if !self.equals.0.is_empty() || self.max.is_some() {
            return Ok(());
        }
        match &self.min {
            None => Err(nothing_to_compare(span, "`equals`, `min` or `max`")),
            Some(Argument::Value(DynSolValue::Uint(min, _), _)) if min.is_zero() => {
                let help = "write `equals`, a `min` above 0, or a `max`";
                Err(cannot_fail(span, "every unsigned number is at least 0", help))
            }
            Some(_) => Ok(()),
        }
    }

    fn subject(&self, world: &World<'_>) -> Option<u64> {
        Some(world.contract(&self.contract).0)
    }

    async fn judge(&self, world: &World<'_>) -> Result<Finding, Outage> {
        let from = match &self.from {
            Some(account) => Some(world.evm_address(account).await?),
            None => None,
        };
        let data = self.invocation.call_data(self.invocation.arguments.values(world).await?);
        let read = ContractRead { contract: world.contract(&self.contract), from, data };
        let (status, output) = world.ledger.read_contract(&read).await?;
        let failed = |found: String| Ok(Finding { holds: false, found, actual: None });
        let values = match (status, self.invocation.function.abi_decode_output(&output)) {
            // The library takes any word for a boolean, so the values must encode back to what came.
            (Status::Success, Ok(values))
                if output.starts_with(&DynSolValue::Tuple(values.clone()).abi_encode_params()) =>
            {
                values
            }
            (Status::Success, _) if output.is_empty() => {
                return failed("it returned nothing: no such contract or function".to_owned());
            }
            (Status::Success, _) => {
                return failed(format!(
                    "it returned {}, which is not of that type",
                    show(&[DynSolValue::Bytes(output)], world)
                ));
            }
            (Status::ContractRevertExecuted, _) => {
                return failed(format!("it reverted with {}", Revert::decode(output, &[], world)));
            }
            (status, _) => return failed(format!("it failed with {}", status.as_str_name())),
        };
        let mut holds = are_among(&self.equals.values(world).await?, &values);
        if let Some(min) = &self.min {
            holds &= is_at_most(&min.value(world).await?, &values[0]);
        }
        if let Some(max) = &self.max {
            holds &= is_at_most(&values[0], &max.value(world).await?);
        }
        let actual = show(&values, world);
        Ok(Finding { holds, found: format!("it returns {actual}"), actual: Some(actual) })
    }
}
