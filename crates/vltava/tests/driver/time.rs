//! Idle input, late records and records from the future.

use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{CustomWindows, Result, Windows};

use crate::support::*;

const YEAR_2099: i64 = 4_070_908_800_000;
const NOTHING: [i64; 0] = [];

fn counts() -> Topic<Windowed<String>, i64> {
    Topic::new("counts")
}

/// The two ways to final counts.
fn final_counts<W: Windows + Clone>(windows: W) -> [TestDriver; 2] {
    [true, false].map(|on_close| {
        let define = |builder: &Builder| {
            let windowed = builder.stream(&topic("in")).group_by_key().windowed_by(windows.clone());
            match on_close {
                true => windowed.emit_on_close().count("counts").to(&counts()),
                false => windowed.count("counts").suppress("final", Suppress::until_window_closes()).to(&counts()),
            }
        };
        TestDriver::of(define).unwrap()
    })
}

#[test]
fn one_record_and_then_silence_gives_one_final_result_only_with_the_idle_option() -> Result<()> {
    for mut driver in final_counts(Tumbling::of(10 * SECOND)) {
        driver.pipe_at(&topic("in"), "k", "", 2000)?.advance_wall_clock(DAY)?;
        assert_eq!(driver.read_values(&counts())?, NOTHING);
    }
    for mut driver in final_counts(Tumbling::of(10 * SECOND).grace(SECOND).close_when_idle(5 * SECOND)) {
        // The timeout, the rest of the window and the grace period.
        driver.pipe_at(&topic("in"), "k", "", 2000)?.advance_wall_clock(ms(13_900))?;
        assert_eq!(driver.read_values(&counts())?, NOTHING);
        assert_eq!(driver.advance_wall_clock(ms(100))?.read_values(&counts())?, [1]);

        // The window stays closed, and the clock has gone no further than it had to.
        driver.advance_wall_clock(DAY)?.restart()?.pipe_at(&topic("in"), "k", "", 3000)?;
        driver.pipe_at(&topic("in"), "k", "", 10_000)?.pipe_at(&topic("in"), "k", "", 10_001)?;
        assert_eq!(driver.advance_wall_clock(DAY)?.read_values(&counts())?, [2]);
        assert_eq!(driver.dropped(DropReason::Late), 1);
    }
    Ok(())
}

#[test]
fn every_kind_of_window_closes_when_idle() -> Result<()> {
    let check = |drivers: [TestDriver; 2], expected: &[i64]| {
        drivers.into_iter().try_for_each(|mut driver| {
            driver.pipe_at(&topic("in"), "k", "", 100)?.pipe_at(&topic("in"), "k", "", 101)?;
            assert_eq!(driver.advance_wall_clock(MINUTE)?.read_values(&counts())?, expected);
            driver.pipe_at(&topic("in"), "k", "", 101)?;
            assert_eq!(driver.advance_wall_clock(MINUTE)?.read_values(&counts())?, NOTHING);
            Result::<()>::Ok(())
        })
    };
    check(final_counts(Hopping::of(ms(10), ms(5)).close_when_idle(SECOND)), &[2, 2])?;
    check(final_counts(Sliding::of(ms(10)).close_when_idle(SECOND)), &[1, 2, 1])?;
    check(final_counts(Sessions::with_gap(ms(10)).close_when_idle(SECOND)), &[2])?;
    for mut driver in final_counts(CustomWindows::of(std::time::Duration::MAX, |_| [0]).close_when_idle(SECOND)) {
        assert_eq!(driver.pipe_at(&topic("in"), "k", "", 1)?.advance_wall_clock(DAY)?.read_values(&counts())?, NOTHING);
    }
    Ok(())
}

