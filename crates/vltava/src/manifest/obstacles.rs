//! What stands between one manifest and the next, and the remedy for each.

use super::{Entry, Manifest, Status};
use crate::topology::TopicName;
use crate::{Error, ErrorKind, Result};

pub(crate) struct Obstacle {
    pub(crate) topic: TopicName,
    pub(crate) waiver: Waiver,
    pub(crate) message: String,
}

/// What would remove an obstacle, short of a change to the topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Waiver {
    Never,
    /// Nothing has been processed yet that the store should reflect.
    NoHistory,
    /// All that the topic holds has been processed, and no instance is running that could add to it.
    StoppedAndDrained,
    /// All that the topic holds has been processed. It has had no writer since the version before, so two manifests
    /// alone show nothing wrong.
    Drained,
    /// [`App::move_state`](crate::App::move_state) has run.
    Moved,
    /// The topic has been deleted.
    Deleted,
}

/// Fails with all of the obstacles, if there are any.
pub(crate) fn refuse(obstacles: impl IntoIterator<Item = Obstacle>) -> Result<()> {
    let messages = Vec::from_iter(obstacles.into_iter().map(|obstacle| obstacle.message));
    if messages.is_empty() { Ok(()) } else { Err(Error::new(ErrorKind::Incompatible, messages.join("\n"))) }
}

impl Manifest {
    pub(crate) fn obstacles(&self, earlier: &Self) -> Vec<Obstacle> {
        let added = self.entries.keys().filter(|topic| !earlier.entries.contains_key(topic));
        let obstacle = |topic: &TopicName| {
            let (before, now) = (earlier.entries.get(topic), self.entries.get(topic));
            let (waiver, message) = match topic {
                TopicName::Changelog(name) => match (before, now) {
                    (Some(before), Some(now)) => changed_store(name, before, now)?,
                    (Some(before), None) => removed_store(name, before, self)?,
                    (None, now) => added_store(name, now?, earlier)?,
                },
                TopicName::Transit(name) => changed_transit(name, before?, now)?,
                TopicName::User(name) => changed_source(name, before?, now?)?,
            };
            Some(Obstacle { topic: topic.clone(), waiver, message })
        };
        earlier.entries.keys().chain(added).filter_map(obstacle).collect()
    }
}

fn added_store(name: &str, now: &Entry, earlier: &Manifest) -> Option<(Waiver, String)> {
    let input = now.reflects.intersection(&earlier.inputs).next()?;
    let message = format!(
        "store `{name}` is new, and would miss what has been processed of `{input}`; if it may, declare it with \
         `Store::starts_empty`"
    );
    Some((Waiver::NoHistory, message))
}

fn removed_store(name: &str, before: &Entry, now: &Manifest) -> Option<(Waiver, String)> {
    let title = before.title.as_deref().unwrap_or(name);
    let is_reusing =
        |(topic, entry): (&TopicName, &Entry)| !topic.is_internal() && entry.title.as_deref() == Some(name);
    let message = match now.entries.iter().any(is_reusing) {
        true => format!(
            "store `{title}` has a changelog, which `reuses_source` would orphan; give the table a store with a new \
             name, and call `builder.drop_store(\"{name}\")`"
        ),
        false => format!(
            "store `{title}` is gone from the topology, so its state would be orphaned; if it has a new name, declare \
             that with `Store::renamed_from(\"{name}\")`, and if it is no longer wanted, call \
             `builder.drop_store(\"{name}\")`"
        ),
    };
    (before.status != Status::Dropped).then_some((Waiver::Never, message))
}

fn changed_store(name: &str, before: &Entry, now: &Entry) -> Option<(Waiver, String)> {
    let title = now.title.as_deref().unwrap_or(name);
    let afresh =
        format!("start afresh under a new name, with `Store::starts_empty` and `builder.drop_store(\"{name}\")`");
    let versions = |entry: &Entry| entry.values.join(", then ");
    let (waiver, problem) = match before.partitions.zip(now.partitions) {
        _ if now.status == Status::Dropped => return None,
        _ if before.status == Status::Dropped => (
            Waiver::Deleted,
            "has been dropped, and its changelog is yet to be deleted; use another name until it is".into(),
        ),
        _ if before.kind != now.kind => {
            (Waiver::Never, format!("holds {}, and would be read as {}; undo that, or {afresh}", before.kind, now.kind))
        }
        _ if before.key != now.key => (
            Waiver::Never,
            format!("has keys of format {}, which would be read as {}; undo that, or {afresh}", before.key, now.key),
        ),
        _ if !now.values.starts_with(&before.values) => {
            let remedy = match (now.kind.as_str(), before.values.len()) {
                ("buffer" | "join-side", _) => "undo that",
                (_, 1) => "declare it with the old type and follow that with `Store::migrate`",
                _ => "keep each `Store::migrate` that it has had, and add any other after them",
            };
            let (before, now) = (versions(before), versions(now));
            (
                Waiver::Never,
                format!("has values of format {before}, which would be read as {now}; {remedy}, or {afresh}"),
            )
        }
        Some((before, now)) if before != now => (
            Waiver::Moved,
            format!(
                "is spread over {before} partitions, but its input now has {now}, so keys would not find their rows; \
                 stop all instances and call `App::move_state`"
            ),
        ),
        _ => return None,
    };
    Some((waiver, format!("store `{title}` {problem}")))
}

/// The formats are free to change, since the topic is decoded afresh.
fn changed_source(name: &str, before: &Entry, now: &Entry) -> Option<(Waiver, String)> {
    let (had, has) = before.partitions.zip(now.partitions).filter(|(had, has)| had != has)?;
    let message = format!(
        "store `{}` is restored from topic `{name}`, which has gone from {had} to {has} partitions, so keys would not \
         find their rows; copy the rows to a new topic, and read that",
        now.title.as_deref().unwrap_or(name)
    );
    Some((Waiver::Never, message))
}

fn changed_transit(name: &str, before: &Entry, now: Option<&Entry>) -> Option<(Waiver, String)> {
    const STOP: &str = "run the old version until it has drained the topic, and stop all its instances first";
    let formats = |entry: &Entry| format!("{} keys and {} values", entry.key, entry.values.concat());
    let (waiver, problem) = match (before.status, now) {
        (Status::Dropped, _) => return None,
        (Status::Draining, None) => {
            (Waiver::Drained, "still holds records; keep `Builder::leftovers` until they are processed".into())
        }
        (Status::InUse, None) => {
            let leftovers = name.strip_suffix("-repartition").map(|name| format!("`builder.leftovers(\"{name}\")`"));
            let rolling = leftovers.map(|call| format!("read it for one more version with {call}, or "));
            let rolling = rolling.unwrap_or_default();
            (Waiver::StoppedAndDrained, format!("is gone from the topology, and may hold records; {rolling}{STOP}"))
        }
        (_, Some(now)) if now.status == Status::Dropped => return None,
        (_, Some(now)) if formats(before) != formats(now) => (
            Waiver::StoppedAndDrained,
            format!(
                "may hold {}, which would be read as {}; name another with `repartition_as` and read this one with \
                 `Builder::leftovers`, or {STOP}",
                formats(before),
                formats(now)
            ),
        ),
        (_, Some(now)) => {
            let (before, now) = before.partitions.zip(now.partitions).filter(|(before, now)| before != now)?;
            let remedy =
                if before < now { "stop all instances and call `App::move_state`" } else { "give it another name" };
            (Waiver::Moved, format!("has {before} partitions, and is to have {now}; {remedy}"))
        }
    };
    Some((waiver, format!("internal topic `{name}` {problem}")))
}
