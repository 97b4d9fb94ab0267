//! `vltava app`, on real applications. `cargo xtask interop` runs these on Apache Kafka too.

mod diff;
mod lag;
mod ownership;
mod replay;
mod reset;
mod rig;
