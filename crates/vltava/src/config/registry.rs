//! The settings of a schema registry, under the names that Confluent's serializers have for them.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use vltava_client::security::{Service, Tls, TokenEndpoint, TokenSource, Unusable};
use vltava_codec::registry::{Client, Policy, SchemaChoice, Schemas, SubjectNaming};
use vltava_host::Host;

use super::keys::Key;
use super::security::{self, refuse};
use super::values::{BOOLEANS, Values, millis, one_of};
use crate::Result;

const URL: &str = "schema.registry.url";

/// It precedes the `ssl.*` keys of the registry, and may precede the others, as in Confluent's files.
pub(super) const PREFIX: &str = "schema.registry.";

pub(super) const READ: &[Key] = &[
    (URL, None),
    ("auto.register.schemas", None),
    ("use.latest.version", Some("false")),
    ("normalize.schemas", Some("false")),
    ("key.subject.name.strategy", Some("TopicNameStrategy")),
    ("value.subject.name.strategy", Some("TopicNameStrategy")),
    ("http.read.timeout.ms", Some("10000")),
    ("basic.auth.credentials.source", None),
    ("basic.auth.user.info", None),
    ("bearer.auth.credentials.source", None),
    ("bearer.auth.token", None),
    ("bearer.auth.issuer.endpoint.url", None),
    ("bearer.auth.client.id", None),
    ("bearer.auth.client.secret", None),
    ("bearer.auth.scope", None),
    ("bearer.auth.logical.cluster", None),
    ("bearer.auth.identity.pool.id", None),
];

pub(super) const IGNORED: &[&str] = &[
    "avro.remove.java.properties",
    "avro.use.logical.type.converters",
    "http.connect.timeout.ms",
    "latest.compatibility.strict",
    "max.schemas.per.subject",
    "specific.avro.reader",
    "specific.protobuf.",
];

#[derive(Clone, Debug)]
pub(crate) struct Registry {
    servers: Arc<[Service]>,
    timeout: Duration,
    normalizes: bool,
    pub(crate) policy: Policy,
}

impl Registry {
    pub(super) fn new(values: &Values<'_>) -> Result<Self> {
        let urls = values.filled(URL).unwrap_or_default().split(',').map(str::trim).filter(|url| !url.is_empty());
        let has_tls = values.family("schema.registry.ssl.").next().is_some();
        let tls = has_tls.then(|| security::tls::read(|key| values.written(&format!("{PREFIX}{key}")))).transpose();
        let tls = tls.map_err(|problem| refuse(format_args!("among the `{PREFIX}ssl.*` settings: {problem}")))?;
        let naming = |key| values.required(key, subject_naming);
        Ok(Self {
            servers: urls.map(|url| server(values, url, &tls)).collect::<Result<_>>()?,
            timeout: values.required("http.read.timeout.ms", millis(1))?,
            normalizes: values.required("normalize.schemas", one_of(BOOLEANS))?,
            policy: Policy {
                keys: naming("key.subject.name.strategy")?,
                values: naming("value.subject.name.strategy")?,
                choice: choice(values)?,
            },
        })
    }

    pub(crate) fn client(&self, host: &Host) -> Result<Client> {
        match self.servers.is_empty() {
            true => Err(refuse(format_args!("`{URL}` must be set"))),
            false => Ok(Client::new(host, self.servers.clone(), self.timeout, self.normalizes)),
        }
    }

    /// Nothing is contacted until a codec asks. Without a URL, that codec fails.
    pub(crate) fn schemas(&self, host: &Host) -> Schemas {
        self.client(host).map(|client| Schemas::remote(client, self.policy)).unwrap_or_default()
    }
}

fn choice(values: &Values<'_>) -> Result<SchemaChoice> {
    let registers = values.optional("auto.register.schemas", one_of(BOOLEANS))?;
    match (registers, values.required("use.latest.version", one_of(BOOLEANS))?) {
        (Some(true), true) => Err(refuse("only one of `auto.register.schemas` and `use.latest.version` can be true")),
        (_, true) => Ok(SchemaChoice::Latest),
        (Some(false), false) => Ok(SchemaChoice::LookUp),
        (_, false) => Ok(SchemaChoice::Register),
    }
}

