//! `vltava connect`.

mod ends;
mod reading;
mod resuming;
mod schemas;
