//! A durable single-node broker that speaks Apache Kafka's protocol, to embed in a process.
