//! The topic that holds an application's manifest, and each one before it.
//!
//! A record's key is the offset that its writer expected it to get, and it counts only if it got that one. So a manifest
//! replaces only the one that it was checked against, however many instances start at once, with no lock to be left held.

use std::num::NonZeroU32;
use std::sync::Arc;

use vltava_client::{Accumulator, Client, NewTopic, Producer};
use vltava_wire::TopicPartition;
use vltava_wire::records::RawRecord;

use super::DELETION_CHECK_INTERVAL;
use super::scan::Scanner;
use crate::config::Settings;
use crate::{Error, Manifest, Result};

#[derive(Clone)]
pub(crate) struct Journal {
    client: Client,
    settings: Arc<Settings>,
    partition: TopicPartition,
}

/// What a journal held when it was read.
#[derive(Default)]
pub(crate) struct Head {
    pub(crate) manifest: Option<Manifest>,
    /// `None` if there is no topic.
    pub(super) end: Option<i64>,
}

impl Journal {
    pub(crate) fn new(client: &Client, settings: &Arc<Settings>) -> Self {
        let partition = TopicPartition::new(format!("{}-vltava-manifest", settings.application_id), 0);
        Self { client: client.clone(), settings: settings.clone(), partition }
    }

    pub(crate) async fn read(&self) -> Result<Head> {
        // A consumer waits for a missing topic without end, so one that takes long is asked for again.
        let mut limit = DELETION_CHECK_INTERVAL;
        while !self.client.topics(&[&self.partition.topic]).await?.is_empty() {
            match self.client.host().within(limit, self.read_records()).await {
                Some(head) => return head,
                None => limit += DELETION_CHECK_INTERVAL,
            }
        }
        Ok(Head::default())
    }

    async fn read_records(&self) -> Result<Head> {
        let (mut scanner, mut latest) = (Scanner::of_all(&self.client, &self.partition), None);
        let mut note = |offset: i64, record: &RawRecord<'_>| {
            if record.key == Some(offset.to_string().as_bytes()) {
                latest = record.value.map(|text| String::from_utf8_lossy(text).into_owned());
            }
            Ok(())
        };
        while scanner.visit_more(&mut note).await? {}
        let named = |error: Error| Error::new(error.kind(), format!("topic `{}`: {error}", self.partition.topic));
        Ok(Head {
            manifest: latest.map(|text| text.parse()).transpose().map_err(named)?,
            end: Some(scanner.position()),
        })
    }

    /// Creates the topic, if it was not there.
    pub(super) async fn open(&self, head: &Head) -> Result<()> {
        if head.end.is_none() {
            let topic = NewTopic::new(&*self.partition.topic, 1).replication_factor(self.settings.replication_factor);
            let topic = self.settings.topic_settings.iter().fold(topic, |topic, (key, value)| topic.set(key, value));
            // Compaction could keep a record that lost in place of the one that counts.
            let topic = topic.set("cleanup.policy", "delete").set("retention.ms", -1).set("retention.bytes", -1);
            self.client.create_topic(&topic).await?;
        }
        Ok(())
    }

    /// Says whether `manifest` has replaced `head`. If not, it may still have, by an attempt whose answer was lost.
    pub(super) async fn replace(&self, head: &Head, manifest: &Manifest) -> Result<bool> {
        let mut options = self.settings.producer.clone();
        // A second copy would not count, so there is no need to ask for a producer's id.
        options.is_idempotent = false;
        self.replace_with(&mut Producer::new(&self.client, options), head, manifest).await
    }

    /// As [`Journal::replace`], in the producer's transaction if it has one.
    pub(super) async fn replace_with(&self, producer: &mut Producer, head: &Head, manifest: &Manifest) -> Result<bool> {
        let expected = head.end.unwrap_or(0);
        let (key, text, timestamp) = (expected.to_string(), manifest.to_string(), self.client.host().unix_millis());
        let mut batches = Accumulator::new(self.settings.batch, self.client.buffers().clone());
        let slot = batches.slot(&self.partition.topic, NonZeroU32::MIN);
        let record = RawRecord { timestamp, key: Some(key.as_bytes()), value: Some(text.as_bytes()), headers: &[] };
        batches.append(slot, &record)?;
        producer.send(batches.take_all()?).await?;
        producer.flush().await?;
        Ok(producer.take_delivered(&self.partition).and_then(|delivered| delivered.next_offset) == Some(expected + 1))
    }
}
