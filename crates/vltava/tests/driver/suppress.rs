//! Holding a table's updates back.

use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{ErrorKind, Named, Result};

use crate::support::{ms, pair, shown, topic};

fn suppressed(name: impl Into<Named>, rule: Suppress) -> Result<TestDriver> {
    TestDriver::of(|builder| builder.table(&topic("in"), "rows").suppress(name, rule).to(&topic("out")))
}

#[test]
fn a_buffer_over_its_bytes_emits_its_oldest_even_after_a_restart() -> Result<()> {
    let (input, large) = (topic("in"), "x".repeat(1_000));
    let mut driver = suppressed("held", Suppress::until_time_limit(DAY).max_bytes(2_500))?;
    driver.pipe_at(&input, "b", &large, 1)?.pipe_at(&input, "a", &large, 2)?.restart()?;
    assert_eq!(driver.read(&topic("out"))?, []);
    assert_eq!(driver.pipe_at(&input, "c", &large, 3)?.read_pairs(&topic("out"))?, [("b".into(), large)]);
    Ok(())
}

#[test]
fn a_full_buffer_that_may_not_emit_early_fails() -> Result<()> {
    let (mut driver, input) =
        (suppressed("held", Suppress::until_time_limit(DAY).max_records(1).fail_when_full())?, topic("in"));
    let error = driver.pipe(&input, "a", "1")?.pipe(&input, "a", "2")?.pipe(&input, "b", "3").map(drop).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BufferFull);
    assert!(error.to_string().contains("`held`"), "{error}");
    assert_eq!(driver.read(&topic("out"))?, []);
    Ok(())
}

#[test]
fn a_lookup_sees_only_what_has_been_emitted() -> Result<()> {
    let (rows, asks, out) = (topic("rows"), topic("asks"), topic("out"));
    let mut driver = TestDriver::of(|builder| {
        let table = builder.table(&rows, "rows").suppress("held", Suppress::until_time_limit(ms(10)));
        builder.stream(&asks).left_join("asked", &table, |ask, row| pair(Some(ask), row)).to(&out);
    })?;
    driver.pipe_at(&rows, "k", "first", 0)?.pipe(&asks, "k", "held")?;
    driver.pipe_at(&rows, "other", "", 10)?.pipe(&asks, "k", "emitted")?;
    driver.pipe_at(&rows, "k", "second", 11)?.restart()?.pipe(&asks, "k", "held")?;
    driver.commit_by_hand().pipe_at(&rows, "new", "row", 12)?.pipe(&asks, "new", "cached")?;
    assert_eq!(driver.read_values(&out)?, ["held+-", "emitted+first", "held+first", "cached+-"]);
    Ok(())
}

#[test]
fn a_windowed_table_is_still_windowed_in_a_store_of_its_own() -> Result<()> {
    let (input, out) = (topic("in"), Topic::new("out"));
    let mut driver = TestDriver::of(|builder| {
        let counts = builder.stream(&input).group_by_key().windowed_by(Tumbling::of(ms(10)).grace(ms(5))).count("n");
        counts.map_values(|n| 2 * n).store_in("doubled").suppress("final", Suppress::until_window_closes()).to(&out);
    })?;
    driver.pipe_at(&input, "k", "", 1)?.pipe_at(&input, "k", "", 14)?.pipe_at(&input, "k", "", 2)?.restart()?;
    assert_eq!(shown(driver.pipe_at(&input, "k", "", 15)?, &out), ["k@0/10=4 at 2"]);
    Ok(())
}
