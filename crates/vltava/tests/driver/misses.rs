//! Joins that say what they have missed, and joins that wait for their tables.

use vltava::MissReason::{self, *};
use vltava::Result;
use vltava::prelude::*;
use vltava::testing::TestDriver;

use crate::support::*;

type Nullable = Option<String>;

/// The matches, and then the misses of each reason.
fn counts(driver: &TestDriver, join: &str) -> (u64, [u64; 5]) {
    let report = driver.join(join).unwrap();
    (report.matched(), [NoRow, NullKey, NullValue, OutsideWindow, Late].map(|reason| report.missed(reason)))
}

/// Writes each record's time and reason to the topic `unmatched`.
fn keep<K: 'static, V: 'static>(unmatched: Stream<K, (V, MissReason)>) {
    let shown = unmatched.with_metadata().map(|_, ((_, reason), it)| ((), format!("{} {reason}", it.timestamp)));
    shown.to(&Topic::new("unmatched"));
}

fn unmatched(driver: &mut TestDriver) -> Vec<String> {
    driver.read_values(&Topic::<(), String>::new("unmatched")).unwrap()
}

fn pipe_nullable(driver: &mut TestDriver, records: &[(Option<&str>, Option<&str>, i64)]) -> Result<()> {
    records.iter().try_for_each(|&(key, value, time)| {
        let input = Topic::<Nullable, Nullable>::new("in");
        driver.pipe_at(&input, key.map(String::from), value.map(String::from), time).map(drop)
    })
}

#[test]
fn a_join_with_a_table_accounts_for_every_record_that_gives_no_result() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let table = builder.table(&Topic::<Nullable, String>::new("table"), Store::new("table").versioned(ms(100)));
        let input = builder.stream(&Topic::<Nullable, Nullable>::new("in"));
        input.clone().join("inner", &table, |_, row| row.clone()).to(&Topic::new("out"));
        drop(input.clone().left_join("left", &table, |_, _| ()));
        keep(input.select_key(|key, _| key.clone()).join_with_unmatched("both", &table, |_, _| ()).1);
    })?;
    driver.pipe_at(&topic("table"), "k", "row", 1000)?;
    let (key, value) = (Some("k"), Some(""));
    pipe_nullable(&mut driver, &[(key, value, 1001), (Some("x"), value, 1002), (None, value, 1003)])?;
    pipe_nullable(driver.restart()?, &[(key, None, 1004), (key, value, 899), (key, value, 900)])?;

    assert_eq!(driver.read_values(&topic("out"))?, ["row"]);
    assert_eq!(["inner", "left", "both"].map(|join| counts(&driver, join)), [(1, [2, 1, 1, 0, 1]); 3]);
    let expected = ["1002 no row", "1003 null key", "1004 null value", "899 late", "900 no row"];
    assert_eq!(unmatched(&mut driver), expected);
    let samples = Vec::from_iter(driver.join("inner")?.recent_misses().iter().map(|miss| miss.to_string()));
    assert_eq!(samples[0], "no row: key \"x\" at 1002, from topic `in` partition 0 offset 1");
    assert_eq!(samples[1], "null key: at 1003, from topic `in` partition 0 offset 2");
    assert!(driver.join("outer").unwrap_err().to_string().contains("\"inner\""));
    Ok(())
}

#[test]
fn the_sample_is_bounded_and_recent_and_keeps_rare_reasons() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let table = builder.global_table(&topic("table"), "table");
        let by_value = table.by(|_, value: &String| (value != "-").then(|| value.clone()));
        keep(builder.stream(&topic("in")).join_with_unmatched("global", by_value, |_, _| ()).1);
    })?;
    driver.pipe(&topic("table"), "50", "")?.pipe(&topic("in"), "", "-")?;
    (0..100).try_for_each(|number| driver.pipe(&topic("in"), "", number.to_string()).map(drop))?;
    let keys = |driver: &TestDriver| {
        let report = driver.join("global").unwrap();
        let keys = report.recent_misses().iter().map(|miss| miss.key.as_deref().unwrap_or(b"-").escape_ascii());
        Vec::from_iter(keys.map(|key| key.to_string())).join(" ")
    };
    assert_eq!(keys(&driver), "- 92 93 94 95 96 97 98 99");

    driver.commit_by_hand();
    (100..200).try_for_each(|number| driver.pipe(&topic("in"), "", number.to_string()).map(drop))?;
    assert_eq!(keys(driver.commit()?), "- 100 101 102 103 104 105 106 107");
    assert_eq!((counts(&driver, "global"), unmatched(&mut driver).len()), ((1, [199, 1, 0, 0, 0]), 200));
    Ok(())
}

