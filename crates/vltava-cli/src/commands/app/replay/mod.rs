//! `vltava app replay`.
//!
//! Each batch of letters goes back in one transaction with the bookmarks that say so. Nothing is ever deleted from the
//! topic of dead letters, so a letter that cannot go back is still there afterwards.

mod bookmarks;
mod origins;

use std::collections::BTreeMap;

use serde_json::json;
use vltava::client::{Offsets, Outgoing, Producer, TopicPartition};
use vltava::{Bytes, Topic};

use self::bookmarks::Bookmarks;
use self::origins::Origins;
use super::Kafka;
use super::reader::{Raw, Reader, partition_of};
use crate::failure::{Exit, Result};
use crate::output::{Output, count, table};
use crate::progress::Progress;
use crate::signals::Signals;

pub(super) const EXAMPLES: &str = "\
It stops where the topic ended when it began. The next run goes on from there, which it learns from the topic
TOPIC-vltava-replayed. A letter that names no origin, as a punctuation's does not, is reported and stays where it is.

Examples:
  vltava app replay shop-dead-letters -b localhost:9092 --dry-run
  vltava app replay shop-dead-letters -b localhost:9092";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The topic of dead letters
    topic: String,

    /// Only show what would be sent
    #[arg(long)]
    dry_run: bool,

    /// Send a letter even if it differs from the record at its origin, as one that you have repaired does
    #[arg(long)]
    edited: bool,

    /// Warn of a letter that cannot go back to its origin, leave it, and go on
    #[arg(long)]
    skip_bad_records: bool,
}

/// What has become of the letters.
#[derive(Default)]
struct Tally {
    sent: BTreeMap<TopicPartition, u64>,
    left: u64,
}

struct Replay<'a> {
    args: &'a Args,
    /// A dry run has none.
    producer: Option<Producer>,
    bookmarks: Bookmarks,
    origins: Origins<'a>,
    progress: Progress,
}

impl Args {
    pub(super) async fn run(self, kafka: &Kafka, out: &mut Output) -> Result {
        let mut tally = Tally::default();
        match self.replay(kafka, &mut tally).await {
            Ok(()) => self.report(&tally, out),
            Err(failure) if self.dry_run || tally.sent.is_empty() => Err(failure),
            Err(failure) => Err(failure.and(format_args!("{} went back before that", count(tally.total(), "letter")))),
        }
    }

    async fn replay(&self, kafka: &Kafka, tally: &mut Tally) -> Result {
        let (signals, bookmarks) = (Signals::catch().await?, Bookmarks::of(kafka, &self.topic).await?);
        // The producer comes first. It shuts out any other replay, so the bookmarks hold still.
        let producer = if self.dry_run { None } else { Some(bookmarks.lock(kafka).await?) };
        let (starts, mut reader) = (bookmarks.read(kafka).await?, Reader::of_committed(kafka).await?);
        let ends = reader.start(&starts).await?;
        let progress = Progress::new("replaying offsets", distance(&starts, &ends));
        let origins = Origins::new(kafka, !self.edited).await?;
        let (mut replay, mut reached) = (Replay { args: self, producer, bookmarks, origins, progress }, starts.clone());
        // A signal is heeded only between transactions, since not every reader passes over aborted records.
        while let Some(letters) = signals.interrupt(reader.next()).await? {
            reached.extend(replay.send(letters, tally).await?);
            replay.progress.show(distance(&starts, &reached));
        }
        Ok(())
    }

    fn report(&self, tally: &Tally, out: &mut Output) -> Result {
        let (total, left, topic) = (tally.total(), tally.left, &self.topic);
        let (sent, leaves) = if self.dry_run { ("would replay", "leave") } else { ("replayed", "left") };
        let mut text = vec![format!("{sent} {} from `{topic}`, and {leaves} {left} there", count(total, "letter"))];
        if total > 0 {
            let row = |(at, letters): (&TopicPartition, &u64)| {
                [at.topic.to_string(), at.partition.to_string(), letters.to_string()]
            };
            text.push(String::new());
            text.extend(table(["TOPIC", "PARTITION", "LETTERS"], tally.sent.iter().map(row)));
        }
        let origins = tally.sent.iter();
        let origins =
            origins.map(|(at, sent)| json!({ "topic": &*at.topic, "partition": at.partition, "letters": sent }));
        let json = json!({
            "topic": topic, "executed": !self.dry_run, "replayed": total, "left": left,
            "partitions": Vec::from_iter(origins),
        });
        out.report(json, text)
    }
}

impl Replay<'_> {
    /// Deals with the letters up to the first that fails, and gives the offsets after them.
    async fn send(&mut self, letters: Vec<Raw>, tally: &mut Tally) -> Result<Offsets> {
        let (mut bound, mut reached, mut outcome) = (Vec::new(), Offsets::new(), Ok(()));
        for letter in letters {
            let place = letter.origin.clone();
            match self.address(&letter).await {
                Ok(Some(origin)) => bound.push((origin, origins::stripped(letter.record))),
                Ok(None) => tally.left += 1,
                Err(failure) => {
                    outcome = Err(failure);
                    break;
                }
            }
            reached.insert(partition_of(&place), place.offset() + 1);
        }
        if let Some(producer) = self.producer.as_ref().filter(|_| !reached.is_empty()) {
            let transaction = async {
                for (origin, record) in &bound {
                    let topic = Topic::<Option<Bytes>, Option<Bytes>>::new(&*origin.topic);
                    producer.send(&topic, Outgoing::from(record.clone()).partition(origin.partition)).await?;
                }
                self.bookmarks.write(producer, &reached).await?;
                Result::<()>::Ok(producer.commit().await?)
            };
            if let Err(failure) = transaction.await {
                // Left open, it would hold up the application until it timed out.
                let _ = producer.abort().await;
                return Err(failure);
            }
        }
        bound.into_iter().for_each(|(origin, _)| *tally.sent.entry(origin).or_default() += 1);
        outcome.map(|()| reached)
    }

    /// Where a letter goes, or `None` if it stays.
    async fn address(&mut self, letter: &Raw) -> Result<Option<TopicPartition>> {
        let reason = match self.origins.of(letter).await {
            Ok(Some(origin)) => return Ok(Some(origin)),
            Ok(None) => "it names no origin".into(),
            Err(failure) if !matches!(failure.exit, Exit::BadData | Exit::NotFound) => return Err(failure),
            Err(failure) if self.args.skip_bad_records => failure.to_string(),
            Err(failure) => return Err(failure.at(&letter.origin).and("--skip-bad-records leaves it and goes on")),
        };
        self.progress.warn(format_args!("{} stays where it is: {reason}", letter.origin));
        Ok(None)
    }
}

impl Tally {
    fn total(&self) -> u64 {
        self.sent.values().sum()
    }
}

fn distance(from: &Offsets, to: &Offsets) -> u64 {
    from.values().zip(to.values()).map(|(from, to)| u64::try_from(to.saturating_sub(*from)).unwrap_or(0)).sum()
}
