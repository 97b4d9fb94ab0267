//! Settings, under Java's names.

mod connection;
mod keys;
mod security;
mod settings;
mod values;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

pub(crate) use connection::{Bootstrap, Connection, Embedded};
use java_properties::PropertiesIter;
pub(crate) use settings::{Budget, Settings};

use crate::{Error, ErrorKind, Result};

const ENV_PREFIX: &str = "VLTAVA_";

/// Settings from code, from a `.properties` file and from the environment. A later one replaces an earlier one.
///
/// They are checked when they are used, by [`App::new`](crate::App::new) or [`Cluster::connect`](crate::Cluster).
///
/// ```
/// # fn main() -> vltava::Result<()> {
/// let config = vltava::Config::new("shop").set("bootstrap.servers", "localhost:9092").with_env()?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Default)]
pub struct Config {
    entries: BTreeMap<String, Entry>,
}

#[derive(Clone)]
struct Entry {
    value: String,
    /// Where it was set, as a phrase for messages.
    source: String,
}

impl Config {
    /// Nothing but `application.id`.
    pub fn new(application_id: &str) -> Self {
        Self::default().set("application.id", application_id)
    }

    /// The environment's settings, with `application_id` unless the environment names another.
    pub fn from_env(application_id: &str) -> Result<Self> {
        Self::new(application_id).with_env()
    }

    /// The settings of a `.properties` file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::default().with_file(path)
    }

    /// Sets one key.
    #[must_use]
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.insert(key, &value.to_string(), "in code".into());
        self
    }

    /// The value that a key has been set to, if it has been.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(|entry| entry.value.as_str())
    }

    /// Adds the settings of a `.properties` file in UTF-8.
    pub fn with_file(mut self, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref().display().to_string();
        let unreadable =
            |cause: &dyn fmt::Display| Error::new(ErrorKind::Config, format!("cannot read {path}: {cause}"));
        let text = std::fs::read_to_string(&path).map_err(|cause| unreadable(&cause))?;
        PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
            .read_into(|key, value| self.insert(&key, &value, format!("in {path}")))
            .map_err(|cause| unreadable(&cause))?;
        Ok(self)
    }

    /// Adds the environment's settings: `VLTAVA_COMMIT_INTERVAL_MS` sets `commit.interval.ms`.
    pub fn with_env(self) -> Result<Self> {
        self.with_variables(std::env::vars_os())
    }

    fn with_variables(
        mut self,
        variables: impl Iterator<Item = (std::ffi::OsString, std::ffi::OsString)>,
    ) -> Result<Self> {
        for (name, value) in variables {
            let name = name.to_string_lossy();
            let Some(key) = name.strip_prefix(ENV_PREFIX).filter(|_| !is_service_link(&name)) else { continue };
            let value = value.to_str().ok_or_else(|| Error::new(ErrorKind::Config, format!("{name} is not UTF-8")))?;
            self.insert(&key.to_lowercase().replace('_', "."), value, format!("from {name}"));
        }
        Ok(self)
    }

    fn insert(&mut self, key: &str, value: &str, source: String) {
        self.entries.insert(key.trim().into(), Entry { value: value.trim().into(), source });
    }
}

/// Kubernetes gives every pod such variables for each service, and a service's name may well begin with ours.
fn is_service_link(name: &str) -> bool {
    name.split('_').any(|word| word == "PORT") || name.ends_with("_SERVICE_HOST")
}

/// Only the keys, since a value may be a secret.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.entries.keys()).finish()
    }
}

#[cfg(test)]
mod tests;
