//! What a client of the source sees, and what comes of it.

use std::net::TcpStream;

use serde::de::DeserializeOwned;
use vltava::prelude::Json;
use vltava::{Running, State};
use vltava_connect::http::Listener;

use crate::rig::*;
use crate::wire::{JSON, LINES, Message, Port, keyed};

/// A source that writes to a topic.
pub(crate) struct Site<V> {
    pub(crate) rig: Rig,
    pub(crate) port: Port,
    out: Topic<(), V>,
}

impl<V: DeserializeOwned + Codable + Send> Site<V> {
    pub(crate) fn new() -> Self {
        let rig = Rig::new();
        Self { out: rig.topic("out", 1), rig, port: Port::reserve() }
    }

    pub(crate) fn listener(&self) -> Listener {
        Listener::at(&self.port.url())
    }

    fn app(&self, instance: &str, listener: Listener) -> App {
        app(self.rig.config(instance), |builder| builder.read_from("in", listener.json().unwrap()).to(&self.out))
    }

    pub(crate) fn start(&self, instance: &str, listener: Listener) -> Running {
        let running = self.app(instance, listener).start().unwrap();
        self.port.await_listener();
        running
    }

    /// A commit is durable a moment before readers can see it.
    #[track_caller]
    pub(crate) fn expect(&self, values: &[V])
    where
        V: PartialEq + std::fmt::Debug,
    {
        eventually(|| self.rig.values(&self.out).len() >= values.len());
        assert_eq!(self.rig.values(&self.out), values);
    }
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "i64")]
struct Cents(i64);

impl TryFrom<i64> for Cents {
    type Error = &'static str;

    fn try_from(cents: i64) -> Result<Self, Self::Error> {
        if cents < 0 { Err("it is negative") } else { Ok(Self(cents)) }
    }
}

impl Codable for Cents {
    type Codec = Json;
}

#[test]
fn a_body_is_taken_whole_or_is_refused_with_its_line() {
    let site = Site::<Cents>::new();
    let _running = site.start("one", site.listener());
    for (headers, body, expected) in [
        (JSON, &b"1"[..], "200 1"),
        (JSON, b" [2,\n 3]\n", "200 2"),
        (JSON, b"[]", "200 0"),
        (JSON, b"4\n5\n", "200 2"),
        (JSON, b" \n", "400 the body is empty"),
        (JSON, b"[90,\n91,\n\"x\"]", "400 line 3, column 3: invalid type: string \"x\", expected i64"),
        (JSON, b"[90,\n91", "400 line 2, column 2: EOF while parsing a list"),
        (JSON, b"[90]\n[91]", "400 line 2, column 1: trailing characters"),
        (JSON, b"90\n\n-1\n91", "400 line 3: it is negative"),
        (LINES, b"90\n\n-1\n", "400 line 3: it is negative"),
        (LINES, b"90\n91 92\n", "400 line 2, column 4: trailing characters"),
        (LINES, b"90\n\xff", "400 line 2, column 1: expected value"),
        (LINES, b"\xef\xbb\xbf6\r\n\r\n7", "200 2"),
        ("Content-Type: Application/CloudEvents+JSON; charset=utf-8\r\n", b"8", "200 1"),
        ("", b"90", "415 Content-Type must be application/json or application/x-ndjson"),
        (&format!("{JSON}Content-Encoding: gzip\r\n"), b"90", "415 the body must not be compressed"),
        (JSON, b"9", "200 1"),
    ] {
        assert_eq!(site.port.post(headers, body).gist(), expected, "{}", body.escape_ascii());
    }
    assert_eq!(site.port.ask("POST /other HTTP/1.1\r\n\r\n").status(), 404);
    let wrong = site.port.ask("GET /in?a=b HTTP/1.1\r\n\r\n");
    assert_eq!((wrong.status(), wrong.header("allow")), (405, "POST"));
    site.expect(&Vec::from_iter((1..=9).map(Cents)));
}

#[test]
fn a_body_over_the_limit_is_refused_however_it_comes() {
    let site = Site::<i64>::new();
    let _running = site.start("one", site.listener().body_bytes(8));
    let head = format!("POST /in HTTP/1.1\r\n{JSON}");
    for answer in [
        site.port.post(JSON, "123456789"),
        site.port.post(JSON, vec![b' '; 32 << 20]),
        site.port.ask(&format!("{head}Transfer-Encoding: chunked\r\n\r\n5\r\n12345\r\n4\r\n6789\r\n0\r\n\r\n")),
        site.port.ask(&format!("{head}Expect: 100-continue\r\nContent-Length: 9\r\n\r\n")),
    ] {
        assert_eq!(answer.gist(), "413 a body may have at most 8 bytes");
    }
    assert_eq!(site.port.post(JSON, "12345678").status(), 200);
    site.expect(&[12_345_678]);
}

