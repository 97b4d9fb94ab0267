//! Window, session and versioned stores, each against a naive model, over times that span many segments.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeBounds;

use fastrand::Rng;
use vltava::prelude::*;
use vltava::{DropReason, Put};

use crate::support::{awkward_key, bounds, disturb, drain, holding, ms, topic, with_seeds};

type Key = Vec<u8>;

/// Times are multiples of this, so that they often meet each other and the edges of segments.
const TICK: i64 = 10_000;
const RETENTION: i64 = 15 * TICK;

/// A time that rises with `step`, and is sometimes further back than the retention.
fn time_near(step: u32, rng: &mut Rng) -> i64 {
    (i64::from(step) / 6 - rng.i64(0..20)).max(0) * TICK
}

/// A scan of several keys promises only the order of each key's rows.
fn by_key(mut rows: Vec<(Windowed<Key>, u32)>) -> Vec<(Windowed<Key>, u32)> {
    rows.sort_by(|(a, _), (b, _)| a.key.cmp(&b.key));
    rows
}

fn without_keys(rows: Vec<(Windowed<Key>, u32)>) -> Vec<(Window, u32)> {
    rows.into_iter().map(|(key, value)| (key.window, value)).collect()
}

#[test]
fn a_window_store_holds_what_has_not_expired() {
    let plain = Store::<Key, u32>::new("windows").windows(ms(TICK), ms(RETENTION));
    for (store, duplicates) in
        [(plain.clone(), false), (plain.clone().uncached(), false), (plain.with_duplicates(), true)]
    {
        with_seeds(|rng| {
            let (mut driver, mut model) = (holding(&store), BTreeMap::<(Key, i64), Vec<u32>>::new());
            let (mut latest, mut late) = (0, 0);
            driver.commit_by_hand();
            for step in 0..500 {
                let (mut rows, key, start) = (driver.store(&store)?, awkward_key(rng, 2), time_near(step, rng));
                let (values, deletes) = (model.entry((key.clone(), start)).or_default(), rng.u8(..5) == 0);
                assert_eq!(rows.get(&key, start)?, values.first().copied());
                if deletes { rows.delete(&key, start) } else { rows.put(&key, start, step) }?;
                if !(deletes && duplicates) {
                    values.retain(|_| duplicates);
                    values.extend((!deletes).then_some(step));
                    late += u64::from(start <= latest - RETENTION);
                    latest = latest.max(start);
                    model.retain(|&(_, start), _| start > latest - RETENTION);
                }

                let (keys, starts) = (bounds(rng, |rng| awkward_key(rng, 2)), bounds(rng, |rng| time_near(step, rng)));
                let expected = |wanted: &dyn Fn(&Key) -> bool| {
                    let rows = model.iter().filter(|((key, start), _)| wanted(key) && starts.contains(start));
                    Vec::from_iter(rows.flat_map(|((key, start), values)| {
                        values
                            .iter()
                            .map(move |&value| (Windowed::new(key.clone(), Window::new(*start, start + TICK)), value))
                    }))
                };
                match rng.u8(..4) {
                    0 => assert_eq!(
                        drain(rows.fetch(&key, starts)?, rng)?,
                        without_keys(expected(&|other| *other == key))
                    ),
                    1 => assert_eq!(
                        by_key(drain(rows.range(keys.clone(), starts)?, rng)?),
                        expected(&|key| keys.contains(key))
                    ),
                    _ => {}
                }
                disturb(driver.pipe(&topic("in"), "", "")?, rng)?;
            }
            assert_eq!(driver.dropped(DropReason::Late), late);
            Ok(())
        });
    }
}

