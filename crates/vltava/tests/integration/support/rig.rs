//! One test's share of a broker: an application id, topics named after it, and a directory.

use std::fmt::Debug;
use std::path::PathBuf;

use tempfile::TempDir;
use vltava_broker::{Broker, Options};
use vltava_client::{Client, ClientOptions, Group, Isolation, NewTopic, OffsetQuery};
use vltava_host::Host;

use super::*;

pub(crate) struct Rig {
    /// The application's id, and so the group's.
    pub(crate) id: String,
    pub(crate) bootstrap: String,
    pub(crate) client: Client,
    pub(crate) cluster: Cluster,
    group: Group,
    _broker: Option<Broker>,
    dir: TempDir,
    _watchdog: Watchdog,
}

impl Rig {
    /// On the Apache Kafka that `TEST_KAFKA_BOOTSTRAP` names, or else on an embedded broker.
    pub(crate) fn new() -> Self {
        Self::on(std::env::var("TEST_KAFKA_BOOTSTRAP").ok())
    }

    /// On an embedded broker, whatever the environment says.
    pub(crate) fn embedded() -> Self {
        Self::on(None)
    }

    fn on(kafka: Option<String>) -> Self {
        let _ = tracing_subscriber::fmt().with_test_writer().try_init();
        let (watchdog, dir) = (Watchdog::start(), TempDir::new().unwrap());
        let mut broker = None;
        let bootstrap = kafka.unwrap_or_else(|| {
            let options = Options::new(dir.path().join("broker")).cleanup_interval(Duration::from_millis(200));
            broker.insert(Broker::start(options).unwrap()).address().into()
        });
        let (id, client) = (format!("test-{:016x}", fastrand::u64(..)), connect(&bootstrap));
        let config = Config::new(&id).set("bootstrap.servers", &bootstrap).set("isolation.level", "read_committed");
        let cluster = Cluster::connect(&config).unwrap();
        let group = Group::new(&client, &id);
        Self { id, bootstrap, client, cluster, group, _broker: broker, dir, _watchdog: watchdog }
    }

