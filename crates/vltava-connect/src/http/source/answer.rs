//! What a client is told.

use http_body_util::Full;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use hyper::{Response, StatusCode};
use serde_json::json;
use vltava::Bytes;

use crate::http::JSON;

/// How many of a request's records are committed, or why it cannot be said that they are.
pub(super) type Answer = Result<usize, Refusal>;

pub(super) struct Refusal {
    status: StatusCode,
    detail: String,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into() }
    }
}

/// A refusal has the form of RFC 9457, and any header that RFC 9110 wants with its status.
pub(super) fn response(answer: Answer) -> Response<Full<Bytes>> {
    let (status, media_type, body) = match answer {
        Ok(records) => (StatusCode::OK, JSON, json!({ "records": records })),
        Err(Refusal { status, detail }) => {
            let problem = json!({ "status": status.as_u16(), "title": status.canonical_reason(), "detail": detail });
            (status, "application/problem+json", problem)
        }
    };
    let advice = match status {
        StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
        StatusCode::METHOD_NOT_ALLOWED => Some((ALLOW, "POST")),
        StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "1")),
        _ => None,
    };
    let mut response = Response::new(format!("{body}\n").into());
    *response.status_mut() = status;
    for (name, value) in advice.into_iter().chain([(CONTENT_TYPE, media_type)]) {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
