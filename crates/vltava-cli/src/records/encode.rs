//! From a line's text or JSON to a key or a value.

use std::str::FromStr;

use serde_json::Value;
use vltava::Codable;
use vltava::codec::{AnyFormat, Codec, CodecError, Destination, Dynamic, DynamicType, Input, Registered};

use super::{Binary, Format, json};
use crate::failure::{Exit, Failure, Result};

/// A key or a value that is not null.
pub(crate) enum Datum {
    Bytes(Vec<u8>),
    /// The producer puts its schema's id before it.
    Typed(Box<Dynamic>),
}

pub(crate) enum Encoder {
    Plain(Format),
    Schema(DynamicType),
}

impl Encoder {
    pub(crate) fn wants_json(&self) -> bool {
        matches!(self, Self::Schema(_) | Self::Plain(Format::Json))
    }

    /// Reads a line or a part of one, in which text has no quotes.
    pub(crate) fn text(&self, text: &str) -> Result<Option<Datum>> {
        match self {
            Self::Plain(Format::Json) => json::parse::<Value>(text).and_then(|_| self.json(text)),
            Self::Plain(Format::Bytes) if json::is_compound(text) => self.json(text),
            Self::Plain(format) => Ok(Some(Datum::Bytes(plain(*format, text)?))),
            Self::Schema(_) if json::is_compound(text) || text.trim_start().starts_with('"') => self.json(text),
            // The schema may be that of a string.
            Self::Schema(_) => self.json(text).or_else(|failure| self.json(&json::quote(text)).or(Err(failure))),
        }
    }

    /// Reads JSON, as `consume --json` prints it.
    pub(crate) fn json(&self, json: &str) -> Result<Option<Datum>> {
        let json = json.trim();
        Ok(Some(match (self, Binary::parse(json)) {
            _ if json == "null" => return Ok(None),
            (Self::Schema(_), Some(_)) => {
                let failure = Exit::BadData.because("it is bytes, and not JSON for the schema");
                return Err(failure.and("give `consume` the registry, or give the format `bytes` here"));
            }
            (_, Some(binary)) => Datum::Bytes(binary.bytes()?),
            (Self::Schema(of), _) => Datum::Typed(of.value(&json::parse_exactly(json)?)?.into()),
            (Self::Plain(format), _) if *format != Format::Json && json.starts_with('"') => {
                Datum::Bytes(plain(*format, &json::parse::<String>(json)?)?)
            }
            (Self::Plain(format), _) => Datum::Bytes(plain(*format, json)?),
        }))
    }
}

fn plain(format: Format, text: &str) -> Result<Vec<u8>> {
    Ok(match format {
        Format::Auto | Format::Registry | Format::Text | Format::Json => text.into(),
        Format::Bytes => Binary { base64: text.trim().into() }.bytes()?,
        Format::Long => number::<i64>(text, "a long")?.to_be_bytes().into(),
        Format::Int => number::<i32>(text, "an int")?.to_be_bytes().into(),
        Format::Double => match number::<f64>(text, "a double")? {
            double if json::survives(text.trim(), double) || !text.contains(char::is_numeric) => {
                double.to_be_bytes().into()
            }
            double => return Err(Exit::BadData.because(format_args!("a double would round it to {double}"))),
        },
    })
}

fn number<T: FromStr<Err: std::fmt::Display>>(text: &str, name: &str) -> Result<T, Failure> {
    text.trim().parse().map_err(|error| Exit::BadData.because(format_args!("it is not {name}: {error}")))
}

#[derive(Default)]
pub(crate) struct DatumCodec;

impl Codable for Datum {
    type Codec = DatumCodec;
}

impl Codec<Datum> for DatumCodec {
    fn encode(&self, datum: &Datum, out: &mut Vec<u8>, to: &mut Destination<'_>) -> Result<(), CodecError> {
        match datum {
            Datum::Bytes(bytes) => out.extend_from_slice(bytes),
            Datum::Typed(value) => Registered(AnyFormat).encode(&**value, out, to)?,
        }
        Ok(())
    }

    fn decode(&self, input: &Input<'_>) -> Result<Datum, CodecError> {
        Ok(Datum::Bytes(input.bytes().into()))
    }

    fn as_bytes<'a>(&self, datum: &'a Datum) -> Option<&'a [u8]> {
        match datum {
            Datum::Bytes(bytes) => Some(bytes),
            Datum::Typed(_) => None,
        }
    }
}
