//! The least and the greatest timestamps and lengths of time. A debug build checks every sum for overflow.

use std::time::Duration;

use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{CustomWindows, Result, Windows};

use crate::support::{holding, ms, pair, topic};

const TIMES: [i64; 9] = [0, 0, 1, i64::MAX / 2, i64::MAX - 11, i64::MAX - 1, i64::MAX, i64::MAX, 0];

/// Sizes, each with a grace.
const LENGTHS: [(Duration, Duration); 4] = [
    (SECOND, Duration::ZERO),
    (SECOND, Duration::MAX),
    (Duration::MAX, Duration::ZERO),
    (Duration::MAX, Duration::MAX),
];

/// Pipes each of [`TIMES`] to each input, with restarts, and gives the values that reach the topic `out`.
fn run(inputs: &[&str], define: impl FnOnce(&Builder)) -> Result<Vec<String>> {
    let mut driver = TestDriver::of(define)?;
    for time in TIMES {
        inputs.iter().try_for_each(|input| driver.pipe_at(&topic(input), "k", "v", time).map(drop))?;
        driver.restart()?;
    }
    Ok(driver.read_values(&Topic::<(), Option<String>>::new("out"))?.into_iter().flatten().collect())
}

fn count_by<W: Windows>(windows: impl Fn(Duration, Duration) -> W) -> Result<()> {
    for (size, grace) in LENGTHS {
        let counts = |finish: &dyn Fn(vltava::WindowedStream<String, String, W>) -> Table<Windowed<String>, i64>| {
            run(&["in"], |builder| {
                let windowed = builder.stream(&topic("in")).group_by_key().windowed_by(windows(size, grace));
                finish(windowed).map_values(i64::to_string).to(&Topic::new("out"));
            })
        };
        assert_eq!(counts(&|windowed| windowed.count("counts"))?[..2], ["1", "2"]);
        let closed = counts(&|windowed| windowed.emit_on_close().count("counts"))?;
        let held = counts(&|windowed| windowed.count("counts").suppress("final", Suppress::until_window_closes()))?;
        match (size, grace) {
            (SECOND, Duration::ZERO) => assert_eq!([&closed[0], &held[0]], ["3", "3"]),
            (_, Duration::MAX) => assert_eq!([closed, held].concat(), [""; 0]),
            _ => {}
        }
    }
    Ok(())
}

#[test]
fn every_kind_of_window() -> Result<()> {
    count_by(|size, grace| Tumbling::of(size).grace(grace))?;
    count_by(|size, grace| Hopping::of(size, size.min(ms(i64::MAX)) / 3).grace(grace))?;
    count_by(|size, grace| Sliding::of(size).grace(grace))?;
    count_by(|size, grace| Sessions::with_gap(size).grace(grace))?;
    count_by(|size, grace| CustomWindows::of(size, |time| [i64::MIN, time & !7]).grace(grace))
}

#[test]
fn joins_of_streams() -> Result<()> {
    for (size, grace) in LENGTHS {
        let pairs = run(&["left", "right"], |builder| {
            let right = builder.stream(&topic("right")).within(JoinWindow::of(size).grace(grace));
            builder.stream(&topic("left")).outer_join("pairs", right, pair).to(&topic("out"));
        })?;
        assert_eq!(pairs[..9], ["v+v"; 9]);
    }
    Ok(())
}

#[test]
fn joins_with_versioned_tables() -> Result<()> {
    for (history, grace, expected) in [(SECOND, Duration::ZERO, 8), (Duration::MAX, Duration::MAX, 3)] {
        let pairs = run(&["table", "stream"], |builder| {
            let table = builder.table(&topic("table"), Store::new("versions").versioned(history));
            builder.stream(&topic("stream")).join("pairs", table.with_grace(grace), |a, _| a.clone()).to(&topic("out"));
        })?;
        assert_eq!(pairs.len(), expected);
    }
    Ok(())
}

#[test]
fn time_limits() -> Result<()> {
    for (limit, expected) in [(Duration::ZERO, 9), (Duration::MAX, 1)] {
        let rule = Suppress::until_time_limit(limit);
        let rows =
            run(&["in"], |builder| builder.table(&topic("in"), "rows").suppress("held", rule).to(&topic("out")))?;
        assert_eq!(rows.len(), expected);
    }
    Ok(())
}

#[test]
fn the_times_that_stores_are_asked_for() -> Result<()> {
    use std::ops::Bound::{Excluded, Unbounded};
    let store = Store::<u32, u32>::new("windows").windows(Duration::MAX, Duration::MAX);
    let mut rows = holding(&store).store(&store)?;
    [i64::MIN, 1, i64::MAX].into_iter().try_for_each(|start| rows.put(&0, start, 0))?;
    assert_eq!(rows.fetch(&0, i64::MIN..=i64::MAX)?.count(), 2);
    assert_eq!(rows.fetch(&0, ..i64::MIN)?.count(), 0);
    assert_eq!(rows.fetch(&0, (Excluded(i64::MAX), Unbounded))?.count(), 0);
    Ok(())
}
