//! Foreign-key joins, above all while responses are on their way.

use std::collections::BTreeMap;

use vltava::Result;
use vltava::prelude::*;
use vltava::testing::TestDriver;

use crate::support::{disturb, pair, record, shown, topic, with_seeds};

/// A left row's foreign key is its first letter, unless that is `-`.
fn foreign_key(_: &String, value: &impl AsRef<str>) -> Option<String> {
    value.as_ref().get(..1).filter(|&letter| letter != "-").map(String::from)
}

fn joined(is_inner: bool) -> Result<TestDriver> {
    TestDriver::of(|builder| {
        let (left, right) = (builder.table(&topic("left"), "left"), builder.table(&topic("right"), "right"));
        let joined = match is_inner {
            true => left.join_by_foreign_key("joined", right, foreign_key, |a, b| pair(Some(a), Some(b))),
            false => left.left_join_by_foreign_key("joined", right, foreign_key, |a, b| pair(Some(a), b)),
        };
        joined.to(&topic("out"));
    })
}

fn results(driver: &mut TestDriver) -> Result<BTreeMap<String, String>> {
    driver.commit()?.store(&Store::<String, String>::new("joined"))?.all().collect()
}

#[test]
fn a_foreign_key_that_comes_and_goes_gives_one_result_and_one_tombstone() -> Result<()> {
    let (mut driver, left) = (joined(true)?, topic("left"));
    driver.pipe(&topic("right"), "A", "a")?;
    driver.pipe_at(&left, "row", "-", 1)?.pipe_at(&left, "row", "A", 2)?.pipe_at(&left, "row", "-", 3)?;
    assert_eq!(shown(&mut driver, &topic("out")), ["row=A+a at 2", "row=- at 3"]);
    Ok(())
}

#[test]
fn a_result_is_deleted_although_its_row_changes_before_the_response() -> Result<()> {
    let bursts: [&[Option<&str>]; 5] = [
        &[None, Some("-")],
        &[None, Some("B")],
        &[Some("B"), Some("B again")],
        &[Some("-"), Some("- again")],
        &[Some("-"), Some("B"), Some("B again")],
    ];
    for burst in bursts {
        let (mut driver, left) = (joined(true)?, topic("left").with_deletes());
        driver.pipe(&topic("right"), "A", "a")?.pipe(&topic("left"), "row", "A")?;
        for value in burst {
            driver.enqueue(&left, Record::new("row".into(), value.map(String::from), 0))?;
        }
        assert_eq!(results(&mut driver)?, BTreeMap::new(), "{burst:?}");
        assert_eq!(shown(&mut driver, &topic("out"))[..2], ["row=A+a at 0", "row=- at 0"], "{burst:?}");
    }
    Ok(())
}

#[test]
fn the_results_end_up_right_however_changes_and_responses_interleave() {
    for (is_inner, is_cached) in [(true, false), (true, true), (false, false), (false, true)] {
        with_seeds(|rng| {
            let (mut driver, mut tables) = (joined(is_inner)?, [BTreeMap::new(), BTreeMap::new()]);
            if is_cached {
                driver.commit_by_hand();
            }
            for round in 0..100 {
                for _ in 0..rng.u8(1..8) {
                    let side = usize::from(rng.u8(..3) == 0);
                    let key = [["x", "y"], ["A", "B"]][side][rng.usize(..2)].to_string();
                    let value = ["A1", "A2", "B1", "B2", "C", "-1", "-2"].get(rng.usize(..10)).map(|v| v.to_string());
                    tables[side].remove(&key);
                    tables[side].extend(value.clone().map(|value| (key.clone(), value)));
                    let change = Record::new(key, value, round + rng.i64(0..3));
                    driver.enqueue(&topic(["left", "right"][side]).with_deletes(), change)?;
                }
                let expected = tables[0].iter().filter_map(|(key, left)| {
                    let right = foreign_key(key, left).and_then(|key| tables[1].get(&key));
                    (right.is_some() || !is_inner).then(|| (key.clone(), pair(Some(left), right)))
                });
                assert_eq!(results(&mut driver)?, expected.collect(), "inner: {is_inner}, round {round}");
                disturb(&mut driver, rng)?;
            }
            Ok(())
        });
    }
}

#[test]
fn a_table_can_refer_to_itself() -> Result<()> {
    let (staff, out) = (topic("staff"), topic("out"));
    let mut driver = TestDriver::of(|builder| {
        let bosses = builder.table(&staff, "bosses");
        bosses.clone().join_by_foreign_key("chains", bosses, foreign_key, |a, b| pair(Some(a), Some(b))).to(&out);
    })?;
    driver.pipe_record(&staff, record("A", "B", 1))?.pipe_record(&staff, record("B", "C", 2))?;
    assert_eq!(shown(&mut driver, &out), ["A=B+C at 2"]);
    Ok(())
}
