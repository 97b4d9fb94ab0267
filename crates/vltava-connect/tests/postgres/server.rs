//! A PostgreSQL of one test's own, on loopback.

use std::fs::{File, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use tempfile::TempDir;

use crate::rig::{Mutex, eventually};

/// PostgreSQL will not run as root.
const NOBODY: u32 = 65534;

/// Its defaults for printing values are all unlike those that the connectors need.
const SETTINGS: &str = "
    listen_addresses = '127.0.0.1'
    unix_socket_directories = ''
    shared_buffers = 16MB
    dynamic_shared_memory_type = mmap
    fsync = off
    wal_level = logical
    wal_writer_delay = 10ms
    datestyle = 'German'
    timezone = 'Asia/Kathmandu'
    intervalstyle = sql_standard
    bytea_output = escape
    extra_float_digits = -3
";

/// `admin` needs no password, and `app` has only the rights that the manual asks for.
const ACCESS: &str = "host all admin 127.0.0.1/32 trust\nhost all app 127.0.0.1/32 scram-sha-256\n";

pub(crate) struct Server {
    pub(crate) port: u16,
    process: Mutex<Child>,
    dir: TempDir,
}

impl Server {
    pub(crate) fn start() -> Self {
        let dir = TempDir::new().unwrap();
        if dir.path().metadata().unwrap().uid() == 0 {
            chown(&dir, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let options = ["--username=admin", "--encoding=UTF8", "--locale=C", "--no-sync", "--wal-segsize=1"];
        succeed(program("initdb", &dir).args(options).output().unwrap());
        std::fs::write(dir.path().join("pg_hba.conf"), ACCESS).unwrap();
        std::fs::write(dir.path().join("postgresql.conf"), SETTINGS).unwrap();

        // It is below the ports that the system hands out, so that none takes it while the server is down.
        let mut ports = std::iter::repeat_with(|| fastrand::u16(20000..32000));
        let port = ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap();
        let server = Self { port, process: Mutex::new(spawn(&dir, port)), dir };
        server.await_start();
        server.sql("CREATE USER app REPLICATION PASSWORD 's3cr@t/'; ALTER DATABASE postgres OWNER TO app");
        server
    }

    pub(crate) fn address(&self) -> String {
        format!("postgres://app:s3cr%40t%2F@127.0.0.1:{}/postgres", self.port)
    }

    /// With no login to wait for, for the kit's many trials.
    pub(crate) fn admin_address(&self) -> String {
        format!("postgres://admin@127.0.0.1:{}/postgres?sslmode=disable", self.port)
    }

    /// Runs statements as `admin`, and gives their rows with `|` between the values.
    #[track_caller]
    pub(crate) fn sql(&self, statements: &str) -> Vec<String> {
        succeed(self.psql(statements).output().unwrap()).lines().map(String::from).collect()
    }

    /// Runs statements that make tables, which `app` then owns.
    #[track_caller]
    pub(crate) fn define(&self, statements: &str) {
        self.sql(&format!("SET ROLE app; {statements}"));
    }

    #[track_caller]
    pub(crate) fn holds(&self, condition: &str) -> bool {
        self.sql(&format!("SELECT {condition}")) == ["t"]
    }

    pub(crate) fn psql(&self, statements: &str) -> Command {
        let mut psql = program("psql", &self.dir);
        psql.args([&self.admin_address(), "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "-c", statements]);
        psql
    }

    /// Writes a file in its directory that only it may read.
    pub(crate) fn write(&self, name: &str, text: &str) -> String {
        let (path, owner) = (self.dir.path().join(name), self.dir.path().metadata().unwrap());
        std::fs::write(&path, text).unwrap();
        std::fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        chown(&path, Some(owner.uid()), Some(owner.gid())).unwrap();
        path.display().to_string()
    }

    /// Kills all its processes, and has it recover.
    pub(crate) fn crash(&self) {
        let id = self.signal("-STOP");
        let children = succeed(Command::new("pgrep").args(["-P", &id]).output().unwrap());
        succeed(Command::new("kill").arg("-KILL").args(children.lines()).arg(id).output().unwrap());
        self.await_start();
    }

    /// Shuts it down in good order, which waits for its replication streams, and starts it again.
    pub(crate) fn restart(&self) {
        self.signal("-INT");
        self.await_start();
    }

    fn signal(&self, signal: &str) -> String {
        let id = self.process.lock().unwrap().id().to_string();
        succeed(Command::new("kill").args([signal, &id]).output().unwrap());
        id
    }

    /// It will not start while any process of its last life is left.
    fn await_start(&self) {
        let mut process = self.process.lock().unwrap();
        eventually(|| {
            if process.try_wait().unwrap().is_some() {
                *process = spawn(&self.dir, self.port);
            }
            self.psql("SELECT").output().unwrap().status.success()
        });
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let process = self.process.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner());
        if let Ok(None) = process.try_wait() {
            let _ = Command::new("kill").args(["-QUIT", &process.id().to_string()]).status();
            let _ = process.wait();
        }
        if std::thread::panicking() {
            let log = std::fs::read_to_string(self.dir.path().join("log")).unwrap_or_default();
            Vec::from_iter(log.lines().rev().take(20)).iter().rev().for_each(|line| println!("{line:.300}"));
        }
    }
}

fn program(name: &str, dir: &TempDir) -> Command {
    let programs = PathBuf::from(std::env::var_os("TEST_POSTGRES_BIN").expect("TEST_POSTGRES_BIN must be set"));
    let (mut command, owner) = (Command::new(programs.join(name)), dir.path().metadata().unwrap());
    command.env_clear().env("PGDATA", dir.path()).current_dir(dir).uid(owner.uid()).gid(owner.gid());
    command
}

fn spawn(dir: &TempDir, port: u16) -> Child {
    let log = File::options().append(true).create(true).open(dir.path().join("log")).unwrap();
    program("postgres", dir).args(["-p", &port.to_string()]).stdout(Stdio::null()).stderr(log).spawn().unwrap()
}

#[track_caller]
fn succeed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
