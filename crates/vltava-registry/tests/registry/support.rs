//! A registry in a directory of its own, a bare HTTP client, and schemas to send.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::ops::Deref;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use vltava_registry::{Options, Registry};

pub(crate) const V1: &str = "application/vnd.schemaregistry.v1+json";

pub(crate) struct Fixture {
    client: Client,
    registry: Registry,
    pub(crate) dir: TempDir,
}

impl Fixture {
    pub(crate) fn new() -> Self {
        Self::at(tempfile::tempdir().unwrap())
    }

    pub(crate) fn at(dir: TempDir) -> Self {
        let registry = Registry::start(Options::new(dir.path())).unwrap();
        Self { client: Client::new(registry.url()), registry, dir }
    }

    pub(crate) fn stop(self) -> TempDir {
        drop(self.registry);
        self.dir
    }

    pub(crate) fn restart(self) -> Self {
        Self::at(self.stop())
    }
}

impl Deref for Fixture {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

pub(crate) struct Client {
    pub(crate) address: String,
}

impl Client {
    pub(crate) fn new(url: &str) -> Self {
        Self { address: url.strip_prefix("http://").unwrap().into() }
    }

    /// Each of `headers` ends in CRLF.
    pub(crate) fn send(&self, method: &str, path: &str, headers: &str, body: &[u8]) -> io::Result<Reply> {
        let mut socket = TcpStream::connect(&self.address)?;
        socket.set_read_timeout(Some(Duration::from_secs(120)))?;
        let length = body.len();
        let head =
            format!("{method} {path} HTTP/1.1\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n");
        socket.write_all(&[head.as_bytes(), body].concat())?;
        let mut response = String::new();
        socket.read_to_string(&mut response)?;
        let (head, body) = response.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Reply { status: head[9..12].parse().unwrap(), head: format!("{head}\r\n"), body: body.into() })
    }

    pub(crate) fn try_json(&self, method: &str, path: &str, body: &Value) -> io::Result<Reply> {
        self.send(method, path, &format!("Content-Type: {V1}\r\n"), body.to_string().as_bytes())
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "", b"").unwrap()
    }

    pub(crate) fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, "", b"").unwrap()
    }

    pub(crate) fn post(&self, path: &str, body: &Value) -> Reply {
        self.try_json("POST", path, body).unwrap()
    }

    pub(crate) fn put(&self, path: &str, body: &Value) -> Reply {
        self.try_json("PUT", path, body).unwrap()
    }

    pub(crate) fn offer(&self, subject: &str, schema: &Value) -> Reply {
        self.post(&format!("/subjects/{subject}/versions"), schema)
    }

    #[track_caller]
    pub(crate) fn register(&self, subject: &str, schema: &Value) -> i64 {
        self.offer(subject, schema).ok()["id"].as_i64().unwrap()
    }

    pub(crate) fn set_level(&self, subject: &str, level: &str) {
        self.put(&format!("/config/{subject}"), &json!({ "compatibility": level })).ok();
    }
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    head: String,
    pub(crate) body: String,
}

impl Reply {
    #[track_caller]
    pub(crate) fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    /// Checks for an error with this code and the status that goes with it, and gives its message.
    #[track_caller]
    pub(crate) fn refused(&self, code: u16) -> String {
        assert_eq!(self.status.to_string(), code.to_string()[..3], "{}", self.body);
        let error: Value = serde_json::from_str(&self.body).unwrap();
        assert_eq!(error["error_code"], code, "{}", self.body);
        error["message"].as_str().unwrap().into()
    }

    /// Checks for an error with this code, whose message has each of `words`.
    #[track_caller]
    pub(crate) fn refused_naming(&self, code: u16, words: &[&str]) {
        let message = self.refused(code);
        assert!(words.iter().all(|word| message.contains(word)), "{message} lacks one of {words:?}");
    }

    pub(crate) fn has_header(&self, line: &str) -> bool {
        self.head.contains(&format!("\r\n{line}\r\n"))
    }
}

/// An Avro record with these fields.
pub(crate) fn record(name: &str, fields: Value) -> Value {
    json!({ "schema": json!({ "type": "record", "name": name, "fields": fields }).to_string() })
}

/// One of many Avro schemas that can all read each other.
pub(crate) fn numbered(number: usize) -> Value {
    record("R", json!([{ "name": format!("f{number}"), "type": "int", "default": 0 }]))
}

pub(crate) fn proto(statements: &str) -> Value {
    json!({ "schemaType": "PROTOBUF", "schema": format!("syntax = \"proto3\";\n{statements}") })
}

pub(crate) fn json_schema(schema: Value) -> Value {
    json!({ "schemaType": "JSON", "schema": schema.to_string() })
}

/// Adds a field to a request.
pub(crate) fn with(mut request: Value, field: &str, value: Value) -> Value {
    request[field] = value;
    request
}
