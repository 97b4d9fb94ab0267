//! What a truststore or a keystore holds, whatever its format.

use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::{Unusable, pem};

#[derive(Default)]
pub(super) struct Contents {
    pub(super) certificates: Vec<CertificateDer<'static>>,
    /// How many of the certificates belong to the key, if the store says.
    pub(super) chain_length: Option<usize>,
    pub(super) keys: Vec<PrivateKeyDer<'static>>,
    pub(super) encrypted_keys: Vec<Vec<u8>>,
}

impl Contents {
    pub(super) fn from_pem(text: &str) -> Result<Self, Unusable> {
        let mut contents = Self::default();
        for (label, bytes) in pem::sections(text)? {
            match label {
                "CERTIFICATE" => contents.certificates.push(bytes.into()),
                "PRIVATE KEY" => contents.keys.push(PrivateKeyDer::Pkcs8(bytes.into())),
                "RSA PRIVATE KEY" => contents.keys.push(PrivateKeyDer::Pkcs1(bytes.into())),
                "EC PRIVATE KEY" => contents.keys.push(PrivateKeyDer::Sec1(bytes.into())),
                "ENCRYPTED PRIVATE KEY" => contents.encrypted_keys.push(bytes),
                _ => {}
            }
        }
        Ok(contents)
    }
}
