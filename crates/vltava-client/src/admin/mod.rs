//! The [`Client`](crate::Client)'s methods for topics, their logs, settings and groups.

mod groups;
mod logs;
mod settings;
mod topics;

pub use groups::{GroupDescription, GroupMember};
pub use logs::{LogOffset, OffsetQuery};
pub use settings::{Resource, Setting};
pub use topics::{NewTopic, Replicas};
