//! One test's share of a broker. In every name and argument, `@` stands for an id that no other test has.

use std::collections::BTreeMap;
use std::process::Command;

use tempfile::TempDir;
pub(super) use vltava::client::{Offsets, Place};
pub(super) use vltava::prelude::*;

pub(super) use crate::support::*;

pub(super) struct Rig {
    pub(super) id: String,
    pub(super) admin: Admin,
    pub(super) dir: TempDir,
    brokers: String,
    _dev: Option<Dev>,
}

impl Rig {
    /// On the Apache Kafka that `TEST_KAFKA_BOOTSTRAP` names, or else on a `vltava dev`.
    pub(super) fn new() -> Self {
        let (mut dev, dir) = (None, tempfile::Builder::new().prefix("shop").rand_bytes(10).tempdir().unwrap());
        let brokers =
            std::env::var("TEST_KAFKA_BOOTSTRAP").unwrap_or_else(|_| dev.insert(Dev::start()).brokers.clone());
        let admin = Admin::connect(&Config::default().set("bootstrap.servers", &brokers)).wait().unwrap();
        Self { id: dir.path().file_name().unwrap().to_str().unwrap().into(), admin, dir, brokers, _dev: dev }
    }

    pub(super) fn name(&self, name: &str) -> String {
        name.replace('@', &self.id)
    }

    pub(super) fn topic<K: Codable, V: Codable>(&self, name: &str) -> Topic<K, V> {
        Topic::new(self.name(name))
    }

    pub(super) fn command(&self, arguments: &str) -> Command {
        let mut command = vltava(&format!("{} -b {}", self.name(arguments), self.brokers));
        command.current_dir(&self.dir);
        command
    }

    /// In what it has printed, `@` stands for the id again.
    pub(super) fn run(&self, arguments: &str) -> Outcome {
        let Outcome { code, stdout, stderr } = run(&mut self.command(arguments), "");
        Outcome { code, stdout: stdout.replace(&self.id, "@"), stderr: stderr.replace(&self.id, "@") }
    }

    pub(super) fn create(&self, topics: &[&str], partitions: u32) {
        for topic in topics {
            self.run(&format!("topics create {topic} --partitions {partitions} --set retention.ms=-1")).ok();
        }
    }

    /// Each of this test's topics, with the id that tells it from a namesake.
    pub(super) fn topics(&self) -> BTreeMap<String, Option<u128>> {
        let own = self.admin.topics().wait().unwrap().into_iter().filter(|topic| topic.contains(&self.id));
        own.map(|topic| (topic.replace(&self.id, "@"), self.admin.topic_id(&topic).wait().unwrap())).collect()
    }

    pub(super) fn committed(&self, group: &str) -> Offsets {
        let offsets = self.admin.group_offsets(&self.name(group)).wait().unwrap();
        offsets.into_iter().map(|(at, offset)| (at, offset.committed)).collect()
    }

    /// Commits the ends of these topics, as an application would that is not Vltava's.
    pub(super) fn commit_ends(&self, group: &str, topics: &[&str]) {
        let ends = topics.iter().flat_map(|topic| self.admin.offsets(&self.name(topic), Place::End).wait().unwrap());
        self.admin.set_group_offsets(&self.name(group), &ends.collect()).wait().unwrap();
    }

    pub(super) fn client_config(&self) -> Config {
        Config::default().set("bootstrap.servers", &self.brokers).set("isolation.level", "read_committed")
    }

    /// An application keeps its state directory from one run to the next.
    pub(super) fn config(&self, application: &str) -> Config {
        (self.client_config().set("application.id", self.name(application)))
            .set("state.dir", self.dir.path().join("state").display())
            .set("commit.interval.ms", 100)
    }

    pub(super) fn app(&self, config: Config, define: impl FnOnce(&Self, &Builder)) -> App {
        let builder = Builder::new();
        define(self, &builder);
        App::new(builder.build().unwrap(), config).unwrap()
    }

    pub(super) fn drain(&self, application: &str, define: impl FnOnce(&Self, &Builder)) -> vltava::Result<()> {
        self.app(self.config(application), define).run_until_drained()
    }

    pub(super) fn cluster(&self) -> Cluster {
        Cluster::connect(&self.config("@")).unwrap()
    }

    /// Writes each word as a key and a value, a second after the one before it, from `first_second` on.
    pub(super) fn write(&self, topic: &str, first_second: i64, words: &str) {
        let record = |(second, word): (i64, &str)| Record::<Text, Text>::new(word.into(), word.into(), second * 1000);
        self.cluster().send_records(&self.topic(topic), (first_second..).zip(words.split(' ')).map(record)).unwrap();
    }

    pub(super) fn read<V: Codable>(&self, topic: &str) -> Vec<Record<Text, V>> {
        self.cluster().read(&self.topic(topic)).unwrap().map(Result::unwrap).collect()
    }

    /// Each key's last count since this was last called, as `a=1 b=2`.
    pub(super) fn take_counts(&self, topic: &str) -> String {
        let latest = BTreeMap::from_iter(self.read::<i64>(topic).into_iter().map(|it| (it.key, it.value)));
        self.admin.delete_records(&self.admin.offsets(&self.name(topic), Place::End).wait().unwrap()).wait().unwrap();
        Vec::from_iter(latest.iter().map(|(key, count)| format!("{key}={count}"))).join(" ")
    }
}

/// Counts the words of `@-in` into `@-out`, by way of a repartition.
pub(super) fn counting(store: &str) -> impl FnOnce(&Rig, &Builder) {
    move |rig, builder| {
        let words = builder.stream(&rig.topic::<Text, Text>("@-in"));
        words.group_by(|_, word| word.clone()).count(store).to(&rig.topic("@-out"));
    }
}

/// One field of each object in an array.
pub(super) fn column(objects: &Value, field: &str) -> Value {
    objects.as_array().unwrap().iter().map(|object| object[field].clone()).collect()
}
