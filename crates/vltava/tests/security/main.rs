//! How connections are made: TLS, SASL, quotas, and finding the brokers.
//!
//! Most tests talk to a stub, which can misbehave on cue. Those in `kafka` need the broker of `cargo xtask interop`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod brokers;
mod kafka;
mod registry;
mod sessions;
mod settings;
mod support;
mod tls;
mod tokens;
