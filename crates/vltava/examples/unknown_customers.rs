//! Joins orders with customers, keeps the orders that have none, and asks the join what happened.
//!
//! The customers were exported after the orders were placed, so their timestamps are later. By the order of timestamps,
//! every order would be looked up in an empty table.

use vltava::prelude::*;
use vltava::testing::TestDriver;

/// The join's report, and the orders to be looked into.
fn ship() -> vltava::Result<(String, Vec<(Text, i64)>)> {
    let customers = Topic::<Text, Text>::new("customers"); // customer -> address
    let [orders, strays] = ["orders", "stray-orders"].map(Topic::<Text, i64>::new); // customer -> order
    let mut driver = TestDriver::of(|builder| {
        let addresses = builder.table(&customers, "customers");
        let (parcels, unmatched) =
            builder
                .stream(&orders)
                .join_with_unmatched("shipping", addresses.when_loaded(), |order, address| (*order, address.clone()));
        parcels.to(&Topic::new("parcels"));
        unmatched.map_values(|(order, _reason)| order).to(&strays);
    })?;
    for (customer, order) in [("ada", 1), ("Ada", 2), ("bob", 3)] {
        driver.enqueue(&orders, Record::new(customer.into(), order, 1000))?;
    }
    for (customer, address) in [("ada", "Praha"), ("bob", "Brno")] {
        driver.enqueue(&customers, Record::new(customer.into(), address.into(), 9000))?;
    }
    Ok((driver.commit()?.join("shipping")?.to_string(), driver.read_pairs(&strays)?))
}

fn main() -> vltava::Result<()> {
    ship().map(|(report, strays)| println!("{report}\nTo look into: {strays:?}"))
}

#[test]
fn only_the_misspelt_customer_is_missed() {
    let (report, strays) = ship().unwrap();
    assert!(report.starts_with("join `shipping`: 2 matched, 1 missed (no row)\n  no row: key \"Ada\""), "{report}");
    assert_eq!(strays, [("Ada".into(), 2)]);
}
