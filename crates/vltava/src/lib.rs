//! Kafka Streams for Rust: stateful, fault-tolerant stream processing on Apache Kafka.
