//! What goes in, what is done with it, and what must come out.

mod latest;
mod parts;
mod promise;
mod recent;

use std::fmt;
use std::num::NonZeroU32;
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use vltava::{Builder, Partitioner, Store, Topic, Topology};

use self::parts::{Options, PARTS, Part, UNDONE};
pub(crate) use self::promise::{Ledger, Promise, Row};
use crate::world::{FIRST_UNIX_MILLIS, Time, draw_millis, pick};

pub(crate) const APPLICATION_ID: &str = "sim";
pub(crate) const INPUT: &str = "events";
/// A topic that the application writes, and reads as a table.
pub(crate) const FEED: &str = "feed";

/// What an application promises of each record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guarantee {
    AtLeastOnce,
    ExactlyOnce,
}

/// A version of the application. The second has its parts in the opposite order, migrates each store's values, and has
/// another repartition and store. Its results are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Release {
    First,
    Second,
}

/// One input record. Its value is its id, and padding.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event {
    /// Its place among all events.
    pub(crate) id: i64,
    pub(crate) key: i64,
    pub(crate) partition: u32,
    pub(crate) timestamp: i64,
    pub(crate) sent_at: Time,
}

pub(crate) struct Workload {
    pub(crate) guarantee: Guarantee,
    pub(crate) input_partitions: NonZeroU32,
    pub(crate) output_partitions: u32,
    pub(crate) padding: usize,
    pub(crate) events: Vec<Event>,
    /// When the input has a transaction open that will be aborted.
    pub(crate) decoys: Vec<Range<Time>>,
    parts: Vec<&'static Part>,
    in_memory: bool,
    partitioner: Partitioner,
}

impl Workload {
    /// Bursts of events until `storm_ends`. At `calm` each key has one more, which shows what its stores then hold.
    pub(crate) fn draw(rng: &mut Rng, guarantee: Guarantee, storm_ends: Time, calm: Time) -> Self {
        let input_partitions = NonZeroU32::MIN.saturating_add(rng.u32(..4));
        let partitioner = Partitioner::ALL[rng.usize(..Partitioner::ALL.len())];
        let keys = pick(rng, [3, 12, 40]);
        let (mut schedule, mut time) = (Vec::new(), Time::ZERO);
        let (longest_gap, largest_burst) = pick(rng, [(150, 3), (500, 10), (2000, 60)]);
        while time < storm_ends {
            schedule.extend((0..rng.u32(1..=largest_burst)).map(|_| (time, rng.i64(0..keys))));
            time += draw_millis(rng, 1..=longest_gap);
        }
        schedule.extend((0..keys).map(|key| (calm, key)));
        let event = |(id, (sent_at, key)): (i64, (Duration, i64))| Event {
            id,
            key,
            partition: partitioner.partition(&key.to_be_bytes(), input_partitions),
            timestamp: FIRST_UNIX_MILLIS + sent_at.as_millis() as i64 - rng.i64(0..4000),
            sent_at,
        };
        let events = (0..).zip(schedule).map(event).collect();

        let mut parts: Vec<_> = PARTS.iter().collect();
        rng.shuffle(&mut parts);
        if guarantee == Guarantee::AtLeastOnce {
            // Only ids can be checked, so one part must pass them on.
            let checkable = parts.iter().position(|part| part.model.is_none()).unwrap_or(0);
            parts.swap(0, checkable);
        }
        parts.truncate(rng.usize(1..=3));
        Self {
            guarantee,
            input_partitions,
            output_partitions: rng.u32(1..=3),
            // Enough to fill the smallest budgets, and dear enough to be rare.
            padding: if rng.u8(..25) == 0 { 20_000 } else { rng.usize(..40) },
            events,
            decoys: if guarantee == Guarantee::ExactlyOnce && rng.bool() {
                decoys(rng, storm_ends)
            } else {
                Vec::new()
            },
            parts,
            in_memory: rng.u8(..8) == 0,
            partitioner,
        }
    }

    pub(crate) fn topology(&self, release: Release) -> vltava::Result<Topology> {
        let builder = Builder::new();
        let events = builder.stream(&Topic::new(INPUT).partitioned_by(self.partitioner));
        let mut parts = self.parts.clone();
        if release == Release::Second {
            parts.reverse();
            events
                .clone()
                .map_values(|_| 1)
                .repartition("added")
                .group_by_key()
                .count(Store::new("added").starts_empty());
        }
        for part in parts {
            (part.build)(events.clone(), part.name, &Options { builder: &builder, workload: self, release });
        }
        drop(events);
        builder.build()
    }

    pub(crate) fn skips_failed_records(&self) -> bool {
        self.output_topics().any(|name| name == UNDONE)
    }

    pub(crate) fn has_feed(&self) -> bool {
        self.output_topics().any(|name| name == latest::REUSED)
    }

    /// Whether some of its results come only after a silence.
    pub(crate) fn needs_silence(&self) -> bool {
        self.output_topics().any(|name| name.starts_with("idle-"))
    }

    pub(crate) fn output_topics(&self) -> impl Iterator<Item = &'static str> {
        self.parts.iter().map(|part| part.name)
    }

    /// What the output topics must hold.
    pub(crate) fn outputs(&self) -> Vec<(String, Promise)> {
        let promise = |part: &Part| match (part.model, self.guarantee) {
            (None, Guarantee::AtLeastOnce) => Some(Promise::EveryId),
            (None, Guarantee::ExactlyOnce) => Some(Promise::EveryIdOnceInOrder),
            (Some(_), Guarantee::AtLeastOnce) => None,
            (Some(model), Guarantee::ExactlyOnce) => Some(model(&self.events)),
        };
        self.parts.iter().filter_map(|part| Some((part.name.into(), promise(part)?))).collect()
    }

    /// What the changelogs must hold: the same tables as the outputs.
    pub(crate) fn changelogs(&self) -> Vec<(String, Promise)> {
        let changelog = |(name, promise)| match promise {
            Promise::Table(rows) | Promise::RunningCounts(rows) => {
                Some((format!("{APPLICATION_ID}-{name}-changelog"), Promise::Table(rows)))
            }
            Promise::EveryId | Promise::EveryIdOnceInOrder => None,
        };
        self.outputs().into_iter().filter_map(changelog).collect()
    }
}

fn decoys(rng: &mut Rng, end: Time) -> Vec<Range<Time>> {
    let mut time = Time::ZERO;
    let decoy = || {
        let opens_at = time + draw_millis(rng, 0..=5000);
        time = opens_at + draw_millis(rng, 0..=1000);
        (time < end).then_some(opens_at..time)
    };
    std::iter::from_fn(decoy).collect()
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (events, partitions, padding) = (self.events.len(), self.input_partitions, self.padding);
        let (parts, stores) = (Vec::from_iter(self.output_topics()), if self.in_memory { "memory" } else { "files" });
        write!(f, "{events} events with {padding} bytes of padding in {partitions} partitions, ")?;
        write!(f, "through {parts:?} with stores in {stores}")
    }
}
