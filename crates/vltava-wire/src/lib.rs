//! Apache Kafka's wire format: messages, record batches, compression and partitioning.
