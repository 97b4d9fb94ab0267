//! The least of HTTP clients, so that tests can send exactly what they mean.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

#[derive(Clone)]
pub(crate) struct Browser {
    pub(crate) address: SocketAddr,
    headers: String,
    tls: Option<Arc<rustls::ClientConfig>>,
}

pub(crate) struct Reply {
    pub(crate) status: u16,
    head: String,
    pub(crate) body: Box<dyn BufRead + Send>,
}

impl Browser {
    pub(crate) fn new(address: SocketAddr) -> Self {
        Self { address, headers: String::new(), tls: None }
    }

    pub(crate) fn with(&self, header: &str) -> Self {
        Self { headers: format!("{}{header}\r\n", self.headers), ..self.clone() }
    }

    pub(crate) fn trusting(&self, certificate: &rcgen::Certificate) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(certificate.der().clone()).unwrap();
        #[allow(deprecated, reason = "it is the provider that the server uses")]
        let builder = rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let config =
            builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
        Self { tls: Some(config.into()), ..self.clone() }
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Reply {
        self.send("GET", path, b"").unwrap()
    }

    /// The body of a successful answer.
    #[track_caller]
    pub(crate) fn json(&self, path: &str) -> Value {
        let reply = self.get(path);
        let (status, json) = (reply.status, reply.json());
        assert_eq!(status, 200, "{path}: {json}");
        json
    }

    /// The status and the code of a failure.
    #[track_caller]
    pub(crate) fn failure(&self, path: &str) -> String {
        let reply = self.get(path);
        format!("{} {}", { reply.status }, reply.json()["error"].as_str().unwrap_or("(none)"))
    }

    /// HTTP/1.0, so that a body ends with its connection.
    pub(crate) fn send(&self, method: &str, path: &str, body: &[u8]) -> io::Result<Reply> {
        let socket = TcpStream::connect(self.address)?;
        socket.set_read_timeout(Some(Duration::from_secs(60)))?;
        let head = format!("{method} {path} HTTP/1.0\r\ncontent-length: {}\r\n{}\r\n", body.len(), self.headers);
        let request = [head.as_bytes(), body].concat();
        match &self.tls {
            None => exchange(socket, &request),
            Some(tls) => {
                let session = rustls::ClientConnection::new(tls.clone(), self.address.ip().into()).unwrap();
                exchange(rustls::StreamOwned::new(session, socket), &request)
            }
        }
    }
}

fn exchange(mut stream: impl Read + Write + Send + 'static, request: &[u8]) -> io::Result<Reply> {
    // A server may refuse before it has read all of it.
    let _ = stream.write_all(request);
    let (mut body, mut head) = (BufReader::new(stream), String::new());
    while body.read_line(&mut head)? > 2 {}
    let status = head.split(' ').nth(1).and_then(|status| status.parse().ok());
    Ok(Reply { status: status.ok_or(io::ErrorKind::InvalidData)?, head, body: Box::new(body) })
}

impl Reply {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub(crate) fn text(self) -> String {
        io::read_to_string(self.body).unwrap()
    }

    #[track_caller]
    pub(crate) fn json(self) -> Value {
        let text = self.text();
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("not JSON: {text}"))
    }

    /// The data of the next server-sent event.
    pub(crate) fn event(&mut self) -> Option<Value> {
        let mut lines = (&mut self.body).lines().map(Result::unwrap);
        lines.find_map(|line| Some(serde_json::from_str(line.strip_prefix("data: ")?).unwrap()))
    }
}
