//! Revert data in words.

use std::fmt::{self, Display};

use alloy_dyn_abi::{DynSolValue, JsonAbiExt};
use alloy_json_abi::{Error, JsonAbi};
use assay_ledger::{Outage, Outcome, Record, Status, revert_reason};

use super::show;
use crate::runner::World;

#[derive(Debug)]
pub struct Revert {
    data: Vec<u8>,
    /// The reason, or the custom error's name.
    name: Option<String>,
    words: String,
}

impl Revert {
    /// What the transaction's code reverted with.
    pub async fn of(outcome: &Outcome, world: &World<'_>) -> Result<Self, Outage> {
        Ok(Self::in_record(&world.ledger.record(outcome.transaction).await?, world))
    }

    pub fn in_record(record: &Record, world: &World<'_>) -> Self {
        let data = record.evm.as_ref().map(|evm| evm.revert_data.clone()).unwrap_or_default();
        Self::decode(data, &record.failed_system_calls(), world)
    }

    /// A number in a custom error is named if it is one of `codes`, or if its parameter says that it is a code.
    pub fn decode(data: Vec<u8>, codes: &[Status], world: &World<'_>) -> Self {
        if let Some(reason) = revert_reason(&data) {
            return Self { data, words: format!("{reason:?}"), name: Some(reason) };
        }
        let mut declared = world.plan.artifacts.abis().flat_map(JsonAbi::errors);
        let decoded = declared.find_map(|error| {
            let arguments = data.strip_prefix(&error.selector()[..])?;
            Some((error, error.abi_decode_input(arguments).ok()?))
        });
        let Some((error, values)) = decoded else {
            let words = match data.is_empty() {
                true => "no reason".to_owned(),
                false => show(&[DynSolValue::Bytes(data.clone())], world),
            };
            return Self { data, name: None, words };
        };
        let arguments = values.iter().zip(&error.inputs).map(|(value, parameter)| {
            let is_code = parameter.name == "rc" || parameter.name.to_lowercase().ends_with("code");
            let shown = show(std::slice::from_ref(value), world);
            let status = shown.parse::<i32>().ok().and_then(|code| Status::try_from(code).ok());
            match status
                .filter(|status| codes.contains(status) || is_code && value.as_int().is_some())
            {
                Some(status) => format!("{shown} = {}", status.as_str_name()),
                None => shown,
            }
        });
        let words = format!("{}({})", error.name, arguments.collect::<Vec<_>>().join(", "));
        Self { data, name: Some(error.name.clone()), words }
    }

    /// `wanted` is a reason, or a custom error's name or signature.
    pub fn is(&self, wanted: &str) -> bool {
        self.name.as_deref() == Some(wanted)
            || Error::parse(wanted).is_ok_and(|error| self.data.starts_with(&error.selector()[..]))
    }
}

impl Display for Revert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words)
    }
}
