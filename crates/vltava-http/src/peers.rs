//! Requests to the other instances. The addresses come from the group alone, and no redirect is followed.

use std::io;
use std::pin::Pin;

use axum::http::header::AUTHORIZATION;
use axum::http::{Method, Request};
use bytes::Bytes;
use futures_util::FutureExt;
use http_body_util::{BodyExt, Full, Limited};
use tokio::runtime::Handle;
use vltava::BoxError;
use vltava_net::http::{Client, client, root_cause};

use crate::settings::{Settings, problem};

pub(crate) const QUERY_PATH: &str = "/peer/query";

const LARGEST_ANSWER: usize = 256 << 20;

#[derive(Clone)]
pub(crate) struct Peers {
    client: Client,
    scheme: &'static str,
    token: Option<String>,
    runtime: Handle,
}

impl Peers {
    pub(crate) fn new(settings: &Settings, runtime: Handle) -> vltava::Result<Self> {
        Ok(Self {
            client: client(settings.trust()).map_err(problem)?,
            scheme: if settings.is_secure { "https" } else { "http" },
            token: settings.tokens.first().map(|token| format!("Bearer {token}")),
            runtime,
        })
    }

    /// The body of a successful response. The future runs on any executor, and dropping it ends the request.
    pub(crate) fn call(
        &self,
        method: Method,
        server: &str,
        path: &str,
        body: Bytes,
    ) -> impl Future<Output = io::Result<Bytes>> + use<> {
        let mut request = Request::builder().method(method).uri(format!("{}://{server}{path}", self.scheme));
        if let Some(token) = &self.token {
            request = request.header(AUTHORIZATION, token);
        }
        let (client, request) = (self.client.clone(), request.body(Full::new(body)));
        let exchange = async move {
            let (head, body) = client.request(request?).await?.into_parts();
            let body = Limited::new(body, LARGEST_ANSWER).collect().await?.to_bytes();
            if head.status.is_success() { Ok(body) } else { Err(BoxError::from(refusal(head.status, &body))) }
        };
        let (report, outcome) = tokio::sync::oneshot::channel();
        self.runtime.spawn(async move {
            let mut report = report;
            tokio::select! {
                () = report.closed() => {}
                ended = exchange => drop(report.send(ended)),
            }
        });
        outcome.map(|ended| match ended {
            Ok(ended) => ended.map_err(|error| io::Error::other(root_cause(&*error))),
            Err(_) => Err(io::Error::other("this instance has stopped")),
        })
    }
}

impl vltava::service::Peers for Peers {
    fn send(&self, server: &str, request: Bytes) -> Pin<Box<dyn Future<Output = io::Result<Bytes>> + Send>> {
        Box::pin(self.call(Method::POST, server, QUERY_PATH, request))
    }
}

fn refusal(status: axum::http::StatusCode, body: &[u8]) -> String {
    let failure = serde_json::from_slice::<serde_json::Value>(body).unwrap_or_default();
    failure["message"].as_str().map_or_else(|| format!("it answered {status}"), String::from)
}
