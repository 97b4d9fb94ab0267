//! A whole record as one JSON object.

use serde_json::value::RawValue;
use vltava::{Headers, Origin};

use super::Format;
use super::encode::{Datum, Encoder};
use super::json::{self, Members};
use super::show::Shown;
use crate::failure::{Exit, Result};

const FIELDS: [&str; 6] = ["key", "value", "timestamp", "partition", "offset", "headers"];

/// The line that `consume --json` prints. Headers are a list, since their names may repeat.
pub(crate) fn print(key: &Shown<'_>, value: &Shown<'_>, timestamp: i64, origin: &Origin, headers: &Headers) -> String {
    let header =
        |(name, value)| format!(r#"{{"key":{},"value":{}}}"#, json::quote(name), Shown::plain(value).as_json());
    format!(
        r#"{{"key":{},"value":{},"timestamp":{timestamp},"partition":{},"offset":{},"headers":[{}]}}"#,
        key.as_json(),
        value.as_json(),
        origin.partition(),
        origin.offset(),
        Vec::from_iter(headers.iter().map(header)).join(","),
    )
}

/// Such a line, read back.
pub(crate) struct Envelope<'a>(Members<'a>);

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields, expecting = "a header's key and value")]
struct Header<'a> {
    key: String,
    #[serde(borrow)]
    value: &'a RawValue,
}

impl<'a> Envelope<'a> {
    /// Only an object with all of the fields, and no others, is taken for a record unasked.
    pub(crate) fn recognize(line: &'a str) -> Option<Self> {
        let members: Members<'_> = line.trim_start().starts_with('{').then(|| serde_json::from_str(line).ok())??;
        (members.len() == FIELDS.len() && FIELDS.iter().all(|&name| members.contains_key(name)))
            .then_some(Self(members))
    }

    /// Any field but the value may be left out. A record without one would delete its key.
    pub(crate) fn parse(line: &'a str) -> Result<Self> {
        let members: Members<'_> = json::parse(line)?;
        match members.keys().find(|name| !FIELDS.contains(&name.as_str())) {
            Some(name) => Err(Exit::BadData.because(format_args!("a record has no field `{name}`"))),
            None if !members.contains_key("value") => Err(Exit::BadData.because("the field `value` is missing")),
            None => Ok(Self(members)),
        }
    }

    pub(crate) fn json(&self, field: &str) -> &'a str {
        self.0.get(field).map_or("null", |json| json.get())
    }

    pub(crate) fn get<T: serde::Deserialize<'a>>(&self, field: &str) -> Result<Option<T>> {
        json::parse(self.json(field)).map_err(|failure| failure.at(format_args!("field `{field}`")))
    }

    pub(crate) fn headers(&self) -> Result<Vec<(String, Option<Vec<u8>>)>> {
        let read = |Header { key, value }| match Encoder::Plain(Format::Text).json(value.get()) {
            Ok(Some(Datum::Bytes(bytes))) => Ok((key, Some(bytes))),
            Ok(_) => Ok((key, None)),
            Err(failure) => Err(failure.at(format_args!("header `{key}`"))),
        };
        self.get::<Vec<Header<'_>>>("headers")?.into_iter().flatten().map(read).collect()
    }
}