#[test]
fn a_record_over_the_limit_is_refused_with_its_whole_body() {
    let site = Site::<i64>::new();
    let _running = site.start("one", site.listener().record_bytes(3));
    assert_eq!(site.port.post(JSON, "[1, 1000]").gist(), "413 record 2 has over 3 bytes");
    assert_eq!(site.port.post(JSON, "[2, 999]").status(), 200);
    site.expect(&[2, 999]);
}

#[test]
fn nothing_is_acknowledged_before_its_commit_and_a_full_queue_turns_requests_away() {
    let site = Site::<i64>::new();
    let running = site.start("one", site.listener().body_bytes(100).queue_bytes(6 * 1025));
    running.ready().wait().unwrap();
    running.pause();
    eventually(|| running.state() == State::Paused);

    let sockets = Vec::from_iter((0..10).map(|_| site.port.begin(JSON, "7").unwrap()));
    let is_answered = |socket: &&TcpStream| {
        socket.set_nonblocking(true).unwrap();
        let is_answered = socket.peek(&mut [0]).is_ok();
        socket.set_nonblocking(false).unwrap();
        is_answered
    };
    eventually(|| sockets.iter().filter(is_answered).count() >= 4);
    let (refused, waiting): (Vec<_>, Vec<_>) = sockets.iter().partition(is_answered);
    for answer in refused.into_iter().map(|socket| Message::read(socket).unwrap()) {
        assert_eq!((answer.status(), answer.header("retry-after")), (503, "1"));
    }
    running.resume();
    assert_eq!(Vec::from_iter(waiting.into_iter().map(|socket| Message::read(socket).unwrap().status())), [200; 6]);
    assert_eq!(site.port.post(JSON, "8").status(), 200);
    site.expect(&[7, 7, 7, 7, 7, 7, 8]);
}

#[test]
fn the_latest_keys_are_taken_once_even_on_another_instance() {
    let site = Site::<i64>::new();
    let post = |key: &str, body: &str| site.port.post(&keyed(key), body).gist();
    let running = site.start("one", site.listener().remembers_keys(2));
    let together = Vec::from_iter((0..8).map(|_| site.port.begin(&keyed("z"), "[1,2]").unwrap()));
    together.iter().for_each(|socket| assert_eq!(Message::read(socket).unwrap().gist(), "200 2"));
    assert_eq!(post("\"z\"", "[1,2]"), "200 2");
    assert_eq!(post("z", "[1,3]"), "422 this Idempotency-Key has been used with another body");
    assert!(post("y", "oops").starts_with("400"));
    assert_eq!([post("y", "3"), post("x", "4")], ["200 1"; 2]);
    for key in ["\"\"", "ž", &"k".repeat(256), "a\r\nIdempotency-Key: b"] {
        assert!(post(key, "90").starts_with("400 there may be one Idempotency-Key"), "{key}");
    }
    running.close().unwrap();
    eventually(|| TcpStream::connect(site.port.address).is_err());

    // `z` is forgotten. To take it again pushes out `y`, which is the oldest though not the first by name.
    let _running = site.start("two", site.listener().remembers_keys(2));
    assert_eq!([post("y", "3"), post("z", "5"), post("x", "4"), post("y", "6")], ["200 1"; 4]);
    site.expect(&[1, 2, 3, 4, 5, 6]);
}

#[test]
fn one_instance_of_a_group_listens_and_the_other_takes_over() {
    let (site, other) = (Site::<i64>::new(), Port::reserve());
    let one = site.start("one", site.listener());
    let two = site.app("two", Listener::at(&other.url())).start().unwrap();
    two.ready().wait().unwrap();
    site.port.insist("a", "1");
    assert!(TcpStream::connect(other.address).is_err());
    one.close().unwrap();
    other.insist("a", "1");
    other.insist("b", "2");
    site.expect(&[1, 2]);
}

#[test]
fn it_waits_for_a_port_that_is_taken_and_does_not_listen_while_draining() {
    let site = Site::<i64>::new();
    let squatter = std::net::TcpListener::bind(site.port.address).unwrap();
    site.app("one", site.listener()).run_until_drained().unwrap();
    let running = site.app("one", site.listener()).start().unwrap();
    eventually(|| running.metrics().wait().sum("vltava_connector_failures_total", &[]) >= Some(1.0));
    drop(squatter);
    site.port.insist("a", "1");
    site.expect(&[1]);
}
