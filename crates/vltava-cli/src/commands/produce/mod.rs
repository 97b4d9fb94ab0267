//! `vltava produce`.

mod encoding;
mod layout;
mod lines;
mod target;

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use serde_json::json;
use vltava::client::{Admin, Producer};
use vltava::{Config, Origin, Topic};

use self::encoding::Encoding;
use self::layout::Layout;
use self::target::Target;
use super::topics;
use crate::arguments::unreadable;
use crate::connection::registry_in;
use crate::failure::{Exit, Failure, Result};
use crate::output::{Output, count};
use crate::signals::Signals;

pub(super) const EXAMPLES: &str = r#"Each line that is not blank is one record. With a registry, it is JSON that fits the subject's schema.

Examples:
  echo 'boots:12' | vltava produce stock -b localhost:9092 --key-separator : --value-format long
  echo '{"id": 7}' | vltava produce orders -b localhost:9092 --registry http://localhost:8081
  vltava produce orders --config dev.properties --file orders.jsonl --schema order.avsc --key-field id
  vltava consume orders -b old:9092 --from-beginning --exit --json --key-format bytes --value-format bytes |
    vltava produce orders -b new:9092"#;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The topic
    topic: String,

    /// Read this file [default: standard input]
    #[arg(short, long)]
    file: Option<PathBuf>,

    #[command(flatten)]
    layout: Layout,

    #[command(flatten)]
    encoding: Encoding,
}

/// What the brokers have answered.
#[derive(Default)]
struct Tally {
    written: AtomicU64,
    first_failure: OnceLock<Failure>,
}

impl Args {
    pub(super) async fn run(self, config: Config, out: &mut Output) -> Result {
        // The settings may be those of a real producer, which must not be shut out.
        if ["transactional.id", "producer.transactional.id"].iter().any(|key| config.get(key).is_some()) {
            return Err(Exit::Usage.because("`produce` makes no transactions; remove `transactional.id`"));
        }
        let input: Box<dyn Read + Send> = match self.file.as_ref().filter(|path| path.as_os_str() != "-") {
            Some(path) => Box::new(File::open(path).map_err(|error| unreadable(path, &error))?),
            None => Box::new(io::stdin()),
        };
        let encoders = self.encoding.encoders(&self.topic, registry_in(&config)?.as_ref()).await?;
        let mut runs = lines::read(input, self.layout.wants_json(&encoders.1))?;
        let admin = Admin::connect(&config).await?;
        topics::create_on_first_use(&admin, &self.topic).await?;
        let target = Target::survey(&admin, &self.topic).await?;
        let (producer, topic, tally) =
            (Producer::connect(&config).await?, Topic::new(&self.topic), Arc::<Tally>::default());

        let signals = Signals::catch().await?;
        let send_all = async {
            while let Some(run) = runs.recv().await {
                for (number, line) in run {
                    signals.check().and(tally.check())?;
                    let (tally, at_line) =
                        (tally.clone(), |failure: Failure| failure.at(format_args!("line {number}")));
                    let record =
                        line.and_then(|line| self.layout.record(&line, &encoders, &target)).map_err(at_line)?;
                    let sent = producer.send_then(&topic, record, move |outcome| tally.note(number, outcome)).await;
                    sent.map_err(|error| at_line(error.into()))?;
                }
            }
            Ok(())
        };
        let (sent, flushed) = (signals.interrupt(send_all).await, producer.flush().await);

        let written = tally.written.load(Relaxed);
        let (records, were) = (count(written, "record"), if written == 1 { "was" } else { "were" });
        // Records after one that the brokers refused may have been on their way already.
        tally
            .check()
            .and(flushed.map_err(Failure::from))
            .map_err(|it| it.and(format!("{records} in all {were} written")))?;
        sent.map_err(|failure| failure.and(format_args!("{records} before it {were} written")))?;
        out.report(json!({ "topic": self.topic, "records": written }), [format!("wrote {records} to `{}`", self.topic)])
    }
}

impl Tally {
    fn note(&self, line: u64, outcome: vltava::Result<Origin>) {
        match outcome {
            Ok(_) => drop(self.written.fetch_add(1, Relaxed)),
            Err(error) => drop(self.first_failure.set(Failure::from(error).at(format_args!("line {line}")))),
        }
    }

    fn check(&self) -> Result {
        self.first_failure.get().cloned().map_or(Ok(()), Err)
    }
}
