//! The parts that a seed makes its topology of. To add one, add it to [`PARTS`].
//!
//! Caches and repartitions make the sequence of results vary from run to run, so a part must pass on ids, count without
//! a cache, or end in a table that does not depend on how its inputs were interleaved.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use vltava::codec::TimeWindowed;
use vltava::prelude::*;

use super::promise::{Promise, Rows};
use super::recent::{RECENT, Recent};
use super::{Event, Release, Workload, latest};

/// A branch from the input to an output topic. The topic has the part's name, as does the store of its results.
pub(super) struct Part {
    pub(super) name: &'static str,
    pub(super) build: fn(Stream<i64, Bytes>, &str, &Options<'_>),
    /// What the events must lead to. A part without a model passes on their ids.
    pub(super) model: Option<fn(&[Event]) -> Promise>,
}

pub(super) struct Options<'a> {
    pub(super) builder: &'a Builder,
    pub(super) workload: &'a Workload,
    pub(super) release: Release,
}

/// The part that needs failed records to be skipped.
pub(super) const UNDONE: &str = "undone-counts";

const WINDOW_MILLIS: i64 = 3000;
const WINDOW: Duration = Duration::from_millis(WINDOW_MILLIS as u64);
pub(super) const GROUPS: i64 = 7;
const TTL_MILLIS: i64 = 5000;
const TTL: Duration = Duration::from_millis(TTL_MILLIS as u64);

