//! What a backend finds when it asks whether a run could start.

/// One thing that a run needs: what was found, or what is wrong.
#[derive(Clone, Debug)]
pub struct Check {
    pub name: &'static str,
    pub result: Result<String, Fault>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Fault {
    pub kind: FaultKind,
    pub cause: String,
    pub fix: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// A flag, a credential or the choice of network.
    Invalid,
    /// The node, the mirror or this machine's clock.
    Infrastructure,
}

impl Fault {
    pub fn invalid(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { kind: FaultKind::Invalid, cause: cause.into(), fix: fix.into() }
    }

    pub fn infrastructure(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { kind: FaultKind::Infrastructure, cause: cause.into(), fix: fix.into() }
    }
}
