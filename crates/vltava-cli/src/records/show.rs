//! From the bytes of a key or a value to what is printed.

use std::borrow::Cow;
use std::time::Duration;

use serde_json::Value;
use vltava::codec::Part;
use vltava::codec::registry::{Client, Decoder};

use super::{Binary, Format, json};
use crate::connection::required;
use crate::failure::{Exit, Result};
use crate::output;

/// How long a record waits for a registry that is down.
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) enum Shown<'a> {
    Text(&'a str),
    /// Without white space.
    Json(String),
}

impl<'a> Shown<'a> {
    /// Text if it is that, and otherwise bytes. Numbers and frames begin with a zero, and may be UTF-8 by chance.
    pub(crate) fn plain(bytes: Option<&'a [u8]>) -> Self {
        match bytes.map(|bytes| (bytes, str::from_utf8(bytes))) {
            None => Self::Json("null".into()),
            Some((_, Ok(text))) if !text.starts_with('\0') => Self::of_text(text),
            Some((bytes, _)) => Self::Json(Binary::json(bytes)),
        }
    }

    fn of_text(text: &'a str) -> Self {
        if Binary::parse(text).is_some() { Self::Json(json::quote(text)) } else { Self::Text(text) }
    }

    /// The JSON that `bytes` stand for, unless that would itself be taken for bytes.
    fn of_json(json: String, bytes: &[u8]) -> Self {
        Self::Json(if Binary::parse(&json).is_some() { Binary::json(bytes) } else { json })
    }

    pub(crate) fn as_text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Json(json) => json,
        }
    }

    pub(crate) fn as_json(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => json::quote(text).into(),
            Self::Json(json) => json.into(),
        }
    }
}

/// Shows the keys of one topic, or its values.
pub(crate) struct Viewer {
    part: Part,
    format: Format,
    registry: Option<(Client, Decoder)>,
    subject: String,
    has_subject: Option<bool>,
    has_warned: bool,
}

impl Viewer {
    pub(crate) fn new(topic: &str, part: Part, format: Format, registry: Option<&Client>) -> Result<Self> {
        if format == Format::Registry {
            required(registry)?;
        }
        let registry = registry.map(|client| (client.clone(), client.decoder(PATIENCE)));
        Ok(Self { part, format, registry, subject: format!("{topic}-{part}"), has_subject: None, has_warned: false })
    }

    pub(crate) async fn show<'a>(&mut self, bytes: Option<&'a [u8]>) -> Result<Shown<'a>> {
        let Some(bytes) = bytes else { return Ok(Shown::plain(None)) };
        self.decode(bytes).await.map_err(|failure| {
            let part = self.part;
            let could_be_long = failure.exit == Exit::BadData && self.format == Format::Auto && bytes.len() == 8;
            let failure = failure.at(format_args!("cannot decode the {part}"));
            if could_be_long {
                failure.and(format_args!("if it is a number, give --{part}-format long"))
            } else {
                failure
            }
        })
    }

    async fn decode<'a>(&mut self, bytes: &'a [u8]) -> Result<Shown<'a>> {
        let is_framed = self.format == Format::Registry || self.format == Format::Auto && self.is_framed(bytes).await?;
        if let Some((_, decoder)) = self.registry.as_ref().filter(|_| is_framed) {
            return Ok(Shown::of_json(json::compact(&decoder.decode(bytes).await?.to_string()), bytes));
        }
        let text = || str::from_utf8(bytes).map_err(|error| Exit::BadData.because(error).at("it is not text"));
        Ok(match self.format {
            Format::Auto | Format::Registry => match Shown::plain(Some(bytes)) {
                Shown::Text(text) if json::is_compound(text) && json::parse::<Value>(text).is_ok() => {
                    Shown::Json(json::compact(text))
                }
                other => other,
            },
            Format::Text => Shown::of_text(text()?),
            Format::Json => {
                json::parse::<Value>(text()?).and(text()).map(|it| Shown::of_json(json::compact(it), bytes))?
            }
            Format::Bytes => Shown::Json(Binary::json(bytes)),
            Format::Long => Shown::Json(i64::from_be_bytes(exactly(bytes, "a long")?).to_string()),
            Format::Int => Shown::Json(i32::from_be_bytes(exactly(bytes, "an int")?).to_string()),
            Format::Double => Shown::Json(match f64::from_be_bytes(exactly(bytes, "a double")?) {
                finite if finite.is_finite() => Value::from(finite).to_string(),
                other => json::quote(&other.to_string().replace("inf", "Infinity")),
            }),
        })
    }

    /// A Java long begins with a zero too. One below 2^24 would have the id 0, which no schema has. A larger one
    /// cannot be told from a frame by its bytes, so a key of that size counts as one only if its subject exists.
    /// So does whatever else is not text, which is then a damaged frame.
    async fn is_framed(&mut self, bytes: &[u8]) -> Result<bool> {
        let has_id = matches!(bytes, [0, a, b, c, d, ..] if [*a, *b, *c, *d] != [0; 4]);
        let could_be_long = bytes.len() == 8;
        let Some((registry, _)) = &self.registry else {
            if has_id && !could_be_long && !std::mem::replace(&mut self.has_warned, true) {
                output::warn(format_args!("a {} seems to have a schema; --registry would decode it", self.part));
            }
            return Ok(false);
        };
        if has_id && (self.part == Part::Value || !could_be_long) {
            return Ok(true);
        }
        if !bytes.contains(&0) && str::from_utf8(bytes).is_ok() {
            return Ok(false);
        }
        if self.has_subject.is_none() {
            self.has_subject = match registry.versions(&self.subject).await {
                Err(error) if !error.is_not_found() => return Err(error.into()),
                found => Some(found.is_ok()),
            };
        }
        Ok(self.has_subject == Some(true))
    }
}

fn exactly<const N: usize>(bytes: &[u8], name: &str) -> Result<[u8; N]> {
    bytes
        .try_into()
        .map_err(|_| Exit::BadData.because(format_args!("{name} has {N} bytes, and this has {}", bytes.len())))
}
