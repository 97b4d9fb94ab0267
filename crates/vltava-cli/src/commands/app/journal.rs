//! The topic in which an application records its manifest, and a reset its intent.
//!
//! A record counts only if its key is its own offset, so nobody replaces what they have not read. An application does
//! not start while the last one that counts is an intent.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use vltava::client::{NewTopic, Outgoing, Place, Producer};
use vltava::{Manifest, Topic};

use super::Kafka;
use super::reader::Reader;
use crate::failure::{Exit, Result};

/// The first line of an intent, by which the library knows it. JSON follows.
const RESET: &str = "vltava-reset\n";

pub(super) struct Journal {
    pub(super) topic: String,
    pub(super) recorded: Recorded,
    /// `None` if there is no topic.
    end: Option<i64>,
}

pub(super) enum Recorded {
    Nothing,
    Manifest(Manifest),
    Reset(Intent),
}

/// All that a reset would no longer be able to find out, once it had begun.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Intent {
    pub(super) inputs: BTreeSet<String>,
    /// The topics to delete. A changelog that the application needs has what it takes to create it again.
    pub(super) topics: BTreeMap<String, Option<Shape>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Shape {
    pub(super) partitions: u32,
    pub(super) replication_factor: i16,
    pub(super) settings: BTreeMap<String, String>,
}

impl Journal {
    pub(super) fn topic_of(application: &str) -> String {
        format!("{application}-vltava-manifest")
    }

    pub(super) async fn read(kafka: &Kafka, application: &str) -> Result<Self> {
        let topic = Self::topic_of(application);
        if !kafka.admin.has_topic(&topic).await? {
            return Ok(Self { topic, recorded: Recorded::Nothing, end: None });
        }
        let (mut reader, mut latest) = (Reader::of_committed(kafka).await?, None);
        let starts = kafka.admin.offsets(&topic, Place::Start).await?.into_iter().take(1).collect();
        let end = reader.start(&starts).await?.into_values().next();
        while let Some(records) = reader.next().await? {
            for it in records {
                if it.record.key.is_some_and(|key| key == it.origin.offset().to_string()) {
                    latest = it.record.value;
                }
            }
        }
        let recorded = latest.map_or(Ok(Recorded::Nothing), |text| Recorded::parse(&String::from_utf8_lossy(&text)));
        Ok(Self { recorded: recorded.map_err(|failure| failure.at(format_args!("topic `{topic}`")))?, topic, end })
    }

    /// Records an intent in place of what was read.
    pub(super) async fn announce(&self, kafka: &Kafka, intent: &Intent) -> Result {
        if self.end.is_none() {
            let topic = NewTopic::new(&self.topic, 1).set("cleanup.policy", "delete").set("retention.ms", -1);
            kafka.admin.create_topic(&topic).await?;
        }
        let (expected, json) = (self.end.unwrap_or(0), serde_json::to_string(intent).map_err(std::io::Error::from)?);
        let record = Outgoing::new(expected.to_string(), format!("{RESET}{json}")).partition(0);
        let producer = Producer::connect(&kafka.config.clone().set("producer.acks", "all")).await?;
        if producer.send(&Topic::<String, String>::new(&self.topic), record).await?.await?.offset() != expected {
            let problem = format!("an instance, or another command, is writing to topic `{}`", self.topic);
            return Err(Exit::Refused.because(problem).and("the reset has not begun"));
        }
        Ok(())
    }
}

impl Recorded {
    fn parse(text: &str) -> Result<Self> {
        match text.strip_prefix(RESET) {
            Some(json) => serde_json::from_str(json)
                .map(Self::Reset)
                .map_err(|error| Exit::BadData.because(error).at("cannot read the record of a reset")),
            None => text.parse().map(Self::Manifest).map_err(|error| Exit::BadData.because(error)),
        }
    }
}
