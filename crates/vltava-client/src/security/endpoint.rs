//! OAuth 2's client-credentials grant (RFC 6749, section 4.4): one HTTP request, on a socket from the host.

use std::fmt;
use std::time::Duration;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use httparse::Status;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use vltava_host::Host;

use super::tokens::Issued;
use super::{Certificates, Failure, Tls, TlsOptions, Unusable};

const LONGEST_RESPONSE: u64 = 1 << 20;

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
    address: String,
    tls: Option<Tls>,
    request: Bytes,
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
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (tls, port) = match (scheme.to_ascii_lowercase().as_str(), tls) {
            ("http", _) => (None, 80),
            ("https", Some(tls)) => (Some(tls), 443),
            ("https", None) => (Some(Tls::new(TlsOptions::new(Certificates::of_system()?))?), 443),
            _ => return Err(Unusable::new("it must begin with https://, http:// or file:")),
        };
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let written_port = authority.rsplit_once(':').map(|(_, port)| port).filter(|_| !authority.ends_with(']'));
        if authority.is_empty()
            || authority.contains('@')
            || written_port.is_some_and(|port| port.parse::<u16>().is_err())
            || !url.bytes().all(|byte| byte.is_ascii_graphic())
        {
            return Err(Unusable::new("it must be `SCHEME://HOST[:PORT]/PATH`, with no user name and no spaces"));
        }

        let mut form = form_urlencoded::Serializer::new(String::from("grant_type=client_credentials"));
        let form = form.extend_pairs(scope.map(|scope| ("scope", scope))).finish();
        let request = format!(
            "POST /{} HTTP/1.1\r\nHost: {authority}\r\nAuthorization: Basic {}\r\nUser-Agent: vltava\r\n\
             Accept: application/json\r\nContent-Type: application/x-www-form-urlencoded\r\nContent-Length: {}\r\n\
             Connection: close\r\n\r\n{form}",
            path.strip_prefix('/').unwrap_or(path),
            BASE64_STANDARD.encode(format!("{client_id}:{client_secret}")),
            form.len(),
        );
        let address = if written_port.is_some() { authority.into() } else { format!("{authority}:{port}") };
        Ok(Self { address, tls, request: request.into() })
    }

    /// Encodes a client's id or secret for a server that wants them as RFC 6749 has it, and not as they are.
    pub fn url_encode(text: &str) -> String {
        form_urlencoded::byte_serialize(text.as_bytes()).collect()
    }

    pub(super) async fn request(&self, host: &Host, limit: Duration) -> Result<Issued, Failure> {
        let response = host.within(limit, self.exchange(host)).await;
        let (status, body) = response.ok_or_else(|| Failure::Passing(format!("no answer within {limit:?}")))??;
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
            (200..300, None) => Err(Failure::passing("the response is not a JSON object")),
            (408 | 425 | 429 | 500.., _) => Err(Failure::Passing(refusal)),
            _ => Err(Failure::Lasting(refusal)),
        }
    }

    async fn exchange(&self, host: &Host) -> Result<(u16, Vec<u8>), Failure> {
        let mut socket = host.connect(&self.address).await.map_err(Failure::passing)?;
        if let Some(tls) = &self.tls {
            socket = tls.connect(host, &self.address, socket).await?;
        }
        let broken = |cause| self.tls.as_ref().map_or(Failure::passing(&cause), |tls| tls.explain(host, &cause));
        let (mut stream, mut response) = (socket.into_stream(), Vec::new());
        stream.write_all(&self.request).await.map_err(broken)?;
        stream.flush().await.map_err(broken)?;
        // Many servers close without the farewell that TLS asks for, so an error matters only if the response is cut.
        let ending = stream.take(LONGEST_RESPONSE).read_to_end(&mut response).await;
        parse(&response).ok_or_else(|| ending.map_or_else(broken, |_| Failure::passing("the response is not HTTP")))
    }
}

/// Reads as the subject of a message.
impl fmt::Debug for TokenEndpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the token endpoint at {}", self.address)
    }
}

/// A response's status and body.
fn parse(response: &[u8]) -> Option<(u16, Vec<u8>)> {
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut head = httparse::Response::new(&mut headers);
    let Ok(Status::Complete(length)) = head.parse(response) else { return None };
    let (mut rest, mut body) = (response.get(length..)?, Vec::new());
    if !head.headers.iter().any(|header| header.name.eq_ignore_ascii_case("transfer-encoding")) {
        return Some((head.code?, rest.into()));
    }
    loop {
        let Ok(Status::Complete((start, size))) = httparse::parse_chunk_size(rest) else { return None };
        if size == 0 {
            return Some((head.code?, body));
        }
        let (chunk, after) = rest.get(start..)?.split_at_checked(size.try_into().ok()?)?;
        body.extend(chunk);
        rest = after.strip_prefix(b"\r\n")?;
    }
}

/// When a token says that it expires, in seconds since the Unix epoch, if it is a JWT.
fn expiry(token: &str) -> Option<u64> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    Some(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()? as u64)
}
