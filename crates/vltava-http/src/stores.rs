//! The routes under `/stores`.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use vltava::query::StoreKind;

use crate::exposure::{Answer, Exposed};
use crate::failure::{Code, Failure};
use crate::params::{Params, refusal};
use crate::routes::Site;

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

    fn store_of(&self, asked: &Asked, kind: StoreKind) -> Result<&dyn Exposed, Failure> {
        let other = || refusal(format_args!("store `{}` has no {}", asked.store, label(kind)));
        Some(self.store(asked)?).filter(|store| store.kind() == kind).ok_or_else(other)
    }
}

pub(crate) async fn list(State(site): State<Arc<Site>>) -> Json<Value> {
    let stores = site.stores.iter();
    let stores =
        stores.map(|(name, it)| json!({"name": name, "kind": label(it.kind()), "has_changes": it.has_changes()}));
    Json(json!({"stores": Vec::from_iter(stores)}))
}

pub(crate) async fn row(State(site): State<Arc<Site>>, asked: Asked) -> Result<Response, Failure> {
    let store = site.store(&asked)?;
    asked.params.refuse_paging()?;
    respond(store.row(asked.params).await)
}

pub(crate) async fn page(State(site): State<Arc<Site>>, asked: Asked) -> Result<Response, Failure> {
    respond(site.store(&asked)?.page(asked.params).await)
}

pub(crate) async fn windows(State(site): State<Arc<Site>>, asked: Asked) -> Result<Response, Failure> {
    respond(site.store_of(&asked, StoreKind::Windows)?.page(asked.params).await)
}

pub(crate) async fn versions(State(site): State<Arc<Site>>, mut asked: Asked) -> Result<Response, Failure> {
    if asked.params.as_of.is_none() {
        asked.params.since.get_or_insert(0);
    }
    respond(site.store_of(&asked, StoreKind::Versions)?.page(asked.params).await)
}

fn respond(answer: Answer) -> Result<Response, Failure> {
    Ok(([(CONTENT_TYPE, axum::http::HeaderValue::from_static("application/json"))], answer?).into_response())
}

fn label(kind: StoreKind) -> &'static str {
    match kind {
        StoreKind::Windows => "windows",
        StoreKind::Versions => "versions",
        _ => "table",
    }
}
