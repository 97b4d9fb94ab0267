//! Truststores and keystores.
//!
//! A store's format is told from its bytes. Java does much the same, and `keytool` has long written PKCS12 into files
//! whose names end in `.jks`.

use std::fmt;
use std::sync::Arc;

use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{InconsistentKeys, RootCertStore};

use super::contents::Contents;
use super::{Unusable, pem, pkcs12};

/// The authorities whose signatures are trusted.
#[derive(Clone)]
pub struct Certificates(pub(super) Arc<RootCertStore>);

impl Certificates {
    /// All the certificates of a store in PEM or PKCS12. Only the latter has a password.
    pub fn read(store: &[u8], password: Option<&str>) -> Result<Self, Unusable> {
        let mut roots = RootCertStore::empty();
        for (number, certificate) in (1..).zip(contents(store, password)?.certificates) {
            roots.add(certificate).map_err(|_| Unusable(format!("certificate {number} is damaged")))?;
        }
        if roots.is_empty() { Err(Unusable::new("it holds no certificate")) } else { Ok(Self(Arc::new(roots))) }
    }

    /// Those that the operating system trusts, or those that `SSL_CERT_FILE` or `SSL_CERT_DIR` name.
    pub fn of_system() -> Result<Self, Unusable> {
        let mut roots = RootCertStore::empty();
        match roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs) {
            (0, _) => {
                Err(Unusable::new("the system has no certificate authorities; install them or give a truststore"))
            }
            _ => Ok(Self(Arc::new(roots))),
        }
    }

    /// For `vltava-net`. Its type is not ours to keep stable.
    #[doc(hidden)]
    pub fn into_rustls(self) -> Arc<RootCertStore> {
        self.0
    }
}

impl fmt::Debug for Certificates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Certificates({})", self.0.len())
    }
}

/// A private key and its chain of certificates, for mutual TLS.
#[derive(Clone)]
pub struct Identity(pub(super) Arc<CertifiedKey>);

impl Identity {
    /// The one key of a store in PEM or PKCS12. The first password opens PKCS12, and the second an encrypted PEM key.
    pub fn read(store: &[u8], store_password: Option<&str>, key_password: Option<&str>) -> Result<Self, Unusable> {
        let Contents { mut certificates, chain_length, mut keys, encrypted_keys } =
            contents(store, store_password.or(key_password))?;
        for encrypted in encrypted_keys {
            let password =
                key_password.ok_or(Unusable::new("the key is encrypted, so ssl.key.password must be set"))?;
            keys.push(PrivateKeyDer::Pkcs8(pkcs12::decrypt_key(&encrypted, password)?.into()));
        }
        certificates.truncate(chain_length.unwrap_or(usize::MAX));
        Self::new(certificates, &keys)
    }

    /// The certificates of one store in PEM, and the unencrypted key of another, as servers keep them.
    pub fn of_chain_and_key(chain: &[u8], key: &[u8]) -> Result<Self, Unusable> {
        let Contents { keys, encrypted_keys, .. } = contents(key, None)?;
        if !encrypted_keys.is_empty() {
            return Err(Unusable::new("the key is encrypted; decrypt it with `openssl pkey`"));
        }
        Self::new(contents(chain, None)?.certificates, &keys)
    }

    /// For `vltava-net`. Its type is not ours to keep stable.
    #[doc(hidden)]
    pub fn into_rustls(self) -> Arc<CertifiedKey> {
        self.0
    }

    fn new(certificates: Vec<CertificateDer<'static>>, keys: &[PrivateKeyDer<'_>]) -> Result<Self, Unusable> {
        let key = match keys {
            [key] => any_supported_type(key).map_err(|_| {
                Unusable::new("the key is damaged, or is not RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519")
            })?,
            [] => return Err(Unusable::new("it holds no private key")),
            several => return Err(Unusable(format!("it holds {} private keys, and must hold one", several.len()))),
        };
        let identity = CertifiedKey::new(certificates, key);
        match identity.keys_match() {
            Err(rustls::Error::NoCertificatesPresented) => Err(Unusable::new("it holds no certificate")),
            Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
                Err(Unusable::new("the first certificate is not the key's"))
            }
            Err(rustls::Error::InvalidCertificate(rustls::CertificateError::BadEncoding)) => {
                Err(Unusable::new("the first certificate is damaged"))
            }
            // A broker may accept what rustls cannot look into, such as a certificate of X.509 version 1.
            _ => Ok(Self(Arc::new(identity))),
        }
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").finish_non_exhaustive()
    }
}

fn contents(store: &[u8], password: Option<&str>) -> Result<Contents, Unusable> {
    let text = String::from_utf8_lossy(store);
    match store {
        [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, ..] => Err(Unusable::new(
            "JKS and JCEKS stores are not supported; convert it with \
                 `keytool -importkeystore -srckeystore OLD -destkeystore NEW -deststoretype PKCS12`",
        )),
        _ if pem::is_pem(&text) => Contents::from_pem(&text),
        [0x30, ..] => pkcs12::read(store, password),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err(Unusable::new("it is UTF-16 text; save it as UTF-8")),
        _ => Err(Unusable::new("it is neither PKCS12 nor PEM, which has a line that starts with `-----BEGIN `")),
    }
}