#[test]
fn a_session_store_holds_what_has_not_expired() {
    let plain = Store::<Key, u32>::new("sessions").sessions(ms(RETENTION));
    for store in [plain.clone(), plain.uncached()] {
        with_seeds(|rng| {
            let (mut driver, mut model, mut latest) = (holding(&store), BTreeMap::new(), 0);
            driver.commit_by_hand();
            for step in 0..500 {
                let (mut rows, key, end) = (driver.store(&store)?, awkward_key(rng, 2), time_near(step, rng));
                let session = Window::new((end - rng.i64(0..3) * 9 * TICK).max(0), end);
                assert_eq!(rows.get(&key, session)?, model.remove(&(key.clone(), end, session)));
                if rng.u8(..5) == 0 {
                    rows.delete(&key, session)?;
                } else {
                    rows.put(&key, session, step)?;
                    model.insert((key.clone(), end, session), step);
                }
                latest = latest.max(end);
                model.retain(|&(_, end, _), _| end > latest - RETENTION);

                let (keys, times) = (bounds(rng, |rng| awkward_key(rng, 2)), bounds(rng, |rng| time_near(step, rng)));
                let overlaps = |session: &Window| {
                    let mut moments = (session.start..=session.end).step_by(TICK as usize / 2);
                    moments.any(|moment| times.contains(&moment))
                };
                let expected = |wanted: &dyn Fn(&Key) -> bool| {
                    let rows = model.iter().filter(|((key, _, session), _)| wanted(key) && overlaps(session));
                    Vec::from_iter(
                        rows.map(|((key, _, session), value)| (Windowed::new(key.clone(), *session), *value)),
                    )
                };
                match rng.u8(..4) {
                    0 => assert_eq!(
                        drain(rows.fetch(&key, times)?, rng)?,
                        without_keys(expected(&|other| *other == key))
                    ),
                    1 => assert_eq!(
                        by_key(drain(rows.range(keys.clone(), times)?, rng)?),
                        expected(&|key| keys.contains(key))
                    ),
                    _ => {}
                }
                disturb(driver.pipe(&topic("in"), "", "")?, rng)?;
            }
            Ok(())
        });
    }
}

#[test]
fn a_versioned_store_answers_as_if_nothing_were_pruned() {
    let store = Store::<Key, u32>::new("versions").versioned(ms(RETENTION));
    with_seeds(|rng| {
        let (mut driver, mut model) = (holding(&store), BTreeMap::<Key, BTreeMap<i64, Option<u32>>>::new());
        let mut horizon = 0;
        for step in 0..800 {
            let (mut rows, key, time) = (driver.store(&store)?, awkward_key(rng, 2), time_near(step, rng));
            let versions = model.entry(key.clone()).or_default();
            let until = |time| versions.range((Excluded(time), Unbounded)).next().map(|(&next, _)| next);

            let as_of = time_near(step, rng);
            let held = versions.range((Unbounded, Included(as_of))).next_back();
            let expected = held.and_then(|(&from, value)| Some(((*value)?, from, until(from))));
            let found = rows.get_as_of(&key, as_of)?.map(|version| (version.value, version.from, version.until));
            assert_eq!(found, expected.filter(|&(_, _, until)| as_of >= horizon || until.is_none()));
            assert_eq!(rows.get(&key)?.map(|version| version.value), versions.values().last().copied().flatten());

            let value = (rng.u8(..4) > 0).then_some(step);
            let outcome = match value {
                Some(value) => rows.put(&key, value, time)?,
                None => rows.delete(&key, time)?,
            };
            assert_eq!(
                outcome,
                if time < horizon { Put::Refused } else { until(time).map_or(Put::Latest, Put::Until) }
            );
            versions.extend((time >= horizon).then_some((time, value)));
            horizon = horizon.max(time - RETENTION);
            disturb(driver.pipe(&topic("in"), "", "")?, rng)?;
        }
        Ok(())
    });
}

#[test]
fn a_stores_time_and_count_survive_a_restart_although_no_input_moved_them() -> vltava::Result<()> {
    let store = Store::<u32, u32>::new("windows").windows(ms(TICK), ms(RETENTION)).with_duplicates();
    let mut driver = holding(&store);
    driver.store(&store)?.put(&0, RETENTION, 1)?;
    let mut rows = driver.restart()?.store(&store)?;
    rows.put(&0, 0, 0)?;
    assert_eq!(rows.get(&0, 0)?, None);
    rows.put(&0, RETENTION, 2)?;
    assert_eq!(rows.fetch(&0, ..)?.map(|row| row.map(|(_, value)| value)).collect::<vltava::Result<Vec<_>>>()?, [1, 2]);
    Ok(())
}
