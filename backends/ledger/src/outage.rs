//! The ways of not knowing. An outage says nothing about the plan.

use crate::{Hbar, Status, TransactionId};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Outage {
    #[error("no node took the transaction: {0}")]
    Node(String),
    #[error("the mirror gave no usable answer: {0}")]
    Mirror(String),
    #[error("the mirror still does not show transaction {0}")]
    MirrorBehind(TransactionId),
    #[error("the mirror contradicts what is known: {0}")]
    Contradiction(String),
    #[error("nothing says whether transaction {0} happened")]
    Unsettled(TransactionId),
    #[error(
        "the node answered {} for transaction {transaction}, but the mirror shows {mirror}",
        node.as_str_name()
    )]
    Disagreement { transaction: TransactionId, node: Status, mirror: String },
    #[error("the network answered with status {0}, which this version of assay does not know")]
    UnknownStatus(String),
    #[error("the network refused the transaction's start time ({})", .0.as_str_name())]
    ClockSkew(Status),
    #[error("the network wants a higher fee than its published prices explain")]
    FeeTooHigh,
    #[error("the run was interrupted")]
    Stopped,
    #[error("the operator ran out of HBAR")]
    OperatorOutOfFunds,
    #[error("the next transaction could take the run past its cap of {0} HBAR")]
    OverBudget(Hbar),
    #[error("the network would not create an actor's account ({})", .0.as_str_name())]
    ActorRefused(Status),
    #[error("this network does not support the operation (NOT_SUPPORTED)")]
    Unsupported,
    #[error("the ledger does not record how many NFTs moved with the treasury")]
    Uncounted,
    #[error("the topic has more than {0} entries, and assay searches no further")]
    TopicTooLong(usize),
    /// Something on this machine, such as a port that is taken.
    #[error("{cause}")]
    Host { cause: String, remedy: &'static str },
}

impl Outage {
    /// A creation succeeded, and its receipt has no id.
    pub fn unnamed() -> Self {
        Self::Node("its receipt does not say what was created".to_owned())
    }

    /// What the user can do about it.
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Node(_) | Self::Mirror(_) | Self::Unsettled(_) | Self::ActorRefused(_) => {
                "run `assay doctor` with the same network flags, then try again"
            }
            Self::MirrorBehind(_) => {
                "check that the mirror follows the same network as the node, or raise --timeout"
            }
            Self::Contradiction(_) => {
                "try again once the mirror has caught up, and check that the network was not reset"
            }
            Self::Disagreement { .. } => {
                "check that the node and the mirror are the same network's"
            }
            Self::UnknownStatus(_) | Self::FeeTooHigh => "upgrade assay",
            Self::ClockSkew(_) => "set this machine's clock from a time server",
            Self::OperatorOutOfFunds => "send the operator more HBAR, or lower `fundHbar`",
            Self::Host { remedy, .. } => remedy,
            Self::Stopped => "run it again",
            Self::OverBudget(_) => "raise --max-hbar",
            Self::Unsupported => "run the plan with --network testnet",
            Self::Uncounted => "assert the balances after the step, in place of `changes`",
            Self::TopicTooLong(_) => "assert on a topic that the plan creates",
        }
    }
}
