//! The registry, as its clients see it.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests fail as tests do")]

mod compatibility;
mod deletion;
mod durability;
mod http;
mod references;
mod subjects;
mod support;
