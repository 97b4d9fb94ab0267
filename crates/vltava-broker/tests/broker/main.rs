//! The broker as a client sees it: raw requests over a socket, on a machine whose disk and wall clock can misbehave.

#![allow(clippy::unwrap_used, clippy::panic)]

mod cleanup;
mod connections;
mod damage;
mod directory;
mod fetch;
mod full_disk;
mod groups;
mod idempotence;
mod killed;
mod produce;
mod support;
mod topics;
mod transactions;
