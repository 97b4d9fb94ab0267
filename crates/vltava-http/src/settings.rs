//! The settings, checked and typed.

use std::fmt::{self, Display};
use std::net::{IpAddr, SocketAddr};

use axum::http::Uri;
use vltava::service::misconfigured;
use vltava::{Config, Error, Result};

pub(crate) struct Settings {
    pub(crate) server: Option<Server>,
    listen: Option<String>,
    /// Any of them will do. Peers are sent the first.
    pub(crate) tokens: Vec<String>,
    pub(crate) allows_anonymous: bool,
    /// The files of the certificate chain and of its key.
    pub(crate) identity: Option<(String, String)>,
    pub(crate) authorities: Option<String>,
    /// Whether peers are spoken to in TLS.
    pub(crate) is_secure: bool,
}

/// Where the other instances reach this one. It displays as they are told, with no scheme: each goes by its own.
pub(crate) struct Server {
    host: String,
    port: u16,
    path: String,
}

impl Settings {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let get = |key| config.get(key).filter(|value| !value.is_empty()).map(String::from);
        let identity = match (get("http.tls.certificate.location"), get("http.tls.key.location")) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => return Err(problem("`http.tls.certificate.location` and `http.tls.key.location` go together")),
        };
        let allows_anonymous = get("http.allow.anonymous").map_or(Ok(false), |value| value.to_lowercase().parse());
        let server = get("application.server");
        Ok(Self {
            is_secure: identity.is_some() || server.as_ref().is_some_and(|server| server.starts_with("https://")),
            server: server.as_deref().map(Server::parse).transpose()?,
            listen: get("http.listen"),
            tokens: config.get("http.token").map_or(Ok(Vec::new()), tokens)?,
            allows_anonymous: allows_anonymous
                .map_err(|_| problem("`http.allow.anonymous` must be `true` or `false`"))?,
            authorities: get("http.tls.ca.location"),
            identity,
        })
    }

    /// What a server of our own binds.
    pub(crate) fn listen_at(&self) -> Result<Option<String>> {
        match (&self.listen, &self.server) {
            (Some(listen), _) => Ok(Some(listen.clone())),
            (None, Some(server)) if !server.path.is_empty() || self.is_secure && self.identity.is_none() => {
                Err(problem(
                    "`application.server` has a path, or `https` with no certificate, as behind a proxy; set `http.listen` too",
                ))
            }
            (None, server) => Ok(server.as_ref().map(ToString::to_string)),
        }
    }

    /// Fills in a port of 0.
    pub(crate) fn note_port(&mut self, bound: u16) {
        self.server.iter_mut().filter(|server| server.port == 0).for_each(|server| server.port = bound);
    }

    /// Whether only this machine can reach a server that is bound there.
    pub(crate) fn is_private(&self, bound: SocketAddr) -> bool {
        bound.ip().is_loopback() && self.server.as_ref().is_none_or(|server| is_loopback(&server.host))
    }
}

impl Server {
    fn parse(text: &str) -> Result<Self> {
        let illegal = |why| problem(format_args!("`application.server` cannot be {text:?}: {why}"));
        let rest = text.strip_prefix("http://").or(text.strip_prefix("https://")).unwrap_or(text);
        let uri = format!("http://{rest}").parse::<Uri>().ok().filter(|_| !rest.contains(['?', '#', '@']));
        let Some((uri, host, port)) = uri.as_ref().and_then(|uri| Some((uri, uri.host()?, uri.port_u16()?))) else {
            return Err(illegal("it must be `host:port`"));
        };
        if host.is_empty() || address(host).is_some_and(|ip| ip.is_unspecified()) {
            return Err(illegal("other instances connect to it; put a wildcard in `http.listen`"));
        }
        Ok(Self { host: host.into(), port, path: uri.path().trim_end_matches('/').into() })
    }
}

impl Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}{}", self.host, self.port, self.path)
    }
}

/// An empty one is most likely a secret that was not filled in, and must not open the door.
fn tokens(list: &str) -> Result<Vec<String>> {
    let tokens = Vec::from_iter(list.split(',').map(|token| token.trim().to_owned()));
    match tokens.iter().all(|token| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic())) {
        true => Ok(tokens),
        false => Err(problem("`http.token` must be tokens between commas, none empty, of ASCII without spaces")),
    }
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address(host).is_some_and(|ip| ip.is_loopback())
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

pub(crate) fn problem(what: impl Display) -> Error {
    misconfigured(what.to_string())
}
