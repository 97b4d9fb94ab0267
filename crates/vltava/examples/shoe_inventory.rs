//! Keeps a shoe shop's stock from its shipments, sales and returns: streams become a table, and the table a stream.

use vltava::prelude::*;
use vltava::testing::TestDriver;

/// A number of pairs, by model.
fn pairs(name: &str) -> Topic<Text, i64> {
    Topic::new(name)
}

fn inventory(builder: &Builder) {
    let sales = builder.stream(&pairs("sales")).map_values(|sold| -sold);
    let changes = builder.stream(&pairs("shipments")).merge(sales).merge(builder.stream(&pairs("returns")));

    let stock = changes.group_by_key().reduce("stock", |stock, change| *stock += change);
    stock.clone().to(&pairs("stock"));

    // A table's stream has `None` for a deleted row.
    let running_low = stock.to_stream().filter_map_values(|stock| stock.filter(|&left| left < 3));
    running_low.to(&pairs("reorders"));
}

fn demonstrate() -> vltava::Result<Vec<String>> {
    let (mut driver, mut lines) = (TestDriver::of(inventory)?, Vec::new());
    for (topic, model, count) in [
        ("shipments", "boots", 10),
        ("shipments", "sandals", 5),
        ("sales", "boots", 8),
        ("returns", "boots", 1),
        ("sales", "sandals", 1),
    ] {
        driver.pipe(&pairs(topic), model, count)?;
        for (model, stock) in driver.read_pairs(&pairs("stock"))? {
            lines.push(format!("{topic} of {count} leave {stock} {model}"));
        }
        for (model, _) in driver.read_pairs(&pairs("reorders"))? {
            lines.push(format!("  reorder {model}"));
        }
    }
    Ok(lines)
}

fn main() -> vltava::Result<()> {
    println!("{}", demonstrate()?.join("\n"));
    Ok(())
}

#[test]
fn stock_follows_all_three_topics_and_a_low_one_is_reordered() {
    let expected = [
        "shipments of 10 leave 10 boots",
        "shipments of 5 leave 5 sandals",
        "sales of 8 leave 2 boots",
        "  reorder boots",
        "returns of 1 leave 3 boots",
        "sales of 1 leave 4 sandals",
    ];
    assert_eq!(demonstrate().unwrap(), expected);
}
