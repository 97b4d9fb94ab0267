//! Connectors as tasks, on a real broker: the Apache Kafka at `TEST_KAFKA_BOOTSTRAP`, or else an embedded one.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod files;
mod rig;
mod tasks;
