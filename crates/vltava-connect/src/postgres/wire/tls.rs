//! TLS, with what libpq means by each `sslmode`.

use std::fmt::Display;
use std::io;
use std::sync::Arc;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use vltava_client::security::{Certificates, Identity, Verifier};
use vltava_net::tls::{self, Trust};

use super::Socket;
use crate::postgres::address::{Address, SslMode};
use crate::postgres::fault::Fault;

/// Asks for TLS, and goes on without it only if the server has none and the mode allows that.
pub(super) async fn negotiate(mut socket: TcpStream, address: &Address) -> Result<Box<dyn Socket>, Fault> {
    let mut request = BytesMut::new();
    frontend::ssl_request(&mut request);
    socket.write_all(&request).await.map_err(Fault::Link)?;
    // Just one byte is read, so that nothing sent in the clear can pass for what comes after the handshake.
    match socket.read_u8().await.map_err(Fault::Link)? {
        b'S' => {}
        b'N' if address.ssl_mode < SslMode::Require => return Ok(Box::new(socket)),
        b'N' => return Err(Fault::Tls("the server has none, and the sslmode requires it".into())),
        b'E' => return Err(Fault::Link(io::Error::other("the server cannot take another"))),
        _ => return Err(Fault::garbled()),
    }
    let name = ServerName::try_from(address.host.clone()).map_err(|cause| Fault::Tls(cause.to_string()))?;
    match TlsConnector::from(Arc::new(config(address)?)).connect(name, socket).await {
        Ok(socket) => Ok(Box::new(socket)),
        Err(cause) if cause.kind() == io::ErrorKind::InvalidData => Err(Fault::Tls(cause.to_string())),
        Err(cause) => Err(Fault::Link(cause)),
    }
}

/// The files are read for each connection, so they can be renewed.
fn config(address: &Address) -> Result<ClientConfig, Fault> {
    let read = |file: &str| std::fs::read(file).map_err(unusable(file));
    let authorities = address.ssl_root_cert.as_deref().map(|file| match file {
        "system" => Certificates::of_system().map_err(unusable("the system's authorities")),
        file => Certificates::read(&read(file)?, None).map_err(unusable(file)),
    });
    let mut config = tls::client(Trust::Nobody).map_err(|cause| Fault::Mismatch(cause.to_string()))?;
    let verifier = Verifier {
        // The modes that verify do not allow there to be none.
        authorities: authorities.transpose()?,
        verifies_name: address.ssl_mode == SslMode::VerifyFull,
        algorithms: config.crypto_provider().signature_verification_algorithms,
    };
    config.dangerous().set_certificate_verifier(Arc::new(verifier));
    if let (Some(chain), Some(key)) = (&address.ssl_cert, &address.ssl_key) {
        let identity = Identity::of_chain_and_key(&read(chain)?, &read(key)?).map_err(unusable(key))?;
        config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity.into_rustls()));
    }
    Ok(config)
}

fn unusable<E: Display>(what: &str) -> impl FnOnce(E) -> Fault {
    move |why| Fault::Mismatch(format!("cannot use {what} for TLS: {why}"))
}