fn subject_naming(class: &str) -> Result<SubjectNaming, String> {
    one_of(&[
        ("TopicNameStrategy", SubjectNaming::Topic),
        ("RecordNameStrategy", SubjectNaming::Record),
        ("TopicRecordNameStrategy", SubjectNaming::TopicRecord),
    ])(class.trim_start_matches("io.confluent.kafka.serializers.subject."))
}

/// No message repeats the URL, which may hold a password.
fn server(values: &Values<'_>, url: &str, tls: &Option<Tls>) -> Result<Service> {
    // Whichever credentials are given are used, so these two are only checked.
    values.optional("basic.auth.credentials.source", one_of(&[("URL", ()), ("USER_INFO", ())]))?;
    values.optional("bearer.auth.credentials.source", one_of(&[("STATIC_TOKEN", ()), ("OAUTHBEARER", ())]))?;
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (in_url, rest) = rest.rsplit_once('@').map_or((None, rest), |(user, rest)| (Some(user), rest));
    let in_url = in_url.map(|user| Vec::from_iter(percent_decode_str(user)));
    let password = values.filled("basic.auth.user.info").map(Vec::from).or(in_url);

    let unusable = |key| move |problem: Unusable| refuse(format_args!("cannot use `{key}`: {problem}"));
    let mut server = Service::new(&format!("{scheme}://{rest}"), tls.clone())
        .and_then(|it| it.with_header("content-type", "application/vnd.schemaregistry.v1+json"))
        .and_then(|it| it.with_header("accept", "application/vnd.schemaregistry.v1+json, application/json"))
        .map_err(unusable(URL))?;
    for (key, header) in [
        ("bearer.auth.logical.cluster", "target-sr-cluster"),
        ("bearer.auth.identity.pool.id", "confluent-identity-pool-id"),
    ] {
        if let Some(value) = values.filled(key) {
            server = server.with_header(header, value).map_err(unusable(key))?;
        }
    }
    match (password, values.filled("bearer.auth.token"), values.filled("bearer.auth.issuer.endpoint.url")) {
        (None, None, None) => Ok(server),
        (Some(password), None, None) if password.contains(&b':') => {
            server.with_password(&password).map_err(unusable(URL))
        }
        (Some(_), None, None) => Err(refuse("the schema registry's credentials must be `USER:PASSWORD`")),
        (None, Some(token), None) => {
            server.with_header("authorization", &format!("Bearer {token}")).map_err(unusable("bearer.auth.token"))
        }
        (None, None, Some(issuer)) => {
            let credential = |key| values.filled(key).ok_or_else(|| refuse(format_args!("`{key}` must be set")));
            let (id, secret) = (credential("bearer.auth.client.id")?, credential("bearer.auth.client.secret")?);
            let endpoint = TokenEndpoint::new(issuer, id, secret, values.filled("bearer.auth.scope"), tls.clone());
            Ok(server
                .with_tokens(TokenSource::endpoint(endpoint.map_err(unusable("bearer.auth.issuer.endpoint.url"))?)))
        }
        _ => Err(refuse("the schema registry can have only one of a password, a token and an issuer of tokens")),
    }
}

/// Whether `key` is one of the `ssl.*` keys after the [`PREFIX`].
pub(super) fn is_about_tls(key: &str) -> bool {
    key.strip_prefix(PREFIX).is_some_and(|key| key.starts_with("ssl.") && security::is_about_security(key))
}

/// A key of the registry without its needless prefix, or any other key as it is.
pub(super) fn unprefixed(key: &str) -> &str {
    key.strip_prefix(PREFIX).filter(|bare| READ.iter().any(|(name, _)| name == bare)).unwrap_or(key)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_key_with_its_default() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/schema-registry.md");
        let manual = std::fs::read_to_string(path).unwrap();
        for (key, default) in super::READ {
            let row = default.map_or(format!("`{key}`"), |default| format!("| `{key}` | `{default}` |"));
            assert!(manual.contains(&row), "{row}");
        }
    }
}
