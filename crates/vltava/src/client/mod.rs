//! Kafka without a topology: a [`Producer`], a [`Consumer`] and an [`Admin`].
//!
//! Each call that talks to the cluster returns a future. Await it on any executor, or block on it with
//! [`wait`](Wait::wait). Sockets and timers run on a thread of the client's own.
//!
//! ```no_run
//! use vltava::client::{Producer, Wait};
//! use vltava::prelude::*;
//!
//! # fn main() -> vltava::Result<()> {
//! let producer = Producer::connect(&Config::default().set("bootstrap.servers", "localhost:9092")).wait()?;
//! let delivery = producer.send(&Topic::<Text, i64>::new("stock"), ("boots".into(), 12)).wait()?;
//! println!("written to {}", delivery.wait()?);
//! # Ok(())
//! # }
//! ```

mod admin;
mod consumer;
mod producer;

use std::collections::BTreeMap;

pub use admin::{Admin, GroupOffset};
pub(crate) use consumer::Assignor;
pub use consumer::{Consumer, Listener, Progress, Received};
pub use producer::{Delivery, Outgoing, Producer};
use vltava_client::{Client, Committed, Isolation, OffsetQuery};
pub use vltava_client::{GroupDescription, GroupMember, NewTopic, Replicas, Resource, Setting};
use vltava_wire::ErrorCode;
pub use vltava_wire::TopicPartition;

use crate::Result;

/// For each partition, the offset of the next record to read.
pub type Offsets = BTreeMap<TopicPartition, i64>;

/// The blocking form of every call.
pub trait Wait: Future + Sized {
    /// Blocks the thread until the call has ended.
    fn wait(self) -> Self::Output {
        vltava_host::block_on(self)
    }
}

impl<F: Future> Wait for F {}

/// A place in a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// The oldest record that is left.
    Start,
    /// Where the next record will be.
    End,
    /// The first record whose timestamp is at least this, or else the end.
    Time(i64),
    /// This offset.
    Offset(i64),
}

impl Place {
    async fn find(self, client: &Client, partitions: &[TopicPartition], isolation: Isolation) -> Result<Offsets> {
        let query = match self {
            Self::Start => OffsetQuery::Start,
            Self::End => OffsetQuery::End(isolation),
            Self::Time(timestamp) => OffsetQuery::Time(timestamp, isolation),
            Self::Offset(offset) => return Ok(partitions.iter().map(|at| (at.clone(), offset)).collect()),
        };
        Ok(client.offsets(partitions, query).await?.into_iter().map(|(at, found)| (at, found.offset)).collect())
    }
}

/// An offset, and the leader epoch of the record before it if that is known, as a group keeps them.
fn committed(offset: i64, leader_epoch: i32) -> Committed {
    Committed { offset, leader_epoch, metadata: String::new() }
}

/// A refusal that the client makes in the broker's place.
fn refusal(subject: impl ToString, code: ErrorCode, detail: &str) -> vltava_client::Error {
    vltava_client::Error::Refused { subject: subject.to_string(), code, detail: Some(detail.into()) }
}

async fn partitions_of(client: &Client, topic: &str) -> Result<Vec<TopicPartition>> {
    let (count, topic) = (client.topic(topic).await?.partitions.get() as i32, std::sync::Arc::<str>::from(topic));
    Ok((0..count).map(|number| TopicPartition::new(topic.clone(), number)).collect())
}
