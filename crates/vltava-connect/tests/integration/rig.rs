//! One test's share of a broker.

pub(crate) use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tempfile::TempDir;
pub(crate) use vltava::client::Wait;
pub(crate) use vltava::{App, Builder, Bytes, Codable, Config, ErrorKind, Record, Text, Topic};
use vltava_broker::{Broker, Options};
pub(crate) use vltava_connect::{
    Connect, Failure, Guarantee, Inlet, Outlet, Result, SinkConnector, SourceConnector, WriteTo,
};

pub(crate) struct Rig {
    pub(crate) id: String,
    pub(crate) bootstrap: String,
    pub(crate) cluster: vltava::Cluster,
    _broker: Option<Broker>,
    pub(crate) dir: TempDir,
}

impl Rig {
    pub(crate) fn new() -> Self {
        let _ = tracing_subscriber::fmt().with_test_writer().try_init();
        let (dir, mut broker) = (TempDir::new().unwrap(), None);
        let bootstrap = std::env::var("TEST_KAFKA_BOOTSTRAP").unwrap_or_else(|_| {
            let started = Broker::start(Options::new(dir.path().join("broker")));
            broker.insert(started.unwrap()).address().into()
        });
        let id = format!("connect-{:016x}", fastrand::u64(..));
        let config = Config::new(&id).set("bootstrap.servers", &bootstrap).set("isolation.level", "read_committed");
        Self { id, bootstrap, cluster: vltava::Cluster::connect(&config).unwrap(), _broker: broker, dir }
    }

    /// Exactly once, and quick to react.
    pub(crate) fn settings(&self, instance: &str) -> Vec<(&'static str, String)> {
        vec![
            ("application.id", self.id.clone()),
            ("bootstrap.servers", self.bootstrap.clone()),
            ("state.dir", self.dir.path().join(instance).display().to_string()),
            ("processing.guarantee", "exactly_once_v2".into()),
            ("commit.interval.ms", "20".into()),
            ("heartbeat.interval.ms", "100".into()),
            ("retry.backoff.ms", "10".into()),
        ]
    }

    pub(crate) fn config(&self, instance: &str) -> Config {
        self.settings(instance).iter().fold(Config::default(), |config, (key, value)| config.set(key, value))
    }

    pub(crate) fn topic<K: Codable, V: Codable>(&self, suffix: &str, partitions: u32) -> Topic<K, V> {
        let topic = Topic::new(format!("{}-{suffix}", self.id));
        self.cluster.create_topic(&topic, partitions).unwrap();
        topic
    }

    pub(crate) fn read<K: 'static, V: 'static>(&self, topic: &Topic<K, V>) -> Vec<Record<K, V>> {
        self.cluster.read(topic).unwrap().map(|record| record.unwrap()).collect()
    }

    pub(crate) fn values<K: 'static, V: 'static>(&self, topic: &Topic<K, V>) -> Vec<V> {
        self.read(topic).into_iter().map(|record| record.value).collect()
    }
}

pub(crate) fn app(config: Config, describe: impl FnOnce(&Builder)) -> App {
    let builder = Builder::new();
    describe(&builder);
    App::new(builder.build().unwrap(), config).unwrap()
}

/// A time that no broker's retention has passed.
pub(crate) fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

#[track_caller]
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "the condition did not hold within a minute");
        std::thread::sleep(Duration::from_millis(5));
    }
}
