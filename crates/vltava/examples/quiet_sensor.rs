//! Counts a sensor's readings by the minute, and gives each minute's final count although the sensor falls silent.
//!
//! One reading claims to be from 2099, and would close every window for good; it is diverted. Another comes after its
//! minute has closed, and goes to a topic of late readings.

use vltava::prelude::*;
use vltava::testing::TestDriver;

const YEAR_2099: i64 = 4_070_908_800_000;

/// The final counts, the late readings and those from the future.
fn measure() -> vltava::Result<[Vec<i64>; 3]> {
    let [readings, late, future] = ["readings", "late", "future"].map(Topic::<Text, i64>::new);
    let counts = Topic::<Windowed<Text>, i64>::new("counts");
    let mut driver = TestDriver::of(|builder| {
        let (by_minute, too_late) = builder
            .stream(Source::new(&readings).divert_future(HOUR, &future))
            .group_by_key()
            .windowed_by(Tumbling::of(MINUTE).close_when_idle(10 * SECOND))
            .emit_on_close()
            .with_late()
            .count("counts");
        by_minute.to(&counts);
        too_late.to(&late);
    })?;
    for (degrees, time) in [(20, 1000), (21, YEAR_2099), (22, 2000)] {
        driver.pipe_at(&readings, "attic", degrees, time)?;
    }
    driver.advance_wall_clock(2 * MINUTE)?.pipe_at(&readings, "attic", 23, 3000)?;
    Ok([driver.read_values(&counts)?, driver.read_values(&late)?, driver.read_values(&future)?])
}

fn main() -> vltava::Result<()> {
    let [counts, late, future] = measure()?;
    println!("Final counts: {counts:?}\nLate: {late:?}\nFrom the future: {future:?}");
    Ok(())
}

#[test]
fn each_reading_ends_up_in_one_place() {
    assert_eq!(measure().unwrap(), [[2], [23], [21]]);
}
