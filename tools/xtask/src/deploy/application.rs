//! Instances of the image's program, each with its container's environment.

use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use super::container::Container;
use super::image::Image;
use super::json::items;
use super::network::Network;
use super::{TOKEN, http};
use crate::cluster::free_addresses;
use crate::server::Server;
use crate::{process, workspace};

/// How long `App::run` may take to close.
const CLOSING_TIME: Duration = Duration::from_secs(30);

pub(super) struct Instance {
    pub(super) server: Server,
    pub(super) address: SocketAddr,
    /// After the process, so that it is dead before its files go.
    _root: TempDir,
}

impl Instance {
    fn start(image: &Image, container: &Container, network: &Network) -> Result<Self> {
        let (root, mut command) = (TempDir::new()?, Command::new(&image.program));
        container.configure(&mut command, network, "VLTAVA_STATE_DIR", root.path())?;
        let address = network.resolve(container.variable("VLTAVA_APPLICATION_SERVER")?)?;
        Ok(Self { server: Server::start(&container.host, &mut command)?, address, _root: root })
    }

    /// `grace` is the time from SIGTERM to SIGKILL.
    pub(super) fn stop(self, grace: Duration) -> Result<()> {
        ensure!(grace > CLOSING_TIME, "closing may take {CLOSING_TIME:?}, and the grace period leaves {grace:?}");
        self.server.terminate(CLOSING_TIME)
    }
}

/// The example `async_step`, on a broker of its own. It takes the id of `like`, so that the dashboard selects both.
pub(super) fn start_with_async_step(like: &Container) -> Result<Instance> {
    // With the demo's package, dependencies have the features that they had for the demo, and are not built again.
    let build = ["build", "--quiet", "--package=xtask", "--package=vltava-http", "--example=async_step"];
    process::run("build `async_step`", workspace::cargo().args(build))?;
    let (root, address) = (TempDir::new()?, free_addresses(1)?[0]);
    let mut command = Command::new(workspace::target_dir()?.join("debug/examples/async_step"));
    command.current_dir(root.path()).env_clear().envs([
        ("VLTAVA_APPLICATION_ID", like.variable("VLTAVA_APPLICATION_ID")?),
        ("VLTAVA_APPLICATION_SERVER", &address.to_string()),
        ("VLTAVA_BOOTSTRAP_SERVERS", "embedded:broker"),
        ("VLTAVA_STATE_DIR", "state"),
    ]);
    let mut server = Server::start("async_step", &mut command)?;
    server.wait_until("be ready", || http::get(address, "/ready", None))?;
    Ok(Instance { server, address, _root: root })
}

/// Starts them together, and waits until each reaches all the others and finds them ready and at work.
pub(super) fn start(image: &Image, containers: &[Container], network: &Network) -> Result<Vec<Instance>> {
    let instances = containers.iter().map(|container| Instance::start(image, container, network));
    let mut instances = instances.collect::<Result<Vec<_>>>()?;
    // One at a time first, so that an instance that cannot start is the one that is blamed.
    for Instance { server, address, .. } in &mut instances {
        server.wait_until("be ready", || http::get(*address, "/ready", None))?;
        let (status, _) = http::ask(*address, "/stores", None)?;
        ensure!(status == 401, "a request for the stores without the token got {status}");
    }
    for Instance { server, address, .. } in &mut instances {
        server.wait_until("find its peers", || {
            let status: Value = serde_json::from_str(&http::get(*address, "/status", Some(TOKEN))?)?;
            let is_at_work = |peer: &Value| items(&peer["tasks"]).any(|task| task["role"] == "active");
            let found = items(&status["instances"]).filter(|peer| peer["ready"] == true && is_at_work(peer)).count();
            ensure!(found == containers.len(), "it finds {found} of {} at work", containers.len());
            Ok(())
        })?;
    }
    Ok(instances)
}
