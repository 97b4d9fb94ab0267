//! Describes a topology with three repartitions, and the same work with one.

use vltava::prelude::*;

/// A customer's order: the shop, and the day.
type Orders = Stream<Text, (Text, i32)>;

fn wasteful(orders: Orders) {
    let by_shop = orders.clone().map(|_, (shop, day)| (shop, day)).named("by-shop");
    by_shop.clone().group_by_key().count("orders").to(&Topic::new("orders-by-shop"));
    by_shop.to_table("last-day").to(&Topic::new("last-day-by-shop"));

    let by_day = orders.select_key(|customer, &(_, day)| (customer.clone(), day)).named("by-day");
    by_day.group_by_key().count("daily").to(&Topic::new("daily-orders"));
}

fn thrifty(orders: Orders) {
    // Both clones read one topic.
    let by_shop = orders.clone().map(|_, (shop, day)| (shop, day)).named("by-shop").repartition("shops");
    by_shop.clone().group_by_key().count("orders").to(&Topic::new("orders-by-shop"));
    by_shop.to_table("last-day").to(&Topic::new("last-day-by-shop"));

    // All of a customer's days are in that customer's partition already.
    let by_day = orders.select_key(|customer, &(_, day)| (customer.clone(), day)).keeps_partition();
    by_day.group_by_key().count("daily").to(&Topic::new("daily-orders"));
}

fn describe(define: fn(Orders)) -> vltava::Result<String> {
    let builder = Builder::new();
    define(builder.stream(&Topic::new("orders")));
    Ok(builder.build()?.describe().to_string())
}

fn main() -> vltava::Result<()> {
    println!("Before:\n{}\nAfter:\n{}", describe(wasteful)?, describe(thrifty)?);
    Ok(())
}

#[test]
fn three_repartitions_become_one() {
    let counts = [wasteful, thrifty].map(|define| describe(define).unwrap().matches("\nRepartition ").count());
    assert_eq!(counts, [3, 1]);
}