    /// A place in the test's own directory. The state directory is `state`.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn wipe_state(&self) {
        if self.path("state").exists() {
            std::fs::remove_dir_all(self.path("state")).unwrap();
        }
    }

    /// Settings under which an application reacts quickly.
    pub(crate) fn config(&self) -> Config {
        self.settings().iter().fold(Config::default(), |config, (key, value)| config.set(key, value))
    }

    pub(super) fn settings(&self) -> [(&'static str, String); 7] {
        [
            ("application.id", self.id.clone()),
            ("bootstrap.servers", self.bootstrap.clone()),
            ("state.dir", self.path("state").display().to_string()),
            ("commit.interval.ms", "50".into()),
            ("linger.ms", "10".into()),
            ("heartbeat.interval.ms", "100".into()),
            ("retry.backoff.ms", "10".into()),
        ]
    }

    /// The topic `ID-suffix`, whether or not it exists. Internal topics have such names too.
    pub(crate) fn named<K: Codable, V: Codable>(&self, suffix: &str) -> Topic<K, V> {
        Topic::new(format!("{}-{suffix}", self.id))
    }

    /// Creates a topic that keeps its records however old their timestamps are.
    pub(crate) fn topic<K: Codable, V: Codable>(&self, suffix: &str, partitions: u32) -> Topic<K, V> {
        self.topic_with(suffix, partitions, &[("retention.ms", "-1")])
    }

    /// Creates a topic, and waits until its partitions have leaders.
    pub(crate) fn topic_with<K: Codable, V: Codable>(
        &self,
        suffix: &str,
        partitions: u32,
        settings: &[(&str, &str)],
    ) -> Topic<K, V> {
        let topic = self.named(suffix);
        let new = NewTopic::new(topic.name(), partitions);
        block_on(self.client.create_topic(&settings.iter().fold(new, |new, &(key, value)| new.set(key, value))))
            .unwrap();
        self.ends(&topic);
        topic
    }

    pub(crate) fn delete<K: 'static, V: 'static>(&self, topic: &Topic<K, V>) {
        block_on(self.client.delete_topic(topic.name())).unwrap();
    }

    /// Leaves the application as Java's would be, with nothing on record of its state.
    pub(crate) fn forget_manifest(&self) {
        self.delete(&self.named::<(), ()>("vltava-manifest"));
    }

    /// Whether the topic `ID-suffix` exists.
    pub(crate) fn has_topic(&self, suffix: &str) -> bool {
        !block_on(self.client.topics(&[self.named::<(), ()>(suffix).name()])).unwrap().is_empty()
    }

    /// Gives a topic this many partitions, and waits until they have leaders.
    pub(crate) fn grow<K: 'static, V: 'static>(&self, topic: &Topic<K, V>, partitions: u32) {
        block_on(self.client.create_partitions(topic.name(), partitions)).unwrap();
        eventually(|| self.ends(topic).len() == partitions as usize);
    }

    /// Deletes the records of the first partition that lie below `offset`.
    pub(crate) fn trim<K: 'static, V: 'static>(&self, topic: &Topic<K, V>, offset: i64) {
        block_on(self.client.delete_records(&[(first_partition(topic), offset)].into())).unwrap();
    }

    /// Writes keys, values and timestamps.
    pub(crate) fn send<K: 'static, V: 'static>(
        &self,
        topic: &Topic<K, V>,
        records: impl IntoIterator<Item = (impl Into<K>, impl Into<V>, i64)>,
    ) {
        let records = records.into_iter().map(|(key, value, time)| Record::new(key.into(), value.into(), time));
        self.cluster.send_records(topic, records).unwrap();
    }

    pub(crate) fn records<K: 'static, V: 'static>(&self, topic: &Topic<K, V>) -> Vec<Record<K, V>> {
        self.cluster.read(topic).unwrap().map(Result::unwrap).collect()
    }

    /// Each record as `key=value@timestamp`, one partition after another.
    pub(crate) fn read<K: Debug + 'static, V: Debug + 'static>(&self, topic: &Topic<K, V>) -> Vec<String> {
        let show = |Record { key, value, timestamp, .. }| format!("{key:?}={value:?}@{timestamp}").replace('"', "");
        self.records(topic).into_iter().map(show).collect()
    }

    /// Each key's last value, unless that is a tombstone.
    pub(crate) fn table<K: Ord + 'static, V: 'static>(&self, topic: &Topic<K, Option<V>>) -> BTreeMap<K, V> {
        let latest: BTreeMap<_, _> = self.records(topic).into_iter().map(|record| (record.key, record.value)).collect();
        latest.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    /// Where each partition starts.
    pub(crate) fn starts<K: 'static, V: 'static>(&self, topic: &Topic<K, V>) -> Vec<i64> {
        self.offsets(topic, OffsetQuery::Start)
    }

    /// Where each partition ends.
    pub(crate) fn ends<K: 'static, V: 'static>(&self, topic: &Topic<K, V>) -> Vec<i64> {
        self.offsets(topic, OffsetQuery::End(Isolation::ReadUncommitted))
    }

    /// The application's offset in each partition, with 0 for none.
    pub(crate) fn committed<K: 'static, V: 'static>(&self, topic: &Topic<K, V>) -> Vec<i64> {
        let partitions = self.partitions(topic);
        let committed = block_on(self.group.committed_so_far(&partitions)).unwrap();
        partitions.iter().map(|partition| committed.get(partition).map_or(0, |committed| committed.offset)).collect()
    }

    /// Waits until the application has committed all that the topic holds.
    #[track_caller]
    pub(crate) fn await_committed<K: 'static, V: 'static>(&self, topic: &Topic<K, V>) {
        let ends = self.ends(topic);
        eventually(|| self.committed(topic) == ends);
    }

    /// Waits until the topic has no open transaction.
    #[track_caller]
    pub(crate) fn await_settled<K: 'static, V: 'static>(&self, topic: &Topic<K, V>) {
        eventually(|| self.offsets(topic, OffsetQuery::End(Isolation::ReadCommitted)) == self.ends(topic));
    }

    fn offsets<K: 'static, V: 'static>(&self, topic: &Topic<K, V>, query: OffsetQuery) -> Vec<i64> {
        let offsets = block_on(self.client.offsets(&self.partitions(topic), query)).unwrap();
        offsets.values().map(|found| found.offset).collect()
    }

    fn partitions<K: 'static, V: 'static>(&self, topic: &Topic<K, V>) -> Vec<TopicPartition> {
        let count = block_on(self.client.topic(topic.name())).unwrap().partitions.get() as i32;
        (0..count).map(|number| TopicPartition::new(topic.name(), number)).collect()
    }
}

pub(crate) fn first_partition<K: 'static, V: 'static>(topic: &Topic<K, V>) -> TopicPartition {
    TopicPartition::new(topic.name(), 0)
}

pub(super) fn connect(bootstrap: &str) -> Client {
    let mut options = ClientOptions::new([bootstrap]);
    options.retry_backoff = Duration::from_millis(10);
    block_on(Client::connect(&Host::system().unwrap(), options)).unwrap()
}