#[test]
fn a_join_of_streams_tells_a_near_miss_from_a_missing_key_if_it_is_asked_to() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let [left, right] = ["left", "right"].map(|name| builder.stream(&topic(name)));
        let window = JoinWindow::of(ms(10)).close_when_idle(SECOND);
        drop(left.clone().join("plain", right.clone().within(window), |_, _| ()));
        drop(left.clone().left_join("left", right.clone().within(window), |_, _| ()));
        keep(left.join_with_unmatched("explained", right.within(window.explain_misses(ms(100))), |_, _| ()).1);
    })?;
    let (left, right) = (topic("left"), topic("right"));
    let records = [(&left, "pair", 100), (&right, "pair", 105), (&right, "near", 110), (&left, "near", 150)];
    for (topic, key, time) in records.into_iter().chain([(&left, "late", 139), (&left, "alone", 151)]) {
        driver.pipe_at(topic, key, "", time)?.restart()?;
    }
    driver.advance_wall_clock(MINUTE)?;
    assert_eq!(counts(&driver, "plain"), (1, [0, 0, 0, 0, 1]));
    assert_eq!(counts(&driver, "left"), (1, [2, 0, 0, 0, 1]));
    // The right record's window closed before the left one came.
    assert_eq!(counts(&driver, "explained"), (1, [2, 0, 0, 1, 1]));
    assert_eq!(unmatched(&mut driver), ["139 late", "150 outside the window", "151 no row"]);
    Ok(())
}

#[test]
fn explaining_a_join_of_streams_changes_no_match_and_loses_no_record() {
    with_seeds(|rng| {
        let mut driver = TestDriver::of(|builder| {
            let [left, right] = ["left", "right"].map(|name| builder.stream(&topic(name)));
            let (window, both) =
                (JoinWindow::of(ms(10)).after(ms(5)).grace(ms(8)), |l: &String, r: &String| format!("{l}+{r}"));
            left.clone().join("plain", right.clone().within(window), both).to(&topic("plain"));
            let window = window.explain_misses(ms(100)).close_when_idle(SECOND);
            let (pairs, unmatched) = left.join_with_unmatched("explained", right.within(window), both);
            pairs.to(&topic("explained"));
            unmatched.map_values(|(value, _)| value).to(&topic("unmatched"));
        })?;
        let mut lefts = Vec::new();
        for step in 0..300 {
            let side = if rng.bool() { "left" } else { "right" };
            lefts.extend((side == "left").then(|| step.to_string()));
            driver.pipe_at(&topic(side), rng.u8(..6).to_string(), step.to_string(), 2 * step + rng.i64(0..40))?;
            disturb(&mut driver, rng)?;
        }
        let pairs = driver.advance_wall_clock(MINUTE)?.read_values(&topic("explained"))?;
        assert_eq!(pairs, driver.read_values(&topic("plain"))?);
        let unmatched = driver.read_values(&topic("unmatched"))?;
        lefts.retain(|left| !unmatched.contains(left) && !pairs.iter().any(|it| it.starts_with(&format!("{left}+"))));
        assert_eq!(lefts, [""; 0]);
        Ok(())
    });
}

#[test]
fn joins_of_tables_count_their_look_ups() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let [left, right] = ["left", "right"].map(|name| builder.table(&topic(name), name));
        drop(left.clone().join(right.clone(), |_, _| ()));
        drop(left.join_by_foreign_key("foreign", right, |_, key| (key != "-").then(|| key.clone()), |_, _| ()));
    })?;
    driver.pipe(&topic("right"), "a", "")?.pipe(&topic("left"), "a", "a")?.pipe(&topic("left"), "b", "x")?;
    driver.pipe(&topic("left"), "c", "-")?.pipe_delete(&topic("left"), "a", 0)?;
    assert_eq!(counts(&driver, "left+right"), (1, [3, 0, 0, 0, 0]));
    assert_eq!(counts(&driver, "foreign"), (1, [1, 1, 0, 0, 0]));
    assert_eq!(driver.joins().len(), 2);
    Ok(())
}

