//! Counts an hour of old page views by page and minute, from a quiet region's partition and a busy one's.
//!
//! The quiet region's task reaches the end of the hour first. Beyond the repartition its records close every window,
//! and the busy region's are dropped as late, unless time follows the slowest task.

use vltava::prelude::*;
use vltava::testing::TestDriver;

/// How many of the 780 views were dropped as late.
fn replay(by_page: Repartition<Text, Text>) -> vltava::Result<u64> {
    let views = Topic::<Text, Text>::new("views"); // region -> page
    let mut driver = TestDriver::of(|builder| {
        builder
            .stream(&views)
            .select_key(|_, page| page.clone())
            .repartition(by_page)
            .group_by_key()
            .windowed_by(Tumbling::of(MINUTE).grace(10 * SECOND))
            .count("views")
            .to(&Topic::new("views-by-minute"));
    })?;
    driver.set_partitions([("views", 2)])?;
    for (region, seconds_apart) in [("north", 60), ("south", 5)] {
        for second in (0..3600).step_by(seconds_apart) {
            driver.enqueue(&views, Record::new(region.into(), "home".into(), 1000 * second))?;
        }
    }
    Ok(driver.commit()?.dropped(DropReason::Late))
}

fn main() -> vltava::Result<()> {
    println!("As in Java: {} views are late", replay(Repartition::named("pages"))?);
    println!("Following the slowest: {} views are late", replay(Repartition::named("pages").follow_slowest())?);
    Ok(())
}

#[test]
fn no_view_is_late_once_time_follows_the_slowest() {
    assert!(replay(Repartition::named("pages")).unwrap() > 600);
    assert_eq!(replay(Repartition::named("pages").follow_slowest()).unwrap(), 0);
}
