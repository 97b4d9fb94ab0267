//! Encryption with [`Tls`], and authentication with [`Sasl`].
//!
//! Whatever can be checked without a broker is checked when these are made. No message and no `Debug` output here
//! holds a password, a key or a token.

mod contents;
mod endpoint;
mod http;
mod pem;
#[cfg(feature = "pkcs12")]
mod pkcs12;
mod sasl;
mod scram;
mod stores;
mod tls;
mod tokens;
mod verifier;

pub use endpoint::TokenEndpoint;
pub use http::{NoResponse, Service};
pub use sasl::Sasl;
pub use stores::{Certificates, Identity};
pub use tls::{Tls, TlsOptions};
pub use tokens::TokenSource;
#[doc(hidden)]
pub use verifier::Verifier;

/// Why a store, a key or an address cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unusable(String);

impl Unusable {
    fn new(problem: impl ToString) -> Self {
        Self(problem.to_string())
    }
}

/// Why a connection could not be secured. Applications retry what passes for ever, and stop at what lasts.
#[derive(Debug)]
pub(crate) enum Failure {
    Passing(String),
    Lasting(String),
    Connection(crate::Error),
}

impl Failure {
    pub(crate) fn retriable(cause: impl ToString) -> Self {
        Self::Passing(cause.to_string())
    }

    pub(crate) fn lasting(cause: impl ToString) -> Self {
        Self::Lasting(cause.to_string())
    }

    /// Says what it was that failed.
    fn of(self, subject: impl std::fmt::Display) -> Self {
        match self {
            Self::Passing(cause) => Self::Passing(format!("{subject}: {cause}")),
            Self::Lasting(cause) => Self::Lasting(format!("{subject}: {cause}")),
            Self::Connection(_) => self,
        }
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Self::Connection(error)
    }
}

/// Stands in for the module that the feature leaves out.
#[cfg(not(feature = "pkcs12"))]
mod pkcs12 {
    use super::Unusable;
    use super::contents::Contents;

    const LEFT_OUT: &str = "PKCS12 stores and encrypted keys need the cargo feature `pkcs12`";

    pub(super) fn read(_: &[u8], _: Option<&str>) -> Result<Contents, Unusable> {
        Err(Unusable::new(LEFT_OUT))
    }

    pub(super) fn decrypt_key(_: &[u8], _: &str) -> Result<Vec<u8>, Unusable> {
        Err(Unusable::new(LEFT_OUT))
    }
}
