//! What a Compose service and a pod have in common, and how it becomes a plain process.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::network::{self, Network};

pub(super) struct Container {
    /// The name by which the others reach it.
    pub(super) host: String,
    pub(super) environment: BTreeMap<String, String>,
    /// Where the volumes that outlast it are mounted.
    pub(super) volumes: Vec<String>,
    pub(super) can_write_tmp: bool,
}

impl Container {
    pub(super) fn listeners(&self) -> impl Iterator<Item = String> {
        self.environment.values().flat_map(|value| network::listeners(&self.host, value))
    }

    pub(super) fn variable(&self, name: &str) -> Result<&str> {
        self.environment.get(name).map(String::as_str).with_context(|| format!("{} has no {name}", self.host))
    }

    /// Gives `command` this environment and no other, with its addresses on loopback. The variable `data` names a
    /// directory, which must be on a volume, and is moved under `root`.
    pub(super) fn configure(&self, command: &mut Command, network: &Network, data: &str, root: &Path) -> Result<()> {
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("TMPDIR", if self.can_write_tmp { root.into() } else { root.join("no-writable-tmp") });
        for (name, value) in &self.environment {
            command.env(name, network.translate(&self.host, value).with_context(|| format!("in {name}"))?);
        }
        let dir = Path::new(self.variable(data)?);
        ensure!(self.volumes.iter().any(|volume| dir.starts_with(volume)), "{data} of {} is on no volume", self.host);
        command.env(data, root.join(dir.strip_prefix("/")?)).current_dir(root);
        Ok(())
    }
}