#[test]
fn a_record_begins_the_silence_anew_and_a_restart_does_not() -> Result<()> {
    for mut driver in final_counts(Tumbling::of(SECOND).close_when_idle(9 * SECOND)) {
        for _ in 0..3 {
            driver.pipe_at(&topic("in"), "k", "", 0)?.advance_wall_clock(9 * SECOND)?;
        }
        assert_eq!(driver.read_values(&counts())?, NOTHING);
        assert_eq!(driver.restart()?.advance_wall_clock(SECOND)?.read_values(&counts())?, [3]);
    }
    Ok(())
}

#[test]
fn an_input_with_a_backlog_is_not_idle_and_one_that_never_had_a_record_is() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let both = builder.stream(Source::new(&topic("held")).and(&topic("empty"))).group_by_key();
        both.windowed_by(Tumbling::of(SECOND).close_when_idle(SECOND)).emit_on_close().count("counts").to(&counts());
    })?;
    driver.pipe_at(&topic("held"), "k", "", 0)?.enqueue(&topic("held"), record("k", "", 1))?;
    assert_eq!(driver.advance_wall_clock(HOUR)?.read_values(&counts())?, NOTHING);
    assert_eq!(driver.advance_wall_clock(HOUR)?.read_values(&counts())?, [2]);
    Ok(())
}

#[test]
fn a_backlog_before_a_repartition_keeps_the_windows_beyond_it_open() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let all = builder.stream(&topic("in")).group_by(|_, _| String::from("all"));
        all.windowed_by(Tumbling::of(SECOND).close_when_idle(SECOND)).emit_on_close().count("counts").to(&counts());
    })?;
    driver.pipe_at(&topic("in"), "k", "", 0)?.enqueue(&topic("in"), record("k", "", 1))?;
    assert_eq!(driver.advance_wall_clock(HOUR)?.read_values(&counts())?, NOTHING);
    assert_eq!(driver.advance_wall_clock(HOUR)?.read_values(&counts())?, [2]);
    Ok(())
}

#[test]
fn windows_behind_a_filter_are_idle_while_their_task_is_busy() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let rare = builder.stream(&topic("in")).filter(|_, value| value == "rare").group_by_key();
        rare.windowed_by(Tumbling::of(SECOND).close_when_idle(SECOND)).emit_on_close().count("counts").to(&counts());
    })?;
    for value in ["rare", "common", "common"] {
        driver.pipe(&topic("in"), "k", value)?.advance_wall_clock(ms(700))?;
    }
    assert_eq!(driver.read_values(&counts())?, [1]);
    Ok(())
}

#[test]
fn unmatched_waiting_and_suppressed_records_leave_when_idle() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let [left, right] = ["left", "right"].map(|name| builder.stream(&topic(name)));
        let window = JoinWindow::of(SECOND).before(3 * SECOND).close_when_idle(SECOND);
        left.clone().outer_join("outer", right.within(window), pair).to(&topic("outer"));
        let table = builder.table(&topic("table"), Store::new("table").versioned(HOUR));
        let awaited = table.with_grace(SECOND).close_when_idle(SECOND);
        left.clone().left_join("graced", awaited, |own, row| pair(Some(own), row)).to(&topic("graced"));
        let rule = Suppress::until_time_limit(SECOND).close_when_idle(SECOND);
        left.to_table("latest").suppress("calm", rule).to(&topic("calm"));
    })?;
    driver.pipe_at(&topic("right"), "b", "r", 0)?.pipe_at(&topic("left"), "a", "l", 0)?.restart()?;
    let mut after = |wait| {
        driver.advance_wall_clock(ms(wait)).unwrap();
        ["outer", "graced", "calm"].map(|name| shown(&mut driver, &topic(name)).join(", "))
    };
    assert_eq!(after(1900), ["", "", ""]);
    assert_eq!(after(200), ["a=l+- at 0", "a=l+- at 0", "a=l at 0"]);
    assert_eq!(after(1900), ["", "", ""]);
    assert_eq!(after(100), ["b=-+r at 0", "", ""]);
    Ok(())
}

