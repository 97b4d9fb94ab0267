//! Numbers that say what an instance is doing. Read them with [`Monitor::metrics`](crate::Monitor::metrics).
//!
//! To add one, make a [`Counter`], a [`Gauge`] or a [`Histogram`], give a clone to the code that changes it, and name it
//! with [`App::measure`](crate::App::measure).

pub(crate) mod catalog;
mod instruments;
mod readings;
mod registry;

pub(crate) use instruments::Part;
pub use instruments::{Counter, Gauge, Histogram, Instrument};
pub use readings::{Metrics, Sample};
pub(crate) use registry::Registry;
