//! Apache Kafka's and other peers' jars, which Maven fetches once into `target`, and the Java programs that run on them.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, DirEntry, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::{process, workspace};

const POM: &str = include_str!("../java/pom.xml");
const FLINK_POM: &str = include_str!("../java/nexmark/flink/pom.xml");
const FORMATS_POM: &str = include_str!("../java/race/formats/pom.xml");
const APICURIO_POM: &str = include_str!("../apicurio/pom.xml");
const CONNECT_POM: &str = include_str!("../connect/pom.xml");
const DEBEZIUM_POM: &str = include_str!("../connect/debezium/pom.xml");
const JDK_PACKAGE: &str = "default-jdk-headless";

/// Options for a [`jvm`] that has little to do: it starts sooner and takes less of the machine.
pub(crate) const LIGHT: &[&str] = &["-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:-UseParallelGC", "-XX:+UseSerialGC"];

/// The jars of one release of Apache Kafka, or of another peer.
pub(crate) struct Jars {
    dir: PathBuf,
}

impl Jars {
    /// The release that `pom.xml` names, for which our Java sources are written.
    pub(crate) fn pinned() -> Result<Self> {
        Self::kafka(None)
    }

    /// The release that `KAFKA_VERSION` names, or else the pinned one.
    pub(crate) fn chosen() -> Result<Self> {
        Self::kafka(env::var("KAFKA_VERSION").ok().as_deref().filter(|version| !version.is_empty()))
    }

    pub(crate) fn flink() -> Result<Self> {
        Self::fetch("Apache Flink", workspace::target_dir()?.join("flink"), FLINK_POM, None)
    }

    pub(crate) fn formats() -> Result<Self> {
        let platform = format!("-Dplatform=linux-{}", env::consts::ARCH.replace("aarch64", "aarch_64"));
        Self::fetch("Avro and Protobuf", workspace::target_dir()?.join("formats"), FORMATS_POM, Some(platform))
    }

    pub(crate) fn apicurio() -> Result<Self> {
        Self::fetch("Apicurio", workspace::target_dir()?.join("apicurio"), APICURIO_POM, None)
    }

    pub(crate) fn connect() -> Result<Self> {
        Self::fetch("Kafka Connect", workspace::target_dir()?.join("connect"), CONNECT_POM, None)
    }

    pub(crate) fn debezium() -> Result<Self> {
        Self::fetch("Debezium", workspace::target_dir()?.join("debezium"), DEBEZIUM_POM, None)
    }

    fn kafka(version: Option<&str>) -> Result<Self> {
        let dir = workspace::target_dir()?.join("kafka").join(version.unwrap_or("pinned"));
        Self::fetch("Apache Kafka", dir, POM, version.map(|version| format!("-Dkafka.version={version}")))
    }

    fn fetch(product: &str, dir: PathBuf, pom: &str, maven_option: Option<String>) -> Result<Self> {
        process::require("java", JDK_PACKAGE)?;
        fs::create_dir_all(&dir)?;
        let lock = File::create(dir.join("lock"))?;
        lock.lock()?;

        // The POM is renamed last, so under this name it says what the directory holds in full.
        let (fetching, fetched, lib) = (dir.join("pom.xml"), dir.join("fetched.xml"), dir.join("lib"));
        if !fs::read_to_string(&fetched).is_ok_and(|held| held == pom) {
            process::require("mvn", "maven")?;
            eprintln!("fetching {product} into {}", dir.display());
            if lib.exists() {
                fs::remove_dir_all(lib)?;
            }
            fs::write(&fetching, pom)?;
            let mut maven = Command::new("mvn");
            maven.current_dir(&dir).args(["--quiet", "--batch-mode", "-Dstyle.color=never"]);
            maven.args(["dependency:copy-dependencies", "-DoutputDirectory=lib"]);
            process::run(&format!("fetch {product}"), maven.args(maven_option))?;
            fs::rename(fetching, fetched)?;
        }
        Ok(Self { dir })
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    pub(crate) fn class_path(&self) -> PathBuf {
        self.dir.join("lib").join("*")
    }

    /// Compiles those of our Java sources that need only Kafka's jars, and returns the classes' directory.
    pub(crate) fn compile_sources(&self) -> Result<PathBuf> {
        let entries = fs::read_dir(workspace::xtask_dir().join("java"))?.collect::<Result<Vec<_>, _>>()?;
        self.compile(entries.iter().map(DirEntry::path).filter(|path| path.is_dir()))
    }

    /// Compiles the sources directly in `packages`, with warnings as errors, and returns the classes' directory.
    pub(crate) fn compile(&self, packages: impl IntoIterator<Item = PathBuf>) -> Result<PathBuf> {
        process::require("javac", JDK_PACKAGE)?;
        let classes = self.dir.join("classes");
        let mut javac = Command::new("javac");
        javac.args(["--release", "17", "-proc:none", "-Xlint:all", "-Werror"]);
        javac.arg("-cp").arg(self.class_path()).arg("-d").arg(&classes);
        for package in packages {
            for file in fs::read_dir(package)? {
                javac.args(Some(file?.path()).filter(|path| path.extension() == Some("java".as_ref())));
            }
        }
        process::run("compile the Java sources", &mut javac)?;
        Ok(classes)
    }
}

/// A JVM that logs at `log_level`. The caller adds further options, then the class and its arguments.
pub(crate) fn jvm(class_path: impl AsRef<OsStr>, max_heap: &str, log_level: &str) -> Command {
    let mut java = Command::new("java");
    java.arg("-cp").arg(class_path).arg(format!("-Xmx{max_heap}")).arg("-XX:+UseParallelGC");
    java.arg(format!("-Dorg.slf4j.simpleLogger.defaultLogLevel={log_level}"));
    java
}
