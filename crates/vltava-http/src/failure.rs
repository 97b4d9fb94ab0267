//! Errors as a client sees them.

use std::fmt::Display;

use axum::Json;
use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use vltava::ErrorKind;

#[derive(Debug, Serialize)]
pub(crate) struct Failure {
    error: Code,
    message: String,
    retriable: bool,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Code {
    BadKey,
    BadRequest,
    Unauthorized,
    Forbidden,
    UnknownRoute,
    UnknownStore,
    NoRow,
    TooLarge,
    TooManyFeeds,
    Busy,
    Failed,
    InMotion,
    Behind,
    Unavailable,
}

impl Code {
    fn status(self) -> StatusCode {
        match self {
            Self::BadKey | Self::BadRequest => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::UnknownRoute | Self::UnknownStore | Self::NoRow => StatusCode::NOT_FOUND,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooManyFeeds | Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            Self::Failed => StatusCode::INTERNAL_SERVER_ERROR,
            Self::InMotion | Self::Behind | Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl Failure {
    pub(crate) fn new(code: Code, message: impl Display) -> Self {
        let retriable = matches!(code.status(), StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS);
        Self { error: code, message: message.to_string(), retriable }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.error.status(), Json(&self)).into_response();
        if self.retriable {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        } else if let Code::Unauthorized = self.error {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl From<vltava::Error> for Failure {
    fn from(error: vltava::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::BadQuery => Code::BadRequest,
            ErrorKind::InMotion => Code::InMotion,
            ErrorKind::Behind => Code::Behind,
            // A client of the application, unlike its own code, can try another instance.
            ErrorKind::Stopped => Code::Unavailable,
            _ if error.is_retriable() => Code::Unavailable,
            _ => Code::Failed,
        };
        Self::new(code, error)
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::new(Code::Failed, format_args!("a row cannot be shown as JSON: {error}"))
    }
}

impl From<PathRejection> for Failure {
    fn from(rejection: PathRejection) -> Self {
        Self::new(Code::BadKey, rejection.body_text())
    }
}

impl From<QueryRejection> for Failure {
    fn from(rejection: QueryRejection) -> Self {
        Self::new(Code::BadRequest, rejection.body_text())
    }
}

impl From<BytesRejection> for Failure {
    fn from(rejection: BytesRejection) -> Self {
        let is_large = rejection.status() == StatusCode::PAYLOAD_TOO_LARGE;
        Self::new(if is_large { Code::TooLarge } else { Code::BadRequest }, rejection.body_text())
    }
}
