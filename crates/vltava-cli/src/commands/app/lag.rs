//! `vltava app lag`.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use vltava::client::{Offsets, Place};

use super::Kafka;
use super::application::Application;
use super::journal::Recorded;
use super::reader::{Reader, partition_of};
use crate::failure::Result;
use crate::output::{self, Output, count, list, table};
use crate::progress::Progress;

pub(super) const EXAMPLES: &str = "\
The lag runs from the first record that the application has yet to commit to the partition's end.

Examples:
  vltava app lag shop -b localhost:9092
  vltava app lag shop -b localhost:9092 --json | jq .lag";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The application's id
    application: String,
}

impl Args {
    pub(super) async fn run(self, kafka: &Kafka, out: &mut Output) -> Result {
        let app = Application::find(kafka, &self.application).await?;
        if let Recorded::Reset(_) = app.journal.recorded {
            output::warn("a reset has begun and not finished; run `vltava app reset` again");
        }
        let (mut resumes, mut ends) = (Offsets::new(), Offsets::new());
        for topic in app.reads(&kafka.admin.topics().await?) {
            resumes.extend(kafka.admin.offsets(&topic, Place::Start).await?);
            ends.extend(kafka.admin.offsets(&topic, Place::End).await?);
        }
        for (at, offset) in &mut resumes {
            *offset = app.committed.get(at).map_or(*offset, |&committed| committed.max(*offset));
        }
        resumes.retain(|at, offset| ends.get(at).is_some_and(|end| *offset < *end));
        report(&app, &ends, &first_unread(kafka, &resumes).await?, out)
    }
}

/// The first offset from each of these on that has a record, or may yet have one.
///
/// Markers and aborted records take up offsets too, so a group that has read everything may stand short of the end.
async fn first_unread(kafka: &Kafka, resumes: &Offsets) -> Result<Offsets> {
    let mut progress = Progress::new("looking into partitions", resumes.len() as u64);
    let (mut reader, mut found) = (Reader::connect(kafka.config.clone()).await?, Offsets::new());
    let ends = reader.start(resumes).await?;
    while let Some(records) = reader.next().await? {
        for it in records {
            let at = partition_of(&it.origin);
            reader.stop(&at)?;
            found.entry(at).or_insert(it.origin.offset());
        }
        progress.show(found.len() as u64);
    }
    for ((at, &resume), end) in resumes.iter().zip(ends.into_values()) {
        found.entry(at.clone()).or_insert(resume.max(end));
    }
    Ok(found)
}

fn report(app: &Application, ends: &Offsets, unread: &Offsets, out: &mut Output) -> Result {
    let owners = BTreeMap::from_iter(app.members.iter().flat_map(|it| it.partitions.iter().map(move |at| (at, it))));
    let mut totals = BTreeMap::<&str, i64>::new();
    let (partitions, rows): (Vec<Value>, Vec<_>) = ends
        .iter()
        .map(|(at, &end)| {
            let (topic, number, committed) = (&*at.topic, at.partition, app.committed.get(at));
            let lag = unread.get(at).map_or(0, |&first| end.saturating_sub(first).max(0));
            let total = totals.entry(topic).or_default();
            *total = total.saturating_add(lag);
            let owner = owners.get(at).map(|it| it.instance_id.as_ref().unwrap_or(&it.id));
            let host = owners.get(at).map(|it| &it.host);
            let json = json!({
                "topic": topic, "partition": number, "committed": committed, "end": end, "lag": lag,
                "owner": owner, "host": host,
            });
            let [number, end, lag] = [number.into(), end, lag].map(|it: i64| it.to_string());
            (json, [topic.into(), number, list(committed), end, lag, list(owner), list(host)])
        })
        .unzip();
    let (id, instances, lag) = (&app.id, app.members.len(), totals.values().copied().fold(0, i64::saturating_add));

    let headcount = count(instances as u64, "instance");
    let mut text = vec![format!("application `{id}` has {headcount} and a lag of {lag}"), String::new()];
    text.extend(table(["TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "OWNER", "HOST"], rows));
    text.push(String::new());
    text.extend(table(["TOPIC", "LAG"], totals.iter().map(|(&topic, lag)| [topic.into(), lag.to_string()])));
    let json =
        json!({ "application": id, "instances": instances, "lag": lag, "topics": totals, "partitions": partitions });
    out.report(json, text)
}
