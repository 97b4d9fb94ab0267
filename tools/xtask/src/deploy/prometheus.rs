//! `promtool`, and a throwaway Prometheus.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::json::items;
use super::network::Network;
use super::{TOKEN, http};
use crate::cluster::free_addresses;
use crate::process;
use crate::server::Server;

pub(super) fn test_rules() -> Result<()> {
    let promtool = |goal, arguments: &[&str]| {
        process::run(goal, Command::new("promtool").current_dir(super::file("prometheus")).args(arguments))
    };
    promtool("check the alert rules", &["check", "rules", "--lint-fatal", "alerts.yml"])?;
    promtool("pass the alert rules' tests", &["test", "rules", "alerts.test.yml"])
}

pub(super) fn lint_metrics(instance: SocketAddr) -> Result<()> {
    let metrics = NamedTempFile::new()?;
    fs::write(metrics.path(), http::get(instance, "/metrics", Some(TOKEN))?)?;
    let mut promtool = Command::new("promtool");
    let status = promtool.args(["check", "metrics"]).stdin(metrics.reopen()?).status()?;
    ensure!(status.success(), "promtool finds fault with /metrics");
    Ok(())
}

/// Dropping it kills it.
pub(super) struct Prometheus {
    pub(super) server: Server,
    pub(super) api: Api,
}

impl Prometheus {
    /// `root` holds what is mounted in its container. It also scrapes `extra`, without a token.
    pub(super) fn start(root: &Path, network: &Network, extra: SocketAddr) -> Result<Self> {
        let path = root.join("etc/prometheus/prometheus.yml");
        let config = fs::read_to_string(&path).context("the configuration is not mounted where the image looks")?;
        let config = config.replace("/run/secrets", &root.join("run/secrets").to_string_lossy());
        let config = network.translate("prometheus", &config).context("in prometheus.yml")?;
        fs::write(&path, format!("{config}  - {{job_name: extra, static_configs: [{{targets: ['{extra}']}}]}}\n"))?;
        let mut promtool = Command::new("promtool");
        promtool.args(["check", "config"]).arg(&path).stdout(Stdio::null());
        process::run("check Prometheus's configuration", &mut promtool)?;

        let (address, mut command) = (free_addresses(1)?[0], Command::new("prometheus"));
        command.arg("--config.file").arg(path).arg("--storage.tsdb.path").arg(root.join("prometheus"));
        let server = Server::start("Prometheus", command.arg(format!("--web.listen-address={address}")))?;
        Ok(Self { server, api: Api(address) })
    }

    /// Waits until it has scraped each of the instances twice, which is enough for a rate.
    pub(super) fn await_scrapes(&mut self, instances: usize) -> Result<()> {
        self.server.wait_until("scrape every instance", || {
            let scraped = self.api.query("up == 1 and sum_over_time(up[1h]) >= 2")?.len();
            let targets = self.api.get("targets")?;
            let errors: Vec<_> = items(&targets["activeTargets"]).map(|target| &target["lastError"]).collect();
            ensure!(scraped == instances, "{scraped} of {instances} are up; the targets' errors are {errors:?}");
            Ok(())
        })
    }
}

pub(super) struct Api(SocketAddr);

impl Api {
    pub(super) fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str::<Value>(&http::get(self.0, &format!("/api/v1/{path}"), None)?)?["data"].take())
    }

    /// The labels of each series in the result.
    pub(super) fn query(&self, expression: &str) -> Result<Vec<Value>> {
        let data = self.get(&format!("query?query={}", http::escape(expression)))?;
        Ok(items(&data["result"]).map(|series| series["metric"].clone()).collect())
    }
}
