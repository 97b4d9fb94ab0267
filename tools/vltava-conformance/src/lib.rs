//! Runs *cases*: small random topologies over text, with an input and the output that Java Kafka Streams gave.

mod case;
mod numbering;
mod scenario;

pub use case::{Case, Output};
pub use scenario::Mode;
