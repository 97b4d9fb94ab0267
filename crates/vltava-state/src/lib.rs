//! Ordered, checkpointed stores for Vltava.
