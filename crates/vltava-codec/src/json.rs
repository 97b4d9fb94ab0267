//! JSON, for serde types.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Codec, CodecError, Destination, Input};

/// Plain JSON. As a key, a type must write its fields in a fixed order, which a `HashMap` does not.
///
/// Under a schema registry, a type also needs a JSON Schema. Its values are not validated against that schema.
#[derive(Clone, Copy, Debug, Default)]
pub struct Json;

impl<T: Serialize + DeserializeOwned> Codec<T> for Json {
    fn encode(&self, value: &T, out: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
        Ok(serde_json::to_writer(out, value)?)
    }

    fn decode(&self, input: &Input<'_>) -> Result<T, CodecError> {
        decode(input.bytes())
    }

    fn format(&self) -> String {
        "json".into()
    }
}

#[inline]
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, CodecError> {
    // One check of the whole is far quicker than one for each string in it.
    let text = str::from_utf8(bytes).map_err(|error| located::<T>(bytes, error.into()))?;
    serde_json::from_str(text).map_err(|error| located::<T>(bytes, error.into()))
}

/// Adds the path of the field at fault. Tracking it is slow, so it takes a second reading.
#[cold]
fn located<T: DeserializeOwned>(bytes: &[u8], error: CodecError) -> CodecError {
    let Err(again) = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(bytes)) else {
        return error;
    };
    // A key that could not be read shows as a question mark.
    let path = again.path().to_string();
    match path.trim_end_matches(".?") {
        "." | "?" => error,
        path => {
            CodecError::new(format_args!("field `{}`: {}", path.replace(char::is_control, "\u{fffd}"), again.inner()))
        }
    }
}

#[cfg(feature = "schema")]
mod framed {
    use serde_json::Value;

    use super::{CodecError, DeserializeOwned, Input, Json, Serialize, decode};
    use crate::{Format, HasSchema, Schema, SchemaKind};

    impl<T: Serialize + DeserializeOwned + HasSchema> Format<T> for Json {
        const KIND: SchemaKind = SchemaKind::Json;
        // JSON describes itself, so there is nothing to plan.
        type Reader = ();
        type Writer = ();

        fn own() -> Result<(Schema, Option<String>), CodecError> {
            let schema = T::schema();
            let title = Self::title(&Self::document(&schema)?);
            Ok((schema, title))
        }

        fn reader(_: &Schema) -> Result<(), CodecError> {
            Ok(())
        }

        fn writer(_: &Schema) -> Result<(), CodecError> {
            Ok(())
        }

        #[inline]
        fn read((): &(), input: &Input<'_>) -> Result<T, CodecError> {
            decode(input.bytes())
        }

        #[inline]
        fn write((): &(), value: &T, out: &mut Vec<u8>) -> Result<(), CodecError> {
            Ok(serde_json::to_writer(out, value)?)
        }
    }

    impl Json {
        /// A JSON Schema's text, parsed.
        pub(crate) fn document(schema: &Schema) -> Result<Value, CodecError> {
            if schema.kind() != SchemaKind::Json {
                return Err(CodecError::new(format_args!("the schema is {}, not JSON Schema", schema.kind())));
            }
            match decode(schema.text().as_bytes()) {
                Ok(document @ (Value::Object(_) | Value::Bool(_))) => Ok(document),
                Ok(_) => Err(CodecError::new("a JSON Schema must be an object or a boolean")),
                Err(error) => Err(CodecError::new(format_args!("the schema is not JSON: {error}"))),
            }
        }

        /// What stands for the name of a record.
        pub(crate) fn title(document: &Value) -> Option<String> {
            document["title"].as_str().map(String::from)
        }
    }
}
