//! What Vltava's HTTP server and its connectors have in common: TLS and, with the feature `http`, both ends of HTTP.
//!
//! Applications have no need of it. It speaks in the types of rustls and hyper, and changes when they do.

#[cfg(feature = "http")]
pub mod http;
pub mod tls;
