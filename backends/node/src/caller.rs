//! Who a request is from, as far as its port and its headers tell.

/// A watched node has two kinds of port, so that it never blames the app for another client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PortKind {
    /// A free port that only the app has been told of.
    Private,
    /// One that any client on the machine may be set up for.
    Shared,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Caller {
    pub port: PortKind,
    /// Whether it is a web page that the [`crate::OriginPolicy`] does not trust.
    pub is_foreign_page: bool,
}

impl Caller {
    /// Code in this process, which calls through no port.
    pub const IN_PROCESS: Self = Self { port: PortKind::Private, is_foreign_page: false };

    pub fn is_surely_the_app(self) -> bool {
        self.port == PortKind::Private && !self.is_foreign_page
    }
}
