//! Other people's clients and tools against the embedded broker and our applications.
//!
//! They need kcat, Java and Kafka's jars at `TEST_KAFKA_CLASSPATH`, so only `cargo xtask interop` runs them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod exactly_once;
mod partitioners;
#[allow(dead_code, unused_imports, reason = "the integration suite uses the rest")]
#[path = "../integration/support/mod.rs"]
mod support;

use std::io::{Seek, Write};
use std::process::Command;

use support::*;
use vltava_wire::messages::{FetchPartition, FetchRequest, FetchTopic};
use vltava_wire::records::{Batches, Compression};

const COMPRESSIONS: [Compression; 4] = [Compression::Gzip, Compression::Snappy, Compression::Lz4, Compression::Zstd];
const RECORDS: usize = 100;

/// How Java's snappy library begins a stream. librdkafka writes bare blocks.
const XERIAL_MARK: &[u8] = b"\x82SNAPPY";

/// Runs a program to its end, and gives what it printed.
fn run(command: &mut Command, input: &str) -> String {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
    let output = command.stdin(file).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn java() -> Command {
    let mut java = Command::new("java");
    java.arg("-cp").arg(std::env::var_os("TEST_KAFKA_CLASSPATH").expect("run this through `cargo xtask interop`"));
    java.args(["-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]);
    java
}

fn kafka_tool(rig: &Rig, class: &str) -> Command {
    let mut java = java();
    let is_kafka_3 = std::env::var("KAFKA_VERSION").is_ok_and(|version| version.starts_with("3."));
    let package = if is_kafka_3 && class == "ConsoleProducer" { "kafka.tools" } else { "org.apache.kafka.tools" };
    java.arg(format!("{package}.{class}")).args(["--bootstrap-server", &rig.bootstrap]);
    java
}

fn kcat(rig: &Rig) -> Command {
    let mut kcat = Command::new("kcat");
    kcat.args(["-b", &rig.bootstrap, "-K:"]);
    kcat
}

/// Lines of the form `key:value`, long enough to fill several of a compressor's blocks.
fn lines(compression: Compression) -> String {
    (0..RECORDS).map(|number| format!("{compression}-{number}:{}\n", "řeka ".repeat(2 * number))).collect()
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort();
    lines
}

/// Reads what `write` has written with each compression, and gives the body of a snappy batch.
fn read_from_peer(write: impl Fn(&Rig, &str, Compression)) -> Bytes {
    let (rig, mut snappy) = (Rig::embedded(), Bytes::new());
    for compression in COMPRESSIONS {
        let topic = rig.topic::<Text, Text>(&compression.to_string(), 1);
        write(&rig, topic.name(), compression);
        let read = rig.records(&topic).into_iter().map(|record| format!("{}:{}\n", record.key, record.value));
        assert_eq!(String::from_iter(read), lines(compression));
        let body = compressed_body(&rig, &topic, compression);
        snappy = if compression == Compression::Snappy { body } else { snappy };
    }
    snappy
}

/// The body of a batch that has this compression. A client that doubts the broker would silently use none.
fn compressed_body(rig: &Rig, topic: &Topic<Text, Text>, compression: Compression) -> Bytes {
    let topic_id = block_on(rig.client.topic(topic.name())).unwrap().id;
    let partitions = vec![FetchPartition { partition_max_bytes: i32::MAX, ..Default::default() }];
    let topics = vec![FetchTopic { name: topic.name().into(), topic_id, partitions }];
    let response =
        block_on(rig.client.send(&rig.bootstrap.as_str().into(), FetchRequest { topics, ..Default::default() }));
    let mut batches = Batches::new(response.unwrap().topics[0].partitions[0].records.join()).map(Result::unwrap);
    batches.find(|batch| batch.header().compression() == Ok(compression)).expect("no batch is compressed").body()
}

/// Writes with each compression, and compares what `read` makes of the topic, as a member of a group.
fn write_to_peer(read: impl Fn(&Rig, &str, &str) -> String) {
    let rig = Rig::embedded();
    let topic = rig.topic::<Text, Text>("t", 3);
    for compression in COMPRESSIONS {
        let (cluster, text) =
            (Cluster::connect(&rig.config().set("compression.type", compression)), lines(compression));
        let pairs = text.lines().filter_map(|line| line.split_once(':'));
        cluster.unwrap().send(&topic, pairs.map(|(key, value)| (key.into(), value.into()))).unwrap();
    }
    let count = (COMPRESSIONS.len() * RECORDS).to_string();
    assert_eq!(sorted(&read(&rig, topic.name(), &count)), sorted(&COMPRESSIONS.map(lines).concat()));
    assert_eq!(rig.committed(&topic), rig.ends(&topic));
}

#[test]
#[ignore = "needs Apache Kafka's jars"]
fn javas_console_producer_writes_what_we_read() {
    let snappy = read_from_peer(|rig, topic, compression| {
        let mut producer = kafka_tool(rig, "ConsoleProducer");
        producer.args(["--topic", topic, "--compression-codec", &compression.to_string(), "--batch-size", "1000000"]);
        run(producer.args(["--property", "parse.key=true", "--property", "key.separator=:"]), &lines(compression));
    });
    assert!(snappy.starts_with(XERIAL_MARK));
}

#[test]
#[ignore = "needs kcat"]
fn kcat_writes_what_we_read() {
    let snappy = read_from_peer(|rig, topic, compression| {
        let codec = format!("compression.codec={compression}");
        run(kcat(rig).args(["-P", "-t", topic, "-X", &codec, "-X", "enable.idempotence=true"]), &lines(compression));
    });
    assert!(!snappy.starts_with(XERIAL_MARK));
}

#[test]
#[ignore = "needs Apache Kafka's jars"]
fn javas_console_consumer_reads_what_we_write() {
    write_to_peer(|rig, topic, count| {
        let mut consumer = kafka_tool(rig, "consumer.ConsoleConsumer");
        consumer.args(["--topic", topic, "--group", &rig.id, "--from-beginning", "--max-messages", count]);
        let printed = run(consumer.args(["--property", "print.key=true", "--property", "key.separator=:"]), "");
        // Some releases also print notices about their options.
        printed.split_inclusive('\n').filter(|line| line.starts_with(char::is_lowercase)).collect()
    });
}

#[test]
#[ignore = "needs kcat"]
fn kcat_reads_what_we_write() {
    write_to_peer(|rig, topic, count| {
        run(kcat(rig).args(["-X", "auto.offset.reset=earliest", "-c", count, "-G", &rig.id, topic]), "")
    });
}

/// Stops an application three records short of its input's end, and has Kafka's tool describe its group.
fn assert_lag_is_shown(rig: &Rig) {
    let (input, operator) = (rig.topic::<Text, bool>("in", 1), Gate::default());
    let held = operator.clone();
    let slow = app(rig.config().set("client.id", "our-client"), |builder| {
        builder.stream(&input).filter(|_, &holds| holds).for_each(move |_, _| held.pass());
    });
    let _running = slow.start().unwrap();
    rig.send(&input, [("", false, 0); 2]);
    rig.await_committed(&input);
    rig.send(&input, [("", true, 0); 3]);

    let table =
        run(kafka_tool(rig, "consumer.group.ConsumerGroupCommand").args(["--describe", "--group", &rig.id]), "");
    operator.open();
    let row = Vec::from_iter(table.lines().find(|line| line.starts_with(&rig.id)).expect(&table).split_whitespace());
    assert_eq!((&row[1..6], row.last()), (&[input.name(), "0", "2", "5", "3"][..], Some(&"our-client")), "{table}");
}

#[test]
#[ignore = "needs Apache Kafka's jars"]
fn the_consumer_groups_tool_shows_our_lag_on_the_embedded_broker() {
    assert_lag_is_shown(&Rig::embedded());
}

#[test]
#[ignore = "needs Apache Kafka"]
fn the_consumer_groups_tool_shows_our_lag_on_apache_kafka() {
    std::env::var("TEST_KAFKA_BOOTSTRAP").expect("run this through `cargo xtask interop`");
    assert_lag_is_shown(&Rig::new());
}
