//! `/schemas`. Ids are global, so the `subject` that clients add to pick a context is not needed.

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::{Path, Query, State};
use serde_json::json;

use super::Answer;
use super::params::Params;
use crate::limits;
use crate::refusal::{Code, Refusal, Result};
use crate::state::Id;
use crate::store::Store;

pub(super) async fn list(State(store): State<Store>, Query(params): Query<Params>) -> Answer {
    let page = store.read(move |state| {
        let all = state.subjects(params.prefix(), params.scope()).flat_map(|subject| {
            let versions = || state.versions(subject, params.scope());
            versions().skip(if params.latest_only.0 { versions().count().saturating_sub(1) } else { 0 })
        });
        let page: Vec<_> = params.page(all).take(limits::PAGE_SCHEMAS).collect();
        if page.iter().map(|version| version.definition.size()).sum::<usize>() > limits::PAGE_BYTES {
            let limit = limits::PAGE_BYTES;
            return Err(Code::NotPermitted
                .because(format_args!("These schemas have more than {limit} bytes. Ask for fewer, with `limit`.")));
        }
        page.into_iter().map(|version| params.version(version)).collect()
    });
    page.await.map(Json)
}

pub(super) async fn by_id(State(store): State<Store>, Path(id): Path<String>, Query(params): Query<Params>) -> Answer {
    let schema = store.read(move |state| {
        let mut fields = params.schema(state.schema(parse(&id)?)?)?;
        if params.fetch_max_id.0 {
            fields.insert("maxId".into(), state.last_id().into());
        }
        Ok(fields.into())
    });
    schema.await.map(Json)
}

pub(super) async fn text(
    State(store): State<Store>,
    Path(id): Path<String>,
    Query(params): Query<Params>,
) -> Result<String> {
    store.read(move |state| params.text(state.schema(parse(&id)?)?)).await
}

pub(super) async fn subjects(
    State(store): State<Store>,
    Path(id): Path<String>,
    Query(params): Query<Params>,
) -> Answer {
    let id = parse(&id)?;
    let names = store.read(move |state| {
        state.schema(id)?;
        let names: BTreeSet<_> = state.holders(id, params.scope()).map(|version| version.subject).collect();
        Ok(params.page(names).collect())
    });
    names.await.map(Json)
}

pub(super) async fn versions(
    State(store): State<Store>,
    Path(id): Path<String>,
    Query(params): Query<Params>,
) -> Answer {
    let id = parse(&id)?;
    let versions = store.read(move |state| {
        state.schema(id)?;
        let versions = params.page(state.holders(id, params.scope()));
        Ok(versions.map(|version| json!({ "subject": version.subject, "version": version.number })).collect())
    });
    versions.await.map(Json)
}

fn parse(id: &str) -> Result<Id> {
    id.parse().map_err(|_| Refusal::no_schema(id))
}