#[test]
fn a_suppression_cannot_close_windows_that_would_stay_open() {
    let outcome = TestDriver::of(|builder| {
        let counts = builder.stream(&topic("in")).group_by_key().windowed_by(Tumbling::of(SECOND)).count("counts");
        drop(counts.suppress("final", Suppress::until_window_closes().close_when_idle(SECOND)));
    });
    assert!(outcome.err().unwrap().to_string().contains("give `close_when_idle` to the windows"));
}

#[test]
fn a_record_that_no_window_takes_is_in_the_late_stream() -> Result<()> {
    fn late(windows: impl Windows, times: &[i64]) -> Result<Vec<i64>> {
        let mut driver = TestDriver::of(|builder| {
            let (_, late) =
                builder.stream(&topic("in")).group_by_key().windowed_by(windows).with_late().count("counts");
            late.to(&topic("late"));
        })?;
        times.iter().try_for_each(|&time| driver.pipe_at(&topic("in"), "k", "", time)?.restart().map(drop))?;
        Ok(driver.read(&topic("late"))?.iter().map(|record| record.timestamp).collect())
    }
    assert_eq!(late(Tumbling::of(ms(10)).grace(ms(5)), &[14, 9, 15, 8, 10])?, [8]);
    assert_eq!(late(Hopping::of(ms(10), ms(5)), &[100, 95, 94])?, [94]);
    assert_eq!(late(Sliding::of(ms(10)), &[100, 90, 89])?, [89]);
    // The second and third reach back from a session that is open.
    assert_eq!(late(Sessions::with_gap(ms(10)), &[100, 90, 80, 69])?, [69]);
    assert_eq!(late(CustomWindows::of(ms(10), |time| (time != 2).then_some(time)), &[100, 91, 90, 2])?, [90]);
    Ok(())
}

#[test]
fn a_record_from_2099_makes_the_next_late_unless_the_source_has_a_guard() -> Result<()> {
    const NOW: i64 = 1_800_000_000_000;
    let run = |source: Source<String, String>| -> Result<_> {
        let mut driver = TestDriver::of(|builder| {
            builder.stream(source).group_by_key().windowed_by(Tumbling::of(MINUTE)).count("counts").to(&counts());
        })?;
        driver.advance_wall_clock(ms(NOW))?.pipe_at(&topic("in"), "k", "first", NOW)?;
        driver.pipe_at(&topic("in"), "k", "second", YEAR_2099)?.restart()?;
        driver.pipe_at(&topic("in"), "k", "third", NOW + 1000)?;
        let dropped = [DropReason::Late, DropReason::FutureTimestamp].map(|reason| driver.dropped(reason));
        Ok(((driver.read_values(&counts())?, dropped), driver.read(&topic("future"))?))
    };
    let source = || Source::new(&topic("in"));
    assert_eq!(run(source())?.0, (vec![1, 1], [1, 0]));
    assert_eq!(run(source().drop_future(SECOND))?.0, (vec![1, 2], [0, 1]));

    let (outcome, diverted) = run(source().divert_future(SECOND, &topic("future")))?;
    let mut expected = record("k", "second", NOW);
    expected.headers.push("vltava.timestamp", YEAR_2099.to_string());
    assert_eq!((outcome, diverted), ((vec![1, 2], [0, 0]), vec![expected]));
    Ok(())
}

#[test]
fn a_table_is_guarded_by_the_time_in_its_records() -> Result<()> {
    let mut driver = TestDriver::of(|builder| {
        let source = Source::new(&topic("in")).divert_future(HOUR, &topic("future"));
        builder.table(source.event_time(|record| record.value.parse().unwrap()), "rows").to(&topic("out"));
    })?;
    driver.pipe(&topic("in"), "k", "5")?.pipe(&topic("in"), "k", YEAR_2099.to_string())?;
    driver.pipe_delete(&topic("in"), "k", YEAR_2099)?;
    assert_eq!(shown(&mut driver, &topic("out")), ["k=5 at 5"]);
    assert_eq!(shown(&mut driver, &topic("future")), [format!("k={YEAR_2099} at 0"), "k=- at 0".into()]);
    Ok(())
}
