//! The settings, checked and typed.

use std::fmt::{self, Display};
use std::net::SocketAddr;

use axum::http::Uri;
use vltava::service::misconfigured;
use vltava::{Config, Error, Result};
use vltava_net::http::{ip_address, is_loopback, is_token};
use vltava_net::tls::{self, ServerConfig, Trust};

pub(crate) struct Settings {
    pub(crate) server: Option<Server>,
    listen: Option<String>,
    /// Any of them will do. Peers are sent the first.
    pub(crate) tokens: Vec<String>,
    pub(crate) allows_anonymous: bool,
    /// The files of the certificate chain and of its key.
    identity: Option<(String, String)>,
    authorities: Option<String>,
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

    /// What a server of our own shows, if it speaks TLS.
    pub(crate) fn server_tls(&self) -> Result<Option<ServerConfig>> {
        self.identity
            .as_ref()
            .map(|(chain, key)| tls::server(chain.as_ref(), key.as_ref()))
            .transpose()
            .map_err(problem)
    }

    /// Who may vouch for a peer.
    pub(crate) fn trust(&self) -> Trust<'_> {
        match &self.authorities {
            Some(file) => Trust::File(file.as_ref()),
            None if self.is_secure && self.server.is_some() => Trust::System,
            None => Trust::Nobody,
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
        if host.is_empty() || ip_address(host).is_some_and(|ip| ip.is_unspecified()) {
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

fn tokens(list: &str) -> Result<Vec<String>> {
    let tokens = Vec::from_iter(list.split(',').map(|token| token.trim().to_owned()));
    match tokens.iter().all(|token| is_token(token)) {
        true => Ok(tokens),
        false => Err(problem("`http.token` must be tokens between commas, none empty, of ASCII without spaces")),
    }
}

pub(crate) fn problem(what: impl Display) -> Error {
    misconfigured(what.to_string())
}
