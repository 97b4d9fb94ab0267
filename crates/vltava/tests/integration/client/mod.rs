//! The client alone, without the engine.

mod admin;
mod consumer;
mod groups;
mod producer;
