//! A client for Apache Kafka that moves whole batches.
//!
//! This crate is internal to Vltava. Only what `vltava` re-exports of it is kept stable.
//!
//! A [`Client`] knows the cluster and administers it. From it come a [`Producer`], a [`Consumer`] and a [`Group`],
//! each with connections of its own, because a broker serves one connection's requests one at a time and a waiting
//! fetch must not hold up a heartbeat.
//!
//! Sockets and timers belong to the [`Host`](vltava_host::Host), so the futures here run on any executor. Failures
//! that may pass are retried with growing pauses, and every wait has a deadline.

mod admin;
mod candidates;
mod client;
mod connection;
mod consumer;
mod coordinator;
mod error;
mod group;
mod metadata;
mod patience;
mod producer;
pub mod security;

pub use admin::*;
pub use client::{Client, ClientOptions};
pub use consumer::*;
pub use error::{Error, Result};
pub use group::*;
pub use metadata::TopicInfo;
pub use producer::*;
