//! The client and the engine against a real broker: the Apache Kafka at `TEST_KAFKA_BOOTSTRAP`, or else an embedded one.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod bad_input;
mod client;
mod commits;
mod embedded;
mod example;
mod instances;
mod killed;
mod lifecycle;
mod memory;
mod merging;
mod operators;
mod processors;
mod repartition;
mod restore;
mod support;
