//! The limit on how deep a Solidity type may be. Resolving, encoding and dropping one all recurse.

use alloy_json_abi::{JsonAbi, Param};

use crate::diagnostic::Problem;

/// The most `[` and `(` in a signature, and the most lists and structs around any value in an ABI.
const MAX_BRACKETS: usize = 256;

/// Fails if a signature that a plan gives could be too deep.
pub(super) fn check_brackets(signature: &str) -> Result<(), Problem> {
    if signature.matches(['[', '(']).count() > MAX_BRACKETS {
        return Err(Problem::new(format!(
            "this signature has over {MAX_BRACKETS} lists and structs"
        ))
        .help("write the signature that the contract declares, or give a name from its artifact"));
    }
    Ok(())
}

/// Fails if any type in an artifact is too deep.
pub(super) fn check_abi(abi: &JsonAbi) -> Result<(), Problem> {
    let mut parameters: Vec<&Param> = Vec::new();
    parameters.extend(abi.constructor.iter().flat_map(|constructor| &constructor.inputs));
    parameters.extend(abi.errors().flat_map(|error| &error.inputs));
    for function in abi.functions() {
        parameters.extend(function.inputs.iter().chain(&function.outputs));
    }
    let of_calls = parameters.iter().map(|parameter| depth(&parameter.ty, &parameter.components));
    let event_inputs = abi.events().flat_map(|event| &event.inputs);
    let of_events = event_inputs.map(|input| depth(&input.ty, &input.components));
    if of_calls.chain(of_events).any(|depth| depth > MAX_BRACKETS) {
        return Err(Problem::new(format!(
            "a type in the artifact has lists and structs nested over {MAX_BRACKETS} deep"
        ))
        .help("compile the contract again"));
    }
    Ok(())
}

/// The JSON parser's own limit on nesting bounds this recursion.
fn depth(type_name: &str, fields: &[Param]) -> usize {
    let deepest_field = fields.iter().map(|field| 1 + depth(&field.ty, &field.components)).max();
    type_name.matches(['[', '(']).count() + deepest_field.unwrap_or(0)
}
