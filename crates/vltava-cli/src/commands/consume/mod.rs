//! `vltava consume`.

mod start;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use vltava::client::{Admin, Offsets, Place, Received};
use vltava::codec::Part;
use vltava::{Bytes, Config, Topic};

use self::start::Start;
use super::topics;
use crate::connection::registry_in;
use crate::failure::{Exit, Result};
use crate::output::{self, Output};
use crate::records::show::Viewer;
use crate::records::{Formats, envelope};
use crate::signals::Signals;

pub(super) const EXAMPLES: &str = "\
It prints each value on a line. With --json, each line is an object with key, value, timestamp, partition, offset and
headers. It starts at the topic's end unless told otherwise, joins no group, and commits nothing.

Examples:
  vltava consume orders -b localhost:9092 --registry http://localhost:8081 --from-beginning --exit --json
  vltava consume orders -b localhost:9092 --from-time '10m ago'
  vltava consume orders -b localhost:9092 --partition 2 --from-offset 1500 --count 1
  vltava consume word-counts -b localhost:9092 --from-beginning --key-separator ' ' --value-format long";

/// A poll does not return for a transaction's marker or a compacted gap, either of which may end a partition.
const POLL: Duration = Duration::from_millis(100);

/// Records are decoded here and not by the consumer, so that one which is never printed cannot fail.
type Consumer = vltava::client::Consumer<Option<Bytes>, Option<Bytes>>;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The topic
    topic: String,

    #[command(flatten)]
    start: Start,

    /// Read only these partitions, with commas between
    #[arg(short, long = "partition", value_name = "N", value_delimiter = ',')]
    partitions: Vec<i32>,

    /// Stop where the topic ended when the command began
    #[arg(short, long)]
    exit: bool,

    /// Stop after this many records
    #[arg(short = 'n', long, value_name = "N", alias = "max-messages")]
    count: Option<u64>,

    /// Also read the records of open and aborted transactions
    #[arg(long)]
    uncommitted: bool,

    /// Print each key before its value, with this between them
    #[arg(short = 'K', long, value_name = "TEXT")]
    key_separator: Option<String>,

    #[command(flatten)]
    formats: Formats,

    /// Warn of a record that will not decode, and go on
    #[arg(long)]
    skip_bad_records: bool,
}

impl Args {
    pub(super) async fn run(self, config: Config, out: &mut Output) -> Result {
        let signals = Signals::catch().await?;
        match signals.interrupt(self.print_all(config, &signals, out)).await {
            // There was no other way for it to end.
            Err(failure) if failure.exit == Exit::Interrupted && !self.exit && self.count.is_none() => Ok(()),
            outcome => outcome,
        }
    }

    async fn print_all(&self, config: Config, signals: &Signals, out: &mut Output) -> Result {
        let registry = registry_in(&config)?;
        let viewer = |part, format| Viewer::new(&self.topic, part, format, registry.as_ref());
        let mut viewers =
            (viewer(Part::Key, self.formats.key_format)?, viewer(Part::Value, self.formats.value_format)?);
        let mut consumer = self.connect(config).await?;
        let mut wanted = self.position(&mut consumer).await?;
        let mut left = self.count.unwrap_or(u64::MAX);
        while left > 0 && drop_finished(&mut consumer, &mut wanted).await? {
            out.check()?;
            for received in out.flush_before(consumer.poll(POLL)).await?? {
                signals.check()?;
                let origin = &received.origin;
                if left == 0 || !wanted.get(&origin.partition()).is_some_and(|it| it.contains(&origin.offset())) {
                    continue;
                }
                match self.print(&received, &mut viewers, out).await {
                    Ok(()) => left -= 1,
                    Err(failure) if failure.exit != Exit::BadData => return Err(failure),
                    Err(failure) if self.skip_bad_records => output::warn(failure),
                    Err(failure) => return Err(failure.and("--skip-bad-records goes on past it")),
                }
            }
        }
        Ok(())
    }

    async fn connect(&self, mut config: Config) -> Result<Consumer> {
        // The settings may be those of a real consumer, whose group must not be moved.
        config = config.set("consumer.enable.auto.commit", false);
        if self.uncommitted {
            config = config.set("consumer.isolation.level", "read_uncommitted");
        }
        let admin = Admin::connect(&config).await?;
        topics::require(&admin, &self.topic).await?;
        let (mut consumer, topic) = (Consumer::connect(&config).await?, Topic::new(&self.topic));
        match self.partitions.as_slice() {
            [] => consumer.assign_all(&topic).await?,
            chosen => consumer.assign(&topic, chosen).await?,
        }
        Ok(consumer)
    }

    /// Moves each partition to its start, and gives the offsets that are wanted from it.
    async fn position(&self, consumer: &mut Consumer) -> Result<BTreeMap<i32, Range<i64>>> {
        if self.exit && self.start.is_at_end() {
            output::warn("--exit stops where it starts, at the topic's end; --from-beginning reads what is there");
        }
        let (ends, mut wanted) = (find(consumer, Place::End).await?, BTreeMap::new());
        for ((partition, first), &end) in self.start.offsets(consumer, &ends).await?.into_iter().zip(ends.values()) {
            consumer.seek(&partition, Place::Offset(first.min(end)))?;
            wanted.insert(partition.partition, first..if self.exit { end } else { i64::MAX });
        }
        Ok(wanted)
    }

    async fn print(
        &self,
        Received { record, origin, .. }: &Received<Option<Bytes>, Option<Bytes>>,
        (keys, values): &mut (Viewer, Viewer),
        out: &mut Output,
    ) -> Result {
        let shows_key = out.is_json() || self.key_separator.is_some();
        let decode = async {
            let key = keys.show(record.key.as_deref().filter(|_| shows_key)).await?;
            Result::<_>::Ok((key, values.show(record.value.as_deref()).await?))
        };
        let (key, value) = out.flush_before(decode).await?.map_err(|failure| {
            failure.at(format_args!(
                "topic `{}` partition {} offset {}",
                self.topic,
                origin.partition(),
                origin.offset()
            ))
        })?;
        if out.is_json() {
            return out.line(&envelope::print(&key, &value, record.timestamp, origin, &record.headers));
        }
        if let Some(separator) = &self.key_separator {
            out.trusted(format!("{}{separator}", output::escape(key.as_text())).as_bytes())?;
        }
        out.line(value.as_text())
    }
}

/// Stops reading the partitions that have nothing more to give, and says whether any is left.
async fn drop_finished(consumer: &mut Consumer, wanted: &mut BTreeMap<i32, Range<i64>>) -> Result<bool> {
    for partition in consumer.assignment() {
        let (number, position) = (partition.partition, consumer.position(&partition).await?);
        if wanted.get(&number).is_none_or(|offsets| position >= offsets.end) {
            consumer.unassign(&partition)?;
            wanted.remove(&number);
        }
    }
    Ok(!wanted.is_empty())
}

/// Unlike an admin, the consumer sees a partition end where its first open transaction begins.
async fn find(consumer: &mut Consumer, place: Place) -> Result<Offsets> {
    let (partitions, mut offsets) = (consumer.assignment(), Offsets::new());
    partitions.iter().try_for_each(|partition| consumer.seek(partition, place))?;
    for partition in partitions {
        let offset = consumer.position(&partition).await?;
        offsets.insert(partition, offset);
    }
    Ok(offsets)
}
