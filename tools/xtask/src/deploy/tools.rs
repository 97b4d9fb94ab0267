//! The programs that read the files: Compose and Kubernetes from conda-forge, and the linters that we build with Go.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{conda, process, workspace};

const PACKAGES: &[&str] =
    &["docker-compose=5.5.1", "etcd=3.4.16", "kubernetes-client=1.34.3", "kubernetes-server=1.34.3"];

pub(super) struct Tools {
    bin: PathBuf,
}

impl Tools {
    /// Puts them in `target`, if they are not there.
    pub(super) fn install() -> Result<Self> {
        process::require("go", "golang-go")?;
        process::require("openssl", "openssl")?;
        process::require("prometheus", "prometheus")?;
        process::require("promtool", "prometheus")?;

        let bin = conda::install("deploy", PACKAGES)?;
        let mut go = Command::new("go");
        go.current_dir(workspace::xtask_dir().join("linters")).args(["build", "-buildvcs=false", "-o"]).arg(&bin);
        process::run("build the linters, which need the Go that their go.mod names", go.arg("./..."))?;
        Ok(Self { bin })
    }

    /// With no environment, so that it cannot find the user's own cluster or settings.
    pub(super) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.bin.join(program));
        command.env_clear();
        command
    }
}
