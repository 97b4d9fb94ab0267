//! The application that the tests serve, and its broker.

pub(crate) use std::collections::BTreeSet;
use std::ops::Deref;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
pub(crate) use serde_json::{Value, json};
use tempfile::TempDir;
pub(crate) use vltava::client::Wait;
use vltava::client::{Admin, NewTopic, Producer};
pub(crate) use vltava::prelude::*;
use vltava::query::Query;
use vltava::{Origin, Running};
use vltava_broker::{Broker, Options};
pub(crate) use vltava_http::Http;

pub(crate) use crate::browser::Browser;

pub(crate) const PARTITIONS: u32 = 4;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Account {
    owner: Text,
    pin: u32,
}

impl Codable for Account {
    type Codec = Json;
}

pub(crate) struct Shop {
    config: Config,
    cluster: Cluster,
    _broker: Option<Broker>,
    pub(crate) dir: TempDir,
}

impl Shop {
    pub(crate) fn new() -> Self {
        let _ = tracing_subscriber::fmt().with_test_writer().try_init();
        let (dir, mut broker) = (TempDir::new().unwrap(), None);
        let bootstrap = std::env::var("TEST_KAFKA_BOOTSTRAP").unwrap_or_else(|_| {
            let started = Broker::start(Options::new(dir.path().join("broker")));
            broker.insert(started.unwrap()).address().into()
        });
        let config = Config::new(&format!("shop-{:016x}", fastrand::u64(..))).set("bootstrap.servers", bootstrap);
        let cluster = Cluster::connect(&config).unwrap();
        let admin = Admin::connect(&client_of(&config)).wait().unwrap();
        admin.create_topic(&NewTopic::new(sales(&config).name(), PARTITIONS).set("retention.ms", "-1")).wait().unwrap();
        Self { config, cluster, _broker: broker, dir }
    }

    /// Settings under which an instance reacts quickly.
    pub(crate) fn settings(&self, instance: &str) -> Vec<(&'static str, String)> {
        let given = ["application.id", "bootstrap.servers"].map(|key| (key, self.config.get(key).unwrap().into()));
        let quick = [
            ("application.server", "127.0.0.1:0"),
            ("commit.interval.ms", "50"),
            ("linger.ms", "10"),
            ("topic.retention.ms", "-1"),
            ("heartbeat.interval.ms", "100"),
            ("retry.backoff.ms", "10"),
        ];
        let state = ("state.dir", self.dir.path().join(instance).display().to_string());
        given.into_iter().chain(quick.map(|(key, value)| (key, value.into()))).chain([state]).collect()
    }

    pub(crate) fn config(&self, instance: &str) -> Config {
        self.settings(instance).iter().fold(Config::default(), |config, (key, value)| config.set(key, value))
    }

    /// Writes sales with their keys, cents and timestamps, the last by way of a producer that says where it went.
    pub(crate) fn sell<K: Into<Text>>(&self, all: impl IntoIterator<Item = (K, i64, i64)>) -> Origin {
        let mut records =
            Vec::from_iter(all.into_iter().map(|(key, cents, time)| Record::new(key.into(), cents, time)));
        let (last, producer) = (records.pop().unwrap(), Producer::connect(&client_of(&self.config)).wait().unwrap());
        self.cluster.send_records(&sales(&self.config), records).unwrap();
        producer.send(&sales(&self.config), last).wait().unwrap().wait().unwrap()
    }
}

fn client_of(config: &Config) -> Config {
    Config::default().set("bootstrap.servers", config.get("bootstrap.servers").unwrap())
}

fn sales(config: &Config) -> Topic<Text, i64> {
    Topic::new(format!("{}-sales", config.get("application.id").unwrap()))
}

/// It exposes `totals`, `hourly`, `prices` and, by a number and without its pins, `accounts`; but not `secret`.
pub(crate) fn app(config: Config) -> (App, Http, Query<Text, i64>) {
    let (builder, prices) = (Builder::new(), Store::new("prices").versioned(DAY));
    let sales = builder.stream(&sales(&config));
    sales.clone().group_by_key().reduce("totals", |total, cents| *total += cents);
    sales.clone().group_by_key().count("secret");
    sales.clone().group_by_key().windowed_by(Tumbling::of(HOUR).grace(DAY)).count("hourly");
    sales.clone().to_table(&prices);
    sales.map(|owner, cents| (cents, Account { owner, pin: 1234 })).to_table("accounts");

    let app = App::new(builder.build().unwrap(), config).unwrap();
    let numbers = |name| app.query::<Text, i64>(name).unwrap();
    let http = Http::new().expose(&numbers("totals")).expose(&numbers("hourly")).expose(&app.query(&prices).unwrap());
    let http =
        http.expose_as(&app.query::<i64, Account>("accounts").unwrap(), |account| json!({"owner": account.owner}));
    let secret = numbers("secret");
    (app, http, secret)
}

/// It can be asked as a browser is.
pub(crate) struct Instance {
    pub(crate) running: Running,
    pub(crate) secret: Query<Text, i64>,
    browser: Browser,
}

impl Instance {
    /// Returns once it is ready.
    pub(crate) fn start(config: Config) -> Self {
        let (mut app, http, secret) = app(config);
        let mut address = http.serve(&mut app).unwrap().unwrap();
        if address.ip().is_unspecified() {
            address.set_ip([127, 0, 0, 1].into());
        }
        let running = app.start().unwrap();
        eventually(|| running.has_settled());
        Self { running, secret, browser: Browser::new(address) }
    }
}

impl Deref for Instance {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        &self.browser
    }
}

/// Waits until two instances have half of the tasks each.
pub(crate) fn await_sharing(instances: [&Instance; 2]) {
    let active = |it: &Instance| it.running.tasks().iter().filter(|task| task.role == vltava::TaskRole::Active).count();
    eventually(|| instances.iter().all(|it| active(it) == PARTITIONS as usize));
}

/// The parameter that has an answer wait for this record.
pub(crate) fn after(record: &Origin) -> String {
    format!("after={}:{}:{}&wait_ms=30000", record.topic(), record.partition(), record.offset())
}

#[track_caller]
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "the condition did not hold within a minute");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// One field of each of a page's rows.
pub(crate) fn column(page: &Value, field: &str) -> Value {
    page["rows"].as_array().into_iter().flatten().map(|row| row[field].clone()).collect()
}
