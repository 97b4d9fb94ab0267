//! The sink, and its settings.
//!
//! The [`writer`] gathers records into a [`backlog`] and decides which go together. The [`courier`] posts them, and says
//! what the answer means.

mod backlog;
mod courier;
mod writer;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue, USER_AGENT};
use serde::Serialize;
use vltava_net::tls::Trust;

use self::backlog::{Batching, Shape};
use self::courier::Courier;
use self::writer::Writer;
use super::address::Address;
use super::{IDEMPOTENCY_KEY, check_token, problem};
use crate::SinkConnector;

/// The headers that describe one request's body.
const RESERVED_HEADERS: [&str; 4] = ["content-encoding", "content-length", "transfer-encoding", IDEMPOTENCY_KEY];

/// Where to post records' values, and how. Each partition has one request under way at a time, so its order is kept.
///
/// It is at-least-once. Each request has an `Idempotency-Key` that stands for exactly its records, and a retry is the same
/// request. After a crash the records may be batched otherwise, under other keys. So a destination that is to take each
/// once must go by their [ids](Self::with_ids), or be sent [one at a time](Self::json_each).
#[derive(Clone)]
#[must_use]
pub struct Endpoint {
    address: Result<Address, &'static str>,
    token: Option<String>,
    headers: Vec<(String, String)>,
    authorities: Option<PathBuf>,
    timeout: Duration,
    quotes_answers: bool,
    batching: Batching,
}

impl Endpoint {
    /// An `http` or `https` URL. A `USER:PASSWORD@` in it is sent as basic authentication.
    pub fn at(url: &str) -> Self {
        Self {
            address: Address::parse(url),
            token: None,
            headers: Vec::new(),
            authorities: None,
            timeout: Duration::from_secs(60),
            quotes_answers: false,
            batching: Batching { records: 500, bytes: 1 << 20, linger: Duration::from_millis(50), has_ids: false },
        }
    }

    /// Sends `Authorization: Bearer TOKEN`.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Adds a header to every request, with its value in UTF-8. It can replace `Content-Type` and `User-Agent`.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Trusts the authorities in a PEM file, instead of the system's.
    pub fn trusts(self, authorities: impl Into<PathBuf>) -> Self {
        Self { authorities: Some(authorities.into()), ..self }
    }

    /// How long a request may take, from connecting to its answer, before it is made again: a minute by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The most records in a request: 500 by default.
    pub fn batch_records(mut self, most: usize) -> Self {
        self.batching.records = most;
        self
    }

    /// The most bytes in a request's body: 1 MiB by default. A larger record goes by itself.
    pub fn batch_bytes(mut self, most: usize) -> Self {
        self.batching.bytes = most;
        self
    }

    /// How long a record may wait for its batch to fill: 50 ms by default.
    pub fn linger(mut self, linger: Duration) -> Self {
        self.batching.linger = linger;
        self
    }

    /// Sends each record as `{"id": "…", "value": …}`. Its id is its own, and the same however often it is sent.
    pub fn with_ids(mut self) -> Self {
        self.batching.has_ids = true;
        self
    }

    /// Puts the start of a refusal's body in its error. That is for a destination that never echoes credentials or its URL.
    pub fn quotes_answers(self) -> Self {
        Self { quotes_answers: true, ..self }
    }

    /// Posts each batch as a JSON array. Like the other forms, it fails if the settings cannot work.
    pub fn json_arrays<K: 'static, V: Serialize + 'static>(self) -> vltava::Result<impl SinkConnector<K, V>> {
        self.writer(Shape::Array)
    }

    /// Posts each batch as JSON lines.
    pub fn json_lines<K: 'static, V: Serialize + 'static>(self) -> vltava::Result<impl SinkConnector<K, V>> {
        self.writer(Shape::Lines)
    }

    /// Posts each record by itself, so that it always has the same `Idempotency-Key`, even after a crash.
    pub fn json_each<K: 'static, V: Serialize + 'static>(self) -> vltava::Result<impl SinkConnector<K, V>> {
        self.batch_records(1).writer(Shape::Single)
    }

    fn writer(self, shape: Shape) -> vltava::Result<Writer> {
        let address = self.address.clone().map_err(problem)?;
        let trust = match (address.is_secure, &self.authorities) {
            (true, Some(file)) => Trust::File(file),
            (true, None) => Trust::System,
            (false, None) => Trust::Nobody,
            (false, Some(_)) => {
                return Err(problem(format_args!("{address} is given authorities, but is not `https`")));
            }
        };
        let (client, headers) = (vltava_net::http::client(trust).map_err(problem)?, self.headers(&address, shape)?);
        let courier = Courier { client, address, headers, timeout: self.timeout, quotes_answers: self.quotes_answers };
        Ok(Writer::new(courier, shape, self.batching))
    }

    fn headers(&self, address: &Address, shape: Shape) -> vltava::Result<HeaderMap> {
        self.token.as_deref().map(check_token).transpose()?;
        let bearer = self.token.iter().map(|token| format!("Bearer {token}"));
        let basic = address.credentials.iter().map(|user| format!("Basic {}", BASE64_STANDARD.encode(user)));
        let credentials = bearer.chain(basic).map(|value| (AUTHORIZATION.to_string(), value));
        let mut headers = HeaderMap::new();
        for (name, value) in self.headers.iter().cloned().chain(credentials) {
            let (name, value) = header(&name, &value)?;
            headers.try_append(name, value).map_err(problem)?;
        }
        if headers.get_all(AUTHORIZATION).iter().count() > 1 {
            return Err(problem("give only one of a token, credentials in the URL and an `Authorization` header"));
        }
        for (name, value) in [(CONTENT_TYPE, shape.media_type()), (USER_AGENT, "vltava")] {
            headers
                .try_entry(name)
                .map_err(problem)?
                .or_try_insert(HeaderValue::from_static(value))
                .map_err(problem)?;
        }
        Ok(headers)
    }
}

fn header(name: &str, value: &str) -> vltava::Result<(HeaderName, HeaderValue)> {
    // It is not quoted, since it may be a whole `Name: secret`.
    let name = HeaderName::try_from(name).map_err(|_| problem("a header's name must be one word, with no colon"))?;
    if RESERVED_HEADERS.contains(&name.as_str()) {
        return Err(problem(format_args!("the header `{name}` is the sink's to set")));
    }
    let mut value = HeaderValue::from_bytes(value.as_bytes())
        .map_err(|_| problem(format_args!("the header `{name}` cannot hold line breaks or control characters")))?;
    value.set_sensitive(true);
    Ok((name, value))
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Endpoint");
        fields.field("address", &self.address).field("batching", &self.batching).finish_non_exhaustive()
    }
}
