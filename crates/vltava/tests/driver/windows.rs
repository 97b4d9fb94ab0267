//! Windowed aggregations, against a recomputation from all records, over times that span many segments.

use std::collections::BTreeMap;

use fastrand::Rng;
use vltava::codec::{Builtin, TimeWindowed};
use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{CustomWindows, DropReason, Result, Windows};

use crate::support::{disturb, ms, shown, topic, with_seeds};

const SIZE: i64 = 40_000;
const GRACE: i64 = 30_000;

type Totals = BTreeMap<Windowed<String>, i64>;

fn totals() -> Topic<Windowed<String>, i64> {
    Topic::new("totals")
}

/// Counts records by window, and compares the outcome with the `windows_of` each key's sorted times.
fn check<W: Windows + Clone>(windows: W, windows_of: fn(&[i64]) -> Vec<(Window, usize)>) {
    for (on_close, is_cached) in [(false, false), (false, true), (true, false), (true, true)] {
        with_seeds(|rng| {
            let mut driver = TestDriver::of(|builder| {
                let windowed = builder.stream(&topic("in")).group_by_key().windowed_by(windows.clone());
                if on_close { windowed.emit_on_close() } else { windowed }.count("counts").to(&totals());
            })?;
            if is_cached {
                driver.commit_by_hand();
            }
            let mut expected = Totals::new();
            for (key, times) in feed(&mut driver, rng)? {
                let rows = windows_of(&times).into_iter().filter(|&(_, count)| count > 0);
                expected.extend(rows.map(|(window, count)| (Windowed::new(key.clone(), window), count as i64)));
            }
            let mut found = Totals::new();
            for (key, count) in driver.read_pairs(&totals().with_deletes())? {
                assert!(found.remove(&key).is_none() || !on_close, "{key} was emitted twice");
                found.extend(count.filter(|_| key.key != "end").map(|count| (key, count)));
            }
            assert_eq!(found, expected, "on close: {on_close}, cached: {is_cached}");
            Ok(())
        });
    }
}

/// Pipes records that are out of order but within the grace, and then closes all windows. Gives each key's times.
fn feed(driver: &mut TestDriver, rng: &mut Rng) -> Result<BTreeMap<String, Vec<i64>>> {
    let (mut times, mut now) = (BTreeMap::<_, Vec<_>>::new(), 0);
    for _ in 0..120 {
        now += if rng.u8(..25) == 0 { 500_000 } else { rng.i64(0..3) * 5_000 };
        let (key, time) = (rng.u8(..3).to_string(), now + rng.i64(0..5) * 5_000 + rng.i64(0..2));
        disturb(driver.pipe_at(&topic("in"), &key, "", time)?, rng)?;
        times.entry(key).or_default().push(time);
    }
    driver.pipe_at(&topic("in"), "end", "", now + 1_000_000)?.commit()?;
    times.values_mut().for_each(|times| times.sort());
    Ok(times)
}

fn hops(times: &[i64], hop: usize) -> Vec<(Window, usize)> {
    let count = |start| times.iter().filter(|time| (start..start + SIZE).contains(*time)).count();
    (0..=times[times.len() - 1]).step_by(hop).map(|start| (Window::new(start, start + SIZE), count(start))).collect()
}

#[test]
fn tumbling_windows() {
    check(Tumbling::of(ms(SIZE)).grace(ms(GRACE)), |times| hops(times, SIZE as usize));
}

#[test]
fn hopping_windows() {
    check(Hopping::of(ms(SIZE), ms(15_000)).grace(ms(GRACE)), |times| hops(times, 15_000));
}

#[test]
fn custom_windows() {
    let starts = |time| [time / 20_000 * 20_000 - 20_000, time / 20_000 * 20_000];
    check(CustomWindows::of(ms(SIZE), starts).grace(ms(GRACE)), |times| hops(times, 20_000));
}

#[test]
fn sliding_windows() {
    check(Sliding::of(ms(SIZE)).grace(ms(GRACE)), |times| {
        let count = |start| times.iter().filter(|time| (start..=start + SIZE).contains(*time)).count();
        let starts = times.iter().flat_map(|time| [(time - SIZE).max(0), time + 1]);
        starts.map(|start| (Window::new(start, start + SIZE), count(start))).collect()
    });
}

#[test]
fn sessions() {
    check(Sessions::with_gap(ms(SIZE / 2)).grace(ms(GRACE)), |times| {
        let bursts = times.chunk_by(|a, b| b - a <= SIZE / 2);
        bursts.map(|burst| (Window::new(burst[0], burst[burst.len() - 1]), burst.len())).collect()
    });
}

#[test]
fn a_closed_window_stays_closed_after_a_restart() -> Result<()> {
    let input = topic("in");
    let mut driver = TestDriver::of(|builder| {
        let store = Store::new("counts").retention(DAY);
        builder.stream(&input).group_by_key().windowed_by(Tumbling::of(ms(10))).count(store).to(&totals());
    })?;
    driver.pipe_at(&input, "k", "", 5)?.pipe_at(&input, "other", "", 10)?.restart()?.pipe_at(&input, "k", "", 6)?;
    assert_eq!(shown(&mut driver, &totals()), ["k@0/10=1 at 5", "other@10/20=1 at 10"]);
    assert_eq!(driver.dropped(DropReason::Late), 1);
    Ok(())
}

