//! HTTP by hand, one request to a connection, so that the tests share no code with what they judge.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use tokio::net::TcpSocket;

use crate::rig::eventually;

pub(crate) const JSON: &str = "Content-Type: application/json\r\n";
pub(crate) const LINES: &str = "Content-Type: application/x-ndjson\r\n";

/// A request or a response.
#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub(crate) first_line: String,
    headers: BTreeMap<String, String>,
    pub(crate) body: String,
}

impl Message {
    pub(crate) fn read(socket: &TcpStream) -> io::Result<Self> {
        socket.set_read_timeout(Some(Duration::from_secs(60)))?;
        let mut reader = BufReader::new(socket);
        let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first_line = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        let field = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let headers = BTreeMap::from_iter(lines.filter_map(field));
        let mut body = vec![0; headers.get("content-length").ok_or(io::ErrorKind::UnexpectedEof)?.parse().unwrap()];
        reader.read_exact(&mut body)?;
        Ok(Self { first_line, headers, body: String::from_utf8(body).unwrap() })
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub(crate) fn status(&self) -> u16 {
        self.first_line.split(' ').nth(1).unwrap().parse().unwrap()
    }

    /// A response's status, and its count of records or its complaint.
    pub(crate) fn gist(&self) -> String {
        let json: serde_json::Value = serde_json::from_str(&self.body).unwrap();
        format!("{} {}", self.status(), json["detail"].as_str().map_or(json["records"].to_string(), String::from))
    }
}

/// A port for a source or a destination to listen at, and its client.
pub(crate) struct Port {
    pub(crate) address: SocketAddr,
    /// Linux lets a listener share it, and meanwhile gives it to nobody else.
    _reservation: Option<TcpSocket>,
}

impl Port {
    pub(crate) fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).and_then(|()| socket.bind(([127, 0, 0, 1], 0).into())).unwrap();
        Self { address: socket.local_addr().unwrap(), _reservation: cfg!(target_os = "linux").then_some(socket) }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/in", self.address)
    }

    pub(crate) fn await_listener(&self) {
        eventually(|| TcpStream::connect(self.address).is_ok());
    }

    pub(crate) fn send(&self, request: impl AsRef<[u8]>) -> io::Result<TcpStream> {
        let mut socket = TcpStream::connect(self.address)?;
        socket.write_all(request.as_ref()).map(|()| socket)
    }

    /// Posts, and does not wait for the answer.
    pub(crate) fn begin(&self, headers: &str, body: impl AsRef<[u8]>) -> io::Result<TcpStream> {
        let (body, host) = (body.as_ref(), self.address);
        let head = format!("POST /in HTTP/1.1\r\nHost: {host}\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
        self.send([head.as_bytes(), body].concat())
    }

    pub(crate) fn post(&self, headers: &str, body: impl AsRef<[u8]>) -> Message {
        Message::read(&self.begin(headers, body).unwrap()).unwrap()
    }

    pub(crate) fn ask(&self, request: &str) -> Message {
        Message::read(&self.send(request).unwrap()).unwrap()
    }

    /// Posts as a careful client does: again and again under one key, until it is acknowledged.
    pub(crate) fn insist(&self, key: impl std::fmt::Display, body: &str) {
        eventually(|| {
            let answer = self.begin(&keyed(&key), body).and_then(|socket| Message::read(&socket));
            answer.is_ok_and(|answer| answer.status() == 200)
        });
    }
}

pub(crate) fn keyed(key: impl std::fmt::Display) -> String {
    format!("{JSON}Idempotency-Key: {key}\r\n")
}
