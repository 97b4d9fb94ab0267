//! Apache Avro's binary encoding, for serde types and for plain JSON.
//!
//! `schema` parses a schema once. `de` and `ser` then go straight between a type and the bytes of its own schema, with
//! no tree of values in between, and `json` does the same where there is no type. Bytes of any other schema are
//! translated by `resolve`.

mod block;
mod cursor;
mod de;
mod framed;
mod json;
mod limits;
mod logical;
mod output;
mod own;
mod resolve;
mod schema;
mod ser;
#[cfg(test)]
mod tests;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::block::AvroBlocks;
use crate::fault::Result;
use crate::{Codec, CodecError, Destination, HasSchema, Input};

/// Avro, for serde types that have a schema.
///
/// By itself it writes the bare encoding, which only the same schema can read. For data that must outlive a change of
/// schema, use it in a registry's framing, as `Registered<Avro>`.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use vltava_codec::{Avro, Codable, HasSchema, Schema};
///
/// #[derive(Serialize, Deserialize)]
/// struct Reading {
///     celsius: f64,
/// }
///
/// impl HasSchema for Reading {
///     fn schema() -> Schema {
///         Schema::avro(r#"{"type": "record", "name": "Reading", "fields": [{"name": "celsius", "type": "double"}]}"#)
///     }
/// }
///
/// impl Codable for Reading {
///     type Codec = Avro;
/// }
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Avro;

impl<T: HasSchema + Serialize + DeserializeOwned + 'static> Codec<T> for Avro {
    #[inline]
    fn encode(&self, value: &T, out: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
        append(out, |out| ser::write(own::model::<T>()?, value, out))
    }

    #[inline]
    fn decode(&self, input: &Input<'_>) -> Result<T, CodecError> {
        Ok(de::read(own::model::<T>()?, input.bytes())?)
    }

    fn format(&self) -> String {
        // Nothing is ever written under a schema that is not valid.
        own::model::<T>().map_or_else(|_| "avro:invalid".into(), |model| format!("avro:{:016x}", model.fingerprint()))
    }
}

/// Leaves `out` as it was if `write` fails.
#[inline]
fn append(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<(), CodecError> {
    let start = out.len();
    Ok(write(out).inspect_err(|_| out.truncate(start))?)
}
