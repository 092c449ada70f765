//! What a plan knows of contracts: their functions and events, by name or by signature.

mod artifact;
mod nesting;
mod revert;
mod value;

use alloy_dyn_abi::{DynSolValue, EventExt};
use alloy_json_abi::{Event, Function, JsonAbi, Param};
use assay_ledger::{ContractId, EventLog};

pub use self::artifact::{Artifact, Artifacts};
use self::nesting::check_brackets;
pub use self::revert::Revert;
pub use self::value::{Argument, Arguments, parse_scalar, show, solidity_type};
use super::refs::Ref;
use super::scope::Scope;
use crate::diagnostic::{Problem, count};
use crate::yaml::{Node, Spanned};

/// A function, and the arguments that a plan gives it.
#[derive(Debug)]
pub struct Invocation {
    pub function: Function,
    pub arguments: Arguments,
}

impl Invocation {
    pub fn read(
        contract: &Ref<ContractId>,
        function: &Spanned<String>,
        args: Option<&Node>,
        scope: &Scope,
    ) -> Result<Self, Problem> {
        let given = args.map_or(Ok(0), Arguments::count)?;
        let found = find_function(scope.abi_of(contract), function, given)?;
        let arguments = Arguments::read(&found.name, &found.inputs, args, function.span, scope)?;
        Ok(Self { function: found, arguments })
    }

    pub fn call_data(&self, values: Vec<DynSolValue>) -> Vec<u8> {
        [&self.function.selector()[..], &DynSolValue::Tuple(values).abi_encode_params()].concat()
    }
}

impl std::fmt::Display for Invocation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}({})", self.function.name, self.arguments)
    }
}

fn find_function(
    abi: Option<&JsonAbi>,
    typed: &Spanned<String>,
    arguments: usize,
) -> Result<Function, Problem> {
    const EXAMPLE: &str = "\"pay(address,uint256)\"";
    let Spanned { value: text, span } = typed;
    let all = || abi.into_iter().flat_map(JsonAbi::functions);
    if text.contains('(') {
        check_brackets(text).map_err(|problem| problem.at(*span))?;
        let parsed = Function::parse(text).ok().filter(|it| are_solidity(&it.inputs, &it.outputs));
        let parsed = parsed.ok_or_else(|| not_a_signature("a function", typed, EXAMPLE))?;
        let types = |it: &Function| {
            it.outputs.iter().map(Param::selector_type).collect::<Vec<_>>().join(", ")
        };
        return match all().find(|it| it.selector() == parsed.selector()) {
            Some(declared) if !parsed.outputs.is_empty() && types(declared) != types(&parsed) => {
                Err(Problem::new(format!(
                    "in the artifact, `{}` returns ({})",
                    parsed.name,
                    types(declared)
                ))
                .at(*span)
                .help("leave out what it returns"))
            }
            declared => Ok(declared.cloned().unwrap_or(parsed)),
        };
    }
    let named: Vec<_> = all().filter(|it| it.name == *text).collect();
    let fitting: Vec<_> = named.iter().filter(|it| it.inputs.len() == arguments).collect();
    match (&named[..], &fitting[..]) {
        (&[only], _) | (_, &[&only]) => Ok(only.clone()),
        ([], _) => Err(unknown("function", typed, abi, all().map(|it| &*it.name), EXAMPLE)),
        _ => {
            let cause = format!(
                "{} of the functions named `{text}` take {}",
                fitting.len(),
                count(arguments, "argument")
            );
            Err(ambiguous(cause, named.iter().map(|it| it.signature())).at(*span))
        }
    }
}

/// An event's declaration, and the means to read its logs.
#[derive(Debug)]
pub struct EventKind(Event);

