//! A throwaway Apicurio registry: on loopback, on free ports, with its schemas in memory.

use std::env;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::cluster::{free_addresses, read_lossy};
use crate::java::Jars;
use crate::process::{self, Process};

const READY_MESSAGE: &str = "Listening on";

/// Dropping it stops it.
pub(crate) struct Apicurio {
    /// Where it speaks Confluent's API.
    pub(crate) url: String,
    _process: Process,
}

impl Apicurio {
    pub(crate) fn start() -> Result<Self> {
        let jars = Jars::apicurio()?;
        let archive = fs::read_dir(jars.dir().join("lib"))?.next().context("Maven fetched no archive")??.path();
        let dir = jars.dir().join("unpacked");
        fs::create_dir_all(&dir)?;
        process::run("unpack Apicurio", Command::new("tar").current_dir(&dir).arg("-xzf").arg(archive))?;

        let (addresses, log_path) = (free_addresses(2)?, dir.join("log"));
        let mut java = Command::new(env::var_os("APICURIO_JAVA").map_or("java".into(), PathBuf::from));
        java.current_dir(&dir).args(["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]);
        for (name, address) in ["http", "management"].iter().zip(&addresses) {
            java.arg(format!("-Dquarkus.{name}.host={}", address.ip()));
            java.arg(format!("-Dquarkus.{name}.port={}", address.port()));
        }
        let log = File::create(&log_path)?;
        let mut server = Process::spawn(java.args(["-jar", "quarkus-run.jar"]).stdout(log.try_clone()?).stderr(log))?;
        process::wait_for("Apicurio to start", Duration::from_secs(300), || {
            let (exit_status, log) = (server.exit_status()?, read_lossy(&log_path)?);
            if let Some(status) = exit_status {
                bail!("Apicurio stopped ({status}). It needs Java 21, which APICURIO_JAVA can name. Its log:\n{log}");
            }
            Ok(log.contains(READY_MESSAGE))
        })?;
        Ok(Self { url: format!("http://{}/apis/ccompat/v7", addresses[0]), _process: server })
    }
}
