//! The benchmark's peers that need more than Kafka's jars. Each is fetched when its row first runs.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::java::{self, Jars};
use crate::{process, workspace};

/// Flink's jars, and our Nexmark queries for it.
pub(crate) fn flink_class_path() -> Result<OsString> {
    let jars = Jars::flink()?;
    let classes = jars.compile([workspace::xtask_dir().join("java/nexmark/flink")])?;
    Ok(env::join_paths([classes, jars.class_path()])?)
}

/// Kafka Connect's worker, with its file connectors and Debezium.
pub(crate) fn connect_class_path() -> Result<OsString> {
    Ok(env::join_paths([Jars::connect()?.class_path(), Jars::debezium()?.class_path()])?)
}

/// Where the race's record is declared, in Avro and in Protobuf.
pub(crate) fn schemas_dir() -> PathBuf {
    workspace::xtask_dir().join("../vltava-race/schemas")
}

/// `kafka`, with the two formats' jars, the classes that their compilers make of the schemas, and our peer.
pub(crate) fn formats_class_path(kafka: &OsStr) -> Result<OsString> {
    let (jars, schemas, ours) = (Jars::formats()?, schemas_dir(), workspace::xtask_dir().join("java/race/formats"));
    let (sources, classes) = (jars.dir().join("generated"), jars.dir().join("classes"));
    let class_path = env::join_paths(env::split_paths(kafka).chain([jars.class_path(), classes.clone()]))?;
    fs::create_dir_all(&sources)?;

    let mut avro = java::jvm(&class_path, "256m", "error");
    avro.arg(ours.join("GenerateAvro.java")).arg(schemas.join("bid.avsc")).arg(&sources);
    process::run("generate Avro's classes", &mut avro)?;

    let mut fetched = fs::read_dir(jars.dir().join("lib"))?.flatten().map(|entry| entry.path());
    let protoc = fetched.find(|path| path.extension() == Some("exe".as_ref())).context("Maven fetched no protoc")?;
    fs::set_permissions(&protoc, Permissions::from_mode(0o755))?;
    let mut protoc = Command::new(protoc);
    protoc.current_dir(schemas).arg("--java_out").arg(&sources).arg("bid.proto");
    process::run("generate Protobuf's classes", &mut protoc)?;

    let mut javac = Command::new("javac");
    javac.args(["--release", "17", "-proc:none", "-cp"]).arg(&class_path).arg("-sourcepath").arg(sources);
    javac.arg("-d").arg(classes).arg(ours.join("Peer.java"));
    process::run("compile the peer", &mut javac).map(|()| class_path)
}
