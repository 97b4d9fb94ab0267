//! The benchmark's workloads, written on Vltava's public DSL.

fn main() {}
