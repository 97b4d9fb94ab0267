//! A throwaway Apache Kafka cluster: on loopback, on free ports, with its data in a temporary directory.
//!
//! Each node is both broker and controller. Dropping the cluster kills the nodes and deletes their data.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use crate::java::{self, Jars};
use crate::process::{self, Process};

/// Any sixteen bytes in Base64.
const CLUSTER_ID: &str = "dmx0YXZhLXh0YXNrLTAwMQ";
const START_TIMEOUT: Duration = Duration::from_secs(300);
/// A node logs this once it answers requests, which is some time after its port opens.
pub(crate) const READY_MESSAGE: &str = "Kafka Server started";
pub(crate) const LOG_READY_MESSAGE: &str = "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info";
const LIGHT_SETTINGS: &str = "
    log.cleaner.dedupe.buffer.size=4194304
    num.network.threads=1
    num.io.threads=3
";

pub(crate) struct Cluster {
    nodes: Vec<Node>,
    /// After the nodes, so that they are dead before their files go.
    _data: TempDir,
}

impl Cluster {
    /// Starts `size` nodes, with `extra_settings` added to their properties, and waits until all are ready.
    pub(crate) fn start(jars: &Jars, size: usize, extra_settings: &str) -> Result<Self> {
        Self::start_with(jars, size, &[], extra_settings)
    }

    /// As [`Cluster::start`], for a light load on a small machine.
    pub(crate) fn start_light(jars: &Jars, size: usize, extra_settings: &str) -> Result<Self> {
        Self::start_with(jars, size, java::LIGHT, &format!("{LIGHT_SETTINGS}{extra_settings}"))
    }

    fn start_with(jars: &Jars, size: usize, jvm_options: &'static [&str], extra_settings: &str) -> Result<Self> {
        let data = TempDir::with_prefix("vltava-kafka-")?;
        let addresses = free_addresses(2 * size)?;
        let (brokers, controllers) = addresses.split_at(size);
        let settings = shared_settings(controllers) + extra_settings;

        let mut nodes = Vec::new();
        for (id, (&broker, &controller)) in (1..).zip(brokers.iter().zip(controllers)) {
            let dir = data.path().join(id.to_string());
            let node =
                Node { dir, class_path: jars.class_path(), jvm_options, address: broker, process: None, starts: 0 };
            node.format(&(node_settings(id, broker, controller) + &settings))?;
            nodes.push(node);
        }

        // No node is ready before a majority runs, so all are started before any is awaited.
        let mut cluster = Self { nodes, _data: data };
        cluster.nodes.iter_mut().try_for_each(Node::start)?;
        cluster.nodes.iter_mut().try_for_each(Node::wait_ready)?;
        eprintln!("Apache Kafka is ready");
        Ok(cluster)
    }

    /// The value for `bootstrap.servers`.
    pub(crate) fn bootstrap(&self) -> String {
        self.nodes.iter().map(|node| node.address.to_string()).collect::<Vec<_>>().join(",")
    }

    /// `kill -9` for the node at `index`, counting from 0.
    pub(crate) fn kill(&mut self, index: usize) {
        self.nodes[index].process = None;
    }

    /// Starts a node that was killed, and waits until it is ready.
    pub(crate) fn restart(&mut self, index: usize) -> Result<()> {
        self.nodes[index].start()?;
        self.nodes[index].wait_ready()
    }

    /// Copies what the nodes have logged into `dir`.
    pub(crate) fn copy_logs(&self, dir: &Path) -> Result<()> {
        for (id, node) in (1..).zip(&self.nodes) {
            fs::copy(node.dir.join(Node::LOG), dir.join(format!("broker-{id}.log")))?;
        }
        Ok(())
    }
}

/// A node's files and address outlast its process, so it can be killed and started again.
struct Node {
    dir: PathBuf,
    class_path: PathBuf,
    jvm_options: &'static [&'static str],
    address: SocketAddr,
    process: Option<Process>,
    starts: usize,
}

impl Node {
    const PROPERTIES: &str = "server.properties";
    const LOG: &str = "server.log";

    fn format(&self, settings: &str) -> Result<()> {
        fs::create_dir(&self.dir)?;
        fs::write(self.dir.join(Self::PROPERTIES), settings)?;
        let mut tool = self.jvm();
        tool.args(["kafka.tools.StorageTool", "format", "--cluster-id", CLUSTER_ID, "--config", Self::PROPERTIES]);
        process::run("format Apache Kafka's storage", tool.stdout(Stdio::null()))
    }

    fn start(&mut self) -> Result<()> {
        let log = File::options().create(true).append(true).open(self.dir.join(Self::LOG))?;
        let mut server = self.jvm();
        server.args([LOG_READY_MESSAGE, "kafka.Kafka", Self::PROPERTIES]).stdout(log.try_clone()?).stderr(log);
        self.process = Some(Process::spawn(&mut server)?);
        self.starts += 1;
        Ok(())
    }

    fn wait_ready(&mut self) -> Result<()> {
        let server = self.process.as_mut().context("the node is not running")?;
        let deadline = Instant::now() + START_TIMEOUT;
        process::poll(|| {
            let exit_status = server.exit_status()?;
            let log = read_lossy(&self.dir.join(Self::LOG))?;
            if let Some(status) = exit_status {
                bail!("Apache Kafka stopped as it started ({status}). Its log:\n{log}");
            }
            ensure!(Instant::now() < deadline, "Apache Kafka did not start in {START_TIMEOUT:?}. Its log:\n{log}");
            Ok((log.matches(READY_MESSAGE).count() >= self.starts).then_some(()))
        })
    }

    fn jvm(&self) -> Command {
        let mut jvm = java::jvm(&self.class_path, "1g", "warn");
        jvm.args(self.jvm_options).current_dir(&self.dir);
        jvm
    }
}

fn node_settings(id: u32, broker: SocketAddr, controller: SocketAddr) -> String {
    format!(
        "node.id={id}
         listeners=PLAINTEXT://{broker},CONTROLLER://{controller}
         advertised.listeners=PLAINTEXT://{broker}
        "
    )
}

fn shared_settings(controllers: &[SocketAddr]) -> String {
    let voters = (1..).zip(controllers).map(|(id, address)| format!("{id}@{address}")).collect::<Vec<_>>().join(",");
    let replicas = controllers.len();
    let majority = replicas / 2 + 1;
    format!(
        "process.roles=broker,controller
         controller.quorum.voters={voters}
         controller.listener.names=CONTROLLER
         log.dirs=data
         auto.create.topics.enable=false
         group.initial.rebalance.delay.ms=0
         group.min.session.timeout.ms=1000
         default.replication.factor={replicas}
         min.insync.replicas={majority}
         offsets.topic.replication.factor={replicas}
         offsets.topic.num.partitions=3
         transaction.state.log.replication.factor={replicas}
         transaction.state.log.min.isr={majority}
         transaction.state.log.num.partitions=3
         log.segment.delete.delay.ms=1000
        "
    )
}

/// All are held at once before any is released, so they differ.
pub(crate) fn free_addresses(count: usize) -> Result<Vec<SocketAddr>> {
    let listeners = (0..count).map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).collect::<Result<Vec<_>, _>>()?;
    Ok(listeners.iter().map(TcpListener::local_addr).collect::<Result<_, _>>()?)
}

pub(crate) fn read_lossy(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}
