//! A row of the [table](super::table): a key, its default, and what the manual says of it.

use super::keys::Key;

#[cfg_attr(not(test), allow(dead_code, reason = "a test writes the manual"))]
pub(super) struct Setting {
    pub(super) key: &'static str,
    pub(super) fallback: Fallback,
    pub(super) meaning: &'static str,
    /// Java's default, or else empty if it is the same.
    pub(super) in_java: &'static str,
    /// Whether it says how to connect, so that a client without an application reads it too.
    pub(super) is_for_clients: bool,
}

/// What holds when a key is not set.
pub(super) enum Fallback {
    /// This text is read as if it had been set.
    Is(&'static str),
    /// There is no text to read, since the key is required, optional or derived. These words say which.
    #[cfg_attr(not(test), allow(dead_code, reason = "a test writes the manual"))]
    Said(&'static str),
}

pub(super) const fn setting(key: &'static str, fallback: Fallback, meaning: &'static str) -> Setting {
    Setting { key, fallback, meaning, in_java: "", is_for_clients: false }
}

impl Setting {
    pub(super) const fn in_java(self, in_java: &'static str) -> Self {
        Self { in_java, ..self }
    }

    pub(super) const fn for_clients_too(self) -> Self {
        Self { is_for_clients: true, ..self }
    }

    pub(super) fn as_key(&self) -> Key {
        match self.fallback {
            Fallback::Is(default) => (self.key, Some(default)),
            Fallback::Said(_) => (self.key, None),
        }
    }
}
