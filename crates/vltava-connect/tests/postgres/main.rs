//! The PostgreSQL connectors, on real servers that the tests start from the programs in `TEST_POSTGRES_BIN`:
//!
//! ```sh
//! export TEST_POSTGRES_BIN=$(pg_config --bindir)
//! cargo test -p vltava-connect --features parquet,postgres --test postgres -- --include-ignored
//! ```

#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod capture;
mod crashes;
mod example;
mod lookup;
#[allow(unused)]
#[path = "../integration/rig.rs"]
mod rig;
mod server;
mod shop;
mod sink;
mod slots;
