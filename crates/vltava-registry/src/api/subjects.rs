//! `/subjects` and `/compatibility`.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use serde::Deserialize;
use serde_json::json;

use super::Answer;
use super::params::Params;
use crate::refusal::{Code, Result};
use crate::state::{Proposal, Scope, Which};
use crate::store::Store;

pub(super) async fn list(State(store): State<Store>, Query(params): Query<Params>) -> Answer {
    let names = store.read(move |state| {
        let names = state.subjects(params.prefix(), params.scope());
        let names = names.filter(|name| !(params.deleted_only.0 && state.has_subject(name, Scope::Live)));
        Ok(params.page(names).collect())
    });
    names.await.map(Json)
}

pub(super) async fn versions(
    State(store): State<Store>,
    Path(subject): Path<String>,
    Query(params): Query<Params>,
) -> Answer {
    let numbers = store.read(move |state| {
        state.require_subject(&subject, params.scope())?;
        let versions = state.versions(&subject, params.scope());
        let versions = versions.filter(|version| version.deleted || !params.deleted_only.0);
        Ok(params.page(versions).map(|version| version.number).collect())
    });
    numbers.await.map(Json)
}

pub(super) async fn version(
    State(store): State<Store>,
    Path((subject, which)): Path<(String, String)>,
    Query(params): Query<Params>,
) -> Answer {
    store.read(move |state| params.version(state.version(&subject, which.parse()?, params.scope())?)).await.map(Json)
}

pub(super) async fn text(
    State(store): State<Store>,
    Path((subject, which)): Path<(String, String)>,
    Query(params): Query<Params>,
) -> Result<String> {
    store.read(move |state| params.text(state.version(&subject, which.parse()?, params.scope())?.definition)).await
}

pub(super) async fn referrers(
    State(store): State<Store>,
    Path((subject, which)): Path<(String, String)>,
    Query(params): Query<Params>,
) -> Answer {
    let ids = store.read(move |state| {
        let target = state.version(&subject, which.parse()?, Scope::WithDeleted)?;
        Ok(params.page(state.referrers(target, params.scope())).collect())
    });
    ids.await.map(Json)
}

pub(super) async fn look_up(
    State(store): State<Store>,
    Path(subject): Path<String>,
    Query(params): Query<Params>,
    Json(proposal): Json<Proposal>,
) -> Answer {
    store.read(move |state| params.version(state.look_up(&subject, &proposal, params.scope())?)).await.map(Json)
}

/// Answers with the id alone. Python's client would keep a text that came with it, and later take that for a
/// descriptor.
pub(super) async fn register(
    State(store): State<Store>,
    Path(subject): Path<String>,
    Query(params): Query<Params>,
    Json(proposal): Json<Proposal>,
) -> Answer {
    // Every producer registers its schema as it starts, and need not wait its turn to hear that it is known.
    let request = Arc::new((subject, proposal));
    let asked = request.clone();
    let id = match store.read(move |state| state.registered(&asked.0, &asked.1)).await? {
        Some(id) => id,
        None => store.change(move |state| state.register(&request.0, &request.1, params.normalize.0)).await?,
    };
    Ok(Json(json!({ "id": id })))
}

pub(super) async fn delete(
    State(store): State<Store>,
    Path(subject): Path<String>,
    Query(params): Query<Params>,
) -> Answer {
    let numbers = store.change(move |state| {
        let (numbers, change) = state.delete_subject(&subject, params.permanent.0)?;
        Ok((numbers.into(), Some(change)))
    });
    numbers.await.map(Json)
}

pub(super) async fn delete_version(
    State(store): State<Store>,
    Path((subject, which)): Path<(String, String)>,
    Query(params): Query<Params>,
) -> Answer {
    let number = store.change(move |state| {
        let (number, change) = state.delete_version(&subject, which.parse()?, params.permanent.0)?;
        Ok((number.into(), Some(change)))
    });
    number.await.map(Json)
}

/// What a schema is tested against.
#[derive(Deserialize)]
pub(super) struct Against {
    subject: String,
    version: Option<String>,
}

pub(super) async fn test(
    State(store): State<Store>,
    Path(Against { subject, version }): Path<Against>,
    Query(params): Query<Params>,
    Json(proposal): Json<Proposal>,
) -> Answer {
    let which: Option<Which> = version.map(|text| text.parse()).transpose()?;
    let conflicts = store.check(move |state| state.conflicts(&subject, &proposal, which)).await;
    if !params.verbose.0 {
        return Ok(Json(json!({ "is_compatible": conflicts?.is_empty() })));
    }
    let messages = match conflicts {
        Err(refusal) if refusal.code == Code::InvalidSchema => vec![refusal.message],
        outcome => outcome?,
    };
    Ok(Json(json!({ "is_compatible": messages.is_empty(), "messages": messages })))
}
