//! Apache Kafka, started as its image starts it: Kafka's own wrapper turns the variables into settings.

use std::fs;

use anyhow::Result;
use tempfile::TempDir;

use super::container::Container;
use super::network::Network;
use crate::cluster::{LOG_READY_MESSAGE, READY_MESSAGE};
use crate::java::{self, Jars};
use crate::process;
use crate::server::Server;

/// Dropping it kills it.
pub(super) struct Broker {
    _server: Server,
    _root: TempDir,
}

impl Broker {
    pub(super) fn start(jars: &Jars, container: &Container, network: &Network) -> Result<Self> {
        let root = TempDir::new()?;
        let jvm = || -> Result<_> {
            let mut jvm = java::jvm(jars.class_path(), "1g", "warn");
            container.configure(jvm.args(java::LIGHT), network, "KAFKA_LOG_DIRS", root.path())?;
            Ok(jvm)
        };

        let mut setup = jvm()?;
        setup.args(["kafka.docker.KafkaDockerWrapper", "setup"]);
        for kind in ["default", "mounted", "final"] {
            fs::create_dir(root.path().join(kind))?;
            setup.args([&format!("--{kind}-configs-dir"), kind]);
        }
        process::output("set up Apache Kafka from its variables", &mut setup)?;

        let arguments = [LOG_READY_MESSAGE, "kafka.Kafka", "final/server.properties"];
        let mut server = Server::start("Apache Kafka", jvm()?.args(arguments))?;
        server.wait_for_line(READY_MESSAGE)?;
        Ok(Self { _server: server, _root: root })
    }
}
