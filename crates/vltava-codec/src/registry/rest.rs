//! The paths of the REST API, and what its responses mean.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::Error;
use super::error::Cause;

/// An error may quote whole schemas.
const LONGEST_MESSAGE: usize = 2000;

pub(super) fn interpret(status: u16, body: &[u8]) -> Result<Value, Error> {
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    let cause = match (status, answer["error_code"].as_u64()) {
        (204, _) => return Ok(answer),
        // Such as a page about maintenance.
        (200..300, _) if answer.is_null() => return Err(Error::new(Cause::Passing, "the response is not JSON")),
        (200..300, _) => return Ok(answer),
        // What a server writes here may repeat the credentials.
        (401, _) => return Err(Error::new(Cause::Lasting, "it wants other credentials (HTTP status 401)")),
        (403, _) => return Err(Error::new(Cause::Lasting, "these credentials do not allow that (HTTP status 403)")),
        (404, Some(40401..40500)) => Cause::NotFound,
        (409, _) => Cause::Incompatible,
        (408 | 425 | 429 | 500.., _) => Cause::Passing,
        _ => Cause::Lasting,
    };
    let message = answer["message"].as_str().map_or("it gives no reason".into(), printable);
    Err(Error::new(cause, format_args!("{message} (HTTP status {status})")))
}

pub(super) fn printable(text: &str) -> String {
    text[..text.floor_char_boundary(LONGEST_MESSAGE)].replace(char::is_control, " ")
}

pub(super) fn number_in(answer: &Value, field: &str) -> Result<u32, Error> {
    answer[field].as_u64().and_then(|number| number.try_into().ok()).ok_or_else(|| strange(format_args!("`{field}`")))
}

pub(super) fn strange(missing: impl fmt::Display) -> Error {
    Error::new(Cause::Lasting, format_args!("the schema registry's response lacks {missing}"))
}

pub(super) fn deletion_path(subject: &str, number: Option<u32>) -> String {
    number.map_or(format!("/subjects/{}", escape(subject)), |_| version_path(subject, number))
}

pub(super) fn version_path(subject: &str, number: Option<u32>) -> String {
    format!("/subjects/{}/versions/{}", escape(subject), number.map_or("latest".into(), |number| number.to_string()))
}

pub(super) fn config_path(subject: Option<&str>) -> String {
    subject.map_or("/config".into(), |subject| format!("/config/{}", escape(subject)))
}

pub(super) fn escape(subject: &str) -> impl fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(subject, RESERVED)
}
