//! OAuth 2's client-credentials grant (RFC 6749, section 4.4).

use std::fmt;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bytes::Bytes;
use serde_json::Value;
use vltava_host::Host;

use super::tokens::Issued;
use super::{Failure, Service, Tls, Unusable};

/// The failures that RFC 6749 names. Whatever else a server writes is not shown, since it may repeat the secret.
const ERRORS: [&str; 6] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
];

/// An OAuth 2 server that gives tokens for a client's id and secret.
pub struct TokenEndpoint {
    service: Service,
    form: Bytes,
}

impl TokenEndpoint {
    /// An `http` or `https` URL. Without `tls`, the latter is verified against the system's authorities.
    pub fn new(
        url: &str,
        client_id: &str,
        client_secret: &str,
        scope: Option<&str>,
        tls: Option<Tls>,
    ) -> Result<Self, Unusable> {
        let service = Service::new(url, tls)?
            .with_password(format!("{client_id}:{client_secret}").as_bytes())?
            .with_header("accept", "application/json")?
            .with_header("content-type", "application/x-www-form-urlencoded")?;
        let mut form = form_urlencoded::Serializer::new(String::from("grant_type=client_credentials"));
        Ok(Self { service, form: form.extend_pairs(scope.map(|scope| ("scope", scope))).finish().into() })
    }

    /// Encodes a client's id or secret for a server that wants them as RFC 6749 has it, and not as they are.
    pub fn url_encode(text: &str) -> String {
        form_urlencoded::byte_serialize(text.as_bytes()).collect()
    }

    pub(super) async fn request(&self, host: &Host, limit: Duration) -> Result<Issued, Failure> {
        let (status, body) = self.service.send(host, limit, ("POST", "", self.form.clone()), None).await?;
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        let error = ERRORS.iter().find(|&&error| json["error"] == error);
        let refusal = format!("HTTP status {status}{}", error.map_or(String::new(), |error| format!(" ({error})")));
        match (status, json["access_token"].as_str()) {
            (200..300, Some(token)) => {
                let stated = json["expires_in"].as_u64().or_else(|| json["expires_in"].as_str()?.parse().ok());
                let claimed = || Some(expiry(token)?.saturating_sub(host.unix_millis().unsigned_abs() / 1000));
                Ok((token.into(), Duration::from_secs(stated.or_else(claimed).unwrap_or(60))))
            }
            (200..300, None) if json.is_object() => Err(Failure::lasting("the response has no access_token")),
            // Such as a page about maintenance, or a response that was cut short.
            (200..300, None) => Err(Failure::retriable("the response is not a JSON object")),
            (408 | 425 | 429 | 500.., _) => Err(Failure::Passing(refusal)),
            _ => Err(Failure::Lasting(refusal)),
        }
    }
}

/// Reads as the subject of a message.
impl fmt::Debug for TokenEndpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the token endpoint at {}", self.service)
    }
}

/// When a token says that it expires, in seconds since the Unix epoch, if it is a JWT.
fn expiry(token: &str) -> Option<u64> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    Some(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()? as u64)
}
