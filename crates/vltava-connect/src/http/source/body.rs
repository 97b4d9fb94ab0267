//! The records in a request's body.

use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Error};

use crate::http::{JSON, JSON_LINES};

#[derive(Clone, Copy)]
pub(super) enum Format {
    /// An array of records, or else one or more records with white space between them.
    Json,
    /// A record on each line that is not blank, which may itself be an array.
    Lines,
}

impl Format {
    /// None of these is a type that a web page can send elsewhere without asking first.
    pub(super) fn of(content_type: &str) -> Option<Self> {
        match content_type.split(';').next()?.trim().to_ascii_lowercase().as_str() {
            JSON_LINES | "application/ndjson" | "application/jsonl" => Some(Self::Lines),
            JSON => Some(Self::Json),
            other => (other.starts_with("application/") && other.ends_with("+json")).then_some(Self::Json),
        }
    }

    /// All the records, or what is wrong with the first that is bad, and where.
    pub(super) fn parse<V: DeserializeOwned>(self, body: &[u8]) -> Result<Vec<V>, String> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        match (self, body.trim_ascii_start().first()) {
            (_, None) => Err("the body is empty".into()),
            (Self::Json, Some(b'[')) => serde_json::from_slice(body).map_err(|error| fault(error.line(), &error)),
            (Self::Json, _) => values(body),
            (Self::Lines, _) => (1..)
                .zip(lines(body))
                .filter(|(_, line)| !line.trim_ascii().is_empty())
                .map(|(number, line)| serde_json::from_slice(line).map_err(|error| fault(number, &error)))
                .collect(),
        }
    }
}

fn values<V: DeserializeOwned>(body: &[u8]) -> Result<Vec<V>, String> {
    let mut values = Deserializer::from_slice(body).into_iter();
    values.by_ref().collect::<Result<_, _>>().map_err(|error| match error.line() {
        // A type that refuses a value once it has all of it gives no place.
        0 => fault(lines(&body[..values.byte_offset()]).count(), &error),
        line => fault(line, &error),
    })
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == b'\n')
}

fn fault(line: usize, error: &Error) -> String {
    let (text, column) = (error.to_string(), error.column());
    match text.strip_suffix(&format!(" at line {} column {column}", error.line())) {
        Some(cause) => format!("line {line}, column {column}: {cause}"),
        None => format!("line {line}: {text}"),
    }
}
