//! The settings of TLS and SASL. Stores are read here, so that one that is unfit stops a program before it connects.

mod jaas;
mod sasl;
pub(super) mod tls;

use std::fmt::Display;

use vltava_client::ClientOptions;

use super::Bootstrap;
use super::keys::Key;
use super::values::{Values, one_of};
use crate::{Error, ErrorKind, Result};

pub(super) const READ: &[Key] = &[
    ("security.protocol", Some("PLAINTEXT")),
    ("ssl.truststore.location", None),
    ("ssl.truststore.password", None),
    ("ssl.truststore.certificates", None),
    ("ssl.truststore.type", None),
    ("ssl.keystore.location", None),
    ("ssl.keystore.password", None),
    ("ssl.keystore.key", None),
    ("ssl.keystore.certificate.chain", None),
    ("ssl.keystore.type", None),
    ("ssl.key.password", None),
    ("ssl.endpoint.identification.algorithm", Some("https")),
    ("ssl.enabled.protocols", Some("TLSv1.2,TLSv1.3")),
    ("sasl.mechanism", None),
    ("sasl.jaas.config", None),
    ("sasl.login.callback.handler.class", None),
    ("sasl.client.callback.handler.class", None),
    ("sasl.oauthbearer.token.endpoint.url", None),
    ("sasl.oauthbearer.client.credentials.client.id", None),
    ("sasl.oauthbearer.client.credentials.client.secret", None),
    ("sasl.oauthbearer.scope", None),
    ("sasl.oauthbearer.header.urlencode", Some("false")),
];

/// Listed closely, because a misspelt key that was ignored could leave a connection less safe than was meant.
pub(super) const IGNORED: &[&str] = &[
    "sasl.kerberos.",
    "sasl.login.class",
    "sasl.login.connect.timeout.ms",
    "sasl.login.read.timeout.ms",
    "sasl.login.refresh.",
    "sasl.login.retry.",
    "sasl.oauthbearer.clock.skew.seconds",
    "sasl.oauthbearer.expected.",
    "sasl.oauthbearer.jwks.",
    "sasl.oauthbearer.jwt.",
    "sasl.oauthbearer.scope.claim.name",
    "sasl.oauthbearer.sub.claim.name",
    "security.providers",
    "ssl.cipher.suites",
    "ssl.client.auth",
    "ssl.engine.factory.class",
    "ssl.keymanager.algorithm",
    "ssl.protocol",
    "ssl.provider",
    "ssl.secure.random.implementation",
    "ssl.trustmanager.algorithm",
];

pub(super) fn is_about_security(key: &str) -> bool {
    READ.iter().any(|&(name, _)| name == key)
}

pub(super) fn apply(values: &Values<'_>, bootstrap: &Bootstrap, client: &mut ClientOptions) -> Result<()> {
    let protocols = [
        ("PLAINTEXT", (false, false)),
        ("SSL", (true, false)),
        ("SASL_PLAINTEXT", (false, true)),
        ("SASL_SSL", (true, true)),
    ];
    let (has_tls, has_sasl) = values.required("security.protocol", one_of(&protocols))?;
    if (has_tls || has_sasl) && matches!(bootstrap, Bootstrap::Embedded(_)) {
        return Err(refuse("the embedded broker has neither TLS nor SASL, so `security.protocol` must be PLAINTEXT"));
    }
    for (family, is_used) in [("ssl.", has_tls), ("sasl.", has_sasl)] {
        if !is_used && values.family(family).next().is_some() {
            tracing::warn!("the `{family}*` settings have no effect under this `security.protocol`");
        }
    }
    client.sasl = has_sasl.then(|| sasl::read(values)).transpose()?;
    client.tls = has_tls.then(|| tls::read(|key| values.written(key))).transpose()?;
    Ok(())
}

pub(super) fn refuse(problem: impl Display) -> Error {
    Error::new(ErrorKind::Config, problem.to_string())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_key_with_its_default() {
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/security.md")).unwrap();
        for (key, default) in super::READ {
            let row = default.map_or(format!("| `{key}` | |"), |default| format!("| `{key}` | `{default}` |"));
            assert!(manual.contains(&row), "{row}");
        }
    }
}
