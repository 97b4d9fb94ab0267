//! Each key's latest event, summed by group. A row that a restore lost, or had too soon, would be subtracted wrongly.

use std::collections::BTreeMap;

use vltava::prelude::*;

use super::parts::{GROUPS, Options, id, store, sums};
use super::{Event, FEED, Promise};

/// The part whose table is restored from its own topic, [`FEED`].
pub(super) const REUSED: &str = "reused";

pub(super) fn regroup(rows: Table<i64, Bytes>, name: &str, options: &Options<'_>) {
    let groups = rows.group_by(|_, value| (id(value.clone()) % GROUPS, id(value)));
    let (add, subtract) = (|sum: &mut i64, id| *sum += id + 1, |sum: &mut i64, id| *sum -= id + 1);
    let fold = move |step: fn(&mut i64, i64)| {
        move |_: &i64, row: &mut Option<i64>, id| {
            step(row.get_or_insert(0), id);
            row.take_if(|sum| *sum == 0);
        }
    };
    groups.aggregate_rows(store(name, options), fold(add), fold(subtract)).to(&Topic::new(name));
}

pub(super) fn through_a_topic(events: Stream<i64, Bytes>, name: &str, options: &Options<'_>) {
    let (feed, rows) = (Topic::new(FEED), Store::new(FEED));
    let rows = if options.workload.in_memory { rows.in_memory() } else { rows };
    events.to(&feed);
    let rows = if options.workload.skips_failed_records() { rows } else { rows.reuses_source() };
    regroup(options.builder.table(&feed, rows), name, options);
}

pub(super) fn model(events: &[Event]) -> Promise {
    let latest: BTreeMap<_, _> = events.iter().map(|event| (event.key, event.id)).collect();
    Promise::Table(sums(latest.into_values().map(|id| (vec![id % GROUPS], id + 1))))
}
