//! A client for Apache Kafka: producer, consumer, group member and admin.
