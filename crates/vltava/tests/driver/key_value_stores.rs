//! Key-value, LRU and global stores, each against a naive model.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use vltava::Result;
use vltava::prelude::*;
use vltava::testing::TestDriver;

use crate::support::{Idle, awkward_key, bounds, disturb, drain, holding, topic, with_seeds};

type Key = Vec<u8>;

fn cached_and_not() -> [Store<Key, u32>; 2] {
    [Store::new("rows"), Store::new("rows").uncached()]
}

fn those(model: &BTreeMap<Key, u32>, wanted: impl Fn(&Key) -> bool) -> Vec<(Key, u32)> {
    model.iter().filter(|(key, _)| wanted(key)).map(|(key, value)| (key.clone(), *value)).collect()
}

#[test]
fn a_key_value_store_is_a_sorted_map() {
    for store in cached_and_not() {
        with_seeds(|rng| {
            let (mut driver, mut model, mut times) = (holding(&store), BTreeMap::new(), BTreeMap::new());
            driver.commit_by_hand();
            for step in 0..600 {
                let (mut rows, key, time) = (driver.store(&store)?, awkward_key(rng, 4), rng.i64(0..));
                let expected = model.get(&key).copied().zip(times.get(&key).copied());
                assert_eq!(rows.get_timestamped(&key)?, expected);
                match rng.u8(..10) {
                    0..5 => {
                        rows.put_timestamped(&key, step, time)?;
                        model.insert(key.clone(), step);
                        times.insert(key, time);
                    }
                    5 => {
                        rows.delete(&key)?;
                        model.remove(&key);
                    }
                    6 => {
                        rows.update(&key, |row| row.iter_mut().for_each(|value| *value += 1))?;
                        model.entry(key).and_modify(|value| *value += 1);
                    }
                    7 => assert_eq!(drain(rows.all(), rng)?, those(&model, |_| true)),
                    8 => {
                        let prefix = awkward_key(rng, 2);
                        assert_eq!(drain(rows.prefix(&prefix), rng)?, those(&model, |key| key.starts_with(&prefix)));
                    }
                    _ => {
                        let keys = bounds(rng, |rng| awkward_key(rng, 3));
                        assert_eq!(drain(rows.range(keys.clone())?, rng)?, those(&model, |key| keys.contains(key)));
                    }
                }
                disturb(&mut driver, rng)?;
            }
            Ok(())
        });
    }
}

#[test]
fn a_scan_visits_each_row_once_while_the_store_is_written() -> Result<()> {
    for store in cached_and_not() {
        let (mut driver, key) = (holding(&store), |number: u32| number.to_be_bytes().to_vec());
        let mut rows = driver.store(&store)?;
        (0..1_500).try_for_each(|number| rows.put(&key(number), number))?;
        let mut seen = Vec::new();
        for row in rows.all() {
            let (key, number) = row?;
            if number % 2 == 0 { rows.delete(&key) } else { rows.put(&key, 0) }?;
            seen.push(number);
        }
        assert_eq!(seen, Vec::from_iter(0..1_500));
        let left: Vec<_> = driver.restart()?.store(&store)?.all().collect::<Result<_>>()?;
        assert_eq!(left, Vec::from_iter((1..1_500).step_by(2).map(|number| (key(number), 0))));
    }
    Ok(())
}

#[test]
fn a_row_with_a_negative_timestamp_is_refused() -> Result<()> {
    for store in cached_and_not() {
        let mut rows = holding(&store).store(&store)?;
        let error = rows.put_timestamped(&vec![], 1, i64::MIN).unwrap_err();
        assert!(error.to_string().contains("negative"), "{error}");
        assert_eq!(rows.get(&vec![])?, None);
    }
    Ok(())
}

#[test]
fn an_lru_store_keeps_the_keys_that_were_used_last() {
    let store = Store::<Key, u32>::new("recent").lru(5);
    with_seeds(|rng| {
        let (mut driver, mut by_use) = (holding(&store), Vec::<(Key, u32)>::new());
        for step in 0..300 {
            let (mut rows, key) = (driver.store(&store)?, awkward_key(rng, 2));
            let known = by_use.extract_if(.., |(other, _)| *other == key).next();
            match rng.u8(..6) {
                0 => rows.delete(&key)?,
                1..3 => {
                    assert_eq!(rows.get(&key)?, known.as_ref().map(|&(_, value)| value));
                    by_use.extend(known);
                }
                _ => {
                    rows.put(&key, step)?;
                    by_use.push((key, step));
                    by_use.drain(..by_use.len().saturating_sub(5));
                }
            }
            assert_eq!(drain(rows.all(), rng)?, Vec::from_iter(BTreeMap::from_iter(by_use.clone())));
            if rng.u8(..30) == 0 {
                // A restart keeps the rows, and forgets the order of their use.
                driver.restart()?;
                by_use.sort();
            }
        }
        Ok(())
    });
}

#[test]
fn a_global_table_is_a_sorted_map_of_its_topic() {
    with_seeds(|rng| {
        let (builder, source) = (Builder::new(), Topic::<Key, u32>::new("source"));
        let table = builder.global_table(&source, "everything");
        drop(builder.stream(&topic("in")).process(&table, |_| Idle));
        let (mut driver, mut model) = (TestDriver::new(builder.build()?)?, BTreeMap::new());
        for step in 0..200_u32 {
            let key = awkward_key(rng, 3);
            if rng.u8(..4) == 0 {
                driver.pipe_delete(&source, key.clone(), 0)?;
                model.remove(&key);
            } else {
                driver.pipe(&source, key.clone(), step)?;
                model.insert(key, step);
            }
            let (mut rows, key) = (driver.store(&table)?, awkward_key(rng, 2));
            let keys = bounds(rng, |rng| awkward_key(rng, 3));
            assert_eq!(rows.get(&key)?, model.get(&key).copied());
            assert_eq!(drain(rows.all(), rng)?, those(&model, |_| true));
            assert_eq!(drain(rows.prefix(&key), rng)?, those(&model, |other| other.starts_with(&key)));
            assert_eq!(drain(rows.range(keys.clone())?, rng)?, those(&model, |key| keys.contains(key)));
            disturb(&mut driver, rng)?;
        }
        Ok(())
    });
}

#[test]
fn an_unlogged_store_is_empty_after_a_restart() -> Result<()> {
    let store = Store::<u32, u32>::new("scratch").unlogged();
    let mut driver = holding(&store);
    driver.store(&store)?.put(&1, 1)?;
    assert_eq!(driver.commit()?.store(&store)?.get(&1)?, Some(1));
    assert_eq!(driver.restart()?.store(&store)?.get(&1)?, None);
    Ok(())
}

#[test]
fn a_store_that_a_function_declares_is_taken_by_value_everywhere() -> Result<()> {
    let (words, counts) = (Topic::<Text, Text>::new("words"), || Store::<Text, i64>::new("counts"));
    let topology = vltava::Topology::of(|builder| drop(builder.stream(&words).group_by_key().count(counts())))?;

    let app = App::new(topology.clone(), Config::new("test").set("bootstrap.servers", "embedded:unused"))?;
    assert_eq!(app.query(counts())?.name(), "counts");

    let mut driver = TestDriver::new(topology)?;
    assert_eq!(driver.pipe(&words, "river", "")?.store(counts())?.get(&"river".into())?, Some(1));
    Ok(())
}
