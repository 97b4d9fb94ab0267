//! A SeaweedFS of one test's own, and a look into it through its filer, which is not the way that the sink takes.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tempfile::TempDir;
use vltava_connect::folder::S3;

use crate::support::*;

pub(crate) struct Seaweed {
    dir: TempDir,
    ports: [u16; 8],
    server: Option<Child>,
}

pub(crate) fn address(endpoint: &str, url: &str) -> S3 {
    S3::at(url).endpoint(endpoint).region("us-east-1").key("tester", "hunter2")
}

impl Seaweed {
    /// It has the bucket `lake`.
    pub(crate) fn start() -> Self {
        let ports =
            [(); 8].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|it| it.local_addr().unwrap().port());
        let mut seaweed = Self { dir: TempDir::new().unwrap(), ports, server: None };
        let credentials = json!([{"accessKey": "tester", "secretKey": "hunter2"}]);
        let identities = json!({"identities": [{"name": "tester", "credentials": credentials, "actions": ["Admin"]}]});
        fs::write(seaweed.dir.path().join("s3.json"), identities.to_string()).unwrap();
        seaweed.restart();
        seaweed
    }

    /// Kills it if it runs, and waits until it takes writes again.
    pub(crate) fn restart(&mut self) {
        self.kill();
        let mut command = Command::new(std::env::var_os("TEST_WEED").expect("TEST_WEED names no program"));
        command.current_dir(&self.dir).args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]);
        command.args(["-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false", "-master.raftHashicorp"]);
        command.args(["-master.volumeSizeLimitMB=256", "-volume.max=100", "-volume.minFreeSpace=0"]);
        for (part, ports) in ["master", "volume", "filer", "s3"].iter().zip(self.ports.chunks(2)) {
            command.args([format!("-{part}.port={}", ports[0]), format!("-{part}.port.grpc={}", ports[1])]);
        }
        self.server = Some(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let takes_writes = || self.ask("PUT", "/buckets/lake/_probe", &[0; 2000]).is_some();
        eventually(|| TcpStream::connect(("127.0.0.1", self.ports[6])).is_ok() && takes_writes());
    }

    fn kill(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.kill().and_then(|()| server.wait()).unwrap();
        }
    }

    pub(crate) fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.ports[6])
    }

    pub(crate) fn folder(&self, prefix: &str) -> Folder {
        Folder::s3(address(&self.endpoint(), &format!("s3://lake/{prefix}")))
    }

    /// The paths of what a reader sees under a prefix.
    pub(crate) fn list(&self, prefix: &str) -> Vec<String> {
        let listing = self.ask("GET", &format!("/buckets/lake/{prefix}/"), &[]).unwrap_or_default();
        let listing: Value = serde_json::from_slice(&listing).unwrap_or_default();
        let entries = listing["Entries"].as_array().into_iter().flatten().flat_map(|entry| {
            let path = entry["FullPath"].as_str().unwrap().strip_prefix("/buckets/lake/").unwrap();
            match entry["Mode"].as_u64().unwrap() >> 31 {
                _ if path.ends_with("/_vltava") => Vec::new(),
                1 => self.list(path),
                _ => vec![path.into()],
            }
        });
        entries.collect()
    }

    /// A copy of that.
    pub(crate) fn download(&self, prefix: &str) -> PathBuf {
        let copy = self.dir.path().join(format!("copy-{}", fastrand::u64(..)));
        for path in self.list(prefix) {
            fs::create_dir_all(copy.join(&path).parent().unwrap()).unwrap();
            fs::write(copy.join(&path), self.ask("GET", &format!("/buckets/lake/{path}"), &[]).unwrap()).unwrap();
        }
        copy.join(prefix)
    }

    fn ask(&self, method: &str, path: &str, body: &[u8]) -> Option<Vec<u8>> {
        let path = utf8_percent_encode(path, NON_ALPHANUMERIC).to_string().replace("%2F", "/");
        let head = format!(
            "{method} {path}?limit=1000 HTTP/1.0\r\nAccept: application/json\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        let (mut socket, mut answer) = (TcpStream::connect(("127.0.0.1", self.ports[4])).ok()?, Vec::new());
        socket.write_all(&[head.as_bytes(), body].concat()).and_then(|()| socket.read_to_end(&mut answer)).ok()?;
        let start = answer.windows(4).position(|it| it == b"\r\n\r\n").filter(|_| answer.starts_with(b"HTTP/1.0 2"))?;
        Some(answer.split_off(start + 4))
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        self.kill();
    }
}
