//! The real binary, against its own `vltava dev`.

#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod admin;
mod app;
mod confluent;
mod connect;
mod consume;
mod conventions;
mod formats;
mod peers;
mod produce;
mod support;
mod terminal;
