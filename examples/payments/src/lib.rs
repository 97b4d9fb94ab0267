//! A payments service: it decides on card payments, raises fraud alerts, and serves running totals over HTTP.
//!
//! Begin with [`topology::define`].

pub mod model;
pub mod risk;
pub mod service;
pub mod topics;
pub mod topology;
