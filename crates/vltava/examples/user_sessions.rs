//! Groups each user's clicks into sessions, which end after half an hour without a click.
//!
//! A session's bounds are part of its key. So a session that grows, or merges with another, is deleted and replaced.

use vltava::prelude::*;
use vltava::testing::TestDriver;

const MINUTE_MS: i64 = 60_000;

fn clicks() -> Topic<Text, ()> {
    Topic::new("clicks")
}

fn sessions() -> Topic<Windowed<Text>, i64> {
    Topic::new("sessions")
}

fn count_sessions(builder: &Builder) {
    builder
        .stream(&clicks())
        .group_by_key()
        .windowed_by(Sessions::with_gap(30 * MINUTE).grace(HOUR))
        .count("sessions")
        .to(&sessions());
}

fn demonstrate() -> vltava::Result<Vec<String>> {
    let (mut driver, mut lines) = (TestDriver::of(count_sessions)?, Vec::new());
    // The last click is delayed, and bridges the gap between two sessions.
    for (user, minute) in [("user-1", 10), ("user-2", 20), ("user-1", 60), ("user-1", 35)] {
        driver.pipe_at(&clicks(), user, (), minute * MINUTE_MS)?;
        lines.push(format!("{user} clicks at minute {minute}"));
        for (Windowed { window, .. }, count) in driver.read_pairs(&sessions().with_deletes())? {
            let (start, end) = (window.start / MINUTE_MS, window.end / MINUTE_MS);
            lines.push(match count {
                Some(count) => format!("  session {start} to {end} counts {count}"),
                None => format!("  session {start} to {end} is gone"),
            });
        }
    }
    Ok(lines)
}

fn main() -> vltava::Result<()> {
    println!("{}", demonstrate()?.join("\n"));
    Ok(())
}

#[test]
fn a_delayed_click_merges_two_sessions() {
    let expected = [
        "user-1 clicks at minute 10",
        "  session 10 to 10 counts 1",
        "user-2 clicks at minute 20",
        "  session 20 to 20 counts 1",
        "user-1 clicks at minute 60",
        "  session 60 to 60 counts 1",
        "user-1 clicks at minute 35",
        "  session 10 to 10 is gone",
        "  session 60 to 60 is gone",
        "  session 10 to 60 counts 3",
    ];
    assert_eq!(demonstrate().unwrap(), expected);
}
