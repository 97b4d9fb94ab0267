//! Why a connector has stopped, and whether to call it again.

use std::fmt;

use vltava::BoxError;

/// The result of a connector's work.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Any error, and whether it may pass. One that comes by `?` is final, and ends its stream thread.
pub struct Failure {
    cause: BoxError,
    is_retriable: bool,
}

impl Failure {
    /// Such as an outage. The connector is called again after a pause, for as long as it takes, and loses nothing.
    pub fn retriable(cause: impl Into<BoxError>) -> Self {
        Self { cause: cause.into(), is_retriable: true }
    }

    /// Such as a wrong password, or a table that does not exist.
    pub fn fatal(cause: impl Into<BoxError>) -> Self {
        Self { cause: cause.into(), is_retriable: false }
    }

    /// Whether it may pass.
    pub fn is_retriable(&self) -> bool {
        self.is_retriable
    }

    pub(crate) fn into_error(self) -> vltava::Error {
        self.cause.downcast().map_or_else(vltava::Error::custom, |ours| *ours)
    }
}

impl<E: std::error::Error + Send + Sync + 'static> From<E> for Failure {
    fn from(cause: E) -> Self {
        Self::fatal(cause)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
