//! `/config` and `/mode`, for one subject or else for all.

use axum::Json;
use axum::extract::{Path, Query, State};
use serde::Deserialize;
use serde_json::json;

use super::Answer;
use super::params::Params;
use crate::refusal::{Code, Refusal};
use crate::state::{Change, Level, check_subject};
use crate::store::Store;

#[derive(Deserialize)]
pub(super) struct Target {
    subject: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Config {
    compatibility: Option<String>,
}

pub(super) async fn level(
    State(store): State<Store>,
    Path(Target { subject }): Path<Target>,
    Query(params): Query<Params>,
) -> Answer {
    let level = store.read(move |state| match subject.as_deref() {
        Some(name) if !params.default_to_global.0 => state.own_level(Some(name)).ok_or_else(|| {
            Code::NoSubjectLevel.because(format_args!("Subject '{name}' has no compatibility level of its own."))
        }),
        subject => Ok(state.level(subject)),
    });
    level.await.map(described)
}

/// Answers with what it has set, and so with none of the settings that it ignores.
pub(super) async fn set_level(
    State(store): State<Store>,
    Path(Target { subject }): Path<Target>,
    Json(config): Json<Config>,
) -> Answer {
    subject.as_deref().map_or(Ok(()), check_subject)?;
    let Some(name) = config.compatibility else { return Ok(Json(json!({}))) };
    let level: Level = name.parse()?;
    store
        .change(move |state| {
            let is_new = state.own_level(subject.as_deref()) != Some(level);
            Ok(((), is_new.then_some(Change::Configure { subject, level: Some(level) })))
        })
        .await?;
    Ok(Json(json!({ "compatibility": level })))
}

/// Answers with the level that held before.
pub(super) async fn clear_level(State(store): State<Store>, Path(Target { subject }): Path<Target>) -> Answer {
    let level = store.change(move |state| match (state.own_level(subject.as_deref()), subject) {
        (Some(level), subject) => Ok((level, Some(Change::Configure { subject, level: None }))),
        (None, Some(name)) => Err(Refusal::no_subject(&name)),
        (None, None) => Ok((state.level(None), None)),
    });
    level.await.map(described)
}

fn described(level: Level) -> Json<serde_json::Value> {
    Json(json!({ "compatibilityLevel": level }))
}

pub(super) async fn mode(Path(Target { subject }): Path<Target>, Query(params): Query<Params>) -> Answer {
    match subject {
        Some(name) if !params.default_to_global.0 => {
            Err(Code::NoSubjectMode.because(format_args!("Subject '{name}' has no mode of its own.")))
        }
        _ => Ok(Json(json!({ "mode": "READWRITE" }))),
    }
}

pub(super) async fn set_mode() -> Refusal {
    Code::NotPermitted.because("This registry's mode is always READWRITE.")
}
