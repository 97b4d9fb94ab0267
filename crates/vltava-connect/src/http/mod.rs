//! JSON over HTTP: a [`Listener`] is a source that is posted to, and an [`Endpoint`] is a sink that posts.
//!
//! ```
//! use vltava::prelude::*;
//! use vltava_connect::http::{Endpoint, Listener};
//! use vltava_connect::{Connect, WriteTo};
//!
//! let builder = Builder::new();
//! let amounts = builder.read_from("amounts", Listener::at("http://localhost:8080/amounts").json::<i64>()?);
//! amounts.filter(|_, cents| *cents > 0).write_to("ledger", Endpoint::at("http://localhost:9090/entries").json_arrays()?);
//! # Ok::<(), vltava::Error>(())
//! ```
//!
//! No error, log line or `Debug` output here holds a password, a token, a header's value, or a URL's path or query.

mod address;
mod digest;
mod sink;
mod source;

pub use self::sink::Endpoint;
pub use self::source::Listener;

const IDEMPOTENCY_KEY: &str = "idempotency-key";
const JSON: &str = "application/json";
const JSON_LINES: &str = "application/x-ndjson";

fn problem(what: impl ToString) -> vltava::Error {
    vltava::service::misconfigured(what.to_string())
}

fn check_token(token: &str) -> vltava::Result<()> {
    let is_fit = vltava_net::http::is_token(token);
    is_fit.then_some(()).ok_or_else(|| problem("a bearer token must be ASCII without spaces, and not empty"))
}

/// Has the manual's code compiled with the doctests.
#[cfg(doctest)]
#[doc = include_str!("../../../../docs/http-connectors.md")]
mod manual {}
