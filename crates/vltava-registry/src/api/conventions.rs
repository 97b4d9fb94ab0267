//! What all requests and responses share: media types, spare slashes, and the shape of an error.

use axum::Json;
use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::header::{ACCEPT, ALLOW, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::limits;
use crate::refusal::Refusal;

const V1: &str = "application/vnd.schemaregistry.v1+json";
const JSON: &str = "application/json";
/// From the most preferred.
const MEDIA_TYPES: [&str; 3] = [V1, "application/vnd.schemaregistry+json", JSON];

pub(super) async fn apply(mut request: Request, next: Next) -> Response {
    let media_type = media_type(request.headers());
    if request.headers().get(CONTENT_TYPE).is_none_or(|stated| stated == "application/octet-stream") {
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
    }
    if let Some(uri) = without_spare_slashes(request.uri()) {
        *request.uri_mut() = uri;
    }
    let mut response = next.run(request).await;
    if !response.status().is_success() && response.headers().get(CONTENT_TYPE).is_none_or(|stated| stated != JSON) {
        response = reworded(response).await;
    }
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

fn media_type(headers: &HeaderMap) -> &'static str {
    let accepted = headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    MEDIA_TYPES.into_iter().find(|media_type| accepted.contains(media_type)).unwrap_or(V1)
}

/// A URL that ends in a slash is often joined to a path that starts with one. Those between stay, since without an
/// empty subject `DELETE /subjects//versions/1` would mean something else.
fn without_spare_slashes(uri: &Uri) -> Option<Uri> {
    format!("/{}?{}", uri.path().trim_matches('/'), uri.query().unwrap_or_default()).parse().ok()
}

/// Gives one of axum's own errors the shape of ours.
async fn reworded(response: Response) -> Response {
    let (parts, body) = response.into_parts();
    let text = to_bytes(body, limits::BODY_BYTES).await.unwrap_or_default();
    let message = match parts.status {
        StatusCode::PAYLOAD_TOO_LARGE => format!("A request's body may have {} bytes.", limits::BODY_BYTES),
        status if text.is_empty() => format!("HTTP {status}"),
        _ => String::from_utf8_lossy(&text).into_owned(),
    };
    let mut response = error(parts.status, parts.status.as_u16(), &message);
    response.headers_mut().extend(parts.headers.get(ALLOW).map(|methods| (ALLOW, methods.clone())));
    response
}

fn error(status: StatusCode, code: u16, message: &str) -> Response {
    (status, Json(json!({ "error_code": code, "message": message }))).into_response()
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.code.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        error(status, self.code as u16, &self.message)
    }
}
