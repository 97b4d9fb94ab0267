//! PEM, as Java's Kafka client reads it. Line breaks mean nothing, because a properties file removes them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Unusable;

const BEGIN: &str = "-----BEGIN ";

pub(super) fn is_pem(text: &str) -> bool {
    text.contains(BEGIN)
}

/// Each section's label and bytes. What lies between sections is skipped.
pub(super) fn sections(text: &str) -> Result<Vec<(&str, Vec<u8>)>, Unusable> {
    let numbered = (1..).zip(text.split(BEGIN).skip(1));
    let read = |(number, text)| section(text).map_err(|problem| Unusable(format!("PEM section {number} {problem}")));
    numbered.map(read).collect()
}

fn section(text: &str) -> Result<(&str, Vec<u8>), &'static str> {
    let (label, rest) = text.split_once("-----").ok_or("has a damaged BEGIN line")?;
    let (body, _) = rest.split_once("-----END").ok_or("has no END line")?;
    if body.contains("Proc-Type:") {
        return Err("is a key in OpenSSL's old encrypted format; convert it with `openssl pkcs8 -topk8`");
    }
    // An environment variable often has its line breaks spelt out.
    let body: String = body.replace(r"\n", "").replace(r"\r", "").split_whitespace().collect();
    Ok((label, BASE64_STANDARD.decode(body).map_err(|_| "is not Base64")?))
}
