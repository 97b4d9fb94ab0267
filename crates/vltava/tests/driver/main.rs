//! The DSL, the stores and the Processor API, on the test driver.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod alignment;
mod bad_records;
mod calls;
mod describe;
mod drops;
mod extremes;
mod following;
mod foreign_keys;
mod joins;
mod key_value_stores;
mod misses;
mod partitioners;
mod processors;
mod refusals;
mod registered_avro;
mod rekeying;
mod reused_sources;
mod small_state;
mod streams;
mod support;
mod suppress;
mod tables;
mod time;
mod timed_stores;
mod trace_context;
mod upgrades;
mod windows;
