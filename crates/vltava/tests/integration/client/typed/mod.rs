//! The typed clients of `vltava::client`.

mod admin;
mod consumer;
mod groups;
mod producer;
mod transactions;

use vltava::client::*;

use crate::support::*;

type Words = Topic<Text, Text>;

/// Nothing of an application's, and quick to react.
fn config(rig: &Rig) -> Config {
    Config::default().set("bootstrap.servers", &rig.bootstrap).set("retry.backoff.ms", 10)
}

fn in_group(rig: &Rig) -> Config {
    config(rig).set("group.id", &rig.id).set("auto.offset.reset", "earliest").set("heartbeat.interval.ms", 100)
}

fn through(proxy: &Proxy, config: Config) -> Config {
    config.set("bootstrap.servers", &proxy.address)
}

fn producer(config: &Config) -> Producer {
    Producer::connect(config).wait().unwrap()
}

fn word(word: &str) -> Outgoing<Text, Text> {
    Outgoing::new(word.into(), word.into())
}

fn send(producer: &Producer, topic: &Words, text: &str) -> Delivery {
    producer.send(topic, word(text)).wait().unwrap()
}

fn write(rig: &Rig, topic: &Words, partition: i32, words: &str) {
    produce(&rig.client, &TopicPartition::new(topic.name(), partition), [batch(words)]).unwrap();
}

fn values(rig: &Rig, topic: &Words) -> Vec<Text> {
    rig.records(topic).into_iter().map(|record| record.value).collect()
}

fn assigned(config: &Config, topic: &Words) -> Consumer<Text, Text> {
    let mut consumer = Consumer::connect(config).wait().unwrap();
    consumer.assign_all(topic).wait().unwrap();
    consumer
}

fn subscribed(config: &Config, topic: &Words) -> Consumer<Text, Text> {
    let mut consumer = Consumer::connect(config).wait().unwrap();
    consumer.subscribe(&[topic]).wait().unwrap();
    consumer
}

fn poll(consumer: &mut Consumer<Text, Text>) -> Vec<Text> {
    consumer.poll(10 * MILLISECOND).wait().unwrap().into_iter().map(|received| received.record.value).collect()
}

/// Polls until at least `count` values have come.
#[track_caller]
fn take(consumer: &mut Consumer<Text, Text>, count: usize) -> Vec<Text> {
    let mut values = Vec::new();
    eventually(|| {
        values.extend(poll(consumer));
        values.len() >= count
    });
    values
}

#[test]
fn settings_are_checked_and_one_config_serves_every_client() {
    let rig = Rig::new();
    let shared = rig.config().set("acks", 1).set("group.id", "g").set("consumer.fetch.min.bytes", 2);
    Producer::connect(&shared).wait().unwrap();
    Consumer::<Text, Text>::connect(&shared).wait().unwrap();
    Admin::connect(&shared).wait().unwrap();

    let refused = |config: Config, phrases| assert_fails(Producer::connect(&config).wait(), ErrorKind::Config, phrases);
    refused(config(&rig).set("lingre.ms", 1), &["did you mean `linger.ms`"]);
    refused(config(&rig).set("acks", 2), &["`acks`", "one of all"]);
    refused(config(&rig).set("acks", 1).set("enable.idempotence", true), &["needs `acks=all`"]);
    refused(config(&rig).set("acks", 0).set("transactional.id", "t"), &["`transactional.id` needs"]);
    let sticky = in_group(&rig).set("partition.assignment.strategy", "sticky");
    assert_fails(Consumer::<Text, Text>::connect(&sticky).wait(), ErrorKind::Config, &["`cooperative-sticky`"]);
}

#[test]
fn the_clients_run_as_tasks_of_another_executor() {
    let rig = Rig::new();
    let (config, topic) = (in_group(&rig), rig.named::<Text, Text>("t"));
    let work = async move {
        Admin::connect(&config).await?.create_topic(&NewTopic::new(topic.name(), 1)).await?;
        let producer = Producer::connect(&config).await?;
        producer.send(&topic, ("key".into(), "value".into())).await?.await?;
        let mut consumer = Consumer::connect(&config).await?;
        consumer.subscribe(&[&topic]).await?;
        let received = consumer.poll(Duration::MAX).await?;
        consumer.commit().await?;
        consumer.close().await.map(|()| received)
    };
    let executor = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(executor.block_on(executor.spawn(work)).unwrap().unwrap()[0].record.value, "value");
}
