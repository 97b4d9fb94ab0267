//! The console's files, which are compiled in.

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::Redirect;
use axum::routing::get;

const POLICY: &str =
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// Each file's path under `/console/`, its type and its text.
const FILES: &[(&str, &str, &str)] = &[("", "text/html; charset=utf-8", include_str!("../console/index.html"))];

pub(crate) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let entrances =
        Router::new().route("/", get(|uri| enter(uri, "console/"))).route("/console", get(|uri| enter(uri, "")));
    FILES.iter().fold(entrances, |router, &(path, kind, text)| {
        router
            .route(&format!("/console/{path}"), get(([(CONTENT_TYPE, kind), (CONTENT_SECURITY_POLICY, POLICY)], text)))
    })
}

/// The address is relative, since the routes may be nested or behind a proxy.
async fn enter(OriginalUri(uri): OriginalUri, rest: &str) -> Redirect {
    match uri.path().rsplit('/').next().filter(|last| !last.is_empty()) {
        Some(last) => Redirect::temporary(&format!("./{last}/{rest}")),
        None => Redirect::temporary(rest),
    }
}
