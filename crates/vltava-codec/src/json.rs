//! JSON, for serde types.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Codec, CodecError, Destination, Input};

/// Plain JSON. As a key, a type must write its fields in a fixed order, which a `HashMap` does not.
#[derive(Clone, Copy, Debug, Default)]
pub struct Json;

impl<T: Serialize + DeserializeOwned> Codec<T> for Json {
    fn encode(&self, value: &T, out: &mut Vec<u8>, _: &mut Destination<'_>) -> Result<(), CodecError> {
        Ok(serde_json::to_writer(out, value)?)
    }

    fn decode(&self, input: &Input<'_>) -> Result<T, CodecError> {
        // One check of the whole is far quicker than one for each string in it.
        Ok(serde_json::from_str(str::from_utf8(input.bytes())?)?)
    }

    fn format(&self) -> String {
        "json".into()
    }
}
