//! The console's files, which are compiled in.

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::Redirect;
use axum::routing::get;

const POLICY: &str =
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

macro_rules! files {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("../console/", $name))),)*] };
}

/// Each file's name and text.
const FILES: &[(&str, &str)] = files![
    "api.js",
    "chart.js",
    "diagnosis.js",
    "diagram.js",
    "dom.js",
    "evidence.js",
    "exact.js",
    "flow.js",
    "format.js",
    "graph.css",
    "graph.js",
    "health.js",
    "history.js",
    "icon.svg",
    "index.html",
    "inspector.js",
    "instances.js",
    "layout.js",
    "losses.js",
    "main.js",
    "overview.css",
    "overview.js",
    "page.css",
    "records.js",
    "route.js",
    "rows.js",
    "status.js",
    "stores.js",
    "theme.css",
    "theme.js",
    "token.js",
    "topology.js",
    "trends.js",
    "widgets.js",
];

pub(crate) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let entrances =
        Router::new().route("/", get(|uri| enter(uri, "console/"))).route("/console", get(|uri| enter(uri, "")));
    FILES.iter().fold(entrances, |router, &(name, text)| {
        let path = format!("/console/{}", if name == "index.html" { "" } else { name });
        router.route(&path, get(([(CONTENT_TYPE, media_type(name)), (CONTENT_SECURITY_POLICY, POLICY)], text)))
    })
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    }
}

/// The address is relative, since the routes may be nested or behind a proxy.
async fn enter(OriginalUri(uri): OriginalUri, rest: &str) -> Redirect {
    match uri.path().rsplit('/').next().filter(|last| !last.is_empty()) {
        Some(last) => Redirect::temporary(&format!("./{last}/{rest}")),
        None => Redirect::temporary(rest),
    }
}
