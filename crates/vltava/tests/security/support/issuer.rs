//! An HTTP server that answers on cue, as an issuer of tokens or a schema registry.

use std::io::{BufRead, BufReader, Read};

use rustls::ServerConfig;

use super::*;

pub(crate) struct Issuer {
    pub(crate) url: String,
    pub(crate) requests: Arc<Mutex<Vec<String>>>,
}

impl Issuer {
    /// `respond` is given the request's number, from 0.
    pub(crate) fn new(
        tls: Option<Arc<ServerConfig>>,
        respond: impl Fn(usize) -> String + Send + Sync + 'static,
    ) -> Self {
        let (scheme, requests) = (if tls.is_some() { "https" } else { "http" }, Arc::<Mutex<Vec<String>>>::default());
        let recorded = requests.clone();
        let address = listen(tls, move |_, stream| {
            let (mut reader, mut request) = (BufReader::new(stream), String::new());
            while reader.read_line(&mut request).ok()? > 2 {}
            let length = request.lines().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
            reader.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request).ok()?;
            let mut recorded = recorded.lock().unwrap();
            recorded.push(request);
            reader.into_inner().write_all(respond(recorded.len() - 1).as_bytes()).ok()
        });
        Self { url: format!("{scheme}://{address}/oauth/token"), requests }
    }
}

pub(crate) fn http(status: u16, body: &str) -> String {
    format!("HTTP/1.1 {status} Whatever\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

pub(crate) fn grant(token: &str) -> String {
    http(200, &format!(r#"{{"access_token":"{token}","expires_in":3600}}"#))
}
