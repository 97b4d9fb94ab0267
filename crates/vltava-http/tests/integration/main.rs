//! Served applications on a real broker: the Apache Kafka at `TEST_KAFKA_BOOTSTRAP`, or else an embedded one.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod baseline;
mod browser;
mod feeds;
mod instances;
mod openapi;
mod routes;
mod security;
mod shop;
