//! PostgreSQL's programs, and a throwaway server: on loopback, on a free port, with its data in a temporary directory.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::cluster::free_addresses;
use crate::process;
use crate::server::Server;

/// Debian keeps the server off the PATH, in a directory for each major version under this one.
const DEBIAN_VERSIONS: &str = "/usr/lib/postgresql";
/// The user and group that the server runs as in place of root, whom it refuses.
const NOBODY: u32 = 65534;
const USER: &str = "vltava";
const READY_MESSAGE: &str = "ready to accept connections";
/// It loads quickly rather than durably, and waits for a replica that is frozen.
const SETTINGS: &[&str] = &[
    "--unix-socket-directories=",
    "--wal-level=logical",
    "--wal-sender-timeout=0",
    "--fsync=off",
    "--full-page-writes=off",
    "--autovacuum=off",
];

/// The directory of `initdb` and its fellows: the first on the PATH, or else Debian's newest.
pub(crate) fn programs() -> Result<PathBuf> {
    let mut versions = Vec::from_iter(fs::read_dir(DEBIAN_VERSIONS).into_iter().flatten().flatten());
    versions.sort_by_key(|version| version.file_name().to_str().and_then(|name| name.parse::<u32>().ok()));
    let debian = versions.iter().rev().map(|version| version.path().join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    // What is on the PATH may be a link, with none of the other programs beside it.
    let initdb = env::split_paths(&path).chain(debian).find_map(|dir| dir.join("initdb").canonicalize().ok());
    let dir = initdb.and_then(|initdb| Some(initdb.parent()?.to_owned()));
    dir.context("PostgreSQL's `initdb` is not on the PATH; on Debian or Ubuntu, `apt-get install postgresql`")
}

pub(crate) struct Postgres {
    /// With the superuser's name and password, and without a database.
    pub(crate) url: String,
    server: Server,
    /// After the server, so that it is dead before its files go.
    _dir: TempDir,
}

impl Postgres {
    pub(crate) fn start() -> Result<Self> {
        let (programs, dir) = (programs()?, TempDir::with_prefix("vltava-postgres-")?);
        let password = String::from_iter((0..24).map(|_| fastrand::alphanumeric()));
        let password_file = dir.path().join("password");
        fs::write(&password_file, &password)?;

        let owner = rustix::process::geteuid().is_root().then_some(NOBODY);
        for path in [dir.path(), &password_file] {
            std::os::unix::fs::chown(path, owner, owner)?;
        }
        let command = |program| {
            let mut command = Command::new(programs.join(program));
            command.current_dir(&dir).args(["-D", "data"]);
            if let Some(id) = owner {
                command.uid(id).gid(id);
            }
            command
        };

        let mut initdb = command("initdb");
        initdb.args(["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256", "--username", USER]);
        process::run("make PostgreSQL's files", initdb.arg("--pwfile").arg(password_file).stdout(Stdio::null()))?;

        let address = free_addresses(1)?[0];
        let mut postgres = command("postgres");
        postgres.args([format!("--listen-addresses={}", address.ip()), format!("--port={}", address.port())]);
        let mut server = Server::start("PostgreSQL", postgres.args(SETTINGS))?;
        server.wait_for_line(READY_MESSAGE)?;
        Ok(Self { url: format!("postgres://{USER}:{password}@{address}"), server, _dir: dir })
    }

    /// Dropping it is `kill -9`, which leaves its shared memory behind.
    pub(crate) fn stop(self) -> Result<()> {
        self.server.terminate(Duration::from_secs(60))
    }
}
