//! The Compose file: Compose resolves it, and its broker, instances and Prometheus are run as it describes them.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use super::container::Container;
use super::image::Image;
use super::json::{fields, items, text};
use super::kafka_image::Broker;
use super::network::Network;
use super::prometheus::{self, Prometheus};
use super::tools::Tools;
use super::{TOKEN, application, expressions};
use crate::java::Jars;
use crate::process;

pub(super) fn check(tools: &Tools, jars: &Jars, image: &Image) -> Result<()> {
    let mut compose = tools.command("docker-compose");
    compose.env("TOKEN", TOKEN).arg("--file").arg(super::file("compose.yaml")).args(["config", "--format=json"]);
    let project: Value = serde_json::from_str(&process::output("resolve the Compose file", &mut compose)?)?;
    let services = &project["services"];
    for (name, service) in fields(services) {
        check_service(service).with_context(|| format!("in the service {name}"))?;
    }

    let kafka = container("kafka", &services["kafka"], None);
    let built = fields(services).filter(|(_, service)| service["build"].is_object());
    let applications: Vec<_> = built.map(|(name, service)| container(name, service, Some(image))).collect();
    let network = network(services, applications.iter().chain([&kafka]))?;
    let _broker = Broker::start(jars, &kafka, &network)?;
    let instances = application::start(image, &applications, &network)?;

    let root = TempDir::new()?;
    mount(&project, &services["prometheus"], root.path())?;
    let extra = application::start_with_async_step(applications.first().context("no service is built")?)?;
    let mut prometheus = Prometheus::start(root.path(), &network, extra.address)?;
    prometheus.await_scrapes(instances.len() + 1)?;
    instances.iter().chain([&extra]).try_for_each(|instance| prometheus::lint_metrics(instance.address))?;
    expressions::check(&mut prometheus)?;

    for (instance, Container { host, .. }) in instances.into_iter().zip(&applications) {
        instance.stop(duration(text(&services[host], "/stop_grace_period")?)?)?;
    }
    eprintln!("the Compose file's {} instances form a group, are scraped, and close on SIGTERM", applications.len());
    Ok(())
}

/// What Compose accepts, and only `up` would show.
fn check_service(service: &Value) -> Result<()> {
    for port in items(&service["ports"]) {
        ensure!(port["host_ip"] == "127.0.0.1", "port {} is published beyond loopback", port["target"]);
    }
    for volume in items(&service["volumes"]).filter(|volume| volume["type"] == "bind") {
        ensure!(Path::new(text(volume, "/source")?).exists(), "there is no {}", volume["source"]);
    }
    if service["build"].is_object() {
        let dockerfile = Path::new(text(service, "/build/context")?).join(text(service, "/build/dockerfile")?);
        ensure!(dockerfile.exists(), "there is no {}", dockerfile.display());
    }
    Ok(())
}

fn container(name: &str, service: &Value, image: Option<&Image>) -> Container {
    let mut environment = image.map(|image| image.environment.clone()).unwrap_or_default();
    let variables = fields(&service["environment"]);
    environment.extend(variables.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into()))));
    let volumes = items(&service["volumes"]).filter_map(|volume| Some(volume["target"].as_str()?.into())).collect();
    let can_write_tmp = service["read_only"] != true || items(&service["tmpfs"]).any(|path| path == "/tmp");
    Container { host: name.into(), environment, volumes, can_write_tmp }
}

/// A published port is another name for the one that it leads to.
fn network<'a>(services: &Value, containers: impl Iterator<Item = &'a Container> + Clone) -> Result<Network> {
    let mut network = Network::new(containers.clone().flat_map(Container::listeners))?;
    for Container { host, .. } in containers {
        for port in items(&services[host]["ports"]) {
            let address = network.resolve(&format!("{host}:{}", port["target"]))?;
            network.add(format!("{}:{}", text(port, "/host_ip")?, text(port, "/published")?), address);
        }
    }
    Ok(network)
}

/// Puts the service's files and secrets where it would find them if `root` were `/`.
fn mount(project: &Value, service: &Value, root: &Path) -> Result<()> {
    let write = |target: &str, content: &[u8]| -> Result<()> {
        let path = root.join(target.trim_start_matches('/'));
        path.parent().map(fs::create_dir_all).transpose()?;
        Ok(fs::write(path, content)?)
    };
    for volume in items(&service["volumes"]).filter(|volume| volume["type"] == "bind") {
        write(text(volume, "/target")?, &fs::read(text(volume, "/source")?)?)?;
    }
    for secret in items(&service["secrets"]) {
        if project["secrets"][text(secret, "/source")?]["environment"] == "TOKEN" {
            write(text(secret, "/target")?, TOKEN.as_bytes())?;
        }
    }
    Ok(())
}

/// As Compose prints one that is under an hour: `35s` or `1m30s`.
fn duration(text: &str) -> Result<Duration> {
    let (minutes, seconds) = text.split_once('m').unwrap_or(("0", text));
    Ok(Duration::from_secs(minutes.parse::<u64>()? * 60 + seconds.trim_end_matches('s').parse::<u64>()?))
}
