//! What can be chosen about a registry.

use std::path::PathBuf;

/// Where a [`Registry`](crate::Registry) keeps its data, and where it listens.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) dir: PathBuf,
    pub(crate) listen: String,
}

impl Options {
    /// The defaults, with the data in `dir`, which is created if need be.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), listen: "127.0.0.1:0".into() }
    }

    /// The `host:port` to listen at. By default it is a free port on loopback, since anyone who can connect may do
    /// anything.
    pub fn listen(mut self, address: impl Into<String>) -> Self {
        self.listen = address.into();
        self
    }
}
