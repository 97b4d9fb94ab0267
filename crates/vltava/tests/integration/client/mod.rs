//! The client alone, without the engine: in whole batches, and typed.

mod admin;
mod consumer;
mod elections;
mod groups;
mod producer;
mod typed;
