//! Settings, under Java's names.

mod clients;
mod connection;
mod container;
mod keys;
mod policies;
mod registry;
mod secrets;
mod security;
mod setting;
mod settings;
mod table;
mod values;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;
use std::{fmt, io};

pub(crate) use clients::{ConsumerSettings, ProducerSettings, admin_connection};
pub(crate) use connection::{Bootstrap, Connection, Embedded};
use java_properties::{LineContent, PropertiesIter};
pub(crate) use settings::{Budget, Settings};
use vltava_client::security::TokenSource;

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
    tokens: Option<TokenSource>,
}

#[derive(Clone)]
struct Entry {
    value: String,
    /// Where it was set, as a phrase for messages.
    source: String,
    /// Set if the key may be a piece of a secret, and must not be shown.
    stray: Option<secrets::Stray>,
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
    pub fn set(self, key: &str, value: impl ToString) -> Self {
        self.set_from(key, value, "in code")
    }

    /// As [`Config::set`], with what an error should say of the value's source, such as "from --brokers".
    #[must_use]
    #[doc(hidden)]
    pub fn set_from(mut self, key: &str, value: impl ToString, source: &str) -> Self {
        self.insert(key, &value.to_string(), source.into(), None);
        self
    }

    /// Has `issue` provide the tokens of `sasl.mechanism=OAUTHBEARER`, each with the time for which it is valid.
    ///
    /// It is called when a connection needs a token and most of the last one's life is over. It runs on a thread of its
    /// own, and may block. Its errors are logged and it is tried again, except that one of the kind
    /// [`io::ErrorKind::PermissionDenied`] is final.
    #[must_use]
    pub fn oauth_tokens(mut self, issue: impl Fn() -> io::Result<(String, Duration)> + Send + Sync + 'static) -> Self {
        self.tokens = Some(TokenSource::callback(issue));
        self
    }

    /// The value that a key has been set to, if it has been.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(|entry| entry.value.as_str())
    }

    /// A client of the schema registry that these settings name. It needs no `bootstrap.servers`.
    pub fn schema_registry(&self) -> Result<crate::codec::registry::Client> {
        clients::registry(self)?.client(&crate::link::system_host()?)
    }

    /// Adds the settings of a `.properties` file in UTF-8.
    pub fn with_file(mut self, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref().display().to_string();
        let unreadable =
            |cause: &dyn fmt::Display| Error::new(ErrorKind::Config, format!("cannot read {path}: {cause}"));
        let text = std::fs::read_to_string(&path).map_err(|cause| unreadable(&cause))?;
        let mut lookout = secrets::Lookout::default();
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
            let line = line.map_err(|cause| unreadable(&cause))?;
            if let LineContent::KVPair(key, value) = line.content() {
                self.insert(key, value, format!("in {path}"), lookout.judge(line.line_number(), key, value));
            }
        }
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
            self.insert(&key.to_lowercase().replace('_', "."), value, format!("from {name}"), None);
        }
        Ok(self)
    }

    fn insert(&mut self, key: &str, value: &str, source: String, stray: Option<secrets::Stray>) {
        self.entries.insert(key.trim().into(), Entry { value: value.trim().into(), source, stray });
    }
}

/// Kubernetes gives every pod such variables for each service, and a service's name may well begin with ours.
fn is_service_link(name: &str) -> bool {
    name.split('_').any(|word| word == "PORT") || name.ends_with("_SERVICE_HOST")
}

/// Only the keys, since a value may be a secret.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.entries.iter().filter(|(_, entry)| entry.stray.is_none());
        f.debug_set().entries(shown.map(|(key, _)| key)).finish()
    }
}

#[cfg(test)]
mod baseline;
#[cfg(test)]
mod tests;
