//! The client alone, without the engine.

mod admin;
mod consumer;
mod elections;
mod groups;
mod producer;
