//! Java's transactional producer and Java Kafka Streams on the embedded broker, in both versions of transactions.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use tempfile::TempDir;
use vltava_broker::{Broker, Options};

use super::support::*;
use super::{java, run};

const ID: &str = "java";

struct Stage {
    broker: Option<Broker>,
    address: String,
    options: Options,
    dir: TempDir,
}

impl Stage {
    fn new(transaction_version: i16) -> Self {
        let dir = TempDir::new().unwrap();
        let options = Options::new(dir.path().join("broker")).transaction_version(transaction_version);
        let broker = Broker::start(options.clone()).unwrap();
        let address = broker.address().to_owned();
        Self { broker: Some(broker), options: options.listen(&address), address, dir }
    }

    fn restart(&mut self) {
        self.broker = None;
        eventually(|| {
            self.broker = Broker::start(self.options.clone()).ok();
            self.broker.is_some()
        });
    }

    fn cluster(&self, isolation: &str) -> Cluster {
        let config = Config::new("test").set("bootstrap.servers", &self.address).set("isolation.level", isolation);
        Cluster::connect(&config).unwrap()
    }

    fn topic(&self, name: &str) -> Topic<Text, Text> {
        let topic = Topic::new(name);
        self.cluster("read_committed").create_topic(&topic, 2).unwrap();
        topic
    }

    /// One of our Java programs, run from its source.
    fn program(&self, name: &str) -> Command {
        let mut java = java();
        java.arg(format!("{}/../../tools/xtask/java/peers/{name}.java", env!("CARGO_MANIFEST_DIR")));
        java.args([&self.address, ID]);
        java
    }
}

/// Does not outlive a test that fails, which also shows its log.
struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    fn start(command: &mut Command, log: PathBuf) -> Self {
        Self { child: command.stdin(Stdio::piped()).stderr(File::create(&log).unwrap()).spawn().unwrap(), log }
    }

    fn close(mut self) {
        drop(self.child.stdin.take());
        await_java(|| self.child.try_wait().unwrap().is_some());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        println!("{}", fs::read_to_string(&self.log).unwrap_or_default());
    }
}

/// Waits for longer than [`eventually`] and looks less often: on a busy machine, Java takes most of a minute to start.
#[track_caller]
fn await_java(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(240);
    while !condition() {
        assert!(Instant::now() < deadline, "Java did not get there in time");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Each key's values, in order.
fn by_key(cluster: &Cluster, topic: &Topic<Text, Text>) -> BTreeMap<String, Vec<String>> {
    let mut values = BTreeMap::<_, Vec<_>>::new();
    for record in cluster.read(topic).unwrap().map(Result::unwrap) {
        values.entry(record.key.to_string()).or_default().push(record.value.to_string());
    }
    values
}

#[test]
#[ignore = "needs Apache Kafka's jars"]
fn javas_transactional_producer_commits_aborts_and_is_fenced() {
    for version in [1, 2] {
        let stage = Stage::new(version);
        let topic = stage.topic("t");
        let printed = run(stage.program("Transfers").arg(topic.name()), "");
        let read_by_java = ["0 first", "0 second", "0 third", "1 first", "1 second", "1 third"];
        assert_eq!(
            Vec::from_iter(printed.lines()),
            [&["offset 3", "ProducerFencedException"][..], &read_by_java].concat()
        );
        let read = |isolation| by_key(&stage.cluster(isolation), &topic)["key"].join(" ");
        assert_eq!(read("read_committed"), ["first second third"; 2].join(" "));
        assert_eq!(read("read_uncommitted"), ["first aborted second zombie third"; 2].join(" "));
    }
}

#[test]
#[ignore = "needs Apache Kafka's jars"]
fn java_kafka_streams_counts_exactly_once_while_its_threads_fail_and_the_broker_restarts() {
    const WORDS: [&str; 5] = ["vltava", "labe", "morava", "odra", "dyje"];
    const LINES: usize = 200;
    for version in [1, 2] {
        let mut stage = Stage::new(version);
        let (input, output, cluster) = (stage.topic("in"), stage.topic("out"), stage.cluster("read_committed"));
        let mut program = stage.program("WordCount");
        program.arg(stage.dir.path().join("state")).args([input.name(), output.name()]);
        let streams = Process::start(&mut program, stage.dir.path().join("java.log"));
        let written = |cluster: &Cluster| by_key(cluster, &output).values().map(Vec::len).sum::<usize>();

        let (rounds, uncommitted) = (4, stage.cluster("read_uncommitted"));
        for round in 1..=rounds {
            let before = written(&uncommitted);
            cluster.send(&input, (0..LINES).map(|line| (line.to_string().into(), WORDS.join(" ").into()))).unwrap();
            if round % 2 == 0 {
                await_java(|| written(&uncommitted) > before);
                stage.restart();
            }
            await_java(|| written(&cluster) >= round * LINES * WORDS.len());
        }
        streams.close();

        let counts = Vec::from_iter((1..=rounds * LINES).map(|count| count.to_string()));
        assert_eq!(by_key(&cluster, &output), WORDS.map(|word| (word.into(), counts.clone())).into());
    }
}
