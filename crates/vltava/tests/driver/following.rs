//! Time that follows the slowest upstream task.

use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{Headers, Result};

use crate::support::{latest, ms, spread};

/// Keys that lie in the two partitions of a topic.
const FAST: &str = "a";
const SLOW: &str = "d";

fn input(name: &str) -> Topic<String, i64> {
    Topic::new(name)
}

fn hop(stream: Stream<String, i64>, name: &str, follows: bool) -> Stream<String, i64> {
    let options = Repartition::named(name).partitions(1);
    stream.select_key(|_, _| "all".to_string()).repartition(if follows { options.follow_slowest() } else { options })
}

/// Tasks take one record each in turn, so the one with a tenth of the records is soon far ahead. Gives their number.
fn enqueue_history(driver: &mut TestDriver, topic: &str, from: i64) -> Result<i64> {
    for time in from..from + 200 {
        driver.enqueue(&input(topic), Record::new(SLOW.into(), time, time))?;
        if time % 10 == 0 {
            driver.enqueue(&input(topic), Record::new(FAST.into(), time, time))?;
        }
    }
    Ok(220)
}

#[test]
fn a_task_that_runs_ahead_makes_others_late_unless_time_follows_the_slowest() -> Result<()> {
    let out = Topic::<i64, i64>::new("out");
    for (hops, follows) in [(1, false), (1, true), (2, true)] {
        let mut driver = spread([("in", 2)], |builder| {
            let all =
                ["one", "two"][..hops].iter().fold(builder.stream(&input("in")), |all, name| hop(all, name, follows));
            let counts = all.group_by_key().windowed_by(Tumbling::of(ms(20))).count("counts").to_stream();
            counts.select_key(|key, _| key.window.start).to(&out.with_deletes());
        })?;
        // The first is idle in between, which must not let the second part through unchecked.
        let sent = enqueue_history(&mut driver, "in", 0)? + enqueue_history(driver.commit()?, "in", 200)?;
        let counted: i64 = latest(driver.commit()?, &out).values().sum();
        let late = driver.dropped(DropReason::Late) as i64;
        assert_eq!(counted + late, sent);
        assert!(if follows { late == 0 } else { late > sent / 2 }, "{late} are late after {hops} hops");
    }
    Ok(())
}

#[test]
fn both_sides_of_a_join_leave_in_one_order() -> Result<()> {
    for (follows, is_whole) in [(false, false), (true, true)] {
        let mut driver = spread([("left", 2), ("right", 2)], |builder| {
            let [left, right] = ["left", "right"].map(|name| hop(builder.stream(&input(name)), name, follows));
            left.join("pairs", right.within(JoinWindow::of(ms(0)).grace(ms(1))), |a, b| a - b).to(&input("out"));
        })?;
        enqueue_history(driver.commit_by_hand(), "left", 0)?;
        enqueue_history(&mut driver, "right", 0)?;
        assert_eq!(driver.commit()?.read_values(&input("out"))? == [0; 180 + 20 * 4], is_whole);
    }
    Ok(())
}

#[test]
fn records_leave_whole_and_in_order_however_many_wait() -> Result<()> {
    let (input, out) = (Topic::<String, Option<i64>>::new("in"), Topic::<String, Option<i64>>::new("out"));
    let mut driver = spread([("in", 2)], |builder| {
        builder.stream(&input).repartition(Repartition::named("hop").partitions(1).follow_slowest()).to(&out);
    })?;
    let record = |n: i64| {
        let mut record = Record::new([FAST, SLOW][n as usize % 2].into(), (n % 3 > 0).then_some(n), n / 2);
        record.headers = Headers::from_iter([("n", Some(&n.to_be_bytes()[..]))]);
        record
    };
    (0..2500).rev().try_for_each(|n| driver.commit_by_hand().enqueue(&input, record(n)).map(drop))?;
    let mut found = driver.commit()?.read(&out)?;
    assert!(found.is_sorted_by_key(|record| record.timestamp));
    found.sort_by_key(|record| (record.timestamp, record.key == SLOW));
    assert_eq!(found, Vec::from_iter((0..2500).map(record)));
    Ok(())
}

#[test]
fn neither_an_idle_partition_nor_a_time_from_nowhere_holds_records_for_ever() -> Result<()> {
    struct Postdate;
    impl Processor<String, i64> for Postdate {
        type Key = String;
        type Value = i64;

        fn process(&mut self, record: Record<String, i64>, context: &mut Context<String, i64>) -> Result<()> {
            context.forward(Record::new(record.key, record.value, record.value))
        }
    }
    let mut driver = spread([("in", 2)], |builder| {
        hop(builder.stream(&input("in")).process((), |()| Postdate), "hop", true).to(&input("out"));
    })?;
    assert_eq!(driver.pipe_at(&input("in"), FAST, 5, 5)?.read_values(&input("out"))?, [5]);
    assert_eq!(driver.restart()?.pipe_at(&input("in"), FAST, i64::MAX, 6)?.read_values(&input("out"))?, [i64::MAX]);
    Ok(())
}

#[test]
fn a_record_that_comes_out_of_order_while_a_call_holds_the_clocks_is_not_left_behind() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let held = hop(builder.stream(&input("in")), "hop", true);
        held.map_values_async(Calls::named("ask").in_key_order(), async |_, value| Ok(value)).to(&input("out"));
    })?;
    for time in [100, 200, 150] {
        driver.enqueue(&input("in"), Record::new(FAST.into(), time, time))?;
    }
    assert_eq!(driver.commit()?.read_values(&input("out"))?, [100, 200, 150]);
    Ok(())
}