#[test]
fn a_record_between_two_sessions_reduces_them_to_one() -> Result<()> {
    let (input, out) = (topic("in"), Topic::new("out"));
    let mut driver = TestDriver::of(|builder| {
        let sessions = builder.stream(&input).group_by_key().windowed_by(Sessions::with_gap(ms(10)).grace(MINUTE));
        sessions.reduce("texts", |all, text| *all += &text).to(&out);
    })?;
    driver.pipe_at(&input, "k", "a", 0)?.pipe_at(&input, "k", "b", 20)?.read(&out)?;
    driver.pipe_at(&input, "k", "c", 10)?;
    assert_eq!(shown(&mut driver, &out), ["k@0/0=- at 0", "k@20/20=- at 20", "k@0/20=abc at 20"]);
    Ok(())
}

/// Adds 1 for each record of `ones`, and 10 for each of `tens`.
fn cogroup(on_close: bool) -> Result<TestDriver> {
    TestDriver::of(|builder| {
        let [ones, tens] = ["ones", "tens"].map(|name| builder.stream(&topic(name)).group_by_key());
        let both =
            ones.cogroup(|sum, _| *sum += 1).cogroup(tens, |sum, _| *sum += 10).windowed_by(Tumbling::of(ms(10)));
        if on_close { both.emit_on_close() } else { both }.aggregate("sums", || 0).to(&totals());
    })
}

#[test]
fn either_stream_of_a_cogroup_closes_its_windows_for_both() -> Result<()> {
    let (mut driver, ones, tens) = (cogroup(true)?, topic("ones"), topic("tens"));
    driver.pipe_at(&ones, "k", "", 1)?.pipe_at(&tens, "k", "", 2)?.pipe_at(&tens, "k", "", 10)?;
    driver.pipe_at(&ones, "k", "", 3)?.pipe_at(&ones, "k", "", 20)?;
    assert_eq!(shown(&mut driver, &totals()), ["k@0/10=11 at 2", "k@10/20=10 at 10"]);
    Ok(())
}

#[test]
fn a_stream_that_lags_in_a_cogroup_does_not_start_an_expired_window_afresh() -> Result<()> {
    let (mut driver, ones, tens) = (cogroup(false)?, topic("ones"), topic("tens"));
    driver.pipe_at(&ones, "k", "", 1)?.pipe_at(&ones, "k", "", 600_000)?.pipe_at(&tens, "k", "", 2)?;
    assert_eq!(shown(&mut driver, &totals()), ["k@0/10=1 at 1", "k@600000/600010=1 at 600000"]);
    assert_eq!(driver.dropped(DropReason::Late), 1);
    Ok(())
}

#[test]
fn windowed_tables_join_window_by_window() -> Result<()> {
    let (views, clicks, out) = (topic("views"), topic("clicks"), Topic::new("out"));
    let mut driver = TestDriver::of(|builder| {
        let [views, clicks] = [&views, &clicks]
            .map(|topic| builder.stream(topic).group_by_key().windowed_by(Tumbling::of(ms(10))).count(topic.name()));
        views.join(clicks, |views, clicks| format!("{clicks} of {views}")).to(&out);
    })?;
    driver.pipe_at(&views, "ad", "", 1)?.pipe_at(&views, "ad", "", 2)?.pipe_at(&clicks, "ad", "", 3)?;
    assert_eq!(shown(&mut driver, &out), ["ad@0/10=1 of 2 at 3"]);

    // As in a backlog, a window comes and expires between two commits.
    driver.commit_by_hand().pipe_at(&clicks, "ad", "", 11)?.pipe_at(&views, "ad", "", 12)?;
    driver.pipe_at(&clicks, "ad", "", 600_000)?.pipe_at(&views, "ad", "", 600_001)?.commit()?;
    assert_eq!(shown(&mut driver, &out), ["ad@10/20=1 of 1 at 12", "ad@600000/600010=1 of 1 at 600001"]);
    Ok(())
}

#[test]
fn windowed_keys_have_javas_bytes() -> Result<()> {
    let by_start = Topic::with_codecs("by-start", TimeWindowed::new(Builtin, ms(10)), Builtin);
    let mut driver = TestDriver::of(|builder| {
        let counts = builder.stream(&topic("in")).group_by_key().windowed_by(Tumbling::of(ms(10))).count("counts");
        counts.clone().to(&by_start);
        counts.to(&totals());
    })?;
    driver.pipe_at(&topic("in"), "k", "", 15)?;
    let mut keys = |name| driver.read(&Topic::<Bytes, i64>::new(name)).map(|records| records[0].key.clone());
    assert_eq!(keys("by-start")?, b"k\0\0\0\0\0\0\0\x0a"[..]);
    assert_eq!(keys("totals")?, b"k\0\0\0\0\0\0\0\x14\0\0\0\0\0\0\0\x0a"[..]);
    assert_eq!(shown(driver.pipe_at(&topic("in"), "k", "", 16)?, &by_start), ["k@10/20=2 at 16"]);
    Ok(())
}
