//! Files written to a directory or to S3, and Avro and Parquet read back.
//!
//! The tests that are ignored need SeaweedFS or Python; `cargo xtask connectors` runs them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod bucket;
mod columns;
mod crashes;
mod peers;
mod reading;
#[allow(dead_code, unused_imports)]
#[path = "../integration/rig.rs"]
mod rig;
mod rolling;
mod seaweed;
mod support;
