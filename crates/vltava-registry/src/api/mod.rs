//! Confluent's REST API.

mod conventions;
mod params;
mod schemas;
mod settings;
mod subjects;

use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde_json::{Value, json};

use crate::limits;
use crate::refusal::Result;
use crate::store::Store;

type Answer = Result<Json<Value>>;

pub(crate) fn router(store: Store) -> Router {
    let root = async || Json(json!({}));
    let config = get(settings::level).put(settings::set_level).delete(settings::clear_level);
    let mode = get(settings::mode).put(settings::set_mode).delete(settings::set_mode);
    let routes = Router::new()
        .route("/", get(root).post(root))
        .route("/contexts", get(async || Json(json!(["."]))))
        .route("/subjects", get(subjects::list))
        .route("/subjects/{subject}", post(subjects::look_up).delete(subjects::delete))
        .route("/subjects/{subject}/versions", get(subjects::versions).post(subjects::register))
        .route("/subjects/{subject}/versions/{version}", get(subjects::version).delete(subjects::delete_version))
        .route("/subjects/{subject}/versions/{version}/schema", get(subjects::text))
        .route("/subjects/{subject}/versions/{version}/referencedby", get(subjects::referrers))
        .route("/compatibility/subjects/{subject}/versions", post(subjects::test))
        .route("/compatibility/subjects/{subject}/versions/{version}", post(subjects::test))
        .route("/schemas", get(schemas::list))
        .route("/schemas/types", get(async || Json(json!(["AVRO", "JSON", "PROTOBUF"]))))
        .route("/schemas/ids/{id}", get(schemas::by_id))
        .route("/schemas/ids/{id}/schema", get(schemas::text))
        .route("/schemas/ids/{id}/subjects", get(schemas::subjects))
        .route("/schemas/ids/{id}/versions", get(schemas::versions))
        .route("/config", config.clone())
        .route("/config/{subject}", config)
        .route("/mode", mode.clone())
        .route("/mode/{subject}", mode)
        .layer(DefaultBodyLimit::max(limits::BODY_BYTES))
        .with_state(store);
    // A router's own layers run after it has routed, which is too late to change the path.
    Router::new().fallback_service(routes).layer(middleware::from_fn(conventions::apply))
}
