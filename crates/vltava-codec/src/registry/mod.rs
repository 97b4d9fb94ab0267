//! A schema registry that speaks Confluent's REST API.
//!
//! Codecs use it by way of [`Registered`](crate::Registered). A [`Client`] is for managing it.

mod client;
mod decoder;
mod error;
pub(crate) mod framing;
mod memo;
mod memory;
mod policy;
mod questions;
mod references;
mod rest;
mod schemas;

pub use client::{Client, Version};
pub use decoder::Decoder;
pub use error::Error;
#[doc(hidden)]
pub use policy::{Policy, SchemaChoice, SubjectNaming};
#[doc(hidden)]
pub use questions::Pending;
#[doc(hidden)]
pub use schemas::Schemas;
