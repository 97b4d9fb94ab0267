//! The routes under `/stores`.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::HeaderValue;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Value, json};
use vltava::client::Wait;
use vltava::query::StoreKind;

use crate::exposure::Exposed;
use crate::failure::{Code, Failure};
use crate::params::{Params, refusal};
use crate::site::Site;

/// A request's path and query string. A key in the path counts as the parameter `key`.
pub(crate) struct Asked {
    store: String,
    pub(crate) params: Params,
}

#[derive(Deserialize)]
struct Segments {
    store: String,
    key: Option<String>,
}

impl<S: Send + Sync> FromRequestParts<S> for Asked {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let path: Result<_, PathRejection> = Path::from_request_parts(parts, state).await;
        // The parser would put U+FFFD in their place, and so look for another key.
        if percent_decode_str(parts.uri.query().unwrap_or_default()).decode_utf8().is_err() {
            return Err(Failure::new(Code::BadKey, "the query string has bytes that are not UTF-8"));
        }
        let query: Result<_, QueryRejection> = Query::try_from_uri(&parts.uri);
        let (Path(Segments { store, key }), Query::<Params>(mut params)) = (path?, query?);
        if key.is_some() && params.key.is_some() {
            return Err(refusal("the path has a key already"));
        }
        params.key = key.or(params.key);
        Ok(Self { store, params })
    }
}

impl Site {
    pub(crate) fn store(&self, asked: &Asked) -> Result<&dyn Exposed, Failure> {
        let unknown = || Failure::new(Code::UnknownStore, format_args!("no store {:?} is exposed", asked.store));
        self.stores.get(&asked.store).map(|store| &**store).ok_or_else(unknown)
    }

    fn require(&self, asked: &Asked, kind: StoreKind) -> Result<(), Failure> {
        let other = || refusal(format_args!("store `{}` has no {}", asked.store, label(kind)));
        (self.store(asked)?.kind() == kind).then_some(()).ok_or_else(other)
    }
}

pub(crate) async fn list(State(site): State<Arc<Site>>) -> Json<Value> {
    let stores = site.stores.iter();
    let stores = stores.map(|(name, it)| json!({"name": name, "kind": label(it.kind()), "has_feed": it.has_feed()}));
    Json(json!({"stores": Vec::from_iter(stores)}))
}

pub(crate) async fn row(State(site): State<Arc<Site>>, asked: Asked) -> Result<Response, Failure> {
    let store = site.store(&asked)?;
    asked.params.refuse_paging()?;
    Ok(respond(store.row(asked.params).await?.into()))
}

pub(crate) async fn page(State(site): State<Arc<Site>>, asked: Asked) -> Result<Response, Failure> {
    site.store(&asked)?;
    let turn = site.clone();
    turn.pages.take(move || Ok(site.store(&asked)?.page(asked.params).wait()?.into())).await.map(respond)
}

pub(crate) async fn windows(State(site): State<Arc<Site>>, asked: Asked) -> Result<Response, Failure> {
    site.require(&asked, StoreKind::Windows)?;
    page(State(site), asked).await
}

pub(crate) async fn versions(State(site): State<Arc<Site>>, mut asked: Asked) -> Result<Response, Failure> {
    if asked.params.as_of.is_none() {
        asked.params.since.get_or_insert(0);
    }
    site.require(&asked, StoreKind::Versions)?;
    page(State(site), asked).await
}

fn respond(json: Bytes) -> Response {
    ([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], json).into_response()
}

fn label(kind: StoreKind) -> &'static str {
    match kind {
        StoreKind::Windows => "windows",
        StoreKind::Versions => "versions",
        _ => "table",
    }
}
