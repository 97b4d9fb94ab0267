//! Takes over from a Java application that gave nothing a name, and ran with `topology.optimization=all`:
//!
//! ```java
//! KTable<String, Long> prices = builder.table("prices");
//! builder.stream("orders").join(prices, (count, price) -> count * price).groupByKey().reduce(Long::sum).toStream().to("sales");
//! ```
//!
//! So that it runs without Java, the first half is played by a topology that leaves the same topics and offsets.

use vltava::prelude::*;
use vltava::testing::TestDriver;

/// As Java's `describe()` shows it.
const JAVAS_STORE: &str = "KSTREAM-REDUCE-STATE-STORE-0000000005";

fn topics() -> [Topic<Text, i64>; 3] {
    ["prices", "orders", "sales"].map(Topic::new)
}

fn shop(prices: Store<Text, i64>, sales: Store<Text, i64>) -> impl FnOnce(&Builder) {
    |builder| {
        let [price_list, orders, output] = topics();
        let amounts =
            builder.stream(&orders).join("priced", &builder.table(&price_list, prices), |count, price| count * price);
        amounts.group_by_key().reduce(sales, |sum, amount| *sum += amount).to(&output);
    }
}

/// Why a plain port is refused, and the totals from before and after the switch.
fn take_over() -> vltava::Result<(String, Vec<i64>)> {
    let [prices, orders, sales] = topics();
    let mut driver = TestDriver::of(shop(Store::new("prices").unlogged(), Store::new(JAVAS_STORE)))?;
    driver.pipe(&prices, "tea", 30)?.pipe(&orders, "tea", 2)?;

    let refusal = driver.upgrade(shop(Store::new("prices"), Store::new("sales"))).err();
    driver.upgrade(shop(Store::new("prices").reuses_source(), Store::new("sales").renamed_from(JAVAS_STORE)))?;
    driver.pipe(&orders, "tea", 1)?;
    Ok((refusal.map(|error| error.to_string()).unwrap_or_default(), driver.read_values(&sales)?))
}

fn main() -> vltava::Result<()> {
    take_over().map(|(refusal, totals)| {
        println!("A plain port is refused:\n{refusal}\n\nWith Java's state, the totals go on: {totals:?}")
    })
}

#[test]
fn the_totals_go_on_from_javas_with_the_prices_that_it_had_read() {
    let (refusal, totals) = take_over().unwrap();
    assert!(refusal.contains(JAVAS_STORE) && refusal.contains("store `prices` is new"), "{refusal}");
    assert_eq!(totals, [60, 90]);
}
