//! The client and the engine against a real broker: the Apache Kafka at `TEST_KAFKA_BOOTSTRAP`, or else an embedded one.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod bad_input;
mod broker_transactions;
mod calls;
mod client;
mod clocks;
mod commits;
mod embedded;
mod exactly_once;
mod example;
mod globals;
mod handle;
mod idleness;
mod instances;
mod joins;
mod killed;
mod lifecycle;
mod memory;
mod merging;
mod metrics;
mod misses;
mod moving;
mod operators;
mod partitions;
mod patterns;
mod processors;
mod queries;
mod registry;
mod repartition;
mod restore;
mod rolling;
mod scaling;
mod sinks;
mod support;
mod taking_over;
mod timed_stores;
mod upgrades;
mod upheavals;
