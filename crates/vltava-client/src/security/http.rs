//! Single HTTP requests, on sockets from the host, for the services that stand beside a cluster.

use std::error::Error as _;
use std::time::Duration;
use std::{fmt, io, iter};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::client::conn::http1;
use hyper::header::{AUTHORIZATION, HOST, HeaderMap, HeaderName, HeaderValue, USER_AGENT};
use hyper::{Request, Uri};
use hyper_util::rt::TokioIo;
use vltava_host::Host;

use super::tokens::Tokens;
use super::{Certificates, Failure, Tls, TlsOptions, TokenSource, Unusable};

const LONGEST_RESPONSE: usize = 16 << 20;

/// An HTTP service, and how to be let in. It displays as its `host:port`.
pub struct Service {
    address: String,
    /// What every path begins with.
    base: String,
    tls: Option<Tls>,
    headers: HeaderMap,
    tokens: Option<Box<Tokens>>,
}

/// Why a [`Service`] gave no response.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct NoResponse {
    problem: String,
    is_retriable: bool,
}

impl NoResponse {
    /// Whether asking again may help, as it will not with a bad certificate.
    pub fn is_retriable(&self) -> bool {
        self.is_retriable
    }
}

impl Service {
    /// At an `http` or `https` URL. Without `tls`, the latter is verified against the system's authorities.
    pub fn new(url: &str, tls: Option<Tls>) -> Result<Self, Unusable> {
        let malformed = || Unusable::new("it must be `SCHEME://HOST[:PORT]/PATH`, with no user name and no spaces");
        let (tls, port) = match (url.split_once("://").unwrap_or_default().0.to_ascii_lowercase().as_str(), tls) {
            ("http", _) => (None, 80),
            ("https", Some(tls)) => (Some(tls), 443),
            ("https", None) => (Some(Tls::new(TlsOptions::new(Certificates::of_system()?))?), 443),
            _ => return Err(Unusable::new("it must begin with https:// or http://")),
        };
        let uri: Uri = url.parse().map_err(|_| malformed())?;
        let authority = uri.authority().filter(|it| !it.host().is_empty()).ok_or_else(malformed)?;
        let address = format!("{}:{}", authority.host(), authority.port_u16().unwrap_or(port));
        if authority != authority.host() && *authority != *address {
            return Err(malformed());
        }
        let base = uri.path_and_query().map_or("/", |path| path.as_str());
        let base = format!("/{}", base.strip_prefix('/').unwrap_or(base));
        Self { address, base, tls, headers: HeaderMap::new(), tokens: None }
            .with_header(HOST.as_str(), authority.as_str())?
            .with_header(USER_AGENT.as_str(), "vltava")
    }

    /// Adds a header to every request.
    pub fn with_header(mut self, name: &'static str, value: &str) -> Result<Self, Unusable> {
        let illegal = |_| Unusable(format!("the header `{name}` cannot hold control characters"));
        self.headers.insert(HeaderName::from_static(name), value.parse::<HeaderValue>().map_err(illegal)?);
        Ok(self)
    }

    /// Authenticates with `USER:PASSWORD`.
    pub fn with_password(self, user_and_password: &[u8]) -> Result<Self, Unusable> {
        self.with_header(AUTHORIZATION.as_str(), &format!("Basic {}", BASE64_STANDARD.encode(user_and_password)))
    }

    /// Authenticates with bearer tokens, each for most of its life.
    #[must_use]
    pub fn with_tokens(self, source: TokenSource) -> Self {
        Self { tokens: Some(Box::new(Tokens::new(source))), ..self }
    }

    /// Gives the response's status and body. A token that is refused is replaced once.
    pub async fn request(
        &self,
        host: &Host,
        limit: Duration,
        (method, path, body): (&str, &str, Bytes),
    ) -> Result<(u16, Bytes), NoResponse> {
        let attempts = async {
            loop {
                let Some(tokens) = &self.tokens else {
                    return self.send(host, limit, (method, path, body), None).await;
                };
                let (token, is_new) = tokens.get(host, limit).await?;
                match self.send(host, limit, (method, path, body.clone()), Some(&token)).await? {
                    (401, _) if !is_new => tokens.forget(&token).await,
                    response => return Ok(response),
                }
            }
        };
        attempts.await.map_err(|failure| match failure {
            Failure::Lasting(problem) => NoResponse { problem, is_retriable: false },
            Failure::Passing(problem) => NoResponse { problem, is_retriable: true },
            Failure::Connection(error) => NoResponse { problem: error.to_string(), is_retriable: true },
        })
    }

    pub(super) async fn send(
        &self,
        host: &Host,
        limit: Duration,
        (method, path, body): (&str, &str, Bytes),
        token: Option<&str>,
    ) -> Result<(u16, Bytes), Failure> {
        let base = if path.is_empty() { &self.base } else { self.base.trim_end_matches('/') };
        let mut request = Request::builder().method(method).uri(format!("{base}{path}"));
        request.headers_mut().into_iter().for_each(|headers| headers.clone_from(&self.headers));
        let request = token.iter().fold(request, |it, token| it.header(AUTHORIZATION, format!("Bearer {token}")));
        let request = request.body(Full::new(body)).map_err(Failure::lasting)?;
        let response = host.within(limit, self.exchange(host, request)).await;
        response.ok_or_else(|| Failure::Passing(format!("no answer within {limit:?}")))?
    }

    async fn exchange(&self, host: &Host, request: Request<Full<Bytes>>) -> Result<(u16, Bytes), Failure> {
        let mut socket = host.connect(&self.address).await.map_err(Failure::retriable)?;
        if let Some(tls) = &self.tls {
            socket = tls.connect(host, &self.address, socket).await?;
        }
        let broken = |error: hyper::Error| {
            let mut causes = iter::successors(error.source(), |&cause| cause.source());
            match (&self.tls, causes.find_map(|cause| cause.downcast_ref::<io::Error>())) {
                (Some(tls), Some(cause)) => tls.explain(host, cause),
                _ if error.is_parse() => Failure::retriable("the response is not HTTP"),
                _ => Failure::retriable(error),
            }
        };
        let handshake = http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(socket.into_stream()));
        let (mut sender, connection) = handshake.await.map_err(broken)?;
        let driver = host.spawn(connection);
        let (head, body) = match sender.send_request(request).await {
            Ok(response) => response.into_parts(),
            // The connection broke before the request was sent, and may be alone in knowing why.
            Err(cause) if cause.is_canceled() => {
                return Err(broken(driver.await.and_then(Result::err).unwrap_or(cause)));
            }
            Err(cause) => return Err(broken(cause)),
        };
        match Limited::new(body, LONGEST_RESPONSE).collect().await {
            Ok(body) => Ok((head.status.as_u16(), body.to_bytes())),
            Err(cause) if cause.is::<LengthLimitError>() => {
                Err(Failure::Lasting(format!("the response is longer than {LONGEST_RESPONSE} bytes")))
            }
            Err(cause) => Err(Failure::retriable(cause)),
        }
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
