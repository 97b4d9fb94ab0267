//! A URL, with its secrets kept from view.

use std::fmt;

use hyper::Uri;
use percent_encoding::percent_decode_str;

/// It displays as `scheme://host:port`, since many a webhook has its secret in its path.
#[derive(Clone)]
pub(super) struct Address {
    /// Without the credentials.
    pub(super) uri: Uri,
    pub(super) is_secure: bool,
    pub(super) host: String,
    pub(super) port: u16,
    /// `USER:PASSWORD`, decoded.
    pub(super) credentials: Option<Vec<u8>>,
}

impl Address {
    /// Its complaints quote nothing.
    pub(super) fn parse(url: &str) -> Result<Self, &'static str> {
        const MALFORMED: &str = "the URL must be `SCHEME://HOST[:PORT]/PATH`, with no spaces";
        let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
        let (scheme, usual_port) = match scheme.to_ascii_lowercase().as_str() {
            "http" => ("http", 80),
            "https" => ("https", 443),
            _ => return Err("the URL must begin with http:// or https://"),
        };
        let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        // Otherwise the start of a password with one of these would be taken for the host and port, and shown.
        if target.contains('@') || rest.contains('#') {
            return Err(
                "in the URL, write `#` as %23, `@` after the host as %40, and `/` and `?` in a password as %2F and %3F",
            );
        }
        let (user, server) =
            authority.rsplit_once('@').map_or((None, authority), |(user, server)| (Some(user), server));
        let uri: Uri = format!("{scheme}://{server}/{}", target.strip_prefix('/').unwrap_or(target))
            .parse()
            .map_err(|_| MALFORMED)?;
        let host = uri.host().filter(|host| !host.is_empty()).ok_or(MALFORMED)?.to_owned();
        let port = if server == host { usual_port } else { uri.port_u16().ok_or(MALFORMED)? };
        let credentials = user.map(|user| {
            let (name, password) = user.split_once(':').unwrap_or((user, ""));
            percent_decode_str(&format!("{name}:{password}")).collect()
        });
        Ok(Self { uri, is_secure: scheme == "https", host, port, credentials })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}:{}", self.uri.scheme_str().unwrap_or_default(), self.host, self.port)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
