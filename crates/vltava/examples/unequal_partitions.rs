//! Joins orders in two partitions with prices in five, which a librdkafka client has written.
//!
//! The orders are repartitioned to fit the prices. That finds few prices until their topic's hash is declared, as the
//! application itself points out.

use vltava::prelude::*;
use vltava::testing::TestDriver;

const ITEMS: usize = 50;

/// How many orders found their prices, and what the application had to say.
fn run(declared: Partitioner) -> vltava::Result<(usize, Vec<String>)> {
    let [orders, prices, bills] = ["orders", "prices", "bills"].map(Topic::<Text, i64>::new);
    let mut driver = TestDriver::of(|builder| {
        let prices = builder.table(&prices.clone().partitioned_by(declared), "prices");
        builder.stream(&orders).join("bill", &prices, |quantity, cents| quantity * cents).to(&bills);
    })?;
    driver.set_partitions([("orders", 2), ("prices", 5)])?;

    let as_written = prices.partitioned_by(Partitioner::Librdkafka);
    for item in (0..ITEMS).map(|number| format!("item-{number}")) {
        driver.pipe(&as_written, item.as_str(), 250)?.pipe(&orders, item, 2)?;
    }
    Ok((driver.read(&bills)?.len(), driver.notices().iter().map(ToString::to_string).collect()))
}

fn main() -> vltava::Result<()> {
    for declared in [Partitioner::Java, Partitioner::Librdkafka] {
        let (billed, notices) = run(declared)?;
        println!("Declared as {declared:?}: {billed} of {ITEMS} orders are billed");
        notices.iter().for_each(|notice| println!("  {notice}"));
    }
    Ok(())
}

#[test]
fn the_remedy_that_it_names_bills_every_order() {
    let (billed, notices) = run(Partitioner::Java).unwrap();
    assert!(billed < ITEMS / 2 && notices[1].contains("`Partitioner::Librdkafka`"), "{billed} {notices:?}");
    assert_eq!(run(Partitioner::Librdkafka).unwrap().0, ITEMS);
}
