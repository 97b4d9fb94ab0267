//! Streams joined with streams, tables and global tables.

use vltava::Result;
use vltava::prelude::*;
use vltava::testing::TestDriver;

use crate::support::{disturb, ms, pair, shown, topic, with_seeds};

fn outer_join(window: JoinWindow) -> Result<TestDriver> {
    TestDriver::of(|builder| {
        let right = builder.stream(&topic("right")).within(window);
        builder.stream(&topic("left")).outer_join("pairs", right, pair).to(&topic("out"));
    })
}

#[test]
fn each_side_of_an_uneven_window_expires_by_its_own_bound() -> Result<()> {
    let (mut driver, left, out) = (outer_join(JoinWindow::of(ms(0)).before(ms(100)))?, topic("left"), topic("out"));
    driver.pipe_at(&topic("right"), "r", "R", 1_000)?.pipe_at(&left, "l", "L", 1_000)?;
    assert_eq!(shown(driver.pipe_at(&left, "x", "X", 1_001)?, &out), ["l=L+- at 1000"]);
    assert_eq!(shown(driver.pipe_at(&left, "y", "Y", 1_100)?, &out), ["x=X+- at 1001"]);
    assert_eq!(shown(driver.pipe_at(&left, "z", "Z", 1_101)?, &out), ["r=-+R at 1000", "y=Y+- at 1100"]);
    Ok(())
}

#[test]
fn an_outer_join_gives_every_pair_and_every_unmatched_record_once() {
    const BEFORE: i64 = 50_000;
    const AFTER: i64 = 20_000;
    with_seeds(|rng| {
        let mut driver = outer_join(JoinWindow::of(ms(AFTER)).before(ms(BEFORE)).grace(ms(30_000)))?;
        let mut sides = [Vec::new(), Vec::new()];
        for step in 0..300 {
            // No record is so late that its own window has passed.
            let (side, key, time) = (rng.usize(..2), rng.u8(..8).to_string(), (step + rng.i64(0..4)) * 5_000);
            driver.pipe_at(&topic(["left", "right"][side]), &key, step.to_string(), time)?;
            sides[side].push((key, step, time));
            disturb(&mut driver, rng)?;
        }
        driver.pipe_at(&topic("left"), "end", "", 10_000_000)?;

        let matches = |left: &(String, i64, i64), right: &(String, i64, i64)| {
            left.0 == right.0 && (-BEFORE..=AFTER).contains(&(right.2 - left.2))
        };
        let ([lefts, rights], mut expected) = (&sides, Vec::new());
        for left @ (key, value, time) in lefts {
            let found: Vec<_> = rights.iter().filter(|right| matches(left, right)).collect();
            expected.extend(found.iter().map(|right| format!("{key}={value}+{} at {}", right.1, right.2.max(*time))));
            expected.extend(found.is_empty().then(|| format!("{key}={value}+- at {time}")));
        }
        let unmatched = rights.iter().filter(|right| !lefts.iter().any(|left| matches(left, right)));
        expected.extend(unmatched.map(|(key, value, time)| format!("{key}=-+{value} at {time}")));
        let mut found = shown(&mut driver, &topic("out"));
        found.sort();
        expected.sort();
        assert_eq!(found, expected);
        Ok(())
    });
}

#[test]
fn a_stream_joins_its_own_clone() -> Result<()> {
    let (input, out) = (topic("in"), topic("out"));
    let mut driver = TestDriver::of(|builder| {
        let stream = builder.stream(&input);
        stream.clone().join("pairs", stream.within(JoinWindow::of(SECOND)), |a, b| format!("{a}{b}")).to(&out);
    })?;
    driver.pipe_at(&input, "k", "a", 1)?.pipe_at(&input, "k", "b", 2)?;
    assert_eq!(driver.read_values(&out)?, ["aa", "ba", "ab", "bb"]);
    Ok(())
}

#[test]
fn records_held_for_a_grace_period_are_joined_after_a_restart() -> Result<()> {
    let (orders, prices, out) = (topic("orders"), topic("prices"), topic("out"));
    let mut driver = TestDriver::of(|builder| {
        let prices = builder.table(&prices, Store::new("prices").versioned(MINUTE));
        builder.stream(&orders).join("priced", prices.with_grace(ms(100)), |a, b| pair(Some(a), Some(b))).to(&out);
    })?;
    driver.pipe_at(&orders, "k", "second", 20)?.pipe_at(&orders, "k", "first", 10)?.restart()?;
    driver.pipe_at(&prices, "k", "old", 5)?.pipe_at(&prices, "k", "new", 15)?;
    assert_eq!(shown(&mut driver, &out), [""; 0]);
    driver.pipe_at(&orders, "k", "third", 120)?;
    assert_eq!(shown(&mut driver, &out), ["k=first+old at 10", "k=second+new at 20"]);
    assert_eq!(shown(driver.restart()?.pipe_at(&orders, "k", "fourth", 220)?, &out), ["k=third+new at 120"]);
    Ok(())
}

#[test]
fn a_global_store_is_filled_by_a_function_and_joined_by_any_key() -> Result<()> {
    let (names, visits, out) = (topic("names"), topic("visits"), topic("out"));
    let mut driver = TestDriver::of(|builder| {
        let ids = builder.global_store(&names, "ids", |record, ids| ids.put(&record.value, &record.key));
        let by_name = ids.by(|_: &String, name: &String| Some(name.clone()));
        builder.stream(&visits).left_join("known", by_name, |name, id| pair(Some(name), id)).to(&out);
    })?;
    driver.pipe(&visits, "page", "Eva")?.pipe(&names, "7", "Eva")?.pipe(&visits, "page", "Eva")?;
    assert_eq!(driver.read_values(&out)?, ["Eva+-", "Eva+7"]);
    Ok(())
}
