//! Just enough of an HTTP client. With HTTP/1.0, a body is whatever comes before the connection closes.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// The status and the body.
pub(super) fn ask(server: SocketAddr, path: &str, token: Option<&str>) -> Result<(u16, String)> {
    let mut stream = TcpStream::connect(server)?;
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    let authorization = token.map(|token| format!("Authorization: Bearer {token}\r\n")).unwrap_or_default();
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {server}\r\n{authorization}\r\n").as_bytes())?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    let (head, body) = response.split_once("\r\n\r\n").context("the response has no end to its headers")?;
    Ok((head.split(' ').nth(1).context("the response has no status")?.parse()?, body.into()))
}

/// The body, if the status is 200.
pub(super) fn get(server: SocketAddr, path: &str, token: Option<&str>) -> Result<String> {
    let (status, body) = ask(server, path, token).with_context(|| format!("cannot get {path}"))?;
    ensure!(status == 200, "the answer is {status}: {}", body.trim());
    Ok(body)
}

/// For a value in a query string.
pub(super) fn escape(value: &str) -> String {
    value.bytes().map(|byte| format!("%{byte:02X}")).collect()
}
