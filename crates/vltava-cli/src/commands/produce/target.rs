//! What the topic will take, and what it will keep.

use std::cell::Cell;

use vltava::client::{Admin, Resource};

use crate::failure::{Exit, Result};
use crate::output::{self, count};

pub(super) struct Target {
    partitions: usize,
    /// Records from before this time are due for deletion. It is forgotten once that has been said.
    keeps_from: Cell<Option<i64>>,
}

impl Target {
    pub(super) async fn survey(admin: &Admin, topic: &str) -> Result<Self> {
        // One may be allowed to write to a topic, and not to read its settings.
        let settings = admin.settings(Resource::Topic(topic)).await.unwrap_or_default();
        let setting = |key| settings.get(key).and_then(|setting| setting.value.as_deref());
        let deletes = setting("cleanup.policy").is_some_and(|policy| policy.contains("delete"));
        let retention = setting("retention.ms").and_then(|ms| ms.parse::<i64>().ok()).filter(|&ms| deletes && ms >= 0);
        let keeps_from = retention.map(|ms| jiff::Timestamp::now().as_millisecond() - ms).into();
        Ok(Self { partitions: admin.describe_topic(topic).await?.len(), keeps_from })
    }

    pub(super) fn check_partition(&self, partition: i32) -> Result<i32> {
        if usize::try_from(partition).is_ok_and(|partition| partition < self.partitions) {
            return Ok(partition);
        }
        let has = count(self.partitions as u64, "partition");
        Err(Exit::NotFound.because(format_args!("the topic has {has}, and no partition {partition}")))
    }

    pub(super) fn note_timestamp(&self, timestamp: i64) {
        if self.keeps_from.get().is_some_and(|first| timestamp < first) {
            self.keeps_from.set(None);
            output::warn("a record is older than the topic's `retention.ms`, so the brokers may delete it at once");
        }
    }
}
