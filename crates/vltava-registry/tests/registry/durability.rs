//! Starting, stopping and being killed. The crate's own tests cut the power.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::{env, fs, thread};

use serde_json::json;
use vltava_registry::{Error, Options, Registry};

use crate::support::{Client, Fixture, numbered, proto};

const CHILD_DIR: &str = "VLTAVA_TEST_REGISTRY_DIR";

fn refusal(dir: &Path) -> Error {
    Registry::start(Options::new(dir)).unwrap_err()
}

#[test]
fn everything_is_there_after_a_restart() {
    let registry = Fixture::new();
    for (subject, schema) in [("a", numbered(1)), ("a", numbered(2)), ("b", numbered(2)), ("p", proto("message M {}"))]
    {
        registry.register(subject, &schema);
    }
    registry.delete("/subjects/a/versions/1").ok();
    registry.set_level("", "FULL");
    registry.set_level("b", "NONE");
    let paths = ["/schemas", "/schemas?deleted=true", "/config", "/config/b"];
    let before = paths.map(|path| registry.get(path).ok());

    let registry = registry.restart();
    assert_eq!(paths.map(|path| registry.get(path).ok()), before);
    assert_eq!(registry.register("c", &numbered(2)), 2);
    assert_eq!(registry.register("c", &numbered(3)), 4);
}

#[test]
fn what_was_acknowledged_survives_a_kill() {
    // The test starts itself as the process to kill, which also ends if its parent does.
    if let Some(dir) = env::var_os(CHILD_DIR) {
        let registry = Registry::start(Options::new(dir)).unwrap();
        writeln!(io::stdout(), "\n{}", registry.url()).unwrap();
        io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "durability::what_was_acknowledged_survives_a_kill"]).env(CHILD_DIR, dir.path());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let client = Client::new(&lines.find(|line| line.starts_with("http://")).unwrap());
    assert!(matches!(refusal(dir.path()), Error::Locked { .. }));

    let (report, acknowledged) = mpsc::channel();
    let writer = thread::spawn(move || {
        for number in 0.. {
            let Ok(reply) = client.try_json("POST", "/subjects/a/versions", &numbered(number)) else { break };
            report.send((reply.ok()["id"].clone(), number)).unwrap();
        }
    });
    let mut ids: Vec<_> = acknowledged.iter().take(20).collect();
    child.kill().unwrap();
    child.wait().unwrap();
    writer.join().unwrap();
    ids.extend(acknowledged);

    let registry = Fixture::at(dir);
    assert!(ids.len() >= 20);
    for (id, number) in ids {
        assert_eq!(registry.get(&format!("/schemas/ids/{id}")).ok(), numbered(number));
    }
}

#[test]
fn a_directory_and_a_port_serve_one_registry_at_a_time() {
    let first = Fixture::new();
    assert!(first.address.starts_with("127.0.0.1:"));
    assert!(matches!(refusal(first.dir.path()), Error::Locked { .. }));

    let other = tempfile::tempdir().unwrap();
    let options = Options::new(other.path().join("not/yet/there"));
    for address in [&first.address, "no port"] {
        let error = Registry::start(options.clone().listen(address)).unwrap_err();
        assert!(matches!(error, Error::Address { .. }) && error.to_string().contains(address), "{error}");
    }
    assert_eq!(Client::new(Registry::start(options).unwrap().url()).get("/subjects").ok(), json!([]));
}

#[tokio::test]
async fn a_registry_stops_inside_a_runtime_and_under_an_unfinished_request() {
    let registry = Fixture::new();
    let mut idle = TcpStream::connect(&registry.address).unwrap();
    idle.write_all(b"POST /subjects/a/versions HTTP/1.1\r\nContent-Length: 100\r\n\r\n{").unwrap();
    registry.register("a", &numbered(1));
    let registry = registry.restart();
    assert_eq!(idle.read(&mut [0]).unwrap_or(0), 0);
    assert_eq!(registry.get("/subjects").ok(), json!(["a"]));
}

#[test]
fn a_later_or_foreign_format_is_refused_untouched() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("format"), "vltava-registry 2\n").unwrap();
    assert!(matches!(refusal(dir.path()), Error::NewerFormat { found: 2, supported: 1, .. }));
    assert!(refusal(dir.path()).to_string().ends_with("has format 2, but this release reads only up to format 1"));
    assert_eq!(fs::read_to_string(dir.path().join("format")).unwrap(), "vltava-registry 2\n");
    fs::write(dir.path().join("format"), "vltava-broker 1\n").unwrap();
    assert!(matches!(refusal(dir.path()), Error::DamagedFile { path, .. } if path.ends_with("format")));
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
}

#[test]
fn a_damaged_or_missing_journal_is_named_and_a_missing_format_loses_nothing() {
    let registry = Fixture::new();
    registry.register("a", &numbered(1));
    let dir = registry.stop();
    let path = dir.path().join("journal");
    let whole = fs::read_to_string(&path).unwrap();

    fs::write(&path, whole.replace("f1", "f2")).unwrap();
    assert_eq!(refusal(dir.path()).to_string(), format!("{} is damaged: line 2 fails its checksum", path.display()));
    fs::remove_file(&path).unwrap();
    assert_eq!(refusal(dir.path()).to_string(), format!("{} is damaged: it is missing", path.display()));

    fs::write(&path, whole).unwrap();
    fs::remove_file(dir.path().join("format")).unwrap();
    assert_eq!(Fixture::at(dir).get("/schemas/ids/1").ok(), numbered(1));
}
