//! Why a registry has not given what was asked.

use std::fmt;

/// A failure to reach a registry, or its refusal.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Passing,
    /// The registry itself has said that there is no such subject, version or schema. A proxy's 404 is not this.
    NotFound,
    Incompatible,
    Lasting,
}

impl Error {
    pub(super) fn new(cause: Cause, message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), cause }
    }

    /// Puts what was being done before the message.
    pub(super) fn context(self, action: impl fmt::Display) -> Self {
        Self::new(self.cause, format_args!("{action}: {self}"))
    }

    /// Whether the registry is down or overloaded, so that asking again may help.
    pub fn is_retriable(&self) -> bool {
        self.cause == Cause::Passing
    }

    /// Whether the registry has no such subject, version or schema.
    pub fn is_not_found(&self) -> bool {
        self.cause == Cause::NotFound
    }

    /// Whether a schema was refused because it does not fit the subject's earlier ones.
    pub fn is_incompatible(&self) -> bool {
        self.cause == Cause::Incompatible
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
