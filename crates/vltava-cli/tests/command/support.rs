//! Running the command.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

pub(crate) use rustix::process::Signal;
pub(crate) use serde_json::{Value, json};
use tempfile::TempDir;
pub(crate) use vltava::client::{Admin, Consumer, Outgoing, Producer, Wait};
pub(crate) use vltava::{Config, Headers, Record, Topic};

pub(crate) const PERSON: &str =
    r#"{"type":"record","name":"Person","fields":[{"name":"name","type":"string"},{"name":"age","type":"int"}]}"#;

pub(crate) type RawTopic = Topic<Option<Vec<u8>>, Option<Vec<u8>>>;

/// The command with these arguments, which spaces part, and with none of the caller's settings.
pub(crate) fn vltava(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_vltava"));
    command.env_clear().args(arguments.split(' ').filter(|word| !word.is_empty()));
    command
}

pub(crate) struct Outcome {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Outcome {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).and_then(|()| file.rewind()).unwrap();
    let output = command.stdin(file).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Outcome {
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    pub(crate) fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Asserts that it ended with this code and one error that has all these words, and gives what it had printed.
    #[track_caller]
    pub(crate) fn fails(self, code: i32, words: &[&str]) -> String {
        let errors = Vec::from_iter(self.stderr.lines().filter(|line| line.starts_with("error: ")));
        assert_eq!((self.code, errors.len()), (Some(code), 1), "{}", self.stderr);
        assert!(words.iter().all(|word| errors[0].contains(word)), "{}", self.stderr);
        self.stdout
    }
}

/// A child that is killed when it is dropped.
pub(crate) struct Running {
    pub(crate) child: Child,
    stdout: Option<BufReader<ChildStdout>>,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { stdout: child.stdout.take().map(BufReader::new), child }
    }

    pub(crate) fn line(&mut self) -> String {
        self.stdout.as_mut().unwrap().lines().next().expect("its output has ended").unwrap()
    }

    pub(crate) fn close_output(&mut self) {
        self.stdout = None;
    }

    pub(crate) fn signal(&self, signal: Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    /// Its input stays open meanwhile.
    pub(crate) fn finish(&mut self) -> Outcome {
        let (mut stdout, mut stderr) = (String::new(), String::new());
        if let Some(pipe) = &mut self.stdout {
            pipe.read_to_string(&mut stdout).unwrap();
        }
        self.child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        Outcome { code: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// A `vltava dev`, and a directory for a test's files.
pub(crate) struct Dev {
    pub(crate) process: Running,
    pub(crate) brokers: String,
    pub(crate) registry: String,
    pub(crate) dir: TempDir,
}

impl Dev {
    pub(crate) fn start() -> Self {
        Self::start_in(tempfile::tempdir().unwrap())
    }

    pub(crate) fn start_in(dir: TempDir) -> Self {
        let mut process = Running::start(vltava("dev --dir data --port 0 --registry-port 0 --json").current_dir(&dir));
        let addresses: Value = serde_json::from_str(&process.line()).unwrap();
        let [brokers, registry] = ["brokers", "registry"].map(|name| addresses[name].as_str().unwrap().to_owned());
        Self { process, brokers, registry, dir }
    }

    /// The command with `-b`, and with the registry's URL in place of the word `URL`.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = vltava(&format!("{} -b {}", arguments.replace("URL", &self.registry), self.brokers));
        command.current_dir(&self.dir);
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Outcome {
        self.feed(arguments, "")
    }

    pub(crate) fn feed(&self, arguments: &str, input: impl AsRef<[u8]>) -> Outcome {
        run(&mut self.command(arguments), input)
    }

    /// Consumes a whole topic.
    pub(crate) fn read(&self, arguments: &str) -> Outcome {
        self.run(&format!("consume {arguments} --from-beginning --exit"))
    }

    /// One field of each of a topic's records.
    #[track_caller]
    pub(crate) fn column(&self, arguments: &str, field: &str) -> Value {
        let lines = self.read(&format!("{arguments} --json")).ok();
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()[field].take()).collect()
    }

    pub(crate) fn write_file(&self, name: impl AsRef<Path>, text: &str) {
        fs::write(self.dir.path().join(name), text).unwrap();
    }

    pub(crate) fn register(&self, subject: &str, file: &str, text: &str) {
        self.write_file(file, text);
        self.run(&format!("schemas register {subject} {file} --registry URL")).ok();
    }

    pub(crate) fn config(&self) -> Config {
        Config::default().set("bootstrap.servers", &self.brokers)
    }

    /// Creates a topic if need be, and writes exactly these records.
    pub(crate) fn send<R>(&self, topic: &str, records: impl IntoIterator<Item = R>)
    where
        R: Into<Outgoing<Option<Vec<u8>>, Option<Vec<u8>>>>,
    {
        self.run(&format!("topics create {topic} --if-not-exists")).ok();
        let (producer, topic) = (Producer::connect(&self.config()).wait().unwrap(), RawTopic::new(topic));
        records.into_iter().for_each(|record| drop(producer.send(&topic, record).wait().unwrap()));
        producer.flush().wait().unwrap();
    }

    pub(crate) fn send_values(&self, topic: &str, values: &[&[u8]]) {
        self.send(topic, values.iter().map(|value| (None, bytes(value))));
    }
}

pub(crate) fn bytes(bytes: impl AsRef<[u8]>) -> Option<Vec<u8>> {
    Some(bytes.as_ref().into())
}

/// Where `cargo xtask interop` has put another's program.
pub(crate) fn provided(variable: &str) -> OsString {
    std::env::var_os(variable).expect("run this through `cargo xtask interop`")
}

/// The address of a server that hangs up on everyone.
pub(crate) fn dead_end() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || listener.incoming().for_each(drop));
    address
}

#[track_caller]
pub(crate) fn wait_until(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(150);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain");
        thread::sleep(Duration::from_millis(100));
    }
}
