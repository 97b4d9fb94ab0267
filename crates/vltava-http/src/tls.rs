//! TLS for the server, and for speaking to peers.

use std::fmt::Display;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;
use vltava::{Error, Result};

use crate::settings::{Settings, problem};

pub(crate) fn acceptor(settings: &Settings) -> Result<Option<TlsAcceptor>> {
    let Some((chain, key)) = &settings.identity else { return Ok(None) };
    let secret = PrivateKeyDer::from_pem_slice(pem(key)?.as_bytes())
        .map_err(|_| unusable(key, "it has no unencrypted key in PEM"))?;
    let builder =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().map_err(problem)?;
    let config = builder.with_no_client_auth().with_single_cert(certificates(chain)?, secret);
    Ok(Some(
        Arc::new(config.map_err(|cause| unusable(key, format_args!("it does not go with {chain}: {cause}")))?).into(),
    ))
}

/// It trusts `http.tls.ca.location`, or else the system's authorities.
pub(crate) fn client(settings: &Settings) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    match &settings.authorities {
        Some(file) => {
            certificates(file)?.into_iter().try_for_each(|it| roots.add(it)).map_err(|cause| unusable(file, cause))?
        }
        None if settings.is_secure => {
            _ = roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs)
        }
        None => {}
    }
    let builder =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().map_err(problem)?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

#[allow(deprecated, reason = "ring is the provider that the Kafka client has, and builds quickly")]
fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn certificates(file: &str) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(pem(file)?.as_bytes()).collect::<Result<Vec<_>, _>>();
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| unusable(file, "it has no certificate in PEM"))
}

/// The file's lines, without a byte-order mark or indentation.
fn pem(file: &str) -> Result<String> {
    let text = std::fs::read_to_string(file).map_err(|cause| unusable(file, cause))?;
    Ok(Vec::from_iter(text.trim_start_matches('\u{feff}').lines().map(str::trim)).join("\n"))
}

fn unusable(file: &str, why: impl Display) -> Error {
    problem(format_args!("cannot use {file} for TLS: {why}"))
}