impl EventKind {
    /// Looks in each of `abis` in turn, up to the first that has the name.
    pub fn read<'a>(
        abis: impl Iterator<Item = &'a JsonAbi> + Clone,
        typed: &Spanned<String>,
    ) -> Result<Self, Problem> {
        const EXAMPLE: &str = "\"Paid(address indexed to, uint256 amount)\"";
        let Spanned { value: text, span } = typed;
        let all = || abis.clone().flat_map(JsonAbi::events);
        let event = if text.contains('(') {
            check_brackets(text).map_err(|problem| problem.at(*span))?;
            let parsed = Event::parse(text).ok().filter(|it| are_solidity(&parameters(it), &[]));
            let parsed = parsed.ok_or_else(|| not_a_signature("an event", typed, EXAMPLE))?;
            let is_bare = parsed.inputs.iter().all(|it| !it.indexed && it.name.is_empty());
            let indexed = |it: &Event| it.inputs.iter().map(|it| it.indexed).collect::<Vec<_>>();
            let agrees = |it: &&Event| {
                it.selector() == parsed.selector() && (is_bare || indexed(it) == indexed(&parsed))
            };
            let namesakes: Vec<_> = all().filter(|it| it.name == parsed.name).collect();
            match namesakes.iter().copied().find(agrees) {
                Some(declared) if is_bare => declared.clone(),
                None if !namesakes.is_empty() => {
                    let cause = format!("the artifact declares `{}` otherwise", parsed.name);
                    return Err(ambiguous(
                        cause,
                        namesakes.iter().map(|it| it.full_signature().replacen("event ", "", 1)),
                    )
                    .at(*span));
                }
                _ => parsed,
            }
        } else {
            match abis.clone().find_map(|abi| abi.event(text)).map(|named| &named[..]) {
                Some([only]) => only.clone(),
                Some(named) => {
                    let cause = format!("{} events are named `{text}`", named.len());
                    return Err(ambiguous(cause, named.iter().map(Event::signature)).at(*span));
                }
                None => {
                    let names = all().map(|it| &*it.name);
                    return Err(unknown("event", typed, abis.clone().next(), names, EXAMPLE));
                }
            }
        };
        match event.anonymous {
            true => {
                Err(Problem::new(format!("`{text}` is anonymous, so no log can be known as it"))
                    .at(*span)
                    .help("declare the event without `anonymous`"))
            }
            false => Ok(Self(event)),
        }
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn parameters(&self) -> Vec<Param> {
        parameters(&self.0)
    }

    /// Whether a log holds only the hash of this argument, as it does of an indexed text or list.
    pub fn is_hashed(&self, position: usize) -> bool {
        let input = &self.0.inputs[position];
        input.indexed
            && (matches!(&*input.ty, "string" | "bytes" | "tuple") || input.ty.ends_with(']'))
    }

    /// The arguments in their declared order. `None` if the log is of another event, and `Some(None)`
    /// if it has this one's signature but not its `indexed` parameters.
    pub fn decode(&self, log: &EventLog) -> Option<Option<Vec<DynSolValue>>> {
        (log.topics.first() == Some(&self.0.selector())).then(|| {
            let decoded = self.0.decode_log_parts(log.topics.iter().copied(), &log.data).ok()?;
            let mut lists = [decoded.body.into_iter(), decoded.indexed.into_iter()];
            self.0.inputs.iter().map(|input| lists[usize::from(input.indexed)].next()).collect()
        })
    }
}

fn parameters(event: &Event) -> Vec<Param> {
    let parameter = |input: &alloy_json_abi::EventParam| Param {
        ty: input.ty.clone(),
        name: input.name.clone(),
        components: input.components.clone(),
        internal_type: None,
    };
    event.inputs.iter().map(parameter).collect()
}

fn are_solidity(inputs: &[Param], outputs: &[Param]) -> bool {
    inputs.iter().chain(outputs).all(|parameter| solidity_type(parameter).is_ok())
}

fn not_a_signature(what: &str, typed: &Spanned<String>, example: &str) -> Problem {
    Problem::new(format!("`{}` is not {what} signature", typed.value))
        .at(typed.span)
        .help(format!("write it like {example}, in quotes"))
}

fn unknown<'a>(
    what: &str,
    typed: &Spanned<String>,
    abi: Option<&JsonAbi>,
    names: impl Iterator<Item = &'a str>,
    example: &str,
) -> Problem {
    let cause = match abi {
        Some(_) => format!("the artifact has no {what} `{}`", typed.value),
        None => format!("no artifact says what `{}` is", typed.value),
    };
    let problem = Problem::new(cause).at(typed.span);
    let names: std::collections::BTreeSet<_> = names.collect();
    problem.help(format!("write its signature, like {example}")).suggest(&typed.value, names)
}

fn ambiguous(cause: String, signatures: impl Iterator<Item = String>) -> Problem {
    let signatures: Vec<_> = signatures.map(|it| format!("\"{it}\"")).collect();
    Problem::new(cause).help(format!("write one of {}", signatures.join(", ")))
}
