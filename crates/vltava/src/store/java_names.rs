//! The names that Java generates for the stores and topics of an operator that it was given no name for.

use std::sync::Arc;

use super::{Store, StoreDef};

/// What follows the operator's name in each of its parts, and how Java's generated name for that part begins.
const PARTS: [(&str, &str); 10] = [
    ("-this-join-store", "KSTREAM-JOINTHIS-"),
    ("-other-join-store", "KSTREAM-JOINOTHER-"),
    ("-outer-this-join-store", "KSTREAM-OUTERTHIS-"),
    ("-outer-other-join-store", "KSTREAM-OUTEROTHER-"),
    ("-left-shared-join-store", "KSTREAM-OUTERSHARED-"),
    ("-outer-shared-join-store", "KSTREAM-OUTERSHARED-"),
    ("-store", "KTABLE-SUPPRESS-STATE-STORE-"),
    ("-subscription-store", "KTABLE-FK-JOIN-SUBSCRIPTION-STATE-STORE-"),
    ("-subscription-registration-topic", "KTABLE-FK-JOIN-SUBSCRIPTION-REGISTRATION-"),
    ("-subscription-response-topic", "KTABLE-FK-JOIN-SUBSCRIPTION-RESPONSE-"),
];

impl<K, V, Kind> Store<K, V, Kind> {
    /// For a join of streams, a `suppress` or a foreign-key join that had no name in Java: the names that Java generated
    /// for its stores and topics, as Java's `describe()` shows them, in any order.
    ///
    /// ```
    /// let pairs = vltava::Named::new("pairs")
    ///     .java_names(["KSTREAM-JOINTHIS-0000000004-store", "KSTREAM-JOINOTHER-0000000005-store"]);
    /// ```
    pub fn java_names(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with(|store| store.contents.java_names = names.into_iter().map(|name| name.as_ref().into()).collect())
    }
}

impl StoreDef {
    /// The name of one of its operator's own stores or topics.
    pub(crate) fn part(&self, suffix: &str) -> Arc<str> {
        let given = java_prefix(suffix).and_then(|prefix| self.java_name(prefix));
        given.cloned().unwrap_or_else(|| format!("{}{suffix}", self.name).into())
    }

    /// Why that name cannot be Java's, if it was meant to be. Under any other, the part would silently start empty.
    pub(crate) fn problem_of_part(&self, suffix: &str) -> Option<String> {
        let prefix = java_prefix(suffix).filter(|_| !self.contents.java_names.is_empty())?;
        self.java_name(prefix).is_none().then(|| format!("none of its `java_names` begins with {prefix}; add that one"))
    }

    fn java_name(&self, prefix: &str) -> Option<&Arc<str>> {
        self.contents.java_names.iter().find(|name| name.starts_with(prefix))
    }
}

fn java_prefix(suffix: &str) -> Option<&'static str> {
    PARTS.iter().find(|&&(known, _)| known == suffix).map(|&(_, prefix)| prefix)
}
