//! Requests to the other instances. The addresses come from the group alone, and no redirect is followed.

use std::error::Error;
use std::io;
use std::pin::Pin;

use axum::http::header::AUTHORIZATION;
use axum::http::{Method, Request};
use bytes::Bytes;
use futures_util::FutureExt;
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tokio::runtime::Handle;
use vltava::BoxError;

use crate::connections::STILL_LIMIT;
use crate::settings::Settings;

pub(crate) const QUERY_PATH: &str = "/peer/query";

const LARGEST_ANSWER: usize = 256 << 20;

#[derive(Clone)]
pub(crate) struct Peers {
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    scheme: &'static str,
    token: Option<String>,
    runtime: Handle,
}

impl Peers {
    pub(crate) fn new(settings: &Settings, runtime: Handle) -> vltava::Result<Self> {
        let mut plain = HttpConnector::new();
        plain.set_nodelay(true);
        plain.enforce_http(false);
        let connector = HttpsConnectorBuilder::new().with_tls_config(crate::tls::client(settings)?).https_or_http();
        let mut client = Client::builder(TokioExecutor::new());
        client.pool_timer(TokioTimer::new()).pool_idle_timeout(STILL_LIMIT / 2).pool_max_idle_per_host(32);
        Ok(Self {
            client: client.build(connector.enable_http1().wrap_connector(plain)),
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

fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
