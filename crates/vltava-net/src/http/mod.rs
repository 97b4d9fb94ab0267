//! HTTP/1.1: a server with bounds, who may ask it, and a client.

mod access;
mod client;
mod connections;
mod server;

pub use access::{ip_address, is_addressed_locally, is_bearer, is_loopback, is_token};
pub use client::{Client, client, is_distrust, root_cause};
pub use server::serve;
