//! TLS for either end of a connection, from files that are read as the Kafka client reads its stores.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::sign::SingleCertAndKey;
pub use rustls::{ClientConfig, ServerConfig};
use vltava_client::security::{Certificates, Identity};

/// Why TLS cannot be set up. It names the file, and holds nothing of a key.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {what} for TLS: {why}")]
pub struct Unusable {
    what: String,
    why: String,
}

/// Whose signature a server's certificate must have.
#[derive(Clone, Copy, Debug)]
pub enum Trust<'a> {
    /// That of an authority in a PEM file.
    File(&'a Path),
    /// That of one that the operating system trusts, or that `SSL_CERT_FILE` or `SSL_CERT_DIR` name.
    System,
    /// No signature will do, for a client that is to speak no TLS.
    Nobody,
}

/// For a client that verifies the server's certificate and host name, and shows none of its own.
pub fn client(trust: Trust<'_>) -> Result<ClientConfig, Unusable> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    Ok(builder.map_err(unusable("ring"))?.with_root_certificates(roots(trust)?).with_no_client_auth())
}

/// For a server with a chain of certificates and its unencrypted key, in PEM. One file may hold both.
pub fn server(chain: &Path, key: &Path) -> Result<ServerConfig, Unusable> {
    let both = format!("{} with {}", chain.display(), key.display());
    let identity = Identity::of_chain_and_key(&read(chain)?, &read(key)?).map_err(unusable(both))?;
    let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let resolver = Arc::new(SingleCertAndKey::from(identity.into_rustls()));
    Ok(builder.map_err(unusable("ring"))?.with_no_client_auth().with_cert_resolver(resolver))
}

fn roots(trust: Trust<'_>) -> Result<Arc<RootCertStore>, Unusable> {
    let trusted = match trust {
        Trust::File(file) => Certificates::read(&read(file)?, None).map_err(unusable(file.display())),
        Trust::System => Certificates::of_system().map_err(unusable("the system's authorities")),
        Trust::Nobody => return Ok(RootCertStore::empty().into()),
    };
    trusted.map(Certificates::into_rustls)
}

#[allow(deprecated, reason = "ring is the provider that the Kafka client has, and builds quickly")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn read(file: &Path) -> Result<Vec<u8>, Unusable> {
    std::fs::read(file).map_err(unusable(file.display()))
}

fn unusable<E: Display>(what: impl Display) -> impl FnOnce(E) -> Unusable {
    move |why| Unusable { what: what.to_string(), why: why.to_string() }
}