pub(super) const PARTS: &[Part] = &[
    Part { name: "copies", build: |events, name, _| events.map_values(id).to(&Topic::new(name)), model: None },
    Part {
        name: "shuffled",
        // As wide as the output, so that each partition of the output has one writer.
        build: |events, name, options| {
            let ids = events.map(|_, value| (id(value.clone()) % GROUPS, id(value)));
            ids.repartition(Repartition::named(name).partitions(options.workload.output_partitions))
                .to(&Topic::new(name));
        },
        model: None,
    },
    Part {
        name: "counts",
        build: |events, name, options| {
            events.group_by_key().count(store(name, options).uncached()).to(&Topic::new(name));
        },
        model: Some(|events| Promise::RunningCounts(sums(events.iter().map(|event| (vec![event.key], 1))))),
    },
    Part {
        name: "shuffled-counts",
        build: |events, name, options| {
            let groups = events.map_values(id).group_by(|_, id| id % GROUPS);
            groups.count(store(name, options).uncached()).to(&Topic::new(name));
        },
        model: Some(|events| Promise::RunningCounts(sums(events.iter().map(|event| (vec![event.id % GROUPS], 1))))),
    },
    Part {
        name: "sums",
        build: |events, name, options| {
            let groups = events.map_values(id).group_by(|_, id| id % GROUPS);
            groups.reduce(store(name, options), |sum, id| *sum += id).to(&Topic::new(name));
        },
        model: Some(|events| Promise::Table(sums(events.iter().map(|event| (vec![event.id % GROUPS], event.id))))),
    },
    Part {
        name: "unpaired",
        // Every other event deletes its key's row, so a tombstone that is lost or repeated shows.
        build: |events, name, options| {
            let toggle = |_: &i64, row: &mut Option<i64>, id| *row = row.xor(Some(id));
            events.map_values(id).group_by_key().aggregate_rows(store(name, options), toggle).to(&Topic::new(name));
        },
        model: Some(|events| {
            let mut rows = Rows::new();
            for event in events {
                if rows.remove(&vec![event.key]).is_none() {
                    rows.insert(vec![event.key], event.id);
                }
            }
            Promise::Table(rows)
        }),
    },
    Part {
        name: "latest",
        // A table of whole values, which are what fills a memory budget, and a second table that subtracts.
        build: |events, name, options| latest::regroup(events.to_table(store("rows", options)), name, options),
        model: Some(latest::model),
    },
    Part { name: latest::REUSED, build: latest::through_a_topic, model: Some(latest::model) },
    Part {
        name: "shuffled-windows",
        build: |events, name, options| {
            let windows =
                events.map_values(id).group_by(|_, id| id % GROUPS).windowed_by(Tumbling::of(WINDOW).grace(HOUR));
            windows.reduce(store(name, options), |sum, id| *sum += id).to(&windowed_topic(name));
        },
        model: Some(|events| {
            Promise::Table(sums(events.iter().map(|event| (vec![event.id % GROUPS, window(event)], event.id))))
        }),
    },
    Part {
        name: "closing-windows",
        // Many events are late, and must be so whichever instance has their task, and whatever it has replayed.
        build: |events, name, options| {
            let windows = events.group_by_key().windowed_by(Tumbling::of(WINDOW));
            windows.count(store(name, options)).to(&windowed_topic(name));
        },
        model: Some(|events| {
            let on_time = with_clocks(events).filter(|&(event, clock)| window(event) + WINDOW_MILLIS > clock);
            Promise::Table(sums(on_time.map(|(event, _)| (vec![event.key, window(event)], 1))))
        }),
    },
    Part {
        name: "called",
        // Some calls fail at first, and so end long after those that began later.
        build: |events, name, _| {
            let calls = Calls::named(name).concurrency(4).backoff(SECOND / 5, SECOND / 5).retries(u32::MAX);
            let tries = AtomicU64::new(0);
            let call = async move |_: &i64, value| match tries.fetch_add(1, Relaxed) % 16 {
                0 => Err("try again".into()),
                _ => Ok(id(value)),
            };
            events.map_values_async(calls, call).to(&Topic::new(name));
        },
        model: None,
    },
    Part {
        name: UNDONE,
        // A record fails only after it has been counted and its count written. It has a task of its own to fail in.
        build: |events, name, options| {
            let ids = events.map_values(id).repartition(Repartition::named(name));
            ids.clone().group_by_key().count(store(name, options).uncached()).to(&Topic::new(name));
            ids.try_for_each(|_, id| if id % GROUPS == 0 { Err("a bad record") } else { Ok(()) });
        },
        model: Some(|events| {
            let good = events.iter().filter(|event| event.id % GROUPS != 0);
            Promise::RunningCounts(sums(good.map(|event| (vec![event.key], 1))))
        }),
    },
    Part {
        name: "aligned-join",
        // One side has the input's partitions and hash, and the other the output's number of partitions.
        build: |events, name, options| {
            let ids = events.map_values(id);
            let counts = ids.clone().group_by_key().count(store("narrow", options));
            let moved = ids.repartition(Repartition::named("moved").partitions(options.workload.output_partitions));
            let sums = moved.group_by_key().reduce(store("wide", options), |sum, id| *sum += id);
            counts.join(sums, |count, sum| count + sum).store_in(store(name, options)).to(&Topic::new(name));
        },
        model: Some(|events| Promise::Table(sums(events.iter().map(|event| (vec![event.key], event.id + 1))))),
    },
    Part {
        name: "kept-counts",
        build: |events, name, options| {
            let refined = events.map_values(id).select_key(|key, id| key * GROUPS + id % GROUPS).keeps_partition();
            refined.group_by_key().count(store(name, options).uncached()).to(&Topic::new(name));
        },
        model: Some(|events| {
            Promise::RunningCounts(sums(events.iter().map(|event| (vec![event.key * GROUPS + event.id % GROUPS], 1))))
        }),
    },
    Part {
        name: "combined-sums",
        build: |events, name, options| {
            let groups = events.map_values(id).group_by(|_, id| id % GROUPS).combine_first();
            groups.reduce(store(name, options), |sum, id| *sum += id).to(&Topic::new(name));
        },
        model: Some(|events| Promise::Table(sums(events.iter().map(|event| (vec![event.id % GROUPS], event.id))))),
    },
    Part {
        name: "followed-windows",
        // A fault can delay one partition's input for as long as it lasts, so no shorter grace period is safe.
        build: |events, name, options| {
            let ids = events.map_values(id).select_key(|_, id| id % GROUPS);
            let groups = ids.repartition(Repartition::named(name).follow_slowest()).group_by_key();
            let windows = groups.windowed_by(Tumbling::of(WINDOW).grace(HOUR));
            windows.reduce(store(name, options), |sum, id| *sum += id).to(&windowed_topic(name));
        },
        model: Some(|events| {
            Promise::Table(sums(events.iter().map(|event| (vec![event.id % GROUPS, window(event)], event.id))))
        }),
    },
    Part {
        name: "expiring-counts",
        // Each key's last event is within `TTL` of the end, so no row has expired by then.
        build: |events, name, options| events.group_by_key().count(store(name, options).ttl(TTL)).to(&Topic::new(name)),
        model: Some(|events| {
            let mut rows = BTreeMap::new();
            for (event, clock) in with_clocks(events) {
                let (count, written) =
                    rows.get(&event.key).filter(|(_, at)| at + TTL_MILLIS > clock).unwrap_or(&(0, 0));
                rows.insert(event.key, (count + 1, event.timestamp.max(*written)));
            }
            Promise::Table(sums(rows.into_iter().map(|(key, (count, _))| (vec![key], count))))
        }),
    },
    Part {
        name: "first-sums",
        build: |events, name, options| {
            let firsts = events.map_values(id).deduplicate_by("seen", TTL, |_, id| id % 2);
            firsts.group_by_key().reduce(store(name, options), |sum, id| *sum += id).to(&Topic::new(name));
        },
        model: Some(|events| {
            let mut seen = BTreeMap::new();
            let firsts = with_clocks(events).filter(|&(event, clock)| {
                let until = seen.entry((event.key, event.id % 2)).or_insert(0);
                (*until <= clock).then(|| *until = clock + TTL_MILLIS).is_some()
            });
            Promise::Table(sums(firsts.map(|(event, _)| (vec![event.key], event.id))))
        }),
    },
    Part {
        name: "recent-sums",
        build: |events, name, options| {
            let (lists, maps) = (store("recent", options).lists(), store("residues", options).maps());
            let sums = events.map_values(id).process((&lists, &maps), |(ids, residues)| Recent { ids, residues });
            sums.keeps_partition().to_table(store(name, options)).to(&Topic::new(name));
        },
        model: Some(|events| {
            let mut newer = BTreeMap::new();
            let term = |event: &Event| {
                let rank = *newer.entry(event.key).and_modify(|rank| *rank += 1).or_insert(0);
                (vec![event.key], 1 + if rank < RECENT { event.id } else { 0 })
            };
            Promise::Table(sums(events.iter().rev().map(term)))
        }),
    },
    Part {
        name: "idle-windows",
        // Which events are late depends on the silences, but each is either late or in one final result.
        build: |events, name, options| {
            let windows = events.group_by_key().windowed_by(Tumbling::of(WINDOW).close_when_idle(SECOND));
            let (counts, late) = windows.emit_on_close().with_late().count(store("closed", options));
            let counts = counts.to_stream().map(|window, count| (window.key, count.unwrap_or(0))).keeps_partition();
            let all = counts.merge(late.map_values(|_| 1)).group_by_key();
            all.reduce(store(name, options), |sum, count| *sum += count).to(&Topic::new(name));
        },
        model: Some(|events| Promise::Table(sums(events.iter().map(|event| (vec![event.key], 1))))),
    },
    Part {
        name: "awaited-join",
        // Which events find their row depends on timing, but each is either joined or unmatched.
        build: |events, name, options| {
            let ids = events.map_values(id);
            let evens =
                ids.clone().filter(|key, _| key % 2 == 0).repartition("evens").to_table(store("evens", options));
            let (joined, unmatched) =
                ids.repartition(name).join_with_unmatched("awaiting", evens.when_loaded(), |id, _| *id);
            let all = joined.merge(unmatched.map_values(|(id, _)| id)).group_by_key();
            all.reduce(store(name, options), |sum, id| *sum += id).to(&Topic::new(name));
        },
        model: Some(|events| Promise::Table(sums(events.iter().map(|event| (vec![event.key], event.id))))),
    },
];

