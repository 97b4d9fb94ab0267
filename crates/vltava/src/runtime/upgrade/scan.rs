//! Reading one partition to its end.

use std::ops::Range;
use std::time::Duration;

use vltava_client::{Client, Consumer, ConsumerOptions, Isolation, OffsetQuery};
use vltava_wire::TopicPartition;
use vltava_wire::records::RawRecord;

use crate::Result;
use crate::task::Queue;

/// Reads committed records from the leader, which is never behind.
pub(super) struct Scanner {
    client: Client,
    consumer: Consumer,
    queue: Queue,
    /// Without one, it stops wherever a fetch finds the end.
    end: Option<i64>,
}

impl Scanner {
    /// Reads these offsets, and waits for the transactions that are open among them.
    pub(super) fn of_span(client: &Client, partition: &TopicPartition, span: Range<i64>) -> Self {
        Self::new(client, partition, span.start, Some(span.end))
    }

    /// Reads all that is settled, and waits for nothing.
    pub(super) fn of_all(client: &Client, partition: &TopicPartition) -> Self {
        Self::new(client, partition, 0, None)
    }

    fn new(client: &Client, partition: &TopicPartition, offset: i64, end: Option<i64>) -> Self {
        let mut options = ConsumerOptions::default();
        options.isolation = Isolation::ReadCommitted;
        options.max_wait = end.map_or(Duration::ZERO, |_| options.max_wait);
        let mut consumer = Consumer::new(client, options);
        consumer.assign(partition.clone(), offset);
        let queue = Queue::new(partition.clone(), offset, client.buffers().clone());
        Self { client: client.clone(), consumer, queue, end }
    }

    pub(super) fn position(&self) -> i64 {
        self.queue.position()
    }

    /// Shows `visit` the offsets and records of one fetch. Returns `false`, having shown none, at the end.
    pub(super) async fn visit_more(
        &mut self,
        mut visit: impl FnMut(i64, &RawRecord<'_>) -> Result<()>,
    ) -> Result<bool> {
        if self.end.map_or(self.queue.is_at_end(), |end| self.position() >= end) {
            return Ok(false);
        }
        match self.consumer.poll().await {
            Err(vltava_client::Error::OffsetOutOfRange { partition, .. }) => {
                for (partition, start) in self.client.offsets(&[partition], OffsetQuery::Start).await? {
                    self.queue.seek(start.offset)?;
                    self.consumer.assign(partition, start.offset);
                }
            }
            chunk => self.queue.push(chunk?),
        }
        let end = self.end.unwrap_or(i64::MAX);
        self.queue.drain(|offset, record, _| if offset < end { visit(offset, record) } else { Ok(()) }).await?;
        Ok(true)
    }
}
