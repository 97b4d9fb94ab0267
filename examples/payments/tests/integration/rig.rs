//! One test's share of a broker, with a schema registry and a risk service of its own.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use payments::risk::{RiskClient, mock};
use payments::{service, topics::Topics};
use serde_json::Value;
use tempfile::TempDir;
use vltava::{Running, Topology, prelude::*};
use vltava_http::Http;
use vltava_registry::{Options, Registry};

use crate::common::first_release;

pub(crate) struct Rig {
    pub(crate) topics: Topics,
    pub(crate) cluster: Cluster,
    config: Config,
    risk: RiskClient,
    _registry: Registry,
    dir: TempDir,
}

impl Rig {
    /// On the Kafka at `TEST_KAFKA_BOOTSTRAP`, or else on an embedded broker.
    pub(crate) fn new() -> Self {
        let _ = tracing_subscriber::fmt().with_test_writer().try_init();
        let dir = TempDir::new().unwrap();
        let embedded = format!("embedded:{}", dir.path().join("broker").display());
        let registry = Registry::start(Options::new(dir.path().join("registry"))).unwrap();
        let id = format!("payments-{:016x}", fastrand::u64(..));
        let topics = Topics::with_prefix(&format!("{id}."));
        let config = service::config(&topics)
            .set("application.id", id)
            .set("bootstrap.servers", std::env::var("TEST_KAFKA_BOOTSTRAP").unwrap_or(embedded))
            .set("schema.registry.url", registry.url())
            .set("application.server", "127.0.0.1:0")
            .set("heartbeat.interval.ms", 100);
        let cluster = Cluster::connect(&config).unwrap();
        topics.create(&cluster, 2).unwrap();
        Self { topics, cluster, config, risk: start_risk_service(), _registry: registry, dir }
    }

    pub(crate) fn start_first_release(&self, instance: &str) -> Running {
        let topology = Topology::of(|builder| first_release(builder, &self.topics, self.risk.clone()));
        let mut app = App::new(topology.unwrap(), self.config_of(instance)).unwrap();
        Http::new().expose(&app.query::<Text, i64>("spending").unwrap()).serve(&mut app).unwrap();
        app.start().unwrap()
    }

    pub(crate) fn start(&self, instance: &str) -> Running {
        service::instance(self.config_of(instance), &self.topics, self.risk.clone()).unwrap().start().unwrap()
    }

    /// All that has been committed to a topic.
    pub(crate) fn read<K: 'static, V: 'static>(&self, topic: &Topic<K, V>) -> Vec<Record<K, V>> {
        self.cluster.read(topic).unwrap().map(Result::unwrap).collect()
    }

    fn config_of(&self, instance: &str) -> Config {
        self.config.clone().set("state.dir", self.dir.path().join(instance).display())
    }
}

fn start_risk_service() -> RiskClient {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/score", listener.local_addr().unwrap());
    std::thread::spawn(move || runtime.block_on(mock::serve(listener)));
    RiskClient::new(url.parse().unwrap())
}

/// A row's value as the instance at `server` gives it over HTTP, or else its error.
pub(crate) fn look_up(server: &str, store: &str, key: &str) -> Value {
    let mut socket = TcpStream::connect(server).unwrap();
    write!(socket, "GET /stores/{store}/keys/{key} HTTP/1.0\r\nHost: {server}\r\n\r\n").unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    let body: Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
    body.get("value").unwrap_or(&body).clone()
}

/// Waits until `look` gives what is expected, and fails with what it gave last.
#[track_caller]
pub(crate) fn await_eq<T: PartialEq + std::fmt::Debug>(mut look: impl FnMut() -> T, expected: T) {
    let start = Instant::now();
    loop {
        let seen = look();
        if seen == expected || start.elapsed() > MINUTE {
            return assert_eq!(seen, expected);
        }
        std::thread::sleep(20 * MILLISECOND);
    }
}
