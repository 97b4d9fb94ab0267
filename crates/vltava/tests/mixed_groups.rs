//! Our consumer and Java's in one group, with each assignor and with either as the leader.
//!
//! They need Java and Kafka's jars at `TEST_KAFKA_CLASSPATH`, so only `cargo xtask interop` runs them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[allow(dead_code, unused_imports, reason = "the integration suite uses the rest")]
#[path = "integration/support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader};
use std::process::{self, Command, Stdio};
use std::sync::mpsc;

use support::*;
use vltava::client::{Admin, Consumer, Wait};

const PARTITIONS: i32 = 4;

/// Java's console consumer. Dropping it kills it.
struct Java {
    process: process::Child,
    values: mpsc::Receiver<String>,
}

impl Java {
    fn join(rig: &Rig, topic: &str, strategy: &str) -> Self {
        let mut java = Command::new("java");
        java.arg("-cp").arg(std::env::var_os("TEST_KAFKA_CLASSPATH").expect("run this through `cargo xtask interop`"));
        java.args(["-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]);
        java.args(["org.apache.kafka.tools.consumer.ConsoleConsumer", "--bootstrap-server", &rig.bootstrap]);
        java.args(["--topic", topic, "--group", &rig.id, "--from-beginning"]);
        for setting in [
            &format!("partition.assignment.strategy={strategy}"),
            "heartbeat.interval.ms=100",
            "group.protocol=classic",
        ] {
            java.args(["--consumer-property", setting]);
        }
        let mut process = java.stdout(Stdio::piped()).spawn().unwrap();
        let (lines, (sender, values)) = (BufReader::new(process.stdout.take().unwrap()).lines(), mpsc::channel());
        // Some releases also print notices about their options.
        let mut lines = lines.map_while(Result::ok).filter(|line| line.starts_with("round"));
        std::thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        Self { process, values }
    }
}

impl Drop for Java {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

/// Whoever joins first leads. Each record must be read once, as partitions pass from one side to the other and back.
fn share(class: &str, name: &str, we_lead: bool) {
    let (rig, strategy) = (Rig::new(), format!("org.apache.kafka.clients.consumer.{class}"));
    let config = rig.config().set("group.id", &rig.id).set("auto.offset.reset", "earliest");
    let (topic, admin) = (rig.topic::<Text, Text>("t", PARTITIONS as u32), Admin::connect(&config).wait().unwrap());
    let (mut ours, mut java) = (None, None);
    let join = || {
        let mut consumer =
            Consumer::connect(&config.clone().set("partition.assignment.strategy", &strategy)).wait().unwrap();
        consumer.subscribe(&[&topic]).wait().unwrap();
        consumer
    };
    // Waits for the members to have these shares, and says how many of a round of records each side then reads.
    let round = |round: u8, ours: &mut Option<Consumer<Text, Text>>, java: &Option<Java>, shares: &[usize]| {
        let (mut we_read, mut java_read) = (Vec::new(), Vec::new());
        let mut read = || {
            let received = ours.iter_mut().flat_map(|ours| ours.poll(10 * MILLISECOND).wait().unwrap());
            we_read.extend(received.map(|received| received.record.value.to_string()));
            java_read.extend(java.iter().flat_map(|java| java.values.try_iter()));
            we_read.len() + java_read.len()
        };
        eventually(|| {
            assert_eq!(read(), 0, "a record was read twice");
            admin.describe_group(&rig.id).wait().unwrap().is_some_and(|group| {
                let sizes = group.members.iter().map(|member| member.partitions.len());
                group.state == "Stable" && group.assignor == name && sizes.eq(shares.iter().copied())
            })
        });
        let words = Vec::from_iter((0..PARTITIONS).map(|partition| format!("round{round}-{partition}")));
        for (partition, word) in (0..).zip(&words) {
            produce(&rig.client, &TopicPartition::new(topic.name(), partition), [batch(word)]).unwrap();
        }
        eventually(|| read() >= words.len());
        let mut all = [&we_read[..], &java_read].concat();
        all.sort();
        assert_eq!(all, words);
        (we_read.len(), java_read.len())
    };

    if we_lead {
        ours = Some(join());
    } else {
        java = Some(Java::join(&rig, topic.name(), &strategy));
    }
    assert_eq!(round(1, &mut ours, &java, &[4]), if we_lead { (4, 0) } else { (0, 4) });
    ours.get_or_insert_with(join);
    java.get_or_insert_with(|| Java::join(&rig, topic.name(), &strategy));
    assert_eq!(round(2, &mut ours, &java, &[2, 2]), (2, 2));
    ours.take().unwrap().close().wait().unwrap();
    assert_eq!(round(3, &mut ours, &java, &[4]), (0, 4));
}

#[test]
#[ignore = "needs Apache Kafka's jars"]
fn range() {
    for we_lead in [true, false] {
        share("RangeAssignor", "range", we_lead);
    }
}

#[test]
#[ignore = "needs Apache Kafka's jars"]
fn round_robin() {
    for we_lead in [true, false] {
        share("RoundRobinAssignor", "roundrobin", we_lead);
    }
}

#[test]
#[ignore = "needs Apache Kafka's jars"]
fn cooperative_sticky() {
    for we_lead in [true, false] {
        share("CooperativeStickyAssignor", "cooperative-sticky", we_lead);
    }
}
