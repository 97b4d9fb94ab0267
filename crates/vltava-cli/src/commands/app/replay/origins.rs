//! Where a dead letter came from, and whether it can go back there.
//!
//! The letter of a row that waited, such as a total in a cache, names the input record that caused it, and holds the
//! row. It must not be sent to the input, and only a look at that record tells it from other letters.

use std::collections::BTreeMap;

use vltava::client::{Offsets, Place, TopicPartition};
use vltava::{Bytes, Record};

use crate::commands::app::Kafka;
use crate::commands::app::reader::{Raw, Reader};
use crate::commands::topics;
use crate::failure::{Exit, Result};

const PREFIX: &str = "__streams.errors.";

pub(super) struct Origins<'a> {
    kafka: &'a Kafka,
    /// Where the partitions of each topic that a letter has named start. One that does not exist has none.
    starts: BTreeMap<String, Offsets>,
    /// There is none if letters may differ from their origins.
    reader: Option<Reader>,
    /// What was last read of each partition. Letters tend to come in runs.
    recent: BTreeMap<TopicPartition, Vec<Raw>>,
}

impl<'a> Origins<'a> {
    pub(super) async fn new(kafka: &'a Kafka, compares: bool) -> Result<Self> {
        let reader = if compares { Some(Reader::of_everything(kafka).await?) } else { None };
        Ok(Self { kafka, starts: BTreeMap::new(), reader, recent: BTreeMap::new() })
    }

    /// The partition that a letter can go back to, or `None` if it names no topic.
    pub(super) async fn of(&mut self, letter: &Raw) -> Result<Option<TopicPartition>> {
        let header = |name| letter.record.headers.get(&format!("{PREFIX}{name}")).map(String::from_utf8_lossy);
        let Some(topic) = header("topic") else { return Ok(None) };
        let partition = header("partition").and_then(|text| text.parse().ok());
        let partition = partition
            .ok_or_else(|| Exit::BadData.because(format_args!("its header {PREFIX}partition has no number")))?;
        if topic == letter.origin.topic() {
            return Err(Exit::BadData.because("it names its own topic as its origin"));
        }
        let at = TopicPartition::new(&*topic, partition);
        let start = self.start_of(&at).await?;
        if let Some(offset) = header("offset").and_then(|text| text.parse().ok()).filter(|&offset| offset >= start)
            && let Some(Record { key, value, .. }) = self.record_at(&at, offset).await?
            && (key, value) != (&letter.record.key, &letter.record.value)
        {
            return Err(Exit::BadData
                .because(format_args!("it differs from the record at {at} offset {offset}"))
                .and("it may be a result that failed later on, which is no input; --edited sends it all the same"));
        }
        Ok(Some(at))
    }

    async fn start_of(&mut self, at: &TopicPartition) -> Result<i64> {
        let (admin, topic) = (&self.kafka.admin, &*at.topic);
        if !self.starts.contains_key(topic) {
            // Unlike a question about one topic, the list takes any text that a header may have.
            let exists = admin.topics().await?.iter().any(|name| name == topic);
            let starts = if exists { admin.offsets(topic, Place::Start).await? } else { Offsets::new() };
            self.starts.insert(topic.into(), starts);
        }
        let starts =
            self.starts.get(topic).filter(|starts| !starts.is_empty()).ok_or_else(|| topics::missing(topic))?;
        starts.get(at).copied().ok_or_else(|| Exit::NotFound.because(format_args!("{at} does not exist")))
    }

    /// `None` if it is gone, or is not to be compared.
    async fn record_at(
        &mut self,
        at: &TopicPartition,
        offset: i64,
    ) -> Result<Option<&Record<Option<Bytes>, Option<Bytes>>>> {
        let Some(reader) = &mut self.reader else { return Ok(None) };
        let (recent, is_it) = (self.recent.entry(at.clone()).or_default(), |it: &&Raw| it.origin.offset() == offset);
        if !recent.iter().any(|it| is_it(&it)) {
            reader.start(&[(at.clone(), offset)].into()).await?;
            *recent = reader.next().await?.unwrap_or_default();
            reader.stop(at)?;
        }
        Ok(recent.iter().find(is_it).map(|it| &it.record))
    }
}

/// A letter as it was before it failed.
pub(super) fn stripped<K, V>(mut letter: Record<K, V>) -> Record<K, V> {
    letter.headers = letter.headers.iter().filter(|(name, _)| !name.starts_with(PREFIX)).collect();
    letter
}
