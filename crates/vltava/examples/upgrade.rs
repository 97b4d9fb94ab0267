//! Takes a shop's totals through a rename, a new type of value and more partitions, on a broker of its own.

use std::path::Path;

use vltava::Topology;
use vltava::prelude::*;

/// Each customer's spending in whole euros.
fn first() -> vltava::Result<Topology> {
    let builder = Builder::new();
    let euros = orders(&builder, 2).map_values(|cents| (cents / 100) as i32);
    euros.group_by_key().reduce("totals", |total, euros| *total += euros);
    builder.build()
}

/// The same in cents, in a store of the caller's choice.
fn second(store: Store<Text, i64>, partitions: u32) -> vltava::Result<Topology> {
    let builder = Builder::new();
    orders(&builder, partitions)
        .group_by_key()
        .reduce(store, |total, cents| *total += cents)
        .to(&Topic::new("spending"));
    builder.build()
}

fn orders(builder: &Builder, partitions: u32) -> Stream<Text, i64> {
    builder.stream(&Topic::new("orders")).repartition(Repartition::named("orders").partitions(partitions))
}

fn demonstrate(dir: &Path) -> vltava::Result<Vec<String>> {
    let config = Config::new("shop")
        .set("bootstrap.servers", format!("embedded:{}", dir.join("broker").display()))
        .set("state.dir", dir.join("state").display())
        .set("processing.guarantee", "exactly_once_v2");
    let (orders, spending) = (Topic::<Text, i64>::new("orders"), Topic::<Text, i64>::new("spending"));
    let (cluster, mut lines) = (Cluster::connect(&config)?, Vec::new());
    cluster.create_topic(&orders, 1)?;
    cluster.create_topic(&spending, 1)?;
    let serve = |topology: Topology, cents: i64| {
        cluster.send(&orders, ["ada", "bo"].map(|customer| (customer.into(), cents)))?;
        App::new(topology, config.clone())?.run_until_drained()
    };
    serve(first()?, 1200)?;

    // This is the call for CI. The application would refuse to start for the same reasons.
    let deployed = first()?.manifest().to_string();
    lines.extend(second(Store::new("spending"), 2)?.check_upgrade(&deployed).err().map(|error| error.to_string()));

    let store = Store::<Text, i32>::new("spending").renamed_from("totals").migrate(|euros| i64::from(euros) * 100);
    second(store.clone(), 2)?.check_upgrade(&deployed)?;
    serve(second(store.clone(), 2)?, 50)?;

    App::new(second(store.clone(), 6)?, config.clone())?.move_state()?;
    serve(second(store, 6)?, 5)?;

    let mut totals = cluster.read(&spending)?.collect::<vltava::Result<Vec<_>>>()?;
    totals.sort_by_key(|total| (total.value, total.key.clone()));
    lines.extend(totals.iter().map(|total| format!("{} has spent {} cents", total.key, total.value)));
    Ok(lines)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("{}", demonstrate(tempfile::tempdir()?.path())?.join("\n"));
    Ok(())
}

#[test]
fn the_totals_outlast_each_change() {
    let lines = demonstrate(tempfile::tempdir().unwrap().path()).unwrap();
    assert!(lines[0].contains(r#"renamed_from("totals")"#), "{}", lines[0]);
    let totals =
        ["ada has spent 1250 cents", "bo has spent 1250 cents", "ada has spent 1255 cents", "bo has spent 1255 cents"];
    assert_eq!(lines[1..], totals);
}
