//! PKCS12 stores, and the encrypted keys that they and PEM files hold.

use p12_keystore::Pkcs12Archive;
use p12_keystore::error::Error;
use rustls::pki_types::PrivatePkcs8KeyDer;

use super::Unusable;
use super::contents::Contents;

/// The object identifiers 1.2.840.113549.1.7.1 and 1.2.840.113549.1.12.10.1.2, in DER.
const DATA: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01";
const SHROUDED_KEY: &[u8] = b"\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x02";
const VERSION_3: &[u8] = b"\x02\x01\x03";

const OCTETS: u8 = 0x04;
const SEQUENCE: u8 = 0x30;
const EXPLICIT: u8 = 0xa0;

/// If there is a key, its certificate comes first, followed by that one's issuers.
pub(super) fn read(store: &[u8], password: Option<&str>) -> Result<Contents, Unusable> {
    let archive = Pkcs12Archive::from_pkcs12(store, password.unwrap_or_default()).map_err(|error| match error {
        Error::MacError(_) if password.is_none() => Unusable::new("it needs a password"),
        Error::MacError(_) => Unusable::new("the password is wrong"),
        error => Unusable(format!("it is neither PEM nor a PKCS12 store that can be read ({error})")),
    })?;
    let Pkcs12Archive { keys, certs: mut others, .. } = archive;
    let key_id = keys.first().and_then(|key| key.local_key_id.as_ref()).map(AsRef::as_ref);
    let mut next = others.iter().position(|bag| key_id.is_some() && bag.local_key_id.as_deref() == key_id);
    let mut chain = Vec::new();
    while let Some(index) = next {
        let certificate = others.remove(index).cert;
        let has_issuer = certificate.issuer() != certificate.subject();
        next = others.iter().position(|bag| has_issuer && bag.cert.subject() == certificate.issuer());
        chain.push(certificate);
    }
    let chain_length = Some(chain.len()).filter(|&length| length > 0);
    chain.extend(others.into_iter().map(|bag| bag.cert));
    Ok(Contents {
        certificates: chain.iter().map(|certificate| certificate.as_der().to_vec().into()).collect(),
        chain_length,
        keys: keys.iter().map(|bag| PrivatePkcs8KeyDer::from(bag.key.as_der().to_vec()).into()).collect(),
        encrypted_keys: Vec::new(),
    })
}

/// Decrypts a PKCS8 key, by reading it as a store that holds nothing else. Unlike the `pkcs8` crate, the reader of
/// stores knows `PBE-SHA1-3DES`, the scheme that Java's Kafka client has led its users to.
pub(super) fn decrypt_key(encrypted: &[u8], password: &str) -> Result<Vec<u8>, Unusable> {
    let tagged = |kind: &[u8], content: &[u8]| der(SEQUENCE, &[kind, &der(EXPLICIT, content)].concat());
    let data = |only_item: &[u8]| tagged(DATA, &der(OCTETS, &der(SEQUENCE, only_item)));
    let store = der(SEQUENCE, &[VERSION_3, &data(&data(&tagged(SHROUDED_KEY, encrypted)))].concat());
    match Pkcs12Archive::from_pkcs12(&store, password).map(|mut archive| archive.keys.pop()) {
        Ok(Some(bag)) => Ok(bag.key.as_der().into()),
        Err(Error::UnsupportedEncryptionScheme) => {
            Err(Unusable::new("the key's cipher is not supported; convert it with `openssl pkcs8 -topk8 -v2 aes256`"))
        }
        _ => Err(Unusable::new("the key cannot be decrypted: ssl.key.password is wrong, or the key is damaged")),
    }
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    let length: Vec<_> = content.len().to_be_bytes().into_iter().skip_while(|&byte| byte == 0).collect();
    match u8::try_from(content.len()) {
        Ok(short @ ..0x80) => [&[tag, short], content].concat(),
        _ => [&[tag, 0x80 | length.len() as u8], &*length, content].concat(),
    }
}
