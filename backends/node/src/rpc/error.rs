//! The relay's errors, by its codes.

use std::fmt::Display;

use alloy_primitives::Bytes;
use assay_chain::{ControlError, Simulated};
use assay_ledger::{Status, revert_reason};
use serde::Serialize;

use crate::network::Closed;

pub(super) const REVERTED: i32 = 3;
pub(super) const REFUSED: i32 = -32000;
pub(super) const NOT_FOUND: i32 = -32001;
pub(super) const REJECTED: i32 = -32003;
pub(super) const TOO_MUCH_GAS: i32 = -32005;
pub(super) const GAS_PRICE_TOO_LOW: i32 = -32009;
pub(super) const OVERSIZED: i32 = -32201;
pub(super) const BATCH_TOO_LARGE: i32 = -32203;
pub(super) const INVALID_REQUEST: i32 = -32600;
pub(super) const NO_SUCH_METHOD: i32 = -32601;
pub(super) const INVALID_PARAMETER: i32 = -32602;
pub(super) const INTERNAL: i32 = -32603;
pub(super) const TOO_MANY_SUBSCRIPTIONS: i32 = -32608;
pub(super) const UNSUPPORTED_TYPE: i32 = -32611;
pub(super) const UNPARSABLE: i32 = -32700;
pub(super) const UNKNOWN_BLOCK: i32 = -39012;
pub(super) const INVALID_RANGE: i32 = -39013;

#[derive(Clone, Debug, Serialize)]
pub(super) struct Error {
    code: i32,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Bytes>,
}

impl Error {
    pub fn new(code: i32, message: impl Display) -> Self {
        Self { code, message: message.to_string(), data: None }
    }

    pub fn parameter(position: usize, cause: impl Display) -> Self {
        Self::new(INVALID_PARAMETER, format_args!("Invalid parameter {position}: {cause}"))
    }

    pub fn not_found(what: impl Display) -> Self {
        Self::new(NOT_FOUND, format_args!("Requested resource not found. {what}"))
    }
}

impl From<ControlError> for Error {
    fn from(error: ControlError) -> Self {
        Self::new(INVALID_PARAMETER, error)
    }
}

impl From<Closed> for Error {
    fn from(_: Closed) -> Self {
        Self::new(REFUSED, "The node is stopping")
    }
}

impl From<Simulated> for Error {
    fn from(Simulated { result, failed_children }: Simulated) -> Self {
        let name = result.status.as_str_name();
        if result.status != Status::ContractRevertExecuted {
            return Self::new(
                REFUSED,
                format_args!("Error occurred during transaction simulation: {name}"),
            );
        }
        let reason = revert_reason(&result.output).unwrap_or_else(|| name.to_owned());
        let children = failed_children
            .iter()
            .map(|it| -> &str { it.as_str_name() })
            .filter(|it| *it != reason);
        let causes: Vec<_> = [reason.as_str()].into_iter().chain(children).collect();
        let message = format!("execution reverted: {}", causes.join(", "));
        Self { code: REVERTED, message, data: Some(result.output) }
    }
}
