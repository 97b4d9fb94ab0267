//! Counts each page's views in five-minute windows, and gives one final result for each window.
//!
//! Time is the records' own. A window closes when a record arrives from beyond its end and its grace.

use vltava::DropReason;
use vltava::prelude::*;
use vltava::testing::TestDriver;

const MINUTE_MS: i64 = 60_000;

fn views() -> Topic<Text, ()> {
    Topic::new("views")
}

fn totals() -> Topic<Windowed<Text>, i64> {
    Topic::new("view-totals")
}

fn count_views(builder: &Builder) {
    builder
        .stream(&views())
        .group_by_key()
        .windowed_by(Tumbling::of(5 * MINUTE).grace(2 * MINUTE))
        .emit_on_close()
        .count("totals")
        .to(&totals());
}

fn demonstrate() -> vltava::Result<Vec<String>> {
    let (mut driver, mut lines) = (TestDriver::of(count_views)?, Vec::new());
    // Minute 4 comes out of order but within the grace. Minute 3 comes after its window has closed.
    for minute in [1, 2, 6, 4, 8, 3, 13] {
        driver.pipe_at(&views(), "/home", (), minute * MINUTE_MS)?;
        lines.push(format!("a view at minute {minute}"));
        for (Windowed { key: page, window }, total) in driver.read_pairs(&totals())? {
            let (start, end) = (window.start / MINUTE_MS, window.end / MINUTE_MS);
            lines.push(format!("  {page} had {total} views from minute {start} to {end}"));
        }
    }
    lines.push(format!("dropped as late: {}", driver.dropped(DropReason::Late)));
    Ok(lines)
}

fn main() -> vltava::Result<()> {
    println!("{}", demonstrate()?.join("\n"));
    Ok(())
}

#[test]
fn each_window_has_one_result_once_its_grace_is_over() {
    let expected = [
        "a view at minute 1",
        "a view at minute 2",
        "a view at minute 6",
        "a view at minute 4",
        "a view at minute 8",
        "  /home had 3 views from minute 0 to 5",
        "a view at minute 3",
        "a view at minute 13",
        "  /home had 2 views from minute 5 to 10",
        "dropped as late: 1",
    ];
    assert_eq!(demonstrate().unwrap(), expected);
}
