//! The source, and its settings.
//!
//! The [`door`] checks each request and reads its body, on the runtime that connectors share. The [`intake`] makes
//! records of it on the source's own thread, since that is the user's code, and answers once they are committed.

mod answer;
mod body;
mod door;
mod intake;
mod keys;

use std::fmt;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use vltava::Codable;
use vltava_net::http::is_loopback;
use vltava_net::tls;

use self::door::Guard;
use self::intake::Intake;
use super::address::Address;
use super::{check_token, problem};
use crate::SourceConnector;

/// Where to take POSTs, and from whom. Records have no key, and the time at which they were taken.
///
/// A request is answered with 200 once all its records are committed. A client that gets no answer must try again, so
/// the source is at-least-once. A retry repeats nothing if it has the same `Idempotency-Key`, the key is still
/// [remembered](Self::remembers_keys), and the application is exactly-once.
///
/// It is one task, and only the instance that has the task listens. An application that is being drained does not.
#[derive(Clone)]
#[must_use]
pub struct Listener {
    address: Result<Address, &'static str>,
    tokens: Vec<String>,
    allows_anonymous: bool,
    /// The files of the certificate chain and of its key.
    identity: Option<(PathBuf, PathBuf)>,
    limits: Limits,
}

#[derive(Clone, Copy, Debug)]
struct Limits {
    body_bytes: usize,
    record_bytes: usize,
    queue_bytes: usize,
    keys: usize,
}

impl Listener {
    /// Binds the URL's host and port, and takes what is posted to its path: `http://localhost:8080/orders`.
    pub fn at(url: &str) -> Self {
        let limits = Limits { body_bytes: 1 << 20, record_bytes: 500_000, queue_bytes: 32 << 20, keys: 100_000 };
        Self { address: Address::parse(url), tokens: Vec::new(), allows_anonymous: false, identity: None, limits }
    }

    /// Demands `Authorization: Bearer TOKEN`. If this is called again, any of the tokens will do.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.tokens.push(token.into());
        self
    }

    /// Lets it listen beyond loopback with no token, so that anyone who can reach it can post.
    pub fn allows_anonymous(self) -> Self {
        Self { allows_anonymous: true, ..self }
    }

    /// The PEM files of the certificate chain and the unencrypted key, which an `https` URL needs.
    pub fn tls(self, chain: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { identity: Some((chain.into(), key.into())), ..self }
    }

    /// The largest body that it takes: 1 MiB by default. A larger one gets a 413.
    pub fn body_bytes(mut self, most: usize) -> Self {
        self.limits.body_bytes = most;
        self
    }

    /// The most JSON that one record may have: 500,000 bytes by default, which leaves room for a key within Kafka's default
    /// limit. A body with a larger one gets a 413.
    pub fn record_bytes(mut self, most: usize) -> Self {
        self.limits.record_bytes = most;
        self
    }

    /// How much may wait to be committed: 32 MiB by default, and never less than one body. Beyond it, requests get a 503.
    pub fn queue_bytes(mut self, most: usize) -> Self {
        self.limits.queue_bytes = most;
        self
    }

    /// How many of the latest idempotency keys it remembers, in memory and in its positions: 100,000 by default.
    pub fn remembers_keys(mut self, count: usize) -> Self {
        self.limits.keys = count;
        self
    }

    /// Each JSON value, element of an array or JSON line that is posted. It fails if the settings cannot work.
    pub fn json<V: DeserializeOwned + Codable + Send>(
        self,
    ) -> vltava::Result<impl SourceConnector<Key = (), Value = V>> {
        let address = self.address.map_err(problem)?;
        let unfit = |why| Err(problem(format_args!("cannot listen at {address}: {why}")));
        if address.credentials.is_some() || address.uri.query().is_some() {
            return unfit("its URL can have neither credentials nor a query; give it a token");
        }
        self.tokens.iter().try_for_each(|token| check_token(token))?;
        let guard = match () {
            () if !self.tokens.is_empty() => Guard::Bearers(self.tokens),
            () if self.allows_anonymous => Guard::Programs,
            () if is_loopback(&address.host) => Guard::LocalPrograms,
            () => return unfit("anyone who can reach it could post; give it a token, or allow anonymous requests"),
        };
        let tls = match (address.is_secure, &self.identity) {
            (true, Some((chain, key))) => Some(tls::server(chain, key).map_err(problem)?),
            (false, None) => None,
            _ => return unfit("`https` and a certificate go together"),
        };
        Ok(Intake::<V>::new(address, tls, guard, self.limits))
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("address", &self.address).field("limits", &self.limits).finish_non_exhaustive()
    }
}