#[test]
fn a_stream_misses_a_table_with_later_timestamps_unless_it_waits_for_it_to_load() -> Result<()> {
    type Derive = fn(Table<String, String>) -> Table<String, String>;
    fn ask(table: Table<String, String>, calls: Calls) -> Stream<String, Option<String>> {
        table.to_stream().map_values_async(calls, async |_, row| Ok(row))
    }
    fn follow(table: Table<String, String>) -> Stream<String, Option<String>> {
        table.to_stream().repartition(Repartition::named("followed").follow_slowest())
    }
    let derivations: [Derive; 7] = [
        |table| ask(table, Calls::named("ask").in_key_order()).to_table_with_deletes("answers"),
        |table| ask(table, Calls::named("ask")).repartition("once").to_table_with_deletes("answers"),
        |table| follow(table).to_table_with_deletes("moved"),
        |table| follow(table).repartition("twice").to_table_with_deletes("moved"),
        |table| table,
        |table| table.store_in("copy"),
        |table| table.to_stream().repartition("once").repartition("twice").to_table_with_deletes("moved"),
    ];
    for (derive, waits) in derivations.into_iter().flat_map(|derive| [(derive, false), (derive, true)]) {
        let mut driver = spread([("in", 2), ("table", 2)], |builder| {
            let (input, table) = (builder.stream(&topic("in")), derive(builder.table(&topic("table"), "rows")));
            drop(match waits {
                true => input.join("join", table.when_loaded(), |_, _| ()),
                false => input.join("join", &table, |_, _| ()),
            });
        })?;
        driver.commit_by_hand();
        for key in (0..20).map(|key| key.to_string()) {
            driver.enqueue(&topic("in"), record(&key, "", 1))?.enqueue(&topic("table"), record(&key, "", 2))?;
        }
        assert_eq!(driver.commit()?.join("join")?.matched(), if waits { 20 } else { 0 });

        // It waits only once, and from then on goes by the timestamps.
        driver
            .restart()?
            .enqueue(&topic("in"), record("new", "", 3))?
            .enqueue(&topic("table"), record("new", "", 4))?;
        assert_eq!(driver.commit()?.join("join")?.missed(NoRow), if waits { 1 } else { 21 });
    }
    Ok(())
}

#[test]
fn a_stream_waits_for_the_rows_that_a_task_before_the_table_takes_long_to_let_go() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let held = builder.stream(&topic("table")).flat_map_values(|_| 0..6000).select_key(|_, row| row.to_string());
        let rows = held.repartition(Repartition::named("held").follow_slowest()).repartition("again").to_table("rows");
        drop(builder.stream(&topic("in")).join("join", rows.when_loaded(), |_, _| ()));
    })?;
    driver
        .commit_by_hand()
        .enqueue(&topic("table"), record("", "", 2))?
        .enqueue(&topic("in"), record("5999", "", 1))?;
    assert_eq!(driver.commit()?.join("join")?.matched(), 1);
    Ok(())
}

#[test]
fn a_stream_that_is_followed_waits_for_a_table_that_is_followed_too() -> Result<()> {
    let mut driver = spread([("in", 2), ("table", 2)], |builder| {
        let [input, rows] = ["in", "table"]
            .map(|name| builder.stream(&topic(name)).repartition(Repartition::named(name).follow_slowest()));
        drop(input.join("join", rows.to_table("rows").when_loaded(), |_, _| ()));
    })?;
    for key in (0..20).map(|key| key.to_string()) {
        driver.enqueue(&topic("in"), record(&key, "", 1))?.enqueue(&topic("table"), record(&key, "", 2))?;
    }
    assert_eq!(driver.commit()?.join("join")?.matched(), 20);
    Ok(())
}

#[test]
fn an_unmatched_record_has_its_own_headers_where_an_outer_joins_result_has_a_later_records() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let [left, right] = ["left", "right"].map(|name| builder.stream(&topic(name)));
        let window = JoinWindow::of(ms(10));
        left.clone().left_join("outer", right.clone().within(window), |it, _| it.clone()).to(&topic("outer"));
        let (_, unmatched) = left.join_with_unmatched("inner", right.within(window), |_, _| ());
        unmatched.map_values(|(value, _)| value).to(&topic("unmatched"));
    })?;
    let traced = |trace: Option<&str>, time| {
        let mut record = record("k", "value", time);
        trace.into_iter().for_each(|trace| record.headers.push("trace", trace));
        record
    };
    let (first, second, last) = (traced(Some("first"), 0), traced(None, 0), traced(Some("last"), 100));
    driver.pipe_record(&topic("left"), first.clone())?.pipe_record(&topic("left"), second.clone())?;
    driver.restart()?.pipe_record(&topic("right"), last)?;
    assert_eq!(driver.read(&topic("unmatched"))?, [first, second]);
    assert_eq!(driver.read(&topic("outer"))?, [traced(Some("last"), 0), traced(Some("last"), 0)]);
    Ok(())
}

#[test]
fn a_stream_cannot_wait_for_a_table_that_is_made_of_it() {
    let outcome = TestDriver::of(|builder| {
        let input = builder.stream(&topic("in"));
        drop(input.clone().join("join", input.to_table("rows").when_loaded(), |_, _| ()));
    });
    assert!(outcome.err().unwrap().to_string().contains("come from the same topic"));
}
