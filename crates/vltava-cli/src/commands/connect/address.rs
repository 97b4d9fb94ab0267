//! A URL, of which only what cannot be secret is shown or goes into an id.

use std::fmt;

use url::Url;

use crate::failure::{Exit, Result};

/// A parameter with one of these in its name may change, and the server is still the same.
const SECRETS: [&str; 3] = ["password", "secret", "token"];

pub(super) struct Address {
    spelled: String,
    url: Url,
}

impl Address {
    pub(super) fn new(spelled: &str) -> Result<Self> {
        let unfit = |why: &dyn fmt::Display| {
            Exit::Usage.because(format_args!("the URL {why}; in a password, write / ? # and @ as %2F %3F %23 and %40"))
        };
        let url = Url::parse(spelled).map_err(|cause| unfit(&format_args!("is malformed: {cause}")))?;
        // The start of the password would be taken for the host and the port.
        if url[url::Position::BeforePath..].contains('@') {
            return Err(unfit(&"has an @ after its host"));
        }
        Ok(Self { spelled: spelled.into(), url })
    }

    /// All of it, for the connector.
    pub(super) fn reveal(&self) -> &str {
        &self.spelled
    }

    pub(super) fn path(&self) -> &str {
        self.url.path()
    }

    pub(super) fn has_password(&self) -> bool {
        self.url.password().is_some() || self.parameter("password").is_some()
    }

    pub(super) fn parameter(&self, name: &str) -> Option<String> {
        self.url.query_pairs().filter(|(known, _)| known == name).last().map(|(_, value)| value.into())
    }

    /// The database and the table, whoever connects and however.
    pub(super) fn table(&self) -> String {
        let (host, port) = (self.host(), self.url.port().unwrap_or(5432));
        format!("postgres://{host}:{port}{}?table={}", self.url.path(), self.parameter("table").unwrap_or_default())
    }

    pub(super) fn prefix(&self) -> String {
        format!("s3://{}{}", self.host(), self.url.path().trim_end_matches('/'))
    }

    /// Many a webhook has its secret in its path.
    pub(super) fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Only for hashing.
    pub(super) fn resource(&self) -> String {
        let is_secret = |name: &str| SECRETS.iter().any(|word| name.to_ascii_lowercase().contains(word));
        let parameters = self.url.query_pairs().filter(|(name, _)| !is_secret(name));
        let parameters = String::from_iter(parameters.map(|(name, value)| format!("&{name}={value}")));
        format!("{}{}{parameters}", self.origin(), self.url.path())
    }

    fn host(&self) -> String {
        self.url.host_str().unwrap_or_default().to_ascii_lowercase()
    }
}