pub(super) fn id(value: Bytes) -> i64 {
    value.first_chunk().map_or(-1, |id| i64::from_be_bytes(*id))
}

pub(super) fn store<V: Codable>(name: &str, options: &Options<'_>) -> Store<i64, V> {
    let store = if options.workload.in_memory { Store::new(name).in_memory() } else { Store::new(name) };
    // The values stay as they are, but the first release stops with an error if it ever has to restore one.
    if options.release == Release::Second { store.migrate(|value| value) } else { store }
}

/// Its keys are the key and the window's start, as in a changelog.
fn windowed_topic(name: &str) -> Topic<Windowed<i64>, i64> {
    Topic::with_codecs(
        name,
        TimeWindowed::new(<i64 as Codable>::Codec::default(), WINDOW),
        <i64 as Codable>::Codec::default(),
    )
}

/// Each event, with the highest timestamp that its partition has had by then.
fn with_clocks(events: &[Event]) -> impl Iterator<Item = (&Event, i64)> {
    let mut clocks = BTreeMap::new();
    events.iter().map(move |event| {
        let clock = clocks.entry(event.partition).or_insert(0);
        *clock = event.timestamp.max(*clock);
        (event, *clock)
    })
}

fn window(event: &Event) -> i64 {
    event.timestamp - event.timestamp % WINDOW_MILLIS
}

pub(super) fn sums(terms: impl Iterator<Item = (Vec<i64>, i64)>) -> Rows {
    let mut rows = Rows::new();
    terms.for_each(|(key, term)| *rows.entry(key).or_default() += term);
    rows
}
