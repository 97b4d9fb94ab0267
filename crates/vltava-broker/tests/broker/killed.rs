//! A broker in a process of its own, killed while it is being written to.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use vltava_broker::{Broker, Error, Options};
use vltava_host::Host;
use vltava_wire::messages::ProduceRequest;

use crate::support::*;

const DIR_VARIABLE: &str = "VLTAVA_TEST_BROKER_DIR";

/// This test binary, running only the test below, which the variable turns into a broker.
struct Process {
    child: Child,
    address: String,
}

impl Process {
    fn start(dir: &Path) -> Self {
        let _spawning = SPAWNING.lock();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["killed::every_acknowledged_write_survives", "--nocapture"]).env(DIR_VARIABLE, dir);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
        let address = lines.find_map(|line| Some(line.split_once("listening at ")?.1.to_owned()));
        Self { child, address: address.unwrap() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn serve_until_input_ends(dir: &Path) {
    let options = Options::new(dir).cleanup_interval(Duration::from_millis(1));
    let broker = Broker::start(options).unwrap();
    println!("listening at {}", broker.address());
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn every_acknowledged_write_survives() {
    if let Some(dir) = std::env::var_os(DIR_VARIABLE) {
        return serve_until_input_ends(dir.as_ref());
    }
    const KEYS: i32 = 7;
    let text = |number: i32| format!("{}={number:0500}", number % KEYS);
    let (dir, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let mut process = Process::start(dir.path());
    let mut client = Client::connect(&process.address);
    let topic_id = client.create("t", 1, &[("cleanup.policy", "compact"), ("internal.segment.bytes", "4000")]).unwrap();
    let (producer, mut next) = (client.producer_id(), 0);

    for _ in 0..8 {
        let send = |client: &mut Client, number| client.produce(stamped(producer, 0, number, &[&text(number)]));
        for _ in 0..random.i32(KEYS..60) {
            assert_eq!(send(&mut client, next), Ok(next.into()));
            next += 1;
        }
        client.commit(next.into(), "").unwrap();
        let in_flight = produce_request(stamped(producer, 0, next, &[&text(next)]).to_pieces());
        client.send::<ProduceRequest>(&in_flight, 9).unwrap();
        drop(process);

        process = Process::start(dir.path());
        client = Client::connect(&process.address);
        assert_eq!((client.metadata("t").topic_id, client.committed().offset), (topic_id, next.into()));
        assert_eq!(send(&mut client, next - 1), Ok(i64::from(next) - 1), "a repeat is still known");
        assert_eq!(send(&mut client, next), Ok(next.into()), "the batch in flight is stored once");
        next += 1;
        let latest: Vec<_> = (next - KEYS..next).map(|number| format!("{number} {}", text(number))).collect();
        assert!(client.read_all().ends_with(&latest));
    }
}

#[test]
fn a_second_process_is_refused_until_the_first_dies() {
    let (dir, host) = (tempfile::tempdir().unwrap(), Host::system().unwrap());
    let process = Process::start(dir.path());
    let refusal = Broker::start_on(&host, Options::new(dir.path())).unwrap_err();
    assert!(matches!(&refusal, Error::Locked { path, .. } if path == dir.path()), "{refusal}");
    assert!(refusal.to_string().contains("in use by another process"), "{refusal}");
    drop(process);
    Broker::start_on(&host, Options::new(dir.path())).unwrap();
}
