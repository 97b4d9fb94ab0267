//! What a server goes by to let a request in.

use std::net::IpAddr;

use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HOST};
use hyper::http::uri::Authority;
use subtle::ConstantTimeEq;

/// Whether it will do as a bearer token. An empty one is most likely a secret that was not filled in, and must not open
/// the door.
pub fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Whether a request bears one of the tokens. The time that it takes does not tell how near a guess was.
pub fn is_bearer(headers: &HeaderMap, tokens: &[String]) -> bool {
    let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    given.is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case("bearer")
            && tokens.iter().any(|token| token.as_bytes().ct_eq(given.trim().as_bytes()).into())
    })
}

/// Whether a request names no host but this machine. A web page can point a name of its own at 127.0.0.1, and a browser
/// then takes what is there for the page's own server.
pub fn is_addressed_locally(headers: &HeaderMap) -> bool {
    headers.get(HOST).is_none_or(|host| Authority::try_from(host.as_bytes()).is_ok_and(|it| is_loopback(it.host())))
}

/// Whether a URL's host is this machine, whatever DNS says.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || ip_address(host).is_some_and(|ip| ip.is_loopback())
}

/// A URL's host, if it is no name.
pub fn ip_address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}
