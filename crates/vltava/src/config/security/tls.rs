//! The `ssl.*` settings, which a token endpoint and a schema registry have too.

use vltava_client::security::{Certificates, Identity, Tls, TlsOptions, Unusable};

use super::refuse;
use crate::Result;

pub(in crate::config) fn read<'a>(written: impl Fn(&str) -> Option<&'a str>) -> Result<Tls> {
    let setting = |key: &str| written(key).filter(|value| !value.is_empty());
    for key in ["ssl.truststore.type", "ssl.keystore.type"] {
        // As in Java, `JKS` also opens PKCS12. A store that really is JKS is refused when it is read.
        if setting(key).is_some_and(|kind| !["PEM", "PKCS12", "JKS"].contains(&&*kind.to_uppercase())) {
            return Err(refuse(format_args!("`{key}` must be PEM or PKCS12")));
        }
    }
    let mut options = TlsOptions::new(truststore(setting)?);
    options.identity = keystore(setting)?;
    options.verifies_host_name = match written("ssl.endpoint.identification.algorithm") {
        Some("") => false,
        Some(algorithm) if !algorithm.eq_ignore_ascii_case("https") => {
            return Err(refuse("`ssl.endpoint.identification.algorithm` must be `https`, or empty to verify no names"));
        }
        _ => true,
    };
    if let Some(protocols) = setting("ssl.enabled.protocols") {
        let lists = |version| protocols.split(',').any(|listed| listed.trim().eq_ignore_ascii_case(version));
        (options.allows_tls_1_2, options.allows_tls_1_3) = (lists("TLSv1.2"), lists("TLSv1.3"));
    }
    Tls::new(options).map_err(|problem| refuse(format_args!("`ssl.enabled.protocols`: {problem}")))
}

fn truststore<'a>(setting: impl Fn(&str) -> Option<&'a str>) -> Result<Certificates> {
    let read = |store: &[u8]| Certificates::read(store, setting("ssl.truststore.password"));
    match (setting("ssl.truststore.location"), setting("ssl.truststore.certificates")) {
        (Some(path), None) => from_file("ssl.truststore.location", path, read),
        (None, Some(text)) => from_text("`ssl.truststore.certificates`", text, read),
        (None, None) => Certificates::of_system().map_err(refuse),
        _ => Err(refuse("only one of `ssl.truststore.location` and `ssl.truststore.certificates` may be set")),
    }
}

fn keystore<'a>(setting: impl Fn(&str) -> Option<&'a str>) -> Result<Option<Identity>> {
    const BOTH: &str = "`ssl.keystore.key` and `ssl.keystore.certificate.chain`";
    let read = |store: &[u8]| Identity::read(store, setting("ssl.keystore.password"), setting("ssl.key.password"));
    match (setting("ssl.keystore.location"), setting("ssl.keystore.key"), setting("ssl.keystore.certificate.chain")) {
        (None, None, None) => Ok(None),
        (Some(path), None, None) => from_file("ssl.keystore.location", path, read).map(Some),
        (None, Some(key), Some(chain)) => from_text(BOTH, &format!("{key}\n{chain}"), read).map(Some),
        _ => Err(refuse(format_args!("either `ssl.keystore.location` or both {BOTH} must be set"))),
    }
}

fn from_file<T>(key: &str, path: &str, read: impl Fn(&[u8]) -> Result<T, Unusable>) -> Result<T> {
    if path.contains("-----") {
        return Err(refuse(format_args!("`{key}` must be a file's path, but it holds PEM")));
    }
    let unusable = |cause: String| refuse(format_args!("cannot use {path:?} as `{key}`: {cause}"));
    let store = std::fs::read(path).map_err(|cause| unusable(cause.to_string()))?;
    read(&store).map_err(|cause| unusable(cause.to_string()))
}

fn from_text<T>(keys: &str, text: &str, read: impl Fn(&[u8]) -> Result<T, Unusable>) -> Result<T> {
    read(text.as_bytes()).map_err(|cause| refuse(format_args!("cannot use {keys}: {cause}")))
}
