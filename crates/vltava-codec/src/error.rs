//! Why a value has no bytes, or bytes have no value.

use std::error::Error;
use std::fmt;

/// A codec's failure. Any error converts into it with `?`.
pub struct CodecError(Box<dyn Error + Send + Sync>);

impl CodecError {
    /// A failure that is just a message.
    pub fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string().into())
    }

    /// The underlying error, if it is a `T`.
    pub fn downcast_ref<T: Error + 'static>(&self) -> Option<&T> {
        self.0.downcast_ref()
    }

    /// The underlying error.
    pub fn into_inner(self) -> Box<dyn Error + Send + Sync> {
        self.0
    }
}

impl<E: Error + Send + Sync + 'static> From<E> for CodecError {
    #[cold]
    fn from(error: E) -> Self {
        Self(Box::new(error))
    }
}

impl fmt::Debug for CodecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl fmt::Display for CodecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}
