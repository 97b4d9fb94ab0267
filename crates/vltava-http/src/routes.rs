//! Every route, and those that take only a line or two.

use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use bytes::Bytes;
use vltava::service::Service;

use crate::failure::{Code, Failure};
use crate::site::Site;
use crate::{console, feed, peers, status, stores};

/// Only peers send one.
const LARGEST_BODY: usize = 1 << 20;

pub(crate) fn router(site: Arc<Site>) -> Router {
    let guarded = Router::new()
        .route("/stores", get(stores::list))
        .route("/stores/{store}/keys", get(stores::page))
        .route("/stores/{store}/keys/{key}", get(stores::row))
        .route("/stores/{store}/keys/{key}/windows", get(stores::windows))
        .route("/stores/{store}/keys/{key}/versions", get(stores::versions))
        .route("/stores/{store}/changes", get(feed::open))
        .route("/metrics", get(metrics))
        .route("/status", get(status::group))
        .route(status::INSTANCE_PATH, get(status::instance))
        .route(peers::QUERY_PATH, post(answer_peer).layer(DefaultBodyLimit::max(LARGEST_BODY)))
        .route_layer(from_fn_with_state(site.clone(), admit));
    Router::new()
        .route("/live", get(live))
        .route("/ready", get(ready))
        .route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], include_str!("openapi.json"))))
        .merge(console::router())
        .merge(guarded)
        .route_layer(map_response(harden))
        .with_state(site)
}

async fn admit(State(site): State<Arc<Site>>, request: Request, next: Next) -> Result<Response, Failure> {
    site.guard.admit(request.headers())?;
    Ok(next.run(request).await)
}

async fn live(State(site): State<Arc<Site>>) -> (StatusCode, &'static str) {
    match site.monitor.trouble() {
        None => (StatusCode::OK, "live\n"),
        // Anyone may ask, and an error may quote a record.
        Some(_) => (StatusCode::SERVICE_UNAVAILABLE, "a thread is stuck, or the instance has stopped\n"),
    }
}

async fn ready(State(site): State<Arc<Site>>) -> (StatusCode, String) {
    match site.monitor.has_settled() {
        true => (StatusCode::OK, "ready\n".into()),
        false => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {:?}\n", site.monitor.state())),
    }
}

async fn metrics(State(site): State<Arc<Site>>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], site.monitor.metrics().await.to_string())
}

async fn answer_peer(State(site): State<Arc<Site>>, request: Result<Bytes, BytesRejection>) -> Result<Bytes, Failure> {
    let (monitor, request) = (site.monitor.clone(), request?);
    site.parts.take(move || Ok(Service::answer(&monitor, request)?)).await
}

pub(crate) async fn unknown() -> Failure {
    Failure::new(Code::UnknownRoute, "there is no such route; a `/` in a key is written `%2F`")
}

/// Keeps a browser from taking a value for a page, and anything from keeping an old answer.
async fn harden(mut response: Response) -> Response {
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
