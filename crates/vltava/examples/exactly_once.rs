//! Exactly once, in async code: results and offsets are committed in one transaction, so a crash leaves both or neither.

use vltava::ErrorKind;
use vltava::client::{Consumer, Producer};
use vltava::prelude::*;

/// Bills orders up to that of `last`, or crashes just after writing the bill of `crash_at`.
async fn biller(config: &Config, last: &str, crash_at: &str) -> vltava::Result<()> {
    let config = config.clone().set("group.id", "biller").set("enable.auto.commit", false);
    let config = config.set("group.instance.id", "biller-1").set("transactional.id", "biller-1");
    let config = config.set("auto.offset.reset", "earliest").set("max.poll.records", 2);
    let (producer, mut consumer) = (Producer::connect(&config).await?, Consumer::connect(&config).await?);
    consumer.subscribe(&[&orders()]).await?;
    loop {
        let records = consumer.poll(SECOND).await?;
        for received in &records {
            let Record { key: customer, value: pairs, .. } = &received.record;
            producer.send(&bills(), (customer.clone(), 40 * pairs)).await?;
            if *customer == crash_at {
                return producer.flush().await;
            }
        }
        match async { producer.commit_with(consumer.progress().await?).await }.await {
            Ok(()) if records.iter().any(|received| received.record.key == last) => return consumer.close().await,
            Ok(()) => {}
            // The group is rebalancing. If instead another biller has taken over, the abort fails too.
            Err(error) if error.kind() == ErrorKind::Fenced => {
                producer.abort().await?;
                consumer.rewind();
            }
            Err(error) => return Err(error),
        }
    }
}

fn orders() -> Topic<Text, i64> {
    Topic::new("orders")
}

fn bills() -> Topic<Text, i64> {
    Topic::new("bills")
}

fn demonstrate() -> Result<Vec<String>, Box<dyn std::error::Error>> {
    let dir = tempfile::tempdir()?;
    let config = Config::new("example").set("bootstrap.servers", format!("embedded:{}", dir.path().display()));
    let config = config.set("isolation.level", "read_committed");
    let cluster = Cluster::connect(&config)?;
    cluster.create_topic(&orders(), 1)?;
    cluster.create_topic(&bills(), 1)?;
    cluster.send(&orders(), [("ada", 1), ("bo", 2), ("cy", 3), ("di", 4)].map(|(name, pairs)| (name.into(), pairs)))?;

    let executor = tokio::runtime::Builder::new_current_thread().build()?;
    executor.block_on(biller(&config, "di", "cy"))?;
    executor.block_on(biller(&config, "di", "nobody"))?;

    let bills = cluster.read(&bills())?.map(|bill| bill.map(|bill| format!("{} owes {}", bill.key, bill.value)));
    Ok(bills.collect::<vltava::Result<_>>()?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("{}", demonstrate()?.join("\n"));
    Ok(())
}

#[test]
fn a_crash_neither_loses_a_bill_nor_repeats_one() {
    assert_eq!(demonstrate().unwrap(), ["ada owes 40", "bo owes 80", "cy owes 120", "di owes 160"]);
}
