//! TLS, and what its failures mean.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::{ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::SingleCertAndKey;
use rustls::time_provider::TimeProvider;
use rustls::version::{TLS12, TLS13};
use rustls::{AlertDescription as Alert, CertificateError, ClientConfig};
use tokio_rustls::TlsConnector;
use vltava_host::{Host, Socket};

use super::{Certificates, Failure, Identity, Unusable, Verifier};

/// Whom to trust, and who we are.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TlsOptions {
    /// The authorities that may sign a server's certificate.
    pub trusted: Certificates,
    /// What to show a server that asks for a certificate.
    pub identity: Option<Identity>,
    /// Whether a server's certificate must be for the name that it was dialled by.
    pub verifies_host_name: bool,
    /// Whether TLS 1.2 may be used.
    pub allows_tls_1_2: bool,
    /// Whether TLS 1.3 may be used.
    pub allows_tls_1_3: bool,
}

impl TlsOptions {
    /// Verifies host names, allows both versions, and has no identity.
    pub fn new(trusted: Certificates) -> Self {
        Self { trusted, identity: None, verifies_host_name: true, allows_tls_1_2: true, allows_tls_1_3: true }
    }
}

/// How connections are encrypted. Clones are cheap.
#[derive(Clone)]
pub struct Tls {
    config: Arc<ClientConfig>,
    identity: Option<Identity>,
}

impl Tls {
    /// Fails if no version of the protocol is allowed.
    pub fn new(options: TlsOptions) -> Result<Self, Unusable> {
        let TlsOptions { trusted, identity, verifies_host_name, allows_tls_1_2, allows_tls_1_3 } = options;
        // Named, because rustls cannot choose if the program has another provider too.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds much faster than aws-lc")]
        let provider = rustls::crypto::ring::default_provider();
        let verifier = Verifier {
            authorities: Some(trusted),
            verifies_name: verifies_host_name,
            algorithms: provider.signature_verification_algorithms,
        };
        let versions = [allows_tls_1_3.then_some(&TLS13), allows_tls_1_2.then_some(&TLS12)];
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(&versions.into_iter().flatten().collect::<Vec<_>>())
            .map_err(|_| Unusable::new("TLSv1.2 or TLSv1.3 must be enabled"))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.0.clone()))),
            None => builder.with_no_client_auth(),
        };
        // Sessions are kept by host name, which brokers may share, and resuming one skips the check of the certificate.
        config.resumption = rustls::client::Resumption::disabled();
        Ok(Self { config: Arc::new(config), identity })
    }

    /// Shakes hands with the server at `host:port`.
    pub(crate) async fn connect(&self, host: &Host, address: &str, socket: Socket) -> Result<Socket, Failure> {
        let name = address.rsplit_once(':').map_or(address, |(name, _)| name).trim_matches(['[', ']']);
        let name = ServerName::try_from(name.to_owned())
            .map_err(|_| Failure::Lasting(format!("no certificate can be for a host called `{name}`")))?;
        let mut config = ClientConfig::clone(&self.config);
        config.time_provider = Arc::new(Clock(host.clone()));
        let peer = socket.peer.clone();
        let stream = TlsConnector::from(Arc::new(config)).connect(name, socket.into_stream()).await;
        let (reader, writer) = tokio::io::split(stream.map_err(|cause| match tls_error(&cause) {
            Some(rustls::Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType)) => {
                Failure::lasting("it does not speak TLS")
            }
            _ => self.explain(host, &cause),
        })?);
        Ok(Socket::new(reader, writer, peer))
    }

    /// What a failure to read or write means. Under TLS 1.3, a server's refusal comes after the handshake has ended.
    pub(crate) fn explain(&self, host: &Host, cause: &io::Error) -> Failure {
        use rustls::Error::{AlertReceived, InvalidCertificate, PeerIncompatible};
        Failure::Lasting(match tls_error(cause) {
            Some(InvalidCertificate(problem)) => format!("its certificate {}", describe(problem)),
            Some(AlertReceived(
                alert @ (Alert::BadCertificate
                | Alert::CertificateExpired
                | Alert::CertificateRequired
                | Alert::CertificateRevoked
                | Alert::CertificateUnknown
                | Alert::UnknownCA
                | Alert::UnsupportedCertificate),
            )) => match &self.identity {
                Some(identity) => format!("it refuses our certificate ({alert:?}), which {}", flaw(identity, host)),
                None => format!("it wants a client certificate ({alert:?}), and no keystore is set"),
            },
            Some(AlertReceived(
                alert @ (Alert::HandshakeFailure | Alert::ProtocolVersion | Alert::InsufficientSecurity),
            )) => {
                format!("it shares no TLS version or cipher suite with us, or wants a client certificate ({alert:?})")
            }
            Some(PeerIncompatible(why)) => format!("it shares no TLS version or cipher suite with us ({why:?})"),
            _ if cause.kind() == io::ErrorKind::UnexpectedEof => return Failure::retriable("it closed the connection"),
            _ => return Failure::retriable(cause),
        })
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").field("identity", &self.identity).finish_non_exhaustive()
    }
}

fn tls_error(cause: &io::Error) -> Option<&rustls::Error> {
    cause.get_ref()?.downcast_ref()
}

fn describe(problem: &CertificateError) -> String {
    use CertificateError::*;
    match problem {
        ExpiredContext { time, not_after } => {
            format!("expired {} ago", span(time.as_secs().saturating_sub(not_after.as_secs())))
        }
        NotValidYetContext { time, not_before } => {
            format!("is not valid for another {}", span(not_before.as_secs().saturating_sub(time.as_secs())))
        }
        UnknownIssuer | BadSignature => "is not signed by an authority in the truststore".into(),
        NotValidForNameContext { presented, .. } if presented.is_empty() => {
            "has no subjectAltName, so its host name cannot be verified".into()
        }
        NotValidForNameContext { expected, presented } => {
            format!("is for another host name: {}, and not {}", presented.join(", "), expected.to_str())
        }
        Other(cause) => format!("is not fit for a server: {cause}"),
        other => format!("is not acceptable: {other}"),
    }
}

fn span(seconds: u64) -> String {
    match seconds {
        ..7_200 => format!("{seconds} seconds"),
        7_200..172_800 => format!("{} hours", seconds / 3_600),
        _ => format!("{} days", seconds / 86_400),
    }
}

/// What is wrong with our own certificate. Java sends the same alert whether it has expired or is not trusted.
fn flaw(identity: &Identity, host: &Host) -> String {
    use CertificateError::{ExpiredContext, NotValidYetContext};
    // Dates are checked before issuers, so it does not matter that nobody is trusted.
    let (nobody, now) = (rustls::RootCertStore::empty(), Clock(host.clone()).now());
    let parsed = identity.0.end_entity_cert().and_then(ParsedCertificate::try_from);
    match parsed.and_then(|parsed| verify_server_cert_signed_by_trust_anchor(&parsed, &nobody, &[], now, &[])) {
        Err(rustls::Error::InvalidCertificate(dates @ (ExpiredContext { .. } | NotValidYetContext { .. }))) => {
            describe(&dates)
        }
        _ => "is probably not signed by an authority that it trusts".into(),
    }
}

#[derive(Debug)]
struct Clock(Host);

impl Clock {
    fn now(&self) -> UnixTime {
        UnixTime::since_unix_epoch(Duration::from_millis(self.0.unix_millis().try_into().unwrap_or(0)))
    }
}

impl TimeProvider for Clock {
    fn current_time(&self) -> Option<UnixTime> {
        Some(self.now())
    }
}
