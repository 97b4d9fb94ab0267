//! Topics that other clients have written.

use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{NoticeKind, Result};

use crate::support::{noticed, spread};

const KEYS: usize = 40;
const SIZES: [(&str, u32); 3] = [("orders", 5), ("prices", 5), ("out", 5)];

fn topic(name: &str, partitioner: Partitioner) -> Topic<String, i32> {
    Topic::new(name).partitioned_by(partitioner)
}

fn send(driver: &mut TestDriver, topic: &Topic<String, i32>) -> Result<()> {
    (0..KEYS).try_for_each(|key| driver.pipe(topic, format!("item-{key}"), 1).map(drop))
}

type Prepare = fn(Stream<String, i32>) -> Stream<String, i32>;

/// How many of Java's orders find the prices that `actual` has placed.
fn priced(actual: Partitioner, declared: Partitioner, prepare: Prepare) -> Result<(usize, TestDriver)> {
    let (orders, out) = (Topic::new("orders"), Topic::new("out"));
    let mut driver = spread(SIZES, |builder| {
        let prices = builder.table(&topic("prices", declared), "prices");
        prepare(builder.stream(&orders)).join("priced", &prices, |a, b| a * b).to(&out);
    })?;
    send(&mut driver, &topic("prices", actual))?;
    send(&mut driver, &orders)?;
    Ok((driver.read(&out)?.len(), driver))
}

#[test]
fn another_clients_hash_is_named_and_declaring_it_cures_the_misses() -> Result<()> {
    for &actual in &Partitioner::ALL[1..] {
        let (found, driver) = priced(actual, Partitioner::Java, |orders| orders)?;
        assert!(found < KEYS / 2, "{found}");
        let [notice] = &driver.notices()[..] else { panic!("{:?}", driver.notices()) };
        assert_eq!((notice.kind(), notice.topic()), (NoticeKind::MisplacedKeys, "prices"));
        let remedy = format!("where `Partitioner::{actual:?}` does, so declare that with `Topic::partitioned_by`");
        assert!(notice.to_string().ends_with(&remedy), "{notice}");

        let (found, driver) = priced(actual, actual, |orders| orders)?;
        assert_eq!((found, noticed(&driver)), (KEYS, vec!["test-priced-left-aligned-repartition".into()]));
    }
    Ok(())
}

#[test]
fn a_stream_that_is_repartitioned_anyway_takes_the_tables_hash() -> Result<()> {
    let (found, driver) = priced(Partitioner::Sarama, Partitioner::Sarama, |orders| orders.map(|k, v| (k, v)))?;
    assert_eq!((found, driver.notices()), (KEYS, vec![]));
    Ok(())
}

#[test]
fn another_hash_is_refused_for_a_store_that_has_rows_unless_it_has_one_partition() -> Result<()> {
    let counting = |partitioner| {
        move |builder: &Builder| {
            let counts = builder.stream(&Topic::<i32, i32>::new("in")).group_by(|key, _| -key).count("counts");
            counts.join(builder.table(&Topic::<i32, i32>::new("table").partitioned_by(partitioner), "rows"), |_, _| ());
        }
    };
    for partitions in [1, 2] {
        let mut driver = spread([("table", partitions)], counting(Partitioner::Java))?;
        driver.pipe(&Topic::<i32, i32>::new("in"), 1, 1)?;
        assert_eq!(driver.upgrade(counting(Partitioner::Sarama)).is_ok(), partitions == 1);
    }
    Ok(())
}

#[test]
fn a_join_by_foreign_key_finds_rows_by_the_declared_hash() -> Result<()> {
    let (orders, prices, out) = (Topic::new("orders"), topic("prices", Partitioner::Librdkafka), Topic::new("out"));
    let mut driver = spread(SIZES, |builder| {
        let (orders, prices) = (builder.table(&orders, "orders"), builder.table(&prices, "prices"));
        orders.join_by_foreign_key("priced", prices, |item: &String, _| Some(item.clone()), |a, b| a * b).to(&out);
    })?;
    send(&mut driver, &prices)?;
    send(&mut driver, &orders)?;
    assert_eq!(driver.read_values::<_, i32>(&out)?, [1; KEYS]);
    Ok(())
}

#[test]
fn producers_that_disagree_are_reported_only_where_keys_matter() -> Result<()> {
    let preparations: [(Prepare, usize); 2] = [(|orders| orders, 1), (|orders| orders.repartition("sorted"), 0)];
    for (prepare, expected) in preparations {
        let mut driver = spread([("orders", 5)], |builder| {
            drop(prepare(builder.stream(&Topic::new("orders"))).group_by_key().count("counts"));
        })?;
        send(&mut driver, &topic("orders", Partitioner::Java))?;
        assert_eq!(driver.notices(), []);
        send(&mut driver, &topic("orders", Partitioner::Librdkafka))?;
        assert_eq!(driver.notices().len(), expected);
        assert!(driver.notices().iter().all(|notice| notice.to_string().contains("its producers disagree")));
    }
    Ok(())
}

#[test]
fn a_sink_places_keys_by_its_topics_hash_and_a_window_by_its_key() -> Result<()> {
    let windows = Topic::<Windowed<String>, i64>::new("windows");
    for (written, read, expected) in
        [(Partitioner::Sarama, Partitioner::Sarama, 0), (Partitioner::Sarama, Partitioner::Java, 1)]
    {
        let mut driver = spread([("orders", 1), ("windows", 5)], |builder| {
            let orders = builder.stream(&Topic::<String, i32>::new("orders")).group_by_key();
            orders.windowed_by(Tumbling::of(SECOND)).count("counts").to(&windows.clone().partitioned_by(written));
            drop(builder.table(&windows.clone().partitioned_by(read), "copy"));
        })?;
        send(&mut driver, &Topic::new("orders"))?;
        assert_eq!(driver.notices().len(), expected);
    }
    Ok(())
}
