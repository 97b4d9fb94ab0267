//! A real process between clients and a destination, killed again and again.

use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use vltava_connect::http::{Endpoint, Listener};

use crate::destination::{Destination, Reply};
use crate::rig::*;
use crate::wire::Port;

const FROM: &str = "TEST_CHILD_FROM";
const TO: &str = "TEST_CHILD_TO";
const CLIENTS: usize = 6;
const KILLS: usize = 8;

/// It is killed when it is dropped.
struct Relay(Child);

impl Relay {
    fn spawn(rig: &Rig, from: &str, to: &str) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([std::thread::current().name().unwrap(), "--exact"]).env(FROM, from).env(TO, to);
        for (key, value) in rig.settings("one") {
            command.env(format!("VLTAVA_{}", key.to_uppercase().replace('.', "_")), value);
        }
        Self(command.stdout(Stdio::null()).spawn().unwrap())
    }

    fn run(from: &str, to: &str) {
        let sink = Endpoint::at(to).with_ids().batch_records(25).json_arrays().unwrap();
        let describe = |builder: &Builder| {
            builder.read_from("in", Listener::at(from).json::<i64>().unwrap()).write_to("out", sink)
        };
        app(Config::default().with_env().unwrap(), describe).run().unwrap();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn killed_again_and_again_it_delivers_each_acknowledged_record_once() {
    if let (Ok(from), Ok(to)) = (std::env::var(FROM), std::env::var(TO)) {
        return Relay::run(&from, &to);
    }
    let seed = std::env::var("TEST_SEED").map_or_else(|_| fastrand::u64(..), |it| it.parse().unwrap());
    println!("TEST_SEED={seed}");
    let (rig, port, mut rng) = (Rig::new(), Port::reserve(), fastrand::Rng::with_seed(seed));
    let mut luck = rng.fork();
    let destination = Destination::new(move |_| if luck.u8(..10) == 0 { Reply::HangUp } else { Reply::Status(200) });
    let (next, limit, acknowledged) = (AtomicI64::new(0), AtomicI64::new(i64::MAX), Mutex::new(Vec::new()));
    let client = || {
        for first in std::iter::repeat_with(|| next.fetch_add(3, SeqCst)).take_while(|&it| it < limit.load(SeqCst)) {
            let values = [first, first + 1, first + 2];
            // As if the first answer had been lost.
            (0..1 + first % 2).for_each(|_| port.insist(first, &format!("{values:?}")));
            acknowledged.lock().unwrap().extend(values);
        }
    };
    let _last = std::thread::scope(|scope| {
        (0..CLIENTS).for_each(|_| _ = scope.spawn(client));
        for _ in 0..KILLS {
            // The two ends move at different moments of a commit interval.
            let (by_clients, steps) = (rng.bool(), rng.usize(1..4));
            let progress =
                || if by_clients { acknowledged.lock().unwrap().len() / 50 } else { destination.requests().len() };
            let (goal, _relay) = (progress() + steps, Relay::spawn(&rig, &port.url(), &destination.url()));
            eventually(|| progress() >= goal);
        }
        limit.store(0, SeqCst);
        Relay::spawn(&rig, &port.url(), &destination.url())
    });

    // There is one partition, so all else comes before this.
    port.insist("last", "-1");
    eventually(|| destination.values_once_per_id().contains(&-1));
    let (mut found, mut expected) = (destination.values_once_per_id(), acknowledged.into_inner().unwrap());
    expected.push(-1);
    found.sort_unstable();
    expected.sort_unstable();
    assert_eq!(found, expected);
}
