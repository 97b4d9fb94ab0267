//! How far a topic of dead letters has been replayed.
//!
//! A group's offsets would expire after a week, and replays are rarer than that. So these are records in a compacted
//! topic: the key is the id of the letters' topic and a partition, and the value is the next offset.

use std::collections::BTreeMap;

use vltava::Topic;
use vltava::client::{NewTopic, Offsets, Outgoing, Place, Producer, TopicPartition};

use crate::commands::app::Kafka;
use crate::commands::app::reader::Reader;
use crate::commands::topics;
use crate::failure::{Exit, Result};

pub(super) struct Bookmarks {
    topic: String,
    letters: String,
    /// A later topic of the same name starts afresh.
    letters_id: u128,
}

impl Bookmarks {
    pub(super) async fn of(kafka: &Kafka, letters: &str) -> Result<Self> {
        let letters_id = kafka.admin.topic_id(letters).await?.ok_or_else(|| topics::missing(letters))?;
        Ok(Self { topic: format!("{letters}-vltava-replayed"), letters: letters.into(), letters_id })
    }

    /// Gives the only producer that can move them. The transaction of any earlier one has then ended.
    pub(super) async fn lock(&self, kafka: &Kafka) -> Result<Producer> {
        if !kafka.admin.has_topic(&self.topic).await? {
            kafka.admin.create_topic(&NewTopic::new(&self.topic, 1).set("cleanup.policy", "compact")).await?;
        }
        Ok(Producer::connect(&kafka.config.clone().set("producer.transactional.id", &self.topic)).await?)
    }

    /// The first letter in each partition that no replay has dealt with.
    pub(super) async fn read(&self, kafka: &Kafka) -> Result<Offsets> {
        let mut offsets = kafka.admin.offsets(&self.letters, Place::Start).await?;
        if !kafka.admin.has_topic(&self.topic).await? {
            return Ok(offsets);
        }
        let mut by_key =
            BTreeMap::from_iter(offsets.iter_mut().map(|(at, offset)| (self.key(at).into_bytes(), offset)));
        let mut reader = Reader::of_committed(kafka).await?;
        reader.start(&kafka.admin.offsets(&self.topic, Place::Start).await?).await?;
        while let Some(records) = reader.next().await? {
            for it in records {
                let Some(offset) = it.record.key.and_then(|key| by_key.get_mut(&*key)) else { continue };
                let noted = it.record.value.and_then(|text| str::from_utf8(&text).ok()?.parse::<i64>().ok());
                **offset =
                    noted.ok_or_else(|| Exit::BadData.because("it holds no offset").at(it.origin))?.max(**offset);
            }
        }
        Ok(offsets)
    }

    /// Moves them, in the producer's transaction.
    pub(super) async fn write(&self, producer: &Producer, offsets: &Offsets) -> Result {
        let topic = Topic::<String, String>::new(&self.topic);
        for (at, offset) in offsets {
            producer.send(&topic, Outgoing::new(self.key(at), offset.to_string())).await?;
        }
        Ok(())
    }

    fn key(&self, at: &TopicPartition) -> String {
        format!("{:032x}/{}", self.letters_id, at.partition)
    }
}
