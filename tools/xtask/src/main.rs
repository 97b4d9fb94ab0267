//! The project's chores: tests on Apache Kafka, and benchmarks.

fn main() {}
