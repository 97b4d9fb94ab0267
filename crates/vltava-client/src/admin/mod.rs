//! The [`Client`](crate::Client)'s methods for topics and their logs.

mod logs;
mod topics;

pub use logs::{LogOffset, OffsetQuery};
pub use topics::NewTopic;
