//! The HTTP source and sink, against clients and servers on loopback that the tests start, and a real broker.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod crashes;
mod destination;
#[allow(dead_code, unused_imports, reason = "it has what the other suite needs too")]
#[path = "../integration/rig.rs"]
mod rig;
mod security;
mod sink;
mod source;
mod wire;
